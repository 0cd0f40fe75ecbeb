"""Loading and saving sessions. There are no locks: a call that loses a race starts again."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self, TypeVar

from argi_actions.conversation._session import KIND, Session
from argi_actions.errors import Conflict, UsageError
from argi_actions.storage import Record, Store
from argi_actions.storage._repository import Repository, Stored
from argi_actions.tools import ActionContext
from argi_actions.tools._ownership import Caller

T = TypeVar("T")

WRITE_ATTEMPTS = 50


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
        create: bool = False,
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

    async def load(self, session_id: str, caller: Caller, *, create: bool = False) -> Session:
        if not isinstance(session_id, str) or not session_id:
            raise UsageError(f"A session id is a non-empty string, not {session_id!r}.")
        session = await self.records.find(session_id, caller.may_join)
        if session is None:
            if not create:
                raise self.records.not_found(session_id)
            session = Session(session_id)
        elif self._ttl and time.time() - session.updated_at > self._ttl:
            session = session.after_expiry()
        # A session that began before its user signed in becomes theirs with the next save.
        session.owner, session.tenant = caller.owner, caller.tenant
        return session

    async def save(self, session: Session) -> None:
        if not await self.records.save(session):
            raise _LostRace

    async def prune(self) -> int:
        if not self._ttl:
            return 0
        await self.links.prune(self._ttl)
        return await self.records.prune(self._ttl)
