"""What a model is told of its calls."""

from collections.abc import Iterator, Sequence

from argi_actions._json import compact
from argi_actions._text import in_words, result_for_model
from argi_actions.agents._session import Write, signatures
from argi_actions.execution import ExecutionResult, StepResult, StepStatus
from argi_actions.plans import Plan
from argi_actions.tools import ToolRegistry


def step_text(step: StepResult, run: ExecutionResult) -> str:
    """A step's result as JSON, or why there is none."""
    if step.status is not StepStatus.SUCCEEDED:
        stopped = f" {run.error}" if run.error and step.status is StepStatus.NOT_RUN else ""
        return step.error or f"This call was {in_words(step.status)}.{stopped}"
    if step.unstored and step.shown:
        return f"Done, but its result cannot be shown: {step.unstored}"
    if not step.shown or step.id not in run.data:
        return "Done. Its result is not shown."
    text = result_for_model(step.data)
    edits = [each.edited_args for each in run.decisions if each.step_id == step.id and each.edited_args]
    return f"{text}\n[The approver changed the arguments to {compact(edits[-1])}]" if edits else text


def repeats(plan: Plan, made: Sequence[Write], tools: ToolRegistry) -> Iterator[tuple[str, str]]:
    """Each step that would make a write again, with what to say. Nobody reads an agent's plan beforehand.

    Another kind of write in between gives a repeat a purpose, as in build, edit, build.
    """
    earlier, planned = list(made), signatures(plan)
    for step in plan.calls:
        if not step.writes:
            continue
        since = next((n for n in range(len(earlier), 0, -1) if earlier[n - 1].action != step.action), 0)
        call = Write(step.action, planned[step.id])
        if call in earlier[since:] and not tools[step.action].repeatable:
            yield step.id, f"{step.action} would run a second time with the same arguments."
        earlier.append(call)
