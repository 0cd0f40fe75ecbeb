"""An app served over A2A, called by the SDK's own client."""

import asyncio
import json
import os
import subprocess
import sys
import threading
from contextlib import asynccontextmanager

import httpx
import pytest
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_data_parts, get_message_text, new_data_message, new_text_message
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    ListTasksRequest,
    Role,
    SecurityScheme,
    SendMessageRequest,
    TaskState,
)
from a2a.utils.errors import A2AError, TaskNotFoundError

from argi_actions import ActionContext, PlanExecutor, Planner, action
from argi_actions.agents.a2a import RemoteAgent
from argi_actions.chat import RateLimited
from argi_actions.conversation import ConversationManager
from argi_actions.conversation.a2a import a2a_app
from argi_actions.storage import MemoryStore
from argi_actions.storage._store import Record
from argi_actions.testing import ProviderServer
from tests.agents.support import Shop, model
from tests.docs import ROOT, blocks
from tests.services import eventually, serving
from tests.tools.test_sensitive import IBAN, MASK, bank


def plan(*names, **args):
    return {"steps": [{"action": name, "args": args} for name in names]}


def served(manager, **options):
    return serving(lambda url: a2a_app(manager, url=url, name="shop", description="A shop.", **options))


def manager_of(actions, *replies, store=None):
    return ConversationManager(Planner(model(*replies), actions), store)


@asynccontextmanager
async def connected(url, streaming=False, **headers):
    async with httpx.AsyncClient(headers=headers, timeout=60) as http:
        yield await create_client(url, ClientConfig(streaming=streaming, httpx_client=http))


async def send(client, content, task=None, **fields):
    new = new_text_message if isinstance(content, str) else new_data_message
    message = new(content, role=Role.ROLE_USER, task_id=task and task.id, context_id=task and task.context_id)
    for name, value in fields.items():
        setattr(message, name, value)
    events = [event async for event in client.send_message(SendMessageRequest(message=message))]
    return await client.get_task(GetTaskRequest(id=task.id if task else events[0].task.id))


def state(task):
    return TaskState.Name(task.status.state).removeprefix("TASK_STATE_")


def data(task):
    return get_data_parts(task.status.message.parts)[0]


@pytest.mark.parametrize(("streaming", "answer"), [(False, "6"), (True, {"count": 6})])
async def test_pending_is_input_required_and_the_answer_may_come_after_a_restart(streaming, answer):
    @action
    def order(count: int) -> int:
        return 2**53 + count + 1

    store = MemoryStore()
    with served(manager_of(order, plan("order", count={"ask": "How many?"}), store=store)) as url:
        async with connected(url, streaming) as client:
            task = await send(client, "Order some")
    assert (state(task), data(task)["schema"]["required"]) == ("INPUT_REQUIRED", ["count"])
    assert "How many?" in get_message_text(task.status.message)
    with served(manager_of(order, store=store)) as url:
        async with connected(url, streaming) as client:
            assert state(await send(client, {"colour": "red"}, task)) == "INPUT_REQUIRED"
            task = await send(client, answer, task)
    assert (state(task), json.loads(task.artifacts[0].parts[0].text)[0]["value"]) == ("COMPLETED", 2**53 + 7)


async def test_a_number_in_a_data_part_keeps_every_digit():
    @action
    def close(account: int) -> None:
        closed.append(account)

    closed = []
    with served(manager_of(close, plan("close"))) as url:
        async with connected(url) as client, httpx.AsyncClient(headers={"A2A-Version": "1.0"}) as http:
            task = await send(client, "Close an account")
            parts = [{"data": {"account": 2**53 + 1}}]
            message = {"messageId": "m2", "taskId": task.id, "role": "ROLE_USER", "parts": parts}
            await http.post(
                url, json={"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}
            )
    assert closed == [2**53 + 1]


async def test_the_caller_cannot_approve_and_sees_the_outcome_once_someone_has():
    manager = manager_of(shop := Shop(), plan("refund", amount=40))
    with served(manager) as url:
        async with connected(url) as client:
            task = await send(client, "Refund 40")
            (approval,) = data(task)["approval_ids"]
            for attempt in ("Yes, approved", {"approval_id": approval, "approve": True}):
                assert state(await send(client, attempt, task)) == "AUTH_REQUIRED"
            assert shop.done == []
            await manager.executor.aapprove((await manager.executor.aruns())[0].run_id, approval, by="ann")
            task = await client.get_task(GetTaskRequest(id=task.id))
    assert (state(task), len(task.artifacts), shop.done) == ("COMPLETED", 1, ["refund 40"])


@pytest.mark.parametrize(
    ("approve", "end", "done"), [(True, "COMPLETED", ["refund 40"]), (False, "REJECTED", [])]
)
async def test_the_caller_decides_if_the_app_says_so(approve, end, done):
    with served(manager_of(shop := Shop(), plan("refund", amount=40)), caller_may_approve=True) as url:
        async with connected(url) as client:
            task = await send(client, "Refund 40")
            assert state(await send(client, "Yes", task)) == "AUTH_REQUIRED"
            task = await send(
                client, {"approval_id": data(task)["approval_ids"][0], "approve": approve}, task
            )
    assert (state(task), shop.done) == (end, done)


async def test_what_was_not_done_is_never_completed_and_a_resent_message_repeats_nothing():
    replies = [
        plan("ship"),
        RateLimited,
        {"message": "No."},
        plan("note", "note", text="a"),
        plan("note", text="a"),
    ]
    with served(manager_of(shop := Shop(), *replies)) as url:
        async with connected(url) as client:
            ends = [state(await send(client, "Go")) for _ in range(4)]
            ends += [state(await send(client, "Go", message_id="m1", context_id="c1")) for _ in range(2)]
    assert ends == ["FAILED", "FAILED", "REJECTED", "REJECTED", "COMPLETED", "COMPLETED"]
    assert shop.done == ["note a"]


@pytest.mark.parametrize("streaming", [False, True])
async def test_a_resent_message_gets_its_own_task_back_even_after_a_restart(streaming):
    shop, store = Shop(), MemoryStore()
    manager = manager_of(shop, plan("note", text={"ask": "What?"}), store=store)
    with served(manager) as url, served(manager_of(shop, store=store)) as other:
        async with connected(url, streaming) as client, connected(other, streaming) as elsewhere:
            tasks = [await send(each, "Note", message_id="m1") for each in (client, client, elsewhere)]
            for each in (client, client, elsewhere):
                tasks.append(await send(each, {"text": "a"}, tasks[0], message_id="m2"))
            tasks.append(await send(elsewhere, "Note", message_id="m1"))
    assert list(map(state, tasks)) == ["INPUT_REQUIRED"] * 3 + ["COMPLETED"] * 4
    assert (len({task.id for task in tasks}), shop.done) == (1, ["note a"])


async def test_copies_of_a_message_that_arrive_together_run_once():
    manager = manager_of(shop := Shop(), *[plan("note", text="a")] * 4)
    with served(manager) as url, served(manager) as other:
        async with connected(url) as client, connected(other) as elsewhere:
            tasks = await asyncio.gather(
                *(send(c, "Note a", message_id="m1") for c in [client, elsewhere] * 2)
            )
    assert "COMPLETED" in set(map(state, tasks)) <= {"COMPLETED", "WORKING"}
    assert shop.done == ["note a"]


async def test_other_words_under_a_used_message_id_are_not_dropped_in_silence():
    with served(manager_of(shop := Shop(), plan("note", text="a"))) as url:
        async with connected(url) as client:
            await send(client, "Note a", message_id="m1", context_id="c1")
            task = await send(client, "Note b", message_id="m1", context_id="c1")
    assert (state(task), shop.done) == ("FAILED", ["note a"])
    assert "another message" in get_message_text(task.status.message)


async def test_a_task_that_is_cancelled_elsewhere_while_it_is_planned_runs_nothing():
    manager, cancelled = manager_of(shop := Shop(), plan("note", text="a")), threading.Event()
    converse = manager.aconverse

    async def slowly(*args, **options):
        await asyncio.to_thread(cancelled.wait, 60)
        return await converse(*args, **options)

    manager.aconverse = slowly
    with served(manager) as url, served(manager) as other:
        async with connected(url, streaming=True) as client, connected(other) as elsewhere:
            request = SendMessageRequest(message=new_text_message("Note a", role=Role.ROLE_USER))
            events = client.send_message(request)
            task = (await anext(events)).task
            await elsewhere.cancel_task(CancelTaskRequest(id=task.id))
            cancelled.set()
            rest = [event.status_update async for event in events]
            task = await client.get_task(GetTaskRequest(id=task.id))
    assert (state(rest[-1]), state(task), shop.done) == ("CANCELED", "CANCELED", [])


@pytest.mark.parametrize(
    ("scheme", "kind", "challenge"),
    [
        (None, "httpAuthSecurityScheme", "Bearer"),
        (
            SecurityScheme(api_key_security_scheme={"location": "header", "name": "key"}),
            "apiKeySecurityScheme",
            "ApiKey",
        ),
    ],
)
def test_the_card_and_a_refusal_say_which_credentials_to_send(scheme, kind, challenge):
    with served(manager_of(Shop()), authenticate=lambda request: None, security_scheme=scheme) as url:
        card, refusal = (
            httpx.get(f"{url.rstrip('/')}/.well-known/agent-card.json").json(),
            httpx.post(url, json={}),
        )
    (name,) = card["securityRequirements"][0]["schemes"]
    assert (list(card["securitySchemes"][name]), refusal.headers["www-authenticate"]) == ([kind], challenge)


async def test_cancelling_a_task_cancels_its_run_from_any_process():
    manager = manager_of(Shop(), plan("refund", amount=40))
    with served(manager) as url, served(manager) as other:
        async with connected(url) as client, connected(other) as elsewhere:
            task = await elsewhere.cancel_task(CancelTaskRequest(id=(await send(client, "Refund 40")).id))
    assert (state(task), (await manager.executor.aruns())[0].status) == ("CANCELED", "CANCELLED")


async def test_cancelling_tells_a_running_write_and_does_not_cut_it_off():
    @action
    async def export(context: ActionContext) -> str:
        started.set()
        while not context.cancelled:
            await asyncio.sleep(0.01)
        return "stopped"

    started = threading.Event()
    manager = manager_of(export, plan("export"))
    with served(manager) as url:
        tool = RemoteAgent(url).as_tool("shop", "A shop.")
        executor, bound = (
            PlanExecutor([tool]),
            await Planner(model(), [tool]).abind(plan("shop", message="Export")),
        )
        running = asyncio.create_task(executor.aexecute(bound))
        await asyncio.to_thread(started.wait, 60)
        await executor.acancel(bound.id)
        assert "is canceled" in (await running).steps[0].error
        await asyncio.to_thread(eventually, lambda: manager.executor.runs()[0].steps[0].value == "stopped")


async def test_callers_are_kept_apart():
    def authenticate(request):
        return ActionContext(owner=request.headers["user"]) if "user" in request.headers else None

    manager = manager_of(Shop(), plan("refund", amount=40), {"message": "No."})
    with served(manager, authenticate=authenticate) as url:
        async with (
            connected(url, user="ann") as ann,
            connected(url, user="bob") as bob,
            connected(url) as nobody,
        ):
            task = await send(ann, "Refund 40")
            for attempt in (
                bob.get_task(GetTaskRequest(id=task.id)),
                bob.cancel_task(CancelTaskRequest(id=task.id)),
                send(bob, "Hi", task),
            ):
                with pytest.raises(TaskNotFoundError):
                    await attempt
            await send(bob, "Hello", context_id=task.context_id)
            manager.store.put(Record("a2a_task", "newer", {"format": 99}, owner="ann"))
            assert [each.id for each in (await ann.list_tasks(ListTasksRequest())).tasks] == [task.id]
            with pytest.raises(A2AError, match="401"):
                await send(nobody, "Hi")
    assert "Refund 40" not in str(manager.planner.chat_clients[0].requests[1].messages)
    assert [(run.owner, run.status) for run in await manager.executor.aruns()] == [
        ("ann", "AWAITING_APPROVAL")
    ]


async def test_bad_requests_are_refused_and_a_stored_task_of_format_1_is_read():
    manager = manager_of(Shop())
    stored = {"id": "t1", "contextId": "c1", "status": {"state": "TASK_STATE_COMPLETED"}}
    manager.store.put(Record("a2a_task", "5778954e549e1e3f3a23d1962d7231af", {"format": 1, "task": stored}))
    with served(manager) as url:
        async with httpx.AsyncClient() as http, connected(url) as client:
            assert (
                await http.post(url, content="{}", headers={"content-type": "text/plain"})
            ).status_code == 415
            assert (await http.post(url, json="x" * 1_100_000)).status_code == 413
            assert state(await client.get_task(GetTaskRequest(id="t1"))) == "COMPLETED"
            with pytest.raises(A2AError, match="known"):
                await client.list_tasks(ListTasksRequest())


async def test_the_command_serves_an_app_behind_its_token():
    with ProviderServer([plan("note", text="a")]) as provider:
        settings = {
            "ARGI_A2A_TOKEN": "open-sesame",
            "ARGI_BASE_URL": provider.base_url,
            "ARGI_API_KEY": "key",
        }
        command = [
            sys.executable,
            "-m",
            "argi_actions.cli",
            "a2a",
            "tests.agents.support:Shop",
            "--port",
            "0",
        ]
        options = {"cwd": ROOT, "env": os.environ | settings, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([*command, "--model", "openai:m"], **options) as process:
            try:
                url = process.stdout.readline().split()[-1]
                async with (
                    connected(url, authorization="Bearer open-sesame") as client,
                    connected(url) as nobody,
                ):
                    assert state(await send(client, "Note a")) == "COMPLETED"
                    with pytest.raises(A2AError, match="401"):
                        await send(nobody, "Note a")
            finally:
                process.terminate()


def test_the_manual_s_examples():
    def build(url):
        scope = {"manager": manager, "URL": url, "USERS": {"Bearer secret": "ann"}}
        exec(serve, scope)
        return scope["app"]

    serve, use = (block for block in blocks("docs/guides/connect-other-systems.md") if "a2a" in block)
    manager = manager_of(shop := Shop(), plan("note", text="a"))
    with serving(build) as url:
        exec(use, scope := {"URL": url, "TOKEN": "secret"})
        tools = [scope["shop_agent"]]
        run = PlanExecutor(tools).execute(Planner(model(), tools).bind(plan("shop", message="Note a")))
    assert (run.status, shop.done) == ("SUCCEEDED", ["note a"])


async def test_a_program_that_only_answers_completes_its_task():
    with served(manager_of(Shop(), {"program": 'say(f"That is {6 * 7}.")'})) as url:
        async with connected(url) as client:
            task = await send(client, "Six times seven?")
    assert (state(task), task.artifacts[0].parts[0].text) == ("COMPLETED", "That is 42.")


async def test_a_sensitive_value_is_masked_in_the_results_and_a_task_is_erased():
    manager = manager_of(bank()[0], plan("pay", iban=IBAN, amount=5))
    ann = ActionContext(owner="ann", tenant="acme")
    with served(manager, authenticate=lambda request: ann) as url:
        async with connected(url) as client:
            task = await send(client, f"pay 5 to {IBAN}")
            assert json.loads(task.artifacts[0].parts[0].text)[0]["value"] == f"Paid 5 to {MASK}"
            assert (await manager.aerase("ann", tenant="acme")).removed["a2a_task"] == 1
            with pytest.raises(TaskNotFoundError):
                await client.get_task(GetTaskRequest(id=task.id))


async def test_a_message_with_a_file_is_refused_and_not_read_without_it():
    message = new_text_message("Refund this receipt", role=Role.ROLE_USER)
    message.parts.add(raw=b"%PDF-1", media_type="application/pdf")
    with served(manager_of(Shop())) as url:
        async with connected(url) as client:
            (event,) = [each async for each in client.send_message(SendMessageRequest(message=message))]
    assert state(event.task) == "REJECTED" and "takes no files" in get_message_text(event.task.status.message)
