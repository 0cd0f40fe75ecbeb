"""Binding, with the I/O that it needs: live choices, and the app's own rules."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from argi_actions.chat import File
from argi_actions.errors import UsageError
from argi_actions.planning._dialogue import Dialogue
from argi_actions.planning._program_basics import ProgramAids, source_in, waits_in_program
from argi_actions.plans import ErrorStep, Limits, Plan, PlanStatus, Source
from argi_actions.plans._binding import BadDocument, Document, bind, read_document
from argi_actions.plans._choices import Key, LiveChoices
from argi_actions.plans._revision import giver_needed, merge, plan_revised_by
from argi_actions.plans._scope import BindingFacts
from argi_actions.plans._validators import objections_from, with_asks, worded_as
from argi_actions.plans._words import Words
from argi_actions.tools import ActionContext, Tool
from argi_actions.tools._callback import Callback
from argi_actions.tools._context import MissingContext
from argi_actions.tools._masking import collected
from argi_actions.tools._runtime import live_choices, report_crash

if TYPE_CHECKING:
    from argi_actions.planning._program_checker import ProgramChecker

# Choices may depend on an argument whose own choices change its spelling, so a few rounds may be needed.
_ROUNDS_OF_CHOICES = 4


def as_callbacks(functions: Sequence[Callable[..., Any]], label: str) -> list[Callback]:
    """Validators and correction strategies, which may name `plan`, `request` and the context."""
    if not all(map(callable, functions)):
        raise UsageError(f"Each {label} must be a function that takes the plan.")
    offered = ("plan", "request", "typed_args") if label == "validator" else ("plan", "request")
    return [Callback(function, f"A {label}", offered=offered) for function in functions]


def _was_read_from_files(plan: Plan) -> bool:
    if plan.program_state:
        return bool(plan.program_state.get("has_files"))
    return any(Source.FILE in (*step.sources.values(), step.items_source) for step in plan.calls)


def _not_run_yet(plan: Plan) -> BadDocument:
    calls = ", ".join(step.action for step in plan.calls) or "a program"
    return BadDocument(
        "bad_step",
        f"This needs the result of the open plan ({calls}). Run that first, or repeat its calls here.",
    )


@dataclasses.dataclass
class Checker:
    """Checks the documents of one request. Each list of choices is fetched once."""

    request: str
    tools: Mapping[str, Tool]
    dialogue: Dialogue
    context: ActionContext
    validators: Sequence[Callback]
    limits: Limits
    has_policy: bool
    ask_inferred: bool = False
    programs: ProgramAids = dataclasses.field(default_factory=ProgramAids)
    #: Those of this request. The dialogue has the earlier ones.
    files: Sequence[File] = ()
    choices: LiveChoices = dataclasses.field(default_factory=LiveChoices)
    _crashed: set[Key] = dataclasses.field(default_factory=set)

    def facts(self, revised: Plan | None, said: Sequence[str] = ()) -> BindingFacts:
        now = self.context.now
        earlier = self.dialogue.task_turns.get(revised.id, ()) if revised else ()
        words = Words(
            filter(None, [*said, *self.dialogue.loose_turns, *earlier, self.request]),
            self.context.locale,
            now,
        )
        return BindingFacts(
            words,
            self.dialogue.results,
            self.choices,
            limits=self.limits,
            has_policy=self.has_policy,
            ask_inferred=self.ask_inferred,
            today=now.date(),
            context=self.context,
            request=self.request,
            untrusted_results=self.dialogue.untrusted,
            has_files=bool(self.files or self.dialogue.files or (revised and _was_read_from_files(revised))),
        )

    async def check(self, given: Any) -> Plan:
        """The plan for a document, which may revise an open one. Raises `BadDocument`."""
        if (source := source_in(given)) is not None:
            plan = await self.program_checker().check(source, given)
            called = [*(each["action"] for each in plan.lookups), *(step.action for step in plan.calls)]
            if not plan.revises and (needed := self._open_plan_behind(called)):
                raise _not_run_yet(needed)
            return plan
        document = read_document(given, self.limits)
        revised = plan_revised_by(document, self.dialogue.open_plans)
        if revised and waits_in_program(revised) and not document.drop:
            return await self.program_checker().follow_up(revised, document)
        named = [str(raw.get("action")) for raw in document.steps if isinstance(raw, dict)]
        joined = None if revised else self._open_plan_behind(named)
        if joined and waits_in_program(joined):
            raise _not_run_yet(joined)
        revised = revised or joined
        facts = self.facts(revised)
        if revised:
            document = merge(revised, document, self.tools, facts, append=joined is not None)
        return await self.bind(document, facts, revised)

    def _open_plan_behind(self, actions: Sequence[str]) -> Plan | None:
        """The latest open plan that has yet to give a context value which these actions read.

        "Export it" means the query that was just planned. On its own it would export an older one.
        """
        for plan in self.dialogue.open_plans:
            if giver_needed(plan, actions, self.tools, self.dialogue.overtaken.get(plan.id, ())):
                return plan
        return None

    def program_checker(self) -> "ProgramChecker":
        # Imported here, so that an app whose model writes no program does not load the evaluator.
        from argi_actions.planning._program_checker import ProgramChecker

        return ProgramChecker(
            self.request,
            self.tools,
            self.dialogue,
            self.context,
            self.limits,
            self.programs,
            self.facts,
            self.bind,
        )

    async def without_guesses(self, given: Any) -> dict[str, Any] | None:
        """The document with only the values that the user said or attached, if it then waits for the others."""
        if source_in(given):
            return None
        kept = (Source.USER, Source.FILE)
        steps = [
            {
                "id": step.id,
                "action": step.action,
                "args": {n: value for n, value in step.args.items() if step.sources.get(n) in kept},
            }
            for step in (await self.check(given)).calls
        ]
        document = {"steps": steps}
        return document if (await self.check(document)).status is PlanStatus.PENDING else None

    async def bind(self, document: Document, facts: BindingFacts, revised: Plan | None) -> Plan:
        for _ in range(_ROUNDS_OF_CHOICES):
            self.choices.wanted.clear()
            plan = bind(document, self.tools, facts, revised.id if revised else None)
            if not await self._fetch_wanted():
                break
        problems = [
            ErrorStep(
                "choices_failed", f"The choices for {name} in {tool} could not be read. Try again later."
            )
            for tool, name, _ in sorted(self._crashed & self.choices.wanted.keys())
        ]
        if self.validators and not problems and plan.status is PlanStatus.READY:
            objections = await objections_from(self.validators, plan, self.request, self.context, self.tools)
            problems = [ErrorStep("rule_broken", each) for each in objections if isinstance(each, str)]
            if not problems and (questions := [each for each in objections if not isinstance(each, str)]):
                asking = await self.bind(with_asks(document, plan, questions, self.tools), facts, revised)
                return worded_as(asking, questions)
        return dataclasses.replace(plan, steps=[*plan.steps, *problems]) if problems else plan

    async def choices_to_show(self, tools: Sequence[Tool]) -> dict[tuple[str, str], list[Any]]:
        """The live ones that depend on no argument, and so can be given to the model."""
        live = [(tool, p) for tool in tools for p in tool.params.values() if p.live_choices]
        for tool, parameter in live:
            self.choices.get(tool, parameter, {})
        await self._fetch_wanted()
        found = {
            (tool.name, parameter.name): self.choices.get(tool, parameter, {}) for tool, parameter in live
        }
        return {key: values for key, values in found.items() if values is not None}

    async def _fetch_wanted(self) -> bool:
        """Whether anything new was fetched. One at a time, as they often share a connection."""
        before = len(self.choices.known)
        fetched: dict[Any, list[Any]] = {}
        for key, (parameter, values) in self.choices.wanted.items():
            callback = parameter.live_choices
            if (
                key in self.choices.known
                or key in self._crashed
                or not callback
                or not callback.may_run(self.context)
            ):
                continue
            try:
                same_call = (callback.identity, key[2])
                if same_call not in fetched:
                    fetched[same_call] = await live_choices(parameter, values, self.context)
                self.choices.known[key] = fetched[same_call]
            except MissingContext:
                continue  # An earlier step may give the key, so the executor checks these choices.
            except UsageError:
                raise
            except Exception as error:
                report_crash(f"The choices for {key[1]} in {key[0]}", error, self.context, collected())
                self._crashed.add(key)
        return len(self.choices.known) > before
