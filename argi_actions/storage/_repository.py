"""Typed, owned records over a store: formats, migrations, compare-and-set and listing, written once."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

from argi_actions.errors import Conflict, FormatError, NotFound
from argi_actions.storage._store import Query, Record, Store, check_format, with_tenant

logger = logging.getLogger("argi_actions")

#: Whether the caller may have a record: a method of `tools.ownership.Caller`.
Allowed = Callable[[Record], bool]
#: Turns a record of one format into the next. It need not set `format`.
Migration = Callable[[Record], Record]


class Stored(ABC):
    """Something that a `Repository` keeps. `version` is the store's, and 0 until the first save."""

    version: int
    # The parts that a migration changed. They are written with the next save, so that reading writes nothing.
    _migrated_parts: Mapping[str, object] = {}

    @classmethod
    @abstractmethod
    def from_record(cls, record: Record) -> Self:
        """Read a record of the newest format. A missing key or a wrong type may raise as it likes."""

    @abstractmethod
    def to_record(self, kind: str) -> Record:
        """The record to write, with only the parts that changed. The repository adds `format`."""


T = TypeVar("T", bound=Stored)


@dataclass(frozen=True)
class Repository(Generic[T]):
    """The records of one `kind`, read as `item_type`. Errors call one a `noun`, such as "team run".

    To change the format, add a function to `migrations`: the first turns format 1 into format 2.
    """

    store: Store
    kind: str
    item_type: type[T]
    noun: str
    migrations: Sequence[Migration] = ()

    @property
    def format(self) -> int:
        return len(self.migrations) + 1

    async def find(self, key: str, allowed: Allowed) -> T | None:
        """The item, or None if the key is free. Raises `NotFound` if it is someone else's."""
        record = await self.store.call(self.store.get, self.kind, key)
        if record is None:
            return None
        if not allowed(record := with_tenant(record)):
            raise self.not_found(key)
        return self.read(record)

    async def load(self, key: str, allowed: Allowed) -> T:
        """The item. A missing one and someone else's raise the same `NotFound`."""
        if (item := await self.find(key, allowed)) is None:
            raise self.not_found(key)
        return item

    async def save(self, item: T) -> bool:
        """Write the item. False, with nothing written, if someone else has written it since it was read."""
        record = item.to_record(self.kind)
        data, parts = {"format": self.format, **record.data}, {**item._migrated_parts, **record.parts}
        if record.tenant is not None:
            data["tenant"] = record.tenant
        try:
            item.version = await self.store.call(self.store.put, replace(record, data=data, parts=parts))
        except Conflict:
            return False
        item._migrated_parts = {}
        return True

    async def list(
        self,
        allowed: Allowed,
        *,
        owner: str | None,
        tenant: str | None = None,
        statuses: Sequence[str] | None = None,
        limit: int = 100,
        after: str | None = None,
    ) -> Sequence[T]:
        """Up to `limit` items, the newest first. A record that cannot be read is logged and left out."""
        items: list[T] = []
        query = Query(statuses=statuses, owner=owner, tenant=tenant)
        while True:
            page = await self.store.call(self.store.list_matching, self.kind, query, limit=limit, after=after)
            for record in filter(allowed, map(with_tenant, page)):
                try:
                    items.append(self.read(record))
                except FormatError as error:
                    logger.warning("A listing left out a record. %s", error)
            if len(items) >= limit or len(page) < limit:
                return items[:limit]
            after = page[-1].key

    async def delete(self, key: str) -> bool:
        """Remove the record, and say whether it was there. Check who asks with `find` first."""
        return await self.store.call(self.store.delete, self.kind, key)

    async def prune(self, older_than: float) -> int:
        return await self.store.call(self.store.prune, self.kind, older_than=older_than)

    def not_found(self, key: str) -> NotFound:
        return NotFound(f"There is no {self.noun} {key!r}. Check the id, the store and the context's owner.")

    def read(self, stored: Record) -> T:
        check_format(stored, self.format)
        try:
            record = stored
            for migrate in self.migrations[stored.data["format"] - 1 :]:
                record = migrate(record)
            item = self.item_type.from_record(record)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            # The cause's own message may quote a stored value, so only its type is shown.
            raise FormatError(
                f"The stored {self.noun} {stored.key!r} is damaged ({type(error).__name__}), and was left "
                "as it is. Restore it from a backup, or delete it."
            ) from None
        if record is not stored:
            item._migrated_parts = {**dict.fromkeys(stored.parts), **record.parts}
        return item
