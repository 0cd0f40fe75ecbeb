"""Schemas, damage, outages and processes, on real databases."""

import multiprocessing
import os
import random
import resource
import signal
import sqlite3
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import psycopg
import pytest

from argi_actions.errors import Conflict, FormatError, StoreError
from argi_actions.storage import Query, Record, open_store
from tests.postgres import PostgresServer

forking = multiprocessing.get_context("fork")


@pytest.fixture(params=["sqlite", "postgresql", "postgresql behind pgbouncer"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/a.db"
    return request.getfixturevalue("postgres_url" if request.param == "postgresql" else "pgbouncer_url")


@contextmanager
def direct(url):
    if url.startswith("sqlite"):
        db = sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None)
    else:
        db = psycopg.connect(url, autocommit=True, prepare_threshold=None)
    with closing(db):
        yield db


def in_processes(work, count):
    processes = [forking.Process(target=work, daemon=True) for _ in range(count)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * count


def add_one(store):
    while True:
        record = store.get("run", "count") or Record("run", "count", {"n": 0})
        with suppress(Conflict):
            return store.put(replace(record, data={"n": record.data["n"] + 1}))


def restore(url, fixture):
    serial = (
        "INTEGER PRIMARY KEY AUTOINCREMENT"
        if "sqlite:" in url
        else "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY"
    )
    with direct(url) as db:
        for statement in Path(__file__).with_name(fixture).read_text().split(";")[:-1]:
            clustered = " WITHOUT ROWID" if "sqlite:" in url else ""
            db.execute(statement.replace("{serial}", serial).replace("{clustered}", clustered))


def test_schema_version_2_is_read_and_searched(url):
    restore(url, "schema_v2.sql")
    record = Record(
        "run", "r1", {"format": 1}, 7, {"s1": {"value": 6}}, "open", "ann", True, "acme", 1700000060
    )
    with open_store(url) as store:
        for query in (Query(tenant="acme"), Query(terms=["pear"]), Query(since=1700000000)):
            assert store.list_matching("run", query) == [record]
        assert store.list_due("run", 1700000060) == ["r1"]


def test_eight_processes_migrate_and_index_one_store_at_once(url):
    restore(url, "schema_v1.sql")
    together = forking.Barrier(8)

    def work():
        together.wait()
        with open_store(url, timeout=60) as store:
            store._fill_indexes("run", lambda record: replace(record, created=5, due=9, terms=[record.key]))
            assert [record.version for record in store.list_matching("run", Query(terms=["r1"]))] == [7]
            assert store.list_due("run", 9) == ["r1"]

    in_processes(work, 8)
    with direct(url) as db:
        assert db.execute("SELECT version FROM argi_schema").fetchall() == [(2,)]
        assert db.execute("SELECT written FROM argi_records").fetchall() == [(1700000000.5,)]


def test_a_migration_that_fails_changes_nothing(url):
    restore(url, "schema_v1.sql")
    with direct(url) as db:
        db.execute("CREATE TABLE argi_terms_by_term (in_the_way TEXT)")
        with pytest.raises(StoreError, match="argi_terms_by_term"):
            open_store(url)
        assert db.execute("SELECT version FROM argi_schema").fetchall() == [(1,)]
        db.execute("DROP TABLE argi_terms_by_term")
    with open_store(url) as store:
        assert store.get("run", "r1").version == 7


def test_schema_version_1_is_still_read_and_written(url):
    restore(url, "schema_v1.sql")
    with open_store(url) as store:
        record = Record(
            "run", "r1", {"format": 1, "note": "café"}, 7, {"s1": {"value": 6}}, "open", "ann", True
        )
        assert store.get("run", "r1") == record
        version = store.put(record)
        assert store.list("run") == [replace(record, version=version)]


def test_a_newer_schema_is_refused(url):
    open_store(url).close()
    with direct(url) as db:
        db.execute("UPDATE argi_schema SET version = 99")
        with pytest.raises(FormatError, match=r"version 99.*Upgrade"):
            open_store(url)
        assert db.execute("SELECT version FROM argi_schema").fetchall() == [(99,)]


def test_an_apps_own_tables_are_left_alone(url):
    with direct(url) as db:
        db.execute("CREATE TABLE records AS SELECT 1 AS mine")
        db.execute("CREATE TABLE argi_records AS SELECT 2 AS mine")
        with pytest.raises(FormatError, match="holds argi_records"):
            open_store(url)
        db.execute("DROP TABLE argi_records")
        with open_store(url) as store:
            add_one(store)
        assert db.execute("SELECT * FROM records").fetchall() == [(1,)]


@pytest.mark.parametrize("table", ["argi_records", "argi_parts"])
def test_a_damaged_record_spoils_only_itself(url, table, caplog):
    with open_store(url) as store, direct(url) as db:
        for key in "abcd":
            store.put(Record("run", key, {}, parts={"p": 1}))
        db.execute(f"UPDATE {table} SET data = '{{oops' WHERE id = 3")
        with pytest.raises(FormatError, match="'c' is damaged"):
            store.get("run", "c")
        assert [record.key for record in store.list("run", limit=2)] == ["d", "b"]
        assert "'c' is damaged" in caplog.text
        assert db.execute(f"SELECT data FROM {table} WHERE id = 3").fetchall() == [("{oops",)]
        assert store.delete("run", "c")


def test_bytes_that_are_not_text_are_damage(tmp_path):
    url = f"sqlite:///{tmp_path}/a.db"
    with open_store(url) as store, direct(url) as db:
        store.put(Record("run", "a", {}, parts={"p": "x"}))
        db.execute("UPDATE argi_parts SET data = CAST(x'22ff22' AS TEXT)")
        assert store.list("run") == []


def test_pruning_goes_through_every_batch_and_leaves_no_parts(url, monkeypatch):
    monkeypatch.setattr("argi_actions.storage._sql._PRUNE_BATCH", 2)
    with open_store(url) as store, direct(url) as db:
        for number in range(8):
            store.put(Record("run", str(number), {}, parts={"p": 1}, keep=number == 3))
        assert store.prune("run", older_than=0) == 7
        assert db.execute("SELECT count(*) FROM argi_parts").fetchall() == [(1,)]


def test_eight_processes_create_one_store_at_once(url):
    together = forking.Barrier(8)

    def work():
        together.wait()
        with open_store(url, timeout=60) as store:
            for _ in range(10):
                add_one(store)

    in_processes(work, 8)
    with open_store(url) as store:
        assert store.get("run", "count").data == {"n": 80}


def test_a_forked_child_goes_on_after_its_parent_closes(url):
    store, turn = open_store(url, timeout=60), forking.Barrier(2)
    add_one(store)

    def work():
        add_one(store)
        turn.wait()
        turn.wait()
        add_one(store)

    child = forking.Process(target=work, daemon=True)
    child.start()
    turn.wait()
    add_one(store)
    store.close()
    turn.wait()
    child.join()
    with store:
        assert store.get("run", "count").data == {"n": 4}


def test_a_held_lock_is_an_error_and_then_passes(url):
    with open_store(url, timeout=0.2) as store, direct(url) as db:
        add_one(store)
        db.execute("BEGIN")
        db.execute("UPDATE argi_records SET status = 'held'")
        with pytest.raises(StoreError, match="lock"):
            add_one(store)
        assert store.get("run", "count").data == {"n": 1}
        db.execute("ROLLBACK")
        add_one(store)
        assert store.get("run", "count").data == {"n": 2}


def test_a_file_that_cannot_grow_loses_nothing(tmp_path):
    def work():
        store, big = open_store(f"sqlite:///{tmp_path}/a.db"), {"p": "x" * 1_000_000}
        version = add_one(store)
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, limits[1]))
        with pytest.raises(StoreError, match="disk has room"):
            store.put(Record("run", "count", {}, version, big))
        assert store.get("run", "count") == Record("run", "count", {"n": 1}, version)
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        store.put(Record("run", "count", {}, version, big))

    in_processes(work, 1)


def test_a_stopped_server_is_an_error_and_a_restart_is_not():
    with PostgresServer() as server, open_store(server.url()) as store:
        add_one(store)
        server.stop()
        server.start()
        add_one(store)
        server.stop()
        with pytest.raises(StoreError, match="refused"):
            add_one(store)
        server.start()
        assert store.get("run", "count").data == {"n": 2}


def test_a_frozen_server_is_an_error(postgres_url):
    with open_store(postgres_url, timeout=0.2) as store, direct(postgres_url) as db:
        ((backend,),) = db.execute(
            "SELECT pid FROM pg_stat_activity WHERE application_name = 'argi-actions' AND datname = %s",
            [db.info.dbname],
        )
        os.kill(backend, signal.SIGSTOP)
        try:
            with pytest.raises(StoreError, match="did not answer"):
                add_one(store)
        finally:
            os.kill(backend, signal.SIGCONT)
        add_one(store)
        assert store.get("run", "count").data == {"n": 1}


def open_both_sessions(pgbouncer_url):
    """What each of the pooler's two sessions holds: its settings, prepared statements and advisory locks."""
    state = """
        SELECT current_setting('lock_timeout'), current_setting('default_transaction_isolation'),
            current_setting('synchronous_commit'), (SELECT count(*) FROM pg_prepared_statements),
            (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())
    """
    with psycopg.connect(pgbouncer_url) as one, psycopg.connect(pgbouncer_url) as other:
        return [db.execute(state).fetchone() for db in (one, other)]


def test_behind_a_pooler_no_call_runs_the_statement_of_another(pgbouncer_url):
    open_both_sessions(pgbouncer_url)
    rng = random.Random(1)
    with open_store(pgbouncer_url) as reader, open_store(pgbouncer_url) as deleter:
        add_one(reader)
        for _ in range(100):
            if rng.random() < 0.5:
                assert not deleter.delete("run", "another")
            else:
                assert reader.get("run", "count").data == {"n": 1}


def test_behind_a_pooler_settings_hold_for_each_write_and_stay_in_no_session(postgres_url, pgbouncer_url):
    with direct(postgres_url) as db:
        for setting in ("synchronous_commit = off", "default_transaction_isolation = serializable"):
            db.execute(f"ALTER DATABASE {db.info.dbname} SET {setting}")
        before = open_both_sessions(pgbouncer_url)
        with open_store(pgbouncer_url, timeout=7) as store:
            db.execute("""
                ALTER TABLE argi_records ADD seen text DEFAULT current_setting('lock_timeout') || ' '
                || current_setting('transaction_isolation') || ' ' || current_setting('synchronous_commit')
            """)
            for key in "abcdefgh":
                store.put(Record("run", key, {}))
            assert open_both_sessions(pgbouncer_url) == before == [("0", "serializable", "off", 0, 0)] * 2
        assert db.execute("SELECT DISTINCT seen FROM argi_records").fetchall() == [("7s read committed on",)]
