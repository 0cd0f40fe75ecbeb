"""One step of a document, bound to its tool."""

import dataclasses
import difflib
from collections.abc import Mapping
from typing import Any, Literal

from argi_actions._json import fields_of
from argi_actions._text import quoted
from argi_actions.plans import _flow as flow
from argi_actions.plans._argument_choices import (
    ask_if_another_was_named,
    ask_until_choices_are_known,
    check_choices,
)
from argi_actions.plans._arguments import CheckedArgument
from argi_actions.plans._conditions import COMPARISONS, PLAIN_TESTS, Condition
from argi_actions.plans._confirmation import summary_of
from argi_actions.plans._forms import Unresolvable, form_of, locate, put_at
from argi_actions.plans._frozen import thaw
from argi_actions.plans._scope import EarlierStep, Scope, type_of
from argi_actions.plans._sensitive import holds_a_mask, literals
from argi_actions.plans._steps import MASK, ActionStep, ErrorStep, PendingActionStep, PendingParam, Step
from argi_actions.plans._tree import (
    OMIT,
    Ask,
    Invented,
    Reference,
    Source,
    Tree,
    has_form,
    holes,
    least_trusted,
    leaves,
    parse,
    rewrite,
    unparse,
)
from argi_actions.tools._coerce import Hole, Path, coerce
from argi_actions.tools._masking import Masker, collect, is_collecting
from argi_actions.tools._problems import describe_problem
from argi_actions.tools._schema import allowed_values, own_branches
from argi_actions.tools._tool import Tool

_MOST_FAULTS_REPORTED = 20


def _unless_asked(node: Tree, _: Path) -> Tree:
    return OMIT if isinstance(node, Ask) else node


class StepBinder:
    """Checks one step, and collects its faults and questions."""

    def __init__(self, tool: Tool, scope: Scope) -> None:
        self.tool = tool
        self.scope = scope
        self.faults: list[tuple[str, str]] = []
        #: The sensitive arguments as they were written, with the `for_each` that one is made from.
        self.sensitive: dict[str, object] = {}
        self.arguments: dict[str, CheckedArgument] = {}
        self.item_questions: dict[Path, PendingParam] = {}
        self.item_arguments: list[CheckedArgument] = []
        self.item_labels: dict[str, str] = {}

    def invented(self) -> Invented:
        """Whether the model made up a value that this step's result will come from."""
        found = (argument.invented() for argument in self._all_arguments())
        return max(found, default=Invented.NO)

    def bind(self, args: Mapping[str, object], for_each: object, when: object) -> Step:
        if self.tool.sensitive:
            args = self._hide_sensitive(args, for_each)
        items = None if for_each is None else self._read_items(for_each)
        condition = None if when is None else self._read_condition(when)
        for name in dict.fromkeys([*self.tool.params, *args]):
            self._bind_argument(name, args)
        self._apply_choices(self.arguments)
        if isinstance(items, list):
            self._check_each(items)
        if isinstance(for_each, list) and is_collecting() and holds_a_mask(for_each):
            self.faults.append(
                ("bad_step", "for_each holds a mask, which is not a value; ask the user for it")
            )
        if for_each == [] and not has_form(parse(list(args.values())), "from_item"):
            self.faults.append(("bad_step", "an empty for_each would skip the step; leave it out"))
        self.faults += [fault for argument in self.arguments.values() for fault in argument.faults]
        if all(argument.known for argument in self.arguments.values()):
            together = self.tool.check_together({name: a.data for name, a in self.arguments.items()})
            self.faults += [("invalid_argument", describe_problem("the arguments", p)) for p in together]
        if not self.faults:
            self._ask_about_inferred(self.arguments)
            try:
                return self._step(items, condition)
            except Unresolvable as error:
                self.faults.append(("bad_reference", str(error)))
        if self._hidden() or self._may_quote_untrusted():
            # A fault quotes the value, and goes to the model.
            names = ", ".join(name for name, argument in self.arguments.items() if argument.faults)
            self.faults = [
                (
                    code,
                    text
                    if code == "unknown_argument"
                    else f"{names or 'the step'} is not valid; its values are hidden",
                )
                for code, text in self.faults
            ]
        told = list(dict.fromkeys(message for _, message in self.faults))[:_MOST_FAULTS_REPORTED]
        return ErrorStep(self.faults[0][0], "; ".join(told), self.scope.step_id, self.tool.name)

    def _hide_sensitive(self, args: Mapping[str, object], for_each: object) -> Mapping[str, object]:
        """Mark the sensitive values. Where a correction repeats a mask, give it the value that it stood for."""
        facts, given = self.scope.facts, dict(args)
        earlier = [s for s in facts.revised.calls if s.action == self.tool.name] if facts.revised else []
        is_plain = len(earlier) == 1 and earlier[0].for_each is None and not earlier[0].depends_on
        old = earlier[0] if is_plain and earlier[0].id == self.scope.step_id else None
        for name in self.tool.sensitive:
            if given.get(name) == MASK and old and name in old.sources:
                given[name] = thaw(old.args.get(name))
                facts.known_sources[self.scope.step_id, "args", name] = old.sources[name]
            self.sensitive[name] = given.get(name)
            if has_form(parse(given.get(name)), "from_item"):
                self.sensitive["for_each"] = for_each
        facts.hidden |= {(self.scope.step_id, name) for name in self.sensitive}
        collect(Masker(literals(list(self.sensitive.values()))))
        return given

    def _is_a_mask(self, argument: CheckedArgument, given: object) -> bool:
        """A model that was shown a mask may give it back, and that is not the value."""
        return is_collecting() and holds_a_mask(given) and not self.scope.known_source(argument.at)

    def _read_items(self, for_each: object) -> Tree:
        try:
            items = self.scope.read(parse(for_each), ("for_each",))
            if isinstance(items, Reference):
                self.scope.item = EarlierStep(
                    flow.item_of(items.schema), invented=items.invented, untrusted=items.untrusted
                )
                return items
            items, _ = coerce(items, {"type": "array"})
            if not isinstance(items, list):
                raise Unresolvable("for_each must be a list, or a reference to one")
        except Unresolvable as error:
            self.faults.append(("bad_reference", str(error)))
            items = []
        self.scope.item = EarlierStep()
        if len(items) > (limit := self.scope.facts.limits.items):
            self.faults.append(
                ("too_large", f"for_each has {len(items):,} items, and the limit is {limit:,}")
            )
            return []
        return items

    def _read_condition(self, when: object) -> dict[str, object] | None:
        try:
            return self._checked_condition(when if isinstance(when, dict) else {})
        except Unresolvable as error:
            self.faults.append(("bad_condition", f"when: {error}"))
            return None

    def _checked_condition(self, when: Mapping[str, object]) -> dict[str, object]:
        condition, tests = Condition.parse(when), PLAIN_TESTS + COMPARISONS
        test = condition.test
        if test not in tests or "value" not in when or when.keys() - {"value", "is", "to", "as"}:
            raise Unresolvable(f'write {{"value": ..., "is": ...}}, with one of {", ".join(tests)}')
        if (test in COMPARISONS and "to" not in when) or (test in PLAIN_TESTS and when.get("to") is not None):
            raise Unresolvable(f'only {", ".join(COMPARISONS)} take "to", and each of them needs it')
        sides = {key: self.scope.read(side, ("when", key)) for key, side in condition.sides.items()}
        if has_form(sides, "ask"):
            raise Unresolvable("it cannot hold a question; ask in an argument instead")
        if not holes(sides):
            # Known values that cannot be compared are refused now.
            Condition(test, sides).holds(str)
        types = [type_of(side) for side in sides.values() if isinstance(side, Hole)]
        for given in types if test in ("true", "false", "lt", "le", "gt", "ge") else ():
            flow.check_fit(
                given, {"type": "boolean" if test in PLAIN_TESTS else "number"}, "the value tested"
            )
        checked = {"value": unparse(sides["value"]), "is": test}
        if test in COMPARISONS:
            checked["to"] = unparse(sides["to"])
        if test in ("eq", "ne") and all(isinstance(side, Hole | str) for side in sides.values()):
            formats = [branch.get("format") for given in types for branch in own_branches(given)]
            checked |= {"as": "number"} if "decimal" in formats or condition.as_numbers else {}
        return checked

    def _bind_argument(self, name: str, args: Mapping[str, object]) -> None:
        parameter = self.tool.parameter(name)
        if len(self.faults) > _MOST_FAULTS_REPORTED:
            return
        if parameter is None:
            near = difflib.get_close_matches(name[:100], self.tool.params, n=1)
            hint = (
                f"did you mean {near[0]}?" if near else f"they are: {', '.join(self.tool.params) or 'none'}"
            )
            self.faults.append(("unknown_argument", f"{quoted(name)} is not a parameter ({hint})"))
            return
        argument = CheckedArgument(parameter, self.scope, ("args", name))
        try:
            given = self.scope.read(parse(args.get(name)), argument.at)
        except Unresolvable as error:
            argument.fault("bad_reference", f"{name}: {error}")
            self.arguments[name] = argument
            return
        if args.get(name) == "null" and not self._means_the_word_null(argument):
            given = None
        is_given = given is not None or (name in args and parameter.nullable) or argument.is_from_result()
        if self._is_a_mask(argument, args.get(name)):
            argument.ask(())
        elif is_given and not argument.is_blank(args.get(name)):
            argument.check(argument.without_blanks(given))
        elif parameter.required:
            argument.ask(())
        elif not self._take_default(argument):
            return
        self.arguments[name] = argument

    def _means_the_word_null(self, argument: CheckedArgument) -> bool:
        schema = argument.parameter.schema
        listed = [v for b in own_branches(schema) for v in allowed_values(b) or ()]
        if "null" in (*listed, schema.get("default")):
            return True
        takes_text = "string" in (flow.types_of(schema) or {"string"})
        return takes_text and bool(self.scope.known_source(argument.at) or argument.said("null", ()))

    def _take_default(self, argument: CheckedArgument) -> bool:
        if argument.parameter.default is None:
            return False
        try:
            argument.data, argument.value, problems = argument.parameter.check(argument.parameter.default())
        except ValueError:
            return False
        argument.source, argument.known = Source.DEFAULT, True
        return not problems

    def _apply_choices(self, checked: Mapping[str, CheckedArgument]) -> None:
        listed = [a for a in checked.values() if a.parameter.live_choices or a.parameter.fixed_choices]
        # One whose choices depend on another argument comes later, as that argument may still be a label.
        for argument in sorted(listed, key=lambda a: len(a.parameter.choices_depend_on)):
            everything = {**self.arguments, **checked}
            bound = {n: (a.data, a.value) for n, a in everything.items() if a.known and a is not argument}
            choices = self.scope.facts.choices.get(self.tool, argument.parameter, bound)
            if choices is not None:
                check_choices(argument, choices)
            elif any(
                everything[n].questions for n in argument.parameter.choices_depend_on if n in everything
            ):
                ask_until_choices_are_known(argument)
            ask_if_another_was_named(argument)

    def _ask_about_inferred(self, checked: Mapping[str, CheckedArgument]) -> None:
        if self.scope.facts.ask_inferred and not self.tool.read_only:
            for argument in checked.values():
                argument.ask_about_inferred()

    def _check_each(self, items: list[object]) -> None:
        """A list that is written out is known now, so each call that it will make is checked now."""
        uses = {
            name: argument
            for name, argument in self.arguments.items()
            if not argument.faults and has_form(argument.data, "from_item")
        }
        self._ask_about_inferred(uses)
        sources: dict[str, set[Source]] = {name: set() for name in uses}
        for index, item in enumerate(items):
            checked = {name: self._for_item(argument, item, index) for name, argument in uses.items()}
            self._apply_choices(checked)
            self._ask_about_inferred(checked)
            self.item_arguments += checked.values()
            self._keep_choices_of_item(items, index, checked)
            for name, argument in checked.items():
                if argument.source is not Source.UNTRUSTED or () not in argument.questions:
                    sources[name].add(argument.source)
                self.faults += [(code, f"item {index}: {message}") for code, message in argument.faults]
                for question in argument.questions.values():
                    if question.path[0] == "for_each":
                        numbered = dataclasses.replace(question, name=f"{question.name}[{index}]")
                        self.item_questions.setdefault(question.path, numbered)
                    elif question.path[2:] not in uses[name].questions:
                        problem = question.reason or f"{question.name} needs a value that the user gave"
                        self.faults.append(("invalid_argument", f"item {index}: {problem}"))
        for argument in self.item_arguments:
            for path, instant in argument.zoned.items():
                if path[0] == "for_each":
                    put_at(items, path[1:], instant)
        for name, found in sources.items():
            kept = self.scope.known_source(("for_each",)) and self.scope.known_source(("args", name))
            ranked = (
                source
                for source in (Source.UNTRUSTED, Source.FILE, Source.INFERRED, Source.USER)
                if source in found
            )
            uses[name].source = kept or next(ranked, Source.RESULT)
        for path, leaf in leaves(items, ("for_each",)):
            if isinstance(leaf, Ask) and path not in self.item_questions:
                self.faults.append(
                    ("bad_reference", "for_each holds a question whose answer no argument takes")
                )

    def _keep_choices_of_item(
        self, items: list[object], index: int, checked: Mapping[str, CheckedArgument]
    ) -> None:
        """Put ids in place of the item's labels, as the call is made from the item. Keep the labels to show."""
        for name, argument in checked.items():
            for path, value in argument.ids_for_labels().items():
                others = (
                    at for other in checked.values() if other is not argument for at in other.items.values()
                )
                if any(path[: len(other)] == other for other in others):
                    problem = f"{name} needs the value {quoted(value)}, and not its label"
                    self.faults.append(("invalid_argument", f"item {index}: {problem}"))
                put_at(items, path[1:], value)
                if argument.source is Source.USER:
                    self.scope.facts.known_sources[self.scope.step_id, *path] = Source.USER
            for key, label in argument.labels().items() if "for_each" not in self._hidden() else ():
                self.item_labels[f"{name}[{index}]{key.removeprefix(name)}"] = label

    def _for_item(self, template: CheckedArgument, item: object, index: int) -> CheckedArgument:
        parameter = template.parameter
        argument = CheckedArgument(parameter, self.scope, template.at)

        def filled(node: Tree, path: Path) -> Tree:
            if not isinstance(node, Reference) or node.form != "from_item":
                return node
            if isinstance(item, Hole) and node.keys:
                return node
            value, exact = locate(item, node.keys, "the item")
            argument.items[path] = ("for_each", index, *exact)
            if isinstance(value, str):
                argument.texts.add(path)
            return value

        try:
            given = rewrite(template.data, filled)
        except Unresolvable as error:
            argument.fault("bad_reference", f"{parameter.name}: {str(error).rstrip('.')}")
            return argument
        if parameter.required and argument.is_blank(given):
            argument.ask(())
        elif given is not None or parameter.nullable or argument.is_from_result():
            argument.check(given)
        elif parameter.required:
            argument.ask(())
        return argument

    def _items_source(self, items: object) -> Source:
        words = self.scope.facts.words
        unsaid = Source.FILE if self.scope.facts.has_files else Source.INFERRED
        found = {
            (Source.UNTRUSTED if isinstance(leaf, Reference) and leaf.untrusted else Source.RESULT)
            if isinstance(leaf, Hole)
            else self.scope.known_source(path) or (Source.USER if words.has(leaf) else unsaid)
            for path, leaf in leaves(items, ("for_each",))
            if path not in self.item_questions
        }
        return least_trusted(found - {Source.DEFAULT}) or Source.USER

    def _step(self, items: object, condition: Mapping[str, object] | None) -> Step:
        tool, step_id = self.tool, self.scope.step_id
        draft, sources, questions = {}, {}, []
        for name, argument in self.arguments.items():
            asked = list(argument.questions.values())
            earlier = self.scope.facts.replaced.get((step_id, name))
            if earlier and () in argument.questions and not isinstance(argument.data, Ask):
                draft[name], sources[name] = earlier
                asked = [dataclasses.replace(asked[0], keeps_value=True)]
            else:
                draft[name] = unparse(
                    argument.data, {path: q.question for path, q in argument.questions.items()}
                )
                if form_of(draft[name]) != "ask":
                    sources[name] = argument.source
            questions += asked
        questions += self.item_questions.values()
        asks = {path: question.question for path, question in self.item_questions.items()}
        approval: Literal["never", "maybe", "always"] = (
            "maybe" if callable(tool.approval) or self.scope.facts.has_policy else "never"
        )
        if tool.approval and not callable(tool.approval):
            approval = "always"
        items_source = None if items is None else self._items_source(items)
        step = ActionStep(
            step_id,
            tool.name,
            draft,
            None if items is None else unparse(items, asks, ("for_each",)),
            condition,
            sources=sources,
            items_source=items_source,
            writes=not tool.read_only,
            approval=approval,
            fingerprint=tool.fingerprint,
            origins=self._origins(sources),
            labels=self._labels(sources),
            hidden=tuple(name for name in self._hidden() if name in sources or name not in self.arguments),
            sensitive=tuple(sorted(self.sensitive)) if self.sensitive else (),
            untrusted=tool.untrusted or Source.UNTRUSTED in (*sources.values(), items_source),
            decimals=tuple(dict.fromkeys(n for a in self._all_arguments() for n in a.decimals())),
        )
        if not questions:
            return self._with_summary(step)
        known = {name: rewrite(parse(value), _unless_asked) for name, value in draft.items()}
        args = {name: unparse(tree) for name, tree in known.items() if tree is not OMIT}
        shared: dict[str, Any] = fields_of(step) | {"args": args}
        return PendingActionStep(**shared, questions=tuple(questions), draft=draft)

    def _all_arguments(self) -> list[CheckedArgument]:
        return [*self.arguments.values(), *self.item_arguments]

    def _may_quote_untrusted(self) -> bool:
        """Whether a fault may be about a value that a program took from an untrusted look-up."""
        facts, step_id = self.scope.facts, self.scope.step_id
        faulty = {("args", name) for name, argument in self.arguments.items() if argument.faults}
        return any(
            facts.known_sources.get((step_id, *path)) is Source.UNTRUSTED
            and (not faulty or path[:2] in faulty)
            for path in facts.looked_up.get(step_id, ())
        )

    def _hidden(self) -> list[str]:
        names = {*self.arguments, "when", "for_each"} if self.scope.facts.hidden else ()
        return sorted(name for name in names if (self.scope.step_id, name) in self.scope.facts.hidden)

    def _origins(self, sources: Mapping[str, Source]) -> dict[str, list[str]]:
        known = self.scope.facts.origins
        return {
            name: list(dict.fromkeys(known[self.scope.step_id, name]))
            for name, source in sources.items()
            if (self.scope.step_id, name) in known and source not in (Source.USER, Source.DEFAULT)
        }

    def _labels(self, sources: Mapping[str, Source]) -> dict[str, str]:
        own = {key: label for argument in self.arguments.values() for key, label in argument.labels().items()}
        carried = self.scope.facts.labels.get(self.scope.step_id, {})
        labels = {key: label for key, label in carried.items() if key not in own} | own
        for name, argument in self.arguments.items():
            earlier = self.scope.facts.replaced.get((self.scope.step_id, name))
            if earlier and () in argument.questions and name not in self._hidden():
                labels |= argument.offered.labels_in(name, earlier[0])
        known = {
            key: label for key, label in labels.items() if key in sources or key.partition(".")[0] in sources
        }
        return known | self.item_labels

    def _with_summary(self, step: ActionStep) -> ActionStep:
        facts = self.scope.facts
        if self.tool.summary is None or facts.context is None or step.hidden:
            return step
        summary = summary_of(step, self.tool, facts.context.replace(locale=facts.locale))
        return dataclasses.replace(step, summary=summary)
