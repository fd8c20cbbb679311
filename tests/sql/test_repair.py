"""spans_repair()."""

import sqlite3

import pytest
from forests import numbered
from support import connect, one


def content(db):
    return db.execute("SELECT * FROM spans ORDER BY id").fetchall()


@pytest.fixture
def right(db):
    """The fixture's spans as they should be. `db` is left with 30 of them wrong."""
    before = content(db)
    db.execute("UPDATE spans SET cumulative_error_count = 99 WHERE id <= 20")
    db.execute("UPDATE spans SET cumulative_llm_token_count_prompt = -1 WHERE id BETWEEN 11 AND 25")
    db.execute("UPDATE spans SET cumulative_llm_token_count_completion = 'x' WHERE id BETWEEN 26 AND 30")
    return before


def test_it_rewrites_only_what_is_wrong(db, right):
    changes = db.total_changes
    assert one(db, "SELECT spans_repair()") == 30 == db.total_changes - changes
    assert content(db) == right
    assert one(db, "SELECT spans_repair()") == 0
    assert not db.in_transaction


def test_it_joins_the_hosts_transaction(db, right):
    wrong = content(db)
    db.execute("BEGIN")
    assert one(db, "SELECT spans_repair()") == 30
    assert content(db) == right
    db.execute("ROLLBACK")
    assert content(db) == wrong


def test_it_commits_from_inside_a_scan(db, right, fixture_path):
    assert db.execute("SELECT spans_repair() FROM spans LIMIT 2").fetchall() == [(30,), (0,)]
    assert content(connect(fixture_path)) == right


@pytest.mark.parametrize("in_transaction", [False, True])
@pytest.mark.parametrize("failure", ["ABORT", "FAIL"])
def test_a_failure_halfway_changes_nothing(db, right, in_transaction, failure):
    db.execute(f"""CREATE TRIGGER stop BEFORE UPDATE ON spans WHEN old.id = 15
        BEGIN SELECT RAISE({failure}, 'stopped'); END""")
    if in_transaction:
        db.execute("BEGIN")
    db.execute("UPDATE spans SET name = 'the host wrote this' WHERE id = 1")
    wrong = content(db)
    with pytest.raises(sqlite3.IntegrityError, match="stopped"):
        one(db, "SELECT spans_repair()")
    assert content(db) == wrong
    assert db.in_transaction == in_transaction


def test_an_interrupt_leaves_all_or_nothing():
    outcomes = set()
    for calls_allowed in range(0, 400, 9):
        db = numbered(300, "i - 1")
        answers = iter([0] * calls_allowed)
        db.set_progress_handler(lambda answers=answers: next(answers, 1), 200)
        try:
            reported = one(db, "SELECT spans_repair()")
        except sqlite3.OperationalError:
            reported = 0
        db.set_progress_handler(None, 0)
        assert one(db, "SELECT count(*) FROM spans WHERE cumulative_error_count") == reported
        assert not db.in_transaction
        outcomes.add(reported)
    assert outcomes == {0, 300}


def test_a_view_cannot_call_it(db):
    db.execute("CREATE VIEW sly AS SELECT spans_repair()")
    with pytest.raises(sqlite3.OperationalError, match="unsafe use"):
        db.execute("SELECT * FROM sly")


def test_a_read_only_database_says_so(right, fixture_path):
    with pytest.raises(sqlite3.OperationalError, match="readonly"):
        one(connect(f"file:{fixture_path}?mode=ro", uri=True), "SELECT spans_repair()")
