"""What caps and model budgets share: whose use is counted, over which period, and the running totals."""

import asyncio
import decimal
import math
import random
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import Literal, Self, get_args

from argi_actions._options import Duration, seconds
from argi_actions.errors import UsageError
from argi_actions.language._text import Text, moment_text, number_text
from argi_actions.tools._context import ActionContext

By = Literal["owner", "tenant", "all"]

ZERO = Decimal(0)
_MOST_DIGITS = 60
# Wide enough for any sum of amounts, whatever the app has done to the thread's own decimal context.
EXACT = decimal.Context(prec=4 * _MOST_DIGITS)

# Every zone's midnight falls on a quarter of an hour, so one set of totals serves every zone.
_QUARTER_HOUR = 900.0
_LONGEST_DAY = 27 * 3600.0
_SLOTS_IN_A_DURATION = 100


def as_amount(given: object) -> Decimal | None:
    """A finite number, 0 or more, as an exact decimal. A float counts as it is written, so 0.1 is 0.1."""
    if isinstance(given, bool) or not isinstance(given, int | float | Decimal | str):
        return None
    try:
        amount = Decimal(float.__repr__(given).removesuffix(".0") if isinstance(given, float) else given)
    except ArithmeticError:
        return None
    if not amount.is_finite() or amount < 0:
        return None
    fits = amount.adjusted() < _MOST_DIGITS and int(amount.as_tuple().exponent) >= -_MOST_DIGITS
    return amount.copy_abs() if fits else None


def require_amount(name: str, given: object) -> Decimal:
    if (amount := as_amount(given)) is None:
        raise UsageError(f"{name} must be a finite number, 0 or more, not {given!r}.")
    return amount


def total(amounts: Iterable[Decimal]) -> Decimal:
    with decimal.localcontext(EXACT):
        return sum(amounts, ZERO)


def less(amount: Decimal, part: Decimal) -> Decimal:
    """What is left of `amount` without `part`, and never below zero."""
    return max(EXACT.subtract(amount, part), ZERO)


def amount_text(amount: Decimal) -> Text:
    return number_text(f"{amount:f}")


def require_by(given: object) -> None:
    if given not in get_args(By):
        raise UsageError(f'by must be "owner", "tenant" or "all", not {given!r}.')


def whose(by: By, owner: str | None, tenant: str | None) -> tuple[str | None, str | None] | None:
    """The owner and tenant whose totals a use joins. None if `by` needs one that is missing."""
    if by == "owner":
        return None if owner is None else (owner, tenant)
    if by == "tenant":
        return None if tenant is None else (None, tenant)
    return None, None


async def back_off(races_lost: int) -> None:
    """Wait a little after a lost compare-and-set, so that many writers do not keep colliding."""
    await asyncio.sleep(random.SystemRandom().uniform(0, min(0.001 * 2 ** min(races_lost, 10), 0.05)))


@dataclass(frozen=True, slots=True)
class Period:
    """The context's day, or the last `length` seconds. An infinite length never resets."""

    length: float | None

    @classmethod
    def of(cls, per: str | Duration, others: str) -> Self:
        """`others` lists the words that `per` may be, for the error."""
        if per == "day":
            return cls(None)
        if isinstance(per, str):
            raise UsageError(f"per must be {others}, a number of seconds or a timedelta, not {per!r}.")
        return cls(seconds("per", per))

    def slot(self, at: float) -> str:
        width = _QUARTER_HOUR if self.length is None else self.length / _SLOTS_IN_A_DURATION
        return str(int(at // width))

    def span(self, context: ActionContext) -> tuple[float, float]:
        """The first moment that counts now, and the first that no longer does."""
        now = context.now
        if self.length is not None:
            return math.nextafter(now.timestamp() - self.length, math.inf), math.inf
        # The server's zone is known only as today's offset, which may differ from that at midnight.
        is_servers = context.timezone is None and now.tzinfo == now.astimezone().tzinfo
        zone, today = None if is_servers else now.tzinfo, now.date()
        start, end = (datetime.combine(day, time.min, zone) for day in (today, today + timedelta(days=1)))
        return start.timestamp(), end.timestamp()


class Totals:
    """Sums by slot of time, so that their size does not grow with use.

    A slot counts until its latest use is out of the period. So room may come back late, and never early.
    """

    def __init__(self, period: Period, stored: Mapping[str, tuple[Decimal, float]]) -> None:
        self.period = period
        self._slots = dict(stored)

    def stored(self, now: float) -> dict[str, tuple[Decimal, float]]:
        """Without the slots that can no longer count."""
        oldest = now - (self.period.length or _LONGEST_DAY)
        return {name: slot for name, slot in self._slots.items() if slot[0] and slot[1] >= oldest}

    def add(self, amount: Decimal, at: float) -> None:
        name = self.period.slot(at)
        before, latest = self._slots.get(name, (ZERO, at))
        self._slots[name] = EXACT.add(before, amount), max(latest, at)

    def remove(self, amount: Decimal, at: float) -> None:
        if slot := self._slots.get(name := self.period.slot(at)):
            self._slots[name] = less(slot[0], amount), slot[1]

    def _counted(self, context: ActionContext) -> list[tuple[Decimal, float]]:
        start, end = self.period.span(context)
        return [(amount, at) for amount, at in self._slots.values() if amount and start <= at < end]

    def used(self, context: ActionContext) -> Decimal:
        return total(amount for amount, _ in self._counted(context))

    def resets(self, context: ActionContext, down_to: Decimal) -> Text | None:
        """When the day ends, or when no more than `down_to` will count. None if waiting changes nothing."""
        length, at = self.period.length, None
        if length is None:
            at = self.period.span(context)[1]
        elif length < math.inf:
            used = self.used(context)
            for amount, latest in sorted(self._counted(context), key=lambda slot: slot[1]):
                if used > down_to:
                    used, at = less(used, amount), latest + length
        if at is None:
            return None
        moment = datetime.fromtimestamp(math.ceil(at), context.now.tzinfo)
        plain = f"{moment:%Y-%m-%d %H:%M:%S}".removesuffix(":00")
        return moment_text(moment.isoformat(), f"{plain} {context.timezone or moment.tzname()}")
