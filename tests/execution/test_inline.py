"""An inline approver, where its answers meet fan-out, live values and other callers."""

from typing import Annotated, Any

import pytest

from argi_actions import FromContext, PlanExecutor, action
from argi_actions.storage import MemoryStore
from tests.execution.support import Bank, approve, bind, booking, ref, step


class CountingStore(MemoryStore):
    reads = 0

    def get(self, kind, key):
        self.reads += 1
        return super().get(kind, key)


@pytest.mark.parametrize("ask_upfront", [False, True])
def test_the_work_for_each_approval_does_not_grow_with_the_run(ask_upfront):
    bank, store, consulted = Bank(), CountingStore(), []
    plan = bind(bank, step("pay", for_each=list(range(1, 51)), amount={"from_item": ""}))
    runner = PlanExecutor(
        bank,
        store=store,
        ask_upfront=ask_upfront,
        approver=lambda _: True,
        policy=lambda *call: consulted.append(call) or True,
    )
    assert runner.execute(plan).status == "SUCCEEDED"
    assert bank.effects == [f"pay {amount}" for amount in range(1, 51)]
    assert store.reads == 2  # Whether the run exists, and whether it was pruned.
    assert len(consulted) == 3 * 50  # Up front, to ask, and just before the call.


def test_a_value_with_no_json_form_outlives_the_question():
    connection = object()

    @action(context_key="connection")
    def connect() -> Any:
        return connection

    @action(approval=True)
    def send(link: Annotated[Any, FromContext("connection")]) -> bool:
        return link is connection

    plan = bind([connect, send], step("connect"), step("send"))
    result = PlanExecutor([connect, send], approver=lambda _: True).execute(plan)
    assert [each.value for each in result.steps] == [connection, True]


def test_an_approver_cannot_change_the_record_by_changing_what_it_is_shown():
    def meddle(approval):
        approval.args["amount"] = 1
        return True

    bank = Bank()
    result = PlanExecutor(bank, approver=meddle).execute(booking(bank))
    assert [decision.args["amount"] for decision in result.decisions] == [40]
    assert "pay 40" in bank.effects


def test_what_others_decide_while_the_approver_thinks_stands():
    bank, store = Bank(), MemoryStore()
    other = PlanExecutor(bank, store=store)

    def slow(approval):
        if approval.step_id == "s2[0]":
            approve(other, other.get(approval.run_id))
        if approval.step_id == "s2[2]":
            other.reject(approval.run_id, approval.id, by="bob")
        return True

    plan = bind(bank, step("late_orders", count=4), step("pay", ref("s1"), amount={"from_item": "total"}))
    assert PlanExecutor(bank, store=store, approver=slow).execute(plan).status == "REJECTED"
    assert bank.effects == ["pay 10", "pay 20"]
