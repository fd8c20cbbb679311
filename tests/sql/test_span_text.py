"""span_text()."""

import json
import random
import sqlite3

import pytest
from forests import database, set_cost, span
from support import column, one


def body(attributes=None, events=()):
    """All after the heading."""
    db = database(span("a", attributes=attributes or {}, events=events))
    return one(db, "SELECT span_text('a')").partition("\n\n")[2]


def test_a_chat_call():
    call = {"id": "c1", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    picture = {"type": "image", "image": {"image": {"url": "https://example.com/sky.png"}}}
    parts = [{"message_content": {"type": "text", "text": "Is it wet?"}}, {"message_content": picture}]
    asked = [
        {"role": "system", "content": 'Be brief.\nSay "é".'},
        {"role": "user", "contents": parts},
        {"role": "assistant", "tool_calls": [{"tool_call": call}]},
        {"role": "tool", "name": "weather", "tool_call_id": "c1", "content": "rain"},
    ]
    llm = {
        "model_name": "m-1",
        "input_messages": [{"message": message} for message in asked],
        "output_messages": [{"message": {"role": "assistant", "content": "Yes."}}],
    }
    attributes = {"llm": llm, "input": {"value": json.dumps(asked)}, "output": {"value": "Yes."}}
    db = database(span("a", "p", 0, 1250, name="chat", kind="LLM", attributes=attributes, tokens=(1200, 5)))
    set_cost(db, "a", 0.0123)
    db.execute("""INSERT INTO span_annotations (span_rowid, name, label, score, explanation, metadata,
        annotator_kind, source) VALUES (1, 'quality', 'good', 0.9, 'Short and right.', '{}', 'LLM', 'API')""")
    expected = """\
chat (LLM)
span: a, below p
trace: trace1
start: 2026-03-12 10:00:00.000000 UTC, for 1.25 s
status: OK
model: m-1
tokens: 1,200 prompt, 5 completion
cost: $0.0123

== Input ==
[system]
Be brief.
Say "é".

[user]
Is it wet?
image: https://example.com/sky.png

[assistant]
tool call: weather (c1)
{"city": "Oslo"}

[tool] weather (c1)
rain

== Output ==
[assistant]
Yes.

== Annotations ==
quality: good, score 0.9, by LLM
  Short and right.
"""
    assert one(db, "SELECT span_text('a')") == one(db, "SELECT span_text(1)") == expected


@pytest.mark.parametrize(
    "value, expected",
    [
        ("plain\r\ntext", "plain\ntext\n"),
        ('{"q": 1}', '{"q": 1}\n'),
        ('{"q": ', '{"q": \n'),
        (json.dumps("quoted\ntwice"), "quoted\ntwice\n"),
        (json.dumps({"code": "if x:\n  y()", "n": 1.0}), "code: if x:\n    y()\nn: 1.0\n"),
        (json.dumps([{"a": "é", "b": [], "c": ""}, "z"]), "- a: é\n  b: []\n  c: \n- z\n"),
        (json.dumps({"inner": json.dumps({"say": '"hi"'})}), 'inner:\n  say: "hi"\n'),
        ("\x1b[31mred\x00", "\\x1b[31mred\\x00\n"),
        (12, "12\n"),
    ],
)
def test_values_are_unescaped(value, expected):
    assert body({"output": {"value": value}}) == "== Output ==\n" + expected


@pytest.mark.parametrize(
    "attributes, expected",
    [
        ({}, ""),
        ({"output": "raw", "output.value": "flat"}, "== Output ==\nflat\n"),
        ({"gen_ai": {"prompt": [{"role": "user", "content": "hi"}]}}, "== Input ==\n[user]\nhi\n"),
        (
            {"llm": {"input_messages": [{"message": {"role": "user"}}]}, "input": {"value": "hi"}},
            "== Input ==\nhi\n",
        ),
        (
            {"llm": {"input_messages": [{"message": {"content": "hi"}}]}, "input": {"value": "other"}},
            "== Input ==\n[message]\nhi\n\n[value]\nother\n",
        ),
        (
            {"retrieval": {"documents": [{"document": {"id": "d", "score": 0.5, "content": "Fact."}}]}},
            "== Documents ==\n[0] d score 0.5\nFact.\n",
        ),
        ({"http": {"status": 200}}, '== Attributes ==\n{"http": {"status": 200}}\n'),
    ],
)
def test_shapes(attributes, expected):
    assert body(attributes) == expected


def test_events():
    thrown = {"exception.type": "KeyError", "exception.message": "'id'", "exception.stacktrace": "at a\nat b"}
    events = [{"name": "retry", "attributes": {"n": 2}}, {"name": "exception", "attributes": thrown}]
    exception = "== Exception ==\nKeyError: 'id'\nat a\nat b\n"
    assert body(events=events) == '== Event: retry ==\n{"n": 2}\n\n' + exception
    assert body(thrown).endswith(exception)


def test_deep_nesting_ends():
    assert "bottom" in body({"input": {"value": "[" * 900 + '"bottom"' + "]" * 900}})


def test_damaged_json_is_survived():
    message = {"role": "user", "content": [{"type": "text", "text": '{"a": ["b\\n", {"c": 1}]}'}]}
    whole = json.dumps(
        {"llm": {"input_messages": [message], "token_count": {"total": "1"}}, "input.value": "x"}
    )
    db, chance = database(span("a", error="")), random.Random(1)
    db.executescript("DROP INDEX spans_by_session; DROP INDEX spans_by_user")
    for _ in range(1500):
        at = chance.randrange(len(whole))
        damaged = (
            whole[:at] + chance.choice(['"', "\\", "{", "[", "]", ","]) + whole[at + chance.randrange(60) :]
        )
        db.execute("UPDATE spans SET attributes = ?1, events = ?1", [damaged])
        assert one(db, "SELECT span_text(1) || cumulative_tokens(1) || trace_waterfall(1)").startswith(
            "a (CHAIN)"
        )


def test_every_span_of_the_fixture(shared_db):
    assert all(column(shared_db, "SELECT instr(span_text(id), span_id) FROM spans"))


def test_arguments():
    db = database(span("a"))
    assert db.execute("SELECT span_text(NULL), span_text('unknown')").fetchone() == (None, None)
    with pytest.raises(sqlite3.OperationalError, match="id of a trace"):
        one(db, "SELECT span_text('trace1')")
