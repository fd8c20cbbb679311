"""Building, refreshing, damaging and dropping the column index."""

import gzip
import json
import random
import sqlite3

import pytest
import random_data
from support import DATA, ROOT, column, connect, create_tables, one, questions, safe_rows, safe_sql

KINDS = "SELECT span_kind, count(*), sum(latency_ms > 100) FROM spans GROUP BY 1"


def state(db, call="spans_index_status"):
    return json.loads(one(db, f"SELECT {call}()"))["state"]


def uses_index(db, sql, params=None):
    return safe_sql(db, sql, params)["applied"].get("column_index", False)


@pytest.fixture
def indexed(db):
    assert state(db) == "absent" and not uses_index(db, KINDS)
    assert state(db, "spans_index") == "fresh"
    return db


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    db = connect(tmp_path_factory.mktemp("large") / "traces.db")
    create_tables(db)
    random_data.fill(db, random.Random(5), 17_000, 900)
    assert "would speed up" in one(db, "SELECT safe_sql_schema()")
    assert "would speed up" in one(db, "SELECT spans_index_status()")
    one(db, "SELECT spans_index()")
    assert "column index" not in one(db, "SELECT safe_sql_schema()")
    return db


def test_dropping_leaves_the_schema_as_it_was(db):
    before = db.execute("SELECT * FROM sqlite_master").fetchall()
    one(db, "SELECT spans_index()")
    assert not any("VIRTUAL" in sql for sql in column(db, "SELECT sql FROM sqlite_master WHERE sql NOT NULL"))
    assert state(db, "spans_index_drop") == state(db, "spans_index_drop") == "absent"
    assert db.execute("SELECT * FROM sqlite_master").fetchall() == before


def test_other_peoples_names_with_our_prefix_stay(db):
    db.executescript("""CREATE TABLE spans_index_notes (note); INSERT INTO spans_index_notes VALUES ('mine');
      CREATE TRIGGER spans_index_watch AFTER DELETE ON spans BEGIN SELECT 1; END""")
    before = db.execute("SELECT * FROM sqlite_master").fetchall()
    assert (state(db, "spans_index"), state(db, "spans_index_drop")) == ("fresh", "absent")
    assert db.execute("SELECT * FROM sqlite_master").fetchall() == before


def test_a_dump_is_not_trusted_even_at_the_same_schema_version(indexed):
    copy = connect()
    for statement in indexed.iterdump():
        copy.execute(statement.replace("'LLM'", "'TOOL'") if 'INTO "spans"' in statement else statement)
    copy.execute(f"PRAGMA schema_version = {one(indexed, 'PRAGMA schema_version')}")
    assert state(copy) == "unverified" and "LLM" not in [row[0] for row in safe_rows(copy, KINDS)]
    assert state(copy, "spans_index") == "fresh" and uses_index(copy, KINDS)


def test_status_says_when_spans_are_left_out(db):
    db.execute("CREATE UNIQUE INDEX by_lower_id ON spans (lower(span_id))")
    assert "leaves out the table spans" in one(db, "SELECT spans_index()")


def test_a_refused_drop_leaves_a_large_index_whole(db):
    wide = json.dumps({f"key{i}": i for i in range(500)} | {"padding": "x" * 20_000})
    db.execute("UPDATE spans SET attributes = ?", [wide])
    one(db, "SELECT spans_index()")
    assert one(db, "SELECT count(*) FROM spans_index_blobs") > 400
    with pytest.raises(sqlite3.OperationalError, match="locked"):
        db.execute("SELECT spans_index_drop() FROM spans").fetchall()
    assert state(db) == "fresh" and uses_index(db, KINDS)


@pytest.mark.parametrize(
    "sql",
    [sql for _, sql in questions()]
    + [
        "SELECT count(*) FROM projects p, traces t, spans"
        " WHERE trace_rowid = t.id AND t.project_rowid = p.id",
        "WITH a AS (SELECT * FROM spans), b AS (SELECT name n, latency_ms l FROM a) SELECT n, max(l)"
        " FROM b GROUP BY n",
        "SELECT count(*) FROM spans WHERE id IN (SELECT span_rowid FROM span_annotations WHERE score > 0.5)",
        "SELECT avg(n) FROM (SELECT count(*) n FROM spans GROUP BY trace_rowid)",
        "SELECT t.trace_id, count(*) FROM spans s JOIN traces t ON t.id = s.trace_rowid"
        " GROUP BY t.id ORDER BY 2",
        'SELECT count(*) FROM span_filter(\'"the order" in input.value and annotations["error"].score > 0\')',
        "SELECT count(*) FROM spans WHERE span_filter('metadata[\"n\"] == 2', id)",
        "SELECT count(*) FROM trace_filter('num_spans > 20 and any(s.name == \"act\" for s in spans)')",
        "SELECT count(*) FROM session_filter('total_cost > 1')",
        "SELECT id, name FROM spans WHERE attributes ->> '$.metadata.ratio' = 0.5 LIMIT 50",
        "SELECT count(*) FROM span_fields",
        "SELECT p.name, count(s.id) FROM projects p LEFT JOIN traces t ON t.project_rowid = p.id"
        " LEFT JOIN spans s ON s.trace_rowid = t.id GROUP BY 1",
        "SELECT s.name, count(a.id) FROM spans s"
        " LEFT JOIN span_annotations a ON a.span_rowid = s.id GROUP BY 1",
        "WITH l AS (SELECT * FROM spans WHERE span_kind = 'LLM')"
        " SELECT count(*) FROM l WHERE latency_ms > (SELECT avg(latency_ms) FROM l)",
        "SELECT count(*) FROM span_filter('parent_span is None')",
        "SELECT s.name, avg(a.score) FROM spans s"
        " LEFT JOIN span_annotations a ON a.span_rowid = s.id AND a.name = 'quality' GROUP BY 1",
        "SELECT a.label, count(*) FROM trace_annotations a JOIN spans USING (trace_rowid)"
        " WHERE a.name = 'quality' GROUP BY 1",
        "SELECT p.name, count(*) FROM spans c JOIN spans p ON p.span_id = c.parent_id GROUP BY 1",
        "SELECT count(*) FROM spans JOIN (SELECT name, avg(latency_ms) mean FROM spans GROUP BY 1)"
        " USING (name) WHERE latency_ms > mean",
        "SELECT count(*) FROM spans WHERE parent_id NOT IN (SELECT span_id FROM spans)",
        "SELECT count(*) FROM spans s"
        " WHERE latency_ms > (SELECT avg(latency_ms) FROM spans WHERE span_kind = s.span_kind)",
    ],
)
def test_the_class_of_queries_is_covered(large, sql):
    assert uses_index(large, sql, {"project": "default"})


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT name FROM spans WHERE id = 7",
        "SELECT count(*) FROM spans WHERE trace_rowid = 7",
        "SELECT id FROM spans WHERE span_kind = 'LLM' LIMIT 10",
        "SELECT max(start_time) FROM spans",
        "SELECT id FROM span_filter('parent_span is None') ORDER BY start_time DESC LIMIT 10",
        "SELECT * FROM spans_tree LIMIT 10",
    ],
)
def test_look_ups_and_small_limits_leave_it_alone(large, sql):
    assert not uses_index(large, sql)


@pytest.mark.parametrize("values", ["id * 7919 % 10007", "id % 8 = 1", "iif(id % 8 = 1, -id, id / 3.0)", "5"])
def test_percentiles_of_many_values_are_exact_however_a_sample_falls(large, values):
    calls = ", ".join(f"percentile({values}, {percent})" for percent in (0, 0.01, 12.5, 50, 87.5, 99.9, 100))
    sql = f"SELECT {calls} FROM spans"
    # A host may have SQLite's own percentile(), whose last bit can differ.
    expected = pytest.approx(list(large.execute(sql).fetchone()), rel=1e-15)
    assert uses_index(large, sql) and safe_rows(large, sql) == [expected]


ERRORS = "FROM spans s JOIN traces t ON t.id = s.trace_rowid WHERE status_code = 'ERROR'"


@pytest.mark.parametrize(
    "sql",
    [
        f"WITH b AS (SELECT trace_id, s.start_time ts {ERRORS}) SELECT trace_id, min(ts) AS start_time,"
        " max(ts) AS end_time FROM b GROUP BY 1 HAVING end_time > start_time ORDER BY end_time, 1",
        f"WITH b AS (SELECT trace_id {ERRORS}) SELECT trace_id, count(*) id FROM b GROUP BY 1"
        " ORDER BY -id, 1",
        f"WITH b AS (SELECT s.id i, span_kind k {ERRORS}) SELECT i, k || '' AS name FROM b"
        " ORDER BY length(name), i LIMIT 40",
        f"WITH b AS (SELECT s.id i, span_kind k {ERRORS}) SELECT i, k, 2 AS name FROM b"
        " ORDER BY +name, (SELECT length(name)), -i LIMIT 40",
        "SELECT name, (SELECT count(*) FROM spans x WHERE x.name = s.name) FROM spans s GROUP BY 1",
        "SELECT span_kind FROM spans s GROUP BY 1"
        " HAVING count(*) > (SELECT count(*) FROM spans WHERE span_kind > s.span_kind)",
        "SELECT name, (SELECT s.name || count(*) FROM spans WHERE span_kind = 'LLM') FROM spans s GROUP BY 1",
        "SELECT id, (SELECT count(*) FROM spans WHERE trace_rowid = t.id) FROM traces t"
        " WHERE project_rowid + 0 = 2 ORDER BY -id",
        f"WITH b AS (SELECT 0.5 rate, s.id {ERRORS} AND name = 'none') SELECT total(id) * rate FROM b",
        f"SELECT count(*) FROM (SELECT cumulative_error_count n, TRUE yes {ERRORS}) WHERE n IS yes",
        f"SELECT k, (SELECT sum(one)) FROM (SELECT span_kind k, 1 one {ERRORS}) GROUP BY k",
        f"SELECT id FROM (SELECT s.id, 5 five {ERRORS}) ORDER BY five IS NOT NULL, -id",
        f"WITH b AS MATERIALIZED (SELECT s.id, name, upper(name) COLLATE NOCASE loud {ERRORS})"
        " SELECT id, name = loud FROM b ORDER BY -id",
        f"WITH b AS MATERIALIZED (SELECT s.id, attributes -> '$.tags' tags {ERRORS})"
        " SELECT json_array(tags) FROM b ORDER BY -id",
        f"WITH b AS (SELECT 1 AS one, name, s.id {ERRORS}) SELECT id, name FROM b ORDER BY one, name, id",
        f"WITH b AS (SELECT 2 AS two, s.id {ERRORS}) SELECT id, -id, two AS k FROM b ORDER BY k, id",
        f"WITH b AS MATERIALIZED (SELECT s.id, random() r {ERRORS})"
        " SELECT id, r FROM b WHERE id % 2 EXCEPT SELECT id, r FROM b WHERE id % 2",
        f"WITH b AS MATERIALIZED (SELECT s.id {ERRORS} ORDER BY random() LIMIT 50)"
        " SELECT count(*), (SELECT count(*) FROM traces WHERE project_rowid > 0) FROM (SELECT id FROM b UNION"
        " SELECT id FROM spans WHERE +id IN (SELECT id FROM b) AND span_kind > '')",
    ],
)
def test_subqueries_keep_their_meaning(large, sql):
    assert uses_index(large, sql)
    assert safe_rows(large, sql, row_limit=5000) == [list(row) for row in large.execute(sql)]


BY_TRACE = "SELECT trace_rowid, name, count(*) n, avg(cumulative_error_count) mean FROM spans GROUP BY 1, 2"
NUMBERED = "SELECT id, row_number() OVER (PARTITION BY span_kind ORDER BY llm_token_count_prompt DESC, id) r"


@pytest.mark.parametrize(
    "sql",
    [
        f"{BY_TRACE} ORDER BY n DESC, 1, 2 LIMIT 9",
        f"{BY_TRACE} HAVING n > 2 ORDER BY round(mean, 1) DESC, 1, 2 LIMIT 9 OFFSET 4",
        "SELECT name, -trace_rowid, count(*) FROM spans GROUP BY 1, 2 LIMIT 20",
        f"SELECT n, count(*), max(mean) FROM ({BY_TRACE}) GROUP BY n",
        f"SELECT * FROM ({BY_TRACE}) ORDER BY n DESC LIMIT 30",
        f"WITH g AS ({BY_TRACE}) SELECT trace_id, name FROM g JOIN traces t ON t.id = trace_rowid"
        " WHERE n > (SELECT avg(n) FROM g) ORDER BY 1 DESC, 2 LIMIT 5",
        f"SELECT * FROM ({NUMBERED} FROM spans) WHERE r <= 3 ORDER BY id",
        "SELECT id FROM spans ORDER BY cumulative_error_count DESC, llm_token_count_prompt, -id LIMIT 9",
        "SELECT id FROM spans ORDER BY name DESC, id LIMIT 9",
        "SELECT count(DISTINCT start_time), count(DISTINCT iif(id % 2, id / 4, id / 4.0)) FROM spans",
        "SELECT id % 9000 + 0.5, id % 2, count(*) FROM spans GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 50",
        "SELECT DISTINCT name FROM spans ORDER BY 1",
        "SELECT p.name, score / 2 FROM projects p LEFT JOIN"
        " (SELECT score, count(*) FROM span_annotations GROUP BY 1) ON score = p.id ORDER BY 1",
        "WITH x AS (SELECT trace_rowid % 20 k FROM spans)"
        " SELECT k, count(*) AS oid FROM x GROUP BY 1 HAVING oid > 850 ORDER BY -oid, 1",
        "SELECT total_cost || '' FROM trace_filter('') GROUP BY total_cost ORDER BY total_cost LIMIT 9",
    ],
)
def test_many_groups_and_their_leaders(large, sql):
    assert uses_index(large, sql)
    assert safe_rows(large, sql) == [list(row) for row in large.execute(sql)]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM span_filter('') WHERE latency_ms < '700'",
        "SELECT id, latency_ms < '700' FROM span_filter('') WHERE id % 9 = 0 ORDER BY -id",
        "SELECT count(*) FROM (SELECT num_spans n FROM trace_filter('')) WHERE n IN ('3', '4', '5')",
        "SELECT count(*) FROM session_filter('') WHERE total_cost < '1e9'",
        "SELECT count(*) FROM span_filter('') WHERE model = CAST(7 AS TEXT)",
        "SELECT count(*) FROM span_filter('') WHERE (model, 1) IN (SELECT CAST(7 AS TEXT), 1)",
        "SELECT count(*) FROM span_filter('') WHERE attributes < 8.5",
    ],
)
def test_a_filter_tables_columns_compare_as_they_are_declared(db, sql):
    db.execute("""UPDATE spans SET attributes = '{"llm":{"model_name":7}}' WHERE id % 7 = 0""")
    expected = safe_rows(db, sql)
    one(db, "SELECT spans_index()")
    assert safe_rows(db, sql) == expected


# A key so dear that working it out for each pair of rows would run past the deadline.
DEAR_KEY = "span_rowid + 0 * length(printf('%.9999c', span_rowid))"
BY_SPAN = f"(SELECT {DEAR_KEY} k, count(*) n FROM span_annotations GROUP BY span_rowid)"
FAILED = "(SELECT id, parent_id FROM spans WHERE status_code = 'ERROR')"


@pytest.mark.parametrize(
    "rows",
    [
        f"traces t LEFT JOIN {BY_SPAN} g ON g.k = t.id",
        f"{BY_SPAN} a JOIN {BY_SPAN} b ON a.k = b.k",
        f"traces t LEFT JOIN (SELECT * FROM {BY_SPAN}) g ON g.k = t.id",
        f"span_annotations a LEFT JOIN {FAILED} e ON e.id = a.span_rowid",
        f"{FAILED} a JOIN (SELECT span_id FROM spans WHERE name = 'act') b ON b.span_id = a.parent_id",
        "(SELECT DISTINCT parent_id p FROM spans) JOIN (SELECT DISTINCT parent_id p FROM spans) USING (p)",
    ],
)
def test_an_answer_in_a_join_is_not_read_again_for_each_row(large, rows):
    sql = f"SELECT count(*), group_concat('') FROM {rows}"
    assert safe_rows(large, sql)[0][0] == one(large, sql)


@pytest.mark.parametrize("step", ["{} = 1", "({} OR name = '') = 1", "({}) LIKE '1'"])
def test_tests_of_tests_do_not_take_exponential_time(large, step):
    condition = "span_kind = 'LLM'"
    for _ in range(22):
        condition = step.format(condition)
    sql = f"SELECT count(*) FROM spans WHERE {condition}"
    assert safe_rows(large, sql) == [[one(large, sql)]]


@pytest.mark.parametrize(
    "rows",
    [
        "spans s LEFT JOIN spans p ON p.span_id = s.parent_id WHERE NOT json_valid(p.attributes)",
        "spans WHERE llm_token_count_prompt IS (id NOT IN ())",
    ],
)
def test_what_differs_between_sqlites_releases_is_left_to_it(indexed, rows):
    sql = f"SELECT count(*) FROM {rows}"
    assert safe_rows(indexed, sql) == [[one(indexed, sql)]]


def test_a_filter_of_a_null_id_is_null_even_if_it_selects_nothing(indexed):
    sql = "SELECT count(*) FROM traces WHERE NOT session_filter('num_traces < 0', project_session_rowid)"
    assert uses_index(indexed, sql) and safe_rows(indexed, sql) == [[one(indexed, sql)]]


def test_a_text_id_that_repeats_is_not_taken_for_a_row_id(db):
    db.executescript("""CREATE TABLE loose (id INTEGER PRIMARY KEY, project_rowid, trace_id NOT NULL,
        start_time, end_time, project_session_rowid); INSERT INTO loose SELECT * FROM traces;
      DROP TABLE traces; ALTER TABLE loose RENAME TO traces; UPDATE traces SET trace_id = 't' || (id % 3);
      SELECT spans_index()""")
    source = "FROM spans s JOIN traces t ON t.id = s.trace_rowid"
    grouped = f"SELECT trace_id, count(*) {source} GROUP BY 1 ORDER BY 2, 1"
    for sql in (f"SELECT count(DISTINCT trace_id) {source}", grouped):
        assert uses_index(db, sql) and safe_rows(db, sql) == [list(row) for row in db.execute(sql)]


def test_a_writer_that_never_loaded_us_keeps_it_true(indexed, fixture_path):
    writer = sqlite3.connect(fixture_path, isolation_level=None)
    writer.execute("UPDATE spans SET span_kind = 'NEW' WHERE id <= 5")
    assert (
        writer.total_changes > 5
        and json.loads(one(indexed, "SELECT spans_index_status()"))["changed_rows"] == 5
    )
    for _ in range(2):
        assert uses_index(indexed, KINDS) and ["NEW", 5] in [row[:2] for row in safe_rows(indexed, KINDS)]
        assert state(indexed, "spans_index") == "fresh"


def test_changed_rows_are_read_once_until_they_change_again(indexed, fixture_path):
    writer = sqlite3.connect(fixture_path, isolation_level=None)
    sql = "SELECT count(*) FROM span_filter('name == \"renamed\"')"

    def count_and_reads():
        seen = []
        indexed.set_trace_callback(seen.append)
        count = one(indexed, sql)
        indexed.set_trace_callback(None)
        return count, sum("CROSS JOIN spans" in statement for statement in seen)

    writer.execute("UPDATE spans SET name = 'renamed' WHERE id <= 9")
    assert [count_and_reads() for _ in range(2)] == [(9, 1), (9, 0)]
    writer.execute("UPDATE spans SET name = 'other' WHERE id = 4")
    writer.execute("DELETE FROM spans WHERE id = 5")
    assert [count_and_reads() for _ in range(2)] == [(7, 1), (7, 0)]
    # Both of these leave the log with the same counts.
    indexed.execute("BEGIN")
    indexed.execute("UPDATE spans SET name = 'other' WHERE id = 1")
    assert one(indexed, sql) == 6
    indexed.execute("ROLLBACK")
    writer.execute("UPDATE spans SET name = 'renamed' WHERE id = 1")
    assert one(indexed, sql) == 7


def test_restoring_a_backup_that_has_the_same_log(indexed):
    other, sql = connect(), "SELECT count(*) FROM span_filter('name == \"renamed\"')"
    indexed.backup(other)
    other.execute(f"PRAGMA schema_version = {one(indexed, 'PRAGMA schema_version')}")
    for db, name in [(indexed, "renamed"), (other, "other")]:
        db.execute("UPDATE spans SET name = ? WHERE id <= 9", (name,))
    assert one(indexed, sql) == 9
    other.backup(indexed)
    assert one(indexed, sql) == 0


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("ALTER TABLE spans DROP COLUMN llm_token_count_prompt", "unverified"),
        ("ALTER TABLE traces ADD COLUMN extra", "unverified"),
        ("DROP TABLE span_annotations", "unverified"),
        ("VACUUM", "unverified"),
        ("UPDATE spans_index_state SET format = 99", "unknown_format"),
        ("UPDATE spans_index_blobs SET bytes = zeroblob(length(bytes))", "damaged"),
        ("DELETE FROM spans_index_blobs", "damaged"),
        ("DELETE FROM spans_index_chunks WHERE source = 0", "damaged"),
    ],
)
def test_it_is_unused_until_it_is_verified(indexed, fixture_path, change, expected):
    rows = safe_rows(indexed, KINDS)
    sqlite3.connect(fixture_path, isolation_level=None).execute(change)
    db = connect(fixture_path)
    assert state(db) == expected and not uses_index(db, KINDS) and safe_rows(db, KINDS) == rows
    assert state(db, "spans_index") == "fresh" and uses_index(db, KINDS) and safe_rows(db, KINDS) == rows


def test_any_damaged_blob_is_detected(indexed, fixture_path):
    rng = random.Random(3)
    rows = safe_rows(indexed, KINDS)
    for blob, data in indexed.execute("SELECT id, bytes FROM spans_index_blobs WHERE id < 75").fetchall():
        place = rng.randrange(len(data))
        damaged = rng.choice([data[:place], data[:place] + bytes([data[place] ^ 4]) + data[place + 1 :]])
        indexed.execute("UPDATE spans_index_blobs SET bytes = ? WHERE id = ?", (damaged, blob))
        fresh = connect(fixture_path)
        assert state(fresh) == "damaged" and safe_rows(fresh, KINDS) == rows
        fresh.close()
        indexed.execute("UPDATE spans_index_blobs SET bytes = ? WHERE id = ?", (data, blob))


def test_a_change_during_a_refresh_is_not_lost(indexed, fixture_path):
    indexed.execute("PRAGMA journal_mode = WAL")
    writer = sqlite3.connect(fixture_path, isolation_level=None)
    writer.execute("UPDATE spans SET span_kind = 'FIRST' WHERE id = 1")

    def between_reading_and_writing(sql):
        if "BEGIN" in sql:
            indexed.set_trace_callback(None)
            writer.execute("UPDATE spans SET span_kind = 'SECOND' WHERE id = 1")

    indexed.set_trace_callback(between_reading_and_writing)
    assert state(indexed, "spans_index") == "stale"
    assert safe_rows(indexed, "SELECT count(*) FROM spans WHERE span_kind = 'SECOND'") == [[1]]


def test_it_shares_the_hosts_transaction(db):
    db.execute("BEGIN")
    assert state(db, "spans_index") == "fresh"
    db.execute("DELETE FROM spans WHERE span_kind = 'LLM'")
    assert one(db, "SELECT count(*) FROM span_filter('span_kind == \"LLM\"')") == 0
    db.execute("ROLLBACK")
    assert state(db) == "absent" and one(db, "SELECT count(*) FROM span_filter('span_kind == \"LLM\"')") > 0


def test_the_importer_keeps_its_own_files_fresh_and_leaves_others(db):
    traces = (ROOT / "demo" / "traces.jsonl").read_text().splitlines()
    own = connect()
    for line in traces[:2]:
        for target in (own, db):
            one(target, "SELECT spans_import(?)", line)
        assert (state(own), state(db)) == ("fresh", "absent")


def test_it_is_never_written_from_a_view_or_a_guard_nor_read_directly(indexed):
    assert "error" in safe_sql(indexed, "SELECT * FROM spans_index_blobs")
    assert "error" in safe_sql(indexed, "SELECT spans_index_drop()")
    indexed.execute("CREATE VIEW v AS SELECT spans_index_drop()")
    with pytest.raises(sqlite3.OperationalError, match="unsafe"):
        one(indexed, "SELECT * FROM v")
    one(indexed, "SELECT spans_index()")
    indexed.execute("CREATE VIRTUAL TABLE temp.guard USING spans_guard")
    with pytest.raises(sqlite3.DatabaseError):
        one(indexed, "SELECT spans_index_drop()")
    assert uses_index(indexed, KINDS) and state(indexed) == "fresh"
    with pytest.raises(sqlite3.OperationalError, match="layout"):
        one(connect(), "SELECT spans_index()")


def test_a_long_chain_of_common_tables(indexed):
    links = [f"t{i + 1} AS (SELECT 1 + n AS n, name FROM t{i})" for i in range(120)]
    sql = f"WITH t0 AS (SELECT id AS n, name FROM spans), {', '.join(links)}"
    rows = safe_rows(indexed, f"{sql} SELECT n FROM t120 WHERE name <> '' ORDER BY -n LIMIT 1")
    assert rows == [[one(indexed, "SELECT max(id) FROM spans") + 120]]


def test_a_file_written_by_the_first_release(tmp_path):
    """That release imported the first five lines of the demo's traces. Then one span was renamed."""
    (tmp_path / "old.db").write_bytes(gzip.decompress((DATA / "format-1.db.gz").read_bytes()))
    db = connect(tmp_path / "old.db")
    asked = [KINDS, "SELECT name, attributes ->> '$.llm.model_name', max(end_time) FROM spans GROUP BY 1, 2"]
    assert state(db) == "stale" and all(uses_index(db, sql) for sql in asked)
    answers = [safe_rows(db, sql) for sql in asked]
    for call, expected in [("spans_index", "fresh"), ("spans_index_drop", "absent")]:
        assert state(db, call) == expected and [safe_rows(db, sql) for sql in asked] == answers
