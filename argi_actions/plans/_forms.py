"""How forms are spelled in JSON, and how a path leads into data. `tree.py` gives the forms their meaning.

Only objects are forms. Strings are never scanned, and neither are results.
"""

from typing import Any

from argi_actions._text import quoted
from argi_actions.tools._coerce import Path

REFERENCES = ("from_step", "from_item", "from_result")


class Unresolvable(Exception):
    """A form cannot be given a value. The message is safe to show."""


def form_of(value: object) -> str | None:
    """Which form this is, if any. `{"bid": 1, "ask": 2}` and `{"join": "inner"}` are plain data."""
    if not isinstance(value, dict):
        return None
    for name in REFERENCES:
        if name in value:
            return name
    if len(value) == 1:
        ((name, inner),) = value.items()
        if (
            name == "literal"
            or (name, type(inner)) == ("ask", str)
            or (name == "join" and isinstance(inner, list))
        ):
            return str(name)
    return None


def escape(data: object) -> Any:
    """Plain data, made safe to stand in an argument."""
    if isinstance(data, dict):
        return {"literal": data} if form_of(data) else {key: escape(member) for key, member in data.items()}
    return [escape(member) for member in data] if isinstance(data, list) else data


def index_of(key: str | int) -> int | None:
    if isinstance(key, int):
        return key
    return int(key) if key.isascii() and key.removeprefix("-").isdigit() and len(key) < 10 else None


def locate(data: object, path: Path, label: str) -> tuple[object, Path]:
    """The value at `path`, and that path with its keys as the data has them."""
    exact: list[str | int] = []
    for key in path:
        index = index_of(key)
        if isinstance(data, dict) and str(key) in data:
            exact.append(str(key))
            data = data[str(key)]
        elif isinstance(data, list) and index is not None and -len(data) <= index < len(data):
            exact.append(index % len(data))
            data = data[index]
        else:
            has = f" It has {len(data)} items." if isinstance(data, list) else ""
            raise Unresolvable(f"{label} has nothing at {quoted('.'.join(map(str, [*exact, key])))}.{has}")
    return data, tuple(exact)


def put_at(container: Any, path: Path, value: object) -> None:
    for key in path[:-1]:
        container = container[key]
    container[path[-1]] = value
