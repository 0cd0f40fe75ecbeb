"""Checking a program against the actions' parameter and return types, before any look-up runs.

A type is a JSON Schema, and `{}` is a type that is not known. Only what must fail is refused.
"""

import ast
from collections.abc import Callable, Iterable
from contextlib import suppress

from argi_actions._text import quoted
from argi_actions.plans import _flow as flow
from argi_actions.plans._forms import Unresolvable
from argi_actions.plans._placeholders import is_placeholder
from argi_actions.programs._builtins import FUNCTIONS, METHODS, PLANNING
from argi_actions.programs._errors import ProgramError, suggestion
from argi_actions.programs._later import as_json, member_type
from argi_actions.programs._program import Program
from argi_actions.programs._syntax import assigned_names
from argi_actions.tools import Tool
from argi_actions.tools._parameter import Parameter
from argi_actions.tools._problems import describe_problem
from argi_actions.tools._schema import Schema, allowed_values, json_type, own_branches

_MOST_MISTAKES = 8
_TEXT, _NUMBER, _TRUTH = {"type": "string"}, {"type": "number"}, {"type": "boolean"}
_GIVES = {"len": _NUMBER, "int": _NUMBER, "float": _NUMBER, "str": _TEXT, "any": _TRUTH, "all": _TRUTH}
_ALL_METHODS = sorted({name for names in METHODS.values() for name in names})
_DATE_FORMATS = ("date", "date-time")


def mistakes_in(program: Program, said: Callable[[object], bool]) -> list[ProgramError]:
    """`said` tells whether the user said a value. One that is not allowed is then a question for them."""
    checker = _TypeChecker(program, said)
    checker.block(program.tree.body)
    return checker.mistakes[:_MOST_MISTAKES]


class _TypeChecker:
    def __init__(self, program: Program, said: Callable[[object], bool]) -> None:
        self.program = program
        self.said = said
        self.variables: dict[str, Schema] = {}
        self.mistakes: list[ProgramError] = []

    def fault(self, node: ast.expr | ast.keyword, message: str, code: str = "bad_program") -> Schema:
        self.mistakes.append(ProgramError(message, code, node.lineno))
        return {}

    def block(self, statements: Iterable[ast.stmt]) -> None:
        for statement in statements:
            if len(self.mistakes) >= _MOST_MISTAKES:
                return
            match statement:
                case ast.Expr(value):
                    self.type_of(value)
                case ast.Assign(targets, value):
                    given = self.type_of(value)
                    for target in targets:
                        self.assign(target, given)
                case ast.If(test, body, orelse):
                    self.type_of(test)
                    before = dict(self.variables)
                    self.block(body)
                    first, self.variables = self.variables, before
                    self.block(orelse)
                    self.variables |= {
                        n: t if self.variables.get(n, t) is t else {} for n, t in first.items()
                    }
                case ast.For(target, items, body):
                    item = self.item_of(items, self.type_of(items))
                    # A later line of the body may set these for the next item.
                    unknown: dict[str, Schema] = {name: {} for name in assigned_names(statement)}
                    self.variables |= unknown
                    self.assign(target, item)
                    self.block(body)
                    self.variables |= unknown

    def assign(self, target: ast.expr, given: Schema) -> None:
        if isinstance(target, ast.Name):
            self.variables[target.id] = given
        elif isinstance(target, ast.Tuple | ast.List):
            for at, inner in enumerate(target.elts):
                self.assign(inner, _member(given, at))

    def item_of(self, node: ast.expr, given: Schema) -> Schema:
        kinds = _kinds(given)
        if kinds and kinds.isdisjoint({"array", "object", "string"}):
            return self.fault(node, f"`{_code(node)}` is not a list. Give a list here.")
        if kinds == {"object"}:
            return _TEXT
        return _member(given, 0) if _is_uniform(given) else {}

    def type_of(self, node: ast.expr) -> Schema:
        match node:
            case ast.Constant(value):
                return (
                    {}
                    if value is None
                    else {"type": json_type(value) if isinstance(value, str | int) else "number"}
                )
            case ast.Name(name):
                if name not in self.variables:
                    hint = "call it" if name in self.program.functions else suggestion(name, self.variables)
                    self.variables[name] = self.fault(node, f"{name} is not set ({hint}).")
                return self.variables[name]
            case ast.Attribute(holder, name):
                return self.field(node, holder, name)
            case ast.Subscript(holder, ast.Constant(str(key))):
                return self.field(node, holder, key)
            case ast.Subscript(holder, key):
                given = self.type_of(holder)
                self.type_of(key)
                if isinstance(key, ast.Slice):
                    return given if _is_uniform(given) else {}
                return _values_of(given) if _kinds(given) == {"object"} else self.item_of(holder, given)
            case ast.Lambda():
                return self.fault(node, "`lambda` is allowed only as the key of min, max or sorted.")
            case ast.Call():
                return self.call(node)
            case ast.ListComp() | ast.GeneratorExp() | ast.DictComp():
                return self.comprehension(node)
            case ast.Compare(left, ops, [right]) if isinstance(ops[0], ast.Eq | ast.NotEq):
                self.check_listed(left, right)
                return _TRUTH
        inside = [self.type_of(child) for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
        if isinstance(node, ast.List):
            return flow.list_of(inside[0] if len(inside) == 1 else {})
        return _TEXT if isinstance(node, ast.JoinedStr) else {}

    def field(self, node: ast.expr, holder: ast.expr, name: str) -> Schema:
        given = self.type_of(holder)
        options = own_branches(given)
        if any(option.get("format") in _DATE_FORMATS for option in options):
            return {}
        try:
            return member_type(given, name)
        except Unresolvable:
            fields = dict.fromkeys(field for option in options for field in option.get("properties", ()))
            hint = suggestion(name, fields) if fields else "it is a single value"
            if _kinds(given) == {"array"}:
                hint = "it is a list, so loop over it or take one(...) of it"
            return self.fault(node, f"`{_code(holder)}` has no field {name} ({hint}).", "bad_reference")

    def check_listed(self, left: ast.expr, right: ast.expr) -> None:
        """A field that is compared with a text which it can never hold would silently match nothing."""
        listed = [
            allowed_values(option)
            for option in own_branches(self.type_of(left))
            if option.get("type") != "null"
        ]
        self.type_of(right)
        if isinstance(right, ast.Constant) and isinstance(right.value, str) and listed and all(listed):
            values = [value for each in listed for value in each or ()]
            if right.value not in values:
                self.fault(
                    right,
                    f"`{_code(left)}` is never {quoted(right.value)}. It is one of {quoted(values, 400)}.",
                )

    def comprehension(self, node: ast.ListComp | ast.GeneratorExp | ast.DictComp) -> Schema:
        before = dict(self.variables)
        for generator in node.generators:
            self.assign(generator.target, self.item_of(generator.iter, self.type_of(generator.iter)))
            for test in generator.ifs:
                self.type_of(test)
        if isinstance(node, ast.DictComp):
            self.type_of(node.key)
            values = flow.list_of(self.type_of(node.value))
            made = {"type": "object", "additionalProperties": values["items"], "$defs": values["$defs"]}
        else:
            made = flow.list_of(self.type_of(node.elt))
        self.variables = before
        return made

    def call(self, node: ast.Call) -> Schema:
        if isinstance(node.func, ast.Attribute):
            return self.method(node, node.func)
        assert isinstance(node.func, ast.Name)
        name = node.func.id
        if tool := self.program.functions.get(name):
            self.arguments(node, tool)
            return tool.returns or {}
        if name == "next":
            return self.fault(node, "there is no function next. Filter, and take one(...).", "unknown_action")
        if name not in FUNCTIONS and name not in PLANNING:
            hint = suggestion(name, [*self.program.functions, *PLANNING, *FUNCTIONS])
            return self.fault(node, f"{name} is not an action or a function ({hint}).", "unknown_action")
        if name in PLANNING:
            self.check_planning_call(node, name)
        first = next(iter([self.type_of(arg) for arg in node.args]), {})
        takes_items = name in ("one", "pick", "pick_all", "min", "max", "sorted", "list") and node.args
        is_several = name in ("min", "max") and len(node.args) > 1
        item = self.item_of(node.args[0], first) if takes_items and not is_several else {}
        for option in node.keywords:
            self.option(option, item, name in ("min", "max", "sorted"))
        if name in ("one", "pick", "min", "max"):
            return {} if any(option.arg == "default" for option in node.keywords) else item
        return flow.list_of(item) if takes_items else first if name == "attempt" else _GIVES.get(name, {})

    def option(self, option: ast.keyword, item: Schema, takes_key: bool) -> None:
        value = option.value
        if option.arg is None:
            self.fault(option, "** is allowed only in a call of an action, or in a dict.")
        elif option.arg != "key":
            self.type_of(value)
        elif not takes_key:
            self.fault(option, "only min, max and sorted take a key.")
        elif isinstance(value, ast.Lambda):
            before = dict(self.variables)
            self.variables[value.args.args[0].arg] = item
            self.type_of(value.body)
            self.variables = before
        elif not (isinstance(value, ast.Name) and value.id in FUNCTIONS):
            self.fault(option, "write the key as key=lambda item: ....")

    def check_planning_call(self, node: ast.Call, name: str) -> None:
        required, optional = (part.split() for part in PLANNING[name].split("?"))
        names = [*required, *optional]
        given = [*names[: len(node.args)], *(str(option.arg) for option in node.keywords)]
        if len(set(given)) < len(node.args) + len(node.keywords) or not set(required) <= set(given) <= set(
            names
        ):
            self.fault(node, f"write it as {name}({', '.join(names)}).")
        elif name == "attempt":
            inner = [*node.args, *(option.value for option in node.keywords)][0]
            called = inner.func.id if isinstance(inner, ast.Call) and isinstance(inner.func, ast.Name) else ""
            tool = self.program.functions.get(called)
            if tool is None or tool.name not in self.program.lookups:
                self.fault(node, "attempt takes one call of a look-up, as in attempt(look_up(...)).")

    def method(self, node: ast.Call, function: ast.Attribute) -> Schema:
        given, name = self.type_of(function.value), function.attr
        for arg in node.args:
            self.type_of(arg)
        if name in ("append", "extend", "insert", "update", "pop", "remove", "sort", "add", "setdefault"):
            return self.fault(
                node, f"a value cannot be changed by .{name}(). Make a new one, with + or a comprehension."
            )
        if name == "format":
            return self.fault(node, "there is no method format. Use an f-string.")
        if name not in _ALL_METHODS:
            return self.fault(node, f"there is no method {name} ({suggestion(name, _ALL_METHODS)}).")
        if node.keywords:
            return self.fault(node, f"give the arguments of .{name}() by position.")
        if name == "values":
            return flow.list_of(_values_of(given))
        if name == "items":
            values = flow.list_of(_values_of(given))
            return flow.list_of(
                {"type": "array", "prefixItems": [{}, values["items"]], "$defs": values["$defs"]}
            )
        return {}

    def arguments(self, node: ast.Call, tool: Tool) -> None:
        if len(node.args) > len(tool.params):
            self.fault(
                node, f"{tool.name} takes only: {', '.join(tool.params) or 'nothing'}.", "unknown_argument"
            )
        given: list[tuple[str | None, ast.expr]] = list(zip(tool.params, node.args, strict=False))
        given += [(option.arg, option.value) for option in node.keywords]
        for name, value in given:
            kind = self.type_of(value)
            if name is None:
                continue
            if parameter := tool.parameter(name):
                self.argument(tool, parameter, value, kind)
            else:
                hint = suggestion(name, tool.params)
                self.fault(value, f"{tool.name} has no parameter {name} ({hint}).", "unknown_argument")
        names = {name for name, _ in given}
        missing = [
            name for name, parameter in tool.params.items() if parameter.required and name not in names
        ]
        if missing and None not in names and tool.name in self.program.lookups:
            message = f'{tool.name} needs {missing[0]}. If the user did not give it, pass ask("...").'
            self.fault(node, message, "invalid_argument")

    def argument(self, tool: Tool, parameter: Parameter, node: ast.expr, given: Schema) -> None:
        label = f"{parameter.name} of {tool.name}"
        if not isinstance(node, ast.Constant):
            try:
                flow.check_fit(given, parameter.schema, f"`{_code(node)}`, given as {label},")
            except Unresolvable as error:
                self.fault(node, f"{error}.", "invalid_argument")
            return
        value = as_json(node.value, parameter.schema)
        # Binding turns each of these into a question.
        if value in (None, "") or (isinstance(value, str) and is_placeholder(value, parameter)):
            return
        if isinstance(value, str) and (parameter.live_choices or parameter.fixed_choices.labels):
            return  # It may be the label of a choice, which binding looks up.
        for problem in parameter.check(value).problems[:1]:
            if problem.kind == "invalid" or not (
                parameter.grounded or parameter.metadata or self.said(value)
            ):
                self.fault(node, f"{describe_problem(label, problem)}.", problem.code)


def _code(node: ast.expr) -> str:
    return ast.unparse(node)[:80]


def _kinds(given: Schema) -> set[str]:
    return (flow.types_of(given) or set()) - {"null"}


def _is_uniform(given: Schema) -> bool:
    return not any("prefixItems" in option for option in own_branches(given))


def _member(given: Schema, key: str | int) -> Schema:
    with suppress(Unresolvable):
        return member_type(given, key)
    return {}


def _values_of(given: Schema) -> Schema:
    """The type of each value of a mapping."""
    return {} if any("properties" in option for option in own_branches(given)) else _member(given, "")
