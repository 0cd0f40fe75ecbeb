"""What people decide about a run, as data that any engine applies to its ledger in the same way.

Each command's `apply` says whether the run may now go on. A repeated or late command changes nothing.
"""

from dataclasses import dataclass, field, replace
from typing import get_args

from argi_actions._json import canonical
from argi_actions._text import quoted
from argi_actions.errors import Conflict, NotFound, UsageError
from argi_actions.execution import _progress as progress
from argi_actions.execution import _wording as wording
from argi_actions.execution._entries import (
    ApprovalEntry,
    Arguments,
    ContextEntry,
    Note,
    Resolution,
    ResolvedAs,
    StepEntry,
    StoredValue,
    Traits,
    UndoRequest,
    Wait,
    encode,
)
from argi_actions.execution._ledger import Ledger
from argi_actions.execution._messages import CallResult
from argi_actions.execution._scheduler import next_moves
from argi_actions.execution._status import Refused, RunStatus, StepStatus
from argi_actions.plans import Plan
from argi_actions.plans._steps import parent_id


@dataclass(frozen=True, slots=True)
class Approve:
    approval_id: str
    by: str
    edited_args: Arguments | None = None

    def apply(self, ledger: Ledger, now: float) -> bool:
        entry = find_approval(ledger, self.approval_id)
        wanted = canonical(entry.args if self.edited_args is None else self.edited_args)
        if not _still_open(ledger, entry, "approved"):
            if entry.status == "approved" and wanted != canonical(entry.final_args):
                raise Conflict(
                    f"This approval was already given by {quoted(entry.by)}, with other arguments."
                )
            return False
        edited = None if wanted == canonical(entry.args) else self.edited_args
        progress.close_approval(ledger, self.approval_id, "approved", now, by=self.by, edited_args=edited)
        if edited is None:
            return True
        if ledger.step(entry.step_id).again:
            raise Refused(f"{entry.step_id} may already have run, so its arguments cannot be changed.")
        ledger.set_step(entry.step_id, edited_args=edited)
        # The other roles were shown the old arguments, and will be asked again.
        for other in ledger.approval_ids(entry.step_id):
            if other in ledger.open_approvals:
                progress.close_approval(ledger, other, "withdrawn", now)
        return True


@dataclass(frozen=True, slots=True)
class ApproveAll:
    approval_ids: tuple[str, ...]
    by: str

    def apply(self, ledger: Ledger, now: float) -> bool:
        given = [key for key in self.approval_ids if Approve(key, self.by).apply(ledger, now)]
        if given:
            ledger.add_note(Note("approved_together", now, self.by, details={"approval_ids": given}))
        return bool(given)


@dataclass(frozen=True, slots=True)
class Reject:
    approval_id: str
    by: str
    reason: str | None

    def apply(self, ledger: Ledger, now: float) -> bool:
        entry = find_approval(ledger, self.approval_id)
        if _still_open(ledger, entry, "rejected"):
            told = f"rejected by {self.by}" + (f": {self.reason}" if self.reason else ".")
            progress.close_approval(ledger, self.approval_id, "rejected", now, by=self.by, reason=self.reason)
            # Rejecting a repeat leaves the first attempt in doubt.
            if not ledger.step(entry.step_id).again:
                progress.set_status(
                    ledger, entry.step_id, StepStatus.REJECTED, wording.rejection(self.by, self.reason)
                )
            reason = f"{entry.step_id} ({entry.action}) was {told}"
            progress.stop(ledger, RunStatus.REJECTED, reason, now, self.by)
        return False


@dataclass(frozen=True, slots=True)
class Resume:
    #: Steps in doubt that are really waiting. Version 0.1 stored a paused sub-agent so.
    paused: tuple[str, ...] = ()
    by: str | None = None
    #: False where the library goes on by itself, which the history leaves out.
    asked: bool = False

    def apply(self, ledger: Ledger, now: float) -> bool:
        for step_id in ledger.having(StepStatus.IN_DOUBT):
            entry, call = ledger.step(step_id), ledger.call_of(step_id)
            # An action's idempotence says nothing about its undo, or about a tool that has changed since.
            same_call = entry.undo is None and entry.fingerprint == call.fingerprint
            if step_id in self.paused and entry.undo is None:
                ledger.set_step(step_id, status=StepStatus.WAITING, wait=Wait("action", ""), again=False)
            elif same_call and ledger.traits[call.id].idempotent and not ledger.head.stop:
                ledger.set_step(step_id, again=True)
        _end_waits(ledger, "action", now)
        if self.asked and not ledger.head.lease and (ledger.waiting() or next_moves(ledger, now)):
            ledger.add_note(Note("resumed", now, self.by))
        return True


@dataclass(frozen=True, slots=True)
class Cancel:
    by: str | None

    def apply(self, ledger: Ledger, now: float) -> bool:
        if not ledger.complete:
            progress.stop(ledger, RunStatus.CANCELLED, wording.HEADINGS[RunStatus.CANCELLED](), now, self.by)
        return False


@dataclass(frozen=True, slots=True)
class Undo:
    by: str | None

    def apply(self, ledger: Ledger, now: float) -> bool:
        if ledger.head.lease and ledger.head.undoing:
            return False
        if ledger.head.lease or ledger.having(StepStatus.WAITING):
            raise Refused("The run is still going. Cancel it, and undo it once it has stopped.")
        if in_doubt := _in_doubt(ledger):
            raise Refused(f"It is not known whether {in_doubt[0]} took effect. Resolve that first.")
        Cancel(self.by).apply(ledger, now)
        if not ledger.head.undoing:
            ledger.set_head(undoing=UndoRequest(self.by, now))
        elif ledger.not_undone():
            ledger.add_note(Note("undo_requested", now, self.by))
        for step_id in ledger.not_undone():
            failed = ledger.step(step_id).current
            ledger.add_note(
                Note("undo_failed", failed.finished_at or now, None, step_id, {"error": failed.error})
            )
            progress.set_status(ledger, step_id, StepStatus.PENDING)
        return True


@dataclass(frozen=True, slots=True)
class Reapprove:
    plan: dict[str, object]
    traits: dict[str, Traits]
    by: str | None = None
    #: By step: the arguments that the changed tool requires, which `plan` already has.
    added: dict[str, Arguments] | None = None
    #: As in `Head`.
    caps: tuple[str, ...] = ()

    def apply(self, ledger: Ledger, now: float) -> bool:
        if ledger.head.lease:
            raise Refused("The run is still going. Bind it again once it has stopped.")
        dropped = [name for name in ledger.head.caps if name not in self.caps]
        if dropped or self.plan != ledger.plan.to_dict() or ledger.stopped_as is RunStatus.EXPIRED:
            given: dict[str, object] = {"args": self.added, "dropped_caps": dropped}
            details = {key: value for key, value in given.items() if value}
            ledger.add_note(Note("reapproved", now, self.by, details=details or None))
        ledger.set_plan(Plan.from_json(self.plan), self.traits)
        for step_id, step in list(ledger.steps.items()) if self.added else ():
            if step.edited_args is not None and (added := (self.added or {}).get(parent_id(step_id))):
                ledger.set_step(step_id, edited_args=added | step.edited_args)
        if ledger.stopped_as is RunStatus.EXPIRED and not ledger.head.undoing:
            ledger.set_head(stop=None)
        for approval_id, entry in list(ledger.open_approvals.items()):
            if entry.fingerprint != ledger.call_of(entry.step_id).fingerprint:
                progress.close_approval(ledger, approval_id, "withdrawn", now)
        for step_id in ledger.having(StepStatus.IN_DOUBT):
            # A changed tool may not know the first attempt's idempotency key, so a person must decide.
            if ledger.step(step_id).fingerprint != ledger.call_of(step_id).fingerprint:
                ledger.set_step(step_id, again=False)
        ledger.set_head(asked_upfront=False, caps=self.caps)
        return True


@dataclass(frozen=True, slots=True)
class Resolve:
    step_id: str
    outcome: ResolvedAs
    by: str
    result: StoredValue
    context: dict[str, ContextEntry]
    attempt: int | None = None
    #: For a retry: the approvals that `by` may not give. Their roles are asked again.
    ask_again: tuple[str, ...] = ()

    def apply(self, ledger: Ledger, now: float) -> bool:
        step_id, entry = self.step_id, find_step(ledger, self.step_id)
        if entry.current.status is not StepStatus.IN_DOUBT or self.attempt not in (None, entry.attempt):
            self._require_repeat(entry)
            return False
        if entry.undo is None:
            if self.outcome == "retry" and ledger.head.stop:
                # It would never be called, and the record would say that it had not run.
                raise Refused(f'The run has stopped, so resolve {step_id} as "succeeded" or "failed".')
            kept = [key for key in ledger.approval_ids(step_id) if key not in self.ask_again]
            latest = kept.pop() if kept else None
            ledger.set_step(step_id, again=False, approval=latest, other_approvals=tuple(kept))
        resolutions = (*entry.current.resolutions, Resolution(self.outcome, self.by, now, entry.attempt))
        progress.set_status(ledger, step_id, StepStatus.PENDING, resolutions=resolutions)
        if self.outcome == "failed":
            progress.end(
                ledger, step_id, CallResult("failed", f"{self.by} found that it did not happen."), now
            )
        elif self.outcome == "succeeded":
            progress.end(ledger, step_id, CallResult("succeeded", None, self.result, self.context), now)
        return True

    def _require_repeat(self, entry: StepEntry) -> None:
        """Raise `Conflict` unless this same decision was taken before."""
        every = (*entry.resolutions, *(entry.undo.resolutions if entry.undo else ()))
        earlier = [each for each in every if self.attempt in (None, each.attempt)]
        if not earlier or earlier[-1].outcome != self.outcome:
            which = self.step_id if self.attempt is None else f"Attempt {self.attempt} of {self.step_id}"
            raise Conflict(
                f"{which} is not in doubt, so there is nothing to resolve. "
                f"The step is {entry.current.status}, at attempt {entry.attempt}."
            )
        given, recorded = (canonical(encode(StoredValue(each.data))) for each in (self.result, entry))
        if self.outcome == "succeeded" and entry.undo is None and given != recorded:
            raise Conflict(
                f"{self.step_id} was already resolved by {quoted(earlier[-1].by)}, with another value."
            )


@dataclass(frozen=True, slots=True)
class Start:
    """The verdict on a scheduled run whose time has come. No person gives it, so it is not a `Command`."""

    error: str | None = None
    cap_roles: dict[str, tuple[str, ...]] = field(default_factory=dict)
    #: Why the process that was asked could not judge the run.
    unfit: str | None = None

    def apply(self, ledger: Ledger, now: float) -> None:
        if self.unfit:
            progress.block(ledger, self.unfit, now)
            return
        ledger.set_head(not_before=None, blocked=None)
        if self.error:
            progress.stop(ledger, RunStatus.FAILED, wording.NOT_STARTED(reason=self.error), now)
        progress.require_roles(ledger, self.cap_roles)


Command = Approve | ApproveAll | Reject | Resume | Cancel | Undo | Reapprove | Resolve


def name_of(kind: type[Command]) -> str:
    return kind.__name__.lower()


BY_NAME: dict[str, type[Command]] = {name_of(kind): kind for kind in get_args(Command)}


def apply(ledger: Ledger, command: Command, now: float) -> bool:
    """Whether the run may now go on. After `NotFound`, `Conflict` or `Refused`, throw the ledger away."""
    progress.expire(ledger, now)
    progress.recover(ledger, now)
    if goes_on := command.apply(ledger, now):
        _end_waits(ledger, "worker", now)
        if ledger.head.blocked:
            ledger.set_head(blocked=None)
    return goes_on


def _end_waits(ledger: Ledger, on: str, now: float) -> None:
    for step_id in ledger.waiting():
        if (wait := ledger.step(step_id).current.wait) and wait.on == on:
            progress.set_current(ledger, step_id, wait=replace(wait, until=now))


def _in_doubt(ledger: Ledger) -> list[str]:
    """The steps in doubt, and those whose repeat waits for approval."""
    asked = (entry.step_id for entry in ledger.open_approvals.values())
    return [*ledger.having(StepStatus.IN_DOUBT), *(each for each in asked if ledger.step(each).again)]


def find_approval(ledger: Ledger, approval_id: str) -> ApprovalEntry:
    if hasattr(approval_id, "id"):
        raise UsageError(f"approval_id must be a string, not {type(approval_id).__name__}. Pass its .id.")
    if not isinstance(approval_id, str) or approval_id not in ledger.approvals:
        waiting = ", ".join(ledger.open_approvals) or "none"
        raise NotFound(
            f"The run {ledger.run_id!r} has no approval {approval_id!r}. Its open ones: {waiting}."
        )
    return ledger.approvals[approval_id]


def find_step(ledger: Ledger, step_id: str) -> StepEntry:
    if step_id not in ledger.step_ids():
        in_doubt = ", ".join(ledger.having(StepStatus.IN_DOUBT)) or "none"
        raise NotFound(f"The run {ledger.run_id!r} has no step {step_id!r}. Those in doubt: {in_doubt}.")
    return ledger.step(step_id)


def _still_open(ledger: Ledger, entry: ApprovalEntry, decision: str) -> bool:
    if entry.status in ("approved", "rejected") and entry.status != decision:
        raise Conflict(f"This approval was already {entry.status} by {quoted(entry.by)}, which is final.")
    if entry.status in ("withdrawn", "expired") and not ledger.head.stop:
        raise Refused(f"This approval was {entry.status}, and the run was bound again. Decide the new one.")
    return entry.status == "open"
