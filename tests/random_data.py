"""Seeded random rows, as tidy as Phoenix's and as odd as a user can store."""

import json
from datetime import datetime, timedelta

KINDS = ["LLM", "TOOL", "CHAIN", "AGENT"]
WORDS = ["the", "refund", "Refund", "order", "café", "CAFÉ", "a", "", "x\ny", '"q"', "100%", "ſ"]
SCALARS = [1, 2, 1.0, 2.5, 0.1, -3, 2**60, 1e300, "1", "a", "B", "", " 7 ", True, False, None, [1], {"k": 1}]
ODD_DOCUMENTS = ["[1]", "7", '{"a\\u0062":1}', '{"metadata":{"n":1,"n":2}}', '{ "metadata" : { "n" : 1e1 } }']
EPOCH = datetime(2026, 3, 1)


def time(rng, base=None):
    micros = rng.choice([0, 999_999, 999_400, rng.randrange(10**6)])
    seconds = rng.choice([rng.randrange(300_000), 599, 3599, 86399]) if base is None else rng.randrange(5)
    start = EPOCH if base is None else datetime.fromisoformat(base)
    return (start + timedelta(seconds=seconds, microseconds=micros)).isoformat(" ", "microseconds")


def attributes(rng, odd):
    if rng.random() < odd:
        return rng.choice(ODD_DOCUMENTS)
    words = WORDS + [f"w{rng.randrange(600)}" for _ in range(12)]
    document = {
        "llm": {
            "model_name": rng.choice(["big", "small", "Big"]),
            "token_count": {"prompt": rng.randrange(900)},
        },
        "metadata": {"n": rng.randrange(4), "mixed": rng.choice(SCALARS), "ratio": round(rng.random(), 3)},
        "input": {"value": " ".join(rng.choices(words, k=rng.randrange(30)))},
        "user": {"id": f"u{rng.randrange(20)}"},
        "tags": [rng.choice("abc")],
        "long": "x" * rng.choice([1, 400]),
    }
    kept = {key: value for key, value in document.items() if rng.random() < 0.8}
    return json.dumps(kept, separators=(",", ":"), ensure_ascii=rng.random() < 0.1)


def span(rng, row_id, traces, odd=0.01):
    start = time(rng)
    tokens = [rng.choice([None, 0, rng.randrange(5000)]) for _ in range(2)]
    parent = rng.choice([None, f"{rng.randrange(1, 40 * traces):016x}"])
    own_id = f"{row_id or rng.randrange(1, 40 * traces):016x}"
    status = rng.choice(["OK", "OK", "UNSET", "ERROR"])
    trace = rng.randrange(1, traces + 1)
    if row_id and rng.random() < 0.6:
        trace, parent = row_id // 6 % traces + 1, f"{row_id + rng.randrange(-3, 2):016x}"
    head = [row_id, trace, own_id, parent, rng.choice(["plan", "Plan", "7", "act"])]
    middle = [rng.choice(KINDS), start, time(rng, start), attributes(rng, odd), "[]", status, ""]
    return [*head, *middle, rng.randrange(3), rng.randrange(9000), 0, *tokens]


def annotation(rng, owners):
    label = rng.choice([None, "good", "Tool-related", "bad"])
    score = rng.choice([None, 1.0, rng.random()])
    metadata = json.dumps({"impact": rng.choice(["HIGH", "LOW"])})
    # A row may have several annotations named "error", but only one named "quality".
    name, identifier = rng.choice([("error", "a"), ("error", "b"), ("quality", "a")])
    return [rng.randrange(1, owners + 1), name, label, score, metadata, identifier]


def insert_annotation(kind):
    return (
        f"INSERT OR REPLACE INTO {kind}_annotations ({kind}_rowid, name, label, score, metadata, identifier,"
        " annotator_kind, source, created_at, updated_at)"
        " VALUES (?, ?, ?, ?, ?, ?, 'LLM', 'API', '2026-03-02 00:00:00', '2026-03-02 00:00:00')"
    )


INSERT_SPAN = f"INTO spans VALUES ({', '.join('?' * 17)})"


def fill(db, rng, spans, traces):
    db.execute("BEGIN")
    db.executemany("INSERT INTO projects (name) VALUES (?)", [("default",), ("other",), ("empty",)])
    for i in range(1, 6):
        db.execute("INSERT INTO project_sessions VALUES (?, ?, 1, ?, ?)", (i, f"s{i}", time(rng), time(rng)))
    for i in range(1, traces + 1):
        start = time(rng)
        row = (i, rng.randrange(1, 3), f"{i:032x}", start, time(rng, start), rng.choice([None, 1, 2, 3, 4]))
        db.execute("INSERT INTO traces VALUES (?, ?, ?, ?, ?, ?)", row)
    db.executemany(f"INSERT {INSERT_SPAN}", [span(rng, i, traces) for i in range(1, spans + 1)])
    db.executemany(insert_annotation("span"), [annotation(rng, spans) for _ in range(spans // 2)])
    db.executemany(insert_annotation("trace"), [annotation(rng, traces) for _ in range(traces)])
    db.execute(
        "INSERT INTO span_costs (span_rowid, trace_rowid, total_cost)"
        " SELECT id, trace_rowid, llm_token_count_prompt / 1024.0 FROM spans WHERE span_kind = 'LLM'"
    )
    db.execute("COMMIT")
