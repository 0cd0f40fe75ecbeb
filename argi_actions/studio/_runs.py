"""The API of runs: history, the approval inbox, decisions, events and files."""

import re
from contextlib import suppress
from dataclasses import asdict
from typing import Any, Literal

from starlette.responses import Response, StreamingResponse

from argi_actions._serving.requests import Body, Call, User, caller_of, moment
from argi_actions._serving.watching import Watchers
from argi_actions._sync import run_blocking
from argi_actions.conversation import ConversationManager
from argi_actions.errors import NotFound, UsageError
from argi_actions.execution import ExecutionResult
from argi_actions.execution._caps_keeper import CapUsage
from argi_actions.execution._search import short_id
from argi_actions.studio._choices import offered_choices
from argi_actions.studio._files import ResultFiles
from argi_actions.studio._plan_view import plan_view
from argi_actions.studio._run_view import listed_run, says, whole_run
from argi_actions.studio._watching import stream
from argi_actions.tools import ActionContext, listen
from argi_actions.tools._ownership import Caller

_PAGE, _LONGEST_PAGE = 50, 200


class _Command(Body):
    session_id: str | None = None


class _Approve(_Command):
    approval_id: str
    args: dict[str, Any] | None = None


class _ApproveAll(_Command):
    approval_ids: list[str]


class _Reapprove(_Command):
    args: dict[str, dict[str, Any]] | None = None


class _Reject(_Command):
    approval_id: str
    reason: str | None = None


class _Resolve(_Command):
    step_id: str
    outcome: Literal["succeeded", "failed", "retry"]
    value: Any = None
    attempt: int | None = None


#: The executor's calls by name, each with its body.
_COMMANDS: dict[str, type[_Command]] = {
    "approve": _Approve,
    "approve_all": _ApproveAll,
    "reapprove": _Reapprove,
    "reject": _Reject,
    "resolve": _Resolve,
    **dict.fromkeys(("cancel", "undo", "resume"), _Command),
}


class RunsApi:
    def __init__(self, manager: ConversationManager, files: ResultFiles) -> None:
        self.watchers = Watchers()
        self._manager = manager
        self._executor = manager.executor
        self._files = files

    async def latest(self, call: Call) -> dict[str, Any]:
        query, user = call.request.query_params, call.user
        limit = query.get("limit", str(_PAGE))
        if not (limit.isdecimal() and len(limit) < 9 and 1 <= int(limit) <= _LONGEST_PAGE):
            raise UsageError(f"`limit` is a whole number from 1 to {_LONGEST_PAGE}, not {limit[:20]!r}.")
        if run_id := query.get("id"):
            with suppress(NotFound):
                return {"runs": [listed_run(await self._named(run_id, user), user)], "next": None}
            return {"runs": [], "next": None}
        text, after = query.get("text") or None, query.get("after")
        while True:
            page = await self._executor.aruns(
                status=query.getlist("status") or None,
                owner=(query.get("owner") or None) if user.reviewer else user.owner,
                action=query.get("action") or None,
                text=text,
                since=moment(query.get("since") or None, "since"),
                until=moment(query.get("until") or None, "until"),
                limit=int(limit),
                after=after,
                context=ActionContext(tenant=caller_of(user).tenant),
            )
            runs = [run for run in page if _may_see(user, run) and (not text or says(run, text, user))]
            after = page[-1].run_id if len(page) == int(limit) else None
            # An empty page with a `next` would tell of a match that this user may not see.
            if runs or not (text and after):
                return {"runs": [listed_run(run, user) for run in runs], "next": after}

    async def get(self, call: Call) -> dict[str, Any]:
        return await self.view(await self._named(call["run"], call.user), call.user)

    async def caps(self, call: Call) -> dict[str, Any]:
        keeper = self._executor._caps
        return {"caps": [_cap_data(each) for each in await keeper.usage(call.context)] if keeper else []}

    async def choices(self, call: Call) -> dict[str, Any]:
        """The values that an approver's edit may take now. They are the owner's, whoever asks."""
        run = await self.find(call["run"], call.user)
        if (approval := next((each for each in run.approvals if each.id == call["approval"]), None)) is None:
            raise NotFound("The run has no such open approval.")
        ledger = await self._executor._find(run.run_id, None)
        worker = await self._executor._worker(ledger.owner, ledger.account, _context_in(run, call))
        tool, context = self._executor._tools.get(approval.action), worker.context(ledger.context)
        return {"choices": await offered_choices(tool, approval.values, context) if tool else {}}

    async def command(self, call: Call) -> dict[str, Any]:
        if (name := call["command"]) not in _COMMANDS:
            raise NotFound(f"A run has no command {name!r}. The commands are: {', '.join(_COMMANDS)}.")
        user, arguments = call.user, dict(await call.body(_COMMANDS[name]))
        session_id = arguments.pop("session_id")
        run = await self.find(call["run"], user)
        with listen(self.watchers.hear):
            result = await getattr(self._executor, f"a{name}")(
                run.run_id, **arguments, by=user.name, context=_context_in(run, call)
            )
        await self._manager._runs.report(result, caller_of(user), session_id)
        return await self.view(result, user)

    async def events(self, call: Call) -> Response:
        return StreamingResponse(
            stream(self.watchers, call["run"], lambda: self.get(call)),
            media_type="text/event-stream",
            headers={"x-accel-buffering": "no"},
        )

    async def file(self, call: Call) -> Response:
        for file in await run_blocking(self._files.of, await self.find(call["run"], call.user)):
            if file.id == call["file"]:
                return file.response()
        raise NotFound("The run has no such file. It may have been changed or removed since.")

    async def find(self, run_id: str, user: User) -> ExecutionResult:
        with suppress(NotFound):
            if _may_see(user, run := await self._executor.aget(run_id)):
                return run
        raise NotFound(f"There is no run {run_id!r}.")

    async def _named(self, given: str, user: User) -> ExecutionResult:
        """The run with this id, or this short id. It is only for reading: a command names its run in full."""
        with suppress(NotFound):
            return await self.find(given, user)
        runs = []
        if re.fullmatch(r"[0-9a-f]{8}", short := given.lower()):
            seen_by = ActionContext(
                owner=None if user.reviewer else user.owner, tenant=caller_of(user).tenant
            )
            runs = await self._executor.aruns(text=short, context=seen_by)
        match [run for run in runs if short_id(run.run_id) == short and _may_see(user, run)]:
            case [run]:
                return run
            case []:
                raise NotFound(f"There is no run {given!r}.")
        raise NotFound(f"The ids of several runs start with {given!r}. Search for it to see them.")

    async def view(self, run: ExecutionResult, user: User) -> dict[str, Any]:
        data, files = whole_run(run, user), await run_blocking(self._files.of, run)
        data["plan"] = run.plan and plan_view(run.plan.to_dict(), user)
        for step in data["steps"]:
            step["files"] = [file.to_dict() for file in files if file.step_id == step["id"]]
            if not step["shown"]:
                step["value"] = None
        return data


def _may_see(user: User, run: ExecutionResult) -> bool:
    caller = caller_of(user)
    return Caller(None, caller.tenant).sees(run) if user.reviewer else caller.owns(run)


def _context_in(run: ExecutionResult, call: Call) -> ActionContext | None:
    """Someone else's run goes on with `context_for(owner)`, and never with the reviewer's own values."""
    return call.context if caller_of(call.user).owns(run) else None


def _cap_data(cap: CapUsage) -> dict[str, Any]:
    """Amounts are text, which keeps every digit."""
    limits = [{"max": f"{most:f}", "over": role} for most, role in cap.limits]
    return asdict(cap) | {"limits": limits, "used": None if cap.used is None else f"{cap.used:f}"}
