"""A hash of what a tool means, so that an approval cannot outlive a change to it."""

import hashlib
from collections.abc import Mapping
from typing import Any

from argi_actions._json import canonical
from argi_actions.tools._schema import Schema, map_children

# Stored plans hold fingerprints. A change to what is hashed needs a new version, and the old one kept.
_VERSION = "v1"


def fingerprint(parameters: Schema, facts: Mapping[str, Any]) -> str:
    text = canonical({"parameters": _normal(parameters), **facts})
    return f"{_VERSION}:{hashlib.sha256(text.encode()).hexdigest()[:32]}"


def _normal(schema: Schema) -> Schema:
    """The schema in one standard form. People, and pydantic's releases, write the same schema in several ways."""
    node = map_children(schema, _normal)
    for key in ("title", "examples", "$schema", "discriminator"):
        node.pop(key, None)
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if "oneOf" in node and "anyOf" not in node:
        node["anyOf"] = node.pop("oneOf")
    if "enum" in node:
        node.pop("type", None)
    for key in ("enum", "required", "anyOf", "type"):
        if isinstance(node.get(key), list):
            node[key] = sorted(node[key], key=canonical)
    if node.get("uniqueItems") and isinstance(node.get("default"), list):
        node["default"] = sorted(node["default"], key=canonical)
    if isinstance(node.get("description"), str):
        node["description"] = " ".join(node["description"].split())
    node |= {
        key: int(bound) for key, bound in node.items() if isinstance(bound, float) and bound.is_integer()
    }
    for key in ("additionalProperties", "items", "required"):
        if key in node and node[key] in (True, {}, []):
            del node[key]
    return node
