"""One step of a document, bound to its tool."""

import dataclasses
import difflib
from collections.abc import Mapping
from typing import Any

from argi_actions._text import quoted
from argi_actions.plans import flow
from argi_actions.plans.arguments import Argument
from argi_actions.plans.forms import (
    COMPARISONS,
    PLAIN_TESTS,
    Unresolvable,
    form_of,
    forms_in,
    holds,
    locate,
    path_of,
)
from argi_actions.plans.scope import Invented, Scope, leaves, without_asks, written
from argi_actions.plans.steps import ActionStep, ErrorStep, PendingActionStep, PendingParam, Source, Step
from argi_actions.tools.coerce import Hole, Path, coerce
from argi_actions.tools.parameter import Parameter
from argi_actions.tools.runtime import describe_problem
from argi_actions.tools.schema import allowed_values, own_branches
from argi_actions.tools.tool import Tool

_MOST_FAULTS_TOLD = 20


def _holes(data: Any) -> list[Any]:
    return [leaf.form for _, leaf in leaves(data) if isinstance(leaf, Hole)]


class StepBinder:
    def __init__(self, tool: Tool, scope: Scope) -> None:
        self.tool = tool
        self.scope = scope
        self.faults: list[tuple[str, str]] = []
        self.arguments: dict[str, Argument] = {}
        self.item_questions: dict[Path, PendingParam] = {}
        self.item_arguments: list[Argument] = []

    def invented(self) -> Invented:
        """Whether the model made up a value that this step's result will come from."""
        found = (argument.invented() for argument in (*self.arguments.values(), *self.item_arguments))
        return max(found, default=Invented.NO)

    def bind(self, args: Mapping[str, Any], for_each: Any, when: Any) -> Step:
        items = None if for_each is None else self._read_items(for_each)
        condition = None if when is None else self._read_condition(when)
        for name in dict.fromkeys([*self.tool.params, *args]):
            self._bind_argument(name, args)
        self._apply_choices(self.arguments)
        if isinstance(items, list):
            self._check_each(items)
        if for_each == [] and not any(form == "from_item" for form, _ in forms_in(list(args.values()))):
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
        told = list(dict.fromkeys(message for _, message in self.faults))[:_MOST_FAULTS_TOLD]
        return ErrorStep(self.faults[0][0], "; ".join(told), self.scope.step_id, self.tool.name)

    def _read_items(self, for_each: Any) -> Any:
        self.scope.item_type = None
        try:
            items = self.scope.read(for_each, ("for_each",))
            if isinstance(items, Hole) and items.form.form == "from_step":
                self.scope.item_type = flow.item_of(items.form.schema)
                self.scope.items_invented = items.form.invented
                return items
            items, _ = coerce(items, {"type": "array"})
            if not isinstance(items, list):
                raise Unresolvable("for_each must be a list, or a reference to one")
        except Unresolvable as error:
            self.faults.append(("bad_reference", str(error)))
            items = []
        self.scope.item_type = {}
        if len(items) > (limit := self.scope.evidence.limits.items):
            self.faults.append(
                ("too_large", f"for_each has {len(items):,} items, and the limit is {limit:,}")
            )
            return []
        return items

    def _read_condition(self, when: Any) -> Any:
        test = when.get("is") if isinstance(when, dict) else None
        test = str(test).lower()
        try:
            if (
                test not in PLAIN_TESTS + COMPARISONS
                or "value" not in when
                or when.keys() - {"value", "is", "to", "as"}
            ):
                raise Unresolvable(
                    f'write {{"value": ..., "is": ...}}, with one of {", ".join(PLAIN_TESTS + COMPARISONS)}'
                )
            if (test in COMPARISONS and "to" not in when) or (
                test in PLAIN_TESTS and when.get("to") is not None
            ):
                raise Unresolvable(f'only {", ".join(COMPARISONS)} take "to", and each of them needs it')
            sides = {key: self.scope.read(when[key], ("when", key)) for key in ("value", "to") if key in when}
            holes = _holes(sides)
            if any(hole.form == "ask" for hole in holes):
                raise Unresolvable("it cannot hold a question; ask in an argument instead")
            if not holes:
                holds(test, sides["value"], sides.get("to"))
            for side in sides.values():
                if isinstance(side, Hole) and test in ("true", "false", "lt", "le", "gt", "ge"):
                    wanted = "boolean" if test in PLAIN_TESTS else "number"
                    flow.check_fit(side.form.schema, {"type": wanted}, "the value tested")
            other = {"to": written(sides["to"])} if test in COMPARISONS else {}
            # A Decimal is stored as text, and other texts are compared letter by letter.
            if test in ("eq", "ne") and all(isinstance(side, Hole | str) for side in sides.values()):
                formats = [b.get("format") for hole in holes for b in own_branches(hole.schema)]
                other |= {"as": "number"} if "decimal" in formats or when.get("as") == "number" else {}
            return {"value": written(sides["value"]), "is": test, **other}
        except Unresolvable as error:
            self.faults.append(("bad_condition", f"when: {error}"))
            return None

    def _bind_argument(self, name: str, args: Mapping[str, Any]) -> None:
        parameter = self.tool.parameter(name)
        if len(self.faults) > _MOST_FAULTS_TOLD:
            return
        if parameter is None:
            near = difflib.get_close_matches(name[:100], self.tool.params, n=1)
            hint = (
                f"did you mean {near[0]}?" if near else f"they are: {', '.join(self.tool.params) or 'none'}"
            )
            self.faults.append(("unknown_argument", f"{quoted(name)} is not a parameter ({hint})"))
            return
        argument = Argument(parameter, self.scope, ("args", name))
        try:
            given = self.scope.read(args.get(name), argument.at)
        except Unresolvable as error:
            argument.fault("bad_reference", f"{name}: {error}")
            self.arguments[name] = argument
            return
        if args.get(name) == "null" and not self._means_the_word_null(argument):
            given = None
        is_given = given is not None or (name in args and parameter.nullable) or argument.is_from_result()
        if is_given and not argument.is_blank(args.get(name)):
            argument.judge(argument.without_blanks(given))
        elif parameter.required:
            argument.ask(())
        elif not self._take_default(argument):
            return
        self.arguments[name] = argument

    def _means_the_word_null(self, argument: Argument) -> bool:
        schema = argument.parameter.schema
        listed = [v for b in own_branches(schema) for v in allowed_values(b) or ()]
        if "null" in (*listed, schema.get("default")):
            return True
        takes_text = "string" in (flow.types_of(schema) or {"string"})
        return takes_text and bool(self.scope.vouched(argument.at) or argument.said("null", ()))

    def _take_default(self, argument: Argument) -> bool:
        if argument.parameter.default is None:
            return False
        try:
            argument.data, argument.value, problems = argument.parameter.check(argument.parameter.default())
        except ValueError:
            return False
        argument.source, argument.known = Source.DEFAULT, True
        return not problems

    def _apply_choices(self, checked: Mapping[str, Argument]) -> None:
        for name, argument in checked.items():
            if argument.parameter.live_choices is not None:
                everything = {**self.arguments, **checked}
                bound = {
                    other: (a.data, a.value) for other, a in everything.items() if a.known and other != name
                }
                choices = self.scope.evidence.choices.get(self.tool, argument.parameter, bound)
                if choices is not None:
                    argument.hold_to(choices)

    def _ask_about_inferred(self, checked: Mapping[str, Argument]) -> None:
        if self.scope.evidence.ask_inferred and not self.tool.read_only:
            for argument in checked.values():
                argument.ask_about_inferred()

    def _check_each(self, items: list[Any]) -> None:
        """A list that is written out is known now, so each call that it will make is checked now."""
        uses = {
            name: argument
            for name, argument in self.arguments.items()
            if not argument.faults and any(hole.form == "from_item" for hole in _holes(argument.data))
        }
        self._ask_about_inferred(uses)
        sources: dict[str, set[Source]] = {name: set() for name in uses}
        for index, item in enumerate(items):
            checked = {name: self._for_item(argument, item, index) for name, argument in uses.items()}
            self._apply_choices(checked)
            self._ask_about_inferred(checked)
            self.item_arguments += checked.values()
            for name, argument in checked.items():
                sources[name].add(argument.source)
                self.faults += [(code, f"item {index}: {message}") for code, message in argument.faults]
                for question in argument.questions.values():
                    if question.path[0] == "for_each":
                        numbered = dataclasses.replace(question, name=f"{question.name}[{index}]")
                        self.item_questions.setdefault(question.path, numbered)
                    elif question.path[2:] not in uses[name].questions:
                        problem = question.reason or f"{question.name} needs a value that the user gave"
                        self.faults.append(("invalid_argument", f"item {index}: {problem}"))
        for name, found in sources.items():
            kept = self.scope.vouched(("for_each",)) and self.scope.vouched(("args", name))
            ranked = (source for source in (Source.INFERRED, Source.USER) if source in found)
            uses[name].source = kept or next(ranked, Source.RESULT)
        for path, leaf in leaves(items, ("for_each",)):
            if isinstance(leaf, Hole) and leaf.form.form == "ask" and path not in self.item_questions:
                self.faults.append(
                    ("bad_reference", "for_each holds a question whose answer no argument takes")
                )

    def _for_item(self, template: Argument, item: Any, index: int) -> Argument:
        parameter: Parameter = template.parameter
        argument = Argument(parameter, self.scope, template.at)

        def filled(data: Any, path: Path) -> Any:
            if isinstance(data, dict):
                return {key: filled(member, (*path, key)) for key, member in data.items()}
            if isinstance(data, list):
                return [filled(member, (*path, at)) for at, member in enumerate(data)]
            if isinstance(data, Hole) and data.form.form == "join":
                return Hole(dataclasses.replace(data.form, parts=filled(data.form.parts, (*path, "join"))))
            if not isinstance(data, Hole) or data.form.form != "from_item":
                return data
            if isinstance(item, Hole) and path_of(data.form.node):
                return data
            value, exact = locate(item, path_of(data.form.node), "the item")
            argument.items[path] = ("for_each", index, *exact)
            if isinstance(value, str):
                argument.texts.add(path)
            return value

        try:
            given = filled(template.data, ())
        except Unresolvable as error:
            argument.fault("bad_reference", f"{parameter.name}: {str(error).rstrip('.')}")
            return argument
        if parameter.required and argument.is_blank(given):
            argument.ask(())
        elif given is not None or parameter.nullable or argument.is_from_result():
            argument.judge(given)
        elif parameter.required:
            argument.ask(())
        return argument

    def _items_source(self, items: Any) -> Source:
        words = self.scope.evidence.words
        found = {
            Source.RESULT
            if isinstance(leaf, Hole)
            else self.scope.vouched(path) or (Source.USER if words.has(leaf) else Source.INFERRED)
            for path, leaf in leaves(items, ("for_each",))
            if path not in self.item_questions
        }
        return next((s for s in (Source.INFERRED, Source.RESULT) if s in found), Source.USER)

    def _step(self, items: Any, condition: Any) -> Step:
        tool, step_id = self.tool, self.scope.step_id
        draft, sources, questions = {}, {}, []
        for name, argument in self.arguments.items():
            asked = list(argument.questions.values())
            earlier = self.scope.evidence.earlier.get((step_id, name))
            wanted_anew = isinstance(argument.data, Hole) and argument.data.form.form == "ask"
            if earlier and () in argument.questions and not wanted_anew:
                draft[name], sources[name] = earlier
                asked = [dataclasses.replace(asked[0], keeps_value=True)]
            else:
                draft[name] = written(
                    argument.data, {path: q.question for path, q in argument.questions.items()}
                )
                if form_of(draft[name]) != "ask":
                    sources[name] = argument.source
            questions += asked
        questions += self.item_questions.values()
        asks = {path: question.question for path, question in self.item_questions.items()}
        approval = "maybe" if callable(tool.approval) or self.scope.evidence.has_policy else "never"
        if tool.approval and not callable(tool.approval):
            approval = "always"
        shared: dict[str, Any] = {
            "for_each": None if items is None else written(items, asks, ("for_each",)),
            "when": condition,
            "sources": sources,
            "items_source": None if items is None else self._items_source(items),
            "writes": not tool.read_only,
            "approval": approval,
            "fingerprint": tool.fingerprint,
        }
        if not questions:
            return ActionStep(step_id, tool.name, draft, **shared)
        args = {name: without_asks([value])[0] for name, value in draft.items() if without_asks([value])}
        return PendingActionStep(step_id, tool.name, args, questions=tuple(questions), draft=draft, **shared)
