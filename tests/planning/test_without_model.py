"""A planner with no model binds and revises plans that the app writes itself."""

import pytest

from argi_actions import PlanExecutor, Planner, PlanStatus, action
from argi_actions.errors import UsageError


@action
def refund(order_id: int, amount: int) -> str:
    """Refund an order."""
    return f"{amount} for {order_id}"


def test_a_plan_is_bound_revised_and_run():
    planner = Planner(actions=[refund])
    plan = planner.bind({"steps": [{"action": "refund", "args": {"order_id": 7}}]})
    assert plan.status is PlanStatus.PENDING
    result = PlanExecutor([refund]).execute(planner.revise(plan, {"amount": 5}))
    assert result.steps[0].value == "5 for 7"


def test_the_prompt_can_be_previewed():
    assert [tool.name for tool in Planner(actions=[refund]).preview_prompt("refund 7").tools][:1] == [
        "refund"
    ]


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        (lambda: Planner(actions=[refund]).plan("refund 7"), "has no model"),
        (lambda: Planner([refund]), r"Planner\(actions=\[refund\]\)"),
        (lambda: Planner(actions=[refund], fallbacks=["local"]), "needs a first model"),
    ],
)
def test_a_missing_model_or_action_list_is_named(mistake, said):
    with pytest.raises(UsageError, match=said):
        mistake()


def test_a_pick_with_nobody_to_pick_is_an_error_that_names_the_picker():
    plan = Planner(actions=[refund]).bind(
        {"program": 'refund(order_id=pick([1, 2], "the odd one"), amount=5)'}
    )
    assert "picker" in plan.errors[0].message
