"""How dialects differ in what a name means, where sqlglot does not say."""

import re

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect

from argi_actions.errors import UsageError

_SPELLINGS = {"postgresql": "postgres", "sqlite3": "sqlite", "mssql": "tsql", "mariadb": "mysql"}
_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_RESERVED = """
    all and as asc between both by case check column constraint create cross default delete desc distinct do
    else end except for foreign from full grant group having in index inner insert into is join left like
    limit not null offset on only or order primary references right select set table then to union unique
    update user using values when where window with
"""
_RESERVED_BY_POSTGRES_AND_DUCKDB = """
    analyse analyze any array asymmetric authorization binary cast collate collation concurrently deferrable
    fetch freeze ilike initially isnull leading natural notnull overlaps placing returning similar some symmetric
    tablesample trailing variadic verbose
"""
# The database's own reserved words, beyond those above and those that sqlglot knows of.
_ALSO_RESERVED = {
    "sqlite": "add alter autoincrement cast collate commit deferrable drop escape exists isnull nothing"
    " notnull raise returning transaction",
    "postgres": f"{_RESERVED_BY_POSTGRES_AND_DUCKDB} current_role system_user",
    "duckdb": f"{_RESERVED_BY_POSTGRES_AND_DUCKDB} anti asof at describe glob lambda pivot pivot_longer"
    " pivot_wider positional semi show summarize unpack unpivot",
}
_DEFAULT_SCHEMAS = {"sqlite": "main", "duckdb": "main", "postgres": "public", "tsql": "dbo"}

#: PostgreSQL's operators for vectors, trigrams, networks and shapes that sqlglot does not keep as written.
OPERATORS = frozenset({"<=>", "<#>", "<+>", "<~>", "<%>", "<%", "%>", "<<%", "%>>", "<<=", ">>=", "~="})


class Rules:
    """One dialect's rules."""

    def __init__(self, name: str) -> None:
        try:
            self.dialect = Dialect.get_or_raise(_SPELLINGS.get(str(name).lower(), str(name).lower()))
        except ValueError as error:
            raise UsageError(f"{error} Use a sqlglot dialect, such as sqlite, duckdb or postgres.") from None
        self.name = type(self.dialect).__name__.lower()
        family = {base.__name__.lower() for base in type(self.dialect).__mro__}
        self.sqlite = "sqlite" in family
        self.duckdb = "duckdb" in family
        self.postgres = "postgres" in family
        self.mysql = "mysql" in family
        # These have no lambdas, and no struct whose fields follow a dot.
        self.plain_values = self.sqlite or self.mysql or (self.postgres and self.name != "redshift")
        # Output names count only as a whole term of GROUP BY or ORDER BY.
        self.strict_aliases = self.name in ("postgres", "tsql")
        # In these, `a.b` can only be a column or a struct's field, and never a call or a sequence.
        self.has_structs = bool(family & {"duckdb", "bigquery", "hive", "presto"})
        self.default_schema = next((name for base, name in _DEFAULT_SCHEMAS.items() if base in family), None)
        self.percent_style = self.postgres or self.mysql or self.name == "snowflake"
        self.pseudocolumns = {column.lower() for column in self.dialect.PSEUDOCOLUMNS}
        if self.sqlite or self.duckdb:
            self.pseudocolumns.add("rowid")
        self._reserved = _reserved_words(self.dialect, self.name)
        self._folds_up = self.key(exp.Identifier(this="a")) == "A" != self.key(quoted("a"))

    def key(self, name: exp.Expr) -> str:
        """What the database compares when it looks up a name in a query."""
        folded = self.dialect.normalize_identifier(
            exp.Identifier(this=name.name, quoted=name.args.get("quoted"))
        )
        return folded.name

    def column_key(self, name: exp.Expr) -> str:
        return name.name.lower() if self.mysql else self.key(name)

    def stored(self, name: str) -> exp.Identifier:
        """A catalog's name. Where names fold to upper case, one in lower case stands for the folded one."""
        return quoted(name.upper() if self._folds_up and name.islower() else name)

    def spell(self, name: str) -> str:
        """A catalog's name as a query must write it."""
        stored = self.stored(name)
        bare = _PLAIN_NAME.fullmatch(name) and name.lower() not in self._reserved
        if bare and self.key(exp.Identifier(this=name)) == self.key(stored):
            return name
        return stored.sql(self.dialect)

    def placeholder(self, name: str) -> str:
        """A named placeholder, as the dialect's usual Python driver takes it."""
        if self.percent_style:
            return f"%({name})s"
        return {"duckdb": "$", "bigquery": "@"}.get(self.name, ":") + name


def _reserved_words(dialect: Dialect, name: str) -> set[str]:
    """The words that the database, or sqlglot's parser, does not take for a column's name."""
    parser = dialect.parser_class
    names = (parser.ID_VAR_TOKENS | parser.TYPE_TOKENS) - {
        *parser.NO_PAREN_FUNCTIONS,
        *parser.PRIMARY_PARSERS,
    }
    words = [word for word, kind in dialect.tokenizer_class.KEYWORDS.items() if kind not in names]
    words += [*parser.NO_PAREN_FUNCTION_PARSERS, *dialect.generator_class.RESERVED_KEYWORDS]
    return {word.lower() for word in [*words, *_RESERVED.split(), *_ALSO_RESERVED.get(name, "").split()]}


def quoted(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=True)
