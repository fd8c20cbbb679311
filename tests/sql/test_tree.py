"""spans_tree, by example."""

import sqlite3

import pytest
from forests import add, database, numbered, span, statements_run, traces_read
from support import column, connect, one

TOTALS = "cumulative_error_count, cumulative_llm_token_count_prompt, cumulative_llm_token_count_completion"


@pytest.fixture(scope="module")
def agent():
    return database(
        span("answer", "root", 70, 100),
        span("fetch", "plan", 20, 60, error="timeout"),
        span("root", None, 0, 100),
        span("cache", "plan", 10, 30),
        span("plan", "root", 5, 65),
        span("other", None, trace=2),
        span("stray", "root", trace=2),
    )


@pytest.mark.parametrize(
    "source, expected",
    [
        ("spans_tree('root')", "root0 plan1 cache2 fetch2 answer1"),
        ("spans_tree('trace1')", "root0 plan1 cache2 fetch2 answer1"),
        ("spans_tree('plan')", "plan0 cache1 fetch1"),
        ("spans_tree(5)", "plan0 cache1 fetch1"),
        ("spans_tree('root', 0)", "root0"),
        ("spans_tree('root', '1')", "root0 plan1 answer1"),
        ("spans_tree('plan', 1e30, 'DESCENDANTS')", "plan0 cache1 fetch1"),
        ("spans_tree('fetch', NULL, 'ancestors')", "fetch0 plan1 root2"),
        ("spans_tree('fetch', 1, 'ancestors')", "fetch0 plan1"),
        ("spans_tree('stray', NULL, 'ancestors')", "stray0"),
        ("spans_tree", "root0 plan1 cache2 fetch2 answer1 other0 stray0"),
        ("spans_tree WHERE max_depth = 0", "root0 other0 stray0"),
        ("spans_tree WHERE root IN ('cache', 'other')", "cache0 other0"),
        ("spans_tree WHERE span_id = 'fetch'", "fetch2"),
        ("spans_tree WHERE span_id = 'fetch' AND max_depth = 1", ""),
        ("spans_tree WHERE span_id = 'FETCH' COLLATE NOCASE", "fetch2"),
        ("spans_tree WHERE span_id = 'trace1' OR trace_id = 'root'", ""),
        ("spans_tree WHERE id = 2", "fetch2"),
        ("spans_tree WHERE trace_id = 'trace2'", "other0 stray0"),
        ("spans_tree WHERE trace_id = 'trace2' AND span_id = 'fetch'", ""),
        ("spans_tree('plan') WHERE span_id = 'fetch'", "fetch1"),
        ("spans_tree WHERE start_time >= '2026-03-12T11:00:00.020+01:00'", "fetch2 answer1"),
        ("spans_tree('5')", ""),
        ("spans_tree('unknown')", ""),
        ("spans_tree(NULL)", ""),
    ],
)
def test_rows_and_depths(agent, source, expected):
    assert column(agent, f"SELECT span_id || depth FROM {source}") == expected.split()


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("'root', -1", "whole number"),
        ("'root', 1.5", "whole number"),
        ("'root', 'ancestors'", "whole number"),
        ("'root', 1, 'up'", "descendants ancestors"),
        ("'trace1', 1, 'ancestors'", "only a span"),
        ("x'00'", "blob"),
    ],
)
def test_bad_arguments(agent, arguments, message):
    with pytest.raises(sqlite3.OperationalError, match=message):
        agent.execute(f"SELECT * FROM spans_tree({arguments})")


def test_every_column(agent):
    cursor = agent.execute("SELECT * FROM spans_tree('root') WHERE name = 'plan'")
    assert dict(zip([entry[0] for entry in cursor.description], cursor.fetchone())) == {
        "id": 5, "span_id": "plan", "parent_id": "root", "trace_id": "trace1", "depth": 1, "position": 1,
        "name": "plan", "span_kind": "CHAIN", "status_code": "OK",
        "start_time": "2026-03-12 10:00:00.005000", "end_time": "2026-03-12 10:00:00.065000",
        "latency_ms": 60.0, "self_ms": 10.0, "child_count": 2, "repeat_count": 1, "is_orphan": 0,
        "in_cycle": 0, "on_critical_path": 1, "cumulative_error_count": 1,
        "cumulative_llm_token_count_prompt": 0, "cumulative_llm_token_count_completion": 0,
    }  # fmt: skip


def test_the_fixture_agrees_with_phoenix(shared_db):
    shared = f"id, span_id, parent_id, name, span_kind, status_code, start_time, end_time, {TOTALS}"
    stored = shared_db.execute(f"SELECT {shared} FROM spans ORDER BY id").fetchall()
    assert len(stored) > 500
    assert shared_db.execute(f"SELECT {shared} FROM spans_tree ORDER BY id").fetchall() == stored


def test_latency_is_exact_to_the_microsecond():
    db = database(span("a", None, 0, 1234.567))
    assert db.execute("SELECT latency_ms, self_ms FROM spans_tree").fetchone() == (1234.567, 1234.567)


def test_a_late_parent_joins_the_pieces():
    db = database(span("A"), span("C", "B", 2, tokens=(5, 0)), span("D", "C", 3, error=""))
    rows = f"SELECT span_id, depth, is_orphan, {TOTALS} FROM spans_tree('trace1')"
    assert db.execute(rows).fetchall() == [("A", 0, 0, 0, 0, 0), ("C", 0, 1, 1, 5, 0), ("D", 1, 0, 1, 0, 0)]
    add(db, [span("B", "A", 1)])
    assert db.execute(rows).fetchall() == [
        ("A", 0, 0, 1, 5, 0), ("B", 1, 0, 1, 5, 0), ("C", 2, 0, 1, 5, 0), ("D", 3, 0, 1, 0, 0),
    ]  # fmt: skip


def test_cycles_give_each_span_once():
    db = database(span("Y", "X"), span("X", "Y", error=""), span("Z", "Z", 5), span("leaf", "Y", error=""))
    shown = "SELECT span_id || depth || in_cycle || is_orphan || cumulative_error_count FROM "
    assert column(db, shown + "spans_tree") == ["X0102", "Y1102", "leaf2001", "Z0100"]
    assert column(db, shown + "spans_tree('Y')") == ["Y0102", "X1102", "leaf1001"]
    assert column(db, shown + "spans_tree('leaf', NULL, 'ancestors')") == ["leaf0001", "Y1102", "X2102"]
    assert column(db, shown + "spans_tree('Z', NULL, 'ancestors')") == ["Z0100"]


@pytest.mark.parametrize(
    "children, self_ms, critical",
    [
        ([(10, 40), (40, 90)], 20, "ab"),
        ([(10, 60), (20, 90)], 20, "b"),
        ([(0, 100), (20, 30)], 0, "a"),
        ([(0, 30), (10, 45), (50, 95)], 10, "bc"),
        ([(10, 90), (50, 150)], 10, "a"),  # nobody waited for b
        ([(-50, 10), (120, 130), (-20, -10)], 90, "a"),
        ([(0, 50.25), (50, 100.25)], 0, "ab"),  # clocks a little apart
        ([(50, 50), (70, 60)], 100, "a"),
    ],
)
def test_self_time_and_critical_path(children, self_ms, critical):
    db = database(span("p"), *[span(name, "p", *times) for name, times in zip("abc", children)])
    assert one(db, "SELECT self_ms FROM spans_tree('p')") == self_ms
    assert column(db, "SELECT name FROM spans_tree('p') WHERE on_critical_path") == ["p", *critical]


def test_the_critical_path_is_that_of_the_root_asked_for():
    db = database(span("p"), span("slow", "p", 0, 99), span("quick", "p", 0, 50), span("x", "quick", 0, 40))
    assert column(db, "SELECT name FROM spans_tree('p') WHERE on_critical_path") == ["p", "slow"]
    assert column(db, "SELECT name FROM spans_tree('quick') WHERE on_critical_path") == ["quick", "x"]


def test_an_id_that_a_span_shares_with_its_trace_means_the_span():
    shared = "ab" * 16
    db = database(span(shared), span("child", shared), span("orphan", "lost"))
    db.execute("UPDATE traces SET trace_id = ?", (shared,))
    assert column(db, "SELECT name FROM spans_tree(?)", shared) == [shared, "child"]
    assert column(db, "SELECT name FROM spans_tree(?, NULL, 'ancestors')", shared) == [shared]
    db.execute("UPDATE spans SET span_id = 'root' WHERE span_id = ?", (shared,))
    add(db, [span(shared, trace=2, error="")])
    twice = "SELECT count(*), cumulative_errors(?1) FROM (VALUES (?1), (?1)), spans_tree(column1)"
    assert db.execute(twice, (shared,)).fetchall() == [(6, 0)]


def test_an_id_of_digits_stays_text_in_a_list():
    db = database(span("first"), span("0001"))
    assert column(db, "SELECT name FROM spans_tree WHERE root IN ('0001', 'none')") == ["0001"]


def test_an_index_that_gives_a_trace_in_another_order():
    db = database(span("p", name="z"), span("c", "p", name="y", error=""), span("d", "p", name="x"))
    db.executescript("DROP INDEX spans_by_trace; CREATE INDEX other ON spans (trace_rowid, name)")
    assert column(db, "SELECT span_id FROM spans_tree('p')") == ["p", "c", "d"]
    assert column(db, "SELECT cumulative_errors(id) FROM spans ORDER BY id") == [1, 1, 0]


def test_a_time_that_is_not_one_reads_as_null():
    db = database(span("p"), span("c", "p"))
    db.execute("UPDATE spans SET end_time = 'soon' WHERE span_id = 'c'")
    assert db.execute("SELECT latency_ms, self_ms FROM spans_tree").fetchall() == [(100, 100), (None, None)]


@pytest.mark.parametrize(
    "source, reads",
    [
        ("spans_tree WHERE trace_id = 'trace3'", 1),
        ("spans_tree WHERE span_id IN ('s1', 's21', 's55')", 2),
        ("spans_tree WHERE trace_id IN (SELECT trace_id FROM traces WHERE id < 4)", 3),
        ("spans_tree t JOIN traces r ON r.trace_id = t.trace_id WHERE r.id < 4", 3),
        ("spans_tree t JOIN wanted w ON w.key = t.span_id", 2),
        ("spans s JOIN spans_tree t ON t.id = s.id", 20),
        ("spans s, spans_tree(s.span_id) t", 20),
        ("spans s WHERE EXISTS (SELECT 1 FROM spans_tree(s.id, 9, 'ancestors') WHERE depth = 2)", 20),
    ],
)
def test_only_the_traces_needed_are_read_and_each_once(source, reads):
    db = numbered(200, "i - 20", "i % 20 + 1")
    db.execute("CREATE TEMP TABLE wanted AS SELECT 's7' AS key UNION SELECT 's8'")
    assert traces_read(db, f"SELECT count(*) FROM {source}") == reads


def test_a_column_is_read_only_when_selected(agent):
    (statement,) = statements_run(agent, "SELECT id, depth FROM spans_tree")
    assert not any(word in statement for word in ["name", "end_time", "status", "token", "attributes"])


@pytest.mark.parametrize(
    "parent, depth", [("nullif(i - 1, -1)", 99999), ("iif(i, 0, NULL)", 1), ("(i + 1) % 100000", 99999)]
)
def test_a_chain_a_fan_and_a_ring_of_100000(parent, depth):
    db = numbered(100000, parent)
    every = "count(self_ms + on_critical_path + repeat_count), max(depth), max(cumulative_error_count)"
    assert db.execute(f"SELECT {every} FROM spans_tree").fetchone() == (100000, depth, 100000)
    assert one(db, "SELECT max(cumulative_tokens(span_id) + cumulative_errors(id)) FROM spans") > 100000
    parents = "SELECT count(*) FROM spans_tree(s.id, 1, 'ancestors')"
    assert one(db, f"SELECT sum(({parents})) FROM spans s") >= 199999
    assert len(one(db, "SELECT trace_waterfall('trace1')").splitlines()) < 150
    assert len(one(db, "SELECT trace_waterfall('trace1', 'svg')")) < 100000


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM spans_tree",
        "SELECT count(*) FROM spans_tree('s0')",
        "SELECT cumulative_errors('s0')",
        "SELECT length(trace_waterfall('s0'))",
    ],
)
def test_an_interrupt_is_an_error_wherever_it_falls(sql):
    db = numbered(5000, "iif(i, 0, NULL)")
    whole = one(db, sql)
    for calls_allowed in (0, 3, 20):
        answers = iter([0] * calls_allowed)
        db.set_progress_handler(lambda answers=answers: next(answers, 1), 1000)
        with pytest.raises(sqlite3.OperationalError, match="interrupted"):
            one(db, sql)
    db.set_progress_handler(None, 0)
    assert one(db, sql) == whole


def test_a_damaged_page_is_an_error(tmp_path):
    path = tmp_path / "damaged.db"
    database(*[span(f"s{i}", name="marker" if i == 400 else "") for i in range(500)], path=path).close()
    content = bytearray(path.read_bytes())
    page = content.index(b"marker") // 4096 * 4096
    content[page : page + 4096] = bytes(4096)
    path.write_bytes(content)
    for sql in ["SELECT count(*) FROM spans_tree", "SELECT cumulative_errors('trace1')"]:
        with pytest.raises(sqlite3.DatabaseError, match="malformed"):
            one(connect(path), sql)


def test_no_lock_or_old_row_outlives_a_statement(tmp_path):
    db = database(span("a"), path=tmp_path / "a.db")
    other = connect(tmp_path / "a.db", timeout=0)
    for count in (1, 2, 3):
        assert one(db, "SELECT count(*) + cumulative_errors('a') FROM spans_tree('a')") == count
        add(other, [span(f"child{count}", "a")])


def test_the_hosts_authorizer_holds_for_kept_statements():
    db = database(span("a"))
    assert column(db, "SELECT name FROM spans_tree('a')") == ["a"]
    db.set_authorizer(lambda _, *names: sqlite3.SQLITE_DENY * (names[:2] == ("spans", "name")))
    with pytest.raises(sqlite3.DatabaseError, match="prohibited"):
        column(db, "SELECT name FROM spans_tree('a')")


def test_a_temporary_table_does_not_stand_in_for_spans():
    db = database(span("a"))
    db.execute("CREATE TEMP TABLE spans (x)")
    assert column(db, "SELECT name FROM spans_tree") == ["a"]


def test_another_layout_is_named():
    db = connect()
    db.execute("CREATE VIEW spans AS SELECT *, 1 AS trace_rowid FROM spans_tree")
    with pytest.raises(sqlite3.OperationalError, match="Phoenix's layout"):
        db.execute("SELECT * FROM spans")


def test_an_old_file_has_its_tokens_in_attributes():
    reported = {"llm": {"token_count": {"prompt": 7, "completion": 2}}}
    db = database(span("a"), span("b", "a", attributes=reported))
    db.executescript("""ALTER TABLE spans DROP COLUMN llm_token_count_prompt;
        ALTER TABLE spans DROP COLUMN llm_token_count_completion;
        DROP TABLE span_costs; DROP TABLE span_annotations""")
    assert db.execute(f"SELECT {TOTALS} FROM spans_tree('a')").fetchone() == (0, 7, 2)
    assert db.execute("SELECT cumulative_tokens('a'), cumulative_cost('a')").fetchone() == (9, None)
    assert "7 prompt" in one(db, "SELECT span_text('b')")
