"""Masking the sensitive values of an agent's earlier requests. Within one request, the model may need them."""

import dataclasses
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from argi_actions._json import DECODER, compact
from argi_actions.agents._session import Session
from argi_actions.chat import Message, ToolCall
from argi_actions.plans._sensitive import literals, masker_for
from argi_actions.tools import ToolRegistry
from argi_actions.tools._masking import Masker


def mask_earlier_requests(session: Session, tools: ToolRegistry) -> None:
    """Call it when the last message is a new request."""
    *earlier, latest = session.messages
    values = list(masker_for(session.open_plan.steps).values) if session.open_plan else []
    for name, args in (call for message in earlier for call in _calls_in(message)):
        if (tool := tools.get(name)) and isinstance(args, dict):
            values += literals([args.get(each) for each in tool.sensitive])
    if masker := Masker(values):
        session.messages = [*(_masked(message, masker) for message in earlier), latest]


def _calls_in(message: Message) -> Iterator[tuple[str, Any]]:
    """A model's tool calls, or the steps of a planner's document."""
    for call in message.tool_calls:
        with suppress(ValueError, RecursionError):
            yield call.name, DECODER.decode(call.arguments)
    if message.role == "assistant" and message.content.startswith('{"steps"'):
        with suppress(ValueError, RecursionError, LookupError, TypeError):
            yield from ((str(s["action"]), s["args"]) for s in DECODER.decode(message.content)["steps"])


def _masked(message: Message, masker: Masker) -> Message:
    masked = dataclasses.replace(
        message,
        content=masker.text(message.content),
        reasoning=masker.text(message.reasoning),
        tool_calls=tuple(_masked_call(call, masker) for call in message.tool_calls),
    )
    # What a provider wants back may hold the values too.
    return message if masked == message else dataclasses.replace(masked, replay=None)


def _masked_call(call: ToolCall, masker: Masker) -> ToolCall:
    try:
        args = DECODER.decode(call.arguments)
    except (ValueError, RecursionError):
        return dataclasses.replace(call, arguments=masker.text(call.arguments))
    masked = masker.data(args)
    return call if masked == args else dataclasses.replace(call, arguments=compact(masked))
