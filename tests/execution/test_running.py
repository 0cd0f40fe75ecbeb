import asyncio
import json
import threading
from datetime import date
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import BaseModel

from argi_actions import (
    ActionContext,
    FromContext,
    Limits,
    NotFound,
    Param,
    Plan,
    Planner,
    UsageError,
    Verdict,
    action,
)
from argi_actions.testing import ScriptedClient
from tests.execution.support import Bank, approve, bind, booking, ref, statuses, step


class Invoice(BaseModel):
    total: Decimal
    due: date


def test_a_plan_runs_once_however_often_it_is_executed(executor):
    bank = Bank()
    plan = bind(bank, step("reserve", seat="A1"), step("email", text={"join": ["$1.50 for ", ref("s1")]}))
    first, again = executor(bank).execute(plan), executor(bank).execute(Plan.from_json(plan.to_json()))
    assert (first.status, first.run_id) == ("SUCCEEDED", plan.id)
    assert again == first
    assert bank.effects == ["reserve A1", "email $1.50 for ticket-A1"]


def test_a_run_id_is_refused_for_other_content_and_a_new_one_runs_again(executor):
    bank = Bank()
    runner, plan = executor(bank), bind(bank, step("email", text="a"))
    runner.execute(plan, run_id="job")
    assert runner.execute(bind(bank, step("email", text="b")), run_id="job").status == "REFUSED"
    assert runner.execute(plan, run_id="job 2").status == "SUCCEEDED"
    assert bank.effects == ["email a", "email a"]


@pytest.mark.parametrize(
    "edit",
    [
        {"args": {"amount": -5}},
        {"args": {}},
        {"args": {"amount": True}},
        {"args": {"amount": {"ask": "How much?"}}},
        {"args": {"amount": ref("s3")}},
        {"action": "drop_tables"},
        {"id": "s1"},
    ],
)
def test_an_edited_plan_that_does_not_bind_runs_no_part(executor, edit):
    bank = Bank()
    stored = json.loads(booking(bank).to_json())
    stored["steps"][1] |= edit
    runner = executor(bank)
    assert runner.execute(Plan.from_json(stored)).status == "REFUSED"
    assert (bank.effects, runner.runs()) == ([], [])


def test_an_edited_plan_cannot_shed_its_approval(executor):
    bank = Bank()
    stored = json.loads(booking(bank).to_json())
    stored["steps"][1] |= {"writes": False, "approval": "never", "fingerprint": ""}
    assert executor(bank).execute(Plan.from_json(stored)).status == "AWAITING_APPROVAL"
    assert bank.effects == ["reserve A1"]


def test_a_pending_plan_is_refused_with_what_it_lacks(executor):
    bank = Bank()
    plan = Planner(ScriptedClient([]), bank).bind({"steps": [step("reserve", seat="A1"), step("pay")]})
    result = executor(bank).execute(plan)
    assert (result.status, bank.effects) == ("REFUSED", [])
    assert "s2.amount" in result.error


def test_a_slow_write_ends_before_the_next_step_starts(executor):
    order = []

    async def add() -> None:
        await asyncio.sleep(0.05)
        order.append("add")

    @action(read_only=True)
    def total() -> None:
        order.append("total")

    executor([add, total]).execute(bind([add, total], step("add"), step("total"), step("add")))
    assert order == ["add", "total", "add"]


def test_blocking_reads_run_together_up_to_the_limit(executor):
    meeting, inside, most = threading.Barrier(3, timeout=60), [], []

    @action(read_only=True)
    def look(n: int) -> int:
        inside.append(n)
        most.append(len(inside))
        meeting.wait()
        inside.remove(n)
        return n

    plan = bind([look], step("look", n=0), step("look", for_each=[1, 2, 3, 4, 5], n={"from_item": ""}))
    result = executor([look], concurrency=3).execute(plan)
    assert (result.data["s2"], max(most)) == ([1, 2, 3, 4, 5], 3)


def test_a_failure_stops_what_has_not_started(executor):
    bank = Bank()
    result = executor(bank).execute(
        bind(bank, step("reserve", seat="A"), step("decline"), step("email", text="x"))
    )
    assert statuses(result) == {"s1": "SUCCEEDED", "s2": "FAILED", "s3": "NOT_RUN"}
    assert (result.status, result.steps[1].error) == ("FAILED", "The card was declined.")


def test_an_unexpected_error_is_told_only_to_the_developer(executor, caplog):
    def crash(token: Annotated[str, FromContext()]) -> None:
        raise RuntimeError(f"row 17 is locked for {token}")

    runner = executor([crash], context_for=lambda _: {"token": "hunter2-hunter2"})
    result = runner.execute(bind([crash], step("crash")))
    assert result.status == "FAILED"
    assert "row 17" not in result.to_json() + result.explain()
    assert "row 17" in caplog.text
    assert "hunter2" not in caplog.text


def test_items_are_steps_and_conditions_skip(executor):
    bank = Bank()
    big = {"value": {"from_item": "total"}, "is": "gt", "to": 10}
    plan = bind(
        bank,
        step("late_orders", count=3),
        step("reserve", for_each=ref("s1"), when=big, seat={"join": ["B", {"from_item": "id"}]}),
        step("reserve", when={"value": ref("s2"), "is": "empty"}, seat="spare"),
        step("email", text=ref("s3")),
        step("email", text=ref("s2", "0")),
    )
    result = executor(bank).execute(plan)
    assert [key for key, status in statuses(result).items() if status == "SKIPPED"] == ["s2[0]", "s3", "s4"]
    assert bank.effects == ["reserve B2", "reserve B3", "email ticket-B2"]
    assert result.status == "SUCCEEDED"


def test_an_empty_list_succeeds_and_a_long_one_runs_no_item(executor):
    bank = Bank()
    runner = executor(bank, limits=Limits(items=2))

    def run(count):
        each = step("email", for_each=ref("s1"), text={"join": [{"from_item": "id"}]})
        return runner.execute(bind(bank, step("late_orders", count=count), each))

    assert (run(0).status, run(0).steps[1].value) == ("SUCCEEDED", [])
    assert "3 items, and the limit is 2" in run(3).error
    assert bank.effects == []


def test_a_result_is_validated_and_never_read_as_a_reference(executor):
    seen = []

    def fetch():
        return {"form": {"from_step": "s1"}, "amount": "lots"}

    def keep(value: dict) -> None:
        seen.append(value)

    def charge(amount: int) -> None:
        seen.append(amount)

    actions = [fetch, keep, charge]
    steps = step("fetch"), step("keep", value=ref("s1", "form")), step("charge", amount=ref("s1", "amount"))
    assert executor(actions).execute(bind(actions, *steps)).status == "FAILED"
    assert seen == [{"from_step": "s1"}]


@pytest.mark.parametrize("value", [object(), "x" * 2_000])
def test_a_result_that_cannot_be_stored_still_counts_as_done(executor, value):
    bank = Bank()

    def odd():
        return value

    actions = [odd, bank]
    plan = bind(actions, step("odd"), step("email", text="fine"), step("email", text=ref("s1")))
    result = executor(actions, limits=Limits(result_bytes=1_000)).execute(plan)
    assert statuses(result) == {"s1": "SUCCEEDED", "s2": "SUCCEEDED", "s3": "FAILED"}
    assert "could not be stored" in result.error


def test_values_and_context_keep_their_types_across_a_restart(executor):
    invoice = Invoice(total=Decimal("19.90"), due=date(2027, 1, 31))

    @action(context_key="invoice")
    def draft() -> Invoice:
        return invoice

    @action(provides="lines")
    def start(context: ActionContext) -> None:
        context["lines"] = ["first"]

    def extend(lines: Annotated[list, FromContext()]) -> None:
        lines.append("second")

    @action(approval=True)
    def send(invoice: Annotated[Invoice, FromContext()], lines: Annotated[list, FromContext()]) -> str:
        return f"{invoice.total!r} {invoice.due.year} {lines}"

    actions = [draft, start, extend, send]
    paused = executor(actions).execute(bind(actions, *(step(each.__name__) for each in actions)))
    result = approve(executor(actions), paused)
    assert result.steps[0].value == invoice
    assert result.steps[3].value == "Decimal('19.90') 2027 ['first', 'second']"


def test_a_context_key_that_nothing_could_supply_is_refused_up_front(executor):
    bank = Bank()

    def greet(user: Annotated[str, FromContext()]) -> str:
        return user

    def sign_in(context: ActionContext) -> None:
        context["user"] = "ann"

    actions = [bank, greet, sign_in]
    runner = executor(actions)
    refused = runner.execute(bind(actions, step("email", text="x"), step("greet")))
    assert (refused.status, bank.effects) == ("REFUSED", [])
    assert "'user'" in refused.error
    assert runner.execute(bind(actions, step("sign_in"), step("greet"))).steps[1].value == "ann"


def test_each_step_has_an_idempotency_key_of_its_own(executor):
    def key(n: int, context: ActionContext) -> str:
        return context.idempotency_key

    runner, each = executor([key]), step("key", for_each=[1, 2], n={"from_item": ""})
    keys = [s.value for _ in range(2) for s in runner.execute(bind([key], step("key", n=0), each)).steps]
    assert len(set(keys)) == 6


def test_a_denial_of_a_later_step_refuses_the_whole_plan(executor):
    bank = Bank()

    def policy(tool, args, context):
        return Verdict.deny("Too much.") if tool.name == "pay" and args["amount"] > 25 else True

    runner = executor(bank, policy=policy)
    each = step("pay", for_each=[10, 30], amount={"from_item": ""})
    for plan in (booking(bank), bind(bank, step("reserve", seat="A"), each)):
        refused = runner.execute(plan)
        assert (refused.status, bank.effects) == ("REFUSED", [])
        assert "Too much." in refused.error
    late = runner.execute(bind(bank, step("late_orders", count=3), step("pay", amount=ref("s1", "2.total"))))
    assert (late.status, late.approvals) == ("FAILED", [])


def test_a_choice_that_has_gone_since_planning_refuses_the_whole_plan(executor):
    bank, stock = Bank(), ["pears"]

    def add(product: Annotated[str, Param(choices=lambda: stock)]) -> None:
        bank.effects.append(product)

    plan = bind([bank, add], step("email", text="x"), step("add", product="pears"))
    stock.clear()
    assert (executor([bank, add]).execute(plan).status, bank.effects) == ("REFUSED", [])


def test_runs_are_listed_by_status_and_owner_in_pages(executor):
    bank = Bank()
    runner, ann, bob = executor(bank), ActionContext(owner="ann"), ActionContext(owner="bob")
    waiting = [runner.execute(booking(bank), context=owner).run_id for owner in (ann, bob, ann)]
    runner.execute(bind(bank, step("email", text="x")), context=ann)

    def listed(**filters):
        return [run.run_id for run in runner.runs(**filters)]

    assert listed(status="AWAITING_APPROVAL") == waiting[::-1]
    assert listed(status="AWAITING_APPROVAL", owner="ann", limit=1) == [waiting[2]]
    assert listed(owner="ann", after=waiting[2]) == [waiting[0]]
    assert (listed(context=bob), listed(owner="ann", context=bob)) == ([waiting[1]], [])
    with pytest.raises(NotFound):
        runner.get(waiting[0], context=bob)
    with pytest.raises(UsageError, match="AWAITING_APPROVAL"):
        runner.runs(status="asleep")
