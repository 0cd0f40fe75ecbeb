"""One attempt at one turn: plan against a copy of the session, and then change that copy to match."""

import dataclasses
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence

from argi_actions._json import compact, to_data
from argi_actions._text import shorten
from argi_actions.chat import File, Message
from argi_actions.chat._files import name_of
from argi_actions.conversation import _replies as replies
from argi_actions.conversation._answers import gives_up, lets_it_stand, plain_answer
from argi_actions.conversation._attachments import Attachments
from argi_actions.conversation._capture import recall
from argi_actions.conversation._history import as_document
from argi_actions.conversation._memory import Memory
from argi_actions.conversation._remainder import FinishedWrites
from argi_actions.conversation._results import cut_of, replays_format_1
from argi_actions.conversation._runs import SessionRuns, waits_for_its_time
from argi_actions.conversation._session import MOST_PARKED, EarlierRun, RunNote, Session, Task
from argi_actions.conversation._turn import Turn, in_language
from argi_actions.conversation._turn_files import TurnFiles
from argi_actions.execution import ExecutionResult, RunStatus
from argi_actions.language._text import join, translate
from argi_actions.planning import Dialogue, Planner
from argi_actions.plans import Plan
from argi_actions.plans._revision import step_document
from argi_actions.plans._sensitive import masker_for
from argi_actions.plans._steps import call_key
from argi_actions.plans._words import tokens
from argi_actions.tools import ActionContext
from argi_actions.tools._masking import Masker, collected

_STOPPED = (RunStatus.CANCELLED, RunStatus.REJECTED, RunStatus.EXPIRED)


class TurnAttempt:
    """Only the copy changes, so an attempt can be thrown away. To cancel a run, it first calls `save`."""

    def __init__(
        self,
        session: Session,
        planner: Planner,
        runs: SessionRuns,
        memory: Memory | None,
        context: ActionContext,
        max_asks: int,
        save: Callable[[Session], Awaitable[None]],
    ) -> None:
        self._session = session
        self._planner = planner
        self._runs = runs
        self._memory = memory
        self._recalled: list[str] = []
        self._given = context
        self._max_asks = max_asks
        self._save = save
        self._found: dict[str, ExecutionResult] = {}
        #: By run id, a sentence on what happened since the user last heard. The reply starts with these.
        self._news: dict[str, str] = {}
        #: By task id, the plan that can still be revised. For a paused run, that is what is left of its plan.
        self._revisable: dict[str, Plan] = {}

    @property
    def _context(self) -> ActionContext:
        working = self._runs.working_values(self._session)
        return self._given.replace({**working, **self._given}) if working else self._given

    async def converse(self, text: str, files: Sequence[File], attachments: Attachments) -> Turn:
        session, current = self._session, self._session.current
        values = None
        if current and not files:
            values = plain_answer(text, current.plan.pending_params, self._given.locale, self._given.now)
        await self._catch_up(results=not values)
        if current and values:
            plan = await self._revise(current.plan, values)
        else:
            if self._memory and text.strip():
                self._recalled = await recall(self._memory, self._session.outbox_for_owner().owner, text)
            plan = await self._plan(text, TurnFiles(session, attachments, files))
            plan = await self._without_finished_writes(await self._read_refusal(text, plan))
        if len(text) > self._planner.limits.request_chars:
            return self._finish(shorten(text, 200), self._aside(plan), files=files)
        return self._finish(text, await self._settle(plan, text), files=files)

    async def _plan(self, text: str, files: TurnFiles) -> Plan:
        async def with_files_of(plan_id: str | None) -> Plan:
            await files.load(plan_id)
            dialogue = self._dialogue(text, files.earlier)
            return await self._planner.aplan(text, files=files.new, context=self._context, dialogue=dialogue)

        current = self._session.current
        plan = await with_files_of(current.id if current else None)
        if files.were_missing_for(plan):
            # Only the model can tell that the user has gone back to a parked plan.
            first, plan = plan, await with_files_of(plan.revises)
            attempts = (*first.metrics.attempts, *plan.metrics.attempts)
            plan = dataclasses.replace(plan, metrics=dataclasses.replace(plan.metrics, attempts=attempts))
        files.keep(plan)
        if files.lost:
            self._news["files"] = replies.FILES_GONE(names=", ".join(files.lost))
        return plan

    async def answer(self, values: Mapping[str, object], plan_id: str | None, drop: Sequence[str]) -> Turn:
        session = self._session
        await self._catch_up(results=False)
        task = session.task(plan_id) if plan_id is not None else next(iter(session.tasks), None)
        if task is None:
            code, reply = (
                ("expired", replies.EXPIRED()) if session.plan_expired else ("stale_plan", replies.STALE())
            )
            return self._finish(None, self._aside(self._failed(code, reply), reply))
        plan = await self._revise(self._revisable[task.id], values, drop)
        turn = await self._settle(plan, None)
        data = {name: to_data(value) for name, value in values.items()}
        shown = replies.form(data, drop, task.plan)
        # A label is made from results, and the model would take it for the user's words.
        told = "(made a choice)" if task.plan.program_state else replies.form(data, drop, Plan([]))
        return self._finish(str(translate(shown, self._given.locale)), turn, str(told))

    async def _revise(
        self, plan: Plan, values: Mapping[str, object] | None = None, drop: Iterable[str] = ()
    ) -> Plan:
        revised = await self._planner.arevise(plan, values, drop=drop, context=self._context)
        # The model's message described the plan before this change. A program that goes on says its own.
        return revised if plan.program_state else dataclasses.replace(revised, message="")

    async def _catch_up(self, *, results: bool) -> None:
        """Learn what became of the session's runs, and work out which plans can still be revised."""
        session = self._session
        seen = {note.id: note.status for note in session.runs}
        self._found = await self._runs.read(session, results=results)
        for task in session.tasks:
            note, run = session.run(task.id), self._found.get(task.id)
            if note and run and self._is_paused(task):
                rest = self._writes_of(run).remainder()
                if rest.steps != task.plan.steps:
                    bound = await self._revise(rest)
                    rest = rest if bound.errors else bound
                self._revisable[task.id] = dataclasses.replace(rest, id=task.id)
                continue
            if note and run and note.status != seen[note.id]:
                self._news[task.id] = replies.news(task.plan, run)
            # A task is still open if its user has not heard that its run ended. They may be correcting it,
            # and a model that was not shown the plan would propose all of its writes again.
            self._revisable[task.id] = task.plan

    def _is_paused(self, task: Task) -> bool:
        """Whether its run waits for approval or for its time, or did until an earlier attempt cancelled it."""
        note = self._session.run(task.id)
        if note is None or task.id not in self._found:
            return False
        if note.status == RunStatus.AWAITING_APPROVAL or self._is_scheduled(task):
            return True
        return note.withdrawn and note.status == RunStatus.CANCELLED

    def _is_scheduled(self, task: Task) -> bool:
        run = self._found.get(task.id)
        return run is not None and waits_for_its_time(run)

    def _writes_of(self, run: ExecutionResult, *, goes_on: bool = False) -> FinishedWrites:
        return FinishedWrites.of(run, self._runs.hidden, goes_on=goes_on)

    async def _finished_by(self, earlier: EarlierRun) -> FinishedWrites:
        run = self._found.get(earlier.id) or await self._runs.find(self._session, earlier.id)
        return self._writes_of(run, goes_on=True) if run else FinishedWrites.from_note(earlier)

    async def _without_finished_writes(self, plan: Plan) -> Plan:
        """Leave out of a model's revision each write that a run of the same task has made."""
        task = self._session.task(plan.revises)
        if task is None or plan.errors:
            return plan
        rest, before, warnings = plan, self._revisable[task.id], list[str]()
        for earlier in task.earlier_runs:
            finished = await self._finished_by(earlier)
            steps, rest = len(rest.steps), finished.leave_out(rest, before)
            warnings += rest.warnings
            if len(rest.steps) < steps:
                self._news[earlier.id] = replies.stands(finished.started.values())
        if self._is_paused(task):
            rest = self._writes_of(self._found[task.id]).leave_out(rest, before)
            warnings += rest.warnings
        if rest.steps == plan.steps and not warnings:
            return plan
        bound = await self._revise(rest)
        warnings = list(dict.fromkeys([*warnings, *bound.warnings]))
        return dataclasses.replace(bound, metrics=plan.metrics, revises=task.id, warnings=warnings)

    def _dialogue(self, text: str, files: Sequence[File]) -> Dialogue:
        session = self._session
        notes, results, untrusted = self._runs.for_prompt(session, self._found, cut_of(self._planner, text))
        in_history = {message.text for message in session.history}
        memories = [memory for memory in self._recalled if memory not in in_history]
        told = [] if replays_format_1(self._planner) else session.answers
        return Dialogue(
            history=[Message(role, text) for role, text in session.history],
            open_plans=list(self._revisable.values()),
            task_turns={task.id: task.said for task in session.tasks},
            loose_turns=session.loose,
            results=results,
            untrusted=untrusted,
            notes={"recalled_memory": memories, "told_to_user": told, **notes},
            found_tools=session.found_tools,
            files=files,
            was_told=lambda words: any(
                words in line.text for line in session.transcript if line.role == "assistant"
            ),
            overtaken=self._overtaken(),
        )

    def _overtaken(self) -> dict[str, list[str]]:
        """For each open plan, the working keys whose value comes from a plan that was made after it."""
        session = self._session
        if not (session.working and session.tasks):
            return {}
        made = {line.plan_id: at for at, line in enumerate(session.transcript)}
        givers = {note.number: made.get(note.id, -1) for note in session.runs}
        given = {key: givers.get(value.run_number, -1) for key, value in session.working.items()}
        # A plan that is too old for the transcript counts as older than every value.
        return {
            task.id: [key for key, at in given.items() if at > made.get(task.id, -2)]
            for task in session.tasks
        }

    async def _read_refusal(self, text: str, plan: Plan) -> Plan:
        """Act on a plain "forget it" where the model found nothing to do in it, or took it for the answer."""
        current, locale = self._session.current, self._given.locale
        if current is None or plan.is_answer:
            return plan
        if not plan.no_action and not (
            plan.revises == current.id and _takes_as_value(plan, current.plan, text)
        ):
            return plan
        if any(q.keeps_value for q in current.plan.pending_params) and lets_it_stand(text, locale):
            as_it_was = await self._revise(current.plan)
            return dataclasses.replace(as_it_was, metrics=plan.metrics)
        if not (plan.no_action and plan.revises) and gives_up(text, locale):
            dropped = self._failed("no_action", replies.DROPPED())
            return dataclasses.replace(dropped, metrics=plan.metrics, revises=current.id)
        return plan

    async def _settle(self, plan: Plan, text: str | None) -> Turn:
        task = self._session.task(plan.revises)
        if plan.is_answer and task and not task.plan.program_state:
            task = None  # An answer may end a program that waited for a choice. It never drops a plan.
        if plan.errors and not (plan.no_action and task):
            return self._without_a_plan(plan, text)
        if task is None:
            return await self._begin_new(plan, text)
        if self._session.run(task.id) is None:
            return self._replace(task, plan, text)
        if self._is_paused(task):
            return await self._supersede(task, plan, text)
        return await self._after_start(task, plan, text)

    def _without_a_plan(self, plan: Plan, text: str | None) -> Turn:
        """Small talk, or a fault. The open plan stays as it is."""
        session, current = self._session, self._session.current
        # The model may have asked what was meant, so these words count for whichever plan comes next.
        session.loose += filter(None, [text])
        if current is None or not plan.no_action:
            expired = replies.EXPIRED() if session.plan_expired else ""
            return self._aside(plan, join([expired, replies.for_plan(plan)]))
        current.asks += 1
        return self._aside(plan, ask_again=current.asks <= self._max_asks)

    def _aside(self, plan: Plan, reply: str = "", *, ask_again: bool = True) -> Turn:
        current = self._session.current
        questions = current.plan.pending_params if current else []
        lines = [reply or replies.for_plan(plan)]
        if current and questions and ask_again:
            lines.append(replies.ask(questions, current.plan))
        return Turn(plan, replies.lines(*dict.fromkeys(lines)), questions)

    async def _begin_new(self, plan: Plan, text: str | None) -> Turn:
        """The first plan after a `too_late` is often that correction again, so it repeats no finished write."""
        session = self._session
        missed, session.too_late_for = session.too_late_for, []
        rest, done = plan, list[str]()
        for earlier in missed:
            finished = await self._finished_by(earlier)
            if repeated := finished.repeated_by(rest):
                rest, done = finished.leave_out(rest, Plan([])), [*done, *repeated]
        if not done:
            return self._begin(plan, text)
        if not rest.steps or (bound := await self._revise(rest)).errors:
            return self._failure("too_late", replies.only_repeats(done), plan)
        self._news[missed[-1].id] = replies.stands(done)
        warnings = list(dict.fromkeys([*rest.warnings, *bound.warnings]))
        bound = dataclasses.replace(bound, metrics=plan.metrics, revises=None, warnings=warnings)
        return self._begin(bound, text, earlier_runs=missed)

    def _runs_of(self, task: Task, run: ExecutionResult | None) -> list[EarlierRun]:
        """The writes of a task whose plan has started."""
        # A run that is still starting, or has been pruned, counts as making all of its plan's writes.
        every = {step.id: step.action for step in task.plan.calls if step.writes}
        writes = self._writes_of(run, goes_on=True) if run else FinishedWrites(task.plan, every, {}, {})
        return [*task.earlier_runs, writes.to_note(task.id)]

    def _begin(
        self, plan: Plan, text: str | None, after: Task | None = None, earlier_runs: Sequence[EarlierRun] = ()
    ) -> Turn:
        session = self._session
        notices: list[str] = [replies.EXPIRED()] if session.plan_expired and plan.pending_params else []
        task = Task.of(plan, after).hear(*session.loose, text)
        task.earlier_runs = list(earlier_runs)
        if after:
            session.pass_files(after.id, task.id)
        # A user whose run stopped part of the way often asks for all of it again.
        last = self._found.get(session.runs[-1].id) if session.runs else None
        if last and last.status is not RunStatus.SUCCEEDED:
            done = self._writes_of(last).repeated_by(plan)
            notices += [replies.repeats(done)] if done else []
        notices += self._focus(task)
        return Turn(plan, replies.lines(*notices, replies.for_plan(plan)), plan.pending_params)

    def _focus(self, task: Task) -> list[str]:
        """Make this the current task, park the one that was, and say so."""
        session, notices = self._session, []
        previous, session.current, session.loose = session.current, task, []
        session.pass_files(None, task.id)
        if previous and previous.id != task.id:
            session.parked.insert(0, previous)
            if session.run(previous.id) is None or self._is_paused(previous):
                notices.append(replies.parked(previous.plan, self._found.get(previous.id)))
        session.parked = [parked for parked in session.parked if parked.id != task.id]
        session.close_ended()
        notices += [
            replies.forgotten(old.plan) for old in session.parked[MOST_PARKED:] if not session.run(old.id)
        ]
        del session.parked[MOST_PARKED:]
        return notices

    def _replace(self, task: Task, plan: Plan, text: str | None, notices: Sequence[str] = ()) -> Turn:
        session, was_current = self._session, task is self._session.current
        session.close(task.id)
        if plan.no_action:
            session.forget_loose()
            reply = replies.lines(*notices, replies.plain(plan.message) or replies.DROPPED())
            return dataclasses.replace(self._aside(plan, reply), superseded=task.id)
        stuck = (
            was_current
            and text is not None
            and plan.pending_params
            and _substance(plan) == _substance(task.plan)
        )
        revised = Task.of(plan, task).hear(*session.loose, text)
        session.pass_files(task.id, revised.id)
        revised.asks = task.asks + 1 if stuck else 1
        notices = [*notices, *self._focus(revised)]
        if revised.asks > self._max_asks:
            session.current, session.parked = None, [revised, *session.parked][:MOST_PARKED]
            return self._failure("too_many_asks", replies.TOO_MANY_ASKS(), plan, superseded=task.id)
        return Turn(plan, replies.lines(*notices, replies.for_plan(plan)), plan.pending_params, task.id)

    async def _supersede(self, task: Task, plan: Plan, text: str | None) -> Turn:
        """Revise a plan that waits for approval or for its time. Its run is cancelled first, unless it wins."""
        note = self._session.run(task.id)
        assert note is not None
        scheduled = self._is_scheduled(task)
        if (
            not note.withdrawn
            and not plan.errors
            and _substance(plan) == _substance(self._revisable[task.id])
        ):
            # "Yes, go ahead" changes nothing, and words never approve.
            same = dataclasses.replace(task.plan, metrics=plan.metrics)
            waiting = replies.STILL_SCHEDULED() if scheduled else replies.STILL_WAITING()
            return Turn(same, replies.lines(*self._focus(task), waiting), [])
        started = self._writes_of(self._found[task.id]).started
        run = await self._cancel(task, note)
        if run.status is RunStatus.REFUSED:
            return self._failure("too_late", replies.not_cancelled(task.plan), plan)
        if run.status not in _STOPPED or self._writes_of(run).started != started:
            note.withdrawn = False
            return self._too_late(task, run, plan)
        task.context = {**task.context, **run.context}
        if started:
            task.earlier_runs = [*task.earlier_runs, self._writes_of(run).to_note(task.id)]
        return self._replace(task, plan, text, [replies.withdrawn(started.values(), scheduled=scheduled)])

    async def _cancel(self, task: Task, note: RunNote) -> ExecutionResult:
        """The session records the intent first, so a turn that dies here can be sent again."""
        note.withdrawn = True
        await self._save(self._session)
        run = await self._runs.cancel(self._session, note.id, task, None, self._given)
        self._runs.note(self._session, note, run)
        note.withdrawn = run.status is not RunStatus.REFUSED
        return run

    async def _after_start(self, task: Task, plan: Plan, text: str | None) -> Turn:
        """A plan that runs or has run cannot change. It can be given up, and what is added can stand alone."""
        note, run = self._session.run(task.id), self._found.get(task.id)
        if plan.no_action and note and note.may_go_on:
            self._news.pop(task.id, None)
            if (run := await self._cancel(task, note)).status is RunStatus.REFUSED:
                return self._failure("too_late", replies.not_cancelled(task.plan), plan)
            return self._replace(task, plan, text, [replies.rest_cancelled(task.plan)])
        old = {step.id: step_document(step) for step in task.plan.calls}
        kept = {step.id: step_document(step) for step in plan.calls if step.id in old}
        if kept == old and len(plan.calls) > len(old):
            added = await self._revise(plan, drop=old)
            if not added.errors:
                added = dataclasses.replace(added, metrics=plan.metrics, revises=None)
                return self._begin(added, text, task, self._runs_of(task, run))
        self._news.pop(task.id, None)
        return self._too_late(task, run, plan)

    def _too_late(self, task: Task, run: ExecutionResult | None, plan: Plan) -> Turn:
        self._session.too_late_for = self._runs_of(task, run)
        return self._failure("too_late", replies.too_late(task.plan, run), plan)

    def _failed(self, code: str, reply: str) -> Plan:
        worded = translate(reply, self._given.locale)
        return Plan.failed(code, worded, worded)

    def _failure(self, code: str, reply: str, plan: Plan, superseded: str | None = None) -> Turn:
        failed = dataclasses.replace(self._failed(code, reply), metrics=plan.metrics)
        return dataclasses.replace(self._aside(failed, reply), superseded=superseded)

    def _finish(
        self, text: str | None, turn: Turn, told: str | None = None, files: Sequence[File] = ()
    ) -> Turn:
        """`told` is what the model hears in place of `text`."""
        session, plan = self._session, turn.plan
        session.close_ended()
        locale = self._given.locale
        reply = str(translate(replies.lines(*self._news.values(), turn.reply), locale))
        turn = dataclasses.replace(turn, reply=reply, pending_params=in_language(turn.pending_params, locale))
        session.turns += 1
        session.plan_expired = False
        held = session.tasks if self._planner._has_sensitive else ()
        if masker := Masker(
            [*collected().values, *(v for t in held for v in masker_for(t.plan.steps).values)]
        ):
            text, told = masker.data(text), masker.data(told)
            session.mask(masker)
        if files:
            names = tuple(masker.text(name_of(file)) for file in files)
            session.shown_files.append((len(session.transcript), names))
            told = f"{text}\n(attached: {compact(names)})".strip()
        if text is not None and (text.strip() or files):
            session.show("user", text)
            session.tell_model("user", told or text)
            session.tell_model("assistant", masker.text(as_document(turn)))
            if plan.is_answer and not any(each["action"] in self._runs.untrusted for each in plan.lookups):
                session.note_answer(plan.message)
            if self._memory and text.strip() and (plan.no_action or not plan.errors):
                session.outbox_for_owner().add(text, turn.reply, self._recalled)
        session.show("assistant", turn.reply, plan_id=None if plan.errors else plan.id)
        return turn


def _takes_as_value(plan: Plan, previous: Plan, text: str) -> bool:
    """Whether the whole reply has become the answer to a question that asked for free text."""
    args = {step.id: step.args for step in plan.calls}
    given = [args.get(q.step_id, {}).get(q.name) for q in previous.pending_params if not q.choices]
    # One word, such as "stop", may well be the value.
    return any(
        isinstance(value, str) and len(tokens(value)) > 1 and tokens(value) == tokens(text) for value in given
    )


def _substance(plan: Plan) -> list[object]:
    """What a plan would do and what it waits for, without the wording of its questions."""
    calls = [call_key(step, exact=True) for step in plan.calls]
    asked = [(question.step_id, question.name) for question in plan.pending_params]
    return [calls, asked, [question.choices for question in plan.pending_params if plan.program_state]]
