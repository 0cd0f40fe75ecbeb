"""`argi chat` and `argi runs` on Temporal, with `argi worker` in a process of its own."""

import json
import signal
import subprocess
import sys

import pytest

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
