"""What makes two model calls the same one, for a recording.

A recording must fail when the app changes what a model is told, and outlast a change in the library's own
wording or in the date. So a planner's request is known by the app's part of it alone.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict

from argi_actions._json import compact, to_data
from argi_actions.chat import ChatRequest, Message
from argi_actions.chat._files import digest_of
from argi_actions.planning._chat_drafter import PlanningRequest

_TODAY = re.compile(
    r"(?:\n\n|(?<=\]\n))Today is \w+, \d{4}-\d\d-\d\d\.(?: The user's time is .*)?$", re.MULTILINE
)
_TOOL_SEARCH = re.compile(r"\ntool_search\(query: string, .*(?:\n  .*)*")
_CORRECTION = "[user]\nThat reply could not be used:\n"
_OUR_COMPLAINT = re.compile(
    r"- (?:[\w-]+(?: \(\S+\))?: |The reply |The plan |The program|No (?:tool|look-up) can )"
)

# Format 1 kept a planner's whole prompt. These are the library's paragraphs in it, and what stands for each.
_FORMAT_1_OPENING = "[system]\nTurn the user's request into one plan, using only the actions listed. You run"
_FORMAT_1_WORDING = {
    re.compile(rf"{first}.*?{last}{gap}", re.DOTALL): stand_in
    for first, last, gap, stand_in in [
        ("Turn the user's request into one plan", 'gt, ge with "to"', "\n{0,2}", ""),
        ("Before you plan, you may read with", r"They are not steps\.", "", "Look-ups:"),
        ("The app has more actions than are listed", r"that nothing fits\.", "\n{0,2}", ""),
        ('The data below holds "open_plans"', r"Take no value from an open plan\.", "\n{0,2}", ""),
        ("The data below holds results", r'"path": "1\.id"\}\.', "\n{0,2}", ""),
        ('In this reply, write "args"', r'and "" for none\.', "", ""),
    ]
}
_PLANNING_SETTINGS = ("max_tokens", "temperature", "options", "style")


def texts_of(request: ChatRequest) -> tuple[list[str], dict[str, object]]:
    """Each message of a request as text, and its other settings."""
    settings: dict[str, object] = {
        "max_tokens": request.max_tokens,
        "temperature": request.temperature,
        "options": request.options,
    }
    if isinstance(request, PlanningRequest) and request.briefing:
        messages = [*request.briefing.prompt(None).messages, *request.later]
        style = {"style": request.chosen_style} if request.chosen_style else {}
        return _planning_texts(list(map(_text, messages))), settings | style
    settings |= {
        "tools": [asdict(tool) for tool in request.tools],
        "tool_choice": request.tool_choice,
        "output": request.output and asdict(request.output),
    }
    return _without_date(list(map(_text, request.messages))), settings


def settings_text(settings: object) -> str:
    return json.dumps(settings, sort_keys=True, default=to_data, separators=(",", ":"))


def from_format_1(parts: Sequence[str]) -> list[str]:
    """The parts of a recorded request, as they are recorded today."""
    *texts, settings = parts
    if not texts or not texts[0].startswith(_FORMAT_1_OPENING):
        return list(parts)
    for at, text in enumerate(texts):
        if text.startswith("[system]\n"):
            for paragraph, stand_in in _FORMAT_1_WORDING.items():
                text = paragraph.sub(stand_in, text, 1)
            texts[at] = text
    kept = {name: value for name, value in json.loads(settings).items() if name in _PLANNING_SETTINGS}
    return [*_planning_texts(texts), settings_text(kept)]


def _text(message: Message) -> str:
    calls = [f"calls {call.name}({call.arguments})" for call in message.tool_calls]
    files = [f"attaches {file.media_type} with the digest {digest_of(file)[:24]}" for file in message.files]
    return "\n".join([f"[{message.role}]", message.content, *files, *calls])


def _without_date(texts: Sequence[str]) -> list[str]:
    undated = [(text, _TODAY.sub("", text) if text.startswith("[system]") else text) for text in texts]
    return [new for old, new in undated if new == old or new.strip() != "[system]"]


def _planning_texts(texts: Sequence[str]) -> list[str]:
    return [kept for text in texts if (kept := _apps_part(text)) != "[system]"]


def _apps_part(text: str) -> str:
    if text.startswith("[system]"):
        return _TOOL_SEARCH.sub("", text).rstrip()
    if text.startswith(_CORRECTION):
        # What is left are the objections and hints of the app's own functions.
        lines = text.rpartition("\n\n")[0].removeprefix(_CORRECTION).split("\n")
        return _CORRECTION + "\n".join(line for line in lines if not _OUR_COMPLAINT.match(line))
    if text.startswith('[assistant]\n{"message":'):
        # A conversation's history holds the library's own replies beside the steps.
        with suppress(ValueError):
            return "[assistant]\n" + compact(json.loads(text.partition("\n")[2]).get("steps", []))
    return text
