"""References, checked against declared return types before anything runs."""

from argi_actions._text import quoted
from argi_actions.plans._forms import Unresolvable, index_of
from argi_actions.tools._coerce import Path
from argi_actions.tools._schema import (
    Schema,
    allowed_values,
    branches,
    child_schema,
    map_children,
    own_branches,
    required_of,
    resolve,
)

# What binding can make of a result of each type. Text may hold any of them.
_BECOMES = {
    "integer": {"integer", "number", "string"},
    "number": {"integer", "number", "string"},
    "boolean": {"boolean"},
    "array": {"array"},
    "object": {"object"},
    "null": {"null"},
}
_KEY_RULES = frozenset({"properties", "patternProperties", "propertyNames"})


def list_of(schema: Schema | None) -> Schema:
    """The result of a `for_each` step."""
    item = {key: value for key, value in (schema or {}).items() if key != "$defs"}
    return {"type": "array", "items": item, "$defs": (schema or {}).get("$defs", {})}


def types_of(schema: Schema) -> set[str] | None:
    """The JSON types that a schema allows, or None if it does not say."""
    if isinstance(kind := schema.get("type"), str) and "$ref" not in schema:
        return {kind}
    names = {branch.get("type") for branch in own_branches(schema)}
    return None if None in names else {str(name) for name in names}


def item_of(schema: Schema) -> Schema:
    """The type of each item of a `for_each`. Raises `Unresolvable` if the value cannot be a list."""
    if "array" not in (types_of(schema) or {"array"}):
        contents = _contents(own_branches(schema))
        raise Unresolvable(f"for_each needs a list, and the value referred to is not one: {contents}")
    return schema_at(schema, (0,), "for_each needs a list, and its value")


def schema_at(schema: Schema, path: Path, label: str) -> Schema:
    """The schema of the value at `path`. Raises `Unresolvable` if the type has no such place."""
    definitions = schema.get("$defs", {})
    for depth, key in enumerate(path):
        options = branches(schema, definitions)
        members = [_member(option, key) for option in options]
        found = [{} if member is True else member for member in members if member is not False]
        if not found:
            place = ".".join(map(str, path[: depth + 1]))
            raise Unresolvable(f"{label} has nothing at {quoted(place)}: {_contents(options)}")
        schema = {"anyOf": found, "$defs": definitions}
    return schema


def looks_like_position(key: str | int) -> bool:
    """A longer number is more likely to be an id."""
    index = index_of(key)
    return index is not None and -10 < index < 10


def refuse_position_in_mapping(schema: Schema, path: Path, label: str) -> None:
    """Raise `Unresolvable` if the last key of `path` is a position in a mapping, which has only keys."""
    holders = [b for b in own_branches(schema_at(schema, path[:-1], label)) if b.get("type") != "null"]
    if all(b.get("type") == "object" and _KEY_RULES.isdisjoint(b) for b in holders) and holders:
        place, exact = ".".join(map(str, path)), [*path[:-1], str(path[-1])]
        raise Unresolvable(
            f"{label} has nothing at {quoted(place)}: it is a mapping there, and has no positions. "
            f"Give one of its keys. If this is one, write the path as {quoted(exact)}"
        )


def _member(branch: Schema, key: str | int) -> object:
    kind = branch.get("type") or ("object" if "properties" in branch else None)
    if kind == "array":
        index = index_of(key)
        length = branch.get("maxItems")
        if index is None or (length is not None and not -length <= index < length):
            return False
        return child_schema(branch, index % length if length else max(index, 0))
    if kind == "object":
        # A declared list of fields is taken as complete, unless the schema says that there are others.
        closed = {"additionalProperties": False} if branch.get("properties") else {}
        return child_schema({**closed, **branch}, str(key))
    return {} if kind is None else False


def _contents(options: list[Schema]) -> str:
    if options and all("maxItems" in option for option in options):
        return f"it holds at most {max(option['maxItems'] for option in options)} items"
    if fields := [name for option in options for name in option.get("properties", ())]:
        return f"the fields there are {', '.join(dict.fromkeys(fields))}"
    if any(option.get("type") == "array" for option in options):
        return 'it is a list, so give a position such as "0", or use for_each'
    if any(option.get("type") == "object" for option in options):
        return "it is an object"
    return "it is a single value, with no fields"


def check_fit(given: Schema, wanted: Schema, label: str, depth: int = 0) -> None:
    """Raise `Unresolvable` if no value of the `given` type could pass as the `wanted` one."""
    sources, targets = types_of(given), types_of(wanted)
    if sources is None or targets is None or "string" in sources:
        return
    # Null fits anything that is optional, which says nothing about the real values.
    if not any(_BECOMES.get(name, targets) & targets for name in sources - {"null"} or sources):
        fields = f" ({_contents(own_branches(given))})" if sources & {"object", "array"} else ""
        raise Unresolvable(
            f"{label} is {' or '.join(sorted(sources))}{fields}, where {' or '.join(sorted(targets))} is needed"
        )
    if sources - {"null"} == targets - {"null"} == {"object"}:
        _check_fields(given, wanted, label)
    # A list of orders, say, where a list of their ids is needed. The depth ends a type that holds itself.
    if sources - {"null"} == targets - {"null"} == {"array"} and depth < 4:
        try:
            items = item_of(given), item_of(wanted)
        except Unresolvable:
            return
        check_fit(*items, f"{label} has an item that", depth + 1)


def _check_fields(given: Schema, wanted: Schema, label: str) -> None:
    """An order, say, where a customer is needed. Only what must fail is refused."""
    shapes = [[b for b in own_branches(s) if b.get("type") == "object"] for s in (given, wanted)]
    clashes = [_clash(source, target) for source in shapes[0] for target in shapes[1]]
    if all(clashes):
        raise Unresolvable(f"{label} {clashes[0]}; build the object from its fields")


def _clash(source: Schema, target: Schema) -> str | None:
    for name in required_of(target):
        if _member(source, name) is False:
            return f"lacks the field {quoted(name)}"
    for name in required_of(source):
        if child_schema(target, name) is False and not resolve(child_schema(source, name), {}).get(
            "readOnly"
        ):
            return f"has the field {quoted(name)}, which is not taken"
    return None


def listed_values(schema: Schema) -> list[object]:
    return [value for branch in own_branches(schema) for value in allowed_values(branch) or ()]


def holds_literal(schema: Schema) -> bool:
    """Whether any part of the type is marked `x-literal`."""
    if schema.get("type") in ("string", "integer", "number", "boolean") and "allOf" not in schema:
        return bool(schema.get("x-literal"))
    pending, followed = [schema], set()
    while pending:
        node = pending.pop()
        if node.get("x-literal"):
            return True
        if (reference := node.get("$ref")) and reference not in followed:
            followed.add(reference)
            pending.append(resolve(node, schema.get("$defs", {})))
        map_children({**node, "$defs": {}}, lambda child: pending.append(child) or child)  # type: ignore[func-returns-value]
    return False
