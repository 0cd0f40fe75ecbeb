"""`argi chat`."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from argi_actions.cli import _reports as reports
from argi_actions.cli._actions import show_actions
from argi_actions.cli._display import Screen, text
from argi_actions.cli._keyboard import Keyboard
from argi_actions.cli._loading import load_app
from argi_actions.cli._options import (
    MEMORY,
    AppArgument,
    AskInferredOption,
    ModelOption,
    OwnerOption,
    StoreOption,
    chosen_model,
    context_of,
    open_executor,
    planner_options,
    user_name,
)
from argi_actions.cli._temporal_url import records_url
from argi_actions.conversation import App, ConversationManager
from argi_actions.conversation import _replies as replies
from argi_actions.errors import Conflict, NotFound, UsageError, scrub
from argi_actions.execution import ExecutionResult, RunStatus
from argi_actions.plans import Plan, PlanStatus
from argi_actions.tools import ActionContext, Event, listen

_YES = re.compile(
    r"(?:(?:y|yes|yeah|yep|yup|ok|okay|sure|go ahead|do it|run it|approve|confirm)\b[, ]*)+(?:thanks|thank you)?"
)
_NO = frozenset({"n", "no", "nope", "no thanks", "reject", "cancel"})
_LEAVING = frozenset({"/quit", "/exit", "quit", "exit", "bye", "goodbye"})
_HELP = """\
/actions  what this app can do
/waiting  ask again for an approval that was left for later
/undo     take back the last run that changed something
/cancel   drop the open plans, and cancel the runs that wait
/quit     leave (or Ctrl-D)"""


def command(
    spec: AppArgument,
    model: ModelOption = None,
    store: StoreOption = MEMORY,
    session: Annotated[
        str | None, typer.Option(metavar="ID", help="With --store: the one to go on with.")
    ] = None,
    owner: OwnerOption = None,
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
    if session and records_url(store).startswith(MEMORY):
        screen.say("This session ends when you leave. To keep it, add: --store sqlite:///argi.db", "yellow")
    keyboard = Keyboard(screen, script)
    app = load_app(spec, store)
    planning_model, context = chosen_model(app, model), context_of(app, owner)
    with open_executor(app, store) as (executor, sessions):
        manager = app.manager(planning_model, sessions, executor=executor, **planner_options(ask_inferred))
        chat = _Chat(
            app, manager, session or os.urandom(6).hex(), context, screen, keyboard, yes, spec, store
        )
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

    def run(self) -> None:
        self._greet()
        line = self._resume_session()
        while True:
            if line is None:
                self.screen.say()
                line = self.keyboard.read("you> ")
            if line.lower() in _LEAVING:
                return
            try:
                line = (
                    self._command(line) if line.startswith("/") and line[1:].isalpha() else self._turn(line)
                )
            except Conflict as error:  # Another process got to this session or run first.
                self.screen.show(text(str(error), "red"))
                line = None

    def show_progress(self, event: Event) -> None:
        if event.kind == "progress":
            count = " of ".join(
                f"{n:g}" for n in (event.data.get("done"), event.data.get("total")) if n is not None
            )
            self.screen.show(
                text(f"{event.step_id}. {event.data.get('message') or ''} {count}".rstrip(), "dim")
            )

    @property
    def _durable(self) -> bool:
        return not records_url(self.store).startswith(MEMORY)

    @property
    def _user(self) -> str:
        return self.context.owner or user_name()

    def _greet(self) -> None:
        self.screen.show(text(f"{self.app.name}: say what you want. /help lists the commands.", "bold"))
        if self.app.examples:
            self.screen.show(text("Try: " + ", ".join(f'"{each}"' for each in self.app.examples[:4]), "dim"))
        if self._durable:
            self.screen.show(text(f"To come back to this conversation, add: --session {self.session}", "dim"))

    def _resume_session(self) -> str | None:
        """Go on from wherever an earlier process left this session."""
        try:
            state = self.manager.state(self.session, context=self.context)
        except NotFound:
            return None
        said = [entry.text for entry in state.transcript if entry.role == "user"]
        self.screen.show(text("Welcome back." + (f" You last said: {said[-1]}" if said else "")))
        if state.plan is None or state.plan.id in state.run_ids:
            return self._follow_unfinished()
        # Even with --yes: whoever starts this process has not seen the plan.
        return self._propose(state.plan, replies.for_plan(state.plan), always_ask=True)

    def _turn(self, line: str) -> str | None:
        with self._busy():
            try:
                turn = self.manager.converse(line, self.session, context=self.context)
            except NotFound:
                raise UsageError(
                    f"The session {self.session!r} is another user's. Give their --owner."
                ) from None
        if not turn.plan.errors:
            return self._propose(turn.plan, turn.reply)
        if turn.plan.no_action and line.lower() in ("help", "actions", "undo"):
            return f"/{line}"  # The app has no such action, so the chat's own command was meant.
        self.screen.say(turn.reply)
        # The reply is worded for end users, and whoever runs this command also needs the cause.
        for error in turn.plan.errors:
            if not turn.plan.no_action and error.message not in turn.reply:
                self.screen.show(text(scrub(error.message), "red"))
        # A typo at "Run this plan?" leaves the question open.
        state = self.manager.state(self.session, context=self.context)
        if state.plan and state.plan.status is PlanStatus.READY and state.plan.id not in state.run_ids:
            return self._propose(state.plan, "", always_ask=True)
        if not state.plan and any(
            attempt.outcome == "ABSTAINED" for attempt in turn.plan.metrics.attempts[-1:]
        ):
            self.screen.say("/actions lists what I can do.", "dim")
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
        self.screen.show(plan)
        if plan.status is PlanStatus.PENDING:
            self.screen.say(reply)
            return None
        # The panel says what the reply's last sentence does.
        for words in filter(None, [reply.removesuffix(replies.for_plan(plan)).strip(), plan.message]):
            self.screen.say(words)
        if any(step.writes for step in plan.calls) and (always_ask or not self.skip_confirmation):
            answer = self._ask("Run this plan? [y/n] ")
            if isinstance(answer, str):
                return answer
            if not answer:
                self.manager.cancel(self.session, plan_id=plan.id, by=self._user, context=self.context)
                self.screen.say("Nothing was run.")
                return None
        return self._follow(self.manager.execute(self.session, plan.id, context=self.context))

    def _follow(self, run: ExecutionResult) -> str | None:
        """Show what has happened, and ask for each approval, until the run ends or is left waiting."""
        seen = set[str]()
        while True:
            settled = [
                s for s in run.steps if s.id not in seen and s.status not in ("PENDING", "AWAITING_APPROVAL")
            ]
            reports.show_steps(self.screen, settled)
            seen.update(step.id for step in settled)
            if not run.approvals:
                self._show_outcome(run)
                return None
            approval = run.approvals[0]
            if any((past.step_id, past.role) == (approval.step_id, approval.role) for past in run.decisions):
                self.screen.say("This has changed since it was last asked.", "yellow")
            reports.show_approval(self.screen, approval)
            try:
                answer = self._ask("Approve? [y/n/later] ")
            except EOFError:
                self._leave_waiting(run)
                raise
            if isinstance(answer, str):
                self._leave_waiting(run)
                return None if answer.lower() == "later" else answer
            decide = self.manager.approve if answer else self.manager.reject
            decided = decide(
                run.run_id, approval.id, by=self._user, session_id=self.session, context=self.context
            )
            if decided.status is RunStatus.REFUSED:
                self._show_outcome(decided)
                self._leave_waiting(run)
                return None
            run = decided

    def _show_outcome(self, run: ExecutionResult) -> None:
        if run.status not in (RunStatus.SUCCEEDED, RunStatus.UNDONE) and not any(s.error for s in run.steps):
            self.screen.show(text(f"{run.status.capitalize()}. {run.error or ''}".strip(), "red"))
        if self._durable:
            reports.show_next_commands(self.screen, run, self.spec, self.store)

    def _leave_waiting(self, run: ExecutionResult) -> None:
        self.screen.say("Not approved: it is left waiting. /waiting asks again.", "dim")
        if self._durable:
            reports.show_next_commands(self.screen, run, self.spec, self.store)

    def _command(self, line: str) -> str | None:
        match line.lower():
            case "/actions":
                show_actions(self.screen, list(self.manager.planner.registry))
            case "/cancel":
                self._cancel()
            case "/waiting":
                return self._follow_unfinished("Nothing is waiting.")
            case "/undo":
                return self._undo()
            case _:
                self.screen.say(_HELP)
        return None

    def _cancel(self) -> None:
        left = []
        with suppress(NotFound):
            runs = self.manager.cancel(self.session, by=self._user, context=self.context)
            left = [run for run in runs if run.status.unfinished or run.status is RunStatus.REFUSED]
        for run in left:
            self._show_outcome(run)
        if not any(run.status is RunStatus.REFUSED for run in left):
            self.screen.say("Nothing is open now.")

    def _undo(self) -> str | None:
        for run in self._runs():
            if done := [step for step in run.steps if step.writes and step.status == "SUCCEEDED"]:
                break
        else:
            self.screen.say("There is nothing to undo.")
            return None
        reports.show_steps(self.screen, done)
        answer = self._ask("Undo this? [y/n] ")
        if answer is True:
            run = self.manager.executor.undo(run.run_id, by=self._user, context=self.context)
            reports.show_steps(self.screen, [s for s in reversed(run.steps) if s.id in {d.id for d in done}])
            self._show_outcome(run)
        return answer if isinstance(answer, str) else None

    def _ask(self, question: str) -> bool | str:
        line = self.keyboard.read(question)
        word = line.lower().rstrip(".!").removesuffix("please").rstrip(", ")
        return True if _YES.fullmatch(word) else False if word in _NO else line

    def _runs(self) -> Iterator[ExecutionResult]:
        """The session's runs, the latest first, less any that have been pruned."""
        for run_id in reversed(self._run_ids()):
            with suppress(NotFound):
                yield self.manager.executor.get(run_id, context=self.context)

    def _run_ids(self) -> list[str]:
        try:
            return list(self.manager.state(self.session, context=self.context).run_ids)
        except NotFound:
            return []

    def _busy(self) -> AbstractContextManager[object]:
        return self.screen.console.status("Planning") if self.screen.console.is_terminal else nullcontext()
