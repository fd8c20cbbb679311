"""The official TypeScript clients of both generations, and the Python SDK, over both transports."""

import asyncio
import json

import httpx
import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp_client import ENDLESS, MODERN, PATIENCE, HttpServer, Stdio, write_config
from support import BUILD, PROGRAM, ROOT, run

CALLS = [
    {"name": name, "arguments": arguments}
    for name, arguments in [
        ("describeSqlSchema", {}),
        ("describeSqlSchema", {"format": "json", "tables": ["spans"]}),
        ("executeSql", {"sql": "SELECT name, NULL, :x FROM spans ORDER BY id LIMIT 3", "params": {"x": 1.5}}),
        ("executeSql", {"sql": "DELETE FROM spans"}),
        ("executeSql", {"sql": "SELECT * FROM spans"}),
        ("filterSpans", {"filter": "span_kind == 'LLM'", "fields": ["span_id", "input"], "limit": 2}),
        ("filterSpans", {"filter": "name = 1"}),
        ("getTrace", {"trace_id": 1}),
        ("getSpan", {"span_id": 1, "length": 50}),
        ("execute", {"code": "return {n = call_tool('filterSpans').row_count, none = null}"}),
        ("execute", {"code": "error('no')"}),
        ("slowSpans", {"over_ms": 10}),
    ]
]


@pytest.fixture
def arguments(pristine_fixture, tmp_path):
    """With one worker, no later call is answered unless the client's cancelling stops the query."""
    plugin = json.loads((ROOT / "demo" / "mcp-plugins" / "latency.json").read_text())
    config = write_config(tmp_path, **plugin, limits={"workers": 1}, policy={"limits": {"timeout_ms": 10**7}})
    return [str(pristine_fixture), "--config", str(config)]


def assert_same_as_on_the_wire(arguments, tools, results):
    with Stdio(*arguments) as own:
        assert tools == list(own.tools())
        for call, result in zip(CALLS, results, strict=True):
            expected = own.result(call["name"], **call["arguments"])
            for key in ("content", "structuredContent", "isError"):
                assert result.get(key) == expected.get(key), call
    assert sum(result["isError"] for result in results) == 3


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize(
    ("library", "version"),
    [("sdk", "legacy"), ("client", "legacy"), ("client", "auto"), ("client", "modern")],
)
def test_typescript(arguments, transport, library, version):
    endless = {"name": "executeSql", "arguments": {"sql": ENDLESS}}
    job = {"library": library, "version": version, "calls": CALLS, "endless": endless}

    def drive(**place):
        script = BUILD / "mcp-clients" / "drive.mjs"
        return run(script, program="node", input=json.dumps({**job, **place}), timeout=PATIENCE)

    if transport == "stdio":
        done = drive(command=[str(PROGRAM), "mcp", *arguments])
    else:
        with HttpServer(*arguments) as server:
            done = drive(url=server.url, token=server.token)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["gaveUp"] and (seen.get("agreed") == MODERN) == (version != "legacy")
    assert_same_as_on_the_wire(arguments, seen["tools"], seen["results"])


async def drive_python(transport):
    async with transport as streams, ClientSession(*streams[:2]) as session:
        await session.initialize()
        tools = [tool.name for tool in (await session.list_tools()).tools]
        results = [await session.call_tool(**call) for call in CALLS]
    dumped = [result.model_dump(by_alias=True, exclude_unset=True) for result in results]
    return tools, dumped


def test_python_over_stdio(arguments):
    transport = stdio_client(StdioServerParameters(command=str(PROGRAM), args=["mcp", *arguments]))
    assert_same_as_on_the_wire(arguments, *asyncio.run(drive_python(transport)))


def test_python_over_http(arguments):
    async def drive(server):
        headers = {"Authorization": f"Bearer {server.token}"}
        async with httpx.AsyncClient(headers=headers, timeout=PATIENCE, trust_env=False) as http:
            return await drive_python(streamable_http_client(server.url, http_client=http))

    with HttpServer(*arguments) as server:
        assert_same_as_on_the_wire(arguments, *asyncio.run(drive(server)))
