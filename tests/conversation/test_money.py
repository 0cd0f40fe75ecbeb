"""Caps, batches, scheduled runs and the history, as a conversation meets them."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from argi_actions import PlanExecutor, Planner
from argi_actions.chat import ChatResponse, Message, Usage
from argi_actions.conversation import ConversationManager
from argi_actions.execution import Cap
from argi_actions.planning import Budget
from argi_actions.storage import MemoryStore
from argi_actions.testing import ScriptedClient
from tests.conversation.apps import ANN, SMALL_TALK, Chat, Desk, new, revise, step

TOMORROW = datetime.now(UTC) + timedelta(days=1)


def chat_with(**options):
    desk = Desk()
    return Chat(desk=desk, context=ANN, executor=PlanExecutor([desk], **options))


def test_the_history_has_the_users_words_and_the_session():
    chat = Chat()
    chat.say("add pears", new(step("add_item", product="pears")))
    details = chat.run(chat.say("6")).history[0].details
    assert (details["request"], details["session_id"]) == ("add pears\n6", "s")


def test_a_caps_refusal_is_the_reply_and_the_plan_can_be_corrected():
    chat = chat_with(caps=[Cap("pay.amount", 500, per="day")])
    run = chat.run(chat.say("pay 900", new(step("pay", amount=900))))
    reply = chat.manager.respond("s", run.run_id, context=ANN)
    assert run.status == "REFUSED" and "500" in reply and reply == chat.state.transcript[-1].text
    turn = chat.say("then as much as is allowed", revise(step("pay", amount=500)))
    assert run.error in chat.prompt
    assert chat.run(turn).status == "AWAITING_APPROVAL"


def test_one_decision_covers_a_batch_and_reaches_the_conversation():
    chat = chat_with(ask_upfront=True)
    run = chat.run(chat.say("pay 1, 2, 3", new(*(step("pay", amount=n) for n in (1, 2, 3)))))
    chat.manager.approve_all(run.run_id, [each.id for each in run.approvals], by="boss")
    assert len(chat.desk.done) == 3 and "has already run" in chat.say("well?", SMALL_TALK).reply


def test_a_scheduled_plan_can_be_corrected_until_its_time():
    chat = Chat()
    turn = chat.say("add 2 pears", new(step("add_item", product="pears", quantity=2)))
    run = chat.manager.execute("s", turn.plan.id, not_before=TOMORROW)
    assert "still scheduled" in chat.say("balance?", new(step("balance"))).reply
    turn = chat.say("make it 3 pears", revise(step("add_item", quantity=3)))
    assert "scheduled run is cancelled" in turn.reply and chat.executor.get(run.run_id).status == "CANCELLED"
    chat.run(turn)
    assert chat.desk.done == [("add_item", "pears", 3)]


@pytest.mark.parametrize("streams", [False, True])
def test_an_answer_is_counted_once_and_a_spent_budget_is_explained(streams):
    plan = ChatResponse(Message("assistant", json.dumps(new(step("balance")))), usage=Usage(50, 10))
    model, events = ScriptedClient([plan, ChatResponse(Message("assistant", "120."), usage=Usage(40, 5))]), []
    budgets = [Budget(MemoryStore(), tokens=100)]
    manager = ConversationManager(Planner(model, [Desk()], budgets=budgets, on_event=events.append))
    run = manager.execute("s", manager.converse("balance?", "s", context=ANN).plan.id, context=ANN)
    respond = manager.stream_response if streams else manager.respond
    assert ["".join(respond("s", run.run_id, context=ANN)) for _ in range(2)] == ["120.", run.explain()]
    calls = [(e.data["owner"], e.data["input_tokens"]) for e in events if e.kind == "model_called"]
    assert calls == [("ann", 50), ("ann", 40)]
    turn = manager.converse("again", "s", context=ANN)
    assert (
        turn.plan.errors[0].code == "over_budget"
        and turn.reply == turn.plan.message
        and "limit" in turn.reply
    )
