"""The embedded model on three apps that it was not developed on, on follow-ups, and on Schema-Guided Dialogue.

Run: python -m benchmarks.local_model [SGD_FOLDER] [--show-misses]
"""

import argparse
import statistics
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from argi_actions import Planner
from benchmarks.local_model.apps import APPS
from benchmarks.local_model.followups import Story, Verdict, play, stories
from benchmarks.local_model.labels import Outcome, calls_of, score
from benchmarks.local_model.sgd import first_turns

LEAST_EXACT, MOST_WRONG_YET_READY, MOST_SECONDS = 0.75, 0.03, 0.1


def report(name: str, outcomes: Sequence[Outcome], show_misses: bool = False) -> bool:
    """Print one row, and say whether it meets the targets."""
    total = len(outcomes)
    exact = sum(outcome.exact for outcome in outcomes)
    wrong = sum(outcome.wrong_yet_ready for outcome in outcomes)
    declined = sum(not outcome.exact and outcome.plan.no_action for outcome in outcomes)
    times = sorted(outcome.seconds for outcome in outcomes)
    slow = times[int(total * 0.95)]
    print(
        f"{name:<14}{total:>4} requests  exact {exact:>3} ({exact / total:4.0%})  "
        f"wrong yet READY {wrong:>2} ({wrong / total:5.1%})  abstained in error {declined:>3}  "
        f"CPU median {statistics.median(times) * 1000:3.0f} ms, 95% under {slow * 1000:3.0f} ms"
    )
    for miss in (outcome for outcome in outcomes if show_misses and not outcome.exact):
        print(f"    {miss.request!r}: {miss.plan.status.value} {calls_of(miss.plan) or miss.plan.message}")
    return exact / total >= LEAST_EXACT and wrong / total <= MOST_WRONG_YET_READY and slow < MOST_SECONDS


def report_followups(name: str, dialogues: Sequence[Story], show_misses: bool = False) -> None:
    played = [(story, *play(story)) for story in dialogues]
    counts = Counter(verdict for _, verdict, _ in played)
    print(f"{name:<14}{len(played):>4} dialogues", *(f"{v} {counts[v]}" for v in get_args(Verdict)), sep="  ")
    for story, verdict, reply in played:
        if show_misses and verdict != "right":
            print(f"    {' > '.join(story.messages)!r}: {verdict}: {reply!r}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sgd", nargs="?", type=Path, help="a folder with schema.json and dialogues_*.json")
    parser.add_argument(
        "--show-misses", action="store_true", help="an app is no longer unseen once it is tuned on"
    )
    options = parser.parse_args()
    if options.sgd and not (options.sgd / "schema.json").is_file():
        parser.error(f"{options.sgd} has no schema.json")

    by_kind: dict[str, list[Outcome]] = defaultdict(list)
    for name, app in APPS.items():
        planner = Planner("local", [app()])
        planner.plan("show me everything")  # Warms the caches, with words that are not among the requests.
        lines = Path(__file__).with_name(f"{name}.txt").read_text("utf-8").splitlines()
        rows = [[cell.strip() for cell in line.split("|")] for line in lines if line and line[0] != "#"]
        outcomes = [score(planner, request, label) for _, request, label in rows]
        report(name, outcomes, options.show_misses)
        for (kind, *_), outcome in zip(rows, outcomes, strict=True):
            by_kind[kind].append(outcome)
    met = report("all three", [outcome for outcomes in by_kind.values() for outcome in outcomes])
    for kind, outcomes in by_kind.items():
        report(f"  {kind}", outcomes)
    report_followups("follow-ups, seen", stories()[::2], options.show_misses)
    report_followups("follow-ups, held out", stories()[1::2], options.show_misses)
    if options.sgd:
        turns = list(first_turns(options.sgd))
        # The misses of the first, third, ... dialogues of the sample in the docs have informed the rules.
        report("SGD, odd", turns[::2], options.show_misses)
        report("SGD, even", turns[1::2], options.show_misses)
    print("The three apps meet the targets." if met else "The three apps miss a target.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
