"""What a program may say, what is refused, and the limits."""

from typing import Annotated

import pytest

from argi_actions import Param, PlanExecutor, Planner, action
from argi_actions.plans import Limits
from argi_actions.testing import ScriptedClient
from tests.programs.desk import Desk, calls, problem


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("0.1 + 0.2", "0.3"),
        ("0.12345678901234567890123 * 10", "1.23456789012345678901230"),
        ("-7.5 // 2, -7.5 % 2, 7 / 2", "(-4, 0.5, 3.5)"),
        ("sum(i.price for i in order.items)", "20.00"),
        ("f'{order.items[0].price * 3:.1f}'", "59.7"),
        ("min(order.items, key=lambda i: i.price).name", "Mug"),
        ("[i.id for i in sorted(order.items, key=lambda i: i['price'], reverse=True)]", "['i1', 'i2']"),
        ("order.placed.month, order.placed < '2030-02-01'", "(1, True)"),
        ("(date('2030-01-15') - order.placed).days, order.placed + timedelta(days=1)", "(10, 2030-01-06)"),
        ("{**order.items[1], 'id': 'x'}.get('id')", "x"),
        ("[k for k, v in {'items': 1}.items()], {'items': 1}.items", "(['items'], 1)"),
        ("order.status in {'delivered', 'pending'} and ' A b'.strip().lower().split()", "['a', 'b']"),
        ("[v for _, v in {'a': 1}.items()], order.placed in ['2030-01-05']", "([1], True)"),
        ("any(1 / n > 0 for n in [1, 0])", "True"),
    ],
)
def test_an_expression_has_its_exact_value(expression, text):
    plan = Desk().bind(f"order = get_order('W1')\nvalue = {expression}\nsay(str(value))")
    assert (plan.is_answer, plan.message) == (True, text), plan.errors


def test_append_works_only_where_no_other_name_holds_the_list():
    assert Desk().bind("a = []\nfor n in [1, 2]:\n    a.append(n)\nsay(f'{a}')").message == "[1, 2]"
    assert "cannot be changed" in problem(Desk().bind("a = []\nb = a\na.append(1)\nsay(f'{b}')"))
    assert "cannot be changed" in problem(Desk().bind("a = []\nb = a\na += [1]\nsay(f'{b}')"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("while True: pass", "`while`"),
        ("def f(): pass", "`def`"),
        ("import os", "`import`"),
        ("x = order.__class__", "underscore"),
        ("x = f'{order._a}'", "underscore"),
        ("x = lambda: 1", "key="),
        ("order.id = 1", "cannot be changed"),
        ("x = open('a')", "not an action"),
        ("x = '{0.real}'.format(1)", "no method format"),
        ("x = get_order", "call it"),
        (r"say('\ud800')", "surrogate"),
        ("x = len([], key=lambda i: 1)", "take a key"),
        ("x = order.items[1:2, 3]", "slice"),
        ("x = (", "not valid Python"),
        ("x = order.staus", "did you mean status?"),
        ("x = order.items.name", "it is a list"),
        ("x = [i.cost for i in order.items]", "no field cost"),
        ("x = max(order.items, key=lambda i: i.cost)", "no field cost"),
        ("x = order.status == 'shipped'", "never"),
        ("x = get_order()", "needs order_id"),
        ("refund(order='W1', amount=1)", "no parameter order"),
        ("refund(order_id=order, amount=1)", "is object"),
        ("refund(order_id='W1', amount='lots')", "amount"),
        ("x = attempt(refund('W1', 1))", "look-up"),
    ],
)
def test_a_mistake_is_refused_by_line_before_any_look_up(line, cause):
    desk = Desk()
    told = problem(desk.bind(f"order = get_order('W1')\n{line}"))
    assert "line 2" in told and cause in told
    assert desk.reads == []


@pytest.mark.parametrize(
    "program",
    [
        "x = 9 ** 9 ** 9",
        "x = 'a' * 10 ** 10",
        "x = [[0] * 1000] * 10000",
        "x = f'{1:>999999999}'",
        "x = range(10 ** 30)",
        "x = round(1.5, 10 ** 9)",
        "x = 1e999999",
        "x = {n * 2305843009213693951: 1 for n in range(2000)}",
        "x = [1.5 ** 0.7 for n in range(200)]",
        "refund('W1', 1e-999999999)",
        "refund('W1', 0x" + "f" * 9000 + ")",
        "x = ('a' * 10000).replace('a', 'b' * 10000)",
        "x = " + "-" * 500 + "1",
        "x = []\nfor n in range(100):\n    x = [x]",
        "x = 'a'\nfor n in range(100):\n    x = x + x",
        "x = [0 for a in range(999) for b in range(999) for c in range(999)]",
        "x = [get_order(f'W{n}') for n in range(501)]",
        "for n in range(201):\n    refund('W1', n)",
    ],
)
def test_a_program_past_a_limit_is_refused(program):
    desk = Desk()
    assert desk.bind(program, limits=Limits(program_steps=20_000)).errors[0].code == "too_large"
    assert desk.reads == []


def test_a_recorded_result_becomes_references_a_loop_and_a_condition():
    plan = Desk().bind(
        "r = refund('W1', 5)\n"
        "send('a@b.test', f'Refund {r.number} is booked')\n"
        "for p in r.parcels:\n    send('a@b.test', p.name)\n"
        "if r.total > 3:\n    send('a@b.test', 'big')\nelse:\n    send('a@b.test', 'small')\n"
        "say(f'{r.total:.2f}')",
        "a@b.test",
    )
    _, text, loop, big, small = plan.calls
    assert text.args["text"] == {"join": ["Refund ", {"from_step": "s1", "path": "number"}, " is booked"]}
    assert (loop.for_each, loop.args["text"]) == (
        {"from_step": "s1", "path": "parcels"},
        {"from_item": "name"},
    )
    assert [(step.when["is"], step.when["to"]) for step in (big, small)] == [("gt", 3), ("le", 3)]
    assert plan.message == ""
    PlanExecutor(desk := Desk()).execute(plan)
    assert [write[2] for write in desk.writes[1:]] == ["Refund R7 is booked", "Desk lamp", "Mug", "big"]


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("refund('W2', r.total + 1)", "not known until the plan runs"),
        ("x = [p.id for p in r.parcels]", "not known until the plan runs"),
        ("x = 1\nif r.is_late:\n    x = 2\nrefund('W2', x)", "inside that block"),
        ("n = 0\nfor p in r.parcels:\n    n += 1\n    refund('W2', n)", "inside that block"),
        ("if r.is_late:\n    if r.total > 1:\n        refund('W2', 1)", "only one `if`"),
        ("x = one(get_order('W2').items)", "Read first"),
    ],
)
def test_any_other_use_of_a_recorded_result_says_why_it_cannot_work(rest, cause):
    assert cause in problem(Desk().bind(f"r = refund('W1', 5)\n{rest}"))


def test_a_comprehension_over_a_recorded_result_is_one_step_whose_results_can_be_used():
    program = "r = refund('W1', 5)\nmore = [refund(p.id, p.price) for p in r.parcels if p.price > 1]"
    PlanExecutor(desk := Desk()).execute(Desk().bind(program))
    assert [write[1] for write in desk.writes] == ["W1", "i1"]
    plan = Desk().bind(f"{program}\nfor m in more:\n    refund(m.number, 1)")
    assert plan.calls[2].for_each == {"from_step": "s2"}


def test_a_look_up_after_a_write_is_a_step_except_in_a_loop_that_does_both():
    desk = Desk()
    assert [name for name, _ in calls(desk.bind("refund('W1', 5)\nget_order('W1')"))] == [
        "refund",
        "get_order",
    ]
    assert desk.reads == []
    plan = desk.bind("for n in ['W1', 'W2']:\n    o = get_order(n)\n    refund(o.id, o.items[0].price)")
    assert [args for _, args in calls(plan)] == [
        {"order_id": "W1", "amount": "19.90"},
        {"order_id": "W2", "amount": "0.10"},
    ]
    assert desk.writes == []


def test_empty_text_is_a_value_only_where_the_description_allows_it():
    @action
    def move(street: str, flat: Annotated[str, Param(description="The flat, or ''.")]) -> None:
        """Change the address."""

    plan = Planner(ScriptedClient(), [move]).bind({"program": "move('', '')"}, "I have moved")
    assert ([q.name for q in plan.pending_params], plan.calls[0].args) == (["street"], {"flat": ""})
    plan = Planner(ScriptedClient(), [move]).revise(plan, {"street": "High Street"})
    assert PlanExecutor([move]).execute(plan).status == "SUCCEEDED"


def test_data_that_looks_like_a_reference_stays_data():
    @action
    def store(data: dict) -> None:
        """Store data."""

    plan = Planner(ScriptedClient(), [store]).bind({"program": "store({})\nstore({'from_step': 's1'})"})
    assert plan.calls[1].depends_on == []
