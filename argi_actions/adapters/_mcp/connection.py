"""A connection to an MCP server that any thread and any event loop can use."""

import asyncio
import atexit
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any, TypeVar

from argi_actions.errors import needs_extra

with needs_extra("mcp"):
    import anyio
    from mcp import Client

T = TypeVar("T")
Opener = Callable[[], AbstractAsyncContextManager[Client]]

# The SDK gives a child process a few seconds to end before it kills it.
_CLOSING_SECONDS = 15


class Connection:
    """The SDK's client must be opened and closed by one task, so it has a thread and a loop to itself."""

    def __init__(self, opener: Opener) -> None:
        self._client: Future[Client] = Future()
        # Marked as running, so that one waiter's cancellation does not cancel it for the others.
        self._client.set_running_or_notify_cancel()
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = self._runner.get_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._serve, args=(opener,), name="argi-mcp", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    @property
    def ended(self) -> bool:
        return self._closing.is_set()

    async def use(self, work: Callable[[Client], Coroutine[Any, Any, T]]) -> T:
        client = await asyncio.wrap_future(self._client)
        if self.ended:
            raise ConnectionError("the connection has ended")
        try:
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work(client), self._loop))
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise ConnectionError("the connection ended during the call") from None

    def close(self) -> None:
        """End the connection, and wait for a child process to end."""
        with suppress(RuntimeError):  # The loop has closed already.
            self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(_CLOSING_SECONDS)

    def _serve(self, opener: Opener) -> None:
        with self._runner:
            self._runner.run(self._hold(opener))
        atexit.unregister(self.close)

    async def _hold(self, opener: Opener) -> None:
        failure: Exception = ConnectionError("the connection was closed")
        try:
            with anyio.CancelScope() as opening:
                # A server that never answers the handshake must be closable too.
                watch = asyncio.create_task(self._closing.wait())
                watch.add_done_callback(lambda _: None if self._client.done() else opening.cancel())
                async with opener() as client:
                    self._client.set_result(client)
                    await watch
        except Exception as error:
            failure = error
        finally:
            self._closing.set()
            if not self._client.done():
                self._client.set_exception(failure)
