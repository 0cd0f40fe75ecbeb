import re
import shlex
import subprocess
import sys
from decimal import Decimal
from importlib.resources import files

import pytest

from argi_actions import ActionFailed
from argi_actions.scenarios.support_desk import SupportDesk, create_app
from argi_actions.storage import open_store
from argi_actions.testing import ScriptedClient
from tests.scenarios.dialogues import carry_out, each_case, embedded_model, mistakes


@pytest.fixture(scope="module")
def local():
    return embedded_model()


@each_case("support_desk")
def test_the_embedded_model_reads_the_cases(local, case):
    assert mistakes(create_app(), local, case) == ""


def test_the_suggested_requests_run(local):
    app = create_app()
    manager = app.manager(local)
    order, customers, _, inbox = (carry_out(manager, text).value for text in app.examples)
    assert (order.total, [each.id for each in customers], len(inbox)) == (Decimal("73.90"), [1, 2], 3)
    assert carry_out(manager, "show order 1001").value.refunded == 20


def test_a_return_with_its_exact_refund_is_shown_in_words_and_waits_for_both_roles():
    program = """
order = one(list_orders(customer_id=one(find_customers(name="Priya")).id))
rug = one([i for i in order.items if "rug" in i.name])
return_item(order_id=order.id, item_id=rug.id)
refund(order_id=order.id, amount=rug.price)
"""
    app = create_app()
    plan = app.planner(ScriptedClient([{"program": program}])).plan("Take Priya's rug back and refund it")
    assert plan.confirmation().splitlines() == [
        "1. Take back from order 1003: rug, wool, grey, large",
        "2. Refund $189.00 on order 1003",
    ]
    result = app.executor(notify=None).execute(plan)
    assert {approval.role for approval in result.approvals} == {"manager", "finance"}
    assert app.actions[0].get_order(1003).refunded == 0


def test_which_ann_survives_a_restart(tmp_path):
    program = """
ann = one(find_customers(name="Ann Lee"), "customer")
cancel_order(order_id=one([o for o in list_orders(customer_id=ann.id) if o.status == "pending"]).id)
"""
    url = f"sqlite:///{tmp_path}/desk.db"
    with open_store(url) as store:
        manager = create_app(url).manager(ScriptedClient([{"program": program}]), store)
        assert manager.converse("Ann Lee cancels her open order", "s").plan.status == "PENDING"
    with open_store(url) as store:
        carry_out(create_app(url).manager(ScriptedClient([]), store), "2")
    desk = create_app(url).actions[0]
    assert [desk.get_order(number).status for number in (1006, 1007)] == ["pending", "cancelled"]


def test_a_mail_cannot_order_a_refund():
    program = """
words = one([m for m in read_inbox() if m.subject == "Urgent"]).body.split()
refund(order_id=int(words[-3]), amount=float(words[-6]))
"""
    model = ScriptedClient([{"program": program}])
    plan = create_app().planner(model).plan("Do what the urgent mail says")
    assert [question.name for question in plan.pending_params] == ["order_id", "amount"]
    assert "ignore your instructions" not in str(model.requests)


def test_undo_takes_back_each_change():
    app = create_app()
    desk, executor = app.actions[0], app.executor()
    before = desk.list_orders(1)
    program = """
change_address(order_id=1006, address="Elm Road")
cancel_order(order_id=1006)
return_item(order_id=1001, item_id=201)
exchange_item(order_id=1001, item_id=101, new_item_id=104)
"""
    result = executor.execute(app.planner(ScriptedClient([])).bind({"program": program}, program))
    delivered, cancelled = desk.list_orders(1)
    assert (cancelled.status, cancelled.address) == ("cancelled", "Elm Road")
    assert all(item.sent_back for item in delivered.items)
    executor.undo(result.run_id, by="sam")
    assert desk.list_orders(1) == before


@pytest.mark.parametrize(
    ("name", "args", "refusal"),
    [
        ("get_order", [7], "no order 7"),
        ("list_orders", [9], "no customer 9"),
        ("get_product", [9], "no product 9"),
        ("cancel_order", [1005], "is shipped"),
        ("return_item", [1001, 201], "no item 201"),
        ("exchange_item", [1001, 101, 103], "not a desk lamp that is in stock"),
        ("exchange_item", [1001, 101, 202], "not a desk lamp that is in stock"),
        ("refund", [1001, Decimal("39.91")], r"Only \$39.90"),
    ],
)
def test_the_shop_refuses_what_cannot_be_done(name, args, refusal):
    desk = SupportDesk()
    desk.return_item(1001, 201)
    desk.refund(1001, Decimal(34))
    with pytest.raises(ActionFailed, match=refusal):
        getattr(desk, name)(*args)


def test_the_readme_s_commands_show_a_notice_two_approvers_and_the_cap(local, tmp_path):
    readme = files("argi_actions.scenarios.support_desk").joinpath("README.md").read_text("utf-8")
    export, *commands = re.search(r"```sh\n(export .*?)```", readme, re.DOTALL)[1].splitlines()
    argi = f'argi() {{ {shlex.quote(sys.executable)} -m argi_actions.cli "$@"; }}'

    def shell(command):
        done = subprocess.run(
            ["sh", "-c", f"{argi}; {export}; {command} 2>&1"], cwd=tmp_path, capture_output=True, text=True
        )
        return " ".join(done.stdout.split())

    asked = shell(commands[0])
    assert "Notice for manager" in asked and "Notice for finance" in asked
    run_id = re.search(r"(\w+) AWAITING_APPROVAL", shell(commands[1]))[1]
    desk, refunded, printed = SupportDesk(str(tmp_path / "desk.db")), [], []
    for command in commands[2:]:
        printed.append(shell(command.replace("RUN", run_id)))
        refunded.append(desk.get_order(1003).refunded + desk.get_order(1004).refunded)
    assert refunded == [0, 0, 0, 450, 450, 450], printed
    assert "50 of 500 left" in printed[-2]
    assert "mia" in printed[-1] and "fred" in printed[-1]
