"""Loading and saving sessions. There are no locks: a call that loses a race starts again."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, Self, TypeVar

from argi_actions.conversation._attachments import Attachments
from argi_actions.conversation._session import KIND, SCOPED, Session, scoped_key
from argi_actions.errors import Conflict, UsageError
from argi_actions.storage import Record, Store
from argi_actions.storage._repository import Repository, Stored
from argi_actions.storage._store import with_tenant
from argi_actions.tools import ActionContext
from argi_actions.tools._ownership import APP, Caller

T = TypeVar("T")

WRITE_ATTEMPTS = 50

#: When a caller who has no session of an id gets a new one: never, if nobody has that id, or in any case.
Create = Literal["never", "if free", "always"]


class _LostRace(Exception):
    """Another call wrote the session first."""


@dataclass
class RunLink(Stored):
    """Names the session of a run that waits. An approver knows only the run's id."""

    run_id: str
    session_id: str
    owner: str | None
    tenant: str | None
    version: int = 0

    @classmethod
    def from_record(cls, record: Record) -> Self:
        return cls(record.key, record.data["session_id"], record.owner, record.tenant, record.version)

    def to_record(self, kind: str) -> Record:
        data = {"session_id": self.session_id}
        return Record(kind, self.run_id, data, self.version, owner=self.owner, tenant=self.tenant)


class Sessions:
    """The sessions in a store. One that has been idle for `ttl` seconds is read as a new one.

    `locale` and `timezone` are for a session that was never given its own.
    """

    def __init__(self, store: Store, ttl: float | None, locale: str | None, timezone: str | None) -> None:
        self.records = Repository(store, KIND, Session, "session")
        self.links = Repository(store, "run_link", RunLink, "link from a run to its session")
        self.attachments = Attachments(store)
        self._ttl = ttl
        self._locale, self._timezone = locale, timezone

    def localise(self, session: Session, context: ActionContext) -> ActionContext:
        """`context`, with the session's locale and zone where it has none. The session keeps those that it has."""
        session.locale = context.locale or session.locale
        session.timezone = context.timezone or session.timezone
        return context.replace(locale=self.locale_of(session), timezone=session.timezone or self._timezone)

    def locale_of(self, session: Session) -> str | None:
        return session.locale or self._locale

    async def change(
        self,
        session_id: str,
        caller: Caller,
        change: Callable[[Session], Awaitable[T]],
        *,
        create: Create = "never",
        first: Session | None = None,
        attempts: Callable[[], int] = lambda: WRITE_ATTEMPTS,
    ) -> T:
        """Call `change` on the latest session, and again whenever its `save` loses a race.

        `first` is a copy to try before reading one. `attempts` gives the limit, which `change` may raise.
        """
        tried = 0
        while tried < attempts():
            with suppress(_LostRace):
                return await change(first or await self.load(session_id, caller, create=create))
            tried, first = tried + 1, None
            if tried > 1:
                await asyncio.sleep(random.uniform(0, 0.005 * min(tried, 10)))
        raise Conflict(
            f"The session {session_id!r} kept changing during this call, which has had no effect. Try it again."
        )

    async def locate(self, session_id: str, caller: Caller, create: Create) -> tuple[str, Record | None]:
        """The key of the caller's session, and its record if it has one.

        The first to use an id gets it as the key, as in version 0.1. Anyone else gets a key of their own.
        """
        if not isinstance(session_id, str) or not session_id or session_id.startswith(SCOPED):
            raise UsageError(
                f"A session id is a non-empty string that starts with no control character, not {session_id!r}."
            )
        store, found = self.records.store, list[Record]()
        scopes = dict.fromkeys(each for each in (caller, Caller(None, caller.tenant)) if each != APP)
        for key in (session_id, *(scoped_key(session_id, each) for each in scopes)):
            if record := await store.call(store.get, KIND, key):
                if caller.owns(record := with_tenant(record)):
                    return key, record
                found.append(record)
        if guests := next(filter(caller.may_join, found), None):
            return guests.key, guests
        taken = {record.key for record in found}
        if create != "never" and session_id not in taken:
            return session_id, None
        if create == "always" and scopes and (key := scoped_key(session_id, caller)) not in taken:
            return key, None
        raise self.records.not_found(session_id)

    async def load(self, session_id: str, caller: Caller, *, create: Create = "never") -> Session:
        key, record = await self.locate(session_id, caller, create)
        session = Session(key) if record is None else self.records.read(record)
        if record and self._ttl and time.time() - session.updated_at > self._ttl:
            session = session.after_expiry()
        # A session that began before its user signed in becomes theirs with the next save.
        session.owner, session.tenant = caller.owner, caller.tenant
        return session

    async def save(self, session: Session) -> None:
        """New files are written first, and old ones removed last, so a session never names a missing file."""
        released = session.release_files() if session.files else []
        new = {key: file for key, file in session.unsaved_files.items() if key not in released}
        for key, file in new.items():
            await self.attachments.put(key, file, session.key, session.owner, session.tenant)
        saved = await self.records.save(session)
        session.unsaved_files = {}
        if unused := released if saved else list(new):
            await self.attachments.discard(unused)
        if not saved:
            raise _LostRace

    async def prune(self) -> int:
        if not self._ttl:
            return 0
        await self.links.prune(self._ttl)
        await self.attachments.records.prune(self._ttl)
        return await self.records.prune(self._ttl)
