"""No command leads to an effect that its giver may not cause, or that was not approved as it now stands."""

import threading
from decimal import Decimal

import pytest
from pydantic import BaseModel

from argi_actions import ActionContext, Conflict, InDoubt, Limits, NotFound, Verdict, action
from tests.execution.support import Bank, approve, bind, booking, ref, statuses, step
from tests.services import eventually


class Shaky:
    """Every refund is made, and its answer is lost."""

    def __init__(self):
        self.paid, self.price = [], 40

    @action(approval="manager", quote=lambda self: self.price)
    def refund(self) -> None:
        self.paid.append(self.price)
        raise InDoubt("The bank did not answer.")

    @action(approval="manager", quote=lambda self: self.price, idempotent=True)
    def settle(self) -> None:
        self.refund()


def by_role(approval, by):
    return by == approval.role


def ask_finance(*_):
    return Verdict.ask("finance")


def in_doubt(runner, shop, name="refund"):
    run = runner.execute(bind(shop, step(name)))
    for approval in run.approvals:
        run = runner.approve(run.run_id, approval.id, by=approval.role)
    assert (run.status, shop.paid) == ("IN_DOUBT", [40])
    return run


def test_only_an_approver_may_retry_and_a_repeat_of_the_request_does_nothing(executor):
    runner = executor(shop := Shaky(), can_approve=by_role)
    run = in_doubt(runner, shop)

    def resolve(outcome, by):
        return runner.resolve(run.run_id, "s1", outcome=outcome, by=by, attempt=run.steps[0].attempt)

    assert "may not retry s1" in resolve("retry", "customer").error
    assert [resolve("retry", "manager").steps[0].attempt for _ in range(2)] == [2, 2]
    with pytest.raises(Conflict, match="Attempt 1 of s1 is not in doubt"):
        resolve("failed", "manager")
    assert (runner.get(run.run_id).status, shop.paid) == ("IN_DOUBT", [40, 40])


def test_a_second_retry_must_name_its_attempt(executor):
    runner = executor(shop := Shaky())
    run_id = in_doubt(runner, shop).run_id
    clicks = [runner.resolve(run_id, "s1", outcome="retry", by="ann") for _ in range(2)]
    assert ("pass attempt=2" in clicks[1].error, shop.paid) == (True, [40, 40])
    assert runner.resolve(run_id, "s1", outcome="retry", by="ann", attempt=2).steps[0].attempt == 3


def test_a_retry_asks_the_other_role_again(executor):
    runner = executor(shop := Shaky(), can_approve=by_role, policy=ask_finance)
    asked = runner.resolve(in_doubt(runner, shop).run_id, "s1", outcome="retry", by="finance")
    assert ([each.role for each in asked.approvals], shop.paid) == (["manager"], [40])
    approve(runner, asked, by="manager")
    assert shop.paid == [40, 40]


@pytest.mark.parametrize("answer", ["approve", "reject", "cancel"])
def test_an_idempotent_repeat_at_a_new_quote_asks_again_and_keeps_its_doubt(executor, answer):
    runner = executor(shop := Shaky())
    run_id = in_doubt(runner, shop, "settle").run_id
    shop.price = 4000
    (asked,) = runner.resume(run_id).approvals
    assert (asked.quote, shop.paid, runner.undo(run_id).status) == (4000, [40], "REFUSED")
    after = getattr(runner, answer)(run_id, *([] if answer == "cancel" else [asked.id]), by="ann")
    assert (after.status, shop.paid) == ("IN_DOUBT", [40, 4000] if answer == "approve" else [40])


def test_each_attempt_of_an_undo_has_its_own_number(executor):
    undos = []

    def recall():
        undos.append(1)
        raise InDoubt("No answer.")

    send = action(lambda: None, name="send", undo=recall)
    runner = executor([send])
    run = runner.undo(runner.execute(bind([send], step("send"))).run_id)
    for _ in range(2):
        after = runner.resolve(run.run_id, "s1", outcome="retry", by="ann", attempt=run.steps[0].attempt)
    assert (run.steps[0].attempt, after.steps[0].attempt, len(undos)) == (2, 3, 2)


def test_the_action_s_role_and_the_policy_s_both_approve_the_same_arguments(executor):
    runner = executor(bank := Bank(), can_approve=by_role, policy=ask_finance)
    run = runner.execute(bind(bank, step("pay", amount=40)))
    assert [each.role for each in run.approvals] == ["manager", "finance"]
    run = approve(runner, approve(runner, run, by="manager"), by="finance", args={"amount": 90})
    assert ([(each.role, each.args["amount"]) for each in run.approvals], bank.effects) == (
        [("manager", 90)],
        [],
    )
    assert (approve(runner, run, by="manager").status, bank.effects) == ("SUCCEEDED", ["pay 90"])


@pytest.mark.parametrize("rule", [False, lambda amount: amount > 100_000], ids=["none", "higher"])
def test_a_step_that_waited_for_approval_never_runs_without_one(executor, rule):
    paid = []

    @action(approval=rule)
    def pay(amount: int, memo: str = "") -> None:
        paid.append(amount)

    run = executor(bank := Bank()).execute(bind(bank, step("pay", amount=1500)))
    upgraded = executor([pay])
    run = upgraded.reapprove(run.run_id)
    assert ([each.role for each in run.approvals], paid) == (["manager"], [])
    assert (approve(upgraded, run).status, paid) == ("SUCCEEDED", [1500])


def test_a_repeated_reapprove_asks_nobody_twice(executor):
    runner = executor(bank := Bank(), ask_upfront=True)
    run = approve(runner, runner.execute(bind(bank, step("pay", amount=1), step("pay", amount=2))))
    assert runner.reapprove(run.run_id).approvals == run.approvals


def test_by_default_only_its_approvers_undo_an_approved_write(executor):
    runner = executor(bank := Bank(), can_approve=by_role)
    ann = ActionContext(owner="ann")
    run = approve(runner, runner.execute(bind(bank, step("pay", amount=5)), context=ann), by="manager")
    assert [runner.undo(run.run_id, by="ann").status, runner.undo(run.run_id, context=ann).status] == [
        "REFUSED"
    ] * 2
    assert (runner.undo(run.run_id, by="manager").status, bank.effects) == ("UNDONE", ["pay 5", "refund 5"])


def test_the_app_says_who_may_give_each_command(executor):
    asked = []

    def can_manage(run, command, by):
        asked.append((run.status, command))
        return by == "ops"

    runner = executor(bank := Bank(), can_manage=can_manage, can_approve=by_role)
    run = runner.execute(booking(bank))
    names = ["cancel", "undo", "resume", "reapprove"]
    refusals = [getattr(runner, name)(run.run_id, by="eve") for name in names]
    refusals.append(runner.resolve(run.run_id, "s1", outcome="failed", by="eve"))
    assert {each.status for each in refusals} == {"REFUSED"}
    assert asked == [("AWAITING_APPROVAL", name) for name in (*names, "resolve")]
    approve(runner, run, by="manager")
    assert runner.undo(run.run_id, by="ops").not_undone == ["s3"]


def test_an_edit_passes_the_limits_and_validators_of_a_plan(executor):
    def budget(plan):
        return "Over budget." if sum(each.args["amount"] for each in plan.calls) > 100 else None

    runner = executor(bank := Bank(), validators=[budget], limits=Limits(reply_bytes=2000))
    run = runner.execute(bind(bank, step("pay", for_each=[10, 20], amount={"from_item": ""})))
    assert "larger than the limit" in approve(runner, run, args={"memo": "x" * 2000}).error
    assert approve(runner, run, args={"memo": None}).status == "REFUSED"
    assert approve(runner, run, args={"amount": 81}).error == "Over budget."
    run = approve(runner, run, args={"amount": 70})
    assert approve(runner, run, args={"amount": 31}).error == "Over budget."
    assert bank.effects == ["pay 70"]


class Transfer(BaseModel):
    to: str
    fee: int = 500


def test_an_approval_shows_every_value_as_json_and_typed(executor):
    @action(approval=True)
    def send(amount: Decimal, transfer: Transfer) -> list[str]:
        return sorted(transfer.model_fields_set)

    runner = executor([send])
    run = runner.execute(bind([send], step("send", amount=19.9, transfer={"to": "bob"})))
    assert run.approvals[0].values == {"amount": Decimal("19.9"), "transfer": Transfer(to="bob")}
    assert executor([]).get(run.run_id).approvals[0].args["transfer"] == {"to": "bob", "fee": 500}
    assert approve(runner, run).steps[0].value == ["to"]


def test_a_cancel_ends_an_expired_run_for_good(executor):
    runner = executor(bank := Bank(), approval_ttl=0.05)
    run_id = runner.execute(bind(bank, step("pay", amount=5))).run_id
    eventually(lambda: runner.get(run_id).status == "EXPIRED")
    assert [runner.cancel(run_id).status, runner.reapprove(run_id).status] == ["CANCELLED"] * 2


def test_a_user_does_not_reach_the_app_s_own_run(executor):
    runner, bob = executor(bank := Bank()), ActionContext(owner="bob")
    run = runner.execute(booking(bank))
    with pytest.raises(NotFound):
        approve(runner, run, context=bob)
    assert (runner.runs(context=bob), runner.execute(run.plan, context=bob).status) == ([], "REFUSED")
    with pytest.warns(UserWarning, match="owner"):
        runner.runs(context={"owner": "bob"})


def test_a_null_result_does_not_become_a_default(executor):
    @action(read_only=True)
    def find_memo() -> str | None:
        return None

    actions = [find_memo, bank := Bank()]
    run = executor(actions).execute(bind(actions, step("find_memo"), step("pay", amount=5, memo=ref("s1"))))
    assert (statuses(run), bank.effects) == ({"s1": "SUCCEEDED", "s2": "FAILED"}, [])


@pytest.mark.parametrize("outcome", ["retry", "succeeded", "failed"])
def test_nothing_overtakes_a_thread_that_timed_out(executor, monkeypatch, outcome):
    monkeypatch.setattr("argi_actions.execution._threads.PATIENCE", 0.1)
    order, go_on = [], threading.Event()

    @action(timeout=0.2, idempotent=True)
    def grant() -> None:
        go_on.wait(60)
        order.append("grant")

    def tell() -> None:
        order.append("tell")

    runner = executor([grant, tell])
    run_id = runner.execute(bind([grant, tell], step("grant"), step("tell"))).run_id
    other = executor([grant, tell])
    try:
        assert "still running" in other.resume(run_id).error
        assert "still running" in other.resolve(run_id, "s1", outcome=outcome, by="ann").error
    finally:
        go_on.set()
    eventually(lambda: other.resolve(run_id, "s1", outcome=outcome, by="ann").status != "REFUSED")
    assert (
        order
        == {"retry": ["grant", "grant", "tell"], "succeeded": ["grant", "tell"], "failed": ["grant"]}[outcome]
    )
