"""The guide's JavaScript, as it is printed."""

import re

import pytest

from argi_actions.web import VercelChat
from tests.docs import ROOT
from tests.web.shop import step, who

GUIDE = (ROOT / "docs/guides/front-ends.md").read_text(encoding="utf-8")
AG_UI, AI_SDK = re.findall(r"^```js\n(.*?)^```", GUIDE, re.MULTILINE | re.DOTALL)
YES = {"approved": True}


@pytest.mark.parametrize("protocol", ["agui"])
def test_the_ag_ui_client_answers_confirms_and_approves(site, chat):
    site.will_plan(step("refund", order=7))
    view = chat.run_guide(AG_UI, {"amount": 40}, YES, YES)
    assert (view.error, view.open, site.shop.done) == (None, [], [("refund", 7, 40)])


@pytest.mark.parametrize("protocol", ["agui"])
def test_the_ag_ui_client_survives_an_approval_that_expires(site, chat):
    site.start(executor={"approval_ttl": 1})
    site.will_plan(step("refund", order=7, amount=40))
    view = chat.run_guide(AG_UI, YES, YES, late=True)
    assert (view.error, view.open, site.shop.done) == (None, [], [])
    assert "approval expired" in view.texts[-1] and "not open" not in view.said


@pytest.mark.parametrize("protocol", ["vercel"])
def test_the_ai_sdk_client_goes_on_after_a_reload_and_sends_no_history(site, window):
    site.app.mount("/chat", VercelChat(site.manager, authenticate=who))
    site.will_plan(step("refund", order=7))
    first = window().run_guide(AI_SDK, {"amount": 40}, YES, text="refund order 7")
    assert (first.error, first.kinds) == (None, ["approval"])
    assert first.sent[-1].keys() == {"id", "message"}
    reloaded = window().run_guide(AI_SDK, YES)
    assert (reloaded.error, reloaded.open, site.shop.done) == (None, [], [("refund", 7, 40)])
