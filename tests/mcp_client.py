"""Small MCP clients over both transports, for the tests and the benchmark."""

import http.client
import itertools
import json
import queue
import subprocess
import threading

from support import PROGRAM, program_environment, questions

MODERN, LEGACY = "2026-07-28", "2025-11-25"
PREFIX = "io.modelcontextprotocol/"
META = {PREFIX + "protocolVersion": MODERN, PREFIX + "clientCapabilities": {}}
TOKEN = "token-for-tests"
PATIENCE = 60
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


class Client:
    """What is the same over either transport. `received` counts the bytes of every reply."""

    def __init__(self, modern):
        self.modern, self.ids, self.received = modern, itertools.count(1), 0

    def message(self, method, params=None, id=None):
        params = {**(params or {}), **({"_meta": META} if self.modern else {})}
        return {"jsonrpc": "2.0", "id": id or next(self.ids), "method": method, "params": params}

    def tool_message(self, name, arguments, id=None):
        return self.message("tools/call", {"name": name, "arguments": arguments}, id)

    def initialize(self, version=LEGACY):
        hello = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
        return self.ask(self.message("initialize", hello))["result"]

    def tools(self):
        return {tool["name"]: tool for tool in self.ask(self.message("tools/list"))["result"]["tools"]}

    def result(self, tool, /, **arguments):
        return self.ask(self.tool_message(tool, arguments))["result"]

    def call(self, tool, /, **arguments):
        result = self.result(tool, **arguments)
        assert not result["isError"], result
        return result.get("structuredContent", result["content"][0]["text"])

    def refusal(self, tool, /, **arguments):
        return refusal_in(self.result(tool, **arguments))

    def rows(self, sql, **arguments):
        return self.call("executeSql", sql=sql, **arguments)["rows"]

    def lua(self, code):
        return self.call("execute", code=code)["result"]

    def pages(self, tool, /, **arguments):
        page = {"next_cursor": None}
        while "next_cursor" in page:
            page = self.call(tool, **arguments, cursor=page["next_cursor"])
            yield page


def refusal_in(result):
    assert result["isError"] and "structuredContent" not in result, result
    return json.loads(result["content"][0]["text"])["error"]


def cancellation(id):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}


def as_bytes(message):
    return message if isinstance(message, bytes) else json.dumps(message).encode()


def start(*arguments, environment=(), **options):
    command = [PROGRAM, "mcp", *map(str, arguments)]
    return subprocess.Popen(command, env={**program_environment(), **dict(environment)}, **options)


class Stdio(Client):
    def __init__(self, *arguments, modern=True):
        super().__init__(modern)
        self.process = start(*arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.lines = queue.SimpleQueue()
        self.reader = threading.Thread(
            target=lambda: [*map(self.lines.put, self.process.stdout)], daemon=True
        )
        self.reader.start()

    def send(self, message):
        self.process.stdin.write(as_bytes(message) + b"\n")
        self.process.stdin.flush()

    def receive(self):
        line = self.lines.get(timeout=PATIENCE)
        self.received += len(line)
        return json.loads(line.decode())

    def ask(self, message):
        self.send(message)
        return self.receive()

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.process.stdin.close()
        assert self.process.wait(PATIENCE) == 0
        self.reader.join()
        self.process.stdout.close()


class Http(Client):
    """One connection. `status` and `headers` are those of the last reply."""

    def __init__(self, port, modern=True, token=TOKEN):
        super().__init__(modern)
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=PATIENCE)
        self.usual = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def send(self, message, headers=(), method="POST", path="/mcp"):
        """A header whose value is None is left out."""
        sent = dict(self.usual)
        if self.modern and isinstance(message, dict):
            sent["MCP-Protocol-Version"], sent["Mcp-Method"] = MODERN, message["method"]
            sent["Mcp-Name"] = message["params"].get("name")
        sent.update(headers)
        self.connection.request(method, path, as_bytes(message), {k: v for k, v in sent.items() if v})

    def receive(self):
        response = self.connection.getresponse()
        body = response.read()
        self.status, self.headers = response.status, response.headers
        self.received += len(body)
        if "Mcp-Session-Id" in self.headers:
            self.usual["Mcp-Session-Id"] = self.headers["Mcp-Session-Id"]
        return json.loads(body.decode()) if body else None

    def ask(self, message, *arguments, **options):
        self.send(message, *arguments, **options)
        return self.receive()


class HttpServer:
    def __init__(self, *arguments, token=TOKEN):
        environment = {"SQLITE_SPANS_TOKEN": token}
        self.process = start(
            *arguments, "--http", 0, environment=environment, stderr=subprocess.PIPE, text=True
        )
        self.token = token or self.process.stderr.readline().strip().removeprefix("SQLITE_SPANS_TOKEN=")
        self.url = self.process.stderr.readline().split()[-1]
        self.port = int(self.url.rsplit(":", 1)[1].removesuffix("/mcp"))
        self.clients = []

    def client(self, modern=True):
        self.clients.append(Http(self.port, modern, self.token))
        return self.clients[-1]

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.process.terminate()
        assert (self.process.communicate(timeout=PATIENCE)[1], self.process.returncode) == ("", 0)
        for client in self.clients:
            client.connection.close()


def write_config(folder, name="config.json", **settings):
    (folder / name).write_text(json.dumps(settings, indent=1))
    return folder / name


def answer_one_by_one(client, project):
    """The demo's questions: one call for the schema, then one for each."""
    tables = ["projects", "traces", "spans", "span_annotations", "trace_annotations"]
    client.call("describeSqlSchema", tables=tables, detail="detailed")
    return [client.rows(sql, params={"project": project}) for _, sql in questions()]


def answer_in_one_script(client, project):
    statements = ", ".join(f"[==[{sql}]==]" for _, sql in questions())
    return client.lua(f"""
        local answers = {{}}
        for i, sql in ipairs({{{statements}}}) do
          answers[i] = call_tool('executeSql', {{sql = sql, params = {{project = [==[{project}]==]}}}}).rows
        end
        return answers""")
