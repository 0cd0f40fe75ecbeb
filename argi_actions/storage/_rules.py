"""What the built-in stores accept and refuse, written once so that they agree."""

import json
import math
import random
from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from itertools import repeat
from typing import Any

from argi_actions._options import Duration
from argi_actions.errors import Conflict, NotFound, UsageError
from argi_actions.storage._store import Query, Record

# Three names must fit in one PostgreSQL index entry, which holds about 2,700 bytes.
MAX_NAME_BYTES = 800

MARKER_DATA = '{"format":1}'

# ASCII output carries NUL and lone surrogates through any database.
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
_random = random.SystemRandom()


def check_name(what: str, name: object) -> None:
    if not isinstance(name, str):
        raise UsageError(f"A stored {what} must be a string, not {type(name).__name__}. Pass str(value).")
    try:
        fits = len(name.encode()) <= MAX_NAME_BYTES and "\0" not in name
    except UnicodeEncodeError:
        fits = False
    if not fits:
        raise UsageError(
            f"The {what} {name[:60]!r} cannot be stored. "
            f"Use valid Unicode of at most {MAX_NAME_BYTES} bytes, with no NUL character."
        )


def check_key(kind: str, key: str) -> None:
    check_name("kind", kind)
    check_name(f"{kind} id", key)


def check_listing(
    kind: str, statuses: Sequence[str] | None, owner: str | None, limit: int, after: str | None
) -> None:
    check_key(kind, "" if after is None else after)
    if isinstance(statuses, str):
        raise UsageError(f"`statuses` takes a list. Pass [{statuses!r}].")
    for status in statuses or ():
        check_name("status", status)
    if owner is not None:
        check_name("owner", owner)
    if type(limit) is not int or not 0 <= limit < 2**63:
        raise UsageError(f"`limit` must be a whole number from 0 to 2**63 - 1, not {limit!r}.")


def check_query(kind: str, query: Query, limit: int, after: str | None) -> None:
    check_listing(kind, query.statuses, query.owner, limit, after)
    if query.tenant is not None:
        check_name("tenant", query.tenant)
    _check_terms_and_times(query.terms, since=query.since, until=query.until)


def _check_terms_and_times(terms: Collection[str], **times: float | None) -> None:
    if isinstance(terms, str) or not all(map(isinstance, terms, repeat(str))):
        raise UsageError("`terms` takes a list of strings.")
    for name, value in times.items():
        if value is not None and not (isinstance(value, (int, float)) and math.isfinite(value)):
            raise UsageError(f"`{name}` must be a number of seconds since 1970, not {value!r}.")


def age_in_seconds(kind: str, older_than: Duration) -> float:
    check_name("kind", kind)
    age = older_than.total_seconds() if isinstance(older_than, timedelta) else older_than
    if not isinstance(age, int | float) or not age >= 0:
        raise UsageError(
            f"`older_than` must be a number of seconds, 0 or more, or a timedelta, not {older_than!r}."
        )
    return age


def encode(record: Record) -> tuple[str, dict[str, str | None]]:
    """The record's data and parts as JSON text, with None for a part to remove."""
    check_key(record.kind, record.key)
    for what, name in (("status", record.status), ("owner", record.owner), ("tenant", record.tenant)):
        if name is not None:
            check_name(what, name)
    _check_terms_and_times(record.terms, due=record.due, created=record.created)
    for name in record.parts:
        check_name("part name", name)
    data: Any = record.data
    if not isinstance(data, (dict, Mapping)):
        raise UsageError(f"A record's data must be a mapping, not {type(data).__name__}.")
    try:
        parts = {name: None if part is None else _encode(part) for name, part in record.parts.items()}
        return _encode(dict(data)), parts
    except (TypeError, ValueError, RecursionError) as error:
        raise UsageError(f"The {record.kind} {record.key!r} must hold only JSON values: {error}") from None


def next_version(record: Record) -> int:
    """Versions start at random, so one read before a delete does not fit the record made after it."""
    return record.version + 1 if record.version else _random.randrange(1, 2**52)


def conflict(record: Record) -> Conflict:
    return Conflict(f"The {record.kind} {record.key!r} was changed by someone else. Read it again.")


def nothing_to_list_after(kind: str, after: str) -> NotFound:
    return NotFound(f"There is no {kind} {after!r} to list after. Start from the first page.")
