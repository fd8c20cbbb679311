/* span_filter_sql() and span_filter_check(): what a filter means, with no row read. */
#include "filter/run.h"

static bool read_arguments(int count, sqlite3_value **arguments, text *filter, grain *g, error *e) {
  *filter = text_of_argument(arguments[0]);
  bool has_grain = count > 1 && sqlite3_value_type(arguments[1]) != SQLITE_NULL;
  text name = has_grain ? text_of_argument(arguments[1]) : TEXT("span");
  if (!name.at || (!filter->at && sqlite3_value_type(arguments[0]) != SQLITE_NULL))
    return error_no_memory(e);
  for (*g = 0; *g < GRAIN_COUNT; ++*g)
    if (text_is_name(name, GRAINS[*g].name)) return true;
  return error_set(e, SQLITE_ERROR, "the grain must be 'span', 'trace' or 'session'");
}

/* span_filter_sql(filter [, grain]) */
void filter_sql_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  error e;
  error_clear(&e);
  arena a = {.error = &e};
  compiler c = {.connection = sqlite3_user_data(context), .arena = &a};
  text filter;
  printer p = {.arena = &a};
  const query *q = read_arguments(count, arguments, &filter, &c.grain, &e)
                       ? filter_ids_query(&c, filter_condition(&c, filter))
                       : nullptr;
  if (q) print_query(&p, q);
  buffer_result(&p.out, context);
  if (failed(&e)) error_result(&e, context);
  arena_free(&a);
}

static void write_verdict(buffer *out, const error *e, warning_list warnings) {
  buffer_string(out, failed(e) ? "{\"ok\":false,\"error\":{\"message\":"
                               : "{\"ok\":true,\"error\":null");
  if (failed(e)) {
    json_write_string(out, text_of(e->message));
    buffer_format(
        out, e->offset == NO_OFFSET ? ",\"offset\":null,\"hint\":" : ",\"offset\":%d,\"hint\":",
        e->offset);
    if (e->hint[0])
      json_write_string(out, text_of(e->hint));
    else
      buffer_string(out, "null");
    buffer_char(out, '}');
  }
  buffer_string(out, ",\"warnings\":[");
  for (int i = 0; !failed(e) && i < warnings.count; i++) {
    if (i) buffer_char(out, ',');
    json_write_string(out, text_of(warnings.at[i]));
  }
  buffer_string(out, "]}");
}

static void check(compiler *c, text filter, warning_list *warnings) {
  query *q = filter_ids_query(c, filter_condition(c, filter));
  /* The text can be checked with no database to hand. */
  if (!q || !may_have_column(c->connection->db, "spans", "trace_rowid")) return;
  printer p = {.arena = c->arena};
  sqlite3_stmt *statement = nullptr;
  if (filter_prepare(c->connection, &p, q, &statement)) filter_warn(c, warnings);
  sqlite3_finalize(statement);
}

/* span_filter_check(filter [, grain]) */
void filter_check_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  error e;
  error_clear(&e);
  arena a = {.error = &e};
  compiler c = {.connection = sqlite3_user_data(context), .arena = &a};
  text filter;
  warning_list warnings = {};
  if (!read_arguments(count, arguments, &filter, &c.grain, &e)) return error_result(&e, context);
  check(&c, filter, &warnings);
  if (!failed(&e) || e.rc == SQLITE_ERROR || e.rc == SQLITE_AUTH) {
    buffer out = {};
    write_verdict(&out, &e, warnings);
    buffer_result(&out, context);
    sqlite3_result_subtype(context, JSON_SUBTYPE);
  } else {
    error_result(&e, context);
  }
  arena_free(&a);
}
