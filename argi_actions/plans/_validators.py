"""Asking the app's validators about a plan. A planner does so for a model's plan, and an executor for an edit."""

import dataclasses
from collections.abc import Mapping, Sequence

from argi_actions.errors import ActionFailed, UsageError
from argi_actions.plans._binding import Document
from argi_actions.plans._plan import Plan
from argi_actions.plans._steps import PendingActionStep, PendingParam
from argi_actions.tools import ActionContext, Tool
from argi_actions.tools._callback import Callback


async def messages_from(
    callbacks: Sequence[Callback],
    plan: Plan,
    request: str,
    context: ActionContext,
    tools: Mapping[str, Tool] | None = None,
) -> list[str]:
    """The objections as text, for where nobody can be asked."""
    found = await objections_from(callbacks, plan, request, context, tools)
    return [each if isinstance(each, str) else each.question for each in found]


async def objections_from(
    callbacks: Sequence[Callback],
    plan: Plan,
    request: str,
    context: ActionContext,
    tools: Mapping[str, Tool] | None = None,
) -> list[str | PendingParam]:
    found: list[str | PendingParam] = []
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
        given = [answer] if isinstance(answer, str | PendingParam) else answer or ()
        found += [each if isinstance(each, PendingParam) else str(each) for each in given]
    return [objection for objection in found if objection]


def with_asks(
    document: Document, plan: Plan, questions: Sequence[PendingParam], tools: Mapping[str, Tool]
) -> Document:
    """The document of a READY plan, with an `ask` for each argument that a validator asks about."""
    steps = dict(zip((step.id for step in plan.calls), document.steps, strict=True))
    actions = {step.id: step.action for step in plan.calls}
    for question in questions:
        if question.step_id not in steps or question.name not in tools[actions[question.step_id]].params:
            raise UsageError(
                f"A validator asks for {question.name!r} of the step {question.step_id!r}. "
                "Name a step of the plan, and one of its action's parameters."
            )
        raw = steps[question.step_id]
        args = {**(raw.get("args") or {}), question.name: {"ask": question.question}}
        steps[question.step_id] = {**raw, "args": args}
    return dataclasses.replace(document, steps=list(steps.values()))


def worded_as(plan: Plan, questions: Sequence[PendingParam]) -> Plan:
    """The plan, with the validators' own wording and choices in its questions."""
    own = {(question.step_id, question.name): question for question in questions}

    def worded(asked: PendingParam) -> PendingParam:
        given = own.get((asked.step_id, asked.name), asked)
        offered = given if given.choices else asked
        return dataclasses.replace(
            asked, question=given.question, choices=offered.choices, labels=offered.labels
        )

    steps = [
        dataclasses.replace(step, questions=tuple(map(worded, step.questions)))
        if isinstance(step, PendingActionStep)
        else step
        for step in plan.steps
    ]
    return dataclasses.replace(plan, steps=steps)
