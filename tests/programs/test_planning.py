"""Programs in a planner: styles, look-ups, picks, questions, origins and later turns."""

import asyncio
import json
import sqlite3
from decimal import Decimal
from pathlib import Path

import pytest

from argi_actions import PlanExecutor, Planner, action
from argi_actions.chat import Message, ToolCall
from argi_actions.conversation import ConversationManager
from argi_actions.planning import Dialogue, Tier
from argi_actions.plans import Limits, Plan
from argi_actions.testing import RecordedClient, ScriptedClient
from argi_actions.tools import Verdict
from tests.programs.desk import Desk, calls, problem

REFUND = "o = get_order('W1')\nlamp = one([i for i in o.items if 'lamp' in i.name])\nrefund(o.id, lamp.price)"
REFUNDED = [("refund", {"order_id": "W1", "amount": "19.90"})]
WHICH = """user = one(find_users('Ann'))
for o in [get_order(n) for n in user.orders]:
    refund(o.id, 1)
send(user.email)
say(f"For {user.name}.")"""
PICKS = """a = pick(get_order('W1').items, 'gives light')
b = pick_all(get_order('W2').items, 'holds tea')
refund('W1', a.price + sum(i.price for i in b))"""


def fenced(program):
    return f"Here it is:\n```python\n{program}\n```"


def told(client):
    return "\n".join(message.content for request in client.requests for message in request.messages)


@pytest.mark.parametrize("style", [None, "calls", "program", "document"])
@pytest.mark.parametrize(
    "reply",
    [
        REFUND,
        fenced(REFUND),
        f"<think>```python\nsay(1)\n```</think>```\n{REFUND}\n```",
        {"program": REFUND},
        Message("assistant", tool_calls=(ToolCall("c1", "argi_program", json.dumps({"program": REFUND})),)),
    ],
)
def test_a_program_is_read_from_a_reply_in_any_style(style, reply):
    desk = Desk()
    plan = Planner(Tier(ScriptedClient([reply]), style=style), desk, lookups=True).plan("refund W1's lamp")
    assert calls(plan) == REFUNDED
    assert (plan.program, [entry["args"] for entry in plan.lookups]) == (REFUND, [{"order_id": "W1"}])
    assert desk.writes == []
    PlanExecutor(desk).execute(plan)
    assert desk.writes == [("refund", "W1", Decimal("19.90"))]


def test_a_cut_off_program_or_two_programs_are_refused():
    assert Desk().planner(f"```python\n{REFUND}").plan("go").errors[0].code == "truncated"
    assert "two different" in problem(Desk().planner(fenced(REFUND) + "\n" + fenced("say('a')")).plan("go"))


def test_the_prompt_describes_each_tool_and_each_shared_type_once():
    prompt = Desk().planner().preview_prompt("hello")
    assert prompt.tools == ()
    assert (prompt.count("get_order("), prompt.count("price: "), prompt.count("type Item = ")) == (1, 1, 1)
    assert "at most 500 look-ups" in prompt


def test_the_calls_style_offers_the_program_tool_only_with_look_ups():
    def offered(**options):
        planner = Planner(Tier(ScriptedClient(), style="calls"), Desk(), **options)
        return [tool.name for tool in planner.preview_prompt("hi").tools if tool.name.startswith("argi_")]

    assert (offered(lookups=True), offered()) == (["argi_program"], ["argi_plan"])


def test_without_look_ups_a_program_only_links_its_steps():
    desk = Desk()
    plan = desk.bind("refund(get_order('W1').id, 1)", lookups=())
    assert (plan.calls[1].depends_on, desk.reads) == (["s1"], [])


def test_a_program_that_only_reads_is_an_answer_or_else_its_reads_are_steps():
    assert Desk().bind("say(get_order('W1').status)").is_answer
    assert calls(Desk().bind("get_order('W1')")) == [("get_order", {"order_id": "W1"})]


def test_a_failure_on_real_data_is_corrected():
    desk = Desk()
    plan = desk.planner(fenced("refund(get_order('1').id, 1)"), fenced(REFUND), max_attempts=2).plan("refund")
    assert calls(plan) == REFUNDED
    assert "line 1: the look-up get_order failed: There is no order 1." in told(desk.client)


def test_the_library_words_a_failed_look_up_in_the_users_language():
    @action(read_only=True)
    def crash() -> str:
        raise KeyError("x")

    planner = Planner(ScriptedClient([]), [crash], lookups=True, locale="de")
    assert "fehlgeschlagen" in planner.bind({"program": "say(crash())"}).message
    assert Desk().bind("say(get_order(get_risk().note).id)").message == ""


def test_a_failed_look_up_stops_the_later_ones_unless_it_is_only_attempted():
    desk = Desk()
    assert desk.bind("a = get_order('X')\nb = get_order('W1')\nsay(b.id)").errors[0].code == "lookup_failed"
    assert desk.reads == ["X"]
    assert desk.bind("say((attempt(get_order('X')) or get_order('W1')).id)").message == "W1"


def test_a_comprehensions_look_ups_run_together_up_to_their_limit():
    running, most = set(), []

    @action(read_only=True)
    async def double(n: int) -> int:
        """Double a number."""
        running.add(n)
        await asyncio.sleep(0)
        most.append(len(running))
        running.discard(n)
        return 2 * n

    planner = Planner(ScriptedClient(), [double], lookups=True, limits=Limits(parallel_lookups=4))
    assert planner.bind({"program": "say(sum(double(n) for n in range(100)))"}).message == "9900"
    assert (max(most), len(most)) == (4, 100)


def test_look_ups_that_share_one_sqlite_connection_work():
    connection = sqlite3.connect(":memory:")

    @action(read_only=True)
    def double(n: int) -> int:
        """Double a number."""
        return connection.execute("select 2 * ?", [n]).fetchone()[0]

    plan = Planner(ScriptedClient(), [double], lookups=True).bind("say(sum([double(n) for n in range(4)]))")
    connection.close()
    assert plan.message == "12"


def test_policy_judges_each_look_up():
    def own_orders(tool, args, context):
        if tool.name == "read_mail":
            return False
        return Verdict.deny("not yours") if args.get("order_id") == "W3" else Verdict.allow()

    desk = Desk()
    assert "not yours" in problem(desk.bind("say(get_order('W3').id)", policy=own_orders))
    assert "not an action" in problem(desk.bind("say(read_mail().sender)", policy=own_orders))
    assert desk.reads == []


def test_independent_picks_share_one_model_call_which_a_recording_replays(tmp_path):
    live = ScriptedClient([fenced(PICKS), {"picks": [[0], [0]]}])
    for client in (
        lambda: RecordedClient(tmp_path / "r.json", live, record=True),
        lambda: RecordedClient(tmp_path / "r.json"),
    ):
        plan = Planner(client(), Desk(), lookups=True).plan("refund")
        assert calls(plan) == [("refund", {"order_id": "W1", "amount": "20.00"})]
    assert len(live.requests) == 2 and not live.requests[1].tools


@pytest.mark.parametrize("use", ["item", "item.id", "f'{item}'", "[i.id for i in pick_all(items, 'a sofa')]"])
def test_a_pick_that_finds_nothing_never_reaches_a_write(use):
    program = (
        f"items = get_order('W1').items\nitem = pick(items, 'a sofa')\nrefund('W1', 1)\nrefund(str({use}), 1)"
    )
    plan = Desk().bind(program, picker=lambda criterion, items: None)
    assert plan.no_action and not plan.calls and "a sofa" in plan.message


@pytest.mark.parametrize("index", [2, -1, True, "0"])
def test_a_picker_can_give_only_an_item_of_the_list(index):
    plan = Desk().bind(
        "refund(pick(get_order('W1').items, 'x').id, 1)", picker=lambda criterion, items: index
    )
    assert plan.errors[0].code == "model_failed"


def test_a_pick_that_cannot_be_read_uses_up_one_attempt():
    planner = Desk().planner(fenced(PICKS), "Hm.", fenced(PICKS), {"picks": [[0], [0]]}, max_attempts=2)
    assert planner.plan("refund").status == "READY"


def test_one_of_none_plans_nothing_and_says_what_was_not_found():
    plan = Desk().bind("refund('W1', 1)\n" + "user = one([n for n in ['Ann'] if n == 'Bob'], 'customer Bob')")
    assert plan.no_action and not plan.is_answer and "customer Bob" in plan.message


@pytest.mark.parametrize("answer", ["u2", 2, "Ann Ray, ray@shop.test, W3"])
def test_one_of_several_is_a_question_whose_answer_needs_no_model_even_after_a_restart(answer):
    plan = Desk().planner(fenced(WHICH)).plan("refund Ann")
    (question,) = plan.pending_params
    assert (question.question, question.choices) == ("Which one do you mean?", ["u1", "u2"])
    assert question.labels[0].startswith("Ann Lee, lee@shop.test")
    done = Desk().planner().revise(Plan.from_json(plan.to_json()), {question.name: answer})
    assert calls(done) == [
        ("refund", {"order_id": "W3", "amount": 1}),
        ("send", {"to": "ray@shop.test", "text": ""}),
    ]
    assert (done.status, done.message, done.revises) == ("READY", "For Ann Ray.", plan.id)


def test_a_stored_plan_that_waits_in_a_program_can_still_be_answered():
    plan = Plan.from_json(Path(__file__).with_name("waiting_1.json").read_text())
    done = Desk().planner().revise(plan, {"order": "W2"})
    assert calls(done) == [
        ("refund", {"order_id": "W2", "amount": "19.90"}),
        ("send", {"to": "lee@shop.test", "text": ""}),
    ]
    assert done.status == "READY"


def test_a_wrong_answer_or_an_item_that_has_gone_is_asked_about_again():
    desk = Desk()
    plan = desk.bind(WHICH, "Ann")
    again = desk.planner().revise(plan, {"user": "u9"})
    assert "not one of" in again.pending_params[0].reason
    del desk.users[1]
    gone = desk.planner().revise(again, {"user": "u2"})
    assert (gone.status, gone.pending_params[0].choices) == ("PENDING", ["u1"])


def test_a_waiting_program_does_not_run():
    desk = Desk()
    assert PlanExecutor(desk).execute(desk.bind(WHICH, "Ann")).status == "REFUSED"
    assert desk.writes == []


def test_an_answer_that_several_calls_use_is_asked_for_once():
    planner = Desk().planner()
    program = "a = ask('How much?')\nfor n in ['W1', 'W2']:\n    refund(get_order(n).id, a)"
    plan = Plan.from_json(planner.bind({"program": program}, "W1 W2").to_json())
    assert [(q.name, q.question) for q in plan.pending_params] == [("amount", "How much?")]
    assert calls(planner.revise(plan, {"amount": "2.50"})) == [
        ("refund", {"order_id": name, "amount": "2.50"}) for name in ("W1", "W2")
    ]


def test_an_answer_that_one_call_uses_is_a_question_of_that_step():
    plan = Desk().bind("a = ask('How much?')\nfor n in ['W1']:\n    refund(get_order(n).id, a)")
    assert calls(plan) == [("refund", {"order_id": "W1"})]


@pytest.mark.parametrize("program", ["send(one([]))", "send(one(find_users('Zoe')).email)"])
def test_what_was_not_found_has_no_english_word_of_the_library(program):
    message = Desk().bind(program, locale="de").message
    assert message.startswith("Ich habe") and "item" not in message


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("send('a', f'{refund(\"W1\", 1).total:.2f}')", "no `:` or `!`"),
        ("send('{}'.format(1))", "Use an f-string"),
        ("send(next(u.email for u in find_users('Ann')))", "take one(...)"),
    ],
)
def test_a_habit_from_python_is_refused_with_its_fix(line, fix):
    assert fix in problem(Desk().bind(line))


def test_a_look_up_that_needs_an_asked_value_waits_for_it():
    desk = Desk()
    plan = desk.bind("o = get_order(ask('Which order?'))\nrefund(o.id, ask('How much?'))")
    plan = desk.planner().revise(plan, {"order_id": "W1"})
    assert [q.question for q in plan.pending_params] == ["How much?"]
    assert calls(desk.planner().revise(plan, {"amount": "19.90"})) == REFUNDED


@pytest.mark.parametrize(
    ("value", "is_grounded"),
    [
        ("one(find_users('Ray')).email", True),
        ("one(find_users('Ray')).email.lower()", True),
        ("one(find_users('Lee')).email", False),
        ("one(find_users('Ray')).id + '@evil.test'", False),
        ("one(find_users('Ray')).email.replace('shop', 'evil')", False),
        ("[one(find_users('Ray')).email, 'eve@evil.test'][1]", False),
        ("one(find_users('Ray')).email[1:]", False),
        ("read_mail().sender", False),
        ("get_order(read_mail().order).id", False),
        ("one([u for u in find_users('Ann') if read_mail().order in u.orders]).email", False),
    ],
)
def test_grounded_follows_a_values_origin(value, is_grounded):
    assert Desk().bind(f"send({value})", "mail Ann Ray").status == ("READY" if is_grounded else "PENDING")


def test_a_step_shows_its_sources_and_the_labels_of_its_ids():
    plan = Desk().bind(
        "o = get_order('W1')\nsend('a@b.test', read_mail().sender)\nrefund(o.items[0].id, 1)", "W1 a@b.test"
    )
    assert (plan.calls[0].sources["text"], plan.calls[1].sources["order_id"]) == ("untrusted", "result")
    assert "Desk lamp" in plan.confirmation() and "get_order" in plan.explain()


@pytest.mark.parametrize(
    "line",
    [
        "say(risk.note)",
        "say('high' if risk.score > 5 else 'low')",
        "x = 'low'\nif risk.score > 9:\n    x = 'high'\nsay(x)",
        "x = pick(risk.flags, 'any')",
        "x = pick([1, 2], risk.note)",
        "x = one(risk.flags)",
        "x = ask(risk.note)",
        "x = {'a': 1}[risk.note]",
        "x = {risk.note: 1}['a']",
        "x = int(risk.note)",
        "x = get_order(risk.note)",
        "x = send(**{risk.note: 1})",
        "refund('W1', risk.note)",
    ],
)
def test_a_hidden_result_reaches_no_model(line):
    desk = Desk()
    planner = desk.planner(fenced(f"risk = get_risk()\n{line}"), fenced("say('No.')"), max_attempts=2)
    plan = planner.plan("go")
    assert (plan.message, plan.metrics.total_attempts) == ("No.", 2)
    assert "TOPSECRET" not in told(desk.client) + plan.to_json()


def test_a_result_is_labelled_as_one_even_where_the_user_did_not_name_what_was_looked_up():
    assert Desk().bind(REFUND).calls[0].sources == {"order_id": "result", "amount": "result"}


def test_an_id_is_labelled_by_the_record_that_any_look_up_had():
    plan = Desk().bind("o = get_order('W1')\nrefund('i2', 1)\nrefund('W9', 1)")
    assert [dict(step.labels) for step in plan.calls] == [{"order_id": "Mug"}, {}]


def test_an_outsider_cannot_word_a_question():
    assert "Show it with say" in problem(Desk().bind("refund('W1', ask(read_mail().sender))"))
    assert Desk().bind("if read_mail().order:\n    refund('W1', ask('How much?'))").status == "PENDING"


def test_a_question_that_no_step_takes_is_put_to_the_user():
    plan = Desk().bind("ask('Who are you?')")
    assert (plan.no_action, plan.message) == (True, "Who are you?")


def test_a_hidden_value_may_be_written_and_is_masked_in_a_later_prompt():
    desk = Desk()
    plan = desk.bind("refund(get_risk().note, 1)")
    assert plan.calls[0].args["order_id"] == "TOPSECRET"
    assert "TOPSECRET" not in desk.planner().preview_prompt("hm", dialogue=Dialogue(open_plans=[plan]))


def test_a_hidden_result_is_kept_from_a_model_that_calls_the_look_up_itself():
    desk = Desk()
    desk.planner({"look_up": [{"action": "get_risk"}]}, fenced("say('No.')")).plan("go")
    assert "is hidden." in desk.client.requests[1].messages[-1].content
    assert "TOPSECRET" not in told(desk.client)


def test_the_mask_of_a_secret_is_never_written():
    assert "secret" in problem(Desk().bind("refund(get_login().password, 1)"))


def test_a_program_can_use_a_result_that_was_shown():
    dialogue = Dialogue(results={"r1.s1": [{"id": "W1"}, {"id": "W2"}]})
    plan = Desk().planner().bind({"program": "refund(result('r1.s1')[1].id, 1)"}, dialogue=dialogue)
    assert (plan.calls[0].args["order_id"], plan.calls[0].sources["order_id"]) == ("W2", "result")


@pytest.mark.parametrize(
    ("follow_up", "orders", "revises"),
    [
        (fenced("revise()\nrefund('W2', 1)"), ["W2"], True),
        ({"program": "refund('W2', 1)", "revises": True}, ["W2"], True),
        (fenced("refund('W1', 1)"), ["W1"], True),
        (fenced("refund('W2', 1)"), ["W2"], False),
        ({"revises": True, "steps": [{"id": "s1", "action": "refund", "args": {"amount": 1}}]}, ["W1"], True),
        (fenced("revise()"), [], True),
    ],
)
def test_a_later_turn_corrects_a_plan_that_came_from_a_program(follow_up, orders, revises):
    desk = Desk()
    manager = ConversationManager(desk.planner(fenced(REFUND), follow_up))
    first = manager.converse("refund W1's lamp", "s").plan
    plan = manager.converse("no, 1 euro", "s").plan
    assert [(step.args["order_id"], Decimal(step.args["amount"])) for step in plan.calls] == [
        (o, 1) for o in orders
    ]
    assert plan.revises == (first.id if revises else None)
    assert "lamp = one(" in told(desk.client)


def test_a_conversation_takes_a_choice_with_no_model_call():
    desk = Desk()
    manager = ConversationManager(desk.planner(fenced(WHICH)))
    assert "Which one" in manager.converse("refund Ann", "s").reply
    assert calls(manager.converse("u2", "s").plan)[0][1]["order_id"] == "W3"


def test_the_reply_says_why_a_look_up_failed():
    manager = ConversationManager(Desk().planner({"program": "say(get_order('W9').status)"}))
    assert manager.converse("where is W9?", "s").reply == "There is no order W9."
