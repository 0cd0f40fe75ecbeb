"""tau-bench retail (Sierra, MIT): each task as one planned program, and as this library's own tool loop.

Replay the model-written replies:  python -m benchmarks.tau DATA_FOLDER
Ask a live model:                  python -m benchmarks.tau DATA_FOLDER --model ollama:NAME --first 5
Record through files, in rounds:   python -m benchmarks.tau DATA_FOLDER --side loop --relay FOLDER

A task is right if its writes are the reference's, in any order. A few references hold a write that the shop
refuses, so a second count compares only the writes that changed the shop. A plan that asks a question, or fails,
is a miss. What the assistant says is not scored.
"""

import argparse
import asyncio
import statistics
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from argi_actions.chat import open_model
from benchmarks.tau.recording import Exchange, Recording
from benchmarks.tau.relay import Relay
from benchmarks.tau.shop import Data, Record
from benchmarks.tau.sides import Outcome, as_loop, as_program, reference
from benchmarks.tau.timing import report_times

SIDES = ("programs", "loop")
FINISHED = ("SUCCEEDED", "answer", "COMPLETED")


@dataclass(frozen=True)
class Row:
    task: int
    exchange: Exchange
    outcome: Outcome
    expected: Outcome

    @property
    def is_right(self) -> bool:
        return self.outcome.ending in FINISHED and self.outcome.sent == self.expected.sent

    @property
    def has_same_effect(self) -> bool:
        return self.outcome.ending in FINISHED and self.outcome.done == self.expected.done


async def run(side: str, data: Data, task: Record, exchange: Exchange, style: str) -> Row:
    if side == "loop":
        outcome = await as_loop(data, task, exchange)
    else:
        outcome = await as_program(data, task, exchange, None if style == "default" else style)
    return Row(task["index"], exchange, outcome, reference(data, task))


def report(side: str, rows: list[Row], show_misses: bool) -> None:
    right, calls = sum(row.is_right for row in rows), [row.exchange.calls for row in rows]
    print(f"{side}: {right} of {len(rows)} ({right / len(rows):.1%}) have the reference's writes")
    print(f"  {sum(row.has_same_effect for row in rows)} change the shop as the reference does")
    print(
        f"  {sum(bool(Counter(r.outcome.done) - Counter(r.expected.done)) for r in rows)} make a wrong change"
    )
    picks = statistics.mean(row.exchange.picks for row in rows)
    print(f"  model calls a task: {statistics.mean(calls):.2f} (picks {picks:.2f}), at most {max(calls)}")
    print(f"  request bytes a task: {statistics.mean(row.exchange.request_bytes for row in rows):,.0f}")
    print(f"  endings: {dict(Counter(row.outcome.ending for row in rows).most_common())}")
    print(f"  missed: {[row.task for row in rows if not row.is_right]}")
    for row in rows:
        if show_misses and not row.is_right:
            print(f"\nTask {row.task}: {row.outcome.ending}\n{row.outcome.detail}")
            sent, wanted = Counter(row.outcome.sent), Counter(row.expected.sent)
            for label, writes in (("extra", sent - wanted), ("lacks", wanted - sent)):
                print(*(f"  {label} {write}\n" for write in writes), sep="", end="")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("folder", type=Path, help="holds tasks.json, tools.json, policy.md and the three tables")
    add("--side", choices=SIDES, help="run only this side")
    add("--first", type=int, metavar="N", help="run only the first N tasks")
    add("--part", type=int, nargs=2, default=(1, 1), metavar=("K", "N"), help="every Nth task, from the Kth")
    add("--model", help="a model string to ask, in place of the recording")
    add("--style", default="program", choices=("program", "calls", "document", "default"))
    add("--recordings", type=Path, default=Path(__file__).parent / "replies", metavar="FOLDER")
    add("--relay", type=Path, metavar="FOLDER", help="take replies from this folder, and write prompts to it")
    add("--misses", action="store_true", help="show each missed task's writes")
    add("--times", action="store_true", help="also time the recorded programs")
    add("--at-least", type=int, default=0, metavar="N", help="fail if a side gets fewer tasks right")
    options = parser.parse_args()
    if not (options.folder / "tasks.json").exists():
        parser.error(f"{options.folder} holds no tasks.json")
    if options.relay and (options.model or not options.side):
        parser.error("--relay needs --side, and takes no --model")
    return options


async def main(options: argparse.Namespace) -> int:
    data, (part, parts) = Data(options.folder), options.part
    tasks = data.tasks[part - 1 :: parts][: options.first]
    live = open_model(options.model) if options.model else None
    relay = Relay(options.relay) if options.relay else None
    results = {}
    for side in [options.side] if options.side else SIDES:
        recording = Recording(options.recordings / f"{side}.jsonl")
        if relay:
            relay.collect(recording)
        rows = results[side] = [
            await run(side, data, task, Exchange(recording.replies[task["index"]], live), options.style)
            for task in tasks
        ]
        if relay:
            print(
                relay.publish({row.task: row.exchange.unanswered for row in rows if row.exchange.unanswered})
            )
            return 0
        report(side, rows, options.misses)
        if options.times and side == "programs":
            await report_times(data, tasks, recording)
    if len(results) == len(SIDES):
        programs, loop = (sum(row.exchange.request_bytes for row in results[side]) for side in SIDES)
        print(f"programs send {programs / max(loop, 1):.1%} of the loop's bytes")
    return int(any(sum(row.is_right for row in rows) < options.at_least for rows in results.values()))


if __name__ == "__main__":
    sys.exit(asyncio.run(main(arguments())))
