"""Odd values that Phoenix or a user can store give a right answer, or an error that names the row."""

import json
import sqlite3

import pytest
from support import column, one, safe_rows, safe_sql

ODD = 77
NAMED = f"in spans, the row with id {ODD} has"
BIG = 20_000_000
ODD_ATTRIBUTES = {
    "array": "'[1, {\"input\": 2}]'",
    "string": "'\"text\"'",
    "number": "12",
    "null": "'null'",
    "wrong types": """'{"input": 1, "llm": [], "retrieval": {"documents": "[x"}, "metadata": "m"}'""",
    "not UTF-8": "CAST(x'7b226b223a22ffc3227d' AS TEXT)",
    "empty": "''",
    "not JSON": "'{input: '",
    "cut short": """'{"retrieval": {"documents": [{"a": "'""",
    "too deep": "printf('%.3000c', '[')",
}
NOT_JSON = {"empty", "not JSON", "cut short", "too deep"}
READERS = [
    f"SELECT span_text({ODD}), span_value({ODD}, 'input.value'), cumulative_tokens({ODD})",
    f"SELECT trace_waterfall(span_id), trace_waterfall(span_id, 'svg') FROM spans WHERE id = {ODD}",
    f"SELECT * FROM span_filter('') WHERE id = {ODD}",
    f"SELECT * FROM span_documents({ODD})",
    "SELECT * FROM trace_filter('')",
    "SELECT * FROM session_filter('')",
    "SELECT * FROM span_fields",
    "SELECT * FROM spans_tree()",
]


@pytest.fixture(params=["plain", "indexed", "stale index"])
def store(request, db):
    """Sets columns of the odd span, before or after the index is built."""
    # Phoenix's expression indexes refuse what is not JSON, but older files lack them.
    for name in column(
        db, "SELECT name FROM sqlite_master WHERE type = 'index' AND sql LIKE '%json_extract%'"
    ):
        db.execute(f"DROP INDEX {name}")
    db.text_factory = lambda raw: raw.decode(errors="replace")

    def assign(assignments, *parameters):
        if request.param == "stale index":
            db.execute("SELECT spans_index()")
        db.execute(f"UPDATE spans SET {assignments} WHERE id = {ODD}", parameters)
        if request.param == "indexed":
            db.execute("SELECT spans_index()")

    return assign


def matching(db, condition):
    return column(db, "SELECT id FROM span_filter(?) ORDER BY id", condition)


@pytest.mark.parametrize("kind", ODD_ATTRIBUTES)
def test_odd_attributes_and_events(db, store, kind):
    conditions = ["'e' in input.value", "llm.token_count.prompt > 5", "exception_type is not None"]
    conditions += [f"session.id == {one(db, 'SELECT min(session_id) FROM project_sessions')!r}"]
    before = [[found for found in matching(db, condition) if found != ODD] for condition in conditions]
    store(
        f"attributes = {ODD_ATTRIBUTES[kind]}, events = {ODD_ATTRIBUTES[kind]}, llm_token_count_prompt = NULL"
    )
    assert [matching(db, condition) for condition in conditions] == before
    for sql in READERS:
        db.execute(sql).fetchall()
    for sql in [
        "SELECT attributes ->> '$.llm.model_name', count(*) FROM spans GROUP BY 1 ORDER BY 1",
        "SELECT count(*) FROM spans, json_each(events)",
    ]:
        if kind in NOT_JSON:
            assert NAMED + " text that is not JSON" in safe_sql(db, sql)["error"]["message"]
        else:
            assert safe_rows(db, sql) == [list(row) for row in db.execute(sql)]


def test_text_that_is_not_utf8(db, store):
    store("name = CAST(x'61ff62' AS TEXT), status_message = CAST(x'c3' AS TEXT)")
    db.text_factory = str  # which is strict
    assert safe_rows(db, "SELECT name, count(*) FROM spans WHERE name LIKE 'a_b' AND id = 77 GROUP BY 1") == [
        ["a\ufffdb", 1]
    ]
    assert "a\ufffdb" in one(db, f"SELECT span_text({ODD})")
    assert "a\ufffdb" in one(db, f"SELECT trace_waterfall(span_id, 'svg') FROM spans WHERE id = {ODD}")


@pytest.mark.parametrize(
    "end",
    ["2026-03-01 00:00:01", "2026-03-01T00:00:01Z", "2026-03-01T02:00:01.000000000+02:00", 1772323201],
)
def test_other_spellings_of_a_time(db, store, end):
    store("start_time = '2026-03-01 00:00:00.000000', end_time = ?", end)
    assert safe_rows(
        db, "SELECT id FROM spans WHERE latency_ms = 1000 AND start_time < '2026-03-01 00:00:01' AND id = 77"
    )
    assert ODD in matching(db, "latency_ms == 1000")
    assert one(db, f"SELECT latency_ms FROM spans_tree() WHERE id = {ODD}") == 1000


@pytest.mark.parametrize("name", ["start_time", "end_time"])
@pytest.mark.parametrize("time", ["", "yesterday", "2026-13-45 00:00:00.000000", 1e300, b"\xff"])
def test_what_is_not_a_time(db, store, name, time):
    store(f"{name} = ?", time)
    for sql in ["SELECT avg(latency_ms) FROM spans", "SELECT max(end_time - start_time) FROM spans"]:
        message = safe_sql(db, sql)["error"]["message"]
        assert NAMED in message and name in message
    with pytest.raises(sqlite3.OperationalError, match=NAMED):
        matching(db, "latency_ms > 1")
    span_id = one(db, f"SELECT span_id FROM spans WHERE id = {ODD}")
    for sql in READERS:
        try:
            db.execute(sql).fetchall()
        except sqlite3.OperationalError as error:
            assert f"id {ODD}" in str(error) or span_id in str(error), sql


def test_a_hidden_row_id_is_not_named(db, store):
    store("attributes = '{', end_time = 'x'")
    for selected in ["attributes ->> '$.a'", "latency_ms"]:
        reply = safe_sql(
            db, f"SELECT max({selected}) FROM spans", policy={"tables": {"spans": {"hide": ["id"]}}}
        )
        assert reply["error"]["code"] == "execution_error" and str(ODD) not in reply["error"]["message"]


def test_a_span_of_twenty_megabytes(db, store):
    store("attributes = ?", json.dumps({"input": {"value": "x" * BIG + "needle"}, "z": 5}))
    assert matching(db, "'xneedle' in input.value and z == 5") == [ODD]

    def paths(count):
        return ", ".join(f"max(length(attributes ->> '$.z{'z' * i}'))" for i in range(count))

    assert safe_rows(db, f"SELECT {paths(12)} FROM spans")[0][0] == 1
    nested = f"SELECT length(e.value ->> '$.value') FROM spans s, json_each(attributes) e WHERE s.id = {ODD}"
    assert safe_rows(db, nested) == [[BIG + 6], [None]]
    assert NAMED in safe_sql(db, f"SELECT {paths(40)} FROM spans WHERE id = {ODD}")["error"]["message"]
    assert "attributes" in safe_sql(db, f"SELECT * FROM spans WHERE id = {ODD}")["error"]["message"]
    for sql in READERS:
        db.execute(sql).fetchall()


@pytest.mark.skipif(sqlite3.sqlite_version_info < (3, 45), reason="JSONB came with SQLite 3.45")
@pytest.mark.parametrize("index", ["", "SELECT spans_index()"])
def test_binary_jsonb_reads_as_the_text_that_it_stands_for(db, index):
    db.execute("UPDATE spans SET attributes = json(attributes), llm_token_count_prompt = NULL")
    readers = [
        "SELECT span_text(id), span_value(id, 'input.value'), cumulative_tokens(id) FROM spans ORDER BY id",
        "SELECT id, model, input, exception_type, user_id FROM span_filter('\"e\" in input.value')",
        "SELECT d.* FROM spans, span_documents(spans.id) d",
        "SELECT count(*) FROM span_filter('llm.token_count.prompt > 5')",
        *READERS[4:],
    ]
    before = [db.execute(sql).fetchall() for sql in readers]
    db.executescript(f"UPDATE spans SET attributes = jsonb(attributes), events = jsonb(events); {index}")
    assert [db.execute(sql).fetchall() for sql in readers] == before
