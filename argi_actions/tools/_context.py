"""What the app knows and the model never sees: the user, a connection, a tenant."""

import contextvars
import copy
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import Any, Generic, TypedDict, TypeVar, Unpack, cast

from argi_actions.errors import UsageError
from argi_actions.language._locales import checked_locale
from argi_actions.tools._zones import zone_name, zone_named

T = TypeVar("T")

#: Set by an executor around a step, and signalled when the step's run is cancelled.
cancellation: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar(
    "argi_cancel", default=None
)


@dataclass(frozen=True, slots=True)
class FromContext:
    """In `Annotated`: take this parameter from the context. `key` defaults to the parameter's name."""

    key: str | None = None


@dataclass(frozen=True)
class ContextKey(Generic[T]):
    """A context key with a type that mypy and pyright check: `DB = ContextKey[Session]("db")`.

    `name` is the key in the context, which stays an ordinary mapping.
    """

    name: str

    @property
    def injected(self) -> T:
        """As a parameter's default, `db: Session = DB.injected`: take that parameter from the context."""
        return cast("T", FromContext(self.name))

    def provide(self, value: T) -> dict[str, Any]:
        """A dict that holds `value` under this key, for a context or a scope. Join several with `|`."""
        return {self.name: value}

    def read(self, context: Mapping[str, Any]) -> T:
        """This key's value in `context`. Raises `KeyError` if it has none."""
        return cast("T", context[self.name])


class MissingContext(UsageError):
    """A function names a context key that neither the caller nor the scope gave."""


class _Settings(TypedDict, total=False):
    """All that a context holds besides its values."""

    owner: str | None
    tenant: str | None
    locale: str | None
    timezone: str | tzinfo | None
    now: datetime | None


class ActionContext(Mapping[str, Any]):
    """What the app gives to actions and callbacks, and the model never sees.

    Args:
        values: What actions take with `FromContext`, or read from this mapping.
        owner: The user whose runs and sessions these are. A caller with an owner finds no one else's.
        tenant: The organisation that the caller belongs to. A caller with a tenant finds no other tenant's
            runs and sessions. With no owner, it is that tenant's operator, and finds all of them.
        locale: The user's language and region, such as "de" or "pt-BR".
        timezone: The user's time zone: an IANA name such as "Europe/Berlin", or a `ZoneInfo`.
        now: For tests: the time to use in place of the clock's. One with no zone is in the user's.
            Approvals still expire, and scheduled runs still start, by the real clock.
    """

    #: The scope to enter around each call that is made with this context. Planners and executors set it.
    _scope: "Callable[[ActionContext], Any] | None" = None

    def __init__(
        self,
        values: Mapping[str, Any] | None = None,
        *,
        owner: str | None = None,
        tenant: str | None = None,
        locale: str | None = None,
        timezone: str | tzinfo | None = None,
        now: datetime | None = None,
    ) -> None:
        if values is not None and not isinstance(values, (dict, Mapping)):
            raise UsageError(f"A context is a dict or an ActionContext, not {type(values).__name__}.")
        if owner is not None and (not isinstance(owner, str) or not owner):
            raise UsageError(f"An owner is a non-empty string, not {owner!r}. Use owner=str(user_id).")
        if tenant is not None and (not isinstance(tenant, str) or not tenant):
            raise UsageError(f"A tenant is a non-empty string, not {tenant!r}. Use tenant=str(tenant_id).")
        if now is not None and not isinstance(now, datetime):
            raise UsageError(f"now is a datetime, not {now!r}.")
        self._values = dict(values or {})
        self._owner = owner
        self._tenant = tenant
        self._locale = None if locale is None else checked_locale(locale)
        self._timezone = zone_name(timezone)
        self._now = now

    @property
    def owner(self) -> str | None:
        """The user whose runs and sessions these are."""
        return self._owner

    @property
    def tenant(self) -> str | None:
        """The organisation that the caller belongs to."""
        return self._tenant

    @property
    def locale(self) -> str | None:
        """The user's language and region, as it was given."""
        return self._locale

    @property
    def timezone(self) -> str | None:
        """The IANA name of the user's time zone."""
        return self._timezone

    @property
    def now(self) -> datetime:
        """The user's present time, with its zone. With no `timezone`, the zone is the server's."""
        zone = zone_named(self._timezone) if self._timezone else None
        if self._now is None:
            return datetime.now(UTC).astimezone(zone)
        if zone is None:
            return self._now if self._now.tzinfo else self._now.astimezone()
        return self._now.astimezone(zone) if self._now.tzinfo else self._now.replace(tzinfo=zone)

    def replace(
        self, values: Mapping[str, Any] | None = None, **changes: Unpack[_Settings]
    ) -> "ActionContext":
        """A copy, with other `values` if they are given. `changes` are the constructor's keywords."""
        made = ActionContext(self._values if values is None else values, **(self._settings() | changes))
        made._scope = self._scope
        return made

    def _inside_scope(self, values: Mapping[str, Any]) -> "ActionContext":
        """What one call sees: a copy with the `values` of its scope, which is not entered again."""
        inside = copy.copy(self)
        inside._values, inside._scope = {**self._values, **values}, None
        return inside

    def _settings(self) -> _Settings:
        return {
            "owner": self._owner,
            "tenant": self._tenant,
            "locale": self._locale,
            "timezone": self._timezone,
            "now": self._now,
        }

    @property
    def idempotency_key(self) -> str | None:
        """The same for every call of one step of one run, in any process. None outside a step."""
        return None

    #: In an `undo` callback, the `idempotency_key` of the call that it reverses. None elsewhere.
    undoing: str | None = None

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
        others = "".join(f", {k}={v!r}" for k, v in self._settings().items() if v and k != "owner")
        return f"ActionContext(keys={list(self._values)}, owner={self._owner!r}{others})"


#: What `context=` takes: a dict, an `ActionContext`, or None.
Context = Mapping[str, Any] | None


def as_context(context: Context) -> ActionContext:
    """A private copy of whatever the caller gave as `context=`."""
    return context.replace() if isinstance(context, ActionContext) else ActionContext(context)


class StepContext(ActionContext):
    """What one running step sees. It may add keys, but not change the `fixed` ones."""

    def __init__(
        self,
        context: ActionContext,
        fixed: Collection[str],
        idempotency_key: str | None,
        report: Callable[..., None],
    ) -> None:
        super().__init__(context._values, **context._settings())
        self.added: dict[str, Any] = {}
        self._fixed = fixed
        self._idempotency_key = idempotency_key
        self._report = report
        self._cancellation = cancellation.get()
        self._scope = context._scope

    def _inside_scope(self, values: Mapping[str, Any]) -> ActionContext:
        inside = cast("StepContext", super()._inside_scope(values))
        inside._fixed = {*self._fixed, *values}
        return inside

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
