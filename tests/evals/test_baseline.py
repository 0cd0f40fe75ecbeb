"""Plain tool calling, scored beside the planner."""

import pytest

from argi_actions import UsageError
from argi_actions.chat import AuthenticationFailed
from argi_actions.evals import Case, evaluate
from argi_actions.testing import ScriptedClient
from tests.planning.shop import GOOD, SHOP, calling, calls, step

COMPLETE = Case("add 3 pears", GOOD)
LACKING = Case("leave a note", {"steps": ["post_note"], "questions": ["body"]})


@pytest.mark.parametrize(
    ("case", "reply", "verdicts"),
    [
        (COMPLETE, calls(step("add_item", product="pears", quantity="3")), ["exact", "exact"]),
        (COMPLETE, calls(step("add_item", product="pears", quantity=4)), ["wrong_ready", "wrong_ready"]),
        (COMPLETE, calls(step("add_item", product="pears")), ["needless_question", "invalid"]),
        (COMPLETE, calling("add_item", "{"), ["invalid", "invalid"]),
        (COMPLETE, AuthenticationFailed, ["model_failed", "model_failed"]),
        (LACKING, calls(step("post_note", body="")), ["exact", "wrong_ready"]),
        (LACKING, "Tell me the words.", ["declined", "exact"]),
    ],
)
def test_both_sides_are_judged_on_the_same_reply(case, reply, verdicts):
    report = evaluate(SHOP, [case], ScriptedClient([reply, reply]), baseline=True)
    assert [score.trials[0].verdict for score in report.scores] == verdicts
    assert "scripted (plain tool calling)" in report.to_html()
    assert report.tier_orders == []


def test_the_baseline_gets_none_of_the_planners_words():
    model = ScriptedClient([GOOD, "No."])
    evaluate(SHOP, [COMPLETE], model, baseline=True)
    plain = model.requests[1]
    assert [message.content for message in plain.messages] == ["add 3 pears"]
    assert [tool.name for tool in plain.tools] == [each.__name__ for each in SHOP]


def test_a_baseline_needs_a_chat_model():
    class Matcher:
        def draft(self, request): ...

    with pytest.raises(UsageError, match="needs a chat model"):
        evaluate(SHOP, [COMPLETE], Matcher(), baseline=True)


@pytest.mark.parametrize(
    "expect", [{"questions": ["qty"]}, {"steps": ["refund"], "questions": ["s1.quantity"]}]
)
def test_a_question_that_no_plan_could_ask_is_refused(expect):
    with pytest.raises(UsageError, match="not a parameter that could be asked for"):
        evaluate(SHOP, [Case("add milk", expect)], ScriptedClient([]))
