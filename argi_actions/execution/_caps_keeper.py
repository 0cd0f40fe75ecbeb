"""How an executor holds its runs to their caps.

`admit` reserves a run's known amounts, so that a plan which cannot finish does not start. `reserve` judges each
call just before it is made, and is what guarantees the cap. `settle` gives back what was not used.
"""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal

from argi_actions._options import as_list
from argi_actions.errors import UsageError
from argi_actions.execution import _caps_releases as releases
from argi_actions.execution._caps import Cap, period_of
from argi_actions.execution._caps_accounts import Account, Charge, Statement
from argi_actions.execution._caps_amounts import Call, Measure, certain_calls
from argi_actions.execution._entries import Arguments
from argi_actions.execution._ledger import Ledger, digest
from argi_actions.execution._messages import CapVerdict, StepCall
from argi_actions.execution._status import Refused, RunStatus
from argi_actions.language._text import Phrase, Text, join, translate
from argi_actions.storage import Store
from argi_actions.tools import ActionContext, Tool
from argi_actions.tools._periods import (
    ZERO,
    By,
    Period,
    amount_text,
    back_off,
    less,
    require_amount,
    total,
    whose,
)

_PASSED = Phrase("cap.passed", "This needs {needed}, and the cap on {cap} has {left} of {max} left.")
_RESETS = Phrase("cap.resets", "It resets at {when}.")
_PER_RUN = Phrase("cap.per_run", "The cap is for one run, and resets with the next.")
_NOBODY = {
    "owner": Phrase(
        "cap.no_owner", "The cap on {cap} counts by owner, and this call's context has no owner."
    ),
    "tenant": Phrase(
        "cap.no_tenant", "The cap on {cap} counts by tenant, and this call's context has no tenant."
    ),
}

#: By the id of the call.
Amounts = dict[str, Decimal]
Roles = dict[str, tuple[str, ...]]


@dataclass(slots=True)
class _Meter:
    """What is counted. Caps that differ only in `max` and `over` share one, so a new `max` keeps the count."""

    key: str
    name: str
    measure: Measure
    period: Period | None
    by: By
    #: The lowest `max` that nobody may pass, and each `max` that a role may.
    most: Decimal | None = None
    thresholds: list[tuple[Decimal, str]] = field(default_factory=list)

    def roles_at(self, used: Decimal) -> tuple[str, ...]:
        return tuple(role for most, role in self.thresholds if used > most)

    def require_room(self, used: Decimal, needed: Decimal, resets: Text | None = None) -> None:
        if needed and self.most is not None and total([used, needed]) > self.most:
            shown = {"needed": needed, "left": less(self.most, used), "max": self.most}
            passed = _PASSED(cap=self.name, **{name: amount_text(each) for name, each in shown.items()})
            then = _PER_RUN() if self.period is None else resets and _RESETS(when=resets)
            raise Refused(join([passed, then]))

    def judge_alone(self, used: Decimal, amounts: Amounts) -> Roles:
        """Judge calls in order, with no account."""
        self.require_room(used, total(amounts.values()))
        return {call_id: self.roles_at(used := total([used, amount])) for call_id, amount in amounts.items()}


def _meters(caps: Iterable[Cap], tools: Mapping[str, Tool]) -> list[_Meter]:
    meters: dict[str, _Meter] = {}
    namesakes: Counter[object] = Counter()
    identities: dict[object, object] = {}
    for cap in caps:
        if not isinstance(cap, Cap):
            raise UsageError(f'Each of caps must be a Cap, such as Cap("refund.amount", 500), not {cap!r}.')
        what = cap.what if callable(cap.what) else tuple(sorted(set(as_list(cap.what))))
        own_name = getattr(what, "__name__", type(what).__name__) if callable(what) else " + ".join(what)
        name, period = cap.name or own_name, period_of(cap)
        scope = (period and (period.length or "day"), period and cap.by)
        # Two lambdas have one name. Their order tells them apart within a run, but may change in a deploy.
        if (counted := (name, scope, id(what) if callable(what) else what)) not in identities:
            if period and namesakes[name, scope]:
                raise UsageError(
                    f"Two caps that count different things are both called {name!r}, and a count is stored "
                    "under its cap's name. Give the newer cap a name= of its own."
                )
            identities[counted] = (name, namesakes[name, scope])
            namesakes[name, scope] += 1
        key = digest(identities[counted], *scope)
        meter = meters.setdefault(key, _Meter(key, name, Measure(name, what, tools), period, cap.by))
        most = require_amount("max", cap.max)
        if cap.over:
            meter.thresholds.append((most, cap.over))
        elif meter.most is None or most < meter.most:
            meter.most = most
    return list(meters.values())


@dataclass(slots=True)
class _Claim:
    """The room that some calls of one run want in one account. `call` is the one that is about to be made."""

    meter: _Meter
    account: Account
    run_id: str
    amounts: Amounts
    call: StepCall | None = None

    def enter(self, statement: Statement, context: ActionContext) -> tuple[Roles, bool]:
        """Charge the statement, or raise `Refused`. Also says whether a call has newly come to need a role."""
        meter, totals, call = self.meter, statement.totals, self.call
        (start, end), now = totals.period.span(context), context.now.timestamp()
        wanted, earlier = self._take_out(statement)
        used, needed = totals.used(context), total(wanted.values())
        # What was judged in this period keeps its roles. Later charges have already counted it.
        judged = {
            call_id: old.roles
            for call_id, old in earlier.items()
            if old.amount == wanted[call_id] and start <= old.at < end
        }
        if (
            meter.most is not None
            and total([used, needed]) > meter.most
            and not (call and call.again and judged)
        ):
            meter.require_room(used, needed, totals.resets(context, less(meter.most, needed)))
        roles: Roles = {}
        for call_id, amount in wanted.items():
            used = total([used, amount])
            roles[call_id] = judged.get(call_id, meter.roles_at(used) if amount else ())
            charge = Charge(amount, now, roles[call_id])
            if call:
                edits = max(call.edits, earlier[call_id].edits if earlier else 0)
                charge = replace(charge, run_created_at=call.created_at, edits=edits)
            statement.charge(call_id, charge)
        statement.run.open = True
        return roles, any(needs for call_id, needs in roles.items() if call_id not in judged)

    def _take_out(self, statement: Statement) -> tuple[Amounts, dict[str, Charge]]:
        """Release the charges that this claim replaces. Gives the amounts to charge, and those charges."""
        call, wanted, earlier = self.call, dict(self.amounts), {}
        for call_id in self.amounts:
            if (old := statement.run.charges.get(call_id)) is None:
                continue
            if old.run_created_at is not None:
                if call is None:  # The run is already under way.
                    del wanted[call_id]
                    continue
                if old.run_created_at != call.created_at:  # A deleted run had this id. Its amount stays used.
                    continue
                if call.edits <= old.edits and not call.trial:  # Only an approver's edit lowers an amount.
                    wanted[call_id] = max(wanted[call_id], old.amount)
            earlier[call_id] = old
            statement.release(call_id)
        return wanted, earlier


@dataclass(frozen=True, slots=True)
class CapUsage:
    """A cap as one caller meets it."""

    name: str
    #: The actions that it names. A function names none.
    actions: list[str]
    #: "run", "day", or a number of seconds.
    per: str | float
    by: By
    #: Each `max`, with the role that may pass it. The last has no role, if nobody may pass it.
    limits: list[tuple[Decimal, str | None]]
    #: None for a cap on each run, and for a caller who lacks the owner or tenant that it counts by.
    used: Decimal | None


class CapKeeper:
    """One executor's caps. `load` reads a run from wherever the engine keeps it."""

    def __init__(
        self, caps: Iterable[Cap], tools: Mapping[str, Tool], store: Store, load: releases.Load
    ) -> None:
        self._meters = _meters(as_list(caps), tools)
        self._tools, self._store, self._load = tools, store, load
        #: Whether any cap counts across runs.
        self.needs_store = any(meter.period for meter in self._meters)

    def covers(self, action: str) -> bool:
        """Whether a cap may count the action's calls. The run must be stored before `reserve` judges one."""
        return any(meter.measure.covers(action) for meter in self._meters)

    def names_on(self, actions: Collection[str]) -> tuple[str, ...]:
        """The names of the caps that may count calls of these actions."""
        return tuple(sorted({each.name for each in self._meters if any(map(each.measure.covers, actions))}))

    async def usage(self, context: ActionContext) -> list[CapUsage]:
        """Each cap, with what this caller has used of it. It writes nothing."""
        found = []
        for meter in self._meters:
            account = self._account(meter, context, None)
            limits: list[tuple[Decimal, str | None]] = [*sorted(meter.thresholds)]
            found.append(
                CapUsage(
                    name=meter.name,
                    actions=[name for name in self._tools if meter.measure.names(name)],
                    per="run" if meter.period is None else meter.period.length or "day",
                    by=meter.by,
                    limits=limits + ([] if meter.most is None else [(meter.most, None)]),
                    used=(await account.read("")).totals.used(context) if account else None,
                )
            )
        return found

    async def admit(self, ledger: Ledger, context: ActionContext, *, reserve: bool = True) -> Roles:
        """Judge a run that has not started, all or nothing. Gives the roles that its calls need.

        Without `reserve`, the run is for later, so it is only refused if it could never fit.
        """
        calls = [call for call in certain_calls(ledger, self._tools) if self.covers(call.tool.name)]
        actions = {step.action for step in ledger.calls.values()}
        found: list[Roles] = []
        claims: list[_Claim] = []
        try:
            for meter in self._meters:
                measured = {call.id: await meter.measure.amount(call, context) for call in calls}
                amounts = {call_id: amount for call_id, amount in measured.items() if amount}
                account = self._account(meter, context, ledger.head.group)
                if meter.period and not account and (amounts or any(map(meter.measure.names, actions))):
                    raise Refused(_NOBODY[meter.by](cap=meter.name))
                if account and amounts and reserve:
                    claims.append(_Claim(meter, account, ledger.run_id, amounts))
                else:
                    found.append(meter.judge_alone(ZERO, amounts))
            found += await self._hold_all(claims, context)
        except Refused as refusal:
            raise Refused(translate(refusal.args[0], context.locale)) from None
        roles = {call.id: _roles_of(call.id, found) for call in calls}
        return {call_id: needs for call_id, needs in roles.items() if needs}

    async def reserve(self, call: StepCall, args: Arguments, context: ActionContext) -> CapVerdict:
        """Judge one call, and hold its room. Asking again about the same call changes nothing."""
        measured = Call(call.step_id, self._tools[call.action], args)
        found: list[Roles] = []
        claims: list[_Claim] = []
        per_run: dict[str, str] = {}
        try:
            for meter in self._meters:
                amount = await meter.measure.amount(measured, context)
                amounts = {call.step_id: amount}
                if amount and meter.period is None:
                    per_run[meter.key] = str(amount)
                # A paused call has begun, and holds its room. An edit to 0 must give its room back.
                if call.waited or call.cancelled or not (amount or call.edits):
                    continue
                if amount and meter.period is None:
                    found.append(meter.judge_alone(Decimal(call.spent.get(meter.key, 0)), amounts))
                if account := self._account(meter, context, call.group):
                    claims.append(_Claim(meter, account, call.run_id, amounts, call))
                elif amount and meter.period:
                    raise Refused(_NOBODY[meter.by](cap=meter.name))
            found += [await self._hold(claim, context, write=not call.trial) for claim in claims]
        except Refused as refusal:
            return CapVerdict(error=translate(refusal.args[0], context.locale))
        return CapVerdict(roles=_roles_of(call.step_id, found), amounts=per_run)

    async def settle(self, ledger: Ledger) -> None:
        """Give back the room that a stored run no longer holds."""
        for account in self._accounts_of(ledger):
            if ledger.stopped_as is RunStatus.EXPIRED:  # It may have been revived since this ledger was read.
                await releases.review(account, (await account.read(ledger.run_id)).run, self._load)
            else:
                await releases.follow(account, ledger.run_id, ledger)

    async def before_undo(self, ledger: Ledger) -> None:
        for account in self._accounts_of(ledger):
            await releases.reopen(account, ledger.run_id)

    def _account(self, meter: _Meter, of: Ledger | ActionContext, group: str | None) -> Account | None:
        if meter.period is None:
            if group is None:
                return None
            return Account(
                self._store, digest(meter.key, group), Period(math.inf), of.owner, of.tenant, keep=False
            )
        scope = whose(meter.by, of.owner, of.tenant)
        return scope and Account(self._store, digest(meter.key, scope), meter.period, *scope)

    def _accounts_of(self, ledger: Ledger) -> list[Account]:
        actions = {step.action for step in ledger.calls.values()}
        meters = (meter for meter in self._meters if any(map(meter.measure.covers, actions)))
        return [account for meter in meters if (account := self._account(meter, ledger, ledger.head.group))]

    async def _hold_all(self, claims: list[_Claim], context: ActionContext) -> list[Roles]:
        # Look first, so that a run which will be refused takes no room from others, even for a moment.
        for claim in claims[1:]:
            await self._hold(claim, context, write=False)
        found: list[Roles] = []
        try:
            for claim in claims:
                found.append(await self._hold(claim, context))
        except Refused:
            for claim in claims[: len(found)]:
                await releases.follow(claim.account, claim.run_id, None)
            raise
        return found

    async def _hold(self, claim: _Claim, context: ActionContext, *, write: bool = True) -> Roles:
        """Enter a claim in its account. If room is short, first take back what other runs no longer need."""
        account, reviewed, races = claim.account, False, itertools.count()
        while True:
            statement = await account.read(claim.run_id)
            timed = _with_the_runs_clock(statement, context)
            try:
                roles, is_short = claim.enter(statement, timed)
            except Refused:
                if reviewed:
                    raise
                roles, is_short = {}, True
            if is_short and not reviewed:
                reviewed, (start, _) = True, account.period.span(timed)
                for run in await account.open_runs(await account.read(claim.run_id)):
                    if any(charge.at >= start for charge in run.charges.values()):
                        await releases.review(account, run, self._load)
            elif not write or await account.write(statement, timed.now.timestamp()):
                return roles
            else:
                await back_off(next(races))


def _roles_of(call_id: str, found: Iterable[Roles]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(role for roles in found for role in roles.get(call_id, ())))


def _with_the_runs_clock(statement: Statement, context: ActionContext) -> ActionContext:
    """A test's `now` stays with its run, also for an approval or a worker that gives none."""
    if context._now is not None:
        statement.run.fixed_now = context.now.isoformat()
    elif statement.run.fixed_now:
        return context.replace(now=datetime.fromisoformat(statement.run.fixed_now))
    return context
