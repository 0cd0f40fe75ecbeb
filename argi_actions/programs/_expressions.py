"""Evaluating a program's expressions. `_statements.py` adds its lines, and `_evaluator.py` the calls that plan.

Evaluation never waits. A value that needs a look-up raises `Waiting`, and the program is evaluated again once
the look-up is made. A loop first goes on with its other items, so that their look-ups are made together.
"""

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from decimal import Decimal
from typing import Any, TypeVar

from argi_actions.programs import _later as later
from argi_actions.programs import _operations as operations
from argi_actions.programs._builtins import FUNCTIONS, Key, call_method
from argi_actions.programs._errors import NotFound, ProgramError, Waiting
from argi_actions.programs._later import StandIn, known
from argi_actions.programs._syntax import SharedUpdate, assigned_names
from argi_actions.programs._values import LATER, NO_MARKS, Mark, Marks, Meter, Value, kind_of, marks_of

T = TypeVar("T")

#: In place of a value that waits for a look-up, and of one that was set under a test of a later result.
WAITING = Value(None)
ONLY_INSIDE = Value(None)
Comprehension = ast.ListComp | ast.GeneratorExp | ast.DictComp


class Expressions(ABC):
    """The variables of one pass over a program, and the values of its expressions."""

    def __init__(self, meter: Meter) -> None:
        self.meter = meter
        self.variables: dict[str, Value] = {}
        #: The marks of the conditions and lists that led to the present line.
        self.influence: Marks = NO_MARKS
        #: The condition and the list of a step that is recorded now.
        self.when: later.Test | None = None
        self.for_each: Value | None = None
        self._constants: dict[ast.AST, Value] = {}
        self._assigned: dict[ast.AST, set[str]] = {}

    @abstractmethod
    def call(self, name: str, node: ast.Call) -> Value | None:
        """Call an action or a function that plans. None if the name is neither."""

    @abstractmethod
    def looping(self, node: ast.stmt | ast.expr) -> AbstractContextManager[None]:
        """Entered around each loop over known items."""

    def _assigned_in(self, node: ast.AST) -> set[str]:
        if node not in self._assigned:
            self._assigned[node] = assigned_names(node)
        self.meter.spend(len(self._assigned[node]) // 8)
        return self._assigned[node]

    def _assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            self.variables[target.id] = value.marked(self.influence) if self.influence else value
        elif isinstance(target, ast.Tuple | ast.List):
            items = self.items(value)
            if len(items) != len(target.elts):
                raise ProgramError(f"this does not have exactly {len(target.elts)} items to unpack.")
            for inner, item in zip(target.elts, items, strict=True):
                self._assign(inner, item)

    @contextmanager
    def _influenced(self, marks: Marks) -> Iterator[None]:
        before, self.influence = self.influence, self.influence | marks
        try:
            yield
        finally:
            self.influence = before

    @contextmanager
    def _deferred(self, when: later.Test | None = None, for_each: Value | None = None) -> Iterator[None]:
        before = self.when, self.for_each
        if (when and self.when) or (for_each and self.for_each):
            raise ProgramError(
                "a step can have only one `if` and one `for` on results that are not known until the plan runs. "
                "Do not nest them, and use no `elif`."
            )
        self.when, self.for_each = when or self.when, for_each or self.for_each
        try:
            yield
        finally:
            self.when, self.for_each = before

    def each(self, work: Callable[[T], Any], items: Iterable[T]) -> list[Any]:
        """Do the work for every item, even if some of them wait."""
        results, waits = [], False
        for item in items:
            try:
                results.append(work(item))
            except Waiting:
                waits = True
        if waits:
            raise Waiting
        return results

    def items(self, value: Value) -> list[Value]:
        if isinstance(value.data, StandIn):
            known(value)
        return self.meter.items(found(value) if value.data is None else value)

    def value(self, node: ast.expr) -> Value:
        self.meter.spend()
        try:
            result: Value = _HANDLERS[type(node)](self, node)
            return result
        except ProgramError as error:
            error.line = error.line or node.lineno
            raise
        except (TypeError, ValueError, ArithmeticError):
            # Python's own message may quote a hidden value.
            code = ast.unparse(node.func if isinstance(node, ast.Call) else node)[:80]
            raise ProgramError(
                f"`{code}` cannot take these values. Check their number, types and range.", line=node.lineno
            ) from None

    def _constant(self, node: ast.Constant) -> Value:
        if node not in self._constants:
            marks = NO_MARKS if node.value is None else frozenset({Mark("literal", node.value)})
            self._constants[node] = self.meter.made(node.value, marks)
        return self._constants[node]

    def _name(self, node: ast.Name) -> Value:
        return self._variable(node.id)

    def _variable(self, name: str) -> Value:
        value = self.variables.get(name)
        if value is WAITING:
            raise Waiting
        if value is None:
            raise ProgramError(f"{name} has no value here. Set it on every path that leads to this line.")
        if value is ONLY_INSIDE:
            raise ProgramError(
                f"{name} is set under an `if` or a `for` on a result that is not known until the plan runs. "
                "Set it and use it inside that block only."
            )
        return value

    def _attribute(self, node: ast.Attribute) -> Value:
        holder = self.value(node.value)
        if isinstance(holder.data, StandIn):
            return later.part_of(holder, node.attr)
        return operations.attribute(found(holder) if holder.data is None else holder, node.attr)

    def _subscript(self, node: ast.Subscript) -> Value:
        holder = self.value(node.value)
        holder = found(holder) if not holder.data else holder
        if not isinstance(node.slice, ast.Slice):
            key = known(self.value(node.slice))
            self.meter.read(key)
            if isinstance(holder.data, StandIn):
                return later.part_of(holder, key.data).marked(key.influence)
            return operations.member(holder, key)
        ends = node.slice.lower, node.slice.upper, node.slice.step
        bounds = [known(self.value(end)) if end else Value(None) for end in ends]
        part = slice(*(bound.data for bound in bounds))
        influence = holder.influence.union(*(bound.influence for bound in bounds))
        if isinstance(holder.data, list | tuple):
            return self.meter.sequence(self.items(holder)[part], type(holder.data)).marked(influence)
        if not isinstance(known(holder).data, str):
            raise ProgramError(f"{kind_of(holder.data)} cannot be sliced. Slice a list or text.")
        return self.meter.made(holder.data[part], holder.marks | marks_of(bounds))

    def _sequence(self, node: ast.List | ast.Tuple | ast.Set) -> Value:
        return self.meter.sequence(
            self.each(self.value, node.elts), tuple if isinstance(node, ast.Tuple) else list
        )

    def _dict(self, node: ast.Dict) -> Value:
        pairs: list[tuple[Value, Value]] = []
        for key, member in zip(node.keys, node.values, strict=True):
            pairs += [(self.value(key), self.value(member))] if key else self.unpacked(member)
        return self.meter.mapping(pairs)

    def unpacked(self, node: ast.expr) -> list[tuple[Value, Value]]:
        """The keys and values of `**mapping`."""
        value = self.value(node)
        if not isinstance(value.data, dict):
            raise ProgramError(f"** takes a dict, and this is {kind_of(found(known(value)).data)}.")
        return [(key, value.at(key.data)) for key in self.items(value)]

    def _comprehension(self, node: Comprehension, stop_at: bool | None = None) -> Value:
        """`stop_at` is the truth value after which `any` or `all` needs no more items."""
        rows: list[Any] = []
        causes: set[Mark] = set()
        results: list[Value] = []

        def is_decided() -> bool:
            return stop_at is not None and bool(rows) and bool(known(rows[-1]).data) is stop_at

        def loop(level: int) -> None:
            if level == len(node.generators):
                if isinstance(node, ast.DictComp):
                    rows.append((self.value(node.key), self.value(node.value)))
                else:
                    rows.append(self.value(node.elt))
                return
            generator = node.generators[level]
            values = self.value(generator.iter)
            if isinstance(values.data, StandIn):
                results.append(self._deferred_comprehension(node, values))
                return
            causes.update(values.influence if values.data else values.marks)

            def once(item: Value) -> None:
                if is_decided():
                    return
                self.meter.spend()
                self._assign(generator.target, item)
                for test in generator.ifs:
                    tested = known(self.value(test))
                    causes.update(tested.influence)
                    self.influence |= tested.influence
                    if not tested.data:
                        return
                loop(level + 1)

            self.each(once, self.items(values))

        names = [name for generator in node.generators for name in self._assigned_in(generator.target)]
        with self._own_variables(names), self._influenced(NO_MARKS), self.looping(node):
            loop(0)
        if results:
            return results[0]
        made = self.meter.mapping(rows) if isinstance(node, ast.DictComp) else self.meter.sequence(rows)
        return made.marked(Value(None, frozenset(causes)).influence if rows else frozenset(causes))

    def _deferred_comprehension(self, node: Comprehension, values: Value) -> Value:
        """`[act(...) for item in result]` is one step with a `for_each`."""
        generator, *others = node.generators
        if (
            others
            or len(generator.ifs) > 1
            or isinstance(node, ast.DictComp)
            or not isinstance(node.elt, ast.Call)
        ):
            known(values)
        assert not isinstance(node, ast.DictComp)
        with self._deferred(for_each=values):
            self._assign(generator.target, later.item_of(values))
            tested = self.value(generator.ifs[0]) if generator.ifs else None
            if tested and not isinstance(tested.data, StandIn):
                known(values)
            with self._deferred(when=later.condition(tested) if tested else None):
                step = self.value(node.elt).data
        if not isinstance(step, later.EachResult):
            known(values)
        return Value(step.all, frozenset({LATER}))

    @contextmanager
    def _own_variables(self, names: Iterable[str]) -> Iterator[None]:
        before = {name: self.variables.get(name) for name in names}
        try:
            yield
        finally:
            for name, value in before.items():
                if value is None:
                    self.variables.pop(name, None)
                else:
                    self.variables[name] = value

    def _text(self, node: ast.JoinedStr) -> Value:
        parts: list[Value] = self.each(self.value, node.values)
        marks = marks_of(parts)
        if LATER in marks:
            return later.text_of(self.meter, parts)
        self.meter.allow(sum(len(part.data) for part in parts))
        return Value("".join(part.data for part in parts), marks)

    def _formatted(self, node: ast.FormattedValue) -> Value:
        value = self.value(node.value)
        if LATER in value.marks and not node.format_spec and node.conversion in (-1, ord("s")):
            return value
        if isinstance(value.data, later.Result):
            raise later.NotKnownYet(
                f"a value that is not known until the plan runs cannot be formatted: {value.data.why}. "
                "Put it in the f-string with no `:` or `!` after it."
            )
        spec = known(self.value(node.format_spec)) if node.format_spec else Value("")
        text = operations.as_text(self.meter, known(value), spec.data, node.conversion)
        return self.meter.made(text, value.marks | spec.influence)

    def _binary(self, node: ast.BinOp) -> Value:
        left = self.value(node.left)
        if isinstance(node, SharedUpdate) and isinstance(left.data, list):
            raise ProgramError("this list cannot be changed in place. Make a new one, as in a = a + b.")
        return self._calculate(node.op, left, self.value(node.right))

    def _calculate(self, op: ast.operator, left: Value, right: Value) -> Value:
        if isinstance(left.data, StandIn) or isinstance(right.data, StandIn):
            if isinstance(op, ast.Add) and (later.is_text(left) or later.is_text(right)):
                return later.text_of(self.meter, [left, right])
            known(left), known(right)
        return operations.calculate(self.meter, op, left, right)

    def _unary(self, node: ast.UnaryOp) -> Value:
        value = self.value(node.operand)
        if isinstance(node.op, ast.Not):
            is_later = isinstance(value.data, StandIn)
            return (
                Value(later.condition(value).opposite(), value.marks)
                if is_later
                else _truth(not value.data, value)
            )
        data = -known(value).data if isinstance(node.op, ast.USub) else +known(value).data
        is_literal = isinstance(node.operand, ast.Constant) and isinstance(data, int | Decimal)
        return Value(data, frozenset({Mark("literal", data)}) if is_literal else value.marks)

    def _boolean(self, node: ast.BoolOp) -> Value:
        influence = NO_MARKS
        for operand in node.values[:-1]:
            with self._influenced(influence):
                value = self.value(operand)
            if isinstance(value.data, StandIn):
                known(value)
            if bool(value.data) == isinstance(node.op, ast.Or):
                return value.marked(influence)
            influence |= value.influence
        return self._chosen(node.values[-1], influence)

    def _conditional(self, node: ast.IfExp) -> Value:
        tested = known(self.value(node.test))
        return self._chosen(node.body if tested.data else node.orelse, tested.influence)

    def _chosen(self, node: ast.expr, influence: Marks) -> Value:
        with self._influenced(influence):
            return self.value(node).marked(influence)

    def _compare(self, node: ast.Compare) -> Value:
        sides = [self.value(node.left)]
        for op, operand in zip(node.ops, node.comparators, strict=True):
            left, right = sides[-1], self.value(operand)
            sides.append(right)
            if len(node.ops) == 1 and (isinstance(left.data, StandIn) or isinstance(right.data, StandIn)):
                return later.comparison(op, left, right)
            if not operations.compare(self.meter, op, known(left), known(right)):
                return _truth(False, *sides)
        return _truth(True, *sides)

    def _call(self, node: ast.Call) -> Value:
        if isinstance(node.func, ast.Attribute):
            holder, args = self.value(node.func.value), [self.value(arg) for arg in node.args]
            if (
                node.func.attr == "join"
                and isinstance(holder.data, str)
                and len(args) == 1
                and LATER in args[0].marks
            ):
                return later.text_of(
                    self.meter, [p for item in self.items(args[0]) for p in (holder, item)][1:]
                )
            holder = holder if isinstance(holder.data, dict) else known(holder)
            holder = found(holder) if holder.data is None else holder
            return call_method(self.meter, holder, node.func.attr, list(map(known, args)))
        assert isinstance(node.func, ast.Name)
        name = node.func.id
        if (result := self.call(name, node)) is not None:
            return result
        args = [
            self._comprehension(arg, name == "any")
            if name in ("any", "all") and isinstance(arg, ast.GeneratorExp)
            else self.value(arg)
            for arg in node.args
        ]
        if len(args) == 1 and isinstance(args[0].data, later.Result) and name in ("len", "str"):
            return (
                Value(later.Length(args[0]), args[0].marks)
                if name == "len"
                else later.text_of(self.meter, args)
            )
        options = {
            str(option.arg): self._key(option.value)
            if option.arg == "key"
            else known(self.value(option.value))
            for option in node.keywords
        }
        return FUNCTIONS[name](self.meter, *map(known, args), **options)

    def _key(self, node: ast.expr) -> Key:
        """A `key=`, which is a lambda or the name of a function."""

        def key_of(item: Value) -> Value:
            if isinstance(node, ast.Name):
                return FUNCTIONS[node.id](self.meter, item)
            assert isinstance(node, ast.Lambda)
            self.variables[node.args.args[0].arg] = item
            return known(self.value(node.body))

        def keys(items: list[Value]) -> list[Value]:
            with self._own_variables([node.args.args[0].arg] if isinstance(node, ast.Lambda) else []):
                return self.each(key_of, items)

        return keys


def found(value: Value) -> Value:
    """The value, unless it is made from a pick that found nothing."""
    for mark in value.marks:
        if mark.kind == "unfound":
            raise NotFound(mark.detail)
    return value


def _truth(holds: bool, *causes: Value) -> Value:
    return Value(holds, marks_of(causes) - {LATER})


_HANDLERS: dict[type[ast.expr], Callable[[Expressions, Any], Value]] = {
    ast.Constant: Expressions._constant,
    ast.Name: Expressions._name,
    ast.Attribute: Expressions._attribute,
    ast.Subscript: Expressions._subscript,
    ast.Dict: Expressions._dict,
    ast.JoinedStr: Expressions._text,
    ast.FormattedValue: Expressions._formatted,
    ast.BinOp: Expressions._binary,
    SharedUpdate: Expressions._binary,
    ast.UnaryOp: Expressions._unary,
    ast.BoolOp: Expressions._boolean,
    ast.IfExp: Expressions._conditional,
    ast.Compare: Expressions._compare,
    ast.Call: Expressions._call,
    **dict.fromkeys((ast.List, ast.Tuple, ast.Set), Expressions._sequence),
    **dict.fromkeys((ast.ListComp, ast.GeneratorExp, ast.DictComp), Expressions._comprehension),
}
