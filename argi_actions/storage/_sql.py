"""What the SQLite and PostgreSQL stores share: everything but connecting and `put`."""

import json
import logging
import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from argi_actions._options import Duration
from argi_actions.errors import FormatError
from argi_actions.storage import _rules
from argi_actions.storage._encryption import KeysInUse
from argi_actions.storage._keys import Keyring
from argi_actions.storage._store import MARKER_KINDS, Label, Query, Record, Store

logger = logging.getLogger("argi_actions.storage")

Rows = Sequence[Sequence[Any]]

_PRUNE_BATCH, _FILL_BATCH = 500, 200
# A search counts the records of each term up to here, to find the rarest.
_MANY = 500
_LAST_ID = 2**63 - 1

# Records and their parts come from one statement, and so from one moment.
_READ = """
    WITH page AS ({page})
    SELECT id, 0, key, data, version, status, owner, keep, tenant, due, created FROM page
    UNION ALL
    SELECT record, id, name, data, NULL, NULL, NULL, NULL, NULL, NULL, NULL FROM argi_parts
    WHERE record {in_page}
"""

#: Indexes an older record. Its version and its age stay as they are.
SET_INDEXED = """
    UPDATE argi_records SET tenant = :tenant, due = :due, created = :created
    WHERE id = :id AND version = :old RETURNING id, created
"""


class SQLStore(Store):
    #: SQL for the database's clock, in seconds since 1970.
    _NOW: str
    #: SQL that tests whether a value is among the ids that the query `{}` gives, by index.
    _AMONG: str
    #: SQL that compares a column with the value `{}`, such that a listing uses that column's index.
    _LEADS = "= {}"
    #: SQL that holds a listing to the index on the columns `{}`, where the database has such a clause.
    _USING_INDEX = ""
    _may_write = False

    @abstractmethod
    def _query(self, statement: str, values: Mapping[str, Any]) -> Rows:
        """Run and commit one statement, whose values are written `:name`."""

    @abstractmethod
    def _index(self, batch: Sequence[Mapping[str, Any]]) -> None:
        """For each of these values, run `SET_INDEXED` and add the terms, all or nothing."""

    @property
    def _keys_in_use(self) -> KeysInUse:
        return KeysInUse(self._query, self._keys, self._NOW)

    def _before_write(self) -> None:
        """The first write of each process checks its keys."""
        if not self._may_write:
            self._keys_in_use.require_any()
            self._keys_in_use.add_first()
            self._may_write = True

    def _encode(self, record: Record) -> tuple[dict[str, Any], dict[str, str | None]]:
        """The values that `insert_or_update` names, and the parts, as they are stored."""
        data, parts = _rules.encode(record)
        self._before_write()
        seal, place = self._keys.seal, (record.kind, record.key)
        sealed = {name: text and seal(text, *place, name) for name, text in parts.items()}
        return _put_values(record, seal(data, *place), self._keys), sealed

    def reencrypt(self) -> int:
        count = self._keys_in_use.reencrypt()
        self._wipe_free_space()
        return count

    def _labels(self, owner: str, kinds: Sequence[str]) -> Sequence[Label]:
        _rules.check_name("owner", owner)
        self._keys_in_use.require_all()
        statement = "SELECT kind, key, tenant FROM argi_records WHERE owner = :owner"
        return [Label(*row) for row in self._query(statement, {"owner": owner})]

    def get(self, kind: str, key: str) -> Record | None:
        _rules.check_key(kind, key)
        page = "SELECT * FROM argi_records WHERE kind = :kind AND key = :key"
        found = self._read(page, {"kind": kind, "key": key})
        return _decode(kind, found[0], self._keys) if found else None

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
        return self._matching(kind, query, limit, after)

    def list_due(self, kind: str, now: float) -> Sequence[str]:
        _rules.check_name("kind", kind)
        table = f"argi_records {self._USING_INDEX.format('due')}"
        statement = f"SELECT key FROM {table} WHERE kind = :kind AND due <= :now ORDER BY due"
        return [key for (key,) in self._query(statement, {"kind": kind, "now": float(now)})]

    def _fill_indexes(self, kind: str, describe: Callable[[Record], Record]) -> None:
        table = f"argi_records {self._USING_INDEX.format('unindexed')}"
        unindexed = f"kind {self._LEADS.format(':kind')} AND created IS NULL"
        page = f"SELECT * FROM {table} WHERE {unindexed} ORDER BY kind, id LIMIT {_FILL_BATCH}"
        # A record that is written meanwhile is not changed, and so comes up again.
        while found := self._read(page, {"kind": kind}):
            self._before_write()
            batch = []
            for rows in found:
                try:
                    record = describe(_decode(kind, rows, self._keys))
                except FormatError as error:
                    logger.warning("Left out of the search index: %s", error)
                    record = Record(kind, rows[0][2], {}, created=0.0)
                batch.append({**_index_values(record, self._keys), "id": rows[0][0], "old": rows[0][4]})
            self._index(batch)

    def _matching(self, kind: str, query: Query, limit: int, after: str | None) -> Sequence[Record]:
        _rules.check_query(kind, query, limit, after)
        values: dict[str, Any] = {"kind": kind, "owner": query.owner, "tenant": query.tenant}
        values["before"], values["at"] = (_LAST_ID, math.inf) if after is None else self._place(kind, after)
        if query.statuses is not None and not query.statuses:
            return []
        statuses = {f"status{n}": status for n, status in enumerate(dict.fromkeys(query.statuses or ()))}
        values |= statuses
        columns = [name for name in ("owner", "tenant") if values[name] is not None]
        if query.is_search:
            self._keys_in_use.require_all()  # Terms that were hashed with a missing key would not be found.
            terms = [
                {f"term{n}_{k}": each for k, each in enumerate(self._keys.spellings(kind, term))}
                for n, term in enumerate(sorted(set(query.terms)) or [""])
            ]
            values |= {name: each for spellings in terms for name, each in spellings.items()}
            values["since"] = -math.inf if query.since is None else float(query.since)
            if query.until is not None and query.until <= values["at"]:
                values["before"], values["at"] = 0, float(query.until)
            page = self._search_page([tuple(each) for each in terms], tuple(statuses), columns, values)
        else:
            page = self._page(tuple(statuses), columns)
        records: list[Record] = []
        # A short page tells the caller that it is the last, so a skipped record's place is filled.
        while room := limit - len(records):
            found = self._read(page, {**values, "room": room})
            for rows in sorted(found, key=lambda rows: -rows[0][-1]) if query.is_search else found:
                values["before"], values["at"] = rows[0][0], rows[0][-1]
                try:
                    records.append(_decode(kind, rows, self._keys))
                except FormatError as error:
                    logger.warning("Left out of a listing: %s", error)
            if len(found) < room:
                break
        return records

    def delete(self, kind: str, key: str) -> bool:
        _rules.check_key(kind, key)
        self._before_write()
        statement = "DELETE FROM argi_records WHERE kind = :kind AND key = :key RETURNING id"
        return bool(self._query(statement, {"kind": kind, "key": key}))

    def prune(self, kind: str, *, older_than: Duration) -> int:
        age = _rules.age_in_seconds(kind, older_than)
        self._before_write()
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

    def _page(self, statuses: Sequence[str], columns: Sequence[str], before: str = ":before") -> str:
        """SQL for a page by id. `statuses` name values, and each of `columns` is compared with its own."""

        def scan(**status: str) -> str:
            # An index leads with the owner or the tenant, and then the status.
            indexed = {**{column: column for column in columns[:1]}, **status}
            tests, order = (
                ["kind = :kind", f"id < {before}", *(f"{c} = :{c}" for c in columns[1:])],
                "id DESC",
            )
            if indexed:
                (column, name), *others = indexed.items()
                tests += [f"{column} {self._LEADS.format(':' + name)}", *(f"{c} = :{n}" for c, n in others)]
                order = f"{column} DESC, id DESC"
            table = f"argi_records {self._USING_INDEX.format('_'.join(indexed) or 'kind')}"
            return f"SELECT * FROM {table} WHERE {' AND '.join(tests)} ORDER BY {order} LIMIT :room"

        if not statuses:
            return scan()
        # One short index scan for each status. `status IN (...)` would sort every match.
        scans = (f"SELECT * FROM ({scan(status=name)}) AS {name}" for name in statuses)
        return f"{' UNION ALL '.join(scans)} ORDER BY id DESC LIMIT :room"

    def _search_page(
        self,
        terms: Sequence[Sequence[str]],
        statuses: Sequence[str],
        columns: Sequence[str],
        values: Mapping[str, Any],
    ) -> str:
        """SQL for a page by time. It walks the rarest term or status, and tests each record for the rest.

        Each of `terms` names the values that one term may have been written as.
        """
        in_range = "created >= :since AND (created, record) < (:at, :before)"
        latest = "ORDER BY created DESC, record DESC LIMIT"
        walk = "SELECT record, created FROM argi_terms WHERE term = :{}"
        walks = [[walk.format(name) for name in term] for term in terms]
        sizes = [[f"{each} AND {in_range} {latest} {_MANY}" for each in term] for term in walks]
        if statuses:
            # Last, so that it is chosen only if it has fewer than `_MANY` records, and so holds them all.
            page = self._page(statuses, columns, str(_LAST_ID)).replace(":room", str(_MANY))
            walks.append([f"SELECT id AS record, created FROM ({page}) AS few"])
            sizes.append([page])
        rarest = 0
        if len(walks) > 1:
            count = "(SELECT count(*) FROM ({}) AS counted)"
            counts = ", ".join(" + ".join(map(count.format, each)) for each in sizes)
            found = self._query(f"SELECT {counts}", values)[0]
            rarest = found.index(min(found))
        own = ["kind = :kind", *(f"{column} = :{column}" for column in columns)]
        own += [f"status IN ({', '.join(':' + name for name in statuses)})"] if statuses else []
        # Subqueries that give a value, which no planner turns into a join over a whole table.
        has = "(SELECT true FROM argi_terms WHERE record = walk.record AND term = :{})"
        others = (term for n, term in enumerate(terms) if n != rarest)
        tests = [in_range, *(f"({' OR '.join(map(has.format, term))})" for term in others)]
        tests.append(f"(SELECT {' AND '.join(own)} FROM argi_records WHERE id = walk.record)")
        pages = (
            f"SELECT * FROM (SELECT * FROM ({each}) AS walk WHERE {' AND '.join(tests)} {latest} :room) AS one"
            for each in walks[rarest]
        )
        ids = f"SELECT record FROM ({' UNION '.join(pages)}) AS merged {latest} :room"
        return f"SELECT * FROM argi_records WHERE id {self._AMONG.format(ids)}"

    def _place(self, kind: str, key: str) -> tuple[int, float]:
        statement = (
            "SELECT id, coalesce(created, written) FROM argi_records WHERE kind = :kind AND key = :key"
        )
        if not (rows := self._query(statement, {"kind": kind, "key": key})):
            raise _rules.nothing_to_list_after(kind, key)
        return int(rows[0][0]), float(rows[0][1])

    def _read(self, page: str, values: Mapping[str, Any]) -> Sequence[Rows]:
        """For each record, latest first: its own row, and then its parts in the order of their making."""
        by_record = defaultdict(list)
        in_page = self._AMONG.format("SELECT id FROM page")
        rows = self._query(_READ.format(page=page, in_page=in_page), values)
        for row in sorted(rows, key=lambda row: (-row[0], row[1])):
            by_record[row[0]].append(row)
        return list(by_record.values())


def _decode(kind: str, rows: Rows, keys: Keyring) -> Record:
    _, _, key, text, version, status, owner, keep, tenant, due, _ = rows[0]
    try:
        data = json.loads(keys.unseal(text, kind, key))
        parts = {row[2]: json.loads(keys.unseal(row[3], kind, key, row[2])) for row in rows[1:]}
    except (TypeError, ValueError, RecursionError):
        pass
    else:
        if isinstance(data, dict) and type(version) is int and version > 0:
            return Record(kind, key, data, version, parts, status, owner, bool(keep), tenant, due)
    raise FormatError(
        f"The stored {kind} {key!r} is damaged: it cannot be read. Restore it from a backup, or delete it."
    )


def _index_values(record: Record, keys: Keyring) -> dict[str, Any]:
    # Every searchable record has the empty term, which a search by time alone walks.
    terms = record.terms if record.created is None else ["", *record.terms]
    return {
        "tenant": record.tenant,
        "due": None if record.due is None else float(record.due),
        "created": None if record.created is None else float(record.created),
        "terms": keys.hashed(record.kind, terms),
    }


def _put_values(record: Record, data: str, keys: Keyring) -> dict[str, Any]:
    return {
        "kind": record.kind,
        "key": record.key,
        "old": record.version,
        "new": _rules.next_version(record),
        "status": record.status,
        "owner": record.owner,
        "keep": bool(record.keep),
        "data": data,
        **_index_values(record, keys),
    }


def insert_or_update(record: Record, now: str) -> str:
    """The compare-and-set. It gives the record's id and `created`, or no row if someone else wrote first."""
    if record.version == 0:
        return f"""
            INSERT INTO argi_records (kind, key, version, status, owner, keep, written, data, tenant, due, created)
            VALUES (:kind, :key, :new, :status, :owner, :keep, {now}, :data, :tenant, :due, :created)
            ON CONFLICT (key, kind) DO NOTHING RETURNING id, created
        """
    return f"""
        UPDATE argi_records
        SET version = :new, status = :status, owner = :owner, keep = :keep, written = {now}, data = :data,
            tenant = :tenant, due = :due, created = coalesce(created, :created)
        WHERE kind = :kind AND key = :key AND version = :old RETURNING id, created
    """
