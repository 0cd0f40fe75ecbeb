"""The page in a browser, on a scripted model."""

import datetime

from playwright.sync_api import expect

from argi_actions import action
from tests.studio.desk import LATE_ORDERS, REFUND, plan, step
from tests.studio.using import button, expect_status, go_to, node, say

PIXEL = '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>'


def test_the_graph_shows_flow_and_sources_and_can_be_edited(site, visit, page):
    visit(desk := site(LATE_ORDERS))
    say(page, "refund Ann's late orders")
    expect(node(page, "s1").locator(".source")).to_have_text(["you said", "inferred"])
    expect(node(page, "s2").locator(".tag")).to_have_text(["writes", "needs approval"])
    assert page.locator(".edges path").get_attribute("d").count("M") == 3

    button(page, "Edit s2").click()
    page.get_by_label("reason").fill("Broken")
    expect(button(page, "Run")).to_be_disabled()
    button(page, "Save").click()
    expect(node(page, "s2").locator("dd.code")).to_have_text(["s1", "item.id", '"Broken"'])
    button(page, "Drop s3").click()
    expect(page.locator(".node")).to_have_count(2)
    button(page, "Trace").click()
    expect(page.locator(".prompt").last).to_contain_text("refund Ann's late orders")
    button(page, "Graph").click()

    button(page, "Drop s1").click()
    expect(page.get_by_role("dialog")).to_contain_text("s2 uses its result")
    button(page, "Drop them").click()
    expect(page.get_by_role("log")).to_contain_text("dropped that")
    assert (desk.desk.done, len(desk.model.requests)) == ([], 1)


def test_a_form_is_made_from_schemas_and_outlasts_a_reload(site, visit, page):
    visit(desk := site(plan(step("ship"))))
    say(page, "ship it")
    for label, text in {
        "street": "1 High St",
        "zip": "02134",
        "On which day?": "2031-02-03",
        "Item 1": "4",
    }.items():
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_label("fast").check()
    page.get_by_label("No", exact=True).check()
    button(page, "Add an item").click()
    page.get_by_label("Item 2", exact=True).fill("9")
    page.get_by_label("Message", exact=True).fill("half a thought")
    page.reload()
    expect(page.get_by_label("Message", exact=True)).to_have_value("half a thought")
    button(page, "Continue").click()
    button(page, "Run").click()
    expect_status(page, "Succeeded")
    address = {"street": "1 High St", "zip": "02134"}
    assert desk.desk.done == [("shipped", address, datetime.date(2031, 2, 3), "fast", False, [4, 9])]


def test_steps_change_live_and_a_doubt_is_resolved(site, visit, page):
    visit(desk := site(plan(step("reindex"), step("wire"), step("notify", text="done"))))
    say(page, "go")
    button(page, "Run").click()
    expect(node(page, "s1")).to_contain_text("Reading orders")
    page.reload()
    expect(node(page, "s1")).to_contain_text("Reading orders")
    desk.desk.gate.set()
    expect_status(page, "In doubt")
    page.get_by_label("It happened").check()
    button(page, "Resolve").click()
    expect_status(page, "Succeeded")
    assert desk.desk.done == ["reindexed", ("told", "done")]


def test_a_plan_set_aside_is_taken_up_and_a_partial_undo_is_explained(site, visit, page):
    first, other = plan(step("notify", text="sorry"), REFUND), plan(step("echo", value=1))
    visit(desk := site(first, other | {"revises": False}))
    say(page, "say sorry and refund order 7")
    expect_status(page, "Ready")
    say(page, "echo 1")
    page.locator(".plan-card", has_text="Set aside").click()
    for name in ("Take it up", "Run", "Approve", "Undo"):
        button(page, name).click()
    expect(page.get_by_role("dialog")).to_contain_text("no undo, and stay done: notify.")
    button(page, "Undo the run").click()
    expect(page.locator(".notes")).to_contain_text("These writes were not undone: s1.")
    assert desk.desk.done[-1] == ("took back", 7)


def test_a_message_sent_straight_after_a_reply_is_delivered(site, visit, page):
    page.add_init_script("""
        const send = fetch, pause = () => new Promise((go) => setTimeout(go, 500));
        window.fetch = (url, options) => pause().then(() => send(url, options));
    """)
    visit(site(plan(step("echo", value=1)), plan(step("echo", value=2)) | {"revises": False}))
    say(page, "echo 1")
    expect_status(page, "Ready")
    say(page, "echo 2")
    expect(page.locator(".plan-card")).to_have_count(2)


def test_a_long_for_each_is_folded_but_for_the_item_that_waits(site, visit, page):
    @action(approval=lambda number: number == 25)
    def call(number: int) -> None:
        """Call a number."""

    each = step("call", number={"from_item": ""}) | {"for_each": list(range(30))}
    desk = site(plan(each), actions=[call])
    visit(desk, f"#/runs/{desk.run()['run_id']}")
    expect(page.locator(".item-args")).to_have_text([*map(str, range(12)), "25"])
    button(page, "Approve").click()
    button(page, "Show 18 more rows").click()
    expect(page.locator(".item-head .badge")).to_have_text(["Succeeded"] * 30)


def test_a_queued_run_is_resumed(site, visit, page):
    desk = site(plan(REFUND))
    run = desk.run()
    desk.manager.executor.approve(run["run_id"], run["approvals"][0]["id"], by="cy", resume=False)
    visit(desk, f"#/runs/{run['run_id']}")
    button(page, "Resume").click()
    expect_status(page, "Succeeded")


def test_by_keyboard_alone(site, visit, page):
    visit(desk := site(plan(step("refund", reason="late"))))
    keys, message = page.keyboard, page.get_by_label("Message", exact=True)
    expect(message).to_be_focused()
    keys.type("refund it, it is late\n")
    expect_status(page, "Needs an answer")
    for _ in ("Attach", "Continue", "the field"):
        keys.press("Shift+Tab")
    keys.type("7\n")
    expect(button(page, "Run")).to_be_enabled()
    expect(message).to_be_focused()
    keys.press("Control+Enter")
    expect_status(page, "Awaiting approval")
    expect(message).to_be_focused()
    keys.press("Enter")
    for _ in ("Send", "Graph", "Trace", "Cancel run", "Approve"):
        keys.press("Tab")
    expect(button(page, "Approve")).to_be_focused()
    expect(button(page, "Approve")).to_be_enabled()
    assert desk.desk.done == []
    keys.press("Enter")
    expect_status(page, "Succeeded")
    expect(message).to_be_focused()


def test_pictures_tables_and_text_on_a_phone(site, visit, page, tmp_path):
    @action
    def draw() -> dict:
        """Draw."""
        (tmp_path / "dot.svg").write_text(PIXEL)
        return {"path": str(tmp_path / "dot.svg")}

    table = {"columns": ["<i>a</i>", "constructor"], "rows": [[f"<u>{n}</u>" * 30, n] for n in range(40)]}
    reply = plan(step("draw"), step("echo", value=table)) | {"message": "<script>alert(1)</script>"}
    page.set_viewport_size({"width": 360, "height": 700})
    visit(site(reply, actions=[draw], studio={"files": tmp_path}))
    say(page, "<i>draw</i>")
    expect(page.get_by_role("log")).to_contain_text("<script>alert(1)</script>")
    page.locator(".plan-card").click()
    button(page, "Run").click()
    expect(page.get_by_alt_text("dot.svg")).to_have_js_property("naturalWidth", 7)
    button(page, "Show 28 more rows").click()
    expect(page.locator("tbody tr")).to_have_count(40)
    assert page.locator("main :is(i, u, script)").count() == 0
    assert page.locator(".canvas").evaluate("canvas => canvas.scrollWidth") <= 360


def test_the_theme_follows_the_system_and_a_switch_outlasts_a_reload(site, visit, page):
    visit(site())
    body = page.locator("body")
    light = body.evaluate("body => getComputedStyle(body).backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(body).not_to_have_css("background-color", light)
    button(page, "Switch between light and dark").click()
    page.reload()
    expect(body).to_have_css("background-color", light)


def test_a_message_outlasts_a_lost_connection_and_is_taken_once(site, visit, page):
    def lose_the_reply(route):
        route.fetch()
        route.abort()

    visit(desk := site(plan(REFUND)))
    page.route("**/messages", lose_the_reply, times=1)
    say(page, "refund order 7")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.reload()
    expect_status(page, "Ready")
    expect(page.locator(".message.user")).to_have_text(["refund order 7"])
    assert len(desk.model.requests) == 1
    assert all("ERR_FAILED" in line for line in page.logged)
    page.logged.clear()


def test_a_failed_plan_shows_its_cause_and_the_catalog_is_searched(site, visit, page):
    visit(site(plan(step("teleport"))))
    say(page, "beam me up")
    expect_status(page, "Cannot run")
    expect(page.locator(".node")).to_contain_text('"teleport" is not an action')
    button(page, "Delete this conversation").click()
    button(page, "Delete").click()
    expect(page.get_by_text("What would you like to do?")).to_be_visible()
    go_to(page, "Actions")
    page.get_by_label("Search the actions").fill("parcels")
    expect(page.locator(".action h2")).to_have_text(["ship"])


def test_a_suggested_answer_fills_its_form(site, visit, page):
    @action
    def label(text: str): ...

    visit(site(plan(step("label", text="Fragile")), actions=[label], planner_options={"ask_inferred": True}))
    say(page, "put something on the box")
    expect(page.get_by_label("What should I use for text?")).to_have_value("Fragile")
    button(page, "Continue").click()
    expect(node(page, "s1").locator("dd.code")).to_have_text(['"Fragile"'])
