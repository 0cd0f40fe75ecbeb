import asyncio
import sqlite3
import threading
from contextlib import asynccontextmanager, closing, contextmanager
from datetime import UTC, datetime, timedelta
from typing import Annotated

import pytest
from fastapi import Depends

from argi_actions import (
    ActionContext,
    ActionFailed,
    ContextKey,
    FromContext,
    InDoubt,
    Param,
    PlanExecutor,
    Planner,
    ToolRegistry,
    UsageError,
    action,
)
from argi_actions.agents import Agent
from argi_actions.chat import ChatResponse, Message, ToolCall
from argi_actions.conversation import App, ConversationManager
from argi_actions.storage import MemoryStore
from argi_actions.testing import ScriptedClient

DB = ContextKey[list]("db")


class Bank:
    """A transaction's rows reach `rows` only when its scope is left without an error."""

    def __init__(self, commit_error=None):
        self.rows, self.opened, self.commit_error = [], [], commit_error

    def sync(self, context):
        self.opened.append(pending := [])
        yield DB.provide(pending)
        if self.commit_error:
            raise self.commit_error
        self.rows += pending

    async def unsync(self, context):
        with contextmanager(self.sync)(context) as values:
            yield values

    def hidden_async(self, context):
        return asynccontextmanager(self.unsync)(context)


@action(undo=lambda name, db: db.append(f"-{name}"))
def add(name: str, db: list = DB.injected) -> str:
    db.append(name)
    return name


@action(name="add")
async def add_async(name: str, db: list = DB.injected) -> str:
    await asyncio.sleep(0)
    db.append(name)
    return name


@action(name="add")
def add_later(name: str, db: list = DB.injected) -> str:
    return add_async(name, db)


def document(*names, action="add"):
    return {"steps": [{"id": f"s{n}", "action": action, "args": {"name": x}} for n, x in enumerate(names, 1)]}


def plan_for(tool, *names):
    return Planner(ScriptedClient([]), [tool]).bind(
        document(*names, action=next(iter(ToolRegistry(tool))).name)
    )


kinds = pytest.mark.parametrize("kind", ["sync", "unsync", "hidden_async"])


@kinds
@pytest.mark.parametrize("tool", [add, add_async, add_later])
def test_each_call_has_its_own_scope_which_ends_before_the_result_is_recorded(kind, tool):
    bank, seen = Bank(), []

    def listener(event):
        if event.kind == "step_succeeded":
            seen.append(list(bank.rows))

    run = PlanExecutor([tool], scope=getattr(bank, kind), on_event=listener).execute(plan_for(tool, "a", "b"))
    assert run.status == "SUCCEEDED"
    assert bank.opened == [["a"], ["b"]]
    assert "a" in seen[0] and seen[1] == ["a", "b"]


@kinds
@pytest.mark.parametrize("tool", [add, add_async])
@pytest.mark.parametrize(
    ("error", "status"), [(OSError("lost"), "IN_DOUBT"), (ActionFailed("No."), "FAILED")]
)
def test_a_failed_commit_is_in_doubt_unless_the_scope_knows_better(kind, tool, error, status):
    bank = Bank(error)
    run = PlanExecutor([tool], scope=getattr(bank, kind)).execute(plan_for(tool, "a", "b"))
    assert run.steps[0].status == status
    assert bank.opened == [["a"]]


def test_a_read_whose_scope_fails_has_failed():
    read = action(add, read_only=True, undo=None)
    assert PlanExecutor([read], scope=Bank(OSError()).sync).execute(plan_for(read, "a")).status == "FAILED"


@pytest.mark.parametrize(
    "scope", [lambda context: 1 / 0, lambda context: 7, lambda context: (yield 7), lambda context: (yield)]
)
def test_a_scope_that_cannot_give_the_values_is_a_clean_failure(scope):
    assert PlanExecutor([add], scope=scope).execute(plan_for(add, "a")).status == "FAILED"


@pytest.mark.parametrize("on_error", [None, OSError("rollback failed"), ActionFailed("Rolled back.")])
@pytest.mark.parametrize(("error", "status"), [(ValueError(), "FAILED"), (InDoubt("Sent."), "IN_DOUBT")])
def test_a_scope_cannot_hide_what_the_action_raised(on_error, error, status):
    def send(name: str):
        raise error

    def scope(context):
        try:
            yield
        except Exception:
            if on_error:
                raise on_error from None

    assert PlanExecutor([send], scope=scope).execute(plan_for(send, "a")).steps[0].status == status


@pytest.mark.parametrize("timeout", [None, 30])
def test_a_sync_scope_shares_the_thread_of_a_plain_action(tmp_path, timeout):
    together = threading.Barrier(3)

    def scope(context):
        with closing(sqlite3.connect(tmp_path / "shop.db")) as db, db:
            yield {"db": db}

    @action(read_only=True, timeout=timeout)
    def echo(name: str, db: Annotated[sqlite3.Connection, FromContext()]) -> str:
        together.wait(20)
        return db.execute("SELECT ?", [name]).fetchone()[0]

    run = asyncio.run(PlanExecutor([echo], scope=scope).aexecute(plan_for(echo, "a", "b", "c")))
    assert dict(run.data) == {"s1": "a", "s2": "b", "s3": "c"}


def test_a_timeout_rolls_an_async_call_back():
    @action(timeout=0.01)
    async def slow(name: str, db: list = DB.injected):
        db.append(name)
        await asyncio.sleep(30)

    bank = Bank()
    assert PlanExecutor([slow], scope=bank.unsync).execute(plan_for(slow, "a")).steps[0].status == "IN_DOUBT"
    assert bank.rows == []


@kinds
def test_callbacks_and_look_ups_get_the_scope(kind):
    bank = Bank()

    def names(db):
        db.append("choices")
        return ["ann"]

    @action(read_only=True)
    def find(db: list = DB.injected) -> str:
        db.append("find")
        return "ann"

    @action(
        approval=lambda db: not db.append("approval"),
        quote=lambda db: db.append("quote"),
        undo=lambda db: db.append("undo"),
    )
    def pay(name: Annotated[str, Param(choices=names)], db: list = DB.injected):
        db.append("pay")

    app = App([find, pay], scope=getattr(bank, kind))
    planner, executor = app.planner(ScriptedClient([]), lookups=True), app.executor()
    assert planner.bind(document("bob", action="pay")).status != "READY"
    run = executor.execute(planner.bind({"program": "pay(name=find())"}))
    assert executor.approve(run.run_id, run.approvals[0].id, by="bob").status == "SUCCEEDED"
    executor.undo(run.run_id, by="bob")
    assert set(bank.rows) == {"choices", "find", "approval", "quote", "pay", "undo"}
    assert all(len(each) == 1 for each in bank.opened)


def test_a_sweeping_worker_enters_the_scope_as_the_runs_tenant(move_clock):
    store, callers = MemoryStore(), []

    def scope(context):
        callers.append((context.owner, context.tenant))
        yield DB.provide([])

    soon, ann = datetime.now(UTC) + timedelta(seconds=60), ActionContext(owner="ann", tenant="acme")
    run = PlanExecutor([add], store=store, scope=scope).execute(
        plan_for(add, "a"), context=ann, not_before=soon
    )
    move_clock(61)
    worker = PlanExecutor([add], store=store, scope=scope)
    worker.sweep()
    assert worker.get(run.run_id).status == "SUCCEEDED"
    assert callers == [("ann", "acme")]


def test_a_caller_who_lacks_a_key_that_the_scope_does_not_give_does_not_spend_the_approval():
    @action(approval=True)
    def pay(name: str, card: Annotated[str, FromContext()], db: list = DB.injected):
        db.append(card)

    bank = Bank()
    executor = PlanExecutor([pay], scope=bank.sync)
    run = executor.execute(plan_for(pay, "a"), context={"card": "visa", "db": ["stale"]})
    executor = PlanExecutor([pay], scope=bank.sync, store=executor.store)
    assert "'card'" in executor.approve(run.run_id, run.approvals[0].id, by="bob").error
    executor.approve(run.run_id, run.approvals[0].id, by="bob", context={"card": "visa"})
    assert bank.rows == ["visa"]


def test_a_manager_and_an_agent_use_their_planners_scope():
    bank = Bank()
    planner = Planner(
        ScriptedClient([document("a"), document("b"), {"steps": [], "message": "Done."}]),
        [add],
        scope=bank.sync,
    )
    manager = ConversationManager(planner)
    manager.execute("chat", manager.converse("add a", "chat").plan.id)
    Agent(planner).run("add b")
    assert bank.rows == ["a", "b"]


def test_each_call_of_a_sub_agent_has_a_scope_of_its_own():
    bank = Bank()
    calls = [ToolCall("1", "add", '{"name": "a"}'), ToolCall("2", "add", '{"name": "b"}')]
    clerk = Agent(
        ScriptedClient([ChatResponse(Message("assistant", tool_calls=tuple(calls))), "Done."]),
        [add],
        name="clerk",
        description="Adds.",
    ).as_tool()
    plan = Planner(ScriptedClient([]), [clerk]).bind(
        {"steps": [{"action": clerk.name, "args": {"task": "add a and b"}}]}
    )
    assert PlanExecutor([clerk], scope=bank.sync).execute(plan).status == "SUCCEEDED"
    assert bank.opened == [["a"], ["b"]]


def test_a_dependency_that_yields_comes_from_the_context():
    def open_db():
        yield []

    def by_default(name: str, db: list = Depends(open_db)):  # noqa: B008
        db.append(name)

    def annotated(name: str, db: Annotated[list, Depends(open_db)]):
        db.append(name)

    for route in (by_default, annotated):
        bank = Bank()
        assert list(ToolRegistry(route)[route.__name__].params) == ["name"]
        assert "'db'" in PlanExecutor([route]).execute(plan_for(route, "a")).error
        PlanExecutor([route], scope=bank.sync).execute(plan_for(route, "a"))
        assert bank.rows == ["a"]


async def returns_a_session(context):
    return {}


@pytest.mark.parametrize("scope", [{}, lambda: None, returns_a_session, contextmanager(Bank().sync)(None)])
def test_a_mistaken_scope_is_refused_at_once(scope):
    with pytest.raises(UsageError, match="A scope is a function"):
        PlanExecutor([add], scope=scope)
