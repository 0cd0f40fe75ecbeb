"""`ask_inferred`, and empty text in place of a value."""

from datetime import date, datetime, time
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel

from argi_actions import Param, Plan, ToolRegistry, action
from argi_actions.conversation._answers import plain_answer
from argi_actions.plans import Limits
from argi_actions.plans._binding import bind as bind_document
from argi_actions.plans._binding import read_document
from argi_actions.plans._scope import BindingFacts
from argi_actions.plans._words import Words
from tests.plans.support import bind, bind_value, planner_for, ref, step, taking


class Contact(BaseModel):
    name: str
    phone: str | None = None
    kind: str = "friend"


@action
def book(city: str, seats: int, gift_wrap: bool = False, note: str | None = None): ...


@action(read_only=True)
def find(city: str) -> str: ...


def asking(sources, said, *steps):
    tools = {tool.name: tool for tool in ToolRegistry(sources)}
    facts = BindingFacts(Words([said]), ask_inferred=True, today=date(2026, 3, 4))
    return bind_document(read_document({"steps": list(steps)}, Limits()), tools, facts)


def suggestions(plan):
    return {question.name: question.suggested for question in plan.pending_params}


def test_an_inferred_value_of_a_write_is_a_question_that_suggests_it():
    plan = asking([book, find], "a table", step("find", city="Oslo"), step("book", city="Oslo", seats=2))
    assert suggestions(plan) == {"city": "Oslo", "seats": 2}
    assert (plan.steps[0].args, "city" in plan.steps[1].args) == ({"city": "Oslo"}, False)
    assert "Suggested: 2." in plan.explain()
    assert Plan.from_json(plan.to_json()) == plan


def test_yes_accepts_the_suggestions_and_another_answer_keeps_the_rest():
    plan = asking([book], "a table", step("book", city="Oslo", seats=2))
    planner = planner_for(book)
    accepted = planner.revise(plan, plain_answer("Yes, please", plan.pending_params))
    assert (accepted.status, accepted.steps[0].sources["seats"]) == ("READY", "user")
    assert suggestions(planner.revise(plan, {"seats": 4})) == {"city": "Oslo"}
    assert plain_answer("no", plan.pending_params) is None


def test_yes_never_means_false():
    plan = asking([taking(bool)[0]], "do it", step("take", value=False))
    assert plain_answer("yes", plan.pending_params) == {"s1.value": True}


@pytest.mark.parametrize(
    ("annotation", "said", "follows", "invented"),
    [
        (str, "two cherries", "Cherry", "Cherry pie"),
        (str, "to Sao Paulo", "São Paulo", "São Paulo, Brazil"),
        (str, "by e-mail", "email", "mail*"),
        (str, "for $5", "USD", "EUR"),
        (Literal["high_priority", "low_priority"], "it is high", "high_priority", "low_priority"),
        (
            Annotated[str, Param(choices=["Red wine", "White wine"])],
            "a red",
            "Red wine",
            "White wine",
        ),
        (Annotated[int, Param("Size. The default is 10.")], "a page", 10, 20),
        (float, "at 5%", 0.05, 0.5),
        (int, "a 3-day pass", 3, 1),
        (date, "on 16 August", "2026-08-16", "2024-08-16"),
        (date, "on March 1st, 2025", "2025-03-01", "2027-03-01"),
        (date, "tomorrow", "2026-03-05", "2026-03-04"),
        (time, "at 2:30 pm.", "14:30:00", "02:30:00"),
        (datetime, "Friday at noon", "2026-03-06T12:00:00", "2026-03-06T09:00:00"),
        (Contact, "add Ann", {"name": "Ann", "kind": "friend"}, {"name": "Ann", "phone": "555"}),
        (dict[str, int], "pay Ann 5", {"Ann": 5}, {"Eve": 5}),
        (list[str], "pears", ["pear"], []),
    ],
)
def test_only_what_does_not_follow_from_the_words_is_asked(annotation, said, follows, invented):
    take, _ = taking(annotation)
    assert asking([take], said, step("take", value=follows)).status == "READY"
    assert suggestions(asking([take], said, step("take", value=invented))) == {"value": invented}


@pytest.mark.parametrize(
    ("said", "status"), [("gift wrapped", "READY"), ("without gift wrapping", "PENDING"), ("", "PENDING")]
)
def test_a_flag_follows_from_its_name(said, status):
    assert (
        asking([book], f"Oslo, 2 {said}", step("book", city="Oslo", seats=2, gift_wrap=True)).status == status
    )


def test_items_and_the_parts_beside_a_reference_are_asked_one_by_one():
    each = step("book", city={"from_item": ""}, seats=2) | {"for_each": ["Oslo", "Rome"]}
    assert suggestions(asking([book], "2 in Oslo", each)) == {"city[1]": "Rome"}
    linked = step("take", value={"name": ref("s1"), "phone": "555"})
    plan = asking([find, taking(Contact)[0]], "Oslo", step("find", city="Oslo"), linked)
    assert suggestions(plan) == {"value.phone": "555"}


def test_empty_text_is_a_missing_value():
    (call,) = bind([book], step("book", city="", seats="", note=""), request="a table").steps
    assert (call.missing, call.args["note"], call.sources["note"]) == (["city", "seats"], None, "default")
    (call,) = bind_value(Contact, {"name": "", "phone": ""}, "add her").steps
    assert (call.missing, call.args) == (["value.name"], {"value": {}})


@pytest.mark.parametrize("said", ['set the note to ""', "leave it blank", "clear the note"])
def test_empty_text_that_the_user_asked_for_stays(said):
    assert bind([book], step("book", city="a", seats=1, note=""), request=said).steps[0].args["note"] == ""


def test_empty_text_stays_where_it_is_marked_literal_or_no_user_spoke():
    assert bind_value(str, {"literal": ""}, "go on").status == bind_value(str, "").status == "READY"


def test_an_empty_answer_stays():
    plan = bind([book], step("book", seats=1))
    assert planner_for(book).revise(plan, {"city": ""}).steps[0].args["city"] == ""
