"""Runs' histories as JSON lines and as CSV, with one line for each thing that happened."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

from argi_actions._text import printable
from argi_actions.execution import ExecutionResult

_COLUMNS = ("run_id", "status", "owner", "tenant", "at", "kind", "by", "step_id", "action", "details")
# Where a spreadsheet would see a formula: at the start of a cell, or after a ";", which some split at.
_FORMULA = re.compile(r"""(?:^|(?<=;))(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def _rows(runs: Iterable[ExecutionResult]) -> Iterator[dict[str, Any]]:
    for run in runs:
        own = {"run_id": run.run_id, "status": run.status.value, "owner": run.owner, "tenant": run.tenant}
        yield from ({**own, **entry.to_dict()} for entry in run.history)


def write_json_lines(runs: Iterable[ExecutionResult], out: TextIO) -> None:
    for row in _rows(runs):
        out.write(f"{json.dumps(row)}\n")


def write_csv(runs: Iterable[ExecutionResult], out: TextIO) -> None:
    writer = csv.writer(out, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerow(_COLUMNS)
    for row in _rows(runs):
        row["details"] = _details(row["details"])
        writer.writerow(_FORMULA.sub("'", printable(row[name] or "")) for name in _COLUMNS)


def _details(details: dict[str, Any]) -> str:
    """JSON with readable letters, unless it holds a character that must be escaped."""
    readable = json.dumps(details, ensure_ascii=False)
    return readable if readable.isprintable() else json.dumps(details)
