"""The MCP server's messages, transports, queue and cancellation."""

import base64
import json
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp_client import (
    ENDLESS,
    LEGACY,
    META,
    MODERN,
    PATIENCE,
    PREFIX,
    Client,
    HttpServer,
    Stdio,
    as_bytes,
    cancellation,
    refusal_in,
    start,
    write_config,
)
from support import run

NO_DEADLINE = {"limits": {"timeout_ms": 10 * PATIENCE * 1000}}


@pytest.fixture(scope="module")
def server(pristine_fixture):
    with HttpServer(pristine_fixture) as opened:
        yield opened


@pytest.fixture(params=["stdio", "http"])
def client(request, pristine_fixture, server):
    if request.param == "http":
        yield server.client()
    else:
        with Stdio(pristine_fixture) as opened:
            yield opened


def one_worker(folder, queue):
    return "--config", write_config(folder, policy=NO_DEADLINE, limits={"workers": 1, "queue": queue})


def start_endless(client, id):
    client.send(client.tool_message("executeSql", {"sql": ENDLESS}, id=id))


def test_the_modern_era(client):
    found = client.ask(client.message("server/discover"))["result"]
    assert found["supportedVersions"] == [MODERN, LEGACY, "2025-06-18"] and "tools" in found["capabilities"]
    listed = client.ask(client.message("tools/list"))["result"]
    assert all(result["ttlMs"] >= 0 and result["cacheScope"] == "private" for result in (found, listed))
    for result in (found, listed, client.result("executeSql", sql="SELECT 1")):
        assert result["resultType"] == "complete" and PREFIX + "serverInfo" in result["_meta"]
    for gone in ("ping", "initialize", "resources/list"):
        assert client.ask(client.message(gone))["error"]["code"] == -32601
    for key in META:
        message = client.message("tools/list")
        message["params"]["_meta"] = {key: META[key]}
        assert client.ask(message)["error"]["code"] == -32602


def test_the_legacy_era(client):
    client.modern = False
    for asked, agreed in {
        "2025-06-18": "2025-06-18",
        LEGACY: LEGACY,
        "2024-11-05": LEGACY,
        MODERN: LEGACY,
    }.items():
        assert client.initialize(asked)["protocolVersion"] == agreed
    assert client.ask(client.message("ping"))["result"] == {}
    assert "resultType" not in client.result("executeSql", sql="SELECT 1")


@pytest.mark.parametrize("id", [2**63 + 1, -1, "", 'a"\n\0é'])
def test_ids_are_echoed(client, id):
    assert client.ask({**client.tool_message("executeSql", {"sql": "SELECT 1"}), "id": id})["id"] == id


def test_a_bad_message_is_explained_and_the_next_call_works(client):
    ping = b'{"jsonrpc":"2.0","method":"ping",'
    for message, code, cause in [
        (b'{"jsonrpc":', -32700, "not JSON"),
        (ping + b'"id":1} x', -32700, "more after"),
        (ping + b'"id":"\xff"}', -32700, "UTF-8"),
        (b"[" * 100_000, -32700, "not JSON"),
        (b"[" + ping + b'"id":1}]', -32600, "batches"),
        (ping + b'"id":null}', -32600, "id must be"),
        (ping + b'"id":1.5}', -32600, "id must be"),
        (ping + b'"id":1,"params":[]}', -32600, "params"),
        (b'{"id":1,"method":"ping"}', -32600, "jsonrpc"),
        (ping + b'"id":7,"x":"' + b"x" * 9_000_000 + b'"}', -32600, "longer than the limit"),
        (client.tool_message("none", {}), -32602, "no tool none"),
        (client.tool_message("executeSql", []), -32602, "as an object"),
    ]:
        reply = client.ask(message)
        assert reply["error"]["code"] == code and cause in reply["error"]["message"]
        assert reply["id"] == 7 or "limit" not in cause
        assert client.rows("SELECT 1") == [[1]]


def test_damaged_messages_get_only_json_back(pristine_fixture):
    chance, writer = random.Random(4), Client(modern=True)
    calls = [
        ("executeSql", {"sql": "SELECT :a", "params": {"a": "é"}}),
        ("getSpan", {"span_id": 1, "length": 9}),
    ]
    calls += [("filterSpans", {"fields": ["input"], "since": "-9w", "cursor": "1773308094899992.61"})]
    lines = []
    for _ in range(3000):
        line = bytearray(as_bytes(writer.tool_message(*chance.choice(calls))))
        at = chance.randrange(len(line))
        line[at : at + chance.randrange(3)] = chance.choice(
            [b"", b'"', b"\\", b"\0", b"\xc3", b"-", b"9e99", b"{}"]
        )
        lines.append(bytes(line))
    last = as_bytes(writer.message("tools/list", id="last"))
    done = run("mcp", pristine_fixture, input=b"\n".join([*lines, last]), text=False)
    replies = [json.loads(line.decode()) for line in done.stdout.splitlines()]
    assert done.returncode == 0 and len(replies) > 2800 and "last" in [reply["id"] for reply in replies]


def test_stdio_answers_beside_a_slow_call_and_is_silent_about_a_cancelled_one(pristine_fixture, tmp_path):
    with Stdio(pristine_fixture, "--config", write_config(tmp_path, policy=NO_DEADLINE)) as client:
        start_endless(client, "slow")
        client.send(cancellation("unknown"))
        assert client.rows("SELECT 1") == [[1]]
        client.send(cancellation("slow"))
    assert client.lines.empty()


def test_stdio_bounds_its_queue_and_cancelling_frees_the_worker(pristine_fixture, tmp_path):
    with Stdio(pristine_fixture, *one_worker(tmp_path, queue=2)) as client:
        start_endless(client, "running")
        start_endless(client, "waiting")
        client.send(client.tool_message("executeSql", {"sql": "SELECT 1"}, id="last"))
        assert client.refusal("executeSql", sql="SELECT 2")["code"] == "queue_full"
        client.send(cancellation("waiting"))
        client.send(cancellation("running"))
        assert client.receive()["id"] == "last"
        for id in range(100, 150):
            start_endless(client, id)
            client.send(cancellation(id))
            assert client.rows("SELECT 3") == [[3]]


def test_stdio_ends_when_its_client_vanishes(pristine_fixture, tmp_path):
    process = start(pristine_fixture, *one_worker(tmp_path, 1), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.close()
    process.stdin.write(as_bytes(Client(True).tool_message("executeSql", {"sql": ENDLESS})) + b'\n{"half')
    process.stdin.close()
    assert process.wait(PATIENCE) == 0


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": None}, 401),
        ({"Authorization": "Bearer "}, 401),
        ({"Authorization": "Bearer token-for-test"}, 401),
        ({"Authorization": "Bearer token-for-teststoken-for-tests"}, 401),
        ({"Authorization": "bearer token-for-tests"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Host": "localhost:1@other.example"}, 403),
        ({"Host": "LocalHost:80"}, 200),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://[::1]:6274"}, 200),
        ({"Content-Type": "text/plain"}, 415),
        ({"MCP-Protocol-Version": None}, 400),
        ({"MCP-Protocol-Version": LEGACY}, 400),
        ({"Mcp-Method": "Tools/Call"}, 400),
        ({"Mcp-Name": None}, 400),
        ({"Mcp-Name": "getSpan"}, 400),
        ({"Mcp-Name": f"=?base64?{base64.b64encode(b'executeSql').decode()}?="}, 200),
    ],
)
def test_http_headers(server, headers, status):
    client = server.client()
    reply = client.ask(client.tool_message("executeSql", {"sql": "SELECT 1"}), headers)
    assert client.status == status and ("result" in reply) == (status == 200)
    assert status != 400 or reply["error"]["code"] == -32020


def test_http_statuses(server):
    client, old = server.client(), server.client(modern=False)
    future = client.message("tools/list")
    future["params"]["_meta"] = {**META, PREFIX + "protocolVersion": "2099-01-01"}
    error = client.ask(future, {"MCP-Protocol-Version": "2099-01-01"})["error"]
    assert (client.status, error["code"], error["data"]["requested"]) == (400, -32022, "2099-01-01")
    assert client.ask(client.message("ping")) and client.status == 404
    assert client.ask(b"", method="GET") and client.status == 405
    assert client.ask(b"{}", path="/") and client.status == 404
    assert old.ask(old.message("ping"), {"MCP-Protocol-Version": "1999"}) and old.status == 400
    assert old.ask({"jsonrpc": "2.0", "method": "notifications/initialized"}) is None and old.status == 202


def test_http_makes_a_token_and_takes_listed_hosts(pristine_fixture, tmp_path):
    config = write_config(tmp_path, hosts=["traces.example"], origins=["https://app.example"])
    with HttpServer(pristine_fixture, "--config", config, token="") as server:
        assert len(server.token) == 48 and server.url.startswith("http://127.0.0.1:")
        client = server.client()
        headers = {"Host": "traces.example:443", "Origin": "https://app.example"}
        assert "result" in client.ask(client.message("tools/list"), headers)
        assert "in use" in run("mcp", pristine_fixture, "--http", server.port).stderr


def test_http_cancels_when_a_modern_client_hangs_up(pristine_fixture, tmp_path):
    with HttpServer(pristine_fixture, *one_worker(tmp_path, queue=9)) as server:
        for tool, arguments in (("executeSql", {"sql": ENDLESS}), ("execute", {"code": "while true do end"})):
            leaving = server.client()
            leaving.send(leaving.tool_message(tool, arguments))
            server.client().tools()
            leaving.connection.close()
            assert server.client().rows("SELECT 1") == [[1]]


def test_http_cancels_only_the_call_of_the_same_legacy_session(pristine_fixture, tmp_path):
    with HttpServer(pristine_fixture, *one_worker(tmp_path, queue=0)) as server:
        caller, same, other = (server.client(modern=False) for _ in range(3))
        caller.initialize(), other.initialize()
        same.usual = caller.usual
        start_endless(caller, 5)
        with ThreadPoolExecutor() as threads:
            reply = threads.submit(caller.receive)
            while not other.result("executeSql", sql="SELECT 1")["isError"]:
                if reply.done():  # the two met, and the endless call was the one refused
                    start_endless(caller, 5)
                    reply = threads.submit(caller.receive)
            other.ask(cancellation(5))
            for _ in range(50):
                assert other.refusal("executeSql", sql="SELECT 1")["code"] == "queue_full"
            same.ask(cancellation(5))
            assert refusal_in(reply.result()["result"])["code"] == "cancelled"


def test_a_call_that_runs_to_its_deadline_holds_up_no_client_and_no_writer(db, fixture_path, tmp_path):
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA busy_timeout = 0")
    config = write_config(tmp_path, policy={"limits": {"timeout_ms": 1000}})
    with HttpServer(fixture_path, "--config", config) as server, ThreadPoolExecutor() as threads:
        slow = threads.submit(server.client().refusal, "executeSql", sql=ENDLESS)
        other, rounds = server.client(), 0
        while not slow.done():
            rounds += 1
            db.execute("UPDATE projects SET description = ? WHERE id = 1", (f"round {rounds}",))
            assert other.rows("SELECT description FROM projects WHERE id = 1") == [[f"round {rounds}"]]
        assert slow.result()["code"] == "timeout" and rounds > 2


def test_many_clients_each_get_their_own_answers(server):
    def ask(number):
        client = server.client(modern=number % 2)
        assert client.lua(f"return {number}") == number
        return [client.rows("SELECT :a + :b", params={"a": number * 100, "b": i})[0][0] for i in range(20)]

    with ThreadPoolExecutor(32) as threads:
        assert list(threads.map(ask, range(32))) == [list(range(n * 100, n * 100 + 20)) for n in range(32)]
