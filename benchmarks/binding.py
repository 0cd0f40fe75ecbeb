"""How binding time grows with a plan's size, in CPU time. No model takes part, and no data is read.

Run: python -m benchmarks.binding [DATA_FOLDER]
"""

import argparse
import sys
import time
from collections.abc import Callable
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel, Field

from argi_actions import Param, Planner, action

PRODUCTS = [f"product {n}" for n in range(200)]
# Ten times the size may take this many times as long. A quadratic cost would show as 100.
MOST_GROWTH = 15


class Line(BaseModel):
    id: int
    price: Decimal


@action
def add(
    product: Annotated[str, Param(choices=lambda: PRODUCTS)],
    quantity: Annotated[int, Field(gt=0), Param(grounded=True)],
    after: int | None = None,
    notes: list[str] | None = None,
) -> Line:
    raise AssertionError("binding calls no action")


def adding(**args: Any) -> dict[str, Any]:
    return {"action": "add", "args": {"product": "Product 7", "quantity": "6", **args}}


def chained(size: int) -> list[Any]:
    return [adding(), *(adding(after={"from_step": f"s{n}", "path": "id"}) for n in range(1, size))]


#: Each shape's status, its steps for a size, and the smaller of the two sizes.
SHAPES: dict[str, tuple[str, Callable[[int], list[Any]], int]] = {
    "steps of plain values": ("READY", lambda size: [adding(after=n) for n in range(size)], 20),
    "steps that each use the last": ("READY", chained, 20),
    "steps with a question": ("PENDING", lambda size: [adding(quantity=None)] * size, 20),
    "steps with a mistake": ("ERROR", lambda size: [adding(after=[], colour=1)] * size, 20),
    "for_each items": (
        "READY",
        lambda size: [{**adding(after={"from_item": ""}), "for_each": list(range(size))}],
        100,
    ),
    "texts in a list": ("READY", lambda size: [adding(notes=[f"note {n}" for n in range(size)])], 2_000),
    "placeholders in a list": ("PENDING", lambda size: [adding(notes=["<note>"] * size)], 2_000),
    "questions in a list": ("PENDING", lambda size: [adding(notes=[{"ask": "What?"}] * size)], 2_000),
}


def seconds(planner: Planner, steps: list[Any], status: str) -> float:
    """The best of five."""
    times = []
    for _ in range(5):
        start = time.process_time()
        plan = planner.bind({"steps": steps}, "add six of product 7")
        times.append(time.process_time() - start)
        if plan.status != status:
            sys.exit(f"Expected {status}:\n{plan.explain()[:500]}")
    return min(times)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", help="not read; taken so that every benchmark is run alike")
    parser.parse_args()
    planner, worst = Planner(actions=[add]), 0.0
    for name, (status, steps, size) in SHAPES.items():
        small, large = (seconds(planner, steps(n), status) for n in (size, size * 10))
        worst = max(worst, large / small)
        print(
            f"{size:,} to {size * 10:,} {name}: {small * 1000:.1f} to {large * 1000:.1f} ms, {large / small:.1f}x"
        )
    return 0 if worst <= MOST_GROWTH else 1


if __name__ == "__main__":
    sys.exit(main())
