"""A step's values and condition in the user's language. Nothing that will run is cut or rounded."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from argi_actions._text import printable, quoted
from argi_actions.language._text import Phrase, translate
from argi_actions.language._values import value_text
from argi_actions.plans._conditions import Condition
from argi_actions.plans._steps import MASK, CallStep, dotted
from argi_actions.plans._tree import Ask, Constant, Join, Reference, Tree
from argi_actions.tools._coerce import Path

_ITEM = Phrase("plan.item", "the item")
_RESULT = Phrase("plan.result", "the result of {step}")
_NUMBERED_RESULT = Phrase("plan.numbered_result", "the result of step {number}")
_PART = Phrase("plan.part", "{path} of {whole}")
_FOR_EACH = Phrase("plan.for_each", "for each of {items}")
_TESTS = {
    "true": Phrase("condition.true", "only if {value} is true"),
    "false": Phrase("condition.false", "only if {value} is false"),
    "empty": Phrase("condition.empty", "only if {value} is empty"),
    "not_empty": Phrase("condition.not_empty", "only if {value} is not empty"),
    "eq": Phrase("condition.eq", "only if {value} is {other}"),
    "ne": Phrase("condition.ne", "only if {value} is not {other}"),
    "lt": Phrase("condition.lt", "only if {value} is below {other}"),
    "le": Phrase("condition.le", "only if {value} is at most {other}"),
    "gt": Phrase("condition.gt", "only if {value} is above {other}"),
    "ge": Phrase("condition.ge", "only if {value} is at least {other}"),
}
# Text that cannot be mistaken for the words around it, and so needs no quotes.
_ONE_WORD = re.compile(r"[\w#@+-]+(?:[.:/][\w#@+-]+)*")


@dataclass(frozen=True, slots=True)
class Wording:
    """Words the parts of one step."""

    step: CallStep | None = None
    locale: str | None = None
    #: Whether a single word is shown without quotes.
    bare: bool = False
    #: The numbers by which the reader knows the steps, by id.
    numbers: Mapping[str, int] = field(default_factory=dict)

    def value(self, tree: Tree, path: Path = ()) -> str:
        """A value with its label. `path` starts at the argument's name."""
        label = self.step.labels.get(dotted(path)) if self.step and self.step.labels else None
        shown = self.unlabelled(tree, path)
        return f"{shown} ({printable(label)})" if label else shown

    def unlabelled(self, tree: Tree, path: Path) -> str:
        if self.step and path and path[0] in self.step.hidden:
            return MASK
        data = tree.data if isinstance(tree, Constant) else tree
        if isinstance(data, Ask):
            return "?"
        if isinstance(data, Reference):
            return self._reference(data)
        if isinstance(data, Join):
            return " + ".join(Wording(None, self.locale, False, self.numbers).value(p) for p in data.parts)
        if isinstance(data, list):
            return f"[{', '.join(self.value(item, (*path, at)) for at, item in enumerate(data))}]"
        if isinstance(data, dict):
            return f"{{{', '.join(self._fields(data, path))}}}"
        is_word = self.bare and isinstance(data, str) and _ONE_WORD.fullmatch(data)
        return self.single(data, str(data) if is_word else quoted(data, None), path)

    def single(self, value: object, plain: str, path: Path) -> str:
        """A number, date or truth value in the user's form. Anything else is shown as `plain`."""
        is_decimal = self.step is not None and dotted(path) in self.step.decimals
        return translate(value_text(value, plain, decimal=is_decimal), self.locale) if self.locale else plain

    def _fields(self, data: Mapping[str, Tree], path: Path) -> Iterator[str]:
        for key, member in data.items():
            name = key if self.bare and _ONE_WORD.fullmatch(key) else quoted(key, None)
            yield f"{name}: {self.value(member, (*path, key))}"

    def _reference(self, reference: Reference) -> str:
        if reference.form == "from_item":
            whole = _ITEM()
        elif reference.name in self.numbers:
            whole = _NUMBERED_RESULT(number=self.numbers[reference.name])
        else:
            whole = _RESULT(step=reference.name)
        part = _PART(path=reference.path, whole=whole) if reference.path else whole
        return printable(translate(part, self.locale))

    def for_each(self, items: Tree) -> str:
        return translate(_FOR_EACH(items=self.value(items, ("for_each",))), self.locale)

    def condition(self, when: Condition) -> str:
        value, other = (self.value(when.sides.get(side), ("when",)) for side in ("value", "to"))
        phrase = _TESTS.get(when.test)
        return translate(phrase(value=value, other=other), self.locale) if phrase else quoted(when.test)
