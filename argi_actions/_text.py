"""Values as text for a message, a terminal or a prompt."""

import json
from typing import Any

from argi_actions._json import compact

_LONGEST_RESULT = 20_000


def printable(text: str) -> str:
    """`text` with control and direction characters written out, so that it cannot forge a line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\xa0\u200c\u200d" else ascii(c)[1:-1] for c in text)


def quoted(value: Any, limit: int | None = 80) -> str:
    """A JSON value for a message, on one line, and cut to `limit` characters."""
    text = json.dumps(value, ensure_ascii=False, default=lambda _: "...")
    return printable(text if limit is None else shorten(text, limit))


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 3]}..."


def result_for_model(data: Any) -> str:
    """A result as JSON text. One that is too long is cut, and says so."""
    text = compact(data)
    if len(text) <= _LONGEST_RESULT:
        return text
    return f"{text[:_LONGEST_RESULT]}\n[cut: {len(text) - _LONGEST_RESULT:,} more characters]"


def in_words(status: str) -> str:
    """`IN_DOUBT` as "in doubt"."""
    return status.lower().replace("_", " ")
