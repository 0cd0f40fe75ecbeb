"""A session's locale and time zone."""

from datetime import UTC, datetime

from argi_actions import ActionContext, Planner, action
from argi_actions.conversation import ConversationManager
from argi_actions.testing import ScriptedClient
from tests.conversation.apps import Chat, Desk, new, step

GERMAN = ActionContext(locale="de-DE", timezone="Europe/Berlin")


def test_a_session_keeps_the_latest_that_it_was_given_and_else_has_the_planners():
    @action
    def where(context: ActionContext) -> str:
        return f"{context.locale} {context.timezone}"

    planner = Planner(ScriptedClient([new(step("where"))] * 4), [where], locale="fr", timezone="Europe/Paris")
    manager, seen = ConversationManager(planner), []
    for context in [None, GERMAN, None, ActionContext(locale="ja")]:
        seen.append(manager.execute("s", manager.converse("go", "s", context=context).plan.id).steps[0].value)
    assert seen == ["fr Europe/Paris", *["de-DE Europe/Berlin"] * 2, "ja Europe/Berlin"]
    assert (manager.state("s").locale, manager.state("s").timezone) == ("ja", "Europe/Berlin")


def test_an_approvers_language_does_not_replace_the_users():
    chat = Chat(context=GERMAN)
    turn = chat.say("zahle 19,90", new(step("pay", amount=19.9)))
    run = chat.run(turn)
    done = chat.manager.approve(
        run.run_id, run.approvals[0].id, by="boss", context=ActionContext(locale="ja")
    )
    assert "19,9" in turn.reply and "Ready" not in turn.reply
    assert chat.manager.state("s").transcript[-1].text == done.explain("de") != done.explain("en")


def test_an_answer_is_asked_for_in_the_users_language_and_heeds_contributors(caplog):
    def signature(request):
        return f"They asked {len(request)} letters."

    def needs_a_context(context):
        return context["badge"]

    model = ScriptedClient([new(step("balance")), "Sie haben 120."])
    manager = ConversationManager(
        Planner(model, [Desk()], contributors=["Say Sie.", signature, needs_a_context])
    )
    turn = manager.converse("Saldo", "s", context=GERMAN.replace({"badge": "b"}))
    late = ActionContext(now=datetime(2031, 2, 3, 23, 30, tzinfo=UTC))
    assert manager.respond("s", manager.execute("s", turn.plan.id).run_id, context=late) == "Sie haben 120."
    system = "\n".join(m.content for m in model.requests[-1].messages if m.role == "system")
    assert all(part in system for part in ("Say Sie.", "5 letters", "de-DE", "2031-02-04"))
    assert "KeyError" in caplog.text
