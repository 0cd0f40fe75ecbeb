"""What is happening, for whoever listens. A listener can never affect the work."""

import asyncio
import contextvars
import inspect
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

T = TypeVar("T")

logger = logging.getLogger("argi_actions")

# fmt: off
EventKind = Literal[
    "planning_started", "planning_finished", "attempt_started", "attempt_finished", "format_refused",
    "search_widened", "model_called", "model_failed",
    "turn_finished", "memory_failed",
    "run_started", "run_paused", "run_resumed", "run_finished", "approval_requested", "approval_decided",
    "step_started", "step_succeeded", "step_failed", "step_skipped", "step_rejected", "step_in_doubt", "step_waiting",
    "undo_started", "undo_succeeded", "undo_failed", "undo_in_doubt",
    "tool_called", "tool_retried", "progress",
    "agent_turn", "agent_stopped", "text", "team_turn", "team_stopped",
]
# fmt: on


@dataclass(frozen=True, slots=True)
class Event:
    """One thing that happened.

    These are the kinds:

    - Planning: `planning_started`, `attempt_started`, `format_refused`, `attempt_finished`, `search_widened`,
      `planning_finished`.
    - A model call that used tokens: `model_called`. `Budget` describes its data.
    - A conversation: `turn_finished`, `memory_failed`.
    - A run: `run_started`, `run_paused`, `run_resumed`, `run_finished`, `approval_requested`,
      `approval_decided`.
    - A step: `step_started`, `step_succeeded`, `step_failed`, `step_skipped`, `step_rejected`,
      `step_waiting`, `step_in_doubt`.
    - An undo: `undo_started`, `undo_succeeded`, `undo_failed`, `undo_in_doubt`.
    - A call or a look-up: `tool_called`, `tool_retried`, `progress`.
    - An agent: `agent_turn`, `text`, `model_failed`, `agent_stopped`. After `model_failed`, discard that
      turn's text.
    - A team: `team_turn`, `team_stopped`.

    An exception in a listener is logged, and changes nothing.

    Attributes:
        kind: What happened, such as "step_started".
        data: Its details, as JSON.
        run_id: The run that it belongs to, if any.
        step_id: The step that it belongs to, if any.
        at: When, in seconds since 1970.
    """

    kind: EventKind
    data: Mapping[str, Any] = field(default_factory=dict)
    run_id: str | None = None
    step_id: str | None = None
    at: float = field(default_factory=time.time)


#: `listener(event)`, sync or async. What it returns is ignored, and what it raises is logged.
Listener = Callable[[Event], object]

_listeners: contextvars.ContextVar[tuple[Listener, ...]] = contextvars.ContextVar(
    "argi_listeners", default=()
)
_deliveries: set["asyncio.Future[Any]"] = set()


@contextmanager
def listen(listener: Listener | None) -> Iterator[None]:
    """Call `listener` with each event of the calls made inside this block. It should return quickly."""
    if listener is None or listener in _listeners.get():
        yield
        return
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


def listening() -> bool:
    """Whether there is a listener. Ask before doing costly work that only an event needs."""
    return bool(_listeners.get())


def emit(kind: EventKind, run_id: str | None = None, step_id: str | None = None, **data: Any) -> None:
    for listener in _listeners.get():
        try:
            outcome = listener(Event(kind, dict(data), run_id, step_id))
            if inspect.isawaitable(outcome):
                delivery = asyncio.ensure_future(outcome)
                _deliveries.add(delivery)
                delivery.add_done_callback(_delivered)
        except (Exception, SystemExit):
            logger.exception("An event listener failed")


def _delivered(delivery: "asyncio.Future[Any]") -> None:
    _deliveries.discard(delivery)
    if not delivery.cancelled() and delivery.exception():
        logger.error("An event listener failed", exc_info=delivery.exception())


class EventStream(Generic[T]):
    """The events of one async call: `async for event in (stream := EventStream(executor.aexecute(plan)))`.

    `await stream.result()` gives what the call gave. Leaving the loop early does not stop the call.
    """

    def __init__(self, call: Awaitable[T]) -> None:
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()
        with listen(self._events.put_nowait):
            self._call = asyncio.ensure_future(call)
        _deliveries.add(self._call)
        self._call.add_done_callback(_deliveries.discard)
        self._call.add_done_callback(lambda _: self._events.put_nowait(None))

    async def __aiter__(self) -> AsyncIterator[Event]:
        while event := await self._events.get():
            yield event
        await self._call

    async def result(self) -> T:
        """Wait for the call, and give what it gave."""
        return await self._call
