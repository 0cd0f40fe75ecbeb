"""Finding runs, and mending them, in a browser."""

import asyncio
import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from argi_actions import ActionContext, action
from argi_actions.execution import Cap
from argi_actions.storage import MemoryStore
from tests.studio.desk import REFUND, plan, step
from tests.studio.using import button, expect_accessible, expect_status, go_to, node, poll

PHONE = {"width": 390, "height": 800}


def rows(page):
    return page.locator(".run-list > li")


def test_a_run_is_found_by_words_filters_pages_and_its_short_id(site, visit, page):
    desk = site()
    lamp = desk.start(step("notify", text="Your lamp is late"), request="tell Ann about her order")
    for number in range(52):
        desk.start(step("echo", value=number), request=f"repeat {number}", owner="bob")
    visit(desk, user="boss")
    go_to(page, "Runs")
    expect(page.get_by_role("heading", name="Runs")).to_be_focused()
    expect(rows(page)).to_have_count(50)
    page.get_by_role("link", name="Older").click()
    page.reload()
    expect(rows(page)).to_contain_text(["repeat 1", "repeat 0", "tell Ann about her order"])
    expect(rows(page).last).to_contain_text("notify Your lamp is late")
    expect_accessible(page)
    page.get_by_role("link", name="Newer").click()
    expect(rows(page)).to_have_count(50)

    (search := page.get_by_label("Search the runs")).press_sequentially("LAMP ann")
    expect(rows(page)).to_have_count(1)
    button(page, "Succeeded").click()
    rows(page).click()
    expect_status(page, "Succeeded")
    page.go_back()
    page.reload()
    expect(search).to_have_value("LAMP ann")
    expect(button(page, "Succeeded")).to_have_attribute("aria-pressed", "true")
    expect(rows(page)).to_have_count(1)
    page.get_by_label("Action", exact=True).select_option("echo")
    page.get_by_role("link", name="Show all runs").click()
    page.get_by_label("Period").select_option("Last hour")
    page.get_by_label("Owner").fill("ann")
    expect(rows(page)).to_have_count(1)
    search.fill("?!")
    expect(page.locator(".notice")).to_contain_text("1 to 20 words")
    page.logged[:] = [line for line in page.logged if "422" not in line]

    search.fill(lamp.run_id[:8])
    search.press("Enter")
    expect(page).to_have_url(re.compile(f"#/runs/{lamp.run_id}$"))
    page.goto("about:blank")
    visit(desk, f"#/runs/{lamp.run_id[:8]}")
    expect(page).to_have_url(re.compile(f"#/runs/{lamp.run_id}$"))
    expect_status(page, "Succeeded")


def test_a_search_and_a_short_id_reach_only_the_users_own_runs(site):
    desk = site()
    run = desk.start(REFUND, request="refund the lamp", run_id="3f2a9c1e-5b7d-4e08-9a61-c4d2e8f01b37")
    short, bob = run.run_id[:8], desk.client("bob")
    for query in ("text=lamp", "owner=ann", f"id={short}", f"id={run.run_id}", f"text={short}"):
        assert [len(each.get(f"runs?{query}").json()["runs"]) for each in (desk.ann, bob)] == [1, 0]
    for path in (f"runs/{short}", f"runs/{run.run_id}/choices/{run.approvals[0].id}"):
        assert [each.get(path).status_code for each in (desk.ann, bob)] == [200, 404]
    assert desk.ann.post(f"runs/{short}/cancel", json={}).status_code == 404
    assert [desk.ann.get(f"runs?since={time}").status_code for time in ("soon", "2020-01-01")] == [422, 422]
    assert desk.ann.get("runs?until=2020-01-01T00:00Z").json()["runs"] == []


def test_a_hidden_argument_is_not_given_away_by_a_search_a_total_or_the_history(site):
    @action(read_only=True, show_result=False)
    def salary() -> int:
        """Look up a salary."""
        return 731905264

    @action(approval=True)
    def pay(amount: int) -> None:
        """Pay."""

    desk = site(actions=[salary, pay], executor_options={"ask_upfront": True})
    each = step("pay", amount={"from_step": "s1"}) | {"for_each": [1, 2]}
    run = desk.start(step("salary"), each, request="pay the staff")
    own, reviewed = (user.get(f"runs/{run.run_id}") for user in (desk.ann, desk.client("boss")))
    assert [each.json()["batches"][0]["totals"] for each in (own, reviewed)] == [
        {},
        {"pay.amount": "1463810528"},
    ]
    assert own.json()["history"] and "731905264" not in own.text
    assert desk.ann.get("runs?text=731905264&limit=1").json() == {"runs": [], "next": None}
    assert desk.ann.get("runs?text=staff").json()["runs"]
    assert desk.client("boss").get("runs?text=731905264").json()["runs"]


def test_an_owner_who_goes_by_another_name_cannot_approve_their_own_run(site):
    @action(approval=True, timeout=0.01)
    async def send() -> None:
        """Send money, and never hear back."""
        await asyncio.Event().wait()

    desk = site(actions=[send], executor_options={"self_approval": False})
    run, own = desk.start(step("send")), desk.client("ann-in-full")
    path, approval = f"runs/{run.run_id}", run.approvals[0].id
    answers = [
        own.post(f"{path}/approve", json={"approval_id": approval}),
        own.post(f"{path}/approve_all", json={"approval_ids": [approval]}),
    ]
    assert desk.executor.approve(run.run_id, approval, by="cy").status == "IN_DOUBT"
    answers.append(own.post(f"{path}/resolve", json={"step_id": "s1", "outcome": "retry"}))
    assert all("'Ann Smith' asked for this run" in each.json()["error"] for each in answers)
    assert (
        own.post(f"{path}/resolve", json={"step_id": "s1", "outcome": "failed"}).json()["status"] == "FAILED"
    )


def test_a_run_shows_its_history_and_leads_to_its_conversation(site, visit, page):
    desk = site(plan(REFUND))
    run = desk.run("refund order 7, it was late")
    desk.executor.approve(run["run_id"], run["approvals"][0]["id"], by="cy", args={"order_id": 8})
    assert desk.client("boss").get(f"runs/{run['run_id']}").json()["session_id"] is None
    visit(desk, f"#/runs/{run['run_id']}")
    told = ["Requested by ann", "Approval asked", "Approved by cy", "Started", "Succeeded"]
    expect(page.locator(".timeline li")).to_contain_text(told)
    expect_accessible(page)
    page.get_by_role("link", name="Open the conversation").click()
    expect(page.locator(".message.user")).to_have_text(["refund order 7, it was late"])


def test_a_stalled_run_is_counted_resumed_and_resolved_with_a_reference_made_of_digits(site, visit, page):
    @action
    def book() -> str:
        """Book a courier, and be interrupted."""
        raise KeyboardInterrupt

    desk = site(actions=[book])
    with pytest.raises(KeyboardInterrupt):
        desk.start(step("book"), step("notify", text={"from_step": "s1"}))
    desk.start(step("echo", value=1))
    visit(desk, "#/runs")
    expect(page.locator(".places .count.bad")).to_have_text("1")
    button(page, "Stalled 1").click()
    expect(rows(page)).to_have_count(1)
    rows(page).click()
    expect(node(page, "s1").locator(".badge")).to_have_text("Stalled")
    button(page, "Resume").click()
    expect_status(page, "In doubt")
    expect(page.locator(".places .count.bad")).to_have_text("1")
    page.get_by_label("It happened").check()
    page.get_by_label("Its result").fill("48213")
    expect_accessible(page)
    button(page, "Resolve").click()
    expect_status(page, "Succeeded")
    expect(page.locator(".places .count")).to_have_count(0)
    assert desk.desk.done == [("told", "48213")]


def test_a_run_in_doubt_shows_that_it_was_retried_and_cancelled(site, visit, page):
    run = (desk := site()).start(step("wire"), step("notify", text="sent"))
    visit(desk, f"#/runs/{run.run_id}")
    page.get_by_label("Run it again").check()
    button(page, "Resolve").click()
    expect(node(page, "s1").locator(".decided")).to_have_text("Retried by ann")
    expect_status(page, "In doubt")
    button(page, "Cancel run").click()
    button(page, "Cancel the run").click()
    expect(page.locator(".notes")).to_contain_text("no further step starts")
    expect(button(page, "Cancel run")).to_have_count(0)
    page.get_by_label("Run it again").check()
    button(page, "Resolve").click()
    expect(page.get_by_role("alert")).to_contain_text("That was refused. The run has stopped")
    page.get_by_label("It did not happen").check()
    button(page, "Resolve").click()
    expect(node(page, "s1").locator(".decided")).to_have_text("Resolved by ann")


def beaten_to_it(page, command, rival):
    """`rival()` gets to the server just before the page's command does."""
    page.route(f"**/{command}", lambda route: (rival(), route.continue_()), times=1)


def test_a_discard_a_cancel_and_an_answer_that_come_too_late_say_so(site, visit, page):
    desk = site(plan(step("notify", text="hi")))
    ready, toast = desk.say(), page.locator(".toast")
    visit(desk, "#/chat/c1")
    beaten_to_it(page, "cancel", lambda: desk.ann.post("sessions/c1/execute", json={"plan_id": ready["id"]}))
    button(page, "Discard").click()
    expect(toast).to_have_text("It was too late to stop it. The run succeeded.")
    page.reload()

    run = desk.start(REFUND)
    visit(desk, f"#/runs/{run.run_id}")
    approval = {"approval_id": run.approvals[0].id}
    beaten_to_it(page, "cancel", lambda: desk.ann.post(f"runs/{run.run_id}/approve", json=approval))
    button(page, "Cancel run").click()
    button(page, "Cancel the run").click()
    expect(toast).to_have_text("It was too late to stop it. The run succeeded.")

    run = desk.start(step("wire"))
    visit(desk, f"#/runs/{run.run_id}")
    found = {"step_id": "s1", "outcome": "succeeded"}
    beaten_to_it(page, "resolve", lambda: desk.ann.post(f"runs/{run.run_id}/resolve", json=found))
    page.get_by_label("Run it again").check()
    button(page, "Resolve").click()
    expect(toast).to_contain_text("s1 had already been resolved, so your answer was not recorded")
    assert "409" in page.logged.pop()


def test_an_idle_page_does_not_list_the_conversations_again(site, visit, page):
    visit(desk := site(plan(REFUND)), "#/runs")
    expect(page.get_by_text("No runs yet")).to_be_visible()
    listings = []
    page.on("request", lambda request: request.url.endswith("api/sessions") and listings.append(request))
    desk.run("refund order 7")
    expect(rows(page)).to_have_count(1)
    assert listings == []
    poll(page)
    expect(page.get_by_role("navigation", name="Conversations")).to_contain_text("refund order 7")


def test_a_remedy_is_a_button_and_no_python_call(site, visit, page):
    @action(name="send")
    def before(to: str) -> None:
        """Send money."""

    @action(name="send")
    def after(to: str, memo: str) -> None:
        """Send money."""
        sent.append((to, memo))

    store, sent = MemoryStore(), []
    run = site(actions=[before], store=store).start(REFUND, step("send", to="Bo"))
    visit(site(actions=[after], store=store), f"#/runs/{run.run_id}")
    button(page, "Approve").click()
    expect(node(page, "s1").get_by_role("alert")).to_contain_text("Choose “Ask again”")
    expect(page.locator("body")).not_to_contain_text("reapprove")
    page.get_by_label("memo").fill("rent")
    button(page.locator(".run-record"), "Ask again").click()
    expect(page.get_by_label("memo")).to_have_count(0)
    button(page, "Approve").click()
    expect_status(page, "Succeeded")
    assert sent == [("Bo", "rent")]


def test_caps_and_scheduled_runs_have_their_place(site, visit, page):
    desk = site(
        executor_options={"caps": [Cap("notify", 1, per="day", over="lead"), Cap("notify", 5, per="day")]}
    )
    told = step("notify", text="hi")
    desk.start(told)
    desk.start(told)
    desk.start(told, not_before=datetime.now(UTC) + timedelta(hours=3, minutes=30))
    visit(desk, "#/runs?status=Scheduled")
    expect(rows(page)).to_contain_text(["Starts in 3 hours"])
    button(page, "Needs attention").click()
    expect(rows(page)).to_have_text([re.compile("Waits for lead")])
    go_to(page, "Approvals")
    expect(page.locator(".request")).to_contain_text("Cap on notify: Past 1 a day, lead must approve.")
    go_to(page, "Actions")
    expect(page.locator(".caps")).to_contain_text("2 of 5 used")
    assert desk.client("bob").get("caps").json()["caps"][0]["used"] == "0"
    expect_accessible(page)


def test_nothing_says_that_the_server_is_away_once_it_is_back(site, visit, page):
    (desk := site()).start(REFUND)
    page.route("**/api/**", lambda route: route.abort())
    visit(desk, "#/approvals")
    expect(page.get_by_text("The studio could not start")).to_be_visible()
    page.unroute("**/api/**")
    box = button(page, "Approve").bounding_box()
    page.route("**/api/**", lambda route: route.abort())
    button(page, "Approve").click()
    expect(page.get_by_text("cannot be reached")).to_have_count(2)
    assert button(page, "Approve").bounding_box() == box
    page.unroute("**/api/**")
    poll(page)
    expect(page.get_by_text("cannot be reached")).to_have_count(0)
    expect(page.locator(".request")).to_contain_text("The server is back")
    page.logged[:] = [line for line in page.logged if "ERR_FAILED" not in line]


def test_on_a_phone_a_cut_table_says_so_and_nothing_is_squeezed(site, visit, page):
    lines = [
        [f"Northern Traders {n}", "A long remark about this customer " * 2, "Desk lamp", n] for n in range(40)
    ]
    table = {"columns": ["customer", "remark", "product", "sold"], "rows": lines, "row_count": 1200}
    desk = site()
    run = desk.start(
        step("echo", value=table), REFUND, run_id="a-long-id-that-the-app-chose-for-this-run-4711"
    )
    page.set_viewport_size(PHONE)
    visit(desk, f"#/runs/{run.run_id}")
    expect(page.locator(".cut")).to_have_text("This result holds only the first 40 of 1,200 rows.")
    assert page.locator("td").nth(1).bounding_box()["width"] > 150
    assert page.locator("td").first.evaluate("cell => cell.scrollWidth <= cell.clientWidth")
    title, badge = (page.locator(f".panel-title {each}") for each in ("h1", ".badge"))
    assert title.evaluate("title => title.scrollWidth <= title.clientWidth")
    one, other = title.bounding_box(), badge.bounding_box()
    assert one["x"] + one["width"] <= other["x"] or one["y"] + one["height"] <= other["y"]


def test_the_sidebar_reaches_every_conversation(site, visit, page):
    desk = site(*[plan(step("echo", value=1))] * 32)
    for number in range(32):
        desk.manager.converse(f"topic {number}", f"c{number}", context=ActionContext(owner="ann"))
    visit(desk)
    button(page, "Show older conversations").click()
    page.get_by_role("link", name="topic 0", exact=True).click()
    expect(page.locator(".message.user")).to_have_text(["topic 0"])
    expect(page.get_by_label("Message", exact=True)).to_be_focused()
    page.get_by_label("Search the conversations").fill("topic 17")
    expect(page.locator(".conversations li")).to_have_text(["topic 17"])

    page.set_viewport_size(PHONE)
    page.reload()
    picker = page.get_by_role("combobox", name="Conversation")
    picker.select_option(label="List older conversations…")
    expect(picker.locator("option:checked")).to_have_text("topic 0")
    picker.select_option(label="topic 1")
    expect(page.locator(".message.user")).to_have_text(["topic 1"])
