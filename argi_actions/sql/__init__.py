"""SQL that is checked before it runs. An action takes `Annotated[Query, catalog]`."""

from argi_actions.errors import needs_extra

with needs_extra("sql"):
    from argi_actions.sql._catalog import Catalog
    from argi_actions.sql._query import BadSql, Query
    from argi_actions.sql._schema import Column, Table

__all__ = ["BadSql", "Catalog", "Column", "Query", "Table"]
