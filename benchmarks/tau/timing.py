"""The CPU time that the library spends on a recorded program."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import Any
from unittest.mock import patch

from argi_actions.planning import _program_plans
from argi_actions.programs._evaluator import Evaluation
from argi_actions.programs._program import Program
from benchmarks.tau.recording import Exchange, NoReply, Recording, Reply
from benchmarks.tau.shop import Data, Record, Shop
from benchmarks.tau.sides import planner_for

_REPEATS = 3
_STAGES = {
    "parsing": (Program, "__init__"),
    "checking types": (_program_plans, "mistakes_in"),
    "evaluating, in all passes": (Evaluation, "evaluate"),
}


async def _once(data: Data, task: Record, replies: Sequence[Reply]) -> dict[str, float]:
    seconds = dict.fromkeys(_STAGES, 0.0)

    def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **options: Any) -> Any:
            started = time.process_time()
            try:
                return function(*args, **options)
            finally:
                seconds[stage] += time.process_time() - started

        return call

    shop, exchange = Shop(data), Exchange(replies)
    planner = planner_for(data, shop, exchange)
    with ExitStack() as stack, suppress(NoReply):
        for stage, (holder, name) in _STAGES.items():
            stack.enter_context(patch.object(holder, name, timed(stage, getattr(holder, name))))
        started = time.process_time()
        await planner.aplan(task["instruction"])
    whole = time.process_time() - started - shop.seconds_reading
    return {
        **seconds,
        "those three together": sum(seconds.values()),
        "all of plan(), with a new planner": whole,
    }


async def report_times(data: Data, tasks: Sequence[Record], recording: Recording) -> None:
    """Each task counts with its best of a few runs. The shop's own functions are left out."""
    runs = [
        [await _once(data, task, recording.replies[task["index"]]) for _ in range(_REPEATS)] for task in tasks
    ]
    for stage in runs[0][0]:
        times = sorted(1000 * min(run[stage] for run in repeats) for repeats in runs)
        ninetieth = times[math.ceil(0.9 * len(times)) - 1]
        print(f"  {stage}: median {statistics.median(times):.1f} ms, 90th percentile {ninetieth:.1f} ms")
