"""Whether a value is in the user's words: whole tokens, after normalising case, spacing and numbers."""

import functools
import re
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from typing import TYPE_CHECKING

from argi_actions.language._digits import digit_readings
from argi_actions.language._numerals import Numeral, numerals, spell
from argi_actions.language._pieces import TOKEN, Piece, compiled, fold, pieces
from argi_actions.language._text import Phrase, Text

if TYPE_CHECKING:
    from argi_actions.language._moments import Moments

_TWO_READINGS = Phrase("number.unclear", "{number} can be read in two ways.")

_TRUTH = {True: ("yes", "true"), False: ("no", "false")}
# Without one of these, "on" is as likely to be that of "on Monday".
_SWITCHING = ("turn", "switch", "toggle", "set")

_CLEARING = ("clear", "erase", "wipe", "unset", "reset", "remove", "delete", "no", "without")

_NUMBER = re.compile(r"-?\d{1,60}(?:\.\d{1,60})?", re.ASCII)
# What a language joins to a name: French and Italian articles, and Hebrew and Arabic prepositions.
_PARTICLE = r"(?:[dl]|qu|(?:d|n|s)?[aeu]ll)'|[ובלמהשכ]{1,2}|و?[بلك]|و"
# Turkish case endings, and Korean particles.
_SUFFIX = (
    r"'(?:[yn]?[aeıiuü]|n?[dt][ae](?:n|ki)?|n?[ıiuü]n|y?l[ae]|l[ıiuü])"
    r"|(?:에게서?|에서?|한테|께|으?로|까지|부터|이?랑|하고)[는도]?|[은는이가을를의와과도]"
)
# Signs between tokens that change a value's meaning, as in "../report" or "report*".
_SIGNS = re.compile(r"[*/\\~|;<>=+^`{}\[\]@%&]|\.\.")
_PATH = re.compile(r"[\w.~-]*/")


def tokens(text: str) -> list[str]:
    """The words and numbers of `text`, in the form by which they are compared. A number is one token."""
    folded = fold(text)
    cut = pieces(folded)
    return _tokens(folded, cut, numerals(folded, None, cut))


def _tokens(folded: str, cut: list[Piece], read: list[Numeral]) -> list[str]:
    numbers = [number for number in reversed(read) if not number.is_ordinal]
    found: list[str] = []
    end = 0
    for piece in cut:
        if numbers and numbers[-1].start <= piece.start:
            value, start, end, _ = numbers.pop()
            found.append("_".join(folded[start:end].split()) if value is None else spell(value))
        elif piece.start >= end:
            found.append(piece.text)
    return found


def read_number(text: str) -> Decimal | None:
    """The number that all of `text` spells, such as "6", "six" or "$1,200"."""
    found = numerals(folded := fold(text), None)
    if len(found) != 1 or found[0].value is None or found[0].is_ordinal or len(tokens(folded)) != 1:
        return None
    return Decimal(spell(found[0].value))


class Words:
    """The user's turns for the current task, with their locale and the time on their clock."""

    def __init__(
        self, turns: Iterable[str] = (), locale: str | None = None, now: datetime | None = None
    ) -> None:
        self.turns = list(turns)
        self.locale = locale
        self.now = now

    @functools.cached_property
    def _reading(self) -> tuple[list[Piece], list[Numeral]]:
        cut = pieces(self.typed)
        return cut, numerals(self.typed, self.locale, cut)

    @functools.cached_property
    def _index(self) -> tuple[str, frozenset[str]]:
        # Tokens are read turn by turn, and in no locale. One such turn need not be read twice.
        is_plain = len(self.turns) == 1 and self.locale is None
        said = [_tokens(self.typed, *self._reading)] if is_plain else [tokens(turn) for turn in self.turns]
        return " \n ".join(" ".join(["", *turn, ""]) for turn in said), frozenset().union(*said)

    @functools.cached_property
    def _numerals(self) -> list[Numeral]:
        return [numeral for numeral in self._reading[1] if not numeral.is_ordinal]

    @functools.cached_property
    def _numbers(self) -> frozenset[Decimal]:
        values = [numeral.value for numeral in self._numerals if numeral.value is not None]
        # Two thirds has no decimal, so the nearest float stands for it too.
        nearest = [repr(float(value)) for value in values if 10**60 % value.denominator]
        return frozenset(map(Decimal, [*map(spell, values), *nearest]))

    @functools.cached_property
    def _moments(self) -> "Moments":
        # Imported here, like the answer words, to keep the library's own import quick.
        from argi_actions.language._moments import Moments

        return Moments(self.typed, self.locale, self.now)

    @functools.cached_property
    def typed(self) -> str:
        """All the turns as one lower-case text."""
        return fold("\n".join(self.turns))

    def has_text(self, text: str) -> bool:
        """Whether the user typed exactly this, signs and all."""
        return fold(text) in self.typed and self._index[1].issuperset(tokens(text))

    def asks_for_empty(self, name: str) -> bool:
        """Whether the user may want empty text for `name`: they typed "", or said "blank" or "clear the note"."""
        vocabulary = self._index[1]
        # Without any words, the document is the app's or a caller's own, and so is its empty text.
        if not self.turns or re.search(r"\"\"|''|“”|\b(?:empty|blank)\b", self.typed):
            return True
        return not vocabulary.isdisjoint(_CLEARING) and not vocabulary.isdisjoint(["it", *tokens(name)])

    def has(self, value: object) -> bool:
        """Whether the user said this value, or every part of a list or an object."""
        if isinstance(value, (dict, list)):
            parts = [
                part for part in (value.values() if isinstance(value, dict) else value) if part is not None
            ]
            return bool(parts) and all(map(self.has, parts))
        if value is None or not self.turns:
            return False
        if isinstance(value, bool):
            return self._has_truth(value)
        if not isinstance(value, str):
            return isinstance(value, int | float) and Decimal(repr(value)) in self._numbers
        if _NUMBER.fullmatch(value):
            # A leading zero makes it a code, such as a postcode, which has to be typed as it is.
            return Decimal(value) in self._numbers and (not re.match(r"0\d", value) or value in self.typed)
        return self._has_phrase(value)

    def has_moment(self, value: str) -> bool:
        """Whether the user stated this ISO date, time, or both."""
        return value[:2].isdigit() and self._moments.has(value)

    def doubt(self, value: object) -> Text | None:
        """Why a number that the user may have typed does not count: with no locale, "1.200" has two readings."""
        if isinstance(value, bool) or not _NUMBER.fullmatch(str(value)):
            return None
        unclear = (self.typed[n.start : n.end] for n in self._numerals if n.value is None)
        meant = (
            typed for typed in unclear if abs(Fraction(str(value))) in digit_readings(typed, self.locale)
        )
        return next((_TWO_READINGS(number=typed) for typed in meant), None)

    def _has_truth(self, value: bool) -> bool:
        vocabulary = self._index[1]
        switched = ("on" if value else "off") in vocabulary and not vocabulary.isdisjoint(_SWITCHING)
        if switched or not vocabulary.isdisjoint(_TRUTH[value]):
            return True
        from argi_actions.language._answer_words import answer_words

        return self.locale is not None and answer_words(self.locale).opens_with(value, self.turns)

    def _has_phrase(self, value: str) -> bool:
        sequence, vocabulary = self._index
        # One plain word that the user typed needs no second reading.
        if value.isascii() and value.isalnum() and value[0].isalpha() and value.lower() in vocabulary:
            return True
        wanted = tokens(value)
        if not wanted:
            signs = value.strip()
            return bool(signs) and (self._stands_alone(signs) if signs.isascii() else self.has_text(signs))
        if not all(sign in self.typed for sign in _SIGNS.findall(compiled(TOKEN).sub(" ", fold(value)))):
            return False
        found = vocabulary.issuperset(wanted) and (len(wanted) == 1 or f" {' '.join(wanted)} " in sequence)
        if not found:
            return self.has_moment(value) or self._has_with_affix(value)
        return all(self._stands_alone(word) for word in value.split() if _PATH.match(word))

    def _has_with_affix(self, name: str) -> bool:
        """Whether this was typed with a particle or an ending joined to it: "d'Orléans", "Ankara'ya"."""
        text = fold(name)
        if text not in self.typed or _NUMBER.fullmatch(text):
            return False
        text = re.escape(text)
        joined = rf"(?:{_PARTICLE}){text}(?:{_SUFFIX})?|{text}(?:{_SUFFIX})"
        return bool(re.search(rf"(?<![\w@.,/:+'-])(?:{joined})(?!\w|[@./:+'-]\w)", self.typed))

    def _stands_alone(self, text: str) -> bool:
        """Whether this was typed as more than a piece of a path: "/srv" and "/" are not in "/srv/old"."""
        alone = rf"(?<![\w/.~]){re.escape(fold(text))}(?!/?[\w*]|[/.-]\.?\w)"
        return bool(re.search(alone, self.typed, re.ASCII))
