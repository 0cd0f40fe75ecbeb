"""JSON values: reading them strictly, writing them, and making them from Python values."""

import json
import math
from typing import Any, NoReturn

import pydantic_core


def refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError("a number is too large")
    return number


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs) and any(members[key] != value for key, value in pairs):
        raise ValueError("an object gives one key two different values")
    return members


#: Raw line breaks inside strings lose nothing, so they pass. NaN and a key with two values do not.
DECODER = json.JSONDecoder(
    strict=False, parse_constant=refuse_constant, parse_float=_finite, object_pairs_hook=_unique_keys
)

compact = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, allow_nan=False).encode
canonical = json.JSONEncoder(separators=(",", ":"), sort_keys=True).encode


def to_data(value: Any) -> Any:
    """A Python value as fresh JSON data. Raises `ValueError` if it has no such form."""
    try:
        # Bytes as text where they are text, since that is how a `bytes` parameter reads them back.
        text = pydantic_core.to_json(value, inf_nan_mode="null")
    except ValueError:
        text = pydantic_core.to_json(value, bytes_mode="base64", inf_nan_mode="null")
    return pydantic_core.from_json(text)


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
    return {name: getattr(instance, name) for name in instance.__dataclass_fields__}
