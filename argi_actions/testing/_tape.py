"""A recording's file. It is JSON Lines and only grows, so a run that is cut short keeps what it paid for.

The first line names the format and the model. Each other line is a `part` of a prompt, kept once however
many requests have it, or a `request` (its parts' ids) with its `reply` or `rejected`. Format 1 kept a planner's
whole prompt, and format 2 keeps only the app's part of it.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from argi_actions.chat import (
    Capabilities,
    ChatRequest,
    ChatResponse,
    FinishReason,
    Message,
    RequestRejected,
    ToolCall,
    Usage,
)
from argi_actions.errors import SECRET_SHAPES, FormatError
from argi_actions.testing._identity import from_format_1, settings_text, texts_of

FORMAT = 2
# A secret's shape is looked for between quotes, so that hiding it leaves JSON text whole.
_STRETCH = re.compile(r'\\[nrt]|[^"\\]+')
_MARKER = re.compile(r"<secret-[\w-]+>")

Key = tuple[str, ...]


class Mask:
    """Swaps one exchange's secrets for numbered markers. A reply that quotes its request gets them back."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._given: dict[str, str] = {}
        self._found: dict[str, str] = {}
        for number, secret in enumerate(filter(None, secrets), 1):
            self._given[json.dumps(secret)[1:-1]] = f"<secret-given-{number}-in-json>"
            self._given[secret] = f"<secret-given-{number}>"

    def hide(self, value: Any) -> Any:
        return _each_text(value, self._hide)

    def restore(self, value: Any) -> Any:
        secrets = {marker: secret for secret, marker in (self._given | self._found).items()}
        return _each_text(value, lambda text: _MARKER.sub(lambda m: secrets.get(m[0], m[0]), text))

    def _hide(self, text: str) -> str:
        if self._given:
            longest_first = sorted(self._given, key=len, reverse=True)
            text = re.sub("|".join(map(re.escape, longest_first)), lambda m: self._given[m[0]], text)
        return _STRETCH.sub(lambda stretch: SECRET_SHAPES.sub(self._marker, stretch[0]), text)

    def _marker(self, shape: re.Match[str]) -> str:
        return self._found.setdefault(self.restore(shape[0]), f"<secret-{len(self._found) + 1}>")


def blanked(value: Any, secrets: Iterable[str]) -> Any:
    pattern = "|".join(map(re.escape, secrets))
    return _each_text(value, lambda text: re.sub(pattern, "***", text)) if pattern else value


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, Mapping):
        return {key: _each_text(member, change) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [_each_text(member, change) for member in value]
    return change(value) if isinstance(value, str) else value


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def parts_of(request: ChatRequest, mask: Mask) -> list[str]:
    """All that a request is known by, as text: each message, and last its settings."""
    texts, settings = texts_of(request)
    parts = [mask.hide(text) for text in texts]
    # Options go to the provider as they are, and may hold headers.
    settings["options"] = digest(json.dumps(mask.hide(settings["options"]), sort_keys=True, default=repr))
    return [*parts, settings_text(mask.hide(settings))]


def stored(outcome: ChatResponse | RequestRejected) -> dict[str, Any]:
    if isinstance(outcome, RequestRejected):
        return {"rejected": str(outcome), "status": outcome.status}
    message = {name: value for name, value in asdict(outcome.message).items() if name != "files"}
    reply = {"message": message, "finish_reason": outcome.finish_reason.value}
    return {"reply": {**reply, "usage": asdict(outcome.usage)}}


def revived(entry: Mapping[str, Any]) -> ChatResponse | RequestRejected:
    if "rejected" in entry:
        return RequestRejected(entry["rejected"], status=entry["status"])
    reply, message = entry["reply"], entry["reply"]["message"]
    calls = tuple(ToolCall(**call) for call in message["tool_calls"])
    return ChatResponse(
        Message(**{**message, "tool_calls": calls, "found_tools": tuple(message["found_tools"])}),
        FinishReason(reply["finish_reason"]),
        Usage(**reply["usage"]),
    )


class Tape:
    """`model` is None until there is a file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.model: str | None = None
        self.format = FORMAT
        self.name = "recorded"
        self._header: dict[str, Any] = {}
        self.capabilities = Capabilities()
        self.parts: dict[str, str] = {}
        self._converted: dict[str, str] = {}
        self.entries: dict[Key, list[dict[str, Any]]] = {}
        lines = path.read_bytes().splitlines() if path.exists() else []
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    self._take(json.loads(line))
            except FormatError:
                raise
            except (ValueError, LookupError, TypeError, RecursionError) as error:
                raise FormatError(
                    f"{path}, line {number}, is not part of a recording ({type(error).__name__}: {error}). "
                    "Remove the line, or record to a new file."
                ) from None

    def text(self, part: str) -> str:
        return self.parts[part] if part in self.parts else self._converted[part]

    def start(self, model: str, name: str, capabilities: Capabilities) -> None:
        """Note whose replies these are. The file is made with the first of them."""
        self._header = {"format": FORMAT, "model": model, "name": name, "capabilities": asdict(capabilities)}
        self.name, self.capabilities = name, capabilities

    def add(self, parts: Mapping[str, str], entry: dict[str, Any]) -> None:
        rows = [self._header] if self.model is None else []
        rows += [{"part": key, "text": text} for key, text in parts.items() if key not in self.parts]
        rows.append(entry)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b") as file:
            # An editor may have taken the last line break away.
            file.seek(max(file.tell() - 1, 0))
            gap = "" if file.read(1) in (b"", b"\n") else "\n"
            file.write((gap + "".join(f"{json.dumps(row)}\n" for row in rows)).encode())
        for row in rows:
            self._take(row)

    def _take(self, row: dict[str, Any]) -> None:
        if self.model is None or "format" in row:
            if row["format"] not in (1, FORMAT):
                raise FormatError(
                    f"{self.path} has format {row['format']}, and this release reads up to {FORMAT}. "
                    "Upgrade argi-actions."
                )
            self.format, self.model, self.name = row["format"], row["model"], row["name"]
            self.capabilities = Capabilities(**row["capabilities"])
        elif "part" in row:
            self.parts[row["part"]] = row["text"]
        else:
            revived(row)
            if lost := [key for key in row["request"] if key not in self.parts]:
                raise LookupError(f"there is no part {lost[0]}")
            texts = [self.parts[key] for key in row["request"]]
            if self.format == 1 and (today := from_format_1(texts)) != texts:
                self._converted |= {digest(text): text for text in today}
                row["request"] = list(map(digest, today))
            self.entries.setdefault(tuple(row["request"]), []).append(row)
