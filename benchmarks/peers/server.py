"""The one loopback model that every library talks to."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from argi_actions.chat import ToolCall
from argi_actions.planning._calls import PLAN_TOOL
from argi_actions.planning._templates import template
from argi_actions.testing import ProviderServer, Reply
from argi_actions.testing._server import ReceivedRequest
from benchmarks.peers import script
from benchmarks.peers.errands import ERRANDS, PICKED, Errand
from benchmarks.peers.script import Call

_SEARCHES = {
    "search_tools": {"queries": ["find product", "add to basket", "checkout"]},
    "tool_search": {"query": "find product, add to basket, checkout"},
}
_OUTFITTER_ID = re.compile(r"\b[A-Z]\d{4}\b")


class Server(ProviderServer):
    """Answers from the request alone. `written` counts the bytes of text and arguments in its replies."""

    _delay = 0.0
    written = 0

    def __init__(self) -> None:
        super().__init__(self._answer)

    @contextmanager
    def taking(self, seconds: float) -> Iterator[None]:
        self._delay = seconds
        try:
            yield
        finally:
            self._delay = 0.0

    def forget(self) -> None:
        self.requests.clear()
        self.written = 0

    def received(self) -> int:
        return sum(int(request.headers["content-length"]) for request in self.requests)

    def _answer(self, request: ReceivedRequest) -> Reply:
        reply = _reply(request.body)
        text, calls = (reply, []) if isinstance(reply, str) else ("" if reply else script.ANSWER, reply)
        tool_calls = [ToolCall(call.new_id(), call.name, json.dumps(call.args)) for call in calls]
        written = text + "".join(call.name + json.dumps(call.args) for call in calls)
        if unseen := [id for id in _OUTFITTER_ID.findall(written) if id not in str(request.body)]:
            raise LookupError(f"No real model could write this: the request does not hold {unseen}.")
        self.written += len(written.encode())
        return Reply(text, tool_calls, delay=self._delay)


def _reply(body: dict[str, Any]) -> str | list[Call]:
    """Text, or calls. No calls stand for the final answer."""
    tools = [tool["function"]["name"] for tool in body.get("tools") or ()]
    messages = body["messages"]
    system = str(messages[0]["content"])
    if template("pick") in system:
        return _pick(messages[-1]["content"])
    if template("program") in system:
        return f"```python\n{ERRANDS[_turn(messages)[0]].program}\n```"
    if not tools:
        return []
    request, since = _turn(messages)
    if request in ERRANDS:
        return _errand(ERRANDS[request], body, "run_code" in tools, since)
    if tools == ["Plan"]:
        return [Call("Plan", json.loads(script.plan(request)))]
    calls = script.CALLS[request]
    in_code = "run_code" in tools and not any(call.name in tools for call in calls)
    offered = re.findall(r"def (\w+)\(", str(body)) if in_code else tools
    if unseen := [call.name for call in calls if call.name not in offered]:
        if not since and (search := next((name for name in _SEARCHES if name in tools), None)):
            return [Call(search, _SEARCHES[search])]
        raise LookupError(f"No real model could do this: the request does not offer {unseen}.")
    if template("calls") in system:
        return [Call(PLAN_TOOL, {"steps": script.steps(request)})] if calls and PLAN_TOOL in tools else calls
    results = _results(since)
    if in_code:
        return [] if results else script.run_code(request, "final_result" in offered)
    return script.next_calls(results[-1] if results else request)


def _errand(errand: Errand, body: dict[str, Any], in_code: bool, since: list[dict[str, Any]]) -> list[Call]:
    replies = errand.batches
    if in_code:
        *first, last = errand.snippets
        ending = "final_result(response=told)" if "def final_result(" in str(body) else "told"
        replies = [[Call("run_code", {"code": code})] for code in (*first, f"{last}\n{ending}")]
    made = sum(message["role"] == "assistant" for message in since)
    return replies[made] if made < len(replies) else []


def _pick(tasks: str) -> str:
    items = json.loads(tasks)["items"]
    return json.dumps({"picks": [[int(number) for number, item in items.items() if item["name"] == PICKED]]})


def _turn(messages: list[dict[str, Any]]) -> tuple[str, list[dict[str, Any]]]:
    """The last scripted request, and the replies and results since. Some libraries add notes of their own."""
    for index, message in reversed(list(enumerate(messages))):
        text = str(message["content"]) if message["role"] == "user" else ""
        last = max([*script.CALLS, *ERRANDS], key=text.rfind)
        if last in text:
            return last, [later for later in messages[index:] if later["role"] in ("assistant", "tool")]
    raise LookupError("The messages hold no scripted request.")


def _results(messages: list[dict[str, Any]]) -> list[str]:
    """What the tools gave, but for a search for tools."""
    calls = [call for message in messages for call in message.get("tool_calls") or ()]
    searches = {call["id"] for call in calls if call["function"]["name"] in _SEARCHES}
    return [str(m["content"]) for m in messages if m["role"] == "tool" and m["tool_call_id"] not in searches]
