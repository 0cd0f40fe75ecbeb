"""The checks that come before a run starts or goes on. A stored plan's own status is never trusted."""

import dataclasses
from collections.abc import Collection, Mapping
from itertools import islice
from typing import Any

from argi_actions._json import canonical, exact_data
from argi_actions.errors import NotFound, UsageError
from argi_actions.execution._commands import Reapprove, Resolve, find_step
from argi_actions.execution._entries import Arguments, ContextEntry, ResolvedAs, StoredValue, Traits
from argi_actions.execution._ledger import Ledger
from argi_actions.execution._scheduler import known_calls
from argi_actions.execution._status import Refused, RunStatus, StepStatus, Unfit
from argi_actions.execution._worker import Tools, stored_form
from argi_actions.language._text import join
from argi_actions.plans import ActionStep, ErrorStep, Limits, PendingActionStep, Plan, PlanStatus, Source
from argi_actions.plans._binding import BadDocument, bind, is_bound_to, read_document
from argi_actions.plans._forms import escape
from argi_actions.plans._revision import step_document
from argi_actions.plans._scope import BindingFacts
from argi_actions.plans._steps import CallStep, Step, call_key, trees_of
from argi_actions.plans._tree import evaluate, holes
from argi_actions.tools import ActionContext, Tool
from argi_actions.tools._callback import Callback
from argi_actions.tools._problems import describe_problem
from argi_actions.tools._runtime import NotCleared, ToolRuntime, report_crash

_PASS_IT = "Pass it in context=, or give the executor context_for=."
# After an approval, look ahead over only so many calls of the approved action. The rest are checked as
# later approvals bring them near, so that one approval costs the same in a long run as in a short one.
_CALLS_AHEAD = 5


def require_ready(plan: Plan) -> None:
    if plan.status is PlanStatus.PENDING:
        missing = ", ".join(f"{question.step_id}.{question.name}" for question in plan.pending_params)
        raise Refused(f"The plan is PENDING: it needs an answer for {missing}.")
    if plan.status is PlanStatus.ERROR:
        raise Refused(f"The plan cannot run: {plan.errors[0].message if plan.errors else 'it has no steps'}")


def _tool_for(step: CallStep, tools: Tools) -> Tool:
    if step.action not in tools:
        raise Unfit(f"{step.id} calls {step.action}, which this executor does not have.")
    return tools[step.action]


def require_same_tool(step: CallStep, tools: Tools, remedy: str) -> None:
    tool = _tool_for(step, tools)
    if step.fingerprint and step.fingerprint != tool.fingerprint:
        raise Unfit(f"The definition of {step.action} has changed since {step.id} was planned. {remedy}")


def rebind(
    plan: Plan,
    tools: Tools,
    limits: Limits,
    finished: Collection[str] = (),
    added: Mapping[str, Arguments] | None = None,
) -> Plan:
    """The plan as today's tools bind it. A finished step that no longer binds stays as it was.

    `added` has more arguments for some steps. It is None unless a run is being bound again.
    """
    written = [step_document(step) for step in plan.calls]
    for step in written if added else ():
        step["args"] |= {name: escape(value) for name, value in (added or {}).get(step["id"], {}).items()}
    try:
        document = read_document({"steps": written}, limits)
    except BadDocument as fault:
        raise Refused(str(fault)) from None
    if not added and is_bound_to(plan, tools, limits):
        return plan
    # The planner checked where each value came from. The user's request is not known here.
    vouched: Any = {(step.id, part): Source.RESULT for step in plan.calls for part in ("args", "for_each")}
    steps: list[Step] = []
    for old, new in zip(
        plan.calls,
        bind(document, tools, BindingFacts(known_sources=vouched, limits=limits)).steps,
        strict=True,
    ):
        if (
            isinstance(new, ActionStep)
            and _essence(new) == _essence(old)
            and set(new.sensitive) <= set(old.sensitive)
        ):
            steps.append(old)
        elif isinstance(new, ActionStep):
            # A write that has run stays a write, even if its tool is now read-only.
            writes = old.writes if old.id in finished else new.writes
            approval = old.approval if new.approval == "never" and old.approval == "maybe" else new.approval
            sources = dict.fromkeys(new.args, Source.DEFAULT) | dict(old.sources)
            sources |= dict.fromkeys((added or {}).get(old.id, ()), Source.USER)
            steps.append(
                dataclasses.replace(
                    new,
                    sources=sources,
                    items_source=old.items_source,
                    writes=writes,
                    approval=approval,
                    origins=old.origins,
                    labels=old.labels,
                    summary=old.summary,
                    untrusted=old.untrusted or new.untrusted,
                    hidden=tuple(sorted({*old.hidden, *new.hidden})),
                    sensitive=tuple(sorted({*old.sensitive, *new.sensitive})),
                )
            )
        elif old.id in finished:
            steps.append(old)
        else:
            problem = new.message if isinstance(new, ErrorStep) else _lacking(new, added is not None)
            raise Refused(f"{old.id} ({old.action}) does not bind: {problem}")
    return dataclasses.replace(plan, steps=steps)


def _lacking(step: PendingActionStep, with_remedy: bool) -> str:
    problem, wanted = f"{', '.join(step.missing)} is missing", ", ".join(f"{n!r}: ..." for n in step.missing)
    remedy = f", or not valid. Call reapprove() with args={{{step.id!r}: {{{wanted}}}}}, or cancel the run."
    return problem + remedy if with_remedy else problem


def _essence(step: CallStep) -> tuple[object, ...]:
    always_asks = step.approval == "always"
    return (
        type(step),
        step.id,
        step.fingerprint,
        step.writes,
        always_asks,
        repr(call_key(step, exact=True)),
    )


def traits_of(step: CallStep, tool: Tool | None) -> Traits:
    """Without a tool, the traits of a step that will never run."""
    if tool is None:
        return Traits(alone=True, idempotent=False, shown=True, uses=(), needs=(), gives=())
    return Traits(
        alone=step.writes or tool.takes_whole_context,
        idempotent=tool.idempotent,
        shown=tool.show_result,
        uses=tuple(step.depends_on),
        needs=tuple(tool.context_needs),
        gives=tuple(tool.context_gives),
    )


def reapproval(
    ledger: Ledger, tools: Tools, limits: Limits, caps: tuple[str, ...], by: str | None, args: object
) -> Reapprove:
    """The command that binds a run to today's tools. A step that has begun need not bind again."""
    ended = ledger.head.undoing or ledger.stopped_as not in (None, RunStatus.EXPIRED)
    begun = {*ledger.having(StepStatus.IN_DOUBT, StepStatus.WAITING), *filter(ledger.done, ledger.order)}
    added = {} if args is None else _added_arguments(ledger, tools, args)
    plan = rebind(ledger.plan, tools, limits, ledger.order if ended else begun, added)
    bound = {step.id: traits_of(step, tools[step.action]) for step in plan.calls if step.action in tools}
    return Reapprove(plan.to_dict(), ledger.traits | bound, by, added or None, caps)


def _added_arguments(ledger: Ledger, tools: Tools, given: object) -> dict[str, Arguments]:
    """What a person gave for the new arguments of changed tools. It may replace nothing that was planned."""
    if not isinstance(given, Mapping) or not all(isinstance(each, Mapping) for each in given.values()):
        raise UsageError('args must give the new arguments by step, such as {"s1": {"reason": "late"}}.')
    added, steps = {}, {step.id: step for step in ledger.plan.calls}
    for step_id, values in given.items():
        if (step := steps.get(step_id)) is None:
            raise NotFound(f"The plan has no step {step_id!r}. It has: {', '.join(ledger.order)}.")
        try:
            data = exact_data(dict(values))
        except ValueError as error:
            raise Refused(f"The arguments for {step_id} cannot be stored: {error}.") from None
        # An argument that the step already has, with this value, is from a request that is being repeated.
        has = step_document(step)["args"]
        if new := {
            k: v for k, v in data.items() if k not in has or canonical(has[k]) != canonical(escape(v))
        }:
            if step.fingerprint == _tool_for(step, tools).fingerprint or ledger.done(step_id):
                raise Refused(
                    f"{step_id} needs no new argument: it has ended, or its action has not changed."
                )
            if planned := [k for k in new if k in has and step.sources.get(k) is not Source.DEFAULT]:
                raise Refused(f"{step_id} already has {planned[0]!r}. Only an approver's edit can change it.")
            added[step_id] = new
    return added


def _steps_to_wind_up(ledger: Ledger) -> list[str]:
    """The steps that a stopped run will still call: those that wait, and those to undo."""
    writes = ledger.writes_made() if ledger.head.undoing else ()
    to_undo = [step_id for step_id in writes if ledger.undo_status(step_id) is StepStatus.PENDING]
    return ledger.having(StepStatus.WAITING) + to_undo[::-1]


def check_tools(ledger: Ledger, tools: Tools, limits: Limits) -> None:
    """Refuse a stored run whose unfinished steps no longer mean what they did."""
    stopped = ledger.head.stop or ledger.head.undoing
    for step_id in _steps_to_wind_up(ledger) if stopped else ledger.unfinished():
        remedy = "Call reapprove() to bind the run to today's tools, or cancel it."
        require_same_tool(ledger.call_of(step_id), tools, remedy)
    if not stopped:
        rebind(ledger.plan, tools, limits, set(filter(ledger.done, ledger.order)))


def resolution(
    ledger: Ledger,
    step_id: str,
    outcome: ResolvedAs,
    by: str,
    value: object,
    attempt: int | None,
    tools: Tools,
    limits: Limits,
) -> Resolve:
    """The command that settles a step in doubt. `attempt` defaults to the one that is in doubt now."""
    entry, result, added = find_step(ledger, step_id), StoredValue(), {}
    if attempt is None and entry.current.status is StepStatus.IN_DOUBT:
        if outcome == "retry" and entry.current.resolutions:
            # This may be the first retry's request, delivered twice.
            raise Refused(
                f"{step_id} was already retried, and is in doubt again. "
                f"To call it once more, pass attempt={entry.attempt}."
            )
        attempt = entry.attempt
    if outcome == "succeeded" and entry.undo is None:
        result = _resolved_value(ledger, step_id, value, tools, limits)
        tool = tools[ledger.call_of(step_id).action]
        if tool.context_key:
            added[tool.context_key] = ContextEntry.of(result, step_id, tool.name)
    return Resolve(step_id, outcome, by, result, added, attempt)


def _resolved_value(ledger: Ledger, step_id: str, value: object, tools: Tools, limits: Limits) -> StoredValue:
    """The result that a person gave for a step in doubt. Later steps use it, so it must fit the return type."""
    step = ledger.call_of(step_id)
    tool = _tool_for(step, tools)
    result = stored_form(value, tool, limits.result_bytes)
    if result.unstored:
        raise UsageError(f"The value for {step_id} cannot be stored: {result.unstored}")
    if not (problems := tool.result_problems(result.data)):
        return result
    if value is not None:
        fault = describe_problem("value", problems[0])
        raise UsageError(f"The value for {step_id} is not what {tool.name} returns: {fault}.")
    for later in () if ledger.head.stop else ledger.unfinished():
        traits = ledger.traits[later]
        if later != step.id and (step.id in traits.uses or tool.context_key in traits.needs):
            raise Refused(f"{later} uses the result of {step_id}. Give its value, or cancel the run first.")
    return StoredValue(unstored="it was resolved with no value.")


def note_given_keys(ledger: Ledger, context: ActionContext) -> None:
    """Record which keys the scope was not relied on for, so that a later caller who lacks one is refused."""
    if context._scope:
        given = {key for traits in ledger.traits.values() for key in traits.needs if key in context}
        ledger.set_head(settings=dataclasses.replace(ledger.head.settings, given_keys=tuple(sorted(given))))


async def _not_from_scope(keys: list[str], ledger: Ledger, context: ActionContext) -> list[str]:
    """Which of these absent keys the scope will not give. It is only entered to ask where there is doubt."""
    doubtful = [key for key in keys if key in ledger.head.settings.given_keys]
    if not context._scope or not doubtful:
        return [] if context._scope else keys
    try:
        given = await Callback(lambda context: set(context), "The scope")({}, context)
    except Exception as error:
        report_crash("The scope", error, context)
        return doubtful
    return [key for key in doubtful if key not in given]


async def check_ahead(
    ledger: Ledger, tools: Tools, runtime: ToolRuntime, context: ActionContext, approved: str | None = None
) -> None:
    """Refuse if a missing context key, the policy or today's choices would stop a step that is yet to run.

    `approved` is the action whose approval lets the run go on.
    """
    if ledger.head.stop or ledger.head.undoing:
        for step_id in _steps_to_wind_up(ledger):
            undo = tools[ledger.call_of(step_id).action].callbacks.get("undo")
            if ledger.head.undoing and undo and not undo.can_run(context):
                absent = [each.key for each in undo.injected.values() if each.key and each.key not in context]
                if keys := ", ".join(map(repr, await _not_from_scope(absent, ledger, context))):
                    raise Refused(f"The undo of {step_id} needs the context key {keys}. {_PASS_IT}")
        return
    supplied, may_have_any_key, room = set(context), False, _CALLS_AHEAD
    # Once the run has written, check live choices only up to its next write. That write may change them.
    check_choices, has_written = True, any(ledger.writes_made())
    for step_id in ledger.unfinished():
        step = ledger.calls[step_id]
        tool = tools[step.action]
        absent = [key for key, required in tool.context_needs.items() if required and key not in supplied]
        if absent and not may_have_any_key and (absent := await _not_from_scope(absent, ledger, context)):
            raise Unfit(f"{step.id} ({step.action}) needs the context key {absent[0]!r}. {_PASS_IT}")
        limit = room if step.action == approved else None
        if limit != 0 and (
            runtime.policy or (check_choices and any(p.live_choices for p in tool.params.values()))
        ):
            calls = list(islice(known_calls(ledger, step), limit))
            await _check_calls(ledger, step, calls, tool, runtime, context, check_choices)
            room -= len(calls) if limit else 0
        supplied.update(tool.context_gives)
        may_have_any_key = may_have_any_key or (tool.takes_whole_context and not tool.provides)
        check_choices = check_choices and not (has_written and step.writes)


async def _check_calls(
    ledger: Ledger,
    step: CallStep,
    calls: list[tuple[str, Arguments]],
    tool: Tool,
    runtime: ToolRuntime,
    context: ActionContext,
    choices: bool,
) -> None:
    # A call that its condition may skip, or whose arguments come from results, is checked when it is due.
    certain = step.when is None and not step.depends_on
    # It is due once its approval has been asked for. Check it now, so that a denial does not waste the approval.
    due_when_asked = step.when is None or not ledger.head.settings.ask_upfront
    try:
        for step_id, args in calls:
            if certain or (due_when_asked and ledger.step(step_id).approval):
                await runtime.foresee(tool, args, context, complete=True, choices=choices)
        if not (certain and calls):
            literal = {
                name: evaluate(tree, ledger.result_of)
                for name, tree in trees_of(step).args.items()
                if not holes(tree)
            }
            await runtime.foresee(
                tool, literal, context, complete=len(literal) == len(step.args), choices=False
            )
    except NotCleared as refusal:
        raise Refused(join([step.id, str(refusal)], ": ")) from None
