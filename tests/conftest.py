"""Fixtures that any test may use."""

import time
from types import SimpleNamespace

import pytest

from tests.postgres import PostgresServer
from tests.temporal import TemporalServer


@pytest.fixture
def move_clock(monkeypatch):
    """Moves this process's `time.time` by so many seconds. A test that sleeps instead races the machine."""

    def move(seconds):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + seconds)

    return move


@pytest.fixture
def patch_import(monkeypatch):
    """Changes a standard module for one of ours alone. The servers of other tests still use the real one."""

    def patch(our_module, imported, **changes):
        monkeypatch.setattr(f"{our_module}.{imported.__name__}", SimpleNamespace(**vars(imported) | changes))

    return patch


@pytest.fixture(scope="session")
def postgres_server():
    """One for each test process, started when a test first needs it."""
    with PostgresServer() as server:
        yield server


@pytest.fixture(scope="session")
def temporal_server():
    with TemporalServer() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    url = postgres_server.create_database()
    yield url
    postgres_server.drop_database(url)


@pytest.fixture(params=["memory", "sqlite", "postgresql"])
def store_url(request, tmp_path):
    """An empty store of each sort. Narrow it with `parametrize("store_url", [...], indirect=True)`."""
    if request.param == "postgresql":
        return request.getfixturevalue("postgres_url")
    return "memory://" if request.param == "memory" else f"sqlite:///{tmp_path / 'store.db'}"
