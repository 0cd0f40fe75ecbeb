"""A session's runs: starting and cancelling them, learning their outcomes, and the values that they give."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime

from argi_actions._options import as_list
from argi_actions._text import shorten
from argi_actions.conversation._cutting import Cut
from argi_actions.conversation._repository import RunLink, Sessions
from argi_actions.conversation._results import describe, shown_results
from argi_actions.conversation._session import RunNote, Session, Task, WorkingValue
from argi_actions.errors import Conflict, FormatError, NotFound, StoreError, UsageError
from argi_actions.execution import ExecutionResult, Executor, RunStatus
from argi_actions.language._text import Phrase, join, translate
from argi_actions.planning import Planner
from argi_actions.plans import PlanStatus
from argi_actions.plans._steps import parent_id
from argi_actions.tools import ActionContext
from argi_actions.tools._events import logger
from argi_actions.tools._ownership import APP, Caller
from argi_actions.tools._results import mask_inexact

_RUNS_SHOWN = 5
_LATEST_RUN_CHARS, _EARLIER_RUN_CHARS, _WORKING_CHARS = 4_000, 1_000, 8_000
# A run is noted before it starts. If the executor still lacks it after this long, its caller died.
_SECONDS_TO_START = 60

_EXPIRED = Phrase("session.expired", "The plan has expired. Make the request again.")
_INCOMPLETE = Phrase("session.incomplete", "The plan still waits for: {names}.")
_STALE = Phrase(
    "session.stale",
    "That is not the session's current plan: it is stale. Show the current one, and run that.",
)


class SessionRuns:
    """Keeps sessions in step with one executor. It holds no state of any session."""

    def __init__(
        self, executor: Executor, sessions: Sessions, planner: Planner, working: Iterable[str]
    ) -> None:
        self.executor = executor
        registry = planner.registry
        tools = [*registry, *planner._lookups, *executor.registry]
        #: The actions whose results no model may see.
        self.hidden = frozenset(tool.name for tool in tools if not tool.show_result)
        #: The actions whose results outsiders can write.
        self.untrusted = frozenset(tool.name for tool in tools if tool.untrusted)
        self._sessions = sessions
        givers = {key: tool for tool in registry for key in tool.context_gives}
        keys = as_list(working)
        for key in keys:
            if key not in givers:
                raise UsageError(
                    f"No action gives the working value {key!r}. Mark the one that makes it "
                    f"@action(context_key={key!r}). The keys that actions give: {', '.join(givers) or 'none'}."
                )
        self._givers = {key: givers[key] for key in keys}
        self._hidden_keys = {key for tool in registry if not tool.show_result for key in tool.context_gives}

    async def find(self, session: Session, run_id: str) -> ExecutionResult | None:
        """One of the session's runs. It has no owner if it began before the session's user signed in."""
        with suppress(NotFound):
            if Caller.owning(session).may_join(run := await self.executor.aget(run_id)):
                return run
        return None

    async def get(self, session: Session, run_id: str) -> ExecutionResult:
        if session.run(run_id) and (run := await self.find(session, run_id)):
            return run
        raise NotFound(f"The session {session.id!r} has no run {run_id!r}, or it has been pruned.")

    async def read(self, session: Session, *, results: bool = False) -> dict[str, ExecutionResult]:
        """Bring the session up to date with its unfinished runs, and with the latest ended ones if `results`."""
        found = {}
        recent = session.runs[-_RUNS_SHOWN:]
        wanted = [n for n in session.runs if session.task(n.id) or (n in recent and (results or not n.ended))]
        # Each turn reads only one of the older runs that still wait, so that many of them do not slow it.
        older = [note for note in session.runs if not note.ended and note not in wanted]
        for note in [*wanted, older[session.turns % len(older)]] if older else wanted:
            if run := await self.find(session, note.id):
                found[note.id] = run
                self.note(session, note, run)
            elif not _is_starting(note):
                # It may have run and been pruned since, so its plan must not run again.
                note.ended, note.withdrawn = True, False
        return found

    def note(self, session: Session, note: RunNote, run: ExecutionResult) -> None:
        if run.status is RunStatus.REFUSED:  # That describes a call, and says nothing of the run.
            return
        note.status, note.ended = str(run.status), not run.status.unfinished
        for key in self._givers.keys() & run.context.keys():
            # A run that was approved late does not replace what a later one gave.
            if key not in session.working or session.working[key].run_number <= note.number:
                session.working[key] = WorkingValue(note.number, run.context[key])

    async def execute(
        self, session_id: str, plan_id: str, context: ActionContext, not_before: datetime | None
    ) -> ExecutionResult:
        async def claim(session: Session) -> Session:
            # From here on a turn cannot revise the plan without going through its run.
            task = session.current
            ready = task and task.id == plan_id and task.plan.status is PlanStatus.READY
            if task and ready and not session.run(plan_id):
                await self.read(session)
                session.runs_started += 1
                request = shorten("\n".join(task.said), 1_000)
                session.runs.append(RunNote(plan_id, session.runs_started, time.time(), request))
                await self._sessions.save(session)
            return session

        session = await self._sessions.change(session_id, Caller.of(context), claim, create="if free")
        note, task = session.run(plan_id), session.task(plan_id)
        context = self._sessions.localise(session, context)
        if note is None or note.withdrawn:
            return ExecutionResult.refused(plan_id, translate(_why_not(session, plan_id), context.locale))
        if task is None:
            return await self.get(session, plan_id)
        result = None
        try:
            if _is_starting(note):
                working = {**task.context, **self.working_data(session)}
                working = {key: data for key, data in working.items() if key not in context}
                result = await self.executor.aexecute(
                    task.plan,
                    context=context,
                    working=working,
                    not_before=not_before,
                    session_id=session_id,
                    request="\n".join(task.said),
                )
            else:  # The executor would start the plan afresh if its run had been pruned.
                result = await self.get(session, plan_id)
        finally:
            try:
                result = await self._after_execute(session, plan_id, result, context)
            except (StoreError, Conflict) as error:
                _warn_not_noted(plan_id, error)
        assert result is not None
        return result

    async def _after_execute(
        self, claimed: Session, run_id: str, result: ExecutionResult | None, context: ActionContext
    ) -> ExecutionResult | None:
        """Note how a call to the executor went. `result` is None if it raised."""

        async def record(session: Session) -> bool:
            if (note := session.run(run_id)) is None:
                return False
            if result is not None and result.status is not RunStatus.REFUSED:
                # A second click may bring older news than the first has noted.
                if session.task(run_id) is None if note.ended else note.status == result.status:
                    return not note.withdrawn
                self._note_as_seen(session, note, result)
            elif run_id not in await self.read(session) and _is_starting(note):
                session.runs.remove(note)  # Nothing was recorded, so the plan is open again.
                if note.number == session.runs_started:
                    session.runs_started -= 1
                if result is not None:  # The user may go on from the reason, as with "then make it 400".
                    session.show_outcome(run_id, refusal := self.outcome(session, result))
                    session.note_answer(refusal)
            await self._sessions.save(session)
            return not note.withdrawn

        wanted = False
        with suppress(NotFound):
            wanted = await self._sessions.change(claimed.id, Caller.owning(claimed), record, first=claimed)
        if result is None or not result.status.unfinished:
            return result
        if not wanted:  # The session was cancelled or deleted while the run was starting.
            return await self.cancel(claimed, run_id, None, None, context)
        await self._sessions.links.save(RunLink(run_id, claimed.id, claimed.owner, claimed.tenant))
        return result

    async def report(self, run: ExecutionResult, caller: Caller, asked_in: str | None) -> None:
        """Tell a run's session what a command came to. `asked_in` is the session that it was given in."""

        async def record(session: Session) -> None:
            if (note := session.run(run.run_id)) is None or note.status == run.status:
                return
            latest = await self.get(session, note.id)  # Another command may have been reported meanwhile.
            if caller.owns(session) and (caller.owner is not None or session.id == asked_in):
                self._note_as_seen(session, note, latest)
            else:
                # The user may be correcting the plan just now. The note stays, so their next reply tells them.
                session.show_outcome(note.id, self.outcome(session, latest))
            await self._sessions.save(session)

        if run.status is RunStatus.REFUSED:
            return
        try:
            link = await self._sessions.links.find(run.run_id, APP.sees)
            if session_id := link.session_id if link else asked_in:
                with suppress(NotFound):
                    await self._sessions.change(session_id, Caller.owning(run), record)
            if link and not run.status.unfinished and run.status is not RunStatus.EXPIRED:
                await self._sessions.links.delete(run.run_id)
        except (StoreError, Conflict, FormatError, UsageError) as error:
            _warn_not_noted(run.run_id, error)

    def outcome(self, session: Session, run: ExecutionResult) -> str:
        """What became of a run, in the language of the session's user."""
        return run.explain(self._sessions.locale_of(session))

    def _note_as_seen(self, session: Session, note: RunNote, run: ExecutionResult) -> None:
        self.note(session, note, run)
        session.show_outcome(note.id, self.outcome(session, run))
        if note.ended and not note.withdrawn:
            session.finish(note.id)

    async def cancel(
        self, session: Session, run_id: str, task: Task | None, by: str | None, context: ActionContext
    ) -> ExecutionResult:
        """With its `task`, a run that is still starting is cancelled too. Otherwise that raises `NotFound`."""
        if (run := await self.find(session, run_id)) is None and task:
            return await self.executor._cancel_before_start(task.plan, by=by, context=context)
        if run and run.owner is None:
            by, context = by or context.owner, context.replace(owner=None, tenant=run.tenant)
        run = await self.executor.acancel(run_id, by=by, context=context)
        if run.status is RunStatus.CANCELLED:
            await self._sessions.links.delete(run_id)
        return run

    async def cancel_all(
        self, session: Session, plan_id: str | None, by: str | None, context: ActionContext
    ) -> list[ExecutionResult]:
        """Cancel each run that could still do something, or only the run of `plan_id`."""
        results = []
        for note in session.runs:
            if note.may_go_on and plan_id in (None, note.id):
                task = session.task(note.id) if _is_starting(note) else None
                with suppress(NotFound):
                    results.append(await self.cancel(session, note.id, task, by, context))
        return results

    def working_data(self, session: Session) -> dict[str, object]:
        return {key: value.data for key, value in session.working.items() if key in self._givers}

    def working_values(self, session: Session) -> dict[str, object]:
        """The working context in its declared types."""
        return {
            key: self._givers[key].load_result(data) if self._givers[key].context_key == key else data
            for key, data in self.working_data(session).items()
        }

    def for_prompt(
        self, session: Session, runs: Mapping[str, ExecutionResult], cut: Cut
    ) -> tuple[dict[str, object], dict[str, object], list[str]]:
        """The notes to show the model, the whole results that `from_result` may name, and which are untrusted."""
        recent = [note for note in session.runs[-_RUNS_SHOWN:] if note.id in runs]
        described, results, untrusted = {}, {}, list[str]()
        for note in recent:
            label, run = f"r{note.number}", runs[note.id]
            room = _LATEST_RUN_CHARS if note is recent[-1] else _EARLIER_RUN_CHARS
            described[label] = describe(run, self.hidden, room, cut, f"{label}.")
            calls = run.plan.calls if run.plan else []
            untrusted += [f"{label}.{s.id}" for s in calls if s.untrusted or s.action in self.untrusted]
            for step_id, data in shown_results(run, self.hidden).items():
                inexact = [
                    part for step in run.steps if parent_id(step.id) == step_id for part in step.inexact
                ]
                results[f"{label}.{step_id}"] = mask_inexact(data, inexact)
        working = {
            key: cut(data, _WORKING_CHARS)
            for key, data in self.working_data(session).items()
            if key not in self._hidden_keys
        }
        return {"results": described, "working_context": working}, results, untrusted


def waits_for_its_time(run: ExecutionResult) -> bool:
    """Whether the run was scheduled, and no step of it has begun."""
    unbegun = all(step.status == "PENDING" for step in run.steps)
    return run.status is RunStatus.WAITING and run.not_before is not None and unbegun


def _is_starting(note: RunNote) -> bool:
    return note.status is None and time.time() - note.started_at <= _SECONDS_TO_START


def _warn_not_noted(run_id: str, error: Exception) -> None:
    # The session names the run already, so its next turn reads the outcome.
    logger.warning("A session could not note how the run %r went: %s", run_id, error)


def _why_not(session: Session, plan_id: str) -> str:
    if session.plan_expired:
        return _EXPIRED()
    if session.current and session.current.id == plan_id and session.current.plan.pending_params:
        return _INCOMPLETE(names=join((q.name for q in session.current.plan.pending_params), ", "))
    return _STALE()
