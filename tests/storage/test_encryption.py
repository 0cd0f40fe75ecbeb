"""Records at rest, under `open_store(url, keys=)`."""

import sqlite3
from contextlib import closing

import pytest

from argi_actions import PlanExecutor
from argi_actions.errors import FormatError, StoreError, UsageError
from argi_actions.storage import Record, open_store
from argi_actions.testing import StoreSuite
from tests.execution.support import bind, step

OLD, NEW = b"o" * 32, b"n" * 32
FIRST_FORMAT = "argi1:c3d2150d3790:yiWbJ9oLfDia1uXiSSWb4Tg9P7S2c6OOwy1koO9EcoEs6iA="


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, file):
    return f"sqlite:///{file}" if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "argi.db"


def sql(file, statement):
    with closing(sqlite3.connect(file)) as db, db:
        return db.execute(statement).fetchall()


def note(text: str) -> str:
    return text


def write(url, keys, run_id, text="secret zebra"):
    with open_store(url, keys=keys) as store:
        PlanExecutor([note], store=store).execute(bind([note], step("note", text=text)), run_id=run_id)


def found(url, keys, **filters):
    with open_store(url, keys=keys) as store:
        return [run.run_id for run in PlanExecutor([note], store=store).runs(**filters)]


class TestAnEncryptedStore(StoreSuite):
    @pytest.fixture
    def store(self, url):
        with open_store(url, keys=[NEW, OLD]) as store:
            yield store


def test_the_file_holds_no_words_and_no_term_that_can_be_guessed(file, tmp_path):
    write(f"sqlite:///{file}", [NEW], "r")
    write(f"sqlite:///{tmp_path}/plain.db", None, "r")
    assert b"zebra" in (tmp_path / "plain.db").read_bytes() and b"zebra" not in file.read_bytes()
    keyed, plain = (set(sql(each, "SELECT term FROM argi_terms")) for each in (file, tmp_path / "plain.db"))
    assert len(keyed) == len(plain) > 2 and keyed.isdisjoint(plain)


def test_rotation_keeps_every_run_readable_and_searchable(url):
    for run_id, keys in (("a", None), ("b", [OLD]), ("c", [NEW, OLD])):
        write(url, keys, run_id)
    assert found(url, [NEW, OLD], text="zebra secret") == ["c", "b", "a"]
    assert found(url, [NEW, OLD], text="zebra", limit=1, after="c") == ["b"]
    for filters in ({}, {"text": "zebra"}):
        with pytest.raises(StoreError, match="encrypted with the key"):
            found(url, [NEW], **filters)
    with open_store(url, keys=[NEW, OLD]) as store:
        before = store.list("run")
        assert [store.reencrypt(), store.reencrypt()] == [2, 0]
        assert store.list("run") == before
    assert found(url, [NEW], text="zebra") == ["c", "b", "a"]
    with pytest.raises(StoreError):
        write(url, [OLD], "d")


def test_reencrypting_leaves_no_plain_bytes(file):
    write(f"sqlite:///{file}", None, "a")
    with open_store(f"sqlite:///{file}", keys=[NEW]) as store:
        store.reencrypt()
        assert not any(b"zebra" in each.read_bytes() for each in file.parent.iterdir())


@pytest.mark.parametrize("keys", [None, [NEW]])
def test_a_wrong_or_missing_key_fails_every_call_and_changes_nothing(file, keys):
    write(f"sqlite:///{file}", [OLD], "r")
    before = sql(file, "SELECT * FROM argi_records")
    with open_store(f"sqlite:///{file}", keys=keys) as store:
        for call in (
            lambda: store.get("run", "r"),
            lambda: store.list("run"),
            lambda: store.put(Record("note", "new", {})),
            lambda: store.delete("run", "r"),
            lambda: store.prune("run", older_than=0),
        ):
            with pytest.raises(StoreError, match="Add that key"):
                call()
    assert sql(file, "SELECT * FROM argi_records") == before


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE argi_records SET data = (SELECT data FROM argi_records WHERE key = 'b') WHERE key = 'a'",
        "UPDATE argi_records SET data = (SELECT data FROM argi_records WHERE kind = 'other') WHERE kind = 'note'",
        "UPDATE argi_parts SET data = (SELECT data FROM argi_parts WHERE name = 'q' ORDER BY id) WHERE name = 'p'",
        "UPDATE argi_records SET data = substr(data, 1, 23) WHERE key = 'a'",
    ],
)
def test_a_value_opens_only_whole_and_in_its_own_place(file, change):
    with open_store(f"sqlite:///{file}", keys=[NEW]) as store:
        for kind, key in (("note", "a"), ("note", "b"), ("other", "a")):
            store.put(Record(kind, key, {"n": 1}, parts={"p": 1, "q": 2}))
        sql(file, change)
        with pytest.raises(FormatError, match="damaged"):
            store.get("note", "a")


def test_a_value_of_the_first_format_opens(file):
    with open_store(f"sqlite:///{file}", keys=[OLD]) as store:
        store.put(Record("note", "a", {}))
        sql(
            file,
            f"UPDATE argi_records SET data = '{FIRST_FORMAT}' WHERE kind = 'note'",
        )
        assert store.get("note", "a").data == {"n": 1}


@pytest.mark.parametrize("keys", [[], NEW, ["n" * 32], [b"nnnn"], [NEW, None]])
def test_bad_keys_are_refused_and_not_shown(keys):
    with pytest.raises(UsageError, match="32 bytes") as error:
        open_store("memory://", keys=keys)
    assert "nnnn" not in str(error.value)
