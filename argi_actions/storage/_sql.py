"""What the SQLite and PostgreSQL stores share: everything but connecting and `put`."""

import json
import logging
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from argi_actions._options import Duration
from argi_actions.errors import FormatError
from argi_actions.storage import _rules
from argi_actions.storage._store import MARKER_KINDS, Record, Store

logger = logging.getLogger("argi_actions.storage")

Rows = Sequence[Sequence[Any]]

_PRUNE_BATCH = 500
_LAST_ID = 2**63 - 1

# Records and their parts come from one statement, and so from one moment.
_READ = """
    WITH page AS ({page})
    SELECT id, 0, key, data, version, status, owner, keep FROM page
    UNION ALL
    SELECT record, id, name, data, NULL, NULL, NULL, NULL FROM argi_parts WHERE record {in_page}
"""


class SQLStore(Store):
    #: SQL for the database's clock, in seconds since 1970.
    _NOW: str
    #: SQL that tests whether a value is among the ids of `page`, by index.
    _IN_PAGE: str
    #: SQL that compares a column with the value `{}`, such that a listing uses that column's index.
    _LEADS = "= {}"
    #: SQL that holds a listing to the index on the columns `{}`, where the database has such a clause.
    _USING_INDEX = ""

    @abstractmethod
    def _query(self, statement: str, values: Mapping[str, Any]) -> Rows:
        """Run and commit one statement, whose values are written `:name`."""

    def get(self, kind: str, key: str) -> Record | None:
        _rules.check_key(kind, key)
        page = "SELECT * FROM argi_records WHERE kind = :kind AND key = :key"
        found = self._read(page, {"kind": kind, "key": key})
        return _decode(kind, found[0]) if found else None

    def list(
        self,
        kind: str,
        *,
        statuses: Sequence[str] | None = None,
        owner: str | None = None,
        limit: int = 100,
        after: str | None = None,
    ) -> Sequence[Record]:
        _rules.check_listing(kind, statuses, owner, limit, after)
        before = _LAST_ID if after is None else self._id_of(kind, after)
        if statuses is not None and not statuses:
            return []
        wanted = {f"status{n}": status for n, status in enumerate(dict.fromkeys(statuses or ()))}
        page = self._page(tuple(wanted), by_owner=owner is not None)
        records: list[Record] = []
        # A short page tells the caller that it is the last, so a skipped record's place is filled.
        while room := limit - len(records):
            found = self._read(page, {"kind": kind, "owner": owner, "before": before, "room": room, **wanted})
            for rows in found:
                before = rows[0][0]
                try:
                    records.append(_decode(kind, rows))
                except FormatError as error:
                    logger.warning("Left out of a listing: %s", error)
            if len(found) < room:
                break
        return records

    def delete(self, kind: str, key: str) -> bool:
        _rules.check_key(kind, key)
        statement = "DELETE FROM argi_records WHERE kind = :kind AND key = :key RETURNING id"
        return bool(self._query(statement, {"kind": kind, "key": key}))

    def prune(self, kind: str, *, older_than: Duration) -> int:
        age = _rules.age_in_seconds(kind, older_than)
        cutoff = self._query(f"SELECT {self._NOW}", {})[0][0] - age
        # In batches, so that runs in progress never wait long. Each statement tests the records again,
        # because one may be written between being chosen and being deleted.
        stale = "kind = :kind AND id > :last AND NOT keep AND written <= :cutoff"
        choose = f"SELECT id FROM argi_records WHERE {stale} ORDER BY id LIMIT {_PRUNE_BATCH}"
        mark = f"""
            INSERT INTO argi_records (kind, key, version, keep, written, data)
            SELECT :marker, key, 1, false, {self._NOW}, :data FROM argi_records WHERE {stale} AND id <= :end
            ON CONFLICT (key, kind) DO UPDATE SET written = excluded.written RETURNING id
        """
        marked = "EXISTS (SELECT 1 FROM argi_records m WHERE m.kind = :marker AND m.key = argi_records.key)"
        marker = MARKER_KINDS.get(kind)
        delete = f"DELETE FROM argi_records WHERE {stale} AND id <= :end AND {marked if marker else 'true'}"
        values = {"kind": kind, "cutoff": cutoff, "last": 0, "marker": marker, "data": _rules.MARKER_DATA}
        count = 0
        while chosen := self._query(choose, values):
            values["end"] = chosen[-1][0]
            if marker:  # First, so that a crash cannot leave a run with neither its record nor its marker.
                self._query(mark, values)
            count += len(self._query(f"{delete} RETURNING id", values))
            values["last"] = values["end"]
        return count

    def _page(self, status_names: Sequence[str], *, by_owner: bool) -> str:
        def scan(**filters: str) -> str:
            tests, order = ["kind = :kind", "id < :before"], "id DESC"
            if filters:
                (column, name), *others = filters.items()
                tests += [f"{column} {self._LEADS.format(':' + name)}", *(f"{c} = :{n}" for c, n in others)]
                order = f"{column} DESC, id DESC"
            table = f"argi_records {self._USING_INDEX.format('_'.join(filters) or 'kind')}"
            return f"SELECT * FROM {table} WHERE {' AND '.join(tests)} ORDER BY {order} LIMIT :room"

        owner = {"owner": "owner"} if by_owner else {}
        if not status_names:
            return scan(**owner)
        # One short index scan for each status. `status IN (...)` would sort every match.
        scans = (f"SELECT * FROM ({scan(**owner, status=name)}) AS {name}" for name in status_names)
        return f"{' UNION ALL '.join(scans)} ORDER BY id DESC LIMIT :room"

    def _id_of(self, kind: str, key: str) -> int:
        statement = "SELECT id FROM argi_records WHERE kind = :kind AND key = :key"
        if not (rows := self._query(statement, {"kind": kind, "key": key})):
            raise _rules.nothing_to_list_after(kind, key)
        return int(rows[0][0])

    def _read(self, page: str, values: Mapping[str, Any]) -> Sequence[Rows]:
        """For each record, latest first: its own row, and then its parts in the order of their making."""
        by_record = defaultdict(list)
        rows = self._query(_READ.format(page=page, in_page=self._IN_PAGE), values)
        for row in sorted(rows, key=lambda row: (-row[0], row[1])):
            by_record[row[0]].append(row)
        return list(by_record.values())


def _decode(kind: str, rows: Rows) -> Record:
    _, _, key, text, version, status, owner, keep = rows[0]
    try:
        # `encode` raises on the stand-ins that SQLite's reader leaves for bytes that were not UTF-8.
        data = json.loads(str.encode(text))
        parts = {row[2]: json.loads(str.encode(row[3])) for row in rows[1:]}
    except (TypeError, ValueError, RecursionError):
        pass
    else:
        if isinstance(data, dict) and type(version) is int and version > 0:
            return Record(kind, key, data, version, parts, status, owner, bool(keep))
    raise FormatError(
        f"The stored {kind} {key!r} is damaged: it cannot be read. Restore it from a backup, or delete it."
    )


def put_values(record: Record, data: str) -> dict[str, Any]:
    """The values that `insert_or_update` names."""
    return {
        "kind": record.kind,
        "key": record.key,
        "old": record.version,
        "new": _rules.next_version(record),
        "status": record.status,
        "owner": record.owner,
        "keep": bool(record.keep),
        "data": data,
    }


def insert_or_update(record: Record, now: str) -> str:
    """The compare-and-set. It gives the record's id, or no row if someone else wrote first."""
    if record.version == 0:
        return f"""
            INSERT INTO argi_records (kind, key, version, status, owner, keep, written, data)
            VALUES (:kind, :key, :new, :status, :owner, :keep, {now}, :data)
            ON CONFLICT (key, kind) DO NOTHING RETURNING id
        """
    return f"""
        UPDATE argi_records
        SET version = :new, status = :status, owner = :owner, keep = :keep, written = {now}, data = :data
        WHERE kind = :kind AND key = :key AND version = :old RETURNING id
    """
