import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from argi_actions import ActionContext, ActionFailed, UsageError
from argi_actions.adapters.openai import OpenAIClient
from argi_actions.chat import open_model
from argi_actions.errors import FormatError
from argi_actions.scenarios.shopping import Shop, create_app
from argi_actions.testing import ProviderServer, ScriptedClient
from tests.scenarios.dialogues import each_case, mistakes
from tests.services import missing

ANN, BOB = ActionContext(owner="ann"), ActionContext(owner="bob")
CHECKOUT = {"action": "checkout"}


def add(product, quantity):
    return {"action": "add_item", "args": {"product": product, "quantity": quantity}}


def basket(shop, context=ANN):
    return {line.product: line.quantity for line in shop.view_basket(context).items}


@pytest.fixture(scope="module")
def local():
    try:
        return open_model("local")
    except UsageError as error:
        missing(str(error))


@pytest.fixture
def app():
    return create_app()


@pytest.fixture
def shop(app):
    return app.actions[0]


@pytest.fixture
def executor(app):
    return app.executor()


@pytest.fixture
def run(app, executor):
    def run(*steps, request=""):
        plan = app.planner(ScriptedClient()).bind({"steps": list(steps)}, request, context=ANN)
        assert plan.status == "READY", plan.explain()
        return executor.execute(plan, context=ANN)

    return run


def approve(executor, result):
    return executor.approve(result.run_id, result.approvals[0].id, by="ann")


@each_case("shopping")
def test_the_embedded_model_reads_the_cases(app, local, case):
    assert mistakes(app, local, case) == ""


def shop_by_talking(app, shop, model):
    manager = app.manager(model)
    asked = manager.converse("add coke zero, then check out", "s", context=ANN)
    assert [question.question for question in asked.pending_params] == ["How many?"]
    plan = manager.converse("6", "s", context=ANN).plan
    assert basket(shop) == {}
    waiting = manager.execute("s", plan.id, context=ANN)
    assert (waiting.approvals[0].quote["total"], shop.list_orders(ANN)) == ("4.50", [])
    assert approve(manager.executor, waiting).status == "SUCCEEDED"
    assert [(order.items, order.total) for order in shop.list_orders(ANN)] == [
        ("6 coke zero", Decimal("4.50"))
    ]
    assert (basket(shop), shop.check_price("coke zero").in_stock) == ({}, 114)


def test_the_dialogue_on_the_embedded_model(app, shop, local):
    shop_by_talking(app, shop, local)


def test_the_same_dialogue_through_the_openai_sdk(app, shop):
    steps = [{"action": "add_item", "args": {"product": "coke zero"}}, CHECKOUT]
    with ProviderServer([{"steps": steps}]) as server:
        shop_by_talking(app, shop, OpenAIClient("test", base_url=server.base_url))
    assert len(server.requests) == 1


def test_offers_come_first_and_then_the_coupon(shop):
    shop.add_item("pasta", 7, ANN)  # Two are free.
    shop.add_item("lemons", 1, ANN)
    assert shop.get_total(ANN).total == Decimal("6.95")
    assert shop.apply_coupon(" save10", ANN).basket_total == Decimal("6.25")
    with pytest.raises(ActionFailed, match="not valid"):
        shop.apply_coupon("x'; DROP TABLE shop_baskets; --", ANN)
    assert shop.view_basket(ANN).coupon == "SAVE10"


def test_adding_changing_and_removing(shop):
    for product in ("pears", "milk", "pears", "eggs"):
        shop.add_item(product, 2, ANN)
    shop.change_quantity("milk", 5, ANN)
    shop.remove_item("pears", ANN, 1)
    shop.remove_item("eggs", ANN)
    assert (basket(shop), basket(shop, BOB)) == ({"pears": 3, "milk": 5}, {})
    with pytest.raises(ActionFailed, match="has no eggs"):
        shop.change_quantity("eggs", 1, ANN)


def test_what_breaks_the_stock_or_the_budget_changes_nothing(shop):
    shop.add_item("strawberries", 2, ANN)
    with pytest.raises(ActionFailed, match="only 8 in stock"):
        shop.add_item("strawberries", 7, ANN)
    shop.set_budget(7.3, ANN)
    with pytest.raises(ActionFailed, match=r"\$7\.60, which is over your budget of \$7\.30"):
        shop.add_item("eggs", 2, ANN)
    shop.add_item("eggs", 1, ANN)
    assert basket(shop) == {"strawberries": 2, "eggs": 1}


def test_no_approval_is_asked_for_a_basket_that_cannot_be_bought(shop, run):
    empty = run(CHECKOUT)
    assert not empty.approvals and "Your basket is empty" in empty.explain()
    shop.add_item("salmon", 2, ANN)
    shop.set_budget(5, ANN)
    dear = run(CHECKOUT)
    assert not dear.approvals and "over your budget" in dear.explain()


def test_choices_follow_the_stock(app, shop):
    planner = app.planner(ScriptedClient())
    assert planner.bind({"steps": [add("strawberries", 1)]}).status == "READY"
    shop.add_item("strawberries", 8, BOB)
    shop.checkout(BOB)
    plan = planner.bind({"steps": [add("strawberries", 1)]}, "add 1 strawberries")
    assert [question.name for question in plan.pending_params] == ["product"]


def test_another_basket_at_the_same_price_is_asked_about_again(shop, executor, run):
    waiting = run(add("eggs", 1), CHECKOUT)
    shop.remove_item("eggs", ANN)
    shop.add_item("bananas", 1, ANN)
    again = approve(executor, waiting)
    assert (again.approvals[0].quote["items"][0]["product"], shop.list_orders(ANN)) == ("bananas", [])
    assert approve(executor, again).steps[-1].value.items == "1 bananas"


def test_undo_takes_back_every_kind_of_write(shop, executor, run):
    shop.add_item("milk", 2, ANN)
    before = shop.view_basket(ANN), shop.get_total(ANN), shop.list_products()
    waiting = run(
        {"action": "change_quantity", "args": {"product": "milk", "quantity": 5}},
        {"action": "remove_item", "args": {"product": "milk", "quantity": 1}},
        {"action": "clear_basket"},
        {"action": "set_budget", "args": {"amount": 20}},
        {"action": "apply_coupon", "args": {"code": "SAVE10"}},
        add("pears", 3),
        CHECKOUT,
        request="5 20 SAVE10",
    )
    assert approve(executor, waiting).status == "SUCCEEDED"
    assert executor.undo(waiting.run_id).status == "UNDONE"
    assert (shop.view_basket(ANN), shop.get_total(ANN), shop.list_products()) == before
    assert [order.status for order in shop.list_orders(ANN)] == ["refunded"]


def budget(amount):
    return {"action": "set_budget", "args": {"amount": amount}}


def coupon(code):
    return {"action": "apply_coupon", "args": {"code": code}}


@pytest.mark.parametrize(
    "steps",
    [
        [add("bananas", 5), CHECKOUT, add("bananas", 2)],
        [add("bananas", 5), CHECKOUT, add("bananas", 5)],
        [add("bananas", 5), {"action": "change_quantity", "args": {"product": "bananas", "quantity": 3}}],
        [add("bananas", 5), {"action": "clear_basket"}, add("bananas", 2)],
        [budget(20), budget(30)],
        [budget(20), budget(30), budget(20)],
        [coupon("SAVE10"), coupon("SAVE10")],
    ],
)
def test_an_older_run_is_undone_only_after_the_later_ones(shop, executor, run, steps):
    def state():
        return shop.view_basket(ANN), shop.get_total(ANN)

    at_first, runs = state(), []
    for step in steps:
        result = run(step, request="20 30 SAVE10")
        runs.append(approve(executor, result) if result.approvals else result)
    at_last = state()
    refused = executor.undo(runs[0].run_id)
    assert (state(), len(refused.not_undone)) == (at_last, 1)
    assert "Undo that first" in refused.explain()
    assert {executor.undo(each.run_id).status for each in reversed(runs)} == {"UNDONE"}
    assert state() == at_first


def test_undoing_an_addition_keeps_a_later_addition(shop, executor, run):
    first, _ = run(add("bananas", 5)), run(add("bananas", 2))
    assert executor.undo(first.run_id).status == "UNDONE"
    assert basket(shop) == {"bananas": 2}


def test_a_checkout_called_again_with_its_key_charges_once(shop):
    class Step(ActionContext):
        idempotency_key = "run/s1"

    shop.add_item("tea", 1, ANN)
    first = shop.checkout(Step(owner="ann"))
    shop.add_item("tea", 2, ANN)
    assert (shop.checkout(Step(owner="ann")), basket(shop)) == (first, {"tea": 2})


def test_shops_on_one_file_never_sell_more_than_there_is(tmp_path):
    def buy(customer):
        shop, context = Shop(str(tmp_path / "shop.db")), ActionContext(owner=f"c{customer}")
        try:
            shop.add_item("strawberries", 3, context)
            return bool(shop.checkout(context))
        except ActionFailed:
            return False

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(buy, range(6))) == 2
    assert Shop(str(tmp_path / "shop.db")).check_price("strawberries").in_stock == 2


@pytest.mark.parametrize("version", [1, 2])
def test_a_shop_file_of_each_version_is_read_and_a_newer_one_is_refused(tmp_path, version):
    path = tmp_path / "shop.db"
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(Path(__file__).with_name(f"shop_v{version}.sql").read_text())
        assert basket(Shop(str(path))) == {"milk": 2}
        assert database.execute("SELECT version FROM shop_version").fetchall() == [(2,)]
        database.execute("UPDATE shop_version SET version = 3")
    with pytest.raises(FormatError, match="Upgrade"):
        basket(Shop(str(path)))
