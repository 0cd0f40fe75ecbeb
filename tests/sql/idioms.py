"""Everyday read-only SQL of each dialect, over one table of documents, arrays and structs."""
# ruff: noqa: E501

from argi_actions.sql import Catalog
from tests.sql.cases import TABLES, lines

_TYPES = {
    "sqlite": ("text", "text", "text", "text", "text"),
    "duckdb": ("json", "varchar[]", "float[2]", "struct(city text, zip int)", "struct(sku text, qty int)[]"),
    "postgres": ("jsonb", "text[]", "vector", "place(city text, zip int)", "jsonb"),
    "other": ("json", "array<string>", "array<float>", "struct<city string, zip int>", "array<struct<sku string, qty int>>"),
}  # fmt: skip
_ROW = """1, 'Big cat', '2024-01-05 10:00:00', '{"a": {"b": 1}, "l": [1, 2]}'"""
_LINES = """'[{"sku": "x", "qty": 2}]'"""


def _columns(dialect):
    types = zip(("doc", "tags", "vec", "addr", "items"), _TYPES.get(dialect, _TYPES["other"]), strict=True)
    return {"id": "int", "title": "text", "made": "timestamp", **dict(types)}


def catalog(dialect):
    return Catalog({**TABLES, "docs": _columns(dialect)}, dialect, database="memory")


def setup(dialect):
    """The table has a column that the catalog leaves out. `cube` has the distance operators of pgvector."""
    types = _columns(dialect) | ({"vec": "cube", "addr": "place"} if dialect == "postgres" else {})
    columns = ", ".join(f"{name} {kind}" for name, kind in types.items())
    values = {
        "sqlite": f"""'["a", "b"]', '[1, 2]', '{{}}', {_LINES}""",
        "duckdb": "['a', 'b'], [1, 2], {city: 'Oslo', zip: 1}, [{sku: 'x', qty: 2}]",
        "postgres": f"'{{a,b}}', '(1, 2)', ('Oslo', 1), {_LINES}",
    }[dialect]
    extensions = [f"CREATE EXTENSION {name}" for name in ("cube", "pg_trgm", "hstore", "fuzzystrmatch")]
    return [
        *([*extensions, "CREATE TYPE place AS (city text, zip int)"] if dialect == "postgres" else []),
        f"CREATE TABLE docs ({columns}, password text)",
        f"INSERT INTO docs VALUES ({_ROW}, {values}, 'SECRET')",
    ]


# Each is run on the real database, as written and as checked, and must give the same rows.
RUN = {
    "sqlite": lines("""
        SELECT doc -> 'a' ->> 'b', doc ->> '$.l[0]', doc -> '$.l[#-1]', tags ->> 1 FROM docs
        SELECT json_extract(doc, '$.a.b'), json_extract(doc, '$.a', '$.l'), json_type(doc, '$.l') FROM docs
        SELECT json_extract(doc, '$.a') || 'x', json_array_length(doc, '$.l'), json_valid(doc) FROM docs
        SELECT value ->> 'sku', json_extract(value, '$.qty') FROM docs, json_each(docs.items)
        SELECT t.fullkey, t.atom FROM docs d JOIN json_tree(d.doc, '$.a') t WHERE t.type = 'integer'
        SELECT id FROM docs WHERE EXISTS (SELECT 1 FROM json_each(tags) WHERE json_each.value = 'a')
        SELECT json_object('n', title, 'd', json(doc)), json_set(doc, '$.z', 1), json_group_array(id) FROM docs
        SELECT date(made, 'start of month', '+1 month', '-1 day'), unixepoch(made), datetime(0, 'unixepoch') FROM docs
        SELECT ntile(2) OVER w, lag(total, 1, 0) OVER w, nth_value(id, 2) OVER w FROM orders WINDOW w AS (ORDER BY id)
        SELECT sum(total) OVER (ORDER BY id GROUPS BETWEEN 1 PRECEDING AND 1 FOLLOWING EXCLUDE CURRENT ROW) FROM orders
        SELECT sum(total) FILTER (WHERE id > 1) OVER (w ORDER BY id) FROM orders WINDOW w AS (PARTITION BY ref)
        SELECT id FROM orders WHERE ref IS NOT 'x' AND ref NOTNULL AND total == 10 AND ref NOT GLOB 'z*'
        SELECT hex(title), unicode(title), char(65), ltrim(title, 'B'), typeof(id), x'41', 0x10, 1e3 FROM docs
        SELECT group_concat(DISTINCT ref), substr(ref, -1), sign(total), total & 3, ~total, total << 1 FROM orders
        WITH a AS MATERIALIZED (SELECT id FROM orders), b AS NOT MATERIALIZED (SELECT 1) SELECT * FROM a, b
        SELECT id FROM orders NOT INDEXED WHERE (id, total) > (1, 0) ORDER BY ref COLLATE NOCASE LIMIT 1, 2
        SELECT c.name FROM customers c FULL JOIN orders o ON o.id = c.id WHERE o.ref IS DISTINCT FROM 'x'
        SELECT log(100), log(2, 8), ln(2), pow(2, 3), ceil(1.5), trunc(1.5), pi(), length(sqlite_version()) > 0
    """),
    "duckdb": lines("""
        SELECT title.lower(), d.title.upper().replace('A', 'b'), title.split(' ')[1], 'x'.upper() FROM docs d
        SELECT tags.list_transform(lambda x: x.upper()), tags.len(), addr.city.lower(), made.strftime('%Y') FROM docs
        SELECT upper(title).trim(), {'n': title}.n.lower(), (SELECT max(o.ref) AS m FROM orders o).lower() FROM docs
        SELECT [x.upper() FOR x IN tags].list_sort(), list_transform(tags, lambda x: x || title).len() FROM docs
        SELECT title.string_split(' ').array_to_string('-'), title.regexp_matches('B'), doc ->> lower('A') FROM docs
        SELECT total.sum(), ref.length().max() FROM orders
        SELECT doc.a.b, doc -> 'a' ->> 'b', doc ->> '$.l[0]', doc['l'][0], doc ->> '/a/b', doc -> '$.l[*]' FROM docs
        SELECT json_extract_string(doc, ['$.a', '$.l']), json_keys(doc), json_type(doc), doc -> '$.l[#-1]' FROM docs
        SELECT from_json(doc, '{"l": ["INT"]}').l, json_object('n', id), json_array_length(doc, '$.l') FROM docs
        SELECT e.key, e.value FROM docs, json_each(doc) e
        SELECT tags[1], tags[-1], tags[1:2], tags[:1], title[2:], tags[1:2:1], items[1].sku, addr['zip'] FROM docs
        SELECT addr.*, d.addr.city FROM docs d
        SELECT unnest(tags), generate_subscripts(tags, 1) FROM docs
        SELECT sku, qty FROM (SELECT unnest(items, recursive := true) FROM docs)
        SELECT city FROM (SELECT unnest(addr) FROM docs)
        SELECT i.sku, u.i.qty FROM docs, unnest(items) u(i)
        SELECT x, n FROM docs, unnest(tags) WITH ORDINALITY u(x, n)
        SELECT list_filter(items, lambda x: x.qty > id), list_reduce([1, 2], lambda a, b: a + b) FROM docs
        SELECT list_contains(tags, 'a'), 'a' IN tags, tags @> ['a'], tags && ['b'], ['a'] <@ tags, 'a' = ANY(tags) FROM docs
        SELECT list_aggregate([1, 2], 'sum'), flatten([tags]), list_distinct([1]), array_to_string(tags, ',') FROM docs
        SELECT MAP {'a': 1}['a'], map_keys(MAP(['a'], [1])), struct_pack(n := id), struct_extract(addr, 'zip') FROM docs
        SELECT array_cosine_similarity(vec, [1, 1]::FLOAT[2]), array_distance(vec, vec), array_inner_product(vec, vec) FROM docs
        SELECT vec <-> [1, 1]::FLOAT[2], array_cosine_distance(vec, vec), array_negative_inner_product(vec, vec) FROM docs
        SELECT vec <=> [1, 0]::FLOAT[2] FROM docs ORDER BY vec <=> vec
        SELECT memory.main.orders.id, main.orders.total FROM memory.main.orders
        SELECT o.id, d.id FROM orders o ASOF LEFT JOIN docs d ON o.placed >= d.made
        SELECT o.id, c.name FROM orders o POSITIONAL JOIN customers c
        SELECT id FROM customers ANTI JOIN orders USING (id)
        FROM orders SELECT twice: total * 2, id, WHERE total > 8
        SELECT * RENAME (total AS amount) FROM orders
        SELECT * LIKE '%id' FROM orders
        SELECT COLUMNS(lambda c: c LIKE '%id'), coalesce(*COLUMNS(['id', 'total'])) FROM orders
        SELECT count(*) FROM orders USING SAMPLE 100 PERCENT (bernoulli)
        SELECT count(), count_if(id > 1), list(id ORDER BY id), first(ref ORDER BY id), max_by(id, total, 2) FROM orders
        SELECT sum(total) OVER (ORDER BY placed RANGE BETWEEN INTERVAL 7 DAYS PRECEDING AND CURRENT ROW) FROM orders
        SELECT last_value(ref IGNORE NULLS) OVER (ORDER BY id), quantile_disc(total, [0.5]) OVER () FROM orders
        SELECT ref, grouping(ref), sum(total) FROM orders GROUP BY GROUPING SETS ((ref), ())
        SELECT time_bucket(INTERVAL '1 hour', made), epoch_ms(made), last_day(made), dayname(made), made::DATE FROM docs
        SELECT regexp_extract(title, '(c)at', 1), title ~ 'B.*', title SIMILAR TO 'B.*', title ^@ 'B', title ~~* 'b%' FROM docs
        SELECT format('{} {}', id, title), concat_ws('-', id, title), 7 // 2, 2 ** 3, 2 ^ 3, TRY_CAST(title AS int) FROM docs
        SELECT try(ln(id)), if(id > 0, 1, 2), title COLLATE NOCASE = 'big cat', 1_000 FROM docs
        SELECT d FROM range(DATE '2024-01-01', DATE '2024-01-03', INTERVAL 1 DAY) t(d)
        SELECT * FROM orders UNPIVOT (amount FOR what IN (id, total))
        UNPIVOT (SELECT id, total FROM orders) ON id, total INTO NAME what VALUE amount
        SELECT "1" FROM (PIVOT orders ON customer_id IN (1, 2) USING sum(total) GROUP BY id)
        SELECT union_value(n := 1).n, union_tag(union_value(n := 1)), 'a'::ENUM('a', 'b')
    """),
    "postgres": lines("""
        SELECT doc -> 'a' ->> 'b', doc #> '{a,b}', doc #>> '{l,0}', doc['a']['b'], doc -> 'l' -> -1, (doc -> 'l' ->> 0)::int FROM docs
        SELECT doc @> '{"l": [1]}', doc <@ doc, doc ? 'a', doc ?| ARRAY['a'], doc ?& ARRAY['a'], doc - 'a', doc #- '{a,b}' FROM docs
        SELECT doc @? '$.l[*] ? (@ > 1)', doc @@ '$.a.b == 1', jsonb_path_query_first(doc, '$.l[0]'), doc ->> title FROM docs
        SELECT e ->> 'sku', e.value -> 'qty' FROM docs, jsonb_array_elements(items) e
        SELECT tag FROM docs CROSS JOIN LATERAL jsonb_array_elements_text(doc -> 'l') AS tag WHERE tag = '1'
        SELECT e.item, e.n FROM docs LEFT JOIN LATERAL jsonb_array_elements(items) WITH ORDINALITY e(item, n) ON true
        SELECT r.sku, r.qty FROM docs, jsonb_to_recordset(items) AS r(sku text, qty int)
        SELECT jsonb_object_keys(doc), jsonb_array_elements(items) ->> 'sku' FROM docs
        SELECT (jsonb_each(doc)).key, (jsonb_each_text(doc)).* FROM docs
        SELECT jsonb_object_agg(title, id), json_agg(o ORDER BY o.id)::text, jsonb_agg(to_jsonb(o)) FROM docs o2(id, title) JOIN orders o USING (id)
        SELECT json_extract_path_text(doc::json, 'a', 'b'), json_strip_nulls(doc::json)::text FROM docs
        SELECT tags[1], tags[1:2], tags[:1], tags[array_length(tags, 1)], (string_to_array(title, ' '))[2] FROM docs
        SELECT tags @> '{a}', tags && ARRAY['b'], 'a' = ANY(tags), tags || 'c'::text, cardinality(tags), array_position(tags, 'b') FROM docs
        SELECT ARRAY(SELECT id FROM orders ORDER BY id), ARRAY[]::int[], array_remove(tags, 'a'), title ILIKE ANY (ARRAY['b%']) FROM docs
        SELECT d.id, tag, count(tag.tag) FROM docs d, unnest(tags) tag GROUP BY d.id, tag
        SELECT to_jsonb(x) FROM docs, unnest(ARRAY[addr]) x
        SELECT a, b FROM unnest(ARRAY[1, 2], ARRAY['x', 'y']) t(a, b)
        SELECT a, b FROM ROWS FROM (generate_series(1, 2), unnest(ARRAY['x'])) t(a, b)
        SELECT (addr).city, (d.addr).zip, (addr).* FROM docs d
        SELECT vec <-> '(0, 1)', vec <=> '(0, 1)', vec <#> '(0, 1)' FROM docs ORDER BY vec <#> '(0, 1)' LIMIT 4
        SELECT 1 - (vec <=> '(0, 1)'), (vec <#> vec) * -1 FROM docs WHERE vec <=> '(0, 1)' < 5 AND vec <#> vec < 1
        SELECT ts_rank(to_tsvector('english', title), q) FROM docs, to_tsquery('cat') q WHERE to_tsvector(title) @@ q
        SELECT title % 'cat', 'cat' <% title, word_similarity('cat', title), levenshtein(title, 'cat'), soundex(title) FROM docs
        SELECT title ~* 'b', title !~ 'z', title !~* 'z', title SIMILAR TO 'B%', title ^@ 'B', title ~~ 'B%' FROM docs
        SELECT substring(title FROM '[a-z]+'), substring(title FROM 2 FOR 3), position('c' IN title), trim(BOTH 'B' FROM title) FROM docs
        SELECT overlay(title PLACING 'x' FROM 1), split_part(title, ' ', 1), format('%s!', title), regexp_replace(title, 'a', 'b', 'g') FROM docs
        SELECT (regexp_match(title, '(c)at'))[1], initcap(title), btrim(title), strpos(title, 'c'), encode(sha256(title::bytea), 'hex') FROM docs
        SELECT word FROM docs, regexp_split_to_table(title, ' ') word
        SELECT made AT TIME ZONE 'UTC', extract(epoch FROM made), made - interval '1' month, make_interval(days => id) FROM docs
        SELECT (made, made) OVERLAPS (made, made), tsrange(made, NULL) @> made, int4range(1, 2) -|- int4range(2, 3) FROM docs
        SELECT justify_days(interval '35 days'), id * interval '1 day', id BETWEEN SYMMETRIC 2 AND 0, localtimestamp > made FROM docs
        SELECT day::date FROM generate_series('2024-01-01'::date, '2024-01-03', '1 day') day
        SELECT mode() WITHIN GROUP (ORDER BY total), bool_or(id > 1), array_agg(DISTINCT id), corr(id, total), stddev(total) FROM orders
        SELECT sum(total) OVER (ORDER BY placed RANGE BETWEEN '7 days' PRECEDING AND CURRENT ROW EXCLUDE TIES) FROM orders
        SELECT ref, grouping(ref), count(*) FROM orders GROUP BY CUBE (ref, id)
        SELECT count(*) FROM ONLY orders TABLESAMPLE BERNOULLI (100) REPEATABLE (1)
        SELECT |/ 4, ||/ 8, @ -1, 2 ^ 3, 5 # 1, div(7, 2), width_bucket(5, 0, 10, 2), round(1.55::numeric(5, 2), 1)
        SELECT id IS NOT DISTINCT FROM 1, (id > 1) IS NOT TRUE, title COLLATE "C", ROW(id, 1) = ROW(1, 1) FROM docs
        SELECT '10.0.0.1'::inet << '10.0.0.0/8', '10.0.0.1'::inet <<= '10.0.0.0/8', point(1, 2) <-> point(0, 0)
        SELECT 'a=>1'::hstore -> 'a', akeys('a=>1'::hstore)
        WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n % 2 + 1 FROM up) CYCLE n SET seen USING trail SELECT n FROM up WHERE NOT seen
        WITH RECURSIVE up(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 3) SEARCH DEPTH FIRST BY n SET place SELECT n FROM up ORDER BY place
    """),
}  # fmt: skip

# No such database is at hand. Each must pass.
PARSED = {
    "postgres": lines("""
        SELECT id FROM docs ORDER BY vec <+> '[1,2]', vec <~> '1', vec <%> '1'
        SELECT l2_distance(vec, vec), cosine_distance(vec, vec), inner_product(vec, vec), vector_dims(vec) FROM docs
        SELECT avg(vec), binary_quantize(vec)::bit(2), vec::halfvec(2), subvector(vec, 1, 1), l2_normalize(vec) FROM docs
        SELECT json_value(doc, '$.a' RETURNING int), json_query(doc, '$.l'), json_exists(doc, '$.a'), title IS JSON FROM docs
        SELECT t.sku FROM docs, JSON_TABLE(items, '$[*]' COLUMNS (sku text PATH '$.sku')) t
        SELECT id FROM docs WHERE ST_DWithin(ST_MakePoint(1, 2)::geography, ST_SetSRID(ST_Point(1, 2), 4326), 5)
    """),
    "mysql": lines("""
        SELECT doc->'$.a', doc->>'$.l[0]', JSON_EXTRACT(doc, '$.a'), JSON_CONTAINS_PATH(doc, 'one', '$.a') FROM docs
        SELECT JSON_OVERLAPS(tags, '[1]'), 1 MEMBER OF (tags), JSON_ARRAYAGG(id), JSON_SEARCH(doc, 'one', 'x') FROM docs
        SELECT JSON_VALUE(doc, '$.a' RETURNING DECIMAL(4, 2)), JSON_KEYS(doc), JSON_OBJECT('a', id) FROM docs
        SELECT t.sku, n FROM docs, JSON_TABLE(items, '$[*]' COLUMNS (n FOR ORDINALITY, sku TEXT PATH '$.sku')) t
        SELECT GROUP_CONCAT(DISTINCT ref ORDER BY ref SEPARATOR ';') FROM orders GROUP BY id WITH ROLLUP
        SELECT DATE_FORMAT(made, '%Y-%m'), TIMESTAMPDIFF(DAY, made, NOW()), DATE_SUB(CURDATE(), INTERVAL 7 DAY) FROM docs
        SELECT id FROM docs WHERE MATCH (title) AGAINST ('cat' IN BOOLEAN MODE) AND title REGEXP 'a' AND id <=> 1
        SELECT FIND_IN_SET('a', title), SUBSTRING_INDEX(title, ' ', 1), id DIV 2, CONVERT(title USING utf8mb4), BINARY title FROM docs
        SELECT id FROM orders USE INDEX (PRIMARY) WHERE ref = _utf8mb4'x' LIMIT 1, 2
        SELECT CONVERT_TZ(made, 'UTC', 'CET'), STR_TO_DATE(title, '%d'), FROM_UNIXTIME(id), DAYNAME(made), UTC_TIMESTAMP() FROM docs
    """),
    "bigquery": lines("""
        SELECT (SELECT qty FROM UNNEST(items) WHERE sku = 'x') FROM docs
        SELECT i.sku, n FROM docs d, UNNEST(d.items) AS i WITH OFFSET AS n
        SELECT i.sku FROM docs d LEFT JOIN d.items i
        SELECT tag FROM docs CROSS JOIN UNNEST(tags) tag WHERE 'a' IN UNNEST(tags)
        SELECT tags[OFFSET(0)], tags[SAFE_ORDINAL(1)], items[0].sku, addr.city, d.addr.zip, addr.* FROM docs d
        SELECT ARRAY(SELECT AS STRUCT sku, qty FROM UNNEST(items)), STRUCT(id AS n), ARRAY<INT64>[1] FROM docs
        SELECT JSON_VALUE(doc, '$.a'), JSON_QUERY_ARRAY(doc, '$.l'), doc.a.b, INT64(doc.a), TO_JSON_STRING(d), LAX_STRING(doc) FROM docs d
        SELECT * EXCEPT (ref) FROM orders QUALIFY ROW_NUMBER() OVER (PARTITION BY customer_id ORDER BY id) = 1
        SELECT ARRAY_AGG(ref IGNORE NULLS ORDER BY id LIMIT 1)[OFFSET(0)], COUNTIF(id > 1), ANY_VALUE(ref HAVING MAX id) FROM orders
        SELECT APPROX_QUANTILES(total, 4), SAFE_DIVIDE(1, 2), SAFE_CAST(ref AS INT64), SAFE.PARSE_DATE('%Y', ref) FROM orders
        SELECT DATE_TRUNC(placed, WEEK(MONDAY)), DATE_DIFF(placed, placed, DAY), FORMAT_DATE('%Y', placed), TIMESTAMP_MICROS(id) FROM orders
        SELECT day FROM UNNEST(GENERATE_DATE_ARRAY('2024-01-01', '2024-02-01', INTERVAL 1 DAY)) day
        SELECT ML.DISTANCE(vec, vec, 'COSINE'), COSINE_DISTANCE(vec, vec), NET.HOST(title), REGEXP_CONTAINS(title, r'a') FROM docs
        SELECT ST_DISTANCE(ST_GEOGPOINT(1, 2), ST_GEOGPOINT(3, 4)), FARM_FINGERPRINT(title) FROM docs
        SELECT * FROM orders FOR SYSTEM_TIME AS OF TIMESTAMP_SUB(CURRENT_TIMESTAMP(), INTERVAL 1 HOUR)
        SELECT * FROM (SELECT ref, total FROM orders) PIVOT (SUM(total) FOR ref IN ('a' AS a, 'b'))
    """),
    "snowflake": lines("""
        SELECT doc:a.b::int, doc:l[0], doc['a'], GET_PATH(doc, 'a.b'), d.doc:"A b"::string FROM docs d
        SELECT f.value:sku::string, f.index FROM docs, LATERAL FLATTEN(input => items, outer => TRUE) f
        SELECT value FROM TABLE(FLATTEN(PARSE_JSON('[1]')))
        SELECT s.value FROM docs, LATERAL SPLIT_TO_TABLE(title, ' ') s
        SELECT SEQ4() FROM TABLE(GENERATOR(ROWCOUNT => 3))
        SELECT OBJECT_CONSTRUCT('a', id), ARRAY_SIZE(tags), IFF(id > 1, 1, 0), ZEROIFNULL(id), DIV0(1, id), TRY_TO_NUMBER(title) FROM docs
        SELECT DATEADD(day, 1, made), DATEDIFF('day', made, made), TO_CHAR(made, 'YYYY'), TO_VARIANT(id), AS_INTEGER(doc) FROM docs
        SELECT LISTAGG(ref, ',') WITHIN GROUP (ORDER BY id), RATIO_TO_REPORT(total) OVER () FROM orders
        SELECT VECTOR_COSINE_SIMILARITY(vec, [1, 2]::VECTOR(FLOAT, 2)), FILTER(tags, x -> x = 'a') FROM docs
        SELECT TOP 3 * EXCLUDE ref FROM orders AT (OFFSET => -60) SAMPLE (10) WHERE ref ILIKE ANY ('a%', 'b%')
        SELECT id, LEVEL FROM orders START WITH id = 1 CONNECT BY customer_id = PRIOR id
        SELECT * FROM orders PIVOT (SUM(total) FOR ref IN (ANY ORDER BY ref))
    """),
    "tsql": lines("""
        SELECT TOP 3 [id], ISNULL(ref, ''), CONVERT(varchar(10), placed, 120), IIF(id > 1, 1, 0), LEN(ref) FROM orders
        SELECT DATEADD(day, 1, GETDATE()), DATEPART(year, placed), DATENAME(month, placed), EOMONTH(placed), FORMAT(placed, 'yyyy') FROM orders
        SELECT s.value FROM docs CROSS APPLY STRING_SPLIT(title, ' ') s
        SELECT j.[key], j.value FROM docs CROSS APPLY OPENJSON(doc) j
        SELECT j.sku FROM docs CROSS APPLY OPENJSON(items) WITH (sku varchar(9) '$.sku') j
        SELECT JSON_VALUE(doc, '$.a.b'), JSON_QUERY(doc, '$.l'), ISJSON(doc) FROM docs
        SELECT x.total FROM customers c OUTER APPLY (SELECT TOP 1 total FROM orders WHERE customer_id = c.id ORDER BY id) x
        SELECT n = COUNT_BIG(*), STRING_AGG(ref, ',') WITHIN GROUP (ORDER BY id) FROM dbo.orders WITH (NOLOCK)
        SELECT id FROM orders ORDER BY id OFFSET 1 ROWS FETCH NEXT 2 ROWS ONLY
        SELECT id FROM orders FOR JSON PATH
    """),
    "clickhouse": lines("""
        SELECT toStartOfMonth(made), toYYYYMM(made), toDate(made), uniqExact(id), countIf(id > 1), quantile(0.9)(id) FROM docs GROUP BY ALL
        SELECT tag, arrayMap(x -> x || 'a', tags), has(tags, 'a'), tags[1] FROM docs ARRAY JOIN tags AS tag
        SELECT JSONExtractString(doc, 'a'), JSONExtractInt(doc, 'a'), toString(id), toUInt32(id), cosineDistance(vec, vec), arrayJoin(tags) FROM docs
        SELECT id, multiIf(id > 1, 1, 0), argMax(ref, id) FROM orders FINAL PREWHERE id > 0 GROUP BY id LIMIT 1 BY id
        SELECT number FROM numbers(3)
    """),
    "databricks": lines("""
        SELECT tag FROM docs LATERAL VIEW explode(tags) t AS tag
        SELECT n, tag FROM docs LATERAL VIEW OUTER posexplode(tags) t AS n, tag
        SELECT doc:a.b, get_json_object(doc, '$.a'), transform(items, x -> x.qty), size(tags), named_struct('a', id), from_json(title, 'a INT') FROM docs
        SELECT collect_list(id), percentile_approx(total, 0.5), date_format(max(placed), 'yyyy') FROM orders
    """),
    "trino": lines("""
        SELECT tag, n FROM docs CROSS JOIN UNNEST(tags) WITH ORDINALITY t(tag, n)
        SELECT json_extract_scalar(doc, '$.a'), element_at(tags, 1), transform(tags, x -> upper(x)), addr.city, try(1 / id), json_format(doc) FROM docs
        SELECT approx_percentile(total, 0.5), date_add('day', 1, max(placed)), map_agg(id, ref), format_datetime(now(), 'y') FROM orders
    """),
    "oracle": lines("""
        SELECT NVL(ref, '-'), DECODE(id, 1, 'a'), TRUNC(placed, 'MM'), ADD_MONTHS(SYSDATE, 1) FROM orders WHERE ROWNUM < 3
        SELECT SYSDATE FROM dual
        SELECT MAX(ref) KEEP (DENSE_RANK FIRST ORDER BY id), LISTAGG(ref, ',') WITHIN GROUP (ORDER BY id) FROM orders
        SELECT o.id FROM orders o, customers c WHERE o.customer_id = c.id(+)
    """),
    "redshift": lines("""
        SELECT DATEADD(day, 1, GETDATE()), JSON_EXTRACT_PATH_TEXT(title, 'a'), NVL(title, ''), doc.a.b FROM docs
        SELECT APPROXIMATE COUNT(DISTINCT id), LISTAGG(ref, ',') WITHIN GROUP (ORDER BY id) FROM orders
    """),
}  # fmt: skip
