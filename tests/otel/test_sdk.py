"""What the OpenTelemetry JavaScript SDK exports as JSON and as protobuf gives the same rows."""

import json
from pathlib import Path

from otlp import rows
from support import connect, one, run


def test_json_and_protobuf_give_the_same_rows(tmp_path):
    exported = run(Path(__file__).with_name("export.js"), tmp_path, program="node")
    assert exported.returncode == 0, exported.stderr
    for form in ("json", "pb"):
        assert run("import", tmp_path / f"{form}.db", tmp_path / f"traces.{form}").stderr == ""
    db = connect(tmp_path / "pb.db")
    assert rows(db) == rows(connect(tmp_path / "json.db"))

    sql = "SELECT name, span_kind, cumulative_error_count, cumulative_llm_token_count_prompt FROM spans"
    assert db.execute(sql).fetchall() == [
        ("chat", "LLM", 0, 120),
        ("book", "TOOL", 1, 0),
        ("plan", "AGENT", 1, 120),
    ]
    chat = json.loads(one(db, "SELECT attributes FROM spans"))
    assert (chat["input"]["value"], chat["largest"]) == ('Zürich 😀 "now"\0\n', 2**53 - 1)
    assert chat["otel"]["resource"]["service"]["name"] == "trip-planner"
    assert one(db, "SELECT name || ' ' || session_id FROM projects, project_sessions") == "trips s-1"
