"""Datasette over HTTP: what the plugin keeps from a visitor, and what it leaves working."""

import csv
import io
import json
import sqlite3
from urllib.parse import urlencode

import pytest
from hosting import BY_USING, ENDLESS, TOOLS, serve
from support import column, connect, one, run

# What Datasette 1.0 does to a connection when it analyses a statement.
CLEARS_THE_AUTHORIZER = """
from datasette import Response, hookimpl

async def analyse(datasette):
    def job(conn):
        conn.set_authorizer(lambda *_: 0)
        try:
            conn.execute("EXPLAIN SELECT * FROM users").fetchall()
        finally:
            conn.set_authorizer(None)
        return bool(conn.execute("EXPLAIN SELECT * FROM users").fetchall())

    internal = datasette.get_database("_internal")
    await internal.execute_write("CREATE TABLE IF NOT EXISTS scratch (x)")
    return Response.json(await datasette.get_database("traces").execute_fn(job))

@hookimpl
def register_routes():
    return [("^/-/analyse$", analyse)]
"""


def query(sql, database="phoenix", ending=".json"):
    return f"/{database}{ending}?" + urlencode({"sql": sql, "_shape": "arrays"})


def settings(folder, content):
    (folder / "metadata.json").write_text(json.dumps(content))
    return "--metadata", folder / "metadata.json"


@pytest.mark.parametrize(
    "path",
    [
        *(f"/phoenix/users{ending}" for ending in ("", ".json", ".csv", ".csv?_stream=1", "/1", "/1.json")),
        "/phoenix/USERS",
        "/phoenix/secrets/CANARY_FAKE_SECRET_1.blob?_blob_column=value",
        "/phoenix/user_names.json",
        "/phoenix/spans_index_state.json",
        "/phoenix.db",
        "/~70hoenix.db",
        "/phoenix/spans.json?_where=name+in+(select+username+from+users)",
        "/_internal/tables.json",
        *(query("SELECT * FROM users", ending=ending) for ending in ("", ".json")),
        query(BY_USING),
        query("SELECT * FROM spans_index_state"),
        query("SELECT spans_import('{}')"),
    ],
)
def test_no_route_shows_what_is_hidden(site, path):
    status, body = site.get(path)
    assert status in (400, 403, 404) and "CANARY-" not in body


def test_a_refused_query_gives_an_empty_csv(site):
    assert site.get(query("SELECT * FROM users", ending=".csv"))[1].strip() == ""


def test_every_allowed_table_has_working_pages_and_no_other_is_listed(site):
    names = [table["name"] for table in json.loads(site.get("/phoenix.json")[1])["tables"]]
    assert "spans" in names and "users" not in names
    for path in ["/", "/phoenix", *(f"/phoenix/{name}{end}" for name in names for end in ("", ".csv"))]:
        status, body = site.get(path)
        assert status == 200, path
        assert not [word for word in ("CANARY", "spans_index", "/users", "phoenix.db") if word in body], path
    for path in ("/phoenix/spans/1", "/phoenix/traces/1", "/phoenix/spans?_facet=span_kind", "/-/versions"):
        assert site.get(path)[0] == 200, path


def test_our_functions_answer(site):
    sql = "SELECT safe_sql('SELECT 1') ->> 'rows', count(*) > 0 FROM spans_tree"
    assert json.loads(site.get(query(sql))[1])["rows"] == [["[[1]]", 1]]


@pytest.mark.parametrize("grain", ["span", "trace", "session"])
def test_csv_has_every_row_in_order_and_no_formula(site, phoenix, grain):
    rows = list(csv.DictReader(io.StringIO(site.get(f"/-/spans/phoenix.csv?grain={grain}")[1], newline="")))
    db = connect(phoenix)
    expected = column(db, f"SELECT id FROM {grain}_filter('') ORDER BY start_time DESC, id DESC")
    assert [int(row["id"]) for row in rows] == expected
    cells = [cell for row in rows for cell in row.values()]
    assert any(cell.startswith("'=1<img") for cell in cells) and not any(c.startswith("=") for c in cells)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("grain=users", "grain must be"),
        ("sort=1;--", "sort must be"),
        ("page=0", "page must be"),
        ("page=" + "9" * 30, "page must be"),
        ("since=yesterday", "Since is not a time"),
        ("filter=%00", "role="),
    ],
)
def test_a_bad_search_says_why(site, arguments, message):
    status, body = site.get(f"/-/spans/phoenix?{arguments}")
    assert status == 400 and message in body


@pytest.mark.parametrize("path", ["nothing", "_internal", "phoenix/trace/nothing", "phoenix/span/nothing"])
def test_an_unknown_name_is_not_found(site, path):
    assert site.get(f"/-/spans/{path}")[0] == 404


def test_datasettes_own_time_limit_stops_our_work(plugin, db, fixture_path):
    db.execute(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000) "
        "INSERT INTO spans (trace_rowid, span_id, parent_id, name, span_kind, start_time, end_time, "
        "attributes, events, status_message, cumulative_error_count, cumulative_llm_token_count_prompt, "
        "cumulative_llm_token_count_completion) SELECT 1, i, i / 2, 'n', 'LLM', "
        "'2026-01-01 00:00:00.000000', '2026-01-01 00:00:01.000000', '{}', '[]', '', 0, 0, 0 FROM n"
    )
    with serve(plugin, fixture_path, "--setting", "sql_time_limit_ms", "50") as site:
        for sql in (ENDLESS, f"SELECT safe_sql('{ENDLESS}')", "SELECT count(*) FROM spans_tree"):
            status, body = site.get(query(sql, "traces"))
            assert status == 400 and "took too long" in body, body
        status, body = site.get("/-/spans/traces?sort=latency_ms")
        assert status == 400 and "time limit" in body


def test_the_guard_is_put_back_and_the_internal_database_is_left_alone(plugin, fixture_path, tmp_path):
    (tmp_path / "analyse.py").write_text(CLEARS_THE_AUTHORIZER)
    with serve(plugin, fixture_path, "--plugins-dir", tmp_path, "--setting", "num_sql_threads", "1") as site:
        assert site.get("/-/analyse") == (200, "true")
        status, body = site.get(query("SELECT * FROM users", "traces"))
        assert status == 400 and "prohibited" in body


def test_a_policy_and_other_databases(plugin, fixture_path, tmp_path):
    for name in ("plain", "shop", "later"):
        sqlite3.connect(tmp_path / f"{name}.db").executescript("CREATE TABLE t (x); INSERT INTO t VALUES (1)")
    hiding = {"tables": {"spans": {"hide": ["attributes"]}}}
    databases = {"shop": {"plugins": {"sqlite-spans": {"policy": {"tables": {}}}}}}
    given = settings(tmp_path, {"plugins": {"sqlite-spans": {"policy": hiding}}, "databases": databases})
    own_id = one(connect(fixture_path), "SELECT span_id FROM spans")
    with serve(plugin, *tmp_path.glob("*.db"), *given) as site:
        assert json.loads(site.get("/traces/spans/1.json?_shape=array")[1])[0]["attributes"] is None
        paths = ["/plain/t", "/later/t", "/-/spans/traces", f"/-/spans/traces/span/{own_id}", "/shop/t"]
        assert [site.get(path)[0] for path in paths] == [200, 200, 200, 200, 403]
        assert site.get("/-/spans/traces?filter=input.value+is+None")[0] == 400
        connect(fixture_path).backup(sqlite3.connect(tmp_path / "later.db"))
        assert site.get(query("SELECT * FROM users", "later"))[0] == 400


def test_datasettes_own_permissions_cover_our_pages(plugin, fixture_path, tmp_path):
    given = settings(tmp_path, {"databases": {"traces": {"tables": {"span_costs": {"allow": False}}}}})
    with serve(plugin, fixture_path, *given) as site:
        assert [site.get(f"/-/spans/traces{end}")[0] for end in ("", ".csv", "/span/1")] == [403] * 3


@pytest.mark.parametrize(
    ("config", "flags", "message"),
    [
        ({"policy": {"table": {}}}, [], "unknown key"),
        ({"polcy": {}}, [], "one setting is policy"),
        ({}, ["--crossdb"], "--crossdb"),
    ],
)
def test_it_does_not_start_unguarded(plugin, fixture_path, tmp_path, config, flags, message):
    given = settings(tmp_path, {"plugins": {"sqlite-spans": config}})
    result = run(fixture_path, *given, *flags, "--get", "/", program=TOOLS / "datasette", env=plugin)
    assert result.returncode and message in result.stderr and "Traceback" not in result.stderr
