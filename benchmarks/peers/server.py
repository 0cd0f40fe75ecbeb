"""The one loopback model that every library talks to."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from argi_actions.chat import ToolCall
from argi_actions.planning._calls import PLAN_TOOL
from argi_actions.planning._templates import template
from argi_actions.testing import ProviderServer, Reply
from argi_actions.testing._server import ReceivedRequest
from benchmarks.peers import script


class Server(ProviderServer):
    """Answers from the request alone, with no state between calls."""

    _delay = 0.0

    def __init__(self) -> None:
        super().__init__(self._answer)

    @contextmanager
    def taking(self, seconds: float) -> Iterator[None]:
        self._delay = seconds
        try:
            yield
        finally:
            self._delay = 0.0

    def _answer(self, request: ReceivedRequest) -> Reply:
        text, calls = _reply(request.body)
        tool_calls = [ToolCall(call.new_id(), call.name, json.dumps(call.args)) for call in calls]
        return Reply(text, tool_calls, delay=self._delay)


def _reply(body: dict[str, Any]) -> tuple[str, list[script.Call]]:
    tools = [tool["function"]["name"] for tool in body.get("tools") or ()]
    latest = _latest(body["messages"])
    if tools == ["Plan"]:
        return "", [script.Call("Plan", json.loads(script.plan(latest)))]
    if template("calls") in str(body["messages"][0]["content"]):
        calls = script.CALLS[latest]
        if unseen := [call.name for call in calls if call.name not in tools]:
            raise LookupError(f"No real model could plan this: the request does not offer {unseen}.")
        if calls and PLAN_TOOL in tools:
            calls = [script.Call(PLAN_TOOL, {"steps": json.loads(script.plan(latest))["steps"]})]
    else:
        calls = script.next_calls(latest) if tools else []
    return "" if calls else script.ANSWER, calls


def _latest(messages: list[dict[str, Any]]) -> str:
    """The last tool result or request. Some libraries add notes of their own after it."""
    for message in reversed(messages):
        if message["role"] == "tool":
            return str(message["content"])
        if message["role"] == "user" and (request := script.request_in(str(message["content"]))):
            return request
    raise LookupError("The messages hold no scripted request.")
