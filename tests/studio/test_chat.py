"""The conversation in a browser: what is typed, what is shown, and what is attached."""

import base64
import datetime
from typing import Annotated

from playwright.sync_api import expect

from argi_actions import ActionContext, Param, action
from argi_actions.chat import Capabilities, File
from tests.studio.desk import REFUND, plan, step
from tests.studio.using import button, expect_accessible, expect_status, node, poll, say

PNG = b"\x89PNG, or so it begins"
TRANSFER = """(box, [kind, name]) => {
    const data = new DataTransfer();
    data.items.add(new File(["%PDF-1.4"], name, { type: "application/pdf" }));
    const options = { bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data };
    box.dispatchEvent(kind === "drop" ? new DragEvent(kind, options) : new ClipboardEvent(kind, options));
}"""


def picked(name, data=PNG, media_type="image/png"):
    return {"name": name, "mimeType": media_type, "buffer": data}


def test_what_is_typed_outlasts_a_save_a_drop_and_a_change_of_topic(site, visit, page):
    steps = [*(step("notify", text=text) for text in "abc"), step("refund", reason="late")]
    visit(desk := site(plan(*steps), plan(step("echo", value=1)) | {"revises": False}))
    say(page, "tell them a, b and c, and refund it as late")
    page.get_by_role("spinbutton").fill("7")
    for step_id in ("s2", "s3"):
        button(page, f"Edit {step_id}").click()
        node(page, step_id).get_by_label("text").fill(f"new {step_id}")
    button(node(page, "s2"), "Save").click()
    expect(node(page, "s2").locator("dd.code")).to_have_text('"new s2"')
    button(page, "Drop s1").click()
    expect(page.locator(".node")).to_have_count(3)
    expect_accessible(page)
    button(page, "Trace").click()
    say(page, "echo 1")
    expect(page.locator(".node h3")).to_have_text(["echo"])
    page.locator(".plan-card", has_text="Set aside").click()
    button(page, "Graph").click()
    button(page, "Take it up").click()
    button(page, "Save").click()
    expect(button(page, "Save")).to_have_count(0)
    button(page, "Continue").click()
    button(page, "Run").click()
    expect(node(page, "s4").locator("dd.code").first).to_have_text("7")
    expect_status(page, "Awaiting approval")
    assert desk.desk.done == [("told", "new s2"), ("told", "new s3")]


def test_an_editor_offers_the_choices_and_a_refusal_is_told_at_its_step(site, visit, page):
    @action
    def paint(colour: Annotated[str, Param(choices=lambda: ["red", "blue"])], day: int) -> None:
        """Paint."""

    visit(site(plan(step("paint", colour="red", day=1), step("echo", value=1)), actions=[paint]))
    say(page, "paint it red on day 1")
    button(page, "Edit s1").click()
    page.get_by_role("radio", name="blue").check()
    button(page, "Save").click()
    expect(node(page, "s1").locator("dd.code").first).to_have_text('"blue"')

    page.route("**/choices/**", lambda route: route.fulfill(json={"choices": {}}))
    button(page, "Edit s1").click()
    page.get_by_label("colour").fill("plaid")
    button(page, "Save").click()
    expect(node(page, "s1").locator(".notice")).to_contain_text("plaid")


def test_a_step_shows_the_values_that_it_was_called_with(site, visit, page):
    @action(timeout=0.01)
    async def pay(order: int) -> None:
        """Pay, and never hear back."""
        await desk.desk.wire()

    desk = site(plan(REFUND, step("pay", order={"from_step": "s1", "path": "refunded"})), actions=[pay])
    run = desk.run("refund order 7, as it is late")
    edit = {"approval_id": run["approvals"][0]["id"], "args": {"order_id": 9}}
    desk.ann.post(f"runs/{run['run_id']}/approve", json=edit)
    visit(desk, "#/chat/c1")
    expect_status(page, "In doubt")
    expect(node(page, "s1").locator(".source")).to_have_text(["edited", "you said"])
    for step_id in ("s1", "s2"):
        expect(node(page, step_id).locator("dd.code").first).to_have_text("9")
    expect(page.locator(".outline li").first).to_contain_text("9, late")
    visit(desk, f"?as=boss#/runs/{run['run_id']}", user="boss")
    expect(node(page, "s1").locator(".source")).to_have_text(["edited", "user said"])


def test_a_plan_that_ran_long_ago_still_shows_its_run(site, visit, page):
    desk = site(*(plan(step("echo", value=number)) for number in range(23)))
    for number in range(23):
        desk.run(f"echo {number}")
    visit(desk)
    page.get_by_role("link", name="echo 0").click()
    expect(page.locator(".plan-card .badge")).to_have_text(["Succeeded"] * 23)
    expect(page.get_by_label("Message", exact=True)).to_be_focused()
    page.get_by_role("link", name="New conversation").click()
    expect(page.get_by_label("Message", exact=True)).to_be_focused()


def test_every_conversation_is_reached_by_pages_and_by_search(site):
    desk = site(*[plan(REFUND)] * 32)
    for number in range(32):
        desk.manager.converse(f"Topic {number}!", f"c{number}", context=ActionContext(owner="ann"))
    first = desk.ann.get("sessions").json()
    rest = desk.ann.get("sessions", params={"after": first["next"]}).json()
    assert len({each["id"] for each in first["sessions"] + rest["sessions"]}) == 32
    assert rest["next"] is None
    found = desk.ann.get("sessions", params={"q": "31! TOPIC"}).json()["sessions"]
    assert found == [{"id": "c31", "title": "Topic 31!"}]


def test_a_ready_plan_is_scheduled(site, visit, page):
    visit(desk := site(plan(step("notify", text="hello"))))
    say(page, "say hello")
    button(page, "Schedule").click()
    page.get_by_label("Run it at").fill("2001-02-03T09:00")
    button(page, "Schedule the run").click()
    expect(page.get_by_text("That time has passed")).to_be_visible()
    page.get_by_label("Run it at").fill("2101-02-03T09:00")
    button(page, "Schedule the run").click()
    expect_status(page, "Scheduled")
    (run,) = desk.executor.runs()
    assert (run.not_before, desk.desk.done) == (datetime.datetime(2101, 2, 3, 9).astimezone(), [])


def test_files_are_picked_pasted_and_dropped_and_a_refusal_keeps_the_text(site, visit, page):
    visit(desk := site(plan(REFUND)))
    message, picker = page.get_by_label("Message", exact=True), page.locator("#files")
    message.fill("refund this, as it is late")
    picker.set_input_files(
        [picked("a.txt", b"a", "text/plain"), picked("big.png", bytes(File.MAX_BYTES + 1))]
    )
    expect(page.locator(".tray .notice")).to_contain_text("a.txt was not attached")
    expect(page.locator(".tray .notice")).to_contain_text("the limit is 10 MB")
    picker.set_input_files(picked("fake.png", b"no picture"))
    button(page, "Send").click()
    expect(page.locator(".tray .notice")).to_contain_text("'fake.png' is not a PNG")
    expect(message).to_have_value("refund this, as it is late")
    page.logged[:] = [line for line in page.logged if "422" not in line]
    button(page, "Remove fake.png").click()

    picker.set_input_files(picked("receipt.png", PNG + bytes(2_000_000)))
    message.evaluate(TRANSFER, ["paste", "pasted.pdf"])
    message.evaluate(TRANSFER, ["drop", "dropped.pdf"])
    button(page, "Send").click()
    expect(node(page, "s1").locator(".source")).to_have_text(["read from a file", "you said"])
    names = ["receipt.png", "pasted.pdf", "dropped.pdf"]
    expect(page.locator(".message.user li")).to_have_text(names)
    assert [file.name for file in desk.model.requests[-1].messages[-1].files] == names


def test_the_reply_to_an_upload_is_shown_after_a_reload(site, visit, page):
    visit(desk := site(plan(REFUND)))
    page.route("**/attachments", lambda route: route.abort())
    page.locator("#files").set_input_files(picked("receipt.png"))
    with page.expect_request("**/attachments") as upload:
        say(page, "refund this")
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("The page was reloaded")
    expect(button(page, "Edit the message")).to_be_visible()
    desk.ann.post(upload.value.url, json=upload.value.post_data_json)
    poll(page)
    expect_status(page, "Ready")
    expect(page.locator(".message.user")).to_have_count(1)
    expect(page.get_by_label("Message", exact=True)).to_be_empty()
    page.logged[:] = [line for line in page.logged if "Failed to load" not in line]


def test_a_model_that_cannot_read_a_file_says_so(site, visit, page):
    desk = site()
    desk.model.capabilities = Capabilities()
    visit(desk)
    page.locator("#files").set_input_files(picked("receipt.png"))
    button(page, "Send").click()
    expect(page.get_by_role("log")).to_contain_text("can't read the attached file")
    assert not desk.model.requests


def test_the_api_refuses_what_is_no_file_and_no_time(site):
    desk = site(plan(REFUND))
    file = {"media_type": "image/png", "data": base64.b64encode(PNG).decode()}
    for path, body, words in [
        ("attachments", {"text": "", "files": [file | {"data": "%"}]}, "not valid base64"),
        ("attachments", {"text": "", "files": [file] * 11}, "the limit is 10"),
        ("execute", {"plan_id": "p", "not_before": "soon"}, "is a time such as"),
    ]:
        response = desk.ann.post(f"sessions/c1/{path}", json=body)
        assert (response.status_code, words in response.text) == (422, True)
    assert not desk.model.requests
