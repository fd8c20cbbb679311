"""What safe_sql() adds to a statement, and how closely it keeps its deadline."""

import json
import sqlite3
import time
from statistics import median

from harness import median_ms
from support import DATA, cases, connect, create_tables, safe_sql

MANY = "replace(hex(zeroblob({})), '0', 'a')"
RUNAWAYS = {
    "an endless recursive CTE": (
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"
    ),
    "a huge cross join": "SELECT count(*) FROM spans a, spans b, spans c, spans d",
    "one slow LIKE": f"SELECT {MANY.format(2_000_000)} LIKE '%' || {MANY.format(20_000)} || 'b%'",
    "instr() on megabytes": (
        f"SELECT sum(instr({MANY.format(1_000_000)}, {MANY.format(500_000)} || id)) FROM spans"
    ),
}


def run(report, data):
    path = data.folder / "conformance.db"
    path.unlink(missing_ok=True)
    db = connect(path)
    create_tables(db)
    db.executescript("BEGIN;" + (DATA / "rows.sql").read_bytes().decode() + "COMMIT;")
    # safe_sql() prepares its statement on every call, and so must the plain one.
    plain = connect(path, cached_statements=0)
    pairs = []
    for case in cases("sql.jsonl"):
        sql, params = case["sql"], case.get("params", {})
        try:
            if case.get("refused"):
                continue
            own = median_ms(
                lambda sql=sql, params=params: plain.execute(sql, params).fetchall(), 0.02, fewest=9
            )
        except sqlite3.Error:
            continue
        given = (sql, json.dumps(params))
        pairs.append(
            (
                own,
                median_ms(
                    lambda given=given: db.execute("SELECT safe_sql(?, ?)", given).fetchall(), 0.02, fewest=9
                ),
            )
        )
    report.table(f"The guard's cost over {len(pairs)} conformance statements, in µs", "Measure", "Median")
    report.row("the plain statement", 1000 * median(own for own, _ in pairs))
    report.row("through `safe_sql()`", 1000 * median(guarded for _, guarded in pairs))
    report.row("what that adds", 1000 * median(guarded - own for own, guarded in pairs))
    report.row(
        "per cent within twice the plain time plus 50 µs",
        100 * sum(g <= 2 * p + 0.05 for p, g in pairs) / len(pairs),
    )

    report.table("A deadline of 500 ms", "Statement", "Ends after, in ms")
    for title, sql in RUNAWAYS.items():
        start = time.perf_counter()
        assert safe_sql(db, sql, policy={"limits": {"timeout_ms": 500}})["error"]["code"] == "timeout"
        report.row(title, 1000 * (time.perf_counter() - start))
