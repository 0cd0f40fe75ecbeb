"""`argi runs`."""

import io
import json
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from enum import StrEnum
from typing import Annotated, Any

import typer

from argi_actions._json import DECODER
from argi_actions.cli import _reports as reports
from argi_actions.cli._display import Screen, table, text
from argi_actions.cli._export import write_csv, write_json_lines
from argi_actions.cli._keys import require_existing
from argi_actions.cli._loading import load_app
from argi_actions.cli._options import (
    APP_HELP,
    JsonOption,
    OwnerOption,
    StoreOption,
    TenantOption,
    open_executor,
    operator_context,
    user_name,
)
from argi_actions.cli._run_filters import Action, Since, Statuses, Until, Words, filters_of
from argi_actions.cli._run_ids import find_run, require_full_id
from argi_actions.cli._runs_prune import prune
from argi_actions.conversation import App
from argi_actions.errors import ArgiError, NotFound, UsageError
from argi_actions.execution import ExecutionResult, Executor, RunStatus
from argi_actions.execution._wording import call_of
from argi_actions.tools import ActionContext

logger = logging.getLogger("argi_actions")

command = typer.Typer(no_args_is_help=True, help="Find and export stored runs, and decide those that wait.")

Run = Annotated[str, typer.Argument(metavar="RUN", help="The run's id.")]
ApprovalId = Annotated[
    str | None, typer.Argument(metavar="APPROVAL", help="Its id, if the run has had more than one.")
]
AppOption = Annotated[str | None, typer.Option("--app", envvar="ARGI_APP", metavar="APP", help=APP_HELP)]
By = Annotated[str | None, typer.Option("--by", help="Who decides.", show_default="your login name")]
Role = Annotated[str | None, typer.Option("--role", help="In place of an id: the one approval of this role.")]
# Taken and ignored, so that one set of options serves every command of the group.
IgnoredApp = Annotated[str | None, typer.Option("--app", hidden=True)]


class Outcome(StrEnum):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    RETRY = "retry"


class Format(StrEnum):
    JSONL = "jsonl"
    CSV = "csv"


@command.command("list")
def list_runs(
    store: StoreOption = "",
    status: Statuses = None,
    owner: OwnerOption = None,
    tenant: TenantOption = None,
    action: Action = None,
    words: Words = None,
    since: Since = None,
    until: Until = None,
    limit: Annotated[int, typer.Option(min=1)] = 50,
    after: Annotated[str | None, typer.Option(help="The last run of the page before.")] = None,
    as_json: JsonOption = False,
    app: IgnoredApp = None,
) -> None:
    """List the runs that match every filter, the newest first. It needs no app."""
    filters = filters_of(status, owner, tenant, action, words, since, until)
    with _opened(App([]), store) as executor:
        runs = executor.runs(**filters, limit=limit, after=after)
    if as_json:
        print(json.dumps([run.to_dict() for run in runs]))
        return
    screen = Screen()
    if not runs:
        screen.say("No runs.")
        return
    columns: dict[str, list[str | None]] = {
        "run": [run.run_id for run in runs],
        "status": [run.status.value for run in runs],
        "tenant": [run.tenant for run in runs],
        "owner": [run.owner for run in runs],
        "started (UTC)": [reports.moment(run.created_at)[:16] for run in runs],
        "actions": [_actions_of(run) for run in runs],
    }
    if not any(columns["tenant"]):
        del columns["tenant"]
    drawn = table(list(columns), list(zip(*columns.values(), strict=True)))
    drawn.columns[0].no_wrap = drawn.columns[1].no_wrap = True
    screen.show(drawn)
    if len(runs) == limit:
        screen.say(f"For the next page, add: --after {runs[-1].run_id}", "dim")


@command.command()
def export(
    store: StoreOption = "",
    form: Annotated[
        Format, typer.Option("--format", help="JSON lines, or CSV for a spreadsheet.")
    ] = Format.JSONL,
    status: Statuses = None,
    owner: OwnerOption = None,
    tenant: TenantOption = None,
    action: Action = None,
    words: Words = None,
    since: Since = None,
    until: Until = None,
    app: IgnoredApp = None,
) -> None:
    """Print the history of every run that matches, with a line for each thing that happened."""
    filters = filters_of(status, owner, tenant, action, words, since, until)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")

    def pages(executor: Executor) -> Iterator[ExecutionResult]:
        after = None
        while page := executor.runs(**filters, after=after):
            yield from page
            after = page[-1].run_id

    with _opened(App([]), store) as executor:
        (write_csv if form is Format.CSV else write_json_lines)(pages(executor), sys.stdout)


@command.command()
def show(
    run: Run,
    store: StoreOption = "",
    app: AppOption = None,
    tenant: TenantOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show a run's steps, results and approvals. With --app, it marks approvals whose action has changed."""
    try:
        loaded = load_app(app, store) if app else App([])
    except UsageError as error:
        logger.warning("%s The run is shown without its app.", error)
        loaded = App([])
    with _opened(loaded, store) as executor:
        _report(find_run(executor, run, tenant), app, store, as_json)


@command.command()
def history(
    run: Run,
    store: StoreOption = "",
    tenant: TenantOption = None,
    as_json: JsonOption = False,
    app: IgnoredApp = None,
) -> None:
    """Show who did what to a run, and when. It needs no app."""
    with _opened(App([]), store) as executor:
        entries = find_run(executor, run, tenant).history
    if as_json:
        print(json.dumps([entry.to_dict() for entry in entries]))
    else:
        reports.show_history(Screen(), entries)


@command.command()
def approve(
    run: Run,
    approvals: Annotated[
        list[str] | None,
        typer.Argument(metavar="APPROVAL", help="Its id, if the run has had more than one. Or several ids."),
    ] = None,
    app: AppOption = None,
    store: StoreOption = "",
    by: By = None,
    args: Annotated[str | None, typer.Option(help='Arguments to change, as JSON: {"amount": 30}')] = None,
    role: Role = None,
    tenant: TenantOption = None,
    as_json: JsonOption = False,
) -> None:
    """Approve a step, or several as one decision, and go on with the run."""
    _require_id_or_role(approvals, role)
    changes = _json("--args", args)
    if args is not None and len(approvals or ()) > 1:
        raise UsageError("--args changes one call. Approve that one by itself, and then the others.")

    def decide(executor: Executor, context: ActionContext) -> ExecutionResult:
        chosen = approvals or [_only_approval(executor.get(run, context=context), role)]
        if len(chosen) > 1:
            return executor.approve_all(run, chosen, by=by or user_name(), context=context)
        return executor.approve(run, chosen[0], by=by or user_name(), args=changes, context=context)

    _act(decide, run, app, store, tenant, as_json)


@command.command()
def reject(
    run: Run,
    approval: ApprovalId = None,
    app: AppOption = None,
    store: StoreOption = "",
    by: By = None,
    reason: str | None = None,
    role: Role = None,
    tenant: TenantOption = None,
    as_json: JsonOption = False,
) -> None:
    """Reject a step, which ends the run."""
    _require_id_or_role(approval, role)

    def decide(executor: Executor, context: ActionContext) -> ExecutionResult:
        chosen = approval or _only_approval(executor.get(run, context=context), role)
        return executor.reject(run, chosen, by=by or user_name(), reason=reason, context=context)

    _act(decide, run, app, store, tenant, as_json)


command.command()(prune)


def _add_plain_command(name: str, summary: str) -> None:
    """A command that takes only a run and a person, as the executor's method of that name does."""

    @command.command(name, help=summary)
    def plain(
        run: Run,
        app: AppOption = None,
        store: StoreOption = "",
        by: By = None,
        tenant: TenantOption = None,
        as_json: JsonOption = False,
    ) -> None:
        def call(executor: Executor, context: ActionContext) -> ExecutionResult:
            result: ExecutionResult = getattr(executor, name)(run, by=by or user_name(), context=context)
            return result

        _act(call, run, app, store, tenant, as_json)


_add_plain_command("resume", "Go on with a run that is queued or waiting, or whose worker stopped.")
_add_plain_command("undo", "Take back a run's writes, the last first.")
_add_plain_command("cancel", "Start nothing more of a run.")


@command.command()
def reapprove(
    run: Run,
    app: AppOption = None,
    store: StoreOption = "",
    by: By = None,
    args: Annotated[
        str | None, typer.Option(help='Arguments that are now required, as JSON: {"s1": {"reason": "late"}}')
    ] = None,
    tenant: TenantOption = None,
    as_json: JsonOption = False,
) -> None:
    """Ask again for a run that expired, or whose actions have changed."""
    added = _json("--args", args)

    def ask(executor: Executor, context: ActionContext) -> ExecutionResult:
        return executor.reapprove(run, by=by or user_name(), args=added, context=context)

    _act(ask, run, app, store, tenant, as_json)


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
    tenant: TenantOption = None,
    as_json: JsonOption = False,
) -> None:
    """Settle a step that may or may not have taken effect, and go on."""
    found = {"outcome": outcome.value, "by": by or user_name(), "value": _json("--value", value)}
    _act(
        lambda executor, context: executor.resolve(run, step, attempt=attempt, context=context, **found),
        run,
        app,
        store,
        tenant,
        as_json,
    )


@contextmanager
def _opened(app: App, store: str) -> Iterator[Executor]:
    require_existing(store)
    with open_executor(app, store) as (executor, _):
        yield executor


def _act(
    call: Callable[[Executor, ActionContext], ExecutionResult],
    run: str,
    spec: str | None,
    store: str,
    tenant: str | None,
    as_json: bool,
) -> None:
    if not spec:
        raise UsageError(
            "Changing a run needs its app, which has the actions and says who may decide. "
            "Add --app, as in --app shopping or --app file.py:object, or set ARGI_APP."
        )
    app = load_app(spec, store)
    with _opened(app, store) as executor, redirect_stdout(sys.stderr):
        context = operator_context(app, tenant)
        try:
            result = call(executor, context)
        except NotFound:
            require_full_id(executor, run, context.tenant)
            raise
    if as_json or result.status is not RunStatus.REFUSED:
        _report(result, spec, store, as_json)
    if result.status in (RunStatus.REFUSED, RunStatus.FAILED, RunStatus.IN_DOUBT) or result.not_undone:
        raise ArgiError(f"{result.status}: {result.error}")


def _only_approval(run: ExecutionResult, role: str | None) -> str:
    """The one approval of the run, or of a role. With several, a repeat could decide one that nobody has seen."""
    every = [each for each in (*run.decisions, *run.approvals) if role in (None, each.role)]
    if len(every) == 1:
        return every[0].id
    if not run.approvals:
        raise NotFound(f"The run {run.run_id} waits for no approval. It is {run.status}.")
    waiting = "; ".join(
        f"{each.id} for {call_of(each)}" + (f" by {each.role}" if each.role else "") for each in run.approvals
    )
    if not every:
        raise NotFound(
            f"The run {run.run_id} has asked nothing of the role {role!r}. It waits for: {waiting}."
        )
    raise UsageError(f"This run has had several approvals, so give one's id after the run's: {waiting}.")


def _require_id_or_role(ids: object, role: str | None) -> None:
    if ids and role is not None:
        raise UsageError("Give an approval's id or --role, and not both.")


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
    owner += f" in {run.tenant}" if run.tenant else ""
    screen.show(
        text(f"Run {run.run_id}{owner}, started {reports.moment(run.created_at)}: {run.status}", "bold")
    )
    if run.not_before:
        screen.say(f"Scheduled for {reports.moment(run.not_before)}.")
    reports.show_steps(screen, run.steps)
    for past in run.decisions:
        who = f" by {past.by}" if past.by else ""
        when = f" at {reports.moment(past.decided_at)}" if past.decided_at else ""
        screen.show(text(f"{past.status.capitalize()}{who}{when}: {past.step_id}. {call_of(past)}", "dim"))
    for approval in run.approvals:
        reports.show_approval(screen, approval)
        if approval.id in run.outdated:
            screen.say("Its action has changed since, so it must be asked for again.", "yellow", 4)
    if len({approval.step_id for approval in run.approvals}) > 1:
        for name, total in run.totals.items():
            screen.show(text(f"In all, {name} comes to {total:f}.", "bold"))
    if run.error and run.status.unfinished and not any(step.error for step in run.steps):
        screen.show(text(run.error, "yellow"))
    reports.show_next_commands(screen, run, spec, store)
