"""Runs and approvals for a terminal."""

import shlex
from collections.abc import Iterable
from datetime import UTC, datetime

from rich.text import Text

from argi_actions._text import in_words, quoted
from argi_actions.cli._display import MOST_ROWS, Screen, text
from argi_actions.errors import scrub
from argi_actions.execution import ExecutionResult, HistoryEntry, RunStatus, StepResult
from argi_actions.execution._wording import call_of, status_text
from argi_actions.language._text import Phrase, moment_text, translate
from argi_actions.tools import Approval

_COLOURS = {"SUCCEEDED": "green", "FAILED": "red", "REJECTED": "red", "IN_DOUBT": "red", "UNDONE": "cyan"}
_NEEDED = Phrase("chat.approval_needed", "Approval needed: {call}")
_ROLE_NEEDED = Phrase("chat.role_needed", "Approval needed from {role}: {call}")
_EXPIRES = Phrase("chat.expires", "It expires at {time}.")
_TO_GO_ON = Phrase("chat.to_go_on", "To go on: {command}")


def show_steps(screen: Screen, steps: Iterable[StepResult], most_rows: int | None = MOST_ROWS) -> None:
    for step in steps:
        status = text(translate(status_text(step.status), screen.locale), _COLOURS.get(step.status, "yellow"))
        screen.show(Text.assemble(text(f"{step.id}. {step.action}: ", "bold"), status))
        if step.error:
            screen.line(step.error, indent=4)
        elif step.shown and step.status == "SUCCEEDED":
            screen.value(step.value if step.data is None else step.data, 4, most_rows)


def show_approval(screen: Screen, approval: Approval) -> None:
    """All of the arguments and all of the quote: nothing that is approved is cut from view."""
    call = f"{approval.step_id}. {call_of(approval)}"
    needed = _ROLE_NEEDED(role=approval.role, call=call) if approval.role else _NEEDED(call=call)
    screen.line(needed, "bold yellow")
    screen.value(approval.quote, indent=4, most_rows=None)
    if approval.expires_at:
        expiry = moment_text(approval.expires_at.isoformat(timespec="seconds"), moment(approval.expires_at))
        screen.line(_EXPIRES(time=expiry), "dim", 4)


def moment(when: datetime | None) -> str:
    return f"{when:%Y-%m-%d %H:%M:%S} UTC" if when else ""


def show_history(screen: Screen, history: Iterable[HistoryEntry]) -> None:
    for entry in history:
        who = f" by {entry.by}" if entry.by else ""
        step = f": {entry.step_id}. {entry.action}" if entry.step_id else ""
        happened = text(f"{in_words(entry.kind).capitalize()}{who}{step}", "bold")
        screen.show(Text.assemble(text(f"{moment(entry.at)}  ", "dim"), happened))
        for name, value in entry.details.items():
            screen.show(text(f"{name}: {quoted(value, None)}"), indent=4)


def show_next_commands(screen: Screen, run: ExecutionResult, spec: str | None, store: str) -> None:
    """The commands that would take a waiting run further, ready to copy."""

    def line(*words: str) -> str:
        return shlex.join(["argi", *words, "--store", scrub(store)])

    for role, words in _next_commands(run):
        if role:
            screen.show(text(f"[{role}]", "dim"))
        screen.line(_TO_GO_ON(command=line("runs", *words, "--app", spec or "APP")), "dim")
    if _is_scheduled(run):
        screen.show(text(f"A worker starts it when its time comes: {line('worker', spec or 'APP')}", "dim"))


def _is_scheduled(run: ExecutionResult) -> bool:
    return run.status is RunStatus.WAITING and bool(run.not_before and run.not_before > datetime.now(UTC))


def _next_commands(run: ExecutionResult) -> list[tuple[str | None, list[str]]]:
    """Each with the role that must give it. One role's approvals are one batch."""
    if run.outdated:
        return [(None, ["reapprove", run.run_id])]
    if run.status is RunStatus.IN_DOUBT:
        return [
            (None, ["resolve", run.run_id, step.id, "--outcome", "OUTCOME", "--attempt", str(step.attempt)])
            for step in run.steps
            if step.status == "IN_DOUBT"
        ]
    if run.status in (RunStatus.QUEUED, RunStatus.STALLED, RunStatus.WAITING) and not _is_scheduled(run):
        return [(None, ["resume", run.run_id])]
    batches: dict[str | None, list[str]] = {}
    for approval in run.approvals:
        batches.setdefault(approval.role, ["approve", run.run_id]).append(approval.id)
    return list(batches.items())
