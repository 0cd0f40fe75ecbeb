"""The values in a short reply, such as "It's for 4 people"."""

import functools
import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import NamedTuple

from argi_actions.language._answer_words import answer_words, any_word
from argi_actions.language._calendar_words import plain
from argi_actions.language._dates import Dates, Day
from argi_actions.language._locales import language_of, locale_data
from argi_actions.language._numerals import Numeral, numerals, spell
from argi_actions.language._pieces import UNSPACED
from argi_actions.language._times import times

_WORD = rf"[{UNSPACED}]|[^\W{UNSPACED}]+(?:'[^\W{UNSPACED}]+)*|[^\s,.!¡。、]"
_NEEDS_LOCALE = r"(?<![\d.,])[1-9]\d{0,2}[.,]\d{3}$|,(?:\d\d?|\d{4,})$|\..*[.,]|(?<!\d)0,"
# Each currency's signs, and its words.
_CURRENCIES = {
    "$": ("usd", "dollar", "dollars", "dolares", "dollari", "bucks"),
    "€": ("eur", "euro", "euros"),
    "£": ("gbp",),
    "₹": ("inr", "rupees"),
    "¥円": ("jpy", "yen"),
    "¥元块塊": ("cny", "yuan"),
}
# "3 May" is taken as the coming one only when that is near, so that last year's is far less likely.
_SOON = timedelta(days=90)


class Topic(NamedTuple):
    """What a question is about: its parameter's name, and its wording."""

    name: str
    question: str


class Reply:
    """A value counts only where all the rest of the reply is filler, or repeats words of the question."""

    def __init__(self, text: str, locale: str | None, now: datetime | None, *, may_agree: bool) -> None:
        """With `may_agree`, a "yes" is filler, because no question could take it."""
        self.text = " ".join(plain(text).split())
        self._locale, self._now = locale, now
        self._words = answer_words(locale)
        if request := re.fullmatch(rf"{self._words.pattern('request')} (.+?)\??", self.text):
            self.text = request[1]
        self._filler = ["filler", "please", "thanks", *(["yes"] if may_agree else [])]

    @functools.cached_property
    def _numerals(self) -> list[Numeral]:
        return numerals(self.text, self._locale)

    def names(self, topic: Topic, others: Sequence[Topic]) -> bool:
        """Whether the reply says which question it answers, as "2 bedrooms" does."""

        def used(about: Topic) -> set[str]:
            said = set(re.findall(_WORD, re.sub(self._words.pattern(*self._filler), " ", self.text)))
            people = (
                re.findall(self._words.pattern("people"), self.text) if self._counts_people(about) else []
            )
            return {*people, *(word for word in said if _repeats(word, self._nouns(about)))}

        return bool(used(topic).difference(*map(used, others)))

    def choice(self, names: Sequence[str], topic: Topic) -> list[int]:
        """The places in `names` of those that the reply gives."""
        keys = [" ".join(plain(name).split()) for name in names]
        found = []
        for at, key in enumerate(keys):
            # A name that is also filler, such as "on" or "good", may be nothing more than that.
            if key and key in self.text and (said := re.search(any_word([key]), self.text)):
                is_filler = self._is_filler(key, [], self._filler)
                if not is_filler and self._is_framed([said.span()], self._all_words(topic, keys)):
                    found.append(at)
        return found

    def number(self, topic: Topic, *, takes_money: bool) -> Decimal | None:
        if len(self._numerals) != 1 or (found := self._numerals[0]).value is None or found.is_ordinal:
            return None
        written = self.text[found.start : found.end]
        before = self.text[: found.start]
        if re.search(r"^-?0\d|/|\d ?[a-z]{1,2}$|\de", written) or self._needs_locale(written, before):
            return None
        if re.search(rf"{self._words.pattern('when')} $", before) or 10**60 % found.value.denominator:
            return None
        currencies = self._currencies(topic, takes_money)
        if set(written) & set("$€£¥₹") - set(currencies):
            return None
        nouns = [*self._nouns(topic), *currencies]
        rows = ["people"] if self._counts_people(topic) else []
        return (
            Decimal(spell(found.value)) if self._is_framed([(found.start, found.end)], nouns, rows) else None
        )

    def position(self, count: int, *, numbered: bool) -> int | None:
        """The index that "the second one" or "the last" names. In a `numbered` list, "2" does too."""
        found = [(n.start, n.end, n.value, n.is_ordinal) for n in self._numerals]
        for row, place in (("first", 1), ("last", count)):
            found += [(*m.span(), place, True) for m in re.finditer(self._words.pattern(row), self.text)]  # type: ignore[misc]
        # The ordinal comes first, as "the second one" holds two numbers.
        for start, end, value, is_ordinal in sorted(found, key=lambda place: not place[3])[:1]:
            ending = re.match(r"(?:st|nd|rd|th|er|re|e|o|a)\b|番目|つ目", self.text[end:])
            is_ordinal = is_ordinal or bool(ending) or self.text.endswith("第", 0, start)
            span = (start, end + (ending.end() if ending else 0))
            is_listed = value is not None and value.denominator == 1 and 1 <= value <= count
            if (
                value
                and is_listed
                and (is_ordinal or numbered)
                and self._is_framed([span], [")"], ["option"])
            ):
                return int(value) - 1
        return None

    def moment(self, kind: str, topic: Topic) -> str | None:
        """The ISO value for the format "date", "time" or "date-time"."""
        days = list(self._days(topic)) if kind != "time" else []
        clocks = list(times(self.text, self._locale)) if kind != "date" else []
        if len(days) != (kind != "time") or len(clocks) != (kind != "date"):
            return None
        spans = [(day.start, day.end) for day in days] + [(clock.start, clock.end) for clock in clocks]
        parts: list[date | time | None] = [
            day.readings[0] if len(day.readings) == 1 else None for day in days
        ]
        parts += [clock.value if clock.is_certain else None for clock in clocks]
        if None in parts or not self._is_framed(spans, self._all_words(topic)):
            return None
        return "T".join(part.isoformat() for part in parts if part is not None)

    def _days(self, topic: Topic) -> Iterator[Day]:
        """Each day that the reply names. One that could as well lie in the past has no reading."""
        today = self._now and self._now.date()
        for day in Dates(self.text, self._locale, today).days():
            if day.past and today and day.readings:
                is_yearly = (day.readings[0] - day.past).days > 360
                asked = _spaced(topic)
                looks_back = any(Dates(asked, locale, None).looks_back for locale in (None, self._locale))
                if not is_yearly or day.readings[0] - today > _SOON or looks_back or "birth" in asked:
                    day = day._replace(readings=[])
            yield day

    def _currencies(self, topic: Topic, takes_money: bool) -> list[str]:
        """The signs and words that may stand beside the number. A question that names a currency takes no other."""
        asked = _spaced(topic)
        said = set(re.findall(_WORD, asked))
        named = [signs for signs, words in _CURRENCIES.items() if not said.isdisjoint([*signs, *words])]
        is_about_money = bool(named) or self._words.mentions("money", asked)
        found: list[str] = []
        for signs in named or _CURRENCIES:
            # A whole number may count cents, unless the currency has none in daily use.
            if takes_money or (is_about_money and "¥" in signs):
                found += [*signs, *(_CURRENCIES[signs] if is_about_money else ())]
        return found

    def _needs_locale(self, written: str, before: str) -> bool:
        """Whether "1,200" or "19,90" comes from a user whose form is not known. "$1,200" is clear."""
        if locale_data(self._locale) or (self._locale and language_of(self._locale) == "en"):
            return False
        return bool(re.search(_NEEDS_LOCALE, written)) and not re.fullmatch(
            r"-?[$£]\d+,\d{3}", before[-1:] + written
        )

    def _counts_people(self, topic: Topic) -> bool:
        return self._words.mentions(
            "people", " ".join([_spaced(topic._replace(question="")), *self._counted(topic)])
        )

    def _counted(self, topic: Topic) -> list[str]:
        """The word after "how many"."""
        lead = f"(?:{self._words.pattern('how_many')}|how many)"
        return re.findall(rf"{lead} ?({_WORD})", plain(topic.question))

    def _nouns(self, topic: Topic) -> list[str]:
        """The words that may stand beside a number. Any other word of the question could be another unit."""
        return [*_meaningful(_spaced(topic._replace(question=""))), *self._counted(topic)]

    def _all_words(self, topic: Topic, choices: Sequence[str] = ()) -> list[str]:
        listed = {word for choice in choices for word in re.findall(_WORD, choice)}
        return [word for word in _meaningful(_spaced(topic)) if word not in listed and word.isalpha()]

    def _is_framed(
        self, spans: Sequence[tuple[int, int]], nouns: Sequence[str], rows: Sequence[str] = ()
    ) -> bool:
        rest = "".join(" " if any(a <= at < b for a, b in spans) else c for at, c in enumerate(self.text))
        return self._is_filler(rest, nouns, [*self._filler, *rows])

    def _is_filler(self, text: str, nouns: Sequence[str], rows: Sequence[str]) -> bool:
        left = re.findall(_WORD, re.sub(self._words.pattern(*rows), " ", text))
        return all(_repeats(word, nouns) for word in left)


def _spaced(topic: Topic) -> str:
    return plain(re.sub(r"(?<=[a-z])(?=[A-Z])|[_.]", " ", topic.name) + " " + topic.question)


def _meaningful(text: str) -> list[str]:
    """The words of a question that a reply may repeat. Repeating "not" or "before" would change the answer."""
    return re.findall(_WORD, re.sub(_changing_words(), " ", text))


@functools.cache
def _changing_words() -> str:
    return any_word(
        "not no never without except but or and more less other another before after until by from than "  # noqa: SIM905
        "nicht kein keine ohne außer ausser oder vor nach bis ab mehr weniger niet geen zonder of voor na tot "
        "ne pas non sans sauf ou avant apres plus moins sin o antes despues hasta mas menos nao sem depois ate "
        "senza prima dopo 不 没 别 除 或 前 后 後 以 な ま".split()
    )


def _repeats(word: str, nouns: Sequence[str]) -> bool:
    """Whether `word` is one of these, or a longer form of one: "bedrooms" for "beds"."""
    stems = (noun.removesuffix("s") for noun in nouns)
    endings = "(?:s|es|n|en|e|ed|ing|ning|rooms?)?"
    return word in nouns or any(
        len(stem) > 2 and re.fullmatch(re.escape(stem) + endings, word) for stem in stems
    )
