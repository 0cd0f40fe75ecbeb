"""Caps, batches, scheduled runs and the history, as a conversation meets them."""

from datetime import UTC, datetime, timedelta

from argi_actions import PlanExecutor
from argi_actions.execution import Cap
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
