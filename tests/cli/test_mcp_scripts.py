"""Code mode: what a script can do, and what it cannot."""

import json
import random
import time
from pathlib import Path

import pytest
from mcp_client import ENDLESS, PATIENCE, Stdio, cancellation, write_config

LIMITS = {"script_cpu_ms": 500, "script_bytes": 16 << 20, "script_calls": 50}
ECHO = {"name": "echo", "description": "d", "lua": "return args", "parameters": {"n": {"type": "integer"}}}
AGAIN = {"name": "again", "description": "d", "lua": "return call_tool('again')"}


@pytest.fixture(scope="module")
def client(pristine_fixture, tmp_path_factory):
    config = write_config(tmp_path_factory.mktemp("scripts"), limits=LIMITS, tools=[ECHO, AGAIN])
    with Stdio(pristine_fixture, "--config", config) as opened:
        yield opened


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("print('not a message')", None),
        ("return {1, null, {}, json.object(), 1.0, 1 << 62}", [1, None, [], {}, 1.0, 2**62]),
        ("return {b = 1, a = false, [3] = 'x'}", {"3": "x", "a": False, "b": 1}),
        ("return {[1] = 1, [3] = 3}", {"1": 1, "3": 3}),
        ("return setmetatable({}, {__index = function() return 4 end}).x", 4),
        ("return 'a\\0\\xff'", "a\0\ufffd"),
        ("return tostring(null) .. json.encode({json.null})", "null[null]"),
        ("return call_tool('executeSql', {sql = 'SELECT NULL, 9007199254740993'}).rows", [[None, 2**53 + 1]]),
        ("return call_tool('executeSql', {sql = 'SELECT 1 WHERE 0', params = {}}).rows", []),
        (
            "return #call_tool('executeSql', {sql = 'SELECT :v', params = {v = ('x'):rep(9e4)}}).rows[1][1]",
            90000,
        ),
        ("return call_tool('describeSqlSchema'):sub(1, 9)", "-- SQLite"),
        ("return (pcall(call_tool, 'executeSql', {sql = 'DELETE FROM spans'}))", False),
        ("return call_tool('echo', {n = math.mininteger}).result", {"n": -(2**63)}),
        ("return {io, os, package, debug, require, load, loadfile, dofile, string.dump, ('').dump}", []),
    ],
)
def test_results(client, code, expected):
    assert json.dumps(client.lua(code)) == json.dumps(expected)


def random_value(chance, depth=0):
    kind = chance.randrange(8 if depth < 4 else 6)
    if kind == 6:
        return [random_value(chance, depth + 1) for _ in range(chance.randrange(4))]
    if kind == 7:
        return {
            key: random_value(chance, depth + 1)
            for key in chance.sample(["", "1", "é\0"], chance.randrange(4))
        }
    text = "".join(chance.choices('a"\\\n\0é\U0001f600', k=5))
    real = chance.random() * 10 ** chance.randrange(-30, 30)
    return [None, chance.random() < 0.5, chance.randrange(-(2**63), 2**63), real, 2.0, text][kind]


def test_any_json_survives_the_round_trip(client):
    chance = random.Random(3)
    for _ in range(10):
        sent = json.dumps([random_value(chance) for _ in range(50)], sort_keys=True)
        assert json.dumps(client.lua(f"return json.decode([==[ {sent} ]==])")) == sent


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("local x = 1\nreturn x +", "script:2: unexpected symbol"),
        ("local x\n\nreturn x.y", "script:3: attempt to index"),
        ("\nerror({})", "script:2: error() was called with"),
        ("\nerror('plain', 0)", "script:2: plain"),
        ("\nreturn call_tool('executeSql', {sql = 'SELECT * FROM users'})", "script:2: relation_not_allowed"),
        ("call_tool('execute', {code = ''})", 'can call no tool "execute"'),
        ("call_tool('executeSql', {'SELECT 1'})", "arguments have names"),
        ("call_tool('again')", "nest more than 4 deep"),
        ("\x1bLuaT\0", "binary chunk"),
        ("\nwhile true do end", "script:2: the script ran past its limit of 500 ms"),
        ("while true do pcall(function() while true do end end) end", "limit of 500 ms"),
        ("return ('a'):rep(99):find(('a*'):rep(20) .. 'b')", "limit of 500 ms"),
        (
            "local t = {}\nfor i = 1, 1e9 do t[i] = ('x'):rep(1e5) end",
            "script:2: the script passed its limit",
        ),
        ("local function f() return 1 + f() end f()", "script:1:"),
        ("for i = 1, 51 do call_tool('executeSql', {sql = 'SELECT 1'}) end", "limit of 50 calls"),
        ("return ('x'):rep(50000)", "the limit is 40000"),
        ("local t = {('x'):rep(1e4)} for i = 1, 60 do t = {t, t} end return t", "longer than the limit"),
        ("local t = {} t.t = t return t", "holds itself"),
        ("setmetatable({}, {__gc = print})", "__gc is not allowed"),
        ("getmetatable(json.object()).__gc = print", "attempt to index a string"),
        ("return 0/0", "NaN"),
        ("return 1, 2", "return one value"),
        ("return {[true] = 1}", "a key cannot be a boolean"),
    ],
)
def test_a_fault_is_explained_and_the_next_call_works(client, code, message):
    assert message in client.refusal("execute", code=code)["message"]
    assert client.lua("return 1") == 1


def test_the_deadline_covers_the_queries_of_a_script(pristine_fixture, tmp_path):
    with Stdio(pristine_fixture, "--config", write_config(tmp_path, limits={"script_ms": 300})) as client:
        code = f"while true do pcall(call_tool, 'executeSql', {{sql = '{ENDLESS}'}}) end"
        assert "deadline of 300 ms" in client.refusal("execute", code=code)["message"]
        assert client.rows("SELECT 1") == [[1]]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def children_of(process):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rsplit(")", 1)[1].split()[1]) == process.pid:
                found.append(stat.parent)
        except OSError:
            continue  # it has ended meanwhile
    return found


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="reads /proc")
def test_the_child_is_confined_and_ends_on_a_cancellation(pristine_fixture):
    with Stdio(pristine_fixture) as client:
        client.send(client.tool_message("execute", {"code": "while true do end"}, id="loop"))
        [child] = wait_until(lambda: children_of(client.process))
        wait_until(lambda: "Max open files 0 0" in " ".join((child / "limits").read_text().split()))
        wait_until(lambda: "NoNewPrivs:\t1" in (child / "status").read_text())
        assert [path.name for path in (child / "fd").iterdir()] == ["0"]
        client.send(cancellation("loop"))
        wait_until(lambda: not child.exists())
        assert client.lua("return 2") == 2
