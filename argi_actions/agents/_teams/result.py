"""What a team's calls give."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum
from typing import Any

from argi_actions._text import in_words, printable
from argi_actions.chat import Usage
from argi_actions.tools import Approval


class TeamStatus(StrEnum):
    """Where a run, or one turn of it, stands. `REFUSED` describes a call, which changed nothing."""

    QUEUED = "QUEUED"
    RUNNING = "RUNNING"
    AWAITING_APPROVAL = "AWAITING_APPROVAL"
    IN_DOUBT = "IN_DOUBT"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    MODEL_FAILED = "MODEL_FAILED"
    LIMIT_REACHED = "LIMIT_REACHED"
    UNREACHABLE = "UNREACHABLE"
    REJECTED = "REJECTED"
    EXPIRED = "EXPIRED"
    CANCELLED = "CANCELLED"
    REFUSED = "REFUSED"

    @property
    def unfinished(self) -> bool:
        """Whether it is still going, or waits for someone."""
        return self in ("QUEUED", "RUNNING", "AWAITING_APPROVAL", "IN_DOUBT")


@dataclass(frozen=True, slots=True)
class Turn:
    """One member's turn. `id` is that of its run in the executor, or of its session if it is an agent.

    `gave` holds the keys that it wrote, as JSON. `saw` is a digest of what it read, and `note` what a
    supervisor told it. A turn that `halts` ends the run, whoever else could have been chosen.
    """

    id: str
    member: str
    round: int
    status: TeamStatus = TeamStatus.QUEUED
    error: str | None = None
    gave: Mapping[str, Any] = field(default_factory=dict)
    note: str = ""
    usage: Usage = Usage()
    saw: str = field(default="", repr=False)
    halts: bool = field(default=False, repr=False)

    def describe(self) -> str:
        words = in_words(self.status)
        return f"{self.member}: {words}" + (f": {self.error}" if self.error else "")


@dataclass(frozen=True, slots=True)
class TeamResult:
    """A team's run as it stands. `reason` says why it ended or paused, and `approvals` are the open ones.

    `state` has the inputs and what the members wrote, each in its action's return type. `turns` has every
    member's turn in order, and `usage` the tokens of the agents and the supervisor.
    """

    run_id: str
    status: TeamStatus
    reason: str
    _: KW_ONLY
    state: Mapping[str, Any] = field(default_factory=dict)
    turns: Sequence[Turn] = ()
    approvals: Sequence[Approval] = ()
    usage: Usage = Usage()

    def explain(self) -> str:
        """What happened in plain text, with the number of each turn's round."""
        lines = [f"{self.status}: {self.reason}", *(f"{t.round}. {t.describe()}" for t in self.turns)]
        return "\n".join(map(printable, lines))
