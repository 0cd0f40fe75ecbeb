"""Reads a catalog's tables from a live database."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, NamedTuple

from argi_actions.errors import UsageError
from argi_actions.sql._schema import Column, Table, closest, join_name
from argi_actions.sql._scopes import suggestion


class _Row(NamedTuple):
    """One column. A table's schema is None where the table is found without it."""

    schema: str | None
    table: str
    table_comment: str | None
    column: str
    type: str
    comment: str | None
    primary_key: bool
    to_schema: str | None
    to_table: str | None
    to_column: str | None


_POSTGRES = """
SELECT CASE WHEN NOT pg_table_is_visible(t.oid) THEN n.nspname END, t.relname,
       obj_description(t.oid, 'pg_class'), a.attname,
       concat(format_type(a.atttypid, a.atttypmod), (
           SELECT '(' || string_agg(quote_ident(f.attname) || ' ' || format_type(f.atttypid, NULL), ', '
                                    ORDER BY f.attnum) || ')'
           FROM pg_type own
           JOIN pg_type composite ON composite.oid IN (own.oid, own.typelem)
           JOIN pg_attribute f ON f.attrelid = composite.typrelid AND f.attnum > 0 AND NOT f.attisdropped
           WHERE own.oid = a.atttypid
       )),
       col_description(t.oid, a.attnum),
       EXISTS (SELECT FROM pg_constraint WHERE conrelid = t.oid AND contype = 'p' AND a.attnum = ANY (conkey)),
       link.nspname, link.relname, link.attname
FROM pg_class t
JOIN pg_namespace n ON n.oid = t.relnamespace
JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped
LEFT JOIN LATERAL (
    SELECT CASE WHEN NOT pg_table_is_visible(r.oid) THEN rn.nspname END AS nspname, r.relname, ra.attname
    FROM pg_constraint k
    JOIN pg_class r ON r.oid = k.confrelid
    JOIN pg_namespace rn ON rn.oid = r.relnamespace
    JOIN pg_attribute ra ON ra.attrelid = r.oid AND ra.attnum = k.confkey[array_position(k.conkey, a.attnum)]
    WHERE k.conrelid = t.oid AND k.contype = 'f' ORDER BY k.oid LIMIT 1
) link ON true
WHERE t.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT t.relispartition
  AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
  AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(t.oid, a.attnum, 'SELECT')
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = t.oid AND deptype = 'e')
ORDER BY n.nspname, t.relname, a.attnum
"""

_DUCKDB = """
WITH relations AS (
    SELECT table_oid AS oid, comment FROM duckdb_tables() WHERE database_name = current_database()
    UNION ALL
    SELECT view_oid, comment FROM duckdb_views() WHERE database_name = current_database() AND NOT internal
), keys AS (
    SELECT table_oid, column_name, bool_or(constraint_type = 'PRIMARY KEY') AS is_primary,
           first(referenced_table) FILTER (to_column IS NOT NULL) AS to_table,
           first(to_column) FILTER (to_column IS NOT NULL) AS to_column
    FROM (
        SELECT *, unnest(constraint_column_names) AS column_name, unnest(referenced_column_names) AS to_column
        FROM duckdb_constraints() WHERE database_name = current_database()
    ) GROUP BY ALL
)
SELECT nullif(c.schema_name, current_schema()) AS schema, c.table_name, r.comment, c.column_name, c.data_type,
       c.comment, coalesce(k.is_primary, false), schema, k.to_table, k.to_column
FROM duckdb_columns() c
JOIN relations r ON r.oid = c.table_oid
LEFT JOIN keys k ON k.table_oid = c.table_oid AND k.column_name = c.column_name
WHERE c.database_name = current_database()
ORDER BY c.schema_name, c.table_name, c.column_index
"""

_SQLITE_TABLES = r"""
SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\'
ORDER BY name
"""
# A foreign key may leave out its columns, and spell names in another letter case.
_SQLITE_COLUMNS = """
SELECT NULL, :table, NULL, c.name, c.type, NULL, c.pk > 0, NULL, target.name,
       (SELECT name FROM pragma_table_xinfo(target.name)
        WHERE name = k."to" COLLATE NOCASE OR (k."to" IS NULL AND pk = k.seq + 1))
FROM pragma_table_xinfo(:table) c
LEFT JOIN pragma_foreign_key_list(:table) k ON k."from" = c.name COLLATE NOCASE
LEFT JOIN sqlite_master target ON target.type = 'table' AND target.name = k."table" COLLATE NOCASE
WHERE c.hidden <> 1 ORDER BY c.cid
"""


def _sqlite_rows(connection: Any) -> Iterator[Any]:
    with closing(connection.cursor()) as cursor:
        cursor.row_factory = None
        for (table,) in cursor.execute(_SQLITE_TABLES).fetchall():
            try:
                yield from cursor.execute(_SQLITE_COLUMNS, {"table": table}).fetchall()
            except connection.OperationalError as error:
                # A view of a dropped table, or a virtual table whose module is not loaded, cannot be queried.
                if "no such" not in str(error):
                    raise


def _postgres_rows(connection: Any) -> list[Any]:
    from psycopg.rows import tuple_row

    with connection.transaction(), connection.cursor(row_factory=tuple_row) as cursor:
        return list(cursor.execute(_POSTGRES))


def _read(connection: Any) -> tuple[str, str | None, list[Any]]:
    kinds = {
        (kind.__module__.lstrip("_").partition(".")[0], kind.__name__) for kind in type(connection).__mro__
    }
    if ("sqlite3", "Connection") in kinds:
        return "sqlite", None, list(_sqlite_rows(connection))
    if ("duckdb", "DuckDBPyConnection") in kinds:
        (database,) = connection.execute("SELECT current_database()").fetchone()
        return "duckdb", database, connection.execute(_DUCKDB).fetchall()
    if ("psycopg", "Connection") in kinds:
        return "postgres", connection.info.dbname, _postgres_rows(connection)
    raise UsageError(
        f"from_database takes an open sqlite3, duckdb or psycopg connection, not {type(connection).__name__}. "
        "Pass what the driver's connect() gives."
    )


def read_tables(
    connection: Any,
    include: Collection[str] | None,
    exclude: Collection[str],
    descriptions: Mapping[str, str],
    synonyms: Mapping[str, Sequence[str]],
) -> tuple[str, str | None, dict[str, Table]]:
    """The connection's dialect, its database's name, and its tables."""
    if isinstance(include, str) or isinstance(exclude, str):
        raise UsageError('include and exclude are lists of names, as in exclude=["users.password"].')
    dialect, database, found = _read(connection)
    rows = [(join_name(row.schema, row.table), row) for row in map(_Row._make, found)]
    tables = {table for table, _ in rows}
    everything = tables | {f"{table}.{row.column}" for table, row in rows}
    # A misspelt name in `exclude` would leave a column exposed.
    for names, known in ((include or (), tables), ([*exclude, *descriptions, *synonyms], everything)):
        for name in names:
            if name not in known:
                near = closest(name, [(other, other) for other in known])
                raise UsageError(f"The database has no {name!r}.{suggestion(near)}")
    wanted = (tables if include is None else set(include)) - set(exclude)
    kept = {f"{table}.{row.column}": (table, row) for table, row in rows if table in wanted}
    for name in exclude:
        kept.pop(name, None)
    if not kept:
        raise UsageError("The database has no table that this connection may read. Is it the right one?")

    columns: dict[str, dict[str, Column]] = defaultdict(dict)
    comments = {}
    for name, (table, row) in kept.items():
        description = descriptions.get(name, row.comment or "")
        column = Column(
            row.type, description, synonyms=synonyms.get(name, ()), primary_key=bool(row.primary_key)
        )
        target = f"{join_name(row.to_schema, row.to_table or '')}.{row.to_column}"
        columns[table][row.column] = replace(column, references=target) if target in kept else column
        comments[table] = descriptions.get(table, row.table_comment or "")
    return (
        dialect,
        database,
        {
            table: Table(own, comments[table], synonyms=synonyms.get(table, ()))
            for table, own in columns.items()
        },
    )
