"""Today's code opens what the release stored, shows all of it, and finishes it without repeating a write."""

import asyncio
import json
import sqlite3
from contextlib import closing

import psycopg
import pytest
from temporalio.client import Client, WorkflowHistory
from temporalio.common import RawValue
from temporalio.worker import Replayer

from argi_actions import Plan, PlanExecutor
from argi_actions.execution.temporal import TemporalExecutor
from argi_actions.execution.temporal._workflows import WORKFLOWS
from argi_actions.storage import open_store
from argi_actions.testing import RecordedClient
from tests.released import fixtures
from tests.released.recordings import RECORDINGS
from tests.released.shop import Shop
from tests.released.work import ON_TEMPORAL, WORK
from tests.temporal import new_queue, serving


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def released(request, tmp_path_factory):
    """The release's database, restored, with the runs as the release showed them and as they are shown today."""
    stored = fixtures.read(request.param)
    if request.param == "sqlite":
        path = tmp_path_factory.mktemp("released") / "store.db"
        with closing(sqlite3.connect(path)) as database:
            database.executescript(stored["dump"])
        url = f"sqlite:///{path}"
    else:
        url = request.getfixturevalue("postgres_server").create_database()
        with psycopg.connect(url) as database:
            database.execute(stored["dump"])
    with open_store(url) as store:
        yield (
            store,
            stored["runs"],
            [json.loads(run.to_json()) for run in PlanExecutor([Shop()], store=store).runs()],
        )


def cut_to(shape, data):
    """`data` without the keys that `shape` lacks."""
    if isinstance(shape, dict) and isinstance(data, dict):
        return {key: cut_to(shape[key], value) for key, value in data.items() if key in shape}
    if isinstance(shape, list) and isinstance(data, list) and len(shape) == len(data):
        return list(map(cut_to, shape, data))
    return data


def test_every_run_is_listed_with_all_that_it_showed(released):
    _, before, today = released
    for one, other in zip(before, today, strict=True):
        if one["status"] == "EXPIRED":
            del one["updated_at"]  # The first look now stores the expiry, so that the run can be pruned.
        assert cut_to(one, other) == one


@pytest.mark.parametrize("name", WORK)
def test_half_done_work_is_finished(released, name):
    work = WORK[name](released[0])
    work.finish()
    assert work.shop.effects == work.effects


def test_stored_plans_open_whole_and_run():
    texts, shop = fixtures.read("plans"), Shop()
    plans = [Plan.from_json(text) for text in texts]
    for text, plan in zip(texts, plans, strict=True):
        assert cut_to(json.loads(text), json.loads(plan.to_json())) == json.loads(text)
    executor = PlanExecutor([shop], approver=lambda approval: True)
    assert [executor.execute(plan).status for plan in plans] == ["SUCCEEDED", "REFUSED", "REFUSED"]
    assert shop.effects == ["refund 7.10", "refund 9.10", "tag order 7", "count 16.20"]


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_replays(name, tmp_path):
    path = tmp_path / "recording.jsonl"
    path.write_text(fixtures.read("recordings")[name], encoding="utf-8")
    RECORDINGS[name][0](RecordedClient(path))


@pytest.mark.parametrize("kind", ON_TEMPORAL)
def test_a_run_on_temporal_replays_and_is_finished(temporal_server, kind):
    work, queue = kind(None), new_queue()
    histories = [WorkflowHistory.from_json(work.id, each) for each in fixtures.read("histories")[work.id]]

    async def restore():
        replayer = Replayer(workflows=WORKFLOWS, build_id="replay", debug_mode=True)
        for history in histories:
            if len(history.events) > 3:  # No worker had begun the others.
                await replayer.replay_workflow(history)
        # A run at rest is a new execution, whose input is all of its state.
        started = histories[-1].events[0].workflow_execution_started_event_attributes
        client, state = await Client.connect(temporal_server.address), RawValue(started.input.payloads[0])
        await client.start_workflow(
            started.workflow_type.name, state, id=f"{queue}/{work.id}", task_queue=queue
        )

    asyncio.run(restore())
    with serving(TemporalExecutor([work.shop], temporal_server.address, task_queue=queue)) as executor:
        work.executor = lambda: executor
        work.finish()
    assert work.shop.effects == work.effects
