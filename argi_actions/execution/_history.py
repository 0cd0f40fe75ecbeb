"""A run's history. It is worked out from the ledger's entries, so a run of any release has one."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from argi_actions._json import fields_of
from argi_actions.execution._entries import ApprovalEntry, CallState, Note
from argi_actions.execution._ledger import Ledger
from argi_actions.execution._status import RunStatus, StepStatus
from argi_actions.tools._masking import Masker


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    """One thing that happened to a run.

    These are the kinds, with their details:

    - `requested`: `request`, `session_id`, `model`, `tenant`, `plan_id` and `not_before`, where they are
      known.
    - `approval_requested`, `approved`, `rejected`, `approval_expired`, `approval_withdrawn`: the
      `approval_id`, the `role`, `args` and `quote` that were shown, and any `edited_args` or `reason`.
    - `approved_together`: the `approval_ids` of one `approve_all`.
    - `step_started`: the `args` that ran, and the `attempt`.
    - `step_succeeded`, `step_failed`, `step_in_doubt`: any `error`.
    - `undo_started`, `undo_succeeded`, `undo_failed`, `undo_in_doubt`: any `error`.
    - `retried`, `resolved`: the `outcome` and the `attempt`.
    - `cancelled`, `undo_requested`, `resumed`, `reapproved`: any added `args`, and any `dropped_caps`.
    - `run_failed`, `run_stalled`, `run_blocked`: any `reason`.

    A command that was refused, or that changed nothing, leaves no entry.

    Attributes:
        at: When it happened.
        kind: What happened, such as "requested", "approved", "step_started" or "cancelled".
        by: The person who did it, if one is known.
        step_id: The step that it is about, if any.
        action: That step's action.
        details: The rest, as JSON: the request's words, a decision's quote, or the arguments that ran.
    """

    at: datetime
    kind: str
    by: str | None = None
    step_id: str | None = None
    action: str | None = None
    details: Mapping[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """The entry as JSON data."""
        return {**fields_of(self), "at": self.at.isoformat(), "details": dict(self.details)}


def history_of(ledger: Ledger) -> list[HistoryEntry]:
    """The oldest first. The request leads even where the clocks of two machines disagree."""
    masker = ledger.masker()
    return [
        HistoryEntry(
            datetime.fromtimestamp(note.at, UTC),
            note.kind,
            note.by,
            note.step_id,
            ledger.call_of(note.step_id).action if note.step_id else None,
            _details(note, ledger, masker),
        )
        for note in (_request(ledger), *sorted(_notes(ledger), key=lambda note: note.at))
    ]


def _details(note: Note, ledger: Ledger, masker: Masker) -> dict[str, Any]:
    details: dict[str, Any] = {k: copy.deepcopy(v) for k, v in (note.details or {}).items() if v is not None}
    for key in details.keys() & {"args", "edited_args"} if note.step_id else ():
        details[key] = ledger.masked(str(note.step_id), details[key])
    worded = details.keys() & {"args", "request", "quote", "reason", "error"}
    return details | {key: masker.data(details[key]) for key in worded}


def _request(ledger: Ledger) -> Note:
    origin, plan = ledger.origin, ledger.plan
    details: dict[str, object] = {
        "request": origin.request or plan.request,
        "session_id": origin.session_id,
        "tenant": ledger.tenant,
        "model": plan.model or plan.metrics.successful_model,
        "plan_id": plan.id,
        "not_before": origin.not_before and datetime.fromtimestamp(origin.not_before, UTC).isoformat(),
    }
    return Note("requested", ledger.head.created_at, ledger.owner, None, details)


def _notes(ledger: Ledger) -> Iterator[Note]:
    """Things that share a time are given in the order of cause and effect."""
    head, begun = ledger.head, [each for each in ledger.step_ids() if each in ledger.steps]
    yield from (ledger.notes[number] for number in sorted(ledger.notes))
    if head.stop and head.stop.status is RunStatus.CANCELLED:
        yield Note("cancelled", head.stop.at, head.stop.by)
    approvals: dict[str, list[Note]] = {}
    for approval_id, approval in sorted(ledger.approvals.items(), key=lambda pair: pair[1].number):
        approvals.setdefault(approval.step_id, []).extend(_approval(approval_id, approval))
    for step_id in begun:
        entry = ledger.step(step_id)
        yield from approvals.pop(step_id, ())
        yield from _call("step", step_id, entry, {"args": entry.args, "attempt": entry.attempts})
    if head.stop and head.stop.status is RunStatus.FAILED:
        yield Note("run_failed", head.stop.at, details={"reason": head.stop.reason})
    if head.undoing:
        yield Note("undo_requested", head.undoing.at, head.undoing.by)
    for step_id in reversed(begun):
        if undo := ledger.step(step_id).undo:
            yield from _call("undo", step_id, undo, None)


def _approval(approval_id: str, entry: ApprovalEntry) -> Iterator[Note]:
    seen = {
        "approval_id": approval_id,
        "role": entry.role,
        "args": entry.shown or entry.args,
        "quote": entry.quote,
    }
    yield Note("approval_requested", entry.requested_at, None, entry.step_id, seen)
    if entry.decided_at is not None:
        kind = entry.status if entry.by else f"approval_{entry.status}"
        answer = {"edited_args": entry.edited_args, "reason": entry.reason}
        yield Note(kind, entry.decided_at, entry.by, entry.step_id, {**seen, **answer})


def _call(subject: str, step_id: str, call: CallState, started: dict[str, object] | None) -> Iterable[Note]:
    """The latest attempt of a call or an undo, and what people decided. The ledger's notes have the others."""
    for each in call.resolutions:
        kind = "retried" if each.outcome == "retry" else "resolved"
        yield Note(kind, each.at, each.by, step_id, {"outcome": each.outcome, "attempt": each.attempt})
    if call.started_at is not None:
        yield Note(f"{subject}_started", call.started_at, None, step_id, started)
    if call.finished_at is not None and call.status in (StepStatus.SUCCEEDED, StepStatus.FAILED):
        yield Note(f"{subject}_{call.status.lower()}", call.finished_at, None, step_id, {"error": call.error})
