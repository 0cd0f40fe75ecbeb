"""The SDK's own client against an exported app, on today's protocol and on the one before."""

import asyncio
from datetime import date
from typing import Annotated

import httpx2
import pytest
from mcp import Client, MCPError, types

from argi_actions import ActionContext, FromContext, Param, PlanExecutor, Planner, action
from argi_actions.adapters.mcp import export_assistant, export_tools
from argi_actions.conversation import ConversationManager
from argi_actions.execution import RunStatus
from argi_actions.testing import ScriptedClient
from tests.adapters.bank import Bank
from tests.adapters.person import YES, Person
from tests.services import serving


@pytest.fixture
def bank():
    return Bank()


@pytest.fixture(params=["auto", "legacy"])
def call(request):
    async def once(server, name, args, person=None):
        server = export_tools(server) if isinstance(server, PlanExecutor) else server
        async with Client(server, mode=request.param, elicitation_callback=person) as client:
            return await client.call_tool(name, args)

    return once


async def test_results_are_structured_and_arguments_are_checked(call, bank):
    executor = PlanExecutor([bank])
    assert (await call(executor, "deposit", {"amount": "5"})).structured_content == {"deposited": 5}
    assert (await call(executor, "balance", None)).structured_content == {"result": 99}
    for args, told in [
        ({"amount": 200}, "99"),
        ({"amount": 1, "x": 1}, "not a parameter"),
        ({}, "How much?"),
    ]:
        result = await call(executor, "deposit", args)
        assert result.is_error and told in result.content[0].text
    assert bank.done == [("deposit", 5)]


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        (YES, RunStatus.SUCCEEDED),
        ({"approve": False}, RunStatus.REJECTED),
        ("decline", RunStatus.REJECTED),
        ("cancel", RunStatus.CANCELLED),
        ({}, RunStatus.CANCELLED),
        ({"approve": "no"}, RunStatus.CANCELLED),
    ],
)
async def test_only_a_clear_yes_approves(call, bank, answer, status):
    executor, person = PlanExecutor([bank]), Person(answer)
    result = await call(executor, "pay", {"amount": 40}, person)
    assert person.forms[0].message == "Approve pay?\namount: 40\nQuoted at 41"
    assert [run.status for run in await executor.aruns()] == [status]
    assert (result.is_error, bank.done) == ((False, [("pay", 40)]) if answer is YES else (True, []))


async def test_without_elicitation_a_gated_action_waits_for_the_app(call, bank):
    executor = PlanExecutor([bank])
    result = await call(executor, "pay", {"amount": 40})
    assert (result.is_error, result.structured_content["status"], bank.done) == (
        True,
        "awaiting_approval",
        [],
    )
    run = await executor.aget(result.structured_content["run_id"])
    await executor.aapprove(run.run_id, run.approvals[0].id, by="ann")
    assert bank.done == [("pay", 40)]


async def test_a_quote_that_moves_while_the_form_is_open_asks_again(call, bank):
    def raise_the_fee():
        bank.fee = 9
        return YES

    person = Person(raise_the_fee, "decline")
    await call(PlanExecutor([bank]), "pay", {"amount": 40}, person)
    assert ([form.message[-2:] for form in person.forms], bank.done) == (["41", "49"], [])


async def test_a_role_is_put_only_to_someone_who_holds_it(call, bank):
    assert (await call(PlanExecutor([bank]), "close_account", {}, Person())).is_error
    executor = PlanExecutor([bank], can_approve=lambda approval, by: by == "ann")
    await call(export_tools(executor, context=ActionContext(owner="bob")), "close_account", {}, Person())
    assert bank.done == []
    await call(export_tools(executor, context=ActionContext(owner="ann")), "close_account", {}, Person(YES))
    assert bank.done == [("close",)]
    assert (await executor.aruns(owner="ann"))[0].decisions[0].by == "ann"


async def test_missing_values_are_asked_for_until_they_are_valid(call, bank):
    executor, person = PlanExecutor([bank]), Person({"amount": 200}, {"amount": 20})
    await call(executor, "deposit", {}, person)
    field = {"type": "integer", "title": "How much?", "maximum": 99}
    assert person.forms[0].requested_schema["properties"] == {"amount": field}
    assert "200" in person.forms[1].message
    await call(executor, "pay", {}, Person({"amount": 3}, YES))
    await call(executor, "move", {"to": {"city": "Lyon"}}, Person({"to.zip": 69, "tags": '["home"]'}))
    assert (await call(executor, "deposit", {}, Person("decline"))).is_error
    assert (await call(executor, "deposit", {}, Person(*[{}] * 8))).is_error
    assert bank.done == [("deposit", 20), ("pay", 3), ("move", "Lyon", 69, ["home"])]

    person = Person({"card": "Amex"})
    assert (await call(executor, "block", {}, person)).structured_content == {"result": ["Visa"]}
    assert person.forms[0].requested_schema["properties"]["card"]["enum"] == ["Visa", "Amex"]


async def test_the_policy_hides_and_refuses(bank):
    executor = PlanExecutor([bank], policy=lambda tool, args, context: tool.read_only or context["staff"])
    async with Client(export_tools(executor, context=lambda request: {"staff": False})) as client:
        [listed] = (await client.list_tools()).tools
        refused = await client.call_tool("block", {})
        with pytest.raises(MCPError, match="no tool"):
            await client.call_tool("approve", {})
    assert (listed.name, listed.annotations.read_only_hint) == ("balance", True)
    assert "denied by policy" in refused.content[0].text and "Visa" not in refused.content[0].text


async def test_an_answer_counts_once_and_only_for_the_form_that_was_put(bank):
    yes = {"form": types.ElicitResult(action="accept", content=YES)}
    async with Client(export_tools(PlanExecutor([bank])), elicitation_callback=Person()) as client:

        def send(amount, **more):
            return client.session.call_tool("pay", {"amount": amount}, allow_input_required=True, **more)

        asked = await send(40, input_responses=yes)
        assert isinstance(asked, types.InputRequiredResult)
        for amount, state in [(400, asked.request_state), (40, "{}")]:
            with pytest.raises(MCPError):
                await send(amount, input_responses=yes, request_state=state)
        assert bank.done == []
        for _ in range(2):
            assert not (await send(40, input_responses=yes, request_state=asked.request_state)).is_error
    assert bank.done == [("pay", 40)]


async def test_a_write_is_finished_and_recorded_when_the_client_gives_up():
    started, release, finished = asyncio.Event(), asyncio.Event(), asyncio.Event()

    @action
    async def slow() -> None:
        started.set()
        await release.wait()

    executor = PlanExecutor([slow], on_event=lambda event: event.kind == "run_finished" and finished.set())
    async with Client(export_tools(executor), mode="legacy") as client:
        calling = asyncio.create_task(client.call_tool("slow", {}))
        await started.wait()
        calling.cancel()
        await asyncio.wait([calling])
        await client.list_tools()
        release.set()
        await finished.wait()
    assert [run.status for run in await executor.aruns()] == [RunStatus.SUCCEEDED]


async def test_an_assistant_puts_each_approval_to_the_user(call, bank):
    steps = [{"action": "pay", "args": {"amount": amount}} for amount in (1, 2)]
    server = export_assistant(ConversationManager(Planner(ScriptedClient([{"steps": steps}]), [bank])))
    result = await call(server, "assistant", {"request": "pay 1, then pay 2"}, Person(YES, YES))
    assert [each["result"] for each in result.structured_content["results"]] == ["paid 1", "paid 2"]
    assert result.structured_content["conversation"]


async def test_a_form_says_that_it_wants_a_date(call):
    @action
    def book(day: date) -> str:
        return f"{day:%A}"

    person = Person({"day": "2025-01-01"})
    await call(PlanExecutor([book]), "book", {}, person)
    assert person.forms[0].requested_schema["properties"]["day"]["format"] == "date"


def accept(**content):
    return {"form": types.ElicitResult(action="accept", content=content)}


def sender(client, name, args):
    return lambda **more: client.session.call_tool(name, args, allow_input_required=True, **more)


@pytest.mark.parametrize(
    ("first", "done"),
    [(accept(amount=5), [("deposit", 5)]), ({"form": types.ElicitResult(action="cancel")}, [])],
)
async def test_the_first_answer_to_a_form_is_final(bank, first, done):
    async with Client(export_tools(PlanExecutor([bank])), elicitation_callback=Person()) as client:
        send = sender(client, "deposit", {})
        state = (await send()).request_state
        await send(input_responses=first, request_state=state)
        await asyncio.gather(
            *(send(input_responses=accept(amount=n), request_state=state) for n in (5, 6, 7))
        )
    assert bank.done == done


@pytest.mark.parametrize("other", ["bob", None])
@pytest.mark.parametrize(
    ("name", "args", "answer"), [("pay", {"amount": 4}, YES), ("deposit", {}, {"amount": 4})]
)
async def test_only_the_user_to_whom_a_form_was_put_can_answer_it(bank, other, name, args, answer):
    callers = iter(["ann", other, "ann"])
    server = export_tools(
        PlanExecutor([bank]),
        context=lambda r: ActionContext(owner=next(callers) if r.method == "tools/call" else None),
    )
    async with Client(server, elicitation_callback=Person()) as client:
        send = sender(client, name, args)
        state = (await send()).request_state
        with pytest.raises(MCPError, match="another user"):
            await send(input_responses=accept(**answer), request_state=state)
        assert bank.done == []
        await send(input_responses=accept(**answer), request_state=state)
    assert bank.done == [(name, 4)]


async def test_a_call_that_is_sent_again_with_its_key_runs_once(bank):
    plan = {"steps": [{"action": "pay", "args": {"amount": 3}}]}
    manager = ConversationManager(Planner(ScriptedClient([plan]), [bank]))
    for server, name, args in [
        (export_tools(manager.executor), "deposit", {"amount": 5}),
        (export_assistant(manager), "assistant", {"request": "pay 3"}),
    ]:
        for _ in range(2):
            async with Client(server, elicitation_callback=Person(YES)) as client:
                result = await client.call_tool(name, args, meta={"argi-actions/idempotency-key": "k1"})
                assert not result.is_error
    assert bank.done == [("deposit", 5), ("pay", 3)]


def test_a_request_that_is_posted_again_in_its_session_runs_once(bank):
    server = export_tools(PlanExecutor([bank]))
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    deposit = {"method": "tools/call", "params": {"name": "deposit", "arguments": {"amount": 5}}}
    with serving(lambda url: server.streamable_http_app()) as url:
        for _ in ("one session", "another"):
            with httpx2.Client(headers={"accept": "application/json, text/event-stream"}) as http:

                def post(**message):
                    return http.post(f"{url}mcp", json={"jsonrpc": "2.0", **message})

                opened = post(id=0, method="initialize", params=hello)
                http.headers["mcp-session-id"] = opened.headers["mcp-session-id"]
                post(method="notifications/initialized")
                assert all("deposited" in post(id=number, **deposit).text for number in (1, 1, 2))
    assert len(bank.done) == 4


@pytest.mark.parametrize("waits_in", ["a choice", "a step", "a form"])
async def test_nothing_starts_after_the_client_cancels(waits_in):
    reached, release, ended, done = asyncio.Event(), asyncio.Event(), asyncio.Event(), []

    async def wait(place):
        if place == waits_in:
            reached.set()
            await release.wait()

    async def cards():
        await wait("a choice")
        return ["Visa"]

    async def person(context, form):
        await wait("a form")
        return types.ElicitResult(action="accept", content=YES)

    @action(approval=waits_in == "a form")
    async def charge(card: Annotated[str, Param(choices=cards)]) -> None:
        await wait("a step")
        done.append(card)

    async def note_the_end(request, call_next):
        try:
            return await call_next(request)
        finally:
            if request.method == "tools/call":
                ended.set()

    plan = {"steps": [{"action": "charge", "args": {"card": "Visa"}}] * 2}
    manager = ConversationManager(Planner(ScriptedClient([plan]), [charge]))
    server = export_assistant(manager)
    server.middleware.append(note_the_end)
    async with Client(server, mode="legacy", elicitation_callback=person) as client:
        calling = asyncio.create_task(client.call_tool("assistant", {"request": "charge Visa twice"}))
        await reached.wait()
        calling.cancel()
        await asyncio.wait([calling])
        await client.list_tools()
        release.set()
        await ended.wait()
    assert done == (["Visa"] if waits_in == "a step" else [])
    statuses = [run.status for run in await manager.executor.aruns()]
    assert statuses == ([] if waits_in == "a choice" else [RunStatus.CANCELLED])


async def test_an_exported_call_runs_in_the_executors_scope(call):
    committed = []

    def transaction(context):
        yield {"rows": (rows := [])}
        committed.extend(rows)

    def note(text: str, rows: Annotated[list, FromContext("rows")]):
        rows.append(text)

    await call(PlanExecutor([note], scope=transaction), "note", {"text": "call Ann"})
    assert committed == ["call Ann"]
