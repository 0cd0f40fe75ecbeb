"""Who may reach a run, a conversation, an agent's session or a team's run. No other module decides that.

A caller with an owner reaches only that owner's records, in the caller's tenant. A tenant with no owner is that
tenant's operator, who reaches all of its records. A caller with neither is the app itself, which reaches them
all. A dialogue adds one step: see `Caller.may_join`.
"""

import warnings
from dataclasses import dataclass
from typing import Protocol, Self

from argi_actions.tools._context import Context, as_context


class Owned(Protocol):
    """A stored record, or anything that is read from one."""

    @property
    def owner(self) -> str | None: ...

    @property
    def tenant(self) -> str | None: ...


@dataclass(frozen=True, slots=True)
class Caller:
    """Whose call this is. `owner` is None for a tenant's operator, and both are None for the app itself."""

    owner: str | None = None
    tenant: str | None = None

    @classmethod
    def of(cls, context: Context) -> Self:
        """The caller that a public call's `context=` names."""
        given = as_context(context)
        if given.owner is None and "owner" in given:
            warnings.warn(
                'The context key "owner" is an ordinary value, so this call has no owner and reaches every '
                "user's runs. Use context=ActionContext(values, owner=...), or rename the key.",
                stacklevel=2,
            )
        return cls(given.owner, given.tenant)

    @classmethod
    def owning(cls, record: Owned) -> Self:
        """The caller whose record this is."""
        return cls(record.owner, _tenant_of(record))

    def sees(self, record: Owned) -> bool:
        """Whether the caller may read, list, decide, resume, cancel or delete the record.

        A record with no owner is the app's own, and no user sees it.
        """
        if self.owner is None:
            return self.tenant in (None, _tenant_of(record))
        return self.owns(record)

    def owns(self, record: Owned) -> bool:
        """Whether the record is this caller's own. Use it for a user with no owner, who is not the app."""
        return self == self.owning(record)

    def may_join(self, session: Owned) -> bool:
        """Whether the caller may take part in a dialogue. Not even the app speaks in a user's session.

        A session with no owner is a guest's. Save it as this caller's, so that nobody else can join it.
        """
        return self.owning(session) in (self, Caller(None, self.tenant), APP)


def _tenant_of(record: Owned) -> str | None:
    return getattr(record, "tenant", None)


#: The app itself: for the library's own reads of a record that it has already checked.
APP = Caller()
