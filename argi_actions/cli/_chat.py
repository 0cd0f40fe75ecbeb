"""`argi chat`."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from argi_actions.chat import File
from argi_actions.cli import _chat_phrases as phrases
from argi_actions.cli import _reports as reports
from argi_actions.cli._actions import show_actions
from argi_actions.cli._chat_input import read_time, yes_or_no
from argi_actions.cli._display import Screen, text
from argi_actions.cli._keyboard import Keyboard
from argi_actions.cli._loading import load_app
from argi_actions.cli._locale_options import LocaleOption, TimezoneOption, localised
from argi_actions.cli._options import (
    MEMORY,
    AppArgument,
    AskInferredOption,
    BaseUrlOption,
    ModelOption,
    OwnerOption,
    StoreOption,
    TenantOption,
    caller_context,
    chosen_model,
    open_executor,
    planner_options,
    user_name,
)
from argi_actions.cli._temporal_url import records_url
from argi_actions.conversation import App, ConversationManager, SessionState
from argi_actions.conversation import _replies as replies
from argi_actions.conversation._runs import waits_for_its_time
from argi_actions.errors import BadFile, Conflict, NotFound, UsageError, scrub
from argi_actions.execution import ExecutionResult, RunStatus
from argi_actions.execution._totals import totals_of
from argi_actions.execution._wording import TOTAL
from argi_actions.language._text import join, moment_text, number_text, translate
from argi_actions.planning import Planner
from argi_actions.plans import Plan, PlanStatus
from argi_actions.tools import ActionContext, Approval, Event, listen

_LEAVING = frozenset({"/quit", "/exit", "quit", "exit", "bye", "goodbye"})
_WITH_ARGUMENT = ("/at", "/as", "/attach")
_PATH_AND_WORDS = re.compile(r"""(?:"(.+?)"|'(.+?)'|(\S+))\s*(.*)""")
_KEEP = "--store sqlite:///argi.db"


def command(
    spec: AppArgument,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    store: StoreOption = MEMORY,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="With --store: the one to go on with.")
    ] = None,
    owner: OwnerOption = None,
    tenant: TenantOption = None,
    locale: LocaleOption = None,
    timezone: TimezoneOption = None,
    ask_inferred: AskInferredOption = False,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Run plans unasked. Approvals are still asked.")
    ] = False,
    script: Annotated[
        Path | None, typer.Option(help="Play a file's lines first, as if they were typed.")
    ] = None,
) -> None:
    """Talk to an app. Each plan is shown, and nothing is changed until you say yes."""
    screen = Screen()
    keyboard = Keyboard(screen, script)
    app = load_app(spec, store, base_url=base_url)
    planning_model, context = (
        chosen_model(app, model),
        localised(caller_context(app, owner, tenant), locale, timezone),
    )
    with open_executor(app, store) as (executor, sessions):
        manager = app.manager(planning_model, sessions, executor=executor, **planner_options(ask_inferred))
        chat = _Chat(
            app, manager, session or os.urandom(6).hex(), context, screen, keyboard, yes, spec, store
        )
        if session and records_url(store).startswith(MEMORY):
            screen.say(phrases.NOT_KEPT(option=_KEEP), "yellow")
        with listen(chat.show_progress), suppress(EOFError):
            chat.run()
        if screen.console.is_terminal:
            screen.say()


@dataclass
class _Chat:
    """One terminal conversation. A method that asks yes or no returns any other reply as the next message."""

    app: App
    manager: ConversationManager
    session: str
    context: ActionContext
    screen: Screen
    keyboard: Keyboard
    skip_confirmation: bool
    spec: str
    store: str
    #: The person who decides the next approval, if that is not the user.
    _approver: str | None = None

    def __post_init__(self) -> None:
        # The manager falls back in this order too. Its defaults are not passed to it, or the session would keep them.
        known: SessionState | Planner = self.manager.planner
        with suppress(NotFound):
            known = self.manager.state(self.session, context=self.context)
        self.screen.locale = self.context.locale or known.locale
        self._clock = self.context.replace(timezone=self.context.timezone or known.timezone)

    def run(self) -> None:
        self._greet()
        line = self._resume_session()
        while True:
            if line is None:
                self.screen.say()
                line = self._read(phrases.PROMPT())
            if line.lower() in _LEAVING:
                return
            try:
                name, _, rest = line.partition(" ")
                is_command = name.lower() in _WITH_ARGUMENT or (line.startswith("/") and line[1:].isalpha())
                line = self._command(name.lower(), rest.strip()) if is_command else self._turn(line)
            except Conflict as error:  # Another process got to this session or run first.
                self.screen.show(text(str(error), "red"))
                line = None

    def show_progress(self, event: Event) -> None:
        if event.kind == "progress":
            counts = [f"{n:g}" for n in (event.data.get("done"), event.data.get("total")) if n is not None]
            count = phrases.PROGRESS(done=counts[0], total=counts[1]) if len(counts) == 2 else "".join(counts)
            self.screen.line(join([f"{event.step_id}.", event.data.get("message"), count]), "dim")

    @property
    def _durable(self) -> bool:
        return not records_url(self.store).startswith(MEMORY)

    @property
    def _user(self) -> str:
        return self.context.owner or user_name()

    def _greet(self) -> None:
        self.screen.line(phrases.GREETING(name=self.app.name), "bold")
        if examples := ", ".join(f'"{each}"' for each in self.app.examples[:4]):
            self.screen.line(phrases.EXAMPLES(examples=examples), "dim")
        if self._durable:
            self.screen.line(phrases.COME_BACK(option=f"--session {self.session}"), "dim")

    def _resume_session(self) -> str | None:
        """Go on from wherever an earlier process left this session."""
        try:
            state = self.manager.state(self.session, context=self.context)
        except NotFound:
            return None
        said = [entry.text for entry in state.transcript if entry.role == "user" and entry.text]
        self.screen.line(join([phrases.WELCOME_BACK(), phrases.LAST_SAID(words=said[-1]) if said else None]))
        if state.plan is None or state.plan.id in state.run_ids:
            return self._follow_unfinished()
        # Even with --yes: whoever starts this process has not seen the plan.
        return self._propose(state.plan, replies.for_plan(state.plan), always_ask=True)

    def _turn(self, line: str, files: Sequence[File] = ()) -> str | None:
        with self._busy():
            try:
                turn = self.manager.converse(line, self.session, files=files, context=self.context)
            except NotFound:
                raise UsageError(
                    f"The session {self.session!r} is another user's. Give their --owner and --tenant."
                ) from None
        if not turn.plan.errors:
            # The plan that it replaces may have been meant for later.
            was_scheduled = any(run.not_before for run in self._runs(only=turn.superseded or ""))
            return self._propose(turn.plan, turn.reply, always_ask=was_scheduled)
        if turn.plan.no_action and line.lower() in ("help", "actions", "undo"):
            return f"/{line}"  # The app has no such action, so the chat's own command was meant.
        self.screen.say(turn.reply)
        # The reply is worded for end users, and whoever runs this command also needs the cause.
        for error in turn.plan.errors:
            if not turn.plan.no_action and error.message not in turn.reply:
                self.screen.show(text(scrub(error.message), "red"))
        # A typo at "Run this plan?" leaves the question open.
        if ready := self._ready_plan():
            return self._propose(ready, "", always_ask=True)
        abstained = any(attempt.outcome == "ABSTAINED" for attempt in turn.plan.metrics.attempts[-1:])
        if abstained and not self.manager.state(self.session, context=self.context).plan:
            self.screen.say(phrases.SEE_ACTIONS(), "dim")
        return None

    def _ready_plan(self) -> Plan | None:
        """The session's plan, if it only waits for a yes."""
        with suppress(NotFound):
            state = self.manager.state(self.session, context=self.context)
            if state.plan and state.plan.status is PlanStatus.READY and state.plan.id not in state.run_ids:
                return state.plan
        return None

    def _follow_unfinished(self, otherwise: str = "") -> str | None:
        """Take up the latest run that has not ended."""
        run = next((run for run in self._runs() if run.status.unfinished), None)
        if run is None and otherwise:
            self.screen.say(otherwise)
        return self._follow(run) if run else None

    def _propose(self, plan: Plan, reply: str, *, always_ask: bool = False) -> str | None:
        if plan.id in self._run_ids():
            return self._follow(self.manager.executor.get(plan.id, context=self.context))
        plan = replace(plan, locale=self.screen.locale)
        if not plan.program_state:  # A program that waits for a choice has no steps to show yet.
            self.screen.show(plan)
        if plan.status is PlanStatus.PENDING:
            self.screen.say(reply)
            return None
        # The panel says what the reply's last sentence does.
        shown = translate(replies.for_plan(plan), self.screen.locale)
        for words in filter(None, [reply.removesuffix(shown).strip(), plan.message]):
            self.screen.say(words)
        if any(step.writes for step in plan.calls) and (always_ask or not self.skip_confirmation):
            return self._confirm(plan, phrases.RUN_IT())
        return self._follow(self.manager.execute(self.session, plan.id, context=self.context))

    def _confirm(self, plan: Plan, question: str, not_before: datetime | None = None) -> str | None:
        answer = self._ask(question)
        if isinstance(answer, str):
            return answer
        if answer:
            return self._follow(
                self.manager.execute(self.session, plan.id, not_before=not_before, context=self.context)
            )
        self.manager.cancel(self.session, plan_id=plan.id, by=self._user, context=self.context)
        self.screen.say(phrases.NOT_RUN())
        return None

    def _schedule(self, words: str) -> str | None:
        now = self._clock.now
        if (plan := self._ready_plan()) is None:
            self.screen.say(phrases.NO_PLAN())
            return None
        if not self._durable:
            self.screen.say(phrases.NEEDS_STORE(option=_KEEP), "yellow")
        elif (when := read_time(words, self.screen.locale, self._clock)) and when > now:
            return self._confirm(plan, phrases.RUN_IT_AT(time=self._time(when)), when)
        else:
            self.screen.say(phrases.BAD_TIME(example=f"{now + timedelta(days=1):%Y-%m-%d} 09:00"), "yellow")
        return self._confirm(plan, phrases.RUN_IT())

    def _time(self, when: datetime) -> str:
        local = self._clock.replace(now=when).now
        return join([moment_text(f"{local:%Y-%m-%dT%H:%M:%S}", f"{local:%A %Y-%m-%d %H:%M}"), local.tzname()])

    def _follow(self, run: ExecutionResult) -> str | None:
        """Show what has happened, and ask for the approvals, until the run ends or is left waiting."""
        seen, singly = set[str](), False
        while True:
            settled = [
                s for s in run.steps if s.id not in seen and s.status not in ("PENDING", "AWAITING_APPROVAL")
            ]
            reports.show_steps(self.screen, settled)
            seen.update(step.id for step in settled)
            if not run.approvals:
                self._show_outcome(run)
                return None
            batch = [each for each in run.approvals if each.role == run.approvals[0].role]
            batch = batch[:1] if singly else batch
            self._show_batch(run, batch)
            by = self._approver or self._user
            if _has_approved(by, run, batch[0]):
                self.screen.line(phrases.OTHER_APPROVER(name=by), "yellow")
                self._show_next_commands(run)
                return None
            try:
                answer = self._ask(phrases.APPROVE_ALL(number=len(batch)) if batch[1:] else phrases.APPROVE())
            except EOFError:
                self._leave_waiting(run)
                raise
            if isinstance(answer, str):
                if singly := answer.lower() == "each":
                    continue
                self._leave_waiting(run)
                return None if answer.lower() == "later" else answer
            decided = self._decide(run, batch, by, approve=answer)
            if decided.status is RunStatus.REFUSED:
                self._show_outcome(decided)
                self._leave_waiting(run)
                return None
            run = decided

    def _show_batch(self, run: ExecutionResult, batch: list[Approval]) -> None:
        asked_before = {(past.step_id, past.role) for past in run.decisions}
        for approval in batch:
            if (approval.step_id, approval.role) in asked_before:
                self.screen.say(phrases.CHANGED(), "yellow")
            reports.show_approval(self.screen, approval)
        if batch[1:]:
            for name, total in totals_of(batch).items():
                self.screen.line(TOTAL(name=name, total=number_text(total)), "bold")

    def _decide(
        self, run: ExecutionResult, batch: list[Approval], by: str, *, approve: bool
    ) -> ExecutionResult:
        manager, ids = self.manager, [approval.id for approval in batch]
        if approve and len(ids) > 1:
            return manager.approve_all(run.run_id, ids, by=by, session_id=self.session, context=self.context)
        decide = manager.approve if approve else manager.reject
        return decide(run.run_id, ids[0], by=by, session_id=self.session, context=self.context)

    def _follow_as(self, name: str) -> str | None:
        self._approver = name
        try:
            self.screen.line(phrases.DECIDING_AS(name=name), "dim")
            return self._follow_unfinished(phrases.NOTHING_WAITS())
        finally:
            self._approver = None

    def _show_outcome(self, run: ExecutionResult) -> None:
        if run.not_before and waits_for_its_time(run):
            self.screen.line(phrases.SCHEDULED(time=self._time(run.not_before)))
            worker = shlex.join(["argi", "worker", self.spec, "--store", scrub(self.store)])
            self.screen.line(phrases.NEEDS_WORKER(command=worker), "dim")
            return
        if run.status not in (RunStatus.SUCCEEDED, RunStatus.UNDONE) and not any(s.error for s in run.steps):
            self.screen.line(join([phrases.ENDINGS.get(run.status, phrases.UNFINISHED)(), run.error]), "red")
        self._show_next_commands(run)

    def _leave_waiting(self, run: ExecutionResult) -> None:
        self.screen.say(phrases.LEFT_WAITING(), "dim")
        self._show_next_commands(run)

    def _show_next_commands(self, run: ExecutionResult) -> None:
        if self._durable:
            reports.show_next_commands(self.screen, run, self.spec, self.store)

    def _command(self, name: str, argument: str) -> str | None:
        match name:
            case "/actions":
                show_actions(self.screen, list(self.manager.planner.registry))
            case "/at":
                return self._schedule(argument)
            case "/as" if argument:
                return self._follow_as(argument)
            case "/attach" if given := _PATH_AND_WORDS.match(argument):
                return self._attach(given[1] or given[2] or given[3], given[4])
            case "/cancel":
                self._cancel()
            case "/waiting":
                return self._follow_unfinished(phrases.NOTHING_WAITS())
            case "/undo":
                return self._undo()
            case _:
                self.screen.say(phrases.HELP)
        return None

    def _attach(self, path: str, words: str) -> str | None:
        try:
            file = File.read(os.path.expanduser(path))
        except (OSError, BadFile) as error:
            self.screen.show(text(str(error), "red"))
            return None
        return self._turn(words, [file])

    def _cancel(self) -> None:
        left = []
        with suppress(NotFound):
            runs = self.manager.cancel(self.session, by=self._user, context=self.context)
            left = [run for run in runs if run.status.unfinished or run.status is RunStatus.REFUSED]
        for run in left:
            self._show_outcome(run)
        if not any(run.status is RunStatus.REFUSED for run in left):
            self.screen.say(phrases.NOTHING_OPEN())

    def _undo(self) -> str | None:
        for run in self._runs():
            if done := [step for step in run.steps if step.writes and step.status == "SUCCEEDED"]:
                break
        else:
            self.screen.say(phrases.NOTHING_TO_UNDO())
            return None
        reports.show_steps(self.screen, done)
        answer = self._ask(phrases.UNDO_IT())
        if answer is True:
            run = self.manager.executor.undo(run.run_id, by=self._user, context=self.context)
            reports.show_steps(self.screen, [s for s in reversed(run.steps) if s.id in {d.id for d in done}])
            self._show_outcome(run)
        return answer if isinstance(answer, str) else None

    def _read(self, prompt: str) -> str:
        return self.keyboard.read(f"{translate(prompt, self.screen.locale)} ")

    def _ask(self, question: str) -> bool | str:
        line = self._read(question)
        answer = yes_or_no(line, self.screen.locale)
        return line if answer is None else answer

    def _runs(self, only: str | None = None) -> Iterator[ExecutionResult]:
        """The session's runs, the latest first, less any that have been pruned."""
        for run_id in reversed(self._run_ids()):
            if only in (None, run_id):
                with suppress(NotFound):
                    yield self.manager.executor.get(run_id, context=self.context)

    def _run_ids(self) -> list[str]:
        try:
            return list(self.manager.state(self.session, context=self.context).run_ids)
        except NotFound:
            return []

    def _busy(self) -> AbstractContextManager[object]:
        console = self.screen.console
        planning = text(translate(phrases.PLANNING(), self.screen.locale))
        return console.status(planning) if console.is_terminal else nullcontext()


def _has_approved(name: str, run: ExecutionResult, approval: Approval) -> bool:
    """Whether this person has approved the same call in another role. No person counts twice."""
    return any(
        (past.status, past.by, past.step_id) == ("approved", name, approval.step_id)
        and past.role != approval.role
        and (past.edited_args or past.args, past.quote) == (approval.args, approval.quote)
        for past in run.decisions
    )
