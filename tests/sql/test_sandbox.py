"""safe_sql() as a guest: the host's file, locks, authorizer and interrupts, and runaway statements."""

import hashlib
import json
import resource
import shutil
import sqlite3
import sys
import threading
import time

import pytest
from support import ROOT, SANITIZED, connect, one, program_environment, run, safe_rows, safe_sql

COUNT = "SELECT count(*) FROM projects"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
MANY = "replace(hex(zeroblob({})), '0', 'a')"


def code(db, sql, **options):
    return safe_sql(db, sql, **options).get("error", {}).get("code")


def add_project(db, name="new"):
    db.execute("INSERT INTO projects (name) VALUES (?)", (name,))


def test_a_read_only_file_with_an_odd_name(pristine_fixture, tmp_path):
    path = shutil.copyfile(pristine_fixture, tmp_path / "a b?c#d%41é.db")
    before = hashlib.sha256(path.read_bytes()).digest()
    for parameters in ("mode=ro", "immutable=1"):
        db = connect(f"{path.as_uri()}?{parameters}", uri=True)
        assert safe_rows(db, COUNT) == [[3]]
        db.close()
    assert hashlib.sha256(path.read_bytes()).digest() == before and list(tmp_path.iterdir()) == [path]


def test_a_live_file_beside_another_process(db, fixture_path):
    db.execute("PRAGMA journal_mode = WAL")
    script = f"import sqlite3; db = sqlite3.connect({str(fixture_path)!r}, isolation_level=None)\n"
    script += "for i in range(300): db.execute('INSERT INTO projects (name) VALUES (?), (?)', (i, f'{i}b'))"
    writer = threading.Thread(target=run, args=("-c", script), kwargs={"program": sys.executable})
    writer.start()
    counts = []
    while writer.is_alive():
        counts += safe_rows(db, f"SELECT ({COUNT})")[0]
    assert counts == sorted(counts) and all(count % 2 for count in counts)
    assert safe_rows(db, COUNT) == [[603]]


def test_closing_checkpoints_the_wal(fixture_path):
    db = connect(fixture_path)
    db.execute("PRAGMA journal_mode = WAL")
    add_project(db)
    assert safe_rows(db, COUNT) == [[4]]
    db.close()
    assert list(fixture_path.parent.iterdir()) == [fixture_path]


def test_leaving_wal_mode_needs_a_release(db):
    db.execute("PRAGMA journal_mode = WAL")
    safe_rows(db, COUNT)
    one(db, "SELECT safe_sql_release()")
    assert one(db, "PRAGMA journal_mode = DELETE") == "delete" and safe_rows(db, COUNT) == [[3]]


def test_a_database_in_memory_follows_every_change(db):
    memory = connect()
    assert safe_rows(memory, "SELECT 1") == [[1]]
    db.backup(memory)
    for change, count in [(None, 3), ("add", 4), ("BEGIN", 4), ("add", 5), ("ROLLBACK", 4)]:
        if change:
            add_project(memory, count) if change == "add" else memory.execute(change)
        assert safe_rows(memory, COUNT) == [[count]]
    memory.execute("ALTER TABLE projects RENAME description TO about")
    assert code(memory, "SELECT about FROM projects") is None
    for count in (3, 4):
        memory.deserialize(db.serialize())
        assert safe_rows(memory, COUNT) == [[count]]
        add_project(db, count)


def test_an_older_file(db):
    db.executescript("DROP TABLE project_session_annotations; ALTER TABLE spans DROP llm_token_count_prompt")
    assert "llm_token_count_prompt" not in safe_sql(db, "SELECT * FROM spans LIMIT 1")["columns"]
    assert "older" in safe_sql(db, "SELECT * FROM project_session_annotations")["error"]["hint"]
    assert "project_session_annotations" not in one(db, "SELECT safe_sql_schema()")


@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        ("BEGIN; INSERT INTO projects (name) VALUES ('x');", "uncommitted"),
        ("PRAGMA locking_mode = EXCLUSIVE; INSERT INTO projects (name) VALUES ('x');", "locked"),
        ("CREATE TEMP TABLE projects (id)", "temp"),
        ("CREATE TEMP VIEW projects AS SELECT 1", "temp"),
    ],
)
def test_what_would_give_another_answer_is_refused(db, setup, cause):
    db.executescript(setup)
    assert cause in safe_sql(db, COUNT)["error"]["message"]


def test_a_moved_file_and_an_attached_one_are_refused(db, fixture_path):
    db.execute("ATTACH ':memory:' AS side")
    db.execute("CREATE TABLE side.projects (id)")
    assert "attached" in safe_sql(db, "SELECT * FROM side.projects")["error"]["hint"]
    fixture_path.rename(fixture_path.with_suffix(".old"))
    assert "moved" in safe_sql(db, COUNT)["error"]["message"]


def test_it_waits_for_another_writer_until_the_deadline(db, fixture_path):
    safe_rows(db, COUNT)
    writer = sqlite3.connect(fixture_path, isolation_level=None, check_same_thread=False)
    writer.execute("BEGIN EXCLUSIVE")
    assert code(db, COUNT, policy={"limits": {"timeout_ms": 30}}) == "timeout"
    threading.Timer(0.05, writer.commit).start()
    assert safe_rows(db, COUNT) == [[3]]


@pytest.mark.parametrize("verdict", [sqlite3.SQLITE_DENY, sqlite3.SQLITE_IGNORE])
@pytest.mark.parametrize("indexed", [False, True])
def test_the_hosts_authorizer_still_applies(db, verdict, indexed):
    if indexed:
        one(db, "SELECT spans_index()")
    hidden = (sqlite3.SQLITE_READ, "spans", "name")
    assert code(db, "SELECT count(name) FROM spans") is None
    db.set_authorizer(lambda *asked: verdict if asked[:3] == hidden else sqlite3.SQLITE_OK)
    for sql in [
        "SELECT count(name) FROM spans",
        "SELECT * FROM spans",
        "SELECT count(*) FROM (SELECT 'route' name) JOIN spans USING (name)",
        "SELECT count(*) FROM span_filter('name == \"route\"')",
        "SELECT name FROM spans_tree",
    ]:
        assert code(db, sql) == "column_not_allowed", sql
    assert code(db, "SELECT count(span_kind) FROM spans") is None
    direct = "SELECT count(*) FROM span_filter('name == \"route\"')"
    if verdict == sqlite3.SQLITE_IGNORE:
        assert one(db, direct) == 0 and one(db, "SELECT name FROM spans") is None
    else:
        with pytest.raises(sqlite3.DatabaseError, match="prohibited"):
            one(db, direct)


def test_a_host_that_allows_only_reading_can_still_call(db):
    reads = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION)
    db.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in reads else sqlite3.SQLITE_DENY)
    assert safe_rows(db, COUNT) == safe_rows(db, COUNT) == [[3]]


@pytest.mark.parametrize("opcodes", [1, 1000, 50_000])
def test_the_hosts_progress_handler_still_applies(db, opcodes):
    deadline = time.monotonic() + 0.05
    db.set_progress_handler(lambda: time.monotonic() > deadline, opcodes)
    for sql, given in [("SELECT safe_sql(?)", [ENDLESS]), (ENDLESS, [])]:
        with pytest.raises(sqlite3.OperationalError, match="interrupted"):
            db.execute(sql, given)


def test_the_hosts_interrupt_is_an_sql_error(db):
    threading.Timer(0.05, db.interrupt).start()
    with pytest.raises(sqlite3.OperationalError, match="interrupted"):
        safe_sql(db, ENDLESS)
    assert safe_rows(db, COUNT) == [[3]]


RUNAWAYS = [
    ENDLESS,
    "SELECT count(*) FROM spans a, spans b, spans c, spans d",
    f"SELECT {MANY.format(2_000_000)} LIKE '%' || {MANY.format(20_000)} || 'b%'",
    f"SELECT {MANY.format(2_000_000)} GLOB '*' || {MANY.format(20_000)} || 'b*'",
    f"SELECT ltrim({MANY.format(500_000)}, hex(zeroblob(50000)) || 'a')",
    f"SELECT replace({MANY.format(2_000_000)}, {MANY.format(500_000)} || 'b', '')",
    f"SELECT sum(instr({MANY.format(1_000_000)}, {MANY.format(500_000)} || id)) FROM spans",
    "SELECT count(*) FROM spans a, spans b, span_filter('name != \"' || a.id || b.id || '\"')",
]


@pytest.mark.parametrize("sql", RUNAWAYS, ids=range(len(RUNAWAYS)))
def test_a_runaway_times_out(shared_db, sql):
    assert code(shared_db, sql, policy={"limits": {"timeout_ms": 150}}) in (
        "timeout",
        "result_value_too_large",
    )


ROWS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
HUGE = [
    "SELECT zeroblob(2000000000)",
    "SELECT printf('%.*c', 2000000000, 'x')",
    "WITH RECURSIVE d(s) AS (SELECT 'x' UNION ALL SELECT s || s FROM d) SELECT max(length(s)) FROM d",
    f"WITH x(s) AS MATERIALIZED (SELECT hex(zeroblob(15000000))) SELECT {' || '.join('s' * 40)} FROM x",
    f"WITH x(s) AS MATERIALIZED (SELECT hex(zeroblob(15000000))) SELECT {', '.join('s' * 300)} FROM x",
    f"{ROWS} SELECT group_concat(hex(zeroblob(100000))) FROM n",
    f"{ROWS} SELECT json_group_array(hex(zeroblob(100000))) FROM n",
    f"{ROWS} SELECT json_group_object(i, printf('%.9999c', char(1))) FROM n",
    f"{ROWS} SELECT median(i), median(-i), percentile(i, 1), percentile(i, 2), percentile(i, 3) FROM n",
    f"{ROWS} SELECT hex(randomblob(8000000)) x FROM n ORDER BY x LIMIT -1",
    "SELECT count(*) FROM json_tree('[' || replace(hex(zeroblob(15000000)), '0', '0,') || '0]')",
]


@pytest.mark.skipif(SANITIZED, reason="the sanitizer's own memory would be measured")
def test_gigabytes_are_refused_within_a_bound(pristine_fixture):
    # A new program inherits the peak of the one that started it, but a fork starts afresh.
    script = (
        "import json, os, resource, sys, support\n"
        "if os.fork(): os.wait(), sys.exit()\n"
        "db = support.connect(sys.argv[1])\n"
        "limits = {'limits': {'timeout_ms': 1500}}\n"
        "replies = [support.safe_sql(db, sql, policy=limits) for sql in json.load(sys.stdin)]\n"
        "print(json.dumps([replies, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss]))"
    )
    environment = {**program_environment(), "PYTHONPATH": str(ROOT / "tests")}
    result = run(
        "-c", script, pristine_fixture, program=sys.executable, input=json.dumps(HUGE), env=environment
    )
    replies, peak = json.loads(result.stdout)
    assert all(reply["error"]["code"] in ("result_value_too_large", "timeout") for reply in replies), replies
    assert peak * (1 if sys.platform == "darwin" else 1024) < 512 << 20


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux counts what one thread writes")
def test_temporary_files_are_bounded(shared_db):
    written = resource.getrusage(resource.RUSAGE_SELF).ru_oublock
    sql = f"{ROWS} SELECT count(DISTINCT i || hex(zeroblob(100000))) FROM (SELECT i FROM n LIMIT 10000)"
    outcome = code(shared_db, sql)
    written = (resource.getrusage(resource.RUSAGE_SELF).ru_oublock - written) * 512
    assert written < 1.2 * (1 << 30) and (outcome == "result_value_too_large") == (written > 1 << 30)


def doubling(levels, step):
    tables = ", ".join(f"t{i + 1} AS ({step.format(f't{i}')})" for i in range(levels))
    return f"WITH t0 AS (SELECT id x FROM spans), {tables} SELECT x FROM t{levels}"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT " + " " * (1 << 20) + "1",
        "SELECT " + "(" * 100_000 + "1" + ")" * 100_000,
        "SELECT 1" + "+1" * 100_000,
        "SELECT " + "NOT " * 100_000 + "1",
        "SELECT * FROM " + "(SELECT * FROM " * 10_000 + "spans" + ")" * 10_000,
        doubling(40, "SELECT x + x x FROM {0}"),
        doubling(40, "SELECT a.x FROM {0} a, {0} b"),
        doubling(5000, "SELECT x FROM {0}"),
    ],
    ids=range(8),
)
def test_oversized_sql_is_refused(shared_db, sql):
    assert code(shared_db, sql) == "unsupported_syntax"


def test_what_sqlite_takes_is_taken(shared_db):
    assert safe_rows(shared_db, "SELECT 1" + "+1" * 940) == [[941]]
    assert safe_rows(shared_db, "SELECT " + "(" * 90 + "1" + ")" * 90) == [[1]]
    assert safe_rows(
        shared_db, f"SELECT count(*) FROM spans WHERE id IN ({', '.join(map(str, range(50_000)))})"
    ) == [[567]]
    assert len(safe_rows(shared_db, " UNION ".join(f"SELECT {i}" for i in range(400)))) == 400
