"""The API of conversations."""

from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from argi_actions._serving.requests import Body, Call, caller_of, file_from_base64, moment
from argi_actions._text import shorten
from argi_actions.chat import File
from argi_actions.conversation import ConversationManager, SessionState, Turn
from argi_actions.errors import FormatError, NotFound, StoreError
from argi_actions.planning._prompt import Prompt, prompts_used
from argi_actions.plans._steps import CallStep, trees_of
from argi_actions.plans._tree import evaluate, holes
from argi_actions.studio._choices import offered_choices
from argi_actions.studio._plan_view import plan_view
from argi_actions.studio._runs import RunsApi
from argi_actions.studio._traces import Trace, Traces
from argi_actions.tools import Tool, listen

_PAGE = 30
# Base64 takes four characters for three bytes.
_ENCODED_FILES_BYTES = File.MAX_TOTAL_BYTES * 4 // 3


class _Message(Body):
    text: str
    turn_id: str | None = None


class _Attachment(Body):
    data: str
    media_type: str
    name: str = ""


class _MessageWithFiles(_Message):
    files: list[_Attachment]


class _Answers(Body):
    plan_id: str
    values: dict[str, Any] = {}
    drop: list[str] = []
    turn_id: str | None = None


class _Execute(Body):
    plan_id: str
    not_before: str | None = None


class _Cancel(Body):
    plan_id: str | None = None


class SessionsApi:
    def __init__(self, manager: ConversationManager, runs: RunsApi) -> None:
        self._manager = manager
        self._runs = runs
        self._traces = Traces(manager.store)

    async def latest(self, call: Call) -> dict[str, Any]:
        """A page of sessions, from the one that follows `after`. With `q`, those in which its words were said."""
        caller, query = caller_of(call.user), call.request.query_params
        words, after = query.get("q", "").casefold().split(), query.get("after")
        sessions: list[dict[str, str]] = []
        while True:
            page = await self._manager._sessions.records.list(
                caller.owns, owner=caller.owner, tenant=caller.tenant, limit=_PAGE, after=after
            )
            for session in page:
                said = [line.text for line in session.transcript if line.role == "user"]
                everything = "\n".join(line.text for line in session.transcript).casefold()
                if said and all(word in everything for word in words):
                    title = next(filter(str.strip, said), "Attached files")
                    sessions.append({"id": session.id, "title": shorten(title, 80)})
            after = page[-1].key if len(page) == _PAGE else None
            if sessions or not after:
                return {"sessions": sessions, "next": after}

    async def get(self, call: Call) -> dict[str, Any]:
        state = await self._state(call)
        traces, runs = await self._traces.read(await self._key(call), caller_of(call.user)), {}
        # The session lists only its latest runs, and its transcript goes further back.
        reported = [entry.run_id for entry in state.transcript if entry.run_id]
        for run_id in dict.fromkeys([*reported, *state.run_ids]):
            with suppress(NotFound):
                runs[run_id] = await self._runs.view(await self._runs.find(run_id, call.user), call.user)
        plans = {run_id: run["plan"] for run_id, run in runs.items()}
        plans |= {plan_id: plan_view(trace["plan"], call.user) for plan_id, trace in traces.items()}
        plans |= {
            plan.id: plan_view(plan.to_dict(), call.user) for plan in (state.plan, *state.parked) if plan
        }
        return {
            "id": state.session_id,
            "turns": state.turns,
            "transcript": _transcript(state, traces),
            "current": state.plan and state.plan.id,
            "parked": [plan.id for plan in state.parked],
            "plans": plans,
            "runs": runs,
            "prompts": [key for key, trace in traces.items() if trace["prompt"] and call.user.developer],
        }

    async def prompt(self, call: Call) -> dict[str, Any]:
        trace = (await self._traces.read(await self._key(call), caller_of(call.user))).get(call["plan"])
        if not (call.user.developer and trace and trace["prompt"]):
            raise NotFound("No prompt is kept for that plan. They are kept for a developer's latest turns.")
        return {"messages": trace["prompt"]}

    async def converse(self, call: Call) -> dict[str, Any]:
        body = await call.body(_Message)
        return await self._turn(
            call,
            self._manager.aconverse(body.text, call["session"], turn_id=body.turn_id, context=call.context),
        )

    async def converse_with_files(self, call: Call) -> dict[str, Any]:
        body = await replace(call, max_body=call.max_body + _ENCODED_FILES_BYTES).body(_MessageWithFiles)
        files = [file_from_base64(each.data, each.media_type, each.name) for each in body.files]
        return await self._turn(
            call,
            self._manager.aconverse(
                body.text, call["session"], files=files, turn_id=body.turn_id, context=call.context
            ),
        )

    async def choices(self, call: Call) -> dict[str, Any]:
        """The values that an edit of a step may take now."""
        plan = (await self._state(call)).plan
        steps = plan.steps if plan and plan.id == call["plan"] else ()
        step = next((each for each in steps if isinstance(each, CallStep) and each.id == call["step"]), None)
        if step is None or (tool := self._manager.planner.registry.get(step.action)) is None:
            raise NotFound("The open plan has no such step.")
        return {"choices": await offered_choices(tool, _known_values(step, tool), call.context)}

    async def answer(self, call: Call) -> dict[str, Any]:
        body = await call.body(_Answers)
        return await self._turn(
            call, self._manager.aanswer(call["session"], **dict(body), context=call.context)
        )

    async def execute(self, call: Call) -> dict[str, Any]:
        body = await call.body(_Execute)
        start = moment(body.not_before, "not_before")
        with listen(self._runs.watchers.hear):
            run = await self._manager.aexecute(
                call["session"], body.plan_id, not_before=start, context=call.context
            )
        return await self._runs.view(run, call.user)

    async def cancel(self, call: Call) -> dict[str, Any]:
        body = await call.body(_Cancel)
        runs = await self._manager.acancel(
            call["session"], plan_id=body.plan_id, by=call.user.name, context=call.context
        )
        return {"runs": [await self._runs.view(run, call.user) for run in runs]}

    async def delete(self, call: Call) -> dict[str, Any]:
        key = call["session"]
        with suppress(NotFound, FormatError):
            key = await self._key(call)
        if deleted := await self._manager.adelete(call["session"], context=call.context):
            await self._traces.delete(key)
        return {"deleted": deleted}

    async def _key(self, call: Call) -> str:
        """Traces are kept under their session's key, since two users may give their sessions one id."""
        key, _ = await self._manager._sessions.locate(call["session"], caller_of(call.user), "never")
        return key

    async def _state(self, call: Call) -> SessionState:
        return await self._manager.astate(call["session"], context=call.context)

    async def _turn(self, call: Call, pending_turn: Awaitable[Turn]) -> dict[str, Any]:
        prompts: dict[str, Prompt] = {}
        token = prompts_used.set(prompts)
        try:
            turn = await pending_turn
        finally:
            prompts_used.reset(token)
        # A turn that lost a race was planned again, so the last prompt is the one that counts.
        prompt = next(reversed(prompts.values()), None) if call.user.developer else None
        with suppress(NotFound, StoreError):  # The turn is saved, and does not need its trace.
            await self._traces.add(await self._key(call), caller_of(call.user), turn, prompt)
        return {
            "plan": plan_view(turn.plan.to_dict(), call.user),
            "reply": turn.reply,
            "superseded": turn.superseded,
            "form": turn.form_schema(),
        }


def _known_values(step: CallStep, tool: Tool) -> dict[str, Any]:
    """The arguments that wait for no result or answer, in the action's own types."""
    return {
        name: tool.params[name].check(evaluate(tree, str)).value
        for name, tree in trees_of(step).args.items()
        if name in tool.params and not holes(tree)
    }


def _transcript(state: SessionState, traces: dict[str, Trace]) -> list[dict[str, Any]]:
    """The transcript, with a plan id added to each failed turn. The session stores none, and developers want it."""
    entries = [asdict(entry) for entry in state.transcript]
    failed = [trace for trace in traces.values() if trace["plan"]["status"] == "ERROR"]
    for entry in reversed(entries):
        unnamed = entry["role"] == "assistant" and not (entry["plan_id"] or entry["run_id"])
        if unnamed and failed and failed[-1]["reply"] == entry["text"]:
            entry["plan_id"] = failed.pop()["plan"]["id"]
    return entries
