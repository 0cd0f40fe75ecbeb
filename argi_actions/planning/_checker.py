"""Binding, with the I/O that it needs: live choices, and the app's own rules."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any

from argi_actions.errors import ActionFailed, UsageError
from argi_actions.planning._dialogue import Dialogue
from argi_actions.plans import ErrorStep, Limits, Plan, PlanStatus, Source
from argi_actions.plans._binding import Document, bind, read_document
from argi_actions.plans._choices import Key, LiveChoices
from argi_actions.plans._revision import merge, plan_revised_by
from argi_actions.plans._scope import BindingFacts
from argi_actions.plans._words import Words
from argi_actions.tools import ActionContext, Tool
from argi_actions.tools._callback import Callback
from argi_actions.tools._runtime import live_choices, report_crash

# Choices may depend on an argument whose own choices change its spelling, so a few rounds may be needed.
_ROUNDS_OF_CHOICES = 4


def as_callbacks(functions: Sequence[Callable[..., Any]], label: str) -> list[Callback]:
    """Validators and correction strategies, which may name `plan`, `request` and the context."""
    if not all(map(callable, functions)):
        raise UsageError(f"Each {label} must be a function that takes the plan.")
    offered = ("plan", "request", "typed_args") if label == "validator" else ("plan", "request")
    return [Callback(function, f"A {label}", offered=offered) for function in functions]


async def messages_from(
    callbacks: Sequence[Callback],
    plan: Plan,
    request: str,
    context: ActionContext,
    tools: Mapping[str, Tool] | None = None,
) -> list[str]:
    found: list[str] = []
    offered: dict[str, object] = {"plan": plan, "request": request}
    # Making the typed values runs the parameters' validators, so it is done only on request.
    if tools and any("typed_args" in callback.arguments for callback in callbacks):
        offered["typed_args"] = {s.id: tools[s.action].typed_args(s.args) for s in plan.calls}
    for callback in callbacks:
        try:
            answer = await callback(offered, context)
        except ActionFailed as objection:
            answer = str(objection)
        if isinstance(answer, bool):
            raise UsageError(
                "A validator or a correction gives a message, a list of them, or None; not a bool."
            )
        found += [answer] if isinstance(answer, str) else map(str, answer or ())
    return [message for message in found if message]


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
    choices: LiveChoices = dataclasses.field(default_factory=LiveChoices)
    _crashed: set[Key] = dataclasses.field(default_factory=set)

    def facts(self, revised: Plan | None) -> BindingFacts:
        earlier = self.dialogue.task_turns.get(revised.id, ()) if revised else ()
        words = Words(filter(None, [*self.dialogue.loose_turns, *earlier, self.request]))
        return BindingFacts(
            words,
            self.dialogue.results,
            self.choices,
            limits=self.limits,
            has_policy=self.has_policy,
            ask_inferred=self.ask_inferred,
            today=date.today(),
        )

    async def check(self, given: Any) -> Plan:
        """The plan for a document, which may revise an open one. Raises `BadDocument`."""
        document = read_document(given, self.limits)
        revised = plan_revised_by(document, self.dialogue.open_plans)
        facts = self.facts(revised)
        if revised:
            document = merge(revised, document, self.tools, facts)
        return await self.bind(document, facts, revised)

    async def without_guesses(self, given: Any) -> dict[str, Any] | None:
        """The document with only the values that the user said, if it then waits for the others."""
        steps = [
            {
                "id": step.id,
                "action": step.action,
                "args": {n: value for n, value in step.args.items() if step.sources.get(n) is Source.USER},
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
            objections = await messages_from(self.validators, plan, self.request, self.context, self.tools)
            problems = [ErrorStep("rule_broken", objection) for objection in objections]
        return dataclasses.replace(plan, steps=[*plan.steps, *problems]) if problems else plan

    async def choices_to_show(self, tools: Sequence[Tool]) -> dict[tuple[str, str], list[Any]]:
        """Those that depend on no argument, and so can be given to the model."""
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
                or not callback.can_run(self.context)
            ):
                continue
            try:
                same_call = (callback.identity, key[2])
                if same_call not in fetched:
                    fetched[same_call] = await live_choices(parameter, values, self.context)
                self.choices.known[key] = fetched[same_call]
            except UsageError:
                raise
            except Exception as error:
                report_crash(f"The choices for {key[1]} in {key[0]}", error, self.context)
                self._crashed.add(key)
        return len(self.choices.known) > before
