"""No control that acts may move under the pointer, or take a key that was meant for something else."""

import pytest
from playwright.sync_api import expect

from argi_actions import ActionContext
from tests.studio.desk import REFUND, plan, step
from tests.studio.using import button, expect_status, go_to, node, poll, say

GUARDED = "button:not([data-harmless], [aria-pressed], [aria-expanded])"
# Presses every guarded button in the instant that it appears, and notes any that is given the focus.
HASTY_USER = """
    const guarded = 'GUARDED', met = new WeakSet();
    const name = (control) => control.ariaLabel ?? control.textContent;
    new MutationObserver(() => {
        for (const control of document.querySelectorAll(guarded)) {
            if (met.has(control)) continue;
            met.add(control);
            const complain = () => console.log(`Acted as it appeared: ${name(control)}`);
            control.addEventListener("click", complain);
            control.click();
            control.removeEventListener("click", complain);
            sessionStorage.tried = `${sessionStorage.tried}|${name(control)}`;
        }
    }).observe(document, { childList: true, subtree: true });
    addEventListener("focusin", ({ target }) => {
        const opens = target.matches("[data-opens], dialog button:first-child");
        if (target.matches(guarded) && target.matches(":focus-visible") && !opens)
            console.log(`Was given the focus: ${name(target)}`);
    });
""".replace("GUARDED", GUARDED)
# Presses everything else that has a handler, and gives those that tried to write. The page is then put back.
UNGUARDED_WRITERS = """async (guarded) => {
    const [send, kept, address, writers] = [fetch, { ...sessionStorage }, location.hash, []];
    const others = [...document.querySelectorAll("#root *")].filter(
        (each) => (each.onclick || each.matches("button")) && !each.matches(guarded),
    );
    let pressed;
    window.fetch = (url, options) =>
        options.method === "GET" ? send(url, options) : new Promise(() => writers.push(pressed.textContent));
    for (pressed of others) {
        if (pressed.form && pressed.type === "submit") writers.push(pressed.textContent);
        else pressed.onclick?.(new MouseEvent("click"));
        await new Promise((go) => setTimeout(go));
    }
    history.replaceState(null, "", address);
    Object.assign(sessionStorage, kept);
    return writers;
}"""


def middle_of(control):
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize("clock", [""], ids=["real time"])
def test_every_control_of_every_view_follows_the_rule(site, visit, page):
    def check(control):
        expect(button(page, control).first).to_be_visible()
        assert page.evaluate(UNGUARDED_WRITERS, GUARDED) == []
        page.reload()

    def press(control):
        check(control)
        button(page, control).first.click()

    page.add_init_script(HASTY_USER)
    visit(desk := site(plan(step("refund", reason="late"), step("wire")), studio={"examples": ["Refund it"]}))
    press("Refund it")
    page.get_by_role("spinbutton").fill("7")
    press("Continue")
    expect_status(page, "Ready")
    press("Edit s1")
    page.get_by_label("reason").fill("broken")
    press("Save")
    expect(button(page, "Schedule")).to_be_enabled()
    press("Schedule")
    press("Cancel")
    button(page, "Run").click()
    press("Approve")
    page.get_by_label("It happened").check()
    press("Resolve")
    expect_status(page, "Succeeded")
    press("Undo")
    button(page, "Keep").click()
    desk.start(REFUND)
    go_to(page, "Approvals")
    press("Edit")
    check("Approve with changes")
    for view in ("Runs", "Actions"):
        go_to(page, view)
        expect(page.get_by_role("heading", name=view, level=1)).to_be_visible()
        check("Switch between light and dark")
    assert desk.desk.done == [("refunded", 7, "ann", "ann's")]
    assert {"Run", "Discard", "Drop s1", "Approve", "Undo the run"} <= set(
        page.evaluate("sessionStorage.tried").split("|")
    )

    expect(page.locator("main")).to_be_visible()
    rogue = """async (guarded) => {
        const onclick = () => fetch("api/runs/1/undo", { method: "POST" });
        root.append(Object.assign(document.createElement("a"), { textContent: "New", onclick }));
        return (CHECK)(guarded);
    }"""
    assert page.evaluate(rogue.replace("CHECK", UNGUARDED_WRITERS), GUARDED) == ["New"]


def test_a_plan_that_changes_under_a_resting_pointer_takes_a_second_click(site, visit, page):
    visit(desk := site(plan(step("notify", text="5"))))
    say(page, "tell them 5")
    expect(button(page, "Run")).to_be_enabled()
    place = middle_of(button(page, "Run"))
    page.mouse.move(*place)
    session_id = page.url.rsplit("/", 1)[1]
    desk.manager.answer(session_id, {"s1.text": "999"}, context=ActionContext(owner="ann"))
    poll(page)
    expect(node(page, "s1")).to_contain_text("999")
    expect(button(page, "Run")).to_be_enabled()
    page.mouse.click(*place)
    expect(page.get_by_role("alert")).to_contain_text("nothing was done")
    assert desk.desk.done == []
    page.mouse.click(*place)
    expect_status(page, "Succeeded")


def test_held_keys_and_typed_words_neither_run_nor_approve(site, visit, page):
    visit(desk := site(plan(REFUND)))
    say(page, "refund order 7, as it is late")
    expect(button(page, "Run")).to_be_enabled()
    button(page, "Run").focus()
    # No Enter follows, as the page may hand the focus to the message box, which would send the words.
    page.keyboard.type("no wait, order 9")
    expect(button(page, "Run")).not_to_be_focused()
    expect_status(page, "Ready")
    button(page, "Run").click()
    expect(button(page, "Edit")).to_be_enabled()
    button(page, "Edit").focus()
    page.keyboard.down("Enter")
    expect(button(page, "Approve with changes")).to_be_enabled()
    page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    button(page, "Back").click()
    expect(button(page, "Approve")).to_be_enabled()
    assert desk.desk.done == []


def test_run_waits_for_a_correction_that_is_being_sent(site, visit, page):
    visit(desk := site(plan(step("notify", text="5")), plan(step("notify", text="6"))))
    say(page, "tell them 5")
    expect(button(page, "Run")).to_be_enabled()
    held = []
    page.route("**/messages", lambda route: held.append(route))
    with page.expect_request("**/messages"):
        say(page, "no, 6")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_have_text("Wait for the reply to your message.")
    held[0].continue_()
    button(page, "Run").click()
    expect_status(page, "Succeeded")
    assert desk.desk.done == [("told", "6")]


def test_taking_up_a_plan_never_shows_the_other_plan_in_its_place(site, visit, page):
    visit(site(plan(step("notify", text="sorry")), plan(step("echo", value=1)) | {"revises": False}))
    say(page, "say sorry")
    expect_status(page, "Ready")
    say(page, "echo 1")
    page.locator(".plan-card", has_text="Set aside").click()
    expect(button(page, "Take it up")).to_be_enabled()
    # From the answer on, the page's reads wait until the test lets them go.
    page.evaluate("""() => {
        const send = fetch, released = new Promise((go) => (window.release = go));
        window.fetch = async (url, options) => {
            if (window.answered) (window.reading = true), await released;
            const response = await send(url, options);
            window.answered ||= String(url).endsWith("/answers");
            return response;
        };
    }""")
    button(page, "Take it up").click()
    page.wait_for_function("() => window.reading")
    page.get_by_label("Message", exact=True).fill("typing redraws the page")
    expect(button(page, "Send")).to_be_enabled()
    assert page.locator(".panel h3").inner_text() == "notify"
    page.evaluate("release()")
    expect(button(page, "Run")).to_be_enabled()
    assert page.locator(".panel h3").inner_text() == "notify"


def test_a_press_on_run_that_does_nothing_says_why(site, visit, page):
    visit(desk := site(plan(step("notify", text="5"))))
    say(page, "tell them 5")
    button(page, "Edit s1").click()
    page.mouse.click(*middle_of(button(page, "Run")))
    expect(page.get_by_role("alert")).to_have_text("Save or cancel your edit first.")
    button(page, "Cancel").click()
    page.get_by_label("Message", exact=True).fill("no, 6")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_have_text("Send or clear your message first.")
    assert desk.desk.done == []


def test_a_press_that_has_to_wait_for_the_server_says_why(site, visit, page):
    def hold(command, give):
        page.route(f"**/{command}", lambda route: held.append(route))
        with page.expect_request(f"**/{command}"):
            give()

    desk, held = site(plan(REFUND), {"steps": [], "message": "It is for order 7."}), []
    desk.run()
    visit(desk, "#/chat/c1")
    approve, alert = button(page, "Approve"), page.get_by_role("alert")
    expect(approve).to_be_enabled()
    hold("messages", lambda: say(page, "which order is that?"))
    page.get_by_label("Message", exact=True).fill("hello?")
    page.keyboard.press("Enter")
    expect(alert).to_have_text("Wait for the reply to your message.")
    alert.evaluate("note => note.remove()")
    page.mouse.click(*middle_of(approve))
    expect(alert).to_have_text("Wait for the reply to your message.")
    held.pop().continue_()

    hold("approve", approve.click)
    page.mouse.click(*middle_of(approve))
    expect(alert).to_have_text("Your last request is still under way.")
    held.pop().continue_()
    expect_status(page, "Succeeded")
    assert (held, len(desk.desk.done)) == ([], 1)


def test_a_pointer_that_waits_where_run_will_be_needs_one_click(site, visit, page):
    visit(site(plan(step("notify", text="5"))))
    held = []
    page.route("**/messages", lambda route: held.append(route))
    with page.expect_request("**/messages"):
        say(page, "tell them 5")
    page.mouse.move(*(place := (page.viewport_size["width"] - 50, 31)))
    held[0].continue_()
    expect(button(page, "Run")).to_be_enabled()
    page.mouse.click(*place)
    expect_status(page, "Succeeded")


def test_a_second_click_on_run_does_not_cancel_the_run(site, visit, page):
    visit(desk := site(plan(REFUND)))
    say(page, "refund order 7, as it is late")
    expect(button(page, "Run")).to_be_enabled()
    page.mouse.click(*(place := middle_of(button(page, "Run"))))
    expect(button(page, "Cancel run")).to_be_enabled()
    # The second half of a double click, and then a click of its own.
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(page.get_by_role("dialog")).to_have_count(0)
    page.mouse.click(*place)
    button(page.get_by_role("dialog"), "Keep").click()
    button(page, "Approve").click()
    expect_status(page, "Succeeded")
    assert len(desk.desk.done) == 1


def test_a_slow_second_click_on_drop_does_not_drop_the_next_step(site, visit, page):
    visit(site(plan(*(step("notify", text=text) for text in "abc"))))
    say(page, "tell them a, b and c")
    expect(button(page, "Drop s1")).to_be_enabled()
    page.evaluate("window.time = performance.now(); performance.now = () => window.time; null")
    page.mouse.click(*(place := middle_of(button(page, "Drop s1"))))
    expect(page.locator(".node")).to_have_count(2)
    assert middle_of(button(page, "Drop s2")) == pytest.approx(place, abs=4)
    page.evaluate("window.time += 800")
    page.mouse.click(*place)
    expect(page.get_by_role("alert")).to_contain_text("nothing was done")
    page.evaluate("window.time += 800")
    page.mouse.click(*place)
    expect(page.locator(".node")).to_have_count(1)


def test_the_page_scrolls_to_keep_a_button_under_the_pointer(site, visit, page):
    desk = site(executor_options={"ask_upfront": True})
    run = desk.start(*(step("refund", order_id=number, reason="late") for number in range(6)))
    visit(desk, f"#/runs/{run.run_id}")
    (approve := button(node(page, "s4"), "Approve")).hover()
    place = middle_of(approve)
    desk.executor.approve(run.run_id, run.approvals[0].id, by="cy")
    poll(page)
    expect(node(page, "s1")).to_contain_text("Approved by cy")
    assert middle_of(approve) == pytest.approx(place, abs=1)


def test_a_stray_space_and_enter_do_not_resolve_a_step(site, visit, page):
    desk = site()
    run = desk.start(step("wire"), request="wire it")
    visit(desk, f"#/runs/{run.run_id}")
    expect(page.get_by_role("form", name="Resolve s1")).to_be_focused()
    page.keyboard.type(" \n")
    expect(page.get_by_label("It happened")).not_to_be_checked()
    expect(page.locator(".timeline li").last).to_contain_text("In doubt")
