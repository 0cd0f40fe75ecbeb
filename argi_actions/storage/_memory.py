"""A bounded store in this process's memory."""

import json
import math
import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, islice

from argi_actions._options import Duration, require_count
from argi_actions.errors import StoreError
from argi_actions.storage import _rules
from argi_actions.storage._store import MARKER_KINDS, Label, Query, Record, Store


@dataclass(slots=True)
class _Row:
    """Held as JSON text, so that no caller shares an object with the store."""

    data: str
    version: int
    parts: dict[str, str]
    status: str | None
    owner: str | None
    keep: bool
    tenant: str | None = None
    due: float | None = None
    created: float | None = None
    terms: set[str] = field(default_factory=set)

    def record(self, kind: str, key: str) -> Record:
        parts = {name: json.loads(text) for name, text in self.parts.items()}
        labels = self.status, self.owner, self.keep, self.tenant, self.due
        return Record(kind, key, json.loads(self.data), self.version, parts, *labels)

    def matches(self, query: Query) -> bool:
        if query.is_search:
            since = -math.inf if query.since is None else query.since
            until = math.inf if query.until is None else query.until
            if self.created is None or not since <= self.created < until:
                return False
        return (
            (query.statuses is None or self.status in query.statuses)
            and query.owner in (None, self.owner)
            and query.tenant in (None, self.tenant)
            and self.terms.issuperset(query.terms)
        )


class MemoryStore(Store):
    """Holds up to `max_records` of each kind, and then forgets the one that was written longest ago."""

    blocking = False

    def __init__(self, max_records: int = 10_000) -> None:
        require_count("max_records", max_records)
        self._max_records = max_records
        self._lock = threading.Lock()
        self._rows: defaultdict[str, dict[str, _Row]] = defaultdict(dict)
        # When each record that may be forgotten was last written, oldest first.
        self._written: defaultdict[str, OrderedDict[str, float]] = defaultdict(OrderedDict)

    def get(self, kind: str, key: str) -> Record | None:
        _rules.check_key(kind, key)
        with self._lock:
            row = self._rows[kind].get(key)
            return row.record(kind, key) if row else None

    def put(self, record: Record) -> int:
        data, changed = _rules.encode(record)
        version = _rules.next_version(record)
        with self._lock:
            rows, written = self._rows[record.kind], self._written[record.kind]
            old = rows.get(record.key)
            if (old.version if old else 0) != record.version:
                raise _rules.conflict(record)
            if not old and len(rows) >= self._max_records:
                self._make_room(record.kind)
            parts = old.parts if old else {}
            for name, text in changed.items():
                if text is None:
                    parts.pop(name, None)
                else:
                    parts[name] = text
            labels = record.status, record.owner, bool(record.keep), record.tenant, record.due
            row = rows[record.key] = _Row(data, version, parts, *labels, record.created)
            if old and old.created is not None:
                row.created, row.terms = old.created, old.terms
            if row.created is not None:
                row.terms.update(record.terms)
            written.pop(record.key, None)
            if not record.keep:
                written[record.key] = time.time()
            return version

    def _make_room(self, kind: str) -> None:
        if not self._written[kind]:
            raise StoreError(
                f"The memory store is full: it holds {self._max_records:,} unfinished {kind}s. "
                "Finish or cancel some, open it as 'memory://?max_records=N', or use SQLite."
            )
        self._forget(kind, next(iter(self._written[kind])))

    def _forget(self, kind: str, key: str) -> None:
        del self._written[kind][key], self._rows[kind][key]
        if marker := MARKER_KINDS.get(kind):
            if len(self._rows[marker]) >= self._max_records:
                self._make_room(marker)
            self._rows[marker][key] = _Row(_rules.MARKER_DATA, 1, {}, None, None, False)
            self._written[marker][key] = time.time()

    def list(
        self,
        kind: str,
        *,
        statuses: Sequence[str] | None = None,
        owner: str | None = None,
        limit: int = 100,
        after: str | None = None,
    ) -> Sequence[Record]:
        return self._matching(kind, Query(statuses=statuses, owner=owner), limit, after)

    def list_matching(
        self, kind: str, query: Query, *, limit: int = 100, after: str | None = None
    ) -> Sequence[Record]:
        if type(self).list is not MemoryStore.list:  # A subclass's own listing must not be bypassed.
            return super().list_matching(kind, query, limit=limit, after=after)
        return self._matching(kind, query, limit, after)

    def list_due(self, kind: str, now: float) -> Sequence[str]:
        _rules.check_name("kind", kind)
        with self._lock:
            times = [(row.due, key) for key, row in self._rows[kind].items() if row.due is not None]
        return [key for due, key in sorted(times) if due <= now]

    def _labels(self, owner: str, kinds: Sequence[str]) -> Sequence[Label]:
        with self._lock:
            return [
                Label(kind, key, row.tenant)
                for kind, rows in self._rows.items()
                for key, row in rows.items()
                if row.owner == owner
            ]

    def _wipe_free_space(self) -> Sequence[str]:
        return []

    def _matching(self, kind: str, query: Query, limit: int, after: str | None) -> Sequence[Record]:
        _rules.check_query(kind, query, limit, after)
        with self._lock:
            rows = self._rows[kind]
            if after is not None and after not in rows:
                raise _rules.nothing_to_list_after(kind, after)
            latest_first = reversed(rows)
            keys = latest_first if after is None else islice(dropwhile(after.__ne__, latest_first), 1, None)
            matching = (key for key in keys if rows[key].matches(query))
            return [rows[key].record(kind, key) for key in islice(matching, limit)]

    def delete(self, kind: str, key: str) -> bool:
        _rules.check_key(kind, key)
        with self._lock:
            self._written[kind].pop(key, None)
            return self._rows[kind].pop(key, None) is not None

    def prune(self, kind: str, *, older_than: Duration) -> int:
        cutoff = time.time() - _rules.age_in_seconds(kind, older_than)
        with self._lock:
            stale = [key for key, written in self._written[kind].items() if written <= cutoff]
            for key in stale:
                self._forget(kind, key)
            return len(stale)
