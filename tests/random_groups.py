"""Seeded random statements over many groups: HAVING, top N, and queries around a grouped subquery.

Every sum is exact in floating point, and every order is total, so two right answers are the same list.
"""

MIXED = "s.attributes ->> '$.metadata.mixed'"
FINE_KEYS = ["s.trace_rowid", "s.trace_rowid", "-s.id / 3", "s.id / 4 * 5000", "s.parent_id", "s.start_time"]
FINE_KEYS += ["s.latency_ms", "s.llm_token_count_prompt", "s.attributes ->> '$.metadata.ratio'", "t.trace_id"]
FINE_KEYS += ["iif(s.id % 3, s.id / 2, s.id / 2 + 0.25)", "iif(s.id % 5, s.end_time, s.name)", "s.id << 50"]
COARSE_KEYS = ["s.name", "s.span_kind", "s.attributes ->> '$.user.id'", "s.id % 3", "date(s.start_time)"]
COARSE_KEYS += [f"nullif({MIXED}, 1)", "t.project_session_rowid", "round(s.id % 3 * -0.4)"]
NUMBERS = ["s.llm_token_count_prompt", "s.llm_token_count_prompt / 4.0", "s.cumulative_error_count"]
NUMBERS += ["iif(s.id % 7, s.id % 5, 0.5)", "s.attributes ->> '$.metadata.n'"]
DIRECTIONS = ["", "", " DESC", " DESC", " NULLS LAST", " DESC NULLS FIRST"]
SPANS = "spans s JOIN traces t ON t.id = s.trace_rowid"


def total(rng):
    number, anything = rng.choice(NUMBERS), rng.choice([*NUMBERS, *FINE_KEYS, *COARSE_KEYS])
    return rng.choice(
        [
            "count(*)",
            "count(*) FILTER (WHERE s.status_code = 'ERROR')",
            f"{rng.choice(['sum', 'total', 'avg', 'median', 'count'])}({number})",
            f"{rng.choice(['min', 'max'])}({anything})",
            f"count(DISTINCT {rng.choice([anything, MIXED])})",
            f"round(avg({number}) / 7, {rng.randrange(3)})",
            f"sum({number}) * 2 - count(*)",
        ]
    )


def test_of(rng, value):
    tests = ["> 1", "<= 2.5", "IS NOT NULL", "<> 0", "NOT IN (1, 2)", "> (SELECT min(id) FROM traces)"]
    return f"{value} {rng.choice(tests)}"


def top(rng, leading, rest):
    terms = rng.sample(leading, rng.randrange(1, len(leading) + 1)) + rest
    limit = rng.choice(["", " LIMIT 1", " LIMIT 7", " LIMIT 20 OFFSET 15"])
    return f" ORDER BY {', '.join(term + rng.choice(DIRECTIONS) for term in terms)}{limit}"


def grouped(rng):
    """Its results are the keys a and b, and the totals m and n."""
    a, b = rng.choice(FINE_KEYS), rng.choice([*COARSE_KEYS, *FINE_KEYS[:3]] + ["NULL"] * 5)
    keys = rng.sample(["a", "b"], 2) if b != "NULL" else ["a"]
    where = rng.choice(["", "", " WHERE s.span_kind <> 'TOOL'", " WHERE s.id % 4 = 0"])
    having = f" HAVING {test_of(rng, rng.choice(['m', 'n', total(rng)]))}" * (rng.random() < 0.4)
    results = f"{a} AS a, {b} AS b, {total(rng)} AS m, {total(rng)} AS n"
    return f"SELECT {results} FROM {SPANS}{where} GROUP BY {', '.join(keys)}{having}"


def ranked(rng):
    """The first few of each partition, among spans or among groups."""
    rows = f"SELECT {rng.choice(NUMBERS)} AS m, {rng.choice(COARSE_KEYS)} AS b, s.id AS a FROM {SPANS}"
    function = rng.choice(["row_number", "row_number", "rank", "dense_rank"])
    partition = rng.choice(["", "PARTITION BY b", "PARTITION BY b, length(m)", "PARTITION BY length(a)"])
    order = f"{rng.choice(['m', 'round(length(m || a) / 7.0, 1)', 'b'])}{rng.choice(DIRECTIONS)}"
    order += ", a, b" * (function == "row_number")
    other = rng.choice(["0", "0", "0", "count(*) OVER ()"])
    inner = f"SELECT a, b, {function}() OVER ({partition} ORDER BY {order}) AS r, {other} AS n"
    inner += f" FROM ({rng.choice([rows, grouped(rng)])})"
    test = rng.choice(
        ["r = 1", "r = 2 AND n >= 0", "r < 4", "3 >= r", "r BETWEEN 2 AND 5", "r <= 2 OR r = 9"]
    )
    outer = rng.choice(["q WHERE", "projects p JOIN q ON p.id = 1 AND", "q LEFT JOIN projects p ON"])
    return f"WITH q AS ({inner}) SELECT a, b, r, n FROM {outer} ({test}) ORDER BY a, b"


def random_grouping(rng):
    inner, column = grouped(rng), rng.choice("abmn")
    where = f" WHERE {test_of(rng, rng.choice('abmn'))}" * (rng.random() < 0.5)
    by_trace = f"SELECT s.trace_rowid AS a, {total(rng)} AS m FROM {SPANS} GROUP BY 1"
    row_keys = rng.sample([*NUMBERS, *COARSE_KEYS[:5], "round(s.latency_ms / 900, 1)"], 3)
    return rng.choice(
        [
            inner + top(rng, ["m", "n", "b"], ["a", "b"]),
            inner + top(rng, ["m", "n", "b"], ["a", "b"]),
            f"SELECT * FROM ({inner}){where}" + top(rng, ["m", "n", "b"], ["a", "b"]),
            f"SELECT count(*), count({column}), count(DISTINCT {column}), max(a) FROM ({inner}){where}",
            f"SELECT length(m) AS k, count(*), min(a) FROM ({inner}){where} GROUP BY k ORDER BY k",
            f"SELECT count(*) FROM (SELECT DISTINCT {rng.choice(FINE_KEYS)}, s.name FROM {SPANS})",
            f"WITH g AS ({inner}) SELECT count(*) FROM g WHERE m > (SELECT min(m) FROM g)",
            f"WITH g AS ({by_trace}) SELECT o.trace_id, m FROM g JOIN traces o ON o.id = a"
            + top(rng, ["m", "o.project_rowid"], ["a"]),
            f"WITH g AS ({by_trace}) SELECT o.project_rowid, count(m), max(a) FROM traces o"
            " JOIN g ON o.id = a GROUP BY 1 ORDER BY 1",
            f"WITH g AS ({by_trace}) SELECT o.name, count(*) FROM spans o JOIN g ON a = o.trace_rowid"
            f" WHERE {test_of(rng, 'm')} GROUP BY 1 ORDER BY 1",
            ranked(rng),
            ranked(rng),
            f"SELECT s.id FROM {SPANS}" + top(rng, row_keys, ["s.id"]),
        ]
    )
