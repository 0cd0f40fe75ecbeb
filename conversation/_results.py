"""Results as a model sees them: attributed, quoted and bounded."""

from collections.abc import Collection

from argi_actions._json import compact
from argi_actions.execution import ExecutionResult, StepResult
from argi_actions.plans._steps import parent_id

_MOST_STEPS = 20
_LEAST_ROOM = 60


def clip(value: object, room: int) -> object:
    """`value` in about `room` characters. What is kept stays where it was, so paths into it still hold."""
    if isinstance(value, str):
        return value if len(value) <= room else f"{value[:room]}... ({len(value) - room:,} more characters)"
    if not isinstance(value, dict | list):
        return value
    if room < _LEAST_ROOM:
        return value if len(value) < room and len(compact(value)) < _LEAST_ROOM else "... (cut)"
    kept: dict[object, object] = {}
    # One long field must not crowd out the id beside it, nor one long row all the other rows.
    share = room - 10 if len(value) == 1 else room // min(len(value) or 1, 3)
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        if room <= 0:
            break
        key = clip(key, _LEAST_ROOM)
        kept[key] = clip(member, max(share, _LEAST_ROOM - 1))
        room -= len(compact(kept[key])) + len(str(key)) + 2
    left_out = len(value) - len(kept)
    if isinstance(value, dict):
        return kept | ({"...": f"{left_out:,} more fields"} if left_out else {})
    return [*kept.values(), *([f"... ({left_out:,} more items)"] if left_out else [])]


def shown_results(run: ExecutionResult, hidden: Collection[str]) -> dict[str, object]:
    """The whole result of each step that a model may know of, by step id."""
    steps = run.plan.calls if run.plan else []
    return {step.id: run.data[step.id] for step in steps if step.id in run.data and step.action not in hidden}


def describe(run: ExecutionResult, hidden: Collection[str], room: int, prefix: str = "") -> dict[str, object]:
    """A run's status, and what became of each step, in about `room` characters."""
    results = shown_results(run, hidden)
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
            entry["error"] = clip(str(errors[0]), 300)
        if unstored := [step.unstored for step in outcomes.get(call.id, ()) if step.unstored]:
            entry["result_not_stored"] = clip(unstored[0], 300)
        if call.id in results:
            entry["result"] = clip(results[call.id], share)
        steps[f"{prefix}{call.id}"] = entry
    earlier = {"earlier_steps_not_listed": len(calls) - _MOST_STEPS} if len(calls) > _MOST_STEPS else {}
    return {"status": str(run.status), **earlier, "steps": steps}
