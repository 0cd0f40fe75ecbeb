"""`argi plan`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from argi_actions.chat import File
from argi_actions.cli._display import Screen
from argi_actions.cli._loading import load_app
from argi_actions.cli._locale_options import LocaleOption, TimezoneOption, localised
from argi_actions.cli._options import (
    AppArgument,
    AskInferredOption,
    BaseUrlOption,
    JsonOption,
    ModelOption,
    OwnerOption,
    TenantOption,
    chosen_model,
    context_of,
    planner_options,
)
from argi_actions.errors import ArgiError


def command(
    spec: AppArgument,
    request: Annotated[list[str], typer.Argument(metavar="REQUEST", help="What to do, or - to read it.")],
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    owner: OwnerOption = None,
    tenant: TenantOption = None,
    locale: LocaleOption = None,
    timezone: TimezoneOption = None,
    ask_inferred: AskInferredOption = False,
    as_json: JsonOption = False,
    files: Annotated[
        list[Path] | None,
        typer.Option(
            "--file", exists=True, dir_okay=False, help="A picture or PDF for the model. Repeat it for more."
        ),
    ] = None,
) -> None:
    """Show the plan for one request. Nothing is run."""
    app = load_app(spec, base_url=base_url)
    words = sys.stdin.read() if request == ["-"] else " ".join(request)
    attached = [File.read(path) for path in files or ()]
    with redirect_stdout(sys.stderr):
        planner = app.planner(chosen_model(app, model), **planner_options(ask_inferred))
        plan = planner.plan(
            words, files=attached, context=localised(context_of(app, owner, tenant), locale, timezone)
        )
    failed = plan.errors and not plan.no_action
    if as_json:
        print(plan.to_json())
    elif plan.is_answer:
        Screen().say(plan.message)
    elif not failed or plan.errors[0].code not in ("model_failed", "file_unread"):
        screen = Screen()
        screen.show(plan)
        if plan.message and all(plan.message != error.message for error in plan.errors):
            screen.say(plan.message)
    if failed:
        raise ArgiError(f"No plan. {plan.errors[0].message}")
