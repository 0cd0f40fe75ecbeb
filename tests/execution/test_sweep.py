import asyncio
import multiprocessing
import os
import sqlite3
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Annotated

import pytest

from argi_actions import FromContext, PlanExecutor, action
from argi_actions.errors import StoreError
from argi_actions.storage import MemoryStore, open_store
from argi_actions.tools import ActionContext
from tests.execution.support import Bank, approve, bind, step
from tests.released import fixtures
from tests.released.shop import Shop
from tests.services import eventually
from tests.storage.own_store import OwnStore


@pytest.fixture(params=["memory", "sqlite", "postgresql", "own"])
def store(request, tmp_path):
    if request.param == "own":
        yield OwnStore()
        return
    url = {"memory": "memory://", "sqlite": f"sqlite:///{tmp_path}/runs.db"}.get(request.param)
    with open_store(url or request.getfixturevalue("postgres_url")) as store:
        yield store


def in_hours(hours):
    return datetime.now(UTC) + timedelta(hours=hours)


def queue(runner, bank, amount, **options):
    paused = runner.execute(bind(bank, step("pay", amount=amount)), run_id=f"pay{amount}", **options)
    return approve(runner, paused, resume=False)


def test_a_sweep_does_what_is_due_and_nothing_else(store, move_clock):
    runner = PlanExecutor(bank := Bank(), store=store)
    for name, hours in (("soon", 1), ("later", 3), ("cancelled", 1)):
        runner.execute(bind(bank, step("email", text=name)), run_id=name, not_before=in_hours(hours))
    runner.cancel("cancelled")
    queue(runner, bank, 1)
    runner.execute(bind(bank, step("pay", amount=2)), run_id="waits")
    PlanExecutor(bank, store=store, approval_ttl=3_600).execute(
        bind(bank, step("pay", amount=3)), run_id="late"
    )
    move_clock(7_200)
    swept = {run.run_id: run.status for run in runner.sweep()}
    assert swept == {"soon": "SUCCEEDED", "pay1": "SUCCEEDED", "late": "EXPIRED"}
    assert (store.get("run", "late").status, sorted(bank.effects)) == ("EXPIRED", ["email soon", "pay 1"])
    runner.sweep()
    before = store.list("run")
    assert (runner.sweep(), store.list("run")) == ([], before)
    if not isinstance(store, OwnStore):
        assert store.list_due("run", time.time()) == []


def test_racing_sweeps_run_each_write_once(store):
    runner = PlanExecutor(bank := Bank(), store=store)
    for amount in range(1, 13):
        queue(runner, bank, amount)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: PlanExecutor(bank, store=store).sweep(), range(4)))
    assert Counter(bank.effects) == {f"pay {amount}": 1 for amount in range(1, 13)}


@pytest.mark.parametrize("store_url", ["sqlite", "postgresql"], indirect=True)
@pytest.mark.parametrize("idempotent", [True, False])
def test_a_dead_workers_run_is_resumed_or_left_in_doubt(store_url, idempotent):
    parent, calls, told = os.getpid(), [], []

    @action(idempotent=idempotent)
    def ship(order: int):
        calls.append(order) if os.getpid() == parent else os._exit(1)

    with open_store(store_url) as store:
        doomed = PlanExecutor([ship], store=store, lease=0.2)
        plan = bind([ship], step("ship", order=7))
        (child := multiprocessing.get_context("fork").Process(target=doomed.execute, args=[plan])).start()
        child.join()
        (run,) = eventually(PlanExecutor([ship], store=store, notify=told.append).sweep)
    kinds = {notice.kind: notice for notice in told}
    if idempotent:
        assert (run.status, calls, list(kinds)) == ("SUCCEEDED", [7], ["run_stalled"])
    else:
        assert (run.status, calls, kinds["step_in_doubt"].args) == ("IN_DOUBT", [], {"order": 7})


def test_a_sweeps_context_gives_its_values_and_bounds_what_it_reaches(move_clock):
    @action
    def sign(branch: Annotated[str, FromContext()], context: ActionContext):
        return [branch, context.owner, context.tenant]

    runner = PlanExecutor([sign])
    for tenant in ("acme", "bolt"):
        context = ActionContext({"branch": "Lyon"}, owner="ann", tenant=tenant)
        runner.execute(bind([sign], step("sign"), context=context), context=context, not_before=in_hours(1))
    move_clock(7_200)
    (run,) = runner.sweep(context=ActionContext({"branch": "Nice"}, tenant="bolt"))
    assert run.steps[0].value == ["Nice", "ann", "bolt"]


def test_a_damaged_run_does_not_stop_the_sweep(caplog):
    runner = PlanExecutor(bank := Bank())
    for amount in (1, 2):
        queue(runner, bank, amount)
    runner.store.put(replace(runner.store.get("run", "pay1"), parts={"traits": None}))
    assert [run.run_id for run in runner.sweep()] == ["pay2"]
    assert "'pay1' is damaged" in caplog.text


def test_runs_of_the_first_release_are_found_and_swept(tmp_path):
    stored = fixtures.read("sqlite")
    with closing(sqlite3.connect(tmp_path / "old.db")) as database:
        database.executescript(stored["dump"])
    with open_store(f"sqlite:///{tmp_path}/old.db") as store:
        runner, before = PlanExecutor([Shop()], store=store), store.list("run")
        refunds = {
            run["run_id"] for run in stored["runs"] if any(s["action"] == "refund" for s in run["steps"])
        }
        assert refunds
        overdue = {record.key for record in before if record.status in ("QUEUED", "RUNNING", "STALLED")}
        assert overdue
        assert {run.run_id for run in runner.runs(action="refund")} == refunds
        assert overdue <= {run.run_id for run in runner.sweep()}
        assert runner.runs(status=["QUEUED", "STALLED"]) == []


async def test_a_worker_outlives_an_outage_is_not_held_up_and_finishes_its_write(caplog, move_clock):
    class Flaky(MemoryStore):
        failures = 3

        def list_due(self, kind, now):
            if self.failures:
                self.failures -= 1
                raise StoreError("The store is down.")
            return super().list_due(kind, now)

    first_began, release, second_ran = asyncio.Event(), asyncio.Event(), asyncio.Event()

    @action
    async def slow():
        first_began.set()
        await release.wait()

    @action
    async def quick():
        second_ran.set()

    runner = PlanExecutor([slow, quick], store=Flaky(), lease=10_000)
    for name, hours in (("slow", 1), ("quick", 2)):
        await runner.aexecute(bind([slow, quick], step(name)), run_id=name, not_before=in_hours(hours))
    serving = asyncio.create_task(runner.aserve(interval=0.01))
    move_clock(3_600)
    await first_began.wait()
    move_clock(3_600)
    await second_ran.wait()
    serving.cancel()
    assert not (await asyncio.wait([serving], timeout=0.05))[0]
    release.set()
    with suppress(asyncio.CancelledError):
        await serving
    assert (await runner.aget("slow")).status == "SUCCEEDED"
    assert caplog.text.count("waits for its store") == 1
