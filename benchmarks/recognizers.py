"""How many numbers and dates in public sentences are grounded, and how often a near miss is too.

Run: python -m benchmarks.recognizers RECOGNIZERS [SGD] [--show]
RECOGNIZERS holds Recognizers-Text specs as Number-de.json, DateTime-de.json and so on. SGD holds
Schema-Guided Dialogue's dialogues_*.json, for everyday English dates. --show prints each failure.
"""

import json
import re
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

from argi_actions.plans._words import Words

#: The day on which Schema-Guided Dialogue's conversations take place.
SGD_NOW = datetime(2019, 3, 1, 9)


@dataclass
class Case:
    """A sentence. Each of its `values` is a list of right readings, and one of them should be grounded."""

    text: str
    locale: str | None
    now: datetime | None
    values: list[list[str]]
    near_misses: set[str]


def number_cases(path: Path, locale: str) -> Iterator[Case]:
    for row in json.loads(path.read_text(encoding="utf-8")):
        found = [(r["Text"], Decimal(r["Resolution"]["value"].replace(",", "."))) for r in row["Results"]]
        near = {miss for written, value in found for miss in near_numbers(written, value)}
        near -= {value for _, value in found}
        if found:
            yield Case(
                row["Input"], locale, None, [[f"{value:f}"] for _, value in found], {f"{n:f}" for n in near}
            )


def near_numbers(written: str, value: Decimal) -> Iterator[Decimal]:
    """The sign, a piece of the digits or of the value, the other separator, and a neighbour."""
    yield from (-value, value + 1, value - 1, value * 10, value / 10, value * 1000, value / 1000)
    yield from map(Decimal, re.findall(r"[0-9]+", written))
    whole = int(abs(value))
    for scale in (1, 10, 100, 10**3, 10**4, 10**6):
        yield from (
            Decimal(piece) for piece in (whole % scale, whole // scale, whole - whole % scale) if piece
        )
    if re.fullmatch(r"\d+[.,]\d+", written):
        yield from (Decimal(re.sub("[.,]", mark, written)) for mark in ("", "."))


def date_cases(path: Path, locale: str) -> Iterator[Case]:
    for row in json.loads(path.read_text(encoding="utf-8")):
        readings = [[v.get("value", "") for v in r["Resolution"]["values"]] for r in row["Results"]]
        values = [days for found in readings if (days := [d for d in found if re.fullmatch(r"[\d-]{10}", d)])]
        if values:
            now = datetime.fromisoformat(row["Context"]["ReferenceDateTime"][:19])
            yield Case(row["Input"], locale, now, values, near_days(values))


def near_days(values: list[list[str]]) -> set[str]:
    """A day, a week or a year off, and the day and month swapped."""
    right = {day for days in values for day in days}
    near = set()
    for day in map(date.fromisoformat, right):
        near |= {str(day + timedelta(days)) for days in (-7, -1, 1, 7)}
        near |= {f"{day.year + years}-{day:%m-%d}" for years in (-1, 1)} | {f"{day:%Y-%d-%m}"}
    return near - right


def everyday_cases(folder: Path) -> Iterator[Case]:
    """Each user turn that gives a date, read with no locale."""
    for path in sorted(folder.glob("dialogues_*.json")):
        for turn in (turn for dialogue in json.loads(path.read_text()) for turn in dialogue["turns"]):
            acts = [act for frame in turn["frames"] for act in frame["actions"] if act["act"] == "INFORM"]
            values = [
                [v] for act in acts for v in act["canonical_values"] if re.fullmatch(r"\d{4}-\d\d-\d\d", v)
            ]
            if values and turn["speaker"] == "USER":
                yield Case(turn["utterance"], None, SGD_NOW, values, near_days(values))


def score(name: str, cases: Iterable[Case], show: bool) -> tuple[float, float]:
    """Print and give the share of values that are grounded, and of sentences that accept a near miss."""
    values = grounded = sentences = fooled = 0
    seconds = 0.0
    for case in cases:
        # Each language's words are loaded once in a process, and that is not timed.
        Words([case.text], case.locale, case.now).has(case.values[0][0])
        began = time.process_time()
        words = Words([case.text], case.locale, case.now)
        missed = [readings for readings in case.values if not any(map(words.has, readings))]
        seconds += time.process_time() - began
        accepted = sorted(filter(words.has, case.near_misses))
        values, grounded = values + len(case.values), grounded + len(case.values) - len(missed)
        sentences, fooled = sentences + 1, fooled + bool(accepted)
        if show and (missed or accepted):
            print(f"    {case.text[:90]!r} {case.now or ''}: missed {missed}, accepted {accepted}")
    print(
        f"{name:16} {grounded:4} of {values:4} grounded ({grounded / values:6.1%}), a near miss in {fooled:3} "
        f"of {sentences:4} sentences ({fooled / sentences:5.1%}), {seconds / sentences * 1000:.2f} ms a sentence"
    )
    return grounded / values, fooled / sentences


def main(folder: Path, sgd: Path | None, show: bool) -> int:
    met = True
    for kind, read, least, least_each, most_fooled in (
        ("Number", number_cases, 0.80, 0.65, 0.04),
        ("DateTime", date_cases, 0.60, 0.0, 0.12),
    ):
        everything: list[Case] = []
        for path in sorted(folder.glob(f"{kind}-*.json")):
            cases = list(read(path, path.stem.partition("-")[2]))
            met &= score(path.stem, cases, show)[0] >= least_each
            everything += cases
        grounded, fooled = score(f"{kind}, all", everything, show=False)
        met &= grounded >= least and fooled <= most_fooled
    if sgd:
        grounded, fooled = score("Everyday dates", everyday_cases(sgd), show)
        met &= grounded >= 0.94 and fooled <= 0.02
    return 0 if met else 1


if __name__ == "__main__":
    folders = [Path(argument) for argument in sys.argv[1:] if argument != "--show"]
    if len(folders) not in (1, 2):
        sys.exit(__doc__)
    sys.exit(main(folders[0], folders[1] if len(folders) == 2 else None, "--show" in sys.argv))
