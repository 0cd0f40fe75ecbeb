from dataclasses import replace

import pytest

from argi_actions.storage import MemoryStore, open_store
from argi_actions.testing import StoreSuite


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


def test_the_suite_fails_a_store_that_ignores_versions():
    class LastWriterWins(MemoryStore):
        def put(self, record):
            old = self.get(record.kind, record.key)
            return super().put(replace(record, version=old.version if old else 0))

    with pytest.raises(AssertionError, match="Expected Conflict"):
        StoreSuite().test_a_stale_put_writes_nothing(LastWriterWins())
