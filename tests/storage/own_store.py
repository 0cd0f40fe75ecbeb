"""A store as an app would have written it for the first release. It knows none of the later fields."""

import json
import threading
import time
from itertools import count

from argi_actions.errors import Conflict, NotFound
from argi_actions.storage import Record, Store


class OwnStore(Store):
    def __init__(self):
        self._rows, self._lock, self._versions = {}, threading.RLock(), count(1)

    def get(self, kind, key):
        row = self._rows.get((kind, key))
        return row and Record(kind, key, *json.loads(row[0]))

    def put(self, record):
        with self._lock:
            old = self.get(record.kind, record.key) or Record(record.kind, record.key, {})
            if old.version != record.version:
                raise Conflict("Someone else wrote it.")
            parts = {name: part for name, part in {**old.parts, **record.parts}.items() if part is not None}
            fields = [record.data, next(self._versions), parts, record.status, record.owner, record.keep]
            self._rows[record.kind, record.key] = json.dumps(fields, allow_nan=False), time.time()
            return fields[1]

    def list(self, kind, *, statuses=None, owner=None, limit=100, after=None):
        with self._lock:
            keys = [key for each, key in reversed(self._rows) if each == kind]
            if after is not None and after not in keys:
                raise NotFound(after)
            records = [self.get(kind, key) for key in keys[0 if after is None else keys.index(after) + 1 :]]
        found = [
            r for r in records if (statuses is None or r.status in statuses) and owner in (None, r.owner)
        ]
        return found[:limit]

    def delete(self, kind, key):
        with self._lock:
            return self._rows.pop((kind, key), None) is not None

    def prune(self, kind, *, older_than):
        with self._lock:
            cutoff = time.time() - older_than
            every = self.list(kind, limit=len(self._rows))
            stale = [r.key for r in every if not r.keep and self._rows[kind, r.key][1] <= cutoff]
            for key in stale:
                self.delete(kind, key)
                if kind == "run" and not self.get("pruned_run", key):
                    self.put(Record("pruned_run", key, {"format": 1}))
            return len(stale)
