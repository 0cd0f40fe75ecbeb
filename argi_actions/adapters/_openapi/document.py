"""Reading an OpenAPI document, and following the references inside it."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from argi_actions.errors import UsageError, needs_extra, scrub
from argi_actions.tools._schema import _follow

with needs_extra("openapi"):
    import yaml

Node = dict[str, Any]
Source = str | os.PathLike[str] | Mapping[str, Any]

_METHODS = ("get", "put", "post", "delete", "patch", "head", "options", "trace")
# PyYAML follows YAML 1.1, in which the country NO is false and 010 is 8. OpenAPI asks for JSON's values.
_PLAIN_SCALARS = {
    "null": r"null|Null|NULL|~|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9]\d*)",
    "float": r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?",
    "merge": r"<<",
}


class Document:
    """An OpenAPI 3 document. It reads one file at most, and nothing from the network."""

    def __init__(self, source: Source) -> None:
        root = dict(source) if isinstance(source, Mapping) else _read(source)
        if not isinstance(root, dict) or not str(root.get("openapi")).startswith("3."):
            raise UsageError(
                'The spec is not OpenAPI 3.0 or 3.1: it has no entry such as "openapi": "3.1.0". '
                "Convert a Swagger 2.0 file first."
            )
        if not isinstance(root.get("paths"), dict):
            raise UsageError('The spec has no "paths", so there is nothing to import.')
        self._root: Node = root

    def target(self, reference: str) -> Node:
        if not reference.startswith("#/"):
            raise UsageError(
                f"Its reference {scrub(reference)!r} leads outside the spec. Bundle the spec into one file."
            )
        try:
            return _follow(reference, self._root)
        except UsageError:
            raise UsageError(f"Its reference {reference!r} leads nowhere.") from None

    def follow(self, node: Any) -> Node:
        """The parameter, body, response or path that `node` is, or refers to."""
        seen = set()
        while isinstance(node, dict) and "$ref" in node:
            if node["$ref"] in seen:
                raise UsageError(f"Its reference {node['$ref']!r} leads to itself.")
            seen.add(node["$ref"])
            node = self.target(node["$ref"])
        if not isinstance(node, dict):
            raise UsageError(f"It has a {type(node).__name__} where an object must be.")
        return node

    def paths(self) -> list[str]:
        return [str(path) for path in self._root["paths"] if not str(path).startswith("x-")]

    def operations(self, path: str) -> Iterator[tuple[str, Any, Any]]:
        """Each method of a path, with its operation and the parameters that the whole path declares."""
        item = self.follow(self._root["paths"].get(path))
        for method, operation in item.items():
            if method in _METHODS:
                yield method.upper(), operation, item.get("parameters")

    def api_keys(self) -> list[tuple[str, str]]:
        """The place and the name of each API key that the security schemes declare."""
        try:
            schemes = (self._root.get("components") or {}).get("securitySchemes") or {}
            followed = [self.follow(scheme) for scheme in schemes.values()]
            return [(each["in"], each["name"]) for each in followed if each.get("type") == "apiKey"]
        except (AttributeError, KeyError, UsageError) as error:
            raise UsageError(f"The spec's securitySchemes cannot be read: {error}") from None


def _read(source: object) -> Any:
    if not isinstance(source, str | os.PathLike) or re.match(r"https?://|\s*\{|.*\n", str(source)):
        raise UsageError(
            "The spec is the path of a JSON or YAML file, or a mapping such as app.openapi(). "
            "If it is at a URL, download it first."
        )
    path = Path(source).expanduser()
    try:
        text = path.read_text(encoding="utf-8-sig")
        return json.loads(text) if path.suffix.lower() == ".json" else yaml.load(text, _json_like_loader())
    except OSError as error:
        raise UsageError(f"The spec {path} cannot be read: {error.strerror}. Check the path.") from None
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise UsageError(f"The spec {path} is not valid JSON or YAML: {error}") from None


def _json_like_loader() -> Any:
    safe = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    loader: Any = type("Loader", (safe,), {"yaml_implicit_resolvers": {}})
    for tag, pattern in _PLAIN_SCALARS.items():
        loader.add_implicit_resolver(f"tag:yaml.org,2002:{tag}", re.compile(f"(?:{pattern})$"), None)
    return loader
