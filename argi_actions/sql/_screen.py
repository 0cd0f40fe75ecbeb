"""Refuses whatever in a tree is not plain reading. Kinds of node and functions are both allow-listed."""

import re
from collections.abc import Set

from sqlglot import exp
from sqlglot.errors import SqlglotError

from argi_actions.sql._functions import PURE_CLASSES, is_built_in, name_of
from argi_actions.sql._query import BadSql
from argi_actions.sql.dialects import OPERATORS, Rules

_SYNTAX_NAMES = """
    Add Adjacent Alias All Any AtIndex AtTimeZone Between BitString BitwiseAnd BitwiseLeftShift BitwiseNot
    BitwiseOr BitwiseRightShift BitwiseXor Boolean Bracket ByteString CTE Column ColumnDef Comprehension Cube
    DPipe DataType DataTypeParam Distance Distinct Div Dot EQ Escape Except ExtendsLeft ExtendsRight Fetch
    Filter From FromTimeZone GT GTE Glob Group GroupingSets Having HexString ILike Identifier IgnoreNulls In
    IntDiv Intersect Interval IntervalSpan Is JSON JSONKeyValue JSONPath JSONPathKey JSONPathRecursive
    JSONPathRoot JSONPathSlice JSONPathSubscript JSONPathWildcard Join Kwarg LT LTE Lambda Lateral Like Limit
    LimitOptions Literal Match Mod Mul NEQ National Neg Not Null NullSafeEQ NullSafeNEQ Offset Order Ordered
    Overlaps Paren Pivot PivotAlias Placeholder Pos PositionalColumn PropertyEQ Qualify RawString
    RespectNulls Rollup Select SimilarTo Slice Star Sub Subquery Table TableAlias TableSample Tuple
    UnicodeString Union UnpivotColumns Values Var Where Window WindowSpec With WithinGroup
    Connect DistanceNd Final ForClause FormatJson HavingMax HistoricalData IndexTableHint Introducer
    JSONColumnDef JSONSchema JSONValue OnCondition OpenJSONColumnDef PivotAny PreWhere Prior
    RecursiveWithSearch TableFromRows Variadic Version
"""
_ALLOWED = PURE_CLASSES | {getattr(exp, name) for name in _SYNTAX_NAMES.split() if hasattr(exp, name)}
_REASONS: dict[type[exp.Expr], str] = {
    exp.Into: "SELECT INTO writes a table or a file",
    exp.Lock: "FOR UPDATE and FOR SHARE take locks",
    exp.WithTableHint: "A table hint can take locks",
    exp.NextValueFor: "NEXT VALUE FOR changes a sequence",
}
# sqlglot writes these nodes' text out as it is, with no quotes round it.
_BARE_WORDS = re.compile(r"[\w .]*")
_PLACEHOLDER_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def screen(tree: exp.Expr, rules: Rules, functions: Set[str]) -> tuple[list[exp.Expr], bool]:
    """Raise `BadSql`, or give the tree's placeholders and whether it calls one of the app's `functions`."""
    placeholders = []
    calls_app = False
    for node in tree.walk():
        kind = type(node)
        if kind is exp.Placeholder or (kind is exp.Parameter and rules.name in ("bigquery", "sqlite")):
            if not _PLACEHOLDER_NAME.fullmatch(node.name):
                raise BadSql("A placeholder needs a name. Write it as :name.")
            placeholders.append(node)
        elif isinstance(node, exp.Func):
            calls_app |= _check_call(node, rules, functions)
        elif kind not in _ALLOWED and not _is_harmless(node):
            raise BadSql(_refusal(node, rules))
        elif kind is exp.Var and not _BARE_WORDS.fullmatch(node.name):
            raise BadSql(f"{node.name[:40]!r} is not a valid unit or keyword.")
        elif isinstance(node, exp.Column) and node.table and node.name.lower() == "nextval":
            if rules.name in ("snowflake", "oracle"):
                raise BadSql("NEXTVAL changes a sequence. Only a read-only SELECT is allowed.")
        elif kind is exp.Lambda and rules.plain_values:
            raise BadSql("Write the column before -> with no brackets round it.")
        elif kind is exp.Select and not node.expressions:
            raise BadSql("A SELECT names no columns.")
    return placeholders, calls_app


def _is_harmless(node: exp.Expr) -> bool:
    """Some kinds of node are allowed only with certain content."""
    if isinstance(node, exp.WithTableHint):
        return all(hint.name.upper() in ("NOLOCK", "READUNCOMMITTED") for hint in node.expressions)
    if isinstance(node, exp.Operator):
        return node.args["operator"] in OPERATORS
    return isinstance(node, exp.QueryOption) and node.parent is not None and node.parent.key == "forclause"


def _is_pure_when_chained(call: exp.Func, rules: Rules) -> bool:
    """After a dot, sqlglot leaves even the functions that it knows without their class."""
    if exp.FUNCTION_BY_NAME.get(call.name.upper()) in PURE_CLASSES:
        return True
    try:
        unchained = exp.func(call.name, exp.null(), *call.expressions, dialect=rules.dialect)
    except (SqlglotError, ValueError):
        return False
    return rules.duckdb and type(unchained) in _ALLOWED


def _check_call(call: exp.Func, rules: Rules, functions: Set[str]) -> bool:
    name = name_of(call)
    known = type(call) in PURE_CLASSES or (type(call) is exp.Anonymous and is_built_in(name, rules.name))
    if isinstance(call.parent, exp.Dot) and call.arg_key == "expression":
        known = known or _is_pure_when_chained(call, rules)
    if prefix := _schema_of(call, rules):
        name = f"{prefix}.{name}"
        known = (known and prefix == "pg_catalog") or is_built_in(name, rules.name)
    if not known and name not in functions:
        raise BadSql(
            f"The function {name[:60]} is not allowed. Only functions known to be free of side effects "
            "and file access may be called."
        )
    return not known


def _schema_of(call: exp.Expr, rules: Rules) -> str:
    parent = call.parent
    if isinstance(parent, exp.Table) and call.arg_key == "this":
        return ".".join(part.lower() for part in (parent.catalog, parent.db) if part)
    if isinstance(parent, exp.Dot) and call.arg_key == "expression":
        left = parent.this
        # DuckDB chains calls on a value, as in (name).lower(). A bare name there is a schema.
        if all(isinstance(part, exp.Identifier | exp.Dot | exp.Column) for part in left.walk()):
            return str(left.sql(rules.dialect).lower())
    return ""


def _refusal(node: exp.Expr, rules: Rules) -> str:
    if reason := _REASONS.get(type(node)):
        return f"{reason}. Only a read-only SELECT is allowed."
    if isinstance(node, exp.DML | exp.DDL | exp.Drop | exp.Alter):
        return f"{node.key.upper()} changes the database. Only a read-only SELECT is allowed."
    if isinstance(node, exp.Parameter | exp.SessionParameter):
        return "Variables are not allowed. Write a placeholder as :name."
    return f"{node.sql(rules.dialect)[:60]!r} is not allowed in a read-only SELECT."
