"""The queries of docs/recipes.md give the right answers, directly and inside safe_sql."""

import re

import pytest
from forests import database, set_cost, span
from support import ROOT, one, safe_rows

DAY = 86_400_000


def first_queries(page):
    """The first SQL block under each heading."""
    sections = (ROOT / "docs" / page).read_text().split("\n## ")[1:]
    blocks = {part.split("\n")[0]: re.search("```sql\n(.*?)```", part, re.DOTALL) for part in sections}
    return {heading: block[1] for heading, block in blocks.items() if block}


RECIPES = first_queries("recipes.md")
ANSWERS = {
    "Tool errors below a step": [["trace1", "deep", "fetch"]],
    "Why a run was slow": [["fetch", "TOOL", 1, 600], ["think", "LLM", 1, 300], ["plan", "CHAIN", 2, 90],
                           ["agent", "AGENT", 1, 10]],
    "Which tool fails": [["fetch", "Timeout", 2, "too slow"]],
    "Loops": [["trace2", "second", "retry", 5, 50]],
    "Cost per user": [["bo", 1, 50, 2.5], ["al", 1, 100, 1.0]],
    "Today against yesterday": [["2026-03-12", 1, 1, 1000, 100], ["2026-03-13", 1, 0, 100, 50]],
    "Retrieval quality": [["search", 1, 1, 0.25, 0.5]],
}  # fmt: skip


@pytest.fixture(scope="module")
def runs():
    thrown = {"exception.type": "Timeout", "exception.message": "too slow"}
    failed = {
        "name": "fetch",
        "kind": "TOOL",
        "error": "",
        "events": [{"name": "exception", "attributes": thrown}],
    }
    repeated = {"user": {"id": "al"}, "llm": {"token_count": {"prompt": 100}}}
    db = database(
        span("search", "first", 700, 750, kind="RETRIEVER"),
        span("first", None, 0, 1000, name="agent", kind="AGENT", attributes=repeated),
        span("outer", "first", 0, 690, name="plan"),
        span("inner", "outer", 0, 650, name="plan"),
        span("deep", "inner", 0, 600, **failed),
        span("beside", "first", 0, 20, **failed),
        span("think", "first", 700, 1000, kind="LLM", tokens=(90, 10)),
        span("second", None, DAY, DAY + 100, trace=2, attributes={"user": {"id": "bo"}}),
        *[span(f"r{i}", "second", DAY, DAY + 9, trace=2, name="retry", tokens=(9, 1)) for i in range(5)],
    )
    for span_id, cost in [("think", 1.0), *[(f"r{i}", 0.5) for i in range(5)]]:
        set_cost(db, span_id, cost)
    db.executescript("""
        UPDATE traces SET (start_time, end_time) =
          (SELECT min(start_time), max(end_time) FROM spans WHERE trace_rowid = traces.id);
        INSERT INTO document_annotations
            (span_rowid, document_position, name, score, metadata, annotator_kind, source)
          SELECT 1, key, 'relevance', value, '{}', 'LLM', 'API' FROM json_each('[0, 1, 0.2, 0]')""")
    return db


def test_every_recipe_has_an_answer():
    assert list(RECIPES) == list(ANSWERS)


@pytest.mark.parametrize("title", RECIPES)
def test_recipe(runs, title):
    sql = RECIPES[title].replace("'now'", "'2026-03-13 15:00'")
    assert [list(row) for row in runs.execute(sql)] == ANSWERS[title]
    assert safe_rows(runs, sql) == ANSWERS[title]


def test_the_query_for_wrong_totals_finds_what_repair_mends(db):
    sql = first_queries("trees.md")["Wrong stored totals"]
    assert db.execute(sql).fetchall() == []
    db.execute("DELETE FROM spans WHERE id % 9 = 0")
    wrong = safe_rows(db, sql)
    assert len(wrong) == len(db.execute(sql).fetchall()) == one(db, "SELECT spans_repair()") > 0
    assert db.execute(sql).fetchall() == []
