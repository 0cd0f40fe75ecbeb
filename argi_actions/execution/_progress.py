"""How a worker's progress changes the ledger. Each change is pure, and can be made again on a fresh copy."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from argi_actions._json import canonical, fields_of
from argi_actions.execution._entries import (
    ApprovalEntry,
    ApprovalStatus,
    Blocked,
    CallState,
    LoopEntry,
    Note,
    NoticeEntry,
    NoticeKind,
    Stop,
    UndoRequest,
    Wait,
)
from argi_actions.execution._ledger import Ledger, digest
from argi_actions.execution._messages import CallResult, CheckResult, StepCall
from argi_actions.execution._scheduler import (
    AskUpfront,
    Bookkeeping,
    EndLoop,
    Fail,
    Skip,
    StartLoop,
    next_moves,
)
from argi_actions.execution._status import RunStatus, StepStatus
from argi_actions.execution._wording import CUT_SHORT, EXPIRED, STEP_FAILED, worded
from argi_actions.plans._steps import parent_id
from argi_actions.tools._events import EventKind

_CUT_SHORT = CUT_SHORT()
_STALLED = "Its worker stopped before the run ended."
#: A blocked run is tried again after as long as it has been blocked, within these bounds in seconds.
_SHORTEST_BLOCK, _LONGEST_BLOCK = 5.0, 900.0


def _notice_id(ledger: Ledger, kind: NoticeKind, subject: object) -> str:
    return digest(ledger.run_id, ledger.head.created_at, kind, subject)


def _notify(ledger: Ledger, kind: NoticeKind, subject: object, now: float, **about: Any) -> None:
    """Store a notice with the change that caused it. `subject` tells it from the run's others of its kind."""
    # On Temporal no sweep would ever find a notice that nobody asked for.
    if ledger.head.settings.notify or not ledger.head.temporal:
        ledger.set_notice(_notice_id(ledger, kind, subject), NoticeEntry(kind, now, now, **about))


def set_current(ledger: Ledger, step_id: str, **changes: Any) -> None:
    """Change the step's undo once that has begun, and otherwise the step."""
    undo = ledger.step(step_id).undo
    ledger.set_step(step_id, **({"undo": replace(undo, **changes)} if undo else changes))


def set_status(
    ledger: Ledger,
    step_id: str,
    status: StepStatus,
    error: str | None = None,
    wait: Wait | None = None,
    **changes: object,
) -> None:
    set_current(
        ledger, step_id, status=status, error=error, worded=error and worded(error), wait=wait, **changes
    )
    if status not in (StepStatus.PENDING, StepStatus.AWAITING_APPROVAL):
        subject = "undo" if ledger.step(step_id).undo else "step"
        word = "started" if status is StepStatus.RUNNING else status.lower()
        ledger.announce(
            cast(EventKind, f"{subject}_{word}"), step_id, action=ledger.call_of(step_id).action, error=error
        )


def stop(ledger: Ledger, status: RunStatus, reason: str, now: float, by: str | None = None) -> None:
    """Start nothing more. The first reason stands, but a cancel replaces an expiry, which could be revived."""
    if ledger.head.stop and (ledger.stopped_as, status) != (RunStatus.EXPIRED, RunStatus.CANCELLED):
        return
    ledger.set_head(stop=Stop(status, reason, by, now, worded(reason)))
    for approval_id in list(ledger.open_approvals):
        close_approval(ledger, approval_id, "withdrawn", now)
    if status is RunStatus.FAILED and ledger.head.settings.undo_on_failure and any(ledger.writes_made()):
        ledger.set_head(undoing=UndoRequest(None, now))


def record_move(ledger: Ledger, move: Bookkeeping, now: float) -> None:
    match move:
        case AskUpfront(calls):
            ledger.set_head(asked_upfront=True)
            for step_id, count in Counter(parent_id(key) for key in calls if "[" in key).items():
                if step_id not in ledger.loops:
                    ledger.set_loop(step_id, LoopEntry(StepStatus.PENDING, count))
        case StartLoop(step_id, items):
            is_news = step_id not in ledger.loops and ledger.calls[step_id].writes
            if is_news and ledger.head.settings.ask_for_loops:
                ledger.set_head(asked_upfront=False)
            ledger.set_loop(step_id, LoopEntry(StepStatus.PENDING, len(items), items))
        case EndLoop(step_id):
            ledger.set_loop(step_id, LoopEntry(StepStatus.SUCCEEDED, ledger.loops[step_id].count))
        case Skip(step_id):
            set_status(ledger, step_id, StepStatus.SKIPPED)
        case Fail(step_id, reason):
            end(ledger, step_id, CallResult("failed", reason), now)


def ask_if_needed(ledger: Ledger, call: StepCall, checked: CheckResult, now: float) -> bool:
    """Open an approval for each role that has not approved exactly this call, and say if there was one."""
    if not checked.needs_approval or ledger.head.stop:
        return False
    earlier = {key: ledger.approvals[key] for key in ledger.approval_ids(call.step_id)}
    valid = {key: entry.role for key, entry in earlier.items() if _covers(entry, call, checked)}
    # If no rule names a role any more, the roles that were asked before are still needed.
    roles = [checked.role, *checked.other_roles] if checked.role else [e.role for e in earlier.values()]
    missing = [role for role in roles or [None] if role not in valid.values()]
    missing = missing or [entry.role for entry in earlier.values() if entry.status != "approved"]
    if missing:
        kept = (key for key, role in valid.items() if role in roles)
        *others, latest = *kept, *(_open_approval(ledger, call, checked, role, now) for role in missing)
        status = StepStatus.AWAITING_APPROVAL
        set_status(ledger, call.step_id, status, approval=latest, other_approvals=tuple(others))
    return bool(missing)


def _covers(approval: ApprovalEntry, call: StepCall, checked: CheckResult) -> bool:
    """Whether a person approved exactly this: the arguments, the quote and the tool."""
    return (
        approval.status == "approved"
        and approval.fingerprint == call.fingerprint
        and canonical(approval.quote) == canonical(checked.quote)
        and canonical(approval.final_args) == canonical(checked.args)
    )


def _open_approval(ledger: Ledger, call: StepCall, checked: CheckResult, role: str | None, now: float) -> str:
    number, ttl = ledger.head.approvals + 1, ledger.head.settings.approval_ttl
    # The id depends on this run, so it means nothing in any other.
    approval_id = digest(ledger.run_id, ledger.head.created_at, number)[:16]
    entry = ApprovalEntry(
        number=number,
        status="open",
        step_id=call.step_id,
        action=call.action,
        fingerprint=call.fingerprint,
        args=checked.args,
        shown=checked.shown,
        quote=checked.quote,
        role=role,
        requested_at=now,
        expires_at=None if ttl is None else now + ttl,
    )
    ledger.set_head(approvals=number)
    ledger.set_approval(approval_id, entry)
    ledger.announce("approval_requested", call.step_id, action=call.action, approval_id=approval_id)
    _notify(ledger, "approval_requested", approval_id, now, step_id=call.step_id, approval_id=approval_id)
    return approval_id


def close_approval(
    ledger: Ledger, approval_id: str, status: ApprovalStatus, now: float, **answer: Any
) -> None:
    """Once none of its approvals is open, the step goes back to the status that it had before."""
    entry = replace(ledger.approvals[approval_id], status=status, decided_at=now, **answer)
    ledger.set_approval(approval_id, entry)
    step_id, step = entry.step_id, ledger.step(entry.step_id)
    still_open = any(key in ledger.open_approvals for key in ledger.approval_ids(step_id))
    if step.status is StepStatus.AWAITING_APPROVAL and not still_open:
        before, error = (StepStatus.IN_DOUBT, _CUT_SHORT) if step.again else (StepStatus.PENDING, None)
        ledger.set_step(step_id, status=before, error=error, worded=worded(error))
    ledger.announce("approval_decided", step_id, approval_id=approval_id, status=status, by=entry.by)
    if not ledger.head.settings.notify:
        ledger.set_notice(_notice_id(ledger, "approval_requested", approval_id), None)
    if status == "expired":
        _notify(ledger, "approval_expired", approval_id, now, step_id=step_id, approval_id=approval_id)


def begin(ledger: Ledger, call: StepCall, checked: CheckResult, now: float) -> None:
    """Record the call as started, unless the run has stopped, or the call is forbidden or needs approval.

    Every call of an action passes through here, whichever command led to it.
    """
    step_id, entry = call.step_id, ledger.step(call.step_id)
    if ledger.head.stop and not call.cancelled:
        return
    if checked.error:
        # A paused call has begun, so it may have had an effect.
        doubtful = entry.paused and ledger.call_of(step_id).writes
        end(ledger, step_id, CallResult("unknown" if doubtful else "failed", checked.error), now)
    elif entry.paused:
        set_status(ledger, step_id, StepStatus.RUNNING, wait=entry.wait)
    elif not ask_if_needed(ledger, call, checked, now):
        if entry.started_at is not None:
            earlier: dict[str, object] = {"args": entry.args, "attempt": entry.attempts}
            ledger.add_note(Note("step_started", entry.started_at, None, step_id, earlier))
        started = {"args": checked.args, "fingerprint": call.fingerprint, "amounts": checked.amounts}
        attempts = entry.attempts + 1
        set_status(
            ledger, step_id, StepStatus.RUNNING, None, None, started_at=now, attempts=attempts, **started
        )


def begin_undo(ledger: Ledger, step_id: str, now: float) -> None:
    if (earlier := ledger.step(step_id).undo) is None:
        ledger.set_step(step_id, undo=CallState(StepStatus.RUNNING))
    elif earlier.started_at is not None:
        ledger.add_note(Note("undo_started", earlier.started_at, None, step_id))
    set_status(ledger, step_id, StepStatus.RUNNING, started_at=now)


def never_called(ledger: Ledger, step_id: str) -> None:
    """Take back the start of a call that was not made."""
    entry = ledger.step(step_id)
    if entry.current.status is not StepStatus.RUNNING:
        return
    if entry.wait:
        set_status(ledger, step_id, StepStatus.WAITING, entry.wait.reason, entry.wait)
    else:
        set_status(ledger, step_id, StepStatus.IN_DOUBT if entry.again else StepStatus.PENDING)


def end(ledger: Ledger, step_id: str, ended: CallResult, now: float) -> None:
    entry, call = ledger.step(step_id), ledger.call_of(step_id)
    if ended.status == "not_called":
        never_called(ledger, step_id)
        return
    if entry.again:
        ledger.set_step(step_id, again=False)
    if ended.status == "succeeded":
        result = {} if entry.undo else fields_of(ended.result)
        set_status(ledger, step_id, StepStatus.SUCCEEDED, None, None, finished_at=now, **result)
        if entry.again:  # The repeat has settled the doubt, so nobody need look.
            ledger.set_notice(_notice_id(ledger, "step_in_doubt", (step_id, entry.attempts - 1)), None)
        if ended.context:
            ledger.add_context(ended.context)
    elif ended.status == "waiting":
        set_status(ledger, step_id, StepStatus.WAITING, ended.error, Wait("action", ended.error or ""))
    elif call.writes and (ended.status == "unknown" or entry.again):
        # A failed repeat does not show that the first attempt had no effect.
        reason, kind = ended.error or _CUT_SHORT, "undo_in_doubt" if entry.undo else "step_in_doubt"
        set_status(ledger, step_id, StepStatus.IN_DOUBT, reason)
        ledger.add_note(Note(kind, now, None, step_id, {"error": reason}))
        attempt = ledger.step(step_id).attempt
        _notify(ledger, "step_in_doubt", (step_id, attempt), now, step_id=step_id, reason=reason)
    elif ended.status == "unknown":
        set_status(ledger, step_id, StepStatus.PENDING)
    else:
        set_status(ledger, step_id, StepStatus.FAILED, ended.error, finished_at=now)
        stop(ledger, RunStatus.FAILED, STEP_FAILED(step=step_id, action=call.action, reason=ended.error), now)


def wait_for_worker(ledger: Ledger, step_id: str, reason: str) -> None:
    """No worker would take the step's call or undo."""
    entry = ledger.step(step_id)
    if entry.status is StepStatus.SUCCEEDED and entry.undo is None:
        ledger.set_step(step_id, undo=CallState(StepStatus.PENDING))
    if not entry.paused:
        set_current(ledger, step_id, wait=Wait("worker", reason))


def expire(ledger: Ledger, now: float) -> None:
    """Close the approvals whose time is up, which stops the run."""
    if ledger.head.settings.approval_ttl is None:
        return
    late = [(key, e, at) for key, e in ledger.open_approvals.items() if (at := e.expires_at) and at <= now]
    for approval_id, _, at in late:
        close_approval(ledger, approval_id, "expired", at)
    for _, entry, at in late:
        stop(ledger, RunStatus.EXPIRED, EXPIRED(step=entry.step_id, action=entry.action), at)


def recover(ledger: Ledger, now: float) -> None:
    """Take a run from a worker whose lease ran out. Its reads will run again, and its write is in doubt."""
    if (lease := ledger.head.lease) and lease.until <= now:
        ledger.set_head(lease=None)
        ledger.add_note(Note("run_stalled", now))
        _notify(ledger, "run_stalled", lease.holder, now, reason=_STALLED)
        for step_id in ledger.having(StepStatus.RUNNING):
            end(ledger, step_id, CallResult("unknown"), now)


def block(ledger: Ledger, reason: str, now: float) -> None:
    """A sweep or a timer could not go on with the run. Say so once, and try again later."""
    since = ledger.head.blocked.since if ledger.head.blocked else now
    if not ledger.head.blocked:
        ledger.add_note(Note("run_blocked", now, details={"reason": reason}))
        _notify(ledger, "run_stalled", len(ledger.notes), now, reason=reason)
    pause = min(max(now - since, _SHORTEST_BLOCK), _LONGEST_BLOCK)
    ledger.set_head(blocked=Blocked(reason, since, now + pause))


def require_roles(ledger: Ledger, cap_roles: Mapping[str, tuple[str, ...]]) -> None:
    """These calls pass a cap, so no step starts until their roles have approved."""
    for step_id, roles in cap_roles.items():
        ledger.set_step(step_id, cap_roles=roles)
    if cap_roles:
        ledger.set_head(settings=replace(ledger.head.settings, ask_upfront=True), asked_upfront=False)


def release(ledger: Ledger, now: float) -> None:
    """Give up the lease, unless a decision has come in that lets the run go on."""
    if not next_moves(ledger, now):
        ledger.set_head(lease=None)
        status = ledger.status(now)
        ledger.announce("run_paused" if status.unfinished else "run_finished", status=status.value)
