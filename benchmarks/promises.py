"""A long run of the stateful test in tests/promises. It exits with 1 if a promise is broken.

Run: python -m benchmarks.promises [--stories 2000] [--store memory sqlite postgresql] [--kind run session money]
"""

import argparse
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack

from argi_actions.storage import open_store
from tests.postgres import PostgresServer
from tests.promises.money import MoneyStory
from tests.promises.runs import RunStory
from tests.promises.sessions import SessionStory
from tests.promises.story import play, shortest

KINDS, STORES = (
    {"run": RunStory, "session": SessionStory, "money": MoneyStory},
    ["memory", "sqlite", "postgresql"],
)


def new_store(name, stack):
    if name == "postgresql":
        url = stack.enter_context(PostgresServer()).create_database()
    elif name == "sqlite":
        url = f"sqlite:///{stack.enter_context(tempfile.TemporaryDirectory())}/store.db"
    else:
        url = "memory://"
    return stack.enter_context(open_store(url))


def survey(kind, store, seeds, show):
    """Print each promise that is broken, with how often. Give their number."""
    broken_by, began = defaultdict(list), time.monotonic()
    for seed in seeds:
        if promise := play(kind, store, seed)[0]:
            broken_by[promise].append(seed)
    print(f"{len(seeds)} stories in {time.monotonic() - began:.0f} s; promises broken: {len(broken_by)}")
    for promise, found in broken_by.items():
        print(f"  {promise}: {len(found)} stories, seeds {found[:5]}")
        if show:
            print(*(f"      {line}" for line in shortest(kind, store, found[0], promise)), sep="\n")
    return len(broken_by)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stories", type=int, default=2_000, help="of each kind, on each store")
    parser.add_argument("--first", type=int, default=0, help="the first story's seed")
    parser.add_argument("--store", nargs="+", choices=STORES, default=STORES)
    parser.add_argument("--kind", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--show", action="store_true", help="print a short story for each broken promise")
    given, broken = parser.parse_args(), 0
    for name in given.store:
        with ExitStack() as stack:
            store = new_store(name, stack)
            for kind in given.kind:
                print(f"{kind}, on {name}: ", end="", flush=True)
                broken += survey(
                    KINDS[kind], store, range(given.first, given.first + given.stories), given.show
                )
    raise SystemExit(bool(broken))


if __name__ == "__main__":
    main()
