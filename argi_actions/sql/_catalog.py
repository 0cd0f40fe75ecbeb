"""`Catalog`: what a query may read, and the pydantic hooks that make it an argument's check."""

import copy
import functools
import types
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, Self

from pydantic_core import PydanticCustomError, core_schema

from argi_actions._options import require_count, require_name
from argi_actions.errors import UsageError
from argi_actions.planning import PlanningAids
from argi_actions.sql._guard import Guard
from argi_actions.sql._introspection import read_tables
from argi_actions.sql._prompting import SchemaPrompt
from argi_actions.sql._query import BadSql, Query
from argi_actions.sql._schema import Column, Index, Table, as_tables
from argi_actions.sql.dialects import Rules


class Catalog:
    """The tables and columns that a query may read.

    The short form is `Catalog({"orders": {"id": "int"}})`. Dialects other than SQLite, DuckDB and PostgreSQL
    are only parsed, and are not tested against a database.

    An "adaptive" schema is given whole if it fits `token_budget`. Otherwise the model gets the most-used
    tables, and look-ups for the rest. A policy that must keep the schema from a user should deny those
    look-ups too. The planner does not find a `Query` inside a pydantic model, so there pass
    `contributors=[catalog.describe()]`.

    A stand-in is a name's first synonym, or else like `t1` or `c1`. Descriptions and results still show what
    they hold, so in a conversation mark the action `show_result=False`.

    Args:
        tables: Each table's name, which may be "schema.table", with its columns or a `Table`.
        dialect: The database's dialect, by its name in sqlglot.
        database: The database's own name, so that a query may write "database.schema.table".
        max_rows: A row limit to put on every query.
        functions: More functions that a query may call. The app vouches for them.
        stand_ins: Show the model stand-in names, and never the real ones.
        prompt: How the schema reaches the model: "whole", "lookups" or "adaptive".
        token_budget: About how many tokens an adaptive schema may take in the prompt.
        name: Starts the names of the look-ups. Catalogs that share a planner need different ones.
    """

    def __init__(
        self,
        tables: Mapping[str, Table | Mapping[str, Column | str]],
        dialect: str = "sqlite",
        *,
        database: str | None = None,
        max_rows: int | None = None,
        functions: Iterable[str] = (),
        stand_ins: bool = False,
        prompt: Literal["whole", "lookups", "adaptive"] = "adaptive",
        token_budget: int = 2000,
        name: str = "sql",
    ) -> None:
        if database is not None:
            require_name("database", database)
        if max_rows is not None:
            require_count("max_rows", max_rows)
        require_count("token_budget", token_budget)
        if prompt not in ("whole", "lookups", "adaptive"):
            raise UsageError(f'prompt is "whole", "lookups" or "adaptive", not {prompt!r}.')
        if isinstance(functions, str):
            raise UsageError(f"functions is a list of names, as in functions=[{functions!r}].")
        if not (isinstance(name, str) and name.isidentifier() and name.isascii()):
            raise UsageError(
                f'name starts the names of look-ups, so it is a word such as "sales", not {name!r}.'
            )
        rules = Rules(dialect)
        self.tables: Mapping[str, Table] = types.MappingProxyType(as_tables(tables))
        self.dialect = rules.name
        real = Index(self.tables, rules, database)
        self._index = Index(self.tables, rules, database, stand_ins=True) if stand_ins else real
        self._guard = Guard(self._index, real, frozenset(f.lower() for f in functions), max_rows)
        self._prompt = SchemaPrompt(self._index, prompt, token_budget, name, sorted(self._guard.functions))
        self._parameters: tuple[str, ...] | None = None

    @classmethod
    def from_database(
        cls,
        connection: Any,
        *,
        include: Collection[str] | None = None,
        exclude: Collection[str] = (),
        descriptions: Mapping[str, str] | None = None,
        synonyms: Mapping[str, Sequence[str]] | None = None,
        **options: Any,
    ) -> Self:
        """Read the tables and views of an open sqlite3, duckdb or psycopg connection.

        `include` names tables. `exclude`, `descriptions` and `synonyms` name a "table" or a "table.column".
        The other options are those of `Catalog`.
        """
        dialect, database, tables = read_tables(
            connection, include, exclude, descriptions or {}, synonyms or {}
        )
        return cls(tables, dialect, **{"database": database, **options})

    def with_parameters(self, *names: str) -> Self:
        """This catalog, for an action that gives values to these placeholders and to no others.

        The model always writes `:name`. `query.sql` has the form that the dialect's usual driver takes.
        """
        if not all(isinstance(name, str) and name.isidentifier() and name.isascii() for name in names):
            raise UsageError(
                f'Give the placeholders\' names, as in with_parameters("customer"), not {names}.'
            )
        narrowed = copy.copy(self)
        narrowed._parameters = names
        return narrowed

    def check(self, sql: str) -> Query:
        """The checked query. Raises `BadSql` with the reason if it may not run.

        Only one query is allowed. Writing CTEs, `SELECT INTO`, locks, `EXPLAIN`, `PRAGMA` and variables are
        refused. `*` does not read a column that the catalog leaves out. The database may still reject a
        checked query, as for a type mismatch.
        """
        if not isinstance(sql, str):
            raise UsageError(f"check() takes SQL text, not {type(sql).__name__}.")
        query = self._guard.check(sql, self._parameters)
        self._prompt.count_use(query.tables)
        return query

    def describe(self) -> str:
        """The whole schema, as a model sees it."""
        return self._prompt.whole()

    def planning_aids(self) -> PlanningAids:
        """The prompt section, look-ups and correction that a `Planner` takes up by itself."""
        return self._prompt.aids

    def __repr__(self) -> str:
        return f"Catalog({len(self.tables)} tables, dialect={self.dialect!r})"

    def __deepcopy__(self, memo: Any) -> Self:
        # pydantic copies annotations, and every copy must count towards the same prompt.
        return self

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> core_schema.CoreSchema:
        if source not in (Query, Query | None):
            raise UsageError(f"A catalog checks a Query, not {source!r}. Write Annotated[Query, catalog].")
        from_text = core_schema.no_info_after_validator_function(self._validate, core_schema.str_schema())
        schema = core_schema.json_or_python_schema(
            from_text,
            core_schema.no_info_before_validator_function(_as_text, from_text),
            serialization=core_schema.plain_serializer_function_ser_schema(
                _as_text, return_schema=core_schema.str_schema()
            ),
        )
        return schema if source is Query else core_schema.nullable_schema(schema)

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        description = f"One read-only {self.dialect} SELECT statement."
        if self._parameters:
            description += f" In place of values it may hold :{', :'.join(self._parameters)}."
        written = {**handler(schema), "description": description, "x-literal": True}
        # In the action's fingerprint, so that a stored plan is refused once its names mean other columns.
        return {**written, "x-stand-ins": self._digest} if self._index.stand_ins else written

    @functools.cached_property
    def _digest(self) -> str:
        return self._index.digest()

    def _validate(self, sql: str) -> Query:
        try:
            return self.check(sql)
        except BadSql as error:
            raise PydanticCustomError("bad_sql", "{reason}", {"reason": str(error)}) from None


def _as_text(value: Any) -> Any:
    return value.source if isinstance(value, Query) else value
