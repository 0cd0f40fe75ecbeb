"""A session's files. Each is a record of its own, written once, so the session's record stays small."""

import base64
import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from argi_actions.chat import File
from argi_actions.chat._files import base64_of, digest_of, name_of
from argi_actions.errors import FormatError, StoreError
from argi_actions.storage import Record, Store
from argi_actions.storage._repository import Repository, Stored

KIND = "session_file"


@dataclass
class FileNote:
    """What a session's record holds of a file."""

    #: The key of the file's own record.
    key: str
    name: str
    size: int
    digest: str
    #: How many turns came before its own.
    turn: int
    #: The open plan that it was sent for. None until a turn gives a plan.
    plan_id: str | None = None

    @classmethod
    def of(cls, file: File, turn: int) -> Self:
        return cls(os.urandom(16).hex(), name_of(file), len(file.data), digest_of(file), turn)


@dataclass
class _StoredFile(Stored):
    key: str
    file: File
    #: Names its session. It is stored as the status, by which a store can list.
    label: str | None
    owner: str | None
    tenant: str | None
    version: int = 0

    @classmethod
    def from_record(cls, record: Record) -> Self:
        data = record.data
        file = File(base64.b64decode(data["base64"]), data["media_type"], data["name"])
        return cls(record.key, file, record.status, record.owner, record.tenant, record.version)

    def to_record(self, kind: str) -> Record:
        data = {"name": self.file.name, "media_type": self.file.media_type, "base64": base64_of(self.file)}
        return Record(
            kind, self.key, data, self.version, status=self.label, owner=self.owner, tenant=self.tenant
        )


class Attachments:
    """The files in a store. Only a session knows a file's key, so whoever may have the session may have the file."""

    def __init__(self, store: Store) -> None:
        self.records = Repository(store, KIND, _StoredFile, "attached file")

    async def put(
        self, key: str, file: File, session_key: str, owner: str | None, tenant: str | None
    ) -> None:
        await self.records.save(_StoredFile(key, file, _label(session_key), owner, tenant))

    async def get(self, key: str) -> File | None:
        """None if it has been pruned, or is damaged."""
        with suppress(FormatError):
            if stored := await self.records.find(key, lambda _: True):
                return stored.file
        return None

    async def discard(self, keys: Iterable[str]) -> None:
        """Remove files that no session names. If the store is down, `prune` removes them later."""
        with suppress(StoreError):
            for key in keys:
                await self.records.delete(key)

    async def delete_rest(self, session_key: str) -> None:
        """Remove a session's files that it does not name, as when a turn was cancelled while it saved them."""
        store, labels = self.records.store, [_label(session_key)]
        with suppress(FormatError):
            while found := await store.call(store.list, KIND, statuses=labels, limit=1):
                await self.records.delete(found[0].key)


def _label(session_key: str) -> str:
    return hashlib.sha256(session_key.encode(errors="surrogatepass")).hexdigest()[:32]
