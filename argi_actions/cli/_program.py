"""The list of commands, and how a failure reaches the terminal."""

import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from argi_actions._text import printable
from argi_actions.errors import ArgiError, UsageError, scrub

# To add a command, add its line here and a module `argi_actions.cli.NAME`, which is imported only when
# it is run. The module's `command` is a function, or a `typer.Typer` if it has commands of its own.
_COMMANDS = {
    "plan": "Show the plan for one request. Nothing is run.",
    "chat": "Talk to an app: see each plan, answer its questions, and run it.",
    "actions": "List what an app can do.",
    "runs": "Find and export stored runs, and decide those that wait.",
    "reencrypt": "Encrypt a store's records with the first key in ARGI_KEYS.",
    "eval": "Score models on an app's cases. No action is run.",
    "mcp": "Serve an app's actions to MCP clients.",
    "worker": "Start the runs that are due, resume those that stalled, and deliver notices.",
    "a2a": "Serve an app to other agents, over A2A.",
    "studio": "Open a local web page to see plans, run them, and decide approvals.",
}
_DEBUG_HINT = "Set ARGI_DEBUG=1 to see the traceback."


def main(arguments: Sequence[str] | None = None) -> None:
    """Run `argi`, and exit: with 0, with 1 if the work failed, or with 2 if the command was wrong."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper) and stream.errors != "replace":
            # A stray byte in, or a sign that this terminal lacks, must not end a conversation.
            stream.reconfigure(errors="replace")
    log = logging.getLogger("argi_actions")
    log.addHandler(handler := _BriefLog(logging.WARNING))
    try:
        _program(arguments[0] if arguments else "")(arguments, prog_name="argi")
    except Exception as error:
        if os.environ.get("ARGI_DEBUG"):
            raise
        print(f"argi: {one_line(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        log.removeHandler(handler)


class _BriefLog(logging.Handler):
    """The library logs an action's crash with its traceback. This keeps the first line and the last."""

    def emit(self, record: logging.LogRecord) -> None:
        lines = record.getMessage().splitlines()
        if len(lines) > 2 and not os.environ.get("ARGI_DEBUG"):
            lines = [f"{lines[0]} {lines[-1]} ({_DEBUG_HINT})"]
        print(*(f"argi: {printable(line)}" for line in lines), sep="\n", file=sys.stderr)


def one_line(error: Exception) -> str:
    """An error's text, safe to show."""
    text = str(error)
    if not isinstance(error, ArgiError):
        text = f"{type(error).__name__}: {text.rstrip('.')}. {_DEBUG_HINT}"
    return printable(scrub(" ".join(text.split()), os.environ.get("ARGI_API_KEY")))


def _program(chosen: str) -> typer.Typer:
    program = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    program.callback()(_root)
    for name, summary in _COMMANDS.items():
        if name != chosen:
            program.command(name, help=summary)(lambda: None)
            continue
        command = importlib.import_module(f"argi_actions.cli._{name}").command
        if isinstance(command, typer.Typer):
            program.add_typer(command, name=name)
        else:
            program.command(name)(command)
    return program


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"argi-actions {version('argi-actions')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Real actions from natural language. Try: argi chat shopping"""
