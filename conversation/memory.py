"""Long-term memory: the protocol, and an implementation on the store."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from argi_actions._options import Duration, require_count, seconds
from argi_actions.errors import Conflict
from argi_actions.storage import Record, Store
from argi_actions.storage.store import check_format, require_store
from argi_actions.tools._search_text import terms

_KIND, _FORMAT = "memory", 1
_THREADS_KEPT, _NOTE_CHARS = 200, 500


@dataclass(frozen=True, slots=True)
class CapturedTurn:
    """All that memory gets of a turn: what the user said, and what they were told."""

    text: str
    reply: str


class Memory(ABC):
    """What is remembered of an owner from session to session. Each method may be sync or async.

    A `thread` is a random name for one session's turns. `commit_every` is how many turns are appended before
    a commit, or None to leave that to `flush_memory()`. A turn waits up to `timeout` for a recall, and as
    long again for its capture.
    """

    commit_every: int | None = 1
    timeout: float = 5.0

    def __init__(self, *, commit_every: int | None = 1, timeout: Duration = 5.0) -> None:
        if commit_every is not None:
            require_count("commit_every", commit_every)
        self.commit_every = commit_every
        self.timeout = seconds("timeout", timeout, allow_infinite=True)

    @abstractmethod
    def recall(self, owner: str, query: str, limit: int) -> Any:
        """Up to `limit` texts that bear on the query, best first."""

    @abstractmethod
    def append(self, owner: str, thread: str, turns: Sequence[CapturedTurn]) -> Any:
        """Add turns to the end of a thread. It need not be idempotent."""

    @abstractmethod
    def count(self, owner: str, thread: str) -> Any:
        """How many turns the thread has ever been given. It is asked when an append may or may not have landed."""

    @abstractmethod
    def commit(self, owner: str, thread: str) -> Any:
        """Turn what was appended into memories. It must be safe to repeat."""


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
        wanted, notes = set(terms(query)), self._read(owner).data["notes"]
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

        def add(data: dict[str, Any]) -> None:
            count, waiting = data["threads"].pop(thread, (0, []))
            data["threads"][thread] = [count + len(turns), [*waiting, *said][-self._max_notes :]]
            data["threads"] = dict(list(data["threads"].items())[-_THREADS_KEPT:])

        self._update(owner, add)

    def count(self, owner: str, thread: str) -> int:
        return int(self._read(owner).data["threads"].get(thread, [0])[0])

    def commit(self, owner: str, thread: str) -> None:
        def keep(data: dict[str, Any]) -> None:
            if thread in data["threads"]:
                latest_first = dict.fromkeys(reversed([*data["notes"], *data["threads"][thread][1]]))
                data["notes"] = list(latest_first)[: self._max_notes][::-1]
                data["threads"][thread][1] = []

        self._update(owner, keep)

    def forget(self, owner: str) -> bool:
        """Remove all that is remembered of an owner, and say whether there was anything."""
        return self._store.delete(_KIND, owner)

    def _read(self, owner: str) -> Record:
        record = self._store.get(_KIND, owner)
        if record is None:
            return Record(_KIND, owner, {"format": _FORMAT, "threads": {}, "notes": []}, owner=owner)
        check_format(record, _FORMAT)
        return record

    def _update(self, owner: str, change: Callable[[Any], None]) -> None:
        # Each race that is lost is another session's progress.
        while True:
            record = self._read(owner)
            change(record.data)
            with suppress(Conflict):
                self._store.put(record)
                return
