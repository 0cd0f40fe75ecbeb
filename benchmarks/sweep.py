"""An idle sweep and a first page of search, with 10,000 and with 100,000 stored runs.

Each store is filled with copies of 100 real runs, made in SQL. The two sizes are timed in turns,
and each figure is the fastest of 40 calls.
"""

import sqlite3
import sys
import tempfile
import timeit
from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import psycopg

from argi_actions import PlanExecutor
from argi_actions.storage import Store, open_store
from argi_actions.tools import ActionContext
from tests.execution.support import Bank, bind, step
from tests.postgres import PostgresServer

SIZES, ORIGINALS, PAGE, ROUNDS = (10_000, 100_000), 100, 20, 40
WORDS = ["lamp", "desk", "chair", "shelf", "rug"]

# A copy's key is its number, "/" and its original's key. Each round of copies is a second later than the last.
COPIES = """
    WITH RECURSIVE rounds (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM rounds WHERE n < {rounds})
    INSERT INTO argi_records (kind, key, version, status, owner, keep, written, data, tenant, due, created)
    SELECT kind, (1000 + n) || '/' || key, version, status, owner, keep, written, data, tenant, due, created + n
    FROM rounds, argi_records WHERE key LIKE 'usual%' ORDER BY n, id;
    CREATE TEMPORARY TABLE pairs AS SELECT copy.id, copy.created, original.id AS original
    FROM argi_records copy CROSS JOIN argi_records original
    WHERE copy.key LIKE '%/%' AND original.key = substr(copy.key, 6) AND original.kind = 'run';
    INSERT INTO argi_parts (record, name, data)
    SELECT pairs.id, name, data FROM pairs CROSS JOIN argi_parts WHERE record = original ORDER BY pairs.id;
    INSERT INTO argi_terms (record, term, created)
    SELECT id, term, pairs.created FROM pairs CROSS JOIN argi_terms WHERE record = original ORDER BY id;
    ANALYZE
"""


def fill(store: Store, db: Any, size: int) -> dict[str, Callable[[], object]]:
    """Store `size` runs, and give the calls to time. A fifth wait, for an approval or for next year."""
    executor = PlanExecutor(bank := Bank(), store=store, approval_ttl=timedelta(days=400))

    def start(run_id: str, number: int, words: str) -> None:
        call = step("pay", amount=40) if number % 10 == 0 else step("email", text=words)
        context = ActionContext(owner=f"user{number % 20}", tenant=f"tenant{number % 4}")
        later = datetime.now(UTC) + timedelta(days=365) if number % 10 == 1 else None
        executor.execute(bind(bank, call), run_id=run_id, request=words, context=context, not_before=later)

    # The rare runs are the oldest, so a search that walks from the newest would read every record.
    for number in range(PAGE):
        start(f"rare{number}", 2, "broken kettle")
    middle = datetime.now(UTC)
    for number in range(ORIGINALS):
        start(f"usual{number}", number, f"broken {WORDS[number // 20]}")
    executor.sweep()
    for statement in COPIES.format(rounds=size // ORIGINALS - 1).split(";"):
        db.execute(statement)
    assert db.execute("SELECT count(*) FROM argi_records").fetchone() == (size + PAGE,)

    searches: dict[str, dict[str, Any]] = {
        "a common word": {"text": "broken"},
        "a rare word and a common one": {"text": "broken kettle"},
        "an action": {"action": "pay"},
        "an owner": {"owner": "user3"},
        "a tenant's inbox": {"tenant": "tenant0", "status": "AWAITING_APPROVAL"},
        "the oldest, by time": {"until": middle},
        "a word, an action and a tenant": {"text": "lamp", "action": "email", "tenant": "tenant3"},
    }
    calls: dict[str, Callable[[], object]] = {"an idle sweep": executor.sweep}
    assert executor.sweep() == []
    for name, filters in searches.items():
        assert len(executor.runs(limit=PAGE, **filters)) == PAGE, name
        calls[name] = partial(executor.runs, limit=PAGE, **filters)
    return calls


def report(name: str, urls: list[str], connect: Callable[[str], Any]) -> bool:
    with ExitStack() as stack:
        small, large = (
            fill(stack.enter_context(open_store(url)), stack.enter_context(closing(connect(url))), size)
            for url, size in zip(urls, SIZES, strict=True)
        )
        ratios = []
        for what in small:
            # CPU time would miss the server's share, and on a busy machine a median is mostly waiting.
            pairs = [[timeit.timeit(each[what], number=1) for each in (small, large)] for _ in range(ROUNDS)]
            before, after = (1000 * min(times) for times in zip(*pairs, strict=True))
            ratios.append(after / before)
            print(f"{name}, {what}: {before:.2f} ms, then {after:.2f} ms ({ratios[-1]:.2f}x)")
        return max(ratios) <= 2


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, PostgresServer() as server:
        files = [f"sqlite:///{folder}/{size}.db" for size in SIZES]
        met = report("SQLite", files, lambda url: sqlite3.connect(url[10:], isolation_level=None))
        databases = [server.create_database() for _ in SIZES]
        met &= report("PostgreSQL", databases, partial(psycopg.connect, autocommit=True))
    sys.exit(0 if met else "Something took more than twice as long with ten times the runs.")


if __name__ == "__main__":
    main()
