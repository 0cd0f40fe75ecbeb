"""Who may do what: the policy and approver protocols."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Self

from argi_actions._options import takes_arguments
from argi_actions._sync import call_app
from argi_actions.errors import UsageError
from argi_actions.tools._context import ActionContext
from argi_actions.tools._tool import Tool

ApprovalStatus = Literal["open", "approved", "rejected", "expired", "withdrawn"]


@dataclass(frozen=True, slots=True)
class Verdict:
    """A policy's answer. Make one with `allow`, `deny` or `ask`.

    A denial has a `reason`, and a request for approval may have a `role`.
    """

    kind: Literal["allow", "deny", "ask"]
    reason: str = ""
    role: str | None = None

    @classmethod
    def allow(cls) -> Self:
        """Allow the call. The action's own `approval` still applies."""
        return cls("allow")

    @classmethod
    def deny(cls, reason: str = "") -> Self:
        """Refuse the call, even if it was approved. `reason` is shown to the user."""
        return cls("deny", reason)

    @classmethod
    def ask(cls, role: str | None = None) -> Self:
        """Require approval, from `role` if one is given. The action's own role must approve too."""
        return cls("ask", role=role)


#: `policy(tool, args, context)`, sync or async. True allows and False denies.
Policy = Callable[[Tool, Mapping[str, Any], ActionContext], Verdict | bool | Awaitable[Verdict | bool]]


def check_policy_shape(policy: Policy) -> None:
    """Refuse a policy with the wrong parameters now, and not at the first request."""
    if not takes_arguments(policy, 3):
        raise UsageError(
            "A policy is a function of (tool, args, context) that gives True, False or a Verdict."
        )


@dataclass(frozen=True, slots=True)
class Approval:
    """A question to a person: may this call be made, with these arguments and at this quote?

    Attributes:
        args: The proposed arguments, as JSON, with the defaults inside them.
        values: The same arguments in their declared types, such as `Decimal`.
        quote: What the action's `quote` gave, as JSON.
        role: Who must decide. None means anyone.
        owner: The owner of the run.
        expires_at: When it can no longer be approved. None means never.
        status: "open" until it is decided, expires, or is withdrawn because its run changed or stopped.
        by: Who decided.
        decided_at: When it was closed.
        reason: Why it was rejected.
        edited_args: The arguments that were approved, if the approver changed them.
        labels: By argument, the label that `choices` or a look-up gave its value, such as the name for an id.
            An argument that an approver has changed has none.
    """

    id: str
    run_id: str
    step_id: str
    action: str
    args: Mapping[str, Any]
    quote: Any
    role: str | None
    owner: str | None
    requested_at: datetime
    expires_at: datetime | None = None
    status: ApprovalStatus = "open"
    by: str | None = None
    decided_at: datetime | None = None
    reason: str | None = None
    edited_args: Mapping[str, Any] | None = None
    values: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)
    labels: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)


@dataclass(frozen=True, slots=True)
class Decision:
    """An inline approver's full answer.

    `by` names who decided. `args` are merged into the proposed arguments. `reason` explains a rejection.
    """

    approved: bool
    by: str = "approver"
    args: Mapping[str, Any] | None = None
    reason: str | None = None


#: `approver(approval)`, sync or async. True approves, False rejects, and None leaves the run waiting.
Approver = Callable[[Approval], Decision | bool | Awaitable[Decision | bool | None] | None]


class _NotKnownYet(Exception):
    """The policy read an argument that has no value yet."""


class _PartlyKnown(Mapping[str, Any]):
    """Arguments before all of them are known. A policy that reads an unknown one is asked again later."""

    def __init__(self, known: Mapping[str, Any]) -> None:
        self._known = known

    def __getitem__(self, name: str) -> Any:
        if name not in self._known:
            raise _NotKnownYet
        return self._known[name]

    def __iter__(self) -> Iterator[str]:
        raise _NotKnownYet

    def __len__(self) -> int:
        raise _NotKnownYet


async def consult(
    policy: Policy, tool: Tool, args: Mapping[str, Any], context: ActionContext, *, complete: bool = True
) -> Verdict:
    """The policy's verdict. With incomplete arguments it can only be provisional."""
    try:
        answer = await call_app(policy, tool, dict(args) if complete else _PartlyKnown(args), context)
    except _NotKnownYet:
        return Verdict.allow()
    return _as_verdict(answer)


def _as_verdict(answer: Any) -> Verdict:
    if isinstance(answer, bool):
        return Verdict.allow() if answer else Verdict.deny()
    if not isinstance(answer, Verdict):
        raise UsageError(
            f"A policy gives True, False or a Verdict, and this one gave {type(answer).__name__}."
        )
    return answer


async def visible_tools(policy: Policy, tools: list[Tool], context: ActionContext) -> list[Tool]:
    """The tools that the policy does not deny this context outright."""
    unknown = _PartlyKnown({})

    def ask_all() -> list[Any]:
        answers: list[Any] = []
        for tool in tools:
            try:
                answers.append(policy(tool, unknown, context))
            except _NotKnownYet:
                answers.append(True)
        return answers

    visible = []
    # All the tools are asked about in one thread call, since there may be thousands.
    for tool, answer in zip(tools, await call_app(ask_all), strict=True):
        try:
            settled = await answer if isinstance(answer, Awaitable) else answer
        except _NotKnownYet:
            settled = True
        if _as_verdict(settled).kind != "deny":
            visible.append(tool)
    return visible
