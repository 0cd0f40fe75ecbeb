"""Who may give a command, and which edits an approver may make. `progress.begin` then guards each call."""

import dataclasses
import time
import unicodedata
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Self

from argi_actions._json import exact_data
from argi_actions._sync import call_app
from argi_actions.errors import UsageError
from argi_actions.execution._checks import require_same_tool
from argi_actions.execution._commands import Command, Reapprove, Resolve, Undo, find_approval, name_of
from argi_actions.execution._driver import step_call
from argi_actions.execution._entries import ApprovalEntry, Arguments
from argi_actions.execution._ledger import Ledger
from argi_actions.execution._results import ExecutionResult
from argi_actions.execution._scheduler import known_calls
from argi_actions.execution._status import Refused
from argi_actions.execution._views import RunView, approval_of
from argi_actions.execution._worker import Tools, Worker
from argi_actions.plans import Limits, Plan
from argi_actions.plans._binding import BadDocument, read_document
from argi_actions.plans._forms import escape
from argi_actions.plans._sensitive import masker_for
from argi_actions.plans._validators import messages_from
from argi_actions.tools import ActionContext, Approval, Decision
from argi_actions.tools._callback import Callback
from argi_actions.tools._runtime import NotCleared, check_arguments

#: `can_approve(approval, by)`, sync or async.
CanApprove = Callable[[Approval, str], bool | Awaitable[bool]]
#: `can_manage(run, command, by)`, sync or async.
CanManage = Callable[[ExecutionResult, str, str], bool | Awaitable[bool]]


class SignedInName(str):
    """A person's name that also knows their owner id, since the two may differ. It is given as `by`."""

    owner: str | None

    @classmethod
    def of(cls, name: str, owner: str | None) -> Self:
        signed_in = cls(name)
        signed_in.owner = owner
        return signed_in


@dataclasses.dataclass
class Gate:
    """The app's rules. Each method raises `Refused` if they forbid what is asked."""

    tools: Tools
    limits: Limits
    can_approve: CanApprove | None
    can_manage: CanManage | None
    validators: list[Callback]
    self_approval: bool = True

    def require_new_person(self, by: str, ledger: Ledger, approval_ids: Sequence[str]) -> None:
        """Refuse the run's owner where that is the rule, and anyone who would count twice for one call."""
        given = {key: entry for key in approval_ids if (entry := find_approval(ledger, key)).status == "open"}
        if given:
            self._require_not_owner(by, "approve it", ledger)
        for approval_id, entry in given.items():
            for key in ledger.approval_ids(entry.step_id):
                other = ledger.approvals[key]
                if key != approval_id and (key in given or _same_person(by, _answers_for(ledger, other))):
                    raise Refused(
                        f"{by!r} cannot approve {entry.step_id} both as {other.role!r} and as {entry.role!r}. "
                        "Each role needs another person."
                    )

    def _require_not_owner(self, by: str, deed: str, ledger: Ledger) -> None:
        """The caller's context does not tell who decides: an app may give the owner's along with another's `by`."""
        is_owner = _same_person(by, ledger.owner) or (
            isinstance(by, SignedInName) and by.owner == ledger.owner
        )
        if is_owner and not (self.self_approval and ledger.head.settings.self_approval):
            raise Refused(f"{by!r} asked for this run, and so may not {deed}. Someone else must.")

    async def require_approver(
        self, by: str, deed: str, ledger: Ledger, approval_id: str, entry: ApprovalEntry
    ) -> None:
        if self.can_approve:
            approval = approval_of(ledger, approval_id, entry, self.tools)
            if not await _allows("can_approve", self.can_approve, approval, by):
                needed = f" It needs the role {approval.role!r}." if approval.role else ""
                raise Refused(f"{by!r} may not {deed}.{needed}")

    async def permit(self, by: str, command: Command, ledger: Ledger) -> Command:
        """A command other than a decision, as this person may give it."""
        if self.can_manage:
            name, run = name_of(type(command)), RunView(ledger, self.tools, None, {}).result(time.time())
            if not await _allows("can_manage", self.can_manage, run, name, by):
                raise Refused(f"{by!r} may not {name} this run.")
        elif isinstance(command, Undo):
            for step_id in ledger.writes_made():
                await self._approvals_beyond(by, f"undo {step_id}", ledger, step_id)
        if isinstance(command, Resolve) and command.outcome == "retry":
            step_id = command.step_id
            # A retry repeats an approved call, so it counts as an approval. That of an undo is an undo.
            if not (self.can_manage and ledger.step(step_id).undo):
                beyond = await self._approvals_beyond(by, f"retry {step_id}", ledger, step_id)
                return dataclasses.replace(command, ask_again=self._to_ask_again(by, ledger, step_id, beyond))
        return command

    def _to_ask_again(
        self, by: str, ledger: Ledger, step_id: str, beyond: tuple[str, ...]
    ) -> tuple[str, ...]:
        """A retry stands for one of the step's approvals: the person's own, if they gave one."""
        needed = ledger.approval_ids(step_id)
        if not needed or ledger.step(step_id).undo:
            return beyond
        self._require_not_owner(by, f"retry {step_id}", ledger)
        allowed = [key for key in needed if key not in beyond]
        kept = next((key for key in allowed if _same_person(by, ledger.approvals[key].by)), allowed[0])
        return tuple(key for key in needed if key != kept)

    async def check_additions(self, command: Reapprove, context: ActionContext) -> None:
        """The arguments that a person adds to a plan must pass the validators, as an edit must."""
        await self._validate(Plan.from_json(command.plan), context)

    async def _validate(self, plan: Plan, context: ActionContext) -> None:
        if objections := await messages_from(self.validators, plan, "", context, self.tools):
            raise Refused(masker_for(plan.steps).text(" ".join(objections)))

    async def _approvals_beyond(self, by: str, deed: str, ledger: Ledger, step_id: str) -> tuple[str, ...]:
        """The step's approvals that `by` may not give. It is refused if that is all of them."""
        needed, beyond = ledger.approval_ids(step_id), []
        for approval_id in needed:
            entry = ledger.approvals[approval_id]
            if entry.edited_args is not None:
                entry = dataclasses.replace(entry, args=entry.edited_args, shown=None)
            try:
                await self.require_approver(by, deed, ledger, approval_id, entry)
            except Refused:
                beyond.append(approval_id)
                if len(beyond) == len(needed):
                    raise
        return tuple(beyond)

    async def check_edit(
        self, decision: Decision, ledger: Ledger, approval_id: str, worker: Worker
    ) -> Arguments:
        """The proposed arguments with an approver's changes, if they pass all that a plan's must."""
        entry, shown = ledger.approvals[approval_id], None
        require_same_tool(ledger.call_of(entry.step_id), self.tools, "Call reapprove() first.")
        args = self._merged(entry, decision.args)
        if entry.status == "open":
            checked = await worker.check(
                dataclasses.replace(step_call(ledger, entry.step_id, args), trial=True)
            )
            if checked.error:
                raise Refused(checked.error)
            args, shown = checked.args, checked.shown
            if self.validators:
                await self._validate(
                    _edited_plan(ledger, entry.step_id, args), worker.context(ledger.context)
                )
        # Otherwise someone who may approve 10 could edit it to 10,000.
        edited = dataclasses.replace(entry, args=args, shown=shown)
        await self.require_approver(decision.by, "approve these arguments", ledger, approval_id, edited)
        return args

    def _merged(self, entry: ApprovalEntry, changes: object) -> Arguments:
        if not isinstance(changes, Mapping):
            raise UsageError(f"args must be a dict of the arguments to change, not {type(changes).__name__}.")
        try:
            read_document(
                {"steps": [{"action": entry.action, "args": {**entry.args, **changes}}]}, self.limits
            )
            edit = exact_data(dict(changes))
            return check_arguments(
                self.tools[entry.action], entry.args | edit, dict.fromkeys(edit, ()), edited=edit
            )[0]
        except (BadDocument, NotCleared, ValueError) as refusal:
            raise Refused(str(refusal)) from None


async def _allows(name: str, rule: Callable[..., object], *args: object) -> bool:
    answer = await call_app(rule, *args)
    if isinstance(answer, str) and answer:
        raise UsageError(f"{name} must give True or False, and it gave text, which may mean either.")
    return bool(answer)


def _same_person(one: str, other: str | None) -> bool:
    return other is not None and _plain_name(one) == _plain_name(other)


def _plain_name(name: str) -> str:
    """Keyboards differ in whether an accent is a character of its own."""
    return unicodedata.normalize("NFD", name.strip()).casefold()


def _answers_for(ledger: Ledger, approval: ApprovalEntry) -> str | None:
    """Who stands behind an approval: its giver, or whoever has since used it again for a retry."""
    if approval.status != "approved":
        return None
    resolutions = ledger.step(approval.step_id).resolutions
    retried = resolutions and resolutions[-1].at > (approval.decided_at or 0)
    return resolutions[-1].by if retried else approval.by


def _edited_plan(ledger: Ledger, edited_id: str, edited: Arguments) -> Plan:
    """The plan with every edit so far. An edited `for_each` step is written out as one step for each item."""
    steps = []
    for step in ledger.plan.calls:
        ids = list(ledger.expanded(step.id))
        if edited_id not in ids and all(ledger.step(each).edited_args is None for each in ids):
            steps.append(step)
            continue
        known = {**dict(known_calls(ledger, step)), edited_id: edited}
        for each in ids:
            if (args := known.get(each, ledger.step(each).args)) is not None:
                plain = {name: escape(value) for name, value in args.items()}
                steps.append(dataclasses.replace(step, id=each, args=plain, for_each=None, when=None))
    return dataclasses.replace(ledger.plan, steps=steps)
