"""Answering a program's `pick` and `pick_all`. Whoever picks can give only positions in the list."""

import functools
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from argi_actions._json import DECODER, compact
from argi_actions._sync import invoke
from argi_actions.chat import (
    ChatClient,
    ChatRequest,
    Message,
    OutputFormat,
    RequestRejected,
    Usage,
    open_model,
)
from argi_actions.errors import UsageError
from argi_actions.planning._model_calls import traced_reply, within
from argi_actions.planning._reading import without_reasoning
from argi_actions.planning._templates import template
from argi_actions.plans._binding import BadDocument

if TYPE_CHECKING:
    from argi_actions.programs._evaluator import Pick

#: A model, or `picker(criterion, items)`, sync or async, which gives an index or None.
Picker = ChatClient | Callable[[str, list[Any]], Any]

_NUMBERS = {"type": "array", "items": {"type": "integer"}}
_REPLY = {
    "type": "object",
    "properties": {"picks": {"type": "array", "items": _NUMBERS}},
    "required": ["picks"],
    "additionalProperties": False,
}


def open_picker(picker: str | Picker | None) -> Picker | None:
    opened = open_model(picker) if isinstance(picker, str) else picker
    if isinstance(opened, type) or not (opened is None or isinstance(opened, ChatClient) or callable(opened)):
        raise UsageError(
            "picker= is a chat model, or a function picker(criterion, items) that gives an index or None."
        )
    return opened


async def make_picks(picker: Picker, picks: Sequence["Pick"], spent: list[Usage]) -> list[list[int]]:
    """The positions chosen for each pick. A model gets them all in one call. Raises `ModelError` or `BadDocument`."""
    if isinstance(picker, ChatClient):
        chosen = await within(math.inf, _ask_model(picker, picks, spent))
    else:
        chosen = [await within(math.inf, _ask_function(picker, pick)) for pick in picks]
    if len(chosen) != len(picks) or not all(map(_is_valid, chosen, picks)):
        raise BadDocument("model_failed", "The program's pick got an answer that names no item of its list.")
    return [sorted(set(positions)) for positions in chosen]


def _is_valid(positions: object, pick: "Pick") -> bool:
    if not isinstance(positions, list) or (len(positions) > 1 and not pick.several):
        return False
    return all(type(at) is int and 0 <= at < len(pick.items) for at in positions)


async def _ask_function(picker: Callable[..., Any], pick: "Pick") -> list[Any]:
    async def ask(items: list[Any]) -> Any:
        return await invoke(functools.partial(picker, pick.criterion, items))

    if not pick.several:
        return [] if (index := await ask(list(pick.items))) is None else [index]
    # The function names at most one item, so it judges each alone.
    answers = [await ask([item]) for item in pick.items]
    return [
        at if type(each) is int and each == 0 else None for at, each in enumerate(answers) if each is not None
    ]


async def _ask_model(client: ChatClient, picks: Sequence["Pick"], spent: list[Usage]) -> list[Any]:
    tasks = [
        {
            "choose": "all" if pick.several else "one",
            "criterion": pick.criterion,
            "items": dict(enumerate(pick.items)),
        }
        for pick in picks
    ]
    messages = [Message("system", template("pick")), Message("user", "\n".join(map(compact, tasks)))]
    output = OutputFormat(_REPLY, "picks") if client.capabilities.json_schema else None
    try:
        response = await traced_reply(client, ChatRequest(messages, output=output))
    except RequestRejected:
        if output is None:
            raise
        response = await traced_reply(client, ChatRequest(messages))
    spent.append(response.usage)
    text = without_reasoning(response.message.content)
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        chosen = DECODER.raw_decode(text, text.index("{"))[0]["picks"]
        return [[] if each is None else [each] if type(each) is int else each for each in chosen]
    return []
