"""Filters with no column index, beside SQL written by hand for the same SQLite."""

from functools import partial

from harness import median_ms, side_by_side_ms
from support import connect, one

LATENCY = "(julianday(end_time) - julianday(start_time)) * 86400000"
IN_TRACE = "FROM spans s WHERE s.trace_rowid = traces.id"
MODEL = "json_extract(attributes, '$.llm.model_name')"

# The grain, the filter, and the WHERE clause that a careful person would write.
FILTERS = [
    ("span", "span_kind == 'LLM' and status_code == 'ERROR'", "span_kind = 'LLM' AND status_code = 'ERROR'"),
    ("span", "span_kind == 'LLM'", "span_kind = 'LLM'"),
    ("span", "latency_ms > 2500.5", f"{LATENCY} > 2500.5"),
    ("span", "llm.token_count.prompt > 1000", "json_extract(attributes, '$.llm.token_count.prompt') > 1000"),
    ("span", "llm.model_name == '{model}'", MODEL + " = '{model}'"),
    ("span", "metadata['tier'] == 'free'", "json_extract(attributes, '$.metadata.tier') = 'free'"),
    ("span", "'refund' in input.value", "json_extract(attributes, '$.input.value') LIKE '%refund%'"),
    (
        "span",
        "annotations['quality'].score < 0.2",
        "id IN (SELECT span_rowid FROM span_annotations WHERE name = 'quality' AND score < 0.2)",
    ),
    ("trace", "num_spans > 20", f"(SELECT count(*) {IN_TRACE}) > 20"),
    (
        "trace",
        "any(s.status_code == 'ERROR' for s in spans)",
        f"EXISTS (SELECT 1 {IN_TRACE} AND status_code = 'ERROR')",
    ),
]
NEWEST_ROOTS = "SELECT id FROM span_filter('parent_span is None') ORDER BY start_time DESC LIMIT 10"


def run(report, data):
    sizes = 10_000, 1_000_000
    dbs = [connect(data.database(size)) for size in sizes]
    model = one(dbs[0], f"SELECT max({MODEL}) FROM spans")
    headings = [f"{title} at {data.size(size):,}" for size in sizes for title in ("ours", "by hand", "ratio")]
    report.table("Counting filters with no column index, in ms", "Filter", *headings)
    for grain, expr, where in FILTERS:
        expr, figures = expr.format(model=model), []
        ours, by_hand = (
            f"SELECT count(*) FROM {grain}_filter(?)",
            f"SELECT count(*) FROM {grain}s WHERE {where.format(model=model)}",
        )
        for db in dbs:
            # julianday() keeps only milliseconds, so the two may differ on rows right at the edge.
            assert abs(one(db, ours, expr) - (count := one(db, by_hand))) <= count * 0.001 * (
                "julian" in where
            )
            own, rival = side_by_side_ms(partial(one, db, ours, expr), partial(one, db, by_hand), fewest=7)
            figures += [own, rival, rival / own]
        report.row(f"`{expr}`", *figures)

    report.table("Small filter jobs, in µs", "Job", "Time")
    typical = "span_kind == 'LLM' and llm.token_count.prompt > 100 and 'refund' in input.value"
    report.row(
        "compiling a filter of three tests",
        1000 * median_ms(lambda: one(dbs[0], "SELECT span_filter_sql(?)", typical)),
    )
    for size, db in zip(sizes, dbs):
        report.row(
            f"the ten newest roots among {data.size(size):,} spans",
            1000 * median_ms(lambda db=db: db.execute(NEWEST_ROOTS).fetchall()),
        )
