"""What an agent's calls give."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum
from typing import Any

from argi_actions.chat import Message, Usage
from argi_actions.execution import ExecutionResult
from argi_actions.tools import Approval


class AgentStatus(StrEnum):
    """`COMPLETED` means that the agent gave its answer. `REFUSED` describes a call, which changed nothing.

    With `AWAITING_APPROVAL`, a new message is refused until you decide or cancel. With `NEEDS_INPUT`, a
    planner's question is in `output`, and you send the answer with `run`. `RUNNING` means that another worker
    has the session, or that it waits for `resume`.
    """

    RUNNING = "RUNNING"
    AWAITING_APPROVAL = "AWAITING_APPROVAL"
    IN_DOUBT = "IN_DOUBT"
    COMPLETED = "COMPLETED"
    NEEDS_INPUT = "NEEDS_INPUT"
    LIMIT_REACHED = "LIMIT_REACHED"
    FAILED = "FAILED"
    CANCELLED = "CANCELLED"
    REFUSED = "REFUSED"

    @property
    def unfinished(self) -> bool:
        """Whether the agent is still at work on its request, or waits for someone to let it go on."""
        return self in ("RUNNING", "AWAITING_APPROVAL", "IN_DOUBT")


@dataclass(frozen=True, slots=True)
class AgentResult:
    """A session's latest request, as it stands. `output` is the answer, or the question for the user.

    `approvals` are those that it waits for, and `error` says why it stopped or was refused.
    `value` is the JSON result of a `return_direct` tool. `run` is the run that the agent waits for, which
    may be a sub-agent's. `run_ids`, `turns` and `usage` are of this request, and `messages` of the session.
    """

    session_id: str
    status: AgentStatus
    output: str = ""
    approvals: Sequence[Approval] = ()
    error: str | None = None
    _: KW_ONLY
    value: Any = None
    turns: int = 0
    usage: Usage = Usage()
    run_ids: Sequence[str] = ()
    run: ExecutionResult | None = field(default=None, repr=False)
    messages: Sequence[Message] = field(default=(), repr=False)
