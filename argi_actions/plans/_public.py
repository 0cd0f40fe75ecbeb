"""A plan's `to_dict()`, less what an end user may not see."""

from collections.abc import Mapping
from typing import Any

from argi_actions.plans._steps import MASK


def public_plan(data: Mapping[str, Any]) -> dict[str, Any]:
    """Without its program and that program's look-ups, and with a mask for each hidden value."""
    kept = {key: value for key, value in data.items() if key not in ("program", "program_state", "lookups")}
    return kept | {"steps": list(map(masked_step, data["steps"]))}


def masked_step(step: dict[str, Any], which: str = "hidden") -> dict[str, Any]:
    hidden = step.get(which, ())
    masks: dict[str, object] = {
        key: {name: MASK if name in hidden else value for name, value in step[key].items()}
        for key in ("args", "draft")
        if key in step
    }
    flow = {"for_each": MASK, "when": {"value": MASK, "is": "not_empty"}}
    return step | masks | {key: mask for key, mask in flow.items() if key in hidden}
