"""Small JSON Schema helpers. None of them changes its input."""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import unquote

from argi_actions.errors import UsageError

Schema = dict[str, Any]

_HOLDS_MAP = frozenset({"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"})
_HOLDS_SCHEMAS = frozenset(
    {"items", "prefixItems", "additionalProperties", "propertyNames", "contains"}
    | {"anyOf", "oneOf", "allOf", "not", "if", "then", "else"}
)
_DROPPED = frozenset({"title", "$defs", "definitions", "discriminator"})
_JSON_TYPES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}
_BOUNDS = ("minimum", "maximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems")
_KEYWORD_TYPES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_BOUNDS, ("number", "integer")),
    **dict.fromkeys(("exclusiveMinimum", "exclusiveMaximum"), ("number", "integer", "boolean")),
    **dict.fromkeys(("enum", "anyOf", "oneOf", "allOf", "prefixItems"), ("array",)),
    **dict.fromkeys(("properties", "patternProperties"), ("object",)),
    "additionalProperties": ("object", "boolean"),
    "items": ("object", "array", "boolean"),
    "pattern": ("string",),
    "required": ("array", "boolean"),
}


def json_type(value: Any) -> str:
    """The JSON Schema type name of a JSON value."""
    if name := _JSON_TYPES.get(type(value)):
        return name
    return "string" if isinstance(value, str) else "array" if isinstance(value, list) else "object"


def map_children(schema: Mapping[str, Any], change: Callable[[Schema], Schema]) -> Schema:
    """A copy with `change` applied to each direct subschema. A property's name is never taken for a keyword."""

    def each(child: Any) -> Any:
        if isinstance(child, list):
            return [each(member) for member in child]
        return change(child) if isinstance(child, dict) else child

    copy = dict(schema)
    for key, value in schema.items():
        if key in _HOLDS_MAP and isinstance(value, dict):
            copy[key] = {name: each(child) for name, child in value.items()}
        elif key in _HOLDS_SCHEMAS:
            copy[key] = each(value)
    return copy


def self_contained(schema: Any, root: Mapping[str, Any]) -> Schema:
    """`schema` without titles, and with its references into `root` written out. Only cycles stay in `$defs`."""
    names: dict[str, str] = {}
    definitions: Schema = {}

    def expand(node: Schema, inside: tuple[str, ...]) -> Schema:
        own = {
            k: v
            for k, v in node.items()
            if k not in _DROPPED and (v is not None or k in ("default", "const"))
        }
        if own.get("nullable") is True and isinstance(own.get("type"), str):
            # OpenAPI's way to allow null.
            own["type"] = [own["type"], "null"]
        reference = own.pop("$ref", None)
        own = map_children(own, lambda child: expand(child, inside))
        if isinstance(own.get("allOf"), list) and len(own["allOf"]) == 1:
            own = {**own.pop("allOf")[0], **own}
        if reference is None:
            return own
        if reference in inside and reference not in names:
            name = reference.rpartition("/")[2].strip("#") or "Root"
            names[reference] = name if name not in names.values() else f"{name}{len(names)}"
        if reference not in names:
            body = expand(_follow(reference, root), (*inside, reference))
            if reference not in names:
                return {**body, **own}
            definitions[names[reference]] = body
        return {"$ref": f"#/$defs/{names[reference]}", **own}

    if not isinstance(schema, dict):
        return {} if schema else {"not": {}}
    expanded = expand(schema, ())
    return {**expanded, "$defs": definitions} if definitions else expanded


def _follow(reference: str, root: Mapping[str, Any]) -> Schema:
    node: Any = root if reference == "#" or reference.startswith("#/") else None
    try:
        for part in reference.split("/")[1:]:
            key = unquote(part).replace("~1", "/").replace("~0", "~")
            node = node[int(key)] if isinstance(node, list) else node[key]
    except (LookupError, TypeError, ValueError):
        node = None
    if not isinstance(node, dict):
        raise UsageError(f"The schema's reference {reference!r} leads nowhere. Put its target under $defs.")
    return node


def resolve(schema: Any, definitions: Mapping[str, Any]) -> Schema:
    """One node of a self-contained schema, with its own reference followed."""
    if not isinstance(schema, dict):
        return {}
    if "$ref" not in schema:
        return schema
    target = definitions.get(schema["$ref"].removeprefix("#/$defs/"), {})
    return {key: value for key, value in {**target, **schema}.items() if key != "$ref"}


def branches(schema: Any, definitions: Mapping[str, Any], depth: int = 0) -> list[Schema]:
    """The alternatives that a schema allows, each with at most one `type`."""
    node = resolve(schema, definitions)
    members = node.get("anyOf") or node.get("oneOf")
    # Where there are also properties, the union only restricts them. The depth ends a union of itself.
    if members and "properties" not in node and depth < 8:
        shared = {key: value for key, value in node.items() if key not in ("anyOf", "oneOf")}
        return [{**shared, **b} for member in members for b in branches(member, definitions, depth + 1)]
    if isinstance(node.get("type"), list):
        return [{**node, "type": name} for name in node["type"]]
    return [node]


def own_branches(schema: Mapping[str, Any]) -> list[Schema]:
    """The alternatives of a self-contained schema."""
    return branches(schema, schema.get("$defs", {}))


def required_of(schema: Mapping[str, Any]) -> list[str]:
    """An object's required properties. In older drafts `required` is a flag, and names none."""
    return schema["required"] if isinstance(schema.get("required"), list) else []


def allowed_values(schema: Mapping[str, Any]) -> list[Any] | None:
    """The values of an enum or a constant."""
    return [schema["const"]] if "const" in schema else schema.get("enum")


def child_schema(schema: Mapping[str, Any], key: str | int) -> Any:
    """The schema of one member of an object or array: False where there can be no such member."""
    if isinstance(key, int):
        items = schema.get("items", {})
        fixed = items if isinstance(items, list) else schema.get("prefixItems", [])
        if key < len(fixed):
            return fixed[key]
        return {} if isinstance(items, list) else items
    if key in schema.get("properties", {}):
        return schema["properties"][key]
    return {} if "patternProperties" in schema else schema.get("additionalProperties", {})


def check_keywords(schema: Schema, where: str) -> Schema:
    """Refuse, when a tool is declared, a schema that validation would trip over later."""
    declared = schema.get("type", [])
    for name in declared if isinstance(declared, list) else [declared]:
        if name not in _JSON_TYPES.values():
            names = ", ".join(_JSON_TYPES.values())
            raise UsageError(f"{where}: {name!r} is not a JSON Schema type. Use: {names}.")
    for key in schema.keys() & _KEYWORD_TYPES.keys():
        if json_type(schema[key]) not in _KEYWORD_TYPES[key]:
            raise UsageError(
                f"{where}: {key!r} must be a JSON {_KEYWORD_TYPES[key][0]}, not {schema[key]!r}."
            )
    for name, member in schema.get("properties", {}).items():
        if not isinstance(member, dict | bool):
            raise UsageError(
                f'{where}: {name!r} needs a schema such as {{"type": "string"}}, not {member!r}.'
            )
        if isinstance(member, dict):
            check_keywords(member, f"{where}, property {name!r}")
    map_children({**schema, "properties": {}}, lambda child: check_keywords(child, where))
    return schema


def object_members(schema: Schema) -> tuple[Schema, list[str]]:
    """The properties of a self-contained object schema, and the required ones, those of its `allOf` included."""
    definitions = schema.get("$defs", {})
    top = resolve(schema, definitions)
    members: Schema = {}
    required: list[str] = []
    for part in (top, *(resolve(part, definitions) for part in top.get("allOf", ()))):
        members |= {key: member for key, member in part.get("properties", {}).items() if key not in members}
        required += required_of(part)
    # Older drafts mark it on the property.
    required += [key for key, member in members.items() if resolve(member, {}).get("required") is True]
    # A property that only some alternatives have is optional here, and checked with the others as a whole.
    for part in (*top.get("anyOf", ()), *top.get("oneOf", ())):
        members |= {key: {} for key in resolve(part, definitions).get("properties", {}) if key not in members}
    return members | {key: {} for key in required if key not in members}, required


def object_schema(properties: Mapping[str, Schema], required: list[str]) -> Schema:
    """A closed object of self-contained schemas, with their `$defs` gathered at the root."""
    definitions: Schema = {}
    members: Schema = {}
    for name, schema in properties.items():
        own = schema.get("$defs", {})
        if any(definitions.get(key, body) != body for key, body in own.items()):
            schema = _prefix_definitions(schema, f"{name}_")
        definitions |= schema.get("$defs", {})
        members[name] = {key: value for key, value in schema.items() if key != "$defs"}
    whole = {"type": "object", "properties": members, "required": required, "additionalProperties": False}
    return {**whole, "$defs": definitions} if definitions else whole


def _prefix_definitions(schema: Schema, prefix: str) -> Schema:
    copy = map_children(schema, lambda child: _prefix_definitions(child, prefix))
    if "$ref" in copy:
        copy["$ref"] = copy["$ref"].replace("#/$defs/", f"#/$defs/{prefix}")
    if "$defs" in copy:
        copy["$defs"] = {prefix + name: body for name, body in copy["$defs"].items()}
    return copy
