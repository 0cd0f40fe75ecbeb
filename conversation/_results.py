"""Results as a model sees them: attributed, quoted and bounded."""

from collections.abc import Collection

from argi_actions.conversation._cutting import Cut, cut_for, cut_in_order
from argi_actions.execution import ExecutionResult, StepResult
from argi_actions.planning import Planner
from argi_actions.plans._steps import parent_id

_MOST_STEPS = 20


def replays_format_1(planner: Planner) -> bool:
    """Whether the planner's model is a recording of format 1, which knows a request by its prompt of that time."""
    return any(getattr(client, "recorded_style", None) == "document" for client in planner.chat_clients)


def cut_of(planner: Planner, message: str) -> Cut:
    """How to cut long results for the prompt about this message."""
    return cut_in_order if replays_format_1(planner) else cut_for(message)


def shown_results(run: ExecutionResult, hidden: Collection[str]) -> dict[str, object]:
    """The whole result of each step that a model may know of, by step id."""
    steps = run.plan.calls if run.plan else []
    return {step.id: run.data[step.id] for step in steps if step.id in run.data and step.action not in hidden}


def describe(
    run: ExecutionResult, hidden: Collection[str], room: int, cut: Cut, prefix: str = ""
) -> dict[str, object]:
    """A run's status, and what became of each step, in about `room` characters."""
    results, masker = shown_results(run, hidden), run._masker()
    outcomes: dict[str, list[StepResult]] = {}
    for step in run.steps:
        outcomes.setdefault(parent_id(step.id), []).append(step)
    calls = run.plan.calls if run.plan else []
    share = room // max(1, min(len(results), _MOST_STEPS))
    steps: dict[str, object] = {}
    for call in calls[-_MOST_STEPS:]:
        statuses = [str(step.status) for step in outcomes.get(call.id, ())]
        counts = {status: statuses.count(status) for status in dict.fromkeys(statuses)}
        entry: dict[str, object] = {
            "action": call.action,
            "status": statuses[0] if len(statuses) == 1 else counts,
        }
        if errors := [step.error for step in outcomes.get(call.id, ()) if step.error]:
            entry["error"] = cut(masker.text(str(errors[0])), 300)
        if unstored := [step.unstored for step in outcomes.get(call.id, ()) if step.unstored]:
            entry["result_not_stored"] = cut(unstored[0], 300)
        if call.id in results:
            entry["result"] = cut(masker.data(results[call.id]), share)
        steps[f"{prefix}{call.id}"] = entry
    earlier = {"earlier_steps_not_listed": len(calls) - _MOST_STEPS} if len(calls) > _MOST_STEPS else {}
    return {"status": str(run.status), **earlier, "steps": steps}
