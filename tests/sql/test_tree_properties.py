"""spans_tree and the rollups against recursive CTEs and plain definitions, on random forests."""

import random
from datetime import datetime, timedelta

import pytest
from forests import BELOW, EPOCH, database, random_forests, span
from support import column, safe_sql

SEEDS = range(40)

WALK = """WITH RECURSIVE walk(id, span_id, trace, depth, start_time) AS (
  SELECT id, span_id, trace_rowid, 0, start_time FROM spans WHERE span_id = ?1
  UNION ALL SELECT s.id, s.span_id, trace, depth + 1, s.start_time FROM walk w JOIN spans s
    ON s.parent_id = w.span_id AND +s.trace_rowid = w.trace WHERE s.span_id <> ?1 AND depth < ?2
  ORDER BY 4 DESC, 5, 1)
SELECT id, depth FROM walk"""

CLIMB = """WITH RECURSIVE up(id, parent_id, trace) AS (
  SELECT id, parent_id, trace_rowid FROM spans WHERE span_id = ?1
  UNION SELECT s.id, s.parent_id, trace FROM up JOIN spans s
    ON s.span_id = up.parent_id AND s.trace_rowid = trace)
SELECT id FROM up"""


def rows(db, sql, *parameters):
    return db.execute(sql, parameters).fetchall()


@pytest.mark.parametrize("seed", SEEDS)
def test_walks(seed):
    db = random_forests(seed)
    for root in column(db, "SELECT span_id FROM spans"):
        for limit in (2, 1000):
            expected = rows(db, WALK, root, limit)
            assert rows(db, "SELECT id, depth FROM spans_tree(?, ?)", root, limit) == expected
        assert rows(db, "SELECT id FROM spans_tree(?, NULL, 'ancestors')", root) == rows(db, CLIMB, root)


@pytest.mark.parametrize("seed", SEEDS)
def test_totals_and_flags(seed):
    db = random_forests(seed)
    cte = f"""{BELOW} SELECT top, sum(d.status_code = 'ERROR'), total(d.llm_token_count_prompt),
      total(d.llm_token_count_completion), max(d.span_id IS s.parent_id),
      s.parent_id IS NOT NULL AND s.parent_id NOT IN (SELECT span_id FROM spans WHERE trace_rowid = trace),
      (SELECT count(*) FROM spans r
       WHERE r.parent_id IS s.parent_id AND r.name = s.name AND +r.trace_rowid = trace)
      FROM below JOIN spans d ON d.id = below.id JOIN spans s ON s.id = top GROUP BY top ORDER BY top"""
    ours = """SELECT id, cumulative_error_count, cumulative_llm_token_count_prompt,
      cumulative_llm_token_count_completion, in_cycle, is_orphan, repeat_count FROM spans_tree ORDER BY id"""
    expected = rows(db, cte)
    assert rows(db, ours) == expected
    errors = column(db, "SELECT cumulative_errors(span_id) FROM spans ORDER BY id")
    assert errors == [row[1] for row in expected]


@pytest.mark.parametrize("seed", SEEDS)
def test_pushing_a_key_down_changes_no_column(seed):
    db = random_forests(seed)
    everything = rows(db, "SELECT * FROM spans_tree ORDER BY id")
    for table, key in [("spans", "id"), ("spans", "span_id"), ("traces", "trace_id")]:
        joined = f"SELECT t.* FROM {table} k JOIN spans_tree t ON t.{key} = k.{key} ORDER BY t.id"
        assert rows(db, joined) == everything


@pytest.mark.parametrize("seed", SEEDS)
def test_tokens_spent(seed):
    db = random_forests(seed, cycles=False)
    expected = f"""{BELOW}, reports AS (SELECT id, ifnull(llm_token_count_prompt, 0) AS prompt,
        ifnull(llm_token_count_completion, 0) AS completion FROM spans WHERE prompt + completion),
      lowest AS (SELECT * FROM reports
        WHERE id NOT IN (SELECT top FROM below JOIN reports USING (id) WHERE id <> top))
      SELECT total(prompt), total(completion), total(prompt + completion)
      FROM below LEFT JOIN lowest USING (id) GROUP BY top ORDER BY top"""
    actual = "cumulative_tokens(id, 'prompt'), cumulative_tokens(id, 'completion'), cumulative_tokens(id)"
    assert rows(db, f"SELECT {actual} FROM spans ORDER BY id") == rows(db, expected)


def tick(stored):
    return (datetime.fromisoformat(stored) - EPOCH) // timedelta(milliseconds=1)


@pytest.mark.parametrize("seed", SEEDS)
def test_self_time_and_critical_path(seed):
    db = random_forests(seed, cycles=False)
    children, measured, critical = {}, {}, set()
    for trace, span_id, parent, start, end, row in rows(
        db, "SELECT trace_rowid, span_id, parent_id, start_time, end_time, id FROM spans"
    ):
        children.setdefault((trace, parent), []).append((tick(end), tick(start), row, span_id))

    def visit(trace, end, start, row, span_id, is_critical):
        below = sorted(children.get((trace, span_id), []), reverse=True)
        covered = {moment for child in below for moment in range(child[1], child[0])}
        measured[row] = (len(set(range(start, end)) - covered), len(below))
        critical.update([row] * is_critical)
        for child in below:
            was_awaited = start <= child[0] <= end
            end = child[1] if was_awaited else end
            visit(trace, *child, is_critical and was_awaited)

    for (trace, parent), group in children.items():
        if not rows(db, "SELECT 1 FROM spans WHERE span_id = ? AND trace_rowid = ?", parent, trace):
            for root in group:
                visit(trace, *root, True)
    actual = rows(db, "SELECT id, self_ms, child_count FROM spans_tree")
    assert {row[0]: row[1:] for row in actual} == measured
    assert set(column(db, "SELECT id FROM spans_tree WHERE on_critical_path")) == critical


def interleaved_traces(chance, count):
    """Mostly whole traces, whose parents the index knows, a few at a time as a live writer has them."""
    spans = []
    for trace in range(1, count + 1):
        ids = [f"{trace}-{i}" for i in range(chance.choice([1, 3, 8, 30]))]
        for i, span_id in enumerate(ids):
            parent = chance.choice(ids[: chance.choice([1, i])]) if i else None
            if chance.random() < 0.01:
                parent = chance.choice([*ids, "lost", "1-0"])
            start = chance.randrange(30)
            details = {"error": chance.choice([None, ""]), "tokens": [chance.choice([None, 0, 7]), 0]}
            if chance.random() < 0.1:
                details["attributes"] = {"llm": {"token_count": {"total": 5}}}
            row = span(span_id, parent, start, start + chance.randrange(40), trace=trace, **details)
            spans.append((trace + chance.random() * 3, row))
    return database(*(row for _, row in sorted(spans)))


ODD_CHANGES = [
    "UPDATE spans SET start_time = replace(start_time, ' ', 'T') || 'Z' WHERE id % 301 = {}",
    "UPDATE spans SET llm_token_count_prompt = iif(id % 2, 1.5, 'many') WHERE id % 301 = {}",
    "UPDATE spans SET name = x'00c3a9', end_time = 'soon' WHERE id % 301 = {}",
    "UPDATE spans SET trace_rowid = trace_rowid + 1 WHERE id % 301 = {}",
    "UPDATE spans SET parent_id = span_id WHERE id % 301 = {}",
    "DELETE FROM spans WHERE id % 301 = {}",
]
WHOLE_WALKS = [
    "SELECT * FROM spans_tree",
    "SELECT id, depth, position, name, self_ms, child_count, is_orphan, in_cycle, on_critical_path,"
    " cumulative_error_count, cumulative_llm_token_count_prompt FROM spans_tree",
    "SELECT id, position, cumulative_llm_token_count_prompt FROM spans_tree",
    "SELECT cumulative_tokens(id) FROM spans ORDER BY id",
]


@pytest.mark.parametrize("seed", range(3))
def test_the_column_index_changes_no_walk(seed):
    chance = random.Random(seed)
    db = interleaved_traces(chance, [700, 700, 1900][seed])
    for moment in range(2):
        for change in chance.sample(ODD_CHANGES, 3 * bool(seed + moment)):
            db.execute(change.format(chance.randrange(301)))
        if not moment:
            db.execute("SELECT spans_index()")
    assert safe_sql(db, "SELECT max(depth) FROM spans_tree")["applied"]["column_index"]
    indexed = [rows(db, sql) for sql in WHOLE_WALKS]
    db.execute("SELECT spans_index_drop()")
    assert indexed == [rows(db, sql) for sql in WHOLE_WALKS]
