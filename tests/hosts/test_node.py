"""Node's own driver, and better-sqlite3, whose SQLite is built without a progress handler."""

import json
import re
from pathlib import Path

import pytest
from hosting import BY_USING, ENDLESS, succeed
from support import EXTENSION, ROOT, cases
from test_conformance import same_rows

QUICK = """'{"limits": {"timeout_ms": 300}}'"""
COUNT = "SELECT count(*) > 0 FROM span_filter('span_kind == \"LLM\"')"


@pytest.fixture(params=["node:sqlite", "better-sqlite3"])
def node(request):
    script = Path(__file__).with_name("node_host.js")
    return lambda path, *sql: json.loads(succeed("node", script, request.param, EXTENSION, path, *sql))


def literal(text):
    return "'" + text.replace("'", "''") + "'"


def test_guarded_sql_conforms(node, fixture_path):
    chosen = [case for case in cases("sql.jsonl") if "\0" not in case["sql"]]
    calls = [f"SELECT safe_sql({literal(c['sql'])}, {literal(json.dumps(c.get('params')))})" for c in chosen]
    for case, outcome in zip(chosen, node(fixture_path, *calls), strict=True):
        reply = json.loads(outcome[0][0])
        assert "error" in reply if case.get("refused") else same_rows(reply["rows"], case["rows"], False), (
            case
        )


def test_it_imports_and_draws(node, tmp_path):
    first_line = (ROOT / "demo" / "traces.jsonl").read_text().splitlines()[0]
    imported, drawn = node(
        tmp_path / "new.db",
        f"SELECT spans_import({literal(first_line)})",
        "SELECT trace_waterfall(trace_id) FROM traces",
    )
    assert json.loads(imported[0][0]) and "spans" in drawn[0][0]


def test_safe_sql_keeps_its_deadline(node, fixture_path):
    endless = f"SELECT safe_sql('{ENDLESS}', NULL, json_object('policy', {QUICK})) ->> '$.error.code'"
    quick = "SELECT safe_sql('SELECT 1') ->> 'rows'"
    assert node(fixture_path, endless, quick, endless) == [[["timeout"]], [["[[1]]"]], [["timeout"]]]


def test_the_profile_holds_and_keeps_its_deadline(node, fixture_path, pristine_fixture):
    expected = [
        (f"CREATE VIRTUAL TABLE temp.guard USING spans_guard({QUICK})", []),
        ("SELECT * FROM users", "SQLITE_AUTH"),
        ("DELETE FROM spans", "SQLITE_AUTH"),
        (BY_USING, "SQLITE_AUTH"),
        (COUNT, [[1]]),
        (ENDLESS, "SQLITE_INTERRUPT"),
        (COUNT, [[1]]),
        (f"SELECT safe_sql('{ENDLESS}') ->> '$.error.code'", [["timeout"]]),
    ]
    assert node(fixture_path, *(sql for sql, _ in expected)) == [outcome for _, outcome in expected]
    assert fixture_path.read_bytes() == pristine_fixture.read_bytes()


def test_the_index_is_built_and_dropped_between_questions(node, fixture_path):
    ask = "SELECT safe_sql('SELECT name, count(*) FROM spans GROUP BY 1') ->> 'rows'"
    build, drop = (f"SELECT {call}() ->> 'state'" for call in ("spans_index", "spans_index_drop"))
    before, built, during, dropped, after = node(fixture_path, ask, build, ask, drop, ask)
    assert (built, dropped) == ([["fresh"]], [["absent"]])
    assert json.loads(before[0][0]) and before == during == after


def test_the_manuals_example(fixture_path):
    (example,) = re.findall(r"```js\n(.*?)```", (ROOT / "docs" / "hosts.md").read_text(), re.S)
    example = example.replace("phoenix.db", str(fixture_path)).replace("build/spans.so", str(EXTENSION))
    assert succeed("node", "--input-type=module", "--eval", example).count("name:") == 3
