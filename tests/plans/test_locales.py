"""Questions in the user's language, and times on the user's clock."""

import json
from datetime import datetime
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AwareDatetime, Field

from argi_actions import ActionContext, Param, Plan, PlanExecutor, Tool, action
from argi_actions.language import translate
from tests.plans.support import bind, planner_for, step, taking

BERLIN = ActionContext(timezone="Europe/Berlin")
GERMAN = ActionContext(locale="de")


@action
def refund(
    amount: Annotated[Decimal, Field(le=2000)], why: Annotated[str, Param(ask={"en": "Why?", "de": "Warum?"})]
): ...


def at(annotation, value, context=BERLIN):
    return bind([taking(annotation)[0]], step("take", value=value), context=context)


def test_questions_keep_their_codes_through_storage_and_revision():
    plan = bind([refund], step("refund", amount=3000), request="3000", context=GERMAN)
    stored = json.loads(plan.to_json())
    assert (stored["format"], stored["steps"][0]["questions"][1]["question"]) == (1, "Warum?")
    amount, why = Plan.from_json(stored).pending_params
    assert (amount.question.code, amount.reason.values["problem"].code) == (
        "question.default",
        "problem.not_above",
    )
    assert translate(why.question, "en") == "Why?"
    (left,) = planner_for(refund).revise(Plan.from_json(stored), {"amount": 5}).pending_params
    assert (left.question, translate(left.question, "fr")) == ("Warum?", "Why?")


def test_an_amount_is_shown_in_the_users_form_and_text_is_not():
    plan = bind([refund], step("refund", amount="1200.50", why="1200.50"), context=GERMAN)
    assert "amount = 1.200,50 " in plan.explain() and 'why = "1200.50"' in plan.explain()
    assert "amount 1.200,50" in Plan.from_json(plan.to_json()).confirmation()
    assert "amount 1,200.50" in plan.confirmation("en")


def test_a_time_gets_the_users_zone_only_where_its_type_wants_one():
    take, got = taking(list[AwareDatetime])
    plan = bind([take], step("take", value=["2027-07-01T09:00", "2027-07-01T09:00Z"]), context=BERLIN)
    PlanExecutor([take]).execute(plan)
    assert [time.isoformat() for time in got[0]] == ["2027-07-01T09:00:00+02:00", "2027-07-01T09:00:00+00:00"]
    assert at(datetime, "2027-07-01T09:00").steps[0].args == {"value": "2027-07-01T09:00"}
    assert at(AwareDatetime, "2027-07-01T09:00", None).status == "ERROR"


def test_items_and_declared_schemas_get_the_zone_too():
    schema = {"type": "object", "properties": {"value": {"type": "string", "format": "date-time"}}}
    each = {**step("take", value={"from_item": ""}), "for_each": ["2027-01-01T09:00"]}
    for tool in (taking(AwareDatetime)[0], Tool.from_schema("take", "", schema, dict)):
        assert bind([tool], each, context=BERLIN).steps[0].for_each == ["2027-01-01T09:00:00+01:00"]


@pytest.mark.parametrize("annotation", [AwareDatetime, datetime])
@pytest.mark.parametrize("offset", ["", "+01:00"])
def test_a_skipped_time_is_asked_about(annotation, offset):
    (asked,) = at(annotation, f"2027-03-28T02:30{offset}").pending_params
    assert "does not exist" in asked.reason


@pytest.mark.parametrize("offset", ["", "+01:00"])
def test_a_repeated_time_is_a_choice_of_two(offset):
    plan = at(AwareDatetime, f"2027-10-31T02:30{offset}")
    assert plan.pending_params[0].choices == ["2027-10-31T02:30:00+02:00", "2027-10-31T02:30:00+01:00"]
    ready = planner_for(taking(AwareDatetime)[0]).revise(plan, {"value": 2}, context=BERLIN)
    assert (ready.status, ready.steps[0].args) == ("READY", {"value": "2027-10-31T02:30:00+01:00"})


def test_with_no_locale_a_number_with_two_readings_is_offered_back():
    plan = bind(
        [taking(Annotated[int, Param(grounded=True)])[0]], step("take", value=1200), request="pay 1.200"
    )
    (asked,) = plan.pending_params
    assert asked.choices == [1200] and "1.200" in asked.reason
