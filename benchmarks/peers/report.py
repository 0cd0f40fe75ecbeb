"""Markdown tables, and each measured figure beside its target."""

import operator
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

_TESTS = {"at most": operator.le, "at least": operator.ge, "under": operator.lt}


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [head, *([_cell(value) for value in row] for row in rows)]
    top, *body = (f"| {' | '.join(line)} |" for line in lines)
    return "\n".join([top, "|---" * len(head) + "|", *body])


def pasted(page: str, new: str) -> str:
    """The page with `new` in place of its table that has the same heading line."""
    return re.sub(rf"(?m)^{re.escape(new.splitlines()[0])}(\n\|.*)+", lambda _: new, page)


def _cell(value: object) -> str:
    if isinstance(value, float) and abs(value) < 100:
        return f"{value:.2f}" if abs(value) < 10 else f"{value:.1f}"
    if isinstance(value, int | float):
        return f"{value:,.0f}"
    return "" if value is None else str(value)


@dataclass(frozen=True)
class Target:
    what: str
    figure: float
    test: str
    bound: float

    @property
    def met(self) -> bool:
        return _TESTS[self.test](self.figure, self.bound)


def targets_table(targets: Iterable[Target]) -> str:
    return table(
        ["Measure", "Figure", "Target", "Result"],
        (
            [t.what, f"{t.figure:.3g}", f"{t.test} {t.bound:.3g}", "met" if t.met else "**missed**"]
            for t in targets
        ),
    )
