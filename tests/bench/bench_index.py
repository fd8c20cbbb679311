"""The column index beside plain SQLite and DuckDB, on the same questions, with the answers compared."""

import csv
import json
import math
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from functools import partial
from statistics import geometric_mean, median

import duckdb
from harness import median_ms, side_by_side_ms
from support import ROOT, connect, one, questions, safe_sql

PARAMS = {"project": "default"}
TITLES = ["high-impact errors", "p95 LLM latency", "busiest buckets", "mean latency", "five longest"]
TITLES += ["spans by kind", "tool-related errors", "mean reliability"]

# A filter, and the same over DuckDB's typed columns.
FILTERS = [
    ("span_kind == 'LLM'", "span_kind = 'LLM'"),
    ("status_code == 'ERROR'", "status_code = 'ERROR'"),
    ("latency_ms > 2500", "latency_ms > 2500"),
    ("llm.token_count.prompt > 1000", "prompt_tokens > 1000"),
    ("llm.model_name == '{model}'", "model_name = '{model}'"),
    ("metadata['tier'] == 'free'", "tier = 'free'"),
    ("'refund' in input.value", "contains(lower(input_value), 'refund')"),
]

# Questions that the demo does not ask. They read the same in both dialects, but for DIALECT.
OTHERS = [
    (
        "tokens by model",
        "SELECT s.attributes ->> '$.llm.model_name', sum(llm_token_count_prompt), max(latency_ms)"
        " FROM spans s WHERE span_kind = 'LLM' GROUP BY 1 ORDER BY 1",
    ),
    (
        "error rate by day",
        "SELECT date(start_time), avg(CASE WHEN status_code = 'ERROR' THEN 1.0 ELSE 0 END)"
        " FROM spans GROUP BY 1 ORDER BY 1",
    ),
    (
        "p99 by kind and status",
        "SELECT span_kind, status_code, percentile(s.latency_ms, 99) FROM spans s"
        " GROUP BY 1, 2 ORDER BY 1, 2",
    ),
    ("distinct users", "SELECT count(DISTINCT s.attributes ->> '$.user.id') FROM spans s"),
    (
        "costliest traces",
        "SELECT trace_rowid, sum(llm_token_count_prompt) AS n FROM spans WHERE span_kind = 'LLM'"
        " GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10",
    ),
    (
        "IN for a join, by CTE",
        "WITH mine AS (SELECT * FROM spans WHERE trace_rowid IN (SELECT id FROM traces WHERE project_rowid ="
        " (SELECT id FROM projects WHERE name = :project))) SELECT name, count(*) FROM mine"
        " GROUP BY 1 ORDER BY 1",
    ),
    (
        "quality by kind",
        "SELECT s.span_kind, avg(a.score) FROM spans s JOIN span_annotations a ON a.span_rowid = s.id"
        " WHERE a.name = 'quality' GROUP BY 1 ORDER BY 1",
    ),
    (
        "longest traces, by trace_id",
        "SELECT t.trace_id, count(*) AS n FROM spans s JOIN traces t ON t.id = s.trace_rowid"
        " GROUP BY 1 ORDER BY n DESC, 1 LIMIT 10",
    ),
    (
        "tokens by project, by LEFT JOIN",
        "SELECT p.name, sum(llm_token_count_prompt) FROM projects p LEFT JOIN traces t"
        " ON t.project_rowid = p.id LEFT JOIN spans s ON s.trace_rowid = t.id GROUP BY 1 ORDER BY 1",
    ),
    (
        "most repeated step of a trace",
        "SELECT trace_rowid, name, count(*) AS n FROM spans GROUP BY 1, 2 ORDER BY n DESC, 1, 2 LIMIT 10",
    ),
    (
        "traces by size",
        "SELECT n, count(*) FROM (SELECT count(*) AS n FROM spans GROUP BY trace_rowid HAVING count(*) > 2)"
        " GROUP BY 1 ORDER BY 1",
    ),
    (
        "slowest three of each kind",
        "SELECT span_kind, id FROM (SELECT span_kind, id, row_number() OVER (PARTITION BY span_kind"
        " ORDER BY latency_ms DESC, id) AS r FROM spans) WHERE r <= 3 ORDER BY 1, r",
    ),
    (
        "failures by parent",
        "SELECT p.name, count(*) FROM spans c JOIN spans p ON p.span_id = c.parent_id"
        " WHERE c.status_code = 'ERROR' GROUP BY 1 ORDER BY 1",
    ),
    (
        "slower than twice their kind's mean",
        "SELECT count(*) FROM spans JOIN (SELECT span_kind, avg(latency_ms) AS mean FROM spans GROUP BY 1)"
        " USING (span_kind) WHERE latency_ms > 2 * mean",
    ),
    ("distinct latencies", "SELECT count(DISTINCT latency_ms) FROM spans"),
]

DIALECT = {
    ":project": "'default'",
    "a.metadata ->> '$.impact'": "a.impact",
    "s.attributes ->> '$.llm.model_name'": "s.model_name",
    "s.attributes ->> '$.user.id'": "s.user_id",
    "percentile(s.latency_ms, 95)": "quantile_cont(s.latency_ms, 0.95)",
    "percentile(s.latency_ms, 99)": "quantile_cont(s.latency_ms, 0.99)",
    "datetime(unixepoch(s.start_time) / 600 * 600, 'unixepoch')": (
        "time_bucket(INTERVAL 10 MINUTE, s.start_time)"
    ),
    "date(start_time)": "CAST(start_time AS DATE)",
    " LIKE ": " ILIKE ",
}

# DuckDB gets each attribute that a question reads as a typed column of its own, and latency worked out.
EXPORTS = {
    "projects": {"id": "INTEGER", "name": "VARCHAR"},
    "traces": {"id": "INTEGER", "project_rowid": "INTEGER", "trace_id": "VARCHAR"},
    "trace_annotations": {"trace_rowid": "INTEGER", "name": "VARCHAR", "score": "DOUBLE"},
    "span_annotations": {
        **{"span_rowid": "INTEGER", "name": "VARCHAR", "label": "VARCHAR", "score": "DOUBLE"},
        "metadata ->> '$.impact' AS impact": "VARCHAR",
    },
    "spans": {
        **dict.fromkeys(["id", "trace_rowid", "llm_token_count_prompt"], "INTEGER"),
        **dict.fromkeys(["span_id", "parent_id", "name", "span_kind", "status_code"], "VARCHAR"),
        "start_time": "TIMESTAMP",
        "spans_latency_ms(start_time, end_time) AS latency_ms": "DOUBLE",
        "attributes ->> '$.llm.token_count.prompt' AS prompt_tokens": "INTEGER",
        "attributes ->> '$.llm.model_name' AS model_name": "VARCHAR",
        "attributes ->> '$.metadata.tier' AS tier": "VARCHAR",
        "attributes ->> '$.user.id' AS user_id": "VARCHAR",
        "attributes ->> '$.input.value' AS input_value": "VARCHAR",
    },
}


def duck_copy(db, path):
    target = path.with_suffix(".duckdb")
    if not target.exists():
        partial, rows = target.with_suffix(".loading"), target.with_suffix(".csv")
        partial.unlink(missing_ok=True)
        with duckdb.connect(str(partial)) as duck:
            for table, columns in EXPORTS.items():
                with rows.open("w", newline="") as out:
                    csv.writer(out).writerows(db.execute(f"SELECT {', '.join(columns)} FROM {table}"))
                types = {name.split()[-1]: kind for name, kind in columns.items()}
                duck.execute(
                    f"CREATE TABLE {table} AS FROM read_csv('{rows}', header=false, columns={types})"
                )
        rows.unlink()
        partial.rename(target)
    return duckdb.connect(str(target), read_only=True)


def groups_of_questions(db):
    def translated(sql):
        for ours, theirs in DIALECT.items():
            sql = sql.replace(ours, theirs)
        return sql

    model = one(db, "SELECT model FROM span_filter('llm.model_name is not None') LIMIT 1")
    counts = []
    for pair in FILTERS:
        expr, where = (text.format(model=model) for text in pair)
        sql = "SELECT count(*) FROM span_filter('{}')".format(expr.replace("'", "''"))
        counts.append((f"`{expr}`", sql, f"SELECT count(*) FROM spans WHERE {where}"))
    return {
        "the eight questions": [
            (title, sql, translated(sql)) for title, (_, sql) in zip(TITLES, questions())
        ],
        "counting filters": counts,
        "other questions": [(title, sql, translated(sql)) for title, sql in OTHERS],
    }


def agree(ours, theirs):
    def same(a, b):
        return math.isclose(a, b, rel_tol=1e-9) if isinstance(a, float) else str(a) == str(b)

    return len(ours) == len(theirs) and all(same(*pair) for rows in zip(ours, theirs) for pair in zip(*rows))


def ask(db, sql):
    return safe_sql(db, sql, PARAMS)["rows"]


def timed_once(job):
    start = time.perf_counter()
    result = job()
    return (time.perf_counter() - start) * 1000, result


def first_call_ms(path, sql):
    db = connect(path)
    ask(db, "SELECT 1")
    elapsed, _ = timed_once(lambda: ask(db, sql))
    db.close()
    return elapsed


def compare(report, data, spans, shape, in_detail):
    path = data.database(spans, shape)
    db = connect(path)
    groups, duck = groups_of_questions(db), duck_copy(db, path)
    every_sql = [sql for group in groups.values() for _, sql, _ in group]
    ask(db, every_sql[0])
    plain = {sql: timed_once(lambda sql=sql: ask(db, sql)) for sql in every_sql}
    data.database(spans, shape, indexed=True)
    title = f"The column index at {data.size(spans):,} {shape} spans, in ms"
    report.table(
        title, "Question", "index", "its first call", "no index", "DuckDB", "times as fast as DuckDB"
    )
    for name, group in groups.items():
        rows = []
        for label, sql, theirs in group:
            assert agree(ask(db, sql), plain[sql][1]) and agree(
                ask(db, sql), duck.execute(theirs).fetchall()
            ), sql
            own = median_ms(lambda sql=sql: ask(db, sql), seconds=0.3)
            rival = median_ms(lambda theirs=theirs: duck.execute(theirs).fetchall(), seconds=0.3)
            rows.append((own, first_call_ms(path, sql), plain[sql][0], rival, rival / own))
            if in_detail:
                report.row(label, *rows[-1])
        means = [geometric_mean(figures) for figures in zip(*rows)]
        worst = report.figure(min(row[-1] for row in rows))
        report.row(
            f"**{name}**, geometric mean", *means[:-1], f"**{report.figure(means[-1])}** (least {worst})"
        )
    db.close()
    return {label: (sql, plain[sql][0]) for name in list(groups)[:2] for label, sql, _ in groups[name]}


def insert_micros(path, rows):
    """What a writer that has not loaded the extension pays for each new span of a transaction."""
    db = sqlite3.connect(path, isolation_level=None)
    templates = db.execute("SELECT * FROM spans LIMIT ?", (rows,)).fetchall()
    fresh = [(None, row[1], row[2][::-1], *row[3:]) for row in templates]
    insert = f"INSERT INTO spans VALUES ({', '.join('?' * 17)})"
    db.execute("PRAGMA cache_size = -200000")
    times = []
    for _ in range(100_000 // rows):
        db.execute("BEGIN")
        times.append(timed_once(lambda: db.executemany(insert, fresh))[0])
        db.execute("ROLLBACK")
    db.close()
    return median(times) * 1000 / len(fresh)


def peak_megabytes(path, statements):
    script = (
        "import json, sys, support; db = support.connect(sys.argv[1])\n"
        "for sql in json.loads(sys.argv[2]): support.safe_rows(db, sql, {'project': 'default'})\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests")}
    command = [sys.executable, "-c", script, path, json.dumps(statements)]
    return int(subprocess.check_output(command, env=environment)) / 1024


def costs(report, data, asked):
    path = shutil.copyfile(data.database(1_000_000), data.folder / "scratch.db")
    db = connect(path)
    used = (
        "SELECT (page_count - freelist_count) * page_size"
        " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
    )
    scan = "SELECT count(json_extract(attributes, '$.llm.model_name')) FROM spans"
    look_ups = {
        "a span by its id": (
            f"SELECT name FROM spans WHERE span_id = '{one(db, 'SELECT span_id FROM spans')}'"
        ),
        "ten LLM spans": "SELECT id, name FROM spans WHERE span_kind = 'LLM' LIMIT 10",
        "the ten newest roots": (
            "SELECT id FROM span_filter('parent_span is None') ORDER BY start_time DESC LIMIT 10"
        ),
    }
    size, scan_ms = one(db, used), median_ms(lambda: one(db, scan))
    plain_inserts = {rows: insert_micros(path, rows) for rows in (100, 1_000, 20_000)}
    build_ms, _ = timed_once(lambda: one(db, "SELECT spans_index()"))
    report.table(f"What the index costs at {data.size(1_000_000):,} spans", "Measure", "Figure")
    report.row("added to the file, in per cent", 100 * (one(db, used) / size - 1))
    report.row("building it, in seconds", build_ms / 1000)
    report.row("building it, in scans of one attribute by `json_extract`", build_ms / scan_ms)
    for rows, plain in plain_inserts.items():
        report.row(
            f"added to another writer's insert, in µs a row, at {rows:,} rows a transaction",
            insert_micros(path, rows) - plain,
        )
    report.row(
        "peak memory of a process that asks all the above, in MB",
        peak_megabytes(path, [q for q, _ in asked.values()]),
    )
    # Both connections are new, so that they differ in the index alone.
    indexed, bare = connect(path), connect(data.database(1_000_000))
    for label, sql in look_ups.items():
        figures = side_by_side_ms(partial(ask, indexed, sql), partial(ask, bare, sql))
        report.row(
            f"{label}, with and without it, in µs", " and ".join(report.figure(ms * 1000) for ms in figures)
        )
    indexed.close()
    bare.close()
    for table in ("spans", "traces", "span_annotations", "trace_annotations"):
        db.execute(f"UPDATE {table} SET id = id WHERE id % 100 = 37")
    gains = {
        label: plain / median_ms(lambda sql=sql: ask(db, sql), 0.2) for label, (sql, plain) in asked.items()
    }
    least = min(gains, key=gains.get)
    report.row(
        "with 1% of rows changed, times as fast as no index: geometric mean", geometric_mean(gains.values())
    )
    report.row(f"the same, at the least ({least})", gains[least])
    firsts = [plain / first_call_ms(path, sql) for sql, plain in asked.values()]
    report.row("the same for a first call on a new connection: geometric mean", geometric_mean(firsts))
    db.close()
    path.unlink()


def run(report, data):
    compare(report, data, 10_000, "usual", False)
    costs(report, data, compare(report, data, 1_000_000, "usual", True))
    compare(report, data, 3_000_000, "usual", False)
    compare(report, data, 50_000, "agent", False)
