"""JSON values: reading them strictly, writing them, and making them from Python values."""

import dataclasses
import functools
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal, NoReturn
from uuid import UUID

import pydantic_core
from pydantic import BaseModel, RootModel, TypeAdapter
from typing_extensions import TypedDict

from argi_actions._foreign import converter_for, to_builtin

#: What pydantic writes in place of a secret.
SECRET_MASK = "**********"
_SAMPLE_LENGTH = 64
_JSON_SCALARS = frozenset({str, int, float, bool, type(None)})
_EXACT_AS_TEXT = frozenset({Decimal, date, datetime, UUID})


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
as_json = json.JSONEncoder(separators=(",", ":")).encode
_with_nulls_for_objects = json.JSONEncoder(default=lambda _: None).encode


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
    for part, written in paired_parts(value, data, skip_plain=True):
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
    if not (issubclass(kind, BaseModel) or dataclasses.is_dataclass(kind)):
        return None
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


def paired_parts(value: Any, data: Any, *, skip_plain: bool = False) -> Iterator[tuple[Any, Any]]:
    """`value` and each part inside it, each with the JSON that stands for it in `data`. Outer parts come first.

    `skip_plain` leaves out the texts and numbers that JSON holds as they are, which are most of a large value.
    """
    pairs = [(value, data)]
    for part, written in pairs:
        yield part, written
        if isinstance(written, dict):
            inside = _members(part, written)
        elif isinstance(written, list) and isinstance(part, list | tuple | set | frozenset):
            inside = zip(part, written, strict=False)
        else:
            inside = [(part.root, written)] if isinstance(part, RootModel) else ()
        pairs += [pair for pair in inside if not _is_plain(*pair)] if skip_plain else inside


def _is_plain(part: Any, written: Any) -> bool:
    kind = type(part)
    return part == written if kind in _JSON_SCALARS else kind in _EXACT_AS_TEXT and type(written) is str


def _members(value: Any, data: dict[str, Any]) -> Iterable[tuple[Any, Any]]:
    members: Any
    if isinstance(value, dict):
        members = value
    elif isinstance(value, BaseModel):
        if value.__pydantic_root_model__:
            return [(vars(value)["root"], data)]
        members = vars(value) | (value.model_extra or {})
    elif isinstance(value, Mapping):
        members = dict(value)
    elif dataclasses.is_dataclass(value):
        members = fields_of(value)
    else:
        members = converter(value) if (converter := converter_for(type(value))) else {}
    if not isinstance(members, dict):
        return ()
    if members.keys() != data.keys():
        if declared := getattr(type(value), "__pydantic_fields__", None):
            aliases = {name: info.serialization_alias for name, info in declared.items()}
            members = {aliases.get(name) or name: member for name, member in members.items()}
        elif len(members) == len(data):  # JSON turns every key into text, and keeps their order.
            return zip(members.values(), data.values(), strict=True)
    return [(member, data[key]) for key, member in members.items() if key in data]


def holds_mask(data: Any) -> bool:
    """Whether JSON data has a masked secret anywhere in it."""
    return f'"{SECRET_MASK}"' in _with_nulls_for_objects(data)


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
