"""The bridge between the async core and plain callers and callbacks.

Sync forms share one background event loop, so SDK clients keep their connections. While a caller
waits, it runs the plain callbacks of its own call, so thread-bound objects (a SQLite connection,
an ORM session) work as they would without the library.
"""

import asyncio
import atexit
import contextvars
import functools
import inspect
import os
import queue
import signal
import threading
import traceback
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

P = ParamSpec("P")
S = TypeVar("S")
T = TypeVar("T")

_IO_THREADS = 64
_IDLE_SECONDS = 30
_UNWIND_SECONDS = 5
_SECONDS_FOR_A_CANCEL = 2

#: Given the future of a plain function that goes on in its thread, although nothing awaits it any more.
LeftRunning = Callable[["Future[Any]"], object]


class Exited(RuntimeError):
    """The app's function called `sys.exit()`. Only that call fails."""


class _AppThreads(Executor):
    """Threads for the app's functions. A call never waits for one, so blocked calls cannot starve others.

    They are daemon threads, so a hung function cannot keep the process alive.
    """

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._idle = threading.Semaphore(0)

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()

        def job() -> None:
            try:
                settle = functools.partial(future.set_result, fn(*args, **kwargs))
            except BaseException as error:
                settle = functools.partial(future.set_exception, error)
            self._idle.release()
            settle()

        if not self._idle.acquire(blocking=False):
            threading.Thread(target=self._serve, name="argi-action", daemon=True).start()
        self._jobs.put(job)
        return future

    def _serve(self) -> None:
        while True:
            try:
                self._jobs.get(timeout=_IDLE_SECONDS)()
            except queue.Empty:
                if self._idle.acquire(blocking=False):
                    return


class _Shared:
    """The loop and the threads of this process. A forked child starts its own."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.loop: asyncio.AbstractEventLoop | None = None
        self.app = _AppThreads()
        self.io = ThreadPoolExecutor(_IO_THREADS, "argi-io")
        #: Calls that must end before the process does.
        self.unfinished: set[Future[Any]] = set()


_shared = _Shared()
atexit.register(lambda: wait(_shared.unfinished.copy()))
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Shared.__init__(_shared))


class _Caller:
    """A thread that waits in a sync form, and takes one job at a time from its loop."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self.busy = False
        self.gone = False
        self.task: asyncio.Task[Any] | None = None

    def cancel(self) -> None:
        if not self.gone:
            self.gone = True
            self.loop.call_soon_threadsafe(lambda: self.task and self.task.cancel())

    def submit(self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()

        def job() -> None:
            if not future.set_running_or_notify_cancel():
                self.busy = False
                return
            try:
                settle = functools.partial(future.set_result, work())
            except Exception as error:
                settle = functools.partial(future.set_exception, error)
            except BaseException:
                # Such as Ctrl-C. The whole call is cancelled first, so that this is not taken for a failure.
                self.cancel()
                future.set_exception(asyncio.CancelledError())
                raise
            self.busy = False
            settle()

        self.busy = True
        self.jobs.put(job)
        return future


_caller: contextvars.ContextVar[_Caller | None] = contextvars.ContextVar("argi_caller", default=None)
_enclosing_loops: contextvars.ContextVar[tuple[object, ...]] = contextvars.ContextVar("argi_held", default=())


def _start_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()

    def serve() -> None:
        while True:
            # A task of the app that calls sys.exit() must not end the loop.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()
                break
        loop.close()

    threading.Thread(target=serve, name="argi-loop", daemon=True).start()
    return loop


def _shared_loop() -> asyncio.AbstractEventLoop:
    with _shared.lock:
        if _shared.loop is None:
            _shared.loop = _start_loop()
        return _shared.loop


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def start_on(loop: asyncio.AbstractEventLoop | None, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
    """Start a coroutine from a plain thread: on `loop`, or else on the shared one."""
    return asyncio.run_coroutine_threadsafe(coroutine, loop or _shared_loop())


def run_sync(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end from plain code, even inside a running loop."""
    held = (*_enclosing_loops.get(), _running_loop())
    loop = _shared_loop()
    # An async action that calls a sync form blocks the shared loop, so that call needs another.
    private = loop in held
    if private:
        loop = _start_loop()
    caller = _Caller(loop)
    context = contextvars.copy_context()
    context.run(_caller.set, caller)
    context.run(_enclosing_loops.set, held)
    ended = threading.Event()

    def finish(_: object) -> None:
        caller.gone = True
        caller.jobs.put(None)
        ended.set()

    def start() -> None:
        caller.task = loop.create_task(coroutine, context=context)
        caller.task.add_done_callback(finish)

    loop.call_soon_threadsafe(start)
    try:
        while job := caller.jobs.get():
            job()
    except BaseException:
        caller.cancel()
        ended.wait(_UNWIND_SECONDS)
        raise
    finally:
        if private:
            loop.call_soon_threadsafe(loop.stop)
    return cast("asyncio.Task[T]", caller.task).result()


def iterate_sync(stream: AsyncIterator[T]) -> Iterator[T]:
    """Iterate an async stream from plain code. One task reads all of it, as SDK streams require."""
    items: queue.SimpleQueue[tuple[bool, Any]] = queue.SimpleQueue()

    async def pump() -> None:
        try:
            async for item in stream:
                items.put((True, item))
        except BaseException as error:
            items.put((False, error))
        else:
            items.put((False, None))

    private = _shared_loop() in (*_enclosing_loops.get(), _running_loop())
    loop = _start_loop() if private else _shared_loop()
    reading = asyncio.run_coroutine_threadsafe(pump(), loop)
    try:
        while (entry := items.get())[0]:
            yield entry[1]
        if entry[1] is not None:
            raise entry[1]
    finally:
        reading.cancel()
        if private:
            loop.call_soon_threadsafe(loop.call_later, _UNWIND_SECONDS, loop.stop)


def sync_form(
    method: Callable[Concatenate[S, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate[S, P], T]:
    """The sync twin of an `a`-prefixed method: `plan = sync_form(aplan)`. It follows overrides."""

    # Without the method's attributes: the twin of an abstract method is not abstract itself.
    @functools.wraps(method, updated=())
    def twin(self: S, /, *args: P.args, **kwargs: P.kwargs) -> T:
        result: T = run_sync(getattr(self, method.__name__)(*args, **kwargs))
        return result

    twin.__name__ = method.__name__.removeprefix("a")
    twin.__qualname__ = f"{method.__qualname__.rpartition('.')[0]}.{twin.__name__}"
    return twin


def _for_thread(work: Callable[[], T]) -> Callable[[], T]:
    """`work` with the caller's context variables, and with only exceptions that a future can carry."""
    context = contextvars.copy_context()

    def run() -> T:
        try:
            return context.run(work)
        except StopIteration as error:
            raise RuntimeError("the function raised StopIteration") from error

    return run


async def run_blocking(function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Run the library's own blocking work, such as a store call, off the event loop."""
    work = _for_thread(functools.partial(function, *args, **kwargs))
    return await asyncio.get_running_loop().run_in_executor(_shared.io, work)


@contextmanager
def _containing_exit() -> Iterator[None]:
    """Turn the app's `sys.exit()` into an error. An exit from a signal handler is meant, and goes on."""
    try:
        yield
    except SystemExit as error:
        handlers = {getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()}
        if any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__)):
            raise
        raise Exited("the function called sys.exit()") from error


async def _until_cancelled() -> None:
    """After Ctrl-C, wait for the cancel to reach this task. Without it, a cut-off write would count as failed."""
    task = asyncio.current_task()
    if task and not task.cancelling():
        await asyncio.sleep(_SECONDS_FOR_A_CANCEL)
        task.cancel()  # It is shielded from the caller's.
        await asyncio.sleep(0)


async def invoke(
    call: "functools.partial[Any]",
    *,
    abandonable: bool = False,
    must_finish: bool = False,
    left_running: LeftRunning | None = None,
) -> Any:
    """Run an app's sync or async function without blocking the loop. A generator gives a list.

    The options are for a plain function. `abandonable` keeps it off the caller's thread, which could not
    return from a timeout otherwise. With `must_finish`, the process waits for it before it exits.
    `left_running` is called if this coroutine is cancelled while the function runs.
    """

    def drained() -> Any:
        with _containing_exit():
            value = call()
            return list(value) if inspect.isgenerator(value) else value

    if inspect.iscoroutinefunction(call.func):
        result = call()
    else:
        caller = None if abandonable else _caller.get()
        if caller and caller.loop is asyncio.get_running_loop() and not (caller.busy or caller.gone):
            running = caller.submit(_for_thread(drained))
        else:
            caller, running = None, _shared.app.submit(_for_thread(drained))
            if must_finish:
                _shared.unfinished.add(running)
                running.add_done_callback(_shared.unfinished.discard)
        try:
            result = await asyncio.wrap_future(running)
        except asyncio.CancelledError:
            if left_running and not (running.cancel() or running.done()):
                left_running(running)
            if caller and caller.gone:
                await _until_cancelled()
            raise
    with _containing_exit():
        # An async wrapper may hand back the coroutine of the function that it wraps.
        while inspect.isawaitable(result):
            result = await result
        return [item async for item in result] if inspect.isasyncgen(result) else result


async def settled(result: Any) -> Any:
    """What `invoke` gives for a function that returned an awaitable or an async generator."""

    async def give() -> Any:
        return result

    return await invoke(functools.partial(give))


async def call_app(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """`invoke`, for the usual case."""
    return await invoke(functools.partial(function, *args, **kwargs))
