"""`Cap`: a limit on money or calls, as the app declares it."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from typing import Literal

from argi_actions._options import Duration, require_name
from argi_actions.errors import UsageError
from argi_actions.execution._caps_amounts import AmountOf, require_function_shape
from argi_actions.tools._periods import By, Period, require_amount, require_by


@dataclass(frozen=True)
class Cap:
    """A limit on an amount or on a number of calls, for `PlanExecutor(caps=[...])`.

    Amounts are exact decimals. A path may go into objects and lists, as in "payroll.lines.amount". A call is
    refused if its amount is negative, null or not finite. A run is refused if it lacks the owner or tenant
    that a cap over time counts by. For an agent or a team, a "run" is one whole request, with its sub-agents.

    An amount counts while its call waits, runs or is in doubt, and after it succeeds. It still counts if a
    retry of a call in doubt fails, because the first try may have paid. A scheduled run counts from when it
    is due. With a duration, an amount may count for up to a hundredth of that duration too long.

    The count is stored under `name`, `per` and `by`, so a new `max` keeps it. Give a `name` to a function,
    and to a list that may grow. Calls that were made before the cap was added do not count. A function is
    asked about every action, and may be asked more than once for a call.

    Args:
        what: "refund.amount" sums an argument, and "refund" counts calls. A list of those shares one limit.
            A function `what(tool, args, context)` gives any call's amount, or None if the call does not count.
        max: The most that may be used. Reaching it is allowed.
        per: "run", "day" in the context's time zone, or a duration that ends now.
        by: Whose runs are counted together: each "owner", each "tenant", or "all".
        over: The role that may approve a call past the cap. Without one, such a call is refused.
        name: What a refusal calls the cap, and what its use is stored under. The default comes from `what`.
    """

    what: str | Sequence[str] | AmountOf
    max: Decimal | float | str
    _: KW_ONLY
    per: Literal["run", "day"] | Duration = "run"
    by: By = "owner"
    over: str | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        if callable(self.what):
            require_function_shape(self.what)
        elif not isinstance(self.what, str):
            listed = tuple(self.what) if isinstance(self.what, list | tuple | set | frozenset) else ()
            if not listed or not all(isinstance(each, str) for each in listed):
                raise UsageError(
                    'A cap is on "action.argument", "action", a list of those, or a function, '
                    f"not {self.what!r}."
                )
            object.__setattr__(self, "what", listed)
        require_amount("A cap's max", self.max)
        require_by(self.by)
        period_of(self)
        for option in ("over", "name"):
            if (given := getattr(self, option)) is not None:
                require_name(option, given)


def period_of(cap: Cap) -> Period | None:
    """None for a cap on each run."""
    return None if cap.per == "run" else Period.of(cap.per, '"run", "day"')
