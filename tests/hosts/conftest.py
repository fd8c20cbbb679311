import json
import shutil
import sys

import pytest
from hosting import datasette_environment, serve
from support import ROOT, connect

sys.path.append(str(ROOT / "tests" / "sql"))

MARKUP = "=1<img src=x onerror=\"document.title='run'\"></title></svg><script>document.title='run'</script>"


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def plugin(tmp_path_factory):
    return datasette_environment(tmp_path_factory.mktemp("plugin"))


@pytest.fixture(scope="session")
def phoenix(pristine_fixture, tmp_path_factory):
    """The fixture, with the column index and with markup all over one new trace."""
    path = shutil.copyfile(pristine_fixture, tmp_path_factory.mktemp("served") / "phoenix.db")
    attributes = {"input.value": MARKUP, "session.id": MARKUP, MARKUP: MARKUP}
    span = {
        "name": MARKUP,
        "context": {"trace_id": "ab" * 16, "span_id": "cd" * 8},
        "start_time": "2026-01-01T00:00:00Z",
        "end_time": "2026-01-01T00:00:01Z",
        "status": {"status_code": "ERROR", "description": MARKUP},
        "attributes": attributes,
    }
    db = connect(path)
    db.execute("SELECT spans_import(?, ?)", [json.dumps(span), MARKUP]).fetchall()
    db.execute("UPDATE spans SET span_id = ? WHERE span_id = ?", ['"><b>/&', "cd" * 8])
    db.execute("CREATE VIEW user_names AS SELECT username FROM users")
    db.execute("SELECT spans_index()").fetchall()
    db.close()
    return path


@pytest.fixture(scope="session")
def site(plugin, phoenix):
    with serve(plugin, "--immutable", phoenix, "--setting", "sql_time_limit_ms", "20000") as running:
        yield running
