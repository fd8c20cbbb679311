/* The small SQL functions that rewritten statements call. */
#include "base/base64.h"
#include "base/number.h"
#include "base/time_bounds.h"
#include "base/timestamp.h"
#include "catalog/tables.h"
#include "query/query.h"

static bool may_show(connection *c, const char *table, const char *column) {
  error ignored;
  error_clear(&ignored);
  return can_read(c, table, column) &&
         (!c->host_allows || c->host_allows(c->host, table, column, &ignored));
}

/* A function is not told which row it was called for, so look for one that holds the value. */
static bool blame_row(connection *c, const char *table, const char *column, sqlite3_value *time,
                      error *e) {
  if (!may_show(c, table, "id") || !may_show(c, table, column)) return false;
  char sql[128];
  sqlite3_snprintf(sizeof sql, sql, "SELECT id FROM main.%s WHERE %s = ?", table, column);
  error ignored;
  error_clear(&ignored);
  sqlite3_stmt *search;
  if (connection_prepare(c, sql, &search, &ignored) && !sqlite3_bind_value(search, 1, time) &&
      connection_step(c, search, &ignored))
    error_set(e, SQLITE_ERROR,
              "in %s, the row with id %lld has '%!.60s' in %s, which is not a timestamp", table,
              sqlite3_column_int64(search, 0), sqlite3_value_text(time), column);
  sqlite3_finalize(search);
  return failed(e);
}

static void refuse_time(sqlite3_context *context, sqlite3_value *time) {
  connection *c = sqlite3_user_data(context);
  error e;
  error_clear(&e);
  for (const known_table *table = KNOWN_TABLES; table->name; table++)
    if (blame_row(c, table->name, "start_time", time, &e) ||
        blame_row(c, table->name, "end_time", time, &e))
      break;
  error_set(&e, SQLITE_ERROR, "'%!.60s' is not a timestamp", sqlite3_value_text(time));
  error_result(&e, context);
}

static void result_difference(sqlite3_context *context, sqlite3_value *later,
                              sqlite3_value *earlier, double unit) {
  sqlite3_value *given[] = {later, earlier};
  int64_t micros[2];
  for (int i = 0; i < 2; i++) {
    value v;
    if (!value_of_argument(given[i], &v)) return sqlite3_result_error_nomem(context);
    if (v.type == VALUE_NULL) return;
    if (time_of_value(v, &micros[i], nullptr)) continue;
    return refuse_time(context, given[i]);
  }
  sqlite3_result_double(context, (double)(micros[0] - micros[1]) / unit);
}

/* spans_latency_ms(start, end) */
static void latency_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  result_difference(context, arguments[1], arguments[0], 1e3);
}

/* spans_seconds(later, earlier) */
static void seconds_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  result_difference(context, arguments[0], arguments[1], 1e6);
}

/* spans_time(x): the stored spelling of a timestamp, of "now", or of an age such as "-24h" */
static void time_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  value v;
  int64_t micros;
  char spelling[TIMESTAMP_SIZE + 1];
  if (!value_of_argument(arguments[0], &v)) return sqlite3_result_error_nomem(context);
  if (v.type == VALUE_NULL) return;
  if (v.type == VALUE_TEXT ? !timestamp_parse_relative(v.bytes, &micros)
                           : !time_of_value(v, &micros, nullptr))
    return sqlite3_result_error(
        context, "not a time: write 2026-03-12, 2026-03-12T10:30Z, now, or an age such as -24h",
        -1);
  timestamp_format(micros, spelling);
  sqlite3_result_text(context, spelling, TIMESTAMP_SIZE, SQLITE_TRANSIENT);
}

/* spans_instant(x): the stored spelling of any timestamp; anything else, unchanged */
static void instant_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  value v;
  int64_t micros;
  char spelling[TIMESTAMP_SIZE + 1];
  if (!value_of_argument(arguments[0], &v)) return sqlite3_result_error_nomem(context);
  if (!time_of_operand(v, &micros)) return value_result(v, context);
  timestamp_format(micros, spelling);
  sqlite3_result_text(context, spelling, TIMESTAMP_SIZE, SQLITE_TRANSIENT);
}

static void write_node_id(buffer *out, text type, int64_t id) {
  char plain[96];
  sqlite3_snprintf(sizeof plain, plain, "%.*s:%lld", (int)text_prefix(type, 64).size, type.at,
                   (long long)id);
  buffer_base64(out, text_of(plain));
}

/* spans_node_id(type, id) */
static void node_id_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  if (sqlite3_value_type(arguments[1]) == SQLITE_NULL) return;
  buffer out = {};
  write_node_id(&out, text_of_argument(arguments[0]), sqlite3_value_int64(arguments[1]));
  buffer_result(&out, context);
}

/* spans_node_rowid(type, node_id): the id that spans_node_id() would spell so, else an empty blob
 */
static void node_rowid_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  if (sqlite3_value_type(arguments[1]) == SQLITE_NULL) return;
  text type = text_of_argument(arguments[0]), node_id = text_of_argument(arguments[1]);
  buffer plain = {}, again = {};
  int64_t id = 0;
  if (buffer_unbase64(&plain, node_id) && plain.size > type.size + 1 &&
      number_parse_integer((text){plain.at + type.size + 1, plain.size - type.size - 1}, &id))
    write_node_id(&again, type, id);
  if (plain.failed || again.failed || !node_id.at)
    sqlite3_result_error_nomem(context);
  else if (again.size && text_equal(buffer_view(&again), node_id))
    sqlite3_result_int64(context, id);
  else
    sqlite3_result_zeroblob(context, 0);
  buffer_free(&plain);
  buffer_free(&again);
}

const registration QUERY_REGISTRATIONS[] = {
    {"spans_latency_ms", 2, 2, PURE_FUNCTION, latency_function, nullptr},
    {"spans_seconds", 2, 2, PURE_FUNCTION, seconds_function, nullptr},
    {"spans_instant", 1, 1, PURE_FUNCTION, instant_function, nullptr},
    {"spans_time", 1, 1, SQLITE_INNOCUOUS, time_function, nullptr},
    {"spans_node_id", 2, 2, PURE_FUNCTION, node_id_function, nullptr},
    {"spans_node_rowid", 2, 2, PURE_FUNCTION, node_rowid_function, nullptr},
    {}};
