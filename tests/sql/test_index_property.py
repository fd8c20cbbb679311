"""The index never changes an answer, whatever a writer that has not loaded us does to the file."""

import json
import math
import os
import random
import shutil
import sqlite3

import pytest
import random_data
from random_groups import random_grouping
from random_joins import random_join
from random_queries import random_filter, random_query, search
from random_shapes import random_shape
from support import DATA, connect, create_tables, one, safe_sql

SEEDS = range(int(os.environ.get("SPANS_SEEDS", "4")))


def rebuild_spans():
    """As a migration does it: a new table, filled from the old one, takes its name."""
    schema = (DATA / "schema.sql").read_text()
    definition = schema[schema.index("CREATE TABLE spans") :].split(";")[0].replace("spans", "rebuilt", 1)
    steps = [definition, "INSERT INTO rebuilt SELECT * FROM spans", "DROP TABLE spans"]
    steps += ["ALTER TABLE rebuilt RENAME TO spans", "CREATE INDEX spans_by_trace ON spans (trace_rowid)"]
    return ["PRAGMA foreign_keys = OFF", *steps, "UPDATE spans SET name = 'act' WHERE id % 9 = 0"]


def random_change(rng, spans, traces):
    """A list of statements, each alone or with its parameters."""
    some_id = rng.randrange(1, spans + 30)
    row = random_data.span(rng, rng.choice([None, some_id]), traces, odd=0.2)
    insert = random_data.INSERT_SPAN
    delete_trace = f"DELETE FROM traces WHERE id = {some_id % traces}"
    conflict = rng.choice(["REPLACE", "IGNORE", "FAIL", "ROLLBACK"])
    return rng.choice(
        [
            [(f"INSERT OR {conflict} {insert}", row)],
            [(f"REPLACE {insert}", [None, 1, f"{some_id:016x}", *row[3:]])],
            [(f"INSERT {insert} ON CONFLICT DO UPDATE SET attributes = excluded.attributes", row)],
            [
                f"UPDATE OR {conflict} spans SET span_id = printf('%016x', id + 1)"
                f" WHERE id % 97 = {some_id % 97}"
            ],
            [f"UPDATE OR {conflict} spans SET id = id + 1 WHERE id = {some_id}"],
            [(f"UPDATE spans SET span_kind = 'LLM', end_time = ? WHERE id % 31 = {some_id % 31}", [row[7]])],
            [f"UPDATE traces SET project_rowid = 2 WHERE id % 11 = {some_id % 11}"],
            [f"DELETE FROM spans WHERE id BETWEEN {some_id} AND {some_id + 5} OR id > {spans}"],
            # Left on, they would refuse other rows in a table with triggers, once keys are broken already.
            ["PRAGMA foreign_keys = ON", delete_trace, "PRAGMA foreign_keys = OFF"],
            [delete_trace],
            [(random_data.insert_annotation("span"), random_data.annotation(rng, spans)) for _ in range(20)],
            ["BEGIN", "DELETE FROM spans", "ROLLBACK"],
            rng.choice([["VACUUM"], rebuild_spans(), ["DELETE FROM trace_annotations"]]),
        ]
    )


def apply(writer, change):
    for statement in change:
        try:
            writer.execute(*([statement] if isinstance(statement, str) else statement))
        except sqlite3.IntegrityError:
            pass


def same(a, b):
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    both_real = isinstance(a, float) and isinstance(b, float)
    return math.isclose(a, b, rel_tol=1e-11, abs_tol=1e-7) if both_real else repr(a) == repr(b)


def random_question(rng):
    grain = rng.choice(["span", "span", "trace", "session", None, None, None, None, None, None])
    if not grain:
        return random_query(rng), None
    return f"SELECT count(*), sum(id) FROM {grain}_filter(:e)", {"e": random_filter(rng, grain)}


def compare(plain, indexed, question):
    sql, params = question
    expected, got = (safe_sql(db, sql, params, row_limit=5000) for db in (plain, indexed))
    assert "error" not in expected or expected["error"]["code"] == "execution_error", (sql, params, expected)
    assert same(got.get("rows"), expected.get("rows")), (sql, params, got.get("error"))
    if params:
        assert [list(indexed.execute(sql, params).fetchone())] == expected["rows"], params
    return got.get("applied", {}).get("column_index", False)


def compare_trees(plain, indexed):
    for sql in (
        "SELECT * FROM spans_tree",
        "SELECT id, depth, cumulative_error_count FROM spans_tree",
        "SELECT id, cumulative_tokens(id), cumulative_errors(id) FROM spans ORDER BY id",
    ):
        assert indexed.execute(sql).fetchall() == plain.execute(sql).fetchall(), sql
    for sql in ("SELECT * FROM span_fields", "SELECT * FROM annotation_summary"):
        assert same(*([list(row) for row in db.execute(sql)] for db in (plain, indexed))), sql


def twins(tmp_path, rng, spans, traces):
    paths = tmp_path / "plain.db", tmp_path / "indexed.db"
    source = sqlite3.connect(paths[0], isolation_level=None)
    create_tables(source)
    random_data.fill(source, rng, spans, traces)
    source.close()
    shutil.copyfile(*paths)
    writers = [sqlite3.connect(path, isolation_level=None) for path in paths]
    readers = [connect(path) for path in paths]
    for db in writers + readers:
        db.execute("PRAGMA synchronous = OFF")
    assert json.loads(one(readers[1], "SELECT spans_index()"))["state"] == "fresh"
    return writers, *readers


@pytest.mark.parametrize("seed", SEEDS)
def test_answers_survive_any_writer(tmp_path, seed):
    rng = random.Random(seed)
    writers, plain, indexed = twins(tmp_path, rng, 600, 50)
    used = []
    for _ in range(40):
        used += [compare(plain, indexed, random_question(rng)) for _ in range(10)]
        used += [compare(plain, indexed, (random_join(rng), None)) for _ in range(3)]
        change = random_change(rng, 600, 50)
        for writer in writers:
            apply(writer, change)
        if rng.random() < 0.3:
            assert json.loads(one(indexed, "SELECT spans_index()"))["state"] == "fresh"
    assert sum(used) > len(used) / 3


ACROSS_CHUNKS = [
    "SELECT p.name, count(*), sum(p.id) FROM spans c JOIN spans p ON p.span_id = c.parent_id"
    " WHERE c.id % 3 = 0 GROUP BY 1",
    "SELECT count(*) FROM spans WHERE parent_id NOT IN (SELECT span_id FROM spans WHERE name <> 'act')",
    "SELECT count(*), sum(n) FROM spans s JOIN (SELECT name, start_time t, count(*) n FROM spans"
    " GROUP BY 1, 2) g ON g.name = s.name AND t = start_time",
]


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_answers_across_chunks(tmp_path, seed):
    rng = random.Random(1000 + seed)
    writers, plain, indexed = twins(tmp_path, rng, 20_000, 4000)
    used = [compare(plain, indexed, random_question(rng)) for _ in range(25)]
    compare_trees(plain, indexed)
    for change in [random_change(rng, 20_000, 4000) for _ in range(3)]:
        for writer in writers:
            apply(writer, change)
    one(indexed, "SELECT spans_index()")
    for writer in writers:
        writer.execute("UPDATE spans SET name = 'act' WHERE id % 500 = 0")
    used += [compare(plain, indexed, random_question(rng)) for _ in range(25)]
    for writer in writers:
        writer.execute("UPDATE spans SET trace_rowid = 4001 - trace_rowid WHERE id % 700 = 1")
        writer.execute("DELETE FROM spans WHERE id % 900 = 2")
    compare_trees(plain, indexed)
    for sql in ACROSS_CHUNKS:
        assert compare(plain, indexed, (sql, None))
    assert safe_sql(indexed, "SELECT max(depth) FROM spans_tree")["applied"]["column_index"]
    assert sum(used) > len(used) / 2


def random_search(rng):
    return f"SELECT ({search(rng)}) = 1, count(*), sum(id) FROM spans s WHERE {search(rng)} GROUP BY 1"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("statement", [random_shape, random_grouping, random_search, random_join])
def test_nested_statements(tmp_path, statement, seed):
    compare_statements(tmp_path, statement, random.Random(2000 + seed), 400, 250)


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_many_groups_across_chunks(tmp_path, seed):
    compare_statements(tmp_path, random_grouping, random.Random(3000 + seed), 35_000, 25)


def compare_statements(tmp_path, statement, rng, spans, count):
    writers, plain, indexed = twins(tmp_path, rng, spans, spans // 10)
    for writer in writers:
        writer.execute("UPDATE spans SET name = 'act' WHERE id % 50 = 0")
    used = 0
    for _ in range(count):
        sql = statement(rng)
        expected, got = (safe_sql(db, sql, row_limit=5000) for db in (plain, indexed))
        assert "error" not in expected, (sql, expected)
        assert same(got.get("rows"), expected["rows"]), (sql, got.get("error"))
        used += got["applied"].get("column_index", False)
    assert used > 0.4 * count
