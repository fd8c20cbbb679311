"""spans_guard: what a guarded connection can no longer do, and what it still can."""

import json
import random
import sqlite3

import pytest
from support import EXTENSION, column, connect, guard, one, safe_rows, safe_sql

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"
BY_USING = "SELECT username FROM (SELECT NULL username WHERE 0) FULL JOIN users USING (username)"
SHOP = """
CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT, card TEXT);
INSERT INTO people VALUES (1, 'Ann', 'CANARY-card');
CREATE INDEX people_by_card ON people (card);
CREATE TABLE users (id INTEGER PRIMARY KEY, username TEXT);
INSERT INTO users VALUES (7, 'CANARY-user');
CREATE VIEW user_ids AS SELECT id FROM users;
CREATE VIEW cards AS SELECT card FROM people;
CREATE VIEW user_names AS SELECT username FROM users;
CREATE TRIGGER copies INSTEAD OF INSERT ON user_ids BEGIN SELECT username FROM users; END;
CREATE VIRTUAL TABLE notes USING fts5 (body);
INSERT INTO notes VALUES ('open words');
CREATE VIRTUAL TABLE diary USING fts5 (body);
INSERT INTO diary VALUES ('CANARY words');
ANALYZE;
"""
SHOP_POLICY = {"tables": {"people": {"hide": ["card"]}, "user_ids": {}, "cards": {}, "notes": {}}}


@pytest.fixture
def shop(tmp_path):
    db = connect(tmp_path / "shop.db")
    db.executescript(SHOP)
    yield guard(db, SHOP_POLICY)
    db.close()


def refuses(db, sql):
    with pytest.raises(sqlite3.DatabaseError) as refusal:
        db.execute(sql).fetchone()
    return str(refusal.value)


@pytest.mark.parametrize(
    "sql",
    [
        "WITH c AS (SELECT * FROM people) SELECT c.name k FROM c JOIN people p ON p.id = c.id GROUP BY k",
        "SELECT c.name k FROM (SELECT name FROM people) c, people WHERE k = 'Ann'",
        "SELECT n k FROM (SELECT name n FROM people), people ORDER BY lower(k)",
        "SELECT b.name k FROM people a LEFT JOIN (people b JOIN user_ids) ON a.id = b.id WHERE k = 'Ann'",
        "SELECT n k FROM (SELECT name n FROM people), people p WHERE EXISTS (SELECT 1 WHERE p.name = k)",
        "SELECT n k FROM (SELECT name n FROM people), people UNION SELECT 'Ann' ORDER BY k",
    ],
)
def test_an_alias_of_a_subquerys_column_is_no_hidden_table(shop, sql):
    assert column(shop, sql) == ["Ann"] and safe_rows(shop, sql) == [["Ann"]]


def test_what_is_created_after_the_guard_is_hidden(shop, tmp_path):
    sqlite3.connect(tmp_path / "shop.db").executescript(
        "CREATE TABLE later AS SELECT * FROM users; CREATE VIEW seen AS SELECT 'CANARY' AS word"
    )
    shop.execute("SELECT * FROM people").fetchall()
    assert "prohibited" in refuses(shop, "SELECT username FROM later")
    assert refuses(shop, "SELECT word FROM seen")


@pytest.mark.parametrize("opening", ["", "BEGIN"])
@pytest.mark.parametrize("has_cursor", [False, True])
def test_a_guard_is_created_after_another_connections_migration(db, fixture_path, opening, has_cursor):
    spans = one(db, "SELECT count(*) FROM spans")
    db.executescript(f"CREATE TEMP TABLE mine (x); {opening}; INSERT INTO mine VALUES (1)")
    sqlite3.connect(fixture_path).execute("CREATE TABLE later (x)")
    if has_cursor:
        cursor = db.execute("VALUES (1), (2), (3)")
        with pytest.raises(sqlite3.OperationalError, match="close the connection's open statements"):
            guard(db)
        cursor.close()
        assert column(db, "SELECT name FROM temp.sqlite_master") == ["mine"]
    refuses(guard(db), "DELETE FROM spans")
    assert one(db, "SELECT count(*) FROM temp.guard") == 1 and one(db, "SELECT count(*) FROM spans") == spans
    assert db.in_transaction == bool(opening)


@pytest.mark.parametrize(
    "sql",
    [
        "WITH w AS (SELECT 0) DELETE FROM spans",
        "UPDATE spans SET name = 'x' RETURNING id",
        "UPDATE sqlite_master SET sql = ''",
        "CREATE TEMP TABLE t (x)",
        "CREATE TEMP VIEW v AS SELECT * FROM users",
        "CREATE TEMP TRIGGER t AFTER INSERT ON spans BEGIN SELECT 1; END",
        'CREATE VIRTUAL TABLE temp.wider USING spans_guard(\'{"tables": {"users": {}}}\')',
        "CREATE VIRTUAL TABLE temp.pages USING dbstat",
        "DROP TABLE temp.guard",
        "ALTER TABLE temp.guard RENAME TO users",
        "DELETE FROM temp.guard",
        "ATTACH 'traces.db' AS again",
        "ATTACH ':memory:' AS scratch",
        "VACUUM",
        "VACUUM INTO 'copy.db'",
        "ANALYZE",
        "REINDEX",
        "BEGIN IMMEDIATE",
        "BEGIN EXCLUSIVE",
        "PRAGMA user_version(5)",
        "PRAGMA query_only = OFF",
        "PRAGMA writable_schema = ON",
        "PRAGMA journal_mode = WAL",
        "PRAGMA hard_heap_limit = 1000000000000",
        "PRAGMA optimize",
        "PRAGMA integrity_check",
        "PRAGMA foreign_key_check",
        "EXPLAIN PRAGMA query_only = OFF",
        "SELECT * FROM pragma_integrity_check",
        "SELECT * FROM pragma_database_list",
        "SELECT file FROM (SELECT NULL file) NATURAL FULL JOIN pragma_database_list",
        "SELECT load_extension('nothing')",
        "SELECT readfile('traces.db')",
        "SELECT fts3_tokenizer('simple')",
        "SELECT spans_import('{}')",
        "SELECT spans_repair()",
        "SELECT spans_index()",
        "SELECT spans_index_drop()",
        "SELECT count(*) FROM dbstat",
        "SELECT * FROM sqlite_dbpage",
        "SELECT * FROM sqlite_stmt",
        "SELECT zeroblob(100000000) || 'x'",
    ],
)
def test_nothing_changes_and_the_guard_stays(db, fixture_path, monkeypatch, sql):
    monkeypatch.chdir(fixture_path.parent)
    db.create_function("readfile", 1, lambda path: "CANARY")
    before = fixture_path.read_bytes()
    refuses(guard(db), sql)
    refuses(db, "SELECT * FROM users")
    assert one(db, "SELECT count(*) FROM spans") > 0
    assert fixture_path.read_bytes() == before
    assert list(fixture_path.parent.iterdir()) == [fixture_path]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT * FROM users",
        "SELECT count(*) FROM main.users",
        "SELECT count(*) FROM 'users'",
        "SELECT 1 WHERE EXISTS (SELECT 1 FROM users)",
        "SELECT (7, 'CANARY-user') IN users",
        "SELECT * FROM user_names",
        "SELECT count(*) FROM user_names",
        "INSERT INTO user_ids VALUES (1)",
        BY_USING,
        "; " + BY_USING,
        BY_USING + " LIMIT 1 /* unclosed",
        "SELECT username FROM (SELECT NULL username WHERE 0) NATURAL FULL JOIN users",
        "SELECT card FROM (SELECT NULL card WHERE 0) FULL JOIN people USING (card)",
        "SELECT card FROM (SELECT NULL card WHERE 0) FULL JOIN (people) USING ('CARD')",
        "SELECT name FROM people NATURAL JOIN (SELECT 'CANARY-card' card)",
        "WITH user_ids AS (SELECT username FROM users) SELECT * FROM user_ids",
        "WITH users AS (SELECT 1) SELECT username FROM main.users",
        "SELECT username FROM (WITH users AS (SELECT 1) SELECT 1), (SELECT * FROM users)",
        f"SELECT count(*) FILTER (WHERE ({BY_USING}) > '') FROM people",
        f"SELECT sum(1) OVER (ORDER BY ({BY_USING}))",
        f"SELECT value FROM json_each(json_array(({BY_USING})))",
        f"SELECT 1 IN json_each(({BY_USING}))",
        f"VALUES (1), (({BY_USING}))",
        "SELECT * FROM diary",
        "SELECT * FROM diary('words')",
        "SELECT * FROM diary_content",
        "SELECT * FROM sqlite_stat1",
        "SELECT * FROM sqlite_stat4",
    ],
)
def test_what_is_hidden_cannot_be_reached(shop, sql):
    assert "CANARY" not in refuses(shop, sql)
    assert one(shop, "SELECT name FROM people") == "Ann"


@pytest.mark.parametrize("name", ["$a(')", "$a::b(')", ":a(')", "@a(')"])
def test_a_parameter_cannot_hide_a_join_in_a_string(shop, name):
    with pytest.raises(sqlite3.DatabaseError):
        shop.execute(BY_USING.replace("SELECT", f"SELECT {name},", 1) + " --')", {name[1:]: 1}).fetchone()


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        ("SELECT * FROM people", [(1, "Ann", None)]),
        ("SELECT id FROM people WHERE card LIKE 'C%'", []),
        ("SELECT * FROM cards", [(None,)]),
        ("SELECT * FROM user_ids", [(7,)]),
        ("SELECT count(*) FROM user_ids", [(1,)]),
        ("SELECT name FROM people JOIN (SELECT 1 id) USING (id)", [("Ann",)]),
        ("WITH users AS (SELECT 1) SELECT count(*) FROM users", [(1,)]),
        ("select [name] from [people] not indexed where `id` in (1);", [("Ann",)]),
        ("SELECT body FROM notes WHERE notes MATCH 'words'", [("open words",)]),
        ("SELECT name FROM sqlite_master WHERE tbl_name = 'users'", [("users",)]),
        ("SELECT name FROM pragma_table_info('people')", [("id",), ("name",), ("card",)]),
        ("SELECT name FROM pragma_index_info('people_by_card')", [("card",)]),
        ("SELECT * FROM pragma_table_info('users')", []),
        ("PRAGMA table_xinfo(users)", []),
        ("PRAGMA main.user_version", [(0,)]),
    ],
)
def test_what_still_answers(shop, sql, rows):
    assert shop.execute(sql).fetchall() == rows


def test_random_nestings_show_nothing_hidden(shop):
    chance = random.Random(5)
    sources = ["users", "people", "main.users", "user_names", "user_ids", "cards", "w", "(users)"]
    joins = ["NATURAL FULL JOIN {}", "FULL JOIN {} USING (username)", "RIGHT JOIN {} USING (card)", ", {}"]
    shells = [
        "SELECT * FROM ({})",
        "WITH w AS ({}) SELECT * FROM w",
        "WITH users AS ({}) SELECT * FROM users",
    ]
    shells += ["WITH cards AS ({}) SELECT * FROM cards", "SELECT * FROM ({}) UNION SELECT 1, 2"]
    answered = 0
    for _ in range(1500):
        join = chance.choice(joins).format(chance.choice(sources))
        sql = f"SELECT username, card FROM (SELECT NULL username, NULL card) {join}"
        for _ in range(chance.randrange(3)):
            sql = chance.choice(shells).format(sql)
        try:
            assert "CANARY" not in repr(shop.execute(sql).fetchall()), sql
            answered += 1
        except sqlite3.DatabaseError:
            pass
    assert answered > 10


@pytest.mark.parametrize("is_cached", [False, True])
@pytest.mark.parametrize("sql", [BY_USING, f"SELECT * FROM (VALUES (1), (2)), ({BY_USING})"])
def test_a_change_of_schema_does_not_let_a_refused_statement_through(shop, tmp_path, sql, is_cached):
    if is_cached:
        refuses(shop, sql)
    writer = connect(tmp_path / "shop.db")
    writer.execute("CREATE TABLE later (x)")
    writer.close()
    refuses(shop, sql)
    refuses(shop, "SELECT count(*) FROM later")
    assert "syntax error" in refuses(shop, "SELEC")
    assert one(shop, "SELECT name FROM people") == "Ann"


def test_the_column_index_cannot_be_read(db):
    db.execute("SELECT spans_index()").fetchall()
    names = column(db, "SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE 'spans_index%'")
    assert names
    first_columns = [one(db, "SELECT name FROM pragma_table_info(?)", name) for name in names]
    guard(db, {"tables": dict.fromkeys(["spans", *names], {})})
    for name, first in zip(names, first_columns):
        refuses(db, f"SELECT * FROM {name}")
        refuses(db, f"SELECT count(*) FROM {name}")
        refuses(db, f"SELECT 1 FROM (SELECT 1 AS {first}) FULL JOIN {name} USING ({first})")
        assert "error" in safe_sql(db, f"SELECT * FROM {name}", policy={"tables": {name: {}}})
    refuses(db, "SELECT * FROM spans_index_values")


@pytest.mark.parametrize("is_indexed", [False, True])
def test_our_own_functions_keep_to_the_policy(db, is_indexed):
    secret = json.dumps({"input": {"value": "CANARY"}, "user": {"id": "CANARY"}})
    db.execute("UPDATE spans SET attributes = ?", [secret])
    db.execute("UPDATE span_annotations SET label = 'CANARY'")
    if is_indexed:
        db.execute("SELECT spans_index()").fetchall()
    guard(db, {"tables": {"spans": {"hide": ["attributes"]}, "traces": {}, "projects": {}}})
    for sql in [
        "SELECT * FROM span_filter('')",
        "SELECT * FROM trace_filter('')",
        "SELECT 'CANARY' FROM span_filter('\"CAN\" in input.value')",
        "SELECT * FROM span_fields",
        "SELECT * FROM annotation_summary",
        "SELECT safe_sql('SELECT label FROM span_annotations GROUP BY 1')",
        "SELECT safe_sql('SELECT attributes ->> ''$.user.id'' FROM spans GROUP BY 1')",
        "SELECT span_value(id, 'input.value') FROM spans",
        "SELECT span_text(id), trace_waterfall(id) FROM spans",
        "SELECT spans_trace_user('user.id', id) FROM traces",
        "SELECT safe_sql('SELECT * FROM spans'), safe_sql_schema('{\"detail\": \"full\"}')",
    ]:
        try:
            assert "CANARY" not in repr(db.execute(sql).fetchall()), sql
        except sqlite3.DatabaseError as refusal:
            assert "CANARY" not in str(refusal)
    assert one(db, "SELECT count(*) FROM span_filter('span_kind == \"LLM\"')") > 0


def test_a_call_cannot_widen_the_policy(shop):
    assert "error" in safe_sql(shop, "SELECT * FROM users", policy={"tables": {"users": {}}})
    assert safe_rows(shop, "SELECT * FROM people", policy={"tables": {"people": {}}}) == [[1, "Ann"]]


@pytest.mark.parametrize(("begin", "undo"), [("BEGIN", "ROLLBACK"), ("SAVEPOINT s", "ROLLBACK TO s")])
def test_a_rollback_does_not_lift_it(db, begin, undo):
    db.execute(begin)
    guard(db).execute(undo)
    for sql in ("SELECT * FROM users", BY_USING, "DELETE FROM spans"):
        refuses(db, sql)


def test_read_transactions_work(db):
    guard(db).executescript("BEGIN; SELECT count(*) FROM spans; SAVEPOINT s; RELEASE s; COMMIT")
    assert db.execute("EXPLAIN QUERY PLAN SELECT * FROM spans").fetchall()


def test_a_statement_prepared_before_the_guard_is_checked_again(db):
    assert "CANARY" in one(db, "SELECT username FROM users")
    refuses(guard(db), "SELECT username FROM users")


def test_a_file_cannot_install_it(db, fixture_path):
    assert "belongs in temp" in refuses(db, "CREATE VIRTUAL TABLE guard USING spans_guard")
    db.executescript(
        "PRAGMA writable_schema = ON; INSERT INTO sqlite_master "
        "VALUES ('table', 'g', 'g', 0, 'CREATE VIRTUAL TABLE g USING spans_guard')"
    )
    reader = connect(fixture_path)
    refuses(reader, "SELECT * FROM g")
    assert one(reader, "SELECT count(*) FROM users") == 2
    reader.close()


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("'{\"table\": {}}'", "unknown key"),
        ("'{'", "not valid JSON"),
        ("'{}', '{}'", "one argument"),
        ("""'{"tables": {"spans": {"hide": ["event"]}}}'""", "did you mean events"),
    ],
)
def test_a_bad_policy_changes_nothing(db, argument, message):
    assert message in refuses(db, f"CREATE VIRTUAL TABLE temp.guard USING spans_guard({argument})")
    db.execute("DELETE FROM api_keys")
    refuses(guard(db), "SELECT * FROM users")


def test_it_shows_what_is_in_force(shop):
    tables, hidden, limits, policy = map(json.loads, shop.execute("SELECT * FROM guard").fetchone())
    assert (sorted(tables), hidden) == (sorted(SHOP_POLICY["tables"]), ["people.card"])
    assert (limits["timeout_ms"], policy) == (30000, SHOP_POLICY)


def test_each_statement_has_its_own_deadline(db):
    guard(db, {"limits": {"timeout_ms": 200}})
    for _ in range(2):
        assert refuses(db, ENDLESS) == "interrupted"
        assert one(db, "SELECT count(*) FROM spans WHERE name IS NOT NULL") > 0


@pytest.mark.parametrize("start", ["SELECT * FROM", "SELECT * FROM (VALUES (1), (2)),"])
def test_a_change_of_schema_does_not_lose_the_deadline(db, fixture_path, start):
    guard(db, {"limits": {"timeout_ms": 100}})
    writer = connect(fixture_path)
    writer.execute("CREATE TABLE later (x)")
    writer.close()
    long_enough = ENDLESS.replace("FROM n)", "FROM n WHERE i < 100000000)")
    assert refuses(db, f"{start} projects, ({long_enough})") == "interrupted"
    assert one(db, "SELECT count(*) FROM spans_tree") > 0


def test_the_hosts_own_limit_applies_instead(db):
    guard(db).set_progress_handler(lambda: 1, 1000)
    assert refuses(db, ENDLESS) == "interrupted"


def test_it_can_be_put_back(db):
    assert one(db, "SELECT spans_guard_restore()") == 0
    guard(db).set_authorizer(lambda *_: sqlite3.SQLITE_OK)
    db.set_trace_callback(None)
    assert "CANARY" in one(db, "SELECT username FROM users")
    assert one(db, "SELECT spans_guard_restore()") == 1
    refuses(db, "SELECT username FROM users")
    refuses(db, BY_USING)


def test_it_loads_beside_another_percentile_and_twice(fixture_path):
    db = sqlite3.connect(fixture_path)
    db.create_function("percentile", 2, lambda *_: "theirs")
    db.enable_load_extension(True)
    for _ in range(2):
        db.execute("SELECT load_extension(?)", [str(EXTENSION)]).fetchall()
    assert one(guard(db), "SELECT percentile(1, 50)") == "theirs"
    assert safe_rows(db, "SELECT percentile(1, 50)") == [[1.0]]
    db.close()


def test_spans_time_reads_dates_and_ages(db):
    guard(db)
    assert one(db, "SELECT spans_time('2026-03-12T10:30+02:00')") == "2026-03-12 08:30:00.000000"
    assert one(db, "SELECT round(julianday(spans_time('now')) - julianday(spans_time('-36h')), 2)") == 1.5
    assert one(db, "SELECT spans_time(NULL)") is None
    assert "-24h" in refuses(db, "SELECT spans_time('yesterday')")
