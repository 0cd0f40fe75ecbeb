"""How people talk: answers, corrections, giving up, small talk and changes of topic."""

import datetime
import uuid
from typing import Annotated, Literal

import jsonschema
import pytest
from pydantic import BaseModel

from argi_actions import Param, Planner, PlanStatus, UsageError, action
from argi_actions.chat import ModelUnavailable
from argi_actions.conversation import ConversationManager
from argi_actions.testing import ScriptedClient
from tests.conversation.apps import SMALL_TALK, Chat, Desk, args_of, asked, new, revise, step

DAY = "2031-05-04"
FRUIT = Annotated[str, Param(choices=lambda: ["Pears", "Coke Zero", "7", "Dr. P."])]


def asking_for(**types):
    """A manager whose one session waits for values of these types, and whose model then only chats."""

    def take(a, b=None):
        return None

    take.__annotations__ = {"b": int | None} | types
    take.__defaults__ = None if "b" in types else (None,)
    model = ScriptedClient([new(step("take")), SMALL_TALK])
    manager = ConversationManager(Planner(model, [take]))
    manager.converse("go", "s")
    return manager, model


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        (int, "6", 6),
        (int, " Six. ", 6),
        (int, "twenty-one please", 21),
        (int, "a dozen", 12),
        (int, "0", 0),
        (int, "-3", -3),
        (int | None, "1,200.00", 1200),
        (float, "$12.50", 12.5),
        (bool, "Yes!", True),
        (bool, "no", False),
        (Literal["slow", "fast"], "FAST", "fast"),
        (Literal["yes", "no"], "no", "no"),
        (Literal["1", "2"], "two", "2"),
        (Literal[1, 2], "two", 2),
        (FRUIT, "coke  zero", "Coke Zero"),
        (FRUIT, "Dr. P.", "Dr. P."),
        (datetime.date, DAY, DAY),
        (datetime.time, "18:30", "18:30:00"),
        (uuid.UUID, str(uuid.UUID(int=5)), str(uuid.UUID(int=5))),
    ],
)
def test_a_plain_value_binds_with_no_model_call(kind, text, value):
    manager, model = asking_for(a=kind)
    turn = manager.converse(text, "s")
    assert (turn.plan.status, turn.plan.steps[0].sources["a"]) == (PlanStatus.READY, "user")
    assert turn.plan.steps[0].args["a"] in (value, text)
    assert type(turn.plan.steps[0].args["a"]) is type(value)
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("types", "text"),
    [
        *(
            ({"a": int}, text)
            for text in ["6?", "not 6", "6 or 7", "50%", "$6", "1,5", "007", "6k", "two three", "no", "-"]
        ),
        *(({"a": str}, text) for text in ["Ann", "6", "yes", DAY]),
        *(({"a": datetime.date}, text) for text in ["Friday", "04/05/2031", "2031-02-30", "6"]),
        ({"a": datetime.time}, "7:30"),
        ({"a": float}, "0.1234567890123456789012"),
        ({"a": bool}, "no thanks"),
        ({"a": bool}, "yes but later"),
        ({"a": list[int]}, "6"),
        ({"a": FRUIT}, "pear"),
        ({"a": int, "b": int}, "6"),
        ({"a": int, "b": str}, "6"),
        ({"a": int, "b": datetime.time}, "6"),
        ({"a": bool, "b": bool}, "yes"),
    ],
)
def test_anything_else_is_read_by_the_planner(types, text):
    manager, model = asking_for(**types)
    assert asked(manager.converse(text, "s")) == list(types)
    assert len(model.requests) == 2


def test_answers_come_in_any_order_and_what_is_known_stays():
    chat = Chat()
    first = chat.say("book in Lyon", new(step("book", city="Lyon")))
    assert (asked(first), first.reply) == (["day", "guests"], "Which day?\nHow many guests?")
    assert asked(chat.say("four")) == ["day"]
    assert args_of(chat.say(DAY)) == [{"city": "Lyon", "day": DAY, "guests": 4, "extras": []}]


def test_several_answers_at_once_need_no_flag():
    chat = Chat()
    chat.say("book in Lyon", new(step("book", city="Lyon")))
    turn = chat.say("4 of us, on May 4th", {"steps": [step("book", day=DAY, guests=4)]})
    assert turn.reply == f'Ready to run: book (city "Lyon", day "{DAY}", guests 4).'
    assert '"open_plans"' in chat.prompt


def test_an_answer_past_a_limit_is_asked_again_with_the_reason():
    chat = Chat()
    chat.say("add pears", new(step("add_item", product="pears")))
    assert "99" in chat.say("200").reply
    assert args_of(chat.say("20")) == [{"product": "pears", "quantity": 20}]


def test_a_question_says_which_of_two_like_steps_it_is_for():
    chat = Chat()
    both = new(step("add_item", product="pears", quantity=2), step("add_item", product="figs"))
    assert chat.say("add 2 pears, and figs", both).reply == 'For "figs": How many?'


def test_yes_takes_a_suggestion():
    @action
    def buy(fruit: FRUIT): ...

    manager = ConversationManager(Planner(ScriptedClient([new(step("buy", fruit="peers"))]), [buy]))
    assert manager.converse("buy peers", "s").reply.endswith('Did you mean "Pears"?')
    assert args_of(manager.converse("yes", "s")) == [{"fruit": "Pears"}]


@pytest.mark.parametrize("reading", [SMALL_TALK, revise(drop=["s1"]), revise(step("book"))])
def test_an_invalid_correction_keeps_the_good_value(reading):
    chat = Chat()
    chat.say("book for 4", new(step("book", city="Lyon", day=DAY, guests=4, extras=["cake"])))
    refused = chat.say("make it 20", revise(step("book", guests=20)))
    assert "8" in refused.reply and "It stays 4" in refused.reply
    assert chat.say("never mind", reading).plan.status is PlanStatus.READY
    turn = chat.say("add flowers", revise(step("book", extras=["cake", "flowers"])))
    assert args_of(turn) == [{"city": "Lyon", "day": DAY, "guests": 4, "extras": ["cake", "flowers"]}]


@pytest.mark.parametrize("text", ["forget it", "I won’t give that.", "no, never mind"])
@pytest.mark.parametrize(
    "reading", [SMALL_TALK, revise(), revise(drop=["s1"]), revise(step("invite", name="SAID"))]
)
def test_giving_up_drops_the_plan_and_is_never_the_value(text, reading):
    chat = Chat()
    pending = chat.say("invite someone", new(step("invite")))
    if reading["steps"]:
        reading = revise(step("invite", name=text))
    turn = chat.say(text, reading)
    assert (turn.plan.no_action, turn.superseded, turn.pending_params) == (True, pending.plan.id, [])
    assert (chat.state.plan, chat.state.parked) == (None, [])


@pytest.mark.parametrize(
    "reading", [SMALL_TALK, "Hello!", "{broken", new(step("fly")), ModelUnavailable("at 10.0.0.7")]
)
def test_small_talk_and_faults_leave_a_pending_plan_as_it_is(reading):
    chat = Chat()
    pending = chat.say("add pears", new(step("add_item", product="pears")))
    turn = chat.say("nice day", reading)
    assert (turn.plan.status, asked(turn), turn.superseded) == (PlanStatus.ERROR, ["quantity"], None)
    assert turn.reply.startswith(("Hello!", "Sorry")) and turn.reply.endswith("How many?")
    assert "10.0.0.7" not in turn.reply and "fly" not in turn.reply
    assert chat.state.plan == pending.plan
    assert chat.say("3").plan.status is PlanStatus.READY


def test_words_that_the_model_asked_about_still_count():
    chat = Chat()
    chat.say("something for Cleo", {"message": "What would you like?", "steps": []})
    assert chat.say("an invitation", new(step("invite", name="Cleo"))).plan.status is PlanStatus.READY


def test_a_new_topic_parks_the_plan_and_takes_nothing_from_it():
    chat = Chat()
    first = chat.say("add pears for Cleo", new(step("add_item", product="pears")))
    second = chat.say("invite someone", new(step("invite", name="Cleo")))
    assert (asked(second), second.superseded, chat.state.parked) == (["name"], None, [first.plan])
    assert "(add item) aside" in second.reply
    back = chat.say("back to the pears: 3", revise(step("add_item", quantity=3)))
    assert args_of(back) == [{"product": "pears", "quantity": 3}]
    assert (chat.state.plan, chat.state.parked) == (back.plan, [second.plan])


def test_a_parked_plan_outlasts_the_run_of_another():
    chat = Chat()
    chat.say("add pears", new(step("add_item", product="pears")))
    chat.run(chat.say("balance?", new(step("balance"))))
    assert chat.say("where were we?", revise(step("add_item"))).reply == "How many?"
    assert chat.say("3").plan.status is PlanStatus.READY


def test_the_user_is_told_when_a_parked_plan_is_dropped():
    chat = Chat()
    turns = [chat.say(name, new(step(name))) for name in ("add_item", "book", "ship", "invite", "pay")]
    assert "dropped the earlier plan (add item)" in turns[-1].reply
    assert chat.state.parked == [turn.plan for turn in turns[3:0:-1]]


def test_the_same_question_is_not_asked_for_ever():
    chat = Chat(max_asks=3)
    chat.say("book in Lyon", new(step("book", city="Lyon")))
    assert [asked(chat.say(text)) for text in ("50", "60")] == [["day", "guests"]] * 2
    assert [asked(chat.say(text)) for text in (DAY, "70", "80")] == [["guests"]] * 3
    last = chat.say("90")
    assert (last.plan.errors[0].code, last.pending_params, chat.state.plan) == ("too_many_asks", [], None)
    assert chat.manager.answer("s", {"guests": 2}).plan.status is PlanStatus.READY


def test_small_talk_stops_repeating_the_question():
    chat = Chat(max_asks=2)
    chat.say("add pears", new(step("add_item", product="pears")))
    assert [chat.say("hi", SMALL_TALK).reply for _ in range(2)] == ["Hello!\nHow many?", "Hello!"]
    assert chat.say("3").plan.status is PlanStatus.READY


def test_two_steps_wait_for_one_name():
    chat = Chat()
    turn = chat.say(
        "pears and limes", new(step("add_item", product="pears"), step("add_item", product="limes"))
    )
    assert turn.reply == 'For "pears": How many?\nFor "limes": How many?'
    assert turn.form_schema()["required"] == ["s1.quantity", "s2.quantity"]
    with pytest.raises(UsageError, match=r"s1\.quantity or s2\.quantity"):
        chat.manager.answer("s", {"quantity": 1})
    chat.manager.answer("s", {"s2.quantity": "5"})
    assert [args["quantity"] for args in args_of(chat.say("2"))] == [2, 5]


def test_the_open_questions_are_one_schema_and_what_fits_it_answers_them():
    class Address(BaseModel):
        street: str
        zip: int

    @action
    def send(to: Address, fruit: FRUIT, day: datetime.date): ...

    model = ScriptedClient([new(step("send", to={"street": "High St"}))])
    manager = ConversationManager(Planner(model, [send]))
    schema = manager.converse("send it to High St", "s").form_schema()
    assert schema == manager.state("s").form_schema()
    jsonschema.Draft202012Validator.check_schema(schema)
    form, good = jsonschema.Draft202012Validator(schema), {"to.zip": 69001, "fruit": "Pears", "day": DAY}
    assert form.is_valid(good) and not form.is_valid(good | {"fruit": "Nails"}) and not form.is_valid({})
    assert args_of(manager.answer("s", good))[0]["to"] == {"street": "High St", "zip": 69001}


def test_a_stale_form_changes_nothing():
    chat = Chat()
    first = chat.say("add pears", new(step("add_item", product="pears")))
    second = chat.say("no, limes", revise(step("add_item", product="limes")))
    turn = chat.manager.answer("s", {"quantity": 3}, plan_id=first.plan.id)
    assert (turn.plan.errors[0].code, chat.state.plan) == ("stale_plan", second.plan)


def test_a_forms_value_is_taken_as_it_is():
    chat = Chat()
    chat.say("invite someone", new(step("invite")))
    assert args_of(chat.manager.answer("s", {"name": "forget it"})) == [{"name": "forget it"}]


@pytest.mark.parametrize("text", ["", " \n", "x" * 200_000])
def test_an_empty_or_huge_message_gets_a_reply_and_loses_nothing(text):
    chat = Chat()
    chat.say("add pears", new(step("add_item", product="pears")))
    assert chat.say(text).reply.endswith("How many?")
    assert len(repr(chat.state)) < 5_000


@pytest.mark.parametrize(
    "mistake",
    [
        lambda m: m.converse(None, "s"),
        lambda m: m.converse("hi", 7),
        lambda m: m.converse("hi", ""),
        lambda m: m.converse("hi", "s", turn_id=1),
        lambda m: m.answer("s", "6"),
        lambda m: m.execute("s", None),
        lambda m: ConversationManager("local"),
        lambda m: ConversationManager(m.planner, "memory://"),
        lambda m: ConversationManager(m.planner, executor=m.planner),
        lambda m: ConversationManager(m.planner, ttl=0),
        lambda m: ConversationManager(m.planner, max_asks=0),
    ],
)
def test_a_programmers_mistake_raises(mistake):
    with pytest.raises(UsageError):
        mistake(Chat().manager)


def test_the_embedded_model_answers_corrects_and_gives_up():
    @action
    def add_item(product: str, quantity: Annotated[int, Param(ask="How many?")]):
        """Add a product to the basket."""

    manager = ConversationManager(Planner("local", [add_item, Desk().balance]))
    assert asked(manager.converse("add lemonade", "s")) == ["quantity"]
    assert args_of(manager.converse("make it 6 bottles", "s")) == [{"product": "lemonade", "quantity": 6}]
    assert args_of(manager.converse("no, make it 4", "s")) == [{"product": "lemonade", "quantity": 4}]
    assert manager.converse("forget it", "s").superseded
    assert manager.state("s").plan is None


def test_a_models_message_is_shown_as_text_and_does_not_outlive_its_plan():
    chat = Chat()
    turn = chat.say(
        "add 2 pears", {"message": "Two pears.\x1b[2J", **new(step("add_item", product="pears", quantity=2))}
    )
    assert turn.reply.startswith("Two pears.") and "\x1b" not in turn.reply
    assert "Two" not in chat.manager.answer("s", {"quantity": 5}).reply
