"""What follows from steps running elsewhere: absent, different and lost workers."""

import asyncio
import itertools
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import pytest

from argi_actions import ActionContext, FromContext, action
from argi_actions.errors import StoreError
from tests.execution.support import Bank, approve, bind, booking, statuses, step
from tests.execution.temporal.fleet import Fleet, Orders, storm
from tests.services import eventually
from tests.temporal import TemporalServer, new_queue, serving


def reaches(runner, run_id, status):
    return eventually(lambda: (run := runner.get(run_id)).status == status and run)


def test_with_no_worker_runs_are_read_and_other_calls_say_so_and_lose_nothing(temporal):
    bank = Bank()
    plan, hasty = booking(bank), temporal(bank, timeout=2)
    with pytest.raises(StoreError, match=r"No worker on the task queue .* is recorded.*argi worker"):
        hasty.execute(plan)
    with serving(temporal(bank)) as runner:
        paused = reaches(runner, plan.id, "AWAITING_APPROVAL")
    assert temporal([]).get(plan.id).approvals == paused.approvals
    eventually(lambda: temporal([]).runs(status="AWAITING_APPROVAL"))
    with pytest.raises(StoreError, match=r"No worker .* safe to repeat"):
        approve(hasty, paused)
    with serving(temporal(bank)) as runner:
        approve(runner, paused)
        reaches(runner, plan.id, "SUCCEEDED")
    assert bank.effects == ["reserve A1", "pay 40", "email ticket-A1"]


def test_a_tag_routes_a_step_and_a_run_with_no_worker_left_shows_its_finished_writes(temporal):
    bank, queue = Bank(), new_queue()

    @action(tags=["gpu"])
    def render(where: Annotated[str, FromContext()]) -> str:
        return where

    def at(where, **options):
        context_for = lambda _: {"where": where}  # noqa: E731
        return temporal([bank, render], routes={"gpu": queue}, context_for=context_for, **options)

    plan = bind([bank, render], step("reserve", seat="A"), step("render"))
    with serving(temporal(bank)), ThreadPoolExecutor() as pool:
        waiting = pool.submit(at("caller", timeout=3, lease=2).execute, plan)
        assert isinstance(waiting.exception(), StoreError)
        eventually(lambda: temporal([]).get(plan.id).data)
    stalled = reaches(temporal([]), plan.id, "STALLED")
    assert statuses(stalled) == {"s1": "SUCCEEDED", "s2": "PENDING"}
    with serving(temporal(bank)) as runner, serving(at("gpu machine"), [queue]):
        assert reaches(runner, plan.id, "SUCCEEDED").data["s2"] == "gpu machine"


def test_a_run_that_waits_for_an_absent_worker_can_be_cancelled(temporal):
    render = action(lambda: None, name="render", tags=["gpu"])
    plan = bind([render], step("render"))
    with serving(temporal([])) as other, ThreadPoolExecutor() as pool:
        running = pool.submit(temporal([render], routes={"gpu": new_queue()}).execute, plan)
        eventually(other.runs)
        other.cancel(plan.id)
        assert statuses(running.result()) == {"s1": "NOT_RUN"}


def test_a_worker_with_another_definition_does_not_run_the_step(temporal):
    bank = Bank()

    @action
    def email(text: str) -> None:
        """Send to everyone, where it was to one."""
        bank.effects.append("everyone")

    runner, plan = temporal(bank, lease=2), bind(bank, step("email", text="x"))
    with serving(temporal([email])):
        held = runner.execute(plan)
        assert (held.status, statuses(held), bank.effects) == ("QUEUED", {"s1": "PENDING"}, [])
        assert "No worker has email as it was" in held.error
    with serving(runner):
        assert (runner.resume(plan.id).status, bank.effects) == ("SUCCEEDED", ["email x"])


def test_a_quote_that_changes_on_the_way_to_the_worker_asks_again(temporal):
    # It is computed to ask, to start the approved step, and by the worker that would make the call.
    prices, bought = itertools.chain([5, 5], itertools.repeat(9)), []

    @action(approval=True, quote=lambda: next(prices))
    def buy() -> None:
        bought.append(True)

    with serving(temporal([buy])) as runner:
        again = approve(runner, runner.execute(bind([buy], step("buy"))))
        assert ([each.quote for each in again.approvals], bought) == ([9], [])
        assert (approve(runner, again).status, bought) == ("SUCCEEDED", [True])


def test_the_workers_own_policy_holds(temporal):
    bank = Bank()
    with serving(temporal(bank, policy=lambda *_: False)):
        result = temporal(bank).execute(bind(bank, step("email", text="x")))
    assert (result.status, bank.effects) == ("FAILED", [])
    assert "denied by policy" in result.error


def test_a_context_value_that_no_worker_would_have_is_refused(temporal):
    def greet(user: Annotated[str, FromContext()] = "nobody") -> str:
        return user

    runner = temporal([greet])
    refused = runner.execute(bind([greet], step("greet")), context={"user": "ann"})
    assert (refused.status, runner.runs()) == ("REFUSED", [])
    assert "'user' would not reach the workers" in refused.error


def test_a_step_that_outlasts_its_lease_is_kept_and_its_progress_reaches_the_caller(temporal):
    heard, events = threading.Event(), []

    async def slow(context: ActionContext) -> bool:
        context.progress("half", done=1, total=2)
        await asyncio.sleep(4)
        return await asyncio.to_thread(heard.wait, 60)

    def note(event):
        events.append(event.kind)
        if event.kind == "progress":
            heard.set()

    with serving(temporal([slow], lease=3, on_event=note)) as runner:
        assert runner.execute(bind([slow], step("slow"))).data == {"s1": True}
    assert events == [
        "run_started",
        "step_started",
        "tool_called",
        "progress",
        "step_succeeded",
        "run_finished",
    ]


def test_a_killed_worker_leaves_a_write_in_doubt_and_the_rest_moves_on(temporal_server, tmp_path):
    app, names = Orders(tmp_path), ("look", "tag", "reserve")
    plans = [bind(app, step(name, order="o")) for name in names]
    for name in names:
        (tmp_path / f"hold {name}").touch()
    with Fleet(temporal_server, tmp_path, 1) as fleet, ThreadPoolExecutor() as pool:
        results = pool.map(fleet.executor(app).execute, plans)
        eventually(lambda: len(app.calls()) == 3)
        fleet.replace(0)
        for name in names:
            (tmp_path / f"hold {name}").unlink()
        assert [result.status for result in results] == ["SUCCEEDED", "SUCCEEDED", "IN_DOUBT"]
        assert fleet.executor(app).resume(plans[2].id).status == "IN_DOUBT"
        assert {line.split()[0]: n for line, n in app.calls().items()} == {"look": 2, "tag": 2, "reserve": 1}

        # A worker that is asked to stop finishes its write first.
        (tmp_path / "hold reserve").touch()
        plan = bind(app, step("reserve", order="late"))
        running = pool.submit(fleet.executor(app, lease=30).execute, plan)
        eventually(lambda: app.calls()["reserve late"])
        stopping = fleet.processes[0]
        stopping.send_signal(signal.SIGTERM)
        with serving(fleet.executor([])):
            (tmp_path / "hold reserve").unlink()
            assert (running.result().status, stopping.wait(60)) == ("SUCCEEDED", 0)


def test_killing_workers_and_the_server_loses_no_run_and_repeats_no_write(tmp_path):
    with TemporalServer(durable=True) as server:
        counts, faults = storm(server, tmp_path, runs=8, workers=2, kills=2)
    assert (faults, counts["succeeded"], counts["server kills"], counts["worker kills"]) == ([], 8, 1, 2)


def test_a_slow_step_sends_few_heartbeats(temporal, monkeypatch):
    beats = []
    monkeypatch.setattr("temporalio.activity.heartbeat", beats.append)

    @action
    async def slow() -> None:
        await asyncio.sleep(2.5)

    with serving(temporal([slow])) as runner:
        assert runner.execute(bind([slow], step("slow"))).status == "SUCCEEDED"
    assert 1 <= len(beats) <= 2


def test_only_the_workers_need_notify(temporal):
    bank, told = Bank(), []
    with serving(temporal(bank, notify=told.append)):
        run = temporal(bank).execute(booking(bank), context=ActionContext(owner="bob", tenant="acme"))
        (notice,) = eventually(lambda: told)
    assert (notice.approval_id, notice.tenant, notice.quote) == (run.approvals[0].id, "acme", {"fee": 1})
