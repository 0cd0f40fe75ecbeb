"""Making a new run from a plan: its checks, its first ledger, and where it came from."""

import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

from argi_actions._json import exact_data
from argi_actions.errors import UsageError
from argi_actions.execution import _checks as checks
from argi_actions.execution import _progress as progress
from argi_actions.execution._caps_groups import current_group
from argi_actions.execution._engine import Engine
from argi_actions.execution._entries import ContextEntry, Origin
from argi_actions.execution._inline import LoadedRun
from argi_actions.execution._ledger import Ledger, content_of
from argi_actions.execution._scheduler import next_moves
from argi_actions.execution._status import Refused
from argi_actions.plans import Plan
from argi_actions.plans._sensitive import masker_for
from argi_actions.tools._context import Context, as_context
from argi_actions.tools._ownership import Caller

#: How many characters of a request the history keeps.
_LONGEST_REQUEST = 20_000
_LAST_START = datetime(2200, 1, 1, tzinfo=UTC).timestamp()


async def start_run(
    engine: Engine,
    run_id: str,
    plan: Plan,
    origin: Origin,
    working: Mapping[str, object] | None,
    context: Context,
) -> LoadedRun:
    """Store the run and take it as far as it goes, or give the one that has this id. It may raise `Raced`."""
    caller = Caller.of(context)
    checks.require_ready(plan)
    if recorded := await engine._load(run_id):
        if recorded.head.digest != content_of(plan) or not caller.sees(recorded):
            raise Refused(f"The run id {run_id!r} belongs to another plan or owner. Give a new run_id.")
        return LoadedRun(recorded)
    if await engine._was_pruned(run_id):
        raise Refused(f"The run {run_id!r} has ended, and was pruned. To run it again, give a new run_id.")
    for step in plan.calls:
        checks.require_same_tool(step, engine._tools, "Plan the request again.")
    ledger = new_ledger(
        engine, run_id, context, plan, checks.rebind(plan, engine._tools, engine.limits), origin
    )
    if working:
        ledger.add_context({name: _working_entry(name, value) for name, value in working.items()})
    ledger.announce("run_started", plan_id=plan.id)
    worker = await engine._checked_worker(ledger, context)
    checks.note_given_keys(ledger, worker.context({}))
    scheduled = ledger.head.not_before is not None
    progress.require_roles(ledger, await engine._admit(ledger, worker, reserve=not scheduled))
    waits = scheduled and not next_moves(ledger, time.time())
    after = await engine._submit(ledger, None, None if waits else worker)
    return LoadedRun(after, worker, went_on=True, reusable=after is ledger, tools_checked=True)


def new_ledger(
    engine: Engine, run_id: str, context: Context, given: Plan, bound: Plan, origin: Origin
) -> Ledger:
    user, now = as_context(context), time.time()
    ledger = Ledger.new(run_id, user.owner, content_of(given), engine._settings, now)
    ledger.set_plan(bound, {s.id: checks.traits_of(s, engine._tools.get(s.action)) for s in bound.calls})
    not_before = origin.not_before if origin.not_before and origin.not_before > now else None
    caps = engine._caps_on(ledger)
    ledger.set_head(
        format=2 if caps or user.tenant or not_before or not engine._settings.self_approval else 1,
        tenant=user.tenant,
        locale=user.locale,
        timezone=user.timezone,
        not_before=not_before,
        group=current_group.get(),
        caps=caps,
    )
    if origin != Origin():
        ledger.set_origin(replace(origin, request=masker_for(bound.steps).data(origin.request)))
    return ledger


def origin_of(request: object, session_id: object, not_before: object, context: Context) -> Origin:
    if not isinstance(request, str | None) or not isinstance(session_id, str | None):
        raise UsageError("request and session_id must be text.")
    if not isinstance(not_before, datetime | None):
        raise UsageError(f"not_before must be a datetime, not {type(not_before).__name__}.")
    if not_before and not_before.utcoffset() is None:
        if (user := as_context(context)).timezone is None:
            raise UsageError("not_before has no time zone. Give it a tzinfo, or give the context a timezone.")
        not_before = not_before.replace(tzinfo=user.now.tzinfo)
    try:
        start = not_before.astimezone(UTC).timestamp() if not_before else None
    except OverflowError:
        start = _LAST_START
    if start is not None and start >= _LAST_START:
        raise UsageError("not_before must be a time before the year 2200.")
    # A lone surrogate could not be stored.
    words = request[:_LONGEST_REQUEST].encode(errors="replace").decode() if request else None
    return Origin(words, session_id, start)


def _working_entry(name: str, value: object) -> ContextEntry:
    try:
        return ContextEntry(exact_data(value))
    except ValueError as error:
        raise UsageError(
            f"The working value {name!r} cannot be stored: {error}. Pass it in context=."
        ) from None
