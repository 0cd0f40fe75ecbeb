"""The "calls" style: a model's own tool calls become a plan."""

import json

import pytest

from argi_actions.adapters.anthropic import AnthropicClient
from argi_actions.adapters.openai import OpenAIClient
from argi_actions.chat import Capabilities, Message, RateLimited, ToolCall
from argi_actions.conversation import ConversationManager
from argi_actions.errors import UsageError
from argi_actions.planning import Planner, Tier
from argi_actions.plans import PlanStatus
from argi_actions.testing import ProviderServer, Reply, ScriptedClient, assert_plan
from tests.planning.shop import GOOD, SHOP, add_item, calling, calls, doc, outcomes, scripted, step

PEARS = step("add_item", product="pears", quantity=3)
LINKED = [
    step("find_orders", customer="Ann"),
    step("refund", order_id={"from_step": "s1", "path": "0.id"}, reason="late"),
]


@pytest.mark.parametrize("adapter", [OpenAIClient, AnthropicClient])
def test_the_calls_of_one_reply_are_the_steps_of_one_plan(adapter):
    made = calls(PEARS, step("checkout")).tool_calls
    with ProviderServer([Reply("On it.", tool_calls=made)]) as server:
        model = adapter("m", base_url=server.base_url if adapter is OpenAIClient else server.url, api_key="k")
        plan = Planner(model, SHOP).plan("add 3 pears and pay")
    assert_plan(plan, steps=[PEARS, "checkout"])
    assert (plan.message, len(server.requests)) == ("On it.", 1)


@pytest.mark.parametrize("style", ["calls", "document"])
@pytest.mark.parametrize(
    "reply",
    [
        calls(*LINKED),
        calls(step("argi_plan", steps=LINKED)),
        doc(*LINKED),
        "".join(
            f"<tool_call>{json.dumps({'name': s['action'], 'arguments': s['args']})}</tool_call>"
            for s in LINKED
        ),
    ],
)
def test_dependent_steps_take_one_model_call_in_any_form(style, reply):
    assert_plan(scripted(reply, style=style)[0].plan("refund Ann's order, as it was late"), steps=LINKED)


@pytest.mark.parametrize(
    "reply",
    [
        calling("add_item", '{"product": "pears", "quantity": 3'),
        calling("add_item", "[3]"),
        calls(PEARS, step("argi_plan", steps=[PEARS])),
        Message("assistant"),
    ],
)
def test_a_broken_reply_is_corrected_in_words_that_any_provider_takes(reply):
    planner, client = scripted(reply, calls(PEARS), max_attempts=2)
    assert outcomes(planner.plan("3 pears")) == ["PARSE_FAILED", "SUCCESS"]
    sent = client.requests[1].messages
    made = [call for message in sent for call in message.tool_calls]
    assert all(isinstance(json.loads(call.arguments), dict) for call in made)
    assert [call.id for call in made] == [m.tool_call_id for m in sent if m.role == "tool"]


def test_one_bad_call_fails_the_whole_plan():
    plan = scripted(calls(PEARS, step("fly")))[0].plan("3 pears, then fly")
    assert (plan.status, plan.errors[0].code) == (PlanStatus.ERROR, "unknown_action")


@pytest.mark.parametrize("words", ["Hello! How can I help?", 'A tag looks like {"size": 3}.'])
def test_prose_is_an_answer_but_not_in_the_document_style(words):
    plan = scripted(f"<think>Small talk.</think>{words}")[0].plan("hello")
    assert (plan.no_action, plan.message, outcomes(plan)) == (True, words, ["SUCCESS"])
    assert outcomes(scripted(words, style="document")[0].plan("hello")) == ["PARSE_FAILED"]


def test_prose_in_place_of_a_call_gets_any_further_attempt_that_is_allowed():
    def tried(request, *replies, **options):
        return outcomes(scripted(*replies, **options)[0].plan(request))

    assert tried("add 3 pears", "Done!", GOOD, max_attempts=2) == ["PARSE_FAILED", "SUCCESS"]
    assert tried("add 3 pears", "Done!", fallbacks=[ScriptedClient([GOOD])]) == ["PARSE_FAILED", "SUCCESS"]
    assert tried("add 3 pears", "I cannot.", "I cannot.", max_attempts=2) == ["PARSE_FAILED", "SUCCESS"]
    assert tried("add 3 pears", "I cannot.") == tried("hello", "Hi.", max_attempts=2) == ["SUCCESS"]


def test_a_question_in_prose_becomes_a_pending_plan_with_no_guess_in_it():
    guess = calls(step("add_item", product="pears", quantity=7))
    plan = scripted("How many?", guess)[0].plan("add pears")
    assert_plan(plan, steps=[step("add_item", product="pears")], questions=["quantity"])
    assert outcomes(plan) == ["SUCCESS"]


@pytest.mark.parametrize("pressed", [calls(step("checkout")), "I cannot.", "{", RateLimited])
def test_a_model_that_asked_is_never_pressed_into_a_plan_that_could_run(pressed):
    plan = scripted("Which pears?", pressed)[0].plan("add pears")
    assert (plan.no_action, plan.message) == (True, "Which pears?")


@pytest.mark.parametrize(
    ("first", "follow_up", "steps", "revises"),
    [
        (calls(step("add_item", product="pears")), calls(PEARS), [PEARS], True),
        (
            calls(step("add_item", product="Pears", quantity=9), step("checkout")),
            calls(PEARS),
            [PEARS, "checkout"],
            True,
        ),
        (
            calls(step("add_item", product="pears", quantity=9)),
            calls(step("add_item", quantity=3)),
            [PEARS],
            True,
        ),
        (calls(step("add_item", product="limes", quantity=3)), calls(PEARS), [PEARS], False),
        (calls(step("add_item", product="limes")), calls(PEARS), [PEARS], False),
        (calls(step("add_item", quantity=3)), calls(step("add_item", product="pears")), [PEARS], True),
        (
            calls(PEARS),
            calls(step("argi_plan", steps=[step("checkout")], revises=True)),
            [PEARS, "checkout"],
            True,
        ),
        (calls(PEARS, step("checkout")), calls(step("argi_plan", steps=[], drop=["s2"])), [PEARS], True),
    ],
)
def test_a_follow_up_revises_only_the_plan_that_it_is_about(first, follow_up, steps, revises):
    manager = ConversationManager(scripted(first, follow_up)[0])
    manager.converse("pears", "s")
    plan = manager.converse("now the other way", "s").plan
    assert_plan(plan, steps=steps)
    assert bool(plan.revises) == revises


def test_another_item_for_the_same_basket_replaces_nothing():
    def put(basket: int, product: str, quantity: int): ...

    first, second = (step("put", basket=7, product=p, quantity=n) for p, n in (("pears", 3), ("limes", 5)))
    manager = ConversationManager(scripted(calls(first), calls(second), actions=[put])[0])
    manager.converse("3 pears in basket 7", "s")
    assert manager.converse("and 5 limes", "s").plan.revises is None
    assert_plan(manager.state("s").parked[0], steps=[first])


def test_earlier_plans_are_shown_as_the_calls_that_made_them():
    planner, client = scripted(calls(step("add_item", product="pears")), GOOD)
    manager = ConversationManager(planner)
    manager.converse("add pears", "s")
    manager.converse("a few", "s")
    made, result, asked = client.requests[1].messages[-6:-3]
    assert made.tool_calls == (ToolCall(result.tool_call_id, "add_item", '{"product":"pears"}'),)
    assert "How many?" in asked.content
    assert client.requests[1].tools == client.requests[0].tools


def test_a_lone_action_is_offered_with_no_tool_of_ours():
    planner, client = scripted(GOOD, actions=[add_item])
    planner.plan("3 pears")
    assert [tool.name for tool in client.requests[0].tools] == ["add_item"]


def test_a_style_that_cannot_work_is_refused_at_once():
    with pytest.raises(UsageError, match="'calls' or 'program' or 'document'"):
        Tier("local", style="tools")
    with pytest.raises(UsageError, match="no tool calling"):
        scripted(style="calls", capabilities=Capabilities(tools=False))


def fruit(product, quantity):
    return step("add_item", product=product, quantity=quantity)


def written(*steps):
    texts = (json.dumps({"name": each["action"], "arguments": each["args"]}) for each in steps)
    return "".join(f"<tool_call>{text}</tool_call>" for text in texts)


def after_follow_up(first, follow_up):
    manager = ConversationManager(scripted(calls(*first), follow_up)[0])
    manager.converse("some fruit", "s")
    return manager.converse("now the other way", "s").plan


@pytest.mark.parametrize("form", [calls, written])
@pytest.mark.parametrize(
    ("follow_up", "steps"),
    [
        ([fruit("figs", 3)], [PEARS, fruit("figs", 3)]),
        ([fruit("pears", 4), fruit("limes", 5)], [fruit("pears", 4), fruit("figs", 2), fruit("limes", 5)]),
        ([fruit("limes", 5), fruit("pears", 4)], [fruit("limes", 5), fruit("pears", 4), fruit("figs", 2)]),
        ([PEARS, fruit("pears", 2)], [PEARS, fruit("figs", 2), fruit("pears", 2)]),
        ([step("argi_plan", steps=[], drop=["s2"])], [PEARS]),
    ],
)
def test_a_follow_up_replaces_no_step_that_it_is_not_about(form, follow_up, steps):
    assert_plan(after_follow_up([PEARS, fruit("figs", 2)], form(*follow_up)), steps=steps)


def test_a_document_with_no_ids_corrects_the_step_that_it_names():
    plan = after_follow_up([PEARS, fruit("figs", 2)], {"revises": True, "steps": [fruit("figs", 3)]})
    assert_plan(plan, steps=[PEARS, fruit("figs", 3)])


def test_an_answer_goes_to_the_step_that_asked_though_another_has_that_value():
    first = [step("add_item", product="pears"), fruit("figs", 3)]
    plan = after_follow_up(first, calls(step("add_item", quantity=3)))
    assert_plan(plan, steps=[PEARS, fruit("figs", 3)])


@pytest.mark.parametrize("rest", [written(fruit("figs", 2)), written(fruit("figs", 2))[:30]])
def test_a_reply_with_a_call_left_in_its_text_does_not_half_become_a_plan(rest):
    for reply in (
        Message("assistant", rest, tool_calls=calls(PEARS).tool_calls),
        json.dumps(doc(PEARS)) + rest,
    ):
        assert scripted(reply)[0].plan("3 pears and 2 figs").status is PlanStatus.ERROR


def test_a_call_that_the_text_only_repeats_is_one_step():
    reply = Message("assistant", written(PEARS), tool_calls=calls(PEARS).tool_calls)
    assert_plan(scripted(reply)[0].plan("3 pears"), steps=[PEARS])
