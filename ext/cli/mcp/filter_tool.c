/* filterSpans, and declared tools that are one filter: pages of rows, newest first. */
#include "base/number.h"
#include "base/timestamp.h"
#include "catalog/policy.h"
#include "cli/mcp/server.h"

/* Bytes of a cell that leave SQLite, so that one huge span cannot fail a whole page. */
enum { LONGEST_CELL = 32000, MOST_FIELDS = 50 };

#define NEWEST_FIRST " ORDER BY start_time DESC, id DESC"

static const char *const USUAL_FIELDS[GRAIN_COUNT] = {
    "span_id trace_id name span_kind status_code start_time latency_ms",
    "trace_id project start_time latency_ms num_spans error_count token_count_total",
    "session_id project start_time duration_ms num_traces num_traces_with_error token_count_total"};

/* The statement's own placeholders start with _, which a declared parameter cannot. */
typedef struct {
  tool_call *call;
  grain grain;
  text fields;
  int field_count;
  uint64_t paths; /* a bit for each field that is an attribute path */
  buffer sql, params;
} page_query;

const char *field_reader(tool_call *call, grain g, text name, buffer *params) {
  if (!name.at) return nullptr;
  const field *known = field_named(g, name.at, FIELD_IN_TABLE);
  if (known) return known->name;
  if (g == GRAIN_SPAN) {
    int number = (int)params->size;
    buffer_format(params, ",\"_path%d\":", number);
    json_write_string(params, name);
    return arena_format(&call->memory, "span_value(id, :_path%d)", number);
  }
  buffer names = {};
  for (const field *f = GRAINS[g].fields; f->flags & FIELD_IN_TABLE; f++)
    buffer_format(&names, " %s", f->name);
  error_refuse(&call->error, "column_not_allowed", NO_OFFSET, "a %s has no field %.60s",
               GRAINS[g].name, name.at);
  error_hint(&call->error, "the fields are:%s", buffer_terminate(&names));
  buffer_free(&names);
  return nullptr;
}

static bool select_fields(page_query *q) {
  tool_call *call = q->call;
  buffer_string(&q->sql, "SELECT ");
  for (json_items names = json_items_of(q->fields); json_next(&names); q->field_count++) {
    if (q->field_count == MOST_FIELDS)
      return error_refuse(&call->error, "invalid_argument", NO_OFFSET,
                          "fields may list at most %d names", MOST_FIELDS);
    text name = json_string_copy(&call->memory, names.value);
    const char *cell = field_reader(call, q->grain, name, &q->params);
    if (!cell) return false;
    const field *known = field_named(q->grain, name.at, FIELD_IN_TABLE);
    if (!known) q->paths |= UINT64_C(1) << q->field_count;
    if (known && (known->type == TYPE_NUMBER || known->type == TYPE_TIME ||
                  word_in(known->name, "span_id trace_id parent_id span_kind status_code")))
      buffer_format(&q->sql, "%s, ", cell);
    else
      buffer_format(&q->sql, "iif(length(CAST(%s AS BLOB)) > %d, substr(%s, 1, %d) || %Q, %s), ",
                    cell, LONGEST_CELL, cell, LONGEST_CELL / LONGEST_CHARACTER, cut_marker(call),
                    cell);
  }
  return true;
}

/* A cursor is the last row's start and row id, so a writer cannot shift later pages. */
static bool bind_cursor(page_query *q, text cursor) {
  const char *dot = memchr(cursor.at, '.', cursor.size);
  size_t first = dot ? (size_t)(dot - cursor.at) : 0;
  int64_t micros, id;
  if (!dot || !number_parse_integer((text){cursor.at, first}, &micros) ||
      !number_parse_integer((text){dot + 1, cursor.size - first - 1}, &id) ||
      !timestamp_in_range(micros)) {
    error_refuse(&q->call->error, "invalid_argument", NO_OFFSET, "this is not a cursor");
    return error_hint(&q->call->error, "pass next_cursor unchanged, or no cursor to start again");
  }
  char start[TIMESTAMP_SIZE + 1];
  timestamp_format(micros, start);
  buffer_format(&q->params, ",\"_start\":\"%sZ\",\"_id\":%lld", start, (long long)id);
  return true;
}

static bool write_cursor(page_query *q, text last_row) {
  tool_call *call = q->call;
  if (!last_row.at)
    return error_refuse(&call->error, "result_value_too_large", NO_OFFSET,
                        "not one row fits in the policy's limit on bytes; ask for fewer fields");
  json_items cells = json_items_of(last_row);
  for (int i = 0; i <= q->field_count; i++) json_next(&cells);
  int64_t micros;
  text start = json_string_copy(&call->memory, cells.value);
  if (!start.at || !timestamp_parse(start, &micros, nullptr) || !json_next(&cells))
    return error_set(&call->error, SQLITE_ERROR, "paging needs a readable start_time in each row");
  buffer_format(&call->result, ",\"next_cursor\":\"%lld.%.*s\"", (long long)micros,
                (int)cells.value.size, cells.value.at);
  return true;
}

/* Only plain comparisons, and no OR, so that the table takes over the order and the limit. */
static void select_ids(page_query *q, const char *past_cursor) {
  tool_call *call = q->call;
  const char *tests[] = {call_argument(call, "since").at ? "start_time >= :since" : nullptr,
                         call_argument(call, "until").at ? "start_time < :until" : nullptr,
                         past_cursor};
  int64_t limit = call_integer(call, "limit", INT32_MAX);
  int64_t most = call->request->connection->policy->limits.max_rows;
  buffer_format(&q->sql, "SELECT id FROM (SELECT id FROM %s(:_filter%s)", GRAINS[q->grain].function,
                call_argument(call, "project").at ? ", :project" : "");
  for (size_t i = 0, written = 0; i < COUNT_OF(tests); i++)
    if (tests[i]) buffer_format(&q->sql, " %s %s", written++ ? "AND" : "WHERE", tests[i]);
  buffer_format(&q->sql, NEWEST_FIRST " LIMIT %lld)",
                (long long)(limit < 1      ? 1
                            : limit > most ? most
                                           : limit) +
                    1);
}

static bool build_query(page_query *q, text filter) {
  text cursor = call_text(q->call, "cursor");
  json_write_after(&q->params, "{\"_filter\":", filter);
  if (!select_fields(q) || (cursor.size && !bind_cursor(q, cursor))) return false;
  buffer_format(&q->params, ",%s", q->call->arguments.at + 1);
  buffer_format(&q->sql, "start_time, id FROM %s('') WHERE id IN (", GRAINS[q->grain].function);
  if (cursor.size) {
    select_ids(q, "start_time = :_start AND id < :_id");
    buffer_string(&q->sql, " UNION ALL ");
  }
  select_ids(q, cursor.size ? "start_time < :_start" : nullptr);
  buffer_string(&q->sql, ")" NEWEST_FIRST);
  return true;
}

/* The envelope's advice on a cut result is for those who write SQL; here there is a cursor. */
static text notes_for_page(tool_call *call, text envelope) {
  static const char OF_SQL[] = "\"The result was cut";
  buffer kept = {};
  buffer_char(&kept, '[');
  for (json_items notes = json_items_of(json_member(envelope, "notes")); json_next(&notes);) {
    if (!strncmp(notes.value.at, OF_SQL, sizeof OF_SQL - 1)) continue;
    if (kept.size > 1) buffer_char(&kept, ',');
    buffer_text(&kept, notes.value);
  }
  buffer_char(&kept, ']');
  return arena_adopt(&call->memory, &kept);
}

static const char *note_unknown_project(tool_call *call) {
  if (call->only_validates || !call_argument(call, "project").at) return nullptr;
  text envelope = guarded_query(call, TEXT("SELECT 1 FROM projects WHERE name = :project"),
                                call->arguments, NO_TEXT);
  return text_is(json_member(envelope, "rows"), "[]")
             ? "There is no project of that name. describeSqlSchema lists the projects."
             : nullptr;
}

/* Any mistyped field of a span is a valid path, to nothing. */
static const char *note_empty_path(page_query *q, text rows) {
  uint64_t empty = q->paths;
  for (json_items items = json_items_of(rows); empty && json_next(&items);) {
    json_items cells = json_items_of(items.value);
    for (int i = 0; json_next(&cells); i++)
      if (json_type_of(cells.value) != JSON_NULL) empty &= ~(UINT64_C(1) << i);
  }
  for (json_items names = json_items_of(q->fields); json_next(&names); empty >>= 1)
    if (empty & 1)
      return arena_format(&q->call->memory,
                          "No span here has the path %.*s. The table span_fields lists the paths.",
                          (int)text_prefix(names.value, 100).size, names.value.at);
  return nullptr;
}

static bool write_page(page_query *q, text envelope) {
  tool_call *call = q->call;
  text notes = notes_for_page(call, envelope), rows = json_member(envelope, "rows");
  if (text_is(text_of(call->error.code), "result_value_too_large"))
    error_hint(&call->error, "ask for fewer long fields, and read those with getSpan");
  if (failed(&call->error)) return false;
  fitted_rows fitted = {.shown_columns = q->field_count};
  const char *before = "{\"columns\":[";
  for (json_items names = json_items_of(q->fields); json_next(&names); before = ",")
    buffer_format(&call->result, "%s%.*s", before, (int)names.value.size, names.value.at);
  buffer_string(&call->result, "],\"rows\":");
  fit_rows(call, rows, notes.size, &fitted);
  buffer_format(&call->result, ",\"row_count\":%lld", (long long)fitted.count);
  if ((fitted.dropped_rows || text_is(json_member(envelope, "row_count_is_partial"), "true")) &&
      !write_cursor(q, fitted.last_row))
    return false;
  fit_finish(call, notes, &fitted,
             fitted.count ? note_empty_path(q, rows) : note_unknown_project(call));
  return !failed(&call->error);
}

/* As JSON, without those that the file lacks or the policy hides. */
static text usual_fields(tool_call *call, grain g) {
  buffer list = {};
  buffer_char(&list, '[');
  const char *rest = USUAL_FIELDS[g];
  for (text word; next_word(&rest, &word);) {
    const char *name = arena_copy(&call->memory, word);
    if (name && field_is_readable(call->request->connection, &call->memory, g, name))
      json_write_after(&list, list.size > 1 ? "," : "", word);
  }
  buffer_char(&list, ']');
  return arena_adopt(&call->memory, &list);
}

static bool filter_rows(tool_call *call) {
  const tool *t = call->tool;
  page_query q = {call, .fields = t->file ? t->fields : call_argument(call, "fields")};
  text name = t->file ? text_of(t->grain) : call_text(call, "grain");
  while (q.grain < GRAIN_COUNT && !text_is(name, GRAINS[q.grain].name)) q.grain++;
  if (q.grain == GRAIN_COUNT)
    return error_set(&call->error, SQLITE_ERROR, "grain must be span, trace or session");
  json_items names = json_items_of(q.fields);
  if (!json_next(&names)) q.fields = usual_fields(call, q.grain);
  build_query(&q, t->file ? t->source : call_text(call, "filter"));
  text sql = arena_adopt(&call->memory, &q.sql), params = arena_adopt(&call->memory, &q.params);
  return write_page(&q, guarded_query(call, sql, params, call_argument(call, "limit")));
}

#define PAGE_PARAMETERS                                                                            \
  {"project", PARAMETER_STRING, nullptr, "null", nullptr},                                         \
      {"since", PARAMETER_DATE, "Earliest start: 2026-03-12, an ISO instant, or an age like -24h", \
       "null", nullptr},                                                                           \
      {"until", PARAMETER_DATE, "Starts before this; spelled as since", "null", nullptr},          \
      {"limit", PARAMETER_INTEGER, "Rows in a page", "20", nullptr}, {                             \
    "cursor", PARAMETER_STRING, "next_cursor of the page before", "null", nullptr                  \
  }
#define PAGE_SCHEMA                                                                                \
  "{\"type\":\"object\",\"properties\":{" ROWS_PROPERTIES                                          \
  ",\"next_cursor\":{\"type\":\"string\"}},\"required\":[\"columns\",\"rows\"]}"

const tool FILTER_SPANS = {
    "filterSpans",
    "Lists the spans, traces or sessions that match a filter, newest first. Use it to find "
    "examples; count with executeSql. An error shows the place and the cure. If there is a "
    "next_cursor, repeat the call with it as cursor. SELECT * FROM span_fields, in executeSql, "
    "lists what can be filtered on.",
    (const tool_parameter[]){
        {"filter", PARAMETER_STRING,
         "A Python-style condition. Spans: span_kind == 'LLM' and latency_ms > 900; 'timeout' in "
         "output.value; annotations['quality'].score < 0.5. Traces: error_count > 0",
         "\"\"", nullptr},
        {"grain", PARAMETER_ENUM, nullptr, "\"span\"", "[\"span\",\"trace\",\"session\"]"},
        {"fields", PARAMETER_STRINGS,
         "Columns such as name, input, output, model, total_cost, exception_message, or a span's "
         "attribute paths such as metadata['key']",
         "null", nullptr},
        PAGE_PARAMETERS,
        MAX_BYTES_PARAMETER,
        {}},
    PAGE_SCHEMA,
    filter_rows,
    .needs_traces = true};

const tool DECLARED_FILTER = {.parameters = (const tool_parameter[]){PAGE_PARAMETERS, {}},
                              .output_schema = PAGE_SCHEMA,
                              .run = filter_rows,
                              .grain = "span"};
