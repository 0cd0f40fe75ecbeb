"""Parsing a program, and refusing all Python that is outside the subset."""

import ast
import re
import textwrap
from collections.abc import Iterator, Sequence
from decimal import Decimal

from argi_actions.programs._errors import ProgramError, too_large
from argi_actions.programs._values import TOO_MANY_DIGITS, is_too_long

_LONGEST_SOURCE = 50_000
# Each level takes several Python frames to check and to evaluate.
_DEEPEST = 60
_SURROGATE = re.compile(r"[\ud800-\udfff]")

_ALLOWED = (
    *(ast.Module, ast.Assign, ast.AugAssign, ast.If, ast.For, ast.Expr, ast.Pass),
    *(ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Slice, ast.Call, ast.keyword, ast.IfExp),
    *(ast.List, ast.Tuple, ast.Dict, ast.ListComp, ast.DictComp, ast.GeneratorExp, ast.comprehension),
    *(ast.JoinedStr, ast.FormattedValue, ast.Lambda, ast.arguments, ast.arg, ast.Load, ast.Store),
    *(ast.Compare, ast.cmpop, ast.BoolOp, ast.boolop, ast.UnaryOp, ast.Not, ast.USub, ast.UAdd, ast.BinOp),
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow),
)
# The kinds of node that may be refused for where they stand or what they hold.
_PARTICULAR = frozenset(
    {
        ast.Name,
        ast.Attribute,
        ast.arg,
        ast.Subscript,
        ast.Constant,
        ast.For,
        ast.comprehension,
        ast.Call,
        ast.Slice,
        ast.Lambda,
    }
)
_ALWAYS_ALLOWED = frozenset({*_ALLOWED, *ast.cmpop.__subclasses__(), ast.And, ast.Or}) - _PARTICULAR
_REFUSALS: dict[type[ast.AST], str] = {
    ast.While: "`while` is not allowed. Use `for` over a list",
    ast.FunctionDef: "`def` is not allowed. Write its lines where they are needed",
    ast.ClassDef: "`class` is not allowed. Use a dict",
    ast.Import: "`import` is not allowed. Use only the listed functions",
    ast.ImportFrom: "`import` is not allowed. Use only the listed functions",
    ast.Try: "`try` is not allowed. attempt(look_up(...)) gives None where a look-up fails",
    ast.Break: "`break` is not allowed. Filter with a comprehension, and take one(...) of it",
    ast.Continue: "`continue` is not allowed. Put the rest of the loop under an `if`",
    ast.Return: "`return` is not allowed. Use `if` and `else`, and say(...) to answer",
    ast.Raise: "`raise` is not allowed. Use `if` and `else`, and say(...) to explain",
    ast.Assert: "`assert` is not allowed. Use `if` and `else`, and say(...) to explain",
    ast.Set: "a set is not allowed here. Use a list",
    ast.SetComp: "a set is not allowed here. Use a list",
    ast.Starred: "`*` is not allowed here. Join lists with +",
    ast.NamedExpr: "`:=` is not allowed. Assign on a line of its own",
    ast.AnnAssign: "a type annotation is not allowed. Write name = value",
    ast.BitOr: "`|` is not allowed. Use `or`, or merge dicts with {**a, **b}",
}


class SharedUpdate(ast.BinOp):
    """`a += b` where another name may hold `a`. Python would change a list for both, so a list is refused."""


def parse(source: str) -> tuple[ast.Module, list[ast.Name]]:
    """The syntax tree, with each fraction as a `Decimal`, and the functions that it calls. Raises `ProgramError`."""
    if len(source) > _LONGEST_SOURCE:
        raise too_large(f"it has {len(source):,} characters, and the limit is {_LONGEST_SOURCE:,}.")
    source = textwrap.dedent(source)
    try:
        tree = ast.parse(source, "<program>")
    except SyntaxError as error:
        raise ProgramError(f"this is not valid Python ({error.msg}).", line=error.lineno or 1) from None
    except ValueError:
        raise ProgramError("it holds a character that Python does not allow.") from None
    except (RecursionError, MemoryError):
        raise too_large("it nests too deeply. Use more lines, each simpler.") from None
    lines = source.encode().splitlines()
    pending: list[tuple[ast.AST, ast.AST, int, int]] = [(tree, tree, 1, 0)]
    needs_rewriting, called = False, []
    while pending:
        node, parent, line, depth = pending.pop()
        line = getattr(node, "lineno", line)
        if depth > _DEEPEST:
            raise ProgramError("this nests too deeply. Use more lines, each simpler.", "too_large", line)
        if type(node) not in _ALWAYS_ALLOWED and (refusal := _refusal(node, parent)):
            raise ProgramError(f"{refusal}.", line=line)
        if isinstance(node, ast.Constant):
            if isinstance(node.value, float):
                node.value = _as_written(node, lines)  # type: ignore[assignment]
            if is_too_long(node.value):
                raise ProgramError(TOO_MANY_DIGITS, "too_large", line)
        elif isinstance(node, ast.Name):
            if isinstance(parent, ast.Call) and node is parent.func:
                called.append(node)
        else:
            if isinstance(node, ast.stmt):
                needs_rewriting |= isinstance(node, ast.AugAssign) or bool(_appended_to(node))
            pending += [(child, node, line, depth + 1) for child in _children(node)]
    if needs_rewriting:
        tree.body = _with_plain_assignments(tree)
    return tree, called


def _children(node: ast.AST) -> list[ast.AST]:
    """The nodes inside one, last first."""
    found: list[ast.AST] = []
    for name in node._fields:
        inner = getattr(node, name)
        if type(inner) is list:
            found += filter(None, inner)
        elif name != "ctx" and isinstance(inner, ast.AST):
            found.append(inner)
    return found[::-1]


def _as_written(node: ast.Constant, lines: list[bytes]) -> Decimal:
    # Python 3.11 gives wrong positions inside some f-strings, so the text must prove to be this number.
    try:
        text = b"".join(lines[node.lineno - 1 : node.lineno])[node.col_offset : node.end_col_offset].decode()
        if float(text) == node.value:
            return Decimal(text)
    except (ValueError, ArithmeticError):
        pass
    return Decimal(repr(node.value))


def _refusal(node: ast.AST, parent: ast.AST) -> str | None:
    if type(node) is ast.Name and node.id[0] != "_":
        return None
    # A set that is only searched is the same as a list.
    is_compared = (
        isinstance(node, ast.Set) and isinstance(parent, ast.Compare) and node is parent.comparators[-1]
    )
    if is_compared and isinstance(parent.ops[-1], ast.In | ast.NotIn):  # type: ignore[attr-defined]
        return None
    if type(node) not in _PARTICULAR:
        return _REFUSALS.get(type(node), f"this Python ({type(node).__name__}) is not allowed. Do without it")
    match node:
        case ast.Name("_", ast.Store()) if not isinstance(parent, ast.Assign | ast.AugAssign):
            return None
        case ast.Constant(value=str(text)) if _SURROGATE.search(text):
            return "this text holds half of a character (a lone surrogate). Write the character itself"
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.arg(arg=name) if name.startswith("_"):
            return f"the name {name[:60]} is not allowed, as it starts with an underscore. Use another"
        case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
            return "a value cannot be changed. Make a new one, as in {**old, key: value}"
        case ast.Constant(value=value) if not isinstance(value, str | int | float | None):
            return "this literal is not allowed. Use text, a number, True, False or None"
        case ast.For(orelse=[_, *_]) | ast.comprehension(is_async=1):
            return "this kind of loop is not allowed. Use a plain `for`"
        case ast.Call(func=function) if not isinstance(function, ast.Name | ast.Attribute):
            return "only a function or a method can be called, by its name"
        case ast.Slice() if not isinstance(parent, ast.Subscript):
            return "a slice must stand alone, as in items[:3]"
        case ast.Lambda(args=args):
            is_plain = len(args.args) == len(list(ast.iter_child_nodes(args))) == 1
            if not (isinstance(parent, ast.keyword) and parent.arg == "key" and is_plain):
                return "`lambda` is allowed only as key=lambda item: ..."
    return None


def _with_plain_assignments(tree: ast.Module) -> list[ast.stmt]:
    """Values never change, so `a += b` becomes `a = a + b`.

    So does `a.append(x)`, where no other name could hold that list and so tell the difference.
    """
    shared = set(_shared_names(tree))

    def assignment(node: ast.stmt, name: str, op: ast.operator, more: ast.expr) -> ast.stmt:
        value = (SharedUpdate if name in shared else ast.BinOp)(ast.Name(name, ast.Load()), op, more)
        return ast.fix_missing_locations(
            ast.copy_location(ast.Assign([ast.Name(name, ast.Store())], value), node)
        )

    class Rewriter(ast.NodeTransformer):
        def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
            assert isinstance(node.target, ast.Name)
            return assignment(node, node.target.id, node.op, node.value)

        def visit_Expr(self, node: ast.Expr) -> ast.stmt:
            name = _appended_to(node)
            if not name or name in shared or not isinstance(call := node.value, ast.Call):
                return node
            is_append = isinstance(call.func, ast.Attribute) and call.func.attr == "append"
            return assignment(
                node, name, ast.Add(), ast.List(call.args, ast.Load()) if is_append else call.args[0]
            )

    return [Rewriter().visit(statement) for statement in tree.body]


def _appended_to(node: ast.AST) -> str | None:
    match node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append" | "extend"), [_], [])):
            return name
    return None


def _shared_names(tree: ast.Module) -> Iterator[str]:
    """The names whose value another name or a container may hold too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign):
            is_new = isinstance(node.value, ast.List | ast.ListComp | ast.BinOp) and len(node.targets) == 1
            if not (is_new and isinstance(node.targets[0], ast.Name)):
                yield from (name for target in node.targets for name in assigned_names(target))
        elif isinstance(node, ast.For):
            yield from assigned_names(node.target)
        holds = isinstance(node, ast.Assign | ast.List | ast.Tuple | ast.Dict | ast.IfExp | ast.BoolOp)
        holds = holds or isinstance(node, ast.ListComp | ast.DictComp)
        if isinstance(node, ast.Expr) and _appended_to(node):
            node, holds = node.value, True
        for child in ast.iter_child_nodes(node) if holds else ():
            if isinstance(child, ast.Name) and isinstance(child.ctx, ast.Load):
                yield child.id


def assigned_names(node: ast.AST) -> set[str]:
    """The variables that a statement or a target may set. Those of a comprehension are its own."""
    inside: Sequence[ast.AST] = ()
    match node:
        case ast.Name(name):
            return {name}
        case ast.Assign(targets) | ast.Tuple(targets) | ast.List(targets):
            inside = targets
        case ast.If(_, body, orelse):
            inside = [*body, *orelse]
        case ast.For(target, _, body):
            inside = [target, *body]
    return {name for child in inside for name in assigned_names(child)}
