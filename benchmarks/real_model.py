"""The planner beside a real model's own tool calling, on BFCL and Schema-Guided Dialogue.

Run: python -m benchmarks.real_model DATA MODEL REPLIES [--base-url URL] [--share 0.25] [--style document]

DATA holds bfcl/ and sgd/. REPLIES is a folder that keeps the replies and their times, so a stopped run goes
on where it was. Each request is asked once a side. The other settings reuse those replies, and only a second
attempt calls the model again.
"""

import argparse
import dataclasses
import json
from collections import Counter, defaultdict
from pathlib import Path

from argi_actions import Tier, Tool
from argi_actions.chat import open_model
from argi_actions.conversation import App
from argi_actions.evals import Case, evaluate, read_bfcl
from argi_actions.testing import RecordedClient
from benchmarks.local_model.sgd import tools_of

COMPLETE = {
    "simple_python": 25,
    "multiple": 20,
    "parallel": 15,
    "parallel_multiple": 10,
    "live_simple": 20,
    "live_multiple": 10,
}
NOTHING_FITS, LACKING = 25, 40
# A small model on a CPU reads about 100 tokens a second.
MOST_TOOL_CHARS = 2_500
SETTINGS = {"second attempt": {"max_attempts": 2}, "ask_inferred": {"ask_inferred": True}}


def spread(rows, count):
    return [rows[at * len(rows) // count] for at in range(count)]


def bfcl(data: Path, name: str, count: int) -> list[Case]:
    """Even rows only, as the prompt was chosen on odd ones."""
    rows = read_bfcl(data / "bfcl" / f"BFCL_v4_{name}.json")[::2]
    sizes = [sum(len(t.description) + len(json.dumps(t.parameters)) for t in row.app.actions) for row in rows]
    return spread([row for row, size in zip(rows, sizes, strict=True) if size <= MOST_TOOL_CHARS], count)


def lacking(data: Path, count: int) -> list[Case]:
    """First turns that leave out a required value. Every intent is declared as a write."""
    services = {each["service_name"]: each for each in json.loads((data / "sgd/schema.json").read_bytes())}
    cases = []
    for dialogue in json.loads((data / "sgd/dialogues_001.json").read_bytes())[::2]:
        turn = dialogue["turns"][0]
        service, state = services[turn["frames"][0]["service"]], turn["frames"][0]["state"]
        intent = next(each for each in service["intents"] if each["name"] == state["active_intent"])
        if set(intent["required_slots"]) - set(state["slot_values"]):
            tools = [Tool.from_schema(t.name, t.description, t.parameters, print) for t in tools_of(service)]
            expect = {"status": "PENDING", "steps": [intent["name"]]}
            app = App(tools, name=service["service_name"])
            cases.append(Case(turn["utterance"], expect, id=dialogue["dialogue_id"], app=app))
    return spread(sorted(cases, key=lambda case: case.app.name), count)


def tally(trials, times=None) -> Counter:
    counts = Counter()
    for trial in trials:
        counts["right"] += trial.verdict == "exact"
        counts["wrong yet READY"] += trial.verdict == "wrong_ready"
        counts["needless question"] += trial.verdict == "needless_question"
        counts["output tokens"] += trial.usage.output_tokens
        counts["seconds"] += times[trial.case.id] if times else 0
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("model")
    parser.add_argument("replies", type=Path)
    parser.add_argument("--base-url")
    parser.add_argument("--share", type=float, default=1, help="Use this share of the requests.")
    parser.add_argument("--style")
    parser.add_argument("--planner-only", action="store_true", help="Leave out plain tool calling.")
    given = parser.parse_args()
    live = open_model(given.model, **({"base_url": given.base_url} if given.base_url else {}))
    times_file = given.replies / "seconds.json"
    times = json.loads(times_file.read_text()) if times_file.exists() else {}

    def scores(cases, baseline=False, **options):
        client = RecordedClient(given.replies / "replies.jsonl", live, record=True)
        tier = Tier(client, style=given.style, max_tokens=400)
        cases = [
            dataclasses.replace(c, app=dataclasses.replace(c.app, planner_options=options)) for c in cases
        ]
        return evaluate([], cases, tier, concurrency=1, baseline=baseline).scores

    def some(count):
        return max(round(count * given.share), 1)

    groups = {
        "complete": [
            case for name, count in COMPLETE.items() for case in bfcl(given.data, name, some(count))
        ],
        "nothing fits": bfcl(given.data, "irrelevance", some(NOTHING_FITS)),
        "lacks a value": lacking(given.data, some(LACKING)),
    }
    for group, cases in groups.items():
        rows = defaultdict(Counter)
        # The sides take turns, so that a change in the machine's load falls on both.
        for start in range(0, len(cases), 5):
            for score in scores(cases[start : start + 5], baseline=not given.planner_only):
                side = "plain tool calling" if score.is_baseline else "planner"
                kept = times.setdefault(side if score.is_baseline else f"{side}, {given.style}", {})
                kept |= {trial.case.id: trial.seconds for trial in score.trials if trial.case.id not in kept}
                rows[side].update(tally(score.trials, kept))
            times_file.write_text(json.dumps(times))
        rows |= {name: tally(scores(cases, **options)[0].trials) for name, options in SETTINGS.items()}
        print(f"{group}: {len(cases)} requests")
        for name, counts in rows.items():
            figures = ", ".join(f"{n:.0f} {what}" for what, n in counts.items() if n or what != "seconds")
            print(f"  {name}: {figures}", flush=True)


if __name__ == "__main__":
    main()
