import asyncio
import json
from contextlib import closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from argi_actions import ActionContext, Planner, Tier, UsageError
from argi_actions.agents import Agent, Member, Team
from argi_actions.chat import (
    ChatResponse,
    Delta,
    FinishReason,
    Message,
    ModelUnavailable,
    Price,
    RateLimited,
    Usage,
)
from argi_actions.conversation import ConversationManager
from argi_actions.planning import Budget, Draft
from argi_actions.storage import MemoryStore, Record, open_store
from argi_actions.testing import ScriptedClient
from argi_actions.testing._recording import NotRecorded
from tests.agents.support import Shop, call

NOON = datetime(2026, 3, 10, 12, tzinfo=UTC)
ANN = ActionContext(owner="ann", tenant="acme", timezone="UTC", now=NOON)
NOTE = json.dumps({"steps": [{"action": "note", "args": {"text": "hi"}}]})


def reply(message=NOTE, usage=Usage(50, 10), finish=FinishReason.STOP):
    if isinstance(message, str):
        return ChatResponse(Message("assistant", message), finish, usage)
    return ChatResponse(message, FinishReason.TOOL_CALLS, usage)


class Bills(list):
    def __call__(self, event):
        if event.kind == "model_called":
            self.append(event.data)


def test_a_used_up_budget_stops_every_tier_until_it_resets(store_url):
    first, fallback = ScriptedClient([reply()] * 4), ScriptedClient()
    with open_store(store_url) as store:
        budget = Budget(store, tokens=100)
        planner = Planner(first, Shop(), fallbacks=[fallback], budgets=[budget])
        plans = [planner.plan("Note hi", context=ANN) for _ in range(3)]
        assert [plan.status for plan in plans] == ["READY", "READY", "ERROR"]
        assert (plans[2].errors[0].code, len(first.requests), fallback.requests) == ("over_budget", 2, [])
        assert plans[2].message.endswith("has been reached. It resets at 2026-03-11 00:00 UTC.")
        for other in (ANN.replace(tenant="bolt"), ANN.replace(now=NOON + timedelta(hours=12))):
            assert planner.plan("Note hi", context=other).status == "READY"
            assert budget.left(other) == (40, None)


def test_a_tenants_owners_share_its_budget_and_a_caller_with_none_is_refused():
    planner = Planner(
        ScriptedClient([reply()]), Shop(), budgets=Budget(MemoryStore(), tokens=60, by="tenant")
    )
    planner.plan("Note hi", context=ANN)
    assert "has been reached" in planner.plan("Note hi", context=ANN.replace(owner="bob")).message
    assert "has no tenant" in planner.plan("Note hi").message


def test_each_call_is_reported_once_also_if_its_reply_is_of_no_use():
    replies = [reply("{", finish=FinishReason.LENGTH), RateLimited(retry_after=0), reply(usage=Usage(7, 3))]
    Planner(ScriptedClient(replies), Shop(), max_attempts=2, on_event=(bills := Bills())).plan(
        "Hi", context=ANN
    )
    assert [(b["owner"], b["tenant"], b["input_tokens"], b["output_tokens"]) for b in bills] == [
        ("ann", "acme", 50, 10),
        ("ann", "acme", 7, 3),
    ]


def test_a_drafters_usage_counts():
    class Own:
        name = "own"

        def draft(self, request):
            return Draft(reply=NOTE, usage=Usage(9, 1))

    planner = Planner(Own(), Shop(), budgets=[Budget(MemoryStore(), tokens=10)])
    assert [planner.plan("Note hi", context=ANN).status for _ in range(2)] == ["READY", "ERROR"]


def test_a_pick_is_counted():
    program = 'note(text=pick(["red", "blue"], "the warmer one"))'
    budget, picker = Budget(MemoryStore(), tokens=100), ScriptedClient([reply("0", Usage(5, 1))] * 3)
    model = ScriptedClient([reply(json.dumps({"program": program}))])
    Planner(model, Shop(), picker=picker, budgets=[budget]).plan("Note the warmer", context=ANN)
    assert picker.requests
    assert budget.left(ANN) == (40 - 6 * len(picker.requests), None)


def test_cost_comes_from_the_apps_prices_and_is_exact():
    budget = Budget(MemoryStore(), cost="0.001", prices={"scripted": Price(1.1, 10, cached=0.1)})
    model = ScriptedClient([reply(usage=Usage(300, 10, cached_tokens=200))])
    Planner(model, Shop(), budgets=[budget], on_event=(bills := Bills())).plan("Note hi", context=ANN)
    assert (Decimal(bills[0]["cost"]), budget.left(ANN)) == (Decimal("0.00023"), (None, Decimal("0.00077")))


def test_any_other_price_comes_from_genai_prices_or_raises_at_once():
    prices = pytest.importorskip("genai_prices")
    budget, model = Budget(MemoryStore(), cost=1), ScriptedClient([reply()], name="gemini-2.5-flash")
    model.provider = "gcp.gemini"
    Planner(model, Shop(), budgets=[budget]).plan("Note hi", context=ANN)
    listed = prices.calc_price(prices.Usage(input_tokens=50, output_tokens=10), model.name).total_price
    assert budget.left(ANN)[1] == 1 - listed < 1
    with pytest.raises(UsageError, match=r"no price for 'my-own'.*prices="):
        Planner(model, Shop(), fallbacks=[ScriptedClient(name="my-own")], budgets=[budget])


async def test_racing_calls_are_all_counted(tmp_path):
    with open_store(f"sqlite:///{tmp_path / 'store.db'}") as store:
        budget = Budget(store, tokens=1000)
        planner = Planner(ScriptedClient([reply()] * 10), Shop(), budgets=[budget])
        await asyncio.gather(*(planner.aplan("Note hi", context=ANN) for _ in range(10)))
        assert await budget.aleft(ANN) == (400, None)


class Silent(ScriptedClient):
    async def acomplete(self, request):
        await asyncio.sleep(60)


class Breaking(ScriptedClient):
    async def astream(self, request):
        yield Delta("x" * 400)
        raise ModelUnavailable("The connection broke.")


def test_a_call_that_does_not_say_what_it_used_is_estimated():
    options = {"budgets": [Budget(MemoryStore(), tokens=10**6)], "on_event": (bills := Bills())}
    Planner(ScriptedClient([NOTE]), Shop(), **options).plan("Note hi", context=ANN)
    Planner(Tier(Silent(), timeout=0.01, max_retries=0), Shop(), **options).plan("Note hi", context=ANN)
    list(Agent(Breaking(), Shop(), **options).stream("Hi", context=ANN))
    assert [(b["estimated"], b["input_tokens"] > 0, b["output_tokens"]) for b in bills] == [
        (True, True, 14),
        (True, True, 0),
        (True, True, 100),
    ]


def test_a_conversation_tells_the_user_and_counts_its_answers():
    budget = Budget(MemoryStore(), tokens=180)
    model = ScriptedClient([reply(), reply("Noted."), reply("Noted.")])
    manager = ConversationManager(Planner(model, Shop(), budgets=[budget]))
    run = manager.execute("s", manager.converse("Note hi", "s", context=ANN).plan.id, context=ANN)
    assert manager.respond("s", run.run_id, context=ANN) == "Noted."
    assert budget.left(ANN) == (60, None)
    assert "".join(manager.stream_response("s", run.run_id, context=ANN)) == "Noted."
    assert manager.respond("s", run.run_id, context=ANN) == run.explain()
    assert "It resets at 2026-03-11" in manager.converse("Note it again", "s", context=ANN).reply


def test_an_answer_that_is_left_halfway_is_counted():
    budget = Budget(MemoryStore(), tokens=10_000)
    manager = ConversationManager(Planner(Breaking([reply()]), Shop(), budgets=[budget]))
    run = manager.execute("s", manager.converse("Note hi", "s", context=ANN).plan.id, context=ANN)
    with closing(manager.stream_response("s", run.run_id, context=ANN)) as pieces:
        next(pieces)
    assert budget.left(ANN)[0] < 10_000 - 60 - 100


def test_an_agents_budget_covers_its_sub_agents_once_and_it_goes_on_after_the_reset():
    budget = Budget(MemoryStore(), tokens=120)
    clerk = Agent(ScriptedClient([reply("Done.")]), name="clerk", description="Helps.", budgets=[budget])
    model = ScriptedClient([reply(call("clerk", task="Help.")), reply("All done.")])
    agent = Agent(model, [clerk.as_tool()], budgets=[budget], on_event=(bills := Bills()))
    stopped = agent.run("Help.", context=ANN)
    assert (stopped.status, len(bills)) == ("FAILED", 2)
    assert stopped.error.startswith("The limit on the use")
    tomorrow = ANN.replace(now=NOON + timedelta(days=1))
    assert agent.resume(stopped.session_id, context=tomorrow).output == "All done."


def test_a_teams_budget_covers_its_supervisor_and_its_members():
    writer = Member(Agent(ScriptedClient([reply("A poem.")]), name="writer"), writes="poem")
    model, budget = ScriptedClient([reply(call("choose", next="writer"))]), Budget(MemoryStore(), tokens=120)
    result = Team.supervisor([writer], model=model, task="Write.", budgets=[budget]).run(context=ANN)
    assert (result.status, result.state) == ("MODEL_FAILED", {"poem": "A poem."})
    assert result.reason.startswith("The limit on the use")


def test_a_count_of_format_1_opens():
    store = MemoryStore()
    data = {"format": 1, "tokens": {"1970160": ["60", 1773144000.0]}, "cost": {}}
    store.put(Record("budget", "df3493345f1378604913d893b9926d3a", data))
    assert Budget(store, tokens=100).left(ANN) == (40, None)


def test_a_missing_recording_is_not_taken_for_the_end_of_a_script():
    model = ScriptedClient([RateLimited(retry_after=0), NotRecorded("No reply was recorded.")])
    with pytest.raises(NotRecorded):
        Planner(model, Shop()).plan("Note hi")


@pytest.mark.parametrize(
    "options",
    [{}, {"tokens": -1}, {"cost": "lots"}, {"tokens": 1, "per": "run"}, {"cost": 1, "prices": {"m": 3}}],
)
def test_a_mistaken_budget_raises_at_once(options):
    with pytest.raises(UsageError):
        Budget(MemoryStore(), **options)
