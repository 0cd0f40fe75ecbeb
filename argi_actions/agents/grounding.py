"""How the results that a model was shown can ground the values in its later tool calls."""

from collections.abc import Mapping
from typing import Any

from argi_actions.plans import Source
from argi_actions.plans.forms import escape, form_of
from argi_actions.plans.scope import leaves
from argi_actions.plans.steps import Call
from argi_actions.tools import Tool

# Shorter text is part of another text too often by chance.
_SHORTEST_PART = 4


def as_plan_data(tool: Tool, args: Mapping[str, Any], results: Mapping[str, Any]) -> dict[str, Any]:
    """A tool call's arguments as a plan's. A grounded value copied from a result becomes a reference to it."""
    grounded = {name for name, parameter in tool.params.items() if parameter.grounded}
    origins = {
        (type(leaf), leaf): {"from_result": name, "path": list(path)}
        for name, data in (results.items() if grounded else ())
        for path, leaf in leaves(data)
        if leaf is not None
    }

    def traced(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(traced, value))
        if isinstance(value, dict):
            return escape(value) if form_of(value) else {key: traced(each) for key, each in value.items()}
        return origins.get((type(value), value), value) if isinstance(value, str | int | float) else value

    def plain(value: Any) -> Any:
        # In a plan, empty text is a missing value. A tool call often means it, as in an edit that deletes.
        return {"literal": ""} if value == "" else escape(value)

    return {name: traced(value) if name in grounded else plain(value) for name, value in args.items()}


def without_echoes(result: Any, step: Call) -> Any:
    """A result with None for each value that only repeats what the model made up for that call."""
    inferred = [value for name, value in step.args.items() if step.sources.get(name) == Source.INFERRED]
    made_up = {_letters(leaf) for _, leaf in leaves(inferred)}

    def kept(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(kept, value))
        if isinstance(value, dict):
            return {key: kept(each) for key, each in value.items()}
        text = _letters(value)
        is_part = len(text) >= _SHORTEST_PART and any(text in each for each in made_up)
        return None if is_part or text in made_up else value

    return kept(result) if made_up else result


def _letters(value: object) -> str:
    return "".join(filter(str.isalnum, str(value).casefold()))
