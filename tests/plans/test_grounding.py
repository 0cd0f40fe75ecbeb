"""What counts as the user's own value: whole numbers, names with endings, and references."""

import json
from datetime import datetime, time
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import SecretStr

from argi_actions import Param, UsageError, action
from argi_actions.conversation._answers import plain_answer
from tests.plans.support import bind, bind_value, planner_for, received, ref, run, step, taking


def status(annotation, value, said):
    return bind_value(Annotated[annotation, Param(grounded=True)], value, said).status


@pytest.mark.parametrize(
    ("said", "whole", "pieces"),
    [
        ("zahle 24,50 €", "24.5", ["24", "50", "2450"]),
        ("1.300,75", "1300.75", ["1.3", "1300", "75"]),
        ("1.300 euros", None, ["1", "300", "1.3", "1300"]),
        ("₹2,40,000", "240000", ["2", "40000"]),
        ("3 400 kr", "3400", ["3", "400"]),
        ("3\u202f400,50", "3400.5", ["3", "400.5"]),
        ("CHF 1'500", "1500", ["1", "500"]),
        ("19€90", "19.9", ["19", "90"]),
        ("5 dollars and 20 cents", "5.2", ["5", "20"]),
        ("minus 7", "-7", ["7"]),
        ("negative seven", "-7", ["7"]),
        ("by \u20137", "-7", ["7"]),
        ("three point one four", "3.14", ["3", "1", "4"]),
        ("two and a half", "2.5", ["2"]),
        ("half a million", "500000", ["1000000"]),
        ("one point five million", "1500000", ["1.5", "5000000"]),
        ("$4m", "4000000", ["4"]),
        ("5 lakh", "500000", ["5"]),
        ("付8万", "80000", ["8"]),
        ("3만원", "30000", ["3"]),
        ("付8万5", None, ["8", "5", "80000"]),
        ("2½ kg", None, ["2", "21"]),
        ("10²", None, ["10", "102"]),
        ("two thirds", None, ["2"]),
        ("rooms 4,5,6", "5", []),
        ("10 minus 5", "5", []),
        ("100'e", "100", []),
    ],
)
def test_a_number_is_said_whole_or_not_at_all(said, whole, pieces):
    assert [value for value in [whole, *pieces] if value and status(Decimal, value, said) == "READY"] == (
        [whole] if whole else []
    )


@pytest.mark.parametrize(
    ("annotation", "value", "said", "expected"),
    [
        (str, "İzmir", "İzmir'den gel", "READY"),
        (str, "New York", "New York'a uç", "READY"),
        (str, "Avignon", "près d’Avignon", "READY"),
        (str, "서울", "서울로 보내", "READY"),
        (str, "Brien", "pay O'Brien", "PENDING"),
        (str, "Don", "don't pay", "PENDING"),
        (time, "14:30:00", "at 14:30", "READY"),
        (time, "14:30:15", "at 14:30", "PENDING"),
        (time, "09:30:00", "at 9:30 pm", "PENDING"),
        (datetime, "2026-05-01T14:30:00", "2026-05-01 14:30", "READY"),
    ],
)
def test_a_value_in_another_spelling(annotation, value, said, expected):
    assert status(annotation, value, said) == expected


@pytest.mark.parametrize(
    ("question", "reply", "value"),
    [
        ("How much?", "1.200", None),
        ("How much?", "1,200", None),
        ("How much?", "19,90", None),
        ("How much?", "1,200.50", 1200.5),
        ("How much?", "0.125", 0.125),
        ("Which? 1) Lee 2) Kim", "2", None),
        ("Lee (#81) or Kim (#82)?", "two", None),
        ("Lee (#81) or Kim (#82)?", "82", 82),
        ("How many, from 1 to 9?", "2", 2),
    ],
)
def test_a_bare_number_that_could_mean_two_things_is_left_to_the_model(question, reply, value):
    questions = bind_value(float, {"ask": question}).pending_params
    assert plain_answer(reply, questions) == (value and {"s1.value": value})


@action(read_only=True)
def echo(text: str) -> str:
    return text


@action(read_only=True)
def split(text: str) -> list[str]: ...


@action
def send(to: Annotated[str, Param(grounded=True)], copies: int = 1): ...


@pytest.mark.parametrize(
    "steps",
    [
        [step("echo", text="Ann"), step("send", to=ref("s1"))],
        [step("echo", text="Ann"), step("echo", text=ref("s1")), step("send", to=ref("s2"))],
        [step("split", text="Ann"), step("send", to={"from_item": ""}) | {"for_each": ref("s1")}],
        [step("echo", text={"from_item": ""}) | {"for_each": ["Ann"]}, step("send", to=ref("s1", "0"))],
        [
            step("echo", text="pay"),
            step("echo", text={"join": ["Ann", ref("s1")]}),
            step("send", to=ref("s2")),
        ],
    ],
)
def test_a_reference_grounds_only_what_was_not_invented(steps):
    plans = [bind([echo, split, send], *steps, request=said) for said in ("pay Ann", "pay the rent")]
    assert [plan.status for plan in plans] == ["READY", "PENDING"]
    assert planner_for(echo, split, send).revise(plans[0], {"copies": 2}).status == "READY"


def test_a_reference_that_cannot_work_is_refused_before_anything_runs():
    class Socket: ...

    def connect() -> Socket: ...
    def stock() -> dict[str, int]: ...

    def problems(source, path, said=""):
        steps = step(source.__name__), step("take", value=ref("s1", path))
        return [error.message for error in bind([source, taking(int)[0]], *steps, request=said).errors]

    assert "no JSON form" in problems(connect, "")[0]
    assert "has no positions" in problems(stock, "0")[0]
    assert problems(stock, "4711") == problems(stock, ["0"]) == problems(stock, "3", "shelf 3") == []


@pytest.mark.parametrize(("kind", "outcome"), [(str, "SKIPPED"), (Decimal, "SUCCEEDED")])
def test_text_is_equal_letter_by_letter_and_a_decimal_by_value(kind, outcome):
    def read():
        return kind("2.50")

    read.__annotations__["return"] = kind
    guarded = step("echo", text="a") | {"when": {"value": ref("s1"), "is": "eq", "to": "2.5"}}
    assert run([read, echo], step("read"), guarded).steps[1].status == outcome


def test_a_long_number_keeps_every_digit():
    take, _ = taking(Decimal)
    text = json.dumps({"steps": [step("take", value=0)]}).replace("0", "1234567890.123456789")
    assert received(Decimal, planner_for(take).bind(text).steps[0].args["value"]) == Decimal(
        "1234567890.123456789"
    )


@pytest.mark.parametrize("value", [b"\xff\x00", SecretStr("key"), float("nan")])
def test_a_value_that_json_would_change_is_refused(value):
    assert bind([echo], step("echo", text=value)).errors[0].code == "unreadable"
    with pytest.raises(UsageError, match="JSON form"):
        planner_for(echo).revise(bind([echo], step("echo")), {"text": value})


def test_a_validator_can_read_arguments_in_their_own_types():
    seen = []
    planner = planner_for(taking(Decimal)[0], validators=[lambda typed_args: seen.append(typed_args)])
    planner.bind({"steps": [step("take", value=5)]})
    assert repr(seen) == repr([{"s1": {"value": Decimal(5)}}])
