"""How the cost of approving and undoing grows with the number of items.

Run: python -m benchmarks.approvals
"""

import statistics
import tempfile
import time

from argi_actions import PlanExecutor, action
from argi_actions.storage import open_store
from tests.execution.support import approve, bind, step

SIZES, ROUNDS = (100, 1_000), 3
SETUPS = {"plain": {}, "with a policy": {"policy": lambda *_: True}, "asked up front": {"ask_upfront": True}}


@action(approval=True, undo=lambda: None)
def refund(order: int) -> None:
    """Does no work, so that only the library is measured."""


def cpu_seconds(executor: PlanExecutor, items: int) -> tuple[float, float]:
    """Of approving each item with a call of its own, and of undoing them all."""
    each = step("refund", for_each=list(range(items)), order={"from_item": ""})
    run = executor.execute(bind([refund], each))
    start = time.process_time()
    while run.approvals:
        run = approve(executor, run)
    approved = time.process_time()
    assert (run.status, executor.undo(run.run_id).status) == ("SUCCEEDED", "UNDONE")
    return approved - start, time.process_time() - approved


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for url in ("memory://", f"sqlite:///{folder}/runs.db"):
            for name, options in SETUPS.items():
                with open_store(url) as store:
                    executor = PlanExecutor([refund], store=store, **options)
                    rounds = [[cpu_seconds(executor, size) for size in SIZES] for _ in range(ROUNDS)]
                for column, deed in enumerate(("approve", "undo")):
                    few, many = (statistics.median(each[n][column] for each in rounds) for n in (0, 1))
                    print(f"{url[:6]}, {name}, {deed}: {few:.2f} s, then {many:.2f} s ({many / few:.1f}x)")


if __name__ == "__main__":
    main()
