"""Where a run and its steps stand."""

from collections.abc import Sequence
from contextvars import ContextVar
from enum import StrEnum

from argi_actions.errors import ActionFailed, UsageError


class RunStatus(StrEnum):
    """Where a run stands. `REFUSED` is never stored: it says that a call recorded nothing and ran nothing."""

    QUEUED = "QUEUED"
    RUNNING = "RUNNING"
    STALLED = "STALLED"
    AWAITING_APPROVAL = "AWAITING_APPROVAL"
    WAITING = "WAITING"
    IN_DOUBT = "IN_DOUBT"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    REJECTED = "REJECTED"
    EXPIRED = "EXPIRED"
    CANCELLED = "CANCELLED"
    UNDONE = "UNDONE"
    REFUSED = "REFUSED"

    @property
    def unfinished(self) -> bool:
        """Whether the run is still going, or waits for someone."""
        return self in ("QUEUED", "RUNNING", "STALLED", "AWAITING_APPROVAL", "WAITING", "IN_DOUBT")


class StepStatus(StrEnum):
    """Where a step stands. It is `SKIPPED` if its condition was false, and `NOT_RUN` if the run stopped first."""

    PENDING = "PENDING"
    RUNNING = "RUNNING"
    AWAITING_APPROVAL = "AWAITING_APPROVAL"
    WAITING = "WAITING"
    IN_DOUBT = "IN_DOUBT"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    REJECTED = "REJECTED"
    SKIPPED = "SKIPPED"
    NOT_RUN = "NOT_RUN"
    UNDONE = "UNDONE"


class Waiting(ActionFailed):
    """Raised by an action that has paused, such as a sub-agent. The message is safe to show.

    `resume` calls the action again. If the run stops, it is called once more, with `context.cancelled` set.
    It is an `ActionFailed` so that the tool runtime neither retries nor logs it.
    """


#: Inside a step's call: whether that step had raised `Waiting`.
has_waited: ContextVar[bool] = ContextVar("argi_waited", default=False)


class Refused(Exception):
    """A call may not go ahead. It becomes a `REFUSED` result, whose error is this message."""

    def __str__(self) -> str:
        return (
            self.args[0] if self.args and isinstance(self.args[0], str) else super().__str__()
        )  # It may be a `Text`.


class Unfit(Refused):
    """This process lacks a tool or a context key that the run needs. Another process may have it."""


class Raced(Exception):
    """The run changed after it was read. Nothing was recorded or run, so the call starts again."""


def read_statuses(given: str | Sequence[str] | None) -> set[RunStatus] | None:
    if given is None:
        return None
    try:
        return {RunStatus(str(each).upper()) for each in ([given] if isinstance(given, str) else given)}
    except (TypeError, ValueError):
        raise UsageError(f"{given!r} is not a run status. They are: {', '.join(RunStatus)}.") from None
