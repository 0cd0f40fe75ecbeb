"""What the app knows and the model never sees: the user, a connection, a tenant."""

import contextvars
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from argi_actions.errors import UsageError

#: Set by an executor around a step, and signalled when the step's run is cancelled.
cancellation: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar(
    "argi_cancel", default=None
)


@dataclass(frozen=True, slots=True)
class FromContext:
    """In `Annotated`: take this parameter from the context. `key` defaults to the parameter's name."""

    key: str | None = None


class ActionContext(Mapping[str, Any]):
    """What the app gives to actions and callbacks, and the model never sees.

    Args:
        values: What actions take with `FromContext`, or read from this mapping.
        owner: The user whose runs and sessions these are. A caller with an owner finds no one else's.
    """

    def __init__(self, values: Mapping[str, Any] | None = None, *, owner: str | None = None) -> None:
        if values is not None and not isinstance(values, Mapping):
            raise UsageError(f"A context is a dict or an ActionContext, not {type(values).__name__}.")
        if owner is not None and (not isinstance(owner, str) or not owner):
            raise UsageError(f"An owner is a non-empty string, not {owner!r}. Use owner=str(user_id).")
        self._values = dict(values or {})
        self._owner = owner

    @property
    def owner(self) -> str | None:
        """The user whose runs and sessions these are."""
        return self._owner

    @property
    def idempotency_key(self) -> str | None:
        """The same for every call of one step of one run, in any process. None outside a step."""
        return None

    @property
    def cancelled(self) -> bool:
        """Whether the running step's run has been cancelled. A long write may check this, and stop early."""
        return False

    def progress(self, message: str = "", *, done: float | None = None, total: float | None = None) -> None:
        """Tell listeners how far the running step has come: a `message`, and `done` units out of `total`."""

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._values[key] = value

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __bool__(self) -> bool:
        # An owner with no values is still a context: `context or default` must not lose it.
        return True

    def __repr__(self) -> str:
        # Keys only: the values are often secrets.
        return f"ActionContext(keys={list(self._values)}, owner={self._owner!r})"


#: What `context=` takes: a dict, an `ActionContext`, or None.
Context = Mapping[str, Any] | None


def as_context(context: Context) -> ActionContext:
    """A private copy of whatever the caller gave as `context=`."""
    return ActionContext(context, owner=context.owner if isinstance(context, ActionContext) else None)


class StepContext(ActionContext):
    """What one running step sees. It may add keys, but not change the `fixed` ones."""

    def __init__(
        self,
        context: ActionContext,
        fixed: Collection[str],
        idempotency_key: str | None,
        report: Callable[..., None],
    ) -> None:
        super().__init__(context, owner=context.owner)
        self.added: dict[str, Any] = {}
        self._fixed = fixed
        self._idempotency_key = idempotency_key
        self._report = report
        self._cancellation = cancellation.get()

    @property
    def cancelled(self) -> bool:
        return self._cancellation is not None and self._cancellation.is_set()

    @property
    def idempotency_key(self) -> str | None:
        return self._idempotency_key

    def progress(self, message: str = "", *, done: float | None = None, total: float | None = None) -> None:
        self._report(message=message, done=done, total=total)

    def __setitem__(self, key: str, value: Any) -> None:
        if key in self._fixed:
            raise UsageError(f"The caller's context key {key!r} is read-only to steps. Use another key.")
        self._values[key] = self.added[key] = value
