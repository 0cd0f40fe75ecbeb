"""The options that commands share, and the model, context and executor that they stand for."""

import asyncio
import getpass
import inspect
import logging
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from argi_actions._sync import call_app, run_sync
from argi_actions.chat import open_model
from argi_actions.cli._keys import open_records
from argi_actions.cli._temporal_url import is_temporal, temporal_options
from argi_actions.conversation import App
from argi_actions.errors import UsageError
from argi_actions.execution import Cap, Executor
from argi_actions.planning._planner import Model
from argi_actions.storage import Store
from argi_actions.tools._context import ActionContext, as_context

if TYPE_CHECKING:
    from argi_actions.execution.temporal import TemporalExecutor

logger = logging.getLogger("argi_actions")

MEMORY = "memory://"
_SECONDS_FOR_NOTICES = 5
APP_HELP = "A scenario's name (such as shopping), module:object, file.py:object or an OpenAPI file."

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
TenantOption = Annotated[
    str | None, typer.Option("--tenant", help="Work within this tenant, and see nothing of any other.")
]
AskInferredOption = Annotated[
    bool, typer.Option("--ask-inferred", help="Ask about each value of a write that you did not give.")
]
BaseUrlOption = Annotated[
    str | None, typer.Option("--base-url", metavar="URL", help="Where the API is, if APP is an OpenAPI file.")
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


def context_of(app: App, owner: str | None, tenant: str | None = None) -> ActionContext:
    """The app's context, as `--owner` and in `--tenant` if those are given."""
    own = as_context(app.context)
    own = own if tenant is None else own.replace(tenant=tenant)
    if owner is None:
        return own
    if app.context_for is None:
        return own.replace(owner=owner)
    takes_tenant = own.tenant and "tenant" in list(inspect.signature(app.context_for).parameters)[1:]
    extra = {"tenant": own.tenant} if takes_tenant else {}
    built = as_context(run_sync(call_app(app.context_for, owner, **extra)))
    return own.replace(
        built,
        owner=owner,
        tenant=own.tenant or built.tenant,
        locale=built.locale or own.locale,
        timezone=built.timezone or own.timezone,
    )


def caller_context(app: App, owner: str | None, tenant: str | None) -> ActionContext:
    """The context of a command that starts runs. It warns if the app's caps would refuse such a caller."""
    context = context_of(app, owner, tenant)
    given = app.executor_options.get("caps")
    caps = given if isinstance(given, Collection) else [given]  # Reading an iterator would empty it.
    counted_by = {cap.by for cap in caps if isinstance(cap, Cap) and cap.per != "run"}
    for by, name in (("owner", context.owner), ("tenant", context.tenant)):
        if by in counted_by and name is None:
            logger.warning(
                "A cap of this app counts by %s, so its calls are refused without --%s NAME.", by, by
            )
    return context


def operator_context(app: App, tenant: str | None) -> ActionContext:
    """With no owner of its own, a command reaches any run of the tenant, and the run goes on as its owner."""
    return context_of(app, None, tenant).replace(owner=None)


def user_name() -> str:
    """Who is at the keyboard, for the record of a decision."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run as a user who has no name.
        return "argi"


@contextmanager
def open_executor(app: App, url: str) -> Iterator[tuple[Executor, Store]]:
    """The executor for a `--store` URL, and the store that keeps its sessions."""
    with open_records(url) as store:
        if is_temporal(url):
            yield temporal_executor(app, url, store), store
            return
        executor = app.executor(store)
        yield executor, store
        if executor._notifier:  # It needs the store. What it does not deliver now is left for a worker.
            with suppress(TimeoutError):
                run_sync(asyncio.wait_for(executor._notifier.finish(), _SECONDS_FOR_NOTICES))


def temporal_executor(app: App, url: str, store: Store | None = None) -> "TemporalExecutor":
    """No context is sent to workers, so they build it from the app as a command does."""
    from argi_actions.execution.temporal import TemporalExecutor

    settings = app._executor_settings(context_for=lambda owner, tenant=None: context_of(app, owner, tenant))
    return TemporalExecutor(app.actions, store=store, **{**settings, **temporal_options(url)})
