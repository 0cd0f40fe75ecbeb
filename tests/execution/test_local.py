"""What is particular to `PlanExecutor`: the caller's own objects, leases, events and the stored form."""

import asyncio
import dataclasses
import json
import sqlite3
import threading
from pathlib import Path
from typing import Annotated

import pytest

from argi_actions import ActionContext, ActionFailed, FromContext, InDoubt, PlanExecutor, UsageError, action
from argi_actions.errors import FormatError, StoreError
from argi_actions.storage import MemoryStore, Record, open_store
from argi_actions.tools import EventStream
from tests.execution.support import Bank, approve, bind, booking, step
from tests.services import eventually


def test_the_callers_context_is_used_but_never_changed_or_stored():
    def note(db: Annotated[sqlite3.Connection, FromContext()]) -> int:
        return db.execute("SELECT 7").fetchone()[0]

    def usurp(context: ActionContext) -> None:
        context["token"] = "mine"

    runner, context = PlanExecutor([note, usurp]), {"db": sqlite3.connect(":memory:"), "token": "s3cret"}
    result = runner.execute(bind([note, usurp], step("note"), step("usurp")), context=context)
    assert (result.steps[0].value, result.status, context["token"]) == (7, "FAILED", "s3cret")
    assert isinstance(result.steps[1].exception, UsageError)
    assert "s3cret" not in repr(runner.store.get("run", result.run_id))


def test_a_step_that_changes_its_objects_does_not_change_the_record():
    basket = []

    def add(items: list[str]) -> list[str]:
        basket.append(items.pop())
        return basket

    result = PlanExecutor([add]).execute(bind([add], step("add", items=["a"]), step("add", items=["b"])))
    assert [(s.args, s.value) for s in result.steps] == [
        ({"items": ["a"]}, ["a"]),
        ({"items": ["b"]}, ["a", "b"]),
    ]


async def test_a_blocking_step_keeps_its_lease_and_leaves_the_loop_free():
    go_on = threading.Event()

    def slow() -> bool:
        return go_on.wait(60)

    runner, plan = PlanExecutor([slow], lease=0.6), bind([slow], step("slow"))
    running = asyncio.create_task(runner.aexecute(plan))
    while (
        not (runs := await runner.aruns()) or (runs[0].updated_at - runs[0].created_at).total_seconds() < 0.7
    ):
        await asyncio.sleep(0.01)
    assert (await runner.aexecute(plan)).status in ("RUNNING", "STALLED")
    go_on.set()
    assert (await running).steps[0].value is True


async def test_a_cancelled_task_leaves_a_run_that_can_be_taken_over_at_once():
    started = asyncio.Event()

    async def hang() -> None:
        started.set()
        await asyncio.Event().wait()

    runner, plan = PlanExecutor([hang]), bind([hang], step("hang"))
    running = asyncio.create_task(runner.aexecute(plan))
    await started.wait()
    running.cancel()
    await asyncio.wait([running])
    assert [run.run_id for run in await runner.aruns(status="STALLED")] == [plan.id]
    assert (await runner.aresume(plan.id)).status == "IN_DOUBT"


@pytest.mark.parametrize("lost", range(6))
def test_a_write_whose_answer_is_lost_is_not_made_twice(lost):
    class Flaky(MemoryStore):
        blocking, puts = True, 0

        def put(self, record):
            version, self.puts = super().put(record), self.puts + 1
            if self.puts == lost + 1:
                raise StoreError("The connection dropped.")
            return version

    bank = Bank()
    result = PlanExecutor(bank, store=Flaky(), approver=lambda _: True).execute(booking(bank))
    assert (result.status, len(result.decisions)) == ("SUCCEEDED", 1)
    assert bank.effects == ["reserve A1", "pay 40", "email ticket-A1"]


async def test_events_arrive_in_order_and_a_listener_cannot_break_a_run():
    def work(context: ActionContext) -> None:
        context.progress("half", done=1, total=2)

    stream = EventStream(PlanExecutor([work], on_event=lambda _: 1 / 0).aexecute(bind([work], step("work"))))
    kinds = [event.kind async for event in stream]
    assert kinds == [
        "run_started",
        "step_started",
        "tool_called",
        "progress",
        "step_succeeded",
        "run_finished",
    ]
    assert (await stream.result()).status == "SUCCEEDED"


def test_pruning_keeps_runs_that_wait_or_are_in_doubt(store_url):
    def wire() -> None:
        raise InDoubt("The bank did not answer.")

    bank = Bank()
    with open_store(store_url) as store:
        runner = PlanExecutor([bank, wire], store=store)
        waiting = runner.execute(booking(bank))
        doubtful = runner.execute(bind([wire], step("wire")))
        runner.execute(bind(bank, step("email", text="x")))
        assert store.prune("run", older_than=0) == 1
        assert runner.get(doubtful.run_id).status == "IN_DOUBT"
        assert approve(runner, waiting).status == "SUCCEEDED"


def stored_run():
    return Record(**json.loads(Path(__file__).with_name("run_v1.json").read_text()))


def test_a_run_of_format_1_goes_on():
    bank = Bank()
    runner = PlanExecutor(bank)
    runner.store.put(stored_run())
    assert approve(runner, runner.get("format-1")).status == "SUCCEEDED"
    assert bank.effects == ["pay 40", "email ticket-A1"]


@pytest.mark.parametrize(
    ("head", "parts", "told"),
    [
        ({"format": 3}, {}, "Upgrade"),
        ({}, {"step:s1": None}, "damaged"),
        ({}, {"step:s1": {"status": "?"}}, "damaged"),
        ({}, {"plan": []}, "damaged"),
    ],
)
def test_a_newer_or_damaged_run_is_left_untouched(head, parts, told):
    runner, record = PlanExecutor(Bank()), stored_run()
    runner.store.put(dataclasses.replace(record, data=record.data | head, parts=record.parts | parts))
    before = runner.store.get("run", "format-1")
    with pytest.raises(FormatError, match=told):
        runner.resume("format-1")
    assert runner.store.get("run", "format-1") == before


@pytest.mark.parametrize(
    "options",
    [{"lease": 0}, {"approval_ttl": "1h"}, {"store": "sqlite:///x"}, {"approver": True}, {"concurrency": 0}],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(UsageError, match=next(iter(options))):
        PlanExecutor([action(lambda: None, name="nothing")], **options)


@pytest.mark.parametrize("gone", [False, True])
def test_an_undo_after_a_failure_is_not_made_by_a_tool_that_has_changed(gone):
    refunds = []

    @action(approval=True)
    def ship() -> None:
        raise ActionFailed("Out of stock.")

    def tools(version):
        @action(undo=lambda amount: refunds.append(amount), version=version)
        def charge(amount: int) -> None:
            """Take payment."""

        return [charge, ship]

    first = PlanExecutor(tools("cents"), undo_on_failure=True)
    paused = first.execute(bind(first.registry, step("charge", amount=500), step("ship")))
    result = approve(PlanExecutor([ship] if gone else tools("dollars"), store=first.store), paused)
    assert (result.status, result.not_undone, refunds) == ("FAILED", ["s1"], [])
    assert (first.undo(paused.run_id).status, refunds) == ("UNDONE", [500])


def test_an_approval_with_a_missing_or_wrong_field_is_a_format_error():
    record = stored_run()
    name, entry = next(pair for pair in record.parts.items() if pair[0].startswith("approval:"))
    damaged = [{key: entry[key] for key in entry if key != lost} for lost in entry]
    for part in (*damaged, entry | {"args": []}, entry | {"step_id": "s9"}):
        runner = PlanExecutor(Bank())
        runner.store.put(dataclasses.replace(record, parts=record.parts | {name: part}))
        with pytest.raises(FormatError, match="damaged"):
            runner.get("format-1")


def test_a_run_is_stored_with_the_keys_of_format_1():
    def keys(record):
        known = (part for name, part in record.parts.items() if not name.startswith("notice:"))
        return sorted(sorted(each) for each in (record.data, *known))

    runner = PlanExecutor(bank := Bank())
    record = runner.store.get("run", runner.execute(booking(bank)).run_id)
    assert keys(record) == keys(stored_run())


def test_unreadable_runs_are_left_out_of_a_full_page(caplog):
    runner = PlanExecutor(bank := Bank())
    ids = [runner.execute(booking(bank)).run_id for _ in range(5)]
    for run_id in ids[2:4]:
        record = runner.store.get("run", run_id)
        runner.store.put(dataclasses.replace(record, data=record.data | {"format": 99}))
    assert [run.run_id for run in runner.runs(status="AWAITING_APPROVAL", limit=2)] == [ids[4], ids[1]]
    assert ids[3] in caplog.text


def test_an_expired_run_is_pruned_once_it_has_been_seen_and_never_runs_again(store_url):
    with open_store(store_url) as store:
        runner = PlanExecutor(bank := Bank(), store=store, approval_ttl=0.01)
        runner.execute(plan := booking(bank))
        eventually(lambda: not runner.runs(status="AWAITING_APPROVAL"))
        eventually(lambda: store.prune("run", older_than=0))
        assert ("was pruned" in runner.execute(plan).error, bank.effects) == (True, ["reserve A1"])


@pytest.mark.parametrize("ask_upfront", [False, True])
def test_one_approval_of_many_neither_reads_the_run_nor_checks_all_its_items(ask_upfront, monkeypatch):
    consulted = []
    runner = PlanExecutor(
        bank := Bank(), ask_upfront=ask_upfront, policy=lambda *call: not consulted.append(call)
    )
    run = runner.execute(bind(bank, step("pay", for_each=list(range(1, 51)), amount={"from_item": ""})))
    monkeypatch.setattr(runner.store, "get", None)
    while run.approvals:
        run = approve(runner, run)
    assert (run.status, len(bank.effects)) == ("SUCCEEDED", 50)
    assert len(consulted) < 10 * 50


def test_an_approval_does_not_miss_what_another_process_decided():
    first = PlanExecutor(bank := Bank())
    paused = first.execute(booking(bank))
    PlanExecutor(bank, store=first.store).cancel(paused.run_id)
    assert (approve(first, paused).status, bank.effects) == ("CANCELLED", ["reserve A1"])
