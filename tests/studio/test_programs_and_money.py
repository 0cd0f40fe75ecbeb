"""Programs, tenants, and the states that rules for money bring."""

import json
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from argi_actions import ActionContext, action
from argi_actions.execution import Cap
from argi_actions.storage import MemoryStore
from tests.conversation.test_programs import LISTING, WHICH_ANN, Office, mailing
from tests.studio.desk import REFUND, plan, step
from tests.studio.using import button, expect_status, node, say

LOOKING_UP = {"planner_options": {"lookups": True}}


def test_which_ann_is_chosen_by_label_and_the_trace_has_the_program(site, visit, page):
    visit(desk := site(WHICH_ANN, LISTING, actions=[office := Office()], **LOOKING_UP))
    say(page, "mail Ann hi")
    expect(page.locator(".pill")).to_contain_text(["Ann Lee", "Ann Roy"])
    page.reload()
    page.get_by_label("Ann Roy").check()
    button(page, "Continue").click()
    expect(node(page, "s1").locator(".value-label")).to_contain_text("Ann Roy")
    button(page, "Trace").click()
    expect(page.locator(".prompt").first).to_contain_text("one(find(")
    expect(page.locator(".lookup")).to_contain_text('find(name="Ann")')
    button(page, "Run").click()
    expect_status(page, "Succeeded")
    assert (office.sent, len(desk.model.requests)) == ([(1, "hi")], 1)

    say(page, "which Anns are there?")
    expect(page.get_by_role("log")).to_contain_text("Ann Lee, Ann Roy")
    page.get_by_role("link", name="This is an answer").click()
    expect_status(page, "Answered")


def test_the_inbox_asks_again_for_an_action_that_has_changed(site, visit, page):
    @action(name="send", approval=True)
    def before(to: str) -> None:
        """Send money."""

    @action(name="send", approval=True)
    def after(to: str, memo: str) -> None:
        """Send money."""
        sent.append((to, memo))

    store, sent = MemoryStore(), []
    site(plan(step("send", to="Bo")), actions=[before], store=store).run()
    visit(site(actions=[after], store=store), "#/approvals")
    expect(page.locator(".notice")).to_contain_text("This action has changed")
    expect(button(page, "Approve")).to_have_count(0)
    page.get_by_label("memo").fill("rent")
    button(page, "Ask again").click()
    button(page, "Approve").click()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    assert sent == [("Bo", "rent")]


def test_a_refused_plan_and_a_scheduled_run_are_shown(site, visit, page):
    told = step("notify", text="hi")
    desk = site(plan(told, told), plan(told), executor_options={"caps": [Cap("notify", 1)]})
    refused = desk.run()
    later = datetime.now(UTC) + timedelta(days=1)
    desk.manager.execute("c1", desk.say()["id"], not_before=later, context=ActionContext(owner="ann"))
    visit(desk, "#/chat/c1")
    expect(page.get_by_role("log")).to_contain_text(refused["error"])
    expect_status(page, "Scheduled")
    expect(button(page, "Resume")).to_have_count(0)
    button(page, "Cancel run").click()
    button(page, "Cancel the run").click()
    expect_status(page, "Cancelled")


def test_a_hidden_look_up_and_a_programs_state_do_not_reach_the_browser(site):
    waits = {"program": "key = token()\n" + mailing("Ann", "key")["program"]}
    desk = site(waits, actions=[Office()], **LOOKING_UP)
    asking = desk.say(client=(bob := desk.client("bob")))
    question = asking["steps"][0]["questions"][0]
    answer = {"plan_id": asking["id"], "values": {question["name"]: question["choices"][0]}}
    ready = bob.post("sessions/c1/answers", json=answer).json()["plan"]
    run = bob.post("sessions/c1/execute", json={"plan_id": ready["id"]}).json()
    sent = json.dumps([asking, ready, run, bob.get("sessions/c1").json(), bob.get("runs").json()])
    assert run["status"] == "SUCCEEDED" and "hunter2" not in sent and "token()" not in sent


def test_a_reviewer_stops_at_their_tenant(site):
    desk = site(
        plan(REFUND, step("refund", order_id=9, reason="late")), executor_options={"ask_upfront": True}
    )
    run = desk.run(client=desk.client("ann-of-acme"))
    path, ids = f"runs/{run['run_id']}", {"approval_ids": [each["id"] for each in run["approvals"]]}
    for outsider in map(desk.client, ["ann", "boss-of-globex"]):
        assert outsider.get("runs").json()["runs"] == outsider.get("sessions").json()["sessions"] == []
        answers = (
            outsider.get(path),
            outsider.get("sessions/c1"),
            outsider.post(f"{path}/approve_all", json=ids),
        )
        assert [each.status_code for each in answers] == [404] * 3
    assert desk.client("boss-of-acme").post(f"{path}/approve_all", json=ids).json()["status"] == "SUCCEEDED"
