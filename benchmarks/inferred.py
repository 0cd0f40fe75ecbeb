"""How often `ask_inferred` asks about BFCL's accepted values, and about values swapped in from other cases.

It needs no model. Run: python -m benchmarks.inferred DATA_FOLDER
"""

import argparse
import random
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from argi_actions import Tool
from argi_actions.evals._bfcl import Case, read_cases
from argi_actions.plans import Limits, Plan, Source
from argi_actions.plans._binding import bind, read_document
from argi_actions.plans._scope import BindingFacts
from argi_actions.plans._words import Words
from benchmarks.bfcl import arguments, is_valid


def bound(case: Case, steps: list[dict[str, Any]], ask_inferred: bool) -> Plan:
    tools = [Tool.from_schema(f["name"], f["description"], f["parameters"], dict) for f in case.functions]
    facts = BindingFacts(Words([case.request]), ask_inferred=ask_inferred)
    return bind(read_document({"steps": steps}, Limits()), {tool.name: tool for tool in tools}, facts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    cases = [case for case in read_cases(parser.parse_args().folder) if case.calls and is_valid(case)]
    pool = defaultdict(list)
    for case in cases:
        for name, value in arguments(case.calls[0]).items():
            pool[name, type(value)].append(value)
    counts: Counter[str] = Counter()
    choose = random.Random(0).choice
    for case in cases:
        steps = [{"action": call.name, "args": arguments(call)} for call in case.calls]
        sources = [s for step in bound(case, steps, False).calls for s in step.sources.values()]
        counts["accepted plans"] += 1
        counts["  with a value labelled inferred"] += Source.INFERRED in sources
        counts["  asked about"] += bool(bound(case, steps, True).pending_params)
        call = case.calls[0]
        for name, value in arguments(call).items():
            if others := [other for other in pool[name, type(value)] if other not in call.accepted[name]]:
                swapped = [{"action": call.name, "args": arguments(call) | {name: choose(others)}}]
                plain = bound(case, swapped, False)
                if plain.status == "READY" and plain.calls[0].sources.get(name) is not Source.DEFAULT:
                    asked = [question.name for question in bound(case, swapped, True).pending_params]
                    counts["swapped values that bind, and are not the default"] += 1
                    counts["  labelled inferred"] += plain.calls[0].sources.get(name) is Source.INFERRED
                    counts["  caught"] += name in asked
    for label, count in counts.items():
        print(f"{label}: {count:,}")


if __name__ == "__main__":
    main()
