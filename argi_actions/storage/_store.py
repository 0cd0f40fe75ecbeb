"""The store protocol: versioned JSON records with compare-and-set."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple, ParamSpec, Self, TypeVar

from argi_actions._options import Duration
from argi_actions._sync import run_blocking
from argi_actions.errors import FormatError, UsageError
from argi_actions.storage._keys import NO_KEYS, Keyring

P = ParamSpec("P")
T = TypeVar("T")

#: When a record of the first kind is pruned or evicted, a marker of the second kind takes its key.
#: The executor looks for the marker, so that it does not run a finished plan again.
MARKER_KINDS = {"run": "pruned_run"}

_SCAN_PAGE = 200


@dataclass(frozen=True, slots=True)
class Record:
    """One stored thing, such as a run or a session.

    `data` is rewritten by every `put`. `parts` are named pieces that are written only when they change,
    which keeps the cost of a step flat however long its run is. `status` and `owner` can be listed by.
    A record marked `keep` is never pruned or evicted. `version` is the one that was read, or 0 if new.

    The other fields only feed a store's indexes, and a store that has none may drop them. `tenant` repeats
    `data["tenant"]`. `due` is when the record next needs attention, in seconds since 1970. `created` makes
    the record searchable by time and by its `terms`. A later put may leave it out, and adds to the terms.
    Neither of those two is read back.
    """

    kind: str
    key: str
    data: Mapping[str, Any]
    version: int = 0
    parts: Mapping[str, Any] = field(default_factory=dict)
    status: str | None = None
    owner: str | None = None
    keep: bool = False
    tenant: str | None = None
    due: float | None = None
    created: float | None = field(default=None, compare=False)
    terms: Collection[str] = field(default=(), compare=False, repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Query:
    """What `Store.list_matching` looks for. A record must match every field that is given.

    It has one of the `statuses`, that `owner` and `tenant`, and all of the `terms`. It was created at
    `since` or later, and before `until`, in seconds since 1970.
    """

    statuses: Sequence[str] | None = None
    owner: str | None = None
    tenant: str | None = None
    terms: Collection[str] = ()
    since: float | None = None
    until: float | None = None

    @property
    def is_search(self) -> bool:
        """Whether it asks for terms or times, which only a record that was given `created` can match."""
        return bool(self.terms) or self.since is not None or self.until is not None


class Label(NamedTuple):
    """Names a record without reading it."""

    kind: str
    key: str
    tenant: str | None


class Store(ABC):
    """Where runs and sessions live. Methods are plain, atomic, and safe across threads.

    A store that cannot be reached raises `StoreError`, and a record that cannot be read `FormatError`.
    """

    #: False where calls never wait, which lets the library skip the hop to a thread.
    blocking: bool = True
    _keys: Keyring = NO_KEYS

    @abstractmethod
    def get(self, kind: str, key: str) -> Record | None:
        """The record with all of its parts, as of one moment."""

    @abstractmethod
    def put(self, record: Record) -> int:
        """Write the record if its stored version is still `record.version`, and give the new version.

        Version 0 means that it must not exist yet. Otherwise raises `Conflict`, and writes nothing.
        Versions are never 0, and mean nothing else: use the one that `get` or `put` gave.
        Parts that `record.parts` does not name are kept, and a part set to None is removed.
        """

    @abstractmethod
    def list(
        self,
        kind: str,
        *,
        statuses: Sequence[str] | None = None,
        owner: str | None = None,
        limit: int = 100,
        after: str | None = None,
    ) -> Sequence[Record]:
        """Whole records, the latest created first, and at most `limit` of them.

        `statuses` and `owner` keep only the records that have one of those statuses, and that owner.
        `after` is the last key of the page before. Raises `NotFound` if there is no record `after`.
        """

    @abstractmethod
    def delete(self, kind: str, key: str) -> bool:
        """Remove the record and its parts, and say whether it was there."""

    @abstractmethod
    def prune(self, kind: str, *, older_than: Duration) -> int:
        """Remove records last written more than `older_than` ago, except those marked `keep`, and count them.

        For each "run" that it removes, it leaves a "pruned_run" with the same key and the data `{"format": 1}`.
        """

    def list_matching(
        self, kind: str, query: Query, *, limit: int = 100, after: str | None = None
    ) -> Sequence[Record]:
        """As `list` with its `limit` and `after`, for the records that match `query`.

        It may also give records that lack the query's terms or times, so callers check those again.
        This default reads through `list`. Override it to use an index.
        """
        if query.tenant is None:
            return self.list(kind, statuses=query.statuses, owner=query.owner, limit=limit, after=after)
        records = _scan(self, kind, query, after)
        return list(islice((each for each in records if with_tenant(each).tenant == query.tenant), limit))

    def list_due(self, kind: str, now: float) -> Sequence[str]:
        """The keys of the records whose `due` is `now` or earlier. Override it to use an index.

        It may give other keys too. This default reads every record, and adds those that are marked `keep`.
        """
        records = _scan(self, kind, Query(), None)
        return [each.key for each in records if each.keep or (each.due is not None and each.due <= now)]

    def _fill_indexes(self, kind: str, describe: Callable[[Record], Record]) -> None:  # noqa: B027
        """Index the records that an older release wrote, by the fields that `describe` adds to each."""

    def reencrypt(self) -> int:
        """Encrypt every record with the first of `open_store`'s keys, and count those that changed.

        Others may use the store meanwhile, and a repeat is safe. Afterwards, the other keys can be dropped.
        """
        raise UsageError(
            f"A {type(self).__name__} encrypts nothing. Use open_store(url, keys=) on a database."
        )

    def _labels(self, owner: str, kinds: Sequence[str]) -> Sequence[Label]:
        """An owner's records in every tenant: at least those of `kinds`, and all if the store can tell."""
        records = (each for kind in kinds for each in _scan(self, kind, Query(owner=owner), None))
        return [Label(each.kind, each.key, with_tenant(each).tenant) for each in records]

    def _wipe_free_space(self) -> Sequence[str]:
        """Leave no bytes of deleted records. Gives a sentence for each place where some may stay."""
        return [f"What {type(self).__name__} keeps on disk of a deleted record."]

    def close(self) -> None:  # noqa: B027
        """Let go of connections."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def call(self, method: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Use one of the methods above from async code: `await store.call(store.get, kind, key)`."""
        return await run_blocking(method, *args, **kwargs) if self.blocking else method(*args, **kwargs)


def _scan(store: Store, kind: str, query: Query, after: str | None) -> Iterator[Record]:
    while True:
        page = store.list(kind, statuses=query.statuses, owner=query.owner, limit=_SCAN_PAGE, after=after)
        yield from page
        if len(page) < _SCAN_PAGE:
            return
        after = page[-1].key


def with_tenant(record: Record) -> Record:
    """The record with its `tenant`, also if it comes from a store that drops that field."""
    tenant = record.data.get("tenant") if isinstance(record.data, Mapping) else None
    return replace(record, tenant=tenant) if record.tenant is None and isinstance(tenant, str) else record


def require_store(given: object) -> None:
    if not isinstance(given, Store):
        raise UsageError(f"store must be a Store, not {type(given).__name__}. Use open_store(url).")


def check_format(record: Record, newest: int) -> None:
    """Refuse a record whose `format` this release cannot read."""
    found = record.data.get("format") if isinstance(record.data, Mapping) else None
    if type(found) is not int or found < 1:
        raise FormatError(
            f"The stored {record.kind} {record.key!r} is damaged: it has no format version. "
            "Restore it from a backup, or delete it."
        )
    if found > newest:
        raise FormatError(
            f"The stored {record.kind} {record.key!r} has format {found}, and this release reads up to "
            f"{newest}. Upgrade argi-actions."
        )
