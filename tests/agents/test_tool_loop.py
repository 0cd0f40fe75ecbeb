import asyncio
from dataclasses import replace
from datetime import date
from typing import Annotated

import pytest

from argi_actions import (
    ActionContext,
    ActionFailed,
    FromContext,
    Param,
    PlanExecutor,
    Planner,
    Tier,
    UsageError,
    action,
)
from argi_actions.agents import Agent, AgentResult, Interceptor
from argi_actions.chat import ChatResponse, FinishReason, Message, ModelUnavailable, RateLimited, Usage
from argi_actions.storage import open_store
from argi_actions.testing import ScriptedClient
from tests.agents.support import Shop, call, calls, model, offered, told


def test_results_go_back_to_the_model_until_it_answers():
    first = ChatResponse(call("find_orders", customer="Ann"), usage=Usage(10, 2))
    client = model(first, ChatResponse(Message("assistant", "One order."), usage=Usage(20, 3)))
    result = Agent(client, Shop(), instructions="Be brief.").run("What did Ann order?")
    assert (result.status, result.output, result.turns, result.usage) == (
        "COMPLETED",
        "One order.",
        2,
        Usage(30, 5),
    )
    system, _, _, _, answer = client.requests[1].messages
    assert (system.content, answer.tool_call_id) == ("Be brief.", "call0")
    assert answer.content == '[{"id":"A-17","total":40}]'


@pytest.mark.parametrize(
    ("bad", "why"),
    [
        (("refund", {"amount": "lots"}), "amount"),
        (("refund", {}), "amount is needed"),
        (("refund", '{"amount": 12'), "JSON object"),
        (("refund", "[1]"), "JSON object"),
        (("refund", '{"amount": ' + "[" * 5000 + "]" * 5000 + "}"), "JSON object"),
        (("refund", {"amount": 1, "by": "me"}), "not a parameter"),
        (("teleport", {}), "not one of your tools"),
        (("note", {"text": "hi"}), "second time"),
        (("note", {"text": "<text>"}), "text is needed"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_one_bad_call_stops_its_whole_batch(bad, why):
    shop = Shop()
    result = Agent(model(calls(("note", {"text": "hi"}), bad), "Sorry."), shop).run("Go")
    assert (shop.done, result.run_ids) == ([], [])
    assert told(result)[0].startswith("Not run") and why in told(result)[1]


def test_a_write_is_repeated_only_after_another_kind_of_write():
    @action(idempotent=True)
    def build() -> None:
        shop.done.append("build")

    shop = Shop()
    client = model(call("build"), call("build"), call("note", text="edit"), call("build"), "Done.")
    Agent(client, [shop, build]).run("Go")
    assert shop.done == ["build", "note edit", "build"]


@pytest.mark.parametrize(
    "value",
    [
        {"from_step": "s1"},
        {"ask": "Who?"},
        {"literal": 1},
        {"a": [{"join": ["x"]}]},
        {"from_result": "r1.s1"},
    ],
)
def test_arguments_are_never_read_as_plan_forms(value):
    saved = []

    @action
    def save(data: dict) -> None:
        saved.append(data)

    Agent(model(calls(("note", {"text": "a"}), ("save", {"data": value})), "Done."), [Shop(), save]).run("Go")
    assert saved == [value]


def test_a_grounded_value_comes_from_the_user_or_whole_from_a_result():
    closed = []

    @action
    def close(order: Annotated[str, Param(grounded=True)]) -> None:
        closed.append(order)

    tries = [call("close", order=order) for order in ("A-17", "B-2")]
    client = model(*tries, call("find_orders", customer="Ann"), call("close", order="A"), tries[0], "Done.")
    Agent(client, [Shop(), close]).run("Close B-2 and Ann's order")
    assert closed == ["B-2", "A-17"]


def crash() -> None:
    raise RuntimeError("password=hunter2")


def test_errors_go_back_to_the_model_without_a_crash_s_text():
    shop = Shop()
    result = Agent(
        model(calls(("ship", {}), ("note", {"text": "a"})), call("crash"), "No."), [shop, crash]
    ).run("Go")
    assert told(result)[0] == "Out of stock." and "not run" in told(result)[1]
    assert told(result)[2] == "crash failed with an unexpected error." and shop.done == []


@pytest.mark.parametrize(
    ("reply", "error"),
    [(call("ship"), ActionFailed), (call("crash"), RuntimeError), (RateLimited, RateLimited)],
)
def test_errors_raise_if_asked_and_the_session_goes_on(reply, error):
    agent = Agent(model(reply, "Hello."), [Shop(), crash], raise_errors=True)
    with pytest.raises(error):
        agent.run("Go", "s")
    assert agent.get("s").status == "FAILED"
    assert agent.resume("s").output == "Hello."


def test_a_result_that_echoes_an_invented_value_does_not_ground_it():
    @action(read_only=True)
    def look_up(text: str) -> dict:
        return {"asked": text.strip().upper(), "iban": "FR76"}

    @action
    def send(iban: Annotated[str, Param(grounded=True)]) -> str:
        return f"sent to {iban}"

    replies = [call("look_up", text=" xx99 "), call("send", iban="XX99"), call("send", iban="FR76"), "Done."]
    shown, refused, sent = told(Agent(model(*replies), [look_up, send]).run("Pay my rent"))
    assert "XX99" in shown and "iban is needed" in refused and sent == '"sent to FR76"'


def test_empty_text_in_a_tool_call_is_a_value():
    Agent(model(call("note", text=""), "Done."), shop := Shop()).run("Clear the note")
    assert shop.done == ["note "]


def test_the_cap_is_not_a_success():
    result = Agent(model(*[call("find_orders", customer="Ann")] * 3), Shop(), max_turns=3).run("Go")
    assert (result.status, result.output, len(told(result))) == ("LIMIT_REACHED", "", 3)


def test_a_cut_off_reply_runs_nothing_and_the_next_model_is_asked():
    shop, cut = Shop(), ChatResponse(call("note", text="hal"), FinishReason.LENGTH)
    assert Agent(model(cut), shop).run("Go").status == "FAILED"
    flaky = Tier(model(ModelUnavailable(retry_after=0), RateLimited(retry_after=60)), max_attempts=3)
    assert Agent(model(cut), shop, fallbacks=[flaky, model("Hi.")]).run("Go").output == "Hi."
    assert shop.done == []


def test_a_busy_last_model_is_retried_and_any_exception_of_a_client_falls_back():
    last = model(RateLimited(retry_after=0), ModelUnavailable(retry_after=0), "Hi.")
    result = Agent(model(OSError("broken pipe")), Shop(), fallbacks=[last]).run("Go")
    assert (result.output, result.turns, len(last.requests)) == ("Hi.", 1, 3)


def test_return_direct_ends_the_loop_and_a_hidden_result_stays_hidden():
    @action(return_direct=True, show_result=False)
    def pin() -> dict:
        return {"pin": 4821}

    result = Agent(model(call("pin")), [pin]).run("My pin?")
    assert (result.status, result.value, result.output) == ("COMPLETED", {"pin": 4821}, '{"pin":4821}')
    assert "4821" not in str(result.messages)


def test_context_keys_pass_from_turn_to_turn():
    @action(context_key="basket")
    def open_basket() -> list[str]:
        return ["pear"]

    @action(read_only=True)
    def show(basket: Annotated[list, FromContext()], user: Annotated[str, FromContext()]) -> str:
        return f"{user}: {basket[0]}"

    agent = Agent(model(call("open_basket"), call("show"), "Done."), [open_basket, show])
    assert told(agent.run("Go", context={"user": "Ann"}))[1] == '"Ann: pear"'


def test_a_policy_hides_tools_and_judges_arguments():
    def policy(tool, args, context):
        return tool.name == "note" and args["text"] != "rude"

    shop, client = Shop(), model(call("ship"), call("note", text="rude"), "No.")
    result = Agent(client, shop, policy=policy).run("Go")
    assert offered(client.requests[0]) == ["note"] and shop.done == []
    assert "not one of your tools" in told(result)[0] and "denied by policy" in told(result)[1]


def test_a_stream_gives_text_and_steps_and_then_the_result():
    agent = Agent(model(call("refund", amount=4), "Done."), Shop())
    *_, paused = agent.stream("Go", "s")
    agent.approve("s", paused.approvals[0].id, by="ann", resume=False)
    *events, result = agent.stream(None, "s")
    assert isinstance(result, AgentResult) and result.output == "Done."
    assert [e.data.get("action") or e.data["text"] for e in events if e.kind in ("tool_called", "text")] == [
        "refund",
        "Done.",
    ]


async def test_a_turn_that_was_cut_off_does_not_block_the_next():
    class Hangs(ScriptedClient):
        async def acomplete(self, request):
            if not asked.is_set():
                asked.set()
                await asyncio.Event().wait()
            return await super().acomplete(request)

    asked, agent = asyncio.Event(), Agent(Hangs(["Hello."]))
    first = asyncio.create_task(agent.arun("One", "s"))
    await asked.wait()
    first.cancel()
    assert (await agent.arun("Two", "s")).output == "Hello."


def test_history_is_bounded_and_keeps_each_call_with_its_result():
    client = model(*[call("find_orders", customer="Ann"), "Done."] * 30)
    agent = Agent(client, Shop(), max_history=10)
    for number in range(30):
        result = agent.run(f"Request {number}", "s")
    assert [message.role for message in result.messages] == ["user", "assistant", "tool", "assistant"] * 3


def test_the_start_of_a_long_history_seldom_changes():
    agent = Agent(client := model(*["Hello."] * 60), max_history=40)
    for number in range(60):
        agent.run(f"Request {number}", "s")
    assert len({request.messages[1].content for request in client.requests}) <= 8
    assert max(len(request.messages) for request in client.requests) == 42


def test_the_model_is_told_the_date_after_the_instructions():
    Agent(client := model("Hello."), instructions="Be brief.").run("Hi")
    today = f"Today is {date.today():%A, %Y-%m-%d}."
    assert [message.content for message in client.requests[0].messages] == ["Be brief.", today, "Hi"]


def test_a_repeated_turn_id_starts_nothing():
    shop = Shop()
    agent = Agent(model(call("note", text="a"), "Done.", "Hello."), shop)
    assert [agent.run("Go", "s", turn_id="t1").output for _ in range(2)] == ["Done.", "Done."]
    agent.run("Hi", "s", turn_id="t2")
    assert (agent.run("Go", "s", turn_id="t1").status, shop.done) == ("REFUSED", ["note a"])


@pytest.mark.parametrize("text", ["", "  ", "x" * 100_001], ids=len)
def test_an_unusable_request_is_refused_with_no_model_call(text):
    assert Agent(model()).run(text).status == "REFUSED"


def test_interceptors_wrap_in_order_and_may_change_or_answer_calls():
    class Tag(Interceptor):
        def __init__(self, tag):
            self.tag = tag

        async def around_model(self, request, proceed, turn):
            return await proceed(replace(request, messages=[*request.messages, Message("system", self.tag)]))

        def before_tool(self, name, args, turn):
            return "cached" if name == "find_orders" else {"text": args["text"] + self.tag}

        def after_tool(self, step, text, turn):
            return text + self.tag

    shop, client = (
        Shop(),
        model(calls(("find_orders", {"customer": "Ann"}), ("note", {"text": "x"})), "Done."),
    )
    result = Agent(client, shop, interceptors=[Tag("1"), Interceptor(), Tag("2")]).run("Go")
    assert [message.content for message in client.requests[0].messages[1:]] == ["Go", "1", "2"]
    assert (shop.done, told(result)) == (["note x12"], ["cached", '"noted"21'])


def test_an_interceptor_chooses_each_turn_s_tools_and_may_block_a_call():
    class ReadFirst(Interceptor):
        def choose_tools(self, tools, turn):
            return [tool for tool in tools if tool.read_only] if turn.number == 1 else ["note", "invented"]

        def before_tool(self, name, args, turn):
            raise ActionFailed(f"Not for {turn.context.owner}.")

    shop, client = Shop(), model(call("note", text="a"), call("note", text="a"), "No.")
    result = Agent(client, shop, interceptors=ReadFirst()).run("Go", context=ActionContext(owner="ann"))
    assert [offered(request) for request in client.requests[:2]] == [["find_orders"], ["note"]]
    assert (told(result), shop.done) == (['"note" is not one of your tools.', "Not for ann."], [])


def test_mistakes_in_the_settings_name_their_fix(tmp_path):
    store, shop = open_store(f"sqlite:///{tmp_path}/a.db"), Shop()
    child = Agent(model(), description="Helps.").as_tool()
    for build, fix in [
        (lambda: Agent(model(), max_turns=0), "1 or more"),
        (lambda: Agent(model(), shop, executor=PlanExecutor([crash])), "same actions"),
        (lambda: Agent(model(), executor=PlanExecutor(shop), store=store), "store="),
        (lambda: Agent(model(), [child], store=store), "store="),
        (lambda: Agent(model(), executor=PlanExecutor(shop), policy=lambda *_: True), "to the executor"),
        (lambda: Agent(Planner(model(), shop), instructions="Hi"), "to the Planner"),
        (lambda: Agent(model(), interceptors=[print]), "Interceptor"),
        (lambda: Agent(model()).as_tool(), "description="),
    ]:
        with pytest.raises(UsageError, match=fix):
            build()
