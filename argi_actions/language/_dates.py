"""The days that a text names, in any language that has a vocabulary.

The text becomes a string with one letter for each word's role. Regular expressions over those letters then
serve every language.
"""

import calendar
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta
from typing import NamedTuple

from argi_actions.language._calendar_words import vocabulary_for
from argi_actions.language._numerals import Numeral, numerals
from argi_actions.language._pieces import UNSPACED, compiled

# n: a number, o: a day of the month, y: a year, D: a date in digits, _: any other word.
_LETTERS = {
    "day": "d", "month": "m", "weekday": "w", "unit": "u", "shift": "s", "coming": "c", "in": "i", "later": "l",
    "from": "f", "since": "F", "for": "k", "one": "n", "weeks_on": "x", "past": "_", "other": "_",
}  # fmt: skip
_HAN_UNITS = {"年": "y", "月": "m", "日": "o", "号": "o", "號": "o"}
_PERIOD = "(?:[sc]u|u[sc])"
_CALENDAR_DAY = "(?:y[no]m|ym[no]|[no]m(?!o)(?:i?y)?|m[no](?:i?y)?|ooy?|D)"
_DAY = (
    rf"(?:[sc]?w)?{_PERIOD}?{_CALENDAR_DAY}{_PERIOD}?w?"
    rf"|{_PERIOD}w|[sc]?w{_PERIOD}|w?[no]{_PERIOD}|{_PERIOD}ow?"
    r"|[wd]x|dinu|wfs|winu|wnul|inuw|[sc]?wu?[no](?!u)|ow|[sc]w|w[sc](?![uw])|w|d|o"
)
_EXPRESSION = (
    rf"knuf|(?P<offset>i?n?u[fi])(?P<anchor>{_DAY})|(?P<start>{_DAY})F(?P<count>nul?)"
    rf"|(?P<day>{_DAY})|i?nuf|inu|nul|{_PERIOD}"
)
_DIGIT_DATE = r"(\d{4}|\d\d?)([./-]) ?(\d\d?)(?:\2 ?(\d{4})|\2(\d\d?)|(\.))?(?![\d/:]|[.,-]\d)"
_ORDINAL_ENDING = r"(?: ?(?:st|nd|rd|th|ste)|de|er|re|ro|e|\.?[o°])(?![^\W\d])"
_NOT_A_DAY = r" ?(?:[ap]\.?m\b|o'clock|uhr\b|uur\b|h\b|[%€$]|[時时点點])"
_WORD = rf"[{UNSPACED}]|[^\W\d{UNSPACED}]+|\d+(?:[.,:]\d+)*[^\W{UNSPACED}]*|\S|\n"


class Day(NamedTuple):
    """Words that name a day. They have no `readings` where that is a whole week, unclear, or does not exist."""

    start: int
    end: int
    #: The likeliest first.
    readings: Sequence[date]
    #: The day gone by that the words could also mean, as "Friday" or "3 May" can.
    past: date | None = None


class _Token(NamedTuple):
    letter: str
    value: str
    start: int
    end: int


class Dates:
    """The dates in a `plain` text. Without `today`, only those with a year count."""

    def __init__(self, text: str, locale: str | None, today: date | None) -> None:
        self._text, self._today = text, today
        self._vocabulary = vocabulary_for(locale)
        #: Whether a word such as "paid" shows that a date may lie in the past.
        self.looks_back = False
        self._tokens: list[_Token] = []
        self._read_tokens({numeral.start: numeral for numeral in numerals(text, locale)})
        self._letters = "".join(token.letter for token in self._tokens)

    def days(self) -> Iterator[Day]:
        for match in compiled(_EXPRESSION).finditer(self._letters):
            tokens = self._tokens[match.start() : match.end()]
            # "The second" is seldom a day, and "two hours ago" names none.
            if match[0] == "o" and not re.search(r"\d|[日号號]", self._text[tokens[0].start : tokens[0].end]):
                continue
            if any(token.value in ("hour", "minute") for token in tokens) and match[0] != "dinu":
                continue
            readings: list[date] = []
            past = None
            with suppress(ValueError, OverflowError):
                readings, past = self._read(match)
            yield Day(tokens[0].start, tokens[-1].end, list(dict.fromkeys(readings)), past)

    def delays(self) -> Iterator[timedelta]:
        """The times from now, such as "in two hours"."""
        for match in re.finditer("(?:i(?:nu)+|(?:nu)+l)(?![nf])", self._letters):
            tokens = self._tokens[match.start() : match.end()]
            counts = [int(token.value) for token in tokens if token.letter == "n"]
            units = [{"hour": 60, "minute": 1}.get(token.value, 0) for token in tokens if token.letter == "u"]
            if all(units):
                minutes = sum(count * unit for count, unit in zip(counts, units, strict=True))
                yield timedelta(minutes=minutes * _direction(tokens))

    def _read_tokens(self, numbers: dict[int, Numeral]) -> None:
        text, at, article = self._text, 0, None
        while word := compiled(_WORD).search(text, at):
            start, token = word.start(), None
            known = self._vocabulary.pattern.match(text, start)
            number = numbers.get(start)
            if word[0][0].isdigit():
                token = self._digits(start, number, article is not None)
            elif number and (not known or number.end > known.end()):
                token = self._number(number)
            elif known:
                row, value = self._vocabulary.words[known[0]]
                self.looks_back |= row == "past"
                if row in ("the", "glue"):
                    at, article = known.end(), start if row == "the" else None
                    continue
                token = _Token(_LETTERS[row], value or "1", start, known.end())
            elif word[0] in ",-/()、" or (
                word[0] == "." and self._tokens and self._tokens[-1].letter in "mno"
            ):
                at = word.end()
                continue
            token = token or _Token("_", "", start, word.end())
            at = token.end
            self._append(token, article)
            article = None

    def _append(self, token: _Token, article: int | None) -> None:
        last = self._tokens[-1] if self._tokens else _Token("_", "", 0, 0)
        is_apart = bool(self._text[last.end : token.start].strip())
        if last.letter in "wd" and not is_apart and self._text[token.start : token.end] == "morgen":
            # "Freitag Morgen" is Friday morning.
            token = token._replace(letter="_")
        if last.letter == "d" and token.letter == "i" and is_apart:
            # "Tomorrow, in two weeks" names two days.
            self._tokens.append(_Token("_", "", token.start, token.start))
        if token.letter == "u" and last.letter in "ny":
            # Chinese and Japanese dates are numbers with units: 2026年3月5日.
            letter = _HAN_UNITS.get(self._text[token.start : token.end])
            has_month = "m" in (letter, *(earlier.letter for earlier in self._tokens[-2:-1]))
            is_count = not has_month and re.match("[以之]?[後后前]", self._text[token.end : token.end + 2])
            if letter and not is_count and (letter == "y") == (last.letter == "y"):
                self._tokens[-1] = _Token(letter, last.value, last.start, token.end)
                return
        if token.letter == "w" and last.letter == "s" and self._text[token.start] in "周週星礼禮":
            # In 下周三, one character is both "week" and the start of "Wednesday".
            self._tokens.append(_Token("u", "week", token.start, token.start))
        if article is not None and token.letter in "no":
            # "The 2 tickets" names no day, but "el 2" does.
            is_day = token.letter == "o" or self._text[article : token.start].strip() not in (
                "the",
                "de",
                "der",
            )
            token = token._replace(letter="o" if is_day else "n", start=article)
        self._tokens.append(token)

    def _digits(self, start: int, number: Numeral | None, after_article: bool) -> _Token | None:
        text = self._text
        before = text[max(start - 2, 0) : start]
        after_month = (
            bool(self._tokens) and self._tokens[-1].letter == "m" and self._tokens[-1].end >= start - 1
        )
        if re.search(r"[$€£#]$|[a-z][-_/]?$", before) and not after_month:
            code = compiled(r"[\w./:-]+").match(text, start)
            return code and _Token("_", "", start, code.end())
        if written := compiled(_DIGIT_DATE).match(text, start):
            follows_a_weekday = bool(self._tokens) and self._tokens[-1].letter == "w"
            is_whole = written[4] or written[5]
            is_short = written[2] == "/" or (
                written[2] == "." and (written[6] or after_article or follows_a_weekday)
            )
            if not after_month and (is_whole or is_short):
                return _Token("D", " ".join(re.findall(r"\d+", written[0])), start, written.end())
        digits = compiled(r"\d{1,4}(?![\d:]|[.,]\d{1,3}\b)").match(text, start)
        if not digits or compiled(_NOT_A_DAY).match(text, digits.end()):
            return None
        if ending := compiled(_ORDINAL_ENDING).match(text, digits.end()):
            return _Token("o", digits[0], start, ending.end())
        if number and number.end > digits.end():
            return self._number(number)
        if compiled(r"[a-z]").match(text, digits.end()) and not self._vocabulary.pattern.match(
            text, digits.end()
        ):
            return None
        return _Token("y" if len(digits[0]) == 4 else "n", digits[0], start, digits.end())

    def _number(self, number: Numeral) -> _Token:
        value = number.value
        if value is None or value.denominator != 1 or not 0 < value < 3000:
            return _Token("_", "", number.start, number.end)
        return _Token(
            "y" if value >= 1000 else "o" if number.is_ordinal else "n", str(value), number.start, number.end
        )

    def _read(self, match: re.Match[str]) -> tuple[list[date], date | None]:
        def part(group: str | int) -> list[_Token]:
            return self._tokens[match.start(group) : match.end(group)]

        if match["day"]:
            return self._day(part("day"))
        if match["anchor"] or match["start"]:
            anchors, past = self._day(part("anchor" if match["anchor"] else "start"))
            count = part("offset" if match["anchor"] else "count")
            if match["offset"] and count[-1].letter == "i" and count[-1].value == "1":
                # "Two days in March" counts from nothing. The German "vor" has the letter of "in" too.
                return anchors, past
            return [_moved(day, count) for day in anchors], past and _moved(past, count)
        return [_moved(self._today, part(0))] if self._today and match[0] in ("inu", "nul") else [], None

    def _day(self, tokens: Sequence[_Token]) -> tuple[list[date], date | None]:
        letters, today = "".join(token.letter for token in tokens), self._today
        values = {token.letter: token.value for token in tokens}
        weekday = int(values["w"]) if "w" in values else None
        period = re.search(_PERIOD, letters)
        shift = next(
            (int(t.value) for t in tokens[period.start() if period else 0 :] if t.letter in "sc"), None
        )
        unit = values["u"] if period else None
        numbers = [int(token.value) for token in tokens if token.letter in "no"]
        year, month = (int(values[letter]) if letter in values else None for letter in "ym")
        if "D" in values:
            year, month, number = self._in_order(values["D"].split())
            numbers = [number]
        elif len(numbers) == 2:
            month = numbers[1]
        if month is not None and year is None and today and unit == "year" and shift is not None:
            year = today.year + shift
        if month is not None and year is not None:
            return _on_weekday([date(year, month, numbers[0])], weekday), None
        if today is None or letters == "wfs":
            return [], None
        if "x" in values:
            days, _ = self._day(tokens[:1])
            return [day + timedelta(weeks=int(values["x"])) for day in days], None
        if "d" in values:
            day = today + timedelta(int(values["d"]))
            is_moved = values.get("u") not in (None, "hour", "minute")
            return [_moved(day, tokens) if is_moved else day], None
        if ("i" in values or "l" in values) and weekday is not None:
            later = _moved(today, tokens)
            return [later + timedelta(weekday - later.weekday())] if values["u"] == "week" else [], None
        if month is not None:
            return _around(
                today,
                lambda n: date(today.year + n, month, numbers[0]),
                1 if weekday is not None else 4,
                weekday,
            )
        if numbers and unit == "month" and shift is not None:
            return _on_weekday([_months_later(today, shift).replace(day=numbers[0])], weekday), None
        if numbers and not unit:
            reach = 1 if weekday is None else 2
            return _around(today, lambda n: _months_later(today, n).replace(day=numbers[0]), reach, weekday)
        if weekday is None or numbers or unit not in (None, "week"):
            return [], None
        return _weekday(today, weekday, shift, by_week=bool(unit), nearest="c" in values)

    def _in_order(self, parts: list[str]) -> tuple[int | None, int, int]:
        """The year, month and day of a date in digits. Raises `ValueError` where their order is not clear."""
        order, year = self._vocabulary.order, None
        if len(parts) == 3 and (len(parts[0]) == 4 or (order.startswith("y") and len(parts[2]) < 4)):
            year, *parts = parts
            order = "md"
        elif len(parts) == 3:
            *parts, year = parts
            # Those who put the year first have no habit for a date that ends with it.
            order = "" if order.startswith("y") or (not order and len(year) < 4) else order
            if len(year) < 4 and not order:
                raise ValueError("Any of the three could be the year.")
        first, second = map(int, parts)
        if first == second or (max(first, second) > 12 and (order != "md" or year is None)):
            month, day = sorted((first, second))
        elif order:
            month, day = (first, second) if order.index("m") < order.index("d") else (second, first)
        else:
            raise ValueError("Either could be the month.")
        if year is None or len(year) == 4:
            return None if year is None else int(year), month, day
        if len(year) != 2 or self._today is None:
            raise ValueError("The century is not known.")
        latest = self._today.year + 20
        return latest - (latest - int(year)) % 100, month, day


def _direction(tokens: Sequence[_Token]) -> int:
    return next((int(token.value) for token in reversed(tokens) if token.letter in "ilf"), 1)


def _moved(day: date, tokens: Sequence[_Token]) -> date:
    """`day`, moved by the count, unit and direction in `tokens`."""
    values = {token.letter: token.value for token in tokens}
    count = int(values.get("n", 1)) * _direction(tokens)
    if values["u"] in ("month", "year"):
        return _months_later(day, count * (12 if values["u"] == "year" else 1))
    return day + timedelta(count * (7 if values["u"] == "week" else 1))


def _months_later(day: date, count: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + count, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def _on_weekday(days: Sequence[date], weekday: int | None) -> list[date]:
    """A date that contradicts its own weekday is no reading."""
    return [day for day in days if weekday in (None, day.weekday())]


def _around(
    today: date, nth: Callable[[int], date], reach: int, weekday: int | None
) -> tuple[list[date], date | None]:
    """The next and the latest of a day that recurs, looking `reach` months or years each way."""
    days = []
    for count in range(-reach, reach + 1):
        with suppress(ValueError):
            days += _on_weekday([nth(count)], weekday)
    ahead, behind = [day for day in days if day >= today], [day for day in days if day < today]
    return ahead[:1] or behind[-1:], behind[-1] if behind and ahead else None


def _weekday(
    today: date, weekday: int, shift: int | None, *, by_week: bool, nearest: bool
) -> tuple[list[date], date | None]:
    ahead = weekday - today.weekday()
    in_that_week = today + timedelta(ahead + 7 * (shift or 0))
    coming, latest = today + timedelta(ahead % 7 or 7), today - timedelta(-ahead % 7 or 7)
    if by_week or abs(shift or 0) > 1:
        return [in_that_week], None
    if shift is None:
        return [coming, today] if ahead == 0 else [coming], latest
    if shift == 0:
        return [today + timedelta(ahead % 7)], in_that_week if ahead < 0 else None
    # People disagree on whether "next Friday" is the coming one, or that of next week.
    return [coming if shift > 0 else latest, *([] if nearest else [in_that_week])], None
