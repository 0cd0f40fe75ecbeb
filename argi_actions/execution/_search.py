"""Finding runs: the terms that a run is indexed by, and the query that a caller's filters make."""

import hashlib
import re
import time
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from itertools import chain
from typing import TYPE_CHECKING, Any

from argi_actions._options import Duration, require_name, seconds
from argi_actions.errors import UsageError
from argi_actions.storage import Query

if TYPE_CHECKING:
    from argi_actions.execution._ledger import Ledger

#: A run is found by this many different words of its request, of its plan, and of each call.
_MOST_WORDS = 1_000
_MOST_WORDS_ASKED = 20
_BITS_IN_A_SKETCH = 1024
# Chinese and Japanese put no space between words, so each of their characters counts as one.
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_ACCENTS = re.compile(r"[\u0300-\u036f]")


def _words(value: object) -> Iterator[str]:
    """The words of a JSON value, without case or accents. Keys are left out."""
    if isinstance(value, Mapping | list | tuple):
        for member in value.values() if isinstance(value, Mapping) else value:
            yield from _words(member)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", str(value)).casefold())
        yield from (found[0] for found in _WORD.finditer(plain))


def _first_words(value: object) -> set[str]:
    found: set[str] = set()
    for word in _words(value):
        found.add(word)
        if len(found) == _MOST_WORDS:
            break
    return found


def _labels(**values: str | None) -> list[str]:
    """Terms that no word can equal, since a word has no colon."""
    return [f"{name}:{value}" for name, value in values.items() if value is not None]


def terms_of(ledger: "Ledger", changed: Collection[str] | None = None) -> set[str]:
    """The run's terms, or only those that its `changed` parts bring."""
    terms: set[str] = set()
    if changed is None or "plan" in changed:
        calls = ledger.calls.values()
        terms.update(_labels(owner=ledger.owner, tenant=ledger.tenant))
        terms.update(chain.from_iterable(_labels(action=call.action) for call in calls))
        terms |= _first_words(ledger.origin.request)
        terms |= _first_words([[call.action, call.args] for call in calls])
    for name in ledger.parts if changed is None else changed:
        kind, _, key = name.partition(":")
        if kind == "approval":
            terms |= _first_words(ledger.approvals[key].final_args)
        elif kind == "step" and key in ledger.steps:
            call = ledger.call_of(key)
            # Only a write's arguments, and only where the plan does not hold them: most steps add nothing.
            if call.writes and (ledger.traits[call.id].uses or key != call.id):
                terms |= _first_words(ledger.steps[key].args)
    return terms


def query_of(
    statuses: list[str] | None,
    owner: str | None,
    tenant: str | None,
    action: str | None,
    text: str | None,
    since: datetime | Duration | None,
    until: datetime | Duration | None,
) -> Query:
    terms = _labels(action=None if action is None else require_name("action", action))
    if text is not None:
        words = _first_words(require_name("text", text))
        if not 0 < len(words) <= _MOST_WORDS_ASKED:
            raise UsageError(f"text must hold 1 to {_MOST_WORDS_ASKED} words or numbers, not {len(words)}.")
        terms += sorted(words)
    start, end = _moment("since", since), _moment("until", until)
    if terms or start is not None or end is not None:
        terms += _labels(owner=owner, tenant=tenant)  # Either may be the rarest term.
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


def matches(query: Query, ledger: "Ledger") -> bool:
    """The exact test of a search. An index may let more through, and an app's own store may have none."""
    return (
        query.tenant in (None, ledger.tenant)
        and _in_period(query, ledger.head.created_at)
        and (not query.terms or terms_of(ledger).issuperset(query.terms))
    )


def sketch_of(ledger: "Ledger") -> str:
    """The run's terms in 256 characters, for the summary by which Temporal lists it."""
    return f"{_sketch(terms_of(ledger)):x}"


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
