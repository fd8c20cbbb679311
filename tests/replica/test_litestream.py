"""A live database, replicated by Litestream to a folder and restored, gives the same answers."""

import json
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager

import pytest
from otlp import lines, load, request, span
from support import connect, one, questions, run, safe_sql

PATIENCE_SECONDS = 60
BY_KIND = "SELECT span_kind, count(*), max(latency_ms) FROM spans GROUP BY 1 ORDER BY 1"


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@contextmanager
def replicating(db, path):
    """Yields a function that gives a restored copy, once that has caught up with `db`."""
    address, copy = (path.parent / "replica").as_uri(), path.parent / "restored.db"

    def has_caught_up():
        for stale in path.parent.glob("restored.db*"):
            stale.unlink()
        if run("restore", "-o", copy, address, program="litestream").returncode or not copy.exists():
            return False
        with closing(sqlite3.connect(copy)) as restored:
            return one(restored, "PRAGMA user_version") == one(db, "PRAGMA user_version")

    def restore():
        db.execute(f"PRAGMA user_version = {one(db, 'PRAGMA user_version') + 1}")
        wait_for(has_caught_up)
        return closing(connect(copy))

    with subprocess.Popen(["litestream", "replicate", path, address]) as process:
        try:
            wait_for(lambda: one(db, "SELECT count(*) FROM sqlite_master WHERE name GLOB '_litestream*'") > 1)
            yield restore
        finally:
            process.terminate()


def answers(db):
    project = {"project": one(db, "SELECT name FROM projects ORDER BY id")}
    direct = ["SELECT * FROM spans_tree()", "SELECT id FROM span_filter('latency_ms > 500') ORDER BY 1"]
    guarded = [safe_sql(db, sql, project) for sql in [BY_KIND, *(sql for _, sql in questions())]]
    return [reply["rows"] for reply in guarded] + [db.execute(sql).fetchall() for sql in direct]


def index_state(db):
    return json.loads(one(db, "SELECT spans_index_status()"))["state"]


def write(db, first):
    for number in range(first, first + 20):
        load(db, lines(request(span(number))))
    db.execute("UPDATE spans SET span_kind = 'TOOL' WHERE id % 50 = ?", [first % 50])
    db.execute("DELETE FROM spans WHERE id = ?", [first // 100])


@pytest.fixture
def live(db):
    db.execute("PRAGMA journal_mode = WAL")
    return db


def test_the_replica_answers_from_the_index(live, fixture_path):
    with replicating(live, fixture_path) as restore:
        live.execute("SELECT spans_index()")
        for first, state in [(1001, "stale"), (2002, "fresh")]:
            write(live, first)
            if state == "fresh":
                live.execute("SELECT spans_index()")
            with restore() as replica:
                assert one(replica, "PRAGMA integrity_check") == "ok"
                assert index_state(replica) == state
                assert safe_sql(replica, BY_KIND)["applied"]["column_index"]
                assert answers(replica) == answers(live)


def test_an_index_from_before_litestream_is_unused_until_refreshed(live, fixture_path):
    live.execute("SELECT spans_index()")
    with replicating(live, fixture_path) as restore:
        live.execute("UPDATE spans SET span_kind = 'TOOL' WHERE id % 7 = 0")
        with restore() as replica:
            assert index_state(replica) == "unverified"
            assert answers(replica) == answers(live)
        live.execute("SELECT spans_index()")
        with restore() as replica:
            assert index_state(replica) == "fresh"
            assert answers(replica) == answers(live)
