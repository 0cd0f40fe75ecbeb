"""`argi studio`."""

import os
import re
import secrets
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from argi_actions.cli._display import Screen
from argi_actions.cli._loading import load_app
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
from argi_actions.errors import UsageError, needs_extra

_LOOPBACK, _USUAL_PORT = "127.0.0.1", 8321


def command(
    spec: AppArgument,
    model: ModelOption = None,
    base_url: BaseUrlOption = None,
    store: StoreOption = MEMORY,
    owner: OwnerOption = None,
    tenant: TenantOption = None,
    ask_inferred: AskInferredOption = False,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="0 takes any free one.", show_default=str(_USUAL_PORT)),
    ] = None,
    files: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FOLDER", help="Where actions write the files to show.", show_default="argi-output"
        ),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Open a local web page to see plans, run them, and decide approvals."""
    with needs_extra("studio"):
        from argi_actions.studio import User
        from argi_actions.studio._standalone import Standalone

    token, app = _token(), load_app(spec, store, base_url=base_url)
    user = User(
        owner or user_name(),
        owner=owner,
        context=caller_context(app, owner, tenant),
        reviewer=not owner,
        developer=True,
    )
    with _listen(port) as listener, open_executor(app, store) as (executor, sessions):
        manager = app.manager(
            chosen_model(app, model), sessions, executor=executor, **planner_options(ask_inferred)
        )
        link = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/?token={token}"

        def greet() -> None:
            screen = Screen()
            screen.say(f"The studio for {app.name} is at {link}", "bold")
            if store.startswith(MEMORY):
                screen.say(
                    "Its sessions and runs end with it. To keep them, add: --store sqlite:///argi.db", "dim"
                )
            screen.say("Ctrl-C stops it.", "dim")
            if browser and sys.stdout.isatty() and _has_desktop():
                threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()

        options = {"name": app.name, "examples": app.examples, "files": files or "argi-output"}
        with suppress(KeyboardInterrupt):
            Standalone(manager, user, token, **options).serve(listener, greet)


def _token() -> str:
    token = os.environ.get("ARGI_STUDIO_TOKEN") or secrets.token_urlsafe(24)
    if not re.fullmatch(r"[\w-]{16,}", token, re.ASCII):
        raise UsageError(
            "ARGI_STUDIO_TOKEN needs 16 or more letters, digits, - or _. Unset it for a random one."
        )
    return token


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((_LOOPBACK, _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise UsageError(
            f"Port {port} cannot be used: {os.strerror(error.errno or 0)}. Give another --port."
        ) from None


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
