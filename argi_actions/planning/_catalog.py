"""Tools as a prompt shows them: signatures, which say all that the schemas do in far fewer tokens."""

from collections.abc import Iterator
from typing import Any

from argi_actions._json import compact, to_data
from argi_actions.tools import Tool
from argi_actions.tools._schema import Schema, allowed_values, required_of
from argi_actions.tools._tool import takes_unlisted_arguments

_BOUNDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}
_STRUCTURE = frozenset(
    {"type", "properties", "required", "items", "prefixItems", "additionalProperties", "anyOf", "oneOf"}
    | {"enum", "const", "$ref", "$defs", "description", "default", "examples", "x-literal", *_BOUNDS}
)


def describe_tool(tool: Tool) -> str:
    params = tool.params.values()
    signature = ", ".join(_field(p.name, p.schema, p.required, described=False) for p in params)
    others = ", ..." if takes_unlisted_arguments(tool) else ""
    returns = f" -> {_type(tool.returns)}" if tool.returns and tool.returns.get("type") != "null" else ""
    lines = [f"{tool.name}({signature}{others}){returns}{' [read-only]' if tool.read_only else ''}"]
    lines += filter(None, [_one_line(tool.description)])
    for parameter in params:
        examples = f"e.g. {', '.join(map(compact, parameter.examples))}" if parameter.examples else ""
        rule = "only as the user said it, or from a result" if parameter.grounded else ""
        if note := "; ".join(filter(None, [_one_line(parameter.description).rstrip("."), examples, rule])):
            lines.append(f"{parameter.name}: {note}")
    across = {
        key: tool.parameters[key] for key in ("anyOf", "oneOf", "dependentRequired") if key in tool.parameters
    }
    lines += [f"The arguments must also satisfy {compact(across)}"] if across else []
    schemas = [parameter.schema for parameter in params] + [tool.returns or {}]
    named = {name: body for schema in schemas for name, body in schema.get("$defs", {}).items()}
    lines += [f"type {name} = {_type(body)}" for name, body in named.items()]
    lines += [f"{compact(request)} => {compact(to_data(args))}" for request, args in tool.examples.items()]
    return "\n  ".join(lines)


def describe_result(tool: Tool) -> str:
    """What an action returns, where a reference could lead into it."""
    returns = tool.returns or {}
    if not returns or returns.get("type") in ("null", "string", "integer", "number", "boolean"):
        return ""
    named = [f"type {name} = {_type(body)}" for name, body in returns.get("$defs", {}).items()]
    return "\n".join([f"Returns {_type(returns)}", *named])


def record_types(tool: Tool, name: str) -> Iterator[tuple[str, str]]:
    """Each record type in a tool's signature as it is written there, after the name that it goes by."""
    pending = [(name, tool.returns), *((p.name, p.schema) for p in tool.params.values())]
    for name, schema in pending:
        if isinstance(schema, dict):
            if "properties" in schema:
                yield name, _shape(schema)
            pending += schema.get("properties", {}).items()
            inner = [schema.get("items"), schema.get("additionalProperties"), *schema.get("anyOf", ())]
            pending += [(name, each) for each in inner]


def _one_line(text: Any) -> str:
    return " ".join(str(text).split())


def _field(name: str, schema: Any, required: bool, *, described: bool = True) -> str:
    text = f"{name}{'' if required else '?'}: {_type(schema)}"
    if isinstance(schema, dict) and schema.get("default") is not None:
        text += f" = {compact(schema['default'])}"
    return text + (_remark(schema) if described else "")


def _remark(schema: Any) -> str:
    description = schema.get("description") if isinstance(schema, dict) else None
    return f" /* {_one_line(description)} */" if description else ""


def _type(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "any"
    limits = [f"{sign}{schema[key]}" for key, sign in _BOUNDS.items() if key in schema]
    limits += [
        value if key == "format" else f"{key} {compact(value)}"
        for key, value in schema.items()
        if key not in _STRUCTURE and key != "x-stand-ins"
    ]
    return _shape(schema) + (f"({', '.join(map(str, limits))})" if limits else "")


def _shape(schema: Schema) -> str:
    if "$ref" in schema:
        return str(schema["$ref"]).rpartition("/")[2]
    if (values := allowed_values(schema)) is not None:
        return "|".join(map(compact, values))
    kind = schema.get("type")
    if "properties" in schema:
        required = required_of(schema)
        return "{" + ", ".join(_field(k, v, k in required) for k, v in schema["properties"].items()) + "}"
    if members := schema.get("anyOf") or schema.get("oneOf"):
        return "|".join(map(_type, members))
    if isinstance(kind, list):
        return "|".join(_shape({**schema, "type": name}) for name in kind)
    if kind == "array":
        items = schema.get("prefixItems") or schema.get("items")
        if isinstance(items, list):
            return f"[{', '.join(_type(item) + _remark(item) for item in items)}]"
        return f"list[{_type(items)}{_remark(items)}]"
    if kind == "object" and isinstance(schema.get("additionalProperties"), dict):
        return f"map[{_type(schema['additionalProperties'])}]"
    return str(kind or "any")
