"""Each format, in the spellings that tools write, gives the same rows; bad files name their fault."""

import base64
import json
import random
import re
import sqlite3
import struct

import pytest
from otlp import START, TRACE, lines, load, pairs, protobuf, request, rows, span, stored, varint
from support import connect, one

FLAT = {
    "openinference.span.kind": "LLM",
    "llm.token_count.prompt": 7,
    "llm.input_messages.0.message.role": "user",
    "tool.name": "é",
    "tool.extra": 0.5,
}
EVENT = {"name": "exception", "timeUnixNano": str(START + 5000), "attributes": pairs({"exception.type": "E"})}
CHILD = span(2, 1, FLAT, events=[EVENT], status={"code": 2, "message": "boom"})
REQUESTS = [request(CHILD), request(span(1))]
CLEAN = lines(*REQUESTS)
MESSAGES = [protobuf(document) for document in REQUESTS]


def python_span(number, **fields):
    times = {
        "start_time": f"2026-03-01T00:00:00.00000{number}Z",
        "end_time": f"2026-03-01T01:00:01.00000{number}+01:00",
    }
    return {"name": f"span {number}"} | times | fields


def context(number, prefix=""):
    return {"trace_id": prefix + TRACE, "span_id": f"{prefix}{number:016x}"}


EVENTS = [
    {"name": "exception", "timestamp": "2026-03-01T00:00:00.000005", "attributes": {"exception.type": "E"}}
]
FAILURE = {"parent_id": f"{1:016x}", "status_code": "ERROR", "status_message": "boom", "events": EVENTS}
REST = [
    python_span(2, context=context(2), span_kind="LLM", attributes=dict(list(FLAT.items())[1:]), **FAILURE),
    python_span(1, context=context(1), span_kind="UNKNOWN", parent_id=None, status_code="UNSET"),
]
CONSOLE = [
    python_span(2, context=context(2, "0x"), parent_id=f"0x{1:016x}", attributes=FLAT, events=EVENTS)
    | {"status": {"status_code": "ERROR", "description": "boom"}},
    python_span(1, context=context(1, "0x") | {"trace_state": "[]"}, status={"status_code": "UNSET"}),
]
FRAME_ATTRIBUTES = {
    "attributes.openinference.span.kind": "LLM",
    "attributes.llm.token_count.prompt": 7.0,
    "attributes.llm.input_messages": [{"message.role": "user"}],
    "attributes.tool.name": "é",
    "attributes.tool": {"extra": 0.5},
}
FRAME = [
    python_span(number) | {f"context.{key}": value for key, value in context(number).items()} | extra
    for number, extra in [(2, FAILURE | FRAME_ATTRIBUTES), (1, dict.fromkeys(FRAME_ATTRIBUTES, float("nan")))]
]


def tags(values):
    types = {str: "string", int: "int64", float: "float64", bool: "bool"}
    return [{"key": key, "type": types[type(value)], "value": value} for key, value in values.items()]


def jaeger_span(number, **fields):
    times = {"startTime": START // 1000 + number, "duration": 10**6}
    return {"traceID": TRACE[1:], "spanID": str(number), "operationName": f"span {number}"} | times | fields


JAEGER = [
    jaeger_span(
        2,
        references=[{"refType": "CHILD_OF", "traceID": TRACE, "spanID": "1"}],
        tags=tags(FLAT | {"error": True, "otel.status_description": "boom"}),
        logs=[
            {"timestamp": START // 1000 + 5, "fields": tags({"event": "exception", "exception.type": "E"})}
        ],
    ),
    jaeger_span(1),
]


def as_base64(found):
    return '"' + base64.b64encode(bytes.fromhex(found[1])).decode() + '"'


def snake_case(text):
    return re.sub(r'"\w+":', lambda key: re.sub("[A-Z]", lambda c: "_" + c[0].lower(), key[0]), text)


SPELLINGS = {
    "byte-order mark": "\ufeff" + CLEAN,
    "files joined with their marks": "".join("\ufeff" + lines(document) for document in REQUESTS),
    "CRLF and blank lines": "\r\n" + CLEAN.replace("\n", "\r\n \r\n"),
    "pretty": "\n".join(json.dumps(document, indent=2, ensure_ascii=False) for document in REQUESTS),
    "concatenated": CLEAN.replace("\n", ""),
    "sorted keys": "".join(json.dumps(document, sort_keys=True) for document in REQUESTS),
    "list": json.dumps(REQUESTS),
    "wrapped": lines({"result": REQUESTS[0]}, {"time": 1, "data": [REQUESTS[1]]}),
    "tempo": CLEAN.replace("resourceSpans", "batches").replace("scopeSpans", "instrumentationLibrarySpans"),
    "no scope": CLEAN.replace('"scope": {}, ', ""),
    "snake case": snake_case(CLEAN),
    "bare spans": snake_case(json.dumps({"data": [CHILD, span(1)]})),
    "base64 ids": re.sub(r'"([0-9a-f]{16}|[0-9a-f]{32})"', as_base64, CLEAN),
    "upper-case ids": CLEAN.replace(TRACE, TRACE.upper()),
    "zero parent": CLEAN.replace('"parentSpanId": ""', '"parentSpanId": "0000000000000000"'),
    "numbers": re.sub(r'"(7|\d{19})"', r"\1", CLEAN),
    "whole reals": re.sub(r'"(7|\d{19})"', r"\1.0", CLEAN).replace('"code": 2', '"code": 2.0'),
    "enum names": CLEAN.replace('"code": 2', '"code": "STATUS_CODE_ERROR"'),
    "with metrics": lines({"resourceMetrics": []}) + CLEAN,
    "protobuf": b"".join(MESSAGES),
    "protobuf after varints": b"".join(varint(len(message)) + message for message in MESSAGES),
    "protobuf after four bytes": b"".join(struct.pack(">I", len(message)) + message for message in MESSAGES),
    "protobuf in gRPC frames": b"".join(
        struct.pack(">BI", 0, len(message)) + message for message in MESSAGES
    ),
    "REST lines": lines(*REST),
    "REST reply": json.dumps({"data": REST, "next_cursor": None}),
    "console": "\n".join(json.dumps(item, indent=4) for item in CONSOLE),
    "dataframe table": json.dumps({"schema": {"fields": []}, "data": FRAME}),
    "dataframe records": lines(*FRAME),
    "dataframe columns": json.dumps(
        {key: {str(i): row.get(key) for i, row in enumerate(FRAME)} for key in FRAME[0]}
    ),
    "jaeger": json.dumps({"data": [{"spans": JAEGER, "processes": {}}], "errors": None}),
}


def imported(content):
    db = connect()
    load(db, content)
    found = rows(db)
    found["spans"] = [(*row[:8], json.loads(row[8]), *row[9:]) for row in found["spans"]]
    return found


def test_the_clean_file():
    found = imported(CLEAN)
    first, last = "2026-03-01 00:00:00.000001", "2026-03-01 00:00:01.000002"
    assert found["traces"] == [(1, 1, TRACE, first, last, None)]
    assert found["spans"][0][2:8] == (
        f"{2:016x}",
        f"{1:016x}",
        "span 2",
        "LLM",
        "2026-03-01 00:00:00.000002",
        last,
    )
    assert found["spans"][0][9:] == (
        '[{"name":"exception","timestamp":"2026-03-01T00:00:00.000005+00:00",'
        '"attributes":{"exception.type":"E","exception.message":""}}]',
        *("ERROR", "boom", 1, 7, 0, 7, 0),
    )
    assert found["spans"][1][8:] == ({}, "[]", "UNSET", "", 1, 7, 0, None, None)


@pytest.mark.parametrize("name", SPELLINGS)
def test_same_rows(name):
    assert imported(SPELLINGS[name]) == imported(CLEAN)


def test_times_and_integers_are_exact_as_json_numbers():
    db = connect()
    number = [{"key": "n", "value": {"intValue": 2**53 + 1}}]
    load(
        db,
        request(
            span(startTimeUnixNano=START + 123456499, endTimeUnixNano=START + 123456501)
            | {"attributes": number}
        ),
    )
    assert (
        one(db, "SELECT substr(start_time, 21) || ' ' || substr(end_time, 21) FROM spans") == "123456 123457"
    )
    assert stored(db) == {"n": 2**53 + 1}


@pytest.mark.parametrize("scale", [1, 10**3, 10**6, 10**9])
def test_dataframe_times_since_1970(scale):
    db = connect()
    load(db, FRAME[1] | {"start_time": START // scale, "end_time": None})
    assert one(db, "SELECT start_time || end_time FROM spans") == "2026-03-01 00:00:00.000000" * 2


def test_guesses_are_reported_once():
    odd = [span(n, startTimeUnixNano=None, status={"code": "FAILED"}) for n in (1, 2)]
    assert load(connect(), request(*odd))["warnings"] == [
        'the unknown status "FAILED" was stored as UNSET',
        "a span with no start time was stored as starting in 1970",
    ]


def test_jaeger_processes_and_links():
    db = connect()
    references = [
        {"refType": kind, "traceID": TRACE, "spanID": id}
        for kind, id in [("FOLLOWS_FROM", "7"), ("CHILD_OF", "8")]
    ]
    one_span = jaeger_span(1, processID="p2", references=references, tags=tags({"span.kind": "server"}))
    load(db, {"spans": [one_span], "processes": {"p1": {"serviceName": "a"}, "p2": {"serviceName": "b"}}})
    assert one(db, "SELECT parent_id FROM spans") == f"{8:016x}"
    assert stored(db)["otel"] == {
        "span_kind": "SERVER",
        "resource": {"service": {"name": "b"}},
        "links": [context(7)],
    }


@pytest.mark.parametrize(
    "content, message",
    [
        (CLEAN[:-20], "line 2: bad JSON: the text ends in the middle"),
        (CLEAN[:8] + "\n" + CLEAN, "line 1: bad JSON: the line ends inside a string"),
        (CLEAN + "\n\nTraceback", "line 5: this is not a JSON object"),
        (json.dumps(REQUESTS)[:-1], "line 1: bad JSON: the text ends inside a list"),
        (json.dumps(REQUESTS)[:-1] + ",]", "line 1: bad JSON: an object is expected"),
        (CLEAN.encode() + b'{"a":\n"\xe9"}', "line 4: bad JSON: the text is not UTF-8"),
        (CLEAN + lines(request(span(3, spanId=""))), 'line 3: the span "span 3" has no span id'),
        (lines(request(span(startTimeUnixNano="noon"))), "line 1: startTimeUnixNano is not a count"),
        (lines(request(span(traceId=7))), "an id must be a string"),
        (lines(REST[0] | {"end_time": "03/01/26"}), "end_time is not a time"),
        ('{"resourceSpans": [{"scopeSpans": [{"spans": {}}]}]}', "spans must be a list"),
        (b"".join(MESSAGES)[:-3], f"protobuf at byte {len(MESSAGES[0])}: the file ends inside a record"),
        (CLEAN.encode("utf-16"), "UTF-16"),
        ("", "this is empty.*\n.*OTLP"),
        ('{"resourceLogs": []}', "metrics or logs, but no traces"),
        ('[{"traceId": "a", "id": "b", "name": "zipkin"}]', "no format.*\n.*OTLP.*Jaeger.*Phoenix.*console"),
    ],
    ids=lambda value: value[-24:] if isinstance(value, str) else "bytes",
)
def test_faults_are_named_and_change_nothing(content, message):
    db = connect()
    with pytest.raises(sqlite3.OperationalError, match=message):
        load(db, content)
    assert not db.in_transaction and one(db, "SELECT count(*) FROM sqlite_master") == 0


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_damaged_file_is_imported_soundly_or_not_at_all(name):
    r = random.Random(name)
    whole = SPELLINGS[name] if isinstance(SPELLINGS[name], bytes) else SPELLINGS[name].encode()
    db = connect()
    load(db, "[]")
    for _ in range(100):
        at = r.randrange(len(whole))
        damaged = (
            whole[:at] + r.choice([b"", b"null", b'"', b"[]", r.randbytes(1)]) + whole[at + r.randrange(9) :]
        )
        db.execute("BEGIN")
        try:
            load(db, damaged)
            assert (
                one(
                    db, "SELECT count(*) FROM spans WHERE NOT (json_valid(attributes) AND json_valid(events))"
                )
                == 0
            )
        except sqlite3.OperationalError as error:
            assert "malformed" not in str(error) and one(db, "SELECT count(*) FROM traces") == 0
        db.execute("ROLLBACK")
