"""The options that commands share, and the model, context and executor that they stand for."""

import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from argi_actions._sync import call_app, run_sync
from argi_actions.chat import open_model
from argi_actions.cli._temporal_url import is_temporal, records_url, temporal_options
from argi_actions.conversation import App
from argi_actions.errors import UsageError
from argi_actions.execution import Executor
from argi_actions.planning._planner import Model
from argi_actions.storage import Store, open_store
from argi_actions.tools._context import ActionContext, as_context

if TYPE_CHECKING:
    from argi_actions.execution.temporal import TemporalExecutor

MEMORY = "memory://"
APP_HELP = "A scenario's name (such as shopping), module:object or file.py:object."

AppArgument = Annotated[str, typer.Argument(metavar="APP", help=APP_HELP, show_default=False)]
ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model",
        "-m",
        envvar="ARGI_MODEL",
        help="Such as openai:gpt-5 or ollama:qwen3. ARGI_BASE_URL and ARGI_API_KEY go with it.",
        show_default="local",
    ),
]
StoreOption = Annotated[
    str,
    typer.Option(
        "--store",
        envvar="ARGI_STORE",
        metavar="URL",
        help="Where sessions and runs are kept: memory://, sqlite:///file.db, postgresql://... or temporal://...",
    ),
]
OwnerOption = Annotated[
    str | None, typer.Option("--owner", help="The user whose sessions and runs these are.")
]
AskInferredOption = Annotated[
    bool, typer.Option("--ask-inferred", help="Ask about each value of a write that you did not give.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def chosen_model(app: App, model: str | None) -> Model:
    """The model for `--model`. Without the option: the app's own, if it has one, or the embedded one."""
    chosen = model or app.model or "local"
    if not isinstance(chosen, str):
        return chosen
    try:
        opened: Model = open_model(
            chosen, base_url=os.environ.get("ARGI_BASE_URL"), api_key=os.environ.get("ARGI_API_KEY")
        )
    except UsageError as error:
        raise UsageError(str(error).replace("pass api_key=", "ARGI_API_KEY")) from error
    return opened


def planner_options(ask_inferred: bool) -> dict[str, Any]:
    """A flag that is not given leaves the app's own setting as it is."""
    return {"ask_inferred": True} if ask_inferred else {}


def context_of(app: App, owner: str | None) -> ActionContext:
    """The app's context, as `--owner` if that is given."""
    if owner is None:
        return as_context(app.context)
    values = run_sync(call_app(app.context_for, owner)) if app.context_for else app.context
    return ActionContext(values, owner=owner)


def user_name() -> str:
    """Who is at the keyboard, for the record of a decision."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user who has no name.
        return "argi"


@contextmanager
def open_executor(app: App, url: str) -> Iterator[tuple[Executor, Store]]:
    """The executor for a `--store` URL, and the store that keeps its sessions."""
    with open_store(records_url(url)) as store:
        yield temporal_executor(app, url, store) if is_temporal(url) else app.executor(store), store


def temporal_executor(app: App, url: str, store: Store | None = None) -> "TemporalExecutor":
    """No context is sent to workers, so they build it from the app as a command does."""
    from argi_actions.execution.temporal import TemporalExecutor

    settings = app._executor_settings(context_for=lambda owner: context_of(app, owner))
    return TemporalExecutor(app.actions, store=store, **{**settings, **temporal_options(url)})
