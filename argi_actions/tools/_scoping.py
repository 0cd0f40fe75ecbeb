"""Making one call inside the app's scope, such as a database transaction."""

import asyncio
import functools
import inspect
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
)
from dataclasses import dataclass
from typing import Any, NoReturn

from argi_actions._sync import Exited, invoke, settled, start_on
from argi_actions.errors import ActionFailed, InDoubt, UsageError
from argi_actions.tools._annotations import innermost
from argi_actions.tools._context import ActionContext

_Values = Mapping[str, Any] | None

#: `scope(context)`: a context manager or a generator, sync or async, that yields a call's own context values.
Scope = Callable[
    [ActionContext],
    AbstractContextManager[_Values]
    | AbstractAsyncContextManager[_Values]
    | Iterator[_Values]
    | AsyncIterator[_Values],
]
Prepare = Callable[[ActionContext], "functools.partial[Any]"]


class NotCommitted(RuntimeError):
    """The function returned, and then the scope failed. Its cause is the scope's error."""


def checked_scope(scope: Scope | None) -> Scope | None:
    """The scope as a function that gives a context manager. A mistake in it is refused now."""
    if scope is None:
        return None
    fix = "A scope is a function of (context) that yields once, or that gives a context manager."
    if not callable(scope) or inspect.iscoroutinefunction(scope):
        raise UsageError(fix)
    if isinstance(scope, AbstractContextManager | AbstractAsyncContextManager):
        raise UsageError(f"{fix} Give the function itself, and do not call it.")
    try:
        inspect.signature(scope).bind("context")
    except TypeError:
        raise UsageError(fix) from None
    if inspect.isasyncgenfunction(scope):
        return asynccontextmanager(scope)
    return contextmanager(scope) if inspect.isgeneratorfunction(scope) else scope


async def invoke_in_scope(
    function: Callable[..., Any], prepare: Prepare, context: ActionContext, **options: Any
) -> Any:
    """`invoke(prepare(context), **options)`, inside the context's scope. `function` is the one to be called.

    A sync scope is entered and left in the thread that runs the function.
    """
    scope = context._scope
    assert scope is not None
    call = _ScopedCall(prepare, context)
    if _is_async(function) or _is_async(scope):
        manager = scope(context)
    else:
        loop = asyncio.get_running_loop()
        manager = await invoke(functools.partial(call.in_this_thread, scope, loop), **options)
        if call.began:
            return call.value
    return await call.on_the_loop(manager, options)


def _is_async(function: Callable[..., Any]) -> bool:
    return any(
        inspect.iscoroutinefunction(layer) or inspect.isasyncgenfunction(layer)
        for layer in (function, innermost(function))
    )


@dataclass(slots=True)
class _ScopedCall:
    """One call. It notes how far it came, which says whose fault an error is."""

    prepare: Prepare
    context: ActionContext
    began: bool = False
    returned: bool = False
    value: Any = None
    error: BaseException | None = None

    def in_this_thread(self, scope: Scope, loop: asyncio.AbstractEventLoop) -> object:
        """Make the call. If the scope turns out not to be a sync one, give it back instead."""
        manager = scope(self.context)
        if not isinstance(manager, AbstractContextManager):
            return manager
        with self._judging(), manager as values, self._calling(values) as call:
            value = call()
            if inspect.isawaitable(value) or inspect.isasyncgen(value):
                value = start_on(loop, settled(value)).result()
            self.value = list(value) if inspect.isgenerator(value) else value
        return None

    async def on_the_loop(self, manager: object, options: Mapping[str, Any]) -> Any:
        if isinstance(manager, AbstractAsyncContextManager):
            with self._judging():
                async with manager as values:
                    with self._calling(values) as call:
                        self.value = await invoke(call, **options)
        elif isinstance(manager, AbstractContextManager):
            with self._judging(), manager as values, self._calling(values) as call:
                self.value = await invoke(call, **options)
        else:
            raise UsageError(f"The scope must give a context manager, not {type(manager).__name__}.")
        return self.value

    @contextmanager
    def _calling(self, values: object) -> "Iterator[functools.partial[Any]]":
        self.began = True
        try:
            if not isinstance(values, Mapping | None):
                raise UsageError(
                    f'The scope must yield a dict, such as {{"db": session}}, not {type(values).__name__}.'
                )
            yield self.prepare(self.context._inside_scope(values or {}))
        except BaseException as error:
            self.error = error
            raise
        self.returned = True

    @contextmanager
    def _judging(self) -> Iterator[None]:
        """Raise the error that says what became of the call, whatever the scope did with it."""
        try:
            yield
        except Exception as raised:
            self._blame(raised)
        if self.error is not None:
            raise self.error  # The scope swallowed it, and the call has no result.

    def _blame(self, raised: Exception) -> NoReturn:
        own, is_verdict = self.error, isinstance(raised, ActionFailed | InDoubt)
        if self.returned and not is_verdict:
            raise NotCommitted("the scope failed after the function had returned") from raised
        # A scope may put an ordinary error in other words. It cannot remove a doubt, or a cancellation.
        if own is None or (
            is_verdict and isinstance(own, Exception) and not isinstance(own, InDoubt | Exited)
        ):
            raise raised
        raise own
