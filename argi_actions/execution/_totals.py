"""What a batch of approvals comes to."""

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal

from argi_actions.tools import Approval

# Numbers that name something, and make no sense as a sum.
_LABEL = re.compile(r"(?:^|_)(?i:id|no|number|code|year|month|day)$|[a-z]Id$")


def totals_of(approvals: Iterable[Approval]) -> dict[str, Decimal]:
    """Sums by "action.argument", and by "action.quote". A call counts once, however many roles it needs.

    Calls that have a `currency` are summed apart, as in "refund.amount (EUR)".
    """
    totals: dict[str, Decimal] = {}
    calls = {each.step_id: each for each in approvals}.values()
    ids = {(each.action, name) for each in calls for name in each.labels}
    for approval in calls:
        quote = approval.quote
        quoted = (
            {f"quote.{k}": v for k, v in quote.items()} if isinstance(quote, Mapping) else {"quote": quote}
        )
        currency = approval.args.get("currency") or quoted.get("quote.currency")
        for name, value in {**quoted, **approval.values}.items():
            is_number = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
            if (
                is_number
                and (approval.action, name) not in ids
                and not _LABEL.search(name.rpartition(".")[2])
            ):
                key = f"{approval.action}.{name}" + (f" ({currency})" if currency else "")
                totals[key] = totals.get(key, 0) + Decimal(str(value))
    return totals
