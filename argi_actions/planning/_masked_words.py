"""Keeping sensitive values out of a plan's request, messages and program."""

import ast
import dataclasses
from collections.abc import Mapping

from argi_actions.plans import ErrorStep, PendingActionStep, Plan
from argi_actions.plans._sensitive import masker_for
from argi_actions.plans._steps import Step
from argi_actions.tools import Tool
from argi_actions.tools._masking import Masker


def written_in(program: str | None, tools: Mapping[str, Tool]) -> Masker:
    """Masks the literals that a program gives to sensitive parameters, even in calls that it has not reached."""
    try:
        nodes = list(ast.walk(ast.parse(program or "")))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return Masker()
    named = {
        target.id: node.value
        for node in nodes
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    given: list[ast.expr] = []
    for call in nodes:
        if isinstance(call, ast.Call) and (tool := tools.get(ast.unparse(call.func))):
            args = dict(zip(tool.params, call.args, strict=False)) | {
                k.arg or "": k.value for k in call.keywords
            }
            given += (args[name] for name in tool.sensitive if name in args)
    given = [named.get(each.id, each) if isinstance(each, ast.Name) else each for each in given]
    return Masker(each.value for each in given if isinstance(each, ast.Constant))


def with_masked_words(plan: Plan, met: Masker) -> Plan:
    """The plan with masks in all that no step needs. `met` has the values that were seen while it was made."""
    if not (masker := Masker([*met.values, *masker_for(plan.steps).values])):
        return plan

    def masked(step: Step) -> Step:
        if isinstance(step, ErrorStep):
            return dataclasses.replace(step, message=masker.text(step.message))
        if isinstance(step, PendingActionStep):
            asked = (dataclasses.replace(q, question=masker.text(q.question)) for q in step.questions)
            return dataclasses.replace(step, questions=tuple(asked))
        return step

    attempts = (dataclasses.replace(each, error=masker.data(each.error)) for each in plan.metrics.attempts)
    return dataclasses.replace(
        plan,
        steps=list(map(masked, plan.steps)),
        message=masker.text(plan.message),
        request=masker.data(plan.request),
        # A program that waits for an answer will be run again.
        program=plan.program if plan.program_state else masker.data(plan.program),
        lookups=masker.data(plan.lookups),
        metrics=dataclasses.replace(plan.metrics, attempts=tuple(attempts)),
    )
