"""Parameters that a model must not fill, aliases, and tools declared by a schema."""

from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any
from uuid import uuid4

import pytest
from fastapi import Depends, Security
from langchain_core.tools import InjectedToolArg
from pydantic import AliasChoices, BaseModel, Field

from argi_actions import FromContext, PlanExecutor, Planner, Tool, UsageError, action
from argi_actions.chat import Message, ToolCall
from argi_actions.testing import ScriptedClient
from tests.plans.support import bind, call, received, step, taking, tool_of

SCHEMA = {"type": "object", "properties": {"iban": {"type": "string"}}, "additionalProperties": True}


@pytest.mark.parametrize(
    "declared",
    [
        (Annotated[str, Depends(str)],),
        (Annotated[str, Security(str)] | None,),
        (str, Depends(str)),
        (Annotated[str, InjectedToolArg],),
    ],
)
def test_a_model_cannot_fill_what_another_framework_would_inject(declared):
    with pytest.raises(UsageError, match="FromContext"):
        tool_of(taking(*declared)[0])


def test_a_dependency_may_also_come_from_the_context():
    take, got = taking(Annotated[str, Depends(str), FromContext("tenant")])
    call(take, {}, context={"tenant": "acme"})
    assert got == ["acme"]


def test_a_made_default_under_an_alias_is_recorded_and_arrives():
    class Order(BaseModel):
        key: str = Field(default_factory=lambda: uuid4().hex, validation_alias=AliasChoices("ref", "id"))

    take, got = taking(dict[int, Order])
    plan = bind([take], step("take", value={"1": {}}))
    PlanExecutor([take]).execute(plan)
    assert got[0][1].key == plan.steps[0].args["value"]["1"]["ref"]
    assert received(Order, {"ref": "A1"}).key == "A1"


@pytest.mark.parametrize(
    ("kind", "written", "value"),
    [
        (Decimal, "1234567890123456.789", Decimal("1234567890123456.789")),
        (int, "12345678901234567891.0", 12345678901234567891),
        (float, "3.14159265358979323846", 3.141592653589793),
        (dict[str, Any], '{"pi": 3.14159265358979323846}', {"pi": 3.141592653589793}),
    ],
)
@pytest.mark.parametrize("as_call", [False, True])
def test_a_long_number_keeps_the_digits_that_its_type_can_hold(kind, written, value, as_call):
    take, got = taking(kind)
    reply = f'{{"steps": [{{"action": "take", "args": {{"value": {written}}}}}]}}'
    if as_call:
        reply = Message("assistant", tool_calls=(ToolCall("1", "take", f'{{"value": {written}}}'),))
    PlanExecutor([take]).execute(Planner(ScriptedClient([reply]), [take]).plan("take it"))
    assert got == [value]


def test_a_schema_tool_gets_the_context_and_keeps_its_fingerprint():
    tool = Tool.from_schema("pay", "", SCHEMA, lambda iban, ctx: (iban, ctx["user"]))
    assert call(tool, {"iban": "X1"}, context={"user": "ann"}) == ("X1", "ann")
    assert bind([tool], step("pay", iban="X1", ctx="bob")).status == "ERROR"
    assert tool.fingerprint == Tool.from_schema("pay", "", SCHEMA, lambda iban: None).fingerprint


def test_a_schema_tools_parameter_can_be_grounded():
    tool = Tool.from_schema("pay", "", SCHEMA, lambda iban: None, grounded=["iban"])
    statuses = [
        bind([tool], step("pay", iban="X1"), request=said).status for said in ("pay X1", "pay my rent")
    ]
    assert statuses == ["READY", "PENDING"]
    with pytest.raises(UsageError, match="'ibna'"):
        Tool.from_schema("pay", "", SCHEMA, print, grounded=["ibna"])


def test_a_timeout_may_be_a_timedelta():
    assert tool_of(action(lambda: None, name="wait", timeout=timedelta(minutes=1))).timeout == 60
