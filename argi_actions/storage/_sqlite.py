"""A store in one SQLite file, shared by the threads and processes of one machine."""

import random
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from argi_actions.errors import FormatError, StoreError, UsageError
from argi_actions.storage import _rules
from argi_actions.storage._keys import NO_KEYS, Keyring
from argi_actions.storage._pool import Pool
from argi_actions.storage._schema import pending_statements
from argi_actions.storage._sql import SET_INDEXED, Rows, SQLStore, insert_or_update
from argi_actions.storage._store import Record

T = TypeVar("T")

_PUT_PART = """
    INSERT INTO argi_parts (record, name, data) VALUES (?, ?, ?)
    ON CONFLICT (record, name) DO UPDATE SET data = excluded.data
"""
_jitter = random.SystemRandom()  # Leaves the app's seeded generator alone.


class SQLiteStore(SQLStore):
    _NOW = "(julianday('now') - 2440587.5) * 86400"
    _AMONG = "IN ({})"
    # After ANALYZE finds nearly every run finished, SQLite would scan them all for the few that wait.
    _USING_INDEX = "INDEXED BY argi_records_by_{}"

    def __init__(self, path: str, timeout: float, keys: Keyring = NO_KEYS) -> None:
        self._keys = keys
        if sqlite3.sqlite_version_info < (3, 35):
            raise UsageError(f"This Python has SQLite {sqlite3.sqlite_version}. Use one with 3.35 or later.")
        self._path = _checked(path)
        self._where = f"The SQLite store {str(self._path)!r}"
        self._timeout = timeout
        self._pool = Pool(
            partial(_connect, self._path), lambda db: not db.in_transaction, size=4, timeout=timeout
        )
        try:
            self._run(self._prepare)
        except BaseException:
            self.close()
            raise

    def __repr__(self) -> str:
        return f"SQLiteStore({str(self._path)!r})"

    def close(self) -> None:
        self._pool.close()

    def put(self, record: Record) -> int:
        values, parts = self._encode(record)

        def write(db: sqlite3.Connection) -> int:
            db.execute("BEGIN IMMEDIATE")
            if not (rows := db.execute(insert_or_update(record, self._NOW), values).fetchall()):
                raise _rules.conflict(record)
            for name, text in parts.items():
                if text is None:
                    db.execute("DELETE FROM argi_parts WHERE record = ? AND name = ?", (rows[0][0], name))
                else:
                    db.execute(_PUT_PART, (rows[0][0], name, text))
            _add_terms(db, rows, values["terms"])
            return int(values["new"])

        return self._run(write)

    def _index(self, batch: Sequence[Mapping[str, Any]]) -> None:
        def write(db: sqlite3.Connection) -> None:
            db.execute("BEGIN IMMEDIATE")
            for values in batch:
                _add_terms(db, db.execute(SET_INDEXED, values).fetchall(), values["terms"])

        self._run(write)

    def _query(self, statement: str, values: Mapping[str, Any]) -> Rows:
        return self._run(lambda db: db.execute(statement, values).fetchall())

    def _wipe_free_space(self) -> Sequence[str]:
        # `secure_delete` would miss what earlier writes left behind, so the whole file is written again.
        self._query("VACUUM", {})
        deadline = time.monotonic() + self._timeout
        while self._query("PRAGMA wal_checkpoint(TRUNCATE)", {})[0][0]:
            if time.monotonic() > deadline:
                raise StoreError(
                    f"{self._where} has a reader that keeps old bytes in its -wal file. The records were "
                    "changed. End that reader's transaction, and make this call again."
                )
            time.sleep(_jitter.uniform(0.0005, 0.01))
        return []

    def _prepare(self, db: sqlite3.Connection) -> None:
        pending = partial(
            pending_statements,
            lambda statement: db.execute(statement).fetchall(),
            list_tables="SELECT lower(name) FROM sqlite_master",
            serial="INTEGER PRIMARY KEY AUTOINCREMENT",
            clustered=" WITHOUT ROWID",
            where=self._where,
        )
        outdated = pending()  # First, so that a file which is refused is not changed.
        db.execute("PRAGMA journal_mode = WAL").fetchall()
        if outdated:
            db.execute("BEGIN IMMEDIATE")
            for statement in pending():  # Again: another process may have done it meanwhile.
                db.execute(statement)

    def _run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """Do the work and commit it, or roll it back, trying again while the file is locked.

        SQLite's own waiting backs off until a busy writer starves the rest, and skips the switch to WAL.
        """
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                with self._pool.connection() as db, db:
                    return work(db)
            except sqlite3.Error as error:
                code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                if code != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise self._explain(code, error) from error
            time.sleep(_jitter.uniform(0.0005, 0.01))

    def _explain(self, code: int, error: sqlite3.Error) -> Exception:
        if code in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
            return FormatError(
                f"{self._where} is not a database, or is damaged. Name another file, or restore a backup."
            )
        if code == sqlite3.SQLITE_BUSY:
            return StoreError(
                f"{self._where} stayed locked for {self._timeout:g} s. "
                "End the transaction that holds it, and try again."
            )
        return StoreError(
            f"{self._where} cannot be used: {error}. "
            "Check that the disk has room, and that the file and its folder can be written."
        )


def _add_terms(db: sqlite3.Connection, written: Rows, terms: Sequence[int]) -> None:
    for record, created in written:
        if terms and created is not None:
            rows = [(record, term, created) for term in terms]
            db.executemany("INSERT OR IGNORE INTO argi_terms (record, term, created) VALUES (?, ?, ?)", rows)


def _checked(text: str) -> Path:
    if text == ":memory:" or "?" in text:
        raise UsageError("A SQLite URL names a file, and takes no options. For no file, use 'memory://'.")
    try:
        path = Path(text).expanduser().absolute()
        if path.is_dir():
            raise UsageError(f"{str(path)!r} is a folder. Name a file in it, such as 'argi.db'.")
        if not path.parent.is_dir():
            raise StoreError(
                f"The folder {str(path.parent)!r} does not exist. Create it, or correct the URL: "
                "an absolute path has four slashes, as in 'sqlite:////var/lib/app.db'."
            )
    except (OSError, RuntimeError) as error:
        raise StoreError(f"The SQLite store cannot be opened: {error}") from error
    return path


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
    # Bytes that are not UTF-8 must fail their own record, and not the whole query.
    db.text_factory = lambda raw: raw.decode(errors="surrogateescape")
    try:
        db.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON")
    except BaseException:
        db.close()
        raise
    return db
