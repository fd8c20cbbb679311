"""Seeded random joins of spans with their parents, their roots, their groups and small subqueries.

Every value is exact and every order is total, so two right answers are the same list.
"""

KEYS = [
    "{}.name",
    "{}.span_kind",
    "{}.trace_rowid",
    "{}.llm_token_count_prompt",
    "{}.start_time",
    "{}.parent_id",
    "{}.span_id",
    "date({}.start_time)",
    "{}.attributes ->> '$.user.id'",
    "{}.attributes ->> '$.metadata.n'",
    "CAST({}.attributes ->> '$.metadata.n' AS TEXT)",
    "CAST({}.cumulative_error_count AS REAL)",
    "{}.cumulative_error_count + 5",
]
TESTS = [
    "{}.span_kind = 'LLM'",
    "{}.status_code <> 'OK'",
    "{}.parent_id IS NULL",
    "{}.parent_id IS NOT NULL",
    "{}.id % 40 = 1",
    "{}.name = 'none'",
    "coalesce({}.llm_token_count_prompt, 0) < 900",
    "json_valid({}.attributes)",
    "1",
]
TOTALS = ["count(*)", "max({}.id)", "sum({}.cumulative_error_count)", "min({}.name)", "max({}.start_time)"]
CONSTANTS = ["7", "'7'", "'act'", "2.0", "NULL", "TRUE", "'LLM'", "'2026-03-02'", "1", "'u3'"]


def pick(rng, forms, table):
    return rng.choice(forms).replace("{}", table)


def equal(rng, left, right):
    return " = ".join(rng.sample([left, right], 2))


def key_pairs(rng, own, other):
    """Mostly the same expression on both sides, and sometimes two that compare across types."""
    forms = [(key, key if rng.random() < 0.8 else rng.choice(KEYS)) for key in rng.sample(KEYS, 2)]
    return [(a.replace("{}", own), b.replace("{}", other)) for a, b in forms[: rng.choice([1, 1, 2])]]


def kinship(rng, own, other):
    parent, child = rng.sample([own, other], 2)
    same_trace = f" AND {own}.trace_rowid = {other}.trace_rowid"
    return rng.choice(
        [
            equal(rng, f"{parent}.span_id", f"{child}.parent_id") + rng.choice(["", "", same_trace]),
            equal(rng, f"{own}.span_id", f"{other}.parent_id"),
            equal(rng, f"{own}.span_id", f"{other}.span_id"),
            f"{own}.parent_id IS NULL AND {own}.id % 37 = 0{same_trace}",
        ]
    )


def partner(rng, label, other):
    """A table, the condition that joins it to the spans `other`, and two of its columns."""
    keys, test, total = key_pairs(rng, "x", other), pick(rng, TESTS, "x"), pick(rng, TOTALS, "x")
    listed = ", ".join(f"{own} k{i}" for i, (own, _) in enumerate(keys))
    positions = ", ".join(str(i + 1) for i in range(len(keys)))
    on_keys = " AND ".join(equal(rng, f"{label}.k{i}", key) for i, (_, key) in enumerate(keys))
    total = rng.choice([total, total, f"coalesce({total}, 3)", f"{total} || ''"])
    tail = rng.choice(["", "", " HAVING count(*) > 1", f" ORDER BY v DESC, {positions} LIMIT 4"])
    groups = f"SELECT {listed}, {total} v FROM spans x WHERE {test} GROUP BY {positions}{tail}"
    own_columns = [f"{label}.v", f"{label}.k0"]
    spans = rng.choice(["spans", "spans", f"(SELECT * FROM spans x WHERE {test})"])
    one_row = rng.choice(
        [
            f"SELECT {total} v, count(*) k0 FROM spans x WHERE {test}",
            f"SELECT {rng.choice(CONSTANTS)} v, {rng.choice(CONSTANTS)} k0",
            f"SELECT name v, id k0 FROM projects WHERE id > {rng.randrange(4)} ORDER BY id LIMIT 1",
        ]
    )
    values = ", ".join(f"({constant}, {i})" for i, constant in enumerate(rng.sample(CONSTANTS, 3)))
    score = rng.choice(["score", "coalesce(score, 0.5)", "score * 2", "label IS NULL", "upper(label)"])
    return rng.choice(
        [
            *[(f"({groups})", on_keys, own_columns)] * 4,
            *[(spans, kinship(rng, label, other), [f"{label}.name", f"{label}.span_id"])] * 4,
            (f"({one_row})", f"{keys[0][1]} {rng.choice(['=', '<', '<>'])} {label}.v", own_columns),
            (f"({one_row})", "1", own_columns),
            (
                f"(SELECT column1 k0, column2 v FROM (VALUES {values}))",
                equal(rng, f"{label}.k0", keys[0][1]),
                own_columns,
            ),
            (
                f"(SELECT span_rowid k0, {score} v FROM span_annotations"
                f" WHERE name = '{rng.choice(['quality', 'quality', 'error'])}')",
                equal(rng, f"{label}.k0", f"{other}.id"),
                own_columns,
            ),
            (
                "(SELECT t.trace_id k0, count(*) v, t.id FROM traces t JOIN spans x ON x.trace_rowid = t.id"
                f" WHERE {test} GROUP BY 1)",
                equal(rng, f"{label}.id", f"{other}.trace_rowid"),
                own_columns,
            ),
            ("span_costs", f"{label}.span_rowid = {other}.id", [f"{label}.total_cost", f"{label}.id"]),
            ("traces", f"{label}.id = {other}.trace_rowid", [f"{label}.trace_id", f"{label}.project_rowid"]),
            (
                "projects",
                f"{label}.name = iif({other}.id % 2, 'default', {other}.name)",
                [f"{label}.name", f"{label}.id"],
            ),
        ]
    )


def subquery_test(rng):
    tied = rng.choice(
        [kinship(rng, "y", "s"), " AND ".join(equal(rng, *k) for k in key_pairs(rng, "y", "s"))]
    )
    rows, negation = f"FROM spans y WHERE {pick(rng, TESTS, 'y')}", rng.choice(["", "NOT "])
    tested, listed = rng.choices(["span_id", "parent_id"], k=2)
    truth = rng.choice(["TRUE", "FALSE", "NULL"])
    return rng.choice(
        [
            f"{negation}EXISTS (SELECT 1 {rows} AND {tied})",
            f"s.id % 5 < (SELECT {pick(rng, TOTALS, 'y')} {rows} AND {tied})",
            f"(SELECT y.name {rows} AND y.span_id = s.parent_id) IS {negation}'act'",
            f"(s.{tested} {negation}IN (SELECT y.{listed} {rows})) IS {truth}",
            "s.id > (SELECT n FROM kinds WHERE kind = s.span_kind)",
            "(SELECT label FROM span_annotations WHERE span_rowid = s.id AND name = 'quality') <> 'bad'",
        ]
    )


def random_join(rng):
    tables, common, columns, spans = "spans s", [], ["s.name"], ["s"]
    for label in ["a", "b"][: rng.choice([0, 1, 1, 1, 2, 2])]:
        table, on, own = partner(rng, label, rng.choice(spans))
        if table == "spans":
            spans.append(label)
            on += f" AND {pick(rng, TESTS, label)}"
        elif table[0] == "(" and rng.random() < 0.4:
            common.append(f"{label}{label} AS {table}")
            table = label * 2
        tables += f" {rng.choice(['', '', 'LEFT '])}JOIN {table} {label} ON {on}"
        columns += own * 3
    one, other = rng.choices(columns, k=2)
    tests = [pick(rng, TESTS, "s"), f"{one} IS NULL", f"{other} >= s.cumulative_error_count"]
    rows = f"FROM {tables} WHERE {rng.choice(tests) if len(columns) > 1 else subquery_test(rng)}"
    sql = rng.choice(
        [
            f"SELECT count(*), sum(s.id), count({one}), count(DISTINCT {other}) {rows}",
            f"SELECT {one} k, count(*), count({other}) {rows} GROUP BY k ORDER BY k, 2",
            f"SELECT s.id, {one}, {other} {rows} ORDER BY s.cumulative_error_count DESC, 1, 2, 3 LIMIT 9",
            f"SELECT s.id, {one} {rows} ORDER BY 2 DESC, 1 LIMIT 9",
            f"SELECT s.id, {one} {rows} ORDER BY -s.id, 2",
        ]
    )
    common.append("kinds AS (SELECT span_kind kind, count(*) n FROM spans GROUP BY 1)")
    return f"WITH {', '.join(common)} {sql}"
