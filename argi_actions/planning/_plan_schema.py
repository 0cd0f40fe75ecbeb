"""The JSON Schema of a plan document: each action's name, tied to the names and types of its arguments.

The schema requires as little as it can, because a model fills every required key, with nonsense if need be.
It also leaves out bounds, patterns and listed values. A grammar that enforced them would turn the user's
"200" into 20, where binding asks the user.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from argi_actions._json import compact
from argi_actions.tools import Tool
from argi_actions.tools._schema import Schema, allowed_values, json_type, own_branches
from argi_actions.tools._tool import takes_unlisted_arguments

# A larger schema costs more than it saves.
_MOST_BYTES = 12_000
_TEXT = {"type": "string"}
_OBJECT = {"type": "object", "additionalProperties": True}
_KINDS: dict[object, Schema] = {
    "string": _TEXT,
    "integer": {"type": "number"},
    "number": {"type": "number"},
    "boolean": {"type": "boolean"},
    "null": {"type": "null"},
    "array": {"type": "array", "items": {}},
    "object": _OBJECT,
}
_FLOW = {"id": _TEXT, "for_each": {"anyOf": [_KINDS["array"], _OBJECT]}, "when": _OBJECT}


@dataclass(frozen=True, slots=True)
class ReplyParts:
    """What this turn's reply may hold beside its steps."""

    revision: bool = False
    look_ups: bool = False


def plan_schema(tools: Sequence[Tool], parts: ReplyParts) -> Schema:
    """The schema for these tools. With none, or too many, it has only the outline of a step."""
    steps = [_step({"type": "string", "enum": [tool.name]}, _arguments(tool)) for tool in tools]
    fits = steps and len(compact(steps)) <= _MOST_BYTES
    step = {"anyOf": steps} if fits else _step(_TEXT, _OBJECT)
    # Some grammars put the required keys first, so they are listed first here too.
    members: Schema = {"revises": {"type": "boolean"}} if parts.revision else {}
    members["steps"] = {"type": "array", "items": step}
    required = list(members)
    if parts.revision:
        members["drop"] = {"type": "array", "items": _TEXT}
    if parts.look_ups:
        members["look_up"] = {
            "type": "array",
            "items": _closed({"action": _TEXT, "args": _OBJECT}, ["action"]),
        }
    return _closed({**members, "message": _TEXT}, required)


def _closed(properties: Schema, required: list[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _step(action: Schema, args: Schema) -> Schema:
    return _closed({"action": action, "args": args, **_FLOW}, ["action", "args"])


def _arguments(tool: Tool) -> Schema:
    if takes_unlisted_arguments(tool):
        return _OBJECT
    return _closed({name: _value(parameter.schema) for name, parameter in tool.params.items()}, [])


def _value(schema: Schema) -> Schema:
    """A value of the parameter's own type, or an object, which may be a reference or a question."""
    names: list[object] = []
    for branch in own_branches(schema):
        listed = allowed_values(branch)
        names += map(json_type, listed) if listed else [branch.get("type")]
    if not all(isinstance(name, str) and name in _KINDS for name in names):
        return {}
    kinds = {compact(_KINDS[name]): _KINDS[name] for name in (*names, "object")}
    return {"anyOf": list(kinds.values())} if len(kinds) > 1 else _OBJECT
