"""What a model's reply may look like, and what is never taken for a plan."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from argi_actions.chat import FinishReason
from argi_actions.plans import Limits, Plan, PlanStatus
from tests.planning.shop import GOOD, doc, outcomes, reply, scripted, step

PLANNER, _ = scripted()
BODY = 'Run:\n```json\n{"steps": []}\n```\n</think> done'
NOTE = json.dumps(doc(step("post_note", body=BODY)))
OTHER = json.dumps(GOOD)
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


@pytest.mark.parametrize(
    "text",
    [
        NOTE,
        f"\ufeff {NOTE}\n",
        f"```json\n{NOTE}\n```",
        f"Sure {{name}}, here it is:\n```\n{NOTE}\n```\nAnything else? }}",
        f'With {{"a": 1}} and {{"b": oops}} in mind: {NOTE}',
        f"<think>Maybe {OTHER}, or {{</think>{NOTE}",
        f"Maybe {OTHER}</think>\n{NOTE}",
        f"{NOTE}\nOnce more: {NOTE}",
        f"{NOTE}\nIts step is {json.dumps(step('post_note', body=BODY))}.",
        json.dumps(NOTE),
        json.dumps({"steps": json.dumps([step("post_note", body=BODY)])}),
        json.dumps({"steps": [{"action": "post_note", "args": json.dumps({"body": BODY})}]}),
        NOTE.replace("\\n", "\n"),
    ],
)
def test_a_plan_is_found_whatever_surrounds_it(text):
    plan = scripted(text)[0].plan("leave the note")
    assert (plan.status, plan.steps[0].args) == (PlanStatus.READY, {"body": BODY})


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("", "unreadable"),
        ('I call {"name": "add_item", "arguments": {}} now.', "unreadable"),
        ("{}", "unreadable"),
        ("null", "unreadable"),
        (f"{NOTE} or {OTHER}", "unreadable"),
        (OTHER.replace("3", "1") + OTHER.replace("3", "true"), "unreadable"),
        (OTHER + ', {"action": "checkout", "args": {}}]}', "unreadable"),
        ('{steps: [{action: "post_note", args: {"message": "hi"}}]}', "unreadable"),
        (f"{{'steps': [{{'action': 'save', 'args': {OTHER}}}]}}", "unreadable"),
        (f'{{"steps": [oops, {OTHER}]}}', "unreadable"),
        (OTHER.replace("3", "NaN"), "unreadable"),
        (OTHER.replace("3", "9" * 5000), "unreadable"),
        (OTHER.replace("3", '3, "quantity": 4'), "unreadable"),
        ('{"steps": [{"action": "refund", "args": {"reason": "late", "order_id": 12', "truncated"),
        (f"<think>First {OTHER}", "truncated"),
        (f"{OTHER} No, rather: {NOTE[:30]}", "truncated"),
        ('{"steps":' * 20_000 + "[]" + "}" * 20_000, "too_large"),
    ],
    ids=lambda value: value[:30],
)
def test_a_doubtful_reply_is_refused_and_asked_for_again(text, code):
    assert [error.code for error in PLANNER.bind(text).errors] == [code]
    assert outcomes(scripted(text, GOOD, max_attempts=2)[0].plan("3 pears")) == ["PARSE_FAILED", "SUCCESS"]


@pytest.mark.parametrize("finish", [FinishReason.LENGTH, FinishReason.INCOMPLETE])
def test_a_reply_that_the_provider_cut_is_refused_even_if_it_parses(finish):
    plan = scripted(reply(OTHER, finish=finish))[0].plan("3 pears")
    assert [error.code for error in plan.errors] == ["truncated"]


def nested(levels):
    return doc(step("post_note", body=json.loads("[" * levels + "]" * levels)))


@pytest.mark.parametrize(
    ("answer", "limits", "told"),
    [
        (" " * 1_048_577, None, "1,048,576 bytes"),
        ("é" * 60, Limits(reply_bytes=100), "100 bytes"),
        (doc(*[step("view_basket")] * 201), None, "limit is 200"),
        (nested(40), None, "32 levels"),
        (doc({**step("view_basket"), "for_each": [1] * 1001}), None, "limit is 1,000"),
    ],
    ids=["bytes", "bytes and not letters", "steps", "nesting", "items"],
)
def test_a_reply_past_a_limit_is_refused_as_data(answer, limits, told):
    (error,) = scripted(answer, limits=limits)[0].plan("go").errors
    assert error.code == "too_large"
    assert told in error.message


def test_a_request_that_is_too_long_or_empty_costs_no_call():
    planner, client = scripted()
    assert planner.plan("x" * 100_001).errors[0].code == "too_large"
    assert planner.plan(" \n").no_action
    assert client.requests == []


PIECES = [
    *'{}[],:"\\ \n',
    '"steps"',
    '"action"',
    '"args"',
    "<think>",
    "</think>",
    "```",
    "null",
    "\ud800",
    OTHER,
]
WORDS = ["from_step", "from_item", "from_result", "path", "join", "ask", "literal", "value", "is", "to"]
WORDS += ["s1", "eq", "0.id", "product", "quantity", "body", "day", "\ud800", ""]
words = st.sampled_from(WORDS)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | words | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=3),
    max_leaves=8,
)
any_step = st.fixed_dictionaries(
    {"action": st.sampled_from(["add_item", "post_note", "find_orders", "book_delivery"]) | values},
    optional={
        "args": st.dictionaries(words, values, max_size=3),
        "id": values,
        "for_each": values,
        "when": values,
    },
)
any_document = st.fixed_dictionaries(
    {"steps": st.lists(any_step, max_size=3) | values},
    optional=dict.fromkeys(["message", "revises", "drop", "look_up"], values),
)
valid_step = st.builds(
    step, st.just("add_item"), product=st.just("pears"), quantity=st.integers(1, 99)
) | st.builds(
    step,
    st.just("post_note"),
    body=st.lists(st.sampled_from([*PIECES[:-2], OTHER])).map(lambda p: f"Note {''.join(p)}."),
)


@seeded
@given(st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
def test_any_text_gives_a_plan_that_survives_json(text):
    plan = scripted(text, text, max_attempts=2)[0].plan("add pears")
    assert Plan.from_json(plan.to_json()) == plan


@seeded
@given(any_document)
def test_any_document_gives_a_plan_that_survives_json(document):
    plan = scripted(document, document, max_attempts=2)[0].plan("add pears")
    assert Plan.from_json(plan.to_json()) == plan


@settings(seeded, max_examples=25)
@given(
    st.lists(valid_step, min_size=1, max_size=2),
    st.sampled_from(["", "Here:\n```json\n", f"<think>{OTHER}</think>"]),
)
def test_no_prefix_of_a_valid_reply_is_ready(steps, opening):
    text = opening + json.dumps(doc(*steps, message="Done"))
    assert PLANNER.bind(text).status is PlanStatus.READY
    assert {PLANNER.bind(text[:end]).status for end in range(len(text))} == {PlanStatus.ERROR}
