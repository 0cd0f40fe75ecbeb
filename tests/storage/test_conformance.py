from dataclasses import replace
from datetime import timedelta

import pytest

from argi_actions.storage import MemoryStore, Record, open_store
from argi_actions.testing import StoreSuite
from tests.storage.own_store import OwnStore


class TestBuiltInStores(StoreSuite):
    @pytest.fixture
    def store(self, store_url):
        with open_store(store_url) as store:
            yield store


class TestPostgresqlBehindPgBouncer(StoreSuite):
    @pytest.fixture
    def store(self, pgbouncer_url):
        with open_store(pgbouncer_url) as store:
            yield store


class TestAStoreWrittenForTheFirstRelease(StoreSuite):
    @pytest.fixture
    def store(self):
        return OwnStore()


def test_the_suite_fails_a_store_that_ignores_versions():
    class LastWriterWins(MemoryStore):
        def put(self, record):
            old = self.get(record.kind, record.key)
            return super().put(replace(record, version=old.version if old else 0))

    with pytest.raises(AssertionError, match="Expected Conflict"):
        StoreSuite().test_a_stale_put_writes_nothing(LastWriterWins())


def test_a_pruned_run_leaves_a_marker_and_nothing_else_does(store_url):
    with open_store(store_url, timeout=timedelta(seconds=5)) as store:
        for kind, key in [("run", "old"), ("run", "kept"), ("run", "deleted"), ("note", "other")]:
            store.put(Record(kind, key, {"private": 1}, parts={"p": 1}, owner="ann", keep=key == "kept"))
        store.delete("run", "deleted")
        assert store.prune("run", older_than=timedelta(days=1)) == 0
        assert [store.prune(kind, older_than=timedelta(0)) for kind in ("run", "note")] == [1, 1]
        assert store.list("pruned_run") == [Record("pruned_run", "old", {"format": 1}, 1)]
        assert store.prune("pruned_run", older_than=0) == 1


def test_a_run_that_a_memory_store_forgets_leaves_a_marker():
    store = MemoryStore(max_records=2)
    for key in "abcde":
        store.put(Record("run", key, {}))
    assert [record.key for record in store.list("pruned_run")] == ["c", "b"]
