"""The part of a schema that a prompt shows. A real API's types can run to thousands of fields."""

import functools
import re
from collections import deque
from typing import Any

from argi_actions._json import compact
from argi_actions._text import shorten
from argi_actions.adapters._openapi.schemas import Schemas
from argi_actions.tools._schema import Schema, map_children

_MOST_FIELDS = 120
_MOST_DESCRIBED = 30
_LONGEST_ENUM = 400
_LONGEST_PATTERN = 60
_IN_RESULTS = frozenset(
    {"type", "format", "enum", "const", "required", "anyOf"}
    | {"properties", "patternProperties", "additionalProperties", "items", "prefixItems"}
)


def brief(text: object, limit: int) -> str:
    """A description on one line, without its links and markup, and cut at a sentence if it is long."""
    plain = re.sub(r"\]\([^)\s]*\)", "]", str(text or "")[: limit * 10])
    plain = " ".join(re.sub(r"</?(?:a|b|br|p|ul|ol|li|code|strong|blockquote)\b[^<>]*>", " ", plain).split())
    if len(plain) > limit and (end := plain.rfind(". ", 0, limit)) > 0:
        return plain[: end + 1]
    return shorten(plain, limit)


def outline(schemas: Schemas, nodes: list[Any], *, is_result: bool = False) -> list[Schema]:
    """Each node's schema, written out level by level until there are too many fields.

    An object that no longer fits is left open, so an outline allows all that the whole schema does.
    """
    pending: deque[tuple[Any, Schema, tuple[int, ...]]] = deque()

    def later(node: Any, inside: tuple[int, ...] = ()) -> Schema:
        place: Schema = {}
        pending.append((node, place, inside))
        return place

    outlines = [later(node) for node in nodes]
    room, written = _MOST_FIELDS - len(nodes), 0
    while pending:
        node, place, inside = pending.popleft()
        whole = schemas.shape(node)
        shape = _for_result(whole) if is_result else _for_argument(whole, written, is_top=not inside)
        written += 1
        if len(compact(shape.get("enum"))) > _LONGEST_ENUM:
            some = shorten(", ".join(map(str, shape.pop("enum")[:8])), 100)
            shape |= {} if is_result else _noted(shape, f"One of a long list, such as {some}.")
        size = len(shape.get("properties", ())) + len(shape.get("anyOf", ()))
        # A result's own fields are always shown, as programs are checked against them.
        fits = size <= max(room, 0) or (is_result and not inside)
        if fits and id(whole) not in inside:
            room -= size
            place |= map_children(shape, functools.partial(later, inside=(*inside, id(whole))))
            continue
        place |= {key: shape[key] for key in ("type", "description") if key in shape}
        if "properties" in shape and not is_result:
            names = dict.fromkeys([*shape["required"], *shape["properties"]])
            place |= _noted(place, f"Fields: {shorten(', '.join(names), 200 if inside else 1000)}")
    return outlines


def _for_result(shape: Schema) -> Schema:
    return {key: value for key, value in shape.items() if key in _IN_RESULTS}


def _for_argument(shape: Schema, written: int, *, is_top: bool) -> Schema:
    shown = {key: value for key, value in shape.items() if key != "description"}
    if len(str(shown.get("pattern"))) > _LONGEST_PATTERN:
        del shown["pattern"]
    if "description" in shape and written < (_MOST_FIELDS if is_top else _MOST_DESCRIBED):
        shown["description"] = brief(shape["description"], 200 if is_top else 80)
    return shown


def _noted(shape: Schema, note: str) -> Schema:
    return {"description": f"{shape.get('description', '')} {note}".lstrip()}
