"""Checking one argument: it is valid, or a question for the user, or a mistake for the model to correct."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from argi_actions._text import quoted
from argi_actions.language._locales import language_of
from argi_actions.language._text import Phrase, moment_text, translate
from argi_actions.plans import _flow as flow
from argi_actions.plans._choices import closest, closest_by_label
from argi_actions.plans._clock import times_in_zone
from argi_actions.plans._forms import Unresolvable, locate, put_at
from argi_actions.plans._placeholders import is_placeholder
from argi_actions.plans._scope import Scope, type_of
from argi_actions.plans._steps import PendingParam, dotted
from argi_actions.plans._tree import (
    GUESSED,
    OMIT,
    Ask,
    Invented,
    Reference,
    Source,
    Tree,
    least_trusted,
    leaves,
    rewrite,
    unwrapped,
    walk,
)
from argi_actions.plans._words import tokens
from argi_actions.tools._action import Param
from argi_actions.tools._coerce import Hole, Path, Problem, match_choice
from argi_actions.tools._parameter import Choices, Parameter
from argi_actions.tools._problems import describe_problem, problem_for_user
from argi_actions.tools._schema import Schema, allowed_values, own_branches
from argi_actions.tools._validators import SchemaValidator

MOST_CHOICES_OFFERED = 200
_MOST_QUESTIONS = 50

_QUESTION = Phrase("question.default", "What should I use for {name}?")
_HINTED_QUESTION = Phrase("question.hinted", "What should I use for {name}? ({hint})")
_PROBLEM = Phrase("reason.problem", "{problem}.")
NO_CHOICE = Phrase("reason.no_choice", "{value} is not one of the choices for {name}.")
_WHICH = Phrase("reason.which", "I am not sure what you mean for {name}.")
_UNTRUSTED = Phrase("reason.untrusted", "The value that I found for {name} comes from an untrusted source.")
_FROM_FILE = Phrase("reason.file", "I read {name} from the attached file, so please check it.")


@dataclass
class CheckedArgument:
    """A value for one parameter, and all that was found about it. `at` is its path in the step."""

    parameter: Parameter
    scope: Scope
    at: Path
    #: As the model wrote it, as JSON in the parameter's shape, and as the function will get it.
    given: Tree = None
    data: Tree = None
    value: object = None
    source: Source = Source.INFERRED
    #: Whether the value is complete and valid.
    known: bool = False
    faults: list[tuple[str, str]] = field(default_factory=list)
    #: By path inside the value.
    questions: dict[Path, PendingParam] = field(default_factory=dict)
    #: For each part that a `for_each` item filled in, by path inside the value, its path in the step.
    items: dict[Path, Path] = field(default_factory=dict)
    #: Those parts whose item is one text, even if it reads as a list. A question replaces all of it.
    texts: set[Path] = field(default_factory=set)
    #: The single values that the model inferred, by path inside the value.
    inferred: dict[Path, object] = field(default_factory=dict)
    #: The untrusted parts that the user has not been asked about, by path inside the value.
    untrusted: dict[Path, Tree] = field(default_factory=dict)
    #: The times that were given the user's zone, by path in the step.
    zoned: dict[Path, str] = field(default_factory=dict)
    #: Today's choices, where the parameter has live ones.
    choices: Sequence[object] = ()

    def _item_at(self, path: Path) -> Path | None:
        """The part that an item filled in, if `path` lies in one."""
        return next((path[:end] for end in range(len(path) + 1) if path[:end] in self.items), None)

    def _path_in_step(self, path: Path) -> Path:
        """Where in the step this part of the value is written, and so where its answer goes."""
        part = self._item_at(path) if self.items else None
        return (*self.at, *path) if part is None else (*self.items[part], *path[len(part) :])

    def known_source(self, path: Path) -> Source | None:
        return self.scope.known_source(self._path_in_step(path))

    def ask(
        self,
        path: Path,
        *,
        reason: str | None = None,
        choices: Sequence[object] = (),
        labels: Sequence[str] = (),
        question: str = "",
    ) -> None:
        path = next((part for part in self.texts if path[: len(part)] == part), path)
        if any(path[: len(asked)] == asked for asked in self.questions):
            return
        if len(self.questions) >= _MOST_QUESTIONS:
            # Nobody answers so many one by one, so the whole value is asked for.
            path, reason, choices, labels, question = (), None, (), (), ""
        self.questions = {at: q for at, q in self.questions.items() if at[: len(path)] != path}
        name = ".".join(map(str, (self.parameter.name, *(key for key in path if key != "join"))))
        schema = self._schema_at(path)
        fixed = self.parameter.fixed_choices
        choices = choices or flow.listed_values(schema) or (fixed if fixed.labels and not path else ())
        offered = [option for option in choices if option is not None][:MOST_CHOICES_OFFERED]
        facts = self.scope.facts
        reason = None if self._is_hidden else reason
        question = facts.earlier_questions.get(question) or question.strip()
        question = question or (not path and self.parameter.ask) or _default_question(name, schema)
        if "join" in path and not any("join" in asked for asked in self.questions):
            name = ".".join(map(str, (self.parameter.name, *path[: path.index("join")])))
        self.questions[path] = PendingParam(
            self.scope.step_id,
            name,
            translate(question, facts.locale),
            schema,
            offered,
            reason and translate(reason, facts.locale),
            labels=[translate(label, facts.locale) for label in labels] or self.offered.labels_of(offered),
            path=self._path_in_step(path),
            suggested=self.scope.facts.suggested.get((self.scope.step_id, *self._path_in_step(path))),
        )
        self.known = False

    @property
    def _is_hidden(self) -> bool:
        return (self.scope.step_id, self.parameter.name) in self.scope.facts.hidden

    @property
    def offered(self) -> Choices:
        """Today's choices once they are known, or else the fixed ones."""
        return self.choices if isinstance(self.choices, Choices) else self.parameter.fixed_choices

    def label_was_said(self, value: object) -> bool:
        return self.offered.alone_matches(value, self.scope.facts.words.has)

    def labels(self) -> dict[str, str]:
        """The labels of the choices that the value holds, by dotted name."""
        is_shown = self.offered and self.known and not self._is_hidden
        return self.offered.labels_in(self.parameter.name, self.data) if is_shown else {}

    def ids_for_labels(self) -> dict[Path, object]:
        """Where a `for_each` item gave a label, the choice that it names, by path in the step."""
        found = {}
        for path, in_step in self.items.items() if self.known and self.offered.labels else ():
            with suppress(Unresolvable):
                given = locate(self.given, path, "")[0]
                if (meant := self.offered.meant_by(given)) != given:
                    found[in_step] = meant
        return found

    def decimals(self) -> list[str]:
        """The dotted names of the parts that are values of a `Decimal`."""
        if not isinstance(self.data, (str, int, list, dict)):
            return []
        # A whole number shows differently only from 1,000 on.
        texts = [
            path
            for path, leaf in leaves(self.data)
            if (isinstance(leaf, str) and _is_numeral(leaf)) or (isinstance(leaf, int) and abs(leaf) >= 1000)
        ]
        return [dotted((self.parameter.name, *path)) for path in texts if self._has_format(path, "decimal")]

    def _has_format(self, path: Path, name: str) -> bool:
        return any(branch.get("format") == name for branch in own_branches(self._schema_at(path)))

    def _schema_at(self, path: Path) -> Schema:
        if not path:
            return self.parameter.schema
        try:
            found = flow.schema_at(self.parameter.schema, path, "")
        except Unresolvable:
            return {"type": "string"} if "join" in path else {}
        only = found["anyOf"][0] if len(found["anyOf"]) == 1 else {"anyOf": found["anyOf"]}
        return {**only, "$defs": found["$defs"]} if found["$defs"] else dict(only)

    def fault(self, code: str, message: str) -> None:
        self.faults.append((code, message))
        self.known = False

    def said(self, value: object, path: Path) -> bool:
        return self.known_source(path) is Source.USER or self.scope.facts.words.has(value)

    def is_from_result(self) -> bool:
        """Whether a result gave this value. A null in it is then a value, and never means "use the default"."""
        copied = self.scope.from_results
        places = (self.at, *self.items.values())
        return bool(copied) and any(at[:end] in copied for at in places for end in range(1, len(at) + 1))

    def check(self, given: object) -> None:
        """Check a tree that `Scope.read` gave."""
        self.given = given
        meant = self.offered.meant_by(given)
        self.data, self.value, problems = self.parameter.check(meant, verbatim=self.is_from_result())
        unclear = self._apply_zone(problems) if self.scope.facts.zone else {}
        if self.zoned:
            self.data, self.value, problems = self.parameter.check(self.data, verbatim=self.is_from_result())
        self.known = not problems
        for path, (reason, instants) in unclear.items():
            self.ask(path, reason=reason, choices=instants, labels=list(map(moment_text, instants)))
        for problem in problems:
            if problem.path not in unclear:
                self._handle_problem(problem)
        for copied in self.scope.from_results:
            if copied[: len(self.at)] == self.at:
                self._may_refer(copied[len(self.at) :])
        if not self.faults:
            self._find_sources(given)

    def _apply_zone(self, problems: Sequence[Problem]) -> dict[Path, tuple[str, list[str]]]:
        """Give the user's zone to each time whose type wants one. Gives those that must be asked about."""
        facts, unclear, box = self.scope.facts, {}, [rewrite(self.data, unwrapped)]
        refused = {problem.path for problem in problems if problem.rule == "timezone_aware"}
        for path, leaf in leaves(self.data):
            if not facts.zone or not isinstance(leaf, str) or not self._has_format(path, "date-time"):
                continue
            source = self.known_source(path)
            if source in (Source.RESULT, Source.UNTRUSTED):
                continue
            # JSON Schema's "date-time" has a zone. A plain `datetime` takes a time with one or without.
            wants_zone = path in refused or isinstance(self.parameter.validator, SchemaValidator)
            guessed = source is None and not facts.words.has_text(leaf)
            instants, reason = times_in_zone(leaf, facts.zone, wants_zone=wants_zone, guessed=guessed)
            if reason:
                unclear[path] = reason, instants
            elif instants != [leaf]:
                put_at(box, (0, *path), instants[0])
                self.zoned[self._path_in_step(path)] = instants[0]
        self.data = box[0]
        return unclear

    def _handle_problem(self, problem: Problem) -> None:
        name, path = self.parameter.name, problem.path
        if problem.kind == "missing":
            self.ask(path)
        elif problem.kind == "hole":
            self._check_hole(problem)
        elif self._is_placeholder(problem.value, path, refused=True):
            self.ask(path)
        elif self.is_unknown_label(problem.value, path):
            self.ask_which_label(problem.value, path)
        else:
            listed = any(isinstance(m, Param) and m.choices is not None for m in self.parameter.metadata)
            near = closest(problem.value, allowed_values(problem.schema) or ())
            answered = self.known_source(path) is Source.USER
            # Ask the user about their own value. Asked again, the model could only invent another.
            if answered or (
                problem.kind == "constraint" and ((listed and near) or self.said(problem.value, path))
            ):
                text = problem_for_user(name, problem, language_of(self.scope.facts.locale))
                self.ask(path, reason=_PROBLEM(problem=text), choices=near)
            elif problem.kind == "constraint" and self.parameter.grounded and not self.known_source(path):
                self.ask(path)
            else:
                self.fault(problem.code, describe_problem(name, problem))

    def is_unknown_label(self, text: object, path: Path) -> bool:
        """Whether this names no single labelled choice, and is for the user to put right."""
        if not (self.offered.labels and isinstance(text, str)) or match_choice(text, self.offered):
            return False
        return self.said(text, path) or bool(self.offered.labelled(text))

    def ask_which_label(self, text: object, path: Path) -> None:
        choices = self.offered
        if namesakes := choices.labelled(text):
            self.ask_which(path, namesakes)
        else:
            self.ask_for_a_choice(text, path, closest_by_label(text, choices) or closest(text, choices))

    def ask_for_a_choice(self, given: object, path: Path, near: Sequence[object]) -> None:
        """Say that `given` is no choice. Offer the `near` ones, or else all of a short list."""
        few = self.offered if len(self.offered) <= MOST_CHOICES_OFFERED else ()
        self.ask(path, reason=NO_CHOICE(value=quoted(given), name=self.parameter.name), choices=near or few)

    def ask_which(self, path: Path, likely: Sequence[object]) -> None:
        """Only a question with a reason may list some of the choices, and a hidden value's has none."""
        reason = _WHICH(name=self.parameter.name.replace("_", " "))
        self.ask(path, reason=reason, choices=self.offered if self._is_hidden else likely)

    def _check_hole(self, problem: Problem) -> None:
        hole, where = problem.value, ".".join(map(str, (self.parameter.name, *problem.path)))
        if isinstance(hole, Ask) or not self._may_refer(problem.path):
            return
        try:
            flow.check_fit(type_of(hole), problem.schema, f"{where}: the value referred to")
        except Unresolvable as error:
            self.fault("bad_reference", str(error))

    def _may_refer(self, path: Path) -> bool:
        """No result may supply any part of a value that is marked `x-literal`, as SQL is."""
        path = path[: path.index("join")] if "join" in path else path
        if not flow.holds_literal(self._schema_at(path)):
            return True
        where = ".".join(map(str, (self.parameter.name, *path)))
        self.fault("bad_reference", f"{where} must be written out in full, and cannot come from a result")
        return False

    def _find_sources(self, given: object) -> None:
        """Find the source of each part of the value, and ask about those that look made up."""
        words, sources = self.scope.facts.words, set()
        # What binding added, such as a nested default, is not the model's doing.
        decoded = isinstance(given, str) and isinstance(self.data, dict | list)
        for path, leaf in leaves(self.data if decoded else given):
            if isinstance(leaf, Ask):
                self.ask(path, question=leaf.question)
            elif self._is_untrusted(leaf, path):
                sources.add(Source.UNTRUSTED)
                self._note_untrusted(leaf, path)
            elif isinstance(leaf, Reference):
                if self.parameter.grounded and self._is_made_up(leaf, path):
                    self.ask(path[: path.index("join")] if "join" in path else path)
                else:
                    sources.add(Source.RESULT)
            elif known_source := self.known_source(path):
                sources.add(known_source)
            elif leaf is None or ("join" in path and not tokens(str(leaf))):
                continue
            elif self._is_placeholder(leaf, path):
                self.ask(path)
            elif words.has(leaf) or self.label_was_said(leaf):
                sources.add(Source.USER)
            elif leaf == self.parameter.schema.get("default", ...) and not path:
                sources.add(Source.DEFAULT)
            elif self.parameter.grounded and (doubt := words.doubt(leaf)):
                self.ask(path, reason=doubt, choices=[leaf])
            elif self.parameter.grounded:
                is_field = bool(path) and isinstance(path[-1], str) and "join" not in path
                asked = path if is_field else self._item_at(path) or ()
                if self._guess_source(leaf, path) is Source.FILE:
                    self._ask_to_check(asked)
                else:
                    self.ask(asked)
            else:
                is_glue = "join" in path and self._item_at(path) is None
                sources.add(Source.RESULT if is_glue else self._guess_source(leaf, path))
                if not is_glue:
                    self.inferred[path] = leaf
        if self.parameter.grounded:
            for path in self._made_up_keys(self.data if decoded else given, words.has):
                self.ask(path)
        if given in ([], {}) and self.known_source(()) is Source.UNTRUSTED:
            self._note_untrusted(given, ())
        self.source = least_trusted(sources) or self.known_source(()) or Source.INFERRED
        if not sources and self.data == self.parameter.schema.get("default", ...):
            self.source = self.known_source(()) or Source.DEFAULT
        elif given in ([], {}) and not self.known_source(()):
            self.inferred[()] = given
            # An empty filter often means "all", and nobody said that.
            if self.parameter.grounded:
                self.ask(())

    def _guess_source(self, leaf: object, path: Path) -> Source:
        """The source of a value that the user did not say. Only the model saw the files, so nothing can check it."""
        is_read = self.scope.facts.has_files and not self._follows(leaf, path)
        return Source.FILE if is_read else Source.INFERRED

    def _ask_to_check(self, path: Path) -> None:
        """Ask about a value from a file, and suggest it as the answer."""
        if path in self.questions:
            return
        name = next(key for key in reversed((self.parameter.name, *path)) if isinstance(key, str))
        self.ask(path, reason=_FROM_FILE(name=name.replace("_", " ")))
        with suppress(Unresolvable):
            value = locate(self.data, path, "")[0]
            is_whole = not any(isinstance(leaf, Hole) for _, leaf in leaves(value))
            if is_whole and path in self.questions and not self._is_hidden:
                self.questions[path] = dataclasses.replace(self.questions[path], suggested=value)

    def _is_untrusted(self, leaf: Tree, path: Path) -> bool:
        return leaf.untrusted if isinstance(leaf, Reference) else self.known_source(path) is Source.UNTRUSTED

    def _note_untrusted(self, leaf: Tree, path: Path) -> None:
        """An untrusted value never satisfies `grounded`, and is not offered as the answer either."""
        was_checked = (self.scope.step_id, self.parameter.name) in self.scope.facts.unchanged
        if was_checked and not isinstance(leaf, Reference):
            return
        if "join" in path:
            path, leaf = path[: path.index("join")], None
        self.untrusted[path] = leaf
        if self.parameter.grounded:
            is_field = bool(path) and isinstance(path[-1], str)
            self.ask(path if is_field else self._item_at(path) or (), reason=self._why_untrusted())

    def _why_untrusted(self) -> str:
        return _UNTRUSTED(name=self.parameter.name.replace("_", " "))

    def _is_made_up(self, reference: Reference, path: Path) -> bool:
        """A reference that passed in an earlier plan still does, unless its step has since been changed."""
        return reference.invented > (Invented.BEFORE if self.known_source(path) else Invented.NO)

    def invented(self) -> Invented:
        """Whether the model made up any part of this value, or of what it refers to."""
        found = Invented.NO
        for path, leaf in leaves(self.given):
            known_source = self.known_source(path)
            if isinstance(leaf, Hole):
                found = max(found, leaf.invented if isinstance(leaf, Reference) else Invented.NO)
            elif known_source in (None, *GUESSED) and leaf is not None and path not in self.questions:
                is_glue = "join" in path and not tokens(str(leaf))
                if not (is_glue or self.scope.facts.words.has(leaf) or self._follows(leaf, path)):
                    found = max(found, Invented.BEFORE if known_source else Invented.NOW)
        return Invented.NO if self.source is Source.DEFAULT else found

    def ask_about_inferred(self) -> None:
        """Ask about what does not follow from the user's words, and suggest the model's value."""
        if self.faults or self.source is Source.DEFAULT:
            return
        doubts = {path: leaf for path, leaf in self.inferred.items() if not self._follows(leaf, path)}
        doubts |= {path: None if isinstance(leaf, Hole) else leaf for path, leaf in self.untrusted.items()}
        made_up_keys = self._made_up_keys(self.data, self.scope.facts.implied.has_key)
        if self.known and not self.items and (doubts or list(made_up_keys)):
            doubts = {(): self.data}
        for path, value in doubts.items():
            if part := [part for part in self.texts if path[: len(part)] == part]:
                path, value = part[0], locate(self.data, part[0], "")[0] if self.known else value
            if path not in self.questions:
                choices = () if path or len(self.choices) > MOST_CHOICES_OFFERED else self.choices
                untrusted = any(at[: len(path)] == path for at in self.untrusted)
                self.ask(path, choices=choices, reason=self._why_untrusted() if untrusted else None)
                if path in self.questions and not self._is_hidden:
                    self.questions[path] = dataclasses.replace(self.questions[path], suggested=value)

    def _follows(self, leaf: object, path: Path) -> bool:
        schema = self._schema_at(path)
        name = next(key for key in reversed((self.parameter.name, *path)) if isinstance(key, str))
        return self.scope.facts.implied.has(leaf, name, schema, self.choices or flow.listed_values(schema))

    def is_blank(self, value: object, path: Path = ()) -> bool:
        """Whether this is empty text that the user did not give, which a model writes for a missing value."""
        if value != "" or self.known_source(path):
            return False
        schema = self._schema_at(path)
        name = str(path[-1]) if path else self.parameter.name
        is_allowed = "" in (*flow.listed_values(schema), schema.get("default"))
        return not is_allowed and not self.scope.facts.words.asks_for_empty(name)

    def without_blanks(self, data: Tree) -> Tree:
        """`data` without the declared fields that are blank."""

        def kept(leaf: Tree, path: Path) -> Tree:
            return OMIT if self.is_blank(leaf, path) and path[-1] in self._fields_at(path[:-1]) else leaf

        return rewrite(data, kept) if isinstance(data, (dict, list)) else data

    def _fields_at(self, path: Path) -> set[str]:
        return {key for branch in own_branches(self._schema_at(path)) for key in branch.get("properties", ())}

    def _made_up_keys(self, data: Tree, said: Callable[[str], bool]) -> Iterator[Path]:
        """The objects with a key that the model chose, such as a payee in a map of payees to amounts."""
        for path, part in walk(data):
            chosen = part.keys() - self._fields_at(path) if isinstance(part, dict) else ()
            if not all(map(said, chosen)) and not self.known_source(path):
                yield path

    def _is_placeholder(self, text: object, path: Path, *, refused: bool = False) -> bool:
        """A placeholder that the user did not type, and that is not one of the parameter's own values."""
        if not isinstance(text, str) or not is_placeholder(text, self.parameter) or "join" in path:
            return False
        if self.known_source(path) or self.scope.facts.words.has_text(text):
            return False
        schema = self._schema_at(path)
        listed = any(allowed_values(branch) for branch in own_branches(schema))
        return refused or not (listed or text == schema.get("default"))


def _is_numeral(text: str) -> bool:
    return text.lstrip("-").replace(".", "", 1).isdecimal()


def _default_question(name: str, schema: Schema) -> str:
    label = " ".join(part for part in name.replace("_", " ").split(".") if not part.isdigit()).strip()
    hint = str(schema.get("description", "")).strip().partition("\n")[0].rstrip(".")
    return _HINTED_QUESTION(name=label, hint=hint) if 0 < len(hint) <= 120 else _QUESTION(name=label)
