"""A whole dialogue in the user's language: a question, a correction and an approval."""

import re
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import Field

from argi_actions import ActionContext, Param, Planner, action
from argi_actions.conversation import ConversationManager
from argi_actions.testing import ScriptedClient
from tests.conversation.apps import new, revise, step
from tests.language.catalogs import declared

ENGLISH = {
    word
    for forms in declared().values()
    for word in re.findall(r"[a-z]{2,}", re.sub(r"\{.*?\}", "", forms[0]).lower())
}
#: The app's own names, and words that German shares.
NOT_THE_LIBRARYS = {"refund", "amount", "day", "plan", "was", "in", "an"}


@pytest.mark.parametrize(
    ("locale", "zone", "tomorrow", "said", "amounts", "shown"),
    [
        ("de", "Europe/Berlin", "2026-03-05", ["Erstatte morgen", "19,90", "nein, 90.000", "doch 1.200,50"],
         ["19.9", "90000", "1200.50"], ["1.200,50", "5. März 2026"]),
        ("ja", "Asia/Tokyo", "2026-03-06", ["明日返金して", "三千円です", "やはり九万円", "では一万二千円で"],
         ["3000", "90000", "12000"], ["12,000", "2026年3月6日"]),
    ],
)  # fmt: skip
def test_a_dialogue_holds_no_english_sentence(locale, zone, tomorrow, said, amounts, shown):
    paid = []

    @action(approval=True)
    def refund(
        amount: Annotated[Decimal, Field(le=50000), Param(grounded=True)],
        day: Annotated[date, Param(grounded=True)],
    ):
        paid.append((amount, day.isoformat()))

    model = ScriptedClient(
        [new(step("refund", day=tomorrow)), *(revise(step("refund", amount=a)) for a in amounts[1:])]
    )
    manager = ConversationManager(Planner(model, [refund]))
    context = ActionContext(
        locale=locale, timezone=zone, now=datetime.fromisoformat("2026-03-04T20:00:00+00:00")
    )

    asked, answered, refused, corrected = (manager.converse(text, "s", context=context) for text in said)
    assert [q.name for q in asked.pending_params] == ["amount"]
    assert not answered.plan.metrics.attempts
    assert Decimal(str(answered.plan.steps[0].args["amount"])) == Decimal(amounts[0])
    assert refused.pending_params[0].keeps_value
    assert all(part in corrected.reply for part in shown), corrected.reply
    assert zone in "".join(message.content for message in model.requests[0].messages)

    waiting = manager.execute("s", corrected.plan.id, context=context)
    assert (waiting.status, paid) == ("AWAITING_APPROVAL", [])
    done = manager.approve(waiting.run_id, waiting.approvals[0].id, by="Kim", context=context)
    assert paid == [(Decimal(amounts[-1]), tomorrow)]

    turns = [asked, answered, refused, corrected]
    heard = [
        *(text for turn in turns for text in (turn.reply, turn.plan.explain(), turn.plan.confirmation())),
        *(f"{q.reason or ''} {q.question}" for turn in turns for q in turn.pending_params),
        waiting.explain(),
        done.explain(),
    ]
    for text in heard:
        assert (
            set(re.findall(r"[^\W\d_]+", text.lower(), re.ASCII if locale == "ja" else 0)) & ENGLISH
            <= NOT_THE_LIBRARYS
        ), text
