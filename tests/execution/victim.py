"""An app whose effects are lines in a file, and the processes that run it and get killed."""

import multiprocessing
import os
import signal
import time
from collections import Counter
from pathlib import Path

from argi_actions import ActionContext, PlanExecutor, action
from argi_actions.storage import open_store
from tests.execution.support import bind, ref, step

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload([__name__, "psycopg"])

EVERY_EFFECT = [
    *(f"{verb} {seat}" for verb in ("hold", "free") for seat in "AB"),
    *("charge", "refund", "tag", "untag", "mail", "unmail"),
]


class Tickets:
    def __init__(self, path, after_effect=lambda: None):
        self.path = Path(path)
        self.after_effect = after_effect

    def effects(self):
        return Counter(self.path.read_text().splitlines() if self.path.exists() else [])

    def effect(self, line):
        with self.path.open("a") as file:
            file.write(f"{line}\n")
        self.after_effect()
        return line

    @action(read_only=True)
    def seats(self) -> list[str]:
        return ["A", "B"]

    @action(undo=lambda self, seat: self.effect(f"free {seat}"))
    def hold(self, seat: str) -> str:
        return self.effect(f"hold {seat}")

    @action(approval=True, quote=lambda: 40, undo=lambda self: self.effect("refund"))
    def charge(self) -> str:
        return self.effect("charge")

    @action(idempotent=True, undo=lambda self: self.effect("untag"))
    def tag(self, context: ActionContext) -> str:
        keys = self.path.with_suffix(".keys")
        with keys.open("a") as file:
            file.write(f"{context.idempotency_key}\n")
        assert len(set(keys.read_text().split())) == 1
        return "tag" if self.effects()["tag"] else self.effect("tag")

    @action(undo=lambda self: self.effect("unmail"))
    def mail(self, text: str) -> str:
        assert text == "hold B"
        return self.effect("mail")


def five_steps():
    each = step("hold", for_each=ref("s1"), seat={"from_item": ""})
    return bind(
        Tickets(os.devnull),
        step("seats"),
        each,
        step("charge"),
        step("tag"),
        step("mail", text=ref("s2", "1")),
    )


def see_through(runner, app, plan):
    """Run, approve and undo from wherever the run stands, settling doubts as an operator would."""
    result = runner.execute(plan)
    while result.status != "UNDONE":
        if result.status == "RUNNING":
            time.sleep(0.01)
            result = runner.get(plan.id)
        elif result.status == "AWAITING_APPROVAL":
            result = runner.approve(plan.id, result.approvals[0].id, by="ann")
        elif result.status == "IN_DOUBT":
            result = _settle(runner, app, result)
        elif result.status == "SUCCEEDED":
            result = runner.undo(plan.id)
        else:
            assert result.status in ("STALLED", "QUEUED"), result.explain()
            result = runner.resume(plan.id)
    return result


def _settle(runner, app, result):
    (doubt,) = [each for each in result.steps if each.status == "IN_DOUBT"]
    undos = {"hold": "free", "charge": "refund", "tag": "untag", "mail": "unmail"}
    verb = undos[doubt.action] if doubt.finished_at else doubt.action
    assert verb != "tag", "An idempotent write needs no person."
    line = f"{verb} {doubt.args.get('seat', '')}".strip()
    outcome = "succeeded" if app.effects()[line] else "retry"
    return runner.resolve(
        result.run_id, doubt.id, outcome=outcome, by="operator", value=line, attempt=doubt.attempt
    )


def work(url, path, plan, die_at=None, started=None):
    """`die_at` counts the moments just before and after each write of the ledger, and after each effect."""
    moments = 0

    def moment():
        nonlocal moments
        moments += 1
        if moments == die_at:
            os.kill(os.getpid(), signal.SIGKILL)

    def put(record):
        if not record.parts:  # A renewal, which may or may not happen.
            return real_put(record)
        moment()
        version = real_put(record)
        moment()
        return version

    app = Tickets(path, moment)
    with open_store(url) as store:
        real_put, store.put = store.put, put
        runner = PlanExecutor(app, store=store, lease=0.05)
        if started:
            started.send(True)
        see_through(runner, app, plan)


def faults_after_takeover(store, path, plan):
    """Finish a killed worker's run, and say what was repeated or lost."""
    app = Tickets(path)
    runner = PlanExecutor(app, store=store)
    recorded = runner.get(plan.id).data if store.get("run", plan.id) else {}
    result = see_through(runner, app, plan)
    wrong = [line for line in EVERY_EFFECT if app.effects()[line] != 1]
    return wrong + [step_id for step_id, value in recorded.items() if result.data[step_id] != value]


def race(url, path, plans, start):
    app = Tickets(path)
    with open_store(url) as store:
        runner = PlanExecutor(app, store=store)
        for plan in plans:
            start.wait(120)
            runner.execute(plan)
            start.wait(120)
            waiting = runner.get(plan.id)
            start.wait(120)
            runner.approve(plan.id, waiting.approvals[0].id, by=str(os.getpid()))


def freeze_in_first_write(url, path, plan):
    app = Tickets(path, lambda: os.kill(os.getpid(), signal.SIGSTOP))
    with open_store(url) as store:
        assert PlanExecutor(app, store=store, lease=2).execute(plan).status == "FAILED"
