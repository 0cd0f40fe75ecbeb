"""A tool's results as JSON: the declared type, what JSON loses, and the way back."""

import collections.abc
import copy
import dataclasses
import inspect
import types
import typing
from contextlib import suppress
from typing import Any, NoReturn

from pydantic import BaseModel

from argi_actions._foreign import converter_for
from argi_actions._json import (
    INEXACT_NOUNS,
    SECRET_MASK,
    Inexact,
    holds_mask,
    paired_parts,
    to_data,
    what_is_lost,
)
from argi_actions.errors import ActionFailed
from argi_actions.tools._annotations import split_metadata
from argi_actions.tools._validators import NO_SCHEMA, TypeValidator, Validator, validator_for

_STREAMS = (
    collections.abc.Iterator,
    collections.abc.Iterable,
    collections.abc.Generator,
    collections.abc.AsyncIterator,
    collections.abc.AsyncGenerator,
)
_BUILT_IN = (str, int, float, bytes, bytearray, dict, list, tuple, set, frozenset, collections.abc.Iterator)
#: A shorter sample would be found inside other texts by chance.
_SHORTEST_SEARCHED = 4


class ResultType:
    """What a function declares that it returns. `Any` stands for no declaration."""

    def __init__(self, annotation: Any = Any) -> None:
        origin, members = typing.get_origin(annotation), typing.get_args(annotation)
        if origin in (collections.abc.Awaitable, collections.abc.Coroutine) and members:
            annotation = members[-1]
        elif origin in _STREAMS and members:
            annotation = list[members[0]]  # type: ignore[valid-type]
        self.validator = None if annotation is Any else _with_schema(annotation)
        #: The name of the class that keeps every result from being stored, if there is one.
        self.unstorable = None if self.validator else _class_without_json(annotation)

    def dump(self, value: Any) -> Any:
        if isinstance(value, bytes):
            value.decode()  # Binary data would be written in base64, and read back as other bytes.
        return self.validator.dump(value) if self.validator else to_data(value)

    def load(self, data: Any) -> Any:
        value, found = self.validator.restore(data) if self.validator else (None, False)
        if not found:
            return copy.deepcopy(data)
        for part, written in paired_parts(value, data) if holds_mask(data) else ():
            if written == SECRET_MASK and hasattr(part, "get_secret_value"):
                part.get_secret_value = _secret_is_gone
        return value


def _secret_is_gone() -> NoReturn:
    raise ActionFailed("A secret in an earlier result is needed, and secrets are not stored.")


def _with_schema(annotation: Any) -> TypeValidator | None:
    with suppress(*NO_SCHEMA):
        validator = validator_for(annotation)
        _ = validator.output_schema
        return validator
    return None


def _class_without_json(annotation: Any) -> str | None:
    """The class that rules out a JSON form. None wherever some value of the type might have one."""
    annotation = split_metadata(annotation)[0]
    origin = typing.get_origin(annotation)
    members = [member for member in typing.get_args(annotation) if member not in (type(None), ...)]
    if origin in (typing.Union, types.UnionType):
        names = [_class_without_json(member) for member in members]
        return names[0] if all(names) else None
    if origin in (list, set, frozenset, collections.abc.Sequence) and members:
        return _class_without_json(members[0])
    kind = origin or annotation
    if (
        not inspect.isclass(kind)
        or kind is Any
        or inspect.isabstract(kind)
        or getattr(kind, "_is_protocol", False)
    ):
        return None
    if issubclass(kind, (*_BUILT_IN, BaseModel)) or dataclasses.is_dataclass(kind) or converter_for(kind):
        return None
    # A base class may stand for subclasses that do have a JSON form.
    if _with_schema(kind) or not all(map(_class_without_json, type.__subclasses__(kind))):
        return None
    return str(kind.__name__)


def inexact_parts(value: Any, data: Any) -> list[Inexact]:
    """The parts of a result that `data`, its JSON form, does not carry exactly."""
    with suppress(Exception):  # Some types, such as arrays, refuse to be compared.
        if type(value) is type(data) and value == data:
            return []
    losses = filter(None, (what_is_lost(*pair) for pair in paired_parts(value, data, skip_plain=True)))
    return list({(loss["kind"], loss["sample"]): loss for loss in losses}.values())


def why_inexact(
    data: Any, value: Any, validator: Validator, parts: collections.abc.Sequence[Inexact]
) -> str | None:
    """What an argument has lost on its way from results with these inexact `parts`, if anything.

    `data` is the argument as JSON, and `value` is what the function would get.
    """
    # A result stored by an earlier release lists no parts, but its masks still show.
    if holds_mask(data):
        return INEXACT_NOUNS["secret"]
    for part in parts:
        if part["kind"] == "converted":
            arrives_changed = validator.converts_again(value)
        else:
            # The parameter's own type may undo the change, as Base64Bytes does.
            arrives_changed = any(_shows(each, part["sample"]) for each, _ in paired_parts(value, data))
        if arrives_changed:
            return INEXACT_NOUNS[part["kind"]]
    return None


def mask_inexact(data: Any, parts: collections.abc.Sequence[Inexact]) -> Any:
    """A result's JSON with a mask over each inexact text or number, so that a later plan cannot copy one."""
    if not parts:
        return data
    if isinstance(data, dict):
        return {key: mask_inexact(member, parts) for key, member in data.items()}
    if isinstance(data, list):
        return [mask_inexact(member, parts) for member in data]
    hidden = any(part["kind"] != "converted" and _shows(data, part["sample"]) for part in parts)
    return SECRET_MASK if hidden else data


def _shows(value: Any, sample: str | float | None) -> bool:
    if isinstance(value, bytes | bytearray):
        value = value.decode(errors="replace")
    if isinstance(value, str) and isinstance(sample, str):
        return sample in value if len(sample) >= _SHORTEST_SEARCHED else sample == value
    if isinstance(sample, int | float):
        return not isinstance(value, bool) and str(value) in (str(sample), str(float(sample)))
    return value is sample
