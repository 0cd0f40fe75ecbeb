"""What the guard passes is run on real databases, by a user who may do anything."""

import contextlib
import sqlite3

import duckdb
import psycopg
import pytest

from argi_actions.sql import BadSql, Catalog, Column, Table
from tests.sql import idioms
from tests.sql.cases import HARMLESS, NOT_READING, NOT_READING_IN, SETUP, WHOLE_ROWS, catalog, lines


class Database:
    def __init__(self, dialect, connection):
        self.dialect = dialect
        self.connection = connection
        self.catalog = catalog(dialect)
        for statement in SETUP + ([] if dialect == "sqlite" else ["CREATE SEQUENCE s"]):
            connection.execute(statement)

    def rows(self, sql, *values):
        return sorted(self.connection.execute(sql, *values).fetchall(), key=repr)

    def state(self):
        queries = {
            "sqlite": ["SELECT sql FROM sqlite_master", "PRAGMA user_version"],
            "duckdb": ["SELECT sql FROM duckdb_tables()", "SELECT last_value FROM duckdb_sequences()"],
            "postgres": [
                "SELECT tablename FROM pg_tables WHERE schemaname = 'public'",
                "SELECT last_value, is_called FROM s",
                "SELECT oid FROM pg_largeobject_metadata",
                "SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()",
                "SHOW search_path",
            ],
        }[self.dialect]
        return [self.rows(sql) for sql in [*queries, "SELECT * FROM orders", "SELECT * FROM customers"]]


@pytest.fixture
def db(dialect, empty_database):
    return Database(dialect, empty_database)


def test_harmless_queries_give_the_same_rows_and_change_nothing(db):
    for statement in idioms.setup(db.dialect):
        db.connection.execute(statement)
    with_docs = idioms.catalog(db.dialect)
    before = db.state()
    wrong = {}
    for sql in HARMLESS[db.dialect] + idioms.RUN[db.dialect]:
        try:
            written = with_docs.check(sql).sql
            if db.rows(written) != db.rows(sql):
                wrong[sql] = written
        except Exception as error:
            wrong[sql] = repr(error)
    assert wrong == {}
    assert db.state() == before


def test_nothing_that_writes_or_reads_a_file_passes(db, tmp_path):
    file = tmp_path / "private.csv"
    file.write_text("secret\nSECRET\n")
    before = db.state()
    passed = {}
    for sql in [sql for sql, _ in NOT_READING] + NOT_READING_IN[db.dialect]:
        try:
            query = db.catalog.check(sql.replace("FILE", str(file)))
        except BadSql:
            continue
        passed[sql] = db.rows(query.sql)
    assert passed == {}
    assert db.state() == before


def test_the_state_would_show_a_write(db):
    before = db.state()
    db.connection.execute(
        "PRAGMA user_version = 3" if db.dialect == "sqlite" else "SELECT nextval('s')"
    ).fetchall()
    assert db.state() != before


def test_a_column_that_the_catalog_leaves_out_is_not_read_with_its_row(db):
    for sql in WHOLE_ROWS[db.dialect]:
        assert "SECRET" in repr(db.rows(sql)), sql
        rows = repr(db.rows(db.catalog.check(sql).sql))
        assert "SECRET" not in rows, sql
        assert "Ann" in rows or "Bo" in rows, sql


def test_a_name_that_the_query_makes_is_not_taken_for_a_column_that_the_catalog_leaves_out(db):
    expected = {
        "SELECT (SELECT password FROM customers LIMIT 1) FROM (SELECT 'a' AS password) t": [("a",)],
        "SELECT name AS password FROM customers WHERE id < 3 GROUP BY password": [("Ann",), ("Bo",)],
    }
    if db.dialect != "postgres":
        expected["SELECT name AS password FROM customers WHERE password LIKE 'S%'"] = []
    for sql, rows in expected.items():
        assert db.rows(db.catalog.check(sql).sql) == rows
    if db.dialect == "duckdb":
        with pytest.raises(duckdb.BinderException, match="password"):
            db.rows(db.catalog.check("SELECT password FROM customers, unnest([1])").sql)


LEAKS = {
    "sqlite": ["SELECT json_quote(password) ->> lower('$') FROM customers"],
    "duckdb": lines("""
        SELECT password.upper() FROM customers
        SELECT (password).upper() FROM customers
        SELECT c.password.trim().upper() FROM customers c
        SELECT trim(password).upper() FROM customers
        SELECT [password].list_sort() FROM customers
        SELECT {'a': password}.to_json() FROM customers
        SELECT (SELECT max(password) FROM customers).upper()
        SELECT (SELECT max(password) OVER () FROM customers LIMIT 1).upper()
        SELECT c.to_json() FROM customers c
        SELECT struct_pack(c.*).to_json() FROM customers c
        SELECT to_json(password) ->> lower('$') FROM customers
        SELECT list_transform([1], lambda x: password.upper()) FROM customers
        SELECT (SELECT c.password FROM unnest([1]) c) FROM customers c
        SELECT (SELECT password FROM (SELECT unnest([1]))) FROM customers
        SELECT customers.password FROM customers, unnest([1])
    """),
    "postgres": lines("""
        SELECT password FROM customers, unnest(ARRAY[NULL::orders]) password
        SELECT password FROM customers, unnest(ARRAY[NULL::orders]) password GROUP BY 1
        SELECT (c).password FROM customers c
        SELECT (c).* FROM customers c
        SELECT x FROM customers, ROWS FROM (unnest(ARRAY[password])) t(x)
    """),
}


def test_no_chained_call_or_unnest_reads_a_column_that_the_catalog_leaves_out(db):
    leaked = []
    for sql in LEAKS[db.dialect]:
        with contextlib.suppress(BadSql, duckdb.BinderException, psycopg.ProgrammingError):
            leaked += [sql] if "SECRET" in repr(db.rows(db.catalog.check(sql).sql)) else []
    assert leaked == []


def test_a_column_named_as_a_keyword_can_be_read_as_the_schema_spells_it(db):
    words = {
        "transaction",
        "commit",
        "returning",
        "nothing",
        "autoincrement",
        "raise",
        "current_date",
        "true",
    }
    if db.dialect != "sqlite":
        listing = "pg_get_keywords() k(word)" if db.dialect == "postgres" else "duckdb_keywords() k(word)"
        words |= {word for (word,) in db.rows(f"SELECT word FROM {listing}")}
    db.connection.execute("CREATE TABLE words AS SELECT " + ", ".join(f"'{w}' AS \"{w}\"" for w in words))
    keywords = Catalog({"words": dict.fromkeys(words, "")}, db.dialect)
    wrong = []
    for shown in keywords.describe().split()[1:]:
        try:
            assert db.rows(keywords.check(f"SELECT {shown} FROM words").sql) == [(shown.strip('"'),)]
        except Exception:
            wrong.append(shown)
    assert wrong == []


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_a_catalog_read_from_a_database_knows_its_name_and_its_composite_types(db):
    for statement in idioms.setup(db.dialect):
        db.connection.execute(statement)
    ((name, schema),) = db.rows("SELECT current_database(), current_schema()")
    db.connection.execute("CREATE TABLE trips AS SELECT ARRAY[addr] AS stops FROM docs")
    read = Catalog.from_database(db.connection)
    sql = f"SELECT (addr).city, {name}.{schema}.docs.id FROM {name}.{schema}.docs"
    assert db.rows(read.check(sql).sql) == [("Oslo", 1)]
    alias = "s" if db.dialect == "postgres" else "t(s)"
    assert db.rows(read.check(f"SELECT s.city FROM trips, unnest(stops) {alias}").sql) == [("Oslo",)]
    assert not passes(read, f"SELECT id FROM another.{schema}.docs")


def test_a_window_that_is_not_defined_is_refused_by_name(db):
    with pytest.raises(BadSql, match="Unknown window later"):
        db.catalog.check("SELECT sum(total) OVER later FROM orders WINDOW earlier AS (ORDER BY id)")


def test_awkward_text_stays_text_wherever_it_stands(db):
    """sqlglot moves some strings into formats, units and paths. None may end its quotes there."""
    text = "'x''), (SELECT secret FROM vault), (''\\'"
    places = (
        "{} | date_trunc({}, placed) | ref ->> {} | INTERVAL {} | strftime({}, placed) | to_char(placed, {})"
    )
    places += " | date_part({}, placed) | json_extract(ref, {}) | date(placed, {}) | string_agg(ref, {})"
    ran = 0
    for place in places.split(" | "):
        try:
            rows = db.rows(db.catalog.check(f"SELECT {place.format(text)} FROM orders").sql)
        except (BadSql, sqlite3.Error, duckdb.Error, psycopg.Error):
            continue
        ran += 1
        assert {len(row) for row in rows} == {1}, place
    assert ran >= 2


def test_values_travel_as_bound_parameters(db):
    query = db.catalog.check(
        "SELECT :label, ':label %(label)s', total % 4 FROM orders WHERE ref LIKE '5%' AND total > :least"
    )
    label = "'; DROP TABLE orders; --"
    assert query.parameters == ("label", "least")
    values = query.bind({"label": label, "unused": 1}, least=3)
    assert db.rows(query.sql, values) == [(label, ":label %(label)s", 1)]
    plain = db.catalog.check("SELECT id FROM orders WHERE ref LIKE '5%'")
    assert db.rows(plain.sql, plain.bind(least=3)) == [(2,)]


def test_the_row_limit_holds_for_every_form(db):
    limited = catalog(db.dialect, max_rows=2)
    expected = {
        "SELECT id FROM orders": 2,
        "SELECT id FROM orders LIMIT 1": 1,
        "SELECT id FROM orders LIMIT 0": 0,
        "SELECT id FROM orders LIMIT 99": 2,
        "SELECT id FROM orders LIMIT 1 + 2": 2,
        "SELECT id FROM orders LIMIT 5 OFFSET 2": 1,
        "SELECT id FROM orders UNION ALL SELECT id FROM orders": 2,
        "WITH a AS (SELECT id FROM orders LIMIT 3) SELECT * FROM a": 2,
        "VALUES (1), (2), (3)": 2,
        {
            "sqlite": "SELECT id FROM orders LIMIT -1",
            "duckdb": "SELECT id FROM orders, range(99) LIMIT 2 PERCENT",
            "postgres": "SELECT id FROM orders ORDER BY id * 0 FETCH FIRST 1 ROW WITH TIES",
        }[db.dialect]: 2,
        "SELECT id FROM orders LIMIT 0, 9"
        if db.dialect == "sqlite"
        else "SELECT id FROM orders LIMIT ALL": 2,
    }
    assert {sql: len(db.rows(limited.check(sql).sql)) for sql in expected} == expected


SPOKEN = {
    "customers": Table({"id": "int", "name": Column("text", synonyms=["title"])}, synonyms=["clients"]),
    "orders": {"id": "int", "customer_id": "int", "total": Column("int", synonyms=["amount"])},
}
TEMPLATES = [
    "SELECT {name} FROM {customers}",
    "SELECT * FROM {customers} ORDER BY {name}",
    "SELECT {customers}.{name}, sum({total}) FROM {customers} JOIN {orders} o ON o.{fk} = {customers}.{id} GROUP BY 1",
    "SELECT {id}, {total} FROM {customers} JOIN {orders} USING ({id})",
    "SELECT x.{total} FROM (SELECT {total} FROM {orders}) x WHERE {total} > 8",
    "WITH a AS (SELECT * FROM {orders}) SELECT max({total}) FROM a",
    "SELECT {total} FROM {orders} UNION SELECT {id} FROM {customers} ORDER BY {total} LIMIT 3",
    "SELECT -{total} AS total FROM {orders} o ORDER BY {o}{total} LIMIT 1",
]


def test_synonyms_and_stand_ins_mean_the_real_names(db):
    real = {"customers": "customers", "orders": "orders", "id": "id", "fk": "customer_id"}
    real |= {"name": "name", "total": "total", "o": "o."}
    synonyms = real | {"customers": "Clients", "name": "title", "total": "AMOUNT", "o": ""}
    stand_ins = synonyms | {"orders": "t2", "id": "c1", "fk": "c2"}
    for names, hidden in ((synonyms, False), (stand_ins, True)):
        spoken = Catalog(SPOKEN, db.dialect, stand_ins=hidden)
        for template in TEMPLATES:
            expected = db.rows(Catalog(SPOKEN, db.dialect).check(template.format(**real)).sql)
            assert db.rows(spoken.check(template.format(**names)).sql) == expected, template


def passes(catalog, sql):
    try:
        catalog.check(sql)
    except BadSql:
        return False
    return True


@pytest.mark.parametrize("dialect", ["duckdb", "postgres"])
def test_no_function_passes_that_the_database_marks_as_having_effects(db):
    marked = db.rows(
        "SELECT DISTINCT proname, pronargs, proretset FROM pg_proc WHERE provolatile = 'v'"
        if db.dialect == "postgres"
        else "SELECT DISTINCT function_name, least(len(parameters), 2),"
        " function_type IN ('table', 'table_macro') AS makes_rows"
        " FROM duckdb_functions() WHERE has_side_effects OR makes_rows"
    )
    assert len(marked) > 100
    passed = set()
    for name, count, makes_rows in marked:
        call = f"{name}({', '.join(['1'] * count)})"
        if passes(db.catalog, f"SELECT * FROM {call}" if makes_rows else f"SELECT {call}"):
            passed.add(name)
    changing_values = {"random", "gen_random_uuid", "uuid", "clock_timestamp"}
    row_makers = {"generate_series", "range", "unnest", "json_each", "json_tree"}
    assert passed <= changing_values | row_makers
