"""What the tests and the benchmark of hosts share: commands, the wheel, and a Datasette on loopback."""

import os
import socket
import subprocess
import time
import urllib.error
import urllib.request
import zipfile
from contextlib import contextmanager
from pathlib import Path

from support import BUILD, run

TOOLS = Path(os.environ.get("SPANS_TOOLS") or os.environ.get("TOOLS", "")) / "bin"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
BY_USING = "SELECT username FROM (SELECT NULL username WHERE 0) FULL JOIN users USING (username)"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def succeed(program, *arguments, **options):
    result = run(*arguments, program=program, timeout=900, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def wheel():
    return max((BUILD / "dist").glob("*.whl"), key=os.path.getmtime)


def datasette_environment(folder):
    """Unpacks the wheel in `folder`, where Datasette will find the plugin."""
    with zipfile.ZipFile(wheel()) as archive:
        archive.extractall(folder)
    return {**os.environ, "PYTHONPATH": str(folder)}


class Site:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def get(self, path):
        """The status and the body."""
        try:
            with DIRECT.open(self.url + path, timeout=120) as reply:
                return reply.status, reply.read().decode(errors="replace")
        except urllib.error.HTTPError as reply:
            return reply.code, reply.read().decode()

    def wait_for(self, server):
        for _ in range(600):
            assert server.poll() is None, "Datasette did not start"
            try:
                return self.get("/favicon.ico")
            except OSError:
                time.sleep(0.1)
        raise TimeoutError("Datasette did not answer")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serve(environment, *arguments):
    port = free_port()
    command = [TOOLS / "datasette", "serve", "--port", str(port), *map(str, arguments)]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            site = Site(port)
            site.wait_for(server)
            yield site
        finally:
            server.terminate()
