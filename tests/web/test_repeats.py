"""Requests that come again or late, and clients that send their history in their own way."""

import json

import pytest
from starlette.testclient import TestClient

from argi_actions import ActionContext, Verdict
from argi_actions.chat import ModelError
from argi_actions.web import AgUi, User
from tests.web.shop import PNG, step
from tests.web.test_dialogues import DECIDED, REFUND, ready

ag_ui_only = pytest.mark.parametrize("protocol", ["agui"])


@pytest.fixture
def run(site):
    """An AG-UI client that keeps no replies. Gives the ids of the interrupts that a run ends with."""

    def send(text, respond_to=None, message_id="m1", approved=True):
        response = (
            {"status": "cancelled"} if approved is None else {"status": "resolved", "payload": approved}
        )
        body = {
            "threadId": "t1",
            "runId": "r1",
            "messages": [{"id": message_id, "role": "user", "content": text}],
            "resume": [{"interruptId": respond_to, **response}] if respond_to else [],
        }
        stream = TestClient(site.app).post("/agui/", json=body, headers={"x-user": "ann"}).text
        outcome = json.loads(stream.rpartition("data: ")[2])["outcome"]
        return [each["id"] for each in outcome.get("interrupts", [])]

    return send


def test_a_message_that_met_an_outage_is_planned_again_with_its_file(site, chat):
    site.model.replies.extend([ModelError("down"), ModelError("down")])
    assert "try again" in chat.say("note this", [(PNG, "image/png", "a.png")]).said
    assert "try again" in chat.regenerate().texts[-1]
    site.will_plan(step("note", text="this"))
    assert chat.regenerate().kinds == chat.regenerate().kinds == ["confirm"]
    assert len(site.model.requests) == 3 and site.model.requests[-1].messages[-1].files


def test_a_late_copy_of_a_failed_message_does_not_displace_the_open_plan(site, chat):
    site.model.replies.append(ModelError("down"))
    failed = chat.say("note one")
    ready(site, chat, step("note", text="two"))
    chat.post(failed.sent[0])
    assert len(site.model.requests) == 2 and chat.decide(True).calls[0]["args"] == {"text": "two"}


def test_a_late_copy_never_words_one_plan_above_the_button_of_another(site, chat):
    first = ready(site, chat, step("note", text="harmless"))
    ready(site, chat, REFUND)
    stream = chat.post(first.sent[0])
    assert "Ready to run: refund" in stream and "harmless" not in stream


def test_a_repeated_message_is_told_that_nothing_ran_again_however_old_it_is(site, chat):
    first = ready(site, chat, step("note", text="hi"))
    chat.decide(True)
    assert DECIDED in chat.post(first.sent[0])
    for number in range(20):
        site.model.replies.append({"steps": [], "message": "Hello."})
        site.manager.converse("hello", "t1", turn_id=str(number), context=ActionContext(owner="ann"))
    assert DECIDED in (stream := chat.post(first.sent[0])) and "turn_id" not in stream
    assert site.shop.done == [("note", "hi")]


def test_the_confirmation_warns_of_a_repeat_also_after_a_reload(site, chat, window):
    steps = step("note", text="paid"), step("note", text="bad")
    ready(site, chat, *steps)
    chat.decide(True)
    for view in (ready(site, chat, *steps), window().catch_up()):
        assert "This would repeat what has already run" in view.open[0]["message"]


def test_a_read_that_runs_unasked_still_brings_the_news(site, chat):
    site.start(confirm_reads=False)
    ready(site, chat, REFUND)
    chat.decide(True)
    site.will_plan(step("whoami"))
    said = chat.say("who am I").said
    assert "it still waits for approval" in said and "Ready to run" not in said


@ag_ui_only
def test_a_refused_file_does_not_block_the_open_confirmation(site, chat):
    ready(site, chat, step("note", text="hi"))
    assert "No other kind" in chat.say("and this", [(b"MZ", "image/png", "a.png")]).error
    confirmed = chat.decide(True)
    assert "No other kind" in confirmed.said and site.shop.done == [("note", "hi")]


def test_a_reconnect_may_double_the_slash(site, run):
    site.will_plan(REFUND)
    run("refund 40 of order 7")
    assert "Ready to run" in TestClient(site.app).get("/vercel//t1/stream", headers={"x-user": "ann"}).text


@ag_ui_only
def test_polling_adds_no_copies_of_a_reply(site, chat):
    ready(site, chat, step("write_off", order=7))
    assert chat.decide(True).texts == chat.catch_up().texts


@ag_ui_only
def test_an_edit_that_needs_a_role_is_not_the_users_to_approve(site, chat):
    def policy(tool, args, context):
        return Verdict.ask("manager") if args["amount"] > 100 else True

    site.start(executor={"policy": policy})
    ready(site, chat, REFUND)
    chat.decide(True)
    edited = chat.decide(True, editedArgs={"amount": 999})
    assert "manager" in edited.said and site.shop.done == []


@pytest.mark.parametrize("confirmed", [False, True])
def test_a_cancel_counts_when_the_request_is_still_the_closing_message(site, run, confirmed):
    site.will_plan(REFUND)
    (asked,) = run("refund 40 of order 7")
    if confirmed:
        (asked,) = run("refund 40 of order 7", asked)
    assert run("refund 40 of order 7", asked, approved=None) == []
    assert run("refund 40 of order 7", asked) == site.shop.done == []


def test_history_with_new_ids_is_not_planned_again(site, run):
    site.will_plan(step("note", text="hi"))
    (asked,) = run("note hi")
    assert run("note hi", asked, message_id="m2") == []
    assert (len(site.model.requests), site.shop.done) == (1, [("note", "hi")])


def test_a_new_message_may_come_with_a_decision(site, run):
    site.will_plan(step("note", text="hi"))
    site.will_plan(REFUND)
    (asked,) = run("note hi")
    assert len(run("refund 40 of order 7", asked, message_id="m2")) == 1
    assert site.shop.done == [("note", "hi")]


def test_a_late_decision_does_not_bring_back_what_was_erased(site, run):
    site.will_plan(REFUND)
    (asked,) = run("refund 40 of order 7")
    site.manager.erase("ann")
    assert run("refund 40 of order 7", asked) == site.shop.done == []
    assert not site.manager.erase("ann").removed


def test_a_user_with_no_owner_is_told_why_a_thread_is_closed_to_them(site, run):
    site.will_plan(REFUND)
    run("refund 40 of order 7")
    guests = TestClient(AgUi(site.manager, authenticate=lambda _: User("guest", owner=None)))
    response = guests.post("/", json={"threadId": "t1", "runId": "r1", "messages": []})
    assert response.status_code == 404 and "Sign in" in response.json()["error"]
