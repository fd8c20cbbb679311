"""Builds OTLP requests for the importer's tests, as JSON and as protobuf."""

import base64
import json
import struct

from support import one

TRACE = "0af7651916cd43dd8448eb211c80319c"
START = 1_772_323_200_000_000_000  # 2026-03-01
TABLES = """projects project_sessions traces spans span_annotations trace_annotations document_annotations
  project_session_annotations span_costs span_cost_details""".split()


def any_value(value):
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        return {"intValue": str(value)}
    if isinstance(value, float):
        return {"doubleValue": value}
    if isinstance(value, bytes):
        return {"bytesValue": base64.b64encode(value).decode()}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(item) for item in value]}}
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    return {} if value is None else {"stringValue": value}


def pairs(attributes):
    items = attributes.items() if isinstance(attributes, dict) else attributes
    return [{"key": key, "value": any_value(value)} for key, value in items]


def span(number=1, parent=None, attributes=(), **fields):
    return {
        "traceId": TRACE,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": f"span {number}",
        "startTimeUnixNano": str(START + number * 1000),
        "endTimeUnixNano": str(START + number * 1000 + 10**9),
        "attributes": pairs(attributes),
    } | fields


def request(*spans, resource=(), scope=None):
    scopes = [{"scope": scope or {}, "spans": list(spans)}]
    return {"resourceSpans": [{"resource": {"attributes": pairs(resource)}, "scopeSpans": scopes}]}


def lines(*documents):
    return "".join(json.dumps(document) + "\n" for document in documents)


def load(db, content, project=None, **options):
    content = content if isinstance(content, (str, bytes)) else json.dumps(content)
    return json.loads(one(db, "SELECT spans_import(?, ?, ?)", content, project, json.dumps(options)))


def stored(db, column="attributes"):
    return json.loads(one(db, f"SELECT {column} FROM spans ORDER BY id DESC"))


def rows(db):
    """Everything imported, but for the columns that tell when."""
    wanted = "SELECT group_concat(name) FROM pragma_table_info(?) WHERE name NOT LIKE '%ated_at'"
    columns = {table: one(db, wanted, table) for table in TABLES}
    return {
        table: db.execute(f"SELECT {names} FROM {table}").fetchall()
        for table, names in columns.items()
        if names
    }


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def scalar(number, wire_type, encode):
    return lambda value: varint(number << 3 | wire_type) + encode(value)


def message(number, fields):
    def encode(value):
        if isinstance(value, list):
            return b"".join(map(encode, value))
        return field(number, b"".join(fields[key](item) for key, item in value.items()))

    return encode


def string(number, decode=str.encode):
    return lambda value: field(number, decode(value))


def nanos(number):
    return scalar(number, 1, lambda value: struct.pack("<Q", int(value)))


ANY = {
    "stringValue": string(1),
    "boolValue": scalar(2, 0, varint),
    "intValue": scalar(3, 0, lambda value: varint(int(value))),
    "doubleValue": scalar(4, 1, struct.Struct("<d").pack),
    "bytesValue": string(7, base64.b64decode),
}
PAIR = {"key": string(1), "value": message(2, ANY)}
ANY["arrayValue"] = message(5, {"values": message(1, ANY)})
ANY["kvlistValue"] = message(6, {"values": message(1, PAIR)})
IDS = {"traceId": string(1, bytes.fromhex), "spanId": string(2, bytes.fromhex)}
SPAN = IDS | {
    "traceState": string(3),
    "parentSpanId": string(4, bytes.fromhex),
    "name": string(5),
    "kind": scalar(6, 0, varint),
    "startTimeUnixNano": nanos(7),
    "endTimeUnixNano": nanos(8),
    "attributes": message(9, PAIR),
    "events": message(11, {"timeUnixNano": nanos(1), "name": string(2), "attributes": message(3, PAIR)}),
    "links": message(13, IDS | {"attributes": message(4, PAIR)}),
    "status": message(15, {"message": string(2), "code": scalar(3, 0, varint)}),
}
SCOPE = {"name": string(1), "version": string(2), "attributes": message(3, PAIR)}
RESOURCE_SPANS = {
    "resource": message(1, {"attributes": message(1, PAIR)}),
    "scopeSpans": message(2, {"scope": message(1, SCOPE), "spans": message(2, SPAN)}),
}


def protobuf(document):
    return message(1, RESOURCE_SPANS)(document["resourceSpans"])
