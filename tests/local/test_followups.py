"""Answering, correcting and giving up, through `ConversationManager`."""

import pytest

from argi_actions import Planner
from argi_actions.conversation import ConversationManager
from argi_actions.scenarios.shopping.shop import Shop
from benchmarks.local_model.labels import calls_of, parse_calls
from tests.local.development.everyday import Bank, Office, Todo, Travel

COKE = 'add_item(product="coke zero", quantity={})'.format
APPLES = 'add_item(product="apples", quantity={})'.format
TABLE = 'book_table(city="Lyon", day="{tomorrow}", guests=4)'
WAITING = ["add 3 apples", "RUN", "check out", "RUN"]


def converse(local, app, *said):
    planner = Planner(local, [app()])
    manager = ConversationManager(planner)
    turn = None
    for text in said:
        if text == "RUN":
            manager.execute("s", turn.plan.id)
        else:
            turn = manager.converse(text, "s")
    return planner, turn, manager.state("s")


@pytest.mark.parametrize(
    ("app", "said", "label"),
    [
        (Shop, ["add coke zero", "make it 6 bottles"], COKE(6)),
        (Shop, ["add coke zero", "I'll take three"], COKE(3)),
        (Shop, ["add coke zero", "um, 4 I think"], COKE(4)),
        (Shop, ["add coke zero", "4 should be enough"], COKE(4)),
        (Shop, ["add coke zero", "thanks", "6 bottles"], COKE(6)),
        (Shop, ["add coke zero", "6, and 2 apples"], f"{COKE(6)}; {APPLES(2)}"),
        (Shop, ["add coke zero", "6 and then check out"], f"{COKE(6)}; checkout()"),
        (Shop, ["add coke zero and apples", "2 of each"], f"{COKE(2)}; {APPLES(2)}"),
        (Shop, ["add coke zero and apples", "5 apples and 1 coke zero"], f"{COKE(1)}; {APPLES(5)}"),
        (Shop, ["add 2 apples and eggs", "forget the eggs"], APPLES(2)),
        (Shop, ["add 3 apples", "no, make it 4"], APPLES(4)),
        (Shop, ["add 3 apples", "4, not 3"], APPLES(4)),
        (Shop, ["add 3 pears", "sorry, I meant apples"], APPLES(3)),
        (Shop, ["add 3 pears", "apples instead"], APPLES(3)),
        (Shop, ["add 3 apples", "and 2 coke zero"], f"{APPLES(3)}; {COKE(2)}"),
        (Shop, ["add 3 apples then check out", "don't check out yet"], APPLES(3)),
        (Shop, ["add 3 apples", "oh wait, also add 2 coke zero"], f"{APPLES(3)}; {COKE(2)}"),
        (Shop, ["add 3 apples", "add 2 coke zero"], f"{APPLES(3)}; {COKE(2)}"),
        (Shop, ["add 3 apples", "coke zero too", "2"], f"{APPLES(3)}; {COKE(2)}"),
        (Shop, ["check out", "sorry, also add 2 apples"], f"{APPLES(2)}; checkout()"),
        (Shop, ["add 3 apples", "2 more"], APPLES(5)),
        (Shop, ["add 3 apples", "1 fewer"], APPLES(2)),
        (Shop, ["add 3 apples", "show my basket", "RUN", "2 more"], APPLES(5)),
        (Shop, ["add 3 apples", "RUN", "2 more"], APPLES(2)),
        (Shop, ["add 3 apples", "RUN", "and coke zero", "4"], COKE(4)),
        (Shop, ["add 3 apples", "RUN", "total"], "get_total()"),
        (Shop, ["add 3 apples and 1 milk", "only the apples"], APPLES(3)),
        (Shop, ["add 3 apples", "actually add 2 coke zero", "both"], f"{APPLES(3)}; {COKE(2)}"),
        (Shop, ["add 3 apples", "actually add 2 coke zero", "never mind"], APPLES(3)),
        (Shop, ["add 3 apples", "price of milk", "RUN", "and eggs"], 'check_price(product="eggs")'),
        (Shop, ["add 3 apples", "price of milk", "RUN", "2 more"], APPLES(5)),
        (Shop, [*WAITING, "add 2 coke zero", "add 3 apples"], f"{COKE(2)}; {APPLES(3)}"),
        (Shop, ["add 3 apples", "actually add 2 coke zero", "yes", "instead"], COKE(2)),
        (
            Shop,
            ["add 3 apples and 1 milk", "wait, 2 coke zero", "instead", "milk"],
            f"{APPLES(3)}; {COKE(2)}",
        ),
        (Shop, ["add 3 apples and 1 coke zero", "make it 4", "the apples"], f"{APPLES(4)}; {COKE(1)}"),
        (Bank, ["send money", "Ann, $20"], 'send_money(recipient="Ann", amount=20)'),
        (Bank, ["send $20 to Ann", "no, to Bob"], 'send_money(recipient="Bob", amount=20)'),
        (Bank, ["send $20 to Ann", "change the amount to 70"], 'send_money(recipient="Ann", amount=70)'),
        (Todo, ["delete task 3", "and task 8"], "delete_task(task_id=3); delete_task(task_id=8)"),
        (Todo, ["delete task 3", "sorry, I meant task 8"], "delete_task(task_id=8)"),
        (Todo, ["add a task", "call mom and dad"], 'add_task(title="call mom and dad")'),
        (Todo, ["add a task", '"delete the old photos"'], 'add_task(title="delete the old photos")'),
        (Office, ["send an email to Bob", "lunch on Friday"], 'send_email(to="Bob", body="lunch on Friday")'),
        (Travel, ["book a table in Lyon", "tomorrow, for 4"], TABLE),
        (Travel, ["book a table in Lyon tomorrow", "there will be four of us"], TABLE),
        (Travel, ["book a table in Lyon for 4 today", "can we do tomorrow instead?"], TABLE),
        (
            Travel,
            ["book a table in Lyon for 4 tomorrow with cake", "add flowers"],
            TABLE.replace(")", ', extras=["cake", "flowers"])'),
        ),
    ],
)
def test_the_plan_after_a_follow_up(local, app, said, label):
    planner, turn, _ = converse(local, app, *said)
    right = planner.bind(
        {"steps": [{"action": a, "args": args} for a, args in parse_calls(label)]}, " ".join(said)
    )
    assert (turn.plan.status.value, calls_of(turn.plan)) == ("READY", calls_of(right))


@pytest.mark.parametrize(
    "reply", ["never mind", "forget it", "no thanks", "I'd rather not say", "cancel that"]
)
def test_giving_up_drops_the_plan_and_is_never_the_value(local, reply):
    _, turn, state = converse(local, Todo, "add a task", reply)
    assert (calls_of(turn.plan), state.plan, list(state.parked)) == ([], None, [])


@pytest.mark.parametrize("reply", ["hello", "hmm", "good question", "I don't know", "what do you mean?"])
def test_small_talk_leaves_the_question_open(local, reply):
    _, turn, state = converse(local, Bank, "send $20", reply)
    assert turn.plan.no_action
    assert [question.name for question in state.pending_params] == ["recipient"]


def test_a_correction_over_the_limit_keeps_the_good_value(local):
    _, turn, _ = converse(local, Shop, "add 3 apples", "make it 200")
    assert turn.plan.steps[0].args["quantity"] == 3
    assert "99" in turn.pending_params[0].reason


def test_a_correction_that_fits_two_steps_changes_neither(local):
    _, turn, state = converse(local, Shop, "add 3 apples and 2 pears", "make it 4")
    assert "which step" in turn.reply
    assert [step.args["quantity"] for step in state.plan.steps] == [3, 2]


def test_a_new_topic_takes_no_value_from_the_open_plan(local):
    _, turn, state = converse(local, Bank, "send $20", "what's my balance?")
    assert calls_of(turn.plan) == [("get_balance", {"account": "checking"})]
    assert calls_of(state.parked[0])[0][0] == "send_money"


@pytest.mark.parametrize("reply", ["actually add 2 pears", "2 apples", "no pears", "just check out"])
def test_what_could_add_or_replace_is_asked_about_and_the_plan_is_kept(local, reply):
    _, turn, state = converse(local, Shop, "add 3 apples", reply)
    assert '"both" or "instead"' in turn.reply
    assert calls_of(state.plan) == parse_calls(APPLES(3))


@pytest.mark.parametrize("reply", ["yes", "Run it!", "ok, go ahead", "yes, send it"])
def test_agreeing_points_to_run_and_runs_nothing(local, reply):
    _, turn, state = converse(local, Bank, "send $20 to Ann", reply)
    assert "choose Run" in turn.reply
    assert (state.plan.status.value, calls_of(state.plan)[0][1]["amount"], state.run_ids) == ("READY", 20, [])


def test_more_repeats_no_booking_that_has_run(local):
    _, turn, state = converse(local, Travel, "book a table in Lyon for 4 tomorrow", "RUN", "2 more")
    assert (turn.plan.no_action, state.plan) == (True, None)


def test_a_new_request_leaves_an_approval_waiting(local):
    _, turn, _ = converse(local, Shop, "add 3 apples", "RUN", "check out", "RUN", "add 2 coke zero")
    assert "still waits for approval" in turn.reply


def test_it_says_what_it_is_once_in_a_conversation(local):
    _, _, state = converse(local, Bank, *["sing a song"] * 9)
    replies = [entry.text for entry in state.transcript if entry.role == "assistant"]
    assert ["small command matcher" in reply and "--model" in reply for reply in replies] == [True] + [
        False
    ] * 8


@pytest.mark.parametrize(
    ("said", "words"),
    [
        ([*WAITING, "yes"], "started already"),
        ([*WAITING, "add 2 pears", "yes"], "choose Run"),
        (["add 3 apples", "5 less"], "only 3"),
        (["add 3 apples and 1 milk", "price of bread", "only the apples"], 'not have "the apples"'),
    ],
)
def test_a_follow_up_that_changes_nothing_is_told_why(local, said, words):
    _, turn, _ = converse(local, Shop, *said)
    assert turn.plan.no_action
    assert words in turn.reply
