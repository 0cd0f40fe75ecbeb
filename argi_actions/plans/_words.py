"""Whether a value is in the user's words: whole tokens, after normalising case, spacing and numbers."""

import functools
import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal

from argi_actions.plans import _numbers as numbers
from argi_actions.plans._dates import Moments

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
    rf"{_LETTER}++(?:(?:[@.+/:'-]|://|(?<=\d)[,^](?=\d)){_LETTER}++)*+"
)
_PLAIN_COMPOUND = re.compile(r"[^\W\d_]+(?:[_/-][^\W\d_]+)+")
_TIME_OF_DAY = re.compile(r"(\d+:\d+)([ap]m)")
_GROUPED_BY_DOT = re.compile(r"(?<![\w.,/:-])[1-9]\d{0,2}\.\d{3}(?![.,]?\w)")
_DIGIT = re.compile(r"\d")
_PLAIN_SIGNS = str.maketrans("’−⁄٫٬", "'-/.,")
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


def _fold(text: str) -> str:
    if not text.isascii():
        # Normalising alone would turn "2½" into "21/2", and "10²" into "102".
        text = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", " ", re.sub(r"(?<=\d)(?=[²³¹⁰⁴-⁹])", "^", text))
        text = re.sub(r"(?<![\w])–(?=\d)", "-", unicodedata.normalize("NFKC", text).translate(_PLAIN_SIGNS))
    return text.casefold()


def tokens(text: str) -> list[str]:
    """The words and numbers of `text`, in the form by which they are compared."""
    found: list[str] = []
    folded = _fold(text)
    for token in _TOKEN.findall(numbers.joined_up(folded) if _DIGIT.search(folded) else folded):
        token = token.removesuffix("'s")
        if token.isalpha():
            found.append(token)
        elif numeral := numbers.split_numeral(token):
            found += numeral
        elif time := _TIME_OF_DAY.fullmatch(token):
            found += time.groups()
        else:
            found += re.split("[_/-]", token) if _PLAIN_COMPOUND.fullmatch(token) else [token]
    return numbers.with_numerals(found)


def read_number(text: str) -> Decimal | None:
    """The number that all of `text` spells, such as "6", "six" or "$1,200"."""
    found = tokens(text)
    return Decimal(found[0]) if len(found) == 1 and numbers.is_number(found[0]) else None


class Words:
    """The user's turns for the current task, with their locale and the time on their clock."""

    def __init__(
        self, turns: Iterable[str] = (), locale: str | None = None, now: datetime | None = None
    ) -> None:
        self.turns = list(turns)
        self.locale = locale
        self.now = now

    @functools.cached_property
    def _index(self) -> tuple[str, frozenset[str]]:
        said = [tokens(turn) for turn in self.turns]
        # "1.200" is 1.2 as a token. Which of its two readings is meant is for the model to say.
        grouped = [numeral.replace(".", "") for numeral in _GROUPED_BY_DOT.findall(self.typed)]
        return " \n ".join(" ".join(["", *turn, ""]) for turn in said), frozenset(grouped).union(*said)

    @functools.cached_property
    def _moments(self) -> Moments:
        return Moments(self.typed, today=None)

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
        # Without any words, the document is the app's or a caller's own, and so is its empty text.
        if not self.turns or re.search(r"\"\"|''|“”|\b(?:empty|blank)\b", self.typed):
            return True
        return not vocabulary.isdisjoint(_CLEARING) and not vocabulary.isdisjoint(["it", *tokens(name)])

    def has(self, value: object) -> bool:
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
            return isinstance(value, int | float) and numbers.spell(Decimal(repr(value))) in vocabulary
        wanted = tokens(value)
        if not wanted:
            signs = value.strip()
            return bool(signs) and (self._stands_alone(signs) if signs.isascii() else self.has_text(signs))
        if not all(sign in self.typed for sign in _SIGNS.findall(_TOKEN.sub(" ", _fold(value)))):
            return False
        found = vocabulary.issuperset(wanted) and (len(wanted) == 1 or f" {' '.join(wanted)} " in sequence)
        if not found:
            return self._moments.has(value) or self._has_with_affix(value)
        return all(self._stands_alone(word) for word in value.split() if _PATH.match(word))

    def _has_with_affix(self, name: str) -> bool:
        """Whether this was typed with a particle or an ending joined to it: "d'Orléans", "Ankara'ya"."""
        text = _fold(name)
        if text not in self.typed or numbers.is_number(text):
            return False
        text = re.escape(text)
        joined = rf"(?:{_PARTICLE}){text}(?:{_SUFFIX})?|{text}(?:{_SUFFIX})"
        return bool(re.search(rf"(?<![\w@.,/:+'-])(?:{joined})(?!\w|[@./:+'-]\w)", self.typed))

    def _stands_alone(self, text: str) -> bool:
        """Whether this was typed as more than a piece of a path: "/srv" and "/" are not in "/srv/old"."""
        alone = rf"(?<![\w/.~]){re.escape(_fold(text))}(?!/?[\w*]|[/.-]\.?\w)"
        return bool(re.search(alone, self.typed, re.ASCII))
