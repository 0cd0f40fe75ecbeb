"""What an end user is told about a run, in any language."""

from collections.abc import Collection
from contextlib import suppress
from typing import cast

from argi_actions._text import quoted
from argi_actions.execution._status import RunStatus, StepStatus
from argi_actions.language._text import Phrase, Text, text_from_data, text_to_data
from argi_actions.tools import Approval

HEADINGS = {
    RunStatus.QUEUED: Phrase("run.queued", "The run is ready to go on."),
    RunStatus.RUNNING: Phrase("run.running", "The run is going."),
    RunStatus.STALLED: Phrase("run.stalled", "The run's worker stopped before it ended. It can be resumed."),
    RunStatus.AWAITING_APPROVAL: Phrase("run.awaiting_approval", "The run waits for approval."),
    RunStatus.WAITING: Phrase("run.waiting", "The run waits for a step that has paused."),
    RunStatus.IN_DOUBT: Phrase(
        "run.in_doubt", "The run is in doubt: someone must check whether a step took effect."
    ),
    RunStatus.SUCCEEDED: Phrase("run.succeeded", "The run succeeded."),
    RunStatus.FAILED: Phrase("run.failed", "The run failed."),
    RunStatus.REJECTED: Phrase("run.rejected", "The run was rejected."),
    RunStatus.EXPIRED: Phrase("run.expired", "The run's approval expired."),
    RunStatus.CANCELLED: Phrase("run.cancelled", "The run was cancelled."),
    RunStatus.UNDONE: Phrase("run.undone", "The run was undone."),
    RunStatus.REFUSED: Phrase("run.refused", "Refused, and nothing was run."),
}
_STATUSES = {
    StepStatus.PENDING: Phrase("run.step_pending", "pending"),
    StepStatus.RUNNING: Phrase("run.step_running", "running"),
    StepStatus.AWAITING_APPROVAL: Phrase("run.step_awaiting_approval", "awaiting approval"),
    StepStatus.WAITING: Phrase("run.step_waiting", "waiting"),
    StepStatus.IN_DOUBT: Phrase("run.step_in_doubt", "in doubt"),
    StepStatus.SUCCEEDED: Phrase("run.step_succeeded", "succeeded"),
    StepStatus.FAILED: Phrase("run.step_failed", "failed"),
    StepStatus.REJECTED: Phrase("run.step_rejected", "rejected"),
    StepStatus.SKIPPED: Phrase("run.step_skipped", "skipped"),
    StepStatus.NOT_RUN: Phrase("run.step_not_run", "not run"),
    StepStatus.UNDONE: Phrase("run.step_undone", "undone"),
}

SCHEDULED = Phrase("run.scheduled", "The run waits for its time.")
STARTS_AT = Phrase("run.starts_at", "It starts at {when}.")
TOTAL = Phrase("run.total", "In all, {name} comes to {total}.")
UNSTORED = Phrase("run.unstored", "its result was not stored: {reason}")
NOT_UNDONE = Phrase("run.not_undone", "These writes were not undone: {steps}.")
IN_DOUBT = Phrase("run.doubt_about", "{step} ({action}) is in doubt. {reason}")
CUT_SHORT = Phrase("run.cut_short", "It was started, and its worker stopped before the result was recorded.")
EXPIRED = Phrase("run.approval_expired", "The approval of {step} ({action}) expired.")
STEP_FAILED = Phrase("run.failure_of", "{step} ({action}) failed: {reason}")
NOT_STARTED = Phrase(
    "run.not_started", "The run was checked again when its time came, and no step ran. {reason}"
)
_REJECTED = Phrase("run.rejected_by", "It was rejected by {person}.")
_REJECTED_BECAUSE = Phrase("run.rejected_because", "It was rejected by {person}: {reason}")
_APPROVED = Phrase("run.approved_by", "{person} approved {call}")
_ROLE_MUST_APPROVE = Phrase("run.role_must_approve", "{role} must approve {call}")
_MUST_APPROVE = Phrase("run.must_approve", "Someone must approve {call}")
_QUOTED = Phrase("run.quoted", "{call}, quoted at {quote}")


def worded(message: str | None) -> object:
    """What to store beside a message so that it can be translated later. None for an app's own words."""
    return text_to_data(message) if isinstance(message, Text) else None


def restored(message: str, worded: object) -> str:
    """The message as a `Text` again, if `worded` is its stored form."""
    with suppress(AttributeError, LookupError, TypeError):
        if (text := text_from_data(worded)) == message:
            return cast(str, text)
    return message


def status_text(status: StepStatus) -> Text:
    return _STATUSES[status]()


def rejection(by: str | None, reason: str | None) -> Text:
    return _REJECTED_BECAUSE(person=by, reason=reason) if reason else _REJECTED(person=by)


def call_of(approval: Approval, hidden: Collection[str] = ()) -> str:
    """The call that an approval is about, with its arguments as they now stand."""
    args = approval.args if approval.edited_args is None else approval.edited_args

    def told(name: str) -> str:
        label = f" ({quoted(approval.labels[name], None)})" if name in approval.labels else ""
        return f"{name}=(hidden)" if name in hidden else f"{name}={quoted(args[name], None)}{label}"

    return f"{approval.action}({', '.join(map(told, args))})"


def approval_text(approval: Approval, hidden: Collection[str]) -> Text:
    call = call_of(approval, hidden)
    if approval.status == "approved":
        told = _APPROVED(person=approval.by, call=call)
    else:
        told = (
            _ROLE_MUST_APPROVE(role=approval.role, call=call) if approval.role else _MUST_APPROVE(call=call)
        )
    return told if approval.quote is None else _QUOTED(call=told, quote=quoted(approval.quote, None))
