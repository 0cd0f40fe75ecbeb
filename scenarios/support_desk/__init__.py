"""A shop's support desk, with look-alike customers and rules for money: `argi chat support_desk`."""

import sys

from argi_actions import Persona
from argi_actions.conversation import App
from argi_actions.execution import Cap, Notice
from argi_actions.scenarios._files import database_for
from argi_actions.scenarios.support_desk.actions import SupportDesk

__all__ = ["SupportDesk", "create_app"]


def create_app(store_url: str = "memory://") -> App:
    """The desk, whose changes last as long as the sessions and runs at `store_url` do."""
    return App(
        [SupportDesk(database_for(store_url, "support_desk.db"))],
        name="support_desk",
        persona=Persona(role="the assistant of a shop's support staff. Prices are in dollars"),
        planner_options={"lookups": True, "max_attempts": 2},
        examples=["show order 1001", "find the customer Ann", "refund $20 on order 1001", "read the inbox"],
        executor_options={
            "caps": [Cap("refund.amount", 500, per="day", by="all")],
            "self_approval": False,
            "notify": _print_notice,
        },
    )


def _print_notice(notice: Notice) -> None:
    """A real desk would post this to its chat or its pager."""
    whom = f" for {notice.role}" if notice.role else ""
    print(f"Notice{whom}: {notice.kind}, {notice.action} in run {notice.run_id}", file=sys.stderr)
