"""What a program can see of the installed package, as data that two releases can be compared by."""

import contextlib
import dataclasses
import enum
import inspect
import io
import os
import re
from unittest import mock

from starlette.testclient import TestClient

from argi_actions import Planner
from argi_actions.cli import main
from argi_actions.conversation import ConversationManager
from argi_actions.studio import Studio, User
from argi_actions.testing import ScriptedClient
from tests.released.shop import REFUND, SHIP, TAG, Shop, step, steps


def parameters(function):
    """Each as its name, its kind and its default, which is None if it has none and "..." if it is not plain."""
    found = []
    for each in inspect.signature(function).parameters.values():
        default = each.default.value if isinstance(each.default, enum.Enum) else each.default
        shown = repr(default) if isinstance(default, bool | int | float | str | tuple | None) else "..."
        if each.name not in ("self", "cls") and not each.name.startswith("_"):
            found.append([each.name, each.kind.name, None if default is each.empty else shown])
    return found


def attributes(kind):
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    return {name for name in (*dir(kind), *fields) if not name.startswith("_")}


def command_help(command):
    """The subcommands, positional arguments, flags and environment variables that `--help` lists."""
    with (
        mock.patch.dict(os.environ, COLUMNS="300"),
        contextlib.redirect_stdout(io.StringIO()) as printed,
        contextlib.suppress(SystemExit),
    ):
        main([*command.split(), "--help"])
    text = re.sub(r"\x1b\[[\d;]*m", "", printed.getvalue())
    usage = re.search(r"\[OPTIONS\](.*)", text)
    return {
        "commands": re.findall(r"^│ ([a-z][\w-]*)", text.partition("─ Commands ─")[2], re.MULTILINE),
        "arguments": usage[1].split() if usage else None,
        "flags": sorted(set(re.findall(r"(?<![\w-])--?[a-z][\w-]*|\bARGI_\w+", text))),
    }


def key_paths(data, path=""):
    """Where some JSON has keys. Generated ids are left out."""
    if isinstance(data, list):
        return {found for item in data for found in key_paths(item, f"{path}[]")}
    if not isinstance(data, dict):
        return set()
    named = [(f"{path}.{re.sub(r'.*[0-9a-f]{12}.*', 'ID', key)}", value) for key, value in data.items()]
    return {found for name, value in named for found in (name, *key_paths(value, name))}


def studio_replies():
    """Use every route of the studio, and give each reply's status and keys."""
    model = ScriptedClient([steps(step("reserve"), REFUND, SHIP), steps(REFUND), steps(TAG)])
    manager = ConversationManager(Planner(model, [Shop(faulty=["ship"])]))
    user, replies = User("ann", owner="ann", reviewer=True, developer=True), {}

    with TestClient(Studio(manager, authenticate=lambda request: user)) as client:

        def ask(verb, route, body=None, **ids):
            reply = client.request(verb, route.format(**ids), json=body)
            data = reply.json() if reply.headers["content-type"] == "application/json" else None
            replies.setdefault(
                f"{verb} {route}", {"status": reply.status_code, "keys": sorted(key_paths(data))}
            )
            return data

        def post(name, **body):
            return ask("POST", f"/api/sessions/s/{name}", body)

        def command(run, name, **body):
            return ask("POST", f"/api/runs/{{run}}/{name}", {"session_id": "s", **body}, run=run["run_id"])

        plan_id = post("messages", text="a seat, 19.90 back, and ship to Köln", turn_id="t1")["plan"]["id"]
        ask("GET", "/api/sessions/s/prompts/{plan}", plan=plan_id)
        plan_id = post("answers", plan_id=plan_id, values={"seat": "A1"}, drop=[])["plan"]["id"]
        run = post("execute", plan_id=plan_id)
        for route in (
            "/",
            "/api/app",
            "/api/sessions",
            "/api/sessions/s",
            "/api/runs?limit=5",
            "/api/runs/{run}",
        ):
            ask("GET", route, run=run["run_id"])
        command(run, "approve", approval_id=run["approvals"][0]["id"], args={"amount": "19.90"})
        command(run, "resume")
        command(run, "resolve", step_id="s3", outcome="failed")
        command(run, "undo")
        run = post("execute", plan_id=post("messages", text="19.90 back")["plan"]["id"])
        run = command(run, "reapprove")
        command(run, "reject", approval_id=run["approvals"][0]["id"], reason="No.")
        command(run, "cancel")
        post("messages", text="mark me vip")
        post("cancel")
        ask("DELETE", "/api/sessions/s")
        ask("GET", "/api/runs/{run}/events", run=run["run_id"])
        ask("GET", "/api/runs/{run}/files/none", run=run["run_id"])
    return replies
