"""Puts back the columns that sqlglot loses on the left of a call, as in `upper(name).trim()`.

sqlglot takes all that stands there for a schema's name, so those columns would never be checked.
"""

from collections.abc import Set

from sqlglot import exp

from argi_actions.sql._functions import name_of
from argi_actions.sql.dialects import Rules

#: In a column's `meta`: the call that it was written as part of, such as "name.lower".
CHAINED_CALL = "chained_call"

_LOSE_COLUMNS = (
    exp.Dot, exp.JSONExtract, exp.JSONExtractScalar, exp.JSONBExtract, exp.JSONBExtractScalar,
    exp.JSONBContains,
)  # fmt: skip
_HOLD_NAMES = (exp.Column, exp.Table, exp.TableAlias, exp.ColumnDef, exp.DataType, exp.Placeholder)
_NAME_IS_FIRST = (exp.Anonymous, exp.PropertyEQ, exp.Kwarg, exp.Window)


def restore_columns(tree: exp.Expr, rules: Rules, functions: Set[str]) -> None:
    """`functions` are the app's own, whose names may start with a schema."""
    pending: list[tuple[exp.Expr, bool, frozenset[str]]] = [(tree, False, frozenset())]
    while pending:
        node, lost, variables = pending.pop()
        if lost and (parts := _dotted_name(node)) and not _is_no_column(node):
            _restore(node, parts, parts[0].name in variables, rules, functions)
            continue
        if isinstance(node, exp.Lambda):
            variables |= {name.name for name in node.expressions}
        before_call = isinstance(node, _LOSE_COLUMNS) and isinstance(node.expression, exp.Func | exp.Window)
        pending += [
            (child, lost or (before_call and child.arg_key == "this"), variables)
            for child in node.iter_expressions()
        ]


def _dotted_name(node: exp.Expr) -> list[exp.Expr]:
    """The parts of `a.b.c` or `a.*`, and none for anything else."""
    parts: list[exp.Expr] = []
    while isinstance(node, exp.Dot) and isinstance(node.expression, exp.Identifier | exp.Star):
        parts.append(node.expression)
        node = node.this
    return [node, *reversed(parts)] if isinstance(node, exp.Identifier) else []


def _is_no_column(name: exp.Expr) -> bool:
    parent, role = name.parent, name.arg_key
    return (
        isinstance(parent, _HOLD_NAMES)
        or role in ("alias", "using")
        or (isinstance(parent, _NAME_IS_FIRST) and role == "this")
        or (isinstance(parent, exp.Dot | exp.Collate) and role == "expression")
    )


def _restore(
    node: exp.Expr, parts: list[exp.Expr], is_variable: bool, rules: Rules, functions: Set[str]
) -> None:
    value = node.copy()
    if not is_variable:
        roles = ("this", "table", "db", "catalog")
        value = exp.Column(**dict(zip(roles, [part.copy() for part in reversed(parts[:4])], strict=False)))
        for field in parts[4:]:
            value = exp.Dot(this=value, expression=field.copy())
    parent = node.parent
    if isinstance(parent, exp.Dot) and isinstance(parent.expression, exp.Func):
        prefix = node.sql(rules.dialect).lower()
        value.meta[CHAINED_CALL] = call = f"{prefix}.{name_of(parent.expression)}"
        in_from = isinstance(parent.parent, exp.Lateral | exp.Table)
        if not rules.duckdb or in_from or prefix == "pg_catalog" or call in functions:
            return  # It is a schema's name.
        # DuckDB reads name.lower() as lower(name). The brackets keep it from looking for a schema first.
        value = exp.Paren(this=value)
    node.replace(value)
