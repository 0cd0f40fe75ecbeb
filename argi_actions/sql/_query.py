"""What a check gives: a query that may run, or the reason why not."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn

from argi_actions.errors import ActionFailed, ArgiError, UsageError


class BadSql(ArgiError, ValueError):
    """The SQL was refused. The message names the cause, and is safe to show to a model."""


@dataclass(frozen=True)
class Query:
    """One checked, read-only statement. It comes from `Catalog.check`, or as an action's argument."""

    sql: str
    """What to run: the checked tree, with real names and the row limit."""
    source: str
    """The text as it was written. Plans hold this, and it can be checked again."""
    tables: tuple[str, ...] = ()
    """The catalog's tables that it reads."""
    parameters: tuple[str, ...] = ()
    """The names of its placeholders."""
    _percent_style: bool = field(default=False, repr=False)

    def bind(self, values: Mapping[str, Any] | None = None, /, **more: Any) -> Any:
        """The driver's second argument: `cursor.execute(query.sql, query.bind(customer=name))`.

        Give the placeholders' values as the mapping `values`, as keywords, or both.
        """
        given = {**(values or {}), **more}
        if missing := [name for name in self.parameters if name not in given]:
            raise ActionFailed(f"The query has no value for :{', :'.join(missing)}.")
        if self._percent_style and not self.parameters:
            # Given even an empty mapping, these drivers take every % for a placeholder.
            return None
        return {name: given[name] for name in self.parameters}

    def __str__(self) -> str:
        return self.sql

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> NoReturn:
        raise UsageError("A Query needs a catalog to be checked against. Write Annotated[Query, catalog].")
