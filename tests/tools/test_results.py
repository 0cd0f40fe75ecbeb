"""What is stored of a result, and what later steps and an undo get from it."""

import dataclasses
import math
import sqlite3
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Protocol

import attrs
import numpy as np
import pandas as pd
import polars as pl
import pytest
import sqlalchemy
from pydantic import AfterValidator, BaseModel, Field, RootModel, SecretStr, field_serializer

from argi_actions import PlanExecutor, Planner, action
from argi_actions.conversation import ConversationManager
from argi_actions.storage import open_store
from argi_actions.testing import ScriptedClient
from tests.plans.support import bind, ref, run, step, taking, tool_of
from tests.tools.test_exact_values import Price, giving

Cents = Annotated[int, AfterValidator(lambda dollars: dollars * 100)]


@attrs.define
class Lamp:
    sku: str
    price: Decimal


def sqlalchemy_rows(mappings=False):
    engine = sqlalchemy.create_engine("sqlite://", poolclass=sqlalchemy.NullPool)
    with engine.connect() as connection:
        result = connection.execute(sqlalchemy.text("SELECT 'a' AS sku, 2 AS n"))
        return (result.mappings() if mappings else result).all()


def sqlite_rows(query="SELECT 'a' AS sku, 2 AS n"):
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    rows = connection.execute(query).fetchall()
    connection.close()
    return rows


ROWS = [{"sku": "a", "n": 2}]


@pytest.mark.parametrize(
    ("make", "data"),
    [
        (lambda: pd.DataFrame(ROWS), ROWS),
        (lambda: pd.DataFrame(ROWS * 2).groupby("sku").max(), ROWS),
        (lambda: pd.DataFrame(ROWS).groupby("sku")["n"].sum(), {"a": 2}),
        (lambda: pd.DataFrame({"id": [2**62 + 1], "x": [math.nan]}), [{"id": 2**62 + 1, "x": None}]),
        (
            lambda: pd.DataFrame({"at": pd.to_datetime(["2026-01-02", None])}),
            [{"at": "2026-01-02T00:00:00"}, {"at": None}],
        ),
        (lambda: pl.DataFrame({"on": [date(2026, 1, 2)]}), [{"on": "2026-01-02"}]),
        (
            lambda: {"sum": np.int64(3), "all": np.array([[1.5]]), "ok": np.True_},
            {"sum": 3, "all": [[1.5]], "ok": True},
        ),
        (lambda: np.datetime64("2026-01-02", "ns"), "2026-01-02T00:00:00.000000000"),
        (sqlalchemy_rows, ROWS),
        (lambda: sqlalchemy_rows(mappings=True), ROWS),
        (sqlite_rows, ROWS),
        (lambda: [Lamp("a", Decimal("1.10"))], [{"sku": "a", "price": "1.10"}]),
    ],
)
def test_tables_numbers_and_records_are_stored(make, data):
    value = make()
    take, got = taking(Any)
    result = run([giving(type(value), value), take], step("give"), step("take", value=ref("s1")))
    assert (result.steps[0].data, got) == (data, [data])


def test_a_row_with_two_columns_of_one_name_is_not_stored_as_one():
    with pytest.raises(ValueError, match="one name"):
        tool_of(giving(Any, None)).dump_result(sqlite_rows("SELECT 1 AS id, 2 AS id"))


class Sku(str):
    pass


class HasId(Protocol):
    id: int


@pytest.mark.parametrize("kind", [sqlite3.Connection, sqlite3.Connection | None, list[sqlite3.Connection]])
def test_a_reference_to_a_type_with_no_json_form_does_not_bind(kind):
    plan = bind([giving(kind, None), taking(Any)[0]], step("give"), step("take", value=ref("s1")))
    assert plan.status == "ERROR" and "Connection" in plan.errors[0].message


@pytest.mark.parametrize("kind", [Sku, HasId, object, Lamp, pd.DataFrame, sqlite3.Connection | str])
def test_a_type_that_may_have_a_json_form_can_be_referred_to(kind):
    assert (
        bind([giving(kind, None), taking(Any)[0]], step("give"), step("take", value=ref("s1"))).status
        == "READY"
    )


class Account(BaseModel):
    id: int
    iban: SecretStr
    card: str = "4111111111111111"
    price: Price = Price(cents=5)

    @field_serializer("card")
    def last_digits(self, card):
        return f"****{card[-4:]}"


def passed(result, value, kind, *default):
    take, got = taking(kind, *default)
    run([giving(type(result), result), take], step("give"), step("take", value=value))
    return got


@pytest.mark.parametrize(
    ("value", "kind", "got"),
    [
        (ref("s1", "id"), int, [7]),
        (ref("s1", "price.cents"), int, [500]),
        (ref("s1", "price"), dict, [{"cents": 500}]),
        (ref("s1", "price.cents"), Cents, []),
        (ref("s1", "iban"), str, []),
        ({"join": ["Pay to ", ref("s1", "iban")]}, str, []),
        (ref("s1", "card"), str, []),
    ],
)
def test_only_the_inexact_parts_of_a_result_are_held_back(value, kind, got):
    assert passed(Account(id=7, iban="DE89 3704"), value, kind) == got


def test_a_plain_result_is_converted_once():
    assert passed({"cents": 5}, ref("s1"), Price) == [Price(cents=5)]


class Refund(BaseModel):
    amount: int = 500


def test_a_null_result_never_becomes_a_default():
    assert passed({"name": None}, ref("s1", "name"), str, "*") == []
    assert passed({"amount": None}, ref("s1"), Refund) == []
    assert passed({"name": None}, ref("s1", "name"), str | None, "*") == [None]


@dataclasses.dataclass
class Weight:
    grams: int

    def __post_init__(self):
        self.grams *= 1000


class Prices(RootModel[list[Cents]]):
    pass


class Aliased(BaseModel):
    cents: Cents = Field(alias="amount")


@pytest.mark.parametrize("value", [Price(cents=5), Weight(2), Prices([1]), Aliased(amount=3)])
def test_a_stored_result_is_not_converted_again(value):
    tools, store = [giving(type(value), value)], open_store("memory://")
    done = PlanExecutor(tools, store=store).execute(bind(tools, step("give")))
    assert PlanExecutor(tools, store=store).get(done.run_id).steps[0].value == value


@pytest.mark.parametrize(("read", "got"), [(lambda a: a.id, [7]), (lambda a: a.iban.get_secret_value(), [])])
def test_an_undo_after_a_restart_never_gets_a_mask_for_a_secret(read, got):
    undone, store = [], open_store("memory://")

    @action(undo=lambda result: undone.append(read(result)))
    def open_account() -> Account:
        return Account(id=7, iban="DE89 3704")

    done = PlanExecutor([open_account], store=store).execute(bind([open_account], step("open_account")))
    assert PlanExecutor([open_account], store=store).undo(done.run_id).not_undone == ([] if got else ["s1"])
    assert undone == got


@pytest.mark.parametrize(
    ("path", "got"), [("id", ["7"]), ("iban", []), ("logo", []), ("ratio", []), ("owner", [])]
)
def test_a_later_turn_cannot_copy_an_inexact_part_or_take_a_default_for_null(path, got):
    found = {"id": 7, "iban": SecretStr("DE89"), "logo": b"\xff\x00\xfe", "ratio": math.nan}
    take, taken = taking(str, "*")
    tools = [giving(dict, {"id": 7, "owner": None} if path == "owner" else found), take]
    model = ScriptedClient([{"steps": [step("give")]}])
    manager = ConversationManager(Planner(model, tools), executor=PlanExecutor(tools))
    manager.execute("s", manager.converse("look it up", "s").plan.id)
    model.replies = [{"steps": [step("take", value={"from_result": "r1.s1", "path": path})]}] * 3
    manager.execute("s", manager.converse("use that", "s").plan.id)
    assert taken == got
