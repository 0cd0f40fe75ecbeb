"""The behaviour tests take `executor`, and so run on every engine."""

import functools

import pytest

from argi_actions import PlanExecutor
from argi_actions.storage import open_store
from tests.temporal import deployments


@pytest.fixture(params=["memory", "sqlite", "postgresql", "temporal"])
def executor(request, tmp_path):
    """Makes executors that share their runs and nothing else, as two processes would."""
    if request.param == "temporal":
        with (
            deployments(request.getfixturevalue("temporal_server")) as make,
            open_store("memory://") as store,
        ):
            yield functools.partial(make, store=store)
        return
    url = {"memory": "memory://", "sqlite": f"sqlite:///{tmp_path / 'runs.db'}"}.get(request.param)
    with open_store(url or request.getfixturevalue("postgres_url")) as store:
        yield lambda actions, **options: PlanExecutor(actions, store=store, **options)
