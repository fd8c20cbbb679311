"""The sqlite3 shell: Debian's, and conda-forge's newer one."""

import pytest
from hosting import BY_USING, ENDLESS, TOOLS
from support import EXTENSION, run

GUARD = """CREATE VIRTUAL TABLE temp.guard USING spans_guard('{"limits": {"timeout_ms": 300}}');"""


@pytest.fixture(params=["/usr/bin/sqlite3", TOOLS / "sqlite3"], ids=["debian", "conda-forge"])
def shell(request, fixture_path):
    def type_in(*lines):
        script = "\n".join([f".load {EXTENSION.with_suffix('')}", *lines])
        arguments = ["-batch", "-init", "/dev/null", fixture_path]
        return run(*arguments, program=request.param, input=script, cwd=fixture_path.parent, timeout=60)

    return type_in


def test_it_loads_twice_and_answers(shell):
    load = f"SELECT load_extension('{EXTENSION}') IS NULL;"
    result = shell(load, load, "SELECT safe_sql('SELECT median(id) FROM projects WHERE id < 3') ->> 'rows';")
    assert (result.stdout.split(), result.stderr) == (["1", "1", "[[1.5]]"], "")


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT readfile('traces.db')",
        "SELECT writefile('stolen', 'x')",
        "SELECT data FROM fsdir('.')",
        "SELECT count(*) FROM fsdir('.')",
        "SELECT data FROM (SELECT NULL data WHERE 0) FULL JOIN fsdir('.') USING (data)",
        "SELECT data FROM (SELECT NULL data WHERE 0) FULL JOIN sqlite_dbpage USING (data)",
        "SELECT * FROM zipfile('traces.db')",
        "SELECT CAST(data AS TEXT) FROM sqlite_dbpage",
        "SELECT count(*) FROM dbstat",
        "SELECT sha3_query('SELECT * FROM users')",
        f"SELECT load_extension('{EXTENSION}')",
        "VACUUM INTO 'copy.db'",
        "WITH w AS (SELECT 0) DELETE FROM spans",
        "PRAGMA user_version(5)",
        BY_USING,
        ENDLESS,
    ],
)
def test_the_guard_holds_against_the_shells_own_functions(shell, fixture_path, pristine_fixture, sql):
    result = shell(GUARD, sql + ";", "SELECT count(*) > 0 FROM spans_tree;")
    assert (result.stdout, bool(result.stderr)) == ("1\n", True)
    assert fixture_path.read_bytes() == pristine_fixture.read_bytes()
    assert list(fixture_path.parent.iterdir()) == [fixture_path]


def test_the_shells_schema_commands_work_under_the_guard(shell):
    result = shell(GUARD, ".tables", ".schema spans", ".indexes spans", ".dump users")
    assert "span_costs" in result.stdout and "CREATE TABLE spans" in result.stdout
    assert "CANARY" not in result.stdout
