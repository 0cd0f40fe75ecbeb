"""Records the histories that `test_replay.py` replays. Old ones stay, so that runs under way outlive an upgrade.

Run, after a change to what the workflow does: python -m tests.execution.temporal.histories LABEL
"""

import asyncio
import gzip
import json
import re
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

from temporalio.client import Client

from argi_actions import ActionContext, action
from argi_actions.execution.temporal import TemporalExecutor
from tests.execution.support import Bank, approve, bind, booking, ref, step
from tests.execution.temporal.fleet import Fleet, Orders
from tests.services import eventually
from tests.temporal import TemporalServer, serving

FOLDER = Path(__file__).with_name("recorded")


async def histories_of(server, queue, run_id):
    """Those of all the run's executions, the first first."""
    client, histories, execution = await Client.connect(server.address), [], None
    while execution != "":
        history = await client.get_workflow_handle(f"{queue}/{run_id}", run_id=execution).fetch_history()
        histories.insert(0, history)
        execution = history.events[0].workflow_execution_started_event_attributes.continued_execution_run_id
    return histories


def _play(server):
    """Gives the task queue and the id of each run."""
    bank, started = Bank(), threading.Event()

    @action
    async def long(context: ActionContext) -> None:
        started.set()
        while not context.cancelled:
            await asyncio.sleep(0.01)

    def executor(actions=(bank, long), **options):
        return TemporalExecutor(list(actions), server.address, **options)

    with serving(executor(notify=lambda notice: None)) as runner, ThreadPoolExecutor() as pool:
        runner.execute(booking(bank), run_id="waiting")
        approve(runner, runner.execute(booking(bank), run_id="undone"), args={"amount": 30})
        runner.undo("undone")
        upfront = executor(ask_upfront=True).execute(booking(bank), run_id="rejected")
        runner.reject("rejected", upfront.approvals[0].id, by="ann")
        executor(approval_ttl=0.5).execute(booking(bank), run_id="expired")
        reads = step("late_orders", for_each=[1, 2, 3], count={"from_item": ""})
        failing = bind(bank, reads, step("reserve", seat={"join": [ref("s1", "0.0.id")]}), step("decline"))
        executor(undo_on_failure=True).execute(failing, run_id="failed")
        running = pool.submit(runner.execute, bind([long], step("long"), step("long")), run_id="cancelled")
        started.wait()
        runner.cancel("cancelled")
        running.result()
        unknown = action(lambda: None, name="unknown")
        executor([unknown], lease=1).execute(bind([unknown], step("unknown")), run_id="held")
        later = executor(ask_upfront=True).execute(
            booking(bank), run_id="scheduled", not_before=datetime.now(UTC) + timedelta(seconds=3)
        )
        runner.approve_all("scheduled", [later.approvals[0].id], by="ann")
        eventually(lambda: runner.get("scheduled").status == "SUCCEEDED")
    names = ("waiting", "undone", "rejected", "expired", "failed", "cancelled", "held", "scheduled")
    yield from (("argi", name) for name in names)

    with (
        tempfile.TemporaryDirectory() as folder,
        Fleet(server, folder, 1) as fleet,
        ThreadPoolExecutor() as pool,
    ):
        app, names = Orders(folder), ("look", "tag", "reserve")
        runner = fleet.executor(app)
        for name in names:
            Path(folder, f"hold {name}").touch()
        lost = [pool.submit(runner.execute, bind(app, step(n, order="o")), run_id=f"lost-{n}") for n in names]
        eventually(lambda: len(app.calls()) == 3)
        fleet.replace(0)
        for name in names:
            Path(folder, f"hold {name}").unlink()
        assert [each.result().status for each in lost] == ["SUCCEEDED", "SUCCEEDED", "IN_DOUBT"]
        runner.resolve("lost-reserve", "s1", outcome="retry", by="ann")
    yield from ((fleet.task_queue, f"lost-{name}") for name in names)


def record(label):
    with TemporalServer() as server:
        runs = {
            run_id: [each.to_json_dict() for each in asyncio.run(histories_of(server, queue, run_id))]
            for queue, run_id in _play(server)
        }
    text = re.sub(r'\d+@[^"]+', "recorder", json.dumps(runs))  # Identities name the machine.
    FOLDER.mkdir(exist_ok=True)
    with (FOLDER / f"{label}.json.gz").open("xb") as file:
        file.write(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    record(sys.argv[1])
