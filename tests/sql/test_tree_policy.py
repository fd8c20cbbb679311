"""The tree layer inside safe_sql, and on a guarded connection."""

import json
import sqlite3

import pytest
from forests import add, database, set_cost, span
from support import one, safe_rows, safe_sql

EVERY_CALL = """SELECT t.*, cumulative_errors(id), cumulative_tokens(span_id), cumulative_cost(trace_id),
  cumulative_sum(id, 'latency_ms'), trace_waterfall(id), trace_waterfall(id, 'svg'), span_text(id)
FROM spans_tree t LIMIT 60"""


def hiding(*columns, tables=("traces", "span_costs", "span_annotations")):
    return {"tables": {"spans": {"hide": columns}, **{table: {} for table in tables}}}


@pytest.fixture
def traced(tmp_path):
    event = {"name": "exception", "attributes": {"exception.message": "EVENT"}}
    details = {"attributes": {"input": {"value": "PROMPT"}}, "events": [event], "tokens": (777, 1)}
    db = database(
        span("a"), span("b", "a", 0, 55, name="NAME", error="MESSAGE", **details), path=tmp_path / "t.db"
    )
    set_cost(db, "b", 0.25)
    db.execute("""INSERT INTO span_annotations (span_rowid, name, label, metadata, annotator_kind, source)
        VALUES (2, 'quality', 'LABEL', '{}', 'LLM', 'API')""")
    yield db
    db.close()


def test_safe_sql_gives_what_the_host_gets(db):
    assert safe_rows(db, EVERY_CALL) == [list(row) for row in db.execute(EVERY_CALL)]


def test_a_guard_changes_no_answer(db):
    before = db.execute(EVERY_CALL).fetchall()
    db.execute("CREATE VIRTUAL TABLE temp.guard USING spans_guard")
    assert db.execute(EVERY_CALL).fetchall() == before
    with pytest.raises(sqlite3.DatabaseError):
        one(db, "SELECT spans_repair()")


@pytest.mark.parametrize(
    "policy, secret",
    [
        (hiding("attributes"), "PROMPT"),
        (hiding("events"), "EVENT"),
        (hiding("name"), "NAME"),
        (hiding("status_message"), "MESSAGE"),
        (hiding("status_code"), "ERROR"),
        (hiding("end_time"), "55.0 ms"),
        (hiding("latency_ms"), "55.0 ms"),
        (hiding("llm_token_count_prompt"), "77"),
        (hiding(tables=["traces", "span_annotations"]), "$0.25"),
        (hiding(tables=["span_costs"]), "LABEL"),
        (hiding(tables=[]), "trace1"),
        ({"annotation_names": ["other"]}, "LABEL"),
    ],
)
def test_pictures_leave_out_what_is_hidden(traced, policy, secret):
    shown = "SELECT span_text('b') || trace_waterfall('a')"
    assert secret in safe_rows(traced, shown)[0][0]
    assert secret not in safe_rows(traced, shown, policy=policy)[0][0]


@pytest.mark.parametrize(
    "hidden, columns",
    [
        ("name", "name repeat_count"),
        ("status_code", "status_code cumulative_error_count"),
        ("start_time", "start_time latency_ms self_ms on_critical_path"),
        ("latency_ms", "latency_ms self_ms"),
        ("llm_token_count_prompt", "cumulative_llm_token_count_prompt"),
        ("cumulative_error_count", "cumulative_error_count"),
    ],
)
def test_a_hidden_column_and_what_is_made_of_it_read_as_null(traced, hidden, columns):
    sql = "SELECT * FROM spans_tree('b')"
    assert None not in traced.execute(sql).fetchone()
    traced.execute(f"CREATE VIRTUAL TABLE temp.guard USING spans_guard('{json.dumps(hiding(hidden))}')")
    cursor = traced.execute(sql)
    assert [
        entry[0] for entry, cell in zip(cursor.description, cursor.fetchone()) if cell is None
    ] == columns.split()


@pytest.mark.parametrize(
    "sql, policy",
    [
        ("SELECT count(*) FROM spans_tree", {"tables": {"traces": {}}}),
        ("SELECT count(*) FROM spans_tree", hiding("parent_id")),
        ("SELECT span_text(1)", {"tables": {"traces": {}}}),
        ("SELECT cumulative_errors('a')", hiding("status_code")),
        ("SELECT cumulative_tokens('a')", hiding("llm_token_count_prompt")),
        ("SELECT cumulative_cost('a')", hiding(tables=["traces"])),
        ("SELECT cumulative_sum('a', 'metadata[\"x\"]')", hiding("attributes")),
        ("SELECT trace_waterfall('trace1')", hiding(tables=[])),
    ],
)
def test_what_needs_something_hidden_is_refused_even_after_a_call_that_saw_it(traced, sql, policy):
    assert safe_rows(traced, sql)
    assert "error" in safe_sql(traced, sql, policy=policy)


def test_each_call_sees_the_latest_commit(traced):
    sql = "SELECT count(*), cumulative_errors('a') FROM spans_tree('a')"
    assert safe_rows(traced, sql) == [[2, 1]]
    add(traced, [span("c", "a", error="")])
    assert safe_rows(traced, sql) == [[3, 2]]


def test_repair_is_refused(traced):
    assert safe_sql(traced, "SELECT spans_repair()")["error"]["code"] == "function_not_allowed"
