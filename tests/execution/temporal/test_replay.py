"""An upgrade must not strand a run: today's workflow has to agree with every recorded history."""

import asyncio
import gzip
import json

import pytest
from temporalio.client import Client, WorkflowHistory
from temporalio.common import RawValue
from temporalio.worker import Replayer

from argi_actions import action
from argi_actions.execution.temporal import TemporalExecutor
from argi_actions.execution.temporal import _wire as wire
from argi_actions.execution.temporal._workflows import WORKFLOWS
from tests.execution.support import Bank, approve
from tests.execution.temporal.histories import FOLDER
from tests.services import eventually
from tests.temporal import new_queue, serving

RECORDED = {path.name: json.loads(gzip.decompress(path.read_bytes())) for path in sorted(FOLDER.iterdir())}


async def failures(histories):
    async def each():
        for history in histories:
            yield WorkflowHistory.from_json("argi/recorded", history)

    replayer = Replayer(workflows=WORKFLOWS, build_id="replay", debug_mode=True)
    return (await replayer.replay_workflows(each(), raise_on_replay_failure=False)).replay_failures


@pytest.mark.parametrize("name", RECORDED)
async def test_recorded_histories_replay(name):
    # An execution that no worker had begun has nothing to replay.
    histories = [history for run in RECORDED[name].values() for history in run if len(history["events"]) > 3]
    assert len(histories) > 20
    assert await failures(histories) == {}


async def test_a_change_to_the_order_of_steps_would_be_noticed(monkeypatch):
    monkeypatch.setattr("argi_actions.execution._driver.next_moves", lambda ledger, now: [])
    monkeypatch.setattr("argi_actions.execution._progress.next_moves", lambda ledger, now: [])
    assert await failures(next(iter(RECORDED.values()))["failed"])


def restore(server, name, run_id, queue, **head):
    """Start the recorded run's last execution on this server."""
    first = WorkflowHistory.from_json(f"argi/{run_id}", RECORDED[name][run_id][-1]).events[0]
    started = first.workflow_execution_started_event_attributes
    state = wire.unpack(RawValue(started.input.payloads[0]))
    memo = wire.summary_of(wire.ledger_of(state))
    state["data"] |= head

    async def start():
        client = await Client.connect(server.address)
        await client.start_workflow(
            started.workflow_type.name, wire.pack(state), id=f"{queue}/{run_id}", task_queue=queue, memo=memo
        )

    asyncio.run(start())


@pytest.mark.parametrize("name", RECORDED)
def test_runs_that_an_earlier_release_left_waiting_go_on(temporal_server, name):
    queue, bank = new_queue(), Bank()
    for run_id in ("waiting", "held"):
        restore(temporal_server, name, run_id, queue)
    actions = [bank, action(lambda: None, name="unknown")]
    with serving(TemporalExecutor(actions, temporal_server.address, task_queue=queue)) as runner:
        assert approve(runner, runner.get("waiting")).status == "SUCCEEDED"
        assert "No worker has unknown" in runner.get("held").error
        assert runner.resume("held").status == "SUCCEEDED"
    assert bank.effects == ["pay 40", "email ticket-A1"]


def test_a_run_of_a_later_release_is_left_out_of_a_listing(temporal_server, caplog):
    queue, name = new_queue(), next(iter(RECORDED))
    restore(temporal_server, name, "waiting", queue)
    restore(temporal_server, name, "held", queue, format=99)
    runner = TemporalExecutor([], temporal_server.address, task_queue=queue)
    eventually(
        lambda: [run.run_id for run in runner.runs(limit=1)] == ["waiting"] and "Upgrade" in caplog.text
    )
