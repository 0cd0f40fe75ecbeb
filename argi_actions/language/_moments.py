"""Whether a text states a proposed date or time."""

import functools
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone

from argi_actions.language._calendar_words import plain
from argi_actions.language._clock import in_zone
from argi_actions.language._dates import Dates
from argi_actions.language._times import times

_ISO = r"(?=\d)(?P<day>\d{4}-\d\d-\d\d)?[T ]?(?P<time>\d\d:\d\d(?::\d\d)?)?(?P<offset>(?<=:\d\d)(?:Z|[+-]\d\d:\d\d))?"
_OTHER_ZONE = (
    r"z\b|[+-]\d\d:?\d\d| \(?(?:utc|gmt|[ecmp][sd]t|[cem]e[sd]?[tz]|[bjk]st|eastern|central|pacific)\b"
)
# The model is told the time to the minute, and takes a while to answer.
_DRIFT = timedelta(minutes=2)


class Moments:
    """The dates and times that a text states. Without `now`, only full dates count."""

    def __init__(self, text: str, locale: str | None, now: datetime | None) -> None:
        self._given, self._locale, self._now = text, locale, now

    @functools.cached_property
    def _text(self) -> str:
        return re.sub(r"[^\S\n]+", " ", plain(self._given))

    @functools.cached_property
    def _dates(self) -> Dates:
        return Dates(self._text, self._locale, self._now and self._now.date())

    @functools.cached_property
    def _days(self) -> set[date | None]:
        days = list(self._dates.days())
        past = [day.past for day in days if self._dates.looks_back]
        return {*past, *(reading for day in days for reading in day.readings)}

    @functools.cached_property
    def _times(self) -> set[time | None]:
        """Those on the user's own clock. "3 pm UTC" is not."""
        found = times(self._text, self._locale)
        return {t.value for t in found if not re.match(_OTHER_ZONE, self._text[t.end : t.end + 30])}

    def has(self, value: str) -> bool:
        """Whether the text states this ISO date, time, or both. A value with an offset needs the user's zone."""
        if not (parts := re.fullmatch(_ISO, value, re.ASCII)):
            return False
        with suppress(ValueError, OverflowError):
            if parts["day"] and parts["time"]:
                return self._has_instant(datetime.fromisoformat(value))
            if parts["day"]:
                return date.fromisoformat(parts["day"]) in self._days
            return not parts["offset"] and time.fromisoformat(parts["time"]) in self._times
        return False

    def _has_instant(self, value: datetime) -> bool:
        now = self._now
        if now is not None:
            instant = (value if value.tzinfo else value.replace(tzinfo=now.tzinfo)).astimezone(UTC)
            if any(abs(now.astimezone(UTC) + delay - instant) <= _DRIFT for delay in self._dates.delays()):
                return True
        if value.tzinfo is not None:
            # A bare offset is the server's, which says nothing about the user.
            if now is None or now.tzinfo is None or isinstance(now.tzinfo, timezone):
                return False
            value = value.astimezone(now.tzinfo).replace(tzinfo=None)
            if len(in_zone(value.isoformat(), now.tzinfo) or ()) != 1:
                return False
        return value.date() in self._days and value.time() in self._times
