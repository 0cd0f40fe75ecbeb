"""A validator may ask the user for an argument, where it would otherwise object."""

import pytest

from argi_actions import PendingParam, PlanExecutor, Planner, UsageError, action


@action
def ship(order: int, address: str | None = None) -> str:
    """Ship an order."""
    return f"{order} to {address}"


def which_address(plan):
    for step in plan.calls:
        if step.args["order"] == 7 and step.args.get("address") not in ("home", "work"):
            yield PendingParam(step.id, "address", "Home or work?", choices=["home", "work"])


def bound(*validators):
    planner = Planner(actions=[ship], validators=validators)
    return planner, planner.bind({"steps": [{"action": "ship", "args": {"order": n}} for n in (6, 7)]})


def test_the_question_stays_until_the_validator_is_content():
    planner, plan = bound(which_address)
    for answer in ("the moon", "work"):
        (question,) = plan.pending_params
        assert (question.step_id, question.question, list(question.choices)) == (
            "s2",
            "Home or work?",
            ["home", "work"],
        )
        plan = planner.revise(plan, {"s2.address": answer})
    assert [step.value for step in PlanExecutor([ship]).execute(plan).steps] == ["6 to None", "7 to work"]


def test_an_objection_comes_before_a_question():
    _, plan = bound(which_address, lambda: "We are closed.")
    assert ([error.message for error in plan.errors], plan.pending_params) == (["We are closed."], [])


@pytest.mark.parametrize("place", [("s9", "address"), ("s1", "colour")])
def test_a_question_about_no_argument_is_the_programmer_s_mistake(place):
    with pytest.raises(UsageError, match="Name a step of the plan"):
        bound(lambda: PendingParam(*place, "Which?"))


def test_a_program_s_step_is_asked_about_too():
    planner = Planner(actions=[ship], validators=[which_address], lookups=True)
    plan = planner.bind({"program": "for n in [6, 7]:\n    ship(order=n)"})
    assert [question.question for question in plan.pending_params] == ["Home or work?"]
    plan = planner.revise(plan, {"address": "home"})
    assert [step.value for step in PlanExecutor([ship]).execute(plan).steps] == ["6 to None", "7 to home"]
