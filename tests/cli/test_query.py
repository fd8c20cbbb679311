"""sqlite-spans query, sqlite-spans index, and the demo."""

import csv
import io
import json
import random
import signal
import sqlite3
import subprocess
import time

import pytest
import random_data
from support import BUILD, PROGRAM, ROOT, SANITIZED, create_tables, program_environment, questions, run


def output(*arguments):
    result = run(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_table_is_aligned_by_display_width(pristine_fixture):
    sql = (
        "SELECT '会話' AS name, 1.5 AS n UNION ALL SELECT char(27) || '[2J' || char(10), 100 UNION ALL"
        " SELECT NULL, NULL"
    )
    lines = output("query", pristine_fixture, sql).splitlines()
    assert [line.rstrip() for line in lines] == [
        "name       n",
        "---------  ---",
        "会話       1.5",
        "\\x1b[2J\\n  100",
        "",
    ]


def test_csv_cells_stay_text(pristine_fixture):
    cells = ["=1+1", "+a", "-a", "@a", "\t=a", " =a", 'say "x", twice\n', "", "plain"]
    sql = 'SELECT value AS "=name", -1 FROM json_each(:cells)'
    text = output("query", pristine_fixture, sql, "--csv", "--params", json.dumps({"cells": cells}))
    expected = ["'" + cell for cell in ["=name", *cells[:6]]] + cells[6:]
    assert [row[0] for row in csv.reader(io.StringIO(text))] == expected and text.endswith("plain,-1\n")


def test_every_row_is_streamed(pristine_fixture):
    sql = "-- more than any row limit\nSELECT a.id, b.id, 9007199254740993 AS big FROM spans a, traces b"
    rows = json.loads(output("query", pristine_fixture, sql, "--json"))
    assert len(rows) == 567 * 62 and set(rows[0]) == {"id", "id:2", "big"} and rows[0]["big"] == 2**53 + 1
    assert len(output("query", pristine_fixture, sql).splitlines()) == 567 * 62 + 2


def test_refusals_and_notes_go_to_standard_error(pristine_fixture, tmp_path):
    result = run("query", pristine_fixture, "SELECT nmae FROM spans")
    assert (result.returncode, result.stdout) == (1, "")
    assert "column_not_allowed" in result.stderr and "\n         ^\nhint: did you mean name?" in result.stderr
    assert (
        "note: cumulative"
        in run("query", pristine_fixture, "SELECT sum(cumulative_error_count) FROM spans").stderr
    )
    policy = tmp_path / "policy.json"
    policy.write_text('\ufeff{"tables": {"projects": {}}}\r\n')
    assert run("query", pristine_fixture, "SELECT 1 FROM spans", "--policy", policy).returncode == 1
    assert (
        output("query", pristine_fixture, "SELECT count(*) n FROM projects", "--csv", f"--policy={policy}")
        == "n\n3\n"
    )


@pytest.mark.parametrize("command", [["query", "SELECT 1"], ["index"]])
def test_a_missing_file_is_not_created(tmp_path, command):
    result = run(command[0], tmp_path / "absent.db", *command[1:])
    assert (
        result.returncode == 1 and "absent.db: No such file" in result.stderr and not list(tmp_path.iterdir())
    )


@pytest.mark.parametrize(
    "arguments", [[], ["nothing"], ["query"], ["query", "a", "b", "--tsv"], ["index", "a", "b"]]
)
def test_usage(arguments):
    result = run(*arguments)
    assert result.returncode == 2 and "usage:" in result.stderr


def index_state(path):
    return json.loads(output("index", path, "--status"))["state"]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def start(*arguments):
    return subprocess.Popen([PROGRAM, *arguments], stdout=subprocess.DEVNULL, env=program_environment())


def test_watching_keeps_a_live_file_fresh(fixture_path):
    writer = sqlite3.connect(fixture_path, isolation_level=None, timeout=60)
    writer.execute("PRAGMA journal_mode = WAL")
    with start("index", fixture_path, "--watch") as watcher:
        try:
            for change in ("SELECT 1", "UPDATE spans SET name = 'x'", "ALTER TABLE spans ADD extra"):
                writer.execute(change).fetchall()
                wait_until(lambda: index_state(fixture_path) == "fresh")
        finally:
            watcher.terminate()
    assert watcher.returncode == 0
    assert json.loads(output("index", fixture_path, "--drop"))["state"] == "absent"


def test_a_kill_during_a_build_loses_nothing(tmp_path):
    path = tmp_path / "traces.db"
    db = sqlite3.connect(path, isolation_level=None, timeout=60)
    db.execute("PRAGMA journal_mode = WAL")
    create_tables(db)
    random_data.fill(db, random.Random(4), 35_000, 100)
    sql = "SELECT span_kind, count(*), sum(llm_token_count_prompt) FROM spans GROUP BY 1"
    expected = output("query", path, sql)

    def has_a_chunk():
        laid_out = db.execute("SELECT 1 FROM sqlite_master WHERE name = 'spans_index_chunks'").fetchall()
        return laid_out and db.execute("SELECT 1 FROM spans_index_chunks WHERE directory").fetchall()

    with start("index", path) as builder:
        wait_until(has_a_chunk)
        builder.send_signal(signal.SIGKILL)
    assert (
        db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        and output("query", path, sql) == expected
    )
    assert '"fresh"' in output("index", path) and output("query", path, sql) == expected


@pytest.mark.skipif(SANITIZED, reason="the sqlite3 shell is not built with the sanitizers")
def test_the_demo(fixture_path):
    before = fixture_path.read_bytes()
    for own_file in ([], [f"DB={fixture_path}"]):
        result = run("-s", "-C", ROOT, "demo", f"BUILD={BUILD}", *own_file, program="make")
        assert result.returncode == 0 and all(question in result.stdout for question, _ in questions())
        assert result.stdout.count('{"error"') == 2 and "\n  LLM " in result.stdout
    assert fixture_path.read_bytes() == before


def test_a_repeated_key_gets_a_suffix_that_no_other_has(fixture_path):
    shown = run("query", fixture_path, 'SELECT 1 a, 2 a, 3 "a:2", 4 a', "--json").stdout
    assert json.loads(shown) == [{"a": 1, "a:3": 2, "a:2": 3, "a:4": 4}]
