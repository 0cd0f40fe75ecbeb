import json
import subprocess
import sys

import pytest

FORMS = """
from argi_actions import Planner, ToolRegistry, action
from argi_actions.conversation import App
from argi_actions.testing import ScriptedClient

print("loading")

class Desk:
    @action
    def ring(self, times: int): ...

@action
def ring(times: int): ...

desk = Desk()
listed = [ring]
classes = [Desk]
tools = ToolRegistry([desk])
whole = App([desk])
own = Planner(ScriptedClient([]), [ring])

def make():
    return whole

def needy(path):
    return whole
"""
RING = "from argi_actions import Planner, action\n@action\ndef ring(times: int): ...\n"
DESK = "from argi_actions import action\nclass Desk:\n    @action\n    def ring(self): ...\n"


def names(done):
    assert done.code == 0, done.err
    return [tool["name"] for tool in json.loads(done.out)]


@pytest.mark.parametrize("where", ["forms", "forms.py", "./forms.py"])
@pytest.mark.parametrize(
    "name", ["Desk", "ring", "desk", "desk.ring", "listed", "classes", "tools", "whole", "own", "make"]
)
def test_every_kind_of_object_loads(argi, write, where, name):
    write("forms.py", FORMS)
    assert names(argi("actions", f"{where}:{name}", "--json")) == ["ring"]


@pytest.mark.parametrize(
    "source",
    [
        RING,
        RING + "both = [ring]\nalias = ring",
        RING + "app = object()",
        DESK,
        DESK + "desk = Desk()",
        DESK + "class Front(Desk): ...",
        DESK + "def create_app():\n    return Desk()",
        RING + "if __name__ == '__main__':\n    raise SystemExit('ran as a script')",
    ],
)
def test_a_bare_file_gives_each_of_its_actions_once(argi, write, source):
    write("mine.py", source)
    assert names(argi("actions", "mine.py", "--json")) == ["ring"]


def test_a_file_imports_its_neighbours_and_shadows_no_module(argi, write):
    write("sub/neighbour.py", RING)
    write("sub/json.py", "from neighbour import ring")
    assert names(argi("actions", "sub/json.py", "--json")) == ["ring"]
    assert sys.modules["json"] is json


def test_a_module_named_like_a_scenario_is_the_users_own(argi, write):
    write("shopping.py", RING)
    assert names(argi("actions", "shopping:ring", "--json")) == ["ring"]


def test_a_file_in_a_package_may_import_relatively(argi, write):
    write("pack/__init__.py", "")
    write("pack/bell.py", RING)
    write("pack/main.py", "from .bell import ring")
    assert names(argi("actions", "pack/main.py", "--json")) == ["ring"]


@pytest.mark.parametrize(
    ("spec", "source", "told"),
    [
        ("shoping", "", "shopping"),
        ("", "", "Give a scenario"),
        ("no.such:thing", "", "no scenario or module 'no.such'"),
        ("gone.py:app", "", "There is no file"),
        ("mine.py", "x = 1", "Mark its functions with @action"),
        ("mine.py:x", "x = 1", "Mark its functions with @action"),
        ("mine.py:rign", RING, "with actions are: ring"),
        ("mine", "import not_installed_here", "imports 'not_installed_here', which is not installed"),
        ("mine.py", "x = 1\n1 / 0", "(mine.py, line 2)"),
        ("mine.py", "import json\njson.loads('{')", "(mine.py, line 2)"),
        ("mine.py", "def (", "SyntaxError"),
        ("mine.py", "raise SystemExit(0)", "SystemExit"),
        ("mine.py:needy", FORMS.replace('print("loading")', ""), "needy() needs 'path'"),
        (
            "mine.py",
            "raise OSError('postgresql://ann:hunter2@db/x \\x1b[2J')",
            "postgresql://***@db/x \\x1b[2J",
        ),
    ],
)
def test_a_wrong_app_gives_one_line_with_the_fix(argi, write, spec, source, told):
    write("mine.py", source)
    done = argi("actions", spec)
    assert (done.code, done.out, done.err.count("\n")) == (2, "", 1)
    assert told in done.err


def test_the_traceback_is_there_when_asked_for(argi, write, monkeypatch):
    write("mine.py", "1 / 0")
    monkeypatch.setenv("ARGI_DEBUG", "1")
    with pytest.raises(ValueError, match="ZeroDivisionError") as raised:
        argi("actions", "mine.py")
    assert isinstance(raised.value.__cause__, ZeroDivisionError)


def test_help_lists_the_commands_and_imports_none_of_them():
    code = (
        "import atexit, sys; from argi_actions.cli import main;"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main(['--help'])"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, encoding="utf-8", check=True)
    assert {"plan", "chat", "actions", "runs"} <= set(done.stdout.split())
    assert not {"numpy", "openai", "argi_actions.cli._chat", "argi_actions.cli._runs"} & set(
        done.stderr.split()
    )
