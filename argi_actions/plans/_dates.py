"""Dates and times of day in English text."""

import calendar
import functools
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_NEAR_DAYS = {"yesterday": -1, "today": 0, "tonight": 0, "tomorrow": 1, "day after tomorrow": 2}
_WEEKDAY = f"(?:{'|'.join(_WEEKDAYS)})"
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
DATE = re.compile(
    rf"(?:the )?(?P<near>{'|'.join(_NEAR_DAYS)})"
    rf"|(?:(?P<which>this coming|this|next|last) )?(?P<weekday>{_WEEKDAY})(?: (?P<week>this|next) week)?"
    r"|in (?P<count>\d{1,3}|a) (?P<unit>day|week|month)s?"
    rf"|(?:{_WEEKDAY} (?:, )?)?(?P<named>(?:the )?{_DAY} (?:of )?{_MONTH}|{_MONTH} (?:the )?{_DAY})"
    r"(?: (?:, )?(?P<year>\d{4}))?"
    r"|the (?P<nth>\d\d?)(?:st|nd|rd|th)(?: of (?P<month>this|next) month)?"
    r"|(?P<iso>\d{4}-\d\d-\d\d)|(?P<slashed>\d\d?/\d\d?/\d{4})"
    r"|(?:this|next|last) (?:week|weekend|month|year)"
)
TIME = re.compile(
    r"(?P<word>noon|midday|midnight)"
    r"|(?:(?P<before>morning|afternoon|evening|night) )?(?:a )?(?P<part>half past |quarter past |quarter to )?"
    r"(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d)(?::(?P<second>\d\d))?)?(?P<sharp> o'clock)?"
    r"(?: ?(?P<half>[ap])\.?m\.?| (?:in the|at) (?P<after>morning|afternoon|evening|night))?"
)
_MOMENT = re.compile(r"(?=\d)(?P<day>\d{4}-\d\d-\d\d)?[T ]?(?P<time>\d\d:\d\d(?::\d\d)?)?", re.ASCII)


def read_date(match: re.Match[str], today: date | None) -> date | None:
    """The day that a match of DATE names. None if it names no single day, or one that does not exist."""
    try:
        if match["iso"]:
            return date.fromisoformat(match["iso"])
        if match["slashed"]:
            first, second, year = map(int, match["slashed"].split("/"))
            is_clear = first == second or max(first, second) > 12
            return date(year, min(first, second), max(first, second)) if is_clear else None
        if match["named"]:
            month = next(n for n, name in enumerate(_MONTHS, 1) if name in match["named"])
            number = int(re.sub(r"\D", "", match["named"]))
            if match["year"]:
                return date(int(match["year"]), month, number)
            return today and date(today.year + ((month, number) < (today.month, today.day)), month, number)
        return today and _relative_date(match, today)
    except ValueError:
        return None


def _relative_date(match: re.Match[str], today: date) -> date | None:
    if match["near"]:
        return today + timedelta(_NEAR_DAYS[match["near"]])
    if match["weekday"]:
        return _weekday(_WEEKDAYS.index(match["weekday"]), match["which"], match["week"], today)
    if match["count"]:
        count = 1 if match["count"] == "a" else int(match["count"])
        if match["unit"] == "month":
            return _months_later(today, count)
        return today + timedelta(count * (7 if match["unit"] == "week" else 1))
    if match["nth"]:
        passed = int(match["nth"]) < today.day and not match["month"]
        return _months_later(today, passed or match["month"] == "next").replace(day=int(match["nth"]))
    return None


def _months_later(day: date, count: int) -> date:
    year, month = divmod(day.year * 12 + day.month - 1 + count, 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


def _weekday(index: int, which: str | None, week: str | None, today: date) -> date:
    ahead = index - today.weekday()
    if week:
        return today + timedelta(days=ahead + 7 * (week == "next"))
    if which == "last":
        return today - timedelta(days=-ahead % 7 or 7)
    return today + timedelta(days=ahead % 7 or (0 if which == "this" else 7))


def is_time(match: re.Match[str]) -> bool:
    """Whether a match of TIME is more than a bare number."""
    return ":" in match[0] or any(match[g] for g in ("word", "part", "sharp", "half", "after"))


def read_time(match: re.Match[str]) -> time | None:
    """The time that a match of TIME names. None if it could be morning or evening."""
    if match["word"]:
        return time(0 if match["word"] == "midnight" else 12)
    hour, period = int(match["hour"]), match["after"] or match["before"]
    if hour <= 12 and (match["half"] or period):
        if period == "night" and not 6 <= hour < 12:
            return None
        hour = hour % 12 + (0 if match["half"] == "a" or period == "morning" else 12)
    elif hour < 12 and not match["minute"]:
        return None
    minutes = {"half past ": 30, "quarter past ": 15, "quarter to ": -15}.get(match["part"], 0)
    try:
        clock = datetime(2000, 1, 2, hour, int(match["minute"] or 0), int(match["second"] or 0))
    except ValueError:
        return None
    return (clock + timedelta(minutes=minutes)).time()


class Moments:
    """The dates and times that a lower-case text states. Without `today`, only full dates count."""

    def __init__(self, text: str, today: date | None) -> None:
        self._text = text
        self._today = today

    def _matches(self, pattern: re.Pattern[str]) -> Iterator[re.Match[str]]:
        text = re.sub(r"\b(\d\d?)h(\d\d)\b", r"\1:\2", self._text)
        text = re.sub(r"\b(\d{4})[./](\d\d?)[./](\d\d?)\b", lambda m: f"{m[1]}-{m[2]:0>2}-{m[3]:0>2}", text)
        text = re.sub(r"(?<=\d)t(?=\d\d:)", " ", text).replace(",", " , ")
        return re.finditer(rf"(?<![\w:./])(?:{pattern.pattern})(?![\w/]|[:.]\d)", " ".join(text.split()))

    @functools.cached_property
    def _days(self) -> set[date | None]:
        return {read_date(match, self._today) for match in self._matches(DATE)}

    @functools.cached_property
    def _times(self) -> set[time | None]:
        return {read_time(match) for match in self._matches(TIME) if is_time(match)}

    def has(self, value: str) -> bool:
        """Whether the text states this ISO date, time, or date and time. A time zone is never stated."""
        if parts := _MOMENT.fullmatch(value):
            with suppress(ValueError):
                return (not parts["day"] or date.fromisoformat(parts["day"]) in self._days) and (
                    not parts["time"] or time.fromisoformat(parts["time"]) in self._times
                )
        return False
