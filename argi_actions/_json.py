"""JSON values: reading them strictly, writing them, and making them from Python values."""

import dataclasses
import functools
import json
import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any, Literal, NoReturn

import pydantic_core
from pydantic import BaseModel, RootModel, TypeAdapter
from typing_extensions import TypedDict

from argi_actions._foreign import converter_for, to_builtin

#: What pydantic writes in place of a secret.
SECRET_MASK = "**********"
_SAMPLE_LENGTH = 64


class NumberText(str):
    """A JSON number that a float would round, as it was written. Its parameter decides what it becomes."""

    __slots__ = ()


class Inexact(TypedDict):
    """A part of a value that its JSON form does not carry exactly.

    `sample` is the start of what the JSON has in its place. The kind "converted" is a value that a validator
    would change if it ran again.
    """

    kind: Literal["secret", "binary", "not_finite", "rewritten", "converted"]
    sample: str | float | None


INEXACT_NOUNS = {
    "secret": "a secret, which JSON holds only as a mask",
    "binary": "binary data, which JSON holds only as other text",
    "not_finite": "a number that is not finite, which JSON cannot hold",
    "rewritten": "a value that its own serializer changes",
    "converted": "a value that its validator would convert a second time",
}


def refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def _read_fraction(text: str) -> float | NumberText:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError("a number is too large")
    with suppress(ArithmeticError):
        if Decimal(repr(number)) != Decimal(text):
            return NumberText(text)
    return number


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs) and any(members[key] != value for key, value in pairs):
        raise ValueError("an object gives one key two different values")
    return members


#: Raw line breaks inside strings lose nothing, so they pass. NaN and a key with two values do not.
DECODER = json.JSONDecoder(
    strict=False, parse_constant=refuse_constant, parse_float=_read_fraction, object_pairs_hook=_unique_keys
)

compact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode
canonical = json.JSONEncoder(separators=(",", ":"), sort_keys=True).encode


def to_data(value: Any) -> Any:
    """A Python value as fresh JSON data, for showing or storing. Raises `ValueError` if it has no such form."""
    try:
        # Bytes as text where they are text, since that is how a `bytes` parameter reads them back.
        text = pydantic_core.to_json(value, inf_nan_mode="null", fallback=to_builtin)
    except ValueError:
        text = pydantic_core.to_json(value, bytes_mode="base64", inf_nan_mode="null", fallback=to_builtin)
    return pydantic_core.from_json(text)


def stable_data(value: Any) -> Any:
    """`to_data` with every set sorted, so that each process gives the same JSON."""
    data = to_data(value)
    # Inner sets first, as the order of an outer set depends on them.
    for part, written in reversed(list(paired_parts(value, data))):
        if isinstance(part, set | frozenset) and isinstance(written, list):
            written.sort(key=canonical)
    return data


def exact_data(value: Any) -> Any:
    """A Python value as fresh JSON data, for an argument. Raises `ValueError` if anything would be lost."""
    if isinstance(value, str) and type(value) in (str, NumberText):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise ValueError("it holds half of a character (a lone surrogate)") from None
        return value
    if value is None or type(value) in (int, bool) or (type(value) is float and math.isfinite(value)):
        return value
    if isinstance(value, dict) and all(type(key) is str for key in value):
        return {exact_data(key): exact_data(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [exact_data(member) for member in value]
    try:
        data = to_data(value)
    except ValueError:
        raise ValueError(f"a {type(value).__name__} has no JSON form") from None
    for part, written in paired_parts(value, data):
        if loss := what_is_lost(part, written):
            raise ValueError(f"it holds {INEXACT_NOUNS[loss['kind']]}")
    return data


def what_is_lost(part: Any, written: Any) -> Inexact | None:
    """What one part of a value loses as JSON, if anything. The parts inside it are not looked at."""
    if isinstance(written, str):
        sample = written[:_SAMPLE_LENGTH]
        if hasattr(part, "get_secret_value") and written == SECRET_MASK:
            return Inexact(kind="secret", sample=sample)
        if isinstance(part, bytes | bytearray) and part != written.encode():
            return Inexact(kind="binary", sample=sample)
        if type(part) is str and part != written:
            return Inexact(kind="rewritten", sample=sample)
    if written is None and isinstance(part, float) and not math.isfinite(part):
        return Inexact(kind="not_finite", sample=None)
    both_numbers = type(written) in (int, float) and type(part) in (int, float, Decimal)
    if both_numbers and Decimal(str(part)) != Decimal(str(written)):
        return Inexact(kind="rewritten", sample=written)
    if isinstance(part, BaseModel) or dataclasses.is_dataclass(part):
        kind: type = type(part)
        if (adapter := _adapter_with_functions(kind)) and changes_when_reread(adapter, part):
            return Inexact(kind="converted", sample=None)
    return None


def changes_when_reread(adapter: TypeAdapter[Any], value: Any) -> bool:
    """Whether a value would change if it were written as JSON and validated again."""
    with suppress(Exception):  # A value that is refused the second time is not changed silently.
        text = adapter.dump_json(value, by_alias=True, round_trip=True, warnings=False)
        again = adapter.validate_json(text)
        return (
            again != value
            and adapter.dump_json(again, by_alias=True, round_trip=True, warnings=False) != text
        )
    return False


@functools.lru_cache(maxsize=1024)
def _adapter_with_functions(kind: type) -> TypeAdapter[Any] | None:
    with suppress(Exception):  # pydantic cannot describe every dataclass.
        adapter: TypeAdapter[Any] = TypeAdapter(kind)
        return adapter if calls_functions(adapter.core_schema) else None
    return None


def calls_functions(node: Any) -> bool:
    """Whether a pydantic core schema calls any function, such as a field validator or `__post_init__`."""
    if isinstance(node, dict):
        kind = node.get("type")
        if isinstance(kind, str) and (
            kind.startswith("function-") or node.get("post_init") or node.get("custom_init")
        ):
            return True
        node = list(node.values())
    return isinstance(node, list | tuple) and any(map(calls_functions, node))


def paired_parts(value: Any, data: Any) -> Iterator[tuple[Any, Any]]:
    """`value` and each part inside it, each with the JSON that stands for it in `data`."""
    yield value, data
    if isinstance(value, RootModel):
        yield from paired_parts(value.root, data)
    elif isinstance(data, list) and isinstance(value, list | tuple | set | frozenset):
        for member, written in zip(value, data, strict=False):
            yield from paired_parts(member, written)
    elif isinstance(data, dict):
        for key, member in _members(value, data):
            if key in data:
                yield from paired_parts(member, data[key])


def _members(value: Any, data: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Mapping):
        # JSON turns every key into text, and keeps their order.
        yield from zip(data, value.values(), strict=True) if len(data) == len(value) else value.items()
    elif isinstance(value, BaseModel) or dataclasses.is_dataclass(value):
        declared = getattr(type(value), "__pydantic_fields__", {})
        for name, member in value if isinstance(value, BaseModel) else fields_of(value).items():
            yield (name in declared and declared[name].serialization_alias) or name, member
    elif (converter := converter_for(type(value))) and isinstance(plain := converter(value), dict):
        yield from _members(plain, data)


def holds_mask(data: Any) -> bool:
    """Whether JSON data has a masked secret anywhere in it."""
    return any(written == SECRET_MASK for _, written in paired_parts(data, data) if isinstance(written, str))


def depth_exceeds(value: Any, limit: int) -> bool:
    """Whether containers nest more than `limit` deep. It does not recurse, so any input is safe."""
    level = [value]
    for _ in range(limit + 1):
        containers = {id(node): node for node in level if isinstance(node, (dict, list, tuple))}
        if not containers:
            return False
        level = [
            child
            for node in containers.values()
            for child in (node.values() if isinstance(node, dict) else node)
        ]
    return True


def fields_of(instance: Any) -> dict[str, Any]:
    """A dataclass's fields by name. Unlike `dataclasses.asdict`, it copies nothing."""
    return {name: getattr(instance, name, None) for name in instance.__dataclass_fields__}
