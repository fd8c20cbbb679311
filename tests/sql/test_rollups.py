"""The cumulative_* functions."""

import sqlite3

import pytest
from forests import add, database, numbered, set_cost, span, traces_read
from support import column, one


def reporting(**counts):
    return {"llm": {"token_count": counts}}


def test_an_agent_that_repeats_its_calls_usage_is_not_counted_twice():
    db = database(
        span("agent", kind="AGENT", attributes=reporting(prompt=800, completion=100, total=900)),
        span("one", "agent", tokens=(350, 50)),
        span("two", "agent", tokens=(450, 50)),
    )
    parts = [None, "total", "prompt", "COMPLETION"]
    assert [one(db, "SELECT cumulative_tokens('agent', ?)", part) for part in parts] == [900, 900, 800, 100]


@pytest.mark.parametrize(
    "below, phoenix",
    [
        ([span("chain", "top"), span("inner", "chain", tokens=(70, 0))], 140),
        ([span("inner", "top", tokens=(0, 0))], 70),
    ],
)
def test_an_llm_span_around_another(below, phoenix):
    db = database(span("top", tokens=(70, 0)), *below)
    assert one(db, "SELECT cumulative_tokens('top')") == 70
    assert one(db, "SELECT cumulative_llm_token_count_prompt FROM spans_tree('top')") == phoenix


@pytest.mark.parametrize(
    "details, expected",
    [
        ({"attributes": reporting(prompt=3, completion=4)}, 7),
        ({"attributes": reporting(prompt=3, completion=4), "tokens": (10, 0)}, 10),
        ({"attributes": reporting(total=9), "tokens": (0, 0)}, 9),
        ({"attributes": reporting(prompt="12", completion="many")}, 12),
        ({"attributes": {"llm.token_count.prompt": 5}}, 5),
        ({"attributes": {"llm": 1, "llm.token_count": {"completion": 6}}}, 6),
        ({"attributes": {"metadata": reporting(prompt=5), "llm": {"token_count": None}}}, 0),
        ({"tokens": (2**63 - 1, 2**63 - 1)}, 2.0**64),
    ],
)
def test_a_spans_own_tokens(details, expected):
    assert one(database(span("a", **details)), "SELECT cumulative_tokens('a')") == expected


def test_cost():
    db = database(
        span("agent", attributes={"llm": {"cost": {"total": 9.0}}}),
        span("priced", "agent"),
        span("reported", "agent", attributes={"llm": {"cost": {"prompt": 0.25, "completion": 0.25}}}),
        span("unpriced", "agent"),
        span("outer"),
        span("free", "outer"),
    )
    for span_id, cost in [("priced", 1.0), ("unpriced", None), ("outer", 2.0), ("free", 0.0)]:
        set_cost(db, span_id, cost)
    assert column(db, "SELECT cumulative_cost(span_id) FROM spans ORDER BY id") == [1.5, 1, 0.5, None, 2, 0]
    assert one(db, "SELECT cumulative_cost('trace1')") == 3.5


@pytest.mark.parametrize(
    "expression, expected",
    [
        ("1", [3, 2, 1]),
        ("latency_ms / 2", [100, 50, 20]),
        ("metadata['retries']", [3.5, 1.5, None]),
        ("llm_token_count_prompt", [9, 4, 4]),
        ("total_cost", [0.5, 0.5, 0.5]),
        ("metadata['absent']", [None] * 3),
        (None, [None] * 3),
    ],
)
def test_sums(expression, expected):
    db = database(
        span("a", attributes={"metadata": {"retries": 2}}, tokens=(5, 0)),
        span("b", "a", 0, 60, attributes={"metadata": {"retries": 1.5}}),
        span("c", "b", 0, 40, attributes={"metadata": {"retries": "many"}}, tokens=(4, 0)),
    )
    set_cost(db, "c", 0.5)
    assert column(db, "SELECT cumulative_sum(span_id, ?) FROM spans ORDER BY id", expression) == expected


@pytest.mark.parametrize("expression", ["name", "1 +", "", "1; DROP TABLE spans"])
def test_a_sum_of_what_is_not_a_number_is_refused(shared_db, expression):
    with pytest.raises(sqlite3.OperationalError):
        one(shared_db, "SELECT cumulative_sum('unknown', ?)", expression)


def test_sums_keep_apart():
    db = numbered(60, "iif(i < 3, NULL, i % 3)", "i % 3 + 1")
    assert traces_read(db, "SELECT cumulative_sum(id, '1'), cumulative_sum(id, 'latency_ms') FROM spans") == 6
    varying = "SELECT cumulative_sum('trace1', id % 25) FROM spans ORDER BY id"
    assert column(db, varying) == [20 * (row % 25) for row in range(1, 61)]


def test_a_trace_id_covers_all_its_roots():
    db = database(span("a", error=""), span("b", "lost", error=""), span("c", "a", error="", trace=2))
    db.execute("INSERT INTO traces VALUES (3, 1, 'empty', 0, 0, NULL)")
    expected = {"trace1": 2, "a": 1, 1: 1, "trace2": 1, "empty": 0, "unknown": None, 99: None, None: None}
    assert {root: one(db, "SELECT cumulative_errors(?)", root) for root in expected} == expected


def test_an_unknown_kind_of_token_is_refused(shared_db):
    with pytest.raises(sqlite3.OperationalError, match="cannot be 'input'.*\n.*prompt completion"):
        one(shared_db, "SELECT cumulative_tokens(1, 'input')")


def test_each_trace_is_read_once_in_any_order_of_rows():
    db = numbered(3000, "i - 100", "i % 100 + 1")
    calls = "cumulative_errors(span_id), cumulative_tokens(id), cumulative_tokens(id, 'prompt')"
    # The first row reads its trace again as each call asks for more.
    assert traces_read(db, f"SELECT {calls}, cumulative_cost(id) FROM spans") == 100 + 3


def test_a_cache_that_overflows_stays_right_and_then_grows():
    db = numbered(150000, "i - 5000", "i % 5000 + 1")
    sql = "SELECT sum(cumulative_errors(id)), sum(cumulative_tokens(id)), max(cumulative_cost(id)) FROM spans"
    assert db.execute(sql).fetchone() == (5000 * 30 * 31 // 2, 150000, None)
    assert 5003 < traces_read(db, sql) < 3 * 5000


def test_a_write_between_two_rows_is_seen():
    db = database(span("a"))
    rows = db.execute("SELECT cumulative_errors('a') FROM json_each('[1, 2, 3, 4]')")
    assert rows.fetchone() == (0,)
    add(db, [span("b", "a", error="")])
    assert rows.fetchall()[-1] == (1,)


def test_they_work_inside_an_update():
    db = numbered(50, "i - 1")
    db.execute("UPDATE spans SET cumulative_error_count = cumulative_errors(span_id)")
    assert column(db, "SELECT cumulative_error_count FROM spans ORDER BY id") == list(range(50, 0, -1))


def test_closing_needs_no_clean_up(tmp_path):
    db = database(span("a"), path=tmp_path / "a.db")
    db.execute("PRAGMA journal_mode = WAL")
    assert one(db, "SELECT cumulative_errors(id) FROM spans_tree('a')") == 0
    assert (tmp_path / "a.db-wal").exists()
    db.close()
    assert not (tmp_path / "a.db-wal").exists()
