"""How a filter table finds its rows: in batches, on trial, and with a statement that it keeps."""

import random
import shutil
import sqlite3

import pytest
import random_data
from support import column, connect, create_tables, one, safe_sql

SPANS = 6000


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """The same rows without the index and with it. Many start at the same time."""
    folder = tmp_path_factory.mktemp("search")
    plain = connect(folder / "plain.db")
    create_tables(plain)
    random_data.fill(plain, random.Random(8), SPANS, 1500)
    indexed = connect(shutil.copyfile(folder / "plain.db", folder / "indexed.db"))
    one(indexed, "SELECT spans_index()")
    return plain, indexed


def rows_and_index_use(db, sql, *parameters):
    seen = []
    db.set_trace_callback(seen.append)
    rows = db.execute(sql, parameters).fetchall()
    db.set_trace_callback(None)
    return rows, any("spans_index_log" in statement for statement in seen)


@pytest.mark.parametrize("count", [0, 1, 2, 8, 9, 255, 256, 257, 2049, 2400, SPANS])
def test_batches_of_ids_lose_no_row(twins, count):
    for db in twins:
        db.execute("BEGIN")
        db.execute("UPDATE spans SET name = 'wanted' WHERE id <= ?", (count,))
        for selected in ("id", "rowid"):
            ids = column(db, f"SELECT {selected} FROM span_filter('name == \"wanted\"')")
            assert sorted(ids) == list(range(1, count + 1))
        db.execute("ROLLBACK")


def test_a_caller_who_stops_early_has_read_little(twins):
    db, opcodes = twins[0], []
    db.set_progress_handler(lambda: opcodes.append(100), 100)
    assert one(db, "SELECT EXISTS (SELECT 1 FROM span_filter('span_kind == \"LLM\"') WHERE id % 50 = 0)")
    db.set_progress_handler(None, 0)
    assert sum(opcodes) < SPANS


@pytest.mark.parametrize("seed", range(12))
def test_a_limit_that_reads_too_much_goes_on_with_the_index(twins, seed):
    rng = random.Random(seed)
    plain, indexed = twins
    expr = f"llm.token_count.prompt < {rng.randrange(2, 9)}"
    order = rng.choice(["", "ORDER BY start_time", "ORDER BY start_time DESC", "ORDER BY id DESC"])
    key = "id" if "id" in order else "start_time"
    every = plain.execute(f"SELECT {key}, id FROM span_filter(?) {order}", (expr,)).fetchall()
    limit, offset = len(every) + rng.randrange(-1, 3), rng.randrange(2)
    sql = f"SELECT {key}, id FROM span_filter(?) {order} LIMIT {limit} OFFSET {offset}"
    for _ in range(2):
        rows, used_index = rows_and_index_use(indexed, sql, expr)
        expected = every[offset : offset + limit]
        assert used_index and len(set(rows)) == len(rows) == len(expected) and set(rows) <= set(every)
        assert not order or [row[0] for row in rows] == [row[0] for row in expected]


def test_a_limit_that_is_soon_met_leaves_the_index_alone(twins):
    sql = "SELECT id FROM span_filter('span_kind == \"LLM\"') ORDER BY id DESC LIMIT 400"
    assert rows_and_index_use(twins[1], sql) == (twins[0].execute(sql).fetchall(), False)


def test_a_kept_statement_sees_new_values_and_new_rows(db):
    sql = "SELECT count(*) FROM span_filter(?) WHERE id > ?"
    for kind, after in [("LLM", 0), ("LLM", 300), ("TOOL", 300), ("TOOL", 300)]:
        expected = one(db, "SELECT count(*) FROM spans WHERE span_kind = ? AND id > ?", kind, after)
        assert one(db, sql, f"span_kind == '{kind}'", after) == expected
        db.execute("UPDATE spans SET span_kind = 'TOOL' WHERE id % 7 = ?", (expected % 7,))


def test_a_kept_statement_gives_way_to_a_new_index(db):
    sql = "SELECT count(*) FROM span_filter('latency_ms > 9')"
    rows, _ = rows_and_index_use(db, sql)
    one(db, "SELECT spans_index()")
    assert rows_and_index_use(db, sql) == (rows, True)


@pytest.mark.parametrize("source", ["span_filter('name != \"\"')", "spans_tree(1) WHERE name <> ''"])
def test_each_new_statement_is_authorized_anew(db, source):
    denied = set()
    db.set_authorizer(lambda _, *names: sqlite3.SQLITE_DENY if names[:2] in denied else sqlite3.SQLITE_OK)
    assert one(db, f"SELECT count(*) FROM {source}")
    denied.add(("spans", "name"))
    with pytest.raises(sqlite3.DatabaseError, match="prohibited"):
        one(db, f"SELECT count(*) AS again FROM {source}")


def test_sql_gets_nothing_from_the_inner_functions(db):
    calls = "spans_inner_search(1), spans_inner_search('x', 2), spans_inner_trace(), spans_inner_trace(1, 2)"
    assert "error" in safe_sql(db, "SELECT spans_inner_search(1)")
    assert db.execute(f"SELECT {calls}").fetchall() == [(None,) * 4]
