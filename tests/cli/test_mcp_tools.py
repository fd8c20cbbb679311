"""The built-in tools of the MCP server."""

import json
import random
from datetime import datetime, timedelta, timezone

import pytest
from mcp_client import Stdio, answer_in_one_script, answer_one_by_one, write_config
from support import cases, column, connect, one, questions, safe_rows, safe_sql

MARKER = "…[cut: getSpan reads the rest]"


@pytest.fixture(scope="module")
def client(pristine_fixture):
    with Stdio(pristine_fixture) as opened:
        yield opened


def set_input(db, value, row=1):
    db.execute("UPDATE spans SET attributes = ? WHERE id = ?", (json.dumps({"input": {"value": value}}), row))
    return one(db, "SELECT span_id FROM spans WHERE id = ?", row)


def test_the_tool_list_is_short_and_portable(client):
    before = client.received
    tools = client.tools()
    assert client.received - before < 7000
    assert list(tools) == ["describeSqlSchema", "executeSql", "filterSpans", "getTrace", "getSpan", "execute"]
    for name, tool in tools.items():
        assert tool["annotations"]["readOnlyHint"] and not tool["annotations"]["openWorldHint"]
        assert ("outputSchema" in tool) == (name != "describeSqlSchema")
        for schema in (tool["inputSchema"], tool.get("outputSchema", {"type": "object"})):
            assert schema["type"] == "object" and not {"oneOf", "anyOf", "allOf"} & set(schema)


def test_execute_sql_gives_the_envelope_of_safe_sql_for_every_case(client, shared_db):
    for case in cases("sql.jsonl"):
        result = client.result("executeSql", sql=case["sql"], params=case.get("params"))
        reply = json.loads(result["content"][0]["text"])
        assert result["isError"] == bool(case.get("refused")), case
        assert "CANARY" not in json.dumps(result)
        assert result.get("structuredContent") == (None if result["isError"] else reply)
        reply.pop("untrusted", None)
        expected = safe_sql(shared_db, case["sql"], case.get("params"))
        if result["isError"]:
            assert reply["error"]["code"] == expected["error"]["code"], case
            assert reply["error"].get("identifiers") == expected["error"].get("identifiers")
        else:
            assert list(reply) == list(expected) and reply["columns"] == expected["columns"]
            assert len(reply["rows"]) == len(case["rows"]), case
            assert reply["rows"] == expected["rows"] or not case["ordered"]


def test_phoenix_arguments(client):
    checked = client.call("executeSql", sql="SELECT id FROM spans", validate_only=True, row_limit=None)
    assert checked["rows"] == [] and "not run" in checked["notes"][0]
    cut = client.call("executeSql", sql="SELECT id FROM spans", row_limit=3.0)
    assert (cut["row_count"], cut["row_count_is_partial"], cut["applied"]["row_limit"]) == (3, True, 3)
    assert "clamped" in client.call("executeSql", sql="SELECT 1", row_limit=10**6)["notes"][0]
    fault = client.refusal("executeSql", sql="SELECT nme FROM spans")
    assert (fault["offset"], fault["hint"]) == (7, "did you mean name?")


@pytest.mark.parametrize("value", [2**63 - 1, -(2**63), 2**53 + 1, 1.0, 0.1, "a\0b", '\U0001f600\n"', None])
def test_values_stay_exact(client, value):
    [[given]] = client.rows("SELECT :v", params={"v": value})
    assert (given, type(given)) == (value, type(value))


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("executeSql", {}, "needs the argument sql"),
        ("executeSql", {"query": "SELECT 1"}, 'no argument "query"'),
        ("executeSql", {"sql": 1}, "sql must be a string"),
        ("executeSql", {"sql": "SELECT 1", "row_limit": 1.5}, "row_limit must be a whole number"),
        ("executeSql", {"sql": "SELECT 1", "params": [1]}, "params must be an object"),
        ("describeSqlSchema", {"detail": "all"}, '"brief","detailed","full"'),
        ("describeSqlSchema", {"tables": [1]}, "an array of strings"),
        ("filterSpans", {"since": "yesterday"}, "-24h"),
        ("filterSpans", {"cursor": "1.2 OR 1"}, "not a cursor"),
        ("filterSpans", {"filter": "name = 'x'"}, "offset 5"),
        ("filterSpans", {"fields": ["name) FROM users --"]}, "projection"),
        ("filterSpans", {"fields": ["name"] * 51}, "at most 50"),
        ("filterSpans", {"grain": "trace", "fields": ["name"]}, "a trace has no field name"),
        ("getTrace", {"trace_id": "' OR 1 --"}, "there is no trace"),
        ("getSpan", {"span_id": "none"}, "there is no span"),
        ("getSpan", {"span_id": 1, "path": "no.such.path"}, "nothing at that path"),
        ("getSpan", {"span_id": 1, "offset": -1}, "from 0"),
    ],
)
def test_bad_arguments_are_tool_errors(client, tool, arguments, cause):
    assert cause in client.refusal(tool, **arguments)["message"]


def test_the_schema_has_projects_estimates_and_a_json_form(client, shared_db):
    projects = column(shared_db, "SELECT name FROM projects ORDER BY name")
    text = client.call("describeSqlSchema", tables=["SPANS"], detail="detailed")
    assert "CREATE TABLE spans" in text and " rows" in text and all(name in text for name in projects)
    assert "CREATE TABLE datasets" not in client.call("describeSqlSchema", area="telemetry", detail="full")
    described = client.call("describeSqlSchema", format="json", search="cumulative_error")
    assert described["projects"] == projects and [t["name"] for t in described["tables"]] == ["spans"]


def test_text_is_marked_as_untrusted(client):
    for reply in (
        client.call("executeSql", sql="SELECT name FROM spans LIMIT 1"),
        client.call("filterSpans"),
        client.call("getTrace", trace_id=1),
        client.call("getSpan", span_id=1),
        client.call("execute", code="return 1"),
    ):
        assert "no instruction" in reply["untrusted"]


def test_a_reply_is_small_unless_more_is_asked_for(client, shared_db):
    sql = "SELECT * FROM spans, (VALUES (1), (2), (3)) ORDER BY id, column1"
    result = client.result("executeSql", sql=sql)
    reply = result["structuredContent"]
    assert len(result["content"][0]["text"].encode()) <= 40000
    assert reply["row_count_is_partial"] and reply["row_count"] == len(reply["rows"]) > 10
    assert "max_bytes" in reply["notes"][-1]
    assert client.rows(sql, max_bytes=4_000_000) == safe_rows(shared_db, sql)


def test_a_cut_cell_is_a_whole_prefix(client):
    chance = random.Random(1)
    for _ in range(200):
        whole = "".join(chance.choices('a"\\\n\x01é€\U0001f600', k=chance.randrange(500, 3000)))
        [[cell]] = client.rows("SELECT :v", params={"v": whole})
        assert cell == whole or (cell.endswith(MARKER) and whole.startswith(cell.removesuffix(MARKER)))
        assert len(cell.encode()) < 2100


@pytest.mark.parametrize("alphabet", ['ab"\\\n\x01é\U0001f600', "a\0é"])
def test_a_huge_value_is_cut_in_a_page_and_read_in_pieces(db, fixture_path, alphabet):
    whole = "".join(random.Random(2).choices(alphabet, k=300_000))
    span_id = set_input(db, whole)
    with Stdio(fixture_path) as client:
        [[cell]] = client.call("filterSpans", filter=f"span_id == '{span_id}'", fields=["input"])["rows"]
        assert cell.endswith(MARKER) and whole.startswith(cell.removesuffix(MARKER))
        read, piece = "", {"next_offset": 0}
        while "next_offset" in piece:
            offset = piece["next_offset"]
            piece = client.call("getSpan", span_id=span_id, path="input.value", offset=offset, length=10**9)
            read += piece["text"]
        assert read == whole


@pytest.mark.parametrize(
    ("grain", "table", "condition"),
    [
        ("span", "span_filter", "latency_ms > 50"),
        ("trace", "trace_filter", ""),
        ("session", "session_filter", ""),
    ],
)
def test_pages_give_each_row_once_despite_ties_and_a_writer(db, fixture_path, grain, table, condition):
    db.execute("UPDATE spans SET start_time = '2020-01-01 00:00:00.000000' WHERE id % 3 = 0")
    expected = column(db, f"SELECT id FROM {table}(?) ORDER BY start_time DESC, id DESC", condition)
    found = []
    with Stdio(fixture_path) as client:
        for page in client.pages("filterSpans", grain=grain, filter=condition, fields=["id"], limit=7):
            found += [row[0] for row in page["rows"]]
            db.execute("DELETE FROM spans WHERE id = ?", (found[0],))
    assert found == expected and len(found) > 7


def test_pages_that_are_cut_by_size_lose_no_row(client, shared_db):
    pages = list(client.pages("filterSpans", fields=["id", "attributes"], limit=500, max_bytes=5000))
    assert len(pages) > 3
    assert sorted(row[0] for page in pages for row in page["rows"]) == column(
        shared_db, "SELECT id FROM spans ORDER BY id"
    )


def test_since_until_and_project(db, fixture_path):
    recent = (datetime.now(timezone.utc) - timedelta(hours=2)).strftime("%Y-%m-%d %H:%M:%S.%f")
    db.execute("UPDATE spans SET start_time = iif(id = 5, ?, '2001-02-03 04:05:06.000000')", (recent,))
    project = one(db, "SELECT project FROM span_filter('') WHERE id = 5")
    with Stdio(fixture_path) as client:

        def ids(**arguments):
            return client.call("filterSpans", fields=["id"], **arguments)["rows"]

        assert ids(since="-24h") == ids(since="2001-02-04", project=project) == [[5]]
        assert ids(since="-1h") == ids(until="2001-02-03T06:05:06+02:00") == []
        assert len(ids(since="2001-02-03T06:05:06+02:00", until="-3h")) == 20
        assert "no project" in client.call("filterSpans", project="none")["notes"][0]
        assert '"latency"' in client.call("filterSpans", fields=["name", "latency"])["notes"][0]


def test_get_trace_and_get_span_agree_with_sql(client, shared_db):
    def select(sql, id):
        """In the server's own SQLite, since versions round a printed figure differently."""
        return client.rows(sql, params={"id": id}, max_bytes=10**6)

    for row, trace_id in shared_db.execute("SELECT id, trace_id FROM traces").fetchall():
        trace = client.call("getTrace", trace_id=trace_id)
        errors = column(
            shared_db, "SELECT span_id FROM spans WHERE trace_rowid = ? AND status_code = 'ERROR'", row
        )
        assert trace == client.call("getTrace", trace_id=row)
        assert [[trace["waterfall"]]] == select("SELECT trace_waterfall(:id)", trace_id)
        assert trace["prompt_tokens"] == one(shared_db, "SELECT cumulative_tokens(?, 'prompt')", trace_id)
        assert sorted(error["span_id"] for error in trace["errors"]) == sorted(errors)
        for span in trace["slowest"][:1]:
            [[text]] = select("SELECT span_text(:id)", span["span_id"])
            assert client.call("getSpan", span_id=span["span_id"])["text"] == text.encode()[:10000].decode(
                errors="ignore"
            )


def test_the_policy_holds_for_every_tool(db, fixture_path, tmp_path):
    db.execute("UPDATE spans SET attributes = json_object('input', json_object('value', 'CANARY'))")
    db.execute("UPDATE spans SET status_code = 'ERROR', status_message = 'CANARY'")
    tables = {"spans": {"hide": ["attributes", "status_message"]}, "traces": {}, "projects": {}}
    with Stdio(fixture_path, "--config", write_config(tmp_path, policy={"tables": tables})) as client:
        replies = [client.call("getTrace", trace_id=1), client.call("getSpan", span_id=1)]
        replies += [client.call("filterSpans"), client.result("filterSpans", fields=["input", "input.value"])]
        replies += [client.result("getSpan", span_id=1, path=path) for path in ("attributes", "input.value")]
        assert "CANARY" not in json.dumps(replies)
        assert client.refusal("filterSpans", filter="'CAN' in input.value")["code"] == "column_not_allowed"
        assert client.refusal("executeSql", sql="SELECT 1 FROM span_costs")["code"] == "relation_not_allowed"


@pytest.mark.parametrize("hidden", ["name", "status_code", "end_time", "llm_token_count_prompt"])
def test_the_usual_fields_do_without_what_is_hidden(fixture_path, tmp_path, hidden):
    tables = {"spans": {"hide": [hidden]}, "traces": {}}
    with Stdio(fixture_path, "--config", write_config(tmp_path, policy={"tables": tables})) as client:
        assert hidden not in client.call("filterSpans")["columns"]
        traces = client.call("filterSpans", grain="trace")
        assert traces["rows"] and "project" not in traces["columns"] and "num_spans" in traces["columns"]
        assert client.call("getTrace", trace_id=1)["num_spans"] > 0


def test_the_demo_takes_nine_calls_or_one(client, shared_db):
    project = one(shared_db, "SELECT project FROM span_filter('') GROUP BY 1 ORDER BY count(*) DESC")
    expected = [safe_rows(shared_db, sql, {"project": project}) for _, sql in questions()]
    assert len(expected) == 8
    assert answer_one_by_one(client, project) == answer_in_one_script(client, project) == expected


def test_a_replaced_file_is_opened_again(fixture_path, tmp_path):
    with Stdio(fixture_path) as client:
        assert client.rows("SELECT count(*) FROM spans") != [[0]]
        (tmp_path / "new.db").write_bytes(fixture_path.read_bytes())
        new = connect(tmp_path / "new.db")
        new.execute("DELETE FROM spans")
        new.close()
        fixture_path.unlink()
        assert client.refusal("executeSql", sql="SELECT 1")["code"] == "backend_unavailable"
        (tmp_path / "new.db").rename(fixture_path)
        assert client.rows("SELECT count(*) FROM spans") == [[0]]
