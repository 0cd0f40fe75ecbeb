"""A value reaches an action as it was given, by every route, or the action is not called."""

import dataclasses
import enum
import json
import math
import tempfile
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from ipaddress import IPv4Address
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal
from uuid import UUID

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from pydantic import AfterValidator, BaseModel, ConfigDict, SecretStr, create_model
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict

from argi_actions import Plan, PlanExecutor, Planner, UsageError, action
from argi_actions.conversation import ConversationManager
from argi_actions.storage import open_store
from argi_actions.testing import ScriptedClient
from tests.plans.support import bind, ref, step, taking


class Size(enum.Enum):
    SMALL = "s"
    LARGE = 2


class Price(BaseModel):
    cents: Annotated[int, AfterValidator(lambda dollars: dollars * 100)]


TEXTS = st.text(max_size=12) | st.sampled_from(
    ["007", "1.10", " a ", "[1]", "true", "1e3", "é", "e\u0301", "\x00"]
)
KEYS = TEXTS.filter(
    lambda key: key not in ("ask", "join", "literal", "from_step", "from_item", "from_result")
)
FLOATS = st.floats(allow_nan=False, allow_infinity=False)
DECIMALS = st.builds(lambda digits, places: Decimal(f"{digits}e-{places}"), st.integers(), st.integers(0, 24))
ZONES = st.sampled_from([None, UTC, timezone(timedelta(hours=5, minutes=45))])
SCALARS = [
    (str, TEXTS),
    (int, st.integers()),
    (float, FLOATS),
    (bool, st.booleans()),
    (Decimal, DECIMALS),
    (bytes, TEXTS.map(str.encode)),
    (date, st.dates()),
    (datetime, st.datetimes(timezones=ZONES)),
    (time, st.times(timezones=ZONES)),
    (timedelta, st.timedeltas(timedelta(days=-(10**5)), timedelta(days=10**5))),
    (UUID, st.uuids()),
    (IPv4Address, st.ip_addresses(v=4)),
    (PurePosixPath, st.sampled_from(["a/b.txt", "/etc", "../é"]).map(PurePosixPath)),
    (Size, st.sampled_from(Size)),
    (Literal["a", "A", 1], st.sampled_from(["a", "A", 1])),
    (int | str, st.integers() | TEXTS),
    (Any, st.integers() | FLOATS | TEXTS | st.booleans()),
]
#: JSON cannot carry every value of these.
LOSSY = [
    (bytes, st.binary(min_size=1, max_size=8)),
    (float | None, st.sampled_from([math.inf, -math.inf])),
    (str, st.just("half an emoji \ud83d")),
]


def containers(inner):
    kind, values = inner
    model = create_model("Model", __config__=ConfigDict(frozen=True), item=(kind, ...), other=(int, 5))
    record = dataclasses.make_dataclass("Record", [("item", kind)])
    return st.sampled_from(
        [
            (list[kind], st.lists(values, max_size=3)),
            (tuple[kind, int], st.tuples(values, st.integers())),
            (dict[str, kind], st.dictionaries(KEYS, values, max_size=2)),
            (dict[int, kind], st.dictionaries(st.integers(-9, 9), values, max_size=2)),
            (kind | None, st.none() | values),
            (model, values.map(lambda item: model.model_construct(item=item))),
            (record, values.map(record)),
            (TypedDict("Fields", {"item": kind}), st.fixed_dictionaries({"item": values})),
        ]
    )


def cases(scalars):
    """A type, nested up to twice, and a value of it."""
    flat = st.sampled_from(scalars)
    kinds = flat | flat.flatmap(containers) | flat.flatmap(containers).flatmap(containers)
    return kinds.flatmap(lambda pair: st.tuples(st.just(pair[0]), pair[1]))


def same(left, right):
    """Equal, and of the same types throughout: 1 is not True, and a time keeps its offset."""
    if type(left) is not type(right):
        return False
    if isinstance(left, BaseModel) or dataclasses.is_dataclass(left):
        return same(vars(left), vars(right))
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(same(left[key], right[key]) for key in left)
    if isinstance(left, list | tuple):
        return len(left) == len(right) and all(map(same, left, right))
    return left == right and (not isinstance(left, datetime | time) or left.utcoffset() == right.utcoffset())


def as_a_model_writes(value):
    """JSON text in which a Decimal is a bare number."""
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        value = vars(value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(str(k))}:{as_a_model_writes(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(as_a_model_writes, value)) + "]"
    return json.dumps(to_jsonable_python(value, fallback=str), ensure_ascii=False)


def giving(kind, value):
    def give():
        return value

    give.__annotations__ = {"return": kind}
    return action(give, read_only=True)


def by_reply(take, kind, value):
    reply = '{"steps": [{"action": "take", "args": {"value": VALUE}}]}'.replace(
        "VALUE", as_a_model_writes(value)
    )
    plan = Planner(ScriptedClient([reply]), [take]).plan("take it")
    if plan.status == "PENDING":  # A text such as "" or "unknown" looks made up, so the user is asked.
        plan = Planner(ScriptedClient([]), [take]).revise(plan, {"value": value})
    PlanExecutor([take]).execute(plan)


def by_answer(take, kind, value):
    asks = {"steps": [step("take", value={"ask": "Which?"})]}
    manager = ConversationManager(Planner(ScriptedClient([asks]), [take]))
    manager.converse("take it", "s")
    PlanExecutor([take]).execute(manager.answer("s", {"value": value}).plan)


def by_edit(take, kind, value):
    def take_later(value=None):
        take(value)

    take_later.__annotations__ = {"value": kind}
    tools = [action(take_later, approval=True)]
    executor = PlanExecutor(tools)
    run = executor.execute(bind(tools, step("take_later")))
    executor.approve(run.run_id, run.approvals[0].id, by="ann", args={"value": value})


def by_reference(take, kind, value):
    tools = [giving(kind, value), take]
    PlanExecutor(tools).execute(bind(tools, step("give"), step("take", value=ref("s1"))))


def by_item(take, kind, value):
    tools = [giving(list[kind], [value]), take]
    each = {**step("take", value={"from_item": ""}), "for_each": ref("s1")}
    PlanExecutor(tools).execute(bind(tools, step("give"), each))


def by_restart(take, kind, value):
    """The result and the plan are read back from SQLite, by an executor that never saw the value."""
    tools = [giving(kind, value), action(lambda: None, name="pause", approval=True), take]
    plan = bind(tools, step("give"), step("pause"), step("take", value=ref("s1")))
    with tempfile.TemporaryDirectory() as folder:
        with open_store(f"sqlite:///{folder}/runs.db") as store:
            run = PlanExecutor(tools, store=store).execute(Plan.from_json(plan.to_json()))
        with open_store(f"sqlite:///{folder}/runs.db") as store:
            PlanExecutor(tools, store=store).approve(run.run_id, run.approvals[0].id, by="ann")


FROM_RESULTS = [by_reference, by_item, by_restart]
FROM_PEOPLE = [by_answer, by_edit]


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=HealthCheck,
    )


@pytest.mark.parametrize("route", [by_reply, *FROM_PEOPLE, *FROM_RESULTS])
@seeded(50)
@given(case=cases(SCALARS))
@example(case=(Decimal, Decimal("12345678901234567.89")))
@example(case=(list[Decimal | None], [Decimal("0.1000000000000000001"), None]))
@example(case=(set[int], {3, 1, 2}))
@example(case=(frozenset[date], frozenset({date(2026, 1, 2)})))
def test_a_value_arrives_unchanged(route, case):
    kind, value = case
    take, got = taking(kind)
    route(take, kind, value)
    assert same(got, [value])


@pytest.mark.parametrize("route", [*FROM_PEOPLE, *FROM_RESULTS])
@seeded(15)
@given(case=cases(LOSSY))
def test_a_value_that_json_cannot_carry_arrives_unchanged_or_not_at_all(route, case):
    kind, value = case
    take, got = taking(kind)
    with suppress(UsageError):
        route(take, kind, value)
    assert not got or same(got, [value])


@pytest.mark.parametrize("route", [*FROM_PEOPLE, *FROM_RESULTS])
@pytest.mark.parametrize(
    ("given_as", "taken_as", "value"),
    [
        (SecretStr, str, SecretStr("DE89 3704")),
        (dict[str, Any], dict[str, str], {"iban": SecretStr("DE89 3704")}),
        (Price, Price, Price(cents=5)),
        (list[Price], list[Price], [Price(cents=5)]),
    ],
)
def test_a_mask_or_a_second_conversion_never_reaches_an_action(route, given_as, taken_as, value):
    take, got = taking(taken_as)
    with suppress(UsageError):
        route(take, taken_as if route in FROM_PEOPLE else given_as, value)
    assert got == []
