"""The "calls" style: a model makes its provider's own tool calls, and they become steps. None is run."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from argi_actions._json import DECODER, canonical, compact, to_data
from argi_actions.chat import Message, ToolCall, ToolSpec
from argi_actions.planning._catalog import describe_result
from argi_actions.planning._dialogue import Dialogue
from argi_actions.planning._templates import template
from argi_actions.plans import Plan
from argi_actions.plans._binding import BadDocument
from argi_actions.plans._revision import shown_document
from argi_actions.tools import Tool
from argi_actions.tools._parameter import Parameter
from argi_actions.tools._schema import Schema

#: The tool that takes a whole plan document, for what separate calls cannot say.
PLAN_TOOL = "argi_plan"

#: The tool that takes a program. It is offered in place of the plan tool where a program has actions to read.
PROGRAM_TOOL = "argi_program"

# What comes before a call that a server left in a reply's text.
_WRITTEN_CALL = re.compile(r'<tool_call>\s*+(?=[{<])|(?=\{\s*+"name"\s*+:\s*+"[\w.-]*+"\s*+,\s*+"arguments")')

_PROGRAM_PARAMETERS: Schema = {
    "type": "object",
    "properties": {"program": {"type": "string"}},
    "required": ["program"],
}
_PLAN_PARAMETERS: Schema = {
    "type": "object",
    "properties": {
        "steps": {"type": "array", "items": {"type": "object"}},
        "revises": {"type": "boolean"},
        "drop": {"type": "array", "items": {"type": "string"}},
    },
    "required": ["steps"],
}


def plan_tool() -> ToolSpec:
    return ToolSpec(PLAN_TOOL, template("plan_tool"), _PLAN_PARAMETERS)


def program_tool() -> ToolSpec:
    return ToolSpec(PROGRAM_TOOL, template("program_tool"), _PROGRAM_PARAMETERS)


def declares_results(tools: Sequence[Tool]) -> bool:
    """Whether one of these actions says what it returns, for another to take."""
    return len(tools) > 1 and any(tool.returns and tool.returns.get("type") != "null" for tool in tools)


def tool_spec(tool: Tool) -> ToolSpec:
    """An action as a provider's tool. The description says what a schema of parameters cannot."""
    lines = [tool.description, describe_result(tool)]
    lines += [f"Give {p.name} only as the user said it." for p in tool.params.values() if p.grounded]
    lines += [f"{compact(request)} => {compact(to_data(args))}" for request, args in tool.examples.items()]
    return ToolSpec(tool.name, "\n".join(filter(None, lines)), tool.parameters)


def decoded_arguments(given: Any) -> Any:
    """Arguments that may be JSON text, which some servers encode twice. Text that is not JSON stays text."""
    with suppress(ValueError, RecursionError):
        given = DECODER.decode(given.strip() or "{}") if isinstance(given, str) else given
        given = DECODER.decode(given) if isinstance(given, str) else given
    return {} if given is None else given


def arguments_of(call: ToolCall) -> dict[str, Any]:
    """Raises `BadDocument`, as cut-off or broken JSON is never repaired."""
    args = decoded_arguments(call.arguments)
    if not isinstance(args, dict):
        wanted = "valid JSON" if isinstance(args, str) else "a JSON object"
        raise BadDocument("unreadable", f"The reply has a call whose arguments are not {wanted}.")
    return args


def document_of(reply: Message, tools: Sequence[Tool], open_plans: Sequence[Plan]) -> dict[str, Any]:
    """The plan document that a reply's tool calls stand for. Raises `BadDocument`."""
    steps = [{"action": call.name, "args": arguments_of(call)} for call in reply.tool_calls]
    _refuse_other_calls(reply.content.rpartition("</think>")[2], steps)
    return {"message": reply.content.strip()} | document_of_calls(steps, tools, open_plans)


def document_of_calls(
    steps: list[dict[str, Any]], tools: Sequence[Tool], open_plans: Sequence[Plan]
) -> dict[str, Any]:
    """The plan document for calls, each as an `action` and its `args`. Raises `BadDocument`."""
    for step in steps:
        if step["action"] in (PLAN_TOOL, PROGRAM_TOOL):
            if len(steps) > 1:
                # Its steps may repeat the other calls, and its references may or may not count them.
                raise BadDocument(
                    "unreadable", f"The reply must call {step['action']} alone, with every step in it."
                )
            return dict(step["args"])
    if not open_plans:
        return {"steps": steps}
    if not any(continues(step, open_plans[0], tools) for step in steps):
        return {"steps": steps, "revises": False}
    return {"steps": list(_additions_marked(steps, open_plans[0], tools)), "revises": True}


def _refuse_other_calls(text: str, steps: list[dict[str, Any]]) -> None:
    """Raise `BadDocument` if the text holds a call that is not among the steps, which would be lost."""
    planned = [(step["action"], step["args"]) for step in steps]
    at = 0
    while opening := _WRITTEN_CALL.search(text, at):
        try:
            call, at = DECODER.raw_decode(text, opening.end())
        except (ValueError, RecursionError):
            call = None
        if not isinstance(call, dict) or (call.get("name"), written_arguments(call) or {}) not in planned:
            raise BadDocument("unreadable", "The reply has a call in its text. Send every step in one way.")


def written_arguments(call: dict[str, Any]) -> Any:
    return call.get("arguments", call.get("parameters"))


def continues(call: dict[str, Any], plan: Plan, tools: Sequence[Tool]) -> bool:
    """Whether a call is about the same thing as an open step, going by its action and its first argument.

    A bare call cannot say that it revises. "5 pears" corrects "3 pears", and "5 limes" does not.
    """
    return any(_continued(call, plan, tools))


def _subject_of(call: dict[str, Any], tools: Sequence[Tool]) -> Parameter | None:
    return next((p for tool in tools if tool.name == call["action"] for p in tool.params.values()), None)


def _continued(call: dict[str, Any], plan: Plan, tools: Sequence[Tool]) -> Iterator[str]:
    """The ids of the steps that a call may be about."""
    if (subject := _subject_of(call, tools)) is None:
        return
    args = call["args"]
    for step in plan.calls:
        if step.action == call["action"]:
            asked = [question.name for question in plan.pending_params if question.step_id == step.id]
            if subject.name not in args or subject.name not in step.args:
                if subject.required or asked:
                    yield step.id
            elif subject.name in asked or _is_correction(args, step.args, subject.name):
                yield step.id


def _is_correction(new: Mapping[str, object], old: Mapping[str, object], subject: str) -> bool:
    """A first argument may be shared, as a basket's id is. So new text with a second change is a new call."""
    changed = [name for name in new if name in old and _folded(new[name]) != _folded(old[name])]
    return subject not in changed and not (len(changed) > 1 and any(isinstance(new[n], str) for n in changed))


def _additions_marked(
    calls: list[dict[str, Any]], plan: Plan, tools: Sequence[Tool]
) -> Iterator[dict[str, Any]]:
    """Give a new id to each call that is about something new, so that it replaces no open step."""
    old = {step.id for step in plan.calls}
    spare = (f"s{n}" for n in itertools.count(len(calls) + 1) if f"s{n}" not in old)
    made: Counter[tuple[str, str]] = Counter()
    for position, call in enumerate(calls, 1):
        if (subject := _subject_of(call, tools)) and subject.name in call["args"]:
            about = call["action"], _folded(call["args"][subject.name])
            made[about] += 1
            if made[about] > len(list(_continued(call, plan, tools))):
                call = {**call, "id": next(spare) if f"s{position}" in old else f"s{position}"}
        yield call


def _folded(value: object) -> str:
    return canonical(value).casefold()


def history_as_calls(dialogue: Dialogue, offered: Collection[str]) -> Iterator[Message]:
    """A conversation keeps its plans as documents. A model imitates its history, so it is shown calls."""
    unrun = [[shown_document(step) for step in plan.calls] for plan in dialogue.open_plans]
    for number, message in enumerate(dialogue.history):
        document = document_in(message)
        if document is None:
            yield message
            continue
        steps, text = document.get("steps") or [], document.get("message") or ""
        if PROGRAM_TOOL in offered and document.get("program"):
            made = [(PROGRAM_TOOL, {"program": document["program"]})]
        elif all(step.keys() <= {"id", "action", "args"} and step.get("action") in offered for step in steps):
            made = [(step["action"], _without_questions(step.get("args") or {})) for step in steps]
        elif PLAN_TOOL in offered:
            made = [(PLAN_TOOL, {"steps": steps})]
        else:
            yield message
            continue
        # Nine letters and digits make an id that every provider takes.
        calls = [
            ToolCall(f"h{number:04}{at:04}", name, compact(args)) for at, (name, args) in enumerate(made)
        ]
        if calls:
            yield Message("assistant", tool_calls=tuple(calls))
            result = "Not run yet. To change it, make this call again." if steps in unrun else "Planned."
            yield from (Message("tool", result, tool_call_id=call.id) for call in calls)
        yield Message("assistant", text or "OK.")


def document_in(message: Message) -> dict[str, Any] | None:
    if message.role == "assistant" and message.content.startswith(('{"message":', '{"steps":')):
        with suppress(ValueError, RecursionError):
            document: dict[str, Any] = DECODER.decode(message.content)
            steps = document.get("steps", [])
            if isinstance(steps, list) and all(isinstance(step, dict) for step in steps):
                return document
    return None


def _without_questions(args: dict[str, Any]) -> dict[str, Any]:
    return {name: v for name, v in args.items() if not (isinstance(v, dict) and v.keys() == {"ask"})}
