"""The fuzzers' database, and each target's seeds, made from the tests' own data."""

# ruff: noqa: E501

import json
import random

import test_import_formats as formats
from otlp import lines, protobuf, request, span
from random_queries import random_query
from support import DATA, cases, connect, create_tables

PLAIN_TABLES = """
CREATE TABLE t (a INTEGER, b TEXT COLLATE NOCASE, c REAL, d);
INSERT INTO t VALUES (1, 'x', 0.5, '{"k":[1,2]}'), (2, 'X', NULL, 7), (NULL, 'é', -2, x'00ff'), (2, '10', 3, '');
CREATE TABLE u (a INTEGER PRIMARY KEY, e);
INSERT INTO u VALUES (1, 'x'), (2, NULL), (5, 2.5);
"""
PLAIN_SQL = [
    "SELECT a, b || d, -a * (c + 1) % 2, ~a << 1 | 2 FROM t WHERE a IS NOT NULL OR NOT b < 'y' ORDER BY 1",
    "SELECT * FROM t NATURAL LEFT JOIN u",
    "SELECT t.*, e FROM t FULL JOIN u USING (a) WHERE b LIKE 'x%' ESCAPE '!' OR c BETWEEN 1 AND 3",
    "SELECT a AS e, count(*) FILTER (WHERE c > 0) n FROM t GROUP BY e HAVING n >= 0 ORDER BY e DESC NULLS LAST",
    "SELECT sum(a) OVER w, rank() OVER (ORDER BY b) FROM t WINDOW w AS (ORDER BY a ROWS 1 PRECEDING)",
    "WITH RECURSIVE r(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM r WHERE n < 5) SELECT n FROM r EXCEPT SELECT a FROM u",
    "SELECT CASE a WHEN 1 THEN 0x10 ELSE 1e2 END, CAST(b AS INTEGER), (a, b) = (2, 'x'), b = 'X' COLLATE BINARY FROM t",
    "SELECT (SELECT max(e) FROM u WHERE u.a = x.a), a IN (SELECT a FROM u), a NOT IN (1, NULL) FROM (SELECT * FROM t) x",
    """SELECT d -> '$.k', key, "a", [b], true FROM t, json_each(d) WHERE a = 1 AND EXISTS (SELECT 1) LIMIT 1, 2""",
    "SELECT DISTINCT instr(b, 'x'), replace(b, 'x', 'yy'), trim(b, 'x'), b GLOB '?', printf('%5s', a) FROM t",
    "WITH c AS (SELECT * FROM t) SELECT c.b k, count(*) FROM c JOIN u ON u.a = c.a WHERE k > '' GROUP BY k",
    "SELECT id, depth FROM spans_tree() WHERE id IN (SELECT id FROM span_filter('latency_ms > 5')) LIMIT 3",
]
POLICY = {
    "tables": {"spans": {"hide": ["events"]}, "t": {"description": "d", "columns": {"a": {"examples": [1]}}}},
    "annotation_names": ["quality"],
    "limits": {"rows": 5, "max_rows": 50, "row_bytes": 2000, "response_bytes": 9000, "timeout_ms": 300},
}
PATHS = ['$.a."b.\\u00e9"[1]\n{"a":{"b.é":[1,{"c":"\\n"}]}}', '$[0].k\n[{"k":-1.5e3,"k":null}, true]']
TIMES = ["-24h", "now", "20260301T0102Z", "2026-03-01T01:02:03.123456789+05:30", "0000-01-01"]
TIMES += ["9999-12-31 23:59:59.999999", "2026-03-01 01:02 UTC"]
CONFIG = {"disable": ["execute"], "policy": {"limits": {"timeout_ms": 100}}}


def build_database(path):
    db = connect(path)
    create_tables(db)
    db.executescript("BEGIN;" + (DATA / "rows.sql").read_bytes().decode() + PLAIN_TABLES + "COMMIT;")
    db.execute("SELECT spans_index()")
    return db


def chunks(db):
    counts = [db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in ("spans", "traces")]
    for *_, blob in db.execute("SELECT * FROM spans_index_blobs"):
        yield from ((count - 1).to_bytes(2, "little") + blob for count in counts if len(blob) < 40000)
    yield b"\1\0\4\0\2\0\0\0\7e\10ab\1\2\1\0\1\0\1\1"  # two rows of words


def annotations():
    owners = [{"span_id": f"{0xAA:016x}"}, {"trace_id": f"{0xAA:032x}"}, {"session_id": "s"}]
    fields = {"name": "q", "annotator_kind": "LLM", "identifier": "i", "metadata": {"k": 1}, "source": "API"}
    fields |= {
        "result": {"label": "ok", "score": 0.5, "explanation": "x"},
        "created_at": "2026-03-01T00:00:00Z",
    }
    for owner in [*owners, owners[0] | {"document_position": 0}]:
        yield json.dumps({"data": [owner | fields, owner | fields | {"result": {"score": 1}}]})


def messages(db):
    span_id, trace_id = db.execute("SELECT span_id, trace_id FROM spans_tree() LIMIT 1").fetchone()
    calls = {
        "describeSqlSchema": {"tables": ["spans"], "detail": "full", "search": "token"},
        "executeSql": {"sql": "SELECT name FROM spans WHERE id < :n", "params": {"n": 3}, "row_limit": 2},
        "filterSpans": {
            "filter": "latency_ms > 5",
            "limit": 2,
            "since": "-9000h",
            "fields": ["name"],
            "project": "default",
        },
        "getTrace": {"trace_id": trace_id},
        "getSpan": {"span_id": span_id, "path": "input.value", "offset": 1},
    }
    modern = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}
    modern["io.modelcontextprotocol/clientCapabilities"] = {}
    requests = [("tools/call", {"name": name, "arguments": given}) for name, given in calls.items()]
    requests += [
        ("initialize", {"protocolVersion": "2025-06-18"}),
        ("notifications/cancelled", {"requestId": 1}),
    ]
    for method, params in requests + [(method, {}) for method in ("tools/list", "ping", "server/discover")]:
        for meta in ({}, {"_meta": modern}):
            yield json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params | meta})


def seeds(db):
    """For each target: its program, and its inputs."""
    rng = random.Random(1)
    chat = json.dumps([{"role": "user", "parts": [{"type": "text", "content": "hi"}]}])
    rich = [
        request(span(3, 1, attributes), resource={"service.name": "x"})
        for attributes in [
            {"gen_ai.input.messages": chat, "gen_ai.usage.input_tokens": 3, "gen_ai.operation.name": "chat"},
            {"ai.operationId": "ai.generateText.doGenerate", "ai.prompt.messages": chat, "session.id": "s"},
            {"metadata": '{"a":1}', "a.0.b": [1.5, True, {"k": "v"}], "llm.cost.total": 0.1},
        ]
    ]
    spellings = list(formats.SPELLINGS.values())
    texts = [spelling for spelling in spellings if isinstance(spelling, str)]
    grains = ["span", "trace", "session"]
    return {
        "sql": (
            "sql",
            PLAIN_SQL + [case["sql"] for case in cases("sql.jsonl")] + [random_query(rng) for _ in range(80)],
        ),
        "filter": (
            "filter",
            [
                f"{grains.index(c['grain'])}{c['expr']}"
                for c in cases("filters.jsonl")
                if c["grain"] in grains
            ],
        ),
        "policy": ("policy", [json.dumps(POLICY)]),
        "json_path": ("json_path", PATHS),
        "timestamp": ("timestamp", TIMES),
        "chunk": ("chunk", chunks(db)),
        "mcp": ("mcp", messages(db)),
        "otlp_json": ("import", [text for text in texts if "nano" in text.lower()] + list(map(lines, rich))),
        "otlp_protobuf": (
            "import",
            [s for s in spellings if isinstance(s, bytes)] + list(map(protobuf, rich)),
        ),
        "span_objects": ("import", [text for text in texts if 'start_time"' in text]),
        "jaeger": ("import", [text for text in texts if "operationName" in text]),
        "annotations": ("import", annotations()),
    }
