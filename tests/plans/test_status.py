"""Every row of the status table, and where each value came from."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Literal
from uuid import UUID

import pytest
from pydantic import BaseModel, Field

from argi_actions import FromContext, Limits, Param, PlanExecutor, action
from tests.plans.support import bind, bind_value, planner_for, ref, step, taking

Quantity = Annotated[int, Field(gt=0, le=99), Param(ask="How many?")]


def add(product: str, quantity: Quantity, gift: bool = False): ...


def today() -> date: ...


class Address(BaseModel):
    city: str
    zip: str


def grounded(annotation):
    return Annotated[annotation, Param(grounded=True)]


def test_a_complete_plan_is_ready_and_records_each_source():
    plan = bind(
        [add, today], step("add", product="Pears", quantity=6), {"action": "today"}, request="add pears"
    )
    assert (plan.status, [s.id for s in plan.steps]) == ("READY", ["s1", "s2"])
    assert plan.steps[0].sources == {"product": "user", "quantity": "inferred", "gift": "default"}


@pytest.mark.parametrize("given", [{}, {"quantity": None}, {"quantity": {"ask": ""}}])
def test_a_missing_value_is_a_question_and_the_rest_is_kept(given):
    plan = bind([add], step("add", product="pears", **given))
    (asked,) = plan.pending_params
    assert (plan.status, plan.steps[0].missing) == ("PENDING", ["quantity"])
    assert (asked.step_id, asked.question, asked.schema["maximum"]) == ("s1", "How many?", 99)
    assert plan.steps[0].args == {"product": "pears", "gift": False}
    assert PlanExecutor([add]).execute(plan).status == "REFUSED"


def test_any_parameter_or_field_can_be_asked_for():
    plan = bind([add], step("add", product="a", quantity=1, gift={"ask": "Wrap it?"}))
    assert [q.question for q in plan.pending_params] == ["Wrap it?"]
    plan = bind_value(Address, {"city": "Lyon"})
    assert (plan.steps[0].missing, plan.steps[0].args) == (["value.zip"], {"value": {"city": "Lyon"}})


def test_the_models_word_for_the_status_is_ignored():
    assert planner_for(add).bind({"status": "READY", "steps": [step("add")]}).status == "PENDING"


@pytest.mark.parametrize(
    "text",
    [
        "<email>",
        "[recipient]",
        "{{email}}",
        "Recipient address",
        "user@example.com",
        "TBD",
        "TODO",
        "{{to}}",
        "YOUR_EMAIL",
        "Who gets it",
    ],
)
def test_a_placeholder_is_a_question_unless_the_user_typed_it(text):
    to = Annotated[str, Param("Who gets it.")]
    assert bind_value(to, text, "email the report").status == "PENDING"
    assert bind_value(list[str], ["a", "<email>"]).status == "PENDING"
    assert bind_value(to, text, f"email it to {text} now").status == "READY"


@pytest.mark.parametrize("annotation", [int, date, Decimal, Literal["a"], Annotated[str, Field(pattern="@")]])
def test_a_placeholder_is_a_question_for_any_type(annotation):
    assert bind_value(annotation, "<value>").status == "PENDING"


@pytest.mark.parametrize("text", ["<n>", "[N]", "{n}"])
def test_a_short_parameter_name_in_brackets_is_a_placeholder(text):
    def count(n: int): ...

    assert bind([count], step("count", n=text)).steps[0].missing == ["n"]


@pytest.mark.parametrize("inner", [{"ask": "Which?"}, "<email>"])
def test_a_question_may_stand_inside_an_untyped_object(inner):
    assert bind_value(dict, {"to": inner}).steps[0].missing == ["value.to"]


def test_an_answer_with_some_fields_keeps_the_others_and_their_source():
    planner = planner_for(taking(Address)[0])
    plan = planner.bind({"steps": [step("take", value={"city": "Lyon"})]})
    (answered,) = planner.revise(plan, {"value": {"zip": "69001"}}).steps
    assert answered.args == {"value": {"city": "Lyon", "zip": "69001"}}
    assert answered.sources == {"value": "inferred"}


def test_part_of_what_the_user_typed_does_not_excuse_a_placeholder():
    assert bind_value(str, "user@example.com", "write to poweruser@example.com").status == "PENDING"


@pytest.mark.parametrize(
    ("annotation", "text"),
    [
        (str, "<b>Hello</b>"),
        (str, "ann@example.com"),
        (str, "Unknown Pleasures"),
        (Literal["unknown", "known"], "unknown"),
        (Annotated[str, Param(choices=lambda: ["Unknown", "France"])], "Unknown"),
    ],
)
def test_real_values_are_not_taken_for_placeholders(annotation, text):
    assert bind_value(annotation, text).status == "READY"


@pytest.mark.parametrize(
    ("annotation", "value", "said"),
    [
        (int, 6, "add six pears"),
        (int, 1200, "pay $1,200."),
        (int, 125, "one hundred and twenty-five"),
        (int, 12, "a dozen eggs"),
        (int, -5, "set it to -5"),
        (int, 42, "order #42"),
        (float, 2.5, "2.50kg"),
        (Decimal, "1200.50", "pay $1,200.5"),
        (str, "Coke Zero", "some  coke   zero, please"),
        (str, "ann@x.com", "mail (Ann@X.com)."),
        (str, "Ann", "Ann's orders"),
        (str, "北京", "我要去北京吧"),
        (str, "../notes", "open ../notes"),
        (str, "/srv/old", "empty /srv/old/, please"),
        (str, "/srv/old", "删除/srv/old吧"),
        (str, "*", 'match "*"'),
        (bool, True, "turn it on"),
        (list[str], ["a1", "b2"], "b2 and a1"),
        (dict[str, int], {"Ann": 5}, "pay Ann 5"),
        (Address, {"city": "Lyon", "zip": "69001"}, "69001 Lyon"),
    ],
)
def test_a_grounded_value_in_the_users_words(annotation, value, said):
    plan = bind_value(grounded(annotation), value, said)
    assert (plan.status, plan.steps[0].sources) == ("READY", {"value": "user"})


@pytest.mark.parametrize(
    ("annotation", "value", "said"),
    [
        (int, 1, "add pears"),
        (int, 12, "pay 120"),
        (int, 200, "pay 1,200"),
        (int, 5, "pay 2.5"),
        (int, 5, "set it to -5"),
        (int, 20, "twenty five"),
        (int, 17, "order A-17"),
        (str, "Ann", "pay Anna"),
        (str, "Ann Lee", "Ann and Lee"),
        (str, "ann@x.com", "mail joann@x.com"),
        (str, "", "anything"),
        (list[int], [], "anything"),
        (str, "../notes", "open notes"),
        (str, "notes*", "delete notes"),
        (str, "/", "empty /srv/old"),
        (str, "/srv", "empty /srv/old"),
        (str, "/srv", "empty /srv/*"),
        (str, "srv/old", "empty /srv/old/logs"),
        (str, ".", "empty the folder."),
        (bool, True, "ship it on Monday"),
        (Quantity, 200, "add some"),
        (str, {"join": ["4", "00"]}, "pay 4 or 00"),
        (int, {"literal": 9}, "pay"),
        (list[str], ["a1", "c3"], "b2 and a1"),
        (dict[str, int], {"Eve": 5}, "pay Ann 5"),
    ],
)
def test_a_grounded_value_that_the_user_did_not_say(annotation, value, said):
    plan = bind_value(grounded(annotation), value, said)
    assert (plan.status, plan.steps[0].args) == ("PENDING", {})


def test_a_reference_is_grounded():
    plan = bind([today, taking(grounded(date))[0]], step("today"), step("take", value=ref("s1")))
    assert (plan.status, plan.steps[1].sources) == ("READY", {"value": "result"})


@pytest.mark.parametrize(
    ("annotation", "value", "told"),
    [
        (Quantity, 200, "99"),
        (Quantity, 2.5, "whole number"),
        (Annotated[int, Field(le=99)] | list[int], 200, "99"),
        (Annotated[Decimal, Field(le=99)], "200", "99"),
        (Annotated[str, Field(max_length=2)], "pears", "2 characters"),
        (Literal["red", "blue"], "green", '"red", "blue"'),
        (date, "2026-02-30", "range"),
        (UUID, "abc123", "UUID"),
    ],
)
def test_a_broken_constraint_is_a_question_only_if_the_user_said_the_value(annotation, value, told):
    (asked,) = bind_value(annotation, value, f"make it {value}").pending_params
    assert told in asked.reason
    assert told in bind_value(annotation, value, "make it more").errors[0].message


@pytest.mark.parametrize("choices", [["Coke Zero", "Pears"], lambda: ["Coke Zero", "Pears"]])
def test_choices_take_any_case_and_offer_the_closest(choices):
    product = Annotated[str, Param(choices=choices)]
    assert bind_value(product, "coke zero").steps[0].args == {"value": "Coke Zero"}
    assert bind_value(product, "coke zeor").pending_params[0].choices == ["Coke Zero"]
    assert bind_value(product, None).pending_params[0].choices == ["Coke Zero", "Pears"]
    assert [bind_value(product, "tofu", said).status for said in ("add tofu", "")] == ["PENDING", "ERROR"]


def test_an_object_with_a_question_is_no_choice():
    place = Annotated[dict, Param(choices=lambda: ["home"])]
    assert bind_value(place, {"city": {"ask": "Which?"}}, "send it").status == "ERROR"


def test_live_choices_may_depend_on_other_arguments_and_the_context():
    async def sizes(product, shop):
        return shop[product]

    def order(
        product: str, size: Annotated[str, Param(choices=sizes)], shop: Annotated[dict, FromContext()]
    ): ...

    context = {"shop": {"hat": ["S"], "coat": ["XL"]}}
    plans = [bind([order], step("order", product=p, size="XL"), context=context) for p in ("coat", "hat")]
    assert [plan.status for plan in plans] == ["READY", "ERROR"]


@pytest.mark.parametrize(
    ("bad", "code"),
    [
        (step("pick_names"), "unknown_action"),
        ({"args": {}}, "unknown_action"),
        (step("today", zone="UTC"), "unknown_argument"),
        (step("add", quantity=[]), "invalid_argument"),
        ({"action": "today", "id": "s1"}, "bad_step"),
        ({"action": "today", "if": False}, "bad_step"),
        ({"action": "today", "for_each": []}, "bad_step"),
        ("today", "bad_step"),
    ],
)
def test_one_bad_step_stops_the_whole_plan(bad, code):
    take, got = taking(int)
    plan = bind([take, add, today], step("take", value=1), bad)
    assert ([error.code for error in plan.errors], plan.no_action) == ([code], False)
    assert (PlanExecutor([take, add, today]).execute(plan).status, got) == ("REFUSED", [])


def test_no_steps_is_an_answer_and_not_a_fault():
    plan = planner_for(add).bind({"message": "Hello!", "steps": []})
    assert (plan.status, plan.no_action, plan.message, plan.steps[0].code) == (
        "ERROR",
        True,
        "Hello!",
        "no_action",
    )
    assert not planner_for(add).bind({"message": "Done", "actions": [step("add")]}).no_action


def test_a_duplicated_write_is_flagged():
    def send(n: int): ...

    ring = action(lambda: None, name="ring", repeatable=True)
    look = action(lambda: None, name="look", read_only=True)

    def warnings(*steps):
        return bind([send, ring, look, today], *steps).warnings

    assert "s3 is a duplicate of s1" in warnings(step("send", n=7), step("look"), step("send", n="7"))[0]
    assert warnings({**step("send", n={"from_item": ""}), "for_each": [7, 7]})
    assert warnings({**step("send", n=7), "for_each": [1, 2]})
    assert not warnings(step("send", n=7), step("today"), step("send", n=7), step("send", n=8))
    assert not warnings(step("ring"), step("ring"), step("look"), step("look"))


def nested(levels):
    value = 0
    for _ in range(levels):
        value = [value]
    return value


@pytest.mark.parametrize(
    ("steps", "request_text", "limit"),
    [
        (lambda n: [step("take", value=1)] * n, None, 200),
        (lambda n: [step("take", value=nested(n - 4))], None, 32),
        (lambda n: [{**step("take", value={"from_item": ""}), "for_each": list(range(n))}], None, 1_000),
        (lambda n: [step("take", value=1)], "x", 100_000),
    ],
)
def test_each_limit_is_exact(steps, request_text, limit):
    at, past = (
        bind([taking(object)[0]], *steps(n), request=(request_text or "") * n) for n in (limit, limit + 1)
    )
    assert (at.status, past.errors[0].code) == ("READY", "too_large")
    assert f"{limit:,}" in past.errors[0].message


def test_limits_can_be_changed_and_count_bytes():
    planner = planner_for(taking(str)[0], limits=Limits(reply_bytes=200))
    statuses = [planner.bind({"steps": [step("take", value=letter * 100)]}).status for letter in "eé"]
    assert statuses == ["READY", "ERROR"]


def test_hostile_documents_are_refused_as_data():
    circle = []
    circle.append(circle)
    for value in (circle, nested(100_000), float("nan"), object(), 10**5000):
        assert bind_value(object, value).status == "ERROR"


def test_a_flood_of_questions_becomes_one():
    assert bind_value(list[str], ["<name>"] * 5_000).steps[0].missing == ["value"]
