"""Phoenix's behaviour, as model-written cases: guarded SQL and the three filter languages."""

import hashlib
import json
import math
import shutil
import sqlite3

import pytest
from support import cases, column, connect, one, safe_rows, safe_sql

SQL_CASES = cases("sql.jsonl")
FILTER_CASES = cases("filters.jsonl")
TABLES = {"span": "spans", "trace": "traces", "session": "project_sessions"}


@pytest.fixture(scope="module", params=["plain", "indexed"])
def source(request, pristine_fixture, tmp_path_factory):
    path = shutil.copyfile(pristine_fixture, tmp_path_factory.mktemp("conformance") / "traces.db")
    db = connect(path)
    if request.param == "indexed":
        db.execute("SELECT spans_index()").fetchall()
    before = hashlib.sha256(path.read_bytes()).digest()
    yield db
    db.close()
    assert hashlib.sha256(path.read_bytes()).digest() == before


def same_cell(got, expected):
    if isinstance(expected, float):
        return isinstance(got, float) and math.isclose(got, expected, rel_tol=1e-9, abs_tol=1e-12)
    return type(got) is type(expected) and got == expected


def same_rows(got, expected, ordered=True):
    if not ordered:
        got, expected = (sorted(rows, key=rounded) for rows in (got, expected))
    return [len(row) for row in got] == [len(row) for row in expected] and all(
        same_cell(*pair) for rows in zip(got, expected) for pair in zip(*rows)
    )


def rounded(row):
    return [f"{cell:.6g}" if isinstance(cell, float) else repr(cell) for cell in row]


@pytest.mark.parametrize("case", SQL_CASES, ids=lambda case: case["sql"][:70])
def test_sql(source, case):
    reply = safe_sql(source, case["sql"], case.get("params"))
    if case.get("refused"):
        assert set(reply) == {"error"} and reply["error"]["code"] and "CANARY" not in json.dumps(reply)
        return
    assert "error" not in reply, reply
    assert same_rows(reply["rows"], case["rows"], case["ordered"]), (reply, case["rows"])
    assert reply["columns"] == case.get("columns", reply["columns"])


@pytest.mark.parametrize("case", FILTER_CASES, ids=lambda case: f"{case['grain']}:{case['expr'][:70]!r}")
def test_filter(source, case):
    grain, expr = case["grain"], case["expr"]
    as_table = f"SELECT id FROM {grain}_filter(:e) ORDER BY id"
    as_scalar = f"SELECT id FROM {TABLES[grain]} WHERE {grain}_filter(:e, id) ORDER BY id"
    verdict = json.loads(one(source, "SELECT span_filter_check(?, ?)", expr, grain))
    assert verdict["ok"] != case.get("refused", False), (verdict, case.get("why"))
    for sql in (as_table, as_scalar):
        if case.get("refused"):
            with pytest.raises(sqlite3.OperationalError):
                source.execute(sql, {"e": expr}).fetchall()
            assert "error" in safe_sql(source, sql, {"e": expr})
        else:
            assert [row[0] for row in source.execute(sql, {"e": expr})] == case["ids"]
            assert [row[0] for row in safe_rows(source, sql, {"e": expr}, row_limit=5000)] == case["ids"]
    if not case.get("refused"):
        assert sorted(column(source, one(source, "SELECT span_filter_sql(?, ?)", expr, grain))) == case["ids"]
        totals = safe_rows(source, f"SELECT count(*), sum(id) FROM {grain}_filter(:e)", {"e": expr})
        assert totals == [[len(case["ids"]), sum(case["ids"]) or None]]
