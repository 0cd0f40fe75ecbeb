"""Coverage-guided fuzzing of programs: the parser, the check, the evaluator and the binder. Not part of CI.

Run: pip install atheris; python -m benchmarks.fuzz_programs [SECONDS]
Any text must give a plan that survives JSON and shows no Python object, within 5 seconds and 1 GB, and must
write nothing. Random bytes are seldom Python, so most mutations swap one expression for another.
"""

import ast
import asyncio
import random
import sys
import tempfile
import warnings
from collections import Counter
from contextlib import suppress
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

import atheris  # type: ignore[import-not-found]
from pydantic import BaseModel

with atheris.instrument_imports(include=["argi_actions.programs"]):
    from argi_actions import ActionFailed, Plan, Planner, action

LOOP = asyncio.new_event_loop()
WRITES: list[object] = []
STATUSES: Counter[str] = Counter()


class Order(BaseModel):
    id: int
    name: str
    price: Decimal
    placed: date
    tags: list[str]
    options: dict[str, str]
    note: str | None = None


@action(read_only=True)
async def find(name: str) -> list[Order]:
    """Find orders."""
    if not name:
        raise ActionFailed("There is no such name.")
    shared: dict[str, Any] = {"placed": date(2026, 3, 1), "tags": ["a", "b"], "options": {"size": "M"}}
    return [Order(id=n, name=f"Lamp {n}", price=Decimal("9.95") * n, **shared) for n in (1, 2, 3)]


@action(read_only=True, untrusted=True)
async def echo(value: Any) -> Any:
    """Give the value back."""
    return value


@action
async def pay(order: int, amount: Decimal = Decimal(1), note: str = "", extra: Any = None) -> Order:
    """Pay an order."""
    WRITES.append(order)
    raise ActionFailed("Nothing is paid here.")


PLANNER = Planner(actions=[find, echo, pay], lookups=True, picker=lambda criterion, items: 0)
FOUND = 'os = find(name="Ann")\no = os[0]\n'
SEEDS = [
    FOUND + body
    for body in (
        'x = one([o for o in os if o.price > 10 and "lamp" in o.name.lower()])\npay(order=x.id, amount=x.price)',
        'p = pay(order=pick(os, "red").id, note=ask("Why?"))\npay(order=p.id, note=f"Paid {p.name}")',
        "p = pay(order=1)\nfor t in p.tags:\n    if p.price >= 2 and not p.note:\n        pay(order=2, note=t)",
        'for o in pick_all(os, "all"):\n    pay(**{"order": o.id}, extra=[o.options, None, True, (1, 2.5)])',
        'say(f"{sum(o.price for o in os) / 3:>8,.2f} {round(o.price * 2 - 1, 1)} {len(os) // 2 % 5} {-o.id!r}")',
        "pay(order=max(os, key=lambda o: (o.placed, -o.price)).id, extra=sorted(o.tags, reverse=True)[:1])",
        'x = attempt(find(name=""))\npay(order=1 if x is None else x[0].id, extra=min([], default=0) or 9 ** 9)',
        'pay(order=1, extra={k.upper(): v.split(",") for k, v in o.options.items() if k not in o.tags})',
        'say(", ".join(o.tags).replace("a", "bb").strip() * 3 + o.options.get("size", "") + str(o.placed.year))',
        'x = [echo(value=[t, o]) for t in o.tags for o in os]\nx += [1]\npay(order=int("7"), extra=x[-1])',
        'if any(o.id == 2 for o in os) and all(o.tags):\n    say(o.placed.isoformat())\nelse:\n    find(name="b")',
        'pay(order=abs(-1), extra=[float("1e5"), list(zip(os, o.tags)), {1, 2}, o.placed - o.placed])',
    )
]
PARTS = [node for seed in SEEDS for node in ast.walk(ast.parse(seed)) if isinstance(node, ast.expr)]


def mutate(data: bytes, max_size: int, seed: int) -> bytes:
    draw = random.Random(seed)
    if draw.random() < 0.7:
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError, IndexError):
            nodes = [node for node in ast.walk(ast.parse(data)) if isinstance(node, ast.expr)]
            old, new = draw.choice(nodes), ast.unparse(draw.choice(draw.choice([PARTS, nodes])))
            lines = data.splitlines(keepends=True)
            start = len(b"".join(lines[: old.lineno - 1])) + old.col_offset
            end = len(b"".join(lines[: (old.end_lineno or 1) - 1])) + (old.end_col_offset or 0)
            return (data[:start] + new.encode() + data[end:])[:max_size]
    return bytes(atheris.Mutate(data, max_size))


def check(data: bytes) -> None:
    source = data.decode(errors="surrogateescape")
    # On this thread, as the fuzzer follows no other.
    plan = LOOP.run_until_complete(PLANNER.abind({"program": source}, "pay Ann 7"))
    stored = plan.to_json()
    assert not WRITES
    assert Plan.from_json(stored) == plan
    assert not any(
        sign in stored and sign not in source for sign in (" object at 0x", "<class '", "<function ")
    )
    plan.explain()
    STATUSES[plan.status.value] += 1
    if STATUSES.total() % 10_000 == 0:
        print(dict(STATUSES), flush=True)


def main() -> None:
    seconds = int(sys.argv[1]) if len(sys.argv) > 1 else 600
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(SEEDS):
            Path(corpus, str(number)).write_text(seed)
        options = [f"-max_total_time={seconds}", "-timeout=5", "-rss_limit_mb=1024", "-print_final_stats=1"]
        atheris.Setup([sys.argv[0], corpus, *options, *sys.argv[2:]], check, custom_mutator=mutate)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
