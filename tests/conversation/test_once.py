"""Nothing that a conversation has done is done again, and nothing that it has cancelled goes on."""

import pytest

from argi_actions import Conflict, InDoubt, NotFound, PlanExecutor, Planner, UsageError, action
from argi_actions.conversation import App, ConversationManager
from argi_actions.execution import RunStatus
from argi_actions.testing import ScriptedClient
from tests.conversation.apps import ANN, BOB, SMALL_TALK, Chat, Desk, args_of, new, revise, step

PEARS = step("add_item", "s1", product="pears", quantity=2)


def buying(amount):
    return [PEARS, step("pay", "s2", amount=amount, line={"from_step": "s1", "path": "line"})]


def waiting(chat):
    return chat.run(chat.say("add 2 pears and pay 1", new(*buying(1))))


@pytest.mark.parametrize("run_between", [False, True])
def test_no_later_revision_brings_back_a_finished_write(run_between):
    chat = Chat()
    waiting(chat)
    for amount in (2, 3, 4):
        turn = chat.say(f"make it {amount}", revise(*buying(amount)))
        assert args_of(turn) == [{"amount": amount, "line": 1}]
        assert "already run stands: add item" in turn.reply
        if run_between:
            chat.run(turn)
    chat.approve(chat.run(turn))
    assert chat.desk.done == [("add_item", "pears", 2), ("pay", 4)]


def test_a_revision_of_what_was_added_to_a_finished_plan_does_not_bring_that_plan_back():
    chat = Chat()
    chat.approve(waiting(chat))
    chat.say("and 3 limes", revise(step("add_item", "s3", product="limes", quantity=3)))
    turn = chat.say("no, 4", revise(*buying(1), step("add_item", "s3", product="limes", quantity=4)))
    assert args_of(turn) == [{"product": "limes", "quantity": 4}]


def test_a_finished_item_is_known_when_it_comes_back_as_a_step():
    chat = Chat()
    each = {"for_each": ["pears", "limes"], **step("add_item", "s1", product={"from_item": ""}, quantity=2)}
    chat.run(chat.say("2 pears, 2 limes, pay 1", new(each, step("pay", "s2", amount=1))))
    again = step("add_item", "s7", product="limes", quantity=2)
    assert args_of(chat.say("pay 2", revise(again, step("pay", "s2", amount=2)))) == [
        {"amount": 2, "line": None}
    ]


def test_a_write_that_was_planned_twice_and_made_once_is_still_to_be_made():
    chat = Chat()
    chat.run(chat.say("2 pears, pay 1, 2 pears", new(*buying(1), PEARS | {"id": "s3"})))
    for amount in (2, 3):
        turn = chat.say(f"pay {amount}", revise(step("pay", "s2", amount=amount)))
        assert [each.action for each in turn.plan.steps] == ["pay", "add_item"]


def test_a_finished_write_stays_out_after_its_run_is_pruned():
    chat = Chat()
    waiting(chat)
    chat.say("make it 2", revise(*buying(2)))
    assert chat.manager.store.prune("run", older_than=0) == 1
    assert args_of(chat.say("make it 3", revise(*buying(3)))) == [{"amount": 3, "line": 1}]


@pytest.mark.parametrize("parked", [False, True])
@pytest.mark.parametrize("end", ["expired", "rejected", "cancelled", "pruned"])
def test_a_revision_of_a_run_that_ended_unheard_repeats_nothing(end, parked, move_clock):
    desk = Desk()
    chat = Chat(desk=desk, executor=PlanExecutor([desk], approval_ttl=60))
    run = waiting(chat)
    if parked:
        chat.say("invite someone", new(step("invite")))
    if end == "expired":
        move_clock(120)
    elif end == "rejected":
        chat.executor.reject(run.run_id, run.approvals[0].id, by="boss")
    else:
        chat.executor.cancel(run.run_id)
    if end == "pruned":
        chat.manager.store.prune("run", older_than=0)
    turn = chat.say("make it 2", revise(*buying(2)))
    assert turn.plan.errors[0].code == "too_late"
    assert ("already started" if end == "pruned" else "stands: add item") in turn.reply


@pytest.mark.parametrize("noted", [True, False])
def test_a_pruned_run_does_not_start_again(noted, move_clock):
    chat = Chat()
    run = chat.approve(waiting(chat))
    if not noted:  # As if its caller had died before the session learnt that the run had started.
        record = chat.manager.store.get("session", "s")
        record.data["runs"][0]["status"] = None
        chat.manager.store.put(record)
        move_clock(3_600)
    chat.manager.store.delete("run", run.run_id)
    for _ in range(2):
        with pytest.raises(NotFound, match="pruned"):
            chat.manager.execute("s", run.run_id)
    assert (len(chat.desk.done), chat.state.plan) == (2, None)


def test_a_turn_id_is_not_taken_for_another_message_or_form():
    chat = Chat()
    chat.say("add pears", new(step("add_item", product="pears")), turn_id="1")
    chat.manager.answer("s", {"quantity": 2}, turn_id="2")
    for other in (
        lambda: chat.say("add limes", turn_id="1"),
        lambda: chat.manager.answer("s", {"quantity": 2}, turn_id="1"),
        lambda: chat.manager.answer("s", {"quantity": 3}, turn_id="2"),
        lambda: chat.manager.answer("s", {"quantity": 2}, drop=["s1"], turn_id="2"),
    ):
        with pytest.raises(Conflict, match="another message"):
            other()
    assert chat.state.turns == 2


@pytest.mark.parametrize("value", ["hi \ud83d", ["\ud83d"], {"\ud83d": 1}, object()])
def test_an_answer_with_no_json_form_is_refused_and_changes_nothing(value):
    chat = Chat()
    chat.say("invite someone", new(step("invite")))
    with pytest.raises(UsageError, match="no JSON form"):
        chat.manager.answer("s", {"name": value})
    assert chat.state.turns == 1


@pytest.mark.parametrize("how", ["cancel", "delete", "words"])
def test_a_cancel_reaches_a_run_in_doubt(how):
    @action
    def charge() -> None:
        raise InDoubt("No answer.")

    desk = Desk()
    model = ScriptedClient([new(step("charge", "s0"), PEARS), revise(drop=["s0", "s1"])])
    manager = ConversationManager(Planner(model, [charge, desk]))
    run = manager.execute("s", manager.converse("charge me for 2 pears", "s").plan.id)
    if how == "words":
        assert "Nothing more of it will start" in manager.converse("forget it", "s").reply
    else:
        getattr(manager, how)("s")
    run = manager.executor.resolve(run.run_id, "s0", outcome="succeeded", by="operator")
    assert (run.status, desk.done) == (RunStatus.CANCELLED, [])


@pytest.mark.parametrize("how", ["acancel", "adelete"])
async def test_a_cancel_that_arrives_while_a_run_is_starting_stops_all_of_it(how):
    chat = Chat()
    chat.model.replies, execute = [new(PEARS)], chat.executor.aexecute
    turn = await chat.manager.aconverse("2 pears", "s")

    async def start_late(*args, **options):
        await getattr(chat.manager, how)("s")
        return await execute(*args, **options)

    chat.executor.aexecute = start_late
    run = await chat.manager.aexecute("s", turn.plan.id)
    assert (run.status, chat.desk.done) == (RunStatus.CANCELLED, [])


def test_an_expired_run_cannot_be_revived_after_its_session_cancelled_it(move_clock):
    desk = Desk()
    chat = Chat(desk=desk, executor=PlanExecutor([desk], approval_ttl=60))
    run = waiting(chat)
    move_clock(120)
    assert "expired" in chat.say("hi", SMALL_TALK).reply
    chat.manager.cancel("s")
    assert not chat.executor.reapprove(run.run_id).approvals


def test_a_revision_stands_back_if_its_user_may_not_cancel():
    desk = Desk()
    chat = Chat(
        desk=desk, context=ANN, executor=PlanExecutor([desk], can_manage=lambda run, command, by: False)
    )
    run = waiting(chat)
    assert "may not cancel" in chat.say("make it 2", revise(*buying(2))).reply
    assert chat.run(chat.state).status is RunStatus.AWAITING_APPROVAL
    assert chat.state.plan.id == run.run_id


@pytest.mark.parametrize("call", ["cancel", "delete"])
def test_a_session_keeps_the_runs_that_its_user_may_not_cancel(call):
    desk = Desk()
    chat = Chat(
        desk=desk, context=ANN, executor=PlanExecutor([desk], can_manage=lambda run, command, by: False)
    )
    first, second = waiting(chat), waiting(chat)
    if call == "cancel":
        assert [run.status for run in chat.manager.cancel("s", context=ANN)] == [RunStatus.REFUSED] * 2
    else:
        assert chat.manager.delete("s", context=ANN) is False
    assert (chat.state.plan.id, [plan.id for plan in chat.state.parked]) == (second.run_id, [first.run_id])
    chat.approve(second)
    assert "The earlier plan" in chat.say("hi", SMALL_TALK).reply


@pytest.mark.parametrize("approved", [False, True])
def test_a_new_plan_warns_if_it_repeats_a_write_of_a_run_that_stopped(approved):
    chat = Chat()
    run = waiting(chat)
    decide = chat.executor.approve if approved else chat.executor.reject
    decide(run.run_id, run.approvals[0].id, by="boss")
    chat.say("hi", SMALL_TALK)
    reply = chat.say("then pay 2", revise(*buying(2))).reply
    assert ("would repeat what has already run: add item." in reply) is not approved


@pytest.mark.parametrize("built", ["by the manager", "by the app"])
def test_an_approvers_edit_must_pass_the_planners_validators(built):
    def at_most_50(plan):
        return "Too much." if plan.steps[-1].args["amount"] > 50 else None

    planner = Planner(ScriptedClient(), [Desk()], validators=[at_most_50])
    executor = App.of(planner).executor() if built == "by the app" else ConversationManager(planner).executor
    run = executor.execute(planner.bind(new(step("pay", amount=1))))
    assert (
        executor.approve(run.run_id, run.approvals[0].id, by="boss", args={"amount": 99}).error == "Too much."
    )


@pytest.mark.parametrize(
    ("decide", "status", "words"),
    [("approve", "SUCCEEDED", "has already run"), ("reject", "REJECTED", "was rejected")],
)
@pytest.mark.parametrize(
    ("user", "options", "seen"),
    [
        (ANN, {}, False),
        (ANN, {"session_id": "s"}, False),
        (ANN, {"context": ANN}, True),
        (None, {}, False),
        (None, {"session_id": "s"}, True),
    ],
)
def test_a_conversation_learns_a_decision_once(decide, status, words, user, options, seen):
    chat = Chat(context=user)
    run = waiting(chat)
    for _ in range(2):
        decided = getattr(chat.manager, decide)(run.run_id, run.approvals[0].id, by="boss", **options)
    assert (decided.status, chat.state.plan, len(chat.desk.done)) == (status, None, 1 + (decide == "approve"))
    assert [entry.text for entry in chat.state.transcript if entry.run_id] == [
        run.explain(),
        decided.explain(),
    ]
    assert (words in chat.say("hi", SMALL_TALK).reply) is not seen
    assert not chat.manager.store.list("run_link")


def test_approvals_that_leave_a_run_waiting_add_nothing_to_the_transcript():
    chat = Chat(context=ANN)
    run = chat.run(chat.say("pay 1, 2, 3", new(*(step("pay", amount=n) for n in (1, 2, 3)))))
    while run.approvals:
        run = chat.manager.approve(run.run_id, run.approvals[0].id, by="boss")
    assert (len(chat.desk.done), sum(bool(entry.run_id) for entry in chat.state.transcript)) == (3, 2)


def test_a_correction_that_crosses_someone_elses_approval_pays_nothing_more():
    chat = Chat(context=ANN)
    run = waiting(chat)
    chat.manager.approve(run.run_id, run.approvals[0].id, by="boss", args={"amount": 5})
    assert chat.say("make it 2", revise(*buying(2))).plan.errors[0].code == "too_late"
    assert chat.desk.done[-1] == ("pay", 5)


def test_another_user_cannot_decide_through_the_manager():
    chat = Chat(context=ANN)
    run = waiting(chat)
    with pytest.raises(NotFound):
        chat.manager.approve(run.run_id, run.approvals[0].id, by="bob", context=BOB)


def test_a_guests_waiting_run_can_be_revised_after_they_sign_in():
    chat = Chat()
    run = waiting(chat)
    chat.context = ANN
    assert args_of(chat.say("make it 2", revise(*buying(2)))) == [{"amount": 2, "line": 1}]
    assert chat.executor.get(run.run_id).status is RunStatus.CANCELLED


def test_a_correction_that_is_said_again_after_too_late_repeats_no_write():
    chat = Chat()
    run = waiting(chat)
    chat.executor.reject(run.run_id, run.approvals[0].id, by="boss")
    assert chat.say("make it 2", revise(*buying(2))).plan.errors[0].code == "too_late"
    chat.say("thanks", SMALL_TALK)
    turn = chat.say("I said make it 2", revise(*buying(2)))
    assert [step.action for step in turn.plan.steps] == ["pay"] and "stands: add item" in turn.reply
    chat.approve(chat.run(chat.say("no, make it 2 pears and 3", revise(*buying(3)))))
    assert chat.desk.done == [("add_item", "pears", 2), ("pay", 3)]


def test_after_too_late_a_pure_repeat_must_be_asked_for_twice():
    chat = Chat()
    chat.approve(waiting(chat))
    chat.say("make it 2", revise(*buying(2)))
    again = new(step("add_item", product="pears", quantity=2))
    assert "ask again" in chat.say("2 pears", again).reply and chat.state.plan is None
    assert chat.say("2 pears", again).plan.status == "READY"
