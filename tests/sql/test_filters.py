"""The filter calls, beyond the conformance cases."""

import json
import random
import sqlite3

import pytest
import random_data
from random_queries import random_filter
from support import column, connect, create_tables, one, safe_rows, safe_sql

TABLES = {"span": "spans", "trace": "traces", "session": "project_sessions"}


def check(db, expr, grain="span"):
    return json.loads(one(db, "SELECT span_filter_check(?, ?)", expr, grain))


def statements_run(db, sql, *parameters):
    seen = []
    db.set_trace_callback(seen.append)
    rows = db.execute(sql, parameters).fetchall()
    db.set_trace_callback(None)
    return rows, [text.removeprefix("-- ") for text in seen[1:] if "WITH d(n)" not in text]


@pytest.mark.parametrize("seed", range(3))
def test_every_form_agrees(seed):
    rng = random.Random(seed)
    db = connect()
    create_tables(db)
    random_data.fill(db, rng, 200, 25)
    sizes = set()
    for _ in range(120):
        grain = rng.choice(list(TABLES))
        expr = random_filter(rng, grain)
        ids = column(db, f"SELECT id FROM {grain}_filter(?) ORDER BY id", expr)
        assert (
            column(db, f"SELECT id FROM {TABLES[grain]} WHERE {grain}_filter(?, id) ORDER BY id", expr) == ids
        )
        assert sorted(column(db, one(db, "SELECT span_filter_sql(?, ?)", expr, grain))) == ids, expr
        joined = (
            f"SELECT f.id FROM {TABLES[grain]} r CROSS JOIN {grain}_filter(?) f ON f.id = r.id ORDER BY 1"
        )
        assert column(db, joined, expr) == ids, expr
        sizes.add(len(ids))
    assert len(sizes) > 20


@pytest.mark.parametrize(
    ("expr", "place", "cure"),
    [
        ("name = 'x'", "= 'x'", "=="),
        ("name == 'x' AND latency_ms > 1", "AND", "lower case"),
        ("name.startswith('x')", "startswith", "'part' in name"),
        ("latency_ms > 10ms", "10ms", "no unit"),
        ("name == “x”", "“x”", "straight quotes"),
        ("start_time > '2026-03-11'", "'2026", "Z'"),
        ("annotations['a'].value > 1", "annotations", ".score"),
        ("metadata['lang'] == 'fr' and x", "x", "compare it"),
        ("metadata['files'] != []", "[]", "is not None"),
        ("trace: num_span > 1", "num_span", "num_spans?"),
        ("trace: any(s.latency > 1 for s in spans)", "s.latency", "latency_ms?"),
        ("session: len(traces) > 1", "len", "len([s for"),
    ],
)
def test_an_error_shows_the_place_and_the_cure(expr, place, cure):
    grain, _, expr = expr.rpartition(": ")
    db = connect()
    create_tables(db)
    error = check(db, expr, grain or "span")["error"]
    assert expr.encode()[error["offset"] :].decode().startswith(place) and cure in error["hint"]
    with pytest.raises(sqlite3.OperationalError) as raised:
        db.execute(f"SELECT id FROM {grain or 'span'}_filter(?)", (expr,))
    _, line, caret, hint = str(raised.value).split("\n")
    assert line[caret.index("^") :].startswith(place) and cure in hint
    scalar = f"SELECT 1 FROM spans WHERE {grain or 'span'}_filter(:e, id)"
    assert "^" in safe_sql(db, scalar, {"e": expr})["error"]["message"]


@pytest.mark.parametrize("indexed", [False, True])
@pytest.mark.parametrize(
    ("expr", "warning"),
    [
        ("llm.modelname == 'x'", "llm.model_name?"),
        ("metadata['teir'] == 'x' or name == 'route'", "metadata['tier']?"),
        ("latency > 5", "latency_ms?"),
        ("span_kind == LLM_CALL", "quotes"),
        ("annotations['acuracy'].score > 0", "'accuracy'?"),
        ("attributes['llm.model_name'] == 'x' and model == 'y' and annotations['tone']", None),
    ],
)
def test_a_mistyped_name_is_pointed_out(db, expr, warning, indexed):
    if indexed:
        one(db, "SELECT spans_index()")
    warnings = check(db, expr)["warnings"]
    assert warning in warnings[0] if warning else warnings == []
    assert safe_sql(db, "SELECT count(*) FROM span_filter(:e)", {"e": expr})["notes"] == warnings


@pytest.mark.parametrize(
    "expr",
    ["(" * 201 + "a" + ")" * 201, "not " * 900 + "a", "a" + " + 1" * 900, "a == 1 or " * 99_999 + "b"],
    ids=range(4),
)
def test_input_past_the_limits(shared_db, expr):
    message = check(shared_db, expr + " == 1")["error"]["message"]
    assert "deep" in message or "longer" in message


def test_input_within_the_limits(shared_db):
    nested = "latency_ms > 0"
    for i in range(30):
        nested = f"name != 'n{i}' and (name == 'n{i}' or ({nested}))"
    positive = one(shared_db, "SELECT count(*) FROM span_filter('latency_ms > 0')")
    for expr in ("not " * 300 + "latency_ms > 0", "name == 'n' or " * 3000 + "latency_ms > 0", nested):
        assert one(shared_db, "SELECT count(*) FROM span_filter(?)", expr) == positive


@pytest.fixture
def small():
    db = connect()
    create_tables(db)
    event = {"name": "exception", "attributes": {"exception.type": "Timeout", "exception.message": "slow"}}
    documents = [{"document": {"id": "d1", "score": 0.5, "content": "a"}}, {"document": {"id": "d2"}}]
    rows = [
        (None, "AGENT", {"user": {"id": "ana"}, "input": {"value": "hi"}, "output": {"value": "bye"}}, []),
        ("s1", "LLM", {"llm": {"model_name": "big"}, "retrieval": {"documents": documents}}, []),
        ("s1", "TOOL", {"tool": {"name": "search"}, "model": "own", "user.id": "bo"}, [{"name": "x"}, event]),
        ("s1", "TOOL", {"exception": {"type": "Attribute"}, "session": {"id": "other"}}, []),
    ]
    times = "'2026-03-11 10:00:0{}.000000', '2026-03-11 10:00:0{}.234567'"
    db.executescript(
        f"""INSERT INTO projects (name) VALUES ('default'), ('empty');
        INSERT INTO project_sessions VALUES (1, 'chat', 1, {times.format(0, 9)});
        INSERT INTO traces VALUES (1, 1, 't1', {times.format(0, 9)}, 1);
        INSERT INTO span_costs (span_rowid, trace_rowid, total_cost) VALUES (2, 1, 0.25);"""
    )
    for i, (parent, kind, attributes, events) in enumerate(rows, 1):
        db.execute(
            f"INSERT INTO spans VALUES (?, 1, ?, ?, 'n', ?, {times.format(i, i + 1)}, ?, ?,"
            " 'OK', '', 0, 0, 0, ?, 1)",
            (i, f"s{i}", parent, kind, json.dumps(attributes), json.dumps(events), 10 * i),
        )
    columns = "span_rowid, name, label, score, identifier, metadata, annotator_kind, source"
    db.executescript(
        f"""INSERT INTO span_annotations ({columns}) VALUES (2, 'q', 'good', 1, 'a', '{{}}', 'LLM', 'API'),
          (2, 'q', 'bad', 0, 'b', '{{}}', 'LLM', 'API'), (3, 'q', 'good', NULL, 'a', '{{}}', 'LLM', 'API'),
          (4, 'q', 'good', 0.5, 'a', '{{}}', 'LLM', 'API');
        INSERT INTO document_annotations (document_position, {columns})
          VALUES (1, 2, 'relevant', 'no', 0, '', '{{}}', 'LLM', 'API');"""
    )
    return db


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("latency_ms", [1234.567] * 4),
        ("trace_id || project", ["t1default"] * 4),
        ("model", [None, "big", None, None]),
        ("tool_name", [None, None, "search", None]),
        ("input || output", ["hibye", None, None, None]),
        ("total_cost", [None, 0.25, None, None]),
        ("exception_type", [None, None, "Timeout", "Attribute"]),
        ("exception_message", [None, None, "slow", None]),
        ("user_id", ["ana", "ana", "bo", "ana"]),
        ("session_id", ["chat", "chat", "chat", "other"]),
        ("span_value(id, 'model')", [None, "big", "own", None]),
        ("span_value(span_id, 'llm')", [None, '{"model_name": "big"}', None, None]),
        ("span_value(id, 'context.trace_id')", ["t1"] * 4),
        ("span_filter('exception_type == \"Timeout\" or total_cost > 0.2', span_id)", [0, 1, 1, 0]),
        ("span_filter('llm_token_count_total > 30 and user_id == \"ana\"', id)", [0, 0, 0, 1]),
    ],
)
def test_everyday_columns(small, name, values):
    sql = f"SELECT {name} FROM span_filter('') ORDER BY id"
    assert column(small, sql) == values == [row[0] for row in safe_rows(small, sql)]


def test_the_other_tables(small):
    totals = "num_spans, tool_span_count, token_count_total, total_cost, input, project FROM trace_filter('')"
    assert small.execute(f"SELECT {totals}").fetchall() == [(4, 2, 21, 0.25, "hi", "default")]
    totals = "num_traces, llm_span_count, token_count_prompt, last_output FROM session_filter('', 'default')"
    assert small.execute(f"SELECT {totals}").fetchall() == [(1, 1, 20, "bye")]
    documents = "SELECT position, id, score, content, annotations ->> '$[0].label' FROM span_documents('s2')"
    assert safe_rows(small, documents) == [[0, "d1", 0.5, "a", None], [1, "d2", None, None, "no"]]
    summary = safe_rows(small, "SELECT * FROM annotation_summary WHERE grain = 'span'")
    assert summary == [["default", "span", "q", 4, 0.5, '{"bad":0.25,"good":0.75}']]
    for sql in (
        "SELECT * FROM span_documents",
        "SELECT span_value(1, 'name + 1')",
        "SELECT span_filter(NULL, 1)",
    ):
        with pytest.raises(sqlite3.OperationalError):
            small.execute(sql)


def test_each_listed_attribute_can_be_filtered_on(shared_db):
    listed = shared_db.execute(
        "SELECT name, count, path FROM span_fields WHERE kind = 'attribute'"
    ).fetchall()
    assert len(listed) > 30
    for name, count, path in listed:
        assert one(shared_db, "SELECT count(spans_attribute(attributes, ?)) FROM spans", path) == count
        assert one(shared_db, "SELECT count(*) FROM span_filter(?)", f"{name} is not None") >= count


@pytest.mark.parametrize(
    "where",
    [
        "id IN (3, 5.0, '7', 'x', NULL, 9999)",
        "id > 500 AND id <= 510",
        "trace_rowid IN (1, 2) AND span_kind = 'llm' COLLATE NOCASE",
        "trace_id = 'fba8b6b126f876e399be03f024fcaa62' OR id = 400",
        "project = 'default' AND status_code = 'ERROR'",
        "start_time >= '2026-03-12T00:00:00Z' AND end_time < '2026-03-12T20:00:00+02:00'",
        "start_time IN ('2026-03-11T16:07:55.251Z', '2026-03-11 18:54:27.06')"
        " OR NOT start_time < '2026-03-12'",
        "start_time = '2026-03-11T18:54:27.001Z'",
    ],
)
@pytest.mark.parametrize(
    "order", ["id", "start_time DESC, id LIMIT 4 OFFSET 2", "latency_ms, id DESC LIMIT 3"]
)
def test_pushed_down_conditions(shared_db, where, order):
    joined = """(SELECT s.*, t.trace_id, p.name project FROM spans s JOIN traces t ON t.id = s.trace_rowid
      JOIN projects p ON p.id = t.project_rowid)"""
    expected = safe_rows(shared_db, f"SELECT id FROM {joined} WHERE {where} ORDER BY {order}")
    got = column(shared_db, f"SELECT id FROM span_filter('') WHERE {where} ORDER BY {order}")
    assert got == [row[0] for row in expected] and (got or "OFFSET" in order)


@pytest.mark.parametrize(
    ("sql", "index"),
    [
        ("SELECT name FROM span_filter('parent_span is None') ORDER BY start_time DESC LIMIT 10", "start"),
        ("SELECT name FROM span_filter('') WHERE start_time > '2026-03-12T19:00Z'", "start"),
        ("SELECT name FROM span_filter('session.id == \"chat-001\"')", "session"),
        ("SELECT name FROM span_filter('trace_id == \"x\"')", "trace"),
        ("SELECT id FROM trace_filter('', 'default') ORDER BY start_time DESC LIMIT 3", "project"),
    ],
)
def test_existing_indexes_are_used(db, sql, index):
    inner = next(text for text in statements_run(db, sql)[1] if "sqlite_master" not in text)
    plan = [row[3] for row in db.execute(f"EXPLAIN QUERY PLAN {inner}", {str(i): 1 for i in range(9)})]
    assert "INDEX" in plan[0] and index in plan[0] and not any("TEMP B-TREE" in step for step in plan), plan


def test_totals_are_worked_out_in_batches(db):
    rows, inner = statements_run(
        db, "SELECT num_spans, error_count FROM trace_filter('') WHERE id IN (1, 2, 3)"
    )
    assert len(rows) == 3 and len(inner) == 1 and inner[0].count("spans AS s") == 1
    joined = "SELECT sum(t.num_spans) FROM spans s CROSS JOIN trace_filter('') t ON t.id = s.trace_rowid"
    rows, inner = statements_run(db, joined)
    sizes = column(db, "SELECT count(*) FROM spans GROUP BY trace_rowid")
    assert rows == [(sum(size * size for size in sizes),)] and len(inner) == len(sizes)


def test_nothing_cached_outlives_a_write(db, fixture_path):
    sql = (
        "SELECT t.num_spans FROM json_each('[1, 1, 1, 1]') j CROSS JOIN trace_filter('') t ON t.id = j.value"
    )
    rows = db.execute(sql)
    (before,) = rows.fetchone()
    db.execute("DELETE FROM spans WHERE id = 1")
    assert rows.fetchall()[-1] == (before - 1,)
    sqlite3.connect(fixture_path, isolation_level=None).execute("DELETE FROM spans WHERE id = 2")
    assert column(db, sql) == [before - 2] * 4 and safe_rows(db, sql) == [[before - 2]] * 4


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM span_filter('\"a\" in input.value')",
        "SELECT count(*) FROM span_filter('\"a\" in ' || 'input.value')",
        "SELECT count(*) FROM span_filter('annotations[\"tone\"]')",
        "SELECT model FROM span_filter('')",
        "SELECT input FROM trace_filter('')",
        "SELECT span_value(1, 'metadata')",
        "SELECT span_filter('user_id == \"ana\"', 1)",
        "SELECT spans_trace_user('', 1)",
        "SELECT content FROM span_documents(9)",
    ],
)
def test_what_a_policy_hides_stays_hidden(shared_db, sql):
    policy = {"tables": {"spans": {"hide": ["attributes"]}, "traces": {}, "projects": {}}}
    assert safe_sql(shared_db, sql, policy=policy)["error"]["code"].endswith("not_allowed")
    shown = safe_sql(shared_db, "SELECT * FROM span_filter('name == \"route\"')", policy=policy)
    assert "trace_id" in shown["columns"] and not {"attributes", "input", "total_cost"} & set(
        shown["columns"]
    )
    assert safe_rows(shared_db, "SELECT DISTINCT kind FROM span_fields", policy=policy) == [["field"]]


def test_a_policy_can_list_annotation_names(shared_db):
    policy = {"annotation_names": ["tone"]}
    sql = "SELECT count(*) > 0 FROM span_filter(:e)"
    assert safe_rows(shared_db, sql, {"e": "evals['tone']"}, policy=policy) == [[1]]
    assert "'tone'" in safe_sql(shared_db, sql, {"e": "evals['tones']"}, policy=policy)["error"]["hint"]
    assert safe_rows(shared_db, "SELECT DISTINCT name FROM annotation_summary", policy=policy) == [["tone"]]


@pytest.mark.parametrize("reduction", ["sum", "max"])
def test_an_inner_reduction_of_only_the_outer_variable(db, reduction):
    expr = f"any({reduction}(s.latency_ms{{}} for c in s.children) > 900 for s in spans)"
    sql = "SELECT count(*) FROM trace_filter(?)"
    expected = one(db, sql, expr.format(" + 0 * c.latency_ms"))
    assert one(db, sql, expr.format("")) == expected > 0
    one(db, "SELECT spans_index()")
    assert safe_rows(db, sql.replace("?", ":e"), {"e": expr.format("")}) == [[expected]]


def test_a_project_named_by_digits_stays_text_in_a_list(db):
    db.execute("UPDATE projects SET name = '007' WHERE id = (SELECT min(project_rowid) FROM traces)")
    listed = one(db, "SELECT count(*) FROM span_filter('') WHERE in_project IN ('007', 'none')")
    assert listed == one(db, "SELECT count(*) FROM span_filter('', '007')") > 0


def test_an_annotation_name_may_be_a_parameter(shared_db):
    sql = "SELECT count(*) FROM span_filter('annotations[{}]')"
    named = safe_sql(shared_db, sql.format(":n"), {"n": "tone"})
    assert named["rows"] == safe_rows(shared_db, sql.format('"tone"')) != [[0]] and not named["notes"]


def test_a_time_column_compares_with_the_text_of_an_epoch(shared_db):
    middle = one(shared_db, "SELECT datetime(start_time) FROM spans ORDER BY start_time LIMIT 1 OFFSET 30")
    since = one(
        shared_db, "SELECT count(*) FROM span_filter('') WHERE start_time >= strftime('%s', ?)", middle
    )
    assert since == one(shared_db, "SELECT count(*) FROM spans WHERE start_time >= ?", middle)


@pytest.mark.parametrize("grain", ["span", "trace"])
@pytest.mark.parametrize(
    "test, given",
    [("latency_ms > :p", 900), ("latency_ms > :p * 1000", 1), (":p in metadata['tier']", "e")]
    + [("start_time >= :p", "2026-03-11"), ("start_time >= :p", "2026-03-11 09:00:00")],
)
def test_a_parameter_may_be_left_out(shared_db, grain, test, given):
    def count(expr, p):
        return safe_rows(shared_db, f"SELECT count(*) FROM {grain}_filter(:e)", {"e": expr, "p": p})

    assert count(f":p is None or {test}", None) == count("", None)
    assert count(f":p is None or {test}", given) == count(test, given)
    assert count(test, None) == count(f"not ({test})", None) == [[0]]


def test_a_list_is_no_parameter(shared_db):
    reply = safe_sql(shared_db, "SELECT id FROM span_filter('name in :p')", {"p": ["a"]})
    assert "cannot be a list" in reply["error"]["message"]


@pytest.mark.parametrize(
    "rows",
    [
        "{} s WHERE name = CAST(2 AS REAL)",
        "{} s WHERE name = 2",
        "projects p CROSS JOIN {} s ON s.name = p.id",
        "(SELECT 2 k UNION ALL SELECT '2.0' UNION ALL SELECT 2.0) CROSS JOIN {} s ON s.name = k",
    ],
)
def test_a_text_column_compares_with_a_number_as_the_stored_one_does(db, rows):
    db.execute("UPDATE spans SET name = iif(id % 2, '2', '2.0') WHERE id % 5 = 0")
    for ending in ("ORDER BY s.id DESC LIMIT 3", "ORDER BY s.id"):
        ours, stored = (
            f"SELECT s.id FROM {rows.format(table)} {ending}" for table in ("span_filter('')", "spans")
        )
        assert db.execute(ours).fetchall() == db.execute(stored).fetchall() != []


@pytest.mark.parametrize("hidden", ["parent_id", "start_time"])
def test_a_span_s_user_needs_no_hidden_column(shared_db, hidden):
    policy = {"tables": {"spans": {"hide": [hidden]}, "traces": {}}}
    assert safe_rows(shared_db, "SELECT * FROM span_filter('') LIMIT 1", policy=policy)


def test_an_older_file(db):
    db.executescript(
        "DROP TABLE span_costs; DROP TABLE project_sessions; DROP TABLE project_session_annotations"
    )
    for grain, expr in [("trace", "total_cost > 0"), ("session", "num_traces > 0")]:
        with pytest.raises(sqlite3.OperationalError, match="(?s)no such table.*older"):
            db.execute(f"SELECT id FROM {grain}_filter(?)", (expr,))
        assert not check(db, expr, grain)["ok"]
    assert len(db.execute("SELECT * FROM trace_filter('num_spans > 0')").fetchall()) > 50
    assert one(db, "SELECT count(session_id) FROM span_filter('session_id == \"chat-001\"')") > 0
    assert safe_rows(db, "SELECT count(*) FROM (SELECT * FROM span_filter(''))") == [[567]]
