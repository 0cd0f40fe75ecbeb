"""A real FastAPI app, through its own spec."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from fastapi import Cookie, Depends, FastAPI, Form, Header, HTTPException, Query, UploadFile
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, Field

from argi_actions import ActionContext, FromContext, PlanExecutor, Planner, PlanStatus
from argi_actions.adapters.openapi import import_tools
from argi_actions.testing import ScriptedClient
from tests.adapters.steps import plan_of
from tests.services import serving

app = FastAPI(generate_unique_id_function=lambda route: route.name)
ANN = ActionContext({"sign_in": "Bearer anns-token"}, tenant="acme")


class Card(BaseModel):
    kind: Literal["card"]
    last4: str


class Cash(BaseModel):
    kind: Literal["cash"]


class Payment(BaseModel):
    amount: Decimal
    by: Annotated[Card | Cash, Field(discriminator="kind")]
    day: date | None = None
    parts: list["Payment"] = []


@app.get("/payments")
def payments(
    tags: Annotated[list[str], Query()], theme: Annotated[str | None, Cookie()] = None
) -> list[Payment]:
    return [Payment(amount="0.10", by=Card(kind="card", last4=f"{tags} {theme}"), day=date(2026, 1, 31))]


@app.post("/orders/{order_id}/pay", status_code=201)
def pay(
    order_id: str,
    payment: Payment,
    user: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())],
    x_tenant_id: Annotated[str, Header()],
) -> list[str]:
    if order_id == "paid":
        raise HTTPException(409, "It is paid already.")
    return [order_id, str(payment.amount), payment.by.kind, user.credentials, x_tenant_id]


@app.post("/form")
def form(text: Annotated[str, Form()], ids: Annotated[list[int], Form()]):
    return [text, ids]


@app.post("/multipart")
def multipart(
    text: Annotated[str, Form()], ids: Annotated[list[int], Form()], file: UploadFile | None = None
):
    return [text, ids]


@pytest.fixture(scope="module")
def tools():
    with serving(lambda _: app) as url:
        headers = {"Authorization": FromContext("sign_in"), "X-Tenant-Id": lambda context: context.tenant}
        yield import_tools(app.openapi(), base_url=url, headers=headers)


def step_of(tools, name, **args):
    return PlanExecutor(tools).execute(plan_of(tools, (name, args)), context=ANN).steps[0]


def test_a_program_reads_and_then_writes_as_the_user(tools):
    reply = 'p = one(payments(tags=["a", "b&c"], theme="dark"))\npay(order_id=p.by.last4, amount=p.amount, by=p.by)'
    plan = Planner(ScriptedClient([reply]), tools, lookups=True).plan("Pay as before", context=ANN)
    value = PlanExecutor(tools).execute(plan, context=ANN).steps[0].value
    assert value == ["['a', 'b&c'] dark", "0.10", "card", "anns-token", "acme"]


def test_a_decimal_arrives_with_every_digit(tools):
    program = 'pay(order_id="7", amount=12345678901234567.891, by={"kind": "cash"})'
    plan = Planner(ScriptedClient([]), tools).bind({"program": program})
    assert PlanExecutor(tools).execute(plan, context=ANN).steps[0].value[1] == "12345678901234567.891"


def test_mistakes_are_found_by_the_binder_or_told_by_the_api(tools):
    assert list(tools["pay"].params) == ["order_id", "amount", "by", "day", "parts"]
    plan = plan_of(tools, ("pay", {"order_id": "7", "amount": 1, "by": {"kind": "card"}}))
    assert (plan.status, plan.pending_params[0].name) == (PlanStatus.PENDING, "by.last4")
    assert (
        "It is paid already." in step_of(tools, "pay", order_id="paid", amount=1, by={"kind": "cash"}).error
    )


@pytest.mark.parametrize("name", ["form", "multipart"])
def test_forms(tools, name):
    assert list(tools[name].params) == ["text", "ids"]
    assert step_of(tools, name, text='é "&+%41\r\n--', ids=[1, 2]).value == ['é "&+%41\r\n--', [1, 2]]
