"""`argi a2a`."""

import os
import secrets
import socket
from typing import Annotated, Any

import typer

from argi_actions.cli._loading import load_app
from argi_actions.cli._options import (
    MEMORY,
    AppArgument,
    ModelOption,
    OwnerOption,
    StoreOption,
    TenantOption,
    caller_context,
    chosen_model,
    open_executor,
)
from argi_actions.errors import UsageError, needs_extra
from argi_actions.tools import ActionContext


def command(
    spec: AppArgument,
    model: ModelOption = None,
    store: StoreOption = MEMORY,
    owner: OwnerOption = None,
    tenant: TenantOption = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8322,
) -> None:
    """Serve an app to other agents on this machine, over A2A. Callers send the token in ARGI_A2A_TOKEN."""
    with needs_extra("a2a"):
        import uvicorn

        from argi_actions.conversation.a2a import a2a_app

    app, chosen = load_app(spec, store), os.environ.get("ARGI_A2A_TOKEN")
    token, context = chosen or secrets.token_urlsafe(24), caller_context(app, owner, tenant)

    def authenticate(request: Any) -> ActionContext | None:
        given = request.headers.get("authorization", "")
        return context if secrets.compare_digest(given.encode(), f"Bearer {token}".encode()) else None

    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UsageError(
            f"Port {port} cannot be used ({os.strerror(error.errno or 0)}). Choose another with --port."
        ) from None
    with listener, open_executor(app, store) as (executor, sessions):
        manager = app.manager(chosen_model(app, model), sessions, executor=executor)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        about = " ".join([f"The {app.name} app.", *(f"Try: {example}" for example in app.examples[:1])])
        served = a2a_app(manager, url=url, name=app.name, description=about, authenticate=authenticate)
        print(f"Serving over A2A at {url}")
        print(f"Callers send the header Authorization: Bearer {'$ARGI_A2A_TOKEN' if chosen else token}")
        if store.startswith(MEMORY):
            print("For approvals, add --store sqlite:///argi.db, and decide them with argi runs.")
        print("Ctrl-C stops it.", flush=True)
        uvicorn.Server(uvicorn.Config(served, log_level="warning")).run([listener])
