"""Several people for one call, and one person for several calls."""

from decimal import Decimal

import pytest

from argi_actions import ActionContext, Conflict, InDoubt, NotFound, PlanExecutor, UsageError, Verdict, action
from argi_actions.studio import User
from tests.execution.support import Bank, approve, bind, booking, ref, step

BOB = ActionContext(owner="bob")


class Treasury:
    def __init__(self):
        self.paid, self.loses_answers = [], False

    @action(approval=["manager", "finance"])
    def wire(self, amount: int) -> None:
        self.paid.append(amount)
        if self.loses_answers:
            raise InDoubt("The bank did not answer.")

    @action(approval="manager", quote=lambda amount: {"fee": 1.5})
    def refund(self, order_id: int, amount: Decimal, currency: str = "EUR") -> None:
        self.paid.append(amount)


def ids(run):
    return [approval.id for approval in run.approvals]


def refunds(shop, *amounts):
    return bind(shop, *(step("refund", order_id=n, amount=amount) for n, amount in enumerate(amounts)))


def test_each_role_needs_another_person(executor):
    runner = executor(shop := Treasury())
    run = runner.execute(bind(shop, step("wire", amount=900)))
    assert [approval.role for approval in run.approvals] == ["manager", "finance"]
    assert "another person" in runner.approve_all(run.run_id, ids(run), by="ann").error
    half = approve(runner, run, by="ann")
    assert approve(runner, run, by="ann").status == "AWAITING_APPROVAL"  # A double click.
    assert [approve(runner, half, by=name).status for name in ("ann", " Ann")] == ["REFUSED"] * 2
    assert (shop.paid[:], approve(runner, half, by="cy").status, shop.paid) == ([], "SUCCEEDED", [900])


def test_an_edit_does_not_let_one_person_count_twice(executor):
    runner = executor(shop := Treasury())
    half = approve(runner, runner.execute(bind(shop, step("wire", amount=900))), by="ann")
    edited = approve(runner, half, by="cy", args={"amount": 9_000})
    assert [(a.role, a.args) for a in edited.approvals] == [("manager", {"amount": 9_000})]
    assert approve(runner, edited, by="cy").status == "REFUSED"
    assert (approve(runner, edited, by="ann").status, shop.paid) == ("SUCCEEDED", [9_000])


def test_a_second_payment_needs_two_people_again(executor):
    runner = executor(shop := Treasury())
    shop.loses_answers = True
    run = approve(runner, approve(runner, runner.execute(bind(shop, step("wire", amount=9)))), by="cy")
    asked = runner.resolve(run.run_id, "s1", outcome="retry", by="dee")
    assert (asked.status, approve(runner, asked, by="dee").status) == ("AWAITING_APPROVAL", "REFUSED")
    assert (shop.paid[:], approve(runner, asked, by="cy").status, shop.paid) == ([9], "IN_DOUBT", [9, 9])


def test_a_plain_yes_is_one_person_where_the_action_asks_for_two():
    shop, bank = Treasury(), Bank()
    run = PlanExecutor(shop, approver=lambda _: True).execute(bind(shop, step("wire", amount=9)))
    assert (run.status, "another person" in run.error, shop.paid) == ("AWAITING_APPROVAL", True, [])
    runner = PlanExecutor(bank, approver=lambda _: True, policy=lambda *_: Verdict.ask("finance"))
    assert runner.execute(booking(bank)).status == "SUCCEEDED"


def test_no_self_approval_stays_with_the_run(executor):
    bank = Bank()
    strict, lax = executor(bank, self_approval=False), executor(bank)
    for starter, decider in ((strict, lax), (lax, strict)):
        run = starter.execute(booking(bank), context=BOB)
        assert "Someone else must" in approve(decider, run, by="bob").error
        assert decider.approve_all(run.run_id, ids(run), by="bob").status == "REFUSED"
    assert "pay 40" not in bank.effects
    assert approve(strict, run, by="ann").status == "SUCCEEDED"
    run = strict.execute(booking(bank), context=BOB)
    assert strict.reject(run.run_id, ids(run)[0], by="bob").status == "REJECTED"


def test_an_owner_is_known_under_the_name_that_they_signed_in_with(executor):
    @action(approval=True)
    def wire() -> None:
        raise InDoubt("The bank did not answer.")

    runner, bob = executor([wire], self_approval=False), User("Robert Smith", owner="bob")
    run = runner.execute(bind([wire], step("wire")), context=BOB)
    refused = [approve(runner, run, by=bob.name), runner.approve_all(run.run_id, ids(run), by=bob.name)]
    # An app may give the owner's context along with someone else's decision.
    doubtful = approve(runner, run, by=User("Ann Lee", owner="ann").name, context=BOB)
    refused.append(runner.resolve(run.run_id, "s1", outcome="retry", by=bob.name))
    assert all("'Robert Smith' asked for this run" in each.error for each in refused)
    assert (doubtful.status, doubtful.decisions[0].by) == ("IN_DOUBT", "Ann Lee")
    assert type(doubtful.decisions[0].by) is str


def test_an_operator_with_no_owner_approves_a_run_that_has_none():
    runner = PlanExecutor(bank := Bank(), self_approval=False)
    operator = User("Ann Lee", owner=None, reviewer=True)
    assert approve(runner, runner.execute(booking(bank)), by=operator.name).status == "SUCCEEDED"


def test_one_decision_covers_the_batch_that_was_shown(executor):
    runner = executor(shop := Treasury(), ask_upfront=True)
    run = runner.execute(refunds(shop, "0.10", "0.20", "5"))
    assert run.totals == {"refund.amount (EUR)": Decimal("5.30"), "refund.quote.fee (EUR)": Decimal("4.5")}
    assert "In all, refund.amount (EUR) comes to 5.30." in run.explain()
    rest = runner.approve_all(run.run_id, ids(run)[:2], by="ann")
    assert (ids(rest), shop.paid) == (ids(run)[2:], [])
    clicks = [runner.approve_all(run.run_id, ids(run), by="ann").status for _ in range(2)]
    assert (clicks, sum(shop.paid)) == (["SUCCEEDED"] * 2, Decimal("5.30"))


def test_a_batch_is_approved_whole_or_not_at_all(executor):
    def up_to_ten(approval, by):
        return by == "boss" or approval.values["amount"] <= 10

    runner = executor(shop := Treasury(), ask_upfront=True, can_approve=up_to_ten)
    run = runner.execute(refunds(shop, 5, 50))
    assert "may not approve s2" in runner.approve_all(run.run_id, ids(run), by="ann").error
    with pytest.raises(NotFound):
        runner.approve_all(run.run_id, [*ids(run), "unknown"], by="boss")
    for wrong in ([], ids(run)[0], run.approvals, None):
        with pytest.raises(UsageError, match="approval_ids"):
            runner.approve_all(run.run_id, wrong, by="boss")
    assert ids(runner.get(run.run_id)) == ids(run)
    runner.reject(run.run_id, ids(run)[1], by="boss")
    with pytest.raises(Conflict):
        runner.approve_all(run.run_id, ids(run), by="boss")
    assert shop.paid == []


def test_a_loop_over_a_result_is_asked_for_as_one_batch(executor):
    runner = executor(bank := Bank(), ask_upfront=True)
    large = {"value": {"from_item": "total"}, "is": "gt", "to": 15}
    paying = step("pay", for_each=ref("s1"), when=large, amount={"from_item": "total"})
    run = runner.execute(bind(bank, step("late_orders", count=4), paying))
    assert (len(run.approvals), run.totals["pay.amount"]) == (3, 90)
    assert runner.approve_all(run.run_id, ids(run), by="ann").status == "SUCCEEDED"
    assert bank.effects == ["pay 20", "pay 30", "pay 40"]


@pytest.mark.parametrize("rule", ["can_approve", "can_manage"])
def test_a_rule_that_answers_in_words_allows_nothing(rule):
    runner = PlanExecutor(bank := Bank(), **{rule: lambda *_: "no"})
    run = runner.execute(booking(bank))
    with pytest.raises(UsageError, match=rule):
        approve(runner, run) if rule == "can_approve" else runner.cancel(run.run_id, by="ann")
    assert runner.get(run.run_id).status == "AWAITING_APPROVAL"


@pytest.mark.parametrize(
    ("hook", "shape"),
    [
        ("approver", "approval"),
        ("can_approve", "approval, by"),
        ("can_manage", "run, command, by"),
        ("notify", "notice"),
    ],
)
def test_a_function_with_the_wrong_parameters_is_refused_at_the_start(hook, shape):
    with pytest.raises(UsageError, match=rf"{hook} must be a function of \({shape}\)"):
        PlanExecutor(Bank(), **{hook: lambda: True})


def test_a_built_in_function_may_be_given_as_a_hook():
    assert PlanExecutor(Bank(), notify=print, can_approve=max).can_approve is max


def test_an_object_in_place_of_its_id_is_refused_with_the_fix():
    runner = PlanExecutor(bank := Bank())
    run = runner.execute(booking(bank))
    with pytest.raises(UsageError, match=r"not ExecutionResult\. Pass its \.run_id\.$"):
        runner.approve(run, run.approvals[0].id, by="ann")
    with pytest.raises(UsageError, match=r"not Approval\. Pass its \.id\.$"):
        runner.approve(run.run_id, run.approvals[0], by="ann")
    assert runner.get(run.run_id).status == "AWAITING_APPROVAL"


def test_an_accent_that_is_typed_another_way_makes_no_second_person():
    @action(approval=["manager", "finance"])
    def wire() -> None: ...

    runner = PlanExecutor([wire])
    half = approve(runner, runner.execute(bind([wire], step("wire"))), by="Jos\u00e9")
    assert approve(runner, half, by="Jose\u0301").status == "REFUSED"
