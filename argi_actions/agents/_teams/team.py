"""`Team`: how one is made, and every call on its runs."""

from collections.abc import Awaitable, Iterable, Mapping
from typing import Any, Self, TypedDict, Unpack

from argi_actions._json import canonical
from argi_actions._options import as_list, require_count, require_name
from argi_actions._sync import sync_form
from argi_actions.agents._agent import ChatModel
from argi_actions.agents._models import Models
from argi_actions.agents._teams import choosers, roster
from argi_actions.agents._teams.choosers import Chooser, ExitTest, Progress
from argi_actions.agents._teams.loop import TeamLoop
from argi_actions.agents._teams.members import ActionMember, TurnInputs, plan_of
from argi_actions.agents._teams.record import Stop, TeamRun
from argi_actions.agents._teams.result import TeamResult, TeamStatus
from argi_actions.agents._teams.supervisor import Supervisor
from argi_actions.errors import NotFound, UsageError
from argi_actions.execution import Executor, PlanExecutor
from argi_actions.execution._entries import Account
from argi_actions.execution._executor import require_executor
from argi_actions.execution._status import Refused
from argi_actions.execution._worker import context_of
from argi_actions.planning._budgets import Budget, checked_budgets
from argi_actions.planning._metering import charged_to
from argi_actions.plans import Plan
from argi_actions.plans._plan import new_id
from argi_actions.storage import Store
from argi_actions.storage._repository import Repository
from argi_actions.tools import ActionContext, Decision, Tool
from argi_actions.tools._context import Context
from argi_actions.tools._events import Listener, emit, listen
from argi_actions.tools._ownership import Caller
from argi_actions.tools._tracing import span


class TeamOptions(TypedDict, total=False):
    """The options of every kind of team.

    - `executor`: runs the action members, and holds the policy.
    - `store`: where runs are kept. The default is the executor's store, or memory.
    - `budgets`: limits on the tokens or cost of the model calls of its supervisor and its members.
    - `on_event`: called with each event.
    """

    store: Store | None
    executor: Executor | None
    budgets: Iterable[Budget]
    on_event: Listener | None


class Team:
    """Actions and agents that share a state. Make one with `Team.sequential`, or one of its five siblings.

    It holds no state of a run, so any process with the same members and store can go on with one. Each way
    to make one takes `members`, which are actions and `Member`s, and the options `executor`, `store`,
    `budgets` and `on_event`. The owner of a call's `context` says whose runs the call may reach.

    The members of one round run together, and see the state that the round began with. A member's failure
    ends the run after its round, except in goal and supervisor teams. Finished writes stay done.

    The state is stored as JSON. Pass connections, secrets and values over 1 MB in `context`, to `FromContext`
    parameters. For `IN_DOUBT`, call `team.executor.resolve(turn.id, "s1", ...)`, and then `resume`.
    """

    def __init__(
        self,
        members: Any,
        chooser: Chooser | None = None,
        *,
        store: Store | None = None,
        executor: Executor | None = None,
        budgets: Iterable[Budget] = (),
        on_event: Listener | None = None,
    ) -> None:
        if not isinstance(chooser, Chooser):
            raise UsageError(
                "Make a team with Team.sequential, .parallel, .loop, .supervisor, .goal or .peers."
            )
        listed = roster.flattened(members)
        if executor is None:
            executor = PlanExecutor([seat for seat in listed if isinstance(seat, Tool)], store=store)
        require_executor(executor)
        self.executor = executor
        self.store = executor.store if store is None else store
        named = roster.by_name(listed, executor, self.store)
        chooser.check_members(list(named.values()))
        runs = Repository(self.store, "team", TeamRun, "team run")
        self._loop = TeamLoop(named, chooser, runs, checked_budgets(budgets, ()))
        self._identity = [chooser.kind, *named]
        self._on_event = on_event

    @classmethod
    def sequential(cls, members: Any, **options: Unpack[TeamOptions]) -> Self:
        """Each member once, in order. A failure ends the run."""
        return cls(members, choosers.Sequential(), **options)

    @classmethod
    def parallel(cls, members: Any, **options: Unpack[TeamOptions]) -> Self:
        """All members together, each on the inputs alone."""
        return cls(members, choosers.Parallel(), **options)

    @classmethod
    def loop(
        cls,
        members: Any,
        *,
        until: ExitTest = "escalate",
        max_rounds: int = 10,
        **options: Unpack[TeamOptions],
    ) -> Self:
        """The members in order, again and again, at most `max_rounds` times.

        `until` is a key of the state, or a function of the state. The run ends once it is true. A key is
        tested after each member, and a function after each whole pass.
        """
        return cls(members, choosers.Loop(until, require_count("max_rounds", max_rounds)), **options)

    @classmethod
    def supervisor(
        cls,
        members: Any,
        *,
        model: ChatModel,
        task: str,
        goal: str | None = None,
        fallbacks: Iterable[ChatModel] = (),
        max_rounds: int = 10,
        **options: Unpack[TeamOptions],
    ) -> Self:
        """A chat `model` chooses each next member for the `task`, at most `max_rounds` times.

        With a `goal`, the run succeeds only if its state has that key. `fallbacks` are other models to ask.

        The model sees up to 2,000 characters of each value in the state. It chooses among the members whose
        inputs exist, and never gives an action an argument. A write is not offered again on the same inputs,
        unless it is `idempotent` or `repeatable`.
        """
        models = Models([model, *as_list(fallbacks)])
        supervisor = Supervisor(
            models, require_name("task", task), goal, require_count("max_rounds", max_rounds)
        )
        return cls(members, supervisor, **options)

    @classmethod
    def goal(cls, members: Any, goal: str, **options: Unpack[TeamOptions]) -> Self:
        """Only the members that the key `goal` needs. Where one fails, the next producer of its key is taken."""
        return cls(members, choosers.Goal(require_name("goal", goal)), **options)

    @classmethod
    def peers(
        cls,
        members: Any,
        *,
        until: ExitTest | None = None,
        max_rounds: int = 10,
        **options: Unpack[TeamOptions],
    ) -> Self:
        """A member runs whenever its inputs have changed, for at most `max_rounds` rounds.

        The run ends when nothing changes, or once `until` is true: a key, or a function of the state.
        """
        return cls(members, choosers.Peers(until, require_count("max_rounds", max_rounds)), **options)

    async def arun(
        self, inputs: Mapping[str, Any] | None = None, *, run_id: str | None = None, context: Context = None
    ) -> TeamResult:
        """Start with `inputs` as the state. A known `run_id` goes on with that run, and repeats nothing."""
        key = new_id() if run_id is None else require_name("run_id", run_id)

        async def start() -> TeamRun:
            run, own = await self._new_run(key, inputs, context)
            self._loop.chooser.check_start(Progress(run, self._loop.members, own))
            if await self._loop.save(run):
                return await self._loop.drive(run, own)
            recorded = await self._loop.load(key)
            same_inputs = canonical(recorded.inputs) == canonical(run.inputs)
            if not same_inputs or recorded.team != run.team or not Caller.owning(run).owns(recorded):
                raise Refused(
                    f"The run id {key!r} belongs to another team, owner or inputs. Give a new run_id."
                )
            await self._loop.require_may_resume(recorded, Caller.owning(run))
            return await self._loop.drive(recorded, await self._context(recorded, context))

        return await self._call(key, start())

    async def aresume(self, run_id: str, *, context: Context = None) -> TeamResult:
        """Go on after a crash, a model's failure, or a decision that was given to an executor or agent itself."""

        async def go_on() -> TeamRun:
            run = await self._load(run_id, context)
            await self._loop.require_may_resume(run, Caller.of(context))
            own = await self._context(run, context)
            return await self._loop.drive(await self._loop.retry_model(run), own)

        return await self._call(run_id, go_on())

    async def aapprove(
        self,
        run_id: str,
        approval_id: str,
        *,
        by: str,
        args: Mapping[str, Any] | None = None,
        context: Context = None,
    ) -> TeamResult:
        """Approve a member's call as `by`, with any changed `args`, and go on. A repeat does nothing more."""
        return await self._call(run_id, self._decide(run_id, approval_id, Decision(True, by, args), context))

    async def areject(
        self, run_id: str, approval_id: str, *, by: str, reason: str | None = None, context: Context = None
    ) -> TeamResult:
        """Reject a call as `by`. An action member's ends the run. An agent is told `reason`, and goes on."""
        decision = Decision(False, by, reason=reason)
        return await self._call(run_id, self._decide(run_id, approval_id, decision, context))

    async def acancel(self, run_id: str, *, by: str | None = None, context: Context = None) -> TeamResult:
        """Start nothing more, and withdraw the open approvals. A write that is under way finishes.

        `by` names who cancels, for the members' records and their executors' `can_manage`.
        """

        async def cancel() -> TeamRun:
            return await self._loop.cancel(await self._load(run_id, context), by, context)

        return await self._call(run_id, cancel())

    async def aget(self, run_id: str, *, context: Context = None) -> TeamResult:
        """The run as it stands. Raises `NotFound`, also under the context of another owner."""
        return await self._loop.view(await self._load(run_id, context))

    async def aplan(self, inputs: Mapping[str, Any] | None = None, *, context: Context = None) -> Plan:
        """A goal-oriented team's first route from `inputs`, as a plan. It calls no model, and runs nothing."""
        chooser = self._loop.chooser
        if not isinstance(chooser, choosers.Goal):
            raise UsageError("Only a team made with Team.goal knows its steps beforehand. Use run().")
        run, own = await self._new_run("", inputs, context)
        route = chooser.route(Progress(run, self._loop.members, own))
        if isinstance(route, Stop):
            code = "no_action" if route.status is TeamStatus.SUCCEEDED else "unreachable"
            return Plan.failed(code, route.reason, route.reason)
        tools = [member.tool for member in route if isinstance(member, ActionMember)]
        if len(tools) < len(route):
            raise UsageError(
                "The way to the goal has an agent in it, and a plan holds only actions. Use run()."
            )
        return plan_of(tools, TurnInputs(run.inputs, run.inputs), self.executor.limits)

    run = sync_form(arun)
    resume = sync_form(aresume)
    approve = sync_form(aapprove)
    reject = sync_form(areject)
    cancel = sync_form(acancel)
    get = sync_form(aget)
    plan = sync_form(aplan)

    async def _call(self, run_id: str, work: Awaitable[TeamRun]) -> TeamResult:
        with listen(self._on_event), span("invoke_workflow", "team", {"argi.run.id": run_id}):
            try:
                result = await self._loop.view(await work)
            except Refused as refusal:
                result = TeamResult(run_id, TeamStatus.REFUSED, str(refusal))
            emit("team_stopped", run_id, status=result.status.value)
            return result

    async def _load(self, run_id: str, context: Context) -> TeamRun:
        run = await self._loop.load(run_id, Caller.of(context))
        if run.team != self._identity:
            raise UsageError(
                f"The run {run_id!r} was started by another team ({run.team[0]}: {', '.join(run.team[1:])}). "
                "Go on with a team of that kind and those members."
            )
        return run

    async def _new_run(self, run_id: str, inputs: Any, context: Context) -> tuple[TeamRun, ActionContext]:
        members = list(self._loop.members.values())
        caller = Caller.of(context)
        own = await context_of(caller.owner, context, self.executor.context_for)
        state = roster.checked_inputs({} if inputs is None else inputs, members)
        if clash := own.keys() & {*state, *(key for member in members for key in member.gives)}:
            raise UsageError(f"{min(clash)!r} is a key of the team's state, so context= may not have it too.")
        used = sorted({key for member in members for key in member.from_context if key in own})
        run = TeamRun(run_id, caller.owner, self._identity, state, used)
        run.tenant, run.locale, run.timezone = caller.tenant, own.locale, own.timezone
        return run, own

    async def _context(self, run: TeamRun, given: Context) -> ActionContext:
        """Checked before anything goes on, so that a forgotten `context=` does not fail the run for good."""
        account = Account(run.tenant, run.locale, run.timezone)
        own = await context_of(run.owner, given, self.executor.context_for, account)
        goes_on = not run.stop or run.stop.status is TeamStatus.MODEL_FAILED
        if goes_on and (absent := [key for key in run.context_keys if key not in own]):
            raise Refused(
                f"The run needs the context key {absent[0]!r}. Pass it in context=, or give the executor context_for=."
            )
        return own

    async def _decide(self, run_id: str, approval_id: str, decision: Decision, context: Context) -> TeamRun:
        run = await self._load(run_id, context)
        if run.stop and run.open_turns():  # A cancellation that a crash cut short must still hold.
            run = await self._loop.drive(run, ActionContext())
        for turn in reversed(run.turns):
            member = self._loop.members[turn.member]
            # Rejecting an action runs nothing more, so it needs none of the run's context.
            ends_the_run = not decision.approved and isinstance(member, ActionMember)
            own = ActionContext() if ends_the_run else await self._context(run, context)
            try:
                with charged_to(own, self._loop.budgets):
                    report = await member.decide(turn, approval_id, decision, own)
            except NotFound:
                continue
            run = await self._loop.load(run_id)
            if report.turn.halts:
                return await self._loop.halt(run, choosers.stop_for(report.turn))
            return await self._loop.drive(run, await self._context(run, context) if ends_the_run else own)
        raise NotFound(f"The team run {run_id!r} has no approval {approval_id!r}.")
