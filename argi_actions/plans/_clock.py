"""A time in an argument, on the user's clock."""

from datetime import datetime, tzinfo

from argi_actions.language._clock import in_zone, why_unclear


def times_in_zone(
    text: str, zone: tzinfo, *, wants_zone: bool, guessed: bool
) -> tuple[list[str], str | None]:
    """What a date and time may mean, and the reason to ask if daylight saving makes that none or two.

    `guessed` says that the model chose any offset in `text`. Where the clocks change, that is for the user to say.
    """
    try:
        given = datetime.fromisoformat(text)
    except ValueError:
        return [text], None
    wall = given.replace(tzinfo=None)
    if given.tzinfo is None:
        plain = text
    elif guessed and given.utcoffset() in {zone.utcoffset(wall.replace(fold=fold)) for fold in (0, 1)}:
        plain = wall.isoformat()
    else:
        return [text], None
    instants = in_zone(plain, zone)
    if instants is None:
        return [text], None
    if not instants or (len(instants) > 1 and (wants_zone or given.tzinfo)):
        return instants, why_unclear(plain, zone)
    return instants if wants_zone and given.tzinfo is None else [text], None
