"""What a binding may draw on, and the reading of forms against it."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from enum import IntEnum
from typing import Any

from argi_actions._json import holds_mask
from argi_actions._text import quoted
from argi_actions.plans import flow
from argi_actions.plans.choices import LiveChoices
from argi_actions.plans.forms import Unresolvable, escape, form_of, joined, locate, path_of
from argi_actions.plans.implied import Implied
from argi_actions.plans.limits import Limits
from argi_actions.plans.steps import Source
from argi_actions.plans.words import Words
from argi_actions.tools.coerce import Hole, Path
from argi_actions.tools.schema import Schema

_SCALAR = {"type": ["string", "number", "boolean"]}


@dataclass
class Evidence:
    """What is known beyond the document.

    `results` are those that the session has shown, by ids such as "r1.s1". `settled` gives the source
    of values that an earlier binding or an answer has vouched for, by step id and path, and `earlier`
    the good values that a correction replaces.
    """

    words: Words = field(default_factory=Words)
    results: Mapping[str, Any] = field(default_factory=dict)
    choices: LiveChoices = field(default_factory=LiveChoices)
    settled: dict[Path, Source] = field(default_factory=dict)
    earlier: dict[tuple[str, str], tuple[Any, Source]] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    has_policy: bool = False
    #: Whether each value of a write that the model inferred becomes a question.
    ask_inferred: bool = False
    #: The day from which "tomorrow" and "16 August" are counted.
    today: date | None = None
    #: The suggested answers to the open questions of the plan that is revised, by step id and path.
    suggested: dict[Path, object] = field(default_factory=dict)

    @functools.cached_property
    def implied(self) -> Implied:
        return Implied(self.words, self.today)


class Invented(IntEnum):
    NO = 0
    BEFORE = 1
    NOW = 2


@dataclass(slots=True)
class Open:
    """What a `Hole` stands for: a question, a reference to a value of type `schema`, or a join of `parts`."""

    form: str
    node: Mapping[str, Any]
    schema: Schema = field(default_factory=dict)
    parts: list[Any] = field(default_factory=list)
    invented: Invented = Invented.NO


@dataclass(frozen=True, slots=True)
class EarlierStep:
    """What a reference needs to know about the step that it names."""

    result_type: Schema = field(default_factory=dict)
    #: The name of the declared return type, if it has no JSON form.
    unstorable: str | None = None
    #: Whether the model invented a value that the result is made from, now or in a plan that this one revises.
    invented: Invented = Invented.NO


@dataclass
class Scope:
    """One step's view: the result types of the steps before it, and the type of its item."""

    evidence: Evidence
    step_id: str
    earlier: Mapping[str, EarlierStep]
    item_type: Schema | None = None
    items_invented: Invented = Invented.NO
    #: Paths in this step at which a shown result was frozen.
    frozen: set[Path] = field(default_factory=set)

    def vouched(self, path: Path) -> Source | None:
        """The source of the value at `path`, if it or a container of it needs no further proof."""
        if self.frozen or self.evidence.settled:
            for end in range(len(path), 0, -1):
                if path[:end] in self.frozen:
                    return Source.RESULT
                if source := self.evidence.settled.get((self.step_id, *path[:end])):
                    return source
        return None

    def read(self, value: Any, path: Path) -> Any:
        """Plain data, with a `Hole` wherever the value is not known yet. Raises `Unresolvable`."""
        if isinstance(value, list):
            return [self.read(member, (*path, at)) for at, member in enumerate(value)]
        if not isinstance(value, dict):
            return value
        form = form_of(value)
        if form is None:
            return {key: self.read(member, (*path, key)) for key, member in value.items()}
        if form == "literal":
            return value["literal"]
        if form == "ask":
            return Hole(Open(form, value))
        if form == "join":
            return self._join(value, path)
        if unknown := value.keys() - {form, "path"}:
            raise Unresolvable(f'a {form} reference cannot have the key {quoted(min(unknown))}; only "path"')
        return self._reference(form, value, path)

    def _join(self, node: dict[str, Any], path: Path) -> Any:
        parts = self.read(node["join"], (*path, "join"))
        text = joined([part for part in parts if not isinstance(part, Hole)])
        holes = [part.form for part in parts if isinstance(part, Hole)]
        for hole in holes:
            flow.check_fit(hole.schema, _SCALAR, "a part of join")
        return Hole(Open("join", node, {"type": "string"}, parts)) if holes else text

    def _reference(self, form: str, node: dict[str, Any], path: Path) -> Any:
        if form == "from_step" and type(node[form]) is int:
            node = {**node, form: str(node[form])}
        keys, name = path_of(node), node[form]
        if form == "from_item":
            if self.item_type is None:
                raise Unresolvable("from_item needs a for_each on its step")
            return self._hole(
                form, node, path, EarlierStep(self.item_type, None, self.items_invented), "the item"
            )
        known = self.earlier if form == "from_step" else self.evidence.results
        if not isinstance(name, str) or name not in known:
            what = "an earlier step" if form == "from_step" else "a result that has been shown"
            raise Unresolvable(
                f"{quoted(name)} is not {what} (there are: {', '.join(list(known)[-20:]) or 'none'})"
            )
        if form == "from_step":
            return self._hole(form, node, path, known[name], f"the result of {name}")
        self.frozen.add(path)
        value = locate(known[name], keys, f"the result {name}")[0]
        if holds_mask(value):
            raise Unresolvable(f"the result {name} holds a secret, of which only a mask was kept")
        return value

    def _hole(self, form: str, node: dict[str, Any], path: Path, source: EarlierStep, label: str) -> Hole:
        if source.unstorable:
            raise Unresolvable(
                f"{label} is a {source.unstorable}, which has no JSON form, so no step can use it"
            )
        keys = path_of(node)
        # A list of keys says exactly which are positions, and a number that the user gave may be a key.
        is_exact = isinstance(node.get("path") or node[form], list)
        for at, key in enumerate(keys):
            is_position = flow.looks_like_position(key) and not (is_exact and isinstance(key, str))
            if is_position and not self.vouched(path) and not self.evidence.words.has(key):
                flow.refuse_position_in_mapping(source.result_type, keys[: at + 1], label)
        return Hole(
            Open(form, node, flow.schema_at(source.result_type, keys, label), invented=source.invented)
        )


def leaves(data: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each single value and each hole in data that `Scope.read` gave, those inside a join too."""
    if isinstance(data, dict | list):
        for key, member in data.items() if isinstance(data, dict) else enumerate(data):
            yield from leaves(member, (*path, key))
    elif isinstance(data, Hole) and data.form.form == "join":
        yield from leaves(data.form.parts, (*path, "join"))
    else:
        yield path, data


def written(data: Any, asks: Mapping[Path, str] | None = None, path: Path = ()) -> Any:
    """The way back from `Scope.read`, with a question at each path in `asks`."""
    if asks and path in asks:
        return {"ask": asks[path]}
    if isinstance(data, Hole):
        is_join = data.form.form == "join"
        return {"join": written(data.form.parts, asks, (*path, "join"))} if is_join else dict(data.form.node)
    if isinstance(data, list):
        return [written(member, asks, (*path, at)) for at, member in enumerate(data)]
    if not isinstance(data, dict):
        return data
    if form_of(data):
        if any(isinstance(leaf, Hole) for _, leaf in leaves(data)):
            raise Unresolvable("an object that looks like a reference cannot hold one")
        return escape(data)
    absent = [at[-1] for at in asks or () if at[:-1] == path and at[-1] not in data]
    return {key: written(data.get(key), asks, (*path, key)) for key in (*data, *absent)}


def without_asks(value: Any) -> Any:
    """A draft value with what is missing left out. A join that waits for a part is left out whole."""

    def waits(member: Any) -> bool:
        form = form_of(member)
        return form == "ask" or (form == "join" and any(map(waits, member["join"])))

    if isinstance(value, list):
        return [without_asks(member) for member in value if not waits(member)]
    if isinstance(value, dict) and not form_of(value):
        return {key: without_asks(member) for key, member in value.items() if not waits(member)}
    return value
