/* describeSqlSchema, executeSql, and declared tools that are one SELECT. */
#include "cli/mcp/server.h"

static bool describe_schema(tool_call *call) {
  const char *options =
      arena_format(&call->memory, "{\"overview\":true,%s", call->arguments.at + 1);
  buffer_text(&call->result, guarded_schema(call, options));
  call->is_plain = text_is(call_text(call, "format"), "text");
  return !failed(&call->error);
}

/* The statement as it ran can be as long as the one that was sent. */
static void write_applied(tool_call *call, text applied) {
  size_t longest = call->caller ? SIZE_MAX : (size_t)call->request->server->limits.reply_bytes / 4;
  const char *before = ",\"applied\":{";
  for (json_items members = json_items_of(applied); json_next(&members); before = ",") {
    if (members.value.size > longest && text_is(members.key, "\"executed\"")) continue;
    buffer_string(&call->result, before);
    buffer_text(&call->result, members.key);
    buffer_char(&call->result, ':');
    buffer_text(&call->result, members.value);
  }
  buffer_char(&call->result, '}');
}

static bool write_envelope(tool_call *call, text envelope) {
  if (!envelope.at) return false;
  buffer *out = &call->result;
  text rows = json_member(envelope, "rows");
  const char *after = rows.at + rows.size, *end = envelope.at + envelope.size;
  text summary = text_of(arena_format(&call->memory, "{%.*s", (int)(end - after - 1), after + 1));
  if (!summary.at) return false;
  fitted_rows fitted = {};
  buffer_add(out, envelope.at, (size_t)(rows.at - envelope.at));
  fit_rows(call, rows, summary.size, &fitted);
  bool is_partial =
      fitted.dropped_rows || text_is(json_member(summary, "row_count_is_partial"), "true");
  buffer_format(out, ",\"row_count\":%lld,\"row_count_is_partial\":%s", (long long)fitted.count,
                is_partial ? "true" : "false");
  if (!call->tool->file) write_applied(call, json_member(summary, "applied"));
  buffer_string(out, ",\"backend_validated\":true");
  const char *remedy = call->tool->file ? "Narrow the arguments."
                                        : "Aggregate, select fewer columns, or raise max_bytes.";
  fit_finish(call, json_member(summary, "notes"), &fitted,
             !fitted.dropped_rows
                 ? nullptr
                 : arena_format(&call->memory, "Only the first %lld rows fit in this reply. %s",
                                (long long)fitted.count, remedy));
  return !failed(&call->error);
}

static bool execute_sql(tool_call *call) {
  call->only_validates = text_is(call_argument(call, "validate_only"), "true");
  return write_envelope(call,
                        guarded_query(call, call_text(call, "sql"), call_argument(call, "params"),
                                      call_argument(call, "row_limit")));
}

static bool run_declared(tool_call *call) {
  return write_envelope(call, guarded_query(call, call->tool->source, call->arguments, NO_TEXT));
}

#define ENVELOPE_SCHEMA                                                                            \
  "{\"type\":\"object\",\"properties\":{" ROWS_PROPERTIES                                          \
  ",\"row_count_is_partial\":{\"type\":\"boolean\"},\"applied\":{\"type\":\"object\"}},"           \
  "\"required\":[\"columns\",\"rows\"]}"

const tool DESCRIBE_SQL_SCHEMA = {
    "describeSqlSchema",
    "The readable tables as commented DDL, with the dialect's rules, project names and row "
    "estimates. Call it before executeSql: with detail=detailed and the tables you need, one call "
    "is enough. If nothing matches, call it with no arguments.",
    (const tool_parameter[]){
        {"area", PARAMETER_STRING, "telemetry, datasets or experiments", "null", nullptr},
        {"tables", PARAMETER_STRINGS, nullptr, "null", nullptr},
        {"detail", PARAMETER_ENUM, "detailed adds columns; full adds indexes", "\"brief\"",
         "[\"brief\",\"detailed\",\"full\"]"},
        {"search", PARAMETER_STRING, "Part of a table or column name", "null", nullptr},
        {"format", PARAMETER_ENUM, nullptr, "\"text\"", "[\"text\",\"json\"]"},
        {}},
    .run = describe_schema};

const tool EXECUTE_SQL = {
    "executeSql",
    "Runs one read-only SQLite SELECT. Use it for counts, rankings, percentile(x, 0..100), joins "
    "and any other aggregate, instead of paging through rows. An error has a hint: fix the "
    "statement and retry. If row_count_is_partial, aggregate or narrow it. Long cells are cut.",
    (const tool_parameter[]){
        {"sql", PARAMETER_STRING, nullptr, nullptr, nullptr},
        {"params", PARAMETER_OBJECT, "Values for :name placeholders", "null", nullptr},
        {"validate_only", PARAMETER_BOOLEAN, "Check it without running it", "false", nullptr},
        {"row_limit", PARAMETER_INTEGER, "Most rows; describeSqlSchema gives the default", "null",
         nullptr},
        MAX_BYTES_PARAMETER,
        {}},
    ENVELOPE_SCHEMA, .run = execute_sql};

const tool DECLARED_SQL = {.output_schema = ENVELOPE_SCHEMA, .run = run_declared};
