"""What passes between the loop that drives a run and the worker that has the tools. All of it is JSON."""

from dataclasses import dataclass, field
from typing import Literal

from argi_actions._json import Inexact
from argi_actions.execution._entries import ALWAYS_WRITTEN, Amounts, Arguments, ContextEntry, StoredValue


@dataclass(slots=True)
class StepCall:
    """One call to check, make or undo."""

    run_id: str
    step_id: str
    action: str
    fingerprint: str
    args: Arguments
    context: dict[str, ContextEntry]
    #: An earlier attempt may have taken effect.
    again: bool = False
    #: For an undo: the call's result, or why that was not stored.
    result: object = None
    unstored: str | None = None
    #: The arguments that come from results, each with the inexact parts of those results.
    verbatim: dict[str, list[Inexact]] = field(default_factory=dict)
    #: It needs approval even if no rule asks for one today.
    ask: bool = False
    #: Its action raised `Waiting`, and is being called again.
    waited: bool = False
    #: The last call of a waiting step whose run has stopped. It must only end what it waits for.
    cancelled: bool = False
    #: As in `StepEntry`.
    cap_roles: tuple[str, ...] = ()
    #: What the run's other started calls count for.
    spent: Amounts = field(default_factory=dict)
    #: It will not be made as it stands, so caps judge it and reserve nothing.
    trial: bool = False
    #: When its run was created, and how often an approver has edited it. Caps tell a late request by them.
    created_at: float = 0.0
    edits: int = 0
    #: As in `Head`.
    group: str | None = None
    caps: tuple[str, ...] = ()
    #: The sensitive values of other steps that its arguments or its context repeat.
    repeats: tuple[str, ...] = ()


@dataclass(slots=True)
class CapVerdict:
    """What the caps say of a call: the `error` that forbids it, or the `roles` that must approve it."""

    error: str | None = None
    roles: tuple[str, ...] = ()
    amounts: Amounts = field(default_factory=dict)


@dataclass(slots=True)
class CheckResult:
    """The tool runtime's verdict on a call: its validated `args`, or the `error` that forbids it."""

    args: Arguments = field(default_factory=dict)
    needs_approval: bool = field(default=False, metadata=ALWAYS_WRITTEN)
    role: str | None = field(default=None, metadata=ALWAYS_WRITTEN)
    quote: object = field(default=None, metadata=ALWAYS_WRITTEN)
    error: str | None = field(default=None, metadata=ALWAYS_WRITTEN)
    other_roles: tuple[str, ...] = ()
    #: As in `ApprovalEntry`.
    shown: Arguments | None = None
    amounts: Amounts | None = None


@dataclass(slots=True)
class CallResult:
    """How a call ended. "unknown" means that it was cut short. `context` has the keys that it added."""

    status: Literal["succeeded", "failed", "unknown", "waiting", "not_called"]
    error: str | None = None
    result: StoredValue = field(default_factory=StoredValue)
    context: dict[str, ContextEntry] = field(default_factory=dict)
