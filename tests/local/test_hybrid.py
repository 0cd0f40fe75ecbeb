import sqlite3
from contextlib import closing

import pytest

from argi_actions.errors import UsageError
from argi_actions.local import HybridSearch, _vector_cache
from argi_actions.local._encoder import Encoder
from argi_actions.tools import KeywordSearch, Tool
from tests.services import missing


def tool(name, description):
    return Tool.from_schema(name, description, {"type": "object"}, print)


TOOLS = [
    tool("get_forecast", "The weather for a city."),
    tool("refund_order", "Repay a customer for a purchase."),
    tool("play_song", "Start some music."),
    tool("sync_ledger", "Runs job ZX81."),
]


@pytest.fixture(autouse=True)
def encoded(monkeypatch):
    """The tools' texts that the real encoder was given."""
    try:
        Encoder.load()
    except UsageError:
        missing("the embedded model. Connect once, or set ARGI_LOCAL_MODEL")
    texts, encode = [], Encoder.encode

    def recording(self, batch):
        texts.extend(text for text in batch if ". " in text)
        return encode(self, batch)

    monkeypatch.setattr(Encoder, "encode", recording)
    monkeypatch.setattr(_vector_cache, "_in_memory", {})
    return texts


def test_it_finds_by_meaning_and_by_keyword(tmp_path):
    search = HybridSearch(TOOLS, cache=tmp_path)
    assert KeywordSearch(TOOLS).search("will it rain tomorrow?") == []
    assert search.search("will it rain tomorrow?", 1) == [TOOLS[0]]
    assert search.search("zx81", 1) == [TOOLS[3]]
    assert set(search.search("will it rain tomorrow, and put on some jazz", 2)) == {TOOLS[0], TOOLS[2]}
    assert search.search(" ") == HybridSearch([], cache=tmp_path).search("rain") == []


def test_only_new_texts_are_encoded(tmp_path, monkeypatch, encoded):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    HybridSearch(TOOLS)
    HybridSearch(TOOLS, cache=tmp_path / "elsewhere")
    assert len(encoded) == 4
    _vector_cache._in_memory.clear()  # As in a new process.
    search = HybridSearch([*TOOLS[:3], tool("sync_ledger", "Balances the books.")])
    assert len(encoded) == 5
    assert search.search("I want my money back", 1) == [TOOLS[1]]


def test_cache_version_1_is_still_used_and_a_cut_vector_is_replaced(tmp_path, encoded):
    with closing(sqlite3.connect(tmp_path / "vectors-v1.db", isolation_level=None)) as db:
        db.execute("CREATE TABLE vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
        HybridSearch(TOOLS, cache=tmp_path)
        db.execute("UPDATE vectors SET vector = x'00' WHERE rowid = 1")
        _vector_cache._in_memory.clear()
        HybridSearch(TOOLS, cache=tmp_path)
        assert len(encoded) == 5
        assert db.execute("SELECT length(vector) FROM vectors").fetchall() == [(384 * 4,)] * 4


@pytest.mark.parametrize("obstacle", ["cache", "cache/vectors-v1.db"])
def test_a_cache_that_cannot_be_used_costs_only_a_warning(tmp_path, caplog, obstacle):
    (tmp_path / obstacle).parent.mkdir(exist_ok=True)
    (tmp_path / obstacle).write_text("Not a database. " * 20)
    assert HybridSearch(TOOLS, cache=tmp_path / "cache").search("jazz", 1) == [TOOLS[2]]
    assert caplog.text.count("not cached") == 1
