"""A store in PostgreSQL, shared by any number of machines."""

import math
import re
import selectors
import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from argi_actions.errors import StoreError, UsageError, scrub
from argi_actions.storage import _rules
from argi_actions.storage._keys import NO_KEYS, Keyring
from argi_actions.storage._pool import Pool
from argi_actions.storage._schema import pending_statements
from argi_actions.storage._sql import SET_INDEXED, Rows, SQLStore, insert_or_update
from argi_actions.storage._store import Record

_LIST_TABLES = "SELECT relname FROM pg_class WHERE relname ~ '^argi_' AND pg_table_is_visible(oid)"
_MIGRATION_LOCK = int.from_bytes(b"argi")
# For the session, or with `local` for one transaction. A commit must be on disk before an action runs.
_SETTINGS = """
    SELECT set_config('lock_timeout', '{milliseconds}', {local}),
        set_config('default_transaction_isolation', 'read committed', {local}),
        CASE current_setting('synchronous_commit')
            WHEN 'off' THEN set_config('synchronous_commit', 'on', {local})
        END
"""
_ADD_TERMS = """
    INSERT INTO argi_terms (record, term, created)
    SELECT id, unnest(:terms::bigint[]), created FROM written WHERE created IS NOT NULL ON CONFLICT DO NOTHING
"""
_LONGEST_MIGRATION = 3600.0
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class _Connection(psycopg.Connection[Any]):
    """Works behind a pooler, and gives up on a frozen server, which the server's own timeouts cannot do."""

    answer_timeout = math.inf
    pooled = False

    def set_up(self, timeout: float) -> None:
        self.answer_timeout = timeout + 1  # Lets the server's own, clearer, lock error come first.
        # A pooler makes up the process id that it gives at login.
        self.pooled = self.execute("SELECT pg_backend_pid()").fetchall() != [(self.info.backend_pid,)]
        self._settings = _SETTINGS.format(milliseconds=math.ceil(timeout * 1000), local=self.pooled)
        if self.pooled:
            # Each transaction may get another session, where a statement's name means another statement.
            self.prepare_threshold = None
        else:
            self.execute(self._settings)

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """A transaction with the store's settings. If it fails, the pool closes the connection."""
        self.execute("BEGIN ISOLATION LEVEL READ COMMITTED")
        self.execute(self._settings)
        yield
        self.execute("COMMIT")

    def query(self, statement: str, values: Mapping[str, Any] | None = None) -> Rows:
        """Run and commit one statement, in one round trip."""
        if not self.pooled:
            return self.execute(statement, values).fetchall()
        with self.pipeline(), self.atomic():
            cursor = self.execute(statement, values)
        return cursor.fetchall()

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        return super().wait(self._until_deadline(gen), *args, **kwargs)

    def _until_deadline(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        deadline = time.monotonic() + self.answer_timeout
        try:
            state = next(steps)
            while True:
                if ready := (yield state):
                    deadline = time.monotonic() + self.answer_timeout
                elif time.monotonic() > deadline:
                    raise psycopg.OperationalError(f"the server did not answer for {self.answer_timeout:g} s")
                state = steps.send(ready)
        except StopIteration as done:
            return done.value

    def is_usable(self) -> bool:
        if self.pgconn.transaction_status != TransactionStatus.IDLE:
            return False
        # A server says nothing to an idle connection but goodbye, so this finds a restart with no round trip.
        with _Selector() as selector:
            selector.register(self.fileno(), selectors.EVENT_READ)
            return not selector.select(0)


class PostgresStore(SQLStore):
    _NOW = "date_part('epoch', clock_timestamp())"
    _AMONG = "= ANY(ARRAY({}))"
    # Given a plain `=`, the planner may walk all records from the latest, hoping to meet matches early.
    _LEADS = "= ANY(ARRAY[{}])"

    def __init__(self, url: str, timeout: float, keys: Keyring = NO_KEYS) -> None:
        self._keys = keys
        settings = _parse(url)
        self._password = settings.get("password")
        port = f":{settings['port']}" if "port" in settings else ""
        self._address = f"{settings.get('host', '')}{port}/{settings.get('dbname', '')}"
        self._where = f"The PostgreSQL store {self._address!r}"
        self._pool = Pool(
            partial(_connect, settings, timeout), _Connection.is_usable, size=8, timeout=timeout
        )
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def __repr__(self) -> str:
        return f"PostgresStore({self._address!r})"

    def close(self) -> None:
        self._pool.close()

    def put(self, record: Record) -> int:
        values, parts = self._encode(record)
        # One statement: one round trip, one commit, and no lock held while this process might be paused.
        steps = [f"written AS ({insert_or_update(record, self._NOW)})"]
        if changed := {name: text for name, text in parts.items() if text is not None}:
            values |= {"names": list(changed), "texts": list(changed.values())}
            steps.append("""changed AS (
                INSERT INTO argi_parts (record, name, data)
                SELECT id, unnest(:names::text[]), unnest(:texts::text[]) FROM written
                ON CONFLICT (record, name) DO UPDATE SET data = excluded.data
            )""")
        if removed := [name for name in parts if name not in changed]:
            values["removed"] = removed
            steps.append("""removed AS (
                DELETE FROM argi_parts
                WHERE record = (SELECT id FROM written) AND name = ANY(:removed::text[])
            )""")
        if values["terms"]:
            steps.append(f"terms AS ({_ADD_TERMS})")
        if not self._query(f"WITH {', '.join(steps)} SELECT id FROM written", values):
            raise _rules.conflict(record)
        return int(values["new"])

    def _index(self, batch: Sequence[Mapping[str, Any]]) -> None:
        statement = _for_psycopg(f"WITH written AS ({SET_INDEXED}) {_ADD_TERMS}")
        with self._connection() as db, db.pipeline(), db.atomic():
            for values in batch:
                db.execute(statement, values)

    def _query(self, statement: str, values: Mapping[str, Any]) -> Rows:
        with self._connection() as db:
            return db.query(_for_psycopg(statement), values)

    def _wipe_free_space(self) -> Sequence[str]:
        return ["PostgreSQL's dead rows, until VACUUM FULL, and its write-ahead log."]

    def _prepare(self) -> None:
        with self._connection() as db:
            pending = partial(
                pending_statements,
                list_tables=_LIST_TABLES,
                serial="BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
                where=self._where,
            )
            if pending(db.query):  # A role that may not create tables can still use those that are there.
                with db.atomic():
                    db.execute("SELECT pg_advisory_xact_lock(%s)", [_MIGRATION_LOCK])
                    # Again: another process may have done it meanwhile.
                    statements = pending(lambda statement: db.execute(statement).fetchall())
                    # The server says nothing while it builds an index, which is slow on a large table.
                    usual, db.answer_timeout = db.answer_timeout, _LONGEST_MIGRATION
                    for statement in statements:
                        db.execute(statement)
                    db.answer_timeout = usual

    @contextmanager
    def _connection(self) -> Iterator[_Connection]:
        try:
            with self._pool.connection() as db:
                yield db
        except psycopg.Error as error:
            # The server's detail lines may quote a record, and psycopg's error carries the connection.
            cause = scrub(error.diag.message_primary or str(error).partition("\n")[0], self._password)
            raise StoreError(
                f"{self._where} cannot be used: {cause}. Check the server and the URL, and try again."
            ) from None


@lru_cache(maxsize=128)
def _for_psycopg(statement: str) -> str:
    # Binary values need no escaping, which is slow for an array of JSON texts.
    return re.sub(r"(?<!:):(\w+)", r"%(\1)b", statement)


def _parse(url: str) -> dict[str, Any]:
    # libpq would take the rest of such a password for a host or a database, and print it in its errors.
    credentials = url.removeprefix("postgresql://").rpartition("@")[0]
    if not re.search("[@/]", credentials):
        try:
            settings = conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):
            pass  # Its message quotes the URL.
        else:
            if re.fullmatch("[0-9,]*", str(settings.get("port", ""))):
                return settings
    raise UsageError(
        "The PostgreSQL URL cannot be read. Write 'postgresql://user:password@host:5432/database', use only "
        "libpq's options after '?', and percent-encode '@', '/', '%' and spaces in a name or a password."
    )


def _connect(settings: Mapping[str, Any], timeout: float) -> _Connection:
    defaults = {"connect_timeout": math.ceil(timeout), "fallback_application_name": "argi-actions"}
    db = _Connection.connect(autocommit=True, **{**defaults, **settings, "client_encoding": "UTF8"})
    try:
        db.set_up(timeout)
    except BaseException:
        db.close()
        raise
    return db
