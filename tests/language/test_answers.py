"""Short replies that need no model, by locale."""

from datetime import datetime

import pytest

from argi_actions import PendingParam
from argi_actions.conversation._answers import gives_up, lets_it_stand, plain_answer

NOW = datetime(2026, 3, 4, 10, 0)


def question(name, text, schema, **more):
    return PendingParam("s1", name, text, schema, **more)


GUESTS = question("guests", "How many guests?", {"type": "integer"})
NIGHTS = question("stay", "How many nights?", {"type": "integer"})
AMOUNT = question("amount", "How much?", {"type": "number"})
EUROS = question("amount", "How much, in EUR?", {"type": "number"})
YEN = question("amount", "いくらですか？", {"type": "integer"})
GIFT = question("gift", "Wrap it?", {"type": "boolean"})
DAY = question("day", "Which day?", {"type": "string", "format": "date"})
PAID = question("day", "When did you pay?", {"type": "string", "format": "date"})
HOUR = question("hour", "When?", {"type": "string", "format": "time"})
START = question("start", "When?", {"type": "string", "format": "date-time"})
CITY = question("city", "Where?", {"type": "string"})
ACCOUNT = question("account", "Which account?", {"type": "string"}, choices=["checking", "savings"])
ANN = question(
    "user", "Which Ann?", {"type": "integer"}, choices=[2, 71, 1], labels=["Ann Lee", "Ann Kim", "Ann Roy"]
)


@pytest.mark.parametrize(
    ("locale", "asked", "reply", "value"),
    [
        ("de", AMOUNT, "19,90", 19.9),
        ("de", AMOUNT, "1.200 Euro, bitte", 1200),
        ("de", GUESTS, "Wir sind vier Personen.", 4),
        ("de", GIFT, "Ja, bitte!", True),
        ("de", DAY, "übermorgen", "2026-03-06"),
        ("de", START, "morgen um 15 Uhr", "2026-03-05T15:00:00"),
        ("fr", GIFT, "non", False),
        ("es", GUESTS, "somos veintiuno", 21),
        ("ja", YEN, "三千円です", 3000),
        ("ja", GUESTS, "4人でお願いします", 4),
        ("ja", DAY, "明日", "2026-03-05"),
        ("zh", GUESTS, "两个人", 2),
        ("zh", HOUR, "下午三点半", "15:30:00"),
        ("en-US", AMOUNT, "1,200", 1200),
        (None, GUESTS, "It's for 4 people", 4),
        (None, NIGHTS, "Just two nights, thanks", 2),
        (None, DAY, "Could you make it March 20th?", "2026-03-20"),
        (None, START, "tomorrow at 9am", "2026-03-05T09:00:00"),
        (None, ACCOUNT, "My savings account, please", "savings"),
        (None, ACCOUNT, "the first one", "checking"),
        (None, ANN, "ann kim", 71),
        (None, ANN, "It's Ann Roy", 1),
        (None, ANN, "2", 71),
        (None, ANN, "number one", 2),
        (None, ANN, "the second one", 71),
        (None, ANN, "the 3rd", 1),
        (None, ANN, "the last", 1),
        (None, ANN, "71", 71),
        ("de", ANN, "die zweite", 71),
        ("ja", ANN, "2番目", 71),
        ("zh", ANN, "第三个", 1),
    ],
)
def test_one_value_among_filler_is_the_answer(locale, asked, reply, value):
    assert plain_answer(reply, [asked], locale, NOW) == {f"s1.{asked.name}": value}


@pytest.mark.parametrize(
    ("locale", "asked", "reply"),
    [
        *(
            (None, GUESTS, text)
            for text in ["4 more people", "not 4", "at 7", "4, and cancel the taxi", "about 4"]
        ),
        *((None, NIGHTS, text) for text in ["for 4 people", "two weeks", "the 4th"]),
        *(
            (None, DAY, text)
            for text in ["not tomorrow", "by tomorrow", "next Friday", "Monday", "1 February"]
        ),
        *(
            (None, ANN, text)
            for text in ["Ann", "4", "not the first", "the first two", "Ann Lee and Ann Kim"]
        ),
        (None, PAID, "March 20"),
        (None, EUROS, "$20"),
        (None, HOUR, "at 7"),
        (None, START, "tomorrow"),
        (None, ACCOUNT, "checking to savings"),
        ("de", GUESTS, "um vier"),
        ("de", GUESTS, "keine vier"),
        ("de", GIFT, "nein danke"),
        ("de", HOUR, "halb acht"),
        ("ja", GUESTS, "4人ではない"),
        ("zh", GUESTS, "不是两个"),
    ],
)
def test_whatever_could_mean_something_else_is_left_to_the_model(locale, asked, reply):
    assert plain_answer(reply, [asked], locale, NOW) is None


def test_a_reply_finds_its_question_among_several():
    questions = [CITY, DAY, GUESTS, ACCOUNT]
    assert plain_answer("4 people", questions, None, NOW) == {"s1.guests": 4}
    assert plain_answer("tomorrow", questions, None, NOW) == {"s1.day": "2026-03-05"}
    assert plain_answer("4", questions, None, NOW) is None


def test_giving_up_in_the_users_language():
    assert gives_up("Ach, vergiss es!", "de") and gives_up("やっぱりやめます。", "ja")
    assert lets_it_stand("déjalo así", "es")
    assert not gives_up("Vergiss es nicht", "de")
