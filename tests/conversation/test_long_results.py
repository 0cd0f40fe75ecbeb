"""What a later turn is shown of a result that is too long for the prompt."""

import json

import pytest

from argi_actions import Planner, action
from argi_actions.conversation import ConversationManager
from argi_actions.testing import ScriptedClient
from tests.conversation.apps import SMALL_TALK, new, step


def order(number, product="Kettle"):
    items = [{"terms": "Lorem ipsum. " * 30, "item_id": f"I{number}-{n}", "name": product} for n in range(4)]
    return {"history": ["packed"] * 80, "items": items, "order_id": f"W{number}", "status": "delivered"}


def shown(result, message, runs_between=0):
    @action(read_only=True)
    def fetch(real: bool) -> object:
        return result if real else None

    fetches = [new(step("fetch", real=n == 0)) for n in range(1 + runs_between)]
    model = ScriptedClient([*fetches, SMALL_TALK])
    manager = ConversationManager(Planner(model, [fetch]))
    for _ in fetches:
        manager.execute("s", manager.converse("fetch", "s").plan.id)
    manager.converse(message, "s")
    (data,) = [m.content for m in model.requests[-1].messages if m.content.startswith("Data from the app")]
    assert len(data) < 5_500
    return json.loads(data.partition("\n")[2])["results"]["r1"]["steps"]["r1.s1"]["result"]


@pytest.mark.parametrize("runs_between", [0, 2])
def test_six_orders_stay_six(runs_between):
    orders = shown({"orders": [order(n) for n in range(6)]}, "the fifth one", runs_between)["orders"]
    assert [(each["order_id"], each["status"]) for each in orders] == [
        (f"W{n}", "delivered") for n in range(6)
    ]


def test_the_item_that_the_user_speaks_of_keeps_its_detail():
    orders = shown([order(n, "Desk lamp" if n == 4 else "Kettle") for n in range(6)], "return the lamps")
    assert [item["item_id"] for item in orders[4]["items"]] == [f"I4-{n}" for n in range(4)]


@pytest.mark.parametrize(("name", "message"), [("Zoltan", "mail zoltan"), ("山田太郎", "山田さんに連絡して")])
def test_a_row_far_down_a_list_is_shown_under_its_position(name, message):
    rows = shown([{"id": n, "name": name if n == 700 else "Kim"} for n in range(900)], message)
    assert rows["700"] == {"id": 700, "name": name} and rows["0"]["id"] == 0
    assert rows["..."] == f"{901 - len(rows)} more items of this list"


@pytest.mark.parametrize("result", [{"k" * 50_000: 1}, [[[["x" * 9_000] * 5] * 5] * 5], [[]] * 9_000])
def test_any_shape_stays_within_its_room(result):
    assert "more" in json.dumps(shown(result, "hm"))
