"""Whether a value that the user did not type still plainly follows from their words.

`ask_inferred` does not ask about such a value. These rules are too loose for `grounded`, which never uses them.
"""

import functools
import itertools
import re
from collections.abc import Sequence
from datetime import date, datetime, time
from decimal import Decimal

from argi_actions.language._pieces import without_accents
from argi_actions.plans._words import Words, read_number, tokens
from argi_actions.tools._schema import Schema

_FILLERS = frozenset(
    {"a", "an", "the", "of", "and", "for", "in", "to", "on", "at", "with", "by", "is", "has"}
)
_FLAG_WORDS = frozenset({"include", "enable", "enabled", "use", "show", "allow", "need", "should", "flag"})
_NEGATIONS = frozenset(
    {"no", "not", "non", "never", "without", "don't", "dont", "doesn't", "isn't", "exclude", "excluding"}
    | {"disable", "skip", "off", "stop", "remove", "neither", "nor", "won't", "can't", "shouldn't"}
)
_ENDING = re.compile(r"(?<=[^\W\d]{3})(?:i[sz]ation|i[sz]e|ies|ied|ing|ed|es|ly|(?<!s)s|e|y)$")
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_COUNTS = {"once": 1, "single": 1, "twice": 2} | {word: n for n, word in enumerate(_ORDINALS, 1)}
_CURRENCIES = {"usd": ("$", "dollar"), "eur": ("€", "euro"), "gbp": ("£", "pound"), "inr": ("₹", "rupee")}
_PERCENTAGE = re.compile(r"(?<![\w.,-])(-?\d{1,9}(?:\.\d{1,9})?|[a-z]+) ?(?:%|per ?cent)")
_MEASURE = re.compile(r"(\d+(?:\.\d+)?)-?[^\W\d_]+(?:[-/^]\w+)*")
_STATED_DEFAULT = re.compile(
    r"default(?:s| value)?(?: is| to|:)(?: set to)? ['\"]?(.+?)['\"]?(?:[.,;)](?:\s|$)| if |$)", re.IGNORECASE
)
_PROSE = re.compile(r"[\w\s,.'’!?:()-]+")


def _stem(word: str) -> str:
    """A word without its accents and its English ending, so that "cities" matches "city"."""
    bare = without_accents(word)
    return re.sub(r"([b-df-hj-np-tv-z])\1$", r"\1", _ENDING.sub("", bare)) if bare.isalpha() else word


def _stems(text: str, ignored: frozenset[str] = _FILLERS) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])|_", " ", text)
    return [_stem(word) for word in tokens(spaced) if word not in ignored]


class Implied:
    """What follows from the user's words on a given day."""

    def __init__(self, words: Words, today: date | None) -> None:
        self._words = words
        self._dated = (
            words
            if words.now or not today
            else Words(words.turns, words.locale, datetime.combine(today, time()))
        )

    @functools.cached_property
    def _said(self) -> list[str]:
        return tokens(self._words.typed)

    @functools.cached_property
    def _vocabulary(self) -> set[str]:
        """Each stem, and each pair written as one word: "e-mail" gives "email"."""
        said = self._said
        pairs = (a + b for a, b in itertools.pairwise(said) if (a + b).isalpha())
        return {*_stems(" ".join(self._words.turns)), *map(_stem, said), *map(_stem, pairs)}

    @functools.cached_property
    def _numbers(self) -> set[Decimal]:
        """The numbers in "5%" (0.05), "a 3-day pass" and "twice"."""
        shares = (read_number(found) for found in _PERCENTAGE.findall(self._words.typed))
        said = self._said
        return {
            *(share / 100 for share in shares if share is not None),
            *(Decimal(found[1]) for word in said if "-" in word and (found := _MEASURE.fullmatch(word))),
            *(Decimal(_COUNTS[word]) for word in said if word in _COUNTS),
        }

    def has(self, value: object, name: str, schema: Schema, choices: Sequence[object]) -> bool:
        """Whether this value follows, for a parameter or field with this name, schema and choices."""
        if _is_default(value, schema) or list(choices) == [value]:
            return True
        if isinstance(value, bool | str) and (truth := str(value).lower()) in ("true", "false"):
            return self._flag(name) is (truth == "true")
        if isinstance(value, int | float):
            return Decimal(repr(value)) in self._numbers
        if not isinstance(value, str):
            return False
        return (
            self._dated.has_moment(value)
            or read_number(value) in self._numbers
            or any(sign in self._words.typed for sign in _CURRENCIES.get(value.casefold(), ()))
            or self._is_reworded(value)
            or (value in choices and self._names_choice(value, name, choices))
        )

    def has_key(self, key: str) -> bool:
        return self._words.has(key) or self._is_reworded(key)

    def _is_reworded(self, text: str) -> bool:
        """Whether the user said every word of this, in any order, case or inflection."""
        stems = _stems(text)
        return bool(stems and _PROSE.fullmatch(text)) and ".." not in text and self._vocabulary >= set(stems)

    def _names_choice(self, value: str, name: str, choices: Sequence[object]) -> bool:
        """Whether the user said a word that only this choice has, and no such word of another."""
        own = set(_stems(value))
        others = {stem for choice in choices if choice != value for stem in _stems(str(choice))}
        said = self._vocabulary - set(_stems(name))
        return bool(said & (own - others)) and not said & (others - own)

    def _flag(self, name: str) -> bool | None:
        """True where the user named the flag, false where they named it with a negation, else None."""
        wanted = set(_stems(name, _FILLERS | _FLAG_WORDS))
        if not wanted or len(wanted & self._vocabulary) * 2 < len(wanted):
            return None
        said = self._said
        if not _NEGATIONS.isdisjoint(tokens(name)):
            return True if wanted <= self._vocabulary else None
        readings = {
            _NEGATIONS.isdisjoint(said[max(at - 4, 0) : at]) and said[at + 1 : at + 2] != ["off"]
            for at, word in enumerate(said)
            if _stem(word) in wanted
        }
        return readings.pop() if len(readings) == 1 else None


def _is_default(value: object, schema: Schema) -> bool:
    """Whether this is the schema's default, or the one that its description states."""
    stated = _STATED_DEFAULT.search(str(schema.get("description", "")))
    if "default" not in schema and not stated:
        return False
    default = schema.get("default", stated and stated[1])
    return value == default or str(value).casefold() == str(default).casefold()
