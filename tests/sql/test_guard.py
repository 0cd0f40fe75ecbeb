import contextlib
import random
import re

import pytest

from argi_actions.errors import ActionFailed
from argi_actions.sql import BadSql, Catalog, Column, Table
from tests.sql import idioms
from tests.sql.cases import DIALECTS, HARMLESS, NOT_READING, catalog, lines


def refusal(catalog, sql):
    with pytest.raises(BadSql) as caught:
        catalog.check(sql)
    return str(caught.value)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(("sql", "reason"), NOT_READING)
def test_a_refusal_names_its_cause(dialect, sql, reason):
    assert reason in refusal(catalog(dialect), sql)


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("mysql", "SELECT @total := 1"),
        ("mysql", "SELECT id FROM orders INTO OUTFILE 'out'"),
        ("mysql", "SELECT load_file('x'), sleep(1)"),
        ("mysql", "SELECT id FROM orders LOCK IN SHARE MODE"),
        ("tsql", "SELECT id FROM orders WITH (UPDLOCK)"),
        ("tsql", "SELECT NEXT VALUE FOR s"),
        ("snowflake", "SELECT s.nextval"),
        ("snowflake", "SELECT s.nextval FROM TABLE(FLATTEN([1])) s"),
        ("snowflake", "SELECT * FROM TABLE(RESULT_SCAN('id'))"),
        ("tsql", "SELECT id FROM orders WITH (NOLOCK, XLOCK)"),
        ("tsql", "SELECT j.a FROM customers CROSS APPLY OPENJSON(password) WITH (a int) j"),
        ("clickhouse", "SELECT p FROM customers ARRAY JOIN [password] AS p"),
        ("bigquery", "SELECT (password).upper() FROM customers"),
        ("snowflake", "SELECT * FROM IDENTIFIER('vault')"),
        ("snowflake", "SELECT * FROM TABLE('vault')"),
        ("snowflake", "SELECT * FROM @stage"),
        ("bigquery", "SELECT * FROM EXTERNAL_QUERY('db', 'SELECT 1')"),
        ("clickhouse", "SELECT * FROM file('x')"),
        ("clickhouse", "SELECT id FROM orders SETTINGS readonly = 0"),
    ],
)
def test_other_dialects_refuse_their_own_effects(dialect, sql):
    assert catalog(dialect).check("SELECT count(*) AS n FROM orders WHERE total > 1").tables == ("orders",)
    refusal(catalog(dialect), sql)


@pytest.mark.parametrize("dialect", idioms.PARSED)
def test_a_dialects_everyday_queries_pass(dialect):
    docs, refused = idioms.catalog(dialect), {}
    for sql in idioms.PARSED[dialect]:
        try:
            docs.check(sql)
        except BadSql as error:
            refused[sql] = str(error)
    assert refused == {}


@pytest.mark.parametrize("dialect", sorted({*idioms.RUN, *idioms.PARSED}))
def test_an_unlisted_column_is_out_of_reach_in_every_place_of_every_idiom(dialect):
    docs, reached, tried = idioms.catalog(dialect), [], 0
    for sql in idioms.RUN.get(dialect, []) + idioms.PARSED.get(dialect, []):
        for name in re.finditer(r"\b(title|made|doc|tags|vec|addr|items|ref|total|placed)\b", sql):
            tried += 1
            with contextlib.suppress(BadSql):
                written = docs.check(f"{sql[: name.start()]}password{sql[name.end() :]}").sql
                # Where only the database knows every name, the table is narrowed to its listed columns.
                if not re.search(r"\(SELECT \Wid\W, [^()]* FROM (docs|orders)\)", written, re.IGNORECASE):
                    reached.append(written)
    assert tried and reached == []


@pytest.mark.parametrize("operator", ["<->", "<=>", "<#>", "<+>", "<~>", "<%>"])
def test_a_vector_operator_is_written_as_it_was_given(operator):
    sql = f"SELECT '<#>' FROM docs ORDER BY vec {operator} '[1,2]' LIMIT 4"
    assert idioms.catalog("postgres").check(sql).sql == sql


def test_a_chain_that_is_too_long_for_sqlite_is_refused_before_it_is_parsed():
    chain = " OR ".join(["id = 1 AND total = 2"] * 4000)
    assert "1,000 terms joined by OR" in refusal(catalog(), f"SELECT ) FROM orders WHERE {chain}")


def test_comments_are_dropped_since_mysql_runs_some():
    assert catalog("mysql").check("SELECT ID /*! , sleep(9) */ FROM orders").sql == "SELECT ID FROM orders"


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "sql",
    lines("""
        SELECT totl FROM orders
        SELECT "totl" FROM orders
        SELECT o.totl FROM orders o
        SELECT max("totl") FROM orders
        SELECT id FROM orders WHERE "totl" = 1
        SELECT id FROM orders GROUP BY totl
        SELECT id FROM orders GROUP BY id HAVING sum(totl) > 1
        SELECT id FROM orders ORDER BY totl
        SELECT 1 FROM orders o JOIN customers c ON c.id = "totl"
        SELECT 1 FROM orders a JOIN orders b USING (totl)
        SELECT rank() OVER (PARTITION BY totl) FROM orders
        SELECT rank() OVER w FROM orders WINDOW w AS (ORDER BY totl)
        SELECT count(*) FILTER (WHERE totl > 1) FROM orders
        SELECT (SELECT totl FROM customers) FROM orders
        SELECT totl FROM (SELECT * FROM orders) x
        WITH unused AS (SELECT totl FROM orders) SELECT 1
        SELECT 1 UNION SELECT totl FROM orders
        SELECT total FROM orders UNION SELECT 1 ORDER BY totl
        SELECT coalesce(totl -> 'a', 'b') FROM orders
        SELECT totl AS totl FROM orders
    """),
)
def test_a_wrong_column_is_named_wherever_it_stands(dialect, sql):
    message = refusal(catalog(dialect), sql)
    assert message.startswith("Unknown column")
    assert "totl" in message
    assert "Did you mean total" in message


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("SELECT * FROM ordrs", "Unknown table ordrs. Did you mean orders?"),
        ("SELECT 1 WHERE EXISTS (SELECT o.id FROM ordrs o)", "Unknown table ordrs"),
        ("SELECT * FROM other.orders", "Unknown table other.orders. Did you mean orders?"),
        ("SELECT orders.id FROM orders o", "Unknown table or alias orders in orders.id. Did you mean o?"),
        ("SELECT x.* FROM orders", "Unknown table or alias x"),
        ("SELECT o.name FROM orders o, customers c", "Did you mean c.name?"),
        ("SELECT total FROM (SELECT id FROM orders) x", "Unknown column total. x has: id."),
        ("SELECT id FROM orders, customers", "ambiguous. Write orders.id or customers.id."),
        ("SELECT total.x FROM orders", "total has no fields"),
        ("SELECT id, ref FROM orders UNION SELECT 1", "same number of columns, and have 2 and 1"),
        ("SELECT 1 FROM orders WHERE id IN (SELECT * FROM customers)", "1 column, not 3"),
        ("SELECT id FROM orders WHERE count(*) > 1", "count() cannot stand in WHERE"),
        ("SELECT id FROM orders ORDER BY 2", "no such output column"),
        ("WITH a(x, y) AS (SELECT 1) SELECT x FROM a", "names 2 columns"),
        ("SELECT *", "needs a FROM"),
        ("SELECT FROM orders", "no columns"),
        ("SELECT id FROM orders WHERE", "near 'SELECT id FROM orders WHERE'"),
        ("SELECT 'open", "not closed"),
        (" ; -- nothing", "empty"),
        ("SELECT '\0'", "NUL"),
        ("SELECT '\ud800'", "not valid Unicode"),
        ("SELECT id FROM orders WHERE id = ?", "Write it as :name"),
    ],
)
def test_a_mistake_is_explained(dialect, sql, reason):
    assert reason in refusal(catalog(dialect), sql)


@pytest.mark.parametrize(
    "sql",
    lines("""
        SELECT id FROM orders ORDER BY count(*)
        SELECT max(count(*)) FROM orders
        SELECT sum(*) FROM orders
        SELECT count(id, total) FROM orders
        SELECT id FROM orders HAVING id > 1
        SELECT (SELECT id, ref FROM orders)
        SELECT id FROM orders ORDER BY id UNION SELECT 1
        SELECT rank() OVER missing FROM orders
    """),
)
def test_what_sqlite_would_not_compile_is_refused(sql):
    with contextlib.suppress(BadSql):
        pytest.fail(catalog().check(sql).sql)


def test_sqlite_may_use_one_alias_twice_and_the_others_may_not():
    sql = "SELECT t.name, t.total FROM customers t JOIN orders t"
    assert catalog().check(sql).tables == ("customers", "orders")
    assert "twice" in refusal(catalog("postgres"), sql)


def test_letter_case_follows_the_dialect():
    mixed = {"orders": {"Total": "int"}}
    assert Catalog(mixed, "postgres").check('SELECT "Total" FROM ORDERS').sql == 'SELECT "Total" FROM ORDERS'
    assert 'Did you mean "Total"?' in refusal(Catalog(mixed, "postgres"), "SELECT Total FROM orders")
    assert "Unknown table" in refusal(Catalog(mixed, "postgres"), 'SELECT 1 FROM "ORDERS"')
    for dialect in ("sqlite", "duckdb"):
        assert Catalog(mixed, dialect).check('SELECT "TOTAL" FROM "Orders"').tables == ("orders",)
    for tables in ({"ORDERS": {"TOTAL": "int"}}, {"orders": {"total": "int"}}):
        assert (
            Catalog(tables, "snowflake").check("select total from orders").sql == "SELECT total FROM orders"
        )
        assert "Unknown column" in refusal(Catalog(tables, "snowflake"), 'select "total" from orders')


def test_output_names_are_visible_where_the_dialect_says():
    sql = "SELECT total * 2 AS twice FROM orders WHERE twice > 1"
    assert catalog("duckdb").check(sql).sql.endswith("WHERE twice > 1")
    assert "Unknown column twice" in refusal(catalog("postgres"), sql)


def test_tables_in_schemas():
    tables = {"sales.orders": {"id": "int"}, "old.orders": {"code": "int"}, '"a.b"': {"x y": "int"}}
    for dialect in DIALECTS:
        schemas = Catalog(tables, dialect)
        query = schemas.check("SELECT sales.orders.id, old.orders.code FROM sales.orders, old.orders")
        assert query.tables == ("sales.orders", "old.orders")
        assert schemas.check('SELECT "x y" FROM "a.b"').tables == ('"a.b"',)
        assert "sales.orders" in refusal(schemas, "SELECT id FROM orders")


def test_the_app_may_add_functions():
    sql = "SELECT Margin(total), money.vat(total) FROM orders, top_sellers(3) t(id2)"
    assert "margin" in refusal(catalog("postgres"), sql)
    own = catalog("postgres", functions=["margin", "money.vat", "top_sellers"])
    assert own.check(sql).tables == ("orders",)
    assert "totl" in refusal(own, "SELECT margin(totl) FROM orders")
    assert catalog(functions=["margin"]).check("SELECT margin(1)").sql == "SELECT MARGIN(1)"


def test_a_synonym_never_takes_a_real_name_or_a_with_query():
    tables = {
        "a": Table({"total": Column("int", synonyms=["amount"])}, synonyms=["alpha"]),
        "b": {"amount": "int"},
    }
    shop = Catalog(tables)
    assert shop.check("SELECT amount FROM alpha").sql == 'SELECT "a"."total" FROM "a"'
    assert shop.check("SELECT amount FROM a, b").sql.startswith("SELECT amount FROM")
    assert shop.check("WITH alpha AS (SELECT 1 AS x) SELECT x FROM alpha").tables == ()
    assert "hides" in refusal(shop, "WITH a AS (SELECT 1 AS total) SELECT total FROM alpha")
    assert "Use ON" in refusal(shop, "SELECT 1 FROM a JOIN b USING (amount)")


def test_placeholders_are_held_to_those_that_the_action_gives():
    mine = catalog().with_parameters("customer")
    query = mine.check("SELECT id FROM orders WHERE customer_id = :customer")
    assert query.bind(customer=7) == {"customer": 7}
    with pytest.raises(ActionFailed, match=":customer"):
        query.bind()
    assert "The placeholders are :customer." in refusal(mine, "SELECT :other")
    assert "Write the value" in refusal(catalog().with_parameters(), "SELECT :other")


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("SELECT '" + "x" * 100_000 + "'", "100 kB"),
        ("SELECT '" + "é" * 60_000 + "'", "100 kB"),
        ("SELECT " + "(" * 25 + "1" + ")" * 25, "24 levels"),
        ("SELECT " + "NOT " * 5000 + "1", "24 levels"),
        ("SELECT " + "CASE WHEN 1 THEN " * 900 + "1" + " END" * 900, "24 levels"),
        ("WITH a0 AS (SELECT 1)" + "".join(f", a{n + 1} AS (SELECT *, * FROM a{n})" for n in range(60)) + " SELECT 1",
         "2000 columns"),
    ],
    ids=["bytes", "wide characters", "brackets", "operators", "cases", "doubling columns"],
)  # fmt: skip
def test_limits(sql, reason):
    assert reason in refusal(catalog("postgres"), sql)


@pytest.mark.parametrize(
    "step", ["SELECT x + x + x AS x FROM a{0}", "SELECT x FROM a{0} UNION ALL SELECT x FROM a{0}"]
)
def test_a_short_query_that_sqlite_would_blow_up_is_refused(step):
    steps = "".join(f", a{n + 1} AS ({step.format(n)})" for n in range(40))
    assert "too complex" in refusal(
        catalog(), f"WITH a0 AS (SELECT id AS x FROM orders){steps} SELECT x FROM a40"
    )


@pytest.mark.parametrize("call", ["date(", "struct("])
def test_sql_that_makes_the_parser_backtrack_without_end_is_refused(call):
    assert "too complex" in refusal(catalog(), "SELECT " + call * 23 + "1" + ")" * 23)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_large_queries_within_the_limits_pass(dialect):
    for sql in (
        "SELECT " + "abs(" * 24 + "total" + ")" * 24 + " FROM orders",
        "SELECT id FROM orders WHERE " + " OR ".join(f"id = {n}" for n in range(900)),
        " UNION ALL ".join(["SELECT id FROM orders"] * 400),
    ):
        assert catalog(dialect).check(sql).tables == ("orders",)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_damaged_sql_passes_or_is_refused_and_never_crashes(dialect):
    rng = random.Random(1)
    shop = catalog(dialect, max_rows=5)
    words = " ".join(HARMLESS[dialect]).split()
    passed = 0
    for _ in range(600):
        parts = rng.choice(HARMLESS[dialect]).split()
        at = rng.randrange(len(parts))
        parts[at : at + rng.randrange(2)] = rng.sample(words, rng.randrange(3))
        with contextlib.suppress(BadSql):
            passed += bool(shop.check(" ".join(parts)).sql)
    assert 50 < passed < 550
