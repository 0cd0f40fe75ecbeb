"""The tables, as an ordered list of migrations. Append to the list; never edit an entry that has shipped."""

from collections.abc import Callable, Sequence
from typing import Any

from argi_actions.errors import FormatError

# `{serial}` is the database's own spelling of a primary key that only grows, and `{clustered}` of a table
# that is kept in its primary key. JSON is held as text, because jsonb reorders keys and refuses NUL.
MIGRATIONS = [
    """
    CREATE TABLE argi_schema (version INTEGER NOT NULL);
    INSERT INTO argi_schema VALUES (0);
    CREATE TABLE argi_records (
        id {serial},
        kind TEXT NOT NULL,
        key TEXT NOT NULL,
        version BIGINT NOT NULL,
        status TEXT,
        owner TEXT,
        keep BOOLEAN NOT NULL,
        written DOUBLE PRECISION NOT NULL,
        data TEXT NOT NULL,
        UNIQUE (key, kind)
    );
    CREATE INDEX argi_records_by_kind ON argi_records (kind, id);
    CREATE INDEX argi_records_by_status ON argi_records (status, kind, id);
    CREATE INDEX argi_records_by_owner ON argi_records (owner, kind, id);
    CREATE INDEX argi_records_by_owner_status ON argi_records (owner, status, kind, id);
    CREATE TABLE argi_parts (
        id {serial},
        record BIGINT NOT NULL REFERENCES argi_records (id) ON DELETE CASCADE,
        name TEXT NOT NULL,
        data TEXT NOT NULL,
        UNIQUE (record, name)
    )
    """,
    # Tenants, due times and search. No row is rewritten: `created` is NULL until a record is indexed.
    """
    ALTER TABLE argi_records ADD COLUMN tenant TEXT;
    ALTER TABLE argi_records ADD COLUMN due DOUBLE PRECISION;
    ALTER TABLE argi_records ADD COLUMN created DOUBLE PRECISION;
    CREATE INDEX argi_records_by_tenant ON argi_records (tenant, kind, id) WHERE tenant IS NOT NULL;
    CREATE INDEX argi_records_by_tenant_status ON argi_records (tenant, status, kind, id)
        WHERE tenant IS NOT NULL;
    CREATE INDEX argi_records_by_due ON argi_records (kind, due) WHERE due IS NOT NULL;
    CREATE INDEX argi_records_by_unindexed ON argi_records (kind, id) WHERE created IS NULL;
    CREATE TABLE argi_terms (
        record BIGINT NOT NULL REFERENCES argi_records (id) ON DELETE CASCADE,
        term BIGINT NOT NULL,
        created DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (record, term)
    ){clustered};
    CREATE INDEX argi_terms_by_term ON argi_terms (term, created, record)
    """,
]

_FIRST_TABLES = {"argi_schema", "argi_records", "argi_parts"}
_TABLES = {1: _FIRST_TABLES, 2: {*_FIRST_TABLES, "argi_terms"}}

Execute = Callable[[str], Sequence[Sequence[Any]]]


def pending_statements(
    query: Execute, *, list_tables: str, serial: str, where: str, clustered: str = ""
) -> list[str]:
    """What would bring the schema up to date. It only reads, and raises if the tables are not ours to use."""
    version = _version(query, list_tables, where)
    if version > len(MIGRATIONS):
        raise FormatError(
            f"{where} has schema version {version}, and this release reads up to {len(MIGRATIONS)}. "
            "Upgrade argi-actions."
        )
    scripts = [script.format(serial=serial, clustered=clustered) for script in MIGRATIONS[version:]]
    statements = [statement for script in scripts for statement in script.split(";")]
    return [*statements, f"UPDATE argi_schema SET version = {len(MIGRATIONS)}"] if statements else []


def _version(query: Execute, list_tables: str, where: str) -> int:
    def our_tables() -> set[str]:
        return {name for (name,) in query(list_tables)} & _TABLES[len(MIGRATIONS)]

    if not (tables := our_tables()):
        return 0
    match query("SELECT * FROM argi_schema") if "argi_schema" in tables else []:
        # The tables are listed again, since another process may have migrated between the two queries.
        case [[int(version)]] if version > len(MIGRATIONS) or _TABLES.get(version) in (tables, our_tables()):
            return version
    raise FormatError(
        f"{where} holds {', '.join(sorted(tables))}, but not as argi-actions makes them. "
        "If the tables are your app's, use another database. If not, restore it from a backup."
    )
