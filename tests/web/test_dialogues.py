"""Whole dialogues, with each protocol's npm client against a real server."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi import FastAPI

from argi_actions import Verdict
from argi_actions.conversation import ConversationManager
from argi_actions.execution import Cap
from argi_actions.scenarios import shopping
from argi_actions.storage import open_store
from argi_actions.web import AgUi, VercelChat
from tests.services import eventually
from tests.temporal import deployments
from tests.web.shop import PNG, step, who

REFUND = step("refund", order=7, amount=40)
NOT_OPEN, DECIDED = "That is not open in this conversation", "already decided, so nothing ran again"


def ready(site, chat, *steps, text="do it for order 7, 40"):
    site.will_plan(*steps)
    view = chat.say(text)
    assert view.kinds == ["confirm"], view
    return view


def with_ids(body, old, new):
    text = json.dumps(body)
    assert old in text
    return json.loads(text.replace(old, new))


def test_a_request_is_asked_about_confirmed_approved_and_run_once(site, chat):
    site.will_plan(step("refund", order=7), step("note", text="refunded"))
    asked = chat.say("refund order 7 and note refunded")
    assert (asked.said, asked.kinds, asked.open[0]["schema"]["required"]) == (
        "How much?",
        ["question"],
        ["amount"],
    )

    answered = chat.answer({"amount": 40})
    assert answered.kinds == ["confirm"] and "amount 40" in answered.said
    assert answered.open[0]["plan"] == answered.latest("plan")
    assert [s["args"] for s in answered.latest("plan")["steps"]] == [REFUND["args"], {"text": "refunded"}]

    confirmed = chat.decide(True)
    assert (confirmed.kinds, confirmed.open[0]["quote"], site.shop.done) == (["approval"], {"fee": 1}, [])
    assert confirmed.calls == [REFUND]

    approved = chat.decide(True)
    assert approved.calls == [
        REFUND | {"result": {"refunded": 40}},
        step("note", text="refunded") | {"result": "Noted"},
    ]
    assert (approved.open, approved.error, approved.latest("run")["status"]) == ([], None, "SUCCEEDED")
    assert approved.said.startswith("The run succeeded.")

    for earlier in (asked, answered, confirmed, approved):
        assert "The run succeeded." in chat.post(earlier.sent[0])
    assert DECIDED in chat.post(approved.sent[0])
    again = chat.regenerate()
    assert (again.open, again.calls) == ([], approved.calls)
    assert site.shop.done == [("refund", 7, 40), ("note", "refunded")]
    assert len(site.model.requests) == 1
    assert site.manager.executor.get(approved.latest("run")["id"]).decisions[0].by == "ann"


def test_a_question_can_be_answered_in_words_or_wrongly_first(site, chat):
    site.will_plan(step("refund", order=7))
    chat.say("refund order 7")
    misnamed = chat.answer({"amont": 40})
    assert "amont" in misnamed.said and misnamed.kinds == ["question"]
    assert chat.answer({"amount": "lots"}).kinds == ["question"]
    assert chat.say("40").open[0]["plan"]["steps"][0]["args"] == REFUND["args"]


def test_words_never_confirm_and_the_plan_is_offered_again(site, chat):
    ready(site, chat, step("note", text="hi"))
    site.model.replies.append({"steps": [], "message": "Press the button."})
    typed = chat.say("yes, run it")
    assert (typed.kinds, site.shop.done) == (["confirm"], [])
    chat.post(typed.sent[0])
    assert chat.decide(True).calls[0]["result"] == "Noted"


def test_a_declined_plan_is_dropped_for_good(site, chat):
    ready(site, chat, step("note", text="hi"))
    declined = chat.decide(False)
    assert (declined.said, declined.open) == ("All right, I've dropped that.", [])
    assert NOT_OPEN in chat.post(with_ids(declined.sent[0], '"approved": false', '"approved": true'))
    assert chat.regenerate().open == site.shop.done == []


def test_a_rejection_is_final(site, chat):
    ready(site, chat, REFUND)
    chat.decide(True)
    rejected = chat.decide(False, reason="too much")
    assert "rejected by ann: too much" in rejected.said and "rejected" in rejected.calls[0]["error"]
    assert DECIDED in chat.post(with_ids(rejected.sent[0], '"approved": false', '"approved": true'))
    assert rejected.open == site.shop.done == []


@pytest.mark.parametrize("second", [True, False])
def test_calls_that_are_shown_together_are_decided_together(site, chat, second):
    site.start(executor={"ask_upfront": True})
    each = step("refund", order={"from_item": ""}, amount=40) | {"for_each": [7, 8]}
    ready(site, chat, each)
    assert chat.decide(True).kinds == ["approval", "approval"]
    assert chat.decide(True, second).open == []
    assert site.shop.done == ([("refund", 7, 40), ("refund", 8, 40)] if second else [])


def test_a_decision_is_only_for_the_plan_that_was_shown(site, chat):
    first = ready(site, chat, step("note", text="five")).latest("plan")["id"]
    second = ready(site, chat, REFUND).latest("plan")["id"]
    confirmation = chat.decide(True).sent[0]
    for other in (first, "0" * 24):
        assert NOT_OPEN in chat.post(with_ids(confirmation, second, other))
    assert site.shop.done == []


def test_a_changed_quote_is_asked_again_and_the_old_approval_does_not_count(site, chat):
    ready(site, chat, REFUND)
    chat.decide(True)
    site.shop.fee = 9
    asked_again = chat.decide(True)
    assert [each["quote"] for each in asked_again.open] == [{"fee": 9}]
    chat.post(asked_again.sent[0])
    assert site.shop.done == []
    assert chat.decide(True).calls == [REFUND | {"result": {"refunded": 40}}]


def approval_of(site, confirmation):
    """The request that would approve the run, made by hand from the one that confirmed it."""
    (approval,) = site.manager.executor.get(run_id := confirmation.latest("run")["id"]).approvals
    return with_ids(confirmation.sent[0], f"confirm:{run_id}", f"approval:{run_id}:{approval.id}"), approval


@pytest.mark.parametrize("rule", [{}, {"can_approve": lambda approval, by: by == "maya"}])
def test_an_approval_needs_its_role_and_the_chat_learns_the_outcome(site, chat, rule):
    site.start(executor=rule)
    ready(site, chat, step("write_off", order=7))
    waiting = chat.decide(True)
    assert waiting.open == [] and "manager must approve" in waiting.said
    assert waiting.latest("run")["approvals"] == [{"step": "s1", "role": "manager"}]
    body, approval = approval_of(site, waiting)
    assert re.search("the role '?manager", chat.post(body)) and site.shop.done == []

    site.manager.approve(approval.run_id, approval.id, by="maya")
    assert chat.catch_up().calls == [step("write_off", order=7) | {"result": "Written off"}]


def test_someone_with_the_role_approves_in_the_chat(site, window):
    ready(site, chat := window("maya"), step("write_off", order=7))
    assert chat.decide(True).open[0]["role"] == "manager"
    assert chat.decide(True).calls[0]["result"] == "Written off"


@pytest.mark.parametrize("owner", ["ann", "user-17", ""])
def test_without_self_approval_a_user_cannot_approve_whatever_their_owner_id(site, window, owner):
    site.start(executor={"self_approval": False})
    ready(site, chat := window(owner=owner), REFUND)
    waiting = chat.decide(True)
    body, _ = approval_of(site, waiting)
    assert "Someone else must" in chat.post(body)
    assert waiting.open == site.shop.done == []


def test_a_typed_correction_withdraws_the_approval(site, chat):
    ready(site, chat, REFUND)
    body, _ = approval_of(site, chat.decide(True))
    site.model.replies.append({"revises": True, "steps": [step("refund", order=7, amount=4)]})
    corrected = chat.say("no, only 4")
    assert "approval is cancelled" in corrected.said and corrected.kinds == ["confirm"]
    chat.post(body)
    chat.post(corrected.sent[0])
    assert chat.decide(True).kinds == ["approval"]
    chat.decide(True)
    assert site.shop.done == [("refund", 7, 4)]


def test_a_call_that_needs_two_people_waits_for_the_second(site, chat):
    site.start(executor={"can_approve": lambda *_: True, "policy": lambda *_: Verdict.ask("finance")})
    ready(site, chat, step("write_off", order=7))
    assert chat.decide(True).kinds == ["approval"]
    waiting = chat.decide(True)
    assert (waiting.open, waiting.latest("run")["status"], site.shop.done) == ([], "AWAITING_APPROVAL", [])


def test_an_approval_that_was_rejected_elsewhere_runs_nothing(site, chat):
    ready(site, chat, REFUND)
    _, approval = approval_of(site, chat.decide(True))
    site.manager.reject(approval.run_id, approval.id, by="maya")
    late = chat.decide(True)
    assert DECIDED in late.said and "rejected by maya" in late.calls[0]["error"]
    assert late.open == site.shop.done == []


def test_nobody_reaches_another_thread(site, chat, window):
    ready(site, chat, REFUND)
    confirmed = chat.decide(True)
    body, approval = approval_of(site, confirmed)
    for stranger in (window("bob"), window("maya"), window("ann", tenant="other")):
        assert stranger.catch_up().texts == []
        for request in (confirmed.sent[0], body):
            assert NOT_OPEN in (stream := stranger.post(request)) and "refund" not in stream
    assert NOT_OPEN in chat.post(with_ids(body, '"t1"', '"t2"'))
    assert NOT_OPEN in chat.post(with_ids(body, f":{approval.id}", ":made-up"))
    assert site.shop.done == []
    chat.post(body)
    assert site.shop.done == [("refund", 7, 40)]


def test_a_dropped_connection_leaves_the_run_going(site, chat):
    ready(site, chat, step("reindex"), step("note", text="after"))
    dropped = chat.decide(True, drop_at="Reading orders")
    assert dropped.error == "network error" and dropped.calls == [step("reindex")]
    assert dropped.latest("progress").items() >= {"message": "Reading orders", "done": 2, "total": 5}.items()
    site.shop.gate.set()
    eventually(lambda: ("note", "after") in site.shop.done)
    assert [call["result"] for call in chat.catch_up().calls] == ["Reindexed", "Noted"]
    assert site.shop.done == ["reindex", ("note", "after")]


@pytest.mark.parametrize("store_url", ["sqlite", "postgresql"], indirect=True)
def test_copies_of_a_request_run_once_across_two_managers_of_one_database(site, chat, store_url):
    with open_store(store_url) as one, open_store(store_url) as two:
        site.start(one)
        plan_id = ready(site, chat, step("note", text="first")).latest("plan")["id"]
        template = chat.decide(True).sent[0]
        body = with_ids(template, plan_id, ready(site, chat, step("reindex")).latest("plan")["id"])
        with ThreadPoolExecutor(6) as pool:
            copies = [pool.submit(chat.post, body) for _ in range(3)]
            eventually(lambda: "reindex" in site.shop.done)
            site.start(two)
            copies += [pool.submit(chat.post, body) for _ in range(3)]
            site.shop.gate.set()
            assert all("Reindexed" in copy.result() for copy in copies)
    assert site.shop.done == [("note", "first"), "reindex"]


def test_a_new_window_learns_what_is_open(site, chat, window):
    ready(site, chat, REFUND)
    reloaded, again = window(), window()
    assert reloaded.catch_up().kinds == ["confirm"]
    reloaded.decide(True)
    assert again.catch_up().kinds == ["approval"]
    assert again.decide(True).calls[0]["result"] == {"refunded": 40}


@pytest.mark.parametrize("protocol", ["agui"])
def test_a_new_window_gets_the_transcript_once_and_regenerating_plans_nothing(site, chat, window):
    card = "4111 1111 1111 1234"
    ready(site, chat, step("pay", card=card, amount=5), text=f"pay 5 with {card}")
    chat.decide(True)
    chat.decide(True)
    shown = ready(site, chat, step("note", text="paid"), text="note that it is paid").texts
    restored = (reloaded := window()).catch_up()
    assert (restored.texts, restored.kinds) == (shown, ["confirm"])
    assert restored.typed[0].startswith("pay 5 with ") and restored.typed[1:] == ["note that it is paid"]
    assert card not in str(restored)
    assert reloaded.catch_up().texts == reloaded.regenerate().texts == shown
    assert reloaded.decide(True).calls[0]["result"] == "Noted"
    assert (len(site.model.requests), site.shop.done) == (2, [("pay", card, 5), ("note", "paid")])


def test_a_failed_step_and_a_refused_plan_say_why(site, chat):
    site.start(executor={"caps": [Cap("refund.amount", 10)]})
    ready(site, chat, step("note", text="bad"))
    assert chat.decide(True).calls[0]["error"] == "The book is full."
    ready(site, chat, REFUND)
    assert "Refused, and nothing was run." in chat.decide(True).said
    assert site.shop.done == []


def test_sensitive_values_and_hidden_results_are_never_sent(site, chat):
    card = "4111 1111 1111 1234"
    steps = step("api_key"), step("pay", card=card, amount=5), step("note", text={"from_step": "s1"})
    site.model.replies.append({"steps": list(steps), "message": f"I will use {card}."})
    views = [chat.say(f"pay 5 with {card}"), chat.decide(True), chat.decide(True)]
    assert site.shop.done == [("pay", card, 5), ("note", "hunter2")]
    streams = [chat.post(view.sent[0]) for view in views]
    shown = str([(view.texts, view.open, view.calls, view.data) for view in views]) + "".join(streams)
    assert "Charging" in shown and "Charged" in shown
    assert card not in shown and "hunter2" not in shown


def test_an_approver_edits_a_call_and_a_mask_sent_back_changes_nothing(site, window, protocol):
    if protocol == "vercel":
        pytest.skip("The AI SDK's approvals carry no arguments.")
    ready(site, chat := window(), step("pay", card="4111 1111", amount=5))
    shown = chat.decide(True).calls[0]["args"]
    assert chat.decide(True, editedArgs={"amount": "x"}).kinds == ["approval"]
    assert chat.decide(True, editedArgs=shown | {"amount": 3}).calls[0]["args"]["amount"] == 3
    assert site.shop.done == [("pay", "4111 1111", 3)]


def test_the_users_tenant_locale_and_zone_reach_the_action_and_the_replies(site, window):
    site.start(confirm_reads=False)
    chat = window(tenant="acme", locale="de", zone="Europe/Berlin")
    site.will_plan(step("whoami"))
    assert chat.say("wer bin ich").calls[0]["result"] == ["ann", "acme", "de", "Europe/Berlin"]
    ready(site, chat, step("whoami"), step("note", text="hallo"))
    assert "nichts erneut" in chat.post(chat.decide(True).sent[0])


def test_the_model_words_the_outcome_once(site, chat):
    site.start(respond=True)
    ready(site, chat, step("note", text="hi"))
    site.model.replies.append("I wrote that down.")
    assert chat.decide(True).said == "I wrote that down."
    assert chat.regenerate().texts[-1] == "I wrote that down."
    assert len(site.model.requests) == 2


def test_an_attachment_reaches_the_model_once(site, chat):
    site.will_plan(step("note", text="receipt"))
    sent = chat.say("note this receipt", [(PNG, "image/png", "receipt.png")])
    assert sent.kinds == ["confirm"]
    chat.post(sent.sent[0])
    ((file,),) = [message.files for r in site.model.requests for message in r.messages if message.files]
    assert (file.data, file.media_type, file.name) == (PNG, "image/png", "receipt.png")
    assert "No other kind can be attached" in chat.say("and this", [(b"MZ", "image/png", "a.png")]).error


@pytest.mark.parametrize("path", ["mounted", "mounted/", "routed"])
def test_it_serves_under_fastapi_with_or_without_a_slash(site, window, protocol, path):
    endpoint = {"agui": AgUi, "vercel": VercelChat}[protocol](site.manager, authenticate=who)
    site.app = FastAPI()
    site.app.mount("/mounted", endpoint)
    site.app.add_route("/routed", endpoint)
    ready(site, chat := window(path=path), step("note", text="hi"))
    assert chat.decide(True).calls[0]["result"] == "Noted"


def test_the_embedded_model_serves_the_shop(site, chat, local, tmp_path):
    site.start(manager=shopping.create_app(f"sqlite:///{tmp_path}/argi.db").manager(local))
    assert chat.say("add some milk").kinds == ["question"]
    assert chat.say("3").kinds == ["confirm"]
    assert chat.decide(True).latest("run")["status"] == "SUCCEEDED"
    assert chat.say("check out").kinds == ["confirm"]
    assert chat.decide(True).kinds == ["approval"]
    added, paid = chat.decide(True).calls
    assert (added["args"]["quantity"], paid["action"]) == (3, "checkout") and paid["result"]


def test_a_dialogue_runs_on_temporal(site, chat, temporal_server):
    with deployments(temporal_server) as make:
        site.start(manager=ConversationManager(site.manager.planner, executor=make([site.shop])))
        ready(site, chat, REFUND)
        assert chat.decide(True).kinds == ["approval"]
        approved = chat.decide(True)
        assert approved.calls == [REFUND | {"result": {"refunded": 40}}]
        assert DECIDED in chat.post(approved.sent[0])
    assert site.shop.done == [("refund", 7, 40)]
