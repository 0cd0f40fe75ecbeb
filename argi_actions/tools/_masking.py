"""Masking the values of sensitive parameters, wherever text or data repeats them."""

import contextvars
import dataclasses
import functools
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from argi_actions._json import SECRET_MASK

# A shorter value is masked only as an argument. In text it cannot be told from an ordinary word or number.
_SHORTEST = 3
#: A value with up to this many letters and digits is also found in another case, or with other spacing.
_LONGEST_LOOSE = 64

_met: contextvars.ContextVar[set[str] | None] = contextvars.ContextVar("argi_sensitive", default=None)
_NOT_COLLECTING = nullcontext()
#: The sensitive values of other calls, which the current call may repeat.
also_masked: contextvars.ContextVar[frozenset[str]] = contextvars.ContextVar(
    "argi_also_masked", default=frozenset()
)


def texts_in(value: object) -> Iterator[str]:
    """The strings and numbers in JSON data, as text."""
    if isinstance(value, Mapping | list | tuple):
        for member in value.values() if isinstance(value, Mapping) else value:
            yield from texts_in(member)
    elif isinstance(value, float) and value.is_integer():
        yield from (str(value), str(int(value)))
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield str(value)


class Masker:
    """Puts a mask in place of each of some values. One with no values is false, and changes nothing."""

    def __init__(self, values: Iterable[object] = (), shortest: int = _SHORTEST) -> None:
        texts = (text.strip() for value in values for text in texts_in(value))
        self.values = {text for text in texts if len(text) >= shortest and text.strip("*")}

    def __bool__(self) -> bool:
        return bool(self.values)

    @functools.cached_property
    def _pattern(self) -> re.Pattern[str]:
        # The longest come first, so that a value which starts with another is masked whole.
        ordered = sorted(self.values, key=lambda text: (-len(text), text))
        return re.compile("|".join(form for text in ordered for form in _forms_of(text)), re.IGNORECASE)

    def text(self, text: str) -> str:
        """Text with nothing to mask is given back itself, so that it can still be translated."""
        return self._pattern.sub(SECRET_MASK, text) if self and self._pattern.search(text) else text

    def data(self, value: Any) -> Any:
        """JSON data, masked."""
        if not self or value is None or isinstance(value, bool):
            return value
        if isinstance(value, Mapping):
            return {self.data(key): self.data(member) for key, member in value.items()}
        if isinstance(value, list | tuple):
            return [self.data(member) for member in value]
        if isinstance(value, int | float):
            return SECRET_MASK if str(value) in self.values else value
        return self.text(value) if isinstance(value, str) else value

    def repr_of(self, record: Any) -> str:
        """A dataclass's usual `repr`, masked."""
        shown = (f"{f.name}={getattr(record, f.name)!r}" for f in dataclasses.fields(record) if f.repr)
        return f"{type(record).__name__}({self.text(', '.join(shown))})"


NOTHING_TO_MASK = Masker()


def _forms_of(text: str) -> Iterator[str]:
    """Patterns for a value as it is, as JSON and Python quote it, and as a person might space it."""
    forms = [re.escape(each) for each in dict.fromkeys([text, json.dumps(text)[1:-1], repr(text)[1:-1]])]
    if 6 <= len(signs := [sign for sign in text if sign.isalnum()]) <= _LONGEST_LOOSE:
        forms.append(r"[\W_]{0,2}".join(signs))
    # A short value, such as a PIN, is not masked inside a longer word or number.
    return (form if len(text) >= 8 else rf"(?<![a-z0-9]){form}(?![a-z0-9])" for form in forms)


def masked_args(args: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """Arguments with a mask for each of `names`, and for any copy of those values in the others."""
    masker = Masker([*map(args.get, names), *also_masked.get()], shortest=6)
    return {name: SECRET_MASK if name in names else masker.data(value) for name, value in args.items()}


def masking(values: Collection[str]) -> AbstractContextManager[None]:
    """Mask these too in what the calls of this block report."""
    return _masking(values) if values else _NOT_COLLECTING


@contextmanager
def _masking(values: Collection[str]) -> Iterator[None]:
    token = also_masked.set(also_masked.get().union(values))
    try:
        yield
    finally:
        also_masked.reset(token)


def collecting(wanted: bool) -> AbstractContextManager[None]:
    """If `wanted`, keep the sensitive values that are met in this block, even those that reach no plan."""
    return _collecting() if wanted and _met.get() is None else _NOT_COLLECTING


@contextmanager
def _collecting() -> Iterator[None]:
    token = _met.set(set())
    try:
        yield
    finally:
        _met.reset(token)


def is_collecting() -> bool:
    return _met.get() is not None


def collect(masker: Masker) -> None:
    if (met := _met.get()) is not None:
        met |= masker.values


def collected() -> Masker:
    return Masker(met) if (met := _met.get()) else NOTHING_TO_MASK
