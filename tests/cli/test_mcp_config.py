"""The MCP server's start-up, --config, --audit and --print-config."""

import json
import os
import shlex
import sqlite3

import pytest
from mcp_client import Stdio, write_config
from support import PROGRAM, ROOT, column, one, run

ORDERS = {
    "name": "orders",
    "description": ["Orders in a state,", "since a day."],
    "sql": "SELECT id FROM orders WHERE state = :state AND placed >= :since AND id >= :least "
    "AND total < :below AND note IS NOT :note ORDER BY id",
    "parameters": {
        "state": {"type": "enum", "values": ["open", "paid"], "required": True},
        "since": {"type": "date", "default": "2000-01-01"},
        "least": {"type": "integer", "default": 2**53 + 1},
        "below": {"type": "number", "default": 99.5},
        "note": {"type": "string", "required": False},
    },
}


@pytest.fixture
def shop(tmp_path):
    db = sqlite3.connect(tmp_path / "shop.db")
    db.executescript(f"""
        CREATE TABLE orders(id INTEGER PRIMARY KEY, state, placed, total, note, card);
        CREATE TABLE staff(name);
        INSERT INTO orders VALUES ({2**53}, 'paid', '2026-03-11', 5, 'a', 'CANARY'),
          ({2**53 + 1}, 'paid', '2026-03-12', 5, 'b', 'CANARY'),
          ({2**53 + 2}, 'open', '2026-03-12', 5, 'c', '');
    """)
    db.close()
    return tmp_path / "shop.db"


def test_a_policy_and_a_declared_tool_serve_any_database(shop, tmp_path):
    config = write_config(tmp_path, policy={"tables": {"orders": {"hide": ["card"]}}}, tools=[ORDERS])
    with Stdio(shop, "--config", config) as client:
        tools = client.tools()
        assert list(tools) == ["describeSqlSchema", "executeSql", "execute", "orders"]
        assert tools["orders"]["description"] == "Orders in a state,\nsince a day."
        schema = tools["orders"]["inputSchema"]
        assert schema["required"] == ["state"] and schema["properties"]["state"]["enum"] == ["open", "paid"]
        assert schema["properties"]["least"] == {"type": "integer", "default": 2**53 + 1}
        for arguments in ({}, {"least": 0, "since": "2026-03-12"}, {"note": "' OR 1 --"}):
            assert client.call("orders", state="paid", **arguments)["rows"] == [[2**53 + 1]]
        assert client.call("orders", state="paid", least=0, since="-1h")["rows"] == []
        for name, wrong in {"state": "x", "since": 3, "least": 2**63, "below": "1", "note": 1}.items():
            assert client.refusal("orders", **{"state": "paid", name: wrong})["identifiers"] == [name]
        assert "CANARY" not in json.dumps(client.rows("SELECT * FROM orders"))
        assert "staff" not in client.call("describeSqlSchema")


def test_a_filter_binds_its_parameters(db, fixture_path, tmp_path):
    awkward = "x' or name != '\\\" :name"
    db.execute("UPDATE spans SET name = ? WHERE id = 3", (awkward,))
    tool = {
        "name": "named",
        "description": "d",
        "filter": "name == :name or name == ':name'",
        "fields": ["id"],
    }
    config = write_config(tmp_path, tools=[{**tool, "parameters": {"name": {"type": "string"}}}])
    with Stdio(fixture_path, "--config", config) as client:
        assert client.call("named", name=awkward)["rows"] == [[3]]
        assert client.call("named", name="' or True or '")["rows"] == []


def test_the_example_plugins(pristine_fixture, shared_db):
    project = one(shared_db, "SELECT project FROM trace_filter('error_count > 0')")
    slow = column(shared_db, "SELECT span_id FROM span_filter('span_kind == \"TOOL\" and latency_ms > 10')")
    with Stdio(pristine_fixture, "--config", ROOT / "demo" / "mcp-plugins") as client:
        assert list(client.tools())[6:] == ["failingTools", "latestFailure", "slowSpans"]
        pages = client.pages("slowSpans", kind="TOOL", over_ms=10, limit=5)
        assert sorted(row[0] for page in pages for row in page["rows"]) == sorted(slow) != []
        assert client.call("latestFailure", project=project)["result"]["error_count"] > 0
        assert client.call("failingTools", project=project)["columns"][-1] == "failures"


def test_a_tool_that_is_off_is_out_of_a_clients_reach(pristine_fixture, tmp_path):
    own = {
        "name": "own",
        "description": "d",
        "lua": "return call_tool('executeSql', {sql = 'SELECT 7'}).rows",
    }
    write_config(tmp_path, "a.json", disable=["executeSql", "later"], tools=[own])
    write_config(tmp_path, "b.json", tools=[{"name": "later", "description": "d", "sql": "SELECT 1"}])
    with Stdio(pristine_fixture, "--config", tmp_path) as client:
        assert not {"executeSql", "later"} & set(client.tools())
        assert client.ask(client.tool_message("executeSql", {"sql": "SELECT 1"}))["error"]["code"] == -32602
        assert "no tool" in client.refusal("execute", code="call_tool('executeSql', {sql = ''})")["message"]
        assert client.call("own")["result"] == [[7]]
    with Stdio(pristine_fixture, "--config", write_config(tmp_path, disable=["execute"])) as client:
        assert "execute" not in client.tools()


def failure_of(*arguments):
    done = run("mcp", *arguments, input="")
    assert (done.returncode, done.stdout) == (1, "")
    return done.stderr


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ({"sql": "SELECT nme FROM spans"}, "did you mean name?"),
        ({"sql": "SELECT * FROM users"}, "users"),
        ({"sql": "DELETE FROM spans"}, "DELETE"),
        ({"sql": "SELECT :x"}, ":x has no value"),
        ({"filter": "name = 'x'"}, "write =="),
        ({"filter": "name == :x"}, "has no value"),
        ({"filter": "", "grain": "day"}, "grain must be"),
        ({"filter": "", "grain": "trace", "fields": ["x"]}, "no field x"),
        ({"lua": ["local x", "x = = 1"]}, "script:2:"),
        ({}, "exactly one of"),
        ({"sql": "SELECT 1", "lua": ""}, "exactly one of"),
        ({"sql": "SELECT 1", "fields": []}, "only a filter"),
        ({"sql": "SELECT 1", "params": {}}, 'unknown key "params"'),
        ({"sql": "SELECT 1", "parameters": {"x": {"type": "text"}}}, "the type of x"),
        ({"sql": "SELECT 1", "parameters": {"x": {"type": "enum"}}}, "values"),
        ({"sql": "SELECT 1", "parameters": {"_x": {"type": "string"}}}, "a parameter's name"),
        ({"sql": "SELECT 1", "parameters": {"x": {"type": "integer", "default": "1"}}}, "a whole number"),
        (
            {"sql": "SELECT 1", "parameters": {"x": {"type": "integer", "default": 1, "required": True}}},
            "either",
        ),
    ],
)
def test_a_faulty_tool_is_named_with_its_file(pristine_fixture, tmp_path, declared, cause):
    config = write_config(tmp_path, tools=[{"name": "mine", "description": "d", **declared}])
    message = failure_of(pristine_fixture, "--config", tmp_path)
    assert f"{config}: tool mine: " in message and cause in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n"tools": [,]}', "line 2"),
        ("", "line 1"),
        ("[]", "must be a JSON object"),
        ('{"tables": {}}', 'unknown key "tables"'),
        ('{"policy": {}, "policy": {}}', "twice"),
        ('{"policy": {"tabels": {}}}', "tabels"),
        ('{"policy": {"tables": {"spans": {"hide": ["event"]}}}}', "did you mean events?"),
        ('{"disable": ["exec"]}', "no tool exec"),
        ('{"limits": {"workers": 0}}', "from 1 to 64"),
        ('{"tools": [{"name": "getSpan", "description": "d", "sql": "SELECT 1"}]}', "the name is taken"),
        ('{"tools": [{"sql": "SELECT 1"}]}', "needs a name"),
    ],
)
def test_a_faulty_file_is_named(pristine_fixture, tmp_path, content, cause):
    (tmp_path / "bad.json").write_text(content)
    message = failure_of(pristine_fixture, "--config", tmp_path / "bad.json")
    assert "bad.json: " in message and cause in message


def test_faults_at_the_start(pristine_fixture, tmp_path):
    assert "No such file" in failure_of(tmp_path / "absent.db")
    assert "No such file" in failure_of(pristine_fixture, "--config", tmp_path / "absent.json")
    assert "No such file" in failure_of(pristine_fixture, "--audit", tmp_path / "absent" / "log")
    assert "no .json file" in failure_of(pristine_fixture, "--config", tmp_path)
    assert "HOST:PORT" in failure_of(pristine_fixture, "--http", "70000")
    assert "codex" in failure_of(pristine_fixture, "--print-config", "other")
    assert list(tmp_path.iterdir()) == []
    assert "not a database" in failure_of(ROOT / "Makefile")
    write_config(tmp_path, "a.json", policy={})
    write_config(tmp_path, "b.json", policy={})
    assert "a policy already" in failure_of(pristine_fixture, "--config", tmp_path)


def test_the_audit_log_has_a_line_for_each_call(pristine_fixture, tmp_path):
    log = tmp_path / "audit.jsonl"
    with Stdio(pristine_fixture, "--audit", log) as client:
        client.rows("SELECT :n\nUNION SELECT 1", params={"n": 2**53 + 1})
        client.refusal("executeSql", sql="SELECT * FROM users")
        client.lua("return call_tool('filterSpans', {limit = 3}).row_count")
        client.ask(client.tool_message('no "such"\ntool', {}))
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert [(line["tool"], line["outcome"], line["rows"], line.get("caller")) for line in lines] == [
        ("executeSql", "ok", 2, None),
        ("executeSql", "relation_not_allowed", 0, None),
        ("filterSpans", "ok", 3, "execute"),
        ("execute", "ok", 0, None),
        ('no "such"\ntool', "unknown_tool", 0, None),
    ]
    assert (lines[0]["statement"], lines[0]["parameters"]) == ("SELECT :n\nUNION SELECT 1", {"n": 2**53 + 1})
    assert lines[0]["ms"] > 0 and lines[0]["time"].endswith("Z") and log.stat().st_mode & 0o077 == 0


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_call_that_cannot_be_logged_gives_no_data(pristine_fixture):
    with Stdio(pristine_fixture, "--audit", "/dev/full") as client:
        assert "audit log" in client.refusal("executeSql", sql="SELECT 1")["message"]


def test_printed_set_ups(fixture_path):
    path = fixture_path.rename(fixture_path.with_name('it\'s "$a".db')).resolve()
    command = [str(PROGRAM.resolve()), "mcp", str(path), "--audit", str(path.with_name("log"))]

    def printed(client, *more):
        return run(
            "mcp", path.name, "--audit", "log", "--print-config", client, *more, cwd=path.parent
        ).stdout

    assert shlex.split(printed("claude-code")) == [
        *"claude mcp add --transport stdio sqlite-spans --".split(),
        *command,
    ]
    for client, key in (("cursor", "mcpServers"), ("vscode", "servers")):
        entry = json.loads(printed(client))[key]["sqlite-spans"]
        assert [entry["command"], *entry["args"]] == command
        entry = json.loads(printed(client, "--http", "8000"))[key]["sqlite-spans"]
        assert (
            entry["url"] == "http://127.0.0.1:8000/mcp" and "Bearer ${" in entry["headers"]["Authorization"]
        )
    assert "http://[::1]:8000/mcp" in shlex.split(printed("claude-code", "--http", "[::1]:8000"))
    assert not path.with_name("log").exists()
    toml = pytest.importorskip("tomllib")
    entry = toml.loads(printed("codex"))["mcp_servers"]["sqlite-spans"]
    assert [entry["command"], *entry["args"]] == command
    entry = toml.loads(printed("codex", "--http", "8000"))["mcp_servers"]["sqlite-spans"]
    assert entry["bearer_token_env_var"] == "SQLITE_SPANS_TOKEN"


def test_the_examples_in_the_manual(pristine_fixture, tmp_path):
    def block(language):
        return (ROOT / "docs" / "mcp.md").read_text().split(f"```{language}\n")[1].split("```")[0]

    with Stdio(pristine_fixture) as client:
        assert len(client.lua(block("lua"))) == 3
    db = sqlite3.connect(tmp_path / "shop.db")
    db.execute("CREATE TABLE orders AS SELECT 1 id, 2 total, 'paid' state, datetime() placed, '' card_number")
    db.close()
    config = write_config(tmp_path, **json.loads(block("json")))
    with Stdio(tmp_path / "shop.db", "--config", config) as client:
        assert client.call("ordersSince", state="paid")["rows"] == [[1, 2]]
