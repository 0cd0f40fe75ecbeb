"""Binding forgives where nothing can be lost, and is strict elsewhere."""

import dataclasses
import enum
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple
from uuid import UUID

import pytest
from pydantic import BaseModel, Field, StrictInt

from argi_actions import Param, Tool
from tests.plans.support import bind, bind_value, call, received, step, taking


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "Large"


class Level(enum.IntEnum):
    LOW = 1


@dataclasses.dataclass
class Point:
    x: int
    y: int = 0


class Pair(NamedTuple):
    left: int
    right: str


class Card(BaseModel):
    kind: Literal["card"]
    last_four: str = Field(alias="lastFour")


class Cash(BaseModel):
    kind: Literal["cash"]
    amount: Decimal


Method = Annotated[Card | Cash, Field(discriminator="kind")]


@pytest.mark.parametrize(
    ("annotation", "given", "expected"),
    [
        (int, "6", 6),
        (int, 6.0, 6),
        (int, "1,200,000", 1_200_000),
        (int, 0, 0),
        (int, 10**30, 10**30),
        (StrictInt, "6", 6),
        (float, "2.5", 2.5),
        (float, 2, 2.0),
        (bool, "False", False),
        (bool, False, False),
        (str, 90210, "90210"),
        (str, "Null", "Null"),
        (str, "", ""),
        (str, " [1, 2] ", " [1, 2] "),
        (bytes, "abc", b"abc"),
        (Decimal, 19.99, Decimal("19.99")),
        (Decimal, "0.10000000000000000001", Decimal("0.10000000000000000001")),
        (Decimal, "1,200.50", Decimal("1200.50")),
        (date, "2026-03-01", date(2026, 3, 1)),
        (datetime, "2026-03-01T09:00:00Z", datetime(2026, 3, 1, 9, tzinfo=UTC)),
        (time, "09:30", time(9, 30)),
        (timedelta, "PT90S", timedelta(seconds=90)),
        (UUID, str(UUID(int=5)), UUID(int=5)),
        (Path, "a/b", Path("a/b")),
        (Path, "none", Path("none")),
        (Annotated[Decimal, Param(choices=[Decimal("1.50")])], 1.5, Decimal("1.50")),
        (Size, "LARGE", Size.LARGE),
        (Level, "1", Level.LOW),
        (Literal[1, 2, 3], "2", 2),
        (Literal["a", "A"], "A", "A"),
        (Literal["null", "some"] | None, "null", "null"),
        (list[int], '[1, "2"]', [1, 2]),
        (set[str], ["a"], {"a"}),
        (tuple[int, str], ["1", "a"], (1, "a")),
        (Pair, [1, "a"], Pair(1, "a")),
        (dict[int, bool], {"1": "true"}, {1: True}),
        (Point, '{"x": "1", "y": null}', Point(1, 0)),
        (Method, {"kind": "CASH", "amount": "5"}, Cash(kind="cash", amount=5)),
        (Method, {"kind": "card", "lastFour": 1234}, Card(kind="card", lastFour="1234")),
        (int | str, "6", "6"),
        (int | str, 6, 6),
        (int | None, "null", None),
        (date | None, "None", None),
        (Decimal | None, "none", None),
        (Any, {"a": [None, "1"]}, {"a": [None, "1"]}),
    ],
)
def test_a_value_reaches_the_function_in_its_type(annotation, given, expected):
    got = received(annotation, given)
    assert (got, type(got)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("annotation", "given"),
    [
        (int, True),
        (int, 6.5),
        (int, "6.5"),
        (int, "1,200"),
        (int, "1.000"),
        (dict[int, str], {"1": "a", "01": "b"}),
        (int, "six"),
        (int, 1e300),
        (int, [6]),
        (float, True),
        (float, "NaN"),
        (float, "1e999"),
        (Decimal, "Infinity"),
        (bool, 1),
        (bool, "maybe"),
        (str, True),
        (str, 1.10),
        (str, ["a"]),
        (date, 20260301),
        (date, "0"),
        (date, "03/04/2026"),
        (datetime, "20260301"),
        (datetime | None, "2026"),
        (Size, "medium"),
        (Literal[1, 2], True),
        (Literal["ab", "AB"], "Ab"),
        (list[str], "a"),
        (list[int], "[1, 2"),
        (list[int], [1, None]),
        (tuple[int, int], [1, 2, 3]),
        (Point, [1, 2]),
        (Point, {"x": 1, "z": 2}),
        (Method, {"kind": "cheque"}),
    ],
)
def test_a_value_that_would_lose_something_is_an_error(annotation, given):
    (error,) = bind_value(annotation, given).errors
    assert (error.code, error.message[:5]) == ("invalid_argument", "value")


def test_null_is_none_or_else_the_default_or_else_missing():
    def find(after: date | None = date(2020, 1, 1), limit: int = 20, sauce: Literal["none", "hot"] = "hot"):
        return after, limit, sauce

    assert tuple(call(find, {"after": "null", "limit": None, "sauce": "none"})) == (None, 20, "none")
    assert [q.name for q in bind_value(int, None).pending_params] == ["value"]
    assert bind_value(str, "null").status == "PENDING"


def test_the_word_null_can_still_be_a_value():
    assert bind_value(str, "null", "search for null").steps[0].args == {"value": "null"}
    assert received(str, {"literal": "null"}) == "null"
    schema = {"properties": {"day": {"type": "string", "default": "null"}}}
    assert call(Tool.from_schema("find", "", schema, lambda **args: args), {"day": "null"}) == {"day": "null"}


def test_nothing_is_bound_by_position():
    assert bind([taking(int)[0]], {"action": "take", "args": [1]}).status == "ERROR"
    assert "did you mean value" in bind([taking(int)[0]], step("take", valeu=1)).errors[0].message
