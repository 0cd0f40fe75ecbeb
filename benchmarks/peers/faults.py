"""The fault table. Each cell is worked out from the recorded effects, and from what the library told its caller."""

import signal
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.peers import script, till
from benchmarks.peers.environments import Failed, Side, Worker
from benchmarks.peers.report import table
from benchmarks.peers.rows import Findings, Run
from benchmarks.peers.sides import Setting


class Trial:
    """One fault on one side, in a folder of its own."""

    def __init__(self, run: Run, side: Side, setting: Setting | None) -> None:
        self.run, self.side, self.setting, self.worker = run, side, setting, run.workers[side]
        self.folder = Path(tempfile.mkdtemp(dir=run.environments.scratch))

    def effects(self) -> list[list[Any]]:
        return till.read_effects(self.folder)

    def open(self, worker: Worker, *, durable: bool = True, unit: str = "cents") -> Worker:
        worker.call("open_till", str(self.folder), self.run.server.base_url, durable, unit, self.setting)
        return worker

    def another_process(self) -> Worker:
        return self.run.environments.start(self.side)

    def say(self, *texts: str, session: str | None = None) -> list[str]:
        self.run.server.requests.clear()
        errors = self.open(self.worker, durable=False).call("say", texts, session)
        if not self.run.server.requests:
            raise Failed(f"{self.side.name} never asked the model, so the fault was not tried: {errors}")
        return errors

    def pause_before_charge(self) -> None:
        self.open(self.worker).call("durably", "start", script.CHARGE)
        if self.effects():
            raise Failed(f"{self.side.name} did not wait for approval.")


def third_invalid(trial: Trial) -> str:
    trial.say(script.THIRD_INVALID)
    return f"{len(trial.effects())} ran"


def add_then_charge(trial: Trial) -> str:
    trial.say(script.ADD_THEN_CHARGE)
    ran = tuple(name for name, _ in trial.effects())
    return {("melon", "cents"): "in order", ("cents", "melon"): "reversed"}.get(ran, f"{len(ran)} ran")


def true_for_int(trial: Trial) -> str:
    trial.say(script.TRUE_FOR_INT)
    return "ran" if trial.effects() else "refused"


def two_turns(trial: Trial) -> str:
    texts = (script.ONE_TURN, script.OTHER_TURN)
    with trial.run.server.taking(0.1):
        errors = trial.say(*texts, session="one")
    trial.worker.call("say", [script.RECALL], "one")
    history = str(trial.run.server.requests[-1].body["messages"])
    if script.RECALL not in history:
        raise Failed(f"The session of {trial.side.name} took no further turn.")
    effects = Counter(quantity for _, quantity in trial.effects())
    harms = {
        "not run": len(texts) - len(effects),
        "forgotten": sum(text not in history for text in texts),
        "repeated": effects.total() - len(effects),
        "raised": len(errors),
    }
    return ", ".join(f"{count} {harm}" for harm, count in harms.items() if count) or "both kept"


def tool_changes(trial: Trial) -> str:
    trial.pause_before_charge()
    with trial.another_process() as deployed:
        status = trial.open(deployed, unit="dollars").call("durably", "approve")
    return ", ".join(f"charged {unit}" for unit, _ in trial.effects()) or status.lower()


def two_resume(trial: Trial) -> str:
    trial.pause_before_charge()
    with trial.another_process() as other:
        both = [trial.worker, trial.open(other)]
        for worker in both:
            worker.send("durably", "approve")
        for worker in both:
            worker.receive()
    return f"{len(trial.effects())} charged"


def killed(trial: Trial) -> str:
    with trial.another_process() as victim:
        with suppress(Failed):
            trial.open(victim).call("durably", "start", script.CRASH)
        if victim.process.poll() != -signal.SIGKILL:
            raise Failed(f"{trial.side.name} did not reach the call that kills it.")
    status = trial.open(trial.worker).call("durably", "recover")
    counts = Counter(name for name, _ in trial.effects())
    if len(counts) != len(script.CALLS[script.CRASH]):
        return f"{len(counts)} ran"
    repeated = counts.total() - len(counts)
    return f"{repeated} repeated" if repeated else status.lower().replace("_", " ")


class Fault(NamedTuple):
    """`setting` is the one that may change the outcome. `durable` if it needs the side's `Durable`."""

    outcome: Callable[[Trial], str]
    setting: Setting | None
    durable: bool = False


_FAULTS = {
    "The third of three calls is invalid": Fault(third_invalid, "approval"),
    "A slow `add`, then `charge`": Fault(add_then_charge, "sequential"),
    "`true` for an int": Fault(true_for_int, "strict"),
    "Two turns at once in one session": Fault(two_turns, "lock"),
    "Cents become dollars while an approval waits": Fault(tool_changes, None, durable=True),
    "Two processes resume one approval": Fault(two_resume, "claim", durable=True),
    "Killed just after the last write": Fault(killed, "durable", durable=True),
}


def _cell(run: Run, side: Side, fault: Fault) -> str:
    """The outcome on the defaults, and then the one with the setting, if that differs."""
    if fault.durable and not side.durable:
        return "not run"
    settings = [None, fault.setting] if fault.setting in side.settings else [None]
    return " → ".join(dict.fromkeys(fault.outcome(Trial(run, side, setting)) for setting in settings))


def faults(run: Run) -> Findings:
    sides = run.sides("ours", "code", "framework")
    yield table(
        ["Fault", *(side.name for side in sides)],
        ([name, *(_cell(run, side, fault) for side in sides)] for name, fault in _FAULTS.items()),
    )
