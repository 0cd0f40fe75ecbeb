"""Stored plans, and what holds for any document."""

import copy
import dataclasses
import json
import pickle
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from argi_actions import Param, Plan, PlanExecutor, Tool, action
from argi_actions.errors import FormatError
from tests.plans.support import planner_for
from tests.plans.test_render import ACTIONS

STORED = json.loads(Path(__file__).with_name("format_1.json").read_text())


def test_plans_of_format_1_are_read_and_written_as_they_were():
    plans = [Plan.from_json(json.dumps(stored)) for stored in STORED]
    assert [plan.status for plan in plans] == ["PENDING", "READY", "ERROR"]
    assert [json.loads(plan.to_json()) for plan in plans] == STORED
    assert plans[0].metrics.total_attempts == 2


def test_a_stored_plan_can_still_be_answered_and_run():
    pending, ready, _ = map(Plan.from_json, STORED)
    assert planner_for(ACTIONS).revise(pending, {"reason": "late"}).steps == ready.steps
    assert PlanExecutor(ACTIONS).execute(ready).steps[0].status == "SUCCEEDED"


def test_a_stored_status_is_not_trusted():
    assert Plan.from_json({**STORED[0], "status": "READY"}).status == "PENDING"


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("", "not a stored plan"),
        ("[]", "not a stored plan"),
        ('{"steps": []}', "bind"),
        ('{"format": 3}', "Upgrade"),
    ],
)
def test_what_is_not_a_stored_plan_is_refused(text, told):
    with pytest.raises(FormatError, match=told):
        Plan.from_json(text)


def test_a_plan_is_frozen_and_can_be_copied():
    plan = Plan.from_json(STORED[1])
    with pytest.raises(dataclasses.FrozenInstanceError):
        plan.message = "other"
    with pytest.raises(TypeError, match="frozen"):
        plan.steps[2].args["text"]["join"].append("more")
    assert copy.deepcopy(plan) == pickle.loads(pickle.dumps(plan)) == plan


class Node(BaseModel):
    a: Annotated[int, Field(le=9)] = 0
    b: "list[Node] | None" = None


@action(read_only=True)
def typed(a: Annotated[int, Field(le=9)] | Literal["all"] = 1, b: Node | None = None) -> list[Node]:
    return [Node(), Node(a=a if a != "all" else 0, b=b and [b])]


def careful(
    a: Annotated[dict[str, Decimal] | str, Param(grounded=True)],
    b: Annotated[list[str], Param(choices=lambda: ["a", "all"])] = (),
    c: tuple[date, bool] | None = None,
): ...


LOOSE = {
    "properties": {"a": {}, "b": {"type": ["array", "number"], "maxItems": 2}},
    "additionalProperties": True,
}
TOOLS = [typed, careful, Tool.from_schema("loose", "", LOOSE, lambda **args: args)]
PLANNER = planner_for(TOOLS)

WORDS = [
    "a",
    "b",
    "all",
    "s1",
    "s2",
    "",
    "0",
    "0.a",
    "7",
    "20",
    "null",
    "<name>",
    "[1]",
    '{"ask": "x"}',
    "\ud800",
]
KEYS = st.sampled_from(
    ["a", "b", "c", "from_step", "from_item", "from_result", "path", "join", "ask", "literal"]
)
SCALARS = (
    st.sampled_from([None, True, 1, 20, 2.5, *WORDS]) | st.integers() | st.floats() | st.text(max_size=5)
)
FORMS = st.sampled_from(
    [
        {"from_step": "s1"},
        {"from_step": "s1", "path": "0.a"},
        {"from_item": ""},
        {"from_item": "a"},
        {"ask": "?"},
    ]
)
VALUES = st.recursive(
    SCALARS | FORMS,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(KEYS, inner, max_size=2)
        | st.fixed_dictionaries({"join": st.lists(inner, max_size=3)})
    ),
    max_leaves=5,
)
CONDITIONS = st.fixed_dictionaries({"value": VALUES, "is": st.sampled_from(["eq", "lt"]), "to": VALUES})
CALLS = {
    "action": st.sampled_from(["loose", "typed", "careful"]),
    "args": st.dictionaries(st.sampled_from("ab"), VALUES),
}
STEPS = st.fixed_dictionaries(CALLS) | st.fixed_dictionaries(
    CALLS, optional={"for_each": st.lists(VALUES, max_size=3) | FORMS, "when": CONDITIONS}
)
ODD_STEPS = st.dictionaries(st.sampled_from(["id", "action", "args", "for_each", "when"]), VALUES) | VALUES
DOCUMENTS = st.fixed_dictionaries({"steps": st.lists(STEPS, min_size=1, max_size=2)})
ODD_DOCUMENTS = VALUES | st.fixed_dictionaries(
    {"steps": st.lists(ODD_STEPS | STEPS, max_size=3) | VALUES},
    optional=dict.fromkeys(["message", "revises", "drop"], VALUES),
)
seeded = settings(
    derandomize=True, database=None, deadline=None, max_examples=200, suppress_health_check=list(HealthCheck)
)


def shown(plan):
    return [text.encode() for text in (plan.explain(), plan.to_mermaid(), plan._repr_html_())]


@seeded
@given(DOCUMENTS | ODD_DOCUMENTS)
def test_any_document_gives_a_plan_that_round_trips(document):
    before = repr(document)
    plan = PLANNER.bind(document, "a 20 all")
    again = Plan.from_json(plan.to_json())
    assert (again, again.to_json(), shown(again)) == (plan, plan.to_json(), shown(plan))
    assert repr(document) == before


@seeded
@given(DOCUMENTS, SCALARS.filter(lambda value: value == value))
def test_binding_again_changes_nothing_and_any_answer_gives_a_plan(document, answer):
    plan = PLANNER.bind(document, "a 20 all")
    if plan.status == "READY":
        assert PLANNER.revise(plan).steps == plan.steps
        assert PlanExecutor(TOOLS).execute(plan).status in ("SUCCEEDED", "FAILED")
    elif plan.status == "PENDING":
        assert PLANNER.revise(plan).status == "PENDING"
        asked = plan.pending_params[0]
        assert PLANNER.revise(plan, {f"{asked.step_id}.{asked.name}": answer}).revises == plan.id


def places(data):
    if isinstance(data, dict | list):
        for key in data if isinstance(data, dict) else range(len(data)):
            yield data, key
            yield from places(data[key])


@seeded
@given(st.data(), VALUES)
def test_a_damaged_plan_is_refused_or_else_usable(data, damage):
    stored = copy.deepcopy(data.draw(st.sampled_from(STORED)))
    spots = list(places(stored))
    container, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    container[key] = damage
    try:
        plan = Plan.from_json(json.dumps(stored))
    except FormatError:
        return
    assert all(shown(plan)) and plan.to_json()
