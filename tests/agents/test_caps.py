"""Agents, teams and MCP callers are held to their executor's caps, and keep to their tenant."""

import pytest
from mcp import Client

from argi_actions import ActionContext, NotFound, PlanExecutor, UsageError, action
from argi_actions.adapters.mcp import export_tools
from argi_actions.agents import Agent, Member, Team
from argi_actions.execution import Cap
from argi_actions.storage import MemoryStore
from tests.agents.support import Shop, call, model, told

ANN = ActionContext(owner="ann", tenant="acme", timezone="Asia/Tokyo")
OTHER_ANN = ANN.replace(tenant="bolt")


class Till:
    def __init__(self):
        self.paid = []

    @action
    def refund(self, amount: int, context: ActionContext) -> None:
        """Refund money."""
        self.paid.append((amount, context.tenant, context.timezone))


def refunding(*amounts):
    return [*(call("refund", amount=amount) for amount in amounts), "Done."]


def amounts(till):
    return [amount for amount, *_ in till.paid]


@pytest.mark.parametrize(("per", "paid"), [("run", [300, 200, 400]), ("day", [300, 200])])
def test_an_agent_cannot_split_an_amount_over_its_turns(per, paid):
    executor = PlanExecutor(till := Till(), caps=[Cap("refund.amount", 500, per=per)])
    agent = Agent(model(*refunding(300, 201, 200), *refunding(400)), executor=executor)
    first = agent.run("Refund them.", "s", context=ANN)
    assert "has 200 of 500 left" in told(first)[1]
    agent.run("And this one.", "s", context=ANN)
    assert amounts(till) == paid


def test_a_sub_agent_shares_its_parents_run_tenant_and_zone():
    till, options = Till(), {"store": MemoryStore(), "caps": [Cap("refund.amount", 500)]}
    clerk = Agent(model(*refunding(201, 200)), executor=PlanExecutor(till, **options), name="clerk")
    executor = PlanExecutor([till, clerk.as_tool(description="Refunds.")], **options)
    boss = Agent(model(call("refund", amount=300), call("clerk", task="Refund."), "Done."), executor=executor)
    boss.run("Refund them.", context=ANN)
    assert till.paid == [(300, "acme", "Asia/Tokyo"), (200, "acme", "Asia/Tokyo")]


def test_a_teams_members_share_one_run():
    executor = PlanExecutor(till := Till(), caps=[Cap("refund.amount", 500)])
    clerk = Member(Agent(model(*refunding(201, 200)), executor=executor), writes="report")
    Team.sequential([till, clerk], executor=executor).run({"amount": 300}, context=ANN)
    assert amounts(till) == [300, 200]


def test_past_a_cap_an_agent_waits_for_the_role_and_goes_on_as_its_owner():
    executor = PlanExecutor(till := Till(), caps=[Cap("refund.amount", 500, over="finance")])
    agent = Agent(model(*refunding(300, 301)), executor=executor)
    waiting = agent.run("Refund them.", context=ANN)
    assert [approval.role for approval in waiting.approvals] == ["finance"]
    assert agent.approve(waiting.session_id, waiting.approvals[0].id, by="bob").status == "COMPLETED"
    assert till.paid[1] == (301, "acme", "Asia/Tokyo")


async def test_an_mcp_caller_is_told_of_the_cap_and_tenants_do_not_share_a_key():
    executor = PlanExecutor(till := Till(), caps=[Cap("refund.amount", 500, per="day")])

    async def refund(context, key):
        async with Client(export_tools(executor, context=context)) as client:
            meta = {"argi-actions/idempotency-key": key}
            return await client.call_tool("refund", {"amount": 400}, meta=meta)

    results = [await refund(*each) for each in ((ANN, "a"), (OTHER_ANN, "a"), (ANN, "b"))]
    assert [result.is_error for result in results] == [False, False, True]
    assert "has 100 of 500 left" in results[-1].content[0].text
    assert [tenant for _, tenant, _ in till.paid] == ["acme", "bolt"]


def test_an_agents_sessions_keep_to_their_tenant():
    agent = Agent(model(call("refund", amount=1), "Hello."), Shop())
    waiting = agent.run("Refund it.", turn_id="t", context=ANN)
    assert agent.run("Refund it.", turn_id="t", context=OTHER_ANN).output == "Hello."
    with pytest.raises(NotFound):
        agent.get(waiting.session_id, context=OTHER_ANN)
    assert [len(agent.unfinished(context=ActionContext(tenant=name))) for name in ("acme", "bolt")] == [1, 0]


def test_a_teams_runs_keep_to_their_tenant():
    team = Team.sequential([Shop().refund])
    waiting = team.run({"amount": 1}, run_id="r", context=ANN)
    assert team.run({"amount": 1}, run_id="r", context=OTHER_ANN).status == "REFUSED"
    with pytest.raises(NotFound):
        team.get("r", context=ActionContext(tenant="bolt"))
    operator = ActionContext(tenant="acme")
    assert team.approve("r", waiting.approvals[0].id, by="bob", context=operator).status == "SUCCEEDED"


@pytest.mark.parametrize(("lacks", "told_of"), [("caps", "which it lacks"), ("store", "in another store")])
def test_a_sub_agent_that_could_pass_its_parents_cap_is_refused_when_it_is_set_up(lacks, told_of):
    till, options = Till(), {"store": MemoryStore(), "caps": [Cap("refund.amount", 500, per="day")]}
    own = PlanExecutor(till, **{key: value for key, value in options.items() if key != lacks})
    clerk = Agent(model(), executor=own, name="clerk").as_tool(description="Refunds.")
    with pytest.raises(UsageError, match=told_of):
        Agent(model(), executor=PlanExecutor([till, clerk], **options))


def test_a_member_that_lacks_its_teams_cap_is_refused_when_it_is_set_up():
    executor = PlanExecutor(till := Till(), caps=[Cap("refund.amount", 500)])
    with pytest.raises(UsageError, match="which it lacks"):
        Team.sequential([till, Member(Agent(model(), till), writes="report")], executor=executor)


def test_the_history_of_an_agents_run_names_the_model():
    agent = Agent(client := model(*refunding(1)), Till())
    (run_id,) = agent.run("Refund it.").run_ids
    assert agent.executor.get(run_id).history[0].details["model"] == client.name
