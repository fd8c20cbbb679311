"""The official conformance scenarios that apply to a server with tools alone."""

import json
import subprocess

import pytest
from mcp_client import LEGACY, MODERN, PATIENCE, HttpServer, write_config
from support import BUILD, run

CLIENTS = BUILD / "mcp-clients"
ANY_REVISION = ["tools-list", "tools-call-simple-text", "tools-call-error"]
SINCE_2025_11 = ["dns-rebinding-protection", "server-sse-multiple-streams"]
OLDER = ["server-initialize", "server-session-lifecycle", "ping"]
SCENARIOS = {
    "2025-06-18": ANY_REVISION + OLDER,
    LEGACY: ANY_REVISION + SINCE_2025_11 + OLDER,
    MODERN: ANY_REVISION + SINCE_2025_11 + ["server-stateless", "caching", "http-header-validation"],
}
# The scenarios call these by name.
TOOLS = [
    {"name": "test_simple_text", "description": "Gives text.", "sql": "SELECT 'simple text'"},
    {"name": "test_error_handling", "description": "Fails.", "lua": "error('on purpose')"},
    {"name": "test_logging_tool", "description": "Prints.", "lua": "print('unseen')"},
    {"name": "test_streaming_elicitation", "description": "Asks nothing.", "sql": "SELECT 1"},
]
# These checks need prompts, resources, or a tool that requires a capability of the client.
INAPPLICABLE = {
    "caching": {
        "sep-2549-prompts-list-caching-hints",
        "sep-2549-resources-list-caching-hints",
        "sep-2549-resources-templates-list-caching-hints",
    },
    "server-stateless": {
        "sep-2575-server-rejects-undeclared-capability",
        "sep-2575-missing-capability-http-400",
    },
}


@pytest.fixture(scope="module")
def url(pristine_fixture, tmp_path_factory):
    config = write_config(tmp_path_factory.mktemp("scenarios"), tools=TOOLS)
    with HttpServer(pristine_fixture, "--config", config) as server:
        command = ["node", CLIENTS / "with_token.mjs", str(server.port), server.token]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as relay:
            yield f"http://127.0.0.1:{int(relay.stdout.readline())}/mcp"
            relay.terminate()


@pytest.mark.parametrize(("version", "name"), [(v, name) for v, names in SCENARIOS.items() for name in names])
def test_scenario(url, tmp_path, version, name):
    options = ["--url", url, "--scenario", name, "--spec-version", version, "--output-dir", tmp_path]
    done = run("server", *options, program=CLIENTS / "node_modules/.bin/conformance", timeout=PATIENCE)
    checks = [check for path in tmp_path.rglob("checks.json") for check in json.loads(path.read_text())]
    assert any(check["status"] == "SUCCESS" for check in checks), done.stdout + done.stderr
    faults = {c["id"]: c.get("errorMessage") for c in checks if c["status"] in ("FAILURE", "WARNING")}
    assert set(faults) == INAPPLICABLE.get(name, set()), faults
