"""Whatever people, time and crashes do, in whatever order, the promises hold.

`python -m benchmarks.promises` plays many more stories.
"""

import pytest

from argi_actions import PlanExecutor
from argi_actions.storage import MemoryStore, open_store
from tests.promises.money import MoneyStory
from tests.promises.runs import RunStory
from tests.promises.sessions import SessionStory
from tests.promises.story import play, shortest

# The single seeds are rare stories that the first release failed.
SEEDS = {
    RunStory: {"memory": [*range(140), 175, 414], "sqlite": range(140, 160), "postgresql": range(160, 180)},
    MoneyStory: {"memory": range(100), "sqlite": range(100, 115), "postgresql": range(115, 130)},
    SessionStory: {"memory": [*range(45), 143, 171], "sqlite": range(45, 52), "postgresql": range(52, 59)},
}


@pytest.mark.parametrize("kind", SEEDS)
def test_no_story_breaks_a_promise(kind, store_url):
    with open_store(store_url) as store:
        for seed in SEEDS[kind][store_url.partition(":")[0]]:
            if broken := play(kind, store, seed)[0]:
                pytest.fail(
                    "\n".join([f"Seed {seed}: {broken}", *shortest(kind, store, seed, broken)]), False
                )


def test_an_executor_that_forgets_a_cancel_would_be_noticed(monkeypatch):
    monkeypatch.setattr(PlanExecutor, "acancel", PlanExecutor.aget)
    broken = (play(RunStory, MemoryStore(), seed)[0] or "" for seed in range(100))
    assert any(each.startswith("A cancel is final") for each in broken)


@pytest.mark.parametrize(
    ("option", "promise"), [("caps", "A cap is never passed"), ("not_before", "A scheduled run never starts")]
)
def test_an_executor_that_ignores_an_option_would_be_noticed(monkeypatch, option, promise):
    name = "__init__" if option == "caps" else "aexecute"
    real = getattr(PlanExecutor, name)
    monkeypatch.setattr(PlanExecutor, name, lambda *args, **given: real(*args, **given | {option: None}))
    broken = (play(MoneyStory, MemoryStore(), seed)[0] or "" for seed in range(100))
    assert any(each.startswith(promise) for each in broken)
