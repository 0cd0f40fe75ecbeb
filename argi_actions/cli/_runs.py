"""`argi runs`."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from argi_actions._json import DECODER
from argi_actions.cli import _reports as reports
from argi_actions.cli._display import Screen, table, text
from argi_actions.cli._loading import load_app
from argi_actions.cli._options import APP_HELP, JsonOption, OwnerOption, StoreOption, open_executor, user_name
from argi_actions.conversation import App
from argi_actions.errors import ArgiError, NotFound, UsageError
from argi_actions.execution import ExecutionResult, Executor, RunStatus
from argi_actions.execution._results import call_of
from argi_actions.tools import ActionContext

command = typer.Typer(no_args_is_help=True, help="Look at stored runs, and decide those that wait.")

Run = Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")]
ApprovalId = Annotated[
    str | None, typer.Argument(metavar="APPROVAL", help="Its id, if the run has had more than one.")
]
AppOption = Annotated[str | None, typer.Option("--app", envvar="ARGI_APP", metavar="APP", help=APP_HELP)]
By = Annotated[str | None, typer.Option("--by", help="Who decides.", show_default="your login name")]


class Outcome(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    RETRY = "retry"


@command.command("list")
def list_runs(
    store: StoreOption = "",
    status: Annotated[
        list[str] | None, typer.Option(help="Such as awaiting_approval, waiting or stalled.")
    ] = None,
    owner: OwnerOption = None,
    limit: Annotated[int, typer.Option(min=1)] = 50,
    after: Annotated[str | None, typer.Option(help="The last run of the page before.")] = None,
    as_json: JsonOption = False,
    # Taken and ignored, so that one set of options serves every command of the group.
    app: Annotated[str | None, typer.Option(hidden=True)] = None,
) -> None:
    """List runs, the newest first. It needs no app."""
    statuses = [name.upper().replace("-", "_") for name in status] if status else None
    with _opened(App([]), store) as executor:
        runs = executor.runs(status=statuses, owner=owner, limit=limit, after=after)
    if as_json:
        print(json.dumps([run.to_dict() for run in runs]))
        return
    screen = Screen()
    if not runs:
        screen.say("No runs.")
        return
    rows = [
        [run.run_id, run.status.value, run.owner, reports.moment(run.created_at)[:16], _actions_of(run)]
        for run in runs
    ]
    drawn = table(["run", "status", "owner", "started (UTC)", "actions"], rows)
    drawn.columns[0].no_wrap = drawn.columns[1].no_wrap = True
    screen.show(drawn)
    if len(runs) == limit:
        screen.say(f"For the next page, add: --after {runs[-1].run_id}", "dim")


@command.command()
def show(run: Run, store: StoreOption = "", app: AppOption = None, as_json: JsonOption = False) -> None:
    """Show a run's steps, results and approvals. It needs no app."""
    with _opened(App([]), store) as executor:
        _report(executor.get(run), app, store, as_json)


@command.command()
def approve(
    run: Run,
    approval: ApprovalId = None,
    app: AppOption = None,
    store: StoreOption = "",
    by: By = None,
    args: Annotated[str | None, typer.Option(help='Arguments to change, as JSON: {"amount": 30}')] = None,
    as_json: JsonOption = False,
) -> None:
    """Approve a step, and go on with the run."""
    changes = _json("--args", args)

    def decide(executor: Executor, context: ActionContext) -> ExecutionResult:
        chosen = approval or _only_approval(executor.get(run))
        return executor.approve(run, chosen, by=by or user_name(), args=changes, context=context)

    _act(decide, app, store, as_json)


@command.command()
def reject(
    run: Run,
    approval: ApprovalId = None,
    app: AppOption = None,
    store: StoreOption = "",
    by: By = None,
    reason: str | None = None,
    as_json: JsonOption = False,
) -> None:
    """Reject a step, which ends the run."""

    def decide(executor: Executor, context: ActionContext) -> ExecutionResult:
        chosen = approval or _only_approval(executor.get(run))
        return executor.reject(run, chosen, by=by or user_name(), reason=reason, context=context)

    _act(decide, app, store, as_json)


def _add_plain_command(name: str, summary: str) -> None:
    """A command that takes only a run and a person, as the executor's method of that name does."""

    @command.command(name, help=summary)
    def plain(
        run: Run, app: AppOption = None, store: StoreOption = "", by: By = None, as_json: JsonOption = False
    ) -> None:
        def call(executor: Executor, context: ActionContext) -> ExecutionResult:
            result: ExecutionResult = getattr(executor, name)(run, by=by or user_name(), context=context)
            return result

        _act(call, app, store, as_json)


_add_plain_command("resume", "Go on with a run that is queued or waiting, or whose worker stopped.")
_add_plain_command("undo", "Take back a run's writes, the last first.")
_add_plain_command("cancel", "Start nothing more of a run.")
_add_plain_command("reapprove", "Ask again for a run that expired, or whose actions have changed.")


@command.command()
def resolve(
    run: Run,
    step: Annotated[str, typer.Argument(metavar="STEP", help="The step in doubt, such as s2.")],
    outcome: Annotated[Outcome, typer.Option(help="What you found, or retry to call it again.")],
    app: AppOption = None,
    store: StoreOption = "",
    by: By = None,
    value: Annotated[str | None, typer.Option(help="The step's result as JSON, if it succeeded.")] = None,
    attempt: Annotated[
        int | None, typer.Option(min=0, help="The attempt that you checked, so that a repeat does nothing.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Settle a step that may or may not have taken effect, and go on."""
    found = {"outcome": outcome.value, "by": by or user_name(), "value": _json("--value", value)}
    _act(
        lambda executor, context: executor.resolve(run, step, attempt=attempt, context=context, **found),
        app,
        store,
        as_json,
    )


@contextmanager
def _opened(app: App, store: str) -> Iterator[Executor]:
    if not store or store.startswith("memory://"):
        raise UsageError("Say where the runs are kept, as in --store sqlite:///shop.db, or set ARGI_STORE.")
    file = store.removeprefix("sqlite:///")
    if file != store and not Path(file).expanduser().exists():
        # Opening it would make an empty store, and hide the typo.
        raise NotFound(f"There is no file {Path(file).absolute()}. Check --store.")
    with open_executor(app, store) as (executor, _):
        yield executor


def _act(
    call: Callable[[Executor, ActionContext], ExecutionResult], spec: str | None, store: str, as_json: bool
) -> None:
    if not spec:
        raise UsageError(
            "Changing a run needs its app, which has the actions and says who may decide. "
            "Add --app, as in --app shopping or --app file.py:object, or set ARGI_APP."
        )
    app = load_app(spec, store)
    with _opened(app, store) as executor, redirect_stdout(sys.stderr):
        # With no owner of its own, the command reaches any run, and the run goes on as its owner.
        result = call(executor, ActionContext(app.context))
    if as_json or result.status is not RunStatus.REFUSED:
        _report(result, spec, store, as_json)
    if result.status in (RunStatus.REFUSED, RunStatus.FAILED, RunStatus.IN_DOUBT) or result.not_undone:
        raise ArgiError(f"{result.status}: {result.error}")


def _only_approval(run: ExecutionResult) -> str:
    """The run's one approval. With several, a repeated command could decide one that nobody has seen."""
    every = [*run.decisions, *run.approvals]
    if len(every) == 1:
        return every[0].id
    if not run.approvals:
        raise NotFound(f"The run {run.run_id} waits for no approval. It is {run.status}.")
    waiting = "; ".join(f"{each.id} for {call_of(each)}" for each in run.approvals)
    raise UsageError(f"This run has had several approvals, so give one's id after the run's: {waiting}.")


def _json(option: str, given: str | None) -> Any:
    try:
        return None if given is None else DECODER.decode(given)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{option} is not JSON ({error}). Put text in double quotes.") from None


def _actions_of(run: ExecutionResult) -> str:
    return ", ".join(dict.fromkeys(step.action for step in run.steps))


def _report(run: ExecutionResult, spec: str | None, store: str, as_json: bool) -> None:
    if as_json:
        print(run.to_json())
        return
    screen = Screen()
    owner = f" for {run.owner}" if run.owner else ""
    screen.show(
        text(f"Run {run.run_id}{owner}, started {reports.moment(run.created_at)}: {run.status}", "bold")
    )
    reports.show_steps(screen, run.steps)
    for past in run.decisions:
        who = f" by {past.by}" if past.by else ""
        when = f" at {reports.moment(past.decided_at)}" if past.decided_at else ""
        screen.show(text(f"{past.status.capitalize()}{who}{when}: {past.step_id}. {call_of(past)}", "dim"))
    for approval in run.approvals:
        reports.show_approval(screen, approval)
    reports.show_next_commands(screen, run, spec, store)
