/* getTrace and getSpan: one thing, for reading. */
#include "base/number.h"
#include "catalog/policy.h"
#include "cli/mcp/server.h"
#include "tree/source.h"

enum { LONGEST_PIECE = 100000 }; /* which, in hex, is within the default limit on a row */

static const char *key_column(const tool_call *call, grain g) {
  return json_type_of(call_argument(call, GRAINS[g].own_id)) == JSON_STRING ? GRAINS[g].own_id
                                                                            : "id";
}

static text only_row(tool_call *call, text envelope, grain g) {
  json_items rows = json_items_of(json_member(envelope, "rows"));
  if ((call->rows = json_next(&rows))) return rows.value;
  text id = call_argument(call, GRAINS[g].own_id);
  error_refuse(&call->error, "not_found", NO_OFFSET, "there is no %s %.*s", GRAINS[g].name,
               (int)text_prefix(id, 80).size, id.at);
  error_hint(&call->error, "pass a whole %s, as filterSpans gives it", GRAINS[g].own_id);
  return NO_TEXT;
}

/* A row as the members of an object. */
static void write_members(buffer *out, text envelope, text row) {
  json_items names = json_items_of(json_member(envelope, "columns")), cells = json_items_of(row);
  for (int i = 0; json_next(&names) && json_next(&cells); i++)
    buffer_format(out, "%s%.*s:%.*s", i ? "," : "", (int)names.value.size, names.value.at,
                  (int)cells.value.size, cells.value.at);
}

static void write_list(tool_call *call, const char *name, const char *sql, text params) {
  text envelope = guarded_query(call, text_of(sql), params, NO_TEXT);
  json_items rows = json_items_of(json_member(envelope, "rows"));
  buffer_format(&call->result, ",\"%s\":[", name);
  for (int i = 0; json_next(&rows); i++) {
    buffer_string(&call->result, i ? ",{" : "{");
    write_members(&call->result, envelope, rows.value);
    buffer_char(&call->result, '}');
  }
  buffer_char(&call->result, ']');
}

static const char *or_null(tool_call *call, grain g, const char *name) {
  return field_is_readable(call->request->connection, &call->memory, g, name) ? name : "NULL";
}

static const char *errors_sql(tool_call *call) {
  return arena_format(
      &call->memory,
      "SELECT span_id, substr(%s, 1, 200) AS name, substr(%s, 1, 200) AS exception, "
      "substr(coalesce(nullif(%s, ''), %s), 1, 400) AS message "
      "FROM span_filter('status_code == \"ERROR\"') WHERE trace_id = :trace_id "
      "ORDER BY %s, id LIMIT 20",
      or_null(call, GRAIN_SPAN, "name"), or_null(call, GRAIN_SPAN, "exception_type"),
      or_null(call, GRAIN_SPAN, "status_message"), or_null(call, GRAIN_SPAN, "exception_message"),
      or_null(call, GRAIN_SPAN, "start_time"));
}

static const char *slowest_sql(tool_call *call) {
  return arena_format(
      &call->memory,
      "SELECT span_id, substr(%s, 1, 200) AS name, self_ms FROM spans_tree(:trace_id) "
      "ORDER BY self_ms DESC, id LIMIT 5",
      or_null(call, GRAIN_SPAN, "name"));
}

/* It leaves out what the policy hides, since asking for that would be an error. */
static bool get_trace(tool_call *call) {
  unsigned allowed = source_allowed_needs(call->request->connection);
  const char *sql = arena_format(
      &call->memory,
      "SELECT trace_id, %s AS project, %s AS start_time, %s AS latency_ms, num_spans, %s AS "
      "error_count, %s%s"
      "trace_waterfall(trace_id) AS waterfall FROM trace_filter('') WHERE %s = :trace_id",
      or_null(call, GRAIN_TRACE, "project"), or_null(call, GRAIN_TRACE, "start_time"),
      or_null(call, GRAIN_TRACE, "latency_ms"), or_null(call, GRAIN_TRACE, "error_count"),
      allowed & NEED_SPENT ? "cumulative_tokens(trace_id, 'prompt') AS prompt_tokens, "
                             "cumulative_tokens(trace_id, 'completion') AS completion_tokens, "
                           : "",
      allowed & NEED_COST ? "round(cumulative_cost(trace_id), 10) AS cost, " : "",
      key_column(call, GRAIN_TRACE));
  text envelope = guarded_query(call, text_of(sql), call->arguments, NO_TEXT);
  text row = only_row(call, envelope, GRAIN_TRACE);
  json_items cells = json_items_of(row);
  if (!json_next(&cells)) return false;
  text params = text_of(
      arena_format(&call->memory, "{\"trace_id\":%.*s}", (int)cells.value.size, cells.value.at));
  buffer_string(&call->result, "{" UNTRUSTED ",");
  write_members(&call->result, envelope, row);
  if (allowed & NEED_STATUS) write_list(call, "errors", errors_sql(call), params);
  if ((allowed & NEED_TIMES) == NEED_TIMES) write_list(call, "slowest", slowest_sql(call), params);
  buffer_char(&call->result, '}');
  return !failed(&call->error);
}

/* In bytes and as hex, since SQL's text functions stop at a NUL. */
static text read_piece(tool_call *call, int64_t offset, int64_t length) {
  buffer params = {};
  text path = call_text(call, "path"), id = call_argument(call, "span_id");
  buffer_format(&params, "{\"span_id\":%.*s,\"offset\":%lld,\"length\":%lld", (int)id.size, id.at,
                (long long)offset, (long long)length);
  const char *whole = path.size ? field_reader(call, GRAIN_SPAN, path, &params) : "span_text(id)";
  buffer_char(&params, '}');
  const char *sql = arena_format(
      &call->memory,
      "WITH span AS MATERIALIZED (SELECT span_id, CAST(%s AS BLOB) AS whole FROM span_filter('') "
      "WHERE %s = :span_id) SELECT span_id, length(whole), "
      "hex(substr(whole, :offset + 1, :length + 1)) FROM span",
      whole, key_column(call, GRAIN_SPAN));
  return guarded_query(call, text_of(sql), arena_adopt(&call->memory, &params), NO_TEXT);
}

static text decode_hex(arena *a, text quoted) {
  buffer bytes = {};
  for (size_t i = 1; i + 2 < quoted.size; i += 2)
    buffer_char(&bytes, (char)(hex_digit(quoted.at[i]) * 16 + hex_digit(quoted.at[i + 1])));
  return arena_adopt(a, &bytes);
}

static bool get_span(tool_call *call) {
  int64_t offset = call_integer(call, "offset", 0), length = call_integer(call, "length", 0), total;
  if (offset < 0 || offset >= INT32_MAX || length < LONGEST_CHARACTER)
    return error_refuse(&call->error, "invalid_argument", NO_OFFSET,
                        "offset counts bytes from 0, and length is at least 4");
  if (length > LONGEST_PIECE) length = LONGEST_PIECE;
  json_items cells = json_items_of(only_row(call, read_piece(call, offset, length), GRAIN_SPAN));
  if (!json_next(&cells)) return false;
  buffer_string(&call->result, "{" UNTRUSTED ",\"span_id\":");
  buffer_text(&call->result, cells.value);
  if (!json_next(&cells) || !number_parse_integer(cells.value, &total) || !json_next(&cells)) {
    error_refuse(&call->error, "not_found", NO_OFFSET, "this span has nothing at that path");
    return error_hint(&call->error, "the path attributes gives all that it has");
  }
  text bytes = decode_hex(&call->memory, cells.value);
  if (!bytes.at) return false;
  text piece = text_prefix(bytes, (size_t)length);
  if (!piece.size && bytes.size) piece.size = 1; /* it is not UTF-8, and paging must move on */
  json_write_after(&call->result, ",\"text\":", piece);
  buffer_format(&call->result, ",\"total_bytes\":%lld", (long long)total);
  if ((offset += (int64_t)piece.size) < total)
    buffer_format(&call->result, ",\"next_offset\":%lld", (long long)offset);
  buffer_char(&call->result, '}');
  return true;
}

const tool GET_TRACE = {
    "getTrace",
    "One trace: its totals, a waterfall of its spans, its first 20 errors and the spans with the "
    "most time of their own. Use it to see why a run was slow or failed, then getSpan. A large "
    "trace is folded: list all of it with SELECT * FROM spans_tree(:trace_id) in executeSql.",
    (const tool_parameter[]){{"trace_id", PARAMETER_ID, nullptr, nullptr, nullptr}, {}},
    "{\"type\":\"object\",\"properties\":{\"trace_id\":{\"type\":\"string\"},"
    "\"num_spans\":{\"type\":\"integer\"},\"error_count\":{\"type\":[\"integer\",\"null\"]},"
    "\"errors\":{\"type\":\"array\",\"items\":{\"type\":\"object\"}},"
    "\"slowest\":{\"type\":\"array\",\"items\":{\"type\":\"object\"}}},"
    "\"required\":[\"trace_id\",\"waterfall\"]}",
    get_trace,
    .needs_traces = true};

const tool GET_SPAN = {
    "getSpan",
    "One span for reading: messages, tool calls, input, output, exception and annotations; or, "
    "with path, one value in full, such as a cell that was cut. If there is a next_offset, repeat "
    "the call with it as offset.",
    (const tool_parameter[]){
        {"span_id", PARAMETER_ID, nullptr, nullptr, nullptr},
        {"path", PARAMETER_STRING, "Such as input.value, metadata['key'], attributes or events",
         "null", nullptr},
        {"offset", PARAMETER_INTEGER, "Bytes to skip", "0", nullptr},
        {"length", PARAMETER_INTEGER, "Bytes to give, up to 100000", "10000", nullptr},
        {}},
    "{\"type\":\"object\",\"properties\":{\"text\":{\"type\":\"string\"},"
    "\"total_bytes\":{\"type\":\"integer\"},\"next_offset\":{\"type\":\"integer\"}},"
    "\"required\":[\"text\"]}",
    get_span,
    .needs_traces = true};
