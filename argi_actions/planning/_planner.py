"""`Planner`: from words to a checked plan, with no side effects."""

import dataclasses
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from datetime import tzinfo
from typing import Any

from argi_actions._options import Duration, as_list, seconds
from argi_actions._sync import sync_form
from argi_actions.chat import ChatClient, File, ModelError
from argi_actions.chat._files import checked_files
from argi_actions.errors import UsageError
from argi_actions.planning import _shortlist as shortlist
from argi_actions.planning._aids import aids_of
from argi_actions.planning._briefer import Briefer
from argi_actions.planning._budgets import Budget, OverBudget, checked_budgets
from argi_actions.planning._checker import Checker, as_callbacks
from argi_actions.planning._dialogue import Dialogue
from argi_actions.planning._drafter import Drafter
from argi_actions.planning._masked_words import with_masked_words, written_in
from argi_actions.planning._metering import charged_to
from argi_actions.planning._picks import Picker, open_picker
from argi_actions.planning._program_basics import ProgramAids, waits_in_program
from argi_actions.planning._prompt import (
    Briefing,
    Contributor,
    Persona,
    Prompt,
    Style,
    prompts_used,
    without_files,
)
from argi_actions.planning._reading import read_reply
from argi_actions.planning._redaction import FILES_STAY_PRIVATE, Redact, redacting
from argi_actions.planning._tiers import Escalation, OpenTier, Tier, redacted
from argi_actions.plans import Limits, Plan, PlanMetrics
from argi_actions.plans._binding import BadDocument, read_document
from argi_actions.plans._revision import edit
from argi_actions.plans._sensitive import masker_for
from argi_actions.tools import ActionContext, Tool, ToolRegistry, ToolSearch
from argi_actions.tools._context import Context, as_context
from argi_actions.tools._events import Listener, emit, listen
from argi_actions.tools._masking import collect, collected, collecting
from argi_actions.tools._policy import Policy, visible_tools
from argi_actions.tools._registry import as_registry
from argi_actions.tools._runtime import ToolRuntime
from argi_actions.tools._scoping import Scope, checked_scope
from argi_actions.tools._tracing import span

Model = str | ChatClient | Drafter | Tier


class Planner:
    """Turns a request into a `Plan`. It holds no state of a request, so one serves many threads and tasks.

    - `model`: a model string such as "openai:gpt-5", a client, a drafter, or a `Tier` with its limits.
      `bind` and `revise` need none: `Planner(actions=[refund]).bind(...)`.
    - `actions`: the actions that a plan may use.
    - `max_attempts`: how often the first model is asked. Each new attempt is told what was wrong.
    - `fallbacks`: the models to ask, in order, when the one before has failed.
    - `persona`: who the assistant is.
    - `contributors`: more text for the prompt, each fixed or a function.
    - `lookups`: read-only tools that the model may call before it writes the plan, or from a program. True
      makes a look-up of every read-only action that needs no approval.
    - `picker`: answers a program's `pick`. It is a model, or `picker(criterion, items)`, which gives an index or
      None. The default is the model that wrote the program.
    - `corrections`: functions that add hints to a second attempt.
    - `validators`: functions that may object to a whole plan. They may name `typed_args`: each step's
      arguments in their own types, by step id. They and `corrections` may name `plan`,
      `request` and the context, and give messages or None. A validator may give a `PendingParam`
      instead, to ask the user for one argument.
    - `search`: finds the actions to show for each request. Above 100 actions the default is keyword search.
    - `policy`: hides actions from a user, and judges each look-up.
    - `scope`: `scope(context)` is entered around each look-up and each callback of an action. The dict that
      it yields is added to that call's context.
    - `redact`: a compiled pattern, or `redact(text)`, which gives the private pieces of a text. The models get
      placeholders for those, and the plan gets the real values.
    - `limits`: the most steps, items, look-ups and bytes.
    - `budgets`: limits on the tokens or cost of its model calls, for each owner or tenant.
    - `ask_inferred`: ask the user about every argument of a write that does not follow from their words.
    - `locale`, `timezone`: the user's, where the context gives none.
    - `deadline`: the time for all tiers together, in seconds or as a timedelta.
    - `on_event`: is told of each attempt.

    In each method, `context` holds the app's values for this user, and `dialogue` the conversation so far.

    The deadline ends model calls. It does not interrupt your own contributors, choices, validators or search.
    A contributor may name `request`, `tools` and `context`. An exception in a validator reaches the caller.

    `ask_inferred` does not ask about a value that plainly follows from English words. Examples are the
    parameter's default, text whose every word the user said, 0.05 from "5%", and "USD" from "$".

    The tools and the first message of the prompt are the same for every request, so that a provider's cache
    can hold them. With a policy or a shortlist, the tools vary.
    """

    def __init__(
        self,
        model: Model | None = None,
        actions: Any = None,
        *,
        max_attempts: int = 1,
        fallbacks: Iterable[Model] = (),
        persona: Persona | str | None = None,
        contributors: Iterable[Contributor] = (),
        lookups: Any = (),
        picker: str | Picker | None = None,
        corrections: Iterable[Callable[..., Any]] = (),
        validators: Iterable[Callable[..., Any]] = (),
        search: ToolSearch | None = None,
        policy: Policy | None = None,
        scope: Scope | None = None,
        redact: Redact | None = None,
        limits: Limits | None = None,
        budgets: Iterable[Budget] = (),
        ask_inferred: bool = False,
        locale: str | None = None,
        timezone: str | tzinfo | None = None,
        deadline: Duration = 300.0,
        on_event: Listener | None = None,
    ) -> None:
        if actions is None:
            raise UsageError(
                "A Planner needs actions: Planner(model, [refund]), or Planner(actions=[refund])."
            )
        self._deadline = seconds("The deadline", deadline, allow_infinite=True)
        contributors, corrections, validators = map(as_list, (contributors, corrections, validators))
        fallbacks = as_list(fallbacks)
        if lookups is not True:
            lookups = list(ToolRegistry(() if lookups is None or lookups is False else lookups))
        # Kept so that the `argi` command can build an app's planner again, on another model.
        self._settings: dict[str, Any] = {
            "model": model, "max_attempts": max_attempts, "fallbacks": fallbacks, "contributors": contributors,
            "lookups": lookups, "corrections": corrections, "validators": validators, "search": search,
            "policy": policy, "ask_inferred": ask_inferred, "deadline": deadline, "on_event": on_event,
            "picker": picker, "locale": locale, "timezone": timezone, "scope": scope, "redact": redact,
        }  # fmt: skip
        self.registry = as_registry(actions)
        if not isinstance(limits, Limits | None):
            raise UsageError(f"limits is a Limits, such as Limits(steps=20), not {type(limits).__name__}.")
        self.limits = limits or Limits()
        self.persona = persona
        self._tools = {tool.name: tool for tool in self.registry}
        aids = aids_of(self.registry)
        defaults = ActionContext(locale=locale, timezone=timezone)
        self.locale, self.timezone = defaults.locale, defaults.timezone
        self._picker = open_picker(picker)
        if redact is not None and isinstance(self._picker, ChatClient):
            self._picker = redacting(self._picker, redact)
        self._default_style: Style = "program" if lookups is True else "calls"
        lookups = list(filter(_can_be_look_up, self.registry)) if lookups is True else lookups
        self._lookups = list(ToolRegistry([lookups, *(aid.lookups for aid in aids)]))
        for tool in self._lookups:
            if not tool.read_only or tool.approval:
                raise UsageError(
                    f"The look-up {tool.name!r} would run while planning, so it must be "
                    "@action(read_only=True), and need no approval."
                )
        self._corrections = as_callbacks(corrections, "correction")
        self._corrections += as_callbacks([c for aid in aids for c in aid.corrections], "correction")
        self._validators = as_callbacks(validators, "validator")
        self._has_sensitive = redact is not None or any(t.sensitive for t in (*self.registry, *self._lookups))
        self._runtime = ToolRuntime(policy)
        self._scope = checked_scope(scope)
        self._ask_inferred = ask_inferred
        self._on_event = on_event
        self._briefer = Briefer(
            self.registry,
            search,
            self._runtime,
            persona,
            [*contributors, *(c for aid in aids for c in aid.contributors)],
            self.limits,
            aid_lookups={tool.name for tool in self._lookups} - {tool.name for tool in lookups},
            reads_are_lookups=self._settings["lookups"] is True,
        )
        if model is None and fallbacks:
            raise UsageError("A Planner with fallbacks needs a first model: Planner(model, actions, ...).")
        tiers = [] if model is None else [_as_tier(model, max_attempts)]
        tiers += [_as_tier(fallback, 1) for fallback in fallbacks]
        tiers = tiers if redact is None else [redacted(tier, redact) for tier in tiers]
        self._tiers = [
            OpenTier(
                tier, self.limits, tools_vary=self._briefer.may_shortlist, default_style=self._default_style
            )
            for tier in tiers
        ]
        clients = [*self.chat_clients, *([self._picker] if isinstance(self._picker, ChatClient) else [])]
        self._budgets = self._settings["budgets"] = checked_budgets(budgets, clients)

    @property
    def policy(self) -> Policy | None:
        """The policy that was given, if any."""
        return self._runtime.policy

    @property
    def chat_clients(self) -> list[ChatClient]:
        """The tiers that are chat models, in order."""
        return [tier.model for tier in self._tiers if isinstance(tier.model, ChatClient)]

    async def aplan(
        self,
        request: str,
        *,
        files: Iterable[File] = (),
        context: Context = None,
        dialogue: Dialogue | None = None,
    ) -> Plan:
        """Ask the models for a plan. Whatever they get wrong is in the plan, and is never raised.

        `files` are pictures and PDFs for the model, and with them `request` may be empty. Past the limits of
        `File` it raises `BadFile`. A tier that cannot take them is passed over. If none can, or the planner has
        `redact`, the plan's error has the code "file_unread".
        """
        attached = checked_files(files)
        if not self._tiers:
            raise UsageError(
                'This Planner has no model, so it can only bind and revise. Give it one: Planner("local", actions).'
            )
        with listen(self._on_event), charged_to(context, self._budgets), span("plan") as current:
            emit("planning_started")
            plan = self._refusal(request)
            if plan is None and not (request.strip() or attached):
                plan = Plan.failed("no_action", "The request is empty.", "What would you like me to do?")
            plan = plan or await self._masked(
                self._plan(await self._checker(request, context, dialogue, attached))
            )
            current.set({"argi.plan.id": plan.id, "argi.plan.status": plan.status.value})
            if plan.errors and not plan.no_action:
                current.fail(plan.errors[0].code)
            emit("planning_finished", plan_id=plan.id, status=plan.status.value)
            return plan

    async def abind(
        self,
        document: Mapping[str, Any] | str,
        request: str = "",
        *,
        context: Context = None,
        dialogue: Dialogue | None = None,
    ) -> Plan:
        """Check a plan document, or a reply's text, with no model call. `request` is the user's words.

        A document may be `{"program": "..."}`. Its look-ups are made, and a `pick` in it asks the picker.
        """
        if refusal := self._refusal(request):
            return refusal
        checker = await self._checker(request, context, dialogue)
        try:
            if isinstance(document, str):
                document = read_reply(document, self.limits, [*checker.tools, *checker.programs.lookups])
        except BadDocument as fault:
            return Plan.failed(fault.code, str(fault))
        return await self._masked(self._may_pick(checker.check(document), context))

    async def arevise(
        self,
        plan: Plan,
        values: Mapping[str, Any] | None = None,
        *,
        drop: Iterable[str] = (),
        context: Context = None,
    ) -> Plan:
        """A copy with a person's answers or changes, bound again: `revise(plan, {"s2.quantity": 4})`.

        `values` are keyed by a parameter's name, or by "step.name". `drop` lists the steps to remove.
        Where a program waits for the answer, it goes on, and makes its look-ups again.
        """
        checker = await self._checker("", context, None)
        drop = [drop] if isinstance(drop, str) else list(drop)
        if waits_in_program(plan) and not drop:
            return await self._masked(
                self._may_pick(checker.program_checker().resume(plan, values or {}), context)
            )
        facts = checker.facts(plan)
        document = edit(plan, values or {}, drop, self._tools, facts)
        try:
            document = read_document({"steps": document.steps, "message": document.message}, self.limits)
        except BadDocument as fault:
            return Plan.failed(fault.code, str(fault))
        return await self._masked(checker.bind(document, facts, plan))

    async def apreview_prompt(
        self,
        request: str,
        *,
        files: Iterable[File] = (),
        context: Context = None,
        dialogue: Dialogue | None = None,
    ) -> Prompt:
        """What the first tier would be sent, with its `.messages`, `.tools` and the `.tokens` of each part.

        `files` are as for `plan`. The prompt's text shows only their names.
        """
        if refusal := self._refusal(request):
            raise UsageError(refusal.errors[0].message)
        checker = await self._checker(request, context, dialogue, checked_files(files))
        briefing, _ = await self._briefer.prepare(
            checker, await self._briefer.shown(checker, shortlist.NARROW)
        )
        return self._prompt(briefing)

    plan = sync_form(aplan)
    bind = sync_form(abind)
    revise = sync_form(arevise)
    preview_prompt = sync_form(apreview_prompt)

    async def _masked(self, planning: Awaitable[Plan]) -> Plan:
        """Await a plan, and mask in its words each sensitive value that was met on the way."""
        if not self._has_sensitive:
            return await planning
        with collecting(True):
            plan = await planning
            collect(written_in(plan.program, self._tools))
            return with_masked_words(plan, collected())

    async def _may_pick(self, checking: Awaitable[Plan], context: Context) -> Plan:
        """Await a check outside any attempt. If it runs a program, that may ask the picker."""
        try:
            with listen(self._on_event), charged_to(context, self._budgets):
                return await checking
        except BadDocument as fault:
            return Plan.failed(fault.code, str(fault))
        except OverBudget as error:
            return Plan.failed("over_budget", error.reply, error.reply)
        except ModelError as error:
            return Plan.failed(
                "model_failed", f"The picker failed ({type(error).__name__}): {str(error)[:500]}"
            )

    def _refusal(self, request: str) -> Plan | None:
        if not isinstance(request, str):
            raise UsageError(f"A request is text, not {type(request).__name__}.")
        if len(request) <= (limit := self.limits.request_chars):
            return None
        return Plan.failed(
            "too_large", f"The request has {len(request):,} characters, and the limit is {limit:,}."
        )

    async def _checker(
        self, request: str, context: Context, dialogue: Dialogue | None, files: Sequence[File] = ()
    ) -> Checker:
        given, policy, tools = as_context(context), self.policy, self._tools
        if self._scope:
            given._scope = self._scope
        if self.locale or self.timezone:
            given = given.replace(
                locale=given.locale or self.locale, timezone=given.timezone or self.timezone
            )
        lookups = self._lookups
        if policy:
            tools = {tool.name: tool for tool in await visible_tools(policy, list(self.registry), given)}
            lookups = lookups and await visible_tools(policy, lookups, given)
        programs = ProgramAids(
            {tool.name: tool for tool in lookups},
            self._runtime,
            self._picker,
            next(iter(self.chat_clients), None),
            time.monotonic() + self._deadline,
        )
        return Checker(
            request,
            tools,
            dialogue or Dialogue(),
            given,
            self._validators,
            self.limits,
            bool(policy),
            self._ask_inferred,
            programs,
            files,
        )

    def _prompt(self, briefing: Briefing) -> Prompt:
        """The prompt in the first tier's style, which stands for the request in budgets and metrics."""
        return briefing.prompt(self._tiers[0].style if self._tiers else self._default_style)

    async def _plan(self, checker: Checker) -> Plan:
        if checker.files or checker.dialogue.files:
            checked_files([*checker.dialogue.files, *checker.files])
            if self._settings["redact"] is not None:
                return Plan.failed("file_unread", FILES_STAY_PRIVATE)
        for earlier in checker.dialogue.open_plans if self._has_sensitive else ():
            collect(masker_for(earlier.steps))
            collect(written_in(earlier.program, self._tools))
        escalation = Escalation(self._tiers, checker, self._corrections, self._deadline)
        shown = await self._briefer.shown(checker, shortlist.NARROW)
        briefing, for_attempt = await self._briefer.prepare(checker, shown)
        prompt = self._prompt(briefing)
        plan = self._over_budget(prompt) or await escalation.run(briefing, for_attempt)
        if plan.no_action and not plan.revises and self._briefer.shortlister_for(checker):
            # "I can't check the weather" often has the words that "will it rain?" lacked.
            wider = await self._briefer.shown(checker, shortlist.WIDE, hint=plan.message)
            if not set(wider) <= set(shown):
                briefing, for_attempt = await self._briefer.prepare(checker, wider)
                if not self._over_budget(larger := self._prompt(briefing)):
                    emit("search_widened", tools=len(wider))
                    escalation.reopen()
                    prompt, plan = larger, await escalation.run(briefing, for_attempt)
        prompts_used.get({})[plan.id] = without_files(prompt)
        metrics = PlanMetrics(tuple(escalation.attempts), prompt.tokens)
        return dataclasses.replace(
            plan,
            metrics=metrics,
            model=metrics.successful_model,
            request=plan.request or checker.request,
            locale=plan.locale or checker.context.locale,
            warnings=[*plan.warnings, *prompt.warnings],
        )

    def _over_budget(self, prompt: Prompt) -> Plan | None:
        budget = self.limits.prompt_tokens
        if not budget or prompt.total_tokens <= budget:
            return None
        largest = max(prompt.tokens, key=prompt.tokens.__getitem__)
        return Plan.failed(
            "too_large",
            f"The prompt takes about {prompt.total_tokens:,} tokens, and the budget is {budget:,}. "
            f"Its largest part is {largest!r}, at {prompt.tokens[largest]:,}.",
        )


def _can_be_look_up(tool: Tool) -> bool:
    """An action that adds to the context must run as a step, or the steps after it would lack what it adds."""
    return tool.read_only and not tool.approval and not tool.context_gives


def _as_tier(model: Model, max_attempts: int) -> Tier:
    if not isinstance(model, Tier):
        return Tier(model, max_attempts)
    if max_attempts != 1 and model.max_attempts not in (1, max_attempts):
        raise UsageError("max_attempts is given twice, to the Planner and to its Tier. Keep one.")
    return model if max_attempts == 1 else dataclasses.replace(model, max_attempts=max_attempts)
