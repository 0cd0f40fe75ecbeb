"""What is happening, for whoever listens. A listener can never affect the work."""

import asyncio
import contextvars
import inspect
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

T = TypeVar("T")

logger = logging.getLogger("argi_actions")


@dataclass(frozen=True, slots=True)
class Event:
    """One thing that happened, such as "step_started". `data` is JSON."""

    kind: str
    data: Mapping[str, Any] = field(default_factory=dict)
    run_id: str | None = None
    step_id: str | None = None
    at: float = field(default_factory=time.time)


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
    """Whether anyone would hear an event, where getting hold of one has a cost."""
    return bool(_listeners.get())


def emit(kind: str, run_id: str | None = None, step_id: str | None = None, **data: Any) -> None:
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
        return await self._call
