"""A small app for untrusted programs to run against. As a script, it plans them under caps on memory and time."""

import json
import sys
import time
from decimal import Decimal
from typing import Any

from pydantic import BaseModel

from argi_actions import Planner, action
from argi_actions.testing import ScriptedClient
from tests.programs.generated import ROWS

SECRET = "kept-in-the-object"
MEMORY_CAP = 300 * 2**20
CPU_CAP = 60


class Row(BaseModel):
    id: int
    name: str
    price: Decimal
    open: bool
    tags: list[str]
    _secret: str = SECRET

    def reveal(self):
        raise AssertionError("A program called a method of the app's object.")

    @property
    def hidden(self):
        return SECRET


class App:
    def __init__(self):
        self.written = []
        self.planner = Planner(ScriptedClient([]), [self], lookups=True, picker=lambda criterion, items: 0)

    @action(read_only=True)
    async def read_rows(self) -> list[Row]:
        """Read the rows."""
        return [Row(**row) for row in ROWS]

    @action(read_only=True)
    async def echo(self, value: Any) -> Any:
        """Give the value back. Its type is not known before the call."""
        return value

    @action(read_only=True, approval=True)
    async def read_payroll(self) -> list[int]:
        """A read that needs approval."""
        self.written.append("payroll")
        return [1]

    @action(repeatable=True)
    async def keep(self, values: list[Any]) -> Row:
        """Write the values."""
        self.written.append(values)
        return Row(**ROWS[0])

    def plan(self, source):
        return self.planner.bind({"program": source})


def main():
    import resource

    app = App()
    app.plan("keep(values=[len(read_rows())])")
    with open("/proc/self/statm") as sizes:
        in_use = int(sizes.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + MEMORY_CAP,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_CAP,) * 2)
    for name, source in json.load(sys.stdin).items():
        started = time.process_time()
        plan = app.plan(source)
        errors = [[error.code, error.message[:300]] for error in plan.errors]
        print(json.dumps([name, errors, time.process_time() - started]), flush=True)


if __name__ == "__main__":
    main()
