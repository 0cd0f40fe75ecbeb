"""Finding the plan in a model's reply. Nothing is repaired: cut-off JSON is refused."""

import itertools
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from argi_actions._json import DECODER, canonical
from argi_actions.chat import ToolCall
from argi_actions.planning._calls import arguments_of, document_of_calls, written_arguments
from argi_actions.plans import Limits, Plan
from argi_actions.plans._binding import BadDocument
from argi_actions.programs._names import python_name
from argi_actions.tools import Tool

_PLAN_WORDS = "message|steps|revises|drop|look_up|program|id|action|args"
# An object's opening (a plan's even with its keys badly quoted), or a tag around reasoning.
_LANDMARK = re.compile(
    rf"""\{{\s*+(?="|\Z|'?(?:{_PLAN_WORDS})'?\s*+:)|<(/?)(think|thinking|thought|reasoning)>"""
)
_PLAN_OPENING = re.compile(rf"""\{{\s*+["']?(?:{_PLAN_WORDS})\b""")
_PLAN_KEY = re.compile(r'"(?:steps|action)"\s*:')
_UNFINISHED_TOKEN = re.compile(r'[\w.+\\"-]{0,12}\s*\Z')
_REASONING = re.compile(r"\A.*</(?:think|thinking|thought|reasoning)>", re.DOTALL)
_NOT_PROSE = re.compile(r"""\A(?:[\[{]|```|(?:null)?\Z)|<tool_call>|["'](?:action|steps|arguments)["']\s*:""")
_BETWEEN_CALLS = re.compile(r"(?>(?:\s|</?tool_call>|```(?:json)?)*)")
_FENCE = re.compile(r"^[ \t]*+```[ \t]*+(\w*+)[ \t\r]*+$|(?<=\S)[ \t]?```(python)[ \t\r]*+$", re.MULTILINE)
_CODE_OPENING = re.compile(
    r"(?>(?:\s|#.*+)*)"
    r"(?:\w++(?>(?:, ?\w++)*) ?= ?\S|[\w.]++\(|(?:for|if|while|def) .*:\s*$|(?:from \S+ )?import \w+$)",
    re.MULTILINE,
)
_CALLED = re.compile(r"\b(\w++)\(")
_CALL_KEYS = ({"name", "arguments"}, {"name", "parameters"})
_NO_PLAN = 'The reply holds no JSON object with a "steps" list.'
# Each failure costs a pass over the text, so their number is bounded.
_MOST_BROKEN_OBJECTS = 64


class PlainWords(BadDocument):
    """The reply is prose, and no attempt at a plan. From a model that could call tools, it is an answer."""

    def __init__(self, words: str) -> None:
        super().__init__("unreadable", _NO_PLAN)
        self.words = words


def without_reasoning(text: str) -> str:
    return _REASONING.sub("", text).strip()


def read_reply(
    text: str,
    limits: Limits,
    actions: Iterable[str] = (),
    *,
    expects_program: bool = False,
    tools: Sequence[Tool] = (),
    open_plans: Sequence[Plan] = (),
) -> dict[str, Any]:
    """The one plan document in a reply. Raises `BadDocument`.

    Unless a program is expected, Python counts as one only if it calls `say` or one of the `actions`.
    `tools` and `open_plans` decide what tool calls in the text revise.
    """
    if len(text) > limits.reply_bytes or len(text.encode(errors="replace")) > limits.reply_bytes:
        raise BadDocument("too_large", f"The reply is larger than the limit of {limits.reply_bytes:,} bytes.")
    text = text.strip().removeprefix("\ufeff")
    if text.startswith('"'):
        with suppress(ValueError):
            text = DECODER.decode(text)
    if not text:
        raise BadDocument("unreadable", "The reply is empty.")
    if (program := _program_in(text)) and (
        expects_program or {"say", "revise", *map(python_name, actions)} & set(_CALLED.findall(program))
    ):
        return {"program": program}
    try:
        if written := _written_calls(text):
            return document_of_calls(written, tools, open_plans)
        return _the_plan(_objects_in(text), text)
    except RecursionError:
        raise BadDocument(
            "too_large", f"The reply nests deeper than the limit of {limits.nesting} levels."
        ) from None


def _program_in(text: str) -> str | None:
    """The Python of a reply: its one fenced block, or all of a reply that begins as code does."""
    if text.startswith("{"):
        return None
    text = without_reasoning(text)
    if text.startswith("<think"):
        return None
    if _CODE_OPENING.match(text) and not _FENCE.search(text):
        return text
    fences, blocks = list(_FENCE.finditer(text)), set()
    for opening, closing in itertools.zip_longest(fences[::2], fences[1::2]):
        language = (opening[1] or opening[2] or "").lower()
        body = text[opening.end() : closing.start() if closing else None].strip("\r\n")
        if language in ("python", "py", "python3") or (not language and _CODE_OPENING.match(body)):
            if closing is None and not body.endswith("```"):
                raise BadDocument("truncated", "The reply is truncated: its code block has no end.")
            blocks.add(body.removesuffix("```").rstrip())
    if len(blocks) > 1:
        raise BadDocument("unreadable", "The reply holds two different programs. Send only one.")
    return blocks.pop() if blocks else None


def _written_calls(text: str) -> list[dict[str, Any]] | None:
    """The steps of a reply that is nothing but tool calls, which the server failed to take out of the text."""
    if '"name"' not in text:
        return None
    text, at = text if text.startswith(("{", "[", "<tool")) else _REASONING.sub("", text), 0
    found: list[Any] = []
    while (at := _BETWEEN_CALLS.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, at = DECODER.raw_decode(text, at)
        except ValueError:
            return None
        found += value if isinstance(value, list) else [value]
    if not found or not all(isinstance(call, dict) and call.keys() in _CALL_KEYS for call in found):
        return None
    return [_step_of(call) for call in found]


def _step_of(call: dict[str, Any]) -> dict[str, Any]:
    name, args = call["name"], written_arguments(call)
    if not isinstance(args, dict):
        args = arguments_of(
            ToolCall("written", str(name), args if isinstance(args, str) else json.dumps(args))
        )
    return {"action": name, "args": args}


def _the_plan(objects: list[dict[str, Any]], text: str) -> dict[str, Any]:
    plans = [found for found in objects if found.keys() & {"steps", "look_up", "program"}]
    plans = plans or [found for found in objects if found and found.keys() <= {"message", "revises", "drop"}]
    if not plans:
        words = without_reasoning(text)
        raise PlainWords(words) if not _NOT_PROSE.search(words) else BadDocument("unreadable", _NO_PLAN)
    if len(objects) == 1:
        return plans[0]
    # Compared as text, since Python takes true for 1.
    if len({canonical({**plan, "message": ""}) for plan in plans}) > 1:
        raise BadDocument("unreadable", "The reply holds two different plans. Send only one.")
    # A brace that closes too early leaves a valid plan, with its last steps lying outside it.
    steps = plans[0].get("steps")
    inside = set(map(canonical, steps)) if isinstance(steps, list) else set()
    outside = [found for found in objects if "action" in found and "steps" not in found]
    outside += [_step_of(found) for found in objects if found.keys() in _CALL_KEYS]
    if any(canonical(step) not in inside for step in outside):
        raise BadDocument("unreadable", 'The reply holds a step outside its "steps" list.')
    return plans[0]


def _objects_in(text: str) -> list[dict[str, Any]]:
    """The outermost JSON objects, apart from those in a reasoning block."""
    objects: list[dict[str, Any]] = []
    fault: BadDocument | None = None
    at = broken = 0
    while landmark := _LANDMARK.search(text, at):
        at = landmark.end()
        if landmark[1] == "/":
            # Some servers leave out the opening tag, so all that came before was reasoning.
            objects, fault = [], None
        elif landmark[2]:
            at = text.find(f"</{landmark[2]}>", at)
            if at < 0:
                raise BadDocument("truncated", "The reply is truncated: it ends inside its reasoning.")
            at += len(landmark[2]) + 3
        else:
            start = landmark.start()
            try:
                found, at = DECODER.raw_decode(text, start)
                objects.append(found)
            except json.JSONDecodeError as error:
                if error.msg.startswith("Unterminated") or _UNFINISHED_TOKEN.match(text, error.pos):
                    raise BadDocument("truncated", "The reply is truncated: its JSON is cut off.") from None
                at, broken = max(at, error.pos), broken + 1
                # What follows a broken plan may be a piece of it, and must not pass for the whole.
                if _PLAN_OPENING.match(text, start) or _PLAN_KEY.search(text, start, at):
                    fault = fault or BadDocument("unreadable", f"The reply is not valid JSON: {error}.")
                if broken > _MOST_BROKEN_OBJECTS:
                    raise fault or BadDocument("unreadable", "The reply is not valid JSON.") from None
            except ValueError as error:
                raise BadDocument("unreadable", f"The reply is not valid JSON: {str(error)[:80]}.") from None
    if fault:
        raise fault
    return objects
