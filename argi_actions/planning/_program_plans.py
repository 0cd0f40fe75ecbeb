"""What a program ends in: steps to bind, an answer, a question for the user, or a mistake to correct."""

import dataclasses
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from argi_actions._text import quoted
from argi_actions.errors import UsageError
from argi_actions.language._text import Phrase, translate
from argi_actions.planning._calls import continues
from argi_actions.planning._program_basics import waits_in_program
from argi_actions.planning._program_run import ProgramRun
from argi_actions.plans import ErrorStep, PendingActionStep, PendingParam, Plan, Source
from argi_actions.plans._binding import BadDocument, Document, copied, read_document
from argi_actions.plans._choices import chosen
from argi_actions.plans._forms import escape
from argi_actions.plans._frozen import thaw
from argi_actions.plans._scope import BindingFacts
from argi_actions.plans._words import tokens
from argi_actions.programs._errors import NotFound, ProgramError
from argi_actions.programs._evaluator import Evaluation, Findings, Question
from argi_actions.programs._labels import IdLabels
from argi_actions.programs._later import as_json
from argi_actions.programs._program import Program
from argi_actions.programs._types import mistakes_in
from argi_actions.programs._values import ANSWER, HIDDEN, UNTRUSTED, Value

_NOT_FOUND = Phrase("program.not_found", "I looked, and found nothing for this: {what}.")
_NOTHING_TO_DO = Phrase("program.nothing_to_do", "I looked, and found nothing to do.")
_NOT_A_CHOICE = Phrase("program.not_a_choice", "{value} is not one of the choices.")
_STATE_FORMAT = 1

Bind = Callable[[Document], Awaitable[Plan]]


def failure(errors: Sequence[ProgramError], message: str = "") -> Plan:
    return Plan([ErrorStep(error.code, str(error)) for error in errors], message)


def revised_by(program: Program, flag: object, open_plans: Sequence[Plan]) -> Plan | None:
    """The open plan that a program says that it replaces."""
    if not open_plans or not (flag is True or "revise" in program.called):
        return None
    named = {tool.name for tool in program.tools}
    return next((plan for plan in open_plans if named & {step.action for step in plan.calls}), open_plans[0])


def repeats(plan: Plan, previous: Plan, program: Program) -> bool:
    """Whether a program that did not say so is the open plan over again. Nothing of that plan is lost then."""
    if waits_in_program(previous):
        writes = {tool.name for tool in program.tools}
        return not plan.errors and previous.calls[0].action in writes
    calls, tools = [{"action": s.action, "args": s.args} for s in plan.calls], list(program.actions.values())
    return bool(calls) and all(
        any(continues(call, dataclasses.replace(previous, steps=[step]), tools) for call in calls)
        for step in previous.calls
    )


async def plan_of(run: ProgramRun, facts: BindingFacts, bind: Bind, message: str = "") -> Plan:
    """Check the program and run it. Raises `BadDocument`, or the `ModelError` of a pick."""
    if mistakes := mistakes_in(run.program, facts.words.has):
        return failure(mistakes)
    try:
        evaluation = await run.finish()
    except ProgramError as error:
        # The user is told why a look-up failed only where the model is.
        causes = (entry["error"] for entry in run.trace if entry["error"])
        cause = next((cause for cause in causes if f"failed: {cause}" in error.message), "")
        return failure([error], translate(cause, facts.locale))
    except NotFound as nothing:
        text = _NOT_FOUND(what=str(nothing)) if str(nothing) else _NOTHING_TO_DO()
        return _nothing(translate(text, facts.locale))
    except Question as question:
        return _waiting(question, run, facts)
    said = " ".join(filter(None, evaluation.said))
    steps = evaluation.steps or ([] if said else _reads_as_steps(evaluation))
    if not steps and evaluation.asked:
        # No step takes the answer, so the user's next message goes to the model.
        return _nothing(" ".join(filter(None, [said, *dict.fromkeys(evaluation.asked)])))
    if not steps and said:
        return Plan.answering(said)
    if not steps:
        gives_up = "revise" in run.program.called and not run.trace
        return _nothing(message if gives_up else translate(_NOTHING_TO_DO(), facts.locale))
    _note_origins(evaluation, facts)
    return await bind(read_document({"steps": steps, "message": said or message}, facts.limits))


def _nothing(message: str) -> Plan:
    return Plan.failed("no_action", message, message)


def _reads_as_steps(evaluation: Evaluation) -> list[dict[str, Any]]:
    """A program that can only read, and says nothing, is a request to run those reads and show their results."""
    program = evaluation.program
    if program.writes or "say" in program.called:
        return []
    reads = [read for read in evaluation.made_reads.values() if read.tool.name in program.actions]
    return [
        {"action": read.tool.name, "args": {name: escape(value) for name, value in read.args.items()}}
        for read in reads
        if not (read.is_private or evaluation.asked)
    ]


def _note_origins(evaluation: Evaluation, facts: BindingFacts) -> None:
    """Tell binding where each known value came from. It judges the model's own literals by the user's words."""
    tools = {step["id"]: evaluation.program.actions[step["action"]] for step in evaluation.steps}
    labels = IdLabels(
        [
            evaluation.findings.reads[key].data
            for key, read in evaluation.made_reads.items()
            if read.tool.show_result and not (read.tool.untrusted or read.is_private)
        ]
    )
    for path, value in evaluation.leaves.items():
        tool = tools[path[0]]
        parameter = tool.parameter(str(path[2])) if path[1] == "args" else None
        # As for a step's result: a look-up of something that the model made up does not ground a value.
        source = _source_of(value, facts, is_strict=tool.read_only or bool(parameter and parameter.grounded))
        reads = sorted(mark.detail for mark in value.marks if mark.kind == "read")
        name = next(key for key in reversed(path) if isinstance(key, str))
        facts.note(path, source, reads, labels.label_of(value, name), hidden=HIDDEN in value.marks)


def _source_of(value: Value, facts: BindingFacts, *, is_strict: bool) -> Source:
    """A value counts as a result only if the model mixed in nothing of its own."""
    if UNTRUSTED in value.marks:
        return Source.UNTRUSTED
    is_read = any(mark.kind == "read" for mark in value.marks)
    if not is_read and ANSWER not in value.marks:
        return Source.INFERRED
    kinds = ("literal", "query") if is_strict else ("literal",)
    for each in (as_json(mark.detail) for mark in value.marks if mark.kind in kinds):
        is_glue = isinstance(each, str) and not tokens(each)
        if not (is_glue or facts.words.has(each) or facts.implied.has(each, "", {}, ())):
            return Source.INFERRED
    return Source.RESULT if is_read else Source.USER


def _waiting(question: Question, run: ProgramRun, facts: BindingFacts) -> Plan:
    """One step stands for the whole program, as the answer may decide which steps there are."""
    program, findings = run.program, run.findings
    tools = program.tools
    tool = next((tool for tool in tools if not tool.read_only), tools[-1] if tools else None)
    asked = PendingParam(
        "s1",
        question.name,
        translate(question.text, facts.locale),
        question.schema,
        question.choices,
        question.reason and translate(question.reason, facts.locale),
        labels=question.labels,
    )
    results = {name: data for name, data in findings.results.items() if name in program.source}
    state = {
        "format": _STATE_FORMAT,
        "asked": question.key,
        "answers": findings.answers,
        "picks": findings.picks,
        "said": facts.words.turns,
        "results": results,
        "untrusted": [name for name in results if name in findings.untrusted],
        **({"has_files": True} if facts.has_files else {}),
    }
    step = PendingActionStep(
        "s1", tool.name if tool else "say", {}, writes=program.writes, questions=(asked,)
    )
    return Plan([step], program_state=state)


def answered(plan: Plan, values: Mapping[str, object], findings: Findings) -> list[str] | Plan:
    """Add a waiting program's state and its answer to `findings`, and give the user's earlier words.

    An answer that is none of the choices gives the plan that asks again.
    """
    state, (question,) = thaw(plan.program_state), plan.pending_params
    if state.get("format") != _STATE_FORMAT:
        raise UsageError("This plan's program was stored by a later release. Upgrade argi-actions.")
    key = f"{question.step_id}.{question.name}"
    if unknown := values.keys() - {question.name, key}:
        raise UsageError(f"The plan has no value named {min(unknown)!r}. It waits for: {key}.")
    findings.answers, findings.picks = state["answers"], state["picks"]
    findings.results, findings.untrusted = state["results"], state["untrusted"]
    for given in values.values():
        try:
            answer = chosen(question, copied(given))
        except ValueError as error:
            raise UsageError(f"The value for {key!r} has no JSON form that is exact: {error}.") from None
        if question.choices and (answer not in question.choices or isinstance(answer, bool)):
            reason = translate(_NOT_A_CHOICE(value=quoted(answer)), plan.locale)
            (waiting,) = plan.steps
            assert isinstance(waiting, PendingActionStep)
            step = dataclasses.replace(waiting, questions=(dataclasses.replace(question, reason=reason),))
            return Plan([step], program_state=plan.program_state)
        findings.answers[state["asked"]] = answer
    return list(state["said"])


def answer_in(document: Document, plan: Plan) -> dict[str, object]:
    """The answer that a model's steps give to a waiting program. Raises `BadDocument` if they give none."""
    (question,) = plan.pending_params
    arguments = [
        step["args"]
        for step in document.steps
        if isinstance(step, dict) and isinstance(step.get("args"), dict)
    ]
    given = [
        value
        for args in arguments
        for name, value in args.items()
        if name == question.name or value in question.choices
    ]
    if len(given) != 1 or sum(map(len, arguments)) != 1:
        raise BadDocument(
            "bad_step",
            f"The plan is a program that waits for {question.name}. Give only that argument, or a whole new program.",
        )
    return {question.name: given[0]}
