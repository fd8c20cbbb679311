"""How attributes are stored: unflattening, exact values, other conventions and costs."""

import json
import random
import sqlite3

import pytest
from otlp import TRACE, load, protobuf, request, span, stored
from support import connect, one


def attributes_of(flat, encode=json.dumps):
    db = connect()
    load(db, encode(request(span(attributes=flat))))
    return stored(db)


@pytest.mark.parametrize(
    "flat, nested",
    [
        ({"a.b": 1, "a.c": 2}, {"a": {"b": 1, "c": 2}}),
        ({"a.10.x": 3, "a.0.x": 1, "a.2.x": 2}, {"a": [{"x": 1}, {"x": 2}, {"x": 3}]}),
        ({"a.0": 1, "a.1": 2}, {"a": {"0": 1, "1": 2}}),
        ({"0.x": 1}, {"0": {"x": 1}}),
        ({"a.0.0.x": 1}, {"a": [{"0": {"x": 1}}]}),
        ({"a": 1, "a.b": 2}, {"a": 1, "a.b": 2}),
        ({"a": 1, "a.b.c": 2}, {"a": 1, "a.b": {"c": 2}}),
        ({"a.b": 1, "a.b.c": 2}, {"a": {"b": 1, "b.c": 2}}),
        ({"a": {"b": 1}, "a.c": 2}, {"a": {"b": 1}, "a.c": 2}),
        ({"a.0.x": 1, "a.k": 2}, {"a": [{"x": 1}], "a.k": 2}),
        ({"a.0": 2, "a.0.x": 1}, {"a": {"0": 2, "0.x": 1}}),
        ({" a ..007. x": 1, "a.7.y": 2}, {"a": [{"x": 1, "y": 2}]}),
        ({"a.b": None, "c": [None]}, {"c": [None]}),
        ({"metadata": '{"a.b": null, "n": 1.50}'}, {"metadata": {"a.b": None, "n": 1.5}}),
        ({"x.metadata": "{bad", "metadata": "null"}, {"x": {"metadata": "{bad"}}),
        ({"tool.parameters": '{"n": NaN}'}, {"tool": {"parameters": {"n": None}}}),
        ({"input.value": 0, "output.value": [1]}, {"input": {"value": 0}, "output": {"value": [1]}}),
        (
            {"input.value": {"é": [1, "😀"]}},
            {"input": {"value": json.dumps({"é": [1, "😀"]}), "mime_type": "application/json"}},
        ),
    ],
)
@pytest.mark.parametrize("encode", [json.dumps, protobuf])
def test_unflattening_in_either_order(flat, nested, encode):
    assert attributes_of(flat, encode) == nested
    assert attributes_of(list(flat.items())[::-1], encode) == nested


def test_the_last_of_a_repeated_key_wins():
    assert attributes_of([("a", 1), ("b.c", 1), ("a", 2), ("b.c", None)]) == {"a": 2}


@pytest.mark.parametrize("seed", range(20))
def test_no_value_is_lost_in_any_order(seed):
    def leaves(value):
        inner = value.values() if isinstance(value, dict) else value
        return [value] if isinstance(value, int) else [leaf for item in inner for leaf in leaves(item)]

    r = random.Random(seed)
    parts = ["a", "b", "0", "1", *map(str, range(2, 2 + seed * 3))]
    flat = list({".".join(r.choices(parts, k=r.randint(1, 4))): i for i in range(200)}.items())
    nested = attributes_of(flat)
    assert sorted(leaves(nested)) == sorted(number for _, number in flat)
    r.shuffle(flat)
    assert attributes_of(flat, protobuf) == nested


@pytest.mark.parametrize("encode", [json.dumps, protobuf])
def test_values_are_exact_and_compact(encode):
    db = connect()
    flat = {"n": -(2**63), "r": 1.0, "s": 1e-7, "t": 'é/😀\0"\n', "b": b"\0\xff", "nan": float("nan")}
    load(db, encode(request(span(attributes=flat, name="a\0b"))))
    expected = '{"n":-9223372036854775808,"r":1.0,"s":1e-7,"t":"é/😀\\u0000\\"\\n","b":"AP8="}'
    assert db.execute("SELECT attributes, name FROM spans").fetchone() == (expected, "a\0b")


@pytest.mark.parametrize("encode", [json.dumps, protobuf])
def test_what_phoenix_drops_is_kept(encode):
    db = connect()
    link = {"traceId": TRACE, "spanId": "00000000000000ff"}
    one_span = span(kind=3, traceState="a=b", links=[link])
    load(
        db, encode(request(one_span, resource={"service.name": "shop"}, scope={"name": "s", "version": "2"}))
    )
    assert stored(db)["otel"] == {
        "span_kind": "CLIENT",
        "trace_state": "a=b",
        "resource": {"service": {"name": "shop"}},
        "scope": {"name": "s", "version": "2"},
        "links": [{"trace_id": TRACE, "span_id": "00000000000000ff"}],
    }
    wanted = "otel.resource.service.name == 'shop' and attributes['otel']['links'][0]['span_id'] != ''"
    assert one(db, "SELECT count(*) FROM span_filter(?)", wanted) == 1


@pytest.mark.parametrize("encode", [json.dumps, protobuf])
def test_deep_values_are_refused_and_deep_keys_kept(encode):
    deep = 1
    for _ in range(70):
        deep = [deep]
    with pytest.raises(sqlite3.DataError, match="nests more than 64"):
        attributes_of({"a": deep}, encode)
    assert json.dumps(attributes_of({"a." * 5000 + "z": 1}, encode)).count("a") == 5000
    assert isinstance(attributes_of({"metadata": "[" * 990 + "]" * 990}, encode)["metadata"], str)


LLM = {"openinference.span.kind": "LLM"}
COLUMNS = "SELECT span_kind, llm_token_count_prompt, llm_token_count_completion FROM spans"


@pytest.mark.parametrize(
    "flat, columns",
    [
        ({"openinference.span.kind": "llm", "llm.token_count.prompt": "12"}, ("LLM", 12, 0)),
        (LLM | {"llm.token_count.prompt": 3.9, "llm.token_count.completion": True}, ("LLM", 3, 1)),
        (LLM | {"llm.token_count.prompt": "1.5"}, ("LLM", 0, 0)),
        (LLM | {"llm": {"token_count": {"prompt": 7}}}, ("LLM", 7, 0)),
        ({"openinference.span.kind": "AGENT", "llm.token_count.prompt": 9}, ("AGENT", None, None)),
        ({"openinference.span.kind": "other"}, ("UNKNOWN", None, None)),
        ({"openinference": 1} | LLM, ("UNKNOWN", None, None)),
        ({"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 5}, ("LLM", 5, 0)),
        ({"gen_ai.operation.name": "embeddings", "gen_ai.request.model": "m"}, ("EMBEDDING", None, None)),
        ({"gen_ai.operation.name": "invoke_agent", "gen_ai.request.model": "m"}, ("AGENT", None, None)),
        ({"gen_ai.tool.name": "t", "gen_ai.request.model": "m"}, ("TOOL", None, None)),
        (
            {"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 5, "llm.token_count.prompt": 6},
            ("LLM", 6, 0),
        ),
        ({"gen_ai.prompt.0.content": "hi", "gen_ai.usage.prompt_tokens": 2}, ("LLM", 2, 0)),
        ({"gen_ai.request.model": "m", "llm.request.type": "embedding"}, ("EMBEDDING", None, None)),
        ({"ai.operationId": "ai.streamText.doStream", "ai.usage.outputTokens": 4}, ("LLM", 0, 4)),
        ({"ai.operationId": "ai.generateText", "ai.usage.promptTokens": 4}, ("AGENT", None, None)),
        ({"ai.operationId": "ai.toolCall"}, ("TOOL", None, None)),
    ],
)
def test_kind_and_tokens(flat, columns):
    db = connect()
    load(db, request(span(attributes=flat)))
    assert db.execute(COLUMNS).fetchone() == columns


def test_gen_ai_chat():
    call = {"type": "tool_call", "id": "c1", "name": "weather", "arguments": {"city": "Oslo"}}
    found = attributes_of(
        {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "azure.ai.openai",
            "gen_ai.conversation.id": "s1",
            "gen_ai.request.model": "m",
            "gen_ai.request.temperature": 0.5,
            "gen_ai.usage.input_tokens": 10,
            "gen_ai.usage.output_tokens": 2,
            "gen_ai.usage.cache_read.input_tokens": 4,
            "gen_ai.system_instructions": json.dumps([{"type": "text", "content": "Be brief."}]),
            "gen_ai.input.messages": json.dumps(
                [{"role": "user", "parts": [{"type": "text", "content": "é?"}]}]
            ),
            "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": [call]}]),
            "gen_ai.tool.definitions": json.dumps([{"name": "weather"}]),
            "gen_ai.response.id": "r1",
            "gen_ai.response.finish_reasons": ["stop"],
        }
    )
    tool_call = {"id": "c1", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    assert found["llm"] == {
        "provider": "azure",
        "system": "openai",
        "model_name": "m",
        "invocation_parameters": '{"temperature": 0.5}',
        "token_count": {"prompt": 10, "completion": 2, "total": 12, "prompt_details": {"cache_read": 4}},
        "input_messages": [
            {"message": {"role": "system", "content": "Be brief."}},
            {"message": {"role": "user", "content": "é?"}},
        ],
        "output_messages": [{"message": {"role": "assistant", "tool_calls": [{"tool_call": tool_call}]}}],
        "tools": [{"tool": {"json_schema": '{"name": "weather"}'}}],
        "finish_reason": "stop",
    }
    assert (found["session"]["id"], found["output"]["value"]) == ("s1", '{"id": "r1"}')
    assert found["gen_ai"]["request"] == {"model": "m", "temperature": 0.5}


def test_gen_ai_tools_retrieval_and_numbered_messages():
    tool = attributes_of(
        {"gen_ai.tool.name": "t", "gen_ai.tool.call.arguments": '{"a":1}', "gen_ai.tool.call.result": "ok"}
    )
    assert (tool["tool"], tool["output"]["value"]) == ({"name": "t", "parameters": {"a": 1}}, "ok")
    found = attributes_of(
        {"gen_ai.retrieval.query.text": "q", "gen_ai.retrieval.documents": '[{"id":"d","score":0.5}]'}
    )
    assert (found["input"]["value"], found["retrieval"]["documents"]) == (
        "q",
        [{"document": {"id": "d", "score": 0.5}}],
    )
    old = attributes_of({"gen_ai.prompt.0.role": "user", "gen_ai.completion.0.tool_calls.0.name": "f"})["llm"]
    assert old["input_messages"] == [{"message": {"role": "user"}}]
    assert old["output_messages"] == [
        {"message": {"tool_calls": [{"tool_call": {"function": {"name": "f"}}}]}}
    ]


def test_vercel():
    found = attributes_of(
        {
            "ai.operationId": "ai.generateText.doGenerate",
            "ai.model.id": "m",
            "ai.model.provider": "openai.chat",
            "ai.prompt.messages": '[{"role":"user","content":[{"type":"text","text":"hi"}]}]',
            "ai.response.text": "hello",
            "ai.telemetry.metadata.sessionId": "s1",
        }
    )
    assert (found["llm"]["model_name"], found["llm"]["provider"]) == ("m", "openai")
    assert found["llm"]["input_messages"] == [{"message": {"role": "user", "content": "hi"}}]
    assert found["llm"]["output_messages"] == [{"message": {"role": "assistant", "content": "hello"}}]
    assert (found["session"]["id"], found["metadata"], found["output"]["value"]) == (
        "s1",
        {"sessionId": "s1"},
        "hello",
    )


CALL = LLM | {"llm.model_name": "m-1", "llm.token_count.prompt": 1000, "llm.token_count.completion": 100}
PRICES = {
    "m-1": {"input": 1000, "output": 20000, "cache_read": 500},
    "m*": {"input": 1},
    "m-2*": {"input": 2000, "output": 0},
}


@pytest.mark.parametrize(
    "extra, prices, costs",
    [
        ({}, {}, (None, None, None)),
        ({"llm.cost.total": 0.5}, {}, (None, None, 0.5)),
        ({"llm.cost.prompt": 0.25}, {}, (0.25, None, None)),
        ({"llm.cost.prompt": 0.25}, PRICES, (0.25, 2, 2.25)),
        ({}, PRICES, (1, 2, 3)),
        ({"llm.token_count.prompt_details.cache_read": 400}, PRICES, (0.8, 2, 2.8)),
        ({"llm.token_count.completion_details.reasoning": 40}, PRICES, (1, 2, 3)),
        ({"llm.model_name": "m-2-2026"}, PRICES, (2, 0, 2)),
        ({"llm.model_name": "m-3"}, PRICES, (0.001, None, None)),
    ],
)
def test_costs(extra, prices, costs):
    db = connect()
    load(db, request(span(attributes=CALL | extra)), prices=prices)
    assert db.execute(
        "SELECT prompt_cost, completion_cost, total_cost FROM span_costs"
    ).fetchone() == pytest.approx(costs)
    assert (
        one(db, "SELECT total_tokens FROM span_costs")
        == one(db, "SELECT sum(tokens) FROM span_cost_details")
        == 1100
    )
    assert (
        one(db, "SELECT name FROM generative_models m JOIN span_costs ON model_id = m.id")
        == (CALL | extra)["llm.model_name"]
    )


@pytest.mark.parametrize("prices", [[], {"m": 1}, {"m": {"prompt": 1}}, {"m": {"input": -1}}])
def test_bad_prices_are_refused(prices):
    with pytest.raises(sqlite3.OperationalError, match="million tokens"):
        load(connect(), request(), prices=prices)
