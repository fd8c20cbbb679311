"""safe_sql(): the envelope, its limits, its refusals and its rewrites."""

import json
import random
import sqlite3
import statistics

import pytest
from support import connect, one, questions, safe_rows, safe_sql


def test_the_envelope(shared_db):
    assert safe_sql(shared_db, "SELECT id, name FROM projects WHERE id = :id", {"id": 1}) == {
        "columns": ["id", "name"],
        "rows": [[1, "default"]],
        "row_count": 1,
        "row_count_is_partial": False,
        "applied": {
            "row_limit": 500,
            "dialect": "sqlite",
            "rewrites": ["limit_injection"],
            "executed": "SELECT projects.id, projects.name FROM projects WHERE projects.id = :id LIMIT 501",
        },
        "backend_validated": True,
        "notes": [],
    }
    assert "executed" not in safe_sql(shared_db, "SELECT 1 LIMIT 1")["applied"]


def test_cells_and_parameters_stay_exact(shared_db):
    given = {"big": 1700000000123456789, "real": 1.0, "text": 'a\0b"é\U0001f600', "list": [1, 2], "yes": True}
    rows = safe_rows(shared_db, "SELECT :big, :real, :text, :list, :yes, 0.1 + 0.2", given)
    assert repr(rows) == repr([[given["big"], 1.0, given["text"], "[1, 2]", 1, 0.1 + 0.2]])
    reply = safe_sql(shared_db, "SELECT x'41ff', 9e999")
    assert reply["rows"] == [["A\ufffd", None]] and len(reply["notes"]) == 3


@pytest.mark.parametrize(
    ("options", "count", "partial", "note"),
    [
        ({}, 500, True, "raise row_limit"),
        ({"row_limit": 567}, 567, False, None),
        ({"row_limit": 566}, 566, True, "OFFSET 566"),
        ({"row_limit": -3}, 1, True, "clamped"),
        ({"row_limit": 10**9}, 567, False, "clamped"),
        ({"policy": {"limits": {"rows": 7}}}, 7, True, "GROUP BY"),
    ],
)
def test_row_limits(shared_db, options, count, partial, note):
    reply = safe_sql(shared_db, "SELECT id FROM spans", **options)
    assert (reply["row_count"], len(reply["rows"]), reply["row_count_is_partial"]) == (count, count, partial)
    assert note in " ".join(reply["notes"]) if note else not reply["notes"]


def test_byte_limits(shared_db):
    assert safe_sql(shared_db, "SELECT hex(zeroblob(140000))")["error"]["code"] == "result_value_too_large"
    text = one(shared_db, "SELECT safe_sql('SELECT hex(zeroblob(100000)) FROM spans')")
    reply = json.loads(text)
    assert len(text) <= 4 << 20 and reply["row_count"] == 20 and reply["row_count_is_partial"]


def test_validate_only_does_not_run(shared_db):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    reply = safe_sql(shared_db, endless, validate_only=True)
    assert reply["columns"] == reply["rows"] == [] and "not run" in reply["notes"][0]
    assert "error" in safe_sql(shared_db, "SELECT sum(count(*)) FROM spans", validate_only=True)


# The statement, the code, the text that the offset points at, and part of the hint.
REFUSALS = [
    ("SELECT nmae FROM spans", "column_not_allowed", "nmae", "did you mean name?"),
    ("SELECT duration FROM spans", "column_not_allowed", "duration", "latency_ms"),
    ('SELECT 1 FROM spans WHERE name = "plan it"', "column_not_allowed", '"plan', "single quotes"),
    ("SELECT id FROM spans s, traces t", "column_not_allowed", "id", "s.id or t.id"),
    ("SELECT * FROM span", "relation_not_allowed", "span", "did you mean spans?"),
    ("SELECT * FROM public.spans", "relation_not_allowed", "public", "leave out"),
    ("SELECT lenght(name) FROM spans", "function_not_allowed", "lenght", "length()"),
    ("SELECT date_trunc('hour', start_time) FROM spans", "function_not_allowed", "date_", "strftime"),
    (
        "SELECT percentile_cont(0.9) WITHIN GROUP (ORDER BY id) FROM spans",
        "parse_error",
        "(ORDER",
        "percentile(x",
    ),
    ("SELECT percentile_cont(id, 0.9) FROM spans", "function_not_allowed", "percentile", "percentile(x"),
    ("SELECT 1 FROM spans WHERE name = %(name)s", "parse_error", "%(", ":name"),
    ("SELECT ?", "unsupported_syntax", "?", ":name"),
    ("SELECT :missing", "invalid_argument", ":missing", "params"),
    ("SELECT 1 FROM spans WHERE name ILIKE 'a'", "parse_error", "ILIKE", "LIKE"),
    ("SELECT id::text FROM spans", "parse_error", "::", "CAST"),
    ("SELECT start_time + INTERVAL '1 day' FROM spans", "column_not_allowed", "INTERVAL", "'+1 day'"),
    ("SELECT 1 FROM spans WHERE end_time > start_time - INTERVAL '1 day'", "parse_error", "'1", "datetime("),
    ("SELECT 1 FROM spans WHERE start_time > DATE '2026-03-11'", "parse_error", "'2026", "string alone"),
    ("SELECT TIMESTAMP '2026-03-11 10:00'", "column_not_allowed", "TIMESTAMP", "plain string"),
    ("SELECT id FROM spans FETCH FIRST 3 ROWS ONLY", "parse_error", "FIRST", "LIMIT"),
    ("SELECT id FROM spans LIMIT ALL", "parse_error", "ALL", "LIMIT -1"),
    ("SELECT id FROM spans OFFSET 3", "parse_error", "3", "LIMIT -1 OFFSET"),
    ("(SELECT 1) UNION (SELECT 2)", "parse_error", "(", "without parentheses"),
    ("SELECT * FROM (SELECT 1, 2) AS t(a, b)", "parse_error", "(a", "WITH t(a, b)"),
    ("SELECT 1 FROM spans s, LATERAL json_each(s.events)", "parse_error", "(s.", "leave LATERAL out"),
    ("SELECT substring(name FROM 1 FOR 2) FROM spans", "parse_error", "FROM 1", "substr(x, start"),
    ("SELECT extract(hour FROM start_time) FROM spans", "parse_error", "FROM start", "strftime"),
    ("SELECT id, FROM spans", "parse_error", "FROM", "comma"),
    ("SELECT nvl(parent_id, '') FROM spans", "function_not_allowed", "nvl", "coalesce"),
    ("SELECT 1 FROM spans WHERE start_time > 'yesterday'", "unsupported_syntax", "'yes", "datetime('now'"),
    ("SELECT start_time + 3600 FROM spans", "unsupported_syntax", "start_time", "'+1 hour'"),
    ("SELECT 1; SELECT 2", "multi_statement", "SELECT 2", "one SELECT"),
    ("DELETE FROM spans", "unsupported_syntax", "DELETE", "read-only"),
    ("WITH w AS (SELECT 0) DELETE FROM spans", "unsupported_syntax", "DELETE", "read-only"),
    ("WITH w AS (DELETE FROM spans) SELECT 1", "not_read_only", "DELETE", "read-only"),
    ("PRAGMA user_version(5)", "unsupported_syntax", "PRAGMA", "safe_sql_schema"),
]


@pytest.mark.parametrize(("sql", "code", "place", "hint"), REFUSALS)
def test_a_refusal_says_where_and_what_to_write(shared_db, sql, code, place, hint):
    error = safe_sql(shared_db, sql)["error"]
    assert error["code"] == code and sql[error["offset"] :].startswith(place) and hint in error["hint"], error


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT string_agg(name, ',') FROM projects",
        "SELECT json_pretty('[1]')",
        "SELECT datetime('now', 'subsec')",
        "SELECT strftime('%F', 'now')",
        "SELECT json_group_array(id ORDER BY name) FROM projects",
    ],
)
def test_newer_sqlite_is_answered_or_respelled(shared_db, sql):
    reply = safe_sql(shared_db, sql)
    assert reply["error"]["hint"] if "error" in reply else reply["rows"][0][0] is not None


def test_a_hidden_table_looks_like_a_missing_one(shared_db):
    hidden, missing = (
        json.dumps(safe_sql(shared_db, f"SELECT 1 FROM {name}")) for name in ("users", "uzerz")
    )
    assert hidden == missing.replace("uzerz", "users")


@pytest.mark.parametrize(
    ("params", "options"),
    [("[1]", None), ("{", None), (None, '{"rows": 1}'), (None, '{"row_limit": "5"}'), (None, "5")]
    + [
        (None, json.dumps({"policy": bad}))
        for bad in ({"table": {}}, {"limits": {"rows": 0}}, {"tables": []})
    ]
    + [(None, '{"policy": {"tables": {"spans": {"hide": ["evnts"]}}}}')],
)
def test_bad_arguments(shared_db, params, options):
    reply = json.loads(one(shared_db, "SELECT safe_sql('SELECT 1', ?, ?)", params, options))
    assert reply["error"]["code"] == "invalid_argument"


@pytest.mark.parametrize(
    ("sql", "note"),
    [
        ("SELECT sum(cumulative_llm_token_count_prompt) FROM spans", "descendant"),
        ("SELECT sum(n) FROM (SELECT cumulative_error_count n FROM spans)", "descendant"),
        ("SELECT sum(cumulative_error_count) FROM spans WHERE parent_id IS NULL", None),
        ("SELECT sum(latency_ms) FROM spans s JOIN span_annotations a ON a.span_rowid = s.id", "repeats"),
        ("SELECT sum(a.score) FROM spans s JOIN span_annotations a ON a.span_rowid = s.id", None),
        ("SELECT count(*) FROM spans WHERE start_time > '2026-03-11'", "midnight"),
        ("SELECT count(*) FROM spans WHERE start_time > '2026-03-11 10:00'", "UTC"),
        ("SELECT count(*) FROM spans WHERE start_time > 1773234420", "1970"),
    ],
)
def test_notes(shared_db, sql, note):
    notes = safe_sql(shared_db, sql)["notes"]
    assert note in notes[0] if note else notes == []


@pytest.fixture
def timed(db):
    db.execute("DELETE FROM experiment_runs")
    times = [
        ("2026-03-11 10:00:00.000000", "2026-03-11 10:00:01.234567"),
        ("2026-03-12 00:00:00.500000",) * 2,
    ]
    db.executemany(
        "INSERT INTO experiment_runs (experiment_id, dataset_example_id, repetition_number,"
        " output, start_time,"
        " end_time) VALUES (1, 1, ?, '{}', ?, ?)",
        [(i + 1, *pair) for i, pair in enumerate(times)],
    )
    db.execute("UPDATE datasets SET created_at = '2026-03-11 10:00:00'")
    return db


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("max(latency_ms)", 1234.567),
        ("max(end_time) - min(start_time)", 50400.5),
        ("max(start_time) > '2026-03-12T00:00:00Z'", 1),
        ("min(start_time) = '2026-03-11T11:00+01:00'", 1),
        ("sum(coalesce(end_time, start_time) < '2026-03-11T10:00:02Z')", 1),
        ("sum(start_time - '2026-03-11T09:59:00Z' = 60)", 1),
        ("sum(CASE start_time WHEN '2026-03-11T10:00:00Z' THEN 1 END)", 1),
        ("sum(start_time IS '20260311T100000Z')", 1),
        ("sum(start_time IN (SELECT '2026-03-11T10:00:00Z'))", 1),
        ("sum(start_time = date('2026-03-12'))", 1),
        ("sum(start_time > date('2026-03-11'))", 1),
        ("sum(start_time <= date('2026-03-12'))", 2),
        ("sum(start_time > datetime('2026-03-12'))", 0),
        ("sum(start_time >= unixepoch('2026-03-12') - 60)", 1),
        ("sum(start_time >= strftime('%Y-%m-%dT%H:%M:%SZ', '2026-03-11 09:00'))", 2),
        ("sum(start_time = (SELECT created_at FROM datasets))", 1),
        ("(SELECT created_at = '2026-03-11T10:00:00.000Z' FROM datasets)", 1),
        ("(SELECT created_at > '2026-03-11T10:00:00Z' FROM datasets)", 0),
        ("(SELECT (created_at, 1) >= ('2026-03-11T10:00:00Z', 1) FROM datasets)", 1),
    ],
)
def test_timestamps_are_instants(timed, expression, expected):
    assert safe_rows(timed, f"SELECT DISTINCT {expression} FROM experiment_runs") == [[expected]]


@pytest.mark.parametrize(
    ("where", "index"),
    [
        ("attributes ->> '$.session.id' = 'x'", "session"),
        ("json_extract(attributes, '$.user.id') = 'x'", "user"),
        ("graphql_node_id IN ('U3Bhbjo0Mg==', 'x')", "PRIMARY KEY"),
        ("start_time > datetime('now', '-1 day')", "start"),
    ],
)
def test_rewrites_reach_an_index(shared_db, where, index):
    executed = safe_sql(shared_db, f"SELECT name FROM spans WHERE {where}")["applied"]["executed"]
    plan = shared_db.execute(f"EXPLAIN QUERY PLAN {executed}").fetchall()[0][3]
    assert "SEARCH" in plan and index in plan


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM (SELECT 1 a, 2 b) FULL JOIN (SELECT 3 a, 4 c) USING (a) ORDER BY a",
        "SELECT a, x.a, y.a FROM (SELECT 1 a) x RIGHT JOIN (SELECT 2 a) y USING (a)",
        "SELECT * FROM (SELECT 1 a, 2 a, 1 + 1)",
        "SELECT t.column2 FROM (VALUES (1, 'x'), (2, 'y')) t WHERE (column1, 1) IN (VALUES (2, 1))",
        "SELECT j.name FROM (projects p JOIN traces t ON t.id = p.id) AS j ORDER BY 1",
        "SELECT 5 AS a, name FROM projects GROUP BY a, 2 ORDER BY -a, name DESC",
        "SELECT name AS `a b` FROM projects WHERE `a b` > 'e' ORDER BY 1 COLLATE NOCASE",
        "SELECT id + 1 FROM projects UNION SELECT 9 ORDER BY id + 1 DESC",
        "SELECT count(*) n FROM spans GROUP BY span_kind HAVING (SELECT n > 50) ORDER BY 1",
        "SELECT - -1, -(-9223372036854775807), 1 - -1, NOT NOT 2, 1 + NOT 0, 2 BETWEEN 1 AND 3 = 1, 0x10",
        "SELECT 1 IS NOT (NOT 1), (1 IS NULL) IS FALSE, 2 NOT NULL, 3 ISNULL, 'a' || 1 + 2, ~1 & 3",
        "SELECT key, filter, window, over FROM (SELECT 1 key, 2 filter, 3 AS window, 4 over)",
        "SELECT 'a%' LIKE 'a%%' ESCAPE '%', 'a_' LIKE 'aé_' ESCAPE 'é', 'a\\' LIKE 'a\\' ESCAPE '!'",
        "SELECT instr('héllo', 'l'), instr(x'0001', x'01'), instr('a', ''), instr(NULL, 'a'), instr(12, 2)",
        "SELECT printf('%*d|%.*s', 4, 7, 2, 'abc'), replace(name, name, 'x'), trim(name, name) FROM projects",
        "SELECT json_group_array(json_object('a', json('[1]'))), json_patch('{}', '{\"a\":' || 1 || '}')",
        "SELECT json_array(attributes ->> '$.user.id', json_extract(attributes, '$.user'))"
        " FROM spans LIMIT 40",
        "SELECT id, id AS k FROM projects UNION SELECT 9, -id FROM projects ORDER BY k",
    ],
)
def test_the_rebuilt_statement_means_the_same(shared_db, sql):
    assert safe_rows(shared_db, sql) == [list(row) for row in shared_db.execute(sql)]


def test_long_patterns_match_as_sqlite_does(shared_db):
    """Past 200 bytes a pattern is matched in steps, so that the deadline can stop it."""
    rng = random.Random(1)
    for _ in range(300):
        operator, wildcard, parts = rng.choice(
            [
                ("LIKE", "%", ["a", "B", "é", "_", "%"]),
                ("GLOB", "*", ["a", "b", "?", "*", "[*a]", "[^b]", "[]é]"]),
            ]
        )
        pattern = "".join(rng.choices(parts, k=rng.randrange(6))) + wildcard * 201
        pattern += "".join(rng.choices(parts, k=rng.randrange(3)))
        given = {"text": "".join(rng.choices("abé*", k=rng.randrange(9))), "pattern": pattern}
        sql = f"SELECT :text {operator} :pattern"
        assert safe_rows(shared_db, sql, given) == [list(shared_db.execute(sql, given).fetchone())], given


def test_percentiles_agree_with_python(shared_db):
    rng = random.Random(2)
    for count in (2, 3, 50, 5000, 9000):
        values = [rng.choice([rng.randrange(5), rng.random() * 100]) for _ in range(count)]
        percent = rng.randrange(1, 100)
        sql = "SELECT percentile(value, :p), median(value) FROM json_each(:v)"
        expected = [
            statistics.quantiles(values, n=100, method="inclusive")[percent - 1],
            statistics.median(values),
        ]
        assert safe_rows(shared_db, sql, {"v": values, "p": percent})[0] == pytest.approx(expected)
    moving = "SELECT median(value) OVER (ROWS 2 PRECEDING) FROM json_each('[5, null, 1, 9, 3]')"
    assert safe_rows(shared_db, moving) == [[5.0], [5.0], [3.0], [5.0], [3.0]]
    for call in ("percentile(id, 101)", "percentile(id, id)", "median(name)", "median(9e999)"):
        assert safe_sql(shared_db, f"SELECT {call} FROM spans")["error"]["code"] == "execution_error"


@pytest.fixture
def shop():
    db = connect()
    db.executescript(
        """CREATE TABLE orders (id INTEGER PRIMARY KEY, state TEXT, card TEXT, created_at TEXT);
        INSERT INTO orders VALUES (1, 'paid', 'CANARY', '2026-01-01T10:00:00Z');
        CREATE TABLE staff (name TEXT, password TEXT); INSERT INTO staff VALUES ('ana', 'CANARY');
        CREATE VIEW names AS SELECT name FROM staff; CREATE VIEW cards AS SELECT card FROM orders;
        CREATE VIRTUAL TABLE notes USING fts5(body); INSERT INTO notes VALUES ('late parcel');"""
    )
    return db


SHOP = {"tables": {"orders": {"hide": ["card"]}, "names": {}, "cards": {}, "notes": {}}}


def test_a_policy_for_any_database(shop):
    assert "policy" in safe_sql(shop, "SELECT * FROM orders")["error"]["hint"]
    for sql, rows in [
        (
            "SELECT * FROM orders WHERE created_at = '2026-01-01T10:00:00Z'",
            [[1, "paid", "2026-01-01T10:00:00Z"]],
        ),
        ("SELECT name, (SELECT count(*) FROM names) FROM names", [["ana", 1]]),
        ("SELECT card FROM cards", [[None]]),
        ("SELECT highlight(notes, 0, '[', ']') FROM notes WHERE notes MATCH 'late'", [["[late] parcel"]]),
        ("SELECT count(*) FROM (SELECT 'CANARY' card, 1 id) NATURAL JOIN orders", [[1]]),
    ]:
        assert safe_rows(shop, sql, policy=SHOP) == rows
    for sql in [
        "SELECT card FROM orders",
        "SELECT id FROM orders ORDER BY orders.CARD",
        "SELECT 1 FROM (SELECT 'x' card) JOIN orders USING (card)",
        "WITH names AS (SELECT password FROM staff) SELECT * FROM names",
        "SELECT * FROM notes_content",
    ]:
        reply = safe_sql(shop, sql, policy=SHOP)
        assert reply["error"]["code"].endswith("not_allowed") and "CANARY" not in json.dumps(reply)


def test_hiding_a_column_hides_what_is_made_of_it(shared_db):
    policy = {"tables": {"spans": {"hide": ["id", "end_time"]}}}
    for name in ("rowid", "graphql_node_id", "latency_ms"):
        assert (
            safe_sql(shared_db, f"SELECT {name} FROM spans", policy=policy)["error"]["code"]
            == "column_not_allowed"
        )
    assert "latency_ms" not in safe_sql(shared_db, "SELECT * FROM spans LIMIT 1", policy=policy)["columns"]


def schema(db, **options):
    return one(db, "SELECT safe_sql_schema(?)", json.dumps(options))


def test_the_brief_schema_is_enough_for_the_demo(shared_db):
    brief = schema(shared_db)
    assert len(brief.encode()) < 2600
    needed = "span_annotations trace_annotations span_rowid trace_rowid project_rowid span_kind latency_ms"
    for word in [
        *needed.split(),
        "start_time",
        "metadata",
        "label",
        "score",
        "percentile(",
        "unixepoch(",
        "->>",
    ]:
        assert word in brief and any(word in sql for _, sql in questions())


@pytest.mark.parametrize("detail", ["brief", "detailed", "full"])
def test_the_schema_is_valid_sql_and_shows_nothing_hidden(shared_db, detail):
    text = schema(shared_db, detail=detail)
    sqlite3.connect(":memory:").executescript(text)
    assert "api_keys" not in text and "users" not in text
    assert ("CREATE TABLE spans" in text) == (detail != "brief") and ("CREATE INDEX" in text) == (
        detail == "full"
    )
    hiding = {"tables": {"spans": {"hide": ["attributes"], "description": "one\nDROP TABLE x;"}}}
    text = schema(shared_db, detail=detail, policy=hiding)
    sqlite3.connect(":memory:").executescript(text)
    assert "attributes" not in text


def test_schema_filters(shared_db, shop):
    def tables(**options):
        return [table["name"] for table in json.loads(schema(shared_db, format="json", **options))["tables"]]

    assert tables(tables=["SPANS", "users"]) == ["spans"]
    assert tables(search="COST_PER") == ["span_cost_details"]
    assert tables(area="datasets", search="version") == ["dataset_versions", "dataset_example_revisions"]
    assert "No readable table" in schema(shared_db, area="datasets", tables=["spans"])
    assert json.loads(schema(shared_db, detail="all"))["error"]["code"] == "invalid_argument"
    assert "'trip planner'" in schema(shared_db, overview=True) and "~567 rows" in schema(
        shared_db, overview=True
    )
    described = {"orders": {"description": "One order", "columns": {"state": {"examples": ["paid"]}}}}
    assert "-- orders (One order): id, state, card" in schema(shop, policy={"tables": described})
    assert '["paid"]' in schema(shop, detail="detailed", policy={"tables": described})


def test_the_schema_text_marks_a_key_of_one_column_whatever_its_type():
    db = connect()
    db.executescript("CREATE TABLE one(sku TEXT PRIMARY KEY); CREATE TABLE two(a, b, PRIMARY KEY (a, b))")
    options = {"tables": ["one", "two"], "detail": "full", "policy": {"tables": {"one": {}, "two": {}}}}
    shown = one(db, "SELECT safe_sql_schema(?)", json.dumps(options))
    assert "sku TEXT PRIMARY KEY" in shown and shown.count("PRIMARY KEY") == 1


@pytest.mark.parametrize("table", ["spans", "traces"])
def test_latency_compares_as_a_real_column(shared_db, table):
    sql = f"SELECT count(*) FROM {table} WHERE latency_ms > :p"
    assert safe_rows(shared_db, sql, {"p": "100"}) == safe_rows(shared_db, sql, {"p": 100}) != [[0]]
