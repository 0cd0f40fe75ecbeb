"""The forms that may stand in an argument, and what they mean once results are known.

Only objects are forms. Strings are never scanned, and neither are results.
"""

import operator
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal, InvalidOperation
from typing import Any

from argi_actions._text import quoted
from argi_actions.tools.coerce import Path

REFERENCES = ("from_step", "from_item", "from_result")
PLAIN_TESTS = ("true", "false", "empty", "not_empty")
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


class Unresolvable(Exception):
    """A form cannot be given a value. The message is safe to show."""


def form_of(value: Any) -> str | None:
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


def escape(data: Any) -> Any:
    """Plain data, made safe to stand in an argument."""
    if isinstance(data, dict):
        return {"literal": data} if form_of(data) else {key: escape(member) for key, member in data.items()}
    return [escape(member) for member in data] if isinstance(data, list) else data


def forms_in(value: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """Every reference and question in a value, at any depth."""
    if isinstance(value, (dict, list)):
        form = form_of(value)
        if form in (None, "join"):
            for member in value.values() if isinstance(value, dict) else value:
                yield from forms_in(member)
        elif form != "literal":
            yield str(form), value  # type: ignore[misc]


def steps_used(value: Any) -> list[str]:
    return list(
        dict.fromkeys(str(node["from_step"]) for form, node in forms_in(value) if form == "from_step")
    )


def path_of(reference: Mapping[str, Any]) -> list[str | int]:
    """A reference's path as keys. "a.0.b", "a[0].b" and ["a", 0, "b"] are the same."""
    path = reference.get("path")
    if "from_item" in reference:
        path = reference["from_item"] or path
    if path is None or path == "":
        return []
    if isinstance(path, str):
        return [key for key in path.replace("[", ".").replace("]", "").split(".") if key]
    keys = path if isinstance(path, list) else [path]
    if not all(type(key) in (str, int) for key in keys):
        raise Unresolvable(f'the path {quoted(path)} must be text such as "0.id", or a list of keys')
    return list(keys)


def index_of(key: str | int) -> int | None:
    if isinstance(key, int):
        return key
    return int(key) if key.isascii() and key.removeprefix("-").isdigit() and len(key) < 10 else None


def locate(data: Any, path: list[str | int], label: str) -> tuple[Any, Path]:
    """The value at `path`, and that path with its keys as the data has them."""
    exact: list[str | int] = []
    for key in path:
        index = index_of(key)
        if isinstance(data, dict) and str(key) in data:
            exact.append(str(key))
        elif isinstance(data, list) and index is not None and -len(data) <= index < len(data):
            exact.append(index % len(data))
        else:
            has = f" It has {len(data)} items." if isinstance(data, list) else ""
            raise Unresolvable(f"{label} has nothing at {quoted('.'.join(map(str, [*exact, key])))}.{has}")
        data = data[exact[-1]]
    return data, tuple(exact)


def joined(parts: list[Any]) -> str:
    if any(part is None or isinstance(part, dict | list) for part in parts):
        raise Unresolvable("join takes only text, numbers and true or false.")
    return "".join(part if isinstance(part, str) else quoted(part, None) for part in parts)


def resolve(value: Any, result_of: Callable[[str], Any], item: Any = None) -> Any:
    """The plain data that a bound value stands for."""
    if isinstance(value, list):
        return [resolve(member, result_of, item) for member in value]
    if not isinstance(value, dict):
        return value
    match form_of(value):
        case None:
            return {key: resolve(member, result_of, item) for key, member in value.items()}
        case "literal":
            return value["literal"]
        case "join":
            return joined(resolve(value["join"], result_of, item))
        case "from_step":
            return locate(
                result_of(value["from_step"]), path_of(value), f"The result of {value['from_step']}"
            )[0]
        case "from_item":
            return locate(item, path_of(value), "The item")[0]
    raise Unresolvable("A value is still missing.")


def holds(test: str, value: Any, to: Any = None, compare_as: str | None = None) -> bool:
    """Whether a `when` test passes. Values that cannot be compared raise, and never pass for false."""
    if test in ("empty", "not_empty"):
        return (value is None or value in ("", [], {})) == (test == "empty")
    if test in ("true", "false"):
        if value is not None and not isinstance(value, bool):
            raise Unresolvable(f'The test "{test}" needs true or false, not {quoted(value)}.')
        return value is (test == "true")
    left, right = _as_number(value), _as_number(to)
    both_text = isinstance(value, str) and isinstance(to, str)
    as_text = both_text and test in ("eq", "ne") and compare_as != "number"
    if left is not None and right is not None and not as_text:
        return bool(getattr(operator, test)(left, right))
    if test in ("eq", "ne"):
        return (value == to and isinstance(value, bool) == isinstance(to, bool)) == (test == "eq")
    if not both_text:
        raise Unresolvable(f"{quoted(value)} and {quoted(to)} cannot be compared.")
    return bool(getattr(operator, test)(value, to))


def _as_number(value: Any) -> Decimal | None:
    try:
        number = Decimal(str(value)) if isinstance(value, int | float | str) else None
    except InvalidOperation:
        return None
    return number if number is not None and number.is_finite() else None


def put_at(container: Any, path: Path, value: Any) -> None:
    for key in path[:-1]:
        container = container[key]
    container[path[-1]] = value
