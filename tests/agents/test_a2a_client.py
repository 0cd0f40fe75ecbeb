"""A remote agent as a tool, against the SDK's own server."""

import asyncio
import json
import re
from datetime import timedelta

import pytest
from a2a.helpers import new_data_part, new_task_from_user_message, new_text_message, new_text_part
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface
from starlette.applications import Starlette

from argi_actions import PlanExecutor, Planner, UsageError
from argi_actions.agents import Agent
from argi_actions.agents.a2a import RemoteAgent
from tests.agents.support import call, model, told
from tests.services import serving


class Travel(AgentExecutor):
    def __init__(self):
        self.heard = []

    async def execute(self, context, queue):
        self.heard.append(text := context.get_user_input())
        if text == "hello":
            return await queue.enqueue_event(new_text_message("Hello."))
        if not context.current_task:
            await queue.enqueue_event(new_task_from_user_message(context.message))
        updater = TaskUpdater(queue, context.task_id, context.context_id)
        await updater.start_work()
        if text == "hang":
            await asyncio.Event().wait()
        if stop := {"book": updater.requires_input, "fail": updater.failed, "pay": updater.requires_auth}.get(
            text
        ):
            return await stop(updater.new_agent_message([new_text_part("Which city?")]))
        await updater.add_artifact([new_text_part(f"Booked {text}."), new_data_part({"seat": "4A"})])
        await updater.complete()

    async def cancel(self, context, queue):
        await TaskUpdater(queue, context.task_id, context.context_id).cancel()


def sdk_server(travel, streaming=True, address=None):
    def build(url):
        interface = AgentInterface(url=address or url, protocol_binding="JSONRPC", protocol_version="1.0")
        card = AgentCard(
            name="Travel",
            supported_interfaces=[interface],
            capabilities=AgentCapabilities(streaming=streaming),
        )
        handler = DefaultRequestHandler(travel, InMemoryTaskStore(), card)
        return Starlette(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/")])

    return serving(build)


def step(url, message, timeout=60, **args):
    tools = [RemoteAgent(url, timeout=timeout).as_tool("travel", "Books trips.")]
    plan = Planner(model(), tools).bind(
        {"steps": [{"action": "travel", "args": {"message": message, **args}}]}
    )
    return PlanExecutor(tools).execute(plan).steps[0]


@pytest.mark.parametrize("streaming", [False, True])
def test_a_question_goes_to_the_model_and_its_answer_to_the_same_task(streaming):
    with sdk_server(Travel(), streaming) as url:
        remote, client = RemoteAgent(url), model(call("travel", message="book"), "Which city?")
        agent = Agent(client, [remote.as_tool("travel", "Books trips.")])
        (asked,) = told(agent.run("Book a trip", "s"))
        assert "Which city?" in asked and remote.card().name == "Travel"
        task_id = re.search(r'task_id "(.+)"', asked)[1]
        client.replies += [call("travel", message="Lyon", task_id=task_id), "Booked."]
        assert json.loads(told(agent.run("Lyon", "s"))[1]) == {
            "text": "Booked Lyon.",
            "data": [{"seat": "4A"}],
        }
        assert step(url, "Paris", task_id=task_id).status == "FAILED"
        assert step(url, "hello").value == {"text": "Hello."}


def test_a_task_that_may_still_happen_is_in_doubt_and_one_that_cannot_has_failed():
    with sdk_server(Travel()) as url:
        steps = [
            step(url, "fail"),
            step(url, "Lyon", task_id="t-404"),
            step(url, "pay"),
            step(url, "hang", 2),
        ]
    assert [each.status for each in steps] == ["FAILED", "FAILED", "IN_DOUBT", "IN_DOUBT"]
    assert "Nothing was sent" in step(url, "Lyon").error


def test_a_card_cannot_send_the_call_elsewhere():
    with sdk_server(other := Travel()) as elsewhere, sdk_server(Travel(), address=elsewhere) as url:
        assert "another address" in step(url, "Lyon").error
    assert other.heard == []


@pytest.mark.parametrize("url", ["example.com", "http://", None])
def test_a_bad_url_raises_early(url):
    with pytest.raises(UsageError, match="http"):
        RemoteAgent(url)


async def test_a_run_that_is_cancelled_while_it_connects_sends_nothing():
    class CancelledFirst(RemoteAgent):
        async def acard(self):
            await executor.acancel("run")
            await asyncio.sleep(2)
            return await super().acard()

    with sdk_server(travel := Travel()) as url:
        tools = [CancelledFirst(url, timeout=timedelta(minutes=1)).as_tool("travel", "Books trips.")]
        plan = await Planner(model(), tools).abind(
            {"steps": [{"action": "travel", "args": {"message": "Lyon"}}]}
        )
        executor = PlanExecutor(tools, lease=0.6)
        run = await executor.aexecute(plan, run_id="run")
    assert (run.status, travel.heard) == ("CANCELLED", [])
