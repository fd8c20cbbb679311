"""Other people's trace files give the counts that their README lists."""

import gzip
import json

import pytest
from support import SHARED, connect, one, run, safe_rows

TRACES = SHARED / "traces"
EXPECTED = [json.loads(line) for line in (TRACES / "expected.jsonl").read_text().splitlines()]
REFUSED = [case["file"] for case in EXPECTED if case["format"] in ("zipkin", "flat-json")]
READ = {case["file"]: case for case in EXPECTED if case["file"] not in REFUSED}

DEPTH = """WITH RECURSIVE chain(span_id, trace_rowid, depth) AS (
    SELECT span_id, trace_rowid, 1 FROM spans
    UNION ALL SELECT s.span_id, s.trace_rowid, depth + 1
    FROM chain JOIN spans s ON s.parent_id = chain.span_id AND +s.trace_rowid = chain.trace_rowid)
  SELECT max(depth) FROM chain"""
ORPHANS = "SELECT count(*) FROM spans WHERE parent_id NOT IN (SELECT span_id FROM spans)"


def listed(name):
    row = next(
        line for line in (TRACES / "README.md").read_text().splitlines() if line.startswith(f"| `{name}`")
    )
    columns = ("records", "spans", "traces", "errors", "depth", "orphans", "prompt_tokens")
    return dict(zip(columns, map(int, row.split("|")[-8:-1]), strict=True))


def content(name):
    data = (TRACES / name).read_bytes()
    return gzip.decompress(data) if name.endswith(".gz") else data


def imported(name):
    db = connect()
    return db, json.loads(one(db, "SELECT spans_import(?)", content(name)))


@pytest.mark.parametrize("name", READ)
def test_counts(name, tmp_path):
    done = run("import", tmp_path / "t.db", TRACES / name)
    assert done.returncode == 0 and (not done.stderr or "no start time" in done.stderr)
    db, expected = connect(tmp_path / "t.db"), listed(name) | READ[name]
    found = {
        "spans": one(db, "SELECT count(*) FROM spans"),
        "traces": one(db, "SELECT count(*) FROM traces"),
        "errors": one(db, "SELECT count(*) FROM spans WHERE status_code = 'ERROR'"),
        "depth": one(db, DEPTH),
        "orphans": one(db, ORPHANS),
        "prompt_tokens": one(db, "SELECT total(attributes ->> '$.llm.token_count.prompt') FROM spans"),
    }
    assert found == {key: expected[key] for key in found}
    assert one(db, "SELECT count(*) FROM spans WHERE span_id NOT GLOB ?", "[0-9a-f]" * 16) == 0
    assert one(db, "SELECT count(*) FROM traces WHERE trace_id NOT GLOB ?", "[0-9a-f]" * 32) == 0
    assert one(db, "SELECT min(json_valid(attributes) AND json_valid(events)) FROM spans") == 1

    assert safe_rows(db, "SELECT count(*) FROM spans") == [[expected["spans"]]]
    assert one(db, "SELECT spans_repair()") == 0

    whole, summary = imported(name)
    assert summary["spans"] + summary["repeated_spans"] == expected["records"]
    assert whole.execute("SELECT * FROM spans").fetchall() == db.execute("SELECT * FROM spans").fetchall()


@pytest.mark.parametrize("name", REFUSED)
def test_other_formats_are_refused(name, tmp_path):
    done = run("import", tmp_path / "t.db", TRACES / name)
    assert done.returncode == 1 and not (tmp_path / "t.db").exists()
    assert all(word in done.stderr for word in (name, "OTLP", "Jaeger", "Phoenix", "console"))


def test_protobuf_and_json_give_the_same_rows():
    names = "otlp-proto/microservices-19.pb", "otlp-jsonl/microservices-19.jsonl"
    sql = "SELECT span_id, parent_id, name, start_time, end_time, attributes, events FROM spans ORDER BY 1"
    first, second = (imported(name)[0].execute(sql).fetchall() for name in names)
    assert first == second


@pytest.mark.parametrize(
    "name, kinds",
    [
        ("otlp-jsonl/vercel-ai-sdk.jsonl.gz", {"AGENT", "LLM", "TOOL"}),
        ("phoenix-json/otel-genai.jsonl", {"LLM"}),
        ("jaeger/kagent-adk-helm.json", {"AGENT", "LLM", "TOOL"}),
        ("phoenix-dataframe/llamaindex-retriever.jsonl", {"RETRIEVER"}),
    ],
)
def test_kinds(name, kinds):
    db, _ = imported(name)
    assert kinds <= {kind for (kind,) in db.execute("SELECT span_kind FROM spans")}


def test_a_new_database_has_the_columns_and_indexes_of_phoenix(fixture_path):
    def layout(db, table):
        columns = db.execute("SELECT name, type, `notnull`, pk FROM pragma_table_info(?)", [table]).fetchall()
        indexes = db.execute(
            """SELECT i.`unique`, i.partial, (SELECT group_concat(coalesce(name, '?') || `desc`)
               FROM pragma_index_xinfo(i.name) WHERE key) FROM pragma_index_list(?) i""",
            [table],
        )
        return columns, sorted(indexes)

    ours, phoenix = imported("otlp-json/tempo-no-root.json")[0], connect(fixture_path)
    tables = ours.execute(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '*spans_*'"
    ).fetchall()
    assert len(tables) == 11
    for (table,) in tables:
        assert layout(ours, table) == layout(phoenix, table), table
