"""An upgrade must not strand a run: today's workflow has to agree with every recorded history."""

import asyncio
import gzip
import json

import pytest
from temporalio.client import Client, WorkflowHistory
from temporalio.common import RawValue
from temporalio.worker import Replayer

from argi_actions.execution.temporal import TemporalExecutor
from argi_actions.execution.temporal.workflows import WORKFLOWS
from tests.execution.support import Bank, approve
from tests.execution.temporal.histories import FOLDER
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
    monkeypatch.setattr("argi_actions.execution.driver.next_moves", lambda ledger, now: [])
    monkeypatch.setattr("argi_actions.execution.progress.next_moves", lambda ledger, now: [])
    assert await failures(next(iter(RECORDED.values()))["failed"])


@pytest.mark.parametrize("name", RECORDED)
def test_a_run_that_an_earlier_release_left_waiting_goes_on(temporal_server, name):
    first = WorkflowHistory.from_json("argi/waiting", RECORDED[name]["waiting"][-1]).events[0]
    started, queue, bank = first.workflow_execution_started_event_attributes, new_queue(), Bank()

    async def restore():
        client = await Client.connect(temporal_server.address)
        state = RawValue(started.input.payloads[0])
        await client.start_workflow(
            started.workflow_type.name, state, id=f"{queue}/waiting", task_queue=queue
        )

    asyncio.run(restore())
    with serving(TemporalExecutor(bank, temporal_server.address, task_queue=queue)) as runner:
        assert approve(runner, runner.get("waiting")).status == "SUCCEEDED"
    assert bank.effects == ["pay 40", "email ticket-A1"]
