/* safe_sql(): runs a guarded statement into the JSON envelope. */
#include <math.h>

#include "base/number.h"
#include "guard/internal.h"

enum { ROOM_FOR_NOTES = 1024 };

unsigned json_write_cell(buffer *out, value cell) {
  bool is_infinite = cell.type == VALUE_REAL && isinf(cell.real);
  if (cell.type == VALUE_NULL || is_infinite)
    buffer_string(out, "null");
  else if (cell.type == VALUE_INTEGER)
    number_write_integer(out, cell.integer);
  else if (cell.type == VALUE_REAL)
    number_write_real(out, cell.real);
  else
    return (json_write_string(out, cell.bytes) ? 0 : CELL_BAD_TEXT) |
           (cell.type == VALUE_BLOB ? CELL_BLOB : 0);
  return is_infinite ? CELL_INFINITE : 0;
}

static void write_string(buffer *out, const char *before, const char *string) {
  json_write_after(out, before, text_of(string));
}

static void write_integer(buffer *out, const char *before, int64_t number) {
  buffer_string(out, before);
  number_write_integer(out, number);
}

void json_write_refusal(buffer *out, const error *e) {
  write_string(out, "{\"error\":{\"code\":", e->code);
  write_string(out, ",\"message\":", e->message);
  if (e->identifier[0])
    write_string(out, ",\"identifiers\":[", e->identifier), buffer_char(out, ']');
  if (e->hint[0]) write_string(out, ",\"hint\":", e->hint);
  if (e->offset != NO_OFFSET) write_integer(out, ",\"offset\":", e->offset);
  buffer_string(out, "}}");
}

typedef struct {
  guarded *g;
  buffer out;
  int64_t row_limit, row_count;
  bool is_partial;
  unsigned changed_cells;
} envelope;

static bool read_row_limit(envelope *reply, text options) {
  guarded *g = reply->g;
  const policy_limits *limits = &g->policy->limits;
  text json = option_named(options, "row_limit");
  double asked = (double)limits->rows;
  if (json.at && (!number_parse_real(json, &asked) || asked != floor(asked)))
    return error_refuse(&g->error, "invalid_argument", NO_OFFSET,
                        "row_limit must be a whole number");
  reply->row_limit =
      asked<1 ? 1 : asked>(double) limits->max_rows ? limits->max_rows : (int64_t)asked;
  if ((double)reply->row_limit != asked)
    admission_note(&g->job, arena_format(&g->memory,
                                         "row_limit was clamped to %lld; it runs from 1 to %lld.",
                                         (long long)reply->row_limit, (long long)limits->max_rows));
  return true;
}

static bool write_row(envelope *reply) {
  guarded *g = reply->g;
  size_t start = reply->out.size, limit = (size_t)g->policy->limits.row_bytes;
  for (int i = 0; i < g->result->column_count; i++) {
    value cell;
    if (!value_of_column(g->statement, i, &cell)) return error_no_memory(&g->error);
    buffer_char(&reply->out, i ? ',' : '[');
    bool may_fit = cell.type < VALUE_TEXT || cell.bytes.size <= limit;
    if (may_fit) reply->changed_cells |= json_write_cell(&reply->out, cell);
    if (may_fit && reply->out.size - start < limit) continue;
    const char *name = g->result->columns[i].name;
    error_refuse(&g->error, "result_value_too_large", NO_OFFSET,
                 "row %lld passes the limit of %lld bytes at its column %s",
                 (long long)reply->row_count + 1, (long long)limit, name);
    error_names(&g->error, name);
    return error_hint(
        &g->error,
        "select a path, as in attributes ->> '$.input.value', or a part, as in substr(x, 1, 2000)");
  }
  buffer_char(&reply->out, ']');
  return true;
}

static void note_truncation(envelope *reply, bool by_bytes) {
  guarded *g = reply->g;
  const policy_limits *limits = &g->policy->limits;
  long long rows = reply->row_count;
  reply->is_partial = true;
  const char *remedy =
      by_bytes ? "select fewer or shorter columns"
      : reply->row_limit < limits->max_rows
          ? arena_format(&g->memory, "raise row_limit (up to %lld)", (long long)limits->max_rows)
          : "narrow it with WHERE";
  admission_note(
      &g->job,
      arena_format(&g->memory,
                   "The result was cut after %lld rows by the limit on %s, and more exist. "
                   "Aggregate with GROUP BY, %s, or page with ORDER BY and LIMIT %lld OFFSET %lld.",
                   rows, by_bytes ? "bytes" : "rows", remedy, rows ? rows : 1, rows));
}

static bool write_rows(envelope *reply) {
  guarded *g = reply->g;
  size_t whole = (size_t)g->policy->limits.response_bytes,
         tail = strlen(g->executed) + ROOM_FOR_NOTES;
  size_t room = whole - (tail < whole / 2 ? tail : whole / 2);
  for (size_t first = reply->out.size; !reply->is_partial;) {
    bool has_row = guarded_step(g);
    if (g->has_restarted) reply->out.size = first, reply->row_count = 0, reply->changed_cells = 0;
    if (!has_row) break;
    size_t start = reply->out.size;
    if (reply->row_count == reply->row_limit) {
      note_truncation(reply, false);
      break;
    }
    if (reply->row_count) buffer_char(&reply->out, ',');
    if (!write_row(reply)) return false;
    if (reply->out.size <= room) {
      reply->row_count++;
    } else {
      reply->out.size = start;
      note_truncation(reply, true);
    }
  }
  if (reply->changed_cells & CELL_BLOB)
    admission_note(&g->job, "A blob is shown as UTF-8 text; hex(x) gives its bytes.");
  if (reply->changed_cells & CELL_BAD_TEXT)
    admission_note(&g->job, "Bytes that are not UTF-8 were replaced with U+FFFD.");
  if (reply->changed_cells & CELL_INFINITE)
    admission_note(&g->job, "An infinite number is shown as null.");
  return !failed(&g->error);
}

static void write_summary(envelope *reply, text sql) {
  guarded *g = reply->g;
  buffer *out = &reply->out;
  write_integer(out, "],\"row_count\":", reply->row_count);
  buffer_string(out, reply->is_partial ? ",\"row_count_is_partial\":true"
                                       : ",\"row_count_is_partial\":false");
  write_integer(out, ",\"applied\":{\"row_limit\":", reply->row_limit);
  buffer_string(out, ",\"dialect\":\"sqlite\",\"rewrites\":[");
  for (int i = 0, written = 0; i < REWRITE_COUNT; i++)
    if (g->job.rewrites & 1u << i) write_string(out, written++ ? "," : "", REWRITE_NAMES[i]);
  buffer_char(out, ']');
  if (!text_is(sql, g->executed)) write_string(out, ",\"executed\":", g->executed);
  if (g->inside->index_used) buffer_string(out, ",\"column_index\":true");
  buffer_string(out, "},\"backend_validated\":true,\"notes\":[");
  for (int i = 0; i < g->job.note_count; i++) write_string(out, i ? "," : "", g->job.notes[i]);
  buffer_string(out, "]}");
}

static void answer(envelope *reply, text sql, text params, text options) {
  guarded *g = reply->g;
  bool only_validates;
  if (!option_flag(options, "validate_only", &only_validates, &g->error) ||
      !read_row_limit(reply, options) ||
      !guarded_prepare(g, sql, params, reply->row_limit + 1, !only_validates))
    return;
  buffer_string(&reply->out, "{\"columns\":[");
  for (int i = 0; !only_validates && i < g->result->column_count; i++)
    write_string(&reply->out, i ? "," : "", g->result->columns[i].name);
  buffer_string(&reply->out, "],\"rows\":[");
  if (only_validates)
    admission_note(&g->job,
                   "The statement is valid. It was not run, because validate_only is set.");
  if (only_validates || write_rows(reply)) write_summary(reply, sql);
}

void guarded_reply(guarded *g, buffer *reply, bool is_json, sqlite3_context *context) {
  if (failed(&g->error) && !g->error.code) {
    buffer_free(reply);
    return error_result(&g->error, context);
  }
  if (failed(&g->error)) {
    reply->size = 0;
    json_write_refusal(reply, &g->error);
  }
  buffer_result(reply, context);
  if (is_json) sqlite3_result_subtype(context, JSON_SUBTYPE);
}

void safe_sql_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  text given[3] = {};
  for (int i = 0; i < count; i++)
    if (!(given[i] = text_of_argument(arguments[i])).at &&
        sqlite3_value_type(arguments[i]) != SQLITE_NULL)
      return sqlite3_result_error_nomem(context);
  guarded g;
  envelope reply = {.g = &g};
  buffer policy_text = {};
  error_clear(&g.error);
  if (options_check(&given[2], "row_limit validate_only policy", &g.error)) {
    if (guarded_begin(&g, sqlite3_user_data(context), option_policy(given[2], &policy_text)))
      answer(&reply, given[0], given[1], given[2]);
    guarded_end(&g);
  }
  guarded_reply(&g, &reply.out, true, context);
  if (policy_text.failed) sqlite3_result_error_nomem(context);
  buffer_free(&policy_text);
}
