"""Race eight processes for one cap, kill some of them, and count what went wrong.

In each round, every process asks for a refund for the same new owner, whose cap is 500 a day. Some refunds
fail, some are undone, and some need approval, which is given, refused or left open. In about one round of
four, a process kills itself just before or after one of its writes to the store. At the end, sweeps finish
what was left, and these are counted:

- `passed`: owners who were ever paid more than the cap, by the actions' own log.
- `lost notices`: open approvals and writes in doubt of which `notify` was never told.
- `wrong room`: owners whose room is not exactly the cap less what their runs hold.

Run: python -m benchmarks.caps_soak [ROUNDS]
"""

import itertools
import logging
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from multiprocessing.connection import Connection
from pathlib import Path

from argi_actions import ActionContext, ActionFailed, ExecutionResult, PlanExecutor, Planner, action
from argi_actions.execution import Cap, Notice
from argi_actions.storage import Record, Store, open_store
from tests.postgres import PostgresServer

CAP = Decimal(500)
FAULTS = ("passed", "lost notices", "wrong room")
_FATES = ("pay", "pay", "fail", "undo", "approve", "reject", "leave open")
_LEASE = 1.0
# The library gives a writer five seconds to store the run that it reserved room for.
_SETTLING_TIME = 5.1

_PROCESSES = multiprocessing.get_context("forkserver")


@dataclass(frozen=True)
class Job:
    owner: str
    amount: Decimal
    fate: str
    #: The process dies at this moment. Each write has two: just before it, and just after.
    dies_at: int | None = None


class Desk:
    """The app. It logs each payment and notice with one append, so the log has them in their true order."""

    def __init__(self, store: Store, log: Path) -> None:
        self._log = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        caps = [Cap("refund.amount", CAP, per="day")]
        self.executor = PlanExecutor(self, store=store, caps=caps, notify=self._tell, lease=_LEASE)
        self._planner = Planner(actions=self)

    def close(self) -> None:
        os.close(self._log)

    def _write(self, line: str) -> None:
        os.write(self._log, f"{line}\n".encode())

    def _tell(self, notice: Notice) -> None:
        self._write(f"notice {notice.run_id} {notice.kind}")

    def _take_back(self, amount: Decimal, context: ActionContext) -> None:
        self._write(f"paid {context.owner} {-amount}")

    @action(approval=lambda fate: fate in ("approve", "reject", "leave open"), undo=_take_back)
    def refund(self, amount: Decimal, fate: str, context: ActionContext) -> None:
        """Refund money."""
        if fate == "fail":
            raise ActionFailed("The bank declined it.")
        self._write(f"paid {context.owner} {amount}")

    def do(self, job: Job) -> ExecutionResult:
        # In this zone it is about noon, so no day ends during the soak.
        zone = f"Etc/GMT{int(job.owner.partition('.')[0]) - 12:+d}"
        step = {"action": "refund", "args": {"amount": str(job.amount), "fate": job.fate}}
        plan, executor = self._planner.bind({"steps": [step]}), self.executor
        run = executor.execute(plan, context=ActionContext(owner=job.owner, timezone=zone))
        if run.approvals and job.fate != "leave open":
            decide = executor.approve if job.fate == "approve" else executor.reject
            return decide(run.run_id, run.approvals[0].id, by="manager")
        return executor.undo(run.run_id) if job.fate == "undo" and run.status == "SUCCEEDED" else run


def _work(url: str, log: Path, pipe: Connection) -> None:
    logging.disable(logging.WARNING)
    store = open_store(url)
    put, moments, dies_at = store.put, itertools.count(), None

    def maybe_die() -> None:
        if next(moments) == dies_at:
            os.kill(os.getpid(), signal.SIGKILL)

    def mortal_put(record: Record) -> int:
        maybe_die()
        version = put(record)
        maybe_die()
        return version

    store.put = mortal_put  # type: ignore[method-assign]
    desk = Desk(store, log)
    pipe.send("ready")
    while job := pipe.recv():
        moments, dies_at = itertools.count(), job.dies_at
        pipe.send(str(desk.do(job).status))
        dies_at = None


class Worker:
    def __init__(self, url: str, log: Path) -> None:
        self.pipe, theirs = _PROCESSES.Pipe()
        self.process = _PROCESSES.Process(target=_work, args=(url, log, theirs), daemon=True)
        self.process.start()
        theirs.close()
        self.pipe.recv()

    def outcome(self) -> str:
        try:
            return str(self.pipe.recv())
        except (EOFError, ConnectionError):
            self.process.join()
            assert self.process.exitcode == -signal.SIGKILL, "A worker crashed."
            return "kills"

    def stop(self) -> None:
        """With a kill, so that the notices which it has not delivered are left to the sweeps."""
        self.process.kill()
        self.process.join()
        self.pipe.close()


def _race(url: str, log: Path, owners: list[str], processes: int, chance: random.Random) -> Counter[str]:
    counts: Counter[str] = Counter()
    workers = [Worker(url, log) for _ in range(processes)]
    try:
        for owner in owners:
            doomed = chance.randrange(processes) if chance.random() < 0.5 else None
            for at, worker in enumerate(workers):
                amount = Decimal(chance.randrange(5_000, 30_000)) / 100
                dies_at = chance.randrange(14) if at == doomed else None
                job = Job(owner, amount, chance.choice(_FATES), dies_at)
                try:
                    worker.pipe.send(job)
                except ConnectionError:  # It died just after its last reply, in a notice's write.
                    continue
            for at, worker in enumerate(workers):
                counts[outcome := worker.outcome()] += 1
                if outcome == "kills":
                    worker.stop()
                    workers[at] = Worker(url, log)
    finally:
        for worker in workers:
            worker.stop()
    return counts


def _every_run(executor: PlanExecutor) -> Iterator[ExecutionResult]:
    after = None
    while page := executor.runs(limit=500, after=after):
        yield from page
        after = page[-1].run_id


def _faults(desk: Desk, log: Path, owners: list[str]) -> Counter[str]:
    time.sleep(_SETTLING_TIME)
    while desk.executor.sweep():
        pass
    paid: defaultdict[str, Decimal] = defaultdict(Decimal)
    passed, told = set(), set()
    for kind, subject, detail in map(str.split, log.read_text().splitlines()):
        if kind == "notice":
            told.add((subject, detail))
        else:
            paid[subject] += Decimal(detail)
            passed |= {subject} if paid[subject] > CAP else set()
    held: defaultdict[str | None, Decimal] = defaultdict(Decimal)
    needed = set()
    for run in _every_run(desk.executor):
        if run.status in ("SUCCEEDED", "AWAITING_APPROVAL", "IN_DOUBT"):
            assert run.plan
            held[run.owner] += Decimal(str(run.plan.calls[0].args["amount"]))
        if kind := {"AWAITING_APPROVAL": "approval_requested", "IN_DOUBT": "step_in_doubt"}.get(
            run.status, ""
        ):
            needed.add((run.run_id, kind))
    faults = Counter(
        {"passed": len(passed), "notices needed": len(needed), "lost notices": len(needed - told)}
    )
    faults["wrong room"] = sum(not _has_exactly(desk, owner, CAP - held[owner]) for owner in owners)
    return faults


def _has_exactly(desk: Desk, owner: str, room: Decimal) -> bool:
    too_much, enough = (desk.do(Job(owner, room + extra, "pay")).status for extra in (Decimal("0.01"), 0))
    return (too_much, enough) == ("REFUSED", "SUCCEEDED")


def soak(url: str, folder: Path, rounds: int, processes: int = 8, seed: int = 1) -> dict[str, int]:
    """How each refund ended, the kills, and each of `FAULTS`."""
    _PROCESSES.set_forkserver_preload(["argi_actions.execution", "argi_actions.testing", "psycopg"])
    log, hour = Path(tempfile.mkdtemp(dir=folder)) / "log", time.gmtime().tm_hour
    owners = [f"{hour}.{number}" for number in range(rounds)]
    with open_store(url) as store:
        desk = Desk(store, log)
        try:
            return {**_race(url, log, owners, processes, random.Random(seed)), **_faults(desk, log, owners)}
        finally:
            desk.close()


def main() -> int:
    rounds, faults = int(sys.argv[1]) if sys.argv[1:] else 1_000, 0
    with tempfile.TemporaryDirectory() as folder, PostgresServer() as server:
        for name, url in (("SQLite", f"sqlite:///{folder}/runs.db"), ("PostgreSQL", server.url())):
            began = time.monotonic()
            counts = soak(url, Path(folder), rounds)
            print(f"{name}, {rounds:,} rounds in {time.monotonic() - began:.0f} s: {counts}", flush=True)
            faults += sum(counts[fault] for fault in FAULTS)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
