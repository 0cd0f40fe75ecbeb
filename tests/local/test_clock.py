"""The embedded model uses the user's clock, and does not guess at their numbers."""

from datetime import date, datetime

from argi_actions import ActionContext, Planner


def book_table(day: date):
    """Book a table."""


def refund(amount: float):
    """Refund an amount."""


def test_tomorrow_is_the_users(local):
    planner, now = Planner(local, [book_table]), datetime.fromisoformat("2026-03-04T23:30:00+00:00")
    for zone, day in {"Asia/Tokyo": "2026-03-06", "America/Lima": "2026-03-05"}.items():
        plan = planner.plan("book a table for tomorrow", context=ActionContext(timezone=zone, now=now))
        assert plan.steps[0].args == {"day": day}


def test_a_number_that_the_users_locale_reads_differently_is_not_planned(local):
    planner = Planner(local, [refund])
    assert planner.plan("refund 1,200").steps[0].args == {"amount": 1200}
    assert not planner.plan("refund 1,200", context=ActionContext(locale="de")).calls
