import asyncio
from typing import Annotated

import pytest

from argi_actions import ActionContext, Param, PlanExecutor, Planner, UsageError, action
from argi_actions.agents import Agent
from argi_actions.chat import RateLimited
from argi_actions.storage import open_store
from tests.agents.support import Shop, call, calls, model, told
from tests.temporal import deployments

DELEGATE = calls(("clerk", {"task": "Refund 40"}), ("note", {"text": "after"}))


def clerk(client, actions, **options):
    return Agent(client, actions, name="clerk", description="Handles money.", **options)


def test_a_child_sees_only_its_task_the_owner_and_what_is_passed():
    @action
    def whoami(context: ActionContext) -> list:
        return [context.owner, *context]

    client = model(call("whoami"), "I am done.", "Again.")
    tool = clerk(client, [whoami]).as_tool(pass_context=["tenant"])
    parent = Agent(model(call("clerk", task="One"), call("clerk", task="Two"), "Done."), [tool])
    result = parent.run("A secret", context=ActionContext({"tenant": 1, "token": "x"}, owner="ann"))
    assert told(result) == ['"I am done."', '"Again."']
    assert client.requests[1].messages[-1].content == '["ann","tenant"]'
    assert [[m.content for m in client.requests[n].messages[1:]] for n in (0, 2)] == [["One"], ["Two"]]


def test_a_child_s_approval_reaches_the_caller_and_holds_later_writes(store_url):
    def build(child_replies, replies):
        return Agent(
            model(*replies),
            [clerk(model(*child_replies), shop, store=store).as_tool(), shop.note],
            store=store,
        )

    shop = Shop()
    with open_store(store_url) as store:
        first = build([call("refund", amount=40)], [DELEGATE]).run("Go", "s")
        assert (first.status, first.approvals[0].args, shop.done) == ("AWAITING_APPROVAL", {"amount": 40}, [])
        later = build([call("refund", amount=2), "Refunded."], ["Done."])
        second = later.approve("s", first.approvals[0].id, by="ann")
        assert later.approve("s", first.approvals[0].id, by="ann").approvals == second.approvals
        assert [later.approve("s", second.approvals[0].id, by="ann").output for _ in range(2)] == [
            "Done."
        ] * 2
    assert shop.done == ["refund 40", "refund 2", "note after"]


def test_approvals_pass_through_two_levels_and_the_caller_s_rule_of_who_decides_holds():
    shop = Shop()
    child = clerk(model(call("refund", amount=40), "Refunded."), shop)
    middle = Agent(model(call("clerk", task="Refund"), "Passed on."), [child.as_tool()], name="middle")
    executor = PlanExecutor(
        [middle.as_tool(description="Passes on.", approval=True)], can_approve=lambda _, by: by == "ann"
    )
    top = Agent(model(call("middle", task="Refund"), "Done."), executor=executor)
    inner = top.approve("s", top.run("Go", "s").approvals[0].id, by="ann").approvals[0]
    assert (inner.action, top.approve("s", inner.id, by="eve").status) == ("refund", "REFUSED")
    assert (top.approve("s", inner.id, by="ann").output, shop.done) == ("Done.", ["refund 40"])


def test_a_child_that_fails_after_a_pause_stops_the_batch():
    shop = Shop()
    parent = Agent(
        model(DELEGATE, "Sorry."),
        [clerk(model(call("refund", amount=40), RateLimited), shop).as_tool(), shop.note],
    )
    result = parent.approve("s", parent.run("Go", "s").approvals[0].id, by="ann")
    assert "part of the task may be done" in told(result)[0]
    assert (result.output, shop.done) == ("Sorry.", ["refund 40"])


def test_cancelling_reaches_a_child_that_waits():
    shop = Shop()
    child = clerk(model(call("refund", amount=40)), shop)
    parent = Agent(model(DELEGATE, "Hello."), [child.as_tool(), shop.note])
    approval = parent.run("Go", "s").approvals[0]
    assert parent.cancel("s").status == child.executor.get(approval.run_id).status == "CANCELLED"
    assert (parent.run("Hi", "s").output, child.unfinished(), shop.done) == ("Hello.", [], [])


@pytest.mark.parametrize("through", ["agent", "executor"])
async def test_cancelling_reaches_a_write_inside_a_child(through):
    @action
    async def export(context: ActionContext) -> str:
        started.set()
        while not context.cancelled:
            await asyncio.sleep(0.01)
        return "stopped early"

    started, shop = asyncio.Event(), Shop()
    child = clerk(
        model(calls(("export", {}), ("note", {"text": "child"}))),
        [export, shop],
        executor=PlanExecutor([export, shop], lease=0.6),
    )
    parent = Agent(model(DELEGATE), executor=PlanExecutor([child.as_tool(), shop.note], lease=0.6))
    running = asyncio.create_task(parent.arun("Go", "s"))
    await started.wait()
    await (
        parent.acancel("s")
        if through == "agent"
        else parent.executor.acancel((await parent.aget("s")).run_ids[0])
    )
    assert ((await running).status, shop.done) == ("CANCELLED", [])
    assert (await child.executor.aruns())[0].steps[0].value == "stopped early"


def test_a_parent_s_invention_is_not_the_user_s_word():
    paid = []

    @action
    def pay(account: Annotated[str, Param(grounded=True)]) -> None:
        paid.append(account)

    def plan(account):
        return {"steps": [{"action": "pay", "args": {"account": account}}]}

    for child in (
        clerk(model(call("pay", account="X1"), call("pay", account="Y2"), "Paid."), [pay]),
        clerk(Planner(model(plan("X1"), plan("Y2"), {"message": "Paid."}), [pay]), None),
    ):
        Agent(model(call("clerk", task="Pay Y2"), "Done."), [child.as_tool()]).run("Pay X1")
    assert paid == ["X1", "X1"]


def test_in_an_ordinary_plan_a_waiting_child_holds_its_step(tmp_path):
    shop, store = Shop(), open_store(f"sqlite:///{tmp_path}/a.db")
    child = clerk(model(call("refund", amount=40), "Refunded."), shop, store=store)
    tools = [child.as_tool(), shop.note]
    steps = [
        {"action": "clerk", "args": {"task": "Refund"}},
        {"action": "note", "args": {"text": {"from_step": "s1"}}},
    ]
    executor = PlanExecutor(tools, store=store)
    run = executor.execute(Planner(model(), tools).bind({"steps": steps}))
    (waiting,) = child.unfinished()
    assert run.status == "WAITING" and waiting.session_id in run.steps[0].error
    child.approve(waiting.session_id, waiting.approvals[0].id, by="ann")
    assert (executor.resume(run.run_id).status, shop.done) == ("SUCCEEDED", ["refund 40", "note Refunded."])


def test_a_parent_on_temporal_pauses_for_its_child_and_for_itself(temporal_server):
    shop = Shop()
    child = clerk(model(call("refund", amount=40), "Refunded."), shop)
    with deployments(temporal_server) as executor:
        client = model(DELEGATE, call("refund", amount=2), "Done.")
        parent = Agent(client, executor=executor([child.as_tool(), shop]))
        result = parent.run("Go", "s")
        for _ in range(2):
            approval = result.approvals[0].id
            parent.approve("s", approval, by="ann")
            result = parent.approve("s", approval, by="ann")
    assert (result.output, shop.done) == ("Done.", ["refund 40", "note after", "refund 2"])


def test_an_agent_listed_among_actions_names_as_tool():
    with pytest.raises(UsageError, match=r"\.as_tool\(\)"):
        Agent(model(), [clerk(model(), [])])
