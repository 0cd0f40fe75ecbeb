"""Coverage-guided fuzzing of the reply reader and the binder behind it. Not part of CI.

Run: pip install atheris; python -m benchmarks.fuzz_reading [SECONDS]
Any text must give a plan that survives JSON, and a reply that is a bare object must not be READY once cut.
"""

import json
import sys
import tempfile
from pathlib import Path

import atheris  # type: ignore[import-not-found]

with atheris.instrument_imports(include=["argi_actions.planning", "argi_actions.plans"]):
    from argi_actions.planning._reading import read_reply
    from argi_actions.plans import Limits, Plan, PlanStatus
    from argi_actions.plans._binding import BadDocument, bind, read_document
    from argi_actions.plans._choices import LiveChoices
    from argi_actions.plans._scope import BindingFacts
    from argi_actions.plans._words import Words
    from argi_actions.tools import ToolRegistry


def find(name: str, late: bool = False) -> list[dict[str, int]]:
    return []


def pay(order: int, note: str | None = None, tags: list[str] | None = None) -> None:
    pass


TOOLS = {tool.name: tool for tool in ToolRegistry([find, pay])}
LIMITS = Limits()
STEPS = [
    {"id": "s1", "action": "find", "args": {"name": "Ann", "late": True}},
    {
        "action": "pay",
        "for_each": {"from_step": "s1"},
        "when": {"value": {"from_step": "s1", "path": "0.id"}, "is": "gt", "to": 1},
        "args": {"order": {"from_item": "id"}, "note": {"join": ["a", {"literal": 1}]}, "tags": ["b"]},
    },
]
PLAN = json.dumps({"message": "ok", "steps": STEPS})
SEEDS = [
    PLAN,
    f"<think>{{}}</think>Here:\n```json\n{PLAN}\n```",
    json.dumps(PLAN),
    f"{PLAN} {PLAN}",
    json.dumps({"steps": [{"action": "pay", "args": json.dumps({"order": {"ask": "Which?"}})}]}),
]


def plan_for(text: str) -> Plan:
    try:
        document = read_document(read_reply(text, LIMITS), LIMITS)
    except BadDocument as fault:
        return Plan.failed(fault.code, str(fault))
    return bind(document, TOOLS, BindingFacts(Words(["pay Ann 7"]), {}, LiveChoices()))


def check(data: bytes) -> None:
    text = data.decode(errors="surrogateescape")
    plan = plan_for(text)
    assert Plan.from_json(plan.to_json()) == plan
    if plan.status is PlanStatus.READY and text.startswith('{"') and is_json(text):
        cut = text.rstrip()[: 1 + sum(data) % (len(text.rstrip()) - 1)]
        assert plan_for(cut).status is PlanStatus.ERROR


def is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def main() -> None:
    seconds = int(sys.argv[1]) if len(sys.argv) > 1 else 600
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS):
            Path(corpus, str(number)).write_text(seed)
        atheris.Setup([sys.argv[0], corpus, f"-max_total_time={seconds}", "-print_final_stats=1"], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
