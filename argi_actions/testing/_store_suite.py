"""The tests that every store must pass."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from argi_actions.errors import Conflict, NotFound, UsageError
from argi_actions.storage import Query, Record, Store


class StoreSuite:
    """Subclass it as `TestMyStore`, beside a pytest fixture named `store` that gives an empty store."""

    def test_a_record_comes_back_whole(self, store: Store) -> None:
        record = Record("run", "a", {"n": 1}, parts={"p": [1]}, status="open", owner="ann", keep=True)
        _same(store.get("run", "a"), None)
        version = store.put(record)
        _same(version == 0, False)
        _same(store.get("run", "a"), replace(record, version=version))

    def test_a_put_replaces_everything_but_parts(self, store: Store) -> None:
        version = store.put(Record("run", "a", {"old": 1}, status="open", owner="ann", keep=True))
        version = store.put(Record("run", "a", {"new": 2}, version))
        _same(store.get("run", "a"), Record("run", "a", {"new": 2}, version))

    def test_parts_are_kept_changed_and_removed(self, store: Store) -> None:
        version = store.put(Record("run", "a", {}, parts={"kept": 0, "changed": 1, "removed": 2, "no": None}))
        changes = {"changed": False, "removed": None, "added": ""}
        version = store.put(Record("run", "a", {}, version, changes))
        _same(
            store.get("run", "a"), Record("run", "a", {}, version, {"kept": 0, "changed": False, "added": ""})
        )

    def test_json_comes_back_exactly(self, store: Store) -> None:
        value = {
            "z": ["\0", "\ud800", "é😀\u2028", "\\u0000", "'\"; --", "%s :name {}", "x" * 200_000],
            "a": [10**40, -0.0, 1.0, 1e-320, 0.1, True, None],
            "\0": {"b": {}, "a": []},
        }
        store.put(Record("run", "a", value, parts={"p": value}))
        for record in (_get(store, "a"), *store.list("run")):
            _same([json.dumps(record.data), json.dumps(record.parts["p"])], [json.dumps(value)] * 2)

    def test_what_is_not_json_is_refused_whole(self, store: Store) -> None:
        for value in (object(), float("nan")):
            with _raises(TypeError, ValueError):
                store.put(Record("run", "a", {}, parts={"good": 1, "bad": value}))
            _same(store.get("run", "a"), None)

    def test_callers_share_no_object_with_the_store(self, store: Store) -> None:
        items = [1]
        store.put(Record("run", "a", {"items": items}, parts={"p": items}))
        items.append(2)
        _get(store, "a").data["items"].append(3)
        _get(store, "a").parts["p"].append(4)
        _same((_get(store, "a").data, _get(store, "a").parts), ({"items": [1]}, {"p": [1]}))

    def test_names_are_compared_exactly(self, store: Store) -> None:
        names = [
            "",
            "a",
            "A",
            "a ",
            "%",
            "_",
            "1",
            "01",
            "é",
            "e\u0301",
            "😀",
            "'; --",
            '{"\\',
            "NULL",
            "a\n",
        ]
        for name in names:
            store.put(Record("run", name, {}, parts={name: 1}, status=name, owner=name))
        for name in names:
            _same(_get(store, name).parts, {name: 1})
            _same(_keys(store.list("run", owner=name)), [name])
            _same(_keys(store.list("run", statuses=[name])), [name])

    def test_awkward_names_work_or_are_refused_clearly(self, store: Store) -> None:
        for name in ("a\0b", "a\ud800", "".join(map(chr, range(0x4E00, 0x6000)))):
            with suppress(UsageError):
                version = store.put(Record("run", name, {}, owner=name))
                _same(store.get("run", name), Record("run", name, {}, version, owner=name))
        _same(store.get("run", "a"), None)

    def test_kinds_are_separate(self, store: Store) -> None:
        store.put(Record("run", "a", {}, parts={"p": 1}))
        store.put(Record("session", "a", {}, parts={"p": 2}))
        _same([record.parts for record in store.list("session")], [{"p": 2}])
        store.delete("session", "a")
        store.prune("session", older_than=0)
        _same(_get(store, "a").parts, {"p": 1})

    def test_a_stale_put_writes_nothing(self, store: Store) -> None:
        first = store.put(Record("run", "a", {}, parts={"p": 1, "q": 1}))
        store.put(Record("run", "a", {}, first))
        before = store.get("run", "a")
        for key, version in (("a", 0), ("a", first), ("absent", first)):
            with _raises(Conflict):
                store.put(Record("run", key, {"stale": True}, version, {"p": 2, "q": None}))
        _same(list(store.list("run")), [before])

    def test_a_record_made_again_starts_afresh(self, store: Store) -> None:
        stale = store.put(Record("run", "a", {}, parts={"p": 1}))
        _same([store.delete("run", "a"), store.delete("run", "a")], [True, False])
        version = store.put(Record("run", "a", {}))
        with _raises(Conflict):
            store.put(Record("run", "a", {}, stale))
        _same(store.get("run", "a"), Record("run", "a", {}, version))

    def test_one_of_many_creators_wins(self, store: Store) -> None:
        def create(number: int) -> int:
            with suppress(Conflict):
                store.put(Record("run", str(number // 8), {}))
                return 1
            return 0

        _same(sum(_in_threads(create, 80)), 10)

    def test_threads_lose_no_update_and_see_no_half_of_one(self, store: Store) -> None:
        def add_one(_: int) -> None:
            while True:
                record = _get(store, "a")
                _same(record.parts, record.data)
                count = {"n": record.data["n"] + 1}
                with suppress(Conflict):
                    store.put(replace(record, data=count, parts=count))
                    return

        store.put(Record("run", "a", {"n": 0}, parts={"n": 0}))
        _in_threads(add_one, 60)
        _same(_get(store, "a").data, {"n": 60})

    def test_listing_filters_and_gives_the_latest_created_first(self, store: Store) -> None:
        for key, status, owner in (
            ("c", "x", "ann"),
            ("a", "y", "bob"),
            ("d", "z", "ann"),
            ("b", None, None),
        ):
            store.put(Record("run", key, {}, status=status, owner=owner))
        store.put(replace(_get(store, "c"), status="y"))
        _same(_keys(store.list("run")), ["b", "d", "a", "c"])
        _same(_keys(store.list("run", owner="ann")), ["d", "c"])
        _same(_keys(store.list("run", statuses=["y", "z", "y"])), ["d", "a", "c"])
        _same(_keys(store.list("run", statuses=["y"], owner="ann")), ["c"])
        _same(_keys(store.list("run", statuses=["x"])), [])
        _same(_keys(store.list("run", statuses=[])), [])

    def test_listing_goes_by_pages(self, store: Store) -> None:
        for number in range(7):
            store.put(Record("run", str(number), {}, parts={"p": 1, "q": 2}, status="xyz"[number % 3]))
        _same(_keys(store.list("run", limit=3)), ["6", "5", "4"])
        _same(_keys(store.list("run", limit=3, after="4")), ["3", "2", "1"])
        _same(_keys(store.list("run", statuses=["x", "y"], limit=3, after="5")), ["4", "3", "1"])
        _same(_keys(store.list("run", after="0")), [])
        with _raises(NotFound):
            store.list("run", after="absent")

    def test_a_tenant_lists_only_its_own(self, store: Store) -> None:
        for number in range(6):
            tenant, owner = ("acme", "bolt", None)[number % 3], "ann" if number < 3 else "bob"
            store.put(Record("run", str(number), {"tenant": tenant}, status="x", owner=owner, tenant=tenant))
        _same(_keys(store.list_matching("run", Query(tenant="acme"))), ["3", "0"])
        _same(_keys(store.list_matching("run", Query(tenant="acme"), limit=1)), ["3"])
        _same(_keys(store.list_matching("run", Query(tenant="acme", statuses=["x"]), after="3")), ["0"])
        _same(_keys(store.list_matching("run", Query(tenant="bolt", owner="ann", statuses=["x"]))), ["1"])
        _same(_keys(store.list_matching("run", Query(tenant="acme", statuses=["y"]))), [])

    def test_a_search_misses_nothing(self, store: Store) -> None:
        store.put(Record("run", "a", {}, created=10, terms=["red", "pear"]))
        version = store.put(Record("run", "b", {}, created=20, terms=["red"]))
        store.put(Record("run", "b", {}, version, terms=["pear"]))
        for query in (Query(terms=["pear", "red"]), Query(since=10, until=21)):
            _same(_keys(store.list_matching("run", query)), ["b", "a"])
            _same(_keys(store.list_matching("run", query, after="b")), ["a"])

    def test_what_is_due_is_listed(self, store: Store) -> None:
        store.put(Record("run", "due", {}, keep=True, due=10))
        store.put(Record("run", "done", {}))
        store.put(Record("session", "other", {}, keep=True, due=10))
        _same(list(store.list_due("run", 10)), ["due"])

    def test_pruning_spares_what_is_recent_or_kept(self, store: Store) -> None:
        store.put(Record("run", "kept", {}, keep=True))
        store.put(Record("run", "old", {}, parts={"p": 1}))
        _same(store.prune("run", older_than=3600), 0)
        time.sleep(0.02)
        _same(store.prune("run", older_than=0.01), 1)
        _same(_keys(store.list("run")), ["kept"])
        store.put(Record("run", "old", {}))
        _same(_get(store, "old").parts, {})


def _same(found: object, expected: object) -> None:
    # pytest explains a plain `assert` only in test files, and this module is imported from a package.
    if found != expected:
        raise AssertionError(f"Expected {expected!r:.500}, and got {found!r:.500}")


@contextmanager
def _raises(*errors: type[Exception]) -> Iterator[None]:
    with suppress(*errors):
        yield
        raise AssertionError(f"Expected {errors[0].__name__}, and nothing was raised")


def _get(store: Store, key: str) -> Record:
    if (record := store.get("run", key)) is None:
        raise AssertionError(f"The record {key!r} was put, and is not there")
    return record


def _keys(records: Sequence[Record]) -> list[str]:
    return [record.key for record in records]


def _in_threads(work: Callable[[int], Any], count: int) -> list[Any]:
    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(work, range(count)))
