"""How a value is written in a path, a query, a header, a cookie or a body."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from urllib.parse import quote, unquote

from argi_actions._json import compact

#: The styles of each place. The first is the default.
STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}
HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
HEADER_VALUE = re.compile(r"(?:[!-~](?:[ -~]*[!-~])?)?")
_NOT_IN_A_COOKIE = re.compile(r'[^!-~]|[";\\]')
_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|"}


class Unsendable(Exception):
    """A value would not arrive as it was given. The message goes after the value's name, and never quotes it."""


@dataclass(frozen=True, slots=True)
class Slot:
    """Where one value goes. `place` is a key of `STYLES`, "field" for a member of the body, or "body"."""

    name: str
    place: str
    style: str = "form"
    explode: bool = True
    as_json: bool = False
    allows_slash: bool = False

    def text(self, value: Any) -> str:
        """The value for a path or a header."""
        value = json_text(value) if self.as_json else value
        if self.place == "path":
            return self._segment(value)
        if any("," in part for part in _parts(value)) and isinstance(value, list | dict):
            raise Unsendable("must have no comma in an item")
        text = ",".join(self._items(value, escaped=False))
        if not HEADER_VALUE.fullmatch(text):
            raise Unsendable("must be one line of ASCII text, with no space at either end")
        return text

    def pairs(self, value: Any) -> list[tuple[str, str]]:
        """The names and values for a query, a cookie or a form. Only a cookie's values are not escaped."""
        value = json_text(value) if self.as_json else value
        if self.style == "deepObject":
            return [(name, _escape(text)) for name, text in _nested(self.name, value)]
        is_cookie = self.place == "cookie"
        if is_cookie and any(map(_NOT_IN_A_COOKIE.search, _parts(value))):
            raise Unsendable("must be ASCII text with no space, quote, semicolon or backslash")
        escape: Callable[[str], str] = str if is_cookie else _escape
        if self.explode and isinstance(value, list | dict):
            if not value:
                raise Unsendable("must not be empty, as the API would take that for no value at all")
            members = value.items() if isinstance(value, dict) else [(self.name, value)]
            if is_cookie and not all(HEADER_NAME.fullmatch(name) for name, _ in members):
                raise Unsendable("must have only keys that can name a cookie")
            return [
                (name, escape(_scalar(item)))
                for name, member in members
                for item in (member if isinstance(member, list) else [member])
                if item is not None or isinstance(member, list)
            ]
        delimiter = _DELIMITERS.get(self.style, ",")
        if isinstance(value, list | dict) and any(delimiter in part for part in _parts(value)):
            raise Unsendable(f"must have no {delimiter!r} in an item, as that separates the items")
        return [(self.name, quote(delimiter, safe=",").join(map(escape, _parts(value))))]

    def _items(self, value: Any, *, escaped: bool) -> list[str]:
        parts = [_escape(part) if escaped else part for part in _parts(value)]
        if self.explode and isinstance(value, dict):
            return [f"{key}={member}" for key, member in zip(parts[::2], parts[1::2], strict=True)]
        return parts

    def _segment(self, value: Any) -> str:
        items, name = self._items(value, escaped=True), _escape(self.name)
        if self.style == "matrix" and self.explode:
            text = "".join(f";{item}" if isinstance(value, dict) else f";{name}={item}" for item in items)
        elif self.style == "label":
            text = "." + ("." if self.explode else ",").join(items)
        else:
            text = (f";{name}=" if self.style == "matrix" else "") + ",".join(items)
        # Many servers, FastAPI among them, decode %2F before they choose the route.
        segments = re.split(r"[/\\]", unquote(text))
        if len(segments) > 1 and not self.allows_slash:
            raise Unsendable("must have no slash, as it is one segment of a path")
        if not any(items) or any(segment.partition(";")[0] in (".", "..") for segment in segments):
            raise Unsendable('must not be empty, "." or "..", as it is one segment of a path')
        return text


def json_text(value: Any) -> str:
    """JSON in which a `Decimal` is a number, with all of its digits."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{compact(str(key))}:{json_text(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(json_text, value))}]"
    return str(value) if isinstance(value, Decimal) else compact(value)


def joined(pairs: list[tuple[str, str]]) -> str:
    """A query string or a form, from pairs whose values are escaped."""
    return "&".join(f"{_escape(name)}={value}" for name, value in pairs)


def _escape(text: str) -> str:
    return quote(text, safe="")


def _scalar(value: Any) -> str:
    if value is None or isinstance(value, list | dict):
        raise Unsendable("must hold only text, numbers, true and false, as its style can carry no more")
    if isinstance(value, float | Decimal):
        return format(Decimal(str(value)), "f")
    return value if isinstance(value, str) else compact(value)


def _parts(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = [part for pair in value.items() if pair[1] is not None for part in pair]
    return [_scalar(part) for part in (value if isinstance(value, list) else [value])]


def _nested(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and any("[" in key or "]" in key for key in value):
        raise Unsendable("must have no square bracket in a key")
    if isinstance(value, list | dict):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _nested(f"{name}[{key}]", member)
    elif value is not None:
        yield name, _scalar(value)
