import io
import sys
import textwrap
from typing import NamedTuple

import pytest

from argi_actions import UsageError
from argi_actions.chat import open_model
from argi_actions.cli import main
from argi_actions.testing import ProviderServer
from tests.services import missing

BANK = '''
from pathlib import Path
from argi_actions import ActionFailed, action

LEDGER = Path("ledger.txt")

def note(line):
    with LEDGER.open("a", encoding="utf-8") as ledger:
        print(line, file=ledger)

def fee():
    return {"fee": Path("fee.txt").read_text() if Path("fee.txt").exists() else "0.25"}

@action(undo=lambda text: note(f"unnoted {text}"))
def add_note(text: str) -> str:
    """Add a note."""
    note(f"noted {text}")
    return text

@action(approval=True, quote=fee, undo=lambda amount: note(f"refunded {amount}"))
def pay(amount: int) -> dict:
    """Pay an amount."""
    note(f"paid {amount}")
    return {"paid": amount}

@action(read_only=True)
def echo(value: object):
    """Give a value back."""
    return value

@action
def crash(politely: bool = False):
    """Fail."""
    raise ActionFailed("The till is shut.") if politely else KeyError("till")

@action(timeout=0.01)
async def wire():
    """Send money, and never hear back."""
    import asyncio
    await asyncio.Event().wait()
'''


class Done(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty current folder, no settings, and no module left over from another test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in ("MODEL", "BASE_URL", "API_KEY", "STORE", "APP", "DEBUG", "KEYS"):
        monkeypatch.delenv(f"ARGI_{name}", raising=False)
    for name in ("FORCE_COLOR", "COLUMNS", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    yield tmp_path
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__") if hasattr(module, "__dict__") else "").startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def write(folder):
    def write(name, source):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(textwrap.dedent(source), encoding="utf-8")

    return write


@pytest.fixture
def argi(capsys, monkeypatch):
    """Runs the command in this process, with `typed` as the lines of its input."""

    def run(*arguments, typed=()):
        monkeypatch.setattr(sys, "stdin", io.StringIO("".join(f"{line}\n" for line in typed)))
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        return Done(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def local():
    try:
        open_model("local")
    except UsageError as error:
        missing(str(error))


@pytest.fixture
def provider(monkeypatch):
    """A model on loopback, which the environment points the command to."""
    with ProviderServer() as server:
        monkeypatch.setenv("ARGI_MODEL", "openai:test")
        monkeypatch.setenv("ARGI_BASE_URL", server.base_url)
        monkeypatch.setenv("ARGI_API_KEY", "key-for-the-test")
        yield server


@pytest.fixture
def ledger(write, folder):
    """Writes the app bank.py, and gives a function for the effects that it has had."""
    write("bank.py", BANK)
    path = folder / "ledger.txt"
    return lambda: path.read_text(encoding="utf-8").splitlines() if path.exists() else []


@pytest.fixture
def propose(provider):
    """Queues the model's next plan, given as pairs of action and arguments."""

    def propose(*steps, **more):
        provider.add({"steps": [{"action": name, "args": args} for name, args in steps], **more})

    return propose
