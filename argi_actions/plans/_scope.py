"""What binding knows besides the document, and how it checks references against that."""

import functools
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, tzinfo

from argi_actions._json import holds_mask
from argi_actions._text import quoted, shorten
from argi_actions.plans import _flow as flow
from argi_actions.plans._choices import LiveChoices
from argi_actions.plans._forms import Unresolvable, locate
from argi_actions.plans._implied import Implied
from argi_actions.plans._limits import Limits
from argi_actions.plans._plan import Plan
from argi_actions.plans._steps import dotted
from argi_actions.plans._tree import Invented, Join, Reference, Source, Tree, joined, rewrite, unwrapped
from argi_actions.plans._words import Words
from argi_actions.tools._coerce import Hole, Path
from argi_actions.tools._context import ActionContext
from argi_actions.tools._schema import Schema
from argi_actions.tools._zones import zone_named

_LONGEST_LABEL = 200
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

    #: The caller's context, with the user's locale and zone. None where no person will read the plan.
    context: ActionContext | None = None
    #: The user's words in this turn.
    request: str = ""
    #: The plan that is being revised.
    revised: Plan | None = None
    #: The ids in `results` that outsiders can write.
    untrusted_results: Collection[str] = ()
    #: Whether the model could read attached files, or the values that an earlier turn took from them.
    has_files: bool = False
    #: The arguments that a revision leaves as they were, by step id and name. They have been asked about.
    unchanged: set[tuple[str, str]] = field(default_factory=set)
    #: The look-ups behind each argument, by step id and name.
    origins: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    #: By step id: the paths of the values that look-ups gave, and the labels of values by their dotted names.
    looked_up: dict[str, set[Path]] = field(default_factory=dict)
    labels: dict[str, dict[str, str]] = field(default_factory=dict)
    #: What holds a result that no model may see: by step id, and an argument's name, "when" or "for_each".
    hidden: set[tuple[str, str]] = field(default_factory=set)

    def note(
        self,
        path: Path,
        source: Source,
        lookups: Iterable[str] = (),
        label: str | None = None,
        *,
        hidden: bool = False,
    ) -> None:
        """Record where a program's value came from. `path` is a step id, then the value's path in the step.

        An inferred value is still checked against the user's words.
        """
        step_id, names = str(path[0]), list(lookups)
        if source is not Source.INFERRED:
            self.known_sources[path] = source
        if names:
            self.looked_up.setdefault(step_id, set()).add(path[1:])
        if hidden:
            self.hidden.add((step_id, str(path[2] if path[1] == "args" else path[1])))
        if path[1] != "args":
            return
        if names:
            self.origins.setdefault((step_id, str(path[2])), []).extend(names)
        if label and not hidden:
            self.labels.setdefault(step_id, {})[dotted(path[2:])] = shorten(label, _LONGEST_LABEL)

    @property
    def locale(self) -> str | None:
        given = self.context.locale if self.context else self.words.locale
        return given or (self.revised.locale if self.revised else None)

    @property
    def zone(self) -> tzinfo | None:
        return zone_named(self.context.timezone) if self.context and self.context.timezone else None

    @functools.cached_property
    def earlier_questions(self) -> dict[str, str]:
        """The revised plan's questions, which have their codes, by the plain text that its draft keeps."""
        return {str(q.question): q.question for q in self.revised.pending_params} if self.revised else {}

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
    #: Whether outsiders can write the result, or a value that it is made from.
    untrusted: bool = False


@dataclass
class Scope:
    """What one step can refer to: the steps before it, and its `for_each` item."""

    facts: BindingFacts
    step_id: str
    earlier: Mapping[str, EarlierStep]
    item: EarlierStep | None = None
    #: The paths in this step at which a shown result was copied in, each with its source.
    copied: dict[Path, Source] = field(default_factory=dict)

    @property
    def from_results(self) -> set[Path]:
        """The paths in this step whose values a shown result or a look-up gave."""
        return {*self.copied, *self.facts.looked_up.get(self.step_id, ())}

    def known_source(self, path: Path) -> Source | None:
        """The source of the value at `path`, if that is already established for it or for a value around it."""
        if self.copied or self.facts.known_sources:
            for end in range(len(path), 0, -1):
                if path[:end] in self.copied:
                    return self.copied[path[:end]]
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
        self.copied[path] = Source.UNTRUSTED if node.name in self.facts.untrusted_results else Source.RESULT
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
        return replace(node, schema=schema, invented=source.invented, untrusted=source.untrusted)


def type_of(hole: Hole) -> Schema:
    """The type of the value that will fill a hole. An answer may have any."""
    return (
        hole.schema if isinstance(hole, Reference) else {"type": "string"} if isinstance(hole, Join) else {}
    )
