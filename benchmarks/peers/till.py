"""The functions of the fault table. Their effects go to a file, which outlives a killed process."""

import asyncio
import json
import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import StrictInt

JOURNAL = "effects.jsonl"


def read_effects(folder: Path = Path()) -> list[list[Any]]:
    path = folder / JOURNAL
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def _record(*effect: object) -> str:
    with open(JOURNAL, "a") as journal:
        journal.write(json.dumps(effect) + "\n")
    return "ok"


async def add(product: str, quantity: int) -> str:
    """Add a product to the basket."""
    # Melons are slow. The first lemons are fatal, after time enough to save the other calls' results.
    fatal = product == "lemons" and ["lemons", quantity] not in read_effects()
    await asyncio.sleep(1 if fatal or product.startswith("melon") else 0)
    result = _record(product, quantity)
    if fatal:
        os.kill(os.getpid(), signal.SIGKILL)
    return result


def functions(unit: str, strict: bool) -> list[Callable[..., Any]]:
    add.__annotations__["quantity"] = StrictInt if strict else int

    async def charge(amount: int) -> str:
        await asyncio.sleep(0.3)
        return _record(unit, amount)

    charge.__doc__ = f"Charge the card an amount in {unit}."
    return [add, charge]
