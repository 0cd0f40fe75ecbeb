"""A SQL store's encryption: which keys it has been written with, and moving its records to the first key.

Each key that has written leaves a plain record that holds only the key's id. So a process with a wrong key, or
with none, is refused before it writes anything, and not only when it meets a record that it cannot read.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from argi_actions.errors import UsageError
from argi_actions.storage._keys import Keyring

logger = logging.getLogger("argi_actions.storage")

_KIND = "encryption_key"
_BATCH = 100

RunQuery = Callable[[str, Mapping[str, Any]], Sequence[Sequence[Any]]]


class KeysInUse:
    """The store's list of keys, beside the keys that this process was given. `now` is SQL for the time."""

    def __init__(self, query: RunQuery, keys: Keyring, now: str) -> None:
        self._query, self._keys, self._now = query, keys, now

    def listed(self) -> list[str]:
        rows = self._query("SELECT key FROM argi_records WHERE kind = :kind ORDER BY id", {"kind": _KIND})
        return [key_id for (key_id,) in rows]

    def require_any(self) -> None:
        if (listed := self.listed()) and set(listed).isdisjoint(self._keys.ids):
            raise self._keys.lacking(listed)

    def require_all(self) -> None:
        if missing := [key_id for key_id in self.listed() if key_id not in self._keys.ids]:
            raise self._keys.lacking(missing)

    def add_first(self) -> None:
        add = f"""
            INSERT INTO argi_records (kind, key, version, keep, written, data)
            VALUES (:kind, :key, 1, true, {self._now}, :data) ON CONFLICT (key, kind) DO NOTHING RETURNING id
        """
        for key_id in self._keys.ids[:1]:
            self._query(add, {"kind": _KIND, "key": key_id, "data": '{"format":1}'})

    def reencrypt(self) -> int:
        """Encrypt every value with the first key, and count the records that changed."""
        if not self._keys.ids:
            raise UsageError("There is no key to encrypt with. Give open_store keys=, or set ARGI_KEYS.")
        self.require_all()
        self.add_first()
        page = f"SELECT id, kind, key, data FROM argi_records WHERE id > :last ORDER BY id LIMIT {_BATCH}"
        count = last = 0
        while records := self._query(page, {"last": last}):
            count += sum(self._rewrite(*record) for record in records if record[1] != _KIND)
            last = records[-1][0]
        retire = "DELETE FROM argi_records WHERE kind = :kind AND key = :key RETURNING id"
        for key_id in self._keys.ids[1:]:
            self._query(retire, {"kind": _KIND, "key": key_id})
        return count

    def _rewrite(self, record: int, kind: str, key: str, data: str) -> bool:
        """Each value is replaced only if nobody has written it since. The record's version and age stay."""
        parts = self._query("SELECT id, name, data FROM argi_parts WHERE record = :id", {"id": record})
        values: list[tuple[str, int, str, tuple[str, ...]]] = [("argi_records", record, data, (kind, key))]
        values += [("argi_parts", row, text, (kind, key, name)) for row, name, text in parts]
        changes = []
        for table, row, old, place in values:
            if not self._keys.is_current(old):
                try:
                    new = self._keys.seal(self._keys.unseal(old, *place).decode(), *place)
                except (TypeError, ValueError):
                    logger.warning("A damaged value of the %s %r was not encrypted again.", kind, key)
                else:
                    changes.append((table, {"id": row, "old": old, "new": new}))
        if changes and kind == "run":
            # First, so that a crash leaves a record that the next try still picks. The next search indexes it.
            self._query("DELETE FROM argi_terms WHERE record = :id RETURNING record", {"id": record})
            self._query("UPDATE argi_records SET created = NULL WHERE id = :id RETURNING id", {"id": record})
        for table, change in changes:
            self._query(f"UPDATE {table} SET data = :new WHERE id = :id AND data = :old RETURNING id", change)
        return bool(changes)
