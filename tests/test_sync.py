"""Sync forms work in a script, a thread pool and a running loop, and keep context variables."""

import asyncio
import contextvars
import inspect
import os
import signal
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from argi_actions import PlanExecutor, Planner, action
from argi_actions._sync import iterate_sync
from tests.docs import ROOT
from tests.plans.support import bind, call, run, step

USER = contextvars.ContextVar("user")


def whoami():
    return USER.get()


async def awhoami():
    return USER.get()


@pytest.mark.parametrize("function", [whoami, awhoami, action(lambda: USER.get(), name="timed", timeout=60)])
def test_each_thread_keeps_its_context_variables(function):
    def ask(user):
        USER.set(user)
        return call(function, {})

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(ask, range(24))) == list(range(24))


async def test_a_sync_form_works_inside_a_running_loop():
    USER.set("ann")
    assert (call(whoami, {}), call(awhoami, {})) == ("ann", "ann")


def test_sync_forms_nest_inside_actions_of_both_kinds():
    def plain(depth: int):
        return call(later, {"depth": depth - 1}) if depth else USER.get()

    async def later(depth: int):
        return call(plain if depth % 3 else later, {"depth": depth - 1}) if depth else USER.get()

    USER.set("ann")
    assert call(later, {"depth": 6}) == "ann"


def test_a_plain_action_may_use_its_callers_sqlite_connection():
    db = sqlite3.connect(":memory:")

    def count():
        return db.execute("SELECT 7").fetchone()[0]

    assert [s.value for s in run([count], step("count"), step("count")).steps] == [7, 7]
    db.close()


async def test_a_plain_action_does_not_block_the_loop():
    started, release = threading.Event(), threading.Event()

    def slow():
        started.set()
        return release.wait(60)

    running = asyncio.ensure_future(PlanExecutor([slow]).aexecute(bind([slow], step("slow"))))
    await asyncio.to_thread(started.wait)
    release.set()
    assert (await running).steps[0].value is True


def test_stop_iteration_fails_the_step_and_does_not_hang():
    def first():
        return next(iter([]))

    assert run([first], step("first")).status == "FAILED"


def test_an_interrupt_reaches_the_caller_and_later_calls_work():
    def interrupted():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        call(interrupted, {})
    USER.set("ann")
    assert call(whoami, {}) == "ann"


def test_a_stream_gives_its_items_and_then_its_error():
    async def stream():
        yield USER.get()
        raise ConnectionError

    USER.set("ann")
    items = iterate_sync(stream())
    assert next(items) == "ann"
    with pytest.raises(ConnectionError):
        next(items)


def script(code):
    prelude = "import os, threading\nfrom tests.plans.support import action, run, step\n"
    return subprocess.check_output([sys.executable, "-c", prelude + code], cwd=ROOT, text=True, timeout=120)


def test_a_hung_action_that_timed_out_lets_the_process_end():
    code = "print(run([action(lambda: threading.Event().wait(), name='a', timeout=0.05)], step('a')).status)"
    assert script(code).strip() == "IN_DOUBT"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_can_use_sync_forms():
    code = """
def go(): print(run([action(lambda: 1, name="a")], step("a")).status, flush=True)
go()
if os.fork(): os.wait()
else: go(); os._exit(0)
"""
    assert script(code).split() == ["SUCCEEDED"] * 2


def leave():
    sys.exit(2)


async def aleave():
    sys.exit(0)


@pytest.mark.parametrize("function", [leave, aleave])
@pytest.mark.parametrize(("read_only", "status"), [(True, "FAILED"), (False, "IN_DOUBT")])
async def test_an_action_that_exits_ends_only_its_own_step(function, read_only, status):
    tools = [action(function, name="cli", read_only=read_only)]
    assert (await PlanExecutor(tools).aexecute(bind(tools, step("cli")))).status == status
    assert run(tools, step("cli")).status == status


async def test_a_callback_that_exits_runs_nothing():
    tools = [action(lambda: None, name="pay", approval=leave)]
    result = await PlanExecutor(tools, on_event=lambda _: leave()).aexecute(bind(tools, step("pay")))
    assert "could not be checked" in result.explain()


def test_an_exit_from_a_signal_handler_still_ends_the_program():
    code = """
import signal, sys
signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
try: run([action(lambda: signal.raise_signal(signal.SIGTERM), name="a")], step("a"))
except SystemExit: print("ended")
"""
    assert script(code).strip() == "ended"


async def test_blocked_reads_leave_threads_for_other_runs():
    all_started, release = threading.Barrier(101), threading.Event()

    @action(read_only=True)
    def hang(number: int):
        all_started.wait(60)
        release.wait(60)

    each = {**step("hang", number={"from_item": ""}), "for_each": list(range(100))}
    blocked = asyncio.ensure_future(PlanExecutor([hang], concurrency=100).aexecute(bind([hang], each)))
    try:
        await asyncio.to_thread(all_started.wait, 60)
        USER.set("ann")
        assert (await PlanExecutor([whoami]).aexecute(bind([whoami], step("whoami")))).steps[0].value == "ann"
    finally:
        release.set()
    assert (await blocked).status == "SUCCEEDED"


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs signals")
def test_ctrl_c_during_parallel_reads_ends_the_process():
    code = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
main = threading.main_thread().ident
all_started = threading.Barrier(3, action=lambda: signal.pthread_kill(main, signal.SIGINT))
def hang():
    all_started.wait()
    while True: threading.Event().wait(0.05)
try: run([action(hang, read_only=True)], *[step("hang")] * 3)
except KeyboardInterrupt: print("interrupted")
"""
    assert script(code).strip() == "interrupted"


def test_the_process_waits_for_a_write_that_it_stopped_awaiting():
    code = """
import asyncio, time
from tests.plans.support import PlanExecutor, bind
started = threading.Event()
def save():
    started.set(); threading.main_thread().join(); time.sleep(0.2); print("saved", flush=True)
async def main():
    running = asyncio.ensure_future(PlanExecutor([save]).aexecute(bind([save], step("save"))))
    await asyncio.to_thread(started.wait)
asyncio.run(main())
"""
    assert script(code).strip() == "saved"


def test_a_sync_form_has_the_signature_and_docstring_of_its_async_form():
    executor = PlanExecutor([])
    assert inspect.signature(executor.execute) == inspect.signature(executor.aexecute)
    assert executor.execute.__doc__ == executor.aexecute.__doc__ and executor.execute.__name__ == "execute"


def test_ctrl_c_in_a_write_is_no_failure_even_if_its_step_hears_of_it_first(patch_import):
    @action
    def pay():
        raise KeyboardInterrupt

    def already_ended(running):
        """As in Python 3.14, a future that has ended gives its outcome without a turn of the loop."""
        if not running.exception(10):
            return asyncio.wrap_future(running)
        ended = asyncio.get_running_loop().create_future()
        ended.set_exception(running.exception())
        return ended

    plan, executor = (
        Planner(actions=[pay]).bind({"steps": [{"action": "pay", "args": {}}]}),
        PlanExecutor([pay]),
    )
    patch_import("argi_actions._sync", asyncio, wrap_future=already_ended)
    with pytest.raises(KeyboardInterrupt):
        executor.execute(plan)
    assert executor.get(plan.id).status == "STALLED"
    assert executor.resume(plan.id).status == "IN_DOUBT"
