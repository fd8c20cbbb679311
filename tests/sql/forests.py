"""Small traces written by the tests of the tree layer, and seeded random ones."""

import json
import random
from datetime import datetime, timedelta

from support import connect, create_tables

EPOCH = datetime(2026, 3, 12, 10)
INSERT = """INSERT INTO spans (trace_rowid, span_id, parent_id, name, span_kind, start_time, end_time,
  attributes, events, status_code, status_message, llm_token_count_prompt, llm_token_count_completion,
  cumulative_error_count, cumulative_llm_token_count_prompt, cumulative_llm_token_count_completion)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, 0, 0)"""


def instant(ms):
    return (EPOCH + timedelta(milliseconds=ms)).isoformat(" ", "microseconds")


def span(span_id, parent=None, start=0, end=100, *, trace=1, name=None, kind="CHAIN", **more):
    """Times are in milliseconds. `error` is a status message, and `tokens` the two token columns."""
    error = more.get("error")
    status = ("OK", "") if error is None else ("ERROR", error)
    documents = json.dumps(more.get("attributes", {})), json.dumps(more.get("events", []))
    head = trace, span_id, parent, span_id if name is None else name, kind, instant(start), instant(end)
    return *head, *documents, *status, *more.get("tokens", (None, None))


def add(db, spans):
    spans = list(spans)
    db.execute("SAVEPOINT adding")
    db.executemany(
        "INSERT OR IGNORE INTO traces VALUES (?1, 1, 'trace' || ?1, ?2, ?2, NULL)",
        [(trace, instant(0)) for trace in {row[0] for row in spans}],
    )
    db.executemany(INSERT, spans)
    db.execute("RELEASE adding")
    return db


def database(*spans, path=":memory:"):
    db = connect(path)
    create_tables(db)
    db.execute("INSERT INTO projects (id, name) VALUES (1, 'default')")
    return add(db, spans)


def numbered(count, parent_sql, trace_sql="1"):
    """`count` failed spans, made in SQL for speed. Span `i` has the id 's' || i, and 1 prompt token."""
    db = database()
    db.executescript(f"""
        WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {count})
        INSERT INTO spans SELECT i + 1, {trace_sql}, 's' || i, 's' || ({parent_sql}), 'step', 'LLM',
          printf('2026-03-12 10:00:00.%06d', i * 7919 % {count}), '2026-03-12 10:00:01.000000',
          '{{}}', '[]', 'ERROR', '', 0, 0, 0, 1, 0 FROM n;
        INSERT INTO traces SELECT DISTINCT trace_rowid, 1, 'trace' || trace_rowid, 0, 0, NULL FROM spans""")
    return db


def set_cost(db, span_id, cost):
    db.execute(
        "INSERT INTO span_costs (span_rowid, trace_rowid, total_cost) "
        "SELECT id, trace_rowid, ? FROM spans WHERE span_id = ?",
        (cost, span_id),
    )


def random_forests(seed, cycles=True):
    """Traces stored in shuffled order, with orphans, several roots, ties and overhanging children."""
    chance = random.Random(seed)
    spans = []
    for trace in range(1, chance.randint(2, 6)):
        size = chance.choice([1, 2, 5, 12, 40, 90])
        ids = [f"{chance.getrandbits(64):016x}"[: chance.choice([16, 16, 12])] for _ in range(size)]
        for i, span_id in enumerate(ids):
            odd = [None, "lost", chance.choice(spans)[1] if spans else None] + [chance.choice(ids)] * cycles
            parent = chance.choice(ids[max(0, i - 6) : i] if i and chance.random() < 0.85 else odd)
            start = chance.randrange(30)
            details = {
                "name": chance.choice("abc"),
                "error": chance.choice([None, None, ""]),
                "tokens": [chance.choice([None, 0, chance.randrange(1, 99)]) for _ in range(2)],
            }
            spans.append(span(span_id, parent, start, start + chance.randrange(40), trace=trace, **details))
    chance.shuffle(spans)
    return database(*spans)


# Each span with itself and every span below it. UNION ends a cycle.
BELOW = """WITH RECURSIVE below(top, id, span_id, trace) AS (
  SELECT id, id, span_id, trace_rowid FROM spans
  UNION SELECT top, s.id, s.span_id, trace FROM below b JOIN spans s
    ON s.parent_id = b.span_id AND +s.trace_rowid = b.trace)
"""


def statements_run(db, sql):
    """The statements that a query runs inside."""
    seen = []
    db.set_trace_callback(seen.append)
    db.execute(sql).fetchall()
    db.set_trace_callback(None)
    return [statement for statement in seen if "main." in statement]


def traces_read(db, sql):
    """How many times a query read one trace; infinity if it walked them all."""
    statements = statements_run(db, sql)
    if any("ORDER BY trace_rowid" in statement for statement in statements):
        return float("inf")
    return sum("WHERE trace_rowid =" in statement for statement in statements)
