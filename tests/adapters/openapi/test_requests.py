"""What goes on the wire."""

import json
from decimal import Decimal

import pytest

from argi_actions import (
    ActionContext,
    FromContext,
    Plan,
    PlanExecutor,
    Planner,
    PlanStatus,
    RunStatus,
    UsageError,
)
from argi_actions.adapters.openapi import import_tools
from argi_actions.testing import ScriptedClient
from tests.adapters.openapi.mock import NUMBER, TEXT, operation, parameter, record, spec_of
from tests.adapters.steps import plan_of, run_of

LIST, OBJECT = ["a", "b c"], {"R": 1, "G": True}
LONG = "12345678901234567.891"
FORM = "application/x-www-form-urlencoded"


@pytest.mark.parametrize(
    ("place", "style", "explode", "value", "sent"),
    [
        ("path", "simple", False, "é?#%", "/x/%C3%A9%3F%23%25"),
        ("path", "simple", False, LIST, "/x/a,b%20c"),
        ("path", "simple", False, OBJECT, "/x/R,1,G,true"),
        ("path", "simple", True, OBJECT, "/x/R=1,G=true"),
        ("path", "label", False, LIST, "/x/.a,b%20c"),
        ("path", "label", True, OBJECT, "/x/.R=1.G=true"),
        ("path", "matrix", False, LIST, "/x/;v=a,b%20c"),
        ("path", "matrix", True, LIST, "/x/;v=a;v=b%20c"),
        ("path", "matrix", True, OBJECT, "/x/;R=1;G=true"),
        ("query", "form", True, "a&b=c+d", "/x?v=a%26b%3Dc%2Bd"),
        ("query", "form", True, 1e-7, "/x?v=0.0000001"),
        ("query", "form", True, None, "/x"),
        ("query", "form", True, LIST, "/x?v=a&v=b%20c"),
        ("query", "form", True, OBJECT, "/x?R=1&G=true"),
        ("query", "form", False, OBJECT, "/x?v=R,1,G,true"),
        ("query", "spaceDelimited", False, [1, 2], "/x?v=1%202"),
        ("query", "pipeDelimited", False, LIST, "/x?v=a%7Cb%20c"),
        ("query", "deepObject", True, {"a": {"b": [1]}}, "/x?v%5Ba%5D%5Bb%5D%5B0%5D=1"),
        ("header", "simple", False, LIST, "a,b c"),
        ("header", "simple", True, OBJECT, "R=1,G=true"),
        ("cookie", "form", True, "a=1", "v=a=1"),
        ("cookie", "form", False, [1, 2], "v=1,2"),
    ],
)
def test_each_place_and_style(api, tools_of, place, style, explode, value, sent):
    declared = operation("read", parameter("v", place, {}, style=style, explode=explode))
    run_of(tools_of({"get /x/{v}" if place == "path" else "get /x": declared}), ("read", {"v": value}))
    [seen] = api.seen
    assert {"header": seen.headers["v"], "cookie": seen.headers["cookie"]}.get(place, seen.path) == sent


@pytest.mark.parametrize(
    ("place", "more", "value"),
    [
        *[("path", {}, value) for value in ("", ".", "..", "..;", "../admin", "7/cancel", "a\\b", None, [])],
        ("path", {"allowReserved": True}, "a/../b"),
        ("path", {"style": "label"}, "."),
        ("query", {}, []),
        ("query", {}, [[1]]),
        ("query", {"explode": False}, ["a,b"]),
        ("header", {}, "a\r\nX-Other: 1"),
        ("header", {}, "é"),
        ("cookie", {}, "a; session=b"),
    ],
)
def test_a_value_that_would_not_arrive_whole_does_not_bind(tools_of, place, more, value):
    tools = tools_of(
        {"get /x/{v}" if place == "path" else "get /x": operation("read", parameter("v", place, {}, **more))}
    )
    assert plan_of(tools, ("read", {"v": "fine"})).status is PlanStatus.READY
    assert plan_of(tools, ("read", {"v": value})).status is not PlanStatus.READY


def test_a_path_value_cannot_name_another_operation(api, tools_of):
    routes = {"delete /orders/{id}": operation("drop"), "delete /orders/all": operation("drop_all")}
    _, run = run_of(tools_of(routes, only=["drop"]), ("drop", {"id": "7"}), ("drop", {"id": "all"}))
    assert "another operation" in run.steps[1].error
    assert [seen.path for seen in api.seen] == ["/orders/7"]


def test_arguments_get_names_that_a_program_can_write(api, tools_of):
    as_json = {"name": "page-size", "in": "query", "content": {"application/json": {"schema": {}}}}
    tools = tools_of({"put /x/{id}": operation("put", as_json, body=record(id=TEXT, **{"from": TEXT}))})
    run_of(tools, ("put", {"id": "1", "page_size": [2], "body_id": "3", "from_": "é"}))
    assert (api.seen[0].path, api.seen[0].body) == ("/x/1?page-size=%5B2%5D", '{"id":"3","from":"é"}')


def test_a_form_follows_its_encoding_and_a_list_is_one_argument(api, tools_of):
    body = record(note=TEXT, ids={"type": "array"}, meta={"type": "object"}, card={"type": "object"})
    form = operation("form", body=body, media=FORM, encoding={"meta": {"style": "deepObject"}})
    tools = tools_of({"post /a": form, "post /b": operation("many", body={"type": "array"})})
    args = {"note": "a&b", "ids": [1, 2], "meta": {"k": "v"}, "card": {"n": 1}}
    run_of(tools, ("form", args), ("many", {"body": [1, None]}))
    assert [(seen.headers["content-type"], seen.body) for seen in api.seen] == [
        (FORM, "note=a%26b&ids=1&ids=2&meta%5Bk%5D=v&card=%7B%22n%22%3A1%7D"),
        ("application/json", "[1,null]"),
    ]


@pytest.mark.parametrize(
    "reply",
    [
        f'{{"steps": [{{"action": "pay", "args": {{"rate": {LONG}, "lines": [{{"amount": {LONG}}}]}}}}]}}',
        f'pay(rate={LONG}, lines=[{{"amount": {LONG}}}])',
        'due = owed()\npay(rate=due.amount, lines=[{"amount": due.amount + 0}])',
        "due = bill()\npay(rate=due.amount, lines=[due])",
    ],
)
def test_numbers_keep_every_digit(api, tools_of, reply):
    line = record(amount=NUMBER)
    pay = operation(
        "pay", parameter("rate", "query", NUMBER), body=record(lines={"type": "array", "items": line})
    )
    tools = tools_of(
        {
            "post /pay": pay,
            "get /x": operation("owed", returns=line),
            "post /x": operation("bill", returns=line),
        }
    )
    api.replies.append((200, f'{{"amount": {LONG}}}'.encode()))
    plan = Planner(ScriptedClient([reply]), tools, lookups=True).plan("Pay")
    run = PlanExecutor(tools).execute(Plan.from_json(plan.to_json()))
    assert (api.seen[-1].path, api.seen[-1].body) == (
        f"/pay?rate={LONG}",
        f'{{"lines":[{{"amount":{LONG}}}]}}',
    )
    assert run.steps[0].value == {"amount": Decimal(LONG)} or "owed" in reply


def test_a_long_number_is_refused_where_it_could_only_be_rounded(tools_of):
    tools = tools_of({"post /x": operation("note", body=record(extra={"type": "object"}))})
    plan = Planner(ScriptedClient([]), tools).bind({"program": f'note(extra={{"n": {LONG}}})'})
    assert "more digits" in plan.errors[0].message


def test_the_apps_values_come_from_the_context_and_are_not_the_models(api):
    declared = operation(
        "pay",
        *(
            parameter(name, "header")
            for name in ("x-shop", "X-Request-Id", "X-User-Id", "Host", "X-Page-Token")
        ),
        parameter("session", "cookie"),
        parameter("filter", "query", {"type": "object"}),
        body=record(shop=TEXT, amount=NUMBER),
    )
    spec = spec_of({"post /{shop}/pay": declared})
    spec["components"]["securitySchemes"] = {"key": {"type": "apiKey", "in": "query", "name": "k"}}

    async def bearer(context):
        return f"Bearer {context['token']}"

    tools = import_tools(
        spec,
        base_url=f"{api.url}/v1/",
        headers={"Authorization": bearer, "X-Shop": lambda context: context.tenant},
        parameters={"shop": lambda context: context.tenant, "k": "key-1", "session": FromContext()},
        idempotency_header="x-request-id",
    )
    assert list(tools["pay"].params) == ["X_Page_Token", "filter", "amount"]
    assert plan_of(tools, ("pay", {"x_shop": "other"})).status is PlanStatus.ERROR

    def run(args, tenant="acme", values=(("token", "t1"), ("session", "s1"))):
        context = ActionContext(dict(values), tenant=tenant)
        return PlanExecutor(tools).execute(plan_of(tools, ("pay", args)), context=context)

    assert run({"amount": 1}).status is RunStatus.SUCCEEDED
    assert "only the app may set 'k'" in run({"filter": {"k": "other"}}).steps[0].error
    assert "X-Shop has no value" in run({}, tenant=None).steps[0].error
    assert "context key 'token'" in run({}, values={"session": "s1"}).steps[0].error
    [seen] = api.seen
    assert (seen.path, json.loads(seen.body)) == ("/v1/acme/pay?k=key-1", {"amount": 1, "shop": "acme"})
    assert [seen.headers[name] for name in ("authorization", "x-shop", "cookie")] == [
        "Bearer t1",
        "acme",
        "session=s1",
    ]


def test_a_misspelt_parameter_is_not_left_to_the_model(tools_of):
    with pytest.raises(UsageError, match="'tenantId', which no operation takes"):
        tools_of({"get /{tenant_id}": operation("read")}, parameters={"tenantId": "acme"})


def test_each_step_has_its_own_key_and_keeps_it_when_tried_again(api, tools_of):
    tools = tools_of(
        {"post /x": operation("pay", body=record(n=NUMBER)), "get /x": operation("read")},
        idempotency_header="Idempotency-Key",
        options={"pay": {"idempotent": True, "retries": 1}},
    )
    api.replies.append((503, {}, {"Set-Cookie": "session=ann"}))
    _, run = run_of(tools, ("pay", {"n": 1}), ("pay", {"n": 2}), ("read", {}))
    first, again, second, read = (seen.headers["idempotency-key"] for seen in api.seen)
    assert run.status is RunStatus.SUCCEEDED
    assert first and second and first == again != second and read is None
    assert not any(seen.headers["cookie"] for seen in api.seen)
