"""What encryption adds to a durable step. The target is at most a quarter.

Run: python -m benchmarks.encryption
"""

import os
import tempfile
import time
import uuid
from functools import partial

from argi_actions import PlanExecutor
from argi_actions.plans import Plan
from argi_actions.storage import open_store
from benchmarks.timing import medians
from tests.execution.support import bind, step
from tests.postgres import PostgresServer

STEPS = 20


async def write(text: str) -> str:
    return text


def run(executor: PlanExecutor, plan: Plan) -> None:
    assert executor.execute(plan, run_id=uuid.uuid4().hex).status == "SUCCEEDED"


def report(name: str, plain_url: str, encrypted_url: str) -> None:
    with open_store(plain_url) as plain, open_store(encrypted_url, keys=[os.urandom(32)]) as encrypted:
        for size in (20, 4_000):
            plan = bind([write], *(step("write", text=str(n).ljust(size, "x")) for n in range(STEPS)))
            calls = {
                "plain": partial(run, PlanExecutor([write], store=plain), plan),
                "encrypted": partial(run, PlanExecutor([write], store=encrypted), plan),
            }
            for label, clock in (("elapsed", time.perf_counter), ("CPU", time.process_time)):
                before, after = (ms / STEPS for ms in medians(dict(calls), 11, clock).values())
                print(
                    f"{name}, {size} bytes, {label}: {before:.2f} -> {after:.2f} ms ({after / before:.2f}x)"
                )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, PostgresServer(fsync=True) as server:
        report("SQLite", f"sqlite:///{folder}/plain.db", f"sqlite:///{folder}/encrypted.db")
        report("PostgreSQL", server.create_database(), server.create_database())


if __name__ == "__main__":
    main()
