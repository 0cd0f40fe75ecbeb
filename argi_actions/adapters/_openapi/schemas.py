"""OpenAPI's schemas as the library's JSON Schemas: merged, and as a request or a response sees them."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from argi_actions._json import to_data
from argi_actions.adapters._openapi.document import Document, Node
from argi_actions.errors import UsageError
from argi_actions.tools._schema import Schema, check_keywords, map_children, required_of

_UNIONS = ("oneOf", "anyOf")
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_NESTING = frozenset(
    {"properties", "patternProperties", "additionalProperties", "items", "prefixItems", "anyOf"}
)
# Conditions such as `if` and `not` are left to the server.
_KEPT = frozenset(
    {"type", "format", "enum", "const", "default", "description", "required", "dependentRequired"}
    | {"pattern", "multipleOf", "uniqueItems", *_LOWER_BOUNDS, *_UPPER_BOUNDS, *_NESTING}
)
_ANYTHING: Node = {}
_NULL: Node = {"type": "null"}


class Whole(NamedTuple):
    """A complete schema, and the names of the properties that were left out of it."""

    schema: Schema
    left_out: set[str]


class Schemas:
    """A document's schemas, as requests or as responses see them. Each node is worked out once.

    `hidden` is "readOnly" for requests and "writeOnly" for responses. Properties with that mark are left out.
    """

    def __init__(self, document: Document, hidden: str) -> None:
        self._document = document
        self._hidden = hidden
        # Nodes are known by their ids. Each entry holds its node too, so that Python cannot reuse the id.
        self._merged: dict[int, tuple[Node, Node]] = {}
        self._shapes: dict[int, Schema] = {}
        self._pairs: dict[tuple[int, int], Node] = {}
        self._definitions: dict[int, tuple[Schema, list[Schema]]] = {}
        self._names: dict[int, str] = {}
        self._left_out: dict[int, set[str]] = {}

    def shape(self, node: Any) -> Schema:
        """One level of a schema, with no `$ref` or `allOf`. Its children are still the document's nodes."""
        merged = self._merge(node)
        if id(merged) not in self._shapes:
            self._shapes[id(merged)] = self._shape(merged)
        return self._shapes[id(merged)]

    def whole(self, node: Any) -> Whole:
        """The complete schema. Nested types go under `$defs`, so that shared and recursive ones stay small."""
        top, pending = self._definition(self.shape(node))
        pending, definitions = list(pending), {}
        for shape in pending:
            if (name := self._names[id(shape)]) not in definitions:
                definitions[name], inner = self._definition(shape)
                pending += inner
        left_out = {
            name for shape in (self.shape(node), *pending) for name in self._left_out.get(id(shape), ())
        }
        return Whole({**top, "$defs": definitions} if definitions else top, left_out)

    def _definition(self, shape: Schema) -> tuple[Schema, list[Schema]]:
        """A shape with its children written out or referred to, and the shapes that it refers to."""
        if id(shape) not in self._definitions:
            inner: list[Schema] = []

            def written(node: Node) -> Schema:
                if _NESTING.isdisjoint(child := self.shape(node)):
                    return child
                inner.append(child)
                return {"$ref": f"#/$defs/{self._names.setdefault(id(child), f'Type{len(self._names)}')}"}

            self._definitions[id(shape)] = check_keywords(map_children(shape, written), "A schema"), inner
        return self._definitions[id(shape)]

    def _shape(self, merged: Node) -> Schema:
        shape = {k: v for k, v in merged.items() if k in _KEPT and (v is not None or k == "const")}
        shape |= {key: to_data(shape[key]) for key in shape.keys() & {"enum", "const", "default"}}
        if merged.get("contentMediaType") == "application/octet-stream" and "contentEncoding" not in merged:
            shape["format"] = "binary"  # As OpenAPI 3.0 marks a file.
        if union := merged.get("oneOf") or merged.get("anyOf"):
            # Each alternative gets the keywords beside the union, and so stands alone.
            shared = {k: v for k, v in shape.items() if k not in ("anyOf", "description", "default")}
            members = [self._both(shared, member) for member in union] if shared else list(union)
            notes: Schema = {key: shape[key] for key in ("description", "default") if key in shape}
            return {**notes, "anyOf": [*members, _NULL] if merged.get("nullable") is True else members}
        if "properties" in shape:
            declared = {str(name): member for name, member in shape["properties"].items()}
            hidden = {name for name, member in declared.items() if self._merge(member).get(self._hidden)}
            self._left_out[id(shape)] = hidden
            required = [name for name in dict.fromkeys(map(str, required_of(shape))) if name not in hidden]
            members_left = {name: member for name, member in declared.items() if name not in hidden}
            shape["properties"] = members_left | {n: _ANYTHING for n in required if n not in declared}
            shape |= {"type": shape.get("type", "object"), "required": required}
            if declared:
                # As with the library's own types, a misspelt field is a mistake.
                shape.setdefault("additionalProperties", False)
            else:
                del shape["properties"]
        if merged.get("nullable") is True and isinstance(shape.get("type"), str):
            shape["type"] = [shape["type"], "null"]
            shape |= {"enum": [*shape["enum"], None]} if None not in shape.get("enum", [None]) else {}
        return shape

    def _merge(self, node: Any) -> Node:
        """`node` joined with the target of its `$ref` and the parts of its `allOf`."""
        if isinstance(node, bool):
            return _ANYTHING
        if not isinstance(node, dict):
            raise UsageError(f"It has a {type(node).__name__} where a schema must be.")
        if id(node) not in self._merged:
            parts = [self._document.target(node["$ref"])] if "$ref" in node else []
            merged = [self._as_base(part, node) for part in (*parts, *node.get("allOf", ()))]
            if own := {key: value for key, value in node.items() if key not in ("$ref", "allOf")}:
                merged.append(_with_numeric_bounds(own))
            joined = functools.reduce(lambda a, b: _join(a, b, self._both), merged or [_ANYTHING])
            self._merged[id(node)] = node, joined
        return self._merged[id(node)][1]

    def _as_base(self, part: Any, child: Node) -> Node:
        """A base type may list its subtypes as a union. A subtype inherits all but that list."""
        base = self._merge(part)
        listed = (member for key in _UNIONS for member in base.get(key) or () if isinstance(member, dict))
        if any(self._document.follow(member) is child for member in listed):
            return {key: value for key, value in base.items() if key not in _UNIONS}
        return base

    def _both(self, first: Any, second: Any) -> Node:
        """The same node for the same pair, so that joining two recursive types comes to an end."""
        return self._pairs.setdefault((id(first), id(second)), {"allOf": [first, second]})


def _with_numeric_bounds(node: Node) -> Node:
    """OpenAPI 3.0 marks an exclusive bound with a flag."""
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(flag), bool) and node.pop(flag) and bound in node:
            node[flag] = node.pop(bound)
    return node


def _join(first: Node, second: Node, both: Callable[[Any, Any], Node]) -> Node:
    """A schema for the values that fit both. Where two rules cannot be written as one, the second is kept."""
    joined = first | second
    for key in first.keys() & second.keys():
        a, b = first[key], second[key]
        if a is b:
            continue
        if key == "properties":
            joined[key] = (
                a | b | {name: both(a[name], b[name]) for name in a if name in b and a[name] is not b[name]}
            )
        elif key == "items":
            joined[key] = both(a, b)
        elif key == "required":
            joined[key] = required_of(first) + required_of(second)
        elif key == "enum":
            joined[key] = [value for value in a if value in b]
        elif key in _LOWER_BOUNDS or key in _UPPER_BOUNDS:
            joined[key] = max(a, b) if key in _LOWER_BOUNDS else min(a, b)
        elif key == "type" and (a, b) == ("integer", "number"):
            joined[key] = a
        elif key in _UNIONS:
            joined[key] = [both(one, other) for one in a for other in b]
    return joined
