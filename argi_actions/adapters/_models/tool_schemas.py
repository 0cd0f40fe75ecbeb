"""A tool's JSON Schema, in a form that providers take.

These schemas only guide a model. Its calls are still checked against the tool's own schema.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

from argi_actions.adapters._models.wire import Json

Schema = Mapping[str, Any]

_HOLD_NAMED_SCHEMAS = ("properties", "$defs", "definitions")
_COMBINATORS = ("allOf", "anyOf", "oneOf")
_HOLD_SCHEMAS = frozenset({"items", "prefixItems", "additionalProperties", *_COMBINATORS})
_HOLD_ANY = _HOLD_SCHEMAS.union(_HOLD_NAMED_SCHEMAS)
_REFUSED_AT_THE_ROOT = frozenset({"$ref", "not", "enum", "const", *_COMBINATORS})
# Ollama drops these keywords before the model sees the tool.
_LOST_IN_OLLAMA = (
    *("format", "pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minItems", "maxItems"),
)
# References can repeat each other, so that writing them all out takes exponential space.
_MAX_INLINED = 200


def for_any_provider(schema: Schema) -> Json:
    """The root is a plain object, and every array has `items`. OpenAI and Anthropic refuse anything else."""
    root = {"type": "object", "properties": {}, **_plain_root(schema, schema)}
    result: Json = _rewritten(root, _with_items)
    return result


def for_gemini(schema: Schema) -> Json:
    """Gemini knows `enum` and `anyOf`, but not `const`, `oneOf` or `discriminator`."""
    result: Json = _rewritten(schema, _with_basic_keywords)
    return result


def for_ollama(schema: Schema) -> Json:
    """Ollama shows a model only types, enums and descriptions, so references and bounds are written out."""
    inlined = 0

    def expand(node: Any, parents: tuple[str, ...]) -> Json:
        nonlocal inlined
        if not isinstance(node, Mapping):
            return {}
        if reference := node.get("$ref"):
            inlined += 1
            is_cut = reference in parents or inlined > _MAX_INLINED
            target = {"type": "object"} if is_cut else _resolved(reference, schema)
            return expand({**target, **_without(node, "$ref")}, (*parents, reference))
        plain = _with_basic_keywords(_without(node, "$defs", "definitions", "additionalProperties"))
        notes = [f"{key}: {plain.pop(key)}" for key in _LOST_IN_OLLAMA if key in plain]
        plain = with_note(plain, f"({', '.join(notes)})") if notes else plain
        return _map_children(plain, lambda child: expand(child, parents))

    return expand(schema, ("#",))


def with_note(schema: Any, note: str) -> Json:
    """The schema with `note` at the end of its description."""
    schema = schema if isinstance(schema, Mapping) else {}
    return {**schema, "description": f"{schema.get('description') or ''} {note}".strip()}


def _map_children(schema: Schema, change: Callable[[Any], Any]) -> Json:
    result = dict(schema)
    for key, value in schema.items():
        if key in _HOLD_SCHEMAS:
            result[key] = list(map(change, value)) if isinstance(value, (list, tuple)) else change(value)
        elif key in _HOLD_NAMED_SCHEMAS and isinstance(value, (dict, Mapping)):
            result[key] = {name: change(child) for name, child in value.items()}
    return result


def _rewritten(schema: Any, rewrite: Callable[[Json], Json]) -> Any:
    if isinstance(schema, dict) and _HOLD_ANY.isdisjoint(schema):
        return rewrite(dict(schema))
    if not isinstance(schema, (dict, Mapping)):
        return schema
    return rewrite(_map_children(schema, lambda child: _rewritten(child, rewrite)))


def _without(schema: Schema, *keys: str) -> Json:
    return {key: value for key, value in schema.items() if key not in keys}


def _any_of(schemas: list[Any]) -> Any:
    distinct = [schema for index, schema in enumerate(schemas) if schema not in schemas[:index]]
    return {"anyOf": distinct} if len(distinct) > 1 else distinct[0] if distinct else {}


def _with_items(schema: Json) -> Json:
    kind = schema.get("type")
    is_array = kind == "array" or (isinstance(kind, list) and "array" in kind)
    if not is_array or isinstance(schema.get("items"), Mapping):
        return schema
    if isinstance(schema.get("items"), list):
        # A tuple, as older drafts of JSON Schema write it.
        schema = {**schema, "prefixItems": schema["items"]}
    return {**schema, "items": _any_of(schema.get("prefixItems", []))}


def _with_basic_keywords(schema: Json) -> Json:
    result = _without(schema, "discriminator", "$schema")
    if "const" in result:
        result["enum"] = [result.pop("const")]
    if "oneOf" in result:
        result["anyOf"] = result.pop("oneOf")
    return result


def _resolved(reference: str, root: Schema) -> Schema:
    """What a reference inside the same document points at. Any other reference allows anything."""
    node: Any = root if reference.startswith("#") else None
    for key in reference.split("/")[1:]:
        node = node.get(key.replace("~1", "/").replace("~0", "~")) if isinstance(node, Mapping) else None
    return node if isinstance(node, Mapping) else {}


def _plain_root(schema: Schema, root: Schema, parents: tuple[str, ...] = ()) -> Schema:
    """One object with the properties of every branch. A choice between branches goes into its description."""
    if _REFUSED_AT_THE_ROOT.isdisjoint(schema):
        return schema
    if (reference := schema.get("$ref")) and reference not in parents:
        merged = {**_resolved(reference, root), **_without(schema, "$ref")}
        return _plain_root(merged, root, (*parents, reference))
    result = _without(schema, *_REFUSED_AT_THE_ROOT)
    required = list(result.get("required", ()))
    forms: dict[str, list[Any]] = {}
    for combinator in _COMBINATORS:
        branches = [
            _plain_root(b, root, parents) for b in schema.get(combinator, ()) if isinstance(b, Mapping)
        ]
        for branch in branches:
            for name, form in branch.get("properties", {}).items():
                forms.setdefault(name, []).append(form)
        needs = [list(branch.get("required", ())) for branch in branches]
        is_needed = any if combinator == "allOf" else all
        required += [name for need in needs for name in need if is_needed(name in other for other in needs)]
        if combinator != "allOf" and any(name not in required for need in needs for name in need):
            result = with_note(result, f"Give one of these sets of arguments: {json.dumps(needs)}.")
    own = result.get("properties", {})
    result["properties"] = {**own, **{name: _any_of(forms[name]) for name in forms if name not in own}}
    return {**result, "required": list(dict.fromkeys(required))} if required else result
