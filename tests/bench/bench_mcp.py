"""The MCP server: bytes that reach a model, start-up, the cost of a call, and a loaded HTTP server."""

import json
import shutil
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import median_ms
from mcp_client import Client, HttpServer, Stdio, answer_in_one_script, answer_one_by_one, as_bytes, start
from support import connect, one

CLIENTS = 32
BUSIEST_PROJECT = "SELECT project FROM trace_filter('') GROUP BY 1 ORDER BY count(*) DESC"


def page_through(client, project, fields):
    pages = client.pages("filterSpans", project=project, fields=fields, limit=100, max_bytes=4_000_000)
    return sum(page["row_count"] for page in pages)


def report_bytes(report, path, project):
    brief = ["span_id", "trace_id", "name", "span_kind", "start_time", "latency_ms"]
    ways = {
        "The schema, then one executeSql a question": lambda c: answer_one_by_one(c, project),
        "One execute": lambda c: answer_in_one_script(c, project),
        "Paging through the spans, six short fields": lambda c: page_through(c, project, brief),
        "Paging through the spans, with attributes": lambda c: page_through(
            c, project, [*brief, "attributes"]
        ),
    }
    with Stdio(path) as client:
        spans = page_through(client, project, ["id"])
    report.table(
        f"MCP: the demo's eight questions, about {spans:,} spans", "Way", "Calls", "Bytes of replies"
    )
    for name, way in ways.items():
        with Stdio(path) as client:
            way(client)
            report.row(name, next(client.ids) - 1, f"{client.received:,}")


def piped(path):
    return start(path, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def exchange(process, line):
    process.stdin.write(line)
    process.stdin.flush()
    return process.stdout.readline()


def first_reply_ms(path, line):
    began = time.perf_counter()
    with piped(path) as process:
        assert b'"result"' in exchange(process, line)
        return (time.perf_counter() - began) * 1000


def report_latency(report, path, db):
    def line_for(tool, **arguments):
        return as_bytes(Client(modern=True).tool_message(tool, arguments)) + b"\n"

    report.table("MCP over stdio (ms)", "Call", "Round trip", "safe_sql alone", "Added")
    first = line_for("executeSql", sql="SELECT 1")
    report.row(
        "First reply, from the start",
        statistics.median(first_reply_ms(path, first) for _ in range(21)),
        "",
        "",
    )
    with piped(path) as process:
        for name, sql in {
            "One span by its id": "SELECT name, latency_ms FROM spans WHERE id = 7",
            "100 rows": "SELECT span_id, name, latency_ms FROM spans LIMIT 100",
        }.items():
            line = line_for("executeSql", sql=sql)
            assert not json.loads(exchange(process, line))["result"]["isError"]
            served = median_ms(lambda line=line: exchange(process, line))
            direct = median_ms(lambda sql=sql: one(db, "SELECT safe_sql(?)", sql))
            report.row(name, served, direct, served - direct)
        script = line_for("execute", code="return 1")
        report.row("An empty script", median_ms(lambda: exchange(process, script)), "", "")


def resident_mb(process):
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process.pid)])) / 1024


def write_until(stop, path):
    """Each commit moves one error between two spans, so every snapshot has the same sum."""
    db, commits = connect(path), 0
    db.execute("PRAGMA synchronous = OFF")
    while time.monotonic() < stop:
        db.execute("BEGIN IMMEDIATE")
        for row, step in ((1 + commits % 200, 1), (1 + commits * 7 % 200, -1)):
            db.execute(
                "UPDATE spans SET cumulative_error_count = cumulative_error_count + ? WHERE id = ?",
                (step, row),
            )
        db.execute("COMMIT")
        commits += 1
        time.sleep(0.002)
    db.close()
    return commits


def report_load(report, original, seconds):
    total = "SELECT sum(cumulative_error_count) FROM spans WHERE id <= 200"
    sql = f"SELECT span_id, ({total}) FROM spans WHERE id = :id"
    with tempfile.TemporaryDirectory() as folder:
        path = shutil.copyfile(original, Path(folder) / "live.db")
        db = connect(path)
        db.execute("PRAGMA journal_mode = WAL")
        expected = [[list(db.execute(sql, {"id": row}).fetchone())] for row in range(1, 1001)]
        db.close()
        stop = time.monotonic() + seconds

        def read(number):
            client, calls, wrong = server.client(modern=number % 2), 0, 0
            while time.monotonic() < stop:
                at = (number * 31 + calls) % len(expected)
                result = client.result("executeSql", sql=sql, params={"id": at + 1})
                wrong += result.get("structuredContent", {}).get("rows") != expected[at]
                calls += 1
            return calls, wrong

        with HttpServer(path) as server, ThreadPoolExecutor(CLIENTS + 1) as threads:
            commits = threads.submit(write_until, stop, path)
            readers, memory = threads.map(read, range(CLIENTS)), []
            for _ in range(3):
                time.sleep(seconds * 0.3)
                memory.append(resident_mb(server.process))
            calls, wrong = map(sum, zip(*readers))
    title = f"MCP over HTTP: {CLIENTS} clients and a writer, for {seconds:g} s"
    report.table(title, "Calls", "Wrong or refused", "Commits", "MB at 30%", "MB at 60%", "MB at 90%")
    report.row(f"{calls:,}", wrong, f"{commits.result():,}", *memory)
    assert not wrong


def run(report, data):
    path = data.database(20_000)
    db = connect(path)
    report_bytes(report, path, one(db, BUSIEST_PROJECT))
    report_latency(report, path, db)
    db.close()
    report_load(report, path, 60 * min(1, data.scale))
