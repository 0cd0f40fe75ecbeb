"""Whether a value is in the user's words: whole tokens, after normalising case, spacing and numbers."""

import functools
import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
)
_UNITS = {word: n for n, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())}
_TENS = dict(
    zip(
        ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"],
        range(20, 100, 10),
        strict=True,
    )
)
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1_000, "million": 10**6, "billion": 10**9}
_TRUTH = {True: ("yes", "true"), False: ("no", "false")}
# Without one of these, "on" is as likely to be that of "on Monday".
_SWITCHING = ("turn", "switch", "toggle", "set")

_CLEARING = ("clear", "erase", "wipe", "unset", "reset", "remove", "delete", "no", "without")

# Scripts that are written without spaces give one token for each character.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff])"
# An address, a date or a code such as "A-17" is one token, so that no part of it counts as said.
_TOKEN = re.compile(
    rf"[{_UNSPACED}]"
    rf"|(?:(?<![\w.)-])-[$€£]?(?=\.?\d))?(?:(?<![\w.])\.(?=\d))?"
    rf"{_LETTER}++(?:(?:[@.+/:'-]|://|(?<=\d),(?=\d{{3}}(?!\d))){_LETTER}++)*+"
)
_PLAIN_COMPOUND = re.compile(r"[^\W\d_]+(?:[_/-][^\W\d_]+)+")
_NUMERAL = re.compile(r"(-?)[$€£]?((?:0|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d*)(?:\.\d+)?|\.\d+)([a-z]*)", re.ASCII)
_TIME_OF_DAY = re.compile(r"(\d+:\d+)([ap]m)")
_LONGEST_NUMERAL = 60
# Signs between tokens that change a value's meaning, as in "../report" or "report*".
_SIGNS = re.compile(r"[*/\\~|;<>=+^`{}\[\]@%&]|\.\.")
_PATH = re.compile(r"[\w.~-]*/")


def _spell(number: Decimal) -> str:
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'").replace("−", "-")


def tokens(text: str) -> list[str]:
    found: list[str] = []
    for token in _TOKEN.findall(_fold(text)):
        token = token.removesuffix("'s")
        if token.isalpha():
            found.append(token)
        elif len(token) < _LONGEST_NUMERAL and (numeral := _NUMERAL.fullmatch(token)):
            number, unit = Decimal(numeral[1] + numeral[2].replace(",", "")), numeral[3]
            found += [_spell(number * 1000)] if unit == "k" else filter(None, [_spell(number), unit])
        elif time := _TIME_OF_DAY.fullmatch(token):
            found += time.groups()
        else:
            found += re.split("[_/-]", token) if _PLAIN_COMPOUND.fullmatch(token) else [token]
    return _with_numerals(found)


def _with_numerals(words: list[str]) -> list[str]:
    out, at = [], 0
    while at < len(words):
        number, end = _read_number(words, at)
        out.append(words[at] if end == at else _spell(number))
        at = max(end, at + 1)
    return out


def _read_number(words: list[str], start: int) -> tuple[Decimal, int]:
    """The number that the words from `start` spell, and where it ends. "two three" is two numbers."""
    total = group = Decimal(0)
    at, room, ceiling = start, 100, 10**12
    ahead = words[start : start + 3]
    if ahead in (["half", "a", "dozen"], ["a", "half", "dozen"]):
        return Decimal(6), start + 3
    if len(ahead) > 1 and ahead[1] in _SCALES and (ahead[0] == "a" or _NUMERAL.fullmatch(ahead[0])):
        group, at, room = Decimal(1 if ahead[0] == "a" else ahead[0]), start + 1, 0
    elif ahead[0] not in _UNITS and ahead[0] not in _TENS and ahead[0] not in _SCALES:
        return total, start
    while at < len(words):
        word = words[at]
        following = words[at + 1] if at + 1 < len(words) else ""
        value = _UNITS.get(word, _TENS.get(word))
        if value is not None and value < room and (value or at == start):
            group, room = group + value, 10 if word in _TENS else 0
        elif (
            word in _SCALES
            and _SCALES[word] < ceiling
            and (group or at == start)
            and group < _SCALES[word] * 10
        ):
            group, room = (group or 1) * Decimal(_SCALES[word]), 0 if word == "dozen" else 100
            if _SCALES[word] > 100:
                total, group, ceiling = total + group, Decimal(0), _SCALES[word]
        elif not (
            word == "and" and room == 100 and at > start and (following in _UNITS or following in _TENS)
        ):
            break
        at += 1
    return total + group, at


def read_number(text: str) -> Decimal | None:
    """The number that all of `text` spells, such as "6", "six" or "$1,200"."""
    found = tokens(text)
    return Decimal(found[0]) if len(found) == 1 and re.fullmatch(r"-?\d+(\.\d+)?", found[0]) else None


class Words:
    """The user's turns for the current task."""

    def __init__(self, turns: Iterable[str] = ()) -> None:
        self.turns = list(turns)

    @functools.cached_property
    def _index(self) -> tuple[str, frozenset[str]]:
        said = [tokens(turn) for turn in self.turns]
        return " \n ".join(" ".join(["", *turn, ""]) for turn in said), frozenset().union(*said)

    @functools.cached_property
    def typed(self) -> str:
        """All the turns as one lower-case text."""
        return _fold("\n".join(self.turns))

    def has_text(self, text: str) -> bool:
        """Whether the user typed exactly this, signs and all."""
        return _fold(text) in self.typed and self._index[1].issuperset(tokens(text))

    def asks_for_empty(self, name: str) -> bool:
        """Whether the user may want empty text for `name`: they typed "", or said "blank" or "clear the note"."""
        vocabulary = self._index[1]
        if re.search(r"\"\"|''|“”|\b(?:empty|blank)\b", self.typed):
            return True
        return not vocabulary.isdisjoint(_CLEARING) and not vocabulary.isdisjoint(["it", *tokens(name)])

    def has(self, value: Any) -> bool:
        """Whether the user said this value, or every part of a list or an object."""
        if isinstance(value, dict | list):
            parts = [
                part for part in (value.values() if isinstance(value, dict) else value) if part is not None
            ]
            return bool(parts) and all(map(self.has, parts))
        if value is None or not self.turns:
            return False
        sequence, vocabulary = self._index
        if isinstance(value, bool):
            switched = ("on" if value else "off") in vocabulary and not vocabulary.isdisjoint(_SWITCHING)
            return switched or not vocabulary.isdisjoint(_TRUTH[value])
        if not isinstance(value, str):
            return isinstance(value, int | float) and _spell(Decimal(repr(value))) in vocabulary
        wanted = tokens(value)
        if not wanted:
            signs = value.strip()
            return bool(signs) and (self._stands_alone(signs) if signs.isascii() else self.has_text(signs))
        if not all(sign in self.typed for sign in _SIGNS.findall(_TOKEN.sub(" ", _fold(value)))):
            return False
        found = vocabulary.issuperset(wanted) and (len(wanted) == 1 or f" {' '.join(wanted)} " in sequence)
        return found and all(self._stands_alone(word) for word in value.split() if _PATH.match(word))

    def _stands_alone(self, text: str) -> bool:
        """Whether this was typed as more than a piece of a path: "/srv" and "/" are not in "/srv/old"."""
        alone = rf"(?<![\w/.~]){re.escape(_fold(text))}(?!/?[\w*]|[/.-]\.?\w)"
        return bool(re.search(alone, self.typed, re.ASCII))
