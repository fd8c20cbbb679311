"""Each query of SQLite's sqllogictest suite gives the same rows through safe_sql as without it."""

import gzip
import math
import sqlite3

import pytest
from support import SHARED, column, connect, safe_sql

FILES = sorted((SHARED / "sqllogictest").glob("*.test.gz")) if SHARED else []


def records(path):
    for block in gzip.decompress(path.read_bytes()).decode().replace("\r", "").split("\n\n"):
        lines = [line for line in block.splitlines() if not line.startswith(("#", "skipif", "onlyif"))]
        if lines and lines[0].startswith(("query", "statement")):
            yield lines[0].split()[0], "\n".join(lines[1:]).split("\n----")[0]


def as_in_json(cell):
    return None if isinstance(cell, float) and math.isinf(cell) else cell


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_same_rows(path):
    db = connect()
    compared = 0
    for kind, sql in records(path):
        try:
            expected = [[as_in_json(cell) for cell in row] for row in db.execute(sql)]
        except sqlite3.Error:
            continue
        if kind == "statement":
            tables = column(db, "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
            policy = {"tables": {name: {} for name in tables}, "limits": {"rows": 100000}}
            continue
        reply = safe_sql(db, sql, policy=policy)
        assert repr(reply.get("rows")) == repr(expected), (sql, reply)
        compared += 1
    assert compared > 500
