"""An executor binds a plan again, unless that could only repeat the planner's own check."""

import copy
import dataclasses
from typing import Annotated, NamedTuple

import pytest
from pydantic import AfterValidator, FutureDate

from argi_actions import Limits, Param, Plan, PlanExecutor, Planner, ToolRegistry, action
from argi_actions.execution import _checks
from argi_actions.testing import ScriptedClient
from tests.execution.support import Bank, ref, step


def planned(registry, *steps):
    plan = Planner(ScriptedClient([]), registry).bind({"steps": list(steps)})
    assert plan.status == "READY", plan.explain()
    return plan


@pytest.fixture
def bindings(monkeypatch):
    made, bind = [], _checks.bind
    monkeypatch.setattr(_checks, "bind", lambda *args: made.append(args) or bind(*args))
    return made


def test_only_the_planners_own_plan_on_the_same_tools_and_limits_is_not_bound_again(bindings):
    bank = Bank()
    registry = ToolRegistry(bank)
    plan = planned(registry, step("reserve", seat="A1"), step("email", text=ref("s1")))
    assert PlanExecutor(registry).execute(plan).status == "SUCCEEDED"
    assert not bindings
    PlanExecutor(registry).execute(Plan.from_json(plan.to_json()))
    PlanExecutor(registry).execute(copy.deepcopy(plan))
    PlanExecutor(bank).execute(plan)
    PlanExecutor(registry, limits=Limits(items=5)).execute(plan)
    assert len(bindings) == 4


@pytest.mark.parametrize(
    "rearranged",
    [
        lambda own, other: own[1:],
        lambda own, other: own[::-1],
        lambda own, other: [*own, own[2]],
        lambda own, other: [other[0], other[1], own[2]],
        lambda own, other: [*own[:2], dataclasses.replace(own[2], args={"amount": -1})],
    ],
)
def test_bound_steps_in_another_arrangement_are_checked(rearranged):
    bank = Bank()
    registry = ToolRegistry(bank)
    last = step("pay", amount=ref("s1", "0.total"))
    own = planned(registry, step("late_orders", count=1), step("email", text="hi"), last)
    other = planned(registry, step("reserve", seat="A1"), step("email", text="hi"))
    plan = dataclasses.replace(own, steps=rearranged(own.steps, other.steps))
    assert PlanExecutor(registry).execute(plan).status == "REFUSED"
    assert bank.effects == []


def test_a_value_that_the_apps_validator_now_refuses_runs_no_part():
    bank, open_seats = Bank(), {"A1"}

    def still_open(seat):
        assert seat in open_seats, "is taken"
        return seat

    @action
    def sit(seat: Annotated[str, AfterValidator(still_open)]) -> None: ...

    registry = ToolRegistry([bank, sit])
    plan = planned(registry, step("email", text="hi"), step("sit", seat="A1"))
    open_seats.clear()
    assert PlanExecutor(registry).execute(plan).status == "REFUSED"
    assert bank.effects == []


@pytest.mark.parametrize("kind", [FutureDate, Annotated[str, Param(choices=lambda: ["2199-01-01"])]])
def test_a_value_that_time_may_rule_out_is_bound_again(bindings, kind):
    @action
    def book(day: kind) -> None: ...

    registry = ToolRegistry([book])
    PlanExecutor(registry).execute(planned(registry, step("book", day="2199-01-01")))
    assert len(bindings) == 1


def test_a_value_that_a_named_tuples_constructor_now_refuses_runs_no_part():
    bank, open_rows = Bank(), {1}

    class Place(NamedTuple):
        row: int

    class OpenPlace(Place):
        def __new__(cls, row):
            if row not in open_rows:
                raise ValueError("is taken")
            return super().__new__(cls, row)

    @action
    def sit(place: OpenPlace) -> None: ...

    registry = ToolRegistry([bank, sit])
    plan = planned(registry, step("email", text="hi"), step("sit", place=[1]))
    open_rows.clear()
    assert PlanExecutor(registry).execute(plan).status == "REFUSED"
    assert bank.effects == []
