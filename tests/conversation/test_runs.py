"""Sessions with runs: stale ids, superseded approvals, results and working context."""

import pytest

from argi_actions import NotFound, PlanStatus, UsageError
from argi_actions.conversation import App
from argi_actions.execution import RunStatus
from argi_actions.storage import open_store
from argi_actions.testing import ScriptedClient
from tests.conversation.apps import (
    ANN,
    BOB,
    SMALL_TALK,
    Chat,
    Desk,
    Search,
    args_of,
    asked,
    new,
    revise,
    step,
)

BUY = new(
    step("add_item", product="pears", quantity=2),
    step("pay", amount=40, line={"from_step": "s1", "path": "line"}),
)


def waiting(chat, document=BUY):
    run = chat.run(chat.say("add 2 pears and pay 40", document))
    assert run.status is RunStatus.AWAITING_APPROVAL
    return run


def test_a_conversation_goes_on_in_another_manager(store_url):
    with open_store(store_url) as store:
        desk = Desk()
        first = Chat(store, desk=desk).say(
            "add coke, then pay 9", new(step("add_item", product="coke"), step("pay", amount=9))
        )
        assert (first.plan.status, first.reply) == (PlanStatus.PENDING, "How many?")
        second = Chat(store, desk=desk).say("6")
        assert (second.plan.status, second.superseded, desk.done) == (PlanStatus.READY, first.plan.id, [])
        run = Chat(store, desk=desk).run(second)
        last = Chat(store, desk=desk)
        assert last.state.plan == second.plan
        assert last.approve(run).status is RunStatus.SUCCEEDED
        assert desk.done == [("add_item", "coke", 6), ("pay", 9)]
        assert (last.state.plan, last.state.run_ids, last.state.turns) == (None, [run.run_id], 2)
        assert [(e.role, e.plan_id, e.run_id) for e in last.state.transcript] == [
            ("user", None, None),
            ("assistant", first.plan.id, None),
            ("user", None, None),
            ("assistant", second.plan.id, None),
            ("assistant", None, run.run_id),
        ]


def test_only_the_current_ready_plan_runs():
    chat = Chat()
    pending = chat.say("add pears", new(step("add_item", product="pears")))
    assert "quantity" in chat.run(pending).error
    two = chat.say("2")
    four = chat.say("make it 4", revise(step("add_item", quantity=4)))
    chat.say("hi", SMALL_TALK, session="other")
    refused = [chat.run(pending), chat.run(two), chat.run(four, "other"), chat.run(four, "unknown")]
    chat.say("balance?", new(step("balance")))
    assert {run.status for run in [*refused, chat.run(four)]} == {RunStatus.REFUSED}
    assert chat.desk.done == chat.state.run_ids == []


def test_a_double_click_repeats_nothing():
    chat = Chat()
    turn = chat.say("add 2 pears", new(step("add_item", product="pears", quantity=2)))
    assert [chat.run(turn).status, chat.run(turn).status] == [RunStatus.SUCCEEDED] * 2
    assert len(chat.desk.done) == len(chat.state.run_ids) == 1


def test_a_plan_that_the_executor_refuses_stays_open():
    chat = Chat()
    turn = chat.say("under 90", new(step("cheaper", max_price=90)))
    assert chat.run(turn).status is RunStatus.REFUSED
    assert chat.state.run_ids == []
    assert args_of(chat.say("80", revise(step("cheaper", max_price=80)))) == [{"max_price": 80}]


def test_values_are_cleared_when_the_task_ends():
    chat = Chat()
    chat.run(chat.say("add 2 pears", new(step("add_item", product="pears", quantity=2))))
    assert asked(chat.say("add limes", revise(step("add_item", product="limes", quantity=2)))) == ["quantity"]


@pytest.mark.parametrize(
    "correction",
    [
        revise(step("pay", amount=400)),
        revise(BUY["steps"][0], step("pay", amount=400, line={"from_step": "s1", "path": "line"})),
        revise(step("add_item", "s1", product="pears", quantity=2), step("pay", "s2", amount=400)),
    ],
)
def test_a_correction_cancels_the_waiting_run_and_repeats_no_write(correction):
    chat = Chat()
    old = waiting(chat)
    turn = chat.say("make it 400", correction)
    assert (turn.superseded, args_of(turn)) == (old.run_id, [{"amount": 400, "line": 1}])
    assert "cancelled" in turn.reply
    assert chat.executor.get(old.run_id).status is RunStatus.CANCELLED
    assert chat.manager.execute("s", old.run_id).status is RunStatus.REFUSED
    chat.approve(chat.run(turn))
    assert chat.desk.done == [("add_item", "pears", 2), ("pay", 400)]


def test_an_item_added_while_waiting_goes_before_the_payment():
    chat = Chat()
    waiting(chat)
    turn = chat.say("and 3 limes", revise(step("add_item", product="limes", quantity=3)))
    assert [s.action for s in turn.plan.steps] == ["add_item", "pay"]
    assert args_of(turn)[0] == {"product": "limes", "quantity": 3}


@pytest.mark.parametrize("restated", [False, True])
def test_finished_items_are_not_carried_into_a_revision(restated):
    chat = Chat()
    each = {"for_each": {"from_step": "s1"}, **step("refund", "s2", order_id={"from_item": "id"})}
    waiting(chat, new(step("orders"), each))
    change = (
        each | {"args": each["args"] | {"reason": "late"}}
        if restated
        else step("refund", "s2", reason="late")
    )
    run = chat.run(chat.say("say they were late", revise(change)))
    while run.approvals:
        run = chat.approve(run)
    assert chat.desk.done == [("refund", 7), ("refund", 8), ("refund", 9)]


def test_a_hidden_result_is_not_written_into_a_revision():
    chat = Chat()
    waiting(chat, new(step("new_pin"), step("pay", amount=40, line={"from_step": "s1", "path": "pin"})))
    turn = chat.say("make it 400", revise(step("pay", amount=400)))
    assert "9731864" not in chat.prompt + turn.plan.to_json()
    assert [s.action for s in turn.plan.steps] == ["pay"]


@pytest.mark.parametrize("when", ["before the turn", "while planning"])
def test_the_turn_says_so_if_the_approval_won(when):
    chat = Chat()
    old = waiting(chat)
    if when == "before the turn":
        chat.approve(old)
    else:
        complete = chat.model.acomplete

        async def approve_first(request):
            await chat.executor.aapprove(old.run_id, old.approvals[0].id, by="boss")
            return await complete(request)

        chat.model.acomplete = approve_first
    turn = chat.say("make it 400", revise(step("pay", amount=400)))
    assert (turn.plan.errors[0].code, turn.superseded, chat.state.plan) == ("too_late", None, None)
    assert "has already run" in turn.reply
    assert chat.desk.done == [("add_item", "pears", 2), ("pay", 40)]


def test_what_is_added_to_a_finished_plan_stands_alone():
    chat = Chat()
    chat.approve(waiting(chat))
    turn = chat.say("and 3 limes", revise(step("add_item", "s3", product="limes", quantity=3)))
    assert args_of(turn) == [{"product": "limes", "quantity": 3}]
    assert "has already run" in turn.reply


@pytest.mark.parametrize(
    "reply", [SMALL_TALK, revise(step("pay", amount=40)), new(step("balance")), "gibberish"]
)
def test_words_never_approve_and_only_a_change_cancels(reply):
    chat = Chat()
    run = waiting(chat)
    assert chat.say("yes, approved", reply).superseded is None
    assert chat.executor.get(run.run_id).status is RunStatus.AWAITING_APPROVAL


def test_giving_up_cancels_the_waiting_run():
    chat = Chat()
    run = waiting(chat)
    assert chat.say("forget it", revise(drop=["s2"])).superseded == run.run_id
    assert (chat.executor.get(run.run_id).status, chat.state.plan) == (RunStatus.CANCELLED, None)


def test_a_rejection_is_reported_once():
    chat = Chat()
    run = waiting(chat)
    chat.executor.reject(run.run_id, run.approvals[0].id, by="boss")
    assert "was rejected" in chat.say("hi", SMALL_TALK).reply
    assert chat.say("hi", SMALL_TALK).reply == "Hello!"


@pytest.mark.parametrize("call", ["cancel", "delete"])
def test_cancel_and_delete_reach_parked_runs_too(call):
    chat = Chat(context=ANN)
    runs = [waiting(chat), waiting(chat)]
    assert getattr(chat.manager, call)("s", context=ANN)
    assert {chat.executor.get(run.run_id).status for run in runs} == {RunStatus.CANCELLED}
    if call == "cancel":
        assert (chat.state.plan, chat.state.parked) == (None, [])
    else:
        assert chat.manager.delete("s") is False


@pytest.mark.parametrize("other", [BOB, None])
def test_a_session_is_found_only_by_its_owner(other):
    chat = Chat(context=ANN)
    run, manager = waiting(chat), chat.manager
    assert run.owner == "ann"
    for call, *args in [
        *([(manager.converse, "hi", "s")] if other is None else []),  # A user would get their own session.
        (manager.answer, "s", {"amount": 1}),
        (manager.execute, "s", run.run_id),
        (manager.respond, "s", run.run_id),
        (manager.cancel, "s"),
        (manager.state, "s"),
        (manager.delete, "s"),
    ]:
        with pytest.raises(NotFound):
            call(*args, context=other)
    assert chat.state.plan.id == run.run_id


def test_the_second_one():
    chat = Chat()
    chat.run(chat.say("my orders", new(step("orders"))))
    turn = chat.say(
        "refund the second", new(step("refund", order_id={"from_result": "r1.s1", "path": "1.id"}))
    )
    assert (turn.plan.status, turn.plan.steps[0].args["order_id"]) == (PlanStatus.READY, 8)
    assert '"r1.s1":{"action":"orders"' in chat.prompt


def test_results_are_data_and_never_the_users_words():
    chat = Chat()
    chat.run(chat.say("my orders", new(step("orders"))))
    assert asked(chat.say("go on", new(step("invite", name="Mallory")))) == ["name"]
    (holder,) = [message for message in chat.model.requests[-1].messages if "Mallory" in message.content]
    assert holder.role == "user" and "not the user's words" in holder.content


def test_a_large_result_is_cut_in_the_prompt_but_whole_in_a_reference():
    chat = Chat()
    chat.run(chat.say("my orders", new(step("orders", count=900))))
    each = {"for_each": {"from_result": "r1.s1"}, **step("refund", order_id={"from_item": "id"})}
    assert len(chat.say("refund them all", new(each)).plan.steps[0].for_each) == 900
    assert "more items" in chat.prompt and len(chat.prompt) < 12_000


def test_hidden_results_and_crashes_reach_no_model():
    chat = Chat()
    run = chat.run(chat.say("new pin", new(step("new_pin"), step("explode", politely=False))))
    chat.model.replies = ["It failed."]
    chat.manager.respond("s", run.run_id)
    turn = chat.say("pay it", new(step("pay", amount={"from_result": "r1.s1", "path": "pin"})))
    assert turn.plan.status is PlanStatus.ERROR
    for secret in ("9731864", "hunter2"):
        assert secret not in repr(chat.model.requests) + repr(chat.state)


def test_working_context_is_refined_across_runs_and_restarts(store_url):
    app = App([Desk()], working=["search"])
    with open_store(store_url) as store:
        for text, call in [
            ("in Lyon", step("start_search", city="Lyon")),
            ("under 90", step("cheaper", max_price=90)),
        ]:
            manager = app.manager(model := ScriptedClient([new(call)]), store)
            assert manager.execute("s", manager.converse(text, "s").plan.id).status is RunStatus.SUCCEEDED
        assert manager.state("s").working == {"search": Search(city="Lyon", max_price=90)}
    shown = '"working_context":{"search":{"city":"Lyon"'
    assert [message.role for message in model.requests[0].messages if shown in message.content] == ["user"]


def test_a_working_key_that_nothing_gives_is_refused_early():
    with pytest.raises(UsageError, match="context_key='serch'"):
        Chat(working=["serch"])


def test_a_revision_keeps_the_context_that_finished_steps_gave():
    chat = Chat()
    waiting(chat, new(step("start_search", city="Lyon"), step("pay", amount=1), step("cheaper", max_price=5)))
    run = chat.approve(chat.run(chat.say("pay 2", revise(step("pay", amount=2)))))
    assert run.steps[-1].value == Search(city="Lyon", max_price=5)


def test_many_waiting_runs_do_not_slow_a_turn_and_can_all_be_cancelled():
    chat, reads = Chat(), []
    runs = [waiting(chat) for _ in range(25)]
    get = chat.executor.aget
    chat.executor.aget = lambda run_id, **options: reads.append(run_id) or get(run_id, **options)
    chat.say("hi", SMALL_TALK)
    assert len(reads) <= 6
    assert [run.status for run in chat.manager.cancel("s")] == [RunStatus.CANCELLED] * len(runs)
