from asyncio import run
from dataclasses import dataclass, replace

import pytest

from argi_actions.errors import FormatError, NotFound
from argi_actions.storage import MemoryStore, Record
from argi_actions.storage._repository import Repository, Stored
from argi_actions.tools._ownership import APP, Caller


@dataclass
class Note(Stored):
    id: str
    title: str
    owner: str | None = None
    version: int = 0

    @classmethod
    def from_record(cls, record):
        return cls(record.key, record.data["title"], record.owner, record.version)

    def to_record(self, kind):
        return Record(kind, self.id, {"title": self.title}, self.version, owner=self.owner)


@pytest.fixture
def notes():
    return Repository(MemoryStore(), "note", Note, "note")


def test_a_stale_copy_is_not_saved(notes):
    assert run(notes.save(Note("a", "first")))
    ours, theirs = run(notes.load("a", APP.sees)), run(notes.load("a", APP.sees))
    assert run(notes.save(replace(theirs, title="theirs")))
    assert not run(notes.save(ours))
    assert run(notes.load("a", APP.sees)).title == "theirs"


def test_someone_elses_record_is_neither_found_nor_free(notes):
    notes.store.put(Record("note", "a", {"format": 9}, owner="ann"))
    with pytest.raises(NotFound):
        run(notes.find("a", Caller("bob").sees))
    assert run(notes.find("b", Caller("bob").sees)) is None


def test_an_old_format_is_migrated_on_reading_and_stored_by_the_next_save(notes):
    def to_2(record):
        return replace(record, data={"name": record.data["label"]}, parts={"body": record.parts["text"]})

    def to_3(record):
        return replace(record, data={"title": record.data["name"]})

    notes = replace(notes, migrations=[to_2, to_3])
    notes.store.put(Record("note", "a", {"format": 1, "label": "Pears"}, parts={"text": "ripe"}))
    note = run(notes.load("a", APP.sees))
    assert notes.store.get("note", "a").data["format"] == 1
    run(notes.save(note))
    stored = notes.store.get("note", "a")
    assert (stored.data, stored.parts) == ({"format": 3, "title": "Pears"}, {"body": "ripe"})


@pytest.mark.parametrize(("data", "words"), [({"format": 1}, "damaged"), ({"format": 2}, "Upgrade")])
def test_an_unreadable_record_raises_alone_and_a_page_is_filled_without_it(notes, data, words, caplog):
    for key in "abc":
        run(notes.save(Note(key, key)))
    notes.store.put(Record("note", "bad", data))
    with pytest.raises(FormatError, match=words):
        run(notes.load("bad", APP.sees))
    assert [note.id for note in run(notes.list(APP.sees, owner=None, limit=2))] == ["c", "b"]
    assert "'bad'" in caplog.text
