"""From spans to rows: traces, sessions, totals, repeats, annotations, transactions, older files."""

import json
import random
import sqlite3

import pytest
from otlp import TRACE, lines, load, request, rows, span
from support import column, connect, one

OTHER_TRACE = "f" * 32
TOTALS = """SELECT span_id, cumulative_error_count, cumulative_llm_token_count_prompt FROM spans
  WHERE trace_rowid = (SELECT id FROM traces WHERE trace_id = ?)"""


def call(number, parent, tokens=1, **fields):
    attributes = {"openinference.span.kind": "LLM", "llm.token_count.prompt": tokens, "llm.model_name": "m"}
    return span(number, parent, attributes | {"session.id": "s1"}, **fields)


def totals(db):
    return {int(id, 16): (errors, tokens) for id, errors, tokens in db.execute(TOTALS, [TRACE])}


@pytest.mark.parametrize("seed", range(40))
def test_totals_in_any_order_and_over_several_imports(seed):
    r = random.Random(seed)
    # Odd seeds allow cycles, which are cut as spans_tree cuts them; any may name a parent that never arrives.
    parents = {n: r.choice([None, 99, *range(1, 26 if seed % 2 else n)]) for n in range(1, 26)}
    own = {n: (r.random() < 0.3, r.randrange(3)) for n in parents}
    expected = dict.fromkeys(parents, (0, 0))
    for n, (errors, tokens) in own.items():
        seen, above = set(), n
        while above in parents and above not in seen:
            seen.add(above)
            expected[above] = (expected[above][0] + errors, expected[above][1] + tokens)
            above = parents[above]
    spans = [call(n, parents[n], own[n][1], status={"code": 2 * own[n][0]}) for n in parents]
    r.shuffle(spans)
    db, parts = connect(), r.choice([1, 1, 3])
    for part in range(parts):
        load(db, request(*spans[part::parts]))
    assert one(db, "SELECT spans_repair()") == 0
    assert seed % 2 or totals(db) == expected


@pytest.mark.parametrize("seed", range(20))
def test_huge_counts_are_stored_as_spans_tree_adds_them(seed):
    r = random.Random(seed)
    counts = {n: r.choice([1, -1]) * r.getrandbits(r.choice([4, 31, 32, 54, 63])) for n in range(1, 9)}
    db = connect()
    load(db, request(*(call(n, r.randrange(n > 1, n), counts[n]) for n in reversed(counts))))
    assert column(db, "SELECT llm_token_count_prompt FROM spans ORDER BY span_id") == list(counts.values())
    assert totals(db)[1][1] == pytest.approx(sum(counts.values()))
    assert one(db, "SELECT spans_repair()") == 0


@pytest.mark.parametrize("order", [1, -1])
def test_a_long_chain(order):
    db = connect()
    load(db, request(*[call(n, n - 1) for n in range(1, 10001)][::order]))
    assert totals(db) == {n: (0, 10001 - n) for n in range(1, 10001)}


def test_a_parent_in_another_trace_gets_nothing():
    db = connect()
    load(db, request(call(2, 1, traceId=OTHER_TRACE), call(1, None), call(3, 1, traceId=OTHER_TRACE)))
    assert totals(db) == {1: (0, 1)}


def test_projects_and_sessions():
    db = connect()
    named = {"openinference.project.name": "shop"}
    load(
        db,
        lines(
            request(span(5), span(6, 5, {"session.id": " s1 "}), resource=named),
            request(span(1, 5, {"session.id": "s2"})),
        ),
    )
    load(db, request(span(9, None, {"session.id": "s1"}, traceId=OTHER_TRACE), resource=named), "mine")
    sql = "SELECT (SELECT name FROM projects WHERE id = project_rowid), project_session_rowid FROM traces"
    assert db.execute(sql).fetchall() == [("shop", 1), ("mine", 1)]
    assert rows(db)["project_sessions"] == [
        (1, "s1", 1, "2026-03-01 00:00:00.000001", "2026-03-01 00:00:01.000009")
    ]


def test_repeats_change_nothing_and_conflicts_are_reported():
    db = connect()
    first = load(db, request(call(1, None), call(2, 1), call(2, 1, 50)))
    assert (first["spans"], first["repeated_spans"], first["traces"], first["sessions"]) == (2, 1, 1, 1)
    before = db.total_changes
    again = load(db, request(call(1, None), call(2, 1, traceId=OTHER_TRACE)))
    assert (again["spans"], again["repeated_spans"], again["conflicting_spans"]) == (0, 1, 1)
    assert all(id in again["warnings"][0] for id in (TRACE, OTHER_TRACE, f"{2:016x}"))
    assert db.total_changes == before


SPAN_ID = f"{1:016x}"
NOTE = {
    "name": "quality",
    "annotator_kind": "LLM",
    "result": {"label": "good", "score": 1, "explanation": "why"},
}
OWNERS = {
    "span_annotations": {"span_id": SPAN_ID},
    "document_annotations": {"span_id": SPAN_ID, "document_position": 2},
    "trace_annotations": {"trace_id": TRACE},
    "project_session_annotations": {"session_id": "s1"},
}


@pytest.mark.parametrize("table", OWNERS)
def test_annotations(table):
    db = connect()
    db.execute("PRAGMA foreign_keys = ON")
    note = NOTE | OWNERS[table] | {"metadata": {"impact": "é"}, "created_at": "2026-03-02T01:00:00+01:00"}
    assert load(db, lines(note, request(call(1, None))))["annotations"] == 1
    columns = "name, label, score, explanation, metadata, annotator_kind, identifier, source, created_at"
    sql = f"SELECT {columns} FROM {table}"
    expected = (
        "quality",
        "good",
        1.0,
        "why",
        '{"impact":"é"}',
        "LLM",
        "",
        "API",
        "2026-03-02 00:00:00.000000",
    )
    assert db.execute(sql).fetchall() == [expected]
    before = db.total_changes
    assert load(db, [note])["repeated_annotations"] == 1 and db.total_changes == before
    summary = load(db, {"data": [note | {"result": {"label": "poor"}}, note | {"identifier": "second"}]})
    assert (summary["annotations"], summary["updated_annotations"]) == (1, 1)
    assert db.execute(f"SELECT label, score FROM {table} ORDER BY id").fetchall() == [
        ("poor", None),
        ("good", 1),
    ]


@pytest.mark.parametrize(
    "fields, message",
    [
        ({"span_id": "f" * 16}, "the annotated span f{16} is not in the database"),
        ({"annotator_kind": "ROBOT"}, "an annotation's annotator_kind .* HUMAN LLM CODE"),
        ({"result": {"score": "high"}}, "an annotation's score is not a number"),
        ({"document_position": -1}, "document_position must be"),
        ({"name": ""}, "an annotation has no name"),
    ],
)
def test_bad_annotations(fields, message):
    db = connect()
    with pytest.raises(sqlite3.OperationalError, match="line 2: " + message):
        load(db, lines(request(span(1)), NOTE | {"span_id": SPAN_ID} | fields))
    assert rows(db) == {}


MANY = json.dumps(request(*[call(n, n - 1) for n in range(1, 400)]))


def test_inside_the_hosts_transaction():
    db = connect()
    db.executescript("CREATE TABLE mine (a); BEGIN; INSERT INTO mine (rowid) VALUES (77)")
    with pytest.raises(sqlite3.OperationalError, match="bad JSON"):
        load(db, MANY + "{")
    assert db.in_transaction and rows(db) == {}
    assert load(db, MANY)["spans"] == 399
    assert (one(db, "SELECT count(*) FROM mine"), one(db, "SELECT last_insert_rowid()")) == (1, 77)
    db.execute("ROLLBACK")
    assert rows(db) == {}


@pytest.mark.parametrize("opening", ["", "BEGIN;"])
def test_one_call_for_each_row_of_a_table(opening, tmp_path):
    db = connect(tmp_path / "t.db")
    db.executescript(f"PRAGMA journal_mode = WAL; {opening} CREATE TABLE files (content)")
    db.executemany("INSERT INTO files VALUES (?)", [[lines(request(span(n)))] for n in (1, 2, 3)])
    assert column(db, "SELECT spans_import(content) ->> 'spans' FROM files") == [1, 1, 1]
    assert db.in_transaction == bool(opening)


def test_only_a_plain_select_may_call_it():
    db = connect()
    db.executescript("CREATE TABLE log (a); CREATE VIEW v AS SELECT spans_import('[]')")
    for sql, message in [
        ("SELECT * FROM v", "unsafe use"),
        ("INSERT INTO log SELECT spans_import('[]')", "plain SELECT"),
        ("SELECT spans_import(NULL)", "readfile"),
        ("SELECT spans_import('[]', NULL, '{\"ofline\": true}')", "unknown"),
    ]:
        with pytest.raises(sqlite3.OperationalError, match=message):
            db.execute(sql)
    assert rows(db) == {}


@pytest.mark.parametrize("opening", ["", "BEGIN"])
@pytest.mark.parametrize("how", ["interrupt", "handler"])
def test_stopped_at_any_point(opening, how):
    content = lines(request(call(1, None), call(2, 1)))
    for stop_at in range(0, 10**6, 79):
        db, calls = connect(), iter(range(10**9))
        db.execute(opening)

        def handler(db=db, calls=calls, stop_at=stop_at):
            return next(calls) >= stop_at and (how == "handler" or db.interrupt())

        db.set_progress_handler(handler, 1)
        try:
            load(db, content)
            assert stop_at > 500
            break
        except sqlite3.OperationalError as error:
            assert "interrupt" in str(error)
        db.set_progress_handler(None, 1)
        assert opening or not db.in_transaction
        assert rows(db) == {} or totals(db) == {1: (0, 2), 2: (0, 1)}


@pytest.mark.parametrize("opening", ["", "BEGIN"])
def test_a_full_disk(opening, tmp_path):
    db = connect(tmp_path / "t.db")
    load(db, request(span(1000)))
    before = rows(db)
    db.executescript(f"PRAGMA max_page_count = {one(db, 'PRAGMA page_count') + 8}; {opening}")
    with pytest.raises(sqlite3.OperationalError, match="full"):
        load(db, MANY)
    assert rows(db) == before


def test_a_phoenix_file_stays_valid(db):
    def others():
        return [
            db.execute(f"SELECT * FROM {table}").fetchall()
            for table in ("sqlite_master", "generative_models")
        ]

    before = others()
    db.execute("PRAGMA foreign_keys = ON")
    load(db, lines(request(call(1, None), call(2, 1)), *(NOTE | owner for owner in OWNERS.values())))
    assert others() == before and totals(db) == {1: (0, 2), 2: (0, 1)}
    assert column(db, "PRAGMA foreign_key_check") == [] and column(db, "PRAGMA integrity_check") == ["ok"]


def test_the_oldest_layout():
    db = connect()
    load(db, "[]")
    db.executescript(
        """DROP TABLE span_cost_details; DROP TABLE span_costs; DROP TABLE project_session_annotations;
        DROP TABLE project_sessions; DROP TABLE traces; DROP TABLE span_annotations;
        CREATE TABLE traces (id INTEGER PRIMARY KEY, project_rowid, trace_id UNIQUE, start_time, end_time);
        CREATE TABLE span_annotations (id INTEGER PRIMARY KEY, span_rowid, name, label, score, explanation,
          metadata, annotator_kind, created_at, updated_at);
        ALTER TABLE spans DROP COLUMN llm_token_count_prompt;
        ALTER TABLE spans DROP COLUMN llm_token_count_completion"""
    )
    note = NOTE | {"span_id": SPAN_ID}
    load(db, lines(request(call(1, None)), note))
    assert load(db, lines(request(call(2, 1)), note | {"result": {"score": 0}}))["updated_annotations"] == 1
    assert totals(db) == {1: (0, 2), 2: (0, 1)}
    for newer in ({"identifier": "x"}, {"span_id": None, "session_id": "s1"}):
        with pytest.raises(sqlite3.OperationalError, match="came with Phoenix"):
            load(db, note | newer)


@pytest.mark.parametrize("table", ["spans", "projects"])
def test_a_table_of_the_users_own_is_left_alone(table):
    db = connect()
    db.execute(f"CREATE TABLE {table} (a)")
    with pytest.raises(sqlite3.OperationalError, match="into a new database"):
        load(db, MANY)
    assert column(db, "SELECT name FROM sqlite_master") == [table]


def test_a_guarded_connection_may_not_import(db):
    db.execute("CREATE VIRTUAL TABLE temp.guard USING spans_guard")
    with pytest.raises(sqlite3.DatabaseError, match="spans_import"):
        load(db, MANY)
