"""The inbox in a browser: what is read is what is approved, and what is said is what was recorded."""

import time
from decimal import Decimal
from typing import Annotated
from unittest import mock

import pytest
from playwright.sync_api import expect

from argi_actions import ActionFailed, Param, action
from argi_actions.execution import Cap
from tests.studio.desk import REFUND, step
from tests.studio.using import button, expect_accessible, expect_status, go_to, node, poll


class Bank:
    def __init__(self):
        self.paid, self.fee = [], Decimal(1)

    def _quote(self, amount):
        return {"bank": "First", "total": amount + self.fee}

    @action(approval=True, quote=_quote)
    def pay(self, amount: int) -> None:
        """Pay."""
        if amount == 13:
            raise ActionFailed("The bank said no.")
        self.paid.append(amount)

    @action(approval=["manager", "finance"])
    def lend(self, amount: int) -> None:
        """Lend."""
        self.paid.append(amount)


@pytest.fixture
def bank():
    return Bank()


@pytest.fixture
def office(site, bank):
    return site(actions=[bank], executor_options={"approval_ttl": 3600, "ask_upfront": True})


def pay(office, amount):
    return office.start(step("pay", amount=amount), request=f"pay {amount}")


def card(page, amount):
    return page.locator("article", has=page.locator("dd.code").get_by_text(str(amount), exact=True))


def decide(office, run, command="approve", by="cy"):
    getattr(office.executor, command)(run.run_id, run.approvals[0].id, by=by)


def test_a_card_gives_the_name_for_an_id(site, visit, page):
    @action(approval=True)
    def waive(patient: Annotated[int, Param(choices={1: "Ann Lee", 3: "<b>Tom</b> Fox"})]) -> None:
        """Waive a fee."""

    clinic = site(actions=[waive])
    clinic.start(step("waive", patient=3))
    visit(clinic, "#/approvals", user="boss")
    expect(page.locator("article .value-label")).to_have_text("<b>Tom</b> Fox")
    button(page, "Edit").click()
    page.get_by_label("Ann Lee").check()
    button(page, "Approve with changes").click()
    expect(page.locator("article dd.code")).to_have_text("1")


@pytest.mark.parametrize("width", [1360, 390])
def test_no_card_moves_when_others_come_are_decided_or_expire(office, bank, visit, page, width):
    page.set_viewport_size({"width": width, "height": 1500})
    pay(office, 5)
    decided = pay(office, 6)
    visit(office, "#/approvals", user="boss")
    box = (approve := button(card(page, 5), "Approve")).bounding_box()

    pay(office, 999)
    decide(office, decided)
    poll(page)
    expect(card(page, 999)).to_be_visible()
    expect(card(page, 6)).to_contain_text("Already approved by cy")
    assert approve.bounding_box() == box

    expect(approve).to_be_enabled()
    page.mouse.click(box["x"] + 9, box["y"] + 9)
    expect(card(page, 5).locator(".notice.good")).to_have_text("Approved by you. The run succeeded.")
    assert bank.paid == [6, 5]

    box = card(page, 999).bounding_box()
    later = time.time() + 7200
    with mock.patch("time.time", lambda: later):
        office.executor.sweep()
    poll(page)
    expect(card(page, 999)).to_contain_text("Not approved: it expired first.")
    assert card(page, 999).bounding_box() == box
    button(page, "Clear decided").click()
    expect(page.locator("article")).to_have_count(0)


def test_deciding_a_low_card_keeps_the_scroll_and_what_is_typed_in_others(office, bank, visit, page):
    for amount in range(1, 9):
        pay(office, amount)
    visit(office, "#/approvals", user="boss")
    button(card(page, 8), "Edit").click()
    page.get_by_label("amount").fill("80")
    button(card(page, 7), "Reject").click()
    page.get_by_label("Reason").fill("Not ours")
    button(card(page, 1), "Approve").scroll_into_view_if_needed()
    scrolled = page.locator(".page").evaluate("page => page.scrollTop")
    button(card(page, 1), "Approve").click()
    expect(card(page, 1)).to_contain_text("Approved by you")
    expect(card(page, 1)).to_be_focused()
    assert page.locator(".page").evaluate("page => page.scrollTop") == scrolled > 0
    expect(page.get_by_label("amount")).to_have_value("80")
    expect(page.get_by_label("Reason")).to_have_value("Not ours")
    expect_accessible(page)


def test_a_late_click_is_told_what_was_recorded(office, bank, visit, page):
    cancelled, approved, rejected, _ = (pay(office, amount) for amount in (1, 2, 3, 13))
    visit(office, "#/approvals", user="boss")
    expect(page.locator(".request")).to_have_count(4)
    first = {
        cancelled.run_id: lambda: office.executor.cancel(cancelled.run_id),
        approved.run_id: lambda: decide(office, approved),
        rejected.run_id: lambda: decide(office, rejected, "reject"),
    }

    def overtake(route):
        first.get(route.request.url.split("/")[-2], lambda: None)()
        route.continue_()

    page.route("**/approve", overtake)
    for amount, told in {
        1: "Not approved: it was withdrawn. The run was cancelled.",
        2: "Already approved by cy. The run succeeded.",
        3: "Already rejected by cy.",
        13: "Approved by you. The run failed. s1 (pay) failed: The bank said no.",
    }.items():
        button(card(page, amount), "Approve").click()
        expect(card(page, amount).locator(".outcome")).to_have_text(told)
    expect(page.locator(".good, .toast")).to_have_count(0)
    assert bank.paid == [2]
    page.logged[:] = [line for line in page.logged if "409" not in line]


def test_a_late_click_on_a_runs_own_page_says_who_was_first(office, visit, page):
    run = pay(office, 5)
    visit(office, f"#/runs/{run.run_id}", user="boss")
    page.route("**/approve", lambda route: (decide(office, run), route.continue_()))
    button(page, "Approve").click()
    expect(page.locator(".toast.warn")).to_contain_text("Already approved by cy.")


def test_an_approval_that_is_asked_again_has_the_new_total_above_approve(office, bank, visit, page):
    pay(office, 5)
    visit(office, "#/approvals", user="boss")
    expect(page.locator(".quote")).to_contain_text("6")
    bank.fee = Decimal(40)
    button(page, "Approve").click()
    expect(page.locator(".closed .notice.warn")).to_contain_text("It has not run, and is asked again.")
    button(page, "Go to the new one").click()
    expect(again := page.locator(".request")).to_be_focused()
    expect(again.locator(".differences")).to_have_text("total: was 6, now 45")
    expect(again.locator(".quote:has(+ .buttons) dd")).to_have_text(["First", "45"])
    expect(again.locator("mark")).to_have_text(["45"])
    assert bank.paid == []
    expect_accessible(page)

    button(again, "Approve").click()
    expect(page.locator(".outcome")).to_have_text(
        ["Approved by you. It was then asked again.", "Approved by you. The run succeeded."]
    )
    expect(page.locator(".closed .quote dd")).to_have_text(["First", "6", "First", "45"])


def test_an_approval_that_is_asked_again_after_its_expiry_marks_nothing(office, visit, page):
    long_ago = time.time() - 7200
    with mock.patch("time.time", lambda: long_ago):
        run = pay(office, 5)
    visit(office, f"#/runs/{run.run_id}")
    button(page, "Ask again").click()
    expect(page.locator(".quote")).to_contain_text("6")
    expect(page.locator(".decision :is(.notice, mark)")).to_have_count(0)


def test_holding_enter_on_edit_or_reject_decides_nothing(office, visit, page):
    run = pay(office, 5)
    visit(office, "#/approvals", user="boss")
    for name, label in {"Edit": "amount", "Reject": "Reason"}.items():
        button(page, name).focus()
        page.keyboard.down("Enter")
        expect(page.get_by_label(label)).to_be_focused()
        expect(page.locator(".request [type=submit]")).to_be_enabled()
        for _ in range(5):
            page.keyboard.down("Enter")
        page.keyboard.up("Enter")
        page.keyboard.press("Escape")
    button(page, "Edit").click()
    button(page, "Approve with changes").click()
    expect(page.locator(".request").get_by_role("alert")).to_contain_text("Nothing is changed")
    assert office.executor.get(run.run_id).decisions == []


def test_an_editor_has_the_choices_and_explains_a_refusal_at_its_card(site, visit, page):
    @action(approval=True)
    def move(to: Annotated[str, Param(choices=lambda: {"a1": "Savings", "a2": "Rent"})], amount: int) -> None:
        """Move money."""
        moved.append((to, amount))

    moved, desk = [], site(actions=[move], executor_options={"caps": [Cap("move.amount", 100)]})
    desk.start(step("move", to="a1", amount=5))
    visit(desk, "#/approvals", user="boss")
    button(page, "Edit").click()
    page.get_by_label("Rent").check()
    page.get_by_label("amount").fill("500")
    button(page, "Approve with changes").click()
    expect(page.locator(".request").get_by_role("alert")).to_contain_text("has 100 of 100 left")
    page.get_by_label("amount").fill("50")
    button(page, "Approve with changes").click()
    expect(page.locator(".outcome")).to_have_text("Approved by you, with changes. The run succeeded.")
    assert moved == [("a2", 50)]


def test_a_batch_approves_only_the_calls_that_were_shown(office, bank, visit, page):
    run = office.start(*(step("pay", amount=amount) for amount in (10, 20, 30)))
    other = office.start(step("pay", amount=1), step("pay", amount=2))
    visit(office, "#/approvals", user="boss")
    shown = page.locator(".asked", has_text=run.run_id[:8])
    expect(shown.locator(".batch")).to_contain_text("In all, pay.amount comes to 60")
    button(card(page, 20), "Edit").click()
    expect(button(page, "Approve all 3")).to_be_disabled()
    button(page, "Back").click()
    button(page, "Approve all 3").click()
    expect(shown.locator(".notice.good")).to_have_count(3)
    assert bank.paid == [10, 20, 30]

    visit(office, f"#/runs/{other.run_id}", user="boss")
    expect(page.locator(".batch .calls li")).to_contain_text(['"amount":1', '"amount":2'])
    button(page, "Approve all 2").click()
    expect(page.locator(".timeline")).to_contain_text("Approved together by boss")


def test_several_approvers_see_who_has_approved_and_who_is_awaited(office, bank, visit, page):
    run = office.start(step("lend", amount=700))
    visit(office, "#/approvals", user="boss")
    finance = page.locator("article", has_text="Needs approval by finance")
    expect(finance.locator(".approvers li")).to_have_text(["finance: awaited", "manager: awaited"])
    button(page.locator("article", has_text="Needs approval by manager"), "Approve").click()
    expect(page.locator(".outcome")).to_have_text("Approved by you. It still needs finance.")
    expect(finance.locator(".approvers li")).to_have_text(["finance: awaited", "manager: approved by boss"])
    button(finance, "Approve").click()
    expect(finance.get_by_role("alert")).to_contain_text("Each role needs another person")
    decide(office, office.executor.get(run.run_id))
    assert bank.paid == [700]


def test_the_inbox_edits_and_rejects_and_the_history_undoes(site, visit, page):
    long_id, desk = 2**53 + 1, site()
    first = desk.start(step("refund", order_id=long_id, reason="late\u202e"))
    desk.start(REFUND)
    visit(desk, "#/approvals", user="boss")
    button(page.locator(".request").first, "Reject").click()
    page.get_by_label("Reason").fill("Not ours")
    button(page, "Reject the run").click()
    expect(page.locator(".request dd.code")).to_have_text([str(long_id), '"late\\u202e"'])
    button(page, "Edit").click()
    page.get_by_label("order_id").fill(str(long_id + 2))
    button(page, "Approve with changes").click()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()

    go_to(page, "Runs")
    expect(page.locator(".run-list .badge")).to_have_text(["Rejected", "Succeeded"])
    expect(page.locator(".chain").last).to_contain_text(str(long_id + 2))
    page.get_by_text(first.run_id[:8]).click()
    expect(node(page, "s1")).to_contain_text("Approved by boss, with changes")
    button(page, "Undo").click()
    button(page, "Undo the run").click()
    expect_status(page, "Undone")
    assert desk.desk.done == [("refunded", long_id + 2, "ann", None), ("took back", long_id + 2)]
