"""What is built on an executor works on this one unchanged, and so do the manual's examples."""

import asyncio

from temporalio.client import Client

from argi_actions import Planner
from argi_actions.agents import Agent, Team
from argi_actions.conversation import ConversationManager
from argi_actions.execution.temporal import TemporalExecutor
from argi_actions.testing import ScriptedClient
from tests.docs import examples
from tests.execution.support import Bank, approve, step
from tests.temporal import serving


def test_a_conversation_revises_a_waiting_run_and_goes_on(temporal):
    bank = Bank()
    replies = [{"steps": [step("pay", amount=40)]}, {"steps": [step("pay", amount=4)], "revises": True}]
    with serving(temporal(bank)) as runner:
        manager = ConversationManager(Planner(ScriptedClient(replies), bank), executor=runner)
        first = manager.execute("s", manager.converse("pay 40", "s").plan.id)
        second = manager.execute("s", manager.converse("make it 4", "s").plan.id)
        assert [approve(runner, run).status for run in (first, second)] == ["CANCELLED", "SUCCEEDED"]
    assert bank.effects == ["pay 4"]


def test_an_agent_pauses_for_an_approval_and_goes_on(temporal):
    bank = Bank()
    replies = [{"steps": [step("pay", amount=40)]}, {"steps": [], "message": "Paid."}]
    with serving(temporal(bank)) as runner:
        agent = Agent(Planner(ScriptedClient(replies), bank), executor=runner)
        (approval,) = agent.run("pay 40", "s").approvals
        runner.approve(approval.run_id, approval.id, by="ann")
        assert (agent.resume("s").status, bank.effects) == ("COMPLETED", ["pay 40"])


def test_a_team_that_is_approved_twice_pays_once(temporal):
    bank = Bank()
    with serving(temporal(bank)) as runner:
        team = Team.sequential([bank.pay], executor=runner)
        paused = team.run({"amount": 40})
        results = [team.approve(paused.run_id, paused.approvals[0].id, by="ann") for _ in range(2)]
    assert ([result.status for result in results], bank.effects) == (["SUCCEEDED"] * 2, ["pay 40"])


def test_the_examples_of_the_deployment_page(temporal_server, capsys):
    app, caller = (each for each in examples("docs/guides/deploy.md") if each.tested_in)
    names = {}

    def run(example):
        exec(example.code.replace("localhost:7233", temporal_server.address), names)

    run(app)
    with serving(names["executor"]):
        run(caller)
        assert capsys.readouterr().out == caller.output
    with_own_client = TemporalExecutor(
        [names["refund"]], asyncio.run(Client.connect(temporal_server.address))
    )
    assert with_own_client.get(names["plan"].id).status == "SUCCEEDED"
