"""Measure this library beside its peers, and print Markdown tables.

Exits with 1 if a target is missed, and with 2 if a row fails.
"""

import argparse
import os
import platform
import sys
import tempfile
import time
from functools import reduce
from pathlib import Path

from benchmarks.peers import rows
from benchmarks.peers.environments import OURS, PEERS, ROOT, SDK, Environments, Failed, Workers
from benchmarks.peers.faults import faults
from benchmarks.peers.report import Target, pasted, targets_table
from benchmarks.peers.server import Server

_USUAL = (rows.cpu, rows.imports, rows.search, rows.wire, rows.wall, rows.large, rows.process, faults)
ROWS = {row.__name__: row for row in (*_USUAL, rows.memory)}
_PAGE = ROOT / "docs" / "benchmarks.md"


def _arguments() -> argparse.Namespace:
    names = [side.name for side in PEERS]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "argi-actions" / "peers"
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument(
        "--rows",
        nargs="+",
        choices=ROWS,
        default=[row.__name__ for row in _USUAL],
        metavar="ROW",
        help=f"{', '.join(ROWS)}. The last takes minutes, and runs only if it is named",
    )
    parser.add_argument(
        "--peers",
        nargs="+",
        choices=names,
        default=names,
        metavar="PEER",
        help=f"{', '.join(names)}. The last is the floor, and always runs",
    )
    parser.add_argument("--quick", action="store_true", help="take one sample of each figure")
    parser.add_argument("--paste", action="store_true", help="put each table into docs/benchmarks.md")
    parser.add_argument(
        "--cache", type=Path, default=cache, help="where the environments are kept, and results/ROW.md"
    )
    arguments = parser.parse_args()
    if arguments.paste and (arguments.quick or set(arguments.peers) != set(names)):
        parser.error("--paste needs a full measurement: leave out --quick and --peers")
    return arguments


def _measure(name: str, run: rows.Run, arguments: argparse.Namespace) -> list[Target]:
    """Runs one row, prints its tables, and saves them with its targets."""
    findings = list(ROWS[name](run))
    tables = [finding for finding in findings if isinstance(finding, str)]
    targets = [finding for finding in findings if isinstance(finding, Target)]
    print(*tables, sep="\n\n", end="\n\n", flush=True)
    saved = arguments.cache / "results" / f"{name}.md"
    saved.parent.mkdir(exist_ok=True)
    saved.write_text("\n\n".join([*tables, targets_table(targets) if targets else ""]), "utf-8")
    if arguments.paste:
        _PAGE.write_text(reduce(pasted, tables, _PAGE.read_text("utf-8")), "utf-8")
    return targets


def main() -> int:
    arguments, targets, failed = _arguments(), [], False
    sides = [OURS, *(side for side in PEERS if side.name in arguments.peers or side is SDK)]
    with tempfile.TemporaryDirectory() as scratch, Server() as server:
        environments = Environments(arguments.cache.resolve(), Path(scratch))
        for side in sides:
            print(f"Setting up {side.name}", file=sys.stderr)
            environments.set_up(side)
        print(f"Python {platform.python_version()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}\n")
        for name in [name for name in ROWS if name in arguments.rows]:
            started = time.monotonic()
            try:
                # New workers for each row, so that it gives the same figures when it is run alone.
                with Workers(environments, sides) as workers:
                    targets += _measure(
                        name, rows.Run(environments, server, workers, arguments.quick), arguments
                    )
            except Failed as error:
                failed = True
                print(f"{name} failed. {error}", file=sys.stderr)
            print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)
    if targets:
        print(targets_table(targets))
    return 2 if failed else 0 if all(target.met for target in targets) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failed as error:
        print(error, file=sys.stderr)
        sys.exit(2)
