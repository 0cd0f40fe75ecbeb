"""The built-in stores answer from their indexes, so they give exactly what matches."""

import random
from dataclasses import replace

import pytest

from argi_actions.errors import UsageError
from argi_actions.storage import Query, Record, open_store


@pytest.fixture
def store(store_url):
    with open_store(store_url) as store:
        yield store


def matches(record, query):
    return (
        (query.statuses is None or record.status in query.statuses)
        and query.owner in (None, record.owner)
        and query.tenant in (None, record.tenant)
        and set(query.terms) <= set(record.terms)
        and (query.since or 0) <= record.created < (query.until or 99)
    )


def test_any_query_gives_what_matches_in_pages(store, monkeypatch):
    monkeypatch.setattr("argi_actions.storage._sql._MANY", 8)
    dice, words = random.Random(1), ["a", "b", "\0", "\ud800", "x" * 5000]
    records = [
        Record(
            "run",
            str(number),
            {},
            status=dice.choice("xxxxxyz"),
            owner=dice.choice(["ann", "bob", None]),
            tenant=dice.choice(["acme", "bolt", None]),
            created=number // 3 + 1,
            terms=dice.sample(words, 3),
        )
        for number in range(40)
    ]
    for record in [*records, replace(records[0], kind="other")]:
        store.put(record)
    for _ in range(120):
        query = Query(
            statuses=dice.choice([None, None, ["x"], ["y"], ["y", "z"]]),
            owner=dice.choice([None, None, "ann"]),
            tenant=dice.choice([None, None, "acme"]),
            terms=dice.sample(words, dice.randrange(3)),
            since=dice.choice([None, 4]),
            until=dice.choice([None, 11]),
        )
        found = []
        while page := store.list_matching("run", query, limit=4, after=found[-1] if found else None):
            found += [record.key for record in page]
        assert found == [record.key for record in reversed(records) if matches(record, query)], query


def test_due_times_are_replaced_and_listed_earliest_first(store):
    versions = [store.put(Record("run", str(due), {}, keep=True, due=due)) for due in (30, 10, 20, 5)]
    store.put(Record("run", "5", {}, versions[-1], keep=True))
    assert store.list_due("run", 20) == ["10", "20"]
    assert store.get("run", "30").due == 30


def test_a_deleted_records_terms_go_with_it(store):
    store.put(Record("run", "a", {}, created=1, terms=["pear"]))
    store.delete("run", "a")
    store.put(Record("run", "a", {}, created=1))
    assert store.list_matching("run", Query(terms=["pear"])) == []


@pytest.mark.parametrize("bad", [{"due": float("nan")}, {"terms": "pear"}, {"tenant": "a\0"}])
def test_what_cannot_be_indexed_is_refused(store, bad):
    with pytest.raises(UsageError):
        store.put(Record("run", "a", {}, **bad))
    assert store.get("run", "a") is None
