/* The scalar forms of the filters, and span_value(): statements about one row. */
#include "filter/run.h"
#include "index/index.h"

/* A statement about one row, compiled once for the caller's statement. */
typedef struct {
  sqlite3_stmt *by_kind[2]; /* of id: the row id, then the text */
  bool uses_snapshot[2];
  row_memo memo;
} point_query;

static void free_point_query(void *pointer) {
  point_query *point = pointer;
  sqlite3_finalize(point->by_kind[0]);
  sqlite3_finalize(point->by_kind[1]);
  memo_free(&point->memo);
  sqlite3_free(point);
}

typedef struct {
  grain grain;
  int text_at; /* which of the two arguments is not the id */
  expr *(*compile)(compiler *c, text source);
  bool is_test, is_remembered;
} point_function;

static bool has_no_subquery(walker *, expr *e) {
  return !e->query && !is_call(e, "spans_trace_user");
}

static bool prepare_point(connection *c, const point_function *f, text written, bool by_text,
                          point_query *kept, error *e) {
  arena a = {.error = e};
  compiler names = {c, &a, f->grain, .for_few_rows = true};
  const grain_info *info = &GRAINS[f->grain];
  expr *wanted = f->compile(&names, written);
  expr *row = expr_binary(&a, OP_EQ, expr_column(&a, info->table, by_text ? info->own_id : "id"),
                          expr_parameter(&a, 1, NULL_VALUE));
  query *q =
      wanted ? filter_query(&a, f->grain, f->is_test ? expr_binary(&a, OP_AND, row, wanted) : row)
             : nullptr;
  printer p = {.arena = &a};
  if (q &&
      core_add_column(&a, q->cores[0], f->is_test ? expr_constant(&a, integer_value(1)) : wanted))
    filter_prepare(c, &p, q, &kept->by_kind[by_text]);
  /* A text id is as likely the parent's as the row's own. */
  kept->uses_snapshot[by_text] =
      f->is_test && !failed(e) && snapshot_is_needed(c) &&
      (by_text || !walk_expr(&(walker){.after = has_no_subquery}, wanted));
  arena_free(&a);
  return !failed(e);
}

static void answer_point(sqlite3_context *context, const point_function *f, point_query *kept,
                         sqlite3_value **arguments, error *e) {
  connection *c = sqlite3_user_data(context);
  sqlite3_value *id = arguments[!f->text_at];
  bool by_text = sqlite3_value_type(id) == SQLITE_TEXT;
  sqlite3_stmt **statement = &kept->by_kind[by_text];
  if (!*statement) {
    text written = text_of_argument(arguments[f->text_at]);
    if (!written.at && sqlite3_value_type(arguments[f->text_at]) != SQLITE_NULL) error_no_memory(e);
    if (failed(e) || !prepare_point(c, f, written, by_text, kept, e)) return;
  }
  if (kept->uses_snapshot[by_text] && (by_text || sqlite3_value_type(id) == SQLITE_INTEGER))
    return sqlite3_result_int(
        context,
        snapshot_selects(context, f->grain, text_of_argument(arguments[f->text_at]), id, e));
  const value *row = nullptr;
  bool uses_memo = f->is_remembered && sqlite3_value_type(id) == SQLITE_INTEGER;
  if (uses_memo && memo_find(&kept->memo, c, sqlite3_value_int64(id), &row))
    return value_result(row ? row[0] : NULL_VALUE, context);
  if (sqlite3_value_type(id) == SQLITE_NULL ||
      !error_check(e, c->db, sqlite3_bind_value(*statement, 1, id)))
    return;
  bool has_row = connection_step(c, *statement, e);
  if (uses_memo) memo_add(&kept->memo, sqlite3_value_int64(id), has_row ? *statement : nullptr, e);
  if (f->is_test)
    sqlite3_result_int(context, has_row);
  else if (has_row)
    sqlite3_result_value(context, sqlite3_column_value(*statement, 0));
  sqlite3_reset(*statement);
}

static void call_point(sqlite3_context *context, sqlite3_value **arguments, point_function f) {
  point_query *kept = sqlite3_get_auxdata(context, f.text_at),
              *point = kept ? kept : sqlite3_malloc(sizeof *point);
  if (!point) return sqlite3_result_error_nomem(context);
  if (!kept) *point = (point_query){};
  error e;
  error_clear(&e);
  answer_point(context, &f, point, arguments, &e);
  if (failed(&e)) error_result(&e, context);
  if (!kept) sqlite3_set_auxdata(context, f.text_at, point, free_point_query);
}

/* span_filter(filter, id) */
void span_filter_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  call_point(context, arguments,
             (point_function){GRAIN_SPAN, 0, filter_condition, .is_test = true});
}

/* trace_filter(filter, id) */
void trace_filter_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  call_point(context, arguments,
             (point_function){GRAIN_TRACE, 0, filter_condition, .is_test = true});
}

/* session_filter(filter, id) */
void session_filter_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  call_point(context, arguments,
             (point_function){GRAIN_SESSION, 0, filter_condition, .is_test = true});
}

static expr *projection_of(compiler *c, text projection) {
  if (!projection.at) projection = TEXT("");
  expr *projected = compile_projection(c, projection);
  if (!projected) error_show_place(c->arena->error, projection, "projection");
  return projected;
}

/* span_value(id, projection) */
void span_value_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  call_point(context, arguments,
             (point_function){.grain = GRAIN_SPAN, .text_at = 1, .compile = projection_of});
}

static expr *user_of_trace(compiler *c, text) {
  return compile_template(c, TRACE_USER_SQL, nullptr, nullptr);
}

/* spans_trace_user(constant, trace_rowid). A subquery would search the trace again for each span.
 */
void trace_user_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  call_point(context, arguments,
             (point_function){GRAIN_TRACE, 0, user_of_trace, .is_remembered = true});
}
