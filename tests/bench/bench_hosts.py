"""Each public call through the sqlite3 shell, Python, Datasette and MCP; those that read, guarded.

The shell's figure is a whole run of the program. Datasette's is a request for JSON over loopback, and
is taken when TOOLS names a prefix that has Datasette. MCP's is executeSql over stdio.
"""

import json
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from urllib.parse import urlencode

from harness import median_ms
from mcp_client import Stdio
from support import BUILD, EXTENSION, ROOT, connect, guard, one

sys.path.append(str(ROOT / "tests" / "hosts"))
from hosting import TOOLS, datasette_environment, serve, succeed  # noqa: E402

SIZES = (10_000, 1_000_000)
POLICY = {"limits": {"timeout_ms": 600_000}}
NEWEST = "ORDER BY start_time DESC LIMIT 50"
CALLS = {
    "spans_version": "SELECT spans_version()",
    "safe_sql, one row": "SELECT safe_sql('SELECT name FROM spans WHERE id = 1')",
    "safe_sql, by kind": "SELECT safe_sql('SELECT span_kind, avg(latency_ms) FROM spans GROUP BY 1')",
    "safe_sql_schema": "SELECT safe_sql_schema()",
    "percentile": "SELECT percentile(llm_token_count_prompt, 95) FROM spans",
    "span_filter, newest": f"SELECT name FROM span_filter('span_kind == \"LLM\"') {NEWEST}",
    "span_filter, newest of few": f"SELECT name FROM span_filter('latency_ms > 60000') {NEWEST}",
    "span_filter, count": "SELECT count(*) FROM span_filter('latency_ms > 2000')",
    "trace_filter, newest": f"SELECT num_spans FROM trace_filter('num_spans > 3') {NEWEST}",
    "session_filter, newest": f"SELECT num_traces FROM session_filter('num_traces > 1') {NEWEST}",
    "span_filter, scalar": "SELECT span_filter('latency_ms > 2000', 1)",
    "span_filter_sql": "SELECT span_filter_sql('latency_ms > 2000')",
    "span_filter_check": 'SELECT span_filter_check(\'metadata["lang"] == "fr"\')',
    "span_filter_check, a typo": "SELECT span_filter_check('llm.model_nmae == 1')",
    "span_value": "SELECT span_value(1, 'input.value')",
    "span_fields": "SELECT count(*) FROM span_fields",
    "span_documents": "SELECT * FROM span_documents({retriever})",
    "annotation_summary": "SELECT * FROM annotation_summary",
    "spans_tree, one trace": "SELECT name, self_ms FROM spans_tree('{trace}')",
    "spans_tree, all": "SELECT max(depth) FROM spans_tree",
    "cumulative_errors": "SELECT cumulative_errors('{trace}')",
    "cumulative_tokens": "SELECT cumulative_tokens('{trace}')",
    "cumulative_cost": "SELECT cumulative_cost('{trace}')",
    "cumulative_sum": "SELECT cumulative_sum('{trace}', 'latency_ms')",
    "cumulative_tokens, every root": "SELECT max(cumulative_tokens(id)) FROM spans WHERE parent_id IS NULL",
    "trace_waterfall": "SELECT trace_waterfall('{trace}', 'svg')",
    "span_text": "SELECT span_text({retriever})",
    "spans_index_status": "SELECT spans_index_status()",
}
WRITING_CALLS = {
    "spans_import, the demo's sample": f"SELECT spans_import(readfile('{ROOT}/demo/traces.jsonl'))",
    "spans_repair": "SELECT spans_repair()",
    "spans_index, when fresh": "SELECT spans_index()",
    "spans_index_drop": "SELECT spans_index_drop()",
}
PAGES = {
    "spans": "",
    "spans with errors": "?" + urlencode({"filter": "status_code == 'ERROR'"}),
    "traces": "?grain=trace",
    "sessions": "?grain=session",
    "one trace": "/trace/{trace}",
    "one span": "/span/{span}",
}
TOOL_CALLS = {
    "describeSqlSchema": {},
    "filterSpans": {"filter": "status_code == 'ERROR'", "project": "default"},
    "filterSpans, traces": {"filter": "num_spans > 20", "grain": "trace"},
    "filterSpans, sessions": {"filter": "num_traces > 1", "grain": "session"},
    "getTrace": {"trace_id": "{trace}"},
    "getSpan": {"span_id": "{span}"},
}


def tool_ms(client, tool, arguments):
    return median_ms(lambda: client.call(tool, **arguments), seconds=0.3)


def statement_ms(client, sql):
    """executeSql is safe_sql already, so it is given the statement inside."""
    if "safe_sql_schema" in sql:
        return ""
    return tool_ms(client, "executeSql", {"sql": sql.split("'")[1] if "safe_sql(" in sql else sql})


def request_ms(site, path):
    def fetch():
        status, body = site.get(path)
        assert status == 200, (path, body)

    return median_ms(fetch, seconds=0.3) if site else "not run"


def time_calls(report, path, site, client):
    db = guard(connect(path), POLICY)
    ids = {
        "trace": one(db, "SELECT trace_id FROM traces ORDER BY id DESC"),
        "span": one(db, "SELECT span_id FROM spans ORDER BY id DESC"),
        "retriever": one(db, "SELECT id FROM spans WHERE span_kind = 'RETRIEVER'"),
    }
    shell = ["sqlite3", "-readonly", "-init", "/dev/null", path, f".load {EXTENSION}"]
    shell.append(f"CREATE VIRTUAL TABLE temp.guard USING spans_guard('{json.dumps(POLICY)}')")
    size = one(db, "SELECT count(*) FROM spans")
    report.table(f"Calls through hosts, {size:,} spans (ms)", "Call", "shell", "Python", "Datasette", "MCP")
    for name, template in CALLS.items():
        sql = template.format(**ids)
        report.row(
            name,
            median_ms(lambda sql=sql: succeed(*shell, sql), seconds=0.3),
            median_ms(lambda sql=sql: db.execute(sql).fetchall(), seconds=0.3),
            request_ms(site, f"/{path.stem}.json?{urlencode({'sql': sql})}"),
            statement_ms(client, sql),
        )
    for name, page in PAGES.items():
        address = f"/-/spans/{path.stem}{page.format(**ids)}"
        report.row(f"page: {name}", "", "", request_ms(site, address), "")
    for name, given in TOOL_CALLS.items():
        arguments = {key: text.format(**ids) for key, text in given.items()}
        report.row(f"tool: {name}", "", "", "", tool_ms(client, name.split(",")[0], arguments))
    db.close()


def time_writing_calls(report, path):
    """Each is rolled back, so that the next run has the same work to do."""
    db = connect(path)
    db.create_function("readfile", 1, lambda name: Path(name).read_bytes())
    shell = ["sqlite3", "-init", "/dev/null", path, f".load {EXTENSION}"]
    for name, sql in WRITING_CALLS.items():
        script = f"BEGIN; {sql}; ROLLBACK"
        report.row(
            name,
            median_ms(lambda script=script: succeed(*shell, script), seconds=0.3),
            median_ms(lambda script=script: db.executescript(script), seconds=0.3),
            "",
            "",
        )
    db.close()


def run(report, data):
    succeed("make", "-C", ROOT, f"BUILD={BUILD}", "wheel")
    for size in SIZES:
        path = data.database(size, indexed=True)
        with tempfile.TemporaryDirectory() as folder:
            server = serve(datasette_environment(folder), path, "--setting", "sql_time_limit_ms", "600000")
            with server if (TOOLS / "datasette").exists() else nullcontext() as site, Stdio(path) as client:
                time_calls(report, path, site, client)
        time_writing_calls(report, path)
