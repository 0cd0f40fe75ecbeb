"""Each framework's own agent calls exported tools, and a scripted provider plays its model."""

import json
from decimal import Decimal

import pytest
from pydantic import SecretStr

from argi_actions import ActionContext, PlanExecutor, Planner, UsageError, action
from argi_actions.adapters import langchain
from argi_actions.chat import ToolCall
from argi_actions.conversation import ConversationManager
from argi_actions.execution import RunStatus
from argi_actions.plans import Source
from argi_actions.testing import Reply, ScriptedClient
from argi_actions.tools import Verdict
from tests.adapters.agents import Adk, AgentScope, LangChain
from tests.adapters.bank import Bank


@pytest.fixture(params=[LangChain, Adk, AgentScope])
def framework(request):
    return request.param


@pytest.fixture
def bank():
    return Bank()


@pytest.fixture
def agent_calls(framework, server):
    """Has a new agent's model make some calls in one reply, and gives what it is told of each."""

    async def run(tools, *calls, conversation="one", first_id=0):
        made = [
            ToolCall(f"call_{number}", name, args if isinstance(args, str) else json.dumps(args))
            for number, (name, args) in enumerate(calls, first_id)
        ]
        server.add(Reply(tool_calls=made), "Done.")
        await (await framework.start(server.base_url, tools, conversation))("Please.")
        messages = server.requests[-1].body["messages"]
        return [json.dumps(m["content"]).replace("\\", "") for m in messages if m["role"] == "tool"]

    return run


async def test_an_agent_calls_an_action_and_the_run_is_recorded(framework, agent_calls, bank, server):
    executor = PlanExecutor([bank])
    [told] = await agent_calls(framework.module.export_tools(executor), ("deposit", {"amount": 5}))
    assert '{"deposited": 5}' in told
    assert bank.done == [("deposit", 5)]
    [run] = await executor.aruns()
    assert (run.status, run.plan.steps[0].sources) == (RunStatus.SUCCEEDED, {"amount": Source.INFERRED})
    declared = {tool["function"]["name"]: tool["function"] for tool in server.requests[0].body["tools"]}
    assert declared["deposit"]["description"] == "Pay money in."
    assert declared["deposit"]["parameters"]["properties"]["amount"]["maximum"] == 99


async def test_an_agent_cannot_get_past_an_approval(framework, agent_calls, bank, server):
    executor = PlanExecutor([bank])
    tools = framework.module.export_tools(executor)
    [told] = await agent_calls(tools, ("pay", {"amount": 40}))
    [waiting] = await executor.aruns(status=RunStatus.AWAITING_APPROVAL)
    approval = waiting.approvals[0]
    assert "awaiting_approval" in told and waiting.run_id in told and "quoted at 41" in told

    await agent_calls(
        tools,
        ("pay", {"amount": 40}),
        ("pay", {"amount": 40, "approved": True}),
        ("pay", {"amount": 40, "approval_id": approval.id, "run_id": waiting.run_id, "by": "ann"}),
        ("pay", {"amount": 40}),
    )
    assert bank.done == []

    await executor.aapprove(waiting.run_id, approval.id, by="ann")
    [told] = await agent_calls(tools, ("pay", {"amount": 40}))
    assert "paid 40" in told
    [told] = await agent_calls(tools, ("pay", {"amount": 40}), first_id=7)
    assert "awaiting_approval" in told
    assert bank.done == [("pay", 40)]


async def test_a_replay_repeats_nothing_and_any_other_call_runs(framework, agent_calls, bank):
    tools = framework.module.export_tools(PlanExecutor([bank]))
    calls = [("deposit", {"amount": 5}), ("deposit", {"amount": 5}), ("block", {"card": "visa"})]
    assert await agent_calls(tools, *calls) == await agent_calls(tools, *calls)
    assert (len(bank.done), bank.cards) == (2, ["Amex"])
    [before] = await agent_calls(tools, ("balance", {}))
    await agent_calls(tools, ("deposit", {"amount": 6}))
    await agent_calls(tools, ("deposit", {"amount": 5}), conversation="two")
    [after] = await agent_calls(tools, ("balance", {}))
    assert "98" in before and "96" in after


async def test_refusals_and_failures_are_told_and_secrets_are_not(framework, agent_calls, bank):
    def policy(tool, args, context):
        return Verdict.deny("Not on Sundays.") if tool.name == "pay" else True

    told = await agent_calls(
        framework.module.export_tools(PlanExecutor([bank], policy=policy)),
        ("deposit", {"amount": 200}),
        ("deposit", {}),
        ("block", {"card": "Visaa"}),
        ("pay", {"amount": 1}),
        ("pin", {"fault": "safe"}),
        ("pin", {"fault": "crash"}),
        ("pin", {}),
    )
    expected = ["99", "amount", '"Visa"', "Not on Sundays.", "locked", "unexpected error", "succeeded"]
    assert [text for text, part in zip(told, expected, strict=True) if part not in text] == []
    assert "hunter2" not in "".join(told)
    assert bank.done == []


async def test_arguments_are_plain_data_and_the_context_is_the_apps(framework, agent_calls, bank, server):
    def context(native):
        return ActionContext({"user": f"secret-{framework.conversation_of(native)}"}, owner="ann")

    executor = PlanExecutor([bank])
    tools = framework.module.export_tools(executor, context=context)
    [name] = [tool.name for tool in tools if tool.name.startswith("notes_keep")]
    data = [{"from_step": "s1"}, {"ask": "?"}, {"join": ["a", "b"]}, {"literal": 1}]
    await agent_calls(tools, (name, {"config": data}), (name, {"config": 1, "user": "root"}))
    assert bank.done == [("keep", data, "secret-one")]
    assert [run.owner for run in await executor.aruns()] == ["ann"]
    assert "secret-" not in json.dumps([request.body for request in server.requests])


async def test_a_context_function_that_fails_runs_nothing_and_is_not_shown(framework, agent_calls, bank):
    def context(native):
        raise KeyError("hunter2")

    tools = framework.module.export_tools(PlanExecutor([bank]), context=context)
    tools.append(framework.module.export_assistant(manager_of(bank), context=context))
    told = await agent_calls(tools, ("deposit", {"amount": 5}), ("assistant", {"request": "deposit 5"}))
    assert ["could not be built" in text and "hunter2" not in text for text in told] == [True, True]
    assert bank.done == []


@pytest.mark.parametrize("framework", [AgentScope])
async def test_arguments_that_the_framework_mended_do_not_run(framework, agent_calls, bank):
    tools = framework.module.export_tools(PlanExecutor([bank]))
    [told] = await agent_calls(tools, ("deposit", '{"amount": 1'))
    assert "not complete JSON" in told
    assert bank.done == []


def manager_of(bank, *documents):
    return ConversationManager(Planner(ScriptedClient(documents), [bank]))


ASKS = {"steps": [{"action": "deposit", "args": {}}, {"action": "pay", "args": {"amount": 3}}]}
ANSWERS = {"revises": True, "steps": [{"action": "deposit", "args": {"amount": 6}}]}


async def test_an_assistant_asks_runs_and_waits_for_approval(framework, agent_calls, bank):
    manager = manager_of(bank, ASKS, ANSWERS)
    tools = [framework.module.export_assistant(manager, name="bank")]
    [told] = await agent_calls(tools, ("bank", {"request": "deposit some money, then pay 3"}))
    assert "needs_input" in told and "How much?" in told
    for _ in ("the call", "its replay"):
        [told] = await agent_calls(tools, ("bank", {"request": "6"}), first_id=1)
        assert "awaiting_approval" in told and '{"deposited": 6}' in told
        assert bank.done == [("deposit", 6)]
    [run] = await manager.executor.aruns()
    await manager.executor.aapprove(run.run_id, run.approvals[0].id, by="ann")
    assert bank.done == [("deposit", 6), ("pay", 3)]


def test_without_a_conversation_the_model_carries_a_handle(bank):
    tool = langchain.export_assistant(manager_of(bank, ASKS, {"message": "Six what?"}, ANSWERS))
    asked = tool.invoke({"request": "deposit some money, then pay 3"})
    stranger = tool.invoke({"request": "6"})
    assert (stranger["status"], bank.done) == ("no_action", [])
    tool.invoke({"request": "6", "conversation": asked["conversation"]})
    assert bank.done == [("deposit", 6)]
    assert tool.invoke({"request": 6})["status"] == "refused"


def test_plain_code_can_invoke_a_tool_and_an_inline_approver_decides(bank):
    executor = PlanExecutor([bank], approver=lambda approval: approval.args["amount"] < 10)
    [pay] = [tool for tool in langchain.export_tools(executor) if tool.name == "pay"]
    assert pay.invoke({"amount": "5"}) == "paid 5"
    message = pay.invoke({"type": "tool_call", "name": "pay", "id": "c1", "args": {"amount": 50}})
    assert (message.status, json.loads(message.content)["status"]) == ("error", "rejected")
    assert "limit" in pay.invoke({"amount": "9" * 5_000_000})["message"]
    assert bank.done == [("pay", 5)]


def test_a_graph_that_goes_back_to_a_checkpoint_repeats_nothing(bank, server):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver

    server.add(Reply(tool_calls=[ToolCall("call_0", "deposit", '{"amount": 5}')]), "Done.", "Done again.")
    model = ChatOpenAI(model="m", base_url=server.base_url, api_key="key")
    agent = create_agent(model, langchain.export_tools(PlanExecutor([bank])), checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "one"}}
    agent.invoke({"messages": [("user", "Please.")]}, config)
    [before_the_call] = [state for state in agent.get_state_history(config) if state.next == ("tools",)]
    messages = agent.invoke(None, before_the_call.config)["messages"]
    assert [message.content for message in messages[-2:]] == ['{"deposited": 5}', "Done again."]
    assert bank.done == [("deposit", 5)]


def test_the_wrong_object_names_the_right_one(framework, bank):
    with pytest.raises(UsageError, match=r"PlanExecutor\(actions\)"):
        framework.module.export_tools([bank])
    with pytest.raises(UsageError, match="ConversationManager"):
        framework.module.export_assistant(PlanExecutor([bank]))


def test_a_value_that_json_would_change_is_refused(bank):
    [keep] = [tool for tool in langchain.export_tools(PlanExecutor([bank])) if "keep" in tool.name]
    for value in (SecretStr("hunter2"), b"\xff", float("nan")):
        assert keep.invoke({"config": [value]})["status"] == "refused"
    assert bank.done == []


@pytest.mark.parametrize("framework", [AgentScope])
async def test_a_long_number_keeps_every_digit(framework, agent_calls):
    @action
    def send(amount: Decimal) -> str:
        return f"sent {amount}"

    tools = framework.module.export_tools(PlanExecutor([send]))
    [told] = await agent_calls(tools, ("send", '{"amount": 1234567890.123456789}'))
    assert "sent 1234567890.123456789" in told
