"""The options by which `argi runs list` and `argi runs export` choose runs."""

import re
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import typer

from argi_actions.errors import UsageError

Statuses = Annotated[
    list[str] | None, typer.Option("--status", help="Such as awaiting_approval, waiting or stalled.")
]
Action = Annotated[str | None, typer.Option("--action", help="An action in the run's plan.")]
Words = Annotated[str | None, typer.Option("--text", help="Whole words in the request or the arguments.")]
_TIME = "an ISO date or time (UTC unless it has an offset), or an age such as 30m, 12h or 7d"
Since = Annotated[str | None, typer.Option("--since", help=f"Started at or after {_TIME}.")]
Until = Annotated[str | None, typer.Option("--until", help="Started before this, written as for --since.")]
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}


def filters_of(
    status: list[str] | None,
    owner: str | None,
    tenant: str | None,
    action: str | None,
    words: str | None,
    since: str | None,
    until: str | None,
) -> dict[str, Any]:
    statuses = [name.upper().replace("-", "_") for name in status] if status else None
    period = {"since": moment_of("--since", since), "until": moment_of("--until", until)}
    return {"status": statuses, "owner": owner, "tenant": tenant, "action": action, "text": words, **period}


def moment_of(option: str, given: str | None) -> datetime | None:
    if given is None:
        return None
    try:
        if age := re.fullmatch(r"([0-9]+)([smhd])", given):
            return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])})
        moment = datetime.fromisoformat(given)
    except (ValueError, OverflowError):
        raise UsageError(f"{option} takes {_TIME}, not {given!r}.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
