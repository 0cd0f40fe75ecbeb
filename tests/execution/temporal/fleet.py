"""Worker processes that get killed, the app that they host, and a storm of runs over them."""

import asyncio
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from argi_actions import ActionContext, NotFound, action
from argi_actions.errors import StoreError
from argi_actions.execution.temporal import TemporalExecutor
from tests.docs import ROOT
from tests.execution.support import bind, ref, step
from tests.temporal import new_queue


class Orders:
    """Every call leaves a line in a file, at once, and then takes a moment in which it can be killed."""

    def __init__(self, folder=None):
        self.folder = Path(folder or os.environ["ORDERS_FOLDER"])

    def calls(self):
        path = self.folder / "calls"
        return Counter(path.read_text().splitlines() if path.exists() else [])

    async def called(self, line):
        with (self.folder / "calls").open("a") as file:
            file.write(f"{line}\n")
        await asyncio.sleep(0.05)
        while (self.folder / f"hold {line.split()[0]}").exists():
            await asyncio.sleep(0.01)
        return line

    @action(read_only=True)
    async def look(self, order: str) -> str:
        await self.called(f"look {order}")
        return order

    @action
    async def reserve(self, order: str) -> str:
        return await self.called(f"reserve {order}")

    @action(approval=True, quote=lambda: 40)
    async def charge(self, order: str) -> str:
        return await self.called(f"charge {order}")

    @action(idempotent=True)
    async def tag(self, order: str, context: ActionContext) -> str:
        return await self.called(f"tag {order} {context.idempotency_key}")


class Fleet:
    """Processes of `argi worker`, for a `with` block."""

    def __init__(self, server, folder, size, *, lease=3.0, app=f"{__name__}:Orders"):
        self._server, self._folder, self._size, self._app = server, folder, size, app
        self.task_queue = new_queue()
        self._options = {"task_queue": self.task_queue, "lease": lease}
        self.url = f"temporal://{server.address}?task_queue={self.task_queue}&lease={lease}"
        self.processes = []

    def executor(self, actions, **options):
        return TemporalExecutor(actions, self._server.address, **{"timeout": 60, **self._options, **options})

    def __enter__(self):
        self.processes += [self._start() for _ in range(self._size)]
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()

    def _start(self):
        with (Path(self._folder) / "workers.log").open("a") as log:
            return subprocess.Popen(
                [sys.executable, "-m", "argi_actions.cli", "worker", self._app, "--store", self.url],
                cwd=ROOT,
                env={**os.environ, "ORDERS_FOLDER": str(self._folder)},
                stdout=log,
                stderr=log,
            )

    def replace(self, index, how=signal.SIGKILL):
        self.processes[index].send_signal(how)
        self.processes[index].wait()
        self.processes[index] = self._start()


async def _see_through(runner, app, plan, order, counts):
    """As a caller and an operator would, who try again after an outage. Nobody resumes anything."""
    run = None
    while run is None or run.status != "SUCCEEDED":
        try:
            if run is None:
                run = await runner.aexecute(plan)
            elif run.status == "AWAITING_APPROVAL":
                run = await runner.aapprove(plan.id, run.approvals[0].id, by="ann")
            elif run.status == "IN_DOUBT":
                (doubt,) = [each for each in run.steps if each.status == "IN_DOUBT"]
                line = f"{doubt.action} {order}"
                outcome = "succeeded" if app.calls()[line] else "retry"
                counts[f"{doubt.action} in doubt"] += 1
                run = await runner.aresolve(
                    plan.id, doubt.id, outcome=outcome, by="operator", value=line, attempt=doubt.attempt
                )
            elif run.status in ("RUNNING", "STALLED"):
                await asyncio.sleep(0.5)
                run = await runner.aget(plan.id)
            else:
                counts[f"lost: {run.status} {run.error}"] += 1
                return
        except NotFound:
            counts["lost: not found"] += 1
            return
        except StoreError:
            counts["calls that met an outage"] += 1
            await asyncio.sleep(0.5)
            # A run that was ever seen must still be there, and is not started afresh.
            with suppress(StoreError):
                run = run and await runner.aget(plan.id)
    counts["succeeded"] += 1


def storm(server, folder, *, runs, workers, kills, at_once=12, lease=3.0):
    """Kill workers at random moments and the server once. Gives counts, and the faults that were found."""
    app, counts, chance, over = Orders(folder), Counter(), random.Random(1), threading.Event()
    later = [step(name, order=ref("s1")) for name in ("reserve", "charge", "tag")]
    plans = {f"o{n}": bind(app, step("look", order=f"o{n}"), *later) for n in range(runs)}

    def wreck(fleet):
        # Paced by the calls made, and not by the clock, so that a slow machine sees the same storm.
        moments = [(chance.uniform(1, 3.6 * runs), chance.randrange(workers)) for _ in range(kills)]
        for calls, victim in sorted([*moments, (2 * runs, -1)]):
            while app.calls().total() < calls:
                if over.wait(0.02):
                    return
            if victim < 0:
                server.kill()
                server.start()
            else:
                fleet.replace(victim)
            counts["server kills" if victim < 0 else "worker kills"] += 1
            for index, process in enumerate(fleet.processes):
                if process.poll() is not None:  # It started while the server was down.
                    fleet.replace(index)

    async def run_all(runner):
        room = asyncio.Semaphore(at_once)

        async def one(order):
            async with room:
                await _see_through(runner, app, plans[order], order, counts)

        await asyncio.gather(*map(one, plans))

    with Fleet(server, folder, workers, lease=lease) as fleet:
        wrecker, began = threading.Thread(target=wreck, args=[fleet]), time.monotonic()
        wrecker.start()
        try:
            asyncio.run(run_all(fleet.executor(app, timeout=10)))
        finally:
            over.set()
            wrecker.join()
        counts["seconds"] = round(time.monotonic() - began)
        reader = fleet.executor(app)
        faults = [
            f"{order} is lost" for order, plan in plans.items() if reader.get(plan.id).status != "SUCCEEDED"
        ]
    calls = app.calls()
    for order in plans:
        writes = [f"reserve {order}", f"charge {order}"]
        faults += [f"{line} was called {calls[line]} times" for line in writes if calls[line] != 1]
        if sum(line.startswith(f"tag {order} ") for line in calls) != 1:
            faults.append(f"tag {order} did not have one idempotency key")
    counts["reads and idempotent writes called again"] = calls.total() - len(calls)
    return counts, faults
