"""How the time to read a reply grows from 100 kB to 1 MB, for ordinary and for awkward text.

Run: python -m benchmarks.reading
"""

import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from argi_actions.planning._reading import read_reply
from argi_actions.plans import Limits
from argi_actions.plans._binding import BadDocument

PLAN = '{"steps": [{"action": "ping", "args": {}}]}'
# Linear growth gives 10, and quadratic 100.
MOST_GROWTH = 20


def filled(piece: str, before: str = "", after: str = "") -> Callable[[int], str]:
    return lambda size: before + piece * ((size - len(before + after)) // len(piece)) + after


ROW = json.dumps({"id": 1, "price": 2.5, "name": "pears"}) + ","
REPLIES = {
    "a plan with many values": filled(ROW, '{"steps": [{"action": "save", "args": {"rows": [', "0]}}]}"),
    "the same, cut off": filled(ROW, '{"steps": [{"action": "save", "args": {"rows": ['),
    "prose, then a plan": filled("Let me see. ", after=PLAN),
    "reasoning blocks, then a plan": filled("<think>{</think>", after=PLAN),
    "small objects, then a plan": filled('{"a": 1} ', after=PLAN),
    "one plan many times": filled(PLAN),
    "opening braces": filled("{"),
    "closing braces": filled("}"),
    "braces and spaces": filled("{" + " " * 99),
    "unclosed objects": filled('{"a":'),
    "broken objects": filled('{"a" ' + "x" * 2000),
    "an unclosed string": filled("{ \\n", '{"message": "'),
    "unclosed reasoning": filled("<think>"),
    "fences": filled("```json\n"),
}


def seconds(text: str) -> float:
    """CPU time for one reading: the least of five rounds, each long enough to measure."""
    rounds = []
    for _ in range(5):
        start, readings = time.process_time(), 0
        while (spent := time.process_time() - start) < 0.03:
            with suppress(BadDocument):
                read_reply(text, Limits())
            readings += 1
        rounds.append(spent / readings)
    return min(rounds)


def main() -> int:
    growths = []
    for name, make in REPLIES.items():
        small, large = seconds(make(100_000)), seconds(make(1_000_000))
        growths.append(large / small)
        print(f"{name:32}{small * 1000:8.2f} ms{large * 1000:9.2f} ms{large / small:7.1f} times")
    return int(max(growths) > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
