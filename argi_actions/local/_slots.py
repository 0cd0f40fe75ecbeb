"""A tool's parameters as slots: what kind of value each takes, and which words announce it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from argi_actions.local import _english as english
from argi_actions.local._lexicon import singular, split_name, stems
from argi_actions.tools import Tool
from argi_actions.tools._schema import allowed_values, branches, resolve, self_contained

Schema = Mapping[str, Any]
Choices = Mapping[tuple[str, str], Sequence[Any]]
Path = tuple[str, ...]
_FORMATS = {"date": "date", "time": "time", "date-time": "datetime", "email": "email", "duration": "duration",
            "uri": "id", "uuid": "id"}  # fmt: skip
_SAMPLES = re.compile(r"[,(]?\s*\b(?:such as|e\.g\.,?|for example,?|like)\s(.*)", re.IGNORECASE | re.DOTALL)
_DEEPEST = 2
_SYNONYMS = [stems(group) for group in english.SYNONYMS]


@dataclass(eq=False)
class Slot:
    path: Path  # The parameter, then its field if it is an object.
    kind: str  # name, text, id, email, number, flag, enum, date, time, datetime, duration or opaque
    schema: Schema
    required: bool
    many: bool  # It takes a list of such values.
    in_rows: bool  # It is a field of a list of objects.
    words: list[str]
    description: str
    choices: dict[tuple[str, ...], Any] = field(default_factory=dict)
    examples: list[str] = field(default_factory=list)
    cues: set[str] = field(default_factory=set)  # Words that may come before a value.
    labels: frozenset[str] = frozenset()  # Stems that name the slot.

    def named(self, names: frozenset[str]) -> bool:
        return any(word in names or singular(word) in names for word in self.words)

    @property
    def identifies(self) -> bool:
        how_many = self.description.lower().startswith(("how many", "number of", "the number of"))
        return self.words[-1] in english.ID_NAMES and not how_many

    @property
    def counts(self) -> bool:
        whole = self.schema.get("type") == "integer" or "amount" not in self.words
        is_amount = self.kind == "number" and not self.identifies
        return is_amount and whole and set(self.words) <= english.COUNT_NAMES

    @property
    def unit(self) -> str | None:
        """The unit that the name gives, else the only one that the description gives."""
        for source in (self.words, split_name(self.description)):
            units = [u for u in map(singular, source) if u in english.UNITS and len(u) > 1 and u != "min"]
            if len(set(units)) == 1:
                return units[0]
        return None


def key_of(text: str) -> tuple[str, ...]:
    """A value's form for look-up: case, hyphens and plurals make no difference."""
    return tuple(map(singular, split_name(text.lower().replace("&", " and "))))


def with_synonyms(known: frozenset[str]) -> frozenset[str]:
    return known.union(*(group for group in _SYNONYMS if group & known))


def without_samples(description: str) -> str:
    return _SAMPLES.sub("", description)


def slots_of(tool: Tool, live: Choices) -> list[Slot]:
    root = self_contained(tool.parameters, tool.parameters)
    own = {name: values for (owner, name), values in live.items() if owner == tool.name}
    labelled = {name: p.fixed_choices for name, p in tool.params.items() if p.fixed_choices.labels}
    return list(_fields(root, root, labelled | own, ()))


def _fields(
    root: Schema, parent: Schema, choices: Schema, path: Path, required: bool = True, in_rows: bool = False
) -> Iterator[Slot]:
    for name, declared in parent.get("properties", {}).items():
        schema = _resolve(root, declared)
        needed = required and name in parent.get("required", ())
        description = str(schema.get("description", ""))
        many = schema.get("type") == "array"
        item = _resolve(root, schema.get("items", {})) if many else schema
        if item.get("properties") and len(path) + 1 < _DEEPEST:
            yield from _fields(root, item, {}, (*path, name), required=needed, in_rows=many)
            continue
        words, about = split_name(name) or [name], without_samples(description)
        slot = Slot((*path, name), _kind(item, words), item, needed, many, in_rows, words, about)
        values = choices.get(name, allowed_values(item) or ())
        labels = getattr(values, "labels", ())  # Binding turns a label into its value.
        if labels or slot.kind not in ("number", "flag"):
            slot.choices = {key_of(str(value)): value for value in (*labels, *values) if value is not None}
        if labels or (slot.kind in ("text", "enum") and name in choices):
            slot.kind = "name"
        if samples := _SAMPLES.search(description):
            slot.examples += [s.strip(" .'\")") for s in re.split(r",| or ", samples[1]) if s.strip()]
        slot.examples += [value for value in schema.get("examples", ()) if isinstance(value, str)]
        slot.cues = {cue for names, cues in english.CUES if slot.named(names) for cue in cues}
        own = stems(word for word in words if word not in english.FUNCTION_WORDS | {"num"})
        slot.labels = with_synonyms(own - {"numb"} or own)
        yield slot


def _resolve(root: Schema, schema: Any) -> Schema:
    """A union's first branch that is not null, with the union's own description and examples."""
    definitions = root.get("$defs", {})
    first = next((each for each in branches(schema, definitions) if each.get("type") != "null"), {})
    own = {key: value for key, value in resolve(schema, definitions).items() if key != "type"}
    return {**resolve(next(iter(first.get("allOf", ())), {}), definitions), **first, **own}


def _kind(schema: Schema, words: list[str]) -> str:
    declared, last = schema.get("type", "string"), singular(words[-1])
    if declared == "boolean":
        return "flag"
    if declared in ("integer", "number"):
        return "number"
    if "enum" in schema or "const" in schema:
        return "enum"
    if declared != "string":
        return "opaque"
    if schema.get("format") in _FORMATS:
        return _FORMATS[schema["format"]]
    if "email" in words and last in ("email", "address"):
        return "email"
    if last in english.ID_NAMES or last in ("url", "link") or "pattern" in schema:
        return "id"
    if last in english.DATE_NAMES or words[0] == "date":
        return "date"
    if last in ("time", "when", "at", "datetime"):
        return "time" if last == "time" else "datetime"
    return "text" if last in english.TEXT_NAMES else "name"
