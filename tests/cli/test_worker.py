"""`argi worker`, for Temporal and for a store."""

import json
import signal
import subprocess
import sys
from datetime import UTC, datetime

import pytest

from argi_actions.cli._loading import load_app
from argi_actions.storage import open_store
from argi_actions.testing import ScriptedClient
from tests.services import eventually
from tests.temporal import new_queue

APP = """
from typing import Annotated
import bank
from argi_actions import FromContext, action
from argi_actions.conversation import App
from argi_actions.storage import open_store

@action(tags=["desk"])
def sign(branch: Annotated[str, FromContext()]):
    bank.note(f"signed in {branch}")

def create_app(store_url):
    open_store(store_url).close()
    return App([bank, sign], context={"branch": "Lyon"})
"""


def test_a_chat_leaves_a_run_on_temporal_and_argi_runs_finishes_it(
    temporal_server, argi, write, ledger, propose
):
    write("desk.py", APP)
    options = f"task_queue={new_queue()}&route.desk={new_queue()}&timeout=60&store=sqlite:///sessions.db"
    store = ("--store", f"temporal://{temporal_server.address}/default?{options}")
    with subprocess.Popen([sys.executable, "-m", "argi_actions.cli", "worker", "desk.py", *store]) as worker:
        try:
            propose(("pay", {"amount": 40}), ("sign", {}))
            assert "argi runs approve" in argi("chat", "desk.py", *store, typed=["pay 40", "y", "later"]).out
            waiting = ("runs", "list", "--status", "awaiting_approval", "--json", *store)
            (run,) = eventually(lambda: json.loads(argi(*waiting).out))
            assert argi("runs", "approve", run["run_id"], "--app", "desk.py", *store).code == 0
        finally:
            worker.send_signal(signal.SIGINT)
    assert (worker.returncode, ledger()) == (0, ["paid 40", "signed in Lyon"])
    assert "SUCCEEDED" in argi("runs", "show", run["run_id"], *store).out


@pytest.mark.parametrize(
    ("url", "told"),
    [
        ("memory://", "needs the store that has the runs"),
        ("temporal://ann:hunter2@127.0.0.1:1", "not a Temporal URL"),
        ("temporal://127.0.0.1:1?queue=a", "no option 'queue'"),
        ("temporal://127.0.0.1:1?lease=soon", "lease must be a positive number"),
    ],
)
def test_a_wrong_url_is_explained(argi, ledger, url, told):
    done = argi("worker", "bank.py", "--store", url)
    assert (done.code, told in done.err, "hunter2" in done.err) == (2, True, False)


SLOW = """
import time
from pathlib import Path
from typing import Annotated
import bank
from argi_actions import FromContext, action
from argi_actions.conversation import App

@action
def ship(branch: Annotated[str, FromContext()]):
    bank.note("began")
    while not Path("go").exists():
        time.sleep(0.01)
    bank.note(f"shipped from {branch}")

def tell(notice):
    time.sleep(0.1)
    bank.note(notice.kind)

app = App([bank, ship], context={"branch": "Lyon"}, executor_options={"notify": tell})
"""


def schedule(url, *actions):
    app = load_app("slow.py")
    steps = [{"action": name, "args": args} for name, args in actions]
    plan = app.planner(ScriptedClient()).bind({"steps": steps}, context=app.context)
    with open_store(url) as store:
        return app.executor(store).execute(plan, context=app.context, not_before=datetime.now(UTC)).run_id


@pytest.mark.parametrize("store_url", ["sqlite", "postgresql"], indirect=True)
def test_a_worker_starts_a_due_run_and_finishes_it_after_sigterm(store_url, argi, write, ledger, move_clock):
    write("slow.py", SLOW)
    move_clock(-60)  # The run is scheduled a minute ago, and is due now.
    run = schedule(store_url, ("ship", {}))
    move_clock(60)
    command = [sys.executable, "-m", "argi_actions.cli", "worker", "slow.py", "--store", store_url]
    with subprocess.Popen([*command, "--interval", "0.05"]) as worker:
        try:
            eventually(ledger)
            worker.send_signal(signal.SIGTERM)
            with pytest.raises(subprocess.TimeoutExpired):
                worker.wait(0.2)
            write("go", "")
            assert worker.wait(60) == 0
        finally:
            worker.kill()
    assert ledger() == ["began", "shipped from Lyon"]
    assert "SUCCEEDED" in argi("runs", "show", run, "--store", store_url).out


def test_one_sweep_and_a_command_each_deliver_their_notices(argi, write, ledger):
    write("slow.py", SLOW)
    store, app = ("--store", "sqlite:///a.db"), load_app("bank.py")
    plan = app.planner(ScriptedClient()).bind({"steps": [{"action": "pay", "args": {"amount": 1}}]})
    with open_store(store[1]) as records:
        app.executor(records, approval_ttl=0.01).execute(plan, run_id="late")
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    assert eventually(lambda: argi("worker", "slow.py", *store, "--once").out).startswith("late: EXPIRED")
    assert handlers == [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    assert ledger()[-1] == "approval_expired"
    told = len(ledger())
    argi("runs", "reapprove", "late", "--app", "slow.py", *store)
    assert ledger()[told] == "approval_requested"


@pytest.mark.parametrize(
    "options",
    ["sqlite:///a.db --queue q", "sqlite:///a.db --interval 0", "temporal://127.0.0.1:1 --once"],
)
def test_an_option_that_does_not_fit_is_refused(argi, ledger, options):
    done = argi("worker", "bank.py", "--store", *options.split())
    assert (done.code, options.split()[1] in done.err) == (2, True)


def test_a_worker_says_when_it_has_made_its_store(argi, ledger):
    first, second = (argi("worker", "bank.py", "--store", "sqlite:///typo.db", "--once") for _ in range(2))
    assert (first.code, "new, empty store" in first.err, second.err) == (0, True, "")
