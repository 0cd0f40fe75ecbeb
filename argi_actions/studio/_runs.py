"""The API of runs: history, the approval inbox, decisions, events and files."""

from contextlib import suppress
from typing import Any, Literal

from starlette.responses import Response, StreamingResponse

from argi_actions._sync import run_blocking
from argi_actions.conversation import ConversationManager
from argi_actions.errors import NotFound, UsageError
from argi_actions.execution import ExecutionResult
from argi_actions.studio._files import ResultFiles
from argi_actions.studio._plan_view import plan_for, plan_view
from argi_actions.studio._watching import Watchers
from argi_actions.studio._web import Body, Call, User, caller_of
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
        page = await self._executor.aruns(
            status=query.getlist("status") or None,
            owner=None if user.reviewer else user.owner,
            limit=int(limit),
            after=query.get("after"),
            context=ActionContext(tenant=caller_of(user).tenant),
        )
        runs = [_without_values(run, user) for run in page if _may_see(user, run)]
        return {"runs": runs, "next": page[-1].run_id if len(page) == int(limit) else None}

    async def get(self, call: Call) -> dict[str, Any]:
        return await self.view(await self.find(call["run"], call.user), call.user)

    async def command(self, call: Call) -> dict[str, Any]:
        if (name := call["command"]) not in _COMMANDS:
            raise NotFound(f"A run has no command {name!r}. The commands are: {', '.join(_COMMANDS)}.")
        user, arguments = call.user, dict(await call.body(_COMMANDS[name]))
        session_id = arguments.pop("session_id")
        run = await self.find(call["run"], user)
        # Someone else's run goes on with `context_for(owner)`, and never with the reviewer's own values.
        context = call.context if caller_of(user).owns(run) else None
        with listen(self.watchers.hear):
            result = await getattr(self._executor, f"a{name}")(
                run.run_id, **arguments, by=user.name, context=context
            )
        await self._manager._runs.report(result, caller_of(user), session_id)
        return await self.view(result, user)

    async def events(self, call: Call) -> Response:
        return StreamingResponse(
            self.watchers.stream(call["run"], lambda: self.get(call)),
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

    async def view(self, run: ExecutionResult, user: User) -> dict[str, Any]:
        data, files = _as_data(run, user), await run_blocking(self._files.of, run)
        data["plan"] = run.plan and plan_view(run.plan.to_dict(), user)
        for step in data["steps"]:
            step["files"] = [file.to_dict() for file in files if file.step_id == step["id"]]
            if not step["shown"]:
                step["value"] = None
        return data


def _may_see(user: User, run: ExecutionResult) -> bool:
    caller = caller_of(user)
    return Caller(None, caller.tenant).sees(run) if user.reviewer else caller.owns(run)


def _as_data(run: ExecutionResult, user: User) -> dict[str, Any]:
    """A reviewer must see all that they approve, even an argument that was made from a hidden result."""
    return run.to_dict(public=not user.reviewer, reveal=user.reviewer)


def _without_values(run: ExecutionResult, user: User) -> dict[str, Any]:
    data = _as_data(run, user)
    data["plan"] = data["plan"] and plan_for(user, data["plan"])
    data.pop("history", None)
    for step in data["steps"]:
        del step["value"]
    return data
