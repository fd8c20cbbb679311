"""The C API, through the example in demo/, and the names that the libraries export."""

import json

import pytest
from support import BUILD, EXTENSION, SANITIZED, run

PUBLIC_NAMES = {"sqlite3_spans_init", "sqlite3_spans_guard", "sqlite3_spans_query"}


def embed(*arguments):
    return run(*arguments, program=BUILD / "embed")


def test_it_answers(fixture_path):
    result = embed(fixture_path, "SELECT count(*) > 0, median(latency_ms) > 0 FROM spans")
    assert (result.returncode, json.loads(result.stdout)["rows"]) == (0, [[1, 1]])


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT * FROM users", "users"),
        ("SELECT total_cost FROM span_costs", "the host does not allow"),
        ("SELECT total_cost FROM span_filter('')", "the host does not allow"),
    ],
)
def test_both_the_policy_and_the_chained_authorizer_hold(fixture_path, sql, message):
    assert message in json.loads(embed(fixture_path, sql).stdout)["error"]["message"]


def test_it_reports_a_file_that_is_no_database(tmp_path):
    (tmp_path / "words.db").write_text("not a database " * 100)
    result = embed(tmp_path / "words.db", "SELECT 1")
    assert result.returncode == 1 and "not a database" in result.stderr


def symbols(*arguments):
    listing = run("--extern-only", "--portability", *arguments, program="nm").stdout
    return {line.split()[0] for line in listing.splitlines() if not line.endswith(":")}


@pytest.mark.skipif(SANITIZED, reason="the sanitizers add names of their own")
def test_only_public_names_are_exported():
    assert symbols("--defined-only", "--dynamic", EXTENSION) == PUBLIC_NAMES
    assert symbols("--defined-only", BUILD / "public" / "libsqlite_spans.a") == PUBLIC_NAMES


def test_the_extension_reaches_sqlite_only_through_its_host():
    needed = symbols("--undefined-only", "--dynamic", EXTENSION)
    assert needed and not [name for name in needed if name.startswith("sqlite3")]
