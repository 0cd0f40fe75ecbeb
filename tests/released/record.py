"""Made the files in recorded/, from a checkout of the release. To add one, name only its part.

Run with the Python that has that checkout installed: python tests/released/record.py CHECKOUT [PART ...]
"""

import asyncio
import enum
import importlib
import inspect
import json
import multiprocessing
import pkgutil
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

# The package and the test helpers are the release's. Only tests.released is today's.
CHECKOUT = Path(sys.argv[1]).resolve()
sys.path[0] = str(CHECKOUT)
importlib.import_module("tests").__path__.append(str(Path(__file__).resolve().parent.parent))

from argi_actions import PlanExecutor  # noqa: E402
from argi_actions.execution.temporal import TemporalExecutor  # noqa: E402
from argi_actions.storage import open_store  # noqa: E402
from argi_actions.testing import RecordedClient, ScriptedClient  # noqa: E402
from tests import docs, postgres, reference, temporal, test_docs  # noqa: E402
from tests.execution.temporal.histories import histories_of  # noqa: E402
from tests.released import fixtures, surface  # noqa: E402
from tests.released.recordings import RECORDINGS  # noqa: E402
from tests.released.shop import Shop, bind, step  # noqa: E402
from tests.released.work import CENTURY, ON_TEMPORAL, WORK, RunHalfwayThroughItems  # noqa: E402


def manual():
    pages = {page: [each._asdict() for each in docs.examples(page)] for page in test_docs.PAGES}
    fixtures.write("manual", {page: examples for page, examples in pages.items() if examples})


def _shown_paths():
    for page in test_docs.PAGES:
        text = (CHECKOUT / page).read_text()
        yield from re.findall(r"\bargi_actions(?:\.\w+)+", text)
        for module, names in re.findall(r"from (argi_actions[\w.]*) import ([\w, ]+)", text):
            yield from (f"{module}.{name.split()[0]}" for name in names.split(","))


def _describe(name, thing):
    if not inspect.isclass(thing):
        return {"parameters": surface.parameters(thing)} if inspect.isfunction(thing) else {}
    own = [base for base in thing.__mro__ if base.__module__.startswith("argi_actions")]
    inherited = {each for base in thing.__mro__ if base not in own for each in dir(base)}
    members = sorted(surface.attributes(thing) - inherited - reference._INTERNAL)
    members = [each for each in members if each[1:] not in reference._INTERNAL]
    if name == "Member":  # The reference shows none of its attributes, which only a team reads.
        members = []
    exported = {each for module in reference.MODULES for each in importlib.import_module(module).__all__}
    described = {
        "bases": [
            b.__name__ for b in thing.__mro__[1:] if b.__name__ in exported or b.__module__ == "builtins"
        ],
        "attributes": members,
        "methods": {
            each: surface.parameters(getattr(thing, each))
            for each in members
            if inspect.isroutine(method := getattr(thing, each, None)) and callable(method)
        },
    }
    if issubclass(thing, enum.Enum):
        described["values"] = {member.name: member.value for member in thing}
    elif name not in reference._MADE_BY_THE_LIBRARY and any("__init__" in vars(base) for base in own):
        described["parameters"] = surface.parameters(thing)
    return described


def names():
    found = {}
    for module in map(importlib.import_module, reference.MODULES):
        found |= {
            f"{module.__name__}.{name}": _describe(name, getattr(module, name)) for name in module.__all__
        }
    for path in sorted(set(_shown_paths()) - set(found)):
        with suppress(AttributeError):  # The name of an entry point group has the same shape.
            pkgutil.resolve_name(path)
            found[path] = {}
    fixtures.write("names", found)


def commands():
    found, waiting = {}, [""]
    for command in waiting:
        found[command] = surface.command_help(command)
        waiting += [f"{command} {name}".strip() for name in found[command]["commands"]]
    fixtures.write("commands", found)


def routes():
    fixtures.write("routes", surface.studio_replies())


def _leave(url, name):
    with open_store(url) as store:
        WORK[name](store, leaving=True).leave()


def _fill(url):
    """Leave all the work in the store, and give every run as the release shows it."""
    for name, kind in WORK.items():
        if kind.fatal:
            worker = multiprocessing.get_context("spawn").Process(target=_leave, args=(url, name))
            worker.start()
            worker.join()
        else:
            _leave(url, name)
    time.sleep(1)
    with open_store(url) as store:
        return [json.loads(run.to_json()) for run in PlanExecutor([Shop()], store=store).runs()]


def stores():
    with tempfile.TemporaryDirectory() as folder:
        runs = _fill(f"sqlite:///{folder}/store.db")
        with closing(sqlite3.connect(f"{folder}/store.db")) as database:
            fixtures.write("sqlite", {"runs": runs, "dump": "\n".join(database.iterdump())})
    with postgres.PostgresServer() as server:
        runs = _fill(url := server.create_database())
        dump = subprocess.check_output([postgres._binaries() / "pg_dump", "--inserts", "-O", url], text=True)
        fixtures.write("postgresql", {"runs": runs, "dump": re.sub(r"(?m)^(--|\\|SET ).*\n", "", dump)})


def plans():
    ready, pending, wrong = RunHalfwayThroughItems.plan, [step("reserve")], [step("fly")]
    fixtures.write("plans", [bind(Shop(), *each).to_json() for each in (ready, pending, wrong)])


def recordings():
    files = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, (program, replies, capabilities) in RECORDINGS.items():
            path = Path(folder, name)
            program(RecordedClient(path, ScriptedClient(replies, capabilities=capabilities), record=True))
            files[name] = path.read_text()
    fixtures.write("recordings", files)


def histories():
    runs = {}
    with temporal.TemporalServer() as server:
        for kind in ON_TEMPORAL:
            work = kind(None, leaving=True)
            executor = TemporalExecutor([work.shop], server.address, keep_for=CENTURY)
            work.executor = lambda executor=executor: executor
            with temporal.serving(executor):
                work.leave()
            runs[work.id] = [
                each.to_json_dict() for each in asyncio.run(histories_of(server, "argi", work.id))
            ]
    # A worker's identity names the machine.
    fixtures.write("histories", json.loads(re.sub(r'\d+@[^"]+', "recorder", json.dumps(runs))))


if __name__ == "__main__":
    parts = (manual, names, commands, routes, stores, plans, recordings, histories)
    for part in parts:
        if part.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            part()
