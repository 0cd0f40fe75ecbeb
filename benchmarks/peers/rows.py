"""The measurements. Each gives its tables and its targets, and leaves out a target whose peers were not picked."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from benchmarks.peers.environments import (
    CODE_MODE,
    FINAL,
    OURS,
    RESPONDING,
    SDK,
    Environments,
    Side,
    Worker,
    our_packages,
    peer_packages,
)
from benchmarks.peers.errands import ERRANDS
from benchmarks.peers.report import Target, table
from benchmarks.peers.server import Server

Findings = Iterator[str | Target]
Figures = dict[str, float]
Samplers = dict[str, Callable[[], Figures]]

SESSIONS, TURNS_EACH = 200, 2
_SOAK_SESSIONS, _SOAK_TURNS = 1_000, 100_000
_FAKE_SECONDS = 0.05
_FLOOR = "one SDK request"
_WITH_FAKE = ("ours", "code", "framework")


@dataclass(frozen=True)
class Run:
    """`workers` holds one warm process for each side. A `quick` run takes one sample of each figure."""

    environments: Environments
    server: Server
    workers: Mapping[Side, Worker]
    quick: bool = False

    def sides(self, *kinds: str) -> list[Side]:
        """The picked sides of these kinds, or all of them."""
        return [side for side in self.workers if side.kind in kinds or not kinds]

    def lines(self, *kinds: str) -> dict[str, tuple[Side, str]]:
        """Each table line's side and builder. A side's variant comes just after it."""
        return {
            name: (side, builder)
            for side in self.sides(*kinds)
            for name, builder in filter(None, [(side.name, "build"), side.variant])
        }

    def best(self, figures: Mapping[str, float], *kinds: str) -> tuple[str, float] | None:
        """The name and figure of the lowest among the lines of these kinds."""
        return min(((name, figures[name]) for name in self.lines(*kinds)), key=lambda x: x[1], default=None)

    def samplers(self, tools: int, *, http: bool, once: bool = False) -> Samplers:
        """Builds and warms each side. One with no framework has no fake model."""
        samplers: Samplers = {}
        for name, (side, builder) in (self.lines() if http else self.lines(*_WITH_FAKE)).items():
            self.workers[side].call("build", builder, tools, self.server.base_url if http else None, builder)
            samplers[name] = partial(self.workers[side].call, "sample", builder, once)
        return samplers

    def floor(self) -> Samplers:
        sample = partial(self.workers[SDK].call, "request", 10, self.server.base_url)
        sample()
        return {_FLOOR: sample}

    def counted(self, side: Side, *call: object) -> Figures:
        """What the server saw of one call to a worker."""
        self.server.forget()
        self.workers[side].call(*call)
        return {
            "calls": len(self.server.requests),
            "sent": self.server.received(),
            "written": self.server.written,
        }

    def interleave(self, samplers: Samplers, rounds: int) -> dict[str, Figures]:
        """The median of each figure, by sampler. They take turns, and each round begins one further on."""
        names, samples = list(samplers), defaultdict(lambda: defaultdict(list))
        for number in range(1 if self.quick else rounds):
            first = number % len(names)
            for name in names[first:] + names[:first]:
                for figure, value in samplers[name]().items():
                    samples[figure][name].append(value)
                self.server.forget()
        return {
            figure: {name: statistics.median(by[name]) for name in names} for figure, by in samples.items()
        }


def search(run: Run) -> Findings:
    counts = {
        name: [run.counted(side, "errand", request, run.server.base_url, builder) for request in ERRANDS]
        for name, (side, builder) in run.lines(*_WITH_FAKE, "loop").items()
    }
    calls, sent, written = (
        {name: sum(count[figure] for count in each) for name, each in counts.items()}
        for figure in ("calls", "sent", "written")
    )
    yield table(
        ["Three requests", "Model calls", "Request bytes", "Reply bytes"],
        (
            [name, "+".join(str(count["calls"]) for count in each), sent[name], written[name]]
            for name, each in counts.items()
        ),
    )
    for what, totals, bound in (("calls", calls, 0.4), ("bytes", sent, 1 / 3)):
        for ours, rival in ((OURS.name, FINAL), (RESPONDING, CODE_MODE.name)):
            loop, least = run.best(totals, "framework", "loop")
            yield Target(f"Search: {what}, {ours} / {loop}'s loop", totals[ours] / least, "at most", bound)
            if rival in totals:
                yield Target(f"Search: {what}, {ours} / {rival}", totals[ours] / totals[rival], "at most", 1)


def wire(run: Run) -> Findings:
    small, large = (
        {
            name: run.counted(side, "build", builder, tools, run.server.base_url, builder)
            for name, (side, builder) in run.lines().items()
        }
        for tools in (10, 100)
    )
    yield table(
        ["Three steps", "Model calls", "Bytes, 10 tools", "Bytes, 100 tools"],
        ([name, count["calls"], count["sent"], large[name]["sent"]] for name, count in small.items()),
    )
    yield Target("Model calls", small[OURS.name]["calls"], "at most", 1)
    for tools, counts in ((10, small), (100, large)):
        sent = {name: count["sent"] for name, count in counts.items()}
        name, least = run.best(sent, "framework", "loop")
        yield Target(f"Request bytes at {tools} tools, ours / {name}'s", sent[OURS.name] / least, "under", 1)


def cpu(run: Run) -> Findings:
    fake = run.interleave(run.samplers(10, http=False), rounds=21)["cpu"]
    http = run.interleave(run.samplers(10, http=True) | run.floor(), rounds=21)["cpu"]
    yield table(
        ["CPU ms a turn", "In process", "Over HTTP"],
        ([name, fake[name] * 1000 if name in fake else None, s * 1000] for name, s in http.items()),
    )
    if best := run.best(fake, "code", "framework"):
        yield Target(f"CPU in process, ours / {best[0]}'s", fake[OURS.name] / best[1], "at most", 0.2)
    yield Target(f"CPU over HTTP, ours / {_FLOOR}", http[OURS.name] / http[_FLOOR], "at most", 1.5)


def wall(run: Run) -> Findings:
    samplers = run.samplers(10, http=True, once=True)
    with run.server.taking(0.5):
        seconds = run.interleave(samplers, rounds=1)["wall"]
    yield table(["500 ms a model call", "Wall ms"], ([name, s * 1000] for name, s in seconds.items()))
    name, least = run.best(seconds, "framework", "loop")
    yield Target(f"Wall time, {name}'s loop / ours", least / seconds[OURS.name], "at least", 3.5)
    yield Target(
        f"Wall time, {name}'s loop / ours {RESPONDING}", least / seconds[RESPONDING], "at least", 1.8
    )


def large(run: Run) -> Findings:
    """1,000 tools, with a peer's own tool search where it has one."""
    counts, samplers, defined = {}, {}, {}
    with ExitStack() as stack:
        for name, (side, builder) in run.lines().items():
            # A new process, so that no cache is warm and no other row inherits its heap.
            worker = stack.enter_context(run.environments.start(side))
            setting = "search" if "search" in side.settings else None
            worker.call("build", "small", 10, run.server.base_url, builder, setting)
            run.server.forget()
            defined[name] = worker.call("build", "large", 1_000, run.server.base_url, builder, setting)[
                "first"
            ]
            counts[name] = len(run.server.requests), run.server.received()
            samplers[name] = partial(worker.call, "sample", "large")
        spent = run.interleave(samplers | run.floor(), rounds=5)["cpu"]
    yield table(
        ["1,000 tools", "Model calls", "Request bytes", "CPU ms a turn"],
        ([name, *count, spent[name] * 1000] for name, count in counts.items()),
    )
    sent = {name: size for name, (_, size) in counts.items()}
    name, least = run.best(sent, "code", "framework", "loop")
    yield Target(f"Request bytes at 1,000 tools, ours / {name}", sent[OURS.name] / least, "under", 1)
    yield Target(
        f"CPU at 1,000 tools, ours / {_FLOOR} with 10", spent[OURS.name] / spent[_FLOOR], "at most", 2.5
    )
    if best := run.best(defined, "framework"):
        yield Target(f"Defining 1,000 actions, ours / {best[0]}'s", defined[OURS.name] / best[1], "under", 1)


_TEN_ACTIONS = """
from argi_actions import ToolRegistry, action
from benchmarks.peers import shop
assert all(tool.parameters for tool in ToolRegistry([action(f) for f in shop.functions(10)]))
"""
_IMPORTS = {
    "`action`, and ten actions with their schemas": _TEN_ACTIONS,
    # The package loads these two only when they are asked for, and every app that plans asks for them.
    "The same, with `Planner` and `PlanExecutor`": f"{_TEN_ACTIONS}from argi_actions import PlanExecutor, Planner\n",
    "pydantic, with one model": """
from pydantic import BaseModel
class Line(BaseModel):
    sku: str
    quantity: int
""",
}


def imports(run: Run) -> Findings:
    def sample(code: str) -> Figures:
        timed = f"from time import process_time as now\nstarted = now(){code}print(now() - started)"
        return {"cpu": float(run.environments.run(OURS, timed))}

    spent = run.interleave({name: partial(sample, code) for name, code in _IMPORTS.items()}, rounds=11)["cpu"]
    yield table(["Importing", "CPU ms"], ([name, s * 1000] for name, s in spent.items()))
    actions, whole, pydantic = spent.values()
    yield Target("Import with ten actions, ours / pydantic's", actions / pydantic, "at most", 2)
    yield Target(
        "Import with the planner and executor too, ours / pydantic's", whole / pydantic, "at most", 2
    )


def process(run: Run) -> Findings:
    """What each library installs, how fast it starts, and how many conversations one process carries."""

    def start(side: Side) -> Figures:
        with run.environments.start(side) as worker:
            return {"cpu": worker.call("build", "first", 10, run.server.base_url)["process"]}

    def converse(side: Side) -> float:
        with run.environments.start(side) as worker:
            worker.call("build", "talk", 10, None)
            return (
                SESSIONS
                * TURNS_EACH
                / worker.call("converse", "talk", SESSIONS, TURNS_EACH, _FAKE_SECONDS)["wall"]
            )

    def installed(side: Side) -> tuple[str | None, int]:
        if side is OURS:
            return None, our_packages("openai")
        packages = peer_packages(side)
        return packages[side.packages.split()[0].partition("[")[0]], len(packages)

    cold = run.interleave({side.name: partial(start, side) for side in run.workers}, rounds=3)["cpu"]
    rates = {side.name: converse(side) for side in run.sides(*_WITH_FAKE)}
    yield table(
        ["Library", "Version", "Packages", "First turn, CPU s", "Turns a second"],
        ([side.name, *installed(side), cold[side.name], rates.get(side.name)] for side in run.workers),
    )
    yield Target("Packages in the core install", our_packages(), "at most", 20)
    if best := max(
        (side.name for side in run.sides("code", "framework")), key=rates.__getitem__, default=None
    ):
        what = f"Turns a second in {SESSIONS} conversations, ours / {best}'s"
        yield Target(what, rates[OURS.name] / rates[best], "at least", 5)


def memory(run: Run) -> Findings:
    marks = range(10_000, _SOAK_TURNS + 1, 10_000)
    with run.environments.start(OURS) as worker:
        worker.call("build", "talk", 10, None)
        more = partial(
            worker.call, "converse", "talk", _SOAK_SESSIONS, marks.step // _SOAK_SESSIONS, _FAKE_SECONDS
        )
        peaks = {turns: more()["peak_mb"] for turns in marks}
    yield table(["Turns", *(f"{turns:,}" for turns in peaks)], [["Peak MB", *peaks.values()]])
    growth = peaks[_SOAK_TURNS] / peaks[30_000]
    yield Target(f"Memory after {_SOAK_TURNS:,} turns / after 30,000", growth, "at most", 1.05)
