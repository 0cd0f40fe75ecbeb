"""The steps of a check, in order."""

import re
import secrets
import sqlite3
from collections.abc import Collection, Iterable, Set
from contextlib import closing

from sqlglot import exp
from sqlglot.errors import ErrorLevel, SqlglotError

from argi_actions.sql._columns import swap
from argi_actions.sql._parsing import TOO_DEEP, check_size, parse
from argi_actions.sql._query import BadSql, Query
from argi_actions.sql._resolver import Resolver
from argi_actions.sql._rewriting import keep_sqlite_casts, keep_to_listed_columns, limit_rows
from argi_actions.sql._schema import Entry, Index
from argi_actions.sql._scopes import Scope
from argi_actions.sql._screen import screen

# Marks placeholders and operators in written SQL, where no text of the query can be taken for one.
_MARK = f"p{secrets.token_hex(12)}_"
_MARKED = re.compile(rf"{_MARK}(\w+)")
_MARKED_OPERATOR = re.compile(rf"OPERATOR\({_MARK}([^)]+)\)")
# SQLite copies subqueries into the places that name them, so a short query can take gigabytes to compile.
_SQLITE_MAX_SIZE = 500_000
_SQLITE_MISUSE = re.compile(
    r"misuse of|wrong number of|no such (function|collation|window)|sub-select|row value|\w+ (ORDER|GROUP) BY"
    r"|a GROUP BY|HAVING|aggregate|DISTINCT|SELECTs|all VALUES|too many|at most|ORDER BY|LIMIT|ON clause"
)


class Guard:
    """Checks SQL against one catalog. `shown` has the names that a model may use, `real` the database's."""

    def __init__(self, shown: Index, real: Index, functions: Set[str], max_rows: int | None) -> None:
        self.shown = shown
        self.real = real
        self.rules = real.rules
        self.functions = functions
        self.max_rows = max_rows

    def check(self, text: str, parameters: Collection[str] | None) -> Query:
        check_size(text)
        try:
            return self._check(text, parameters)
        except BadSql:
            raise
        except RecursionError:
            raise BadSql(TOO_DEEP) from None
        except (SqlglotError, AttributeError, LookupError, TypeError, ValueError, ArithmeticError) as error:
            # sqlglot accepts some malformed SQL and trips over it later. What is not understood never runs.
            raise BadSql(f"This is not {self.rules.name} SQL that can be checked. Simplify it.") from error

    def _check(self, text: str, allowed: Collection[str] | None) -> Query:
        rules = self.rules
        tree = parse(text, rules, self.functions)
        while isinstance(tree, exp.Subquery) and len(list(tree.iter_expressions())) == 1:
            tree = tree.this.pop()
        placeholders, calls_app = screen(tree, rules, self.functions)
        names = tuple(dict.fromkeys(placeholder.name for placeholder in placeholders))
        if allowed is not None and (unknown := [name for name in names if name not in allowed]):
            offer = f"The placeholders are :{', :'.join(allowed)}." if allowed else "Write the value itself."
            raise BadSql(f"Unknown placeholder :{unknown[0][:60]}. {offer}")

        resolver = Resolver(self.shown, self.functions, text)
        resolver.query(tree, Scope())
        keep_to_listed_columns(resolver)
        if rules.sqlite:
            keep_sqlite_casts(tree)
        if self.max_rows is not None:
            tree = limit_rows(tree, self.max_rows)
        for placeholder in placeholders:
            swap(placeholder, exp.Var(this=_MARK + placeholder.name))
        for operator in tree.find_all(exp.Operator) if rules.postgres else ():
            operator.set("operator", _MARK + operator.args["operator"])
        sql = rules.dialect.generate(tree, copy=False, comments=False, unsupported_level=ErrorLevel.RAISE)
        sql = _MARKED_OPERATOR.sub(r"\1", sql)

        without_values = _MARKED.sub("NULL", sql)
        self._check_written(without_values, resolver.tables.keys())
        if rules.sqlite and resolver.columns.size > _SQLITE_MAX_SIZE:
            raise BadSql("The query is too complex: its subqueries repeat one another too many times.")
        if rules.sqlite and not calls_app:
            self._compile_in_sqlite(without_values, resolver.tables.values())
        if names and rules.percent_style:
            sql = sql.replace("%", "%%")
        sql = _MARKED.sub(lambda match: rules.placeholder(match[1]), sql)
        return Query(sql, text, tuple(resolver.tables), names, rules.percent_style)

    def _check_written(self, sql: str, tables: Set[str]) -> None:
        """Read the output as the database will, so that a slip in writing it cannot let anything through."""
        resolver = Resolver(self.real, self.functions, sql)
        try:
            tree = parse(sql, self.rules, self.functions, limit_depth=False)
            screen(tree, self.rules, self.functions)
            resolver.query(tree, Scope())
            if not resolver.tables.keys() <= tables:
                raise BadSql("It would read another table.")
        except BadSql as error:
            detail = "Simplify it, or use other aliases." if self.shown.stand_ins else error
            raise BadSql(f"The query cannot be written as {self.rules.name} SQL. {detail}") from None

    def _compile_in_sqlite(self, sql: str, tables: Iterable[Entry]) -> None:
        """SQLite is at hand, so it judges the rest itself, on empty copies of the tables. Nothing runs."""
        with closing(sqlite3.connect(":memory:")) as scratch:
            schemas = {"main", "temp"}
            for table in tables:
                *schema, name = (_sqlite_name(part) for part in table.real)
                if schema and table.real[0].name.lower() not in schemas:
                    schemas.add(table.real[0].name.lower())
                    scratch.execute(f"ATTACH ':memory:' AS {schema[0]}")
                if table.real[-1].name.lower().startswith("sqlite_"):
                    return
                columns = ", ".join(_sqlite_name(column.real) for column in table.fields.values())
                scratch.execute(f"CREATE TABLE {'.'.join([*schema, name])} ({columns})")
            try:
                scratch.execute(f"EXPLAIN {sql}")
            except sqlite3.Error as error:
                reason = str(error)[:200]
                if self.shown.stand_ins and not _SQLITE_MISUSE.match(reason):
                    reason = "it is not valid"
                raise BadSql(f"SQLite cannot compile this query: {reason}.") from None


def _sqlite_name(name: exp.Identifier) -> str:
    return '"' + name.name.replace('"', '""') + '"'
