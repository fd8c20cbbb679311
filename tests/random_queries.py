"""Seeded random filters and analytic queries over the rows of random_data."""

NUMBERS = [
    "s.latency_ms",
    "s.llm_token_count_prompt",
    "s.cumulative_error_count",
    "s.attributes ->> '$.llm.token_count.prompt'",
    "json_extract(s.attributes, '$.metadata.ratio')",
    "s.attributes -> 'metadata' ->> 'n'",
    "s.end_time - s.start_time",
    "length(s.name)",
    "length(s.attributes ->> '$.input.value')",
    "(julianday(s.end_time) - julianday(s.start_time)) * 86400000",
    "unixepoch(s.start_time) % 7",
]
TEXTS = [
    "s.span_kind",
    "s.name",
    "s.status_code",
    "s.attributes ->> '$.llm.model_name'",
    "s.attributes ->> '$.user.id'",
    "s.attributes ->> '$.tags[0]'",
    "s.attributes ->> '$.no.such'",
    "s.attributes ->> '$.long'",
    "lower(s.name)",
    "s.name || s.span_kind",
]
BUCKETS = [
    "date(s.start_time)",
    "date(s.start_time, '+90 minutes')",
    "date(s.start_time, 'weekday 0', '-6 days')",
    "strftime('%Y-%m-%d %H', s.start_time)",
    "strftime('%w', s.start_time, '-5 hours')",
    "strftime('%M', s.start_time) / 10",
    "substr(s.start_time, 1, 15)",
    "substr(datetime(s.start_time), 1, 15)",
    "substr(strftime('%Y-%m-%d %H:%M', s.start_time), 1, 15) || '0'",
    "unixepoch(s.start_time) / 3600",
    "strftime('%s', s.start_time) / 3600 * 3600",
    "CAST(strftime('%s', s.end_time) AS INTEGER) / 7200",
    "datetime(unixepoch(s.start_time) / 600 * 600, 'unixepoch')",
    "CAST(s.latency_ms / 500 AS INTEGER)",
    "round(s.latency_ms / -700)",
]
MIXED = "s.attributes ->> '$.metadata.mixed'"
INPUT = "s.attributes ->> '$.input.value'"
NEEDLES = ["refund", "the order", "fé", "e o", "a  a", "w1", " ", "", "S", "nowhere", "r the r"]
OPERATORS = ["=", "<>", "<", "<=", ">", ">=", "IS", "IS NOT"]


def prose(rng):
    text = INPUT
    for _ in range(rng.randrange(3)):
        text = rng.choice(["lower({})", "upper({})", "coalesce({}, '')", "CAST({} AS TEXT)"]).format(text)
    return text


def search(rng):
    one, other = rng.choices([*NEEDLES, "REFUND", "CAFÉ", "caf", "100%"], k=2)
    shape = rng.choice(["*{}*", "*{}*", "{}*", "*{}", "{}", "*{}*{}*", "*{}?{}*", "*[a-r]{}*", "*{}[ ]{}*"])
    pattern, negation = shape.format(one, other), rng.choice(["", "NOT "])
    comparison = rng.choice(["", f"{rng.choice(OPERATORS)} {rng.choice([0, 0, 1, 1, 2, 'TRUE'])}"])
    return rng.choice(
        [
            f"{prose(rng)} {negation}GLOB '{pattern}'",
            f"{prose(rng)} {negation}LIKE '{pattern.replace('*', '%').replace('?', '_')}'",
            f"{negation}instr({prose(rng)}, '{one}') {comparison}",
            f"1 {rng.choice(OPERATORS)} instr({prose(rng)}, '{one}')",
            f"length({prose(rng)}) {rng.choice(OPERATORS)} {rng.choice([0, 4, 50])}",
        ]
    )


def number(rng, depth=0):
    a = rng.choice(NUMBERS)
    if depth > 1 or rng.random() < 0.6:
        return a
    b = rng.choice([number(rng, depth + 1), "0", "3", "-2", "2.5", "NULL"])
    return rng.choice(
        [
            f"(({a}) {rng.choice('+-*/%')} ({b}))",
            f"coalesce({a}, {b})",
            f"CASE WHEN {condition(rng, 2)} THEN {a} ELSE {b} END",
            f"abs(-({a}))",
            f"({condition(rng, 2)})",
        ]
    )


def condition(rng, depth=0):
    if depth < 2 and rng.random() < 0.4:
        left, right = condition(rng, depth + 1), condition(rng, depth + 1)
        return rng.choice([f"({left} AND {right})", f"({left} OR {right})", f"NOT ({left})"])
    op, negation = rng.choice(OPERATORS), rng.choice(["", "NOT "])
    literal = rng.choice(["1", "2.5", "400", "'7'", "7", "NULL", "'LLM'", "'plan'", "'big'", "TRUE", "'u3'"])
    instant = rng.choice(["'2026-03-02'", "'2026-03-01T00:09:59Z'", "datetime('2026-03-01 23:59:59')"])
    annotated = f"a2.name = 'error' AND a2.score {op} 0.5"
    makers = [
        lambda: f"{number(rng, 2)} {op} {rng.choice([literal, number(rng, 2)])}",
        lambda: f"{literal} {op} {rng.choice([*TEXTS, MIXED])}",
        lambda: f"{rng.choice([*TEXTS, *NUMBERS, MIXED])} {negation}IN ({literal}, 'TOOL', 2)",
        lambda: f"{number(rng, 2)} {negation}BETWEEN 1 AND 700",
        lambda: f"{rng.choice([*TEXTS, INPUT])} {negation}LIKE '%{rng.choice([*NEEDLES, 'l_m'])}%'",
        lambda: search(rng),
        lambda: f"s.start_time {op} {instant}",
        lambda: f"s.start_time LIKE '2026-03-02 0%' OR s.parent_id IS {negation}NULL",
        lambda: f"s.id {negation}IN (SELECT span_rowid FROM span_annotations a2 WHERE {annotated})",
        lambda: f"s.cumulative_error_count {negation}IN (SELECT project_session_rowid FROM traces)",
        lambda: (
            f"{negation}EXISTS (SELECT 1 FROM span_annotations a2 WHERE a2.span_rowid = s.id AND {annotated})"
        ),
        lambda: (
            f"(SELECT count(*) FROM spans x WHERE x.trace_rowid = s.trace_rowid AND x.name = 'act') {op} 3"
        ),
        lambda: (
            f"{negation}EXISTS (SELECT 1 FROM spans x WHERE x.span_id = s.parent_id"
            f"{rng.choice(['', ' AND x.trace_rowid = s.trace_rowid', ' AND x.id > s.id'])})"
        ),
        lambda: f"s.latency_ms {op} (SELECT max(latency_ms) / 2 FROM traces)",
        lambda: f"span_filter('{random_filter(rng, 'span').replace(chr(39), chr(39) * 2)}', s.id)",
    ]
    return f"({rng.choice(makers)()})"


def aggregate(rng):
    value, anything = (
        number(rng),
        rng.choice([*TEXTS, *NUMBERS, "s.start_time", "s.trace_rowid", "s.span_id"]),
    )
    call = rng.choice(
        [
            "count(*)",
            f"count({rng.choice([anything, INPUT])})",
            f"count(DISTINCT {rng.choice([anything, MIXED])})",
            f"{rng.choice(['sum', 'avg', 'total', 'median'])}({value})",
            f"{rng.choice(['min', 'max'])}({anything})",
            f"percentile({value}, {rng.choice([0, 37.5, 95, 100])})",
        ]
    )
    return f"{call} FILTER (WHERE {condition(rng, 2)})" if rng.random() < 0.2 else call


SOURCES = [
    ("spans s", []),
    ("spans s JOIN traces t ON t.id = s.trace_rowid", ["t.project_rowid", "t.latency_ms > 2000"]),
    ("traces t JOIN spans s ON t.id = s.trace_rowid", ["t.id", "t.trace_id", "s.trace_rowid"]),
    (
        "spans s JOIN traces t ON t.id = s.trace_rowid"
        " JOIN project_sessions x1 ON x1.id = t.project_session_rowid",
        ["t.project_rowid", "x1.session_id", "t.trace_id"],
    ),
    ("projects p JOIN traces t ON p.id = t.project_rowid JOIN spans s ON s.trace_rowid = t.id", ["p.name"]),
    ("span_annotations a JOIN spans s ON a.span_rowid = s.id", ["a.label", "a.metadata ->> '$.impact'"]),
    ("(SELECT * FROM spans WHERE status_code <> 'UNSET') s", []),
    ("tools s", []),
    ("span_filter('latency_ms > 900', 'default') s", ["s.model", "s.project"]),
    ("spans s LEFT JOIN span_costs c ON c.span_rowid = s.id", ["c.id IS NULL"]),
    (
        "spans s LEFT JOIN span_annotations a ON a.span_rowid = s.id AND a.name = 'quality'",
        ["coalesce(a.label, 'big')", "a.span_rowid", "a.metadata ->> '$.impact'", "a.score IS NULL"],
    ),
    (
        "spans s LEFT JOIN traces t ON t.id = s.trace_rowid AND t.latency_ms > 2000"
        " LEFT JOIN projects p ON p.id = t.project_rowid AND p.name <> 'default'",
        ["p.name IS NULL", "p.name", "t.id IS NULL", "t.trace_id", "coalesce(p.id, t.project_rowid, 9)"],
    ),
    (
        "spans s LEFT JOIN traces t ON t.id = s.trace_rowid JOIN projects p ON p.id = t.project_rowid",
        ["p.name"],
    ),
    (
        "trace_annotations b JOIN traces t ON t.id = b.trace_rowid JOIN spans s ON s.trace_rowid = t.id"
        " AND b.name = 'quality'",
        ["b.label", "b.trace_rowid", "t.project_rowid"],
    ),
    (
        "span_annotations a JOIN spans s ON s.id = a.span_rowid"
        " JOIN span_annotations b ON b.span_rowid = a.span_rowid AND b.name = 'quality'",
        ["b.label", "a.name", "a.score > b.score"],
    ),
    ("spans s LEFT JOIN trace_annotations b ON b.trace_rowid = s.trace_rowid", ["b.label"]),
    ("spans s LEFT JOIN span_annotations a ON a.span_rowid = s.id", ["a.label", "a.id IS NULL", "s.span_id"]),
    (
        "traces t LEFT JOIN spans s ON s.trace_rowid = t.id AND s.status_code = 'ERROR'",
        ["t.project_rowid", "t.trace_id", "t.id", "s.trace_rowid"],
    ),
    (
        "projects p LEFT JOIN traces t ON t.project_rowid = p.id AND t.latency_ms > 1000"
        " LEFT JOIN spans s ON t.id = s.trace_rowid",
        ["p.name", "p.id", "t.trace_id", "t.id IS NULL"],
    ),
    (
        "traces t LEFT JOIN spans s ON s.trace_rowid = t.id AND s.name = 'act'"
        " LEFT JOIN span_annotations a ON a.span_rowid = s.id JOIN projects p ON p.id = t.project_rowid",
        ["p.name", "a.label", "t.trace_id"],
    ),
    (
        "tools s JOIN traces t ON t.id = s.trace_rowid AND s.id > (SELECT avg(id) FROM tools)"
        " AND t.id IN (SELECT trace_rowid FROM slow_tools)",
        ["t.project_rowid", "t.trace_id"],
    ),
    ("slow_tools s JOIN tools o ON o.id = s.trace_rowid", ["o.name", "o.span_id"]),
]


def random_query(rng):
    """Every order is total, so two right answers are the same list."""
    tables, extra_keys = rng.choice(SOURCES)
    where = f" WHERE {condition(rng)}" if rng.random() < 0.8 else ""
    if extra_keys and rng.random() < 0.3:
        where = f"{where + ' AND' if where else ' WHERE'} ({extra_keys[0]}) IN (1, 'default', 'good', 'big')"
    rows = f"FROM {tables}{where}"
    keys = rng.sample([*TEXTS, *BUCKETS, "s.cumulative_error_count", *extra_keys * 5], rng.randrange(1, 3))
    positions = ", ".join(str(i + 1) for i in range(len(keys)))
    direction = rng.choice(["", " DESC", " NULLS LAST", " DESC NULLS FIRST"])
    extra = rng.choice(["2", "TRUE", "s.name", "s.status_code"])
    inner = rng.choice(["count(*)", "max(y.id)", "s.name || count(*)"])
    correlation = rng.choice(["y.name = s.name", "y.span_kind = 'LLM'", "y.id < length(s.name)"])
    sql = rng.choice(
        [
            f"SELECT {aggregate(rng)}, {aggregate(rng)} {rows}",
            f"SELECT {', '.join(keys)}, {aggregate(rng)} {rows} GROUP BY {positions} ORDER BY {positions}",
            f"SELECT {keys[0]} k, count(*) n {rows} GROUP BY k HAVING n > 2 ORDER BY n DESC, k LIMIT 7",
            f"SELECT {keys[0]} k, count(*) n {rows} GROUP BY k ORDER BY n{direction}, k LIMIT 4 OFFSET 1",
            f"SELECT s.id, s.name, count(*) {rows} GROUP BY s.id ORDER BY 3 DESC, 1 LIMIT 5",
            f"SELECT s.span_id, s.name, count(*) {rows} GROUP BY {rng.choice(['s.id', '1'])}"
            " HAVING s.span_id > '0' ORDER BY 3 DESC, 1 LIMIT 5",
            f"SELECT {keys[0]}, count(DISTINCT {keys[-1]}) {rows} GROUP BY 1 ORDER BY 1",
            f"SELECT s.id, s.span_id, {number(rng)} v {rows} ORDER BY v{direction}, 1 LIMIT 6",
            f"SELECT DISTINCT {', '.join(keys)} {rows} ORDER BY {positions}",
            f"SELECT s.id, {keys[0]} {rows} ORDER BY 1, 2",
            f"SELECT k name, count(*) id FROM (SELECT {keys[0]} k, {extra} e {rows}) GROUP BY e, k"
            " HAVING id > 1 ORDER BY -id, e, name",
            f"SELECT i, k || '' start_time FROM (SELECT s.id i, {keys[0]} k, {extra} e {rows})"
            " ORDER BY e, lower(start_time), 1, 2",
            f"SELECT s.name, count(*), (SELECT {inner} FROM spans y WHERE {correlation}) {rows}"
            " GROUP BY 1 ORDER BY 1",
        ]
    )
    tools = "tools AS (SELECT * FROM spans WHERE span_kind = 'TOOL')"
    slow_tools = ", slow_tools AS (SELECT * FROM tools WHERE latency_ms > 900)" * ("slow_tools" in sql)
    return f"WITH {tools}{slow_tools} {sql}"


def span_test(rng):
    op = rng.choice(["==", "!=", "<", ">="])
    amount = rng.choice(
        ["latency_ms", "llm.token_count.prompt", "metadata['mixed']", "cumulative_error_count"]
    )
    amount = rng.choice(
        [amount, f"{amount} / 2", f"-{amount} % 3", "annotations['error'].score", "total_cost"]
    )
    word = rng.choice(
        ["span_kind", "name", "llm.model_name", "model", "attributes['llm.model_name']", "user.id"]
    )
    return rng.choice(
        [
            f"{amount} {op} {rng.choice([1, 0.5, 400, 2000])}",
            f"{word} {op} {rng.choice(['llm', 'plan', 'big', 'u3'])!r}",
            f"{word} in ['tool', 'act', 'small']",
            f"{rng.choice(NEEDLES)!r} {rng.choice(['in', 'not in'])} {rng.choice(['input.value', word])}",
            f"{rng.choice([word, amount, 'parent_span', 'metadata'])} is {rng.choice(['', 'not '])}None",
            f"metadata['mixed'] == {rng.choice(['True', 'metadata.n', repr('a')])}",
            rng.choice(["annotations['quality']", "trace_annotations['error'].label == 'good'"]),
            f"start_time {op} '2026-03-02T01:00:00+01:00'",
        ]
    )


def strict_test(rng, grain):
    op = rng.choice(["==", "!=", "<", ">="])
    own = ["num_spans", "error_count"] if grain == "trace" else ["num_traces", "num_traces_with_error"]
    total = rng.choice([*own, "token_count_total", "total_cost", "llm_span_count", "metadata['n']"])
    element = rng.choice(["s.span_kind == 'llm'", "s.latency_ms > 4000", "s.llm_token_count_prompt < 9"])
    return rng.choice(
        [
            f"{total} {op} {rng.choice([0, 2, 9, 9000])}",
            f"{rng.choice(['any', 'all'])}({element} for s in spans if s.name != 'act')",
            f"len([s for s in spans if {element}]) {op} 2",
            f"{rng.choice(['sum', 'min', 'max'])}(s.llm_token_count_total for s in spans) {op} 4000",
            "any(a.label == 'good' for a in span_annotations)",
            f"{grain}_annotations['quality'].score {op} 0.5",
        ]
    )


def random_filter(rng, grain, depth=0):
    if depth == 2 or rng.random() < 0.5:
        return span_test(rng) if grain == "span" else strict_test(rng, grain)
    left, right = (random_filter(rng, grain, depth + 1) for _ in range(2))
    return rng.choice([f"({left} and {right})", f"({left} or {right})", f"not ({left})"])
