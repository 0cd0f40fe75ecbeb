"""Finding runs: text as search terms, and the query that a caller's filters make."""

import hashlib
import re
import time
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

from argi_actions._options import Duration, require_name, seconds
from argi_actions.errors import UsageError
from argi_actions.storage import Query

#: A run is found by this many different words of its request, of its plan, and of each call.
_MOST_WORDS = 1_000
_MOST_WORDS_ASKED = 20
_BITS_IN_A_SKETCH = 1024
# Chinese and Japanese put no space between words, so each of their characters counts as one.
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"
# Slow to compile, so that waits for the first text which is not ASCII.
_WORD = rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+"
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_HEX_ID = re.compile(r"[0-9a-f]{8}[0-9a-f-]{16,}")
_ACCENTS = re.compile(r"[\u0300-\u036f]")


def _texts(values: Iterable[object]) -> list[str]:
    """The text and numbers of JSON values, in order. Keys are left out."""
    found = []
    for value in values:
        if isinstance(value, (str, int, float)):
            if not isinstance(value, bool):
                found.append(str(value))
        elif isinstance(value, (dict, list, tuple, Mapping)):
            found += _texts(value if isinstance(value, (list, tuple)) else value.values())
    return found


def words_of(value: object) -> set[str]:
    """The terms for a JSON value: its first different words, without case or accents."""
    text = " ".join(_texts([value]))
    plain = (
        text.lower() if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    )
    words = _ASCII_WORD if plain.isascii() else re.compile(_WORD)
    if len(plain) <= _MOST_WORDS:
        return set(words.findall(plain))
    found: set[str] = set()
    for word in words.finditer(plain):
        found.add(word[0])
        if len(found) == _MOST_WORDS:
            break
    return found


def short_id(run_id: str) -> str | None:
    """The start of a plan's id or of a UUID, by which people name the run. None for any other id."""
    return run_id[:8] if _HEX_ID.fullmatch(run_id) else None


def labels(**values: str | None) -> list[str]:
    """Terms that no word can equal, since a word has no colon."""
    return [f"{name}:{value}" for name, value in values.items() if value is not None]


def query_of(
    statuses: list[str] | None,
    owner: str | None,
    tenant: str | None,
    action: str | None,
    text: str | None,
    since: datetime | Duration | None,
    until: datetime | Duration | None,
) -> Query:
    terms = labels(action=None if action is None else require_name("action", action))
    if text is not None:
        words = words_of(require_name("text", text))
        if not 0 < len(words) <= _MOST_WORDS_ASKED:
            raise UsageError(f"text must hold 1 to {_MOST_WORDS_ASKED} words or numbers, not {len(words)}.")
        terms += sorted(words)
    start, end = _moment("since", since), _moment("until", until)
    if terms or start is not None or end is not None:
        terms += labels(owner=owner, tenant=tenant)  # Either may be the rarest term.
    return Query(statuses=statuses, owner=owner, tenant=tenant, terms=terms, since=start, until=end)


def _moment(name: str, given: datetime | Duration | None) -> float | None:
    if given is None:
        return None
    if isinstance(given, int | float | timedelta):
        return time.time() - seconds(name, given)
    if not isinstance(given, datetime) or given.utcoffset() is None:
        raise UsageError(
            f"{name} must be a datetime with a time zone, or a duration before now, not {given!r}."
        )
    return given.timestamp()


def _in_period(query: Query, created: float) -> bool:
    return (query.since is None or created >= query.since) and (query.until is None or created < query.until)


def matches(query: Query, tenant: str | None, created: float, terms: Callable[[], set[str]]) -> bool:
    """The exact test of a search. An index may let more through, and an app's own store may have none."""
    has_terms = not query.terms or terms().issuperset(query.terms)
    return has_terms and query.tenant in (None, tenant) and _in_period(query, created)


def sketch_of(terms: Iterable[str]) -> str:
    """A run's terms in 256 characters, for the summary by which Temporal lists it."""
    return f"{_sketch(terms):x}"


def summary_filter(query: Query) -> Callable[[Mapping[str, Any]], bool]:
    """Says whether a run with a given summary may match, so that the others need not be read."""
    bits = _sketch(query.terms)
    return lambda summary: (
        (not query.statuses or summary["status"] in query.statuses)
        and query.owner in (None, summary.get("owner"))
        and query.tenant in (None, summary.get("tenant"))
        and _in_period(query, summary["created"])
        # A summary of version 0.1 has no sketch.
        and ("terms" not in summary or int(summary["terms"], 16) & bits == bits)
    )


def _sketch(terms: Iterable[str]) -> int:
    """A Bloom filter: a run whose sketch lacks a bit of the query's cannot match."""
    bits = 0
    for term in terms:
        number = int.from_bytes(hashlib.sha256(term.encode(errors="surrogatepass")).digest()[:8])
        bits |= 1 << number % _BITS_IN_A_SKETCH | 1 << (number >> 32) % _BITS_IN_A_SKETCH
    return bits
