"""Calls inside the host's own writes, beside its temp tables, and after a migration."""

import sqlite3
from contextlib import closing

import pytest
from support import column, connect, one


@pytest.fixture(params=["SELECT 1", "SELECT spans_index()"])
def host(request, db):
    db.execute(request.param)
    return db


@pytest.mark.parametrize(
    "condition",
    [
        "span_filter('parent_span is None', id)",
        "NOT span_filter('parent_span is not None', span_id)",
        "span_filter('span_kind != \"LLM\"', parent_id)",
        "id % 2 AND trace_filter('error_count > 0', trace_rowid)",
        "trace_filter(iif(id % 2, 'num_spans > 10', 'num_spans < 5'), trace_rowid)",
        "cumulative_errors(id) > 0",
    ],
)
def test_a_delete_takes_the_rows_that_a_select_finds(host, condition):
    kept = column(host, f"SELECT id FROM spans WHERE ({condition}) IS NOT TRUE ORDER BY id")
    assert host.execute(f"DELETE FROM spans WHERE {condition}").rowcount
    assert kept and column(host, "SELECT id FROM spans ORDER BY id") == kept


def test_an_update_stores_the_totals_from_before_it(host):
    totals = column(host, "SELECT cumulative_errors(id) FROM spans ORDER BY id")
    host.execute("UPDATE spans SET cumulative_error_count = cumulative_errors(id), status_code = 'OK'")
    assert column(host, "SELECT cumulative_error_count FROM spans ORDER BY id") == totals


def test_a_statement_that_is_run_again_looks_again(host):
    counts = []
    for _ in range(2):
        counts.append(one(host, "SELECT count(*) FROM span_filter('parent_span is None')"))
        deleted = host.execute("DELETE FROM spans WHERE span_filter('parent_span is None', id)").rowcount
        assert deleted == counts[-1]
    assert counts[0] != counts[1]


@pytest.mark.parametrize("kind", ["TABLE", "VIEW"])
def test_a_filter_reads_a_temp_table_that_hides_the_stored_one(host, kind):
    host.execute(f"CREATE TEMP {kind} Spans AS SELECT * FROM main.spans WHERE id < 100")
    expected = one(host, "SELECT count(*) FROM spans WHERE span_kind = 'LLM'")
    assert one(host, "SELECT count(*) FROM span_filter('span_kind == \"LLM\"')") == expected


@pytest.mark.parametrize(
    "call",
    [
        "safe_sql('SELECT count(*) FROM spans') ->> '$.rows[0][0]' > 0",
        "span_filter('metadata[\"absent\"] is None', 1)",
        "spans_index_status() ->> '$.state' IS NOT NULL",
        "spans_index() ->> '$.state' = 'fresh'",
        "spans_index_drop() ->> '$.state' = 'absent'",
        "spans_repair() IS NOT NULL",
        "spans_import('{\"resourceSpans\": []}') IS NOT NULL",
    ],
)
def test_a_call_follows_another_connections_migration(host, fixture_path, call):
    assert one(host, f"SELECT {call}")
    with closing(sqlite3.connect(fixture_path)) as other:
        other.execute("ALTER TABLE spans ADD COLUMN extra")
    assert one(host, f"SELECT {call}")


def test_an_index_that_another_connection_has_dropped(db, fixture_path):
    one(db, "SELECT spans_index()")
    one(connect(fixture_path), "SELECT spans_index_drop()")
    assert one(db, "SELECT spans_index_drop() ->> '$.state'") == "absent"
