"""trace_waterfall(). Run this file as a script to draw docs/waterfall.svg again."""

import re
import sqlite3
import unicodedata
from xml.etree import ElementTree

import pytest
from forests import database, numbered, random_forests, set_cost, span
from support import ROOT, column, one

SVG = "{http://www.w3.org/2000/svg}"
PICTURE = ROOT / "docs" / "waterfall.svg"


def support_agent():
    """An invented run, small enough to read."""
    steps = [
        (None, "support agent", "AGENT", 0, 8420, {}),
        (0, "check input", "GUARDRAIL", 10, 190, {}),
        (0, "plan", "CHAIN", 200, 5810, {}),
        (2, "choose tools", "LLM", 210, 1490, {"tokens": (812, 96)}),
        (2, "search help center", "RETRIEVER", 1500, 2630, {}),
        (4, "embed query", "EMBEDDING", 1510, 1720, {}),
        (4, "rerank", "RERANKER", 2050, 2620, {}),
        (2, "lookup_order", "TOOL", 1500, 4500, {"error": "TimeoutError: no reply in 3 s"}),
        (2, "decide to retry", "LLM", 4510, 5290, {"tokens": (1630, 41)}),
        (2, "lookup_order", "TOOL", 5300, 5800, {}),
        (0, "write answer", "LLM", 5820, 8410, {"tokens": (2480, 251)}),
    ]
    ids = [f"{(i + 1) * 0x9E3779B97F4A7C15 % 2**64:016x}" for i in range(len(steps))]
    db = database(*[
        span(ids[i], None if parent is None else ids[parent], start, end, name=name, kind=kind, **more)
        for i, (parent, name, kind, start, end, more) in enumerate(steps)
    ])  # fmt: skip
    db.execute("UPDATE traces SET trace_id = '4bf92f3577b34da6a3ce929d0e0e4736'")
    for i, cost in [(3, 0.0039), (8, 0.0055), (10, 0.0112)]:
        set_cost(db, ids[i], cost)
    return db


def draw(db, form="text"):
    return one(db, "SELECT trace_waterfall(trace_id, ?) FROM traces", form)


def width(line):
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in line)


def spans_accounted_for(picture):
    lines = picture.splitlines()[4:-2]
    folded = sum(int(count.replace(",", "")) for count in re.findall(r"… ([\d,]+) more", picture))
    return folded + sum(bool(re.search(" (CHAIN|LLM) ", line)) for line in lines)


def test_the_docs_show_what_is_drawn():
    db = support_agent()
    assert PICTURE.read_text() == draw(db, "svg")
    assert draw(db) in (ROOT / "docs" / "trees.md").read_text()


def test_a_span_draws_its_own_subtree():
    picture = one(support_agent(), "SELECT trace_waterfall(5)")
    assert picture.splitlines()[1] == "3 spans, 1.13 s"
    assert "*  search help center" in picture and "plan" not in picture


@pytest.mark.parametrize(
    "name",
    [
        '</text><script>alert("x")</script>&amp;',
        "]]><!--",
        "\x1b[2J\x07\r\n\x00\x7f\x9b",
        "\u202e\u2028\ufffe",
        "翻訳" * 50,
        "e\u0301" * 50,
        "%s%n",
        "",
    ],
)
def test_names_stay_text(name):
    db = database(span(name + "1", name + "0", name=name, kind=name, error=name))
    db.execute("UPDATE traces SET trace_id = ?", [name])
    db.execute("UPDATE spans SET name = name || CAST(x'ff' AS TEXT)")
    lines = draw(db).split("\n")
    assert len(lines) == 9 and max(map(width, lines)) <= 80
    assert not [c for c in "".join(lines) if unicodedata.category(c) in ("Cc", "Cf", "Zl")]
    image = ElementTree.fromstring(draw(db, "svg"))
    assert {part.tag for part in image.iter()} == {SVG + tag for tag in "svg g rect path text title".split()}
    assert not name.isprintable() or image.find(f"{SVG}g/{SVG}title").text.startswith(name)


def test_a_dotted_name_keeps_its_end():
    assert "…mpletions.AsyncCompletions.run " in draw(
        database(span("openai.chat.completions.AsyncCompletions.run"))
    )


def test_an_error_without_a_message_shows_its_exception():
    event = {"name": "exception", "attributes": {"exception.type": "KeyError", "exception.message": "'id'"}}
    assert "ERROR in a: KeyError: 'id'" in draw(database(span("a", error="", events=[event])))


def test_orphans_and_cycles_are_named():
    picture = draw(database(span("C", "B"), span("X", "Y"), span("Y", "X")))
    assert "orphan of B" in picture and "in a cycle with its parent Y" in picture


def test_a_large_trace_keeps_its_errors_and_slow_steps():
    steps = [span(f"s{i}", "root", i, i + 1, name="search", tokens=(1, 0)) for i in range(2000)]
    notable = span("slow", "root", 2000, 9000), span("brief", "s1500", 1500, 1500, error="denied")
    picture = draw(database(span("root", None, 0, 9000), *steps, *notable))
    assert "ERROR in brief: denied" in picture and "├ slow" in picture
    assert re.search(r"… 1,981 more × search +1,981 ", picture)
    assert len(picture.splitlines()) < 40


@pytest.mark.parametrize(
    "parent", ["i - 1", "iif(i, 0, NULL)", "NULL", "(i - 1) / 3 - (i = 0)", "(i + 1) % 500"]
)
def test_folding_loses_no_span(parent):
    picture = draw(numbered(500, parent))
    assert spans_accounted_for(picture) == 500
    assert max(map(width, picture.splitlines())) <= 80


@pytest.mark.parametrize("seed", range(20))
def test_random_forests(seed):
    db = random_forests(seed)
    for root in column(db, "SELECT trace_id FROM traces UNION ALL SELECT span_id FROM spans WHERE id < 9"):
        picture = one(db, "SELECT trace_waterfall(?)", root)
        assert spans_accounted_for(picture) == one(db, "SELECT count(*) FROM spans_tree(?)", root)
        assert max(map(width, picture.splitlines())) <= 80
        assert ElementTree.fromstring(one(db, "SELECT trace_waterfall(?, 'svg')", root)).tag == SVG + "svg"


@pytest.mark.parametrize("end", ["2026-03-12 10:00:00", "0001-01-01", "9999-12-31", "never"])
def test_odd_times(end):
    db = database(span("a", tokens=(2**62, 0)))
    db.execute("UPDATE spans SET end_time = ?", [end])
    assert spans_accounted_for(draw(db)) == 1 and max(map(width, draw(db).splitlines())) <= 80
    assert not re.search("nan|inf", draw(db, "svg"), re.IGNORECASE)


def test_arguments():
    db = database()
    db.execute("INSERT INTO traces VALUES (1, 1, 'empty', 0, 0, NULL)")
    assert draw(db) == "trace empty\n0 spans\n"
    assert one(db, "SELECT trace_waterfall('unknown')") is None
    with pytest.raises(sqlite3.OperationalError, match="cannot be 'png'.*\n.*text svg"):
        draw(db, "png")


if __name__ == "__main__":
    PICTURE.write_text(draw(support_agent(), "svg"))
    print(draw(support_agent()))
