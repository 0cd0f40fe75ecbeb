"""The record of one run. It does no I/O and reads no clock, so any engine can hold it.

It is stored as a `Head`, and parts that are written only when they change (see `entries.py`):

- `plan`: the bound plan.
- `traits`: the `Traits` of each step.
- `step:ID`: a `StepEntry`, or a `LoopEntry` for a `for_each` step, whose items are `step:ID[0]` and so on.
- `approval:ID`: an `ApprovalEntry`.
- `context`: a `ContextEntry` for each key that a step added.
- `origin`: the `Origin`, if anything of it is known.
- `note:N`: a `Note` for the history, numbered from 0.
- `notice:ID`: a `NoticeEntry` that has not been delivered.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any, Self

from argi_actions._json import Inexact, canonical
from argi_actions.errors import FormatError
from argi_actions.execution._entries import (
    ABSENT,
    Account,
    Amounts,
    ApprovalEntry,
    ContextEntry,
    Head,
    LoopEntry,
    Note,
    NoticeEntry,
    Origin,
    Settings,
    StepEntry,
    Traits,
    decode,
    encode,
    with_changes,
)
from argi_actions.execution._search import labels, short_id, words_of
from argi_actions.execution._status import RunStatus, StepStatus
from argi_actions.plans import Plan
from argi_actions.plans._forms import Unresolvable
from argi_actions.plans._sensitive import masker_for
from argi_actions.plans._steps import CallStep, call_key, parent_id
from argi_actions.storage._store import Record, check_format
from argi_actions.tools._events import EventKind
from argi_actions.tools._masking import Masker, masked_args, texts_in

KIND = "run"
#: Format 2 is for a run that version 0.1 would misread: one with a WAITING step, several approvals of one call,
#: a tenant, a time to start, a cap's role, or no self-approval. Other runs stay in format 1.
NEWEST_FORMAT = 2

_NOT_STARTED = StepEntry(StepStatus.PENDING)
_DONE = (StepStatus.SUCCEEDED, StepStatus.SKIPPED)


def digest(*values: object) -> str:
    return hashlib.sha256(canonical(values).encode()).hexdigest()[:32]


def content_of(plan: Plan) -> str:
    """The same for two plans that would make the same calls."""
    return digest([(step.id, *call_key(step, exact=True)) for step in plan.calls], len(plan.steps))


def _letters(texts: Iterable[str]) -> str:
    """Without case or spacing, in which a masker finds a value too."""
    return "".join(filter(str.isalnum, "".join(texts))).lower()


def _added(totals: dict[str, Decimal], amounts: Amounts | None, sign: int) -> dict[str, Decimal]:
    return totals | {key: totals.get(key, 0) + sign * Decimal(text) for key, text in (amounts or {}).items()}


class Ledger:
    """Change it only through the `set_` methods, which keep the stored form and the indexes up to date."""

    plan: Plan
    calls: dict[str, CallStep]
    order: list[str]
    traits: dict[str, Traits]
    has_sensitive: bool

    def __init__(self, run_id: str, owner: str | None, head: Head, version: int = 0) -> None:
        self.run_id = run_id
        self.owner = owner
        self.head = head
        self.version = version
        self.steps: dict[str, StepEntry] = {}
        self.loops: dict[str, LoopEntry] = {}
        self.approvals: dict[str, ApprovalEntry] = {}
        self.context: dict[str, ContextEntry] = {}
        self.origin = Origin()
        self.notes: dict[int, Note] = {}
        self.notices: dict[str, NoticeEntry] = {}
        #: The stored form of everything but the head.
        self.parts: dict[str, object] = {}
        #: Since the last save: the names of the changed parts ("" for the head), and the events to announce.
        self.changed: set[str] = set()
        self.events: list[tuple[EventKind, str | None, dict[str, object]]] = []
        # Indexes, so that the cost of a step does not grow with the length of its run.
        self.open_approvals: dict[str, ApprovalEntry] = {}
        #: By the id of the plan's step: the inexact parts of its result, or of its items' results.
        self.inexact: dict[str, list[Inexact]] = {}
        self._active: dict[str, StepEntry] = {}
        self._spent: dict[str, Decimal] = {}
        self._done_before: dict[str, int] = {}
        self._undo_stack: list[str] | None = None

    @classmethod
    def new(cls, run_id: str, owner: str | None, content: str, settings: Settings, now: float) -> Self:
        """A run that has no plan yet."""
        head = Head(1, content, settings, now, now, lease=None, stop=None, undoing=None, asked_upfront=None)
        return cls(run_id, owner, head)

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Raises `FormatError` if the record is damaged, or from a newer release."""
        check_format(record, NEWEST_FORMAT)
        try:
            ledger = cls(record.key, record.owner, decode(Head, record.data), record.version)
            ledger._read_parts(record.parts)
            # A lost part could make a finished step look as if it had never run.
            if record.data["parts"] == len(record.parts) and ledger._is_consistent():
                return ledger
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            pass
        raise FormatError(
            f"The stored run {record.key!r} is damaged, and was left as it is. Restore it from a backup."
        )

    def _read_parts(self, parts: Mapping[str, Any]) -> None:
        self.parts = dict(parts)
        self._index_plan(Plan.from_json(parts["plan"]), decode(dict[str, Traits], parts["traits"]))
        self.context = decode(dict[str, ContextEntry], parts.get("context", {}))
        for name, part in parts.items():
            kind, _, key = name.partition(":")
            if kind == "approval":
                self._index_approval(key, decode(ApprovalEntry, part))
            elif kind == "step" and "count" in part:
                self.loops[key] = decode(LoopEntry, part)
            elif kind == "step":
                self._index_step(key, decode(StepEntry, part))
            elif kind == "origin":
                self.origin = decode(Origin, part)
            elif kind == "note":
                self.notes[int(key)] = decode(Note, part)
            elif kind == "notice":
                self.notices[key] = decode(NoticeEntry, part)
        self.open_approvals = dict(sorted(self.open_approvals.items(), key=lambda pair: pair[1].number))

    def _is_consistent(self) -> bool:
        named = (*self.steps, *self.loops, *(approval.step_id for approval in self.approvals.values()))
        return (
            self.calls.keys() == self.traits.keys()
            and all(parent_id(step_id) in self.calls for step_id in named)
            and all(key in self.approvals for step_id in self.steps for key in self.approval_ids(step_id))
            and all(
                entry.data is not ABSENT or entry.unstored
                for entry in self.steps.values()
                if entry.status is StepStatus.SUCCEEDED
            )
        )

    def to_record(self, now: float, *, whole: bool = False) -> Record:
        """The head, with the parts that changed or with all of them."""
        status = self.status(now)
        head = {**encode(self.head), "parts": len(self.parts)}
        parts = {name: self.parts.get(name) for name in (self.parts if whole else self.changed) if name}
        keep = status.unfinished or (self.head.settings.notify and bool(self.notices))
        everything = whole or "plan" in self.changed
        return Record(
            KIND,
            self.run_id,
            head,
            self.version,
            parts,
            status.value,
            self.owner,
            keep,
            tenant=self.tenant,
            due=self.due(),
            created=self.head.created_at if everything else None,
            terms=self.terms(None if everything else self.changed),
        )

    def terms(self, changed: Collection[str] | None = None) -> set[str]:
        """What the run can be found by, or only what its `changed` parts add to that."""
        terms: set[str] = set()
        if changed is None or "plan" in changed:
            calls = self.calls.values()
            terms.update(labels(owner=self.owner, tenant=self.tenant))
            terms.update(*(labels(action=call.action) for call in calls))
            terms |= words_of(self.origin.request) | words_of(short_id(self.run_id))
            terms |= words_of([[call.action, self.masked(call.id, call.args)] for call in calls])
        for name in self.parts if changed is None else changed:
            kind, _, key = name.partition(":")
            if kind == "approval":
                terms |= words_of(self.masked(self.approvals[key].step_id, self.approvals[key].final_args))
            elif kind == "step" and key in self.steps:
                call = self.call_of(key)
                # Only a write's arguments, and only where the plan does not hold them: most steps add nothing.
                if call.writes and (self.traits[call.id].uses or key != call.id):
                    terms |= words_of(self.masked(key, self.steps[key].args))
        return terms

    def masked(self, step_id: str, args: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
        """A step's arguments, with a mask for each sensitive one, and for what they repeat of other steps'."""
        if repeated := self.repeated_in(step_id, args):
            args = Masker(repeated).data(args)
        sensitive = self.call_of(step_id).sensitive
        return masked_args(args, sensitive) if args and sensitive else args

    def repeated_in(self, step_id: str, args: Mapping[str, Any] | None) -> tuple[str, ...]:
        """The sensitive values that reach a call from other steps, in its arguments or through the context."""
        if not self.has_sensitive:
            return ()
        call, given = self.call_of(step_id), [entry.data for entry in self.context.values() if entry.step]
        if args and self.traits[call.id].uses:
            given += [value for name, value in args.items() if name not in call.sensitive]
        if not (text := _letters(texts_in(given))):
            return ()
        # A shorter value may be there by chance.
        return tuple(sorted(v for v in self.masker().values if len(v) >= 6 and _letters([v]) in text))

    def masker(self) -> Masker:
        """Masks every value that a sensitive argument has had in this run."""

        def calls() -> Iterator[tuple[str, Mapping[str, Any] | None]]:
            yield from ((step_id, entry.args) for step_id, entry in self.steps.items())
            for each in self.approvals.values():
                yield from ((each.step_id, each.args), (each.step_id, each.edited_args))

        return masker_for(self.plan.steps, calls())

    def copy(self) -> Self:
        """A ledger that changes apart from this one. Entries are frozen, so the two share them."""
        twin = object.__new__(type(self))
        twin.__dict__ = {
            k: v.copy() if isinstance(v, (dict, list, set)) else v for k, v in vars(self).items()
        }
        return twin

    def set_head(self, **changes: Any) -> None:
        """With no changes, this only marks the head as due for a write."""
        self.head = with_changes(self.head, changes) if changes else self.head
        self.changed.add("")

    def set_plan(self, plan: Plan, traits: dict[str, Traits]) -> None:
        self._index_plan(plan, traits)
        self._set_part("plan", plan.to_dict())
        self._set_part("traits", traits)

    def set_step(self, step_id: str, **changes: Any) -> None:
        entry = with_changes(self.step(step_id), changes)
        if entry.paused or entry.other_approvals or entry.cap_roles:
            self.set_head(format=2)
        self.loops.pop(step_id, None)
        self._index_step(step_id, entry)
        self._set_part(f"step:{step_id}", entry)

    def set_loop(self, step_id: str, entry: LoopEntry) -> None:
        self.loops[step_id] = entry
        self._set_part(f"step:{step_id}", entry)

    def set_approval(self, approval_id: str, entry: ApprovalEntry) -> None:
        self._index_approval(approval_id, entry)
        self._set_part(f"approval:{approval_id}", entry)

    def add_context(self, entries: Mapping[str, ContextEntry]) -> None:
        self.context = {**self.context, **entries}
        self._set_part("context", self.context)

    def set_origin(self, origin: Origin) -> None:
        self.origin = origin
        self._set_part("origin", origin)

    def add_note(self, note: Note) -> None:
        number = len(self.notes)
        self.notes[number] = note
        self._set_part(f"note:{number}", note)

    def set_notice(self, notice_id: str, entry: NoticeEntry | None) -> None:
        """None removes it."""
        name = f"notice:{notice_id}"
        if entry:
            self.notices[notice_id] = entry
            self._set_part(name, entry)
        elif self.notices.pop(notice_id, None):
            del self.parts[name]
            self.changed.add(name)

    def announce(self, kind: EventKind, step_id: str | None = None, **data: object) -> None:
        self.events.append((kind, step_id, data))

    def _set_part(self, name: str, value: object) -> None:
        self.parts[name] = encode(value)
        self.changed.add(name)

    def _index_plan(self, plan: Plan, traits: dict[str, Traits]) -> None:
        self.plan, self.traits = plan, traits
        self.calls = {step.id: step for step in plan.calls}
        self.order = list(self.calls)
        self.has_sensitive = any(step.sensitive for step in plan.calls)
        self._undo_stack = None

    def _index_step(self, step_id: str, entry: StepEntry) -> None:
        if entry.inexact and not self.step(step_id).inexact:
            known = self.inexact.get(parent_id(step_id), [])
            self.inexact[parent_id(step_id)] = known + [part for part in entry.inexact if part not in known]
        if entry.amounts or self._spent:
            self._spent = _added(_added(self._spent, self.step(step_id).amounts, -1), entry.amounts, 1)
        self.steps[step_id] = entry
        if entry.current.wait or entry.current.status in (StepStatus.RUNNING, StepStatus.IN_DOUBT):
            self._active[step_id] = entry
        else:
            self._active.pop(step_id, None)
        if entry.undo is None or entry.undo.status is StepStatus.PENDING:
            self._undo_stack = None

    def _index_approval(self, approval_id: str, entry: ApprovalEntry) -> None:
        self.approvals[approval_id] = entry
        if entry.status == "open":
            self.open_approvals[approval_id] = entry
        else:
            self.open_approvals.pop(approval_id, None)

    @property
    def tenant(self) -> str | None:
        return self.head.tenant

    @property
    def account(self) -> Account:
        return Account(self.head.tenant, self.head.locale, self.head.timezone)

    @property
    def stopped_as(self) -> RunStatus | None:
        """The status that the run was stopped with, if it was."""
        return self.head.stop.status if self.head.stop else None

    def call_of(self, step_id: str) -> CallStep:
        """The plan's step, also for the id of one of its items."""
        return self.calls[parent_id(step_id)]

    def step(self, step_id: str) -> StepEntry:
        return self.steps.get(step_id, _NOT_STARTED)

    def status_of(self, step_id: str) -> StepStatus:
        """The status of a step, an item, or a `for_each` step as a whole."""
        return (self.loops.get(step_id) or self.step(step_id)).status

    def approval_ids(self, step_id: str) -> tuple[str, ...]:
        """The step's current approvals, one for each role."""
        entry = self.step(step_id)
        return (*entry.other_approvals, entry.approval) if entry.approval else ()

    def expanded(self, step_id: str) -> Iterator[str]:
        """The ids of a `for_each` step's items once they are known, and otherwise the step's own id."""
        count = loop.count if (loop := self.loops.get(step_id)) else 0
        return (f"{step_id}[{index}]" for index in range(count)) if count else iter([step_id])

    def step_ids(self) -> list[str]:
        return [each for step_id in self.order for each in self.expanded(step_id)]

    def done(self, step_id: str) -> bool:
        return self.status_of(step_id) in _DONE

    def unfinished(self, parent: str = "") -> Iterator[str]:
        """The plan's steps that are not done, or the items of `parent` that are not."""
        count = self.loops[parent].count if parent else len(self.order)
        # A done step stays done, so the next search can start after it.
        for index in range(self._done_before.get(parent, 0), count):
            step_id = f"{parent}[{index}]" if parent else self.order[index]
            if not self.done(step_id):
                yield step_id
            elif index == self._done_before.get(parent, 0):
                self._done_before[parent] = index + 1

    @property
    def complete(self) -> bool:
        return all(each in self.loops and not any(self.unfinished(each)) for each in self.unfinished())

    def result_of(self, step_id: str) -> object:
        """A finished step's result. That of a `for_each` step lists the results of the items that ran."""
        if step_id in self.loops:
            ran = (i for i in self.expanded(step_id) if self.step(i).status is StepStatus.SUCCEEDED)
            return [self.result_of(item_id) for item_id in ran]
        entry = self.step(step_id)
        if entry.data is ABSENT:
            raise Unresolvable(f"The result of {step_id} could not be stored: {entry.unstored}")
        return entry.data

    def writes_made(self) -> Iterator[str]:
        """The writes that succeeded, in order."""
        writes = (
            each for step_id in self.order if self.calls[step_id].writes for each in self.expanded(step_id)
        )
        return (step_id for step_id in writes if self.step(step_id).status is StepStatus.SUCCEEDED)

    def undo_status(self, step_id: str) -> StepStatus:
        return (self.step(step_id).undo or _NOT_STARTED).status

    def next_undo(self) -> str | None:
        """The latest write that waits for its undo."""
        if self._undo_stack is None:
            self._undo_stack = list(self.writes_made())
        stack = self._undo_stack
        while stack and self.undo_status(stack[-1]) is not StepStatus.PENDING:
            stack.pop()
        return stack[-1] if stack else None

    def not_undone(self) -> list[str]:
        """The writes whose undo failed."""
        writes = self.writes_made() if self.head.undoing else ()
        return [step_id for step_id in writes if self.undo_status(step_id) is StepStatus.FAILED]

    def having(self, *statuses: StepStatus) -> list[str]:
        """The steps whose call or undo has one of these statuses: RUNNING, IN_DOUBT or WAITING."""
        return [step_id for step_id, entry in self._active.items() if entry.current.status in statuses]

    def waiting(self) -> list[str]:
        """The steps whose call or undo has a `Wait`."""
        return [step_id for step_id, entry in self._active.items() if entry.current.wait]

    def spent_besides(self, step_id: str) -> Amounts:
        """What the run's other started calls count for, against each cap on one run."""
        others = self._spent and _added(self._spent, self.step(step_id).amounts, -1)
        return {key: str(total) for key, total in others.items()}

    def starts_at(self) -> float | None:
        """When a scheduled run is to be checked and started, if it waits for nothing but its time."""
        head = self.head
        if head.not_before is None or head.lease or head.stop or self.open_approvals:
            return None
        return max(head.not_before, head.blocked.until if head.blocked else 0)

    def goes_on_at(self) -> float | None:
        """When a sweep should take the run further. None if it has ended, or waits for a person."""
        head = self.head
        if head.lease:
            return head.lease.until
        if head.not_before is not None:
            return self.starts_at()
        status = self.status(0)
        if head.blocked and status.unfinished:
            return head.blocked.until
        repeats = not head.stop and any(self.step(each).again for each in self.having(StepStatus.IN_DOUBT))
        return (
            head.updated_at if status is RunStatus.QUEUED or (repeats and not self.open_approvals) else None
        )

    def due(self) -> float | None:
        """The earliest time at which a sweep has work here: to go on, to store an expiry, or to notify."""
        # Approvals expire in the order in which they were asked for.
        oldest = next(iter(self.open_approvals.values()), None)
        times = (
            self.goes_on_at(),
            oldest.expires_at if oldest else None,
            *(n.due for n in self.notices.values()),
        )
        return min((each for each in times if each is not None), default=None)

    def status(self, now: float) -> RunStatus:
        head = self.head
        if head.lease:
            return RunStatus.RUNNING if head.lease.until > now else RunStatus.STALLED
        if self.having(StepStatus.IN_DOUBT):
            return RunStatus.IN_DOUBT
        if self.open_approvals:
            return RunStatus.AWAITING_APPROVAL
        if self.having(StepStatus.WAITING) or (head.not_before is not None and not head.stop):
            return RunStatus.WAITING
        if head.undoing:
            if self.next_undo():
                return RunStatus.QUEUED
            return RunStatus.FAILED if self.not_undone() else RunStatus.UNDONE
        if self.complete:
            return RunStatus.SUCCEEDED
        return self.stopped_as or RunStatus.QUEUED
