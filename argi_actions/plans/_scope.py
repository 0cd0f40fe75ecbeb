"""What binding knows besides the document, and how it checks references against that."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date

from argi_actions._json import holds_mask
from argi_actions._text import quoted
from argi_actions.plans import _flow as flow
from argi_actions.plans._choices import LiveChoices
from argi_actions.plans._forms import Unresolvable, locate
from argi_actions.plans._implied import Implied
from argi_actions.plans._limits import Limits
from argi_actions.plans._tree import Invented, Join, Reference, Source, Tree, joined, rewrite, unwrapped
from argi_actions.plans._words import Words
from argi_actions.tools._coerce import Hole, Path
from argi_actions.tools._schema import Schema

_SCALAR = {"type": ["string", "number", "boolean"]}


@dataclass
class BindingFacts:
    """What binding knows besides the document and the tools."""

    words: Words = field(default_factory=Words)
    #: The results that the session has shown, by ids such as "r1.s1".
    results: Mapping[str, object] = field(default_factory=dict)
    choices: LiveChoices = field(default_factory=LiveChoices)
    #: The sources that an earlier binding or an answer has established, by step id and path.
    known_sources: dict[Path, Source] = field(default_factory=dict)
    #: The valid values that a correction replaces, by step id and name. They stay if the correction is refused.
    replaced: dict[tuple[str, str], tuple[object, Source]] = field(default_factory=dict)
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
    """What one step can refer to: the steps before it, and its `for_each` item."""

    facts: BindingFacts
    step_id: str
    earlier: Mapping[str, EarlierStep]
    item: EarlierStep | None = None
    #: The paths in this step at which a shown result was copied in.
    copied: set[Path] = field(default_factory=set)

    def known_source(self, path: Path) -> Source | None:
        """The source of the value at `path`, if that is already established for it or for a value around it."""
        if self.copied or self.facts.known_sources:
            for end in range(len(path), 0, -1):
                if path[:end] in self.copied:
                    return Source.RESULT
                if source := self.facts.known_sources.get((self.step_id, *path[:end])):
                    return source
        return None

    def read(self, tree: Tree, path: Path) -> Tree:
        """The tree with plain data wherever the value is known, and its references checked. Raises `Unresolvable`."""
        return rewrite(tree, self._read_node, path)

    def _read_node(self, node: Tree, path: Path) -> Tree:
        if isinstance(node, Reference):
            return self._read_reference(node, path)
        if not isinstance(node, Join):
            return unwrapped(node)
        text = joined([part for part in node.parts if not isinstance(part, Hole)])
        unknown = [part for part in node.parts if isinstance(part, Hole)]
        for part in unknown:
            flow.check_fit(type_of(part), _SCALAR, "a part of join")
        return node if unknown else text

    def _read_reference(self, node: Reference, path: Path) -> Tree:
        if unknown := node.written.keys() - {node.form, "path"}:
            raise Unresolvable(
                f'a {node.form} reference cannot have the key {quoted(min(unknown))}; only "path"'
            )
        if node.fault:
            raise Unresolvable(node.fault)
        if node.form == "from_item":
            if self.item is None:
                raise Unresolvable("from_item needs a for_each on its step")
            return self._typed(node, path, self.item, "the item")
        known = self.earlier if node.form == "from_step" else self.facts.results
        if node.name not in known or not isinstance(node.written[node.form], str):
            what = "an earlier step" if node.form == "from_step" else "a result that has been shown"
            listed = ", ".join(list(known)[-20:]) or "none"
            raise Unresolvable(f"{quoted(node.written[node.form])} is not {what} (there are: {listed})")
        if node.form == "from_step":
            return self._typed(node, path, self.earlier[node.name], f"the result of {node.name}")
        self.copied.add(path)
        value = locate(known[node.name], node.keys, f"the result {node.name}")[0]
        if holds_mask(value):
            raise Unresolvable(f"the result {node.name} holds a secret, of which only a mask was kept")
        return value

    def _typed(self, node: Reference, path: Path, source: EarlierStep, label: str) -> Reference:
        if source.unstorable:
            raise Unresolvable(
                f"{label} is a {source.unstorable}, which has no JSON form, so no step can use it"
            )
        # A list of keys says exactly which are positions, and a number that the user gave may be a key.
        is_exact = isinstance(node.written.get("from_item") or node.written.get("path"), list)
        for at, key in enumerate(node.keys):
            is_position = flow.looks_like_position(key) and not (is_exact and isinstance(key, str))
            if is_position and not self.known_source(path) and not self.facts.words.has(key):
                flow.refuse_position_in_mapping(source.result_type, node.keys[: at + 1], label)
        schema = flow.schema_at(source.result_type, node.keys, label)
        return replace(node, schema=schema, invented=source.invented)


def type_of(hole: Hole) -> Schema:
    """The type of the value that will fill a hole. An answer may have any."""
    return (
        hole.schema if isinstance(hole, Reference) else {"type": "string"} if isinstance(hole, Join) else {}
    )
