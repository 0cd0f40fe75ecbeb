"""Long-term memory: the protocol, and an implementation on the store."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from argi_actions._json import compact
from argi_actions._options import Duration, require_count, seconds
from argi_actions.errors import Conflict
from argi_actions.storage import Record, Store
from argi_actions.storage._store import check_format, require_store
from argi_actions.tools._search_text import terms

KIND, _FORMAT = "memory", 1
_THREADS_KEPT, _NOTE_CHARS = 200, 500


@dataclass(frozen=True, slots=True)
class CapturedTurn:
    """All that memory gets of a turn: what the user said, and what they were told."""

    text: str
    reply: str


def memory_name(owner: str, tenant: str | None) -> str:
    """Two tenants may each have an owner of the same name."""
    return owner if tenant is None else compact([tenant, owner])


class Memory(ABC):
    """What is remembered of an owner from session to session. Each method may be sync or async.

    A `thread` is a random name for one session's turns. `commit_every` is how many turns are appended before
    a commit, or None to leave that to `flush_memory()`. A turn waits up to `timeout` for a recall, and as
    long again for its capture. For a user of a tenant, `owner` is the JSON text `["tenant","owner"]`.

    A turn's text and reply are captured, up to 4,000 characters of each. A failure never fails the turn: it
    is logged, and sends the event `memory_failed`. Up to 50 turns then wait in the session, to be sent with
    the next turn or flush. Deleting a session does not delete what memory has taken from it.
    """

    commit_every: int | None = 1
    timeout: float = 5.0

    def __init__(self, *, commit_every: int | None = 1, timeout: Duration = 5.0) -> None:
        if commit_every is not None:
            require_count("commit_every", commit_every)
        self.commit_every = commit_every
        self.timeout = seconds("timeout", timeout, allow_infinite=True)

    @abstractmethod
    def recall(self, owner: str, query: str, limit: int) -> Sequence[str] | Awaitable[Sequence[str]]:
        """Up to `limit` texts that bear on the query, best first."""

    @abstractmethod
    def append(self, owner: str, thread: str, turns: Sequence[CapturedTurn]) -> object:
        """Add turns to the end of a thread. It need not be idempotent."""

    @abstractmethod
    def count(self, owner: str, thread: str) -> int | Awaitable[int]:
        """How many turns the thread has ever been given. It is asked when an append may or may not have landed."""

    @abstractmethod
    def commit(self, owner: str, thread: str) -> object:
        """Turn what was appended into memories. It must be safe to repeat."""


class _Thread(NamedTuple):
    """How many turns a session has appended, and its notes that wait for a commit. Stored as a JSON list."""

    turns: int = 0
    waiting: Sequence[str] = ()


@dataclass
class _Notes:
    """An owner's record. `notes` are oldest first."""

    threads: dict[str, _Thread]
    notes: list[str]
    version: int = 0


class StoreMemory(Memory):
    """Keeps the last `max_notes` things that each owner said, and recalls them by keyword. It needs no model."""

    def __init__(
        self, store: Store, *, max_notes: int = 500, commit_every: int | None = 1, timeout: Duration = 5.0
    ) -> None:
        super().__init__(commit_every=commit_every, timeout=timeout)
        require_store(store)
        require_count("max_notes", max_notes)
        self._store = store
        self._max_notes = max_notes

    def recall(self, owner: str, query: str, limit: int = 5) -> list[str]:
        wanted, notes = set(terms(query)), self._read(owner).notes
        shared = [wanted.intersection(terms(note)) for note in notes]
        holders = Counter(term for found in shared for term in found)
        # Rare words weigh more, and of two equal notes the later one is more likely to be still true.
        scored = [
            (round(sum(math.log(1 + len(notes) / holders[term]) for term in found), 6), position)
            for position, found in enumerate(shared)
            if found
        ]
        return [notes[position] for _, position in sorted(scored, reverse=True)[:limit]]

    def append(self, owner: str, thread: str, turns: Sequence[CapturedTurn]) -> None:
        # A bare answer such as "6" means nothing without its question.
        said = [
            turn.text[:_NOTE_CHARS] for turn in turns if sum(not t.isdigit() for t in terms(turn.text)) > 1
        ]

        def add(held: _Notes) -> None:
            turns_before, waiting = held.threads.pop(thread, _Thread())
            held.threads[thread] = _Thread(turns_before + len(turns), [*waiting, *said][-self._max_notes :])
            held.threads = dict(list(held.threads.items())[-_THREADS_KEPT:])

        self._update(owner, add)

    def count(self, owner: str, thread: str) -> int:
        return self._read(owner).threads.get(thread, _Thread()).turns

    def commit(self, owner: str, thread: str) -> None:
        def keep(held: _Notes) -> None:
            if thread in held.threads:
                latest_first = dict.fromkeys(reversed([*held.notes, *held.threads[thread].waiting]))
                held.notes = list(latest_first)[: self._max_notes][::-1]
                held.threads[thread] = held.threads[thread]._replace(waiting=())

        self._update(owner, keep)

    def forget(self, owner: str, *, tenant: str | None = None) -> bool:
        """Remove all that is remembered of an owner, and say whether there was anything."""
        return self._store.delete(KIND, memory_name(owner, tenant))

    def _read(self, owner: str) -> _Notes:
        if (record := self._store.get(KIND, owner)) is None:
            return _Notes({}, [])
        check_format(record, _FORMAT)
        threads = {name: _Thread(*thread) for name, thread in record.data["threads"].items()}
        return _Notes(threads, record.data["notes"], record.version)

    def _update(self, owner: str, change: Callable[[_Notes], None]) -> None:
        # This loop ends: a write loses a race only when another session's write has succeeded.
        while True:
            change(held := self._read(owner))
            data = {"format": _FORMAT, "threads": held.threads, "notes": held.notes}
            with suppress(Conflict):
                self._store.put(Record(KIND, owner, data, held.version, owner=owner))
                return
