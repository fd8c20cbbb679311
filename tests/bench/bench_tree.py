"""spans_tree and the rollups against recursive CTEs that give the same totals."""

from functools import partial

from harness import side_by_side_ms
from support import column, connect

TOTALS = "cumulative_error_count, cumulative_llm_token_count_prompt, cumulative_llm_token_count_completion"
OWN = "status_code = 'ERROR', ifnull(llm_token_count_prompt, 0), ifnull(llm_token_count_completion, 0)"
LARGEST = """SELECT trace_id FROM traces
  WHERE id IN (SELECT trace_rowid FROM spans GROUP BY 1 ORDER BY count(*) DESC LIMIT 200)"""


def climbing(where):
    """Carries each span's own counts up through its ancestors. Spans with none stay where they are."""
    return f"""WITH RECURSIVE up(id, parent_id, trace, errors, prompt, completion) AS (
      SELECT id, parent_id, trace_rowid, {OWN} FROM spans {where}
      UNION ALL SELECT p.id, p.parent_id, trace, errors, prompt, completion
      FROM up CROSS JOIN spans p ON p.span_id = up.parent_id AND +p.trace_rowid = trace
      WHERE errors OR prompt OR completion)
    SELECT id, sum(errors), sum(prompt), sum(completion) FROM up GROUP BY id"""


def climbing_by_parent(where):
    """Adds siblings together first, so that only one row a parent climbs."""
    sums = "sum(errors), sum(prompt), sum(completion)"
    # The join is quicker for one trace, but gets no index, and so is quadratic for a database.
    joined = """SELECT own.id, errors + ifnull(a, 0), prompt + ifnull(b, 0), completion + ifnull(c, 0)
      FROM own LEFT JOIN below ON below.id = own.id"""
    grouped = f"SELECT id, {sums} FROM (SELECT * FROM own UNION ALL SELECT * FROM up WHERE id) GROUP BY id"
    return f"""WITH RECURSIVE own(id, parent_id, trace, errors, prompt, completion)
    AS {"NOT" if where else ""} MATERIALIZED (SELECT id, parent_id, trace_rowid, {OWN} FROM spans {where}),
    up(id, parent_id, trace, errors, prompt, completion) AS (
      SELECT NULL, parent_id, trace, {sums} FROM own WHERE errors OR prompt OR completion
      GROUP BY +parent_id, 3
      UNION ALL SELECT p.id, p.parent_id, trace, errors, prompt, completion
      FROM up CROSS JOIN spans p ON p.span_id = up.parent_id AND +p.trace_rowid = trace),
    below(id, a, b, c) AS (SELECT id, {sums} FROM up WHERE id GROUP BY id)
    {joined if where else grouped}"""


def descending(where):
    """Pairs each span with all those below it."""
    return f"""WITH RECURSIVE down(id, span_id, trace, errors, prompt, completion) AS (
      SELECT id, span_id, trace_rowid, {OWN} FROM spans {where}
      UNION ALL SELECT down.id, c.span_id, trace, {OWN}
      FROM down CROSS JOIN spans c ON c.parent_id = down.span_id AND +c.trace_rowid = trace)
    SELECT id, sum(errors), sum(prompt), sum(completion) FROM down GROUP BY id"""


def digest(sql):
    """Folds the rows into one, so that making Python objects is not what is timed."""
    return f"WITH t(id, a, b, c) AS ({sql}) SELECT count(*), sum(id * a), sum(id % 997 * b), sum(c) FROM t"


def compare(report, db, title, ours, rivals, arguments=((),)):
    def run_all(sql):
        return [db.execute(sql, given).fetchall() for given in arguments]

    answers = run_all(ours)
    assert all(run_all(rival) == answers for rival in rivals)
    own, *others = side_by_side_ms(*(partial(run_all, sql) for sql in [ours, *rivals]))
    own, best = own / len(arguments), min(others) / len(arguments)
    report.row(title, own, best, best / own)


def run(report, data):
    db = connect(data.database(1_000_000))
    spans = f"{data.size(1_000_000):,} spans"
    traces = [(trace,) for trace in column(db, "SELECT trace_id FROM traces ORDER BY trace_id LIMIT 200")]
    one_trace = "WHERE trace_rowid = (SELECT id FROM traces WHERE trace_id = ?1)"
    ctes = climbing, climbing_by_parent, descending

    report.table("Trees, in ms", "Question", "sqlite-spans", "best recursive CTE", "times as fast")
    ours = digest(f"SELECT id, {TOTALS} FROM spans_tree(?1)")
    rivals = [digest(cte(one_trace)) for cte in ctes]
    compare(report, db, "one trace with its totals, of 200 in turn", ours, rivals, traces)
    compare(report, db, "the same, of the 200 largest", ours, rivals, db.execute(LARGEST).fetchall())
    compare(report, db, "the same, of ten whose pages stay in SQLite's cache", ours, rivals, traces[:10])
    ours = digest(f"SELECT id, {TOTALS} FROM spans_tree")
    compare(report, db, f"the totals of {spans}", ours, [digest(cte("")) for cte in ctes])
    data.database(1_000_000, indexed=True)
    compare(report, db, "the same, with the column index", ours, [digest(cte("")) for cte in ctes])
    db.close()
