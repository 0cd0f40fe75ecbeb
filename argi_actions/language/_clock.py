"""A time on the user's wall clock, as an instant."""

import re
from datetime import UTC, datetime, tzinfo

from argi_actions.language._text import Phrase, Text, moment_text

_SKIPPED = Phrase("time.skipped", "{time} does not exist in {zone}, because the clocks go forward.")
_REPEATED = Phrase("time.repeated", "{time} happens twice in {zone}, because the clocks go back.")


def in_zone(value: object, zone: tzinfo) -> list[str] | None:
    """The instants that an ISO date and time with no zone can mean there. None for any other value.

    Daylight saving makes that none, or two, once a year.
    """
    if not isinstance(value, str) or not re.match(r"\d{4}-\d\d-\d\d[T ]\d\d:", value):
        return None
    try:
        wall = datetime.fromisoformat(value)
        if wall.tzinfo is not None:
            return None
        instants = [wall.replace(tzinfo=zone, fold=fold).astimezone(UTC).astimezone(zone) for fold in (0, 1)]
    except (ValueError, OverflowError):
        return None
    return list(dict.fromkeys(at.isoformat() for at in instants if at.replace(tzinfo=None) == wall))


def why_unclear(value: str, zone: tzinfo) -> Text:
    """The reason to ask about a time for which `in_zone` gives none or two."""
    return (_REPEATED if in_zone(value, zone) else _SKIPPED)(time=moment_text(value), zone=str(zone))
