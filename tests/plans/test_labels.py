"""Labelled choices, summaries and the confirmation."""

import json
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import pytest

from argi_actions import (
    ActionContext,
    Param,
    Plan,
    ToolRegistry,
    UsageError,
    action,
)
from tests.plans.support import bind, planner_for, ref, step

PEOPLE = {"c7": "Ann Lee", "c9": "Ann Roy"}


def mailer(choices=lambda: PEOPLE, kind=str, grounded=False):
    @action
    def mail(to: Annotated[kind, Param(choices=choices, grounded=grounded)], text: str = "Hi"): ...

    return planner_for(mail)


def refunding(summary):
    @action(summary=summary)
    def refund(order_id: str, amount: Decimal): ...

    return refund


@action(read_only=True)
def find_total(order_id: str) -> Decimal: ...


@pytest.mark.parametrize("choices", [PEOPLE, lambda: PEOPLE], ids=["fixed", "live"])
@pytest.mark.parametrize("answer", ["c9", "ann roy", 2, " 2"])
def test_a_stored_question_takes_a_choice_its_label_or_its_number(choices, answer):
    planner = mailer(choices)
    plan = Plan.from_json(planner.bind({"steps": [step("mail")]}, "mail Ann").to_json())
    (asked,) = plan.pending_params
    assert (asked.choices, asked.labels) == (["c7", "c9"], ["Ann Lee", "Ann Roy"])
    assert "2. Ann Roy" in plan.explain()
    ready = planner.revise(plan, {"to": answer})
    assert ready.confirmation() == "Mail: to c9 (Ann Roy), text Hi"
    assert planner.revise(ready, {"to": "c7"}).steps[0].labels == {"to": "Ann Lee"}


@pytest.mark.parametrize("answer", [0, 3, -1, True, "Ann"])
def test_an_answer_that_names_no_single_choice_is_asked_again(answer):
    planner = mailer()
    assert planner.revise(planner.bind({"steps": [step("mail")]}), {"to": answer}).status == "PENDING"


def test_a_choice_beats_a_number_and_a_shared_label_names_nothing():
    planner = mailer(lambda: {2: "Ann", 1: "Ann"}, int)
    plan = planner.bind({"steps": [step("mail")]})
    assert planner.revise(plan, {"to": 1}).steps[0].args["to"] == 1
    assert planner.revise(plan, {"to": "Ann"}).status == "PENDING"


@pytest.mark.parametrize("choices", [PEOPLE, lambda: PEOPLE], ids=["fixed", "live"])
def test_a_label_that_the_user_said_grounds_its_own_choice_only(choices):
    planner = mailer(choices, grounded=True)
    for written in ("c9", "Ann Roy"):
        plan = planner.bind({"steps": [step("mail", to=written)]}, "mail Ann Roy")
        assert (plan.status, plan.steps[0].args["to"], plan.steps[0].sources["to"]) == ("READY", "c9", "user")
    assert planner.bind({"steps": [step("mail", to="c7")]}, "mail Ann Roy").status == "PENDING"


@pytest.mark.parametrize(
    ("summary", "expected"),
    [
        (None, "Refund: order id W1, amount 19.9"),
        ("Pay back {amount} for {order_id:label}", "Pay back 19.9 for W1"),
        ("{amount:.2f} or {amount:.0f} or {amount:EUR}", "19.90 or 19.9 or 19.9 EUR"),
        (lambda amount: f"Pay {amount * 2 / 2:.2f}\nnow", "Pay 19.90\\nnow"),
        (lambda amount: 1 / 0, "Refund: order id W1, amount 19.9"),
    ],
)
def test_a_summary_words_a_call(summary, expected):
    plan = bind([refunding(summary)], step("refund", order_id="W1", amount="19.9"), request="W1 19.9")
    assert Plan.from_json(plan.to_json()).confirmation() == expected


def test_a_summary_follows_a_revision_and_the_locale():
    planner = planner_for(refunding({"en": "Refund {amount}", "de": "{amount:EUR} erstatten"}))
    german = ActionContext(locale="de-DE")
    plan = planner.bind({"steps": [step("refund", order_id="W1", amount="5")]}, "W1 5", context=german)
    assert planner.revise(plan, {"amount": "1200.5"}).confirmation() == "1.200,50\xa0€ erstatten"


def test_a_summary_hides_no_guess_item_or_condition():
    each = {**step("refund", order_id={"from_item": ""}, amount="5"), "for_each": ["W1", "W2"]}
    each["when"] = {"value": ref("s1"), "is": "gt", "to": 9}
    plan = bind(
        [find_total, refunding("Refund {order_id}")], step("find_total", order_id="W1"), each, request="W1 W2"
    )
    assert plan.confirmation().splitlines() == [
        "1. Find total: order id W1",
        "2. Refund W1 (amount 5 [inferred]); only if the result of step 1 is above 9",
        "2. Refund W2 (amount 5 [inferred]); only if the result of step 1 is above 9",
    ]


def test_a_summary_function_is_not_called_without_its_values():
    steps = step("find_total", order_id="W1"), step("refund", order_id="W1", amount=ref("s1"))
    plan = bind([find_total, refunding(lambda amount: f"Pay {amount}")], *steps, request="W1")
    assert plan.confirmation().endswith("2. Refund: order id W1, amount the result of step 1")


async def _waits(): ...


@pytest.mark.parametrize(
    "summary", ["{total}", "{}", "{amount", "{amount!r}", "{amount:>999}", {}, 5, _waits]
)
def test_a_bad_summary_is_refused_when_it_is_declared(summary):
    with pytest.raises(UsageError):
        ToolRegistry([refunding(summary)])


def test_a_plan_that_only_answers_is_no_fault():
    plan = Plan.from_json(Plan.answering("It ships today.").to_json())
    assert (plan.is_answer, plan.no_action, plan.explain()) == (True, True, "Answer: It ships today.")
    assert not bind([find_total]).is_answer


def test_a_revision_keeps_the_request():
    planner = mailer()
    assert (
        planner.revise(planner.bind({"steps": [step("mail")]}, "mail Ann"), {"to": 1}).request == "mail Ann"
    )


def test_format_2_is_written_only_where_it_is_needed_and_still_opens():
    stored = json.loads(Path(__file__).with_name("format_2.json").read_text())
    plans = [Plan.from_json(each) for each in stored]
    assert [json.loads(plan.to_json()) for plan in plans] == stored
    assert [each["format"] for each in stored] == [2, 2]
    assert plans[1].steps[1].sources == {"text": "untrusted"}
    ready = mailer().revise(plans[0], {"to": "Ann Lee"})
    assert (ready.status, ready.to_dict()["format"]) == ("READY", 1)
