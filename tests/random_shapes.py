"""Seeded random statements that nest: subqueries, common tables, correlation and colliding names.

Where random_queries varies the expressions, this varies the structure around them. Every expression is
an integer or text, and every order is total, so two right answers are the same list.
"""

TABLES = {
    "spans": ["id", "trace_rowid", "span_id", "name", "span_kind", "llm_token_count_prompt"],
    "traces": ["id", "trace_id", "project_rowid", "project_session_rowid"],
    "span_annotations": ["id", "span_rowid", "name", "label"],
    "span_filter('latency_ms > 2500')": ["id", "name", "trace_id", "status_code"],
}
JOINS = [
    ("spans", "trace_rowid", "traces", "id"),
    ("traces", "id", "spans", "trace_rowid"),
    ("span_annotations", "span_rowid", "spans", "id"),
    ("spans", "id", "span_annotations", "span_rowid"),
]
ALIASES = ["id", "name", "trace_id", "start_time", "label", "k", "n"]
CONSTANTS = ["1", "2", "0", "TRUE", "NULL", "'act'", "'LLM'", "'7'"]


class Shapes:
    def __init__(self, rng):
        self.rng, self.count, self.common, self.integers = rng, 0, {}, set()

    def offer(self, label, table, names):
        columns = [f"{label}.{name}" for name in names]
        self.integers.update(c for c in columns if table in TABLES and c.endswith((".id", "rowid")))
        return columns

    def key(self, column):
        """Compared with an integer column in HAVING, a group's text is turned into a number for good."""
        return column if column in self.integers else f"({column} + 0)"

    def label(self):
        self.count += 1
        return f"q{self.count}"

    def value(self, columns, depth):
        rng, column = self.rng, self.rng.choice(columns)
        if rng.random() < 0.55:
            return column
        if depth < 2 and rng.random() < 0.3:
            return self.subquery(columns, depth + 1)
        forms = [
            rng.choice(CONSTANTS),
            f"length({column}) % 3",
            f"coalesce({column}, {rng.choice(CONSTANTS)})",
            f"CAST({column} AS TEXT)",
            f"({column} IS NULL)",
            f"({column} {rng.choice(['=', '<', 'IS'])} {rng.choice([*CONSTANTS, column])})",
        ]
        return rng.choice(forms)

    def aggregate(self, columns):
        column = self.rng.choice(columns)
        forms = ["count(*)", f"count({column})", f"count(DISTINCT {column})", f"sum(length({column}))"]
        return self.rng.choice([*forms, f"min({column})", f"max({column})"])

    def subquery(self, outer, depth):
        """Each is cheap for a row: it finds its rows by a key, or reads a small table, or runs once."""
        rng, own, mine = self.rng, self.label(), self.rng.choice(outer)
        table, key = rng.choice([("spans", "trace_rowid"), ("spans", "id"), ("traces", "id")])
        columns = self.offer(own, table, TABLES[table])
        rows, tied = (
            f"FROM {table} {own} WHERE {self.condition(columns, 2)}",
            f"{own}.{key} = {self.key(mine)}",
        )
        common, negation = rng.choice([*self.common, "traces"]), rng.choice(["", "NOT "])
        forms = [
            f"(SELECT {self.aggregate(columns)} {rows} AND {tied})",
            f"(SELECT {self.aggregate(columns)} || {mine} {rows} AND {tied})",
            f"(SELECT {self.aggregate(columns)} {rows})",
            f"(SELECT count(*) FROM traces {own} WHERE {own}.project_rowid < length({mine}))",
            f"EXISTS (SELECT 1 {rows} AND {tied})",
            f"({self.key(mine)} {negation}IN (SELECT {self.value(columns, depth + 1)} {rows}))",
            f"({self.key(mine)} IN (SELECT {rng.choice(self.common.get(common, ['id']))} FROM {common}))",
        ]
        return rng.choice(forms)

    def condition(self, columns, depth):
        value, rng = self.value(columns, depth), self.rng
        return rng.choice(
            [f"length({value}) <> 2", f"{value} IS NOT NULL", f"{value} > 1", f"{value} <> 'act'"]
        )

    def sources(self, depth):
        """A FROM clause, and the columns that it offers."""
        rng, left, right = self.rng, self.label(), self.label()
        if rng.random() < 0.3:
            first, key, second, other = rng.choice(JOINS)
            on = f"{left}.{key} = {right}.{other}" + rng.choice(["", f" AND {right}.id % 3 > 0"])
            columns = self.offer(left, first, TABLES[first]) + self.offer(right, second, TABLES[second])
            return f"{first} {left} {rng.choice(['', 'LEFT '])}JOIN {second} {right} ON {on}", columns
        table, names = rng.choice([*TABLES.items(), *list(self.common.items()) * 3])
        if depth < 2 and rng.random() < 0.4:
            sql, names = self.select(depth + 1)
            table = f"({sql})"
        columns = self.offer(left, table, names)
        if rng.random() < 0.2:
            joined = f"{table} {left} JOIN traces {right} ON {right}.id = {self.key(rng.choice(columns))}"
            return joined, columns + [f"{right}.trace_id", f"{right}.project_rowid"]
        return f"{table} {left}", columns

    def select(self, depth, width=None):
        """A SELECT, and the names of its results."""
        rng = self.rng
        names = rng.sample(ALIASES, width or rng.randrange(1, 4))
        tables, columns = self.sources(depth)
        tail = f" WHERE {self.condition(columns, depth)}" * (rng.random() < 0.7)
        kind = rng.choice(["rows", "rows", "DISTINCT", "groups", "total"] + ["groups"] * 2 * (not depth))
        values = [self.value(columns, depth) for _ in names]
        if kind == "groups":
            keys = rng.sample(columns, min(len(columns), rng.randrange(1, 3)))
            values = [rng.choice([self.value(keys, depth), self.aggregate(columns)]) for _ in names]
            tail += f" GROUP BY {', '.join(keys)}"
            tail += rng.choice(["", " HAVING count(*) > 1", f" HAVING {self.condition(keys, depth)}"])
        if kind == "total":
            values = [self.aggregate(columns) for _ in names]
        results = ", ".join(f"{value} AS {name}" for value, name in zip(values, names))
        return f"SELECT {'DISTINCT ' * (kind == 'DISTINCT')}{results} FROM {tables}{tail}", names


def random_shape(rng):
    shapes, definitions = Shapes(rng), []
    for _ in range(rng.randrange(3)):
        sql, names = shapes.select(1)
        name = shapes.label()
        shapes.common[name] = names
        definitions.append(f"{name} AS {rng.choice(['', 'MATERIALIZED '])}({sql})")
    sql, names = shapes.select(0)
    order = [f"{i + 1}{rng.choice(['', ' DESC'])}" for i in range(len(names))]
    if rng.random() < 0.15:
        sql += f" {rng.choice(['UNION', 'UNION ALL', 'EXCEPT'])} {shapes.select(0, len(names))[0]}"
    elif rng.random() < 0.3:
        order.insert(0, rng.choice(names))
    sql += f" ORDER BY {', '.join(order)}{rng.choice(['', ' LIMIT 5', ' LIMIT 3 OFFSET 2'])}"
    return f"WITH {', '.join(definitions)} {sql}" if definitions else sql
