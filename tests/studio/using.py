"""What a person does on the page."""

from playwright.sync_api import expect

from tests.npm import node_modules


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def say(page, text):
    page.get_by_label("Message", exact=True).fill(text)
    expect(button(page, "Send")).to_be_enabled()
    page.keyboard.press("Enter")


def node(page, step_id):
    return page.locator(f'[data-step="{step_id}"]')


def expect_status(page, text):
    expect(page.locator(".panel-title .badge")).to_have_text(text)


def go_to(page, view):
    page.get_by_role("navigation", name="Views").get_by_role("link", name=view).click()


def poll(page):
    """Have the page read the server now, as it does when its tab is shown again."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def expect_accessible(page):
    """axe-core finds no fault in what is on the page now, in either theme."""
    if not page.evaluate("'axe' in window"):
        page.evaluate((node_modules() / "axe-core/axe.min.js").read_text(encoding="utf-8"))
    # Only the colours differ between the themes.
    for theme, options in {"dark": {"runOnly": ["color-contrast"]}, "light": {}}.items():
        page.emulate_media(color_scheme=theme, reduced_motion="reduce")
        found = page.evaluate("options => axe.run({...options, preload: false})", options)["violations"]
        faults = [(rule["id"], at["html"], at["failureSummary"]) for rule in found for at in rule["nodes"]]
        assert not faults, f"In the {theme} theme: {faults}"
