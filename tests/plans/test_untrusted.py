"""A value that outsiders can write is labelled, and is never grounded."""

from typing import Annotated

import pytest

from argi_actions import Param, Plan, PlanExecutor, action
from argi_actions.planning import Dialogue
from tests.plans.support import bind, planner_for, ref, step


@action(read_only=True, untrusted=True)
def read_mail() -> dict:
    return {"iban": "XX66"}


@action(read_only=True)
def tidy(text: str) -> str: ...


@action
def pay(iban: Annotated[str, Param(grounded=True)], memo: str = ""): ...


@action(summary="Take a note")
def note(text: str):
    return text


ACTIONS = [read_mail, tidy, pay, note]
SHOWN = {
    "results": {
        "r1.s1": {"iban": "XX66", "all": [{"iban": "XX66", "memo": "a"}, {"iban": "XX67", "memo": "b"}]}
    }
}


def shown(path):
    return {"from_result": "r1.s1", "path": path}


def test_it_is_labelled_everywhere_and_still_runs():
    plan = Plan.from_json(bind(ACTIONS, step("read_mail"), step("note", text=ref("s1", "iban"))).to_json())
    assert plan.steps[1].sources == {"text": "untrusted"}
    assert "untrusted" in plan.explain() and "untrusted" in plan.confirmation()
    assert PlanExecutor(ACTIONS).execute(plan).steps[1].value == "XX66"


@pytest.mark.parametrize(
    "steps",
    [
        [step("pay", iban=ref("s1", "iban"))],
        [step("pay", iban={"join": ["", ref("s1", "iban")]})],
        [step("tidy", text=ref("s1", "iban")), step("pay", iban=ref("s2"))],
        [{**step("pay", iban={"from_item": ""}), "for_each": ref("s1", "all")}],
    ],
    ids=["direct", "joined", "through a trusted step", "as an item"],
)
def test_no_reference_to_it_is_grounded(steps):
    plan = bind(ACTIONS, step("read_mail"), *steps, request="pay it")
    (asked,) = plan.pending_params
    assert (asked.name, asked.suggested) == ("iban", None) and "untrusted" in asked.reason
    ready = planner_for(ACTIONS).revise(plan, {"iban": "DE02"})
    assert (ready.status, ready.steps[-1].sources["iban"]) == ("READY", "user")


def test_a_shown_result_grounds_a_value_only_if_it_is_trusted():
    paying = step("pay", iban=shown("iban"))
    assert bind(ACTIONS, paying, dialogue=Dialogue(**SHOWN)).status == "READY"
    assert bind(ACTIONS, paying, dialogue=Dialogue(**SHOWN, untrusted=["r1.s1"])).status == "PENDING"


def test_items_can_be_answered_one_at_a_time():
    each = {**step("pay", iban={"from_item": "iban"}, memo={"from_item": "memo"}), "for_each": shown("all")}
    plan = bind(ACTIONS, each, dialogue=Dialogue(**SHOWN, untrusted=["r1.s1"]))
    for name in ("iban[0]", "iban[1]"):
        assert plan.pending_params[0].name == name
        plan = planner_for(ACTIONS).revise(plan, {name: "DE02"})
    assert (plan.status, plan.steps[0].sources["memo"]) == ("READY", "untrusted")


def test_ask_inferred_asks_about_it_and_says_why():
    planner = planner_for(ACTIONS, ask_inferred=True)
    dialogue = Dialogue(**SHOWN, untrusted=["r1.s1"])
    (asked,) = planner.bind({"steps": [step("note", text=shown("iban"))]}, dialogue=dialogue).pending_params
    assert asked.suggested == "XX66" and "untrusted" in asked.reason
    assert (
        planner.bind({"steps": [step("read_mail"), step("note", text=ref("s1", "iban"))]}).status == "PENDING"
    )
