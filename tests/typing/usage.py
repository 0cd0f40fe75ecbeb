"""An app as a typed code base writes it. `make lint` gives it to mypy and pyright; it is never run.

Each `type: ignore` marks a mistake that both must catch, as they report a comment that is not needed.
"""

import sqlite3
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager
from datetime import timedelta
from decimal import Decimal
from typing import Annotated, Any, assert_type

from argi_actions import (
    ActionContext,
    Approval,
    ContextKey,
    Decision,
    Event,
    ExecutionResult,
    FromContext,
    Limits,
    Param,
    Plan,
    PlanExecutor,
    Planner,
    PlanStatus,
    RunStatus,
    StepStatus,
    Tier,
    Tool,
    Verdict,
    action,
)
from argi_actions.agents import Agent, AgentResult, Team, TeamResult
from argi_actions.conversation import ConversationManager, Turn
from argi_actions.storage import open_store
from argi_actions.testing import ScriptedClient, assert_plan
from argi_actions.tools import Approver, Context, EventStream, Listener, Policy, listen


@action
def find_order(customer: Annotated[str, Param(grounded=True)]) -> int:
    return len(customer)


@action(approval="manager", timeout=timedelta(seconds=5), context_key="receipt")
async def refund(order_id: int, amount: Decimal, card: Annotated[str, FromContext()]) -> str:
    return f"{order_id} {amount} {card}"


class Basket:
    @action(read_only=True, timeout=2)
    def count(self, product: str) -> int:
        return len(product)


async def actions_keep_their_signatures() -> None:
    assert_type(find_order("Ann"), int)
    assert_type(await refund(7, Decimal(1), "card"), str)
    assert_type(Basket().count("pears"), int)
    find_order(7)  # type: ignore[arg-type]
    action(readonly=True)  # type: ignore[call-overload]


def limit(tool: Tool, args: Mapping[str, Any], context: ActionContext) -> Verdict | bool:
    return (
        Verdict.ask("finance")
        if tool.name == "refund" and args["amount"] > 100
        else context.owner is not None
    )


async def decide(approval: Approval) -> Decision:
    return Decision(approval.role is None, "ann")


def log(event: Event) -> None:
    if event.kind == "step_failed":
        print(event.step_id, event.data)


policy: Policy = limit
approver: Approver = decide
listener: Listener = log
ann: Context = ActionContext({"card": "4242"}, owner="ann")

actions = [find_order, refund, Basket()]
store = open_store("sqlite:///shop.db")
planner = Planner(
    "openai:gpt-5",
    actions,
    fallbacks=[Tier(ScriptedClient([]), timeout=timedelta(minutes=1))],
    policy=policy,
    limits=Limits(steps=20),
)
executor = PlanExecutor(actions, store=store, policy=policy, approver=approver, on_event=listener, lease=5)


DB = ContextKey[sqlite3.Connection]("db")


@action
def restock(product: str, db: sqlite3.Connection = DB.injected) -> None:
    db.execute("UPDATE stock SET count = count + 1 WHERE product = ?", [product])


@action
def wants_another_type(db: str = DB.injected) -> str:  # type: ignore[assignment]
    return db


def transaction(context: ActionContext) -> Iterator[dict[str, Any]]:
    with sqlite3.connect(f"{context.tenant}.db") as db:
        yield DB.provide(db)


@asynccontextmanager
async def async_transaction(context: ActionContext) -> AsyncIterator[dict[str, Any]]:
    yield DB.provide(f"{context.tenant}.db")  # type: ignore[arg-type]


def context_values_have_types(context: ActionContext) -> None:
    assert_type(DB.read(context), sqlite3.Connection)
    PlanExecutor([restock], scope=transaction)
    Planner("openai:gpt-5", [restock], scope=async_transaction)


def a_plan_is_read_without_casts() -> None:
    plan = planner.plan("refund order 7", context=ann)
    assert_type(plan, Plan)
    assert_type(plan.status, PlanStatus)
    print(plan.steps[0].action, plan.steps[0].args["order_id"], plan.steps[0].sources)
    for question in plan.pending_params:
        assert_type(question.question, str)
    assert_plan(planner.revise(plan, {"amount": 5}), status="READY")
    planner.plan(7)  # type: ignore[arg-type]


def sync_forms_have_their_signatures(plan: Plan) -> None:
    with listen(log):
        run = executor.execute(plan, context=ann)
    assert_type(run, ExecutionResult)
    assert_type(run.status, RunStatus)
    assert_type(run.steps[0].status, StepStatus)
    assert_type(executor.approve(run.run_id, run.approvals[0].id, by="bob"), ExecutionResult)
    assert_type(executor.runs(status="AWAITING_APPROVAL"), list[ExecutionResult])
    executor.approve(run.run_id, run.approvals[0].id)  # type: ignore[call-arg]
    executor.resolve(run.run_id, "s1", outcome="maybe", by="bob")  # type: ignore[arg-type]


async def async_forms_have_theirs() -> None:
    stream = EventStream(executor.aexecute(await planner.aplan("refund order 7")))
    async for event in stream:
        assert_type(event, Event)
    assert_type(await stream.result(), ExecutionResult)


def kinds_and_statuses_are_not_any_text(event: Event, approval: Approval) -> None:
    if event.kind == "step_fialed":  # type: ignore[comparison-overlap]
        print(event)
    if approval.status == "aproved":  # type: ignore[comparison-overlap]
        print(approval)


def conversations_agents_and_teams() -> None:
    manager = ConversationManager(planner, store, executor=executor, ttl=timedelta(days=1))
    turn = manager.converse("refund order 7", "session", turn_id="1", context=ann)
    assert_type(turn, Turn)
    assert_type(manager.execute("session", turn.plan.id), ExecutionResult)
    for piece in manager.stream_response("session", turn.plan.id):
        assert_type(piece, str)
    assert_type(Agent("openai:gpt-5", actions, store=store).run("refund order 7"), AgentResult)
    assert_type(Team.goal([find_order, refund], "receipt").run({"customer": "Ann"}), TeamResult)
