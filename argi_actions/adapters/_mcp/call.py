"""One MCP tool call, through the questions that it puts to the client's user."""

import asyncio
import uuid
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from argi_actions._sync import call_app
from argi_actions.adapters._mcp.forms import Form, approval_form, questions_form
from argi_actions.adapters._models.replies import Reply
from argi_actions.adapters._tools.exporting import Caller, Exported, ExportedAction
from argi_actions.errors import Conflict, NotFound, needs_extra
from argi_actions.execution import ExecutionResult, RunStatus
from argi_actions.plans._forms import escape, put_at
from argi_actions.plans._revision import step_document
from argi_actions.tools import ActionContext, Approval

with needs_extra("mcp"):
    import anyio

# The SDK's client gives up after ten.
_MOST_FORMS = 8


@dataclass
class Progress:
    """All that a call carries from one form to the next. It is JSON, as a client holds it meanwhile."""

    owner: str | None
    tenant: str | None
    #: The same for a request that is sent again, where the client marks it so.
    request_key: str | None = None
    call_id: str = field(default_factory=lambda: uuid.uuid4().hex)
    forms: int = 0
    conversation: str | None = None
    #: The run and the approval that the last form was about.
    deciding: list[str] | None = None
    #: Or the arguments so far, and where in the step each field of the last form goes.
    draft: dict[str, Any] = field(default_factory=dict)
    asked: dict[str, list[Any]] = field(default_factory=dict)
    answered: list[list[Any]] = field(default_factory=list)


@dataclass
class McpCall:
    """`start` and `resume` each give the reply, or the next form."""

    tool: Exported
    context: ActionContext
    can_ask: bool
    progress: Progress

    async def start(self, args: Mapping[str, Any]) -> Reply | Form:
        caller = Caller(call_id=self.progress.request_key, supervise=self._supervise)
        reply = await self.tool.call_as(self.context, args, caller)
        self.progress.conversation = reply.conversation
        return await self._next(reply)

    async def resume(self, action: str, content: Mapping[str, Any]) -> Reply | Form:
        """Go on with the user's answer: "accept", "decline" or "cancel"."""
        if self.progress.deciding:
            run_id, approval_id = self.progress.deciding
            return await self._decide(run_id, approval_id, action, content)
        if action != "accept":
            return Reply("cancelled", "Nothing was run: the user did not give the missing values.")
        assert isinstance(self.tool, ExportedAction)
        progress = self.progress
        for name, path in progress.asked.items():
            if content.get(name) is not None:
                put_at({"args": progress.draft}, tuple(path), escape(content[name]))
                progress.answered.append(path)
        answered = [tuple(path) for path in progress.answered]
        caller = Caller(call_id=progress.call_id, supervise=self._supervise)
        return await self._next(await self.tool.run(self.context, progress.draft, answered, caller))

    async def _decide(
        self, run_id: str, approval_id: str, action: str, content: Mapping[str, Any]
    ) -> Reply | Form:
        executor, context = self.tool.executor, self.context
        by, choice = _decider(context.owner), content.get("approve")
        if action == "accept" and choice is True:
            deciding = executor.aapprove(run_id, approval_id, by=by, context=context)
        elif action == "decline" or (action == "accept" and choice is False):
            deciding = executor.areject(run_id, approval_id, by=by, context=context)
        else:
            deciding = executor.acancel(run_id, by=by, context=context)
        try:
            run = await self._supervise(deciding, run_id, context)
        except Conflict:  # Someone else decided while the form was open.
            run = await executor.aget(run_id, context=context)
        except NotFound:
            return Reply("refused", "Nothing was run: the run that this form is about is no longer stored.")
        return await self._next(replace(self.tool.report(run), conversation=self.progress.conversation))

    async def _supervise(
        self, running: Awaitable[ExecutionResult], run_id: str, context: ActionContext
    ) -> ExecutionResult:
        """If the client gives up, a write that has begun is finished and recorded, and nothing more starts."""
        task = asyncio.ensure_future(running)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            with anyio.CancelScope(shield=True):
                # The run may not be recorded yet.
                while not await self._cancel(run_id, context) and not task.done():
                    await asyncio.wait([task], timeout=0.02)
                await asyncio.gather(task, return_exceptions=True)
                await self._cancel(run_id, context)  # In case it was recorded only now.
            raise

    async def _cancel(self, run_id: str, context: ActionContext) -> bool:
        """Cancel the run if it is unfinished, and say whether it was found."""
        try:
            with suppress(Conflict):
                await self.tool.executor.acancel(run_id, by=_decider(context.owner), context=context)
        except NotFound:
            return False
        return True

    async def _next(self, reply: Reply) -> Reply | Form:
        progress, run = self.progress, reply.run
        progress.forms += 1
        if not self.can_ask or progress.forms > _MOST_FORMS:
            return reply
        if reply.pending:
            questions = reply.pending.pending_params
            progress.draft = step_document(reply.pending.calls[0])["args"]
            progress.asked = {asked.name: list(asked.path) for asked in questions}
            return questions_form(self.tool.name, questions)
        if run and run.status is RunStatus.AWAITING_APPROVAL:
            for approval in run.approvals:
                if await self._may_decide(approval):
                    progress.deciding = [run.run_id, approval.id]
                    return approval_form(approval)
        return reply

    async def _may_decide(self, approval: Approval) -> bool:
        """Whoever connects is not taken to hold a role, unless the app says so."""
        if (can_approve := self.tool.executor.can_approve) is None:
            return approval.role is None
        return bool(await call_app(can_approve, approval, _decider(approval.owner)))


def _decider(owner: str | None) -> str:
    return owner or "mcp-client"
