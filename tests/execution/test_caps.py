import decimal
import json
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from pydantic import BaseModel

from argi_actions import ActionContext, ActionFailed, InDoubt, PlanExecutor, UsageError, action
from argi_actions.errors import StoreError
from argi_actions.execution import Cap, _caps_releases
from argi_actions.storage import MemoryStore, Record
from tests.execution.support import approve, bind, ref, step

NOON = datetime(2026, 3, 10, 12, tzinfo=UTC)
DAILY = Cap("refund.amount", 500, per="day")


def ann(now=NOON, **settings):
    return ActionContext(**{"owner": "ann", "timezone": "UTC", "now": now, **settings})


class Line(BaseModel):
    amount: Decimal


class Till:
    def __init__(self):
        self.paid = []
        self.faults = []

    @action(approval=lambda ask: ask, undo=lambda self, amount: self.paid.remove(amount), repeatable=True)
    def refund(self, amount: Decimal, order: str = "A", ask: bool = False) -> None:
        if self.faults:
            raise self.faults.pop(0)
        self.paid.append(amount)

    @action
    def credit(self, amount: float | None = 300) -> None:
        self.paid.append(amount)

    @action
    def payroll(self, lines: list[Line]) -> None:
        self.paid += [line.amount for line in lines]

    @action(read_only=True)
    def find(self, total: int) -> dict:
        return {"id": "B", "total": total}

    @action
    def email(self) -> None:
        self.paid.append("email")


@pytest.fixture
def till():
    return Till()


def refunds(runner, till, *amounts, context=None, **args):
    steps = [step("refund", amount=str(amount), **args) for amount in amounts]
    return runner.execute(bind(till, *steps), context=context or ann())


def has_room(runner, till, room, context=None):
    """Whether exactly this much is left. It is used up by asking."""
    over = refunds(runner, till, Decimal(room) + Decimal("0.01"), context=context)
    return (over.status, refunds(runner, till, room, context=context).status) == ("REFUSED", "SUCCEEDED")


@pytest.mark.parametrize("per", ["run", "day"])
def test_a_plan_whose_known_amounts_pass_a_cap_runs_no_part(executor, till, per):
    runner = executor(till, caps=[Cap("refund.amount", 500, per=per)])
    from_result = step("refund", amount=200, order=ref("s2", "id"))
    looped = step("refund", for_each=[150, 151], amount={"from_item": ""})
    result = runner.execute(
        bind(till, step("email"), step("find", total=1), from_result, looped), context=ann()
    )
    assert (result.status, till.paid) == ("REFUSED", [])
    assert result.error.startswith("This needs 501, and the cap on refund.amount has 500 of 500 left.")
    assert refunds(runner, till, 200, 300).status == "SUCCEEDED"


@pytest.mark.parametrize("per", ["run", "day"])
def test_an_amount_from_a_result_is_judged_before_its_call(executor, till, per):
    runner = executor(till, caps=[Cap("refund.amount", 500, per=per)])
    steps = step("find", total=301), step("refund", amount=200), step("refund", amount=ref("s1", "total"))
    result = runner.execute(bind(till, *steps), context=ann())
    assert (result.status, till.paid) == ("FAILED", [200])
    assert "has 300 of 500 left" in result.error


def test_only_the_branch_that_is_taken_counts(till):
    runner = PlanExecutor(till, caps=[DAILY])
    branches = (
        step("refund", amount=400, order=op, when={"value": ref("s1", "total"), "is": op, "to": 5})
        for op in ("gt", "le")
    )
    assert runner.execute(bind(till, step("find", total=9), *branches), context=ann()).status == "SUCCEEDED"
    assert has_room(runner, till, 100)


@pytest.mark.parametrize("per", ["run", "day"])
def test_past_a_cap_with_a_role_the_whole_plan_waits_for_that_role(executor, till, per):
    caps = [Cap("refund.amount", 500, per=per, over="finance"), Cap("refund.amount", 1000, per=per)]
    runner = executor(till, caps=caps)
    result = refunds(runner, till, 200, 200, 200)
    assert ([(a.step_id, a.role) for a in result.approvals], till.paid) == ([("s3", "finance")], [])
    assert (approve(runner, result).status, till.paid) == ("SUCCEEDED", [200, 200, 200])
    assert refunds(runner, till, 1001 if per == "run" else 401).status == "REFUSED"


def test_a_known_amount_past_a_cap_is_asked_about_once_its_other_arguments_are_known(till):
    runner = PlanExecutor(till, caps=[Cap("refund.amount", 500, over="finance")])
    plan = bind(till, step("find", total=1), step("refund", amount=501, order=ref("s1", "id")))
    result = runner.execute(plan)
    assert ([(a.role, a.args["order"]) for a in result.approvals], till.paid) == ([("finance", "B")], [])
    assert approve(runner, result).status == "SUCCEEDED"


def test_a_tenant_that_only_context_for_knows_gets_its_room_back(till):
    caps = [Cap("refund.amount", 500, per="day", by="tenant")]
    runner = PlanExecutor(till, caps=caps, context_for=lambda owner: ActionContext(tenant="acme"))
    paid = refunds(runner, till, 400)
    assert refunds(runner, till, 101, context=ann(owner="bob")).status == "REFUSED"
    runner.undo(paid.run_id)
    assert has_room(runner, till, 500)


def test_an_amount_from_a_result_waits_for_the_role(executor, till):
    runner = executor(till, caps=[Cap("refund.amount", 500, per="day", over="finance")])
    plan = bind(till, step("find", total=501), step("refund", amount=ref("s1", "total")))
    result = runner.execute(plan, context=ann())
    assert ([a.role for a in result.approvals], till.paid) == (["finance"], [])
    assert approve(runner, result).status == "SUCCEEDED"


@pytest.mark.parametrize("ending", ["reject", "cancel", "fail", "undo", "resolve"])
def test_room_is_held_until_the_call_is_known_to_have_had_no_effect(executor, till, ending):
    runner = executor(till, caps=[DAILY])
    result = refunds(runner, till, 400, ask=True)
    assert refunds(runner, till, 101).status == "REFUSED"
    till.faults = {"fail": [ActionFailed("No.")], "resolve": [InDoubt("Lost.")]}.get(ending, [])
    if ending == "reject":
        runner.reject(result.run_id, result.approvals[0].id, by="bob")
    elif ending == "cancel":
        runner.cancel(result.run_id)
    else:
        approve(runner, result)
    if ending == "undo":
        runner.undo(result.run_id)
    elif ending == "resolve":
        runner.cancel(result.run_id)
        assert refunds(runner, till, 101).status == "REFUSED"
        runner.resolve(result.run_id, "s1", outcome="failed", by="bob")
    assert has_room(runner, till, 500)


def test_a_run_that_fails_halfway_keeps_only_what_it_paid(executor, till):
    runner = executor(till, caps=[DAILY])
    plan = bind(till, step("refund", amount=100), step("refund", amount=300, ask=True))
    runner.cancel(runner.execute(plan, context=ann()).run_id)
    assert has_room(runner, till, 400)


def test_an_expired_approval_gives_its_room_back_and_a_revived_run_is_judged_again(till, move_clock):
    runner = PlanExecutor(till, caps=[DAILY], approval_ttl=60)
    waiting = refunds(runner, till, 400, ask=True)
    move_clock(61)
    assert refunds(runner, till, 400).status == "SUCCEEDED"
    assert (runner.reapprove(waiting.run_id).status, till.paid) == ("FAILED", [400])


def test_an_edit_is_judged_and_counts_as_it_ran(executor, till):
    runner = executor(till, caps=[DAILY])
    result = refunds(runner, till, 400, ask=True)
    for amount in (501, -400):
        assert approve(runner, result, args={"amount": amount}).status == "REFUSED"
    assert refunds(runner, till, 101).status == "REFUSED"
    assert approve(runner, result, args={"amount": 150}).status == "SUCCEEDED"
    assert has_room(runner, till, 350)


def test_an_edit_past_a_cap_needs_its_role(executor, till):
    runner = executor(till, caps=[Cap("refund.amount", 500, per="day", over="finance")])
    result = approve(runner, refunds(runner, till, 400, ask=True), args={"amount": 900})
    assert ([a.role for a in result.approvals], till.paid) == (["finance"], [])


def test_repeats_and_retries_win_no_room_and_lose_none(executor, till):
    runner, plan = executor(till, caps=[DAILY]), bind(till, step("refund", amount=100))
    assert [runner.execute(plan, context=ann()).status for _ in range(2)] == ["SUCCEEDED"] * 2
    undone = refunds(runner, till, 50)
    assert [runner.undo(undone.run_id).status for _ in range(2)] == ["UNDONE"] * 2
    till.faults = [InDoubt("Lost."), ActionFailed("Already refunded.")]
    doubtful = refunds(runner, till, 300)
    assert runner.resolve(doubtful.run_id, "s1", outcome="retry", by="bob").status == "FAILED"
    assert has_room(runner, till, 100)


def test_a_deleted_run_keeps_its_amount_and_its_id_wins_no_room(till):
    runner, plan = PlanExecutor(till, caps=[DAILY]), bind(till, step("refund", amount=400))
    runner.execute(plan, context=ann())
    runner.store.delete("run", plan.id)
    assert (runner.execute(plan, context=ann()).status, till.paid) == ("FAILED", [400])
    assert has_room(runner, till, 100)


@pytest.mark.parametrize("amount", [-1, float("nan"), float("inf"), "lots", True, Decimal("1e999999")])
def test_what_is_no_amount_is_refused(till, amount):
    runner = PlanExecutor(till, caps=[Cap(lambda tool, args, context: amount, 500, name="payouts")])
    result = refunds(runner, till, 1)
    assert (result.status, till.paid) == ("REFUSED", [])
    assert "payouts needs an amount of 0 or more" in result.error


def test_a_negative_or_null_argument_is_refused_and_a_default_counts(till):
    runner = PlanExecutor(till, caps=[Cap(["refund.amount", "credit.amount"], 500, per="day")])
    assert refunds(runner, till, -400, 900).status == "REFUSED"
    assert (
        runner.execute(bind(till, step("credit", amount={"literal": None})), context=ann()).status
        == "REFUSED"
    )
    assert runner.execute(bind(till, step("credit")), context=ann()).status == "SUCCEEDED"
    assert has_room(runner, till, 200)


def test_sums_are_exact_whatever_the_decimal_context(till):
    runner = PlanExecutor(till, caps=[Cap("credit.amount", 0.3), Cap("refund.amount", 10**30)])
    assert (
        runner.execute(bind(till, step("credit", amount=0.1), step("credit", amount=0.2))).status
        == "SUCCEEDED"
    )
    with decimal.localcontext(prec=3):
        assert refunds(runner, till, 10**30, "0.01").status == "REFUSED"


def test_a_cap_counts_calls_sums_nested_amounts_or_asks_a_function(till):
    async def doubled(tool, args, context):
        return 2 * args["amount"] if tool.name == "refund" else None

    runner = PlanExecutor(
        till, caps=[Cap("email", 1, per="day"), Cap("payroll.lines.amount", 10), Cap(doubled, 8)]
    )

    def status(*steps):
        return runner.execute(bind(till, *steps), context=ann()).status

    assert [status(step("email")) for _ in range(2)] == ["SUCCEEDED", "REFUSED"]
    assert [status(step("payroll", lines=[{"amount": 5}, {"amount": n}])) for n in (5, 6)] == [
        "SUCCEEDED",
        "REFUSED",
    ]
    assert [status(step("refund", amount=n)) for n in (4, 5)] == ["SUCCEEDED", "REFUSED"]


def test_a_function_that_crashes_fails_closed(till):
    runner = PlanExecutor(till, caps=[Cap(lambda tool, args, context: args["sum"], 5)])
    assert (refunds(runner, till, 1).status, till.paid) == ("REFUSED", [])


def test_a_run_that_one_cap_refuses_takes_nothing_from_another(till):
    runner = PlanExecutor(till, caps=[DAILY, Cap("refund", 2, per="day")])
    assert refunds(runner, till, 100, 100, 100).status == "REFUSED"
    assert has_room(runner, till, 500)


@pytest.mark.parametrize(
    ("by", "sharing", "apart", "nobody"),
    [
        ("owner", ("ann", "acme"), ("ann", "bolt"), (None, "acme")),
        ("tenant", ("bob", "acme"), ("ann", "bolt"), ("ann", None)),
    ],
)
def test_whose_runs_count_together(executor, till, by, sharing, apart, nobody):
    runner = executor(till, caps=[Cap("refund.amount", 500, per="day", by=by)])
    results = [
        refunds(runner, till, 400, context=ann(owner=owner, tenant=tenant))
        for owner, tenant in (("ann", "acme"), sharing, apart, nobody)
    ]
    assert [each.status for each in results] == ["SUCCEEDED", "REFUSED", "SUCCEEDED", "REFUSED"]
    assert f"has no {by}" in results[-1].error


def test_a_cap_for_all_needs_no_owner(till):
    runner = PlanExecutor(till, caps=[Cap("refund.amount", 500, per="day", by="all")])
    refunds(runner, till, 400, context=ann(owner=None))
    assert has_room(runner, till, 100)


def test_a_day_is_the_contexts_day_also_when_the_clocks_change(till):
    def in_new_york(*moment):
        return ann(datetime(2026, 11, *moment), timezone="America/New_York")

    runner = PlanExecutor(till, caps=[DAILY])
    refunds(runner, till, 400, context=in_new_york(1, 0, 0))
    assert refunds(runner, till, 200, context=in_new_york(1, 23, 59)).error == (
        "This needs 200, and the cap on refund.amount has 100 of 500 left. "
        "It resets at 2026-11-02 00:00 America/New_York."
    )
    assert has_room(runner, till, 500, in_new_york(2, 0, 0))


def test_a_call_counts_on_the_day_when_it_is_made(till):
    runner, tomorrow = PlanExecutor(till, caps=[DAILY]), ann(NOON + timedelta(days=1))
    approve(runner, refunds(runner, till, 400, ask=True), context=tomorrow)
    assert has_room(runner, till, 100, tomorrow)


def test_a_duration_rolls_and_the_refusal_says_when_there_is_room(till):
    runner = PlanExecutor(till, caps=[Cap("refund.amount", 500, per=timedelta(hours=1))])

    def after(minutes):
        return ann(NOON + timedelta(minutes=minutes))

    for minutes in (0, 30):
        refunds(runner, till, 200, context=after(minutes))
    assert "resets at 2026-03-10 13:00 UTC" in refunds(runner, till, 300, context=after(59)).error
    assert "resets at 2026-03-10 13:30 UTC" in refunds(runner, till, 301, context=after(59)).error
    assert has_room(runner, till, 300, after(60))


def test_a_scheduled_run_takes_its_room_when_its_time_comes(till, move_clock):
    runner, soon = PlanExecutor(till, caps=[DAILY]), datetime.now(UTC) + timedelta(seconds=60)
    never, later = (
        runner.execute(
            bind(till, step("email"), step("refund", amount=n)), context=ann(None), not_before=soon
        )
        for n in (501, 400)
    )
    assert (never.status, later.status) == ("REFUSED", "WAITING")
    assert refunds(runner, till, 200, context=ann(None)).status == "SUCCEEDED"
    move_clock(61)
    runner.sweep()
    assert (runner.get(later.run_id).status, till.paid) == ("FAILED", [200])


def test_a_new_max_keeps_the_count(till):
    store = MemoryStore()
    refunds(PlanExecutor(till, store=store, caps=[DAILY]), till, 400)
    assert has_room(PlanExecutor(till, store=store, caps=[Cap("refund.amount", 600, per="day")]), till, 200)


def test_racing_callers_share_the_room(executor, till):
    runner = executor(till, caps=[DAILY])
    refunds(runner, till, 100)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: refunds(runner, till, 100), range(8)))
    assert sorted(each.status for each in results) == ["REFUSED"] * 4 + ["SUCCEEDED"] * 4


class Failing(MemoryStore):
    broken = None

    def put(self, record):
        if record.kind == self.broken:
            raise StoreError("The store is down.")
        return super().put(record)


def test_room_comes_back_if_its_run_was_never_stored(till, monkeypatch):
    runner = PlanExecutor(till, store=Failing(), caps=[DAILY])
    runner.store.broken = "run"
    with pytest.raises(StoreError):
        refunds(runner, till, 400)
    runner.store.broken = None
    assert refunds(runner, till, 101).status == "REFUSED"
    monkeypatch.setattr(_caps_releases, "GRACE", 0)
    assert has_room(runner, till, 500)


def test_a_release_that_was_missed_is_made_when_room_is_short(till):
    runner = PlanExecutor(till, store=Failing(), caps=[DAILY])
    waiting = refunds(runner, till, 400, ask=True)
    for _ in range(20):
        refunds(runner, till, 1)
    runner.store.broken = "cap"
    runner.cancel(waiting.run_id)
    runner.store.broken = None
    assert has_room(runner, till, 480)


def test_an_account_stays_small_and_an_old_run_can_still_be_undone(till):
    runner = PlanExecutor(till, caps=[DAILY])
    first = refunds(runner, till, 200)
    for minute in range(200):
        refunds(runner, till, 1, context=ann(NOON + timedelta(minutes=minute)))
    (account,) = runner.store.list("cap")
    assert len(json.dumps(account.data)) < 4_000
    runner.undo(first.run_id)
    assert has_room(runner, till, 300)


def test_random_commands_leave_exactly_the_room_that_a_simple_sum_gives(till):
    runner, chance = PlanExecutor(till, caps=[DAILY]), random.Random(7)
    held = {}
    for _ in range(200):
        if held and chance.random() < 0.45:
            run = runner.get(chance.choice(sorted(held)))
            if run.approvals and chance.random() < 0.5:
                amount = Decimal(chance.randrange(60))
                fits = sum(held.values()) - held[run.run_id] + amount <= 500
                assert (approve(runner, run, args={"amount": str(amount)}).status == "SUCCEEDED") == fits
                held |= {run.run_id: amount} if fits else {}
            else:
                runner.undo(run.run_id)
                del held[run.run_id]
        else:
            amount = Decimal(chance.randrange(1, 6_000)) / 100
            run = refunds(runner, till, amount, ask=chance.random() < 0.5)
            assert (run.status != "REFUSED") == (sum(held.values()) + amount <= 500)
            held |= {} if run.status == "REFUSED" else {run.run_id: amount}
    assert has_room(runner, till, 500 - sum(held.values()))


def test_an_account_of_format_1_opens(till):
    store = MemoryStore()
    for stored in json.loads(Path(__file__).with_name("caps_v1.json").read_text()):
        store.put(Record(**stored))
    assert has_room(PlanExecutor(till, store=store, caps=[DAILY]), till, 410)


@pytest.mark.parametrize(
    ("make", "told"),
    [
        (lambda: Cap("refnd.amount", 5), "names no action.*refund"),
        (lambda: Cap("refund.sum", 5), "'sum', which refund lacks.*amount"),
        (lambda: Cap("refund.order", 5), "not a number"),
        (lambda: Cap("payroll.lines", 5), "not a number"),
        (lambda: Cap([], 5), "A cap is on"),
        (lambda: Cap(lambda args: 1, 5), "tool, args, context"),
        (lambda: Cap("refund", -1), "0 or more"),
        (lambda: Cap("refund", float("nan")), "finite"),
        (lambda: Cap("refund", 5, per="week"), "timedelta"),
        (lambda: Cap("refund", 5, per=0), "positive"),
        (lambda: Cap("refund", 5, by="user"), "tenant"),
        (lambda: Cap("refund", 5, over=""), "over"),
        (lambda: "refund", "must be a Cap"),
    ],
)
def test_a_mistaken_cap_raises_at_once(till, make, told):
    with pytest.raises(UsageError, match=told):
        PlanExecutor(till, caps=[make()])


def test_a_deploy_that_adds_a_second_unnamed_function_cannot_lose_the_first_ones_count(till):
    old = Cap(lambda tool, args, context: args.get("amount"), 500, per="day")
    store = MemoryStore()
    assert refunds(PlanExecutor(till, store=store, caps=[old]), till, 400).status == "SUCCEEDED"
    with pytest.raises(UsageError, match="name= of its own"):
        PlanExecutor(till, caps=[Cap(lambda tool, args, context: 1, 9, per="day"), old])
    deployed = PlanExecutor(till, store=store, caps=[Cap(lambda tool, args, context: 1, 9), old])
    assert refunds(deployed, till, 400).status == "REFUSED"
