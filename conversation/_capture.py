"""Recall before a turn and capture after it. A memory that fails costs neither the turn nor its capture."""

import asyncio
import functools
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from argi_actions._sync import invoke
from argi_actions.conversation._memory import CapturedTurn, Memory
from argi_actions.errors import scrub
from argi_actions.tools._events import emit, logger

_RECALLED, _RECALLED_CHARS, _CAPTURED_CHARS = 5, 1_000, 4_000
# OpenViking takes 100 messages in a batch, and a turn is two.
_MOST_WAITING = 50
# An append that timed out may still land, so counting waits until it has had time to.
_SECONDS_TO_SETTLE = 30.0


class WaitingTurn(NamedTuple):
    text: str
    reply: str


@dataclass
class Outbox:
    """Turns on their way to memory. It is part of the session, so a turn and its capture are saved together.

    Memory is known to hold `acknowledged` turns of the thread, and `committed` of those are committed.
    While `in_doubt`, it may hold some that are `waiting` too. Nobody else sends before `busy_until`.
    """

    owner: str
    thread: str
    waiting: list[WaitingTurn] = field(default_factory=list)
    acknowledged: int = 0
    committed: int = 0
    in_doubt: bool = False
    busy_until: float = 0.0

    @classmethod
    def for_owner(cls, owner: str | None, known: "Outbox | None") -> "Outbox":
        if known and owner in (None, known.owner):
            return known
        thread = os.urandom(12).hex()
        # Sessions with no owner may be different people, so each has a memory of its own.
        return cls(owner or f"anonymous-{thread}", thread, known.waiting if known else [])

    def add(self, text: str, reply: str, recalled: Sequence[str]) -> None:
        for memory in recalled:
            reply = reply.replace(memory, "...")
        if len(self.waiting) < _MOST_WAITING:
            self.waiting.append(WaitingTurn(text[:_CAPTURED_CHARS], reply[:_CAPTURED_CHARS]))
        else:
            _report("capture", f"{_MOST_WAITING} turns wait already, so this one is left out")

    def claim(self, memory: Memory) -> "Delivery | None":
        """Reserve the sending for this call, unless another has. Save the session before sending."""
        if time.time() < self.busy_until:
            return None
        delivery = Delivery(memory, self)
        self.in_doubt, self.busy_until = True, time.time() + memory.timeout + _SECONDS_TO_SETTLE
        delivery.claim = self.busy_until
        return delivery


class Delivery:
    """One try at sending an outbox. It works on a copy, and `settle` brings the session's own up to date."""

    def __init__(self, memory: Memory, outbox: Outbox) -> None:
        self.claim = 0.0
        self._memory = memory
        self._sent = replace(outbox, waiting=list(outbox.waiting))
        self._taken = len(outbox.waiting)

    async def send(self, *, commit: bool = False) -> bool:
        """Whether everything went through."""
        try:
            async with asyncio.timeout(self._memory.timeout):
                await self._send(commit)
        except Exception as error:
            _report("capture", _describe(error))
            if isinstance(error, TimeoutError) and self._sent.in_doubt:
                self._sent.busy_until = time.time() + _SECONDS_TO_SETTLE
            return False
        return True

    async def _send(self, commit: bool) -> None:
        memory, sent = self._memory, self._sent
        if sent.in_doubt:
            held = await _call(memory.count, sent.owner, sent.thread)
            del sent.waiting[: max(0, held - sent.acknowledged)]
            sent.acknowledged, sent.committed, sent.in_doubt = held, min(held, sent.committed), False
        if sent.waiting:
            sent.in_doubt = True
            await _call(
                memory.append, sent.owner, sent.thread, [CapturedTurn(*turn) for turn in sent.waiting]
            )
            sent.acknowledged, sent.waiting, sent.in_doubt = sent.acknowledged + len(sent.waiting), [], False
        due = 1 if commit else memory.commit_every
        if due and sent.acknowledged - sent.committed >= due:
            await _call(memory.commit, sent.owner, sent.thread)
            sent.committed = sent.acknowledged

    def settle(self, outbox: Outbox | None) -> Outbox | None:
        """The outbox after this try, with the turns that were added meanwhile."""
        if outbox is None or (outbox.thread, outbox.busy_until) != (self._sent.thread, self.claim):
            return outbox
        return replace(self._sent, waiting=[*self._sent.waiting, *outbox.waiting[self._taken :]])


async def recall(memory: Memory, owner: str, query: str) -> list[str]:
    """What memory has to say, bounded. If it fails, the turn is planned without."""
    try:
        async with asyncio.timeout(memory.timeout):
            found = await _call(memory.recall, owner, query[:_CAPTURED_CHARS], _RECALLED)
        texts = [found] if isinstance(found, str) else list(found or ())
        return [str(text)[:_RECALLED_CHARS] for text in texts[:_RECALLED] if text]
    except Exception as error:
        _report("recall", _describe(error))
        return []


async def _call(method: Callable[..., object], *args: object) -> Any:
    return await invoke(functools.partial(method, *args), abandonable=True)


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {scrub(str(error))[:300]}"


def _report(stage: str, problem: str) -> None:
    logger.warning("Memory %s failed: %s", stage, problem)
    emit("memory_failed", stage=stage)
