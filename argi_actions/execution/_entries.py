"""The entries of a run's record. Each is stored as a JSON object with its fields' names as keys.

A field that has its default value is left out, so a new optional field needs no new format version.
Times are seconds since 1970. A field of type `object` holds any JSON value.
"""

import functools
from collections.abc import Callable, Mapping
from dataclasses import MISSING, dataclass, field, fields, is_dataclass
from enum import Enum
from itertools import compress
from operator import attrgetter, is_not
from typing import Any, Literal, Self, TypeVar

from pydantic import TypeAdapter

from argi_actions._json import INEXACT_NOUNS, Inexact
from argi_actions.execution._status import RunStatus, StepStatus

T = TypeVar("T")
State = TypeVar("State", "Head", "StepEntry")

Arguments = dict[str, object]
ApprovalStatus = Literal["open", "approved", "rejected", "expired", "withdrawn"]
ResolvedAs = Literal["succeeded", "failed", "retry"]
NoticeKind = Literal["approval_requested", "approval_expired", "step_in_doubt", "run_stalled"]
#: For each cap on one run, by its key: an amount as decimal text.
Amounts = dict[str, str]

#: Field metadata: write the field even when it has its default, because readers of format 1 expect it.
ALWAYS_WRITTEN = {"always": True}
#: In place of a value that was not stored. None is a value.
ABSENT = Enum("Absent", "ABSENT").ABSENT  # type: ignore[attr-defined]


@dataclass(frozen=True, slots=True)
class Settings:
    """The options of the executor that started the run. They apply whichever executor continues it."""

    approval_ttl: float | None
    ask_upfront: bool
    undo_on_failure: bool
    concurrency: int
    items: int
    self_approval: bool = True
    #: An executor with `notify` has had the run, so its notices are kept until they are taken.
    notify: bool = False
    #: Ask up front again when a loop of writes learns its items. Runs of version 0.1 do not.
    ask_for_loops: bool = False
    #: Under a scope: the keys that the plan's actions read and that the first caller's context had.
    given_keys: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Account:
    """What the context that started the run said of its user, besides the owner."""

    tenant: str | None = None
    locale: str | None = None
    timezone: str | None = None


@dataclass(frozen=True, slots=True)
class Origin:
    """The request that led to the run: its words, its session, and the time that it asked for."""

    request: str | None = None
    session_id: str | None = None
    not_before: float | None = None


@dataclass(frozen=True, slots=True)
class TemporalSettings:
    """`routes` maps an action to its task queue. The durations are in seconds."""

    lease: float
    keep_for: float
    routes: dict[str, str]


@dataclass(frozen=True, slots=True)
class Lease:
    """The worker that has the run. After `until`, another worker may take the run over."""

    holder: str
    until: float


@dataclass(frozen=True, slots=True)
class Stop:
    """Why no more steps start."""

    status: RunStatus
    reason: str
    by: str | None
    at: float
    #: The code and values of `reason`, by which it is translated.
    worded: object = None


@dataclass(frozen=True, slots=True)
class UndoRequest:
    by: str | None
    at: float


@dataclass(frozen=True, slots=True)
class Blocked:
    """Why a sweep or a timer could not go on with the run. It tries again at `until`."""

    reason: str
    since: float
    until: float


@dataclass(frozen=True)
class Head:
    """The state of the run as a whole. Every write replaces it."""

    format: int
    #: Identifies the plan's calls, so that a run id cannot be used again for another plan.
    digest: str
    settings: Settings
    created_at: float
    updated_at: float
    lease: Lease | None
    stop: Stop | None
    undoing: UndoRequest | None
    asked_upfront: bool | None
    #: How many approvals have been asked for.
    approvals: int = 0
    #: A worker's name and its count of writes. They tell it whether a write with no answer was committed.
    last_write: tuple[str, int] | None = None
    temporal: TemporalSettings | None = None
    #: As in `Account`.
    tenant: str | None = None
    locale: str | None = None
    timezone: str | None = None
    #: The runs of one group, such as an agent's for one request, share their caps on a run.
    group: str | None = None
    #: The names of the caps that hold the run. An executor that lacks one may not go on with it.
    caps: tuple[str, ...] = ()
    #: No step starts while this is set. `Start` clears it, once the time has come and the run is checked.
    not_before: float | None = None
    blocked: Blocked | None = None


@dataclass(frozen=True, slots=True)
class Traits:
    """What the scheduler needs to know about a step's tool."""

    #: No other step may run beside it.
    alone: bool
    idempotent: bool
    #: Its result may be shown to the user.
    shown: bool
    #: The steps whose results it uses.
    uses: tuple[str, ...]
    #: The context keys that it reads, and those that it adds.
    needs: tuple[str, ...]
    gives: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class StoredValue:
    """A value as JSON `data`, or the reason why it is `unstored`."""

    data: object = ABSENT
    unstored: str | None = None
    #: The parts that `data` does not carry exactly, such as a secret. No argument may be made from them.
    inexact: tuple[Inexact, ...] = ()


@dataclass(frozen=True, slots=True)
class ContextEntry(StoredValue):
    """A context value. `step` added it, and it has the return type of the action `typed_by`.

    A session's working value has neither.
    """

    step: str | None = None
    typed_by: str | None = None

    @classmethod
    def of(cls, value: StoredValue, step: str, typed_by: str | None = None) -> Self:
        # A context value is passed on whole, so one lost part spoils it. Loading it runs no validator.
        if lost := [part["kind"] for part in value.inexact if part["kind"] != "converted"]:
            return cls(unstored=f"it holds {INEXACT_NOUNS[lost[0]]}.", step=step, typed_by=typed_by)
        return cls(value.data, value.unstored, step=step, typed_by=typed_by)


@dataclass(frozen=True, slots=True)
class Resolution:
    """What a person decided about an attempt that was in doubt."""

    outcome: ResolvedAs
    by: str
    at: float
    attempt: int | None = None


@dataclass(frozen=True, slots=True)
class Wait:
    """Why a step cannot go on yet. The wait ends at `until`, which `resume` sets.

    "worker": no worker has the step's tool, so the step keeps its status.
    "action": the call began and raised `Waiting`, so the step is `WAITING` and will be called again.
    """

    on: Literal["worker", "action"]
    reason: str
    until: float | None = None


@dataclass(frozen=True)
class CallState:
    """How far a call has got: a step's own call, or the call of its undo."""

    status: StepStatus
    error: str | None = field(default=None, metadata=ALWAYS_WRITTEN)
    started_at: float | None = None
    finished_at: float | None = None
    resolutions: tuple[Resolution, ...] = ()
    wait: Wait | None = None
    #: The code and values of `error`, by which it is translated.
    worded: object = None


@dataclass(frozen=True)
class StepEntry(CallState):
    """A step of the plan, or one item of a `for_each` step."""

    #: How many times it was started, and the arguments and tool definition of the latest start.
    attempts: int = 0
    args: Arguments | None = None
    fingerprint: str | None = None
    #: It is being called again after an attempt that may have taken effect.
    again: bool = False
    #: Its result, as in `StoredValue`.
    data: object = ABSENT
    unstored: str | None = None
    inexact: tuple[Inexact, ...] = ()
    #: The ids of its current approvals: the latest, and those of other roles.
    approval: str | None = None
    other_approvals: tuple[str, ...] = ()
    #: An approver's arguments, which replace those of the plan.
    edited_args: Arguments | None = None
    undo: CallState | None = None
    #: The roles that must approve it because the plan was found to pass a cap.
    cap_roles: tuple[str, ...] = ()
    #: What its latest start counts for.
    amounts: Amounts | None = None

    @property
    def current(self) -> CallState:
        """The undo once that has begun, and otherwise the step's own call."""
        return self.undo or self

    @property
    def attempt(self) -> int:
        """The number of the latest attempt. The attempts of an undo follow on from those of the call."""
        if self.undo is None:
            return self.attempts
        return self.attempts + len(self.undo.resolutions) + (self.undo.status is StepStatus.IN_DOUBT)

    @property
    def paused(self) -> bool:
        """Whether its action raised `Waiting`, and has not ended since."""
        return self.wait is not None and self.wait.on == "action"


@dataclass(frozen=True, slots=True)
class LoopEntry:
    """A `for_each` step whose number of items is known. It holds the `items` until all of them have ended."""

    status: StepStatus
    count: int
    items: list[object] | None = None


@dataclass(frozen=True, slots=True)
class ApprovalEntry:
    """A question to one role about one call, and its answer."""

    number: int
    status: ApprovalStatus
    step_id: str
    action: str
    fingerprint: str
    args: Arguments
    quote: object
    role: str | None
    requested_at: float
    expires_at: float | None
    #: `args` with the nested defaults that the call will get, if it has any.
    shown: Arguments | None = None
    decided_at: float | None = None
    by: str | None = None
    reason: str | None = None
    edited_args: Arguments | None = None

    @property
    def final_args(self) -> Arguments:
        return self.args if self.edited_args is None else self.edited_args


@dataclass(frozen=True, slots=True)
class NoticeEntry:
    """Something that needs a person, until `notify` has taken it. The next try at that is `due`."""

    kind: NoticeKind
    at: float
    due: float
    step_id: str | None = None
    approval_id: str | None = None
    reason: str | None = None
    tries: int = 0


@dataclass(frozen=True, slots=True)
class Note:
    """A line of the run's history that no other entry keeps."""

    kind: str
    at: float
    by: str | None = None
    step_id: str | None = None
    details: dict[str, object] | None = None


def with_changes(entry: State, changes: Mapping[str, object]) -> State:
    """As `dataclasses.replace`, which sets each field again. A run does this several times for every step."""
    twin, members = object.__new__(type(entry)), entry.__dict__.copy()
    members.update(changes)
    if len(members) != len(entry.__dict__):
        raise TypeError(f"{type(entry).__name__} has no field {min(members.keys() - entry.__dict__)!r}.")
    object.__setattr__(twin, "__dict__", members)
    return twin


_PLAIN = {type(None), str, int, float, bool, list}
#: For each type of entry: its fields' names, the value at which each is left out, and a getter of them all.
_layouts: dict[type, tuple[list[str], list[object], Callable[[object], tuple[object, ...]]]] = {}


def encode(value: object) -> Any:
    """An entry, or a dict of entries, as JSON data. JSON values inside it are shared, not copied."""
    if (layout := _layouts.get(type(value))) is not None:
        names, defaults, members_of = layout
        members = members_of(value)
        written = compress(zip(names, members, strict=False), map(is_not, members, defaults))
        return {name: member if type(member) in _PLAIN else encode(member) for name, member in written}
    if isinstance(value, dict):
        holds_entries = hasattr(next(iter(value.values()), None), "__dataclass_fields__")
        return {key: encode(entry) for key, entry in value.items()} if holds_entries else value
    if isinstance(value, tuple):
        return list(value) if _PLAIN.issuperset(map(type, value)) else list(map(encode, value))
    if isinstance(value, Enum):
        return value._value_
    if is_dataclass(value):
        names = [f.name for f in fields(value)]
        defaults = [MISSING if f.metadata == ALWAYS_WRITTEN else f.default for f in fields(value)]
        # The extra name makes the getter give a tuple even for a single field.
        _layouts[type(value)] = names, defaults, attrgetter(*names, "__class__")
        return encode(value)
    return value


_adapter: Callable[[object], TypeAdapter[Any]] = functools.cache(TypeAdapter)


def decode(kind: type[T], data: object) -> T:
    """JSON data as the declared type. Raises `ValueError` if it does not fit."""
    entry: T = _adapter(kind).validate_python(data)
    return entry
