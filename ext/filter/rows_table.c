/* The cursor of span_filter, trace_filter and session_filter. */
#include "base/base64.h"
#include "base/number.h"
#include "base/time_bounds.h"
#include "base/timestamp.h"
#include "filter/rows_search.h"

typedef struct {
  sqlite3_vtab_cursor base;
  error error;
  arena bound; /* for the values of one search */
  uint64_t plan_number;
  rows_plan plan;
  text filter;
  value project;
  bool is_done;
  row_memo memo;
  const value *remembered; /* the current row, if it is the memo's */
  rows_search search;
} rows_cursor;

typedef struct {
  function_table base;
  grain grain;
  int column_count;
} rows_table;

static grain grain_of(const sqlite3_vtab *table) {
  return ((const rows_table *)table)->grain;
}

static int connect(sqlite3 *db, void *aux, int, const char *const *arguments, sqlite3_vtab **table,
                   char **) {
  grain g = (grain)(grain_of_function(arguments[0]) - GRAINS);
  buffer declaration = {};
  buffer_string(&declaration, "CREATE TABLE x(");
  for (const field *f = GRAINS[g].fields; f->flags & FIELD_IN_TABLE; f++)
    buffer_format(&declaration, "%s %s, ", f->name, rows_column_type(f));
  buffer_string(&declaration, "expr" ARGUMENT_TYPE ", in_project" ARGUMENT_TYPE ")");
  int rc = table_connect(db, aux, buffer_terminate(&declaration), sizeof(rows_table), table);
  buffer_free(&declaration);
  if (rc != SQLITE_OK) return rc;
  ((rows_table *)*table)->grain = g;
  ((rows_table *)*table)->column_count = rows_column_count(g);
  return SQLITE_OK;
}

/* SQLite carries a plan to xFilter as a string: its number, a space, and its bytes. */
static int best_index(sqlite3_vtab *table, sqlite3_index_info *info) {
  rows_plan plan;
  memset(&plan, 0, sizeof plan);
  int rc = rows_choose_plan(grain_of(table), info, &plan);
  if (rc != SQLITE_OK) return rc;
  size_t size = sizeof plan;
  while (size && !((const char *)&plan)[size - 1]) size--;
  buffer spelled = {};
  table_number_plan(table, &spelled);
  buffer_base64(&spelled, (text){(const char *)&plan, size});
  return table_set_plan(info, &spelled);
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **result) {
  int rc = table_open(table, sizeof(rows_cursor), result);
  rows_cursor *cursor = (rows_cursor *)*result;
  if (!cursor) return rc;
  cursor->search.connection = ((function_table *)table)->connection;
  cursor->search.compiled.error = cursor->bound.error = &cursor->error;
  return SQLITE_OK;
}

static void free_cursor(sqlite3_vtab_cursor *cursor) {
  search_forget(&((rows_cursor *)cursor)->search);
  sqlite3_free(cursor);
}

static int close_cursor(sqlite3_vtab_cursor *base) {
  rows_cursor *cursor = (rows_cursor *)base;
  memo_free(&cursor->memo);
  arena_free(&cursor->bound);
  if (!cursor->search.is_reusable) return free_cursor(base), SQLITE_OK;
  sqlite3_reset(cursor->search.statement);
  sqlite3_clear_bindings(cursor->search.statement);
  return table_keep_cursor(base, free_cursor);
}

static value list_of_ids(rows_cursor *cursor, sqlite3_value *list) {
  buffer json = {};
  sqlite3_value *item;
  buffer_char(&json, '[');
  int rc = sqlite3_vtab_in_first(list, &item);
  for (; rc == SQLITE_OK && item; rc = sqlite3_vtab_in_next(list, &item)) {
    int type = sqlite3_value_numeric_type(item);
    int64_t id = sqlite3_value_int64(item);
    if (type != SQLITE_INTEGER &&
        (type != SQLITE_FLOAT || sqlite3_value_double(item) != (double)id))
      continue;
    if (json.size > 1) buffer_char(&json, ',');
    number_write_integer(&json, id);
  }
  buffer_char(&json, ']');
  error_check(&cursor->error, cursor_connection(&cursor->base)->db, rc);
  text ids = arena_adopt(&cursor->bound, &json);
  return ids.at ? text_value(ids) : NULL_VALUE;
}

static void set_time_bounds(rows_cursor *cursor, expr *const *bounds, operation op, value given) {
  int64_t micros = 0;
  char *stored = arena_alloc(&cursor->bound, TIMESTAMP_SIZE + 1);
  if (given.type != VALUE_NULL && !time_of_operand(given, &micros)) {
    error_set(&cursor->error, SQLITE_ERROR,
              "a time column is compared with something that is not a time");
    error_hint(&cursor->error, "write '2026-03-11T13:07:00Z', or datetime('now', '-1 day')");
  }
  if (stored) timestamp_format(micros, stored);
  for (int i = 0; i < 2 && bounds[i]; i++) {
    size_t size = timestamp_bound_size(micros, op == OP_EQ ? i == 0 : op == OP_GE || op == OP_LT);
    bounds[i]->constant =
        stored && given.type != VALUE_NULL ? text_value((text){stored, size}) : NULL_VALUE;
  }
}

static void set_parameters(rows_cursor *cursor, sqlite3_value **arguments) {
  const rows_plan *plan = &cursor->plan;
  rows_query *q = &cursor->search.query;
  if (q->project) q->project->constant = cursor->project;
  for (int i = 0; i < plan->test_count; i++) {
    if (plan->skipped_tests >> i & 1) continue;
    value given = plan->tests[i].is_list ? list_of_ids(cursor, arguments[i])
                                         : value_keep_argument(&cursor->bound, arguments[i]);
    if (GRAINS[grain_of(cursor->base.pVtab)].fields[plan->tests[i].column].type == TYPE_TIME)
      set_time_bounds(cursor, q->tests[i], plan->tests[i].op, given);
    else
      q->tests[i][0]->constant = given;
  }
  if (!plan->has_limit) return;
  /* SQLite still skips the offset itself. */
  int64_t limit = sqlite3_value_int64(arguments[plan->test_count]),
          offset = plan->has_offset ? sqlite3_value_int64(arguments[plan->test_count + 1]) : 0;
  if (limit >= 0 && offset > 0 && ckd_add(&limit, limit, offset)) limit = -1;
  q->limit->constant = integer_value(plan->skipped_tests ? -1 : limit);
}

static bool read_plan(rows_cursor *cursor, const char *spelled, rows_plan *plan) {
  buffer bytes = {};
  buffer_unbase64(&bytes, text_of(spelled));
  memset(plan, 0, sizeof *plan);
  if (bytes.size) memcpy(plan, bytes.at, bytes.size);
  if (bytes.failed) error_no_memory(&cursor->error);
  buffer_free(&bytes);
  return !failed(&cursor->error);
}

static unsigned tests_to_skip(const rows_cursor *cursor, sqlite3_value **arguments) {
  const field *fields = GRAINS[grain_of(cursor->base.pVtab)].fields;
  unsigned skipped = 0;
  for (int i = 0; i < cursor->plan.test_count; i++) {
    int type = fields[cursor->plan.tests[i].column].type == TYPE_TEXT
                   ? sqlite3_value_type(arguments[i])
                   : SQLITE_NULL;
    skipped |= (unsigned)(type == SQLITE_INTEGER || type == SQLITE_FLOAT) << i;
  }
  return skipped;
}

/* A join searches once for each outer row, and a host runs its statement many times. */
static bool prepare_search(rows_cursor *cursor, const char *spelled, sqlite3_value **arguments) {
  rows_search *search = &cursor->search;
  uint64_t number = table_plan_number(&spelled);
  if (number != cursor->plan_number) {
    search_forget(search);
    cursor->plan_number = read_plan(cursor, spelled, &cursor->plan) ? number : 0;
  }
  const rows_plan *plan = &cursor->plan;
  if (failed(&cursor->error)) return false;
  text filter = plan->given & GIVEN_FILTER ? text_of_argument(*arguments) : TEXT("");
  if (!filter.at && sqlite3_value_type(*arguments) != SQLITE_NULL)
    return error_no_memory(&cursor->error);
  arguments += plan->given & GIVEN_FILTER;
  cursor->project =
      plan->given & GIVEN_PROJECT ? value_keep_argument(&cursor->bound, *arguments++) : NULL_VALUE;
  bool has_project = cursor->project.type != VALUE_NULL;
  unsigned skipped_before = plan->skipped_tests;
  cursor->plan.skipped_tests = tests_to_skip(cursor, arguments);
  if (search->is_reusable && plan->skipped_tests == skipped_before && filter.at &&
      text_equal(filter, cursor->filter) && has_project == (search->query.project != nullptr)) {
    set_parameters(cursor, arguments);
    return !failed(&cursor->error) && search_rewind(search);
  }
  search_forget(search);
  memo_free(&cursor->memo);
  compiler names = {.connection = search->connection,
                    .arena = &search->compiled,
                    .grain = grain_of(cursor->base.pVtab)};
  if (!rows_build_query(&names, plan, filter, has_project, &search->query)) return false;
  cursor->filter = (text){arena_copy(&search->compiled, filter), filter.size};
  set_parameters(cursor, arguments);
  return !failed(&cursor->error) && search_prepare(search, plan);
}

static int next(sqlite3_vtab_cursor *base) {
  rows_cursor *cursor = (rows_cursor *)base;
  cursor->is_done = cursor->remembered || !search_next(&cursor->search);
  return cursor->is_done ? error_to_table(&cursor->error, base->pVtab) : SQLITE_OK;
}

/* The row id, if the search is for that alone and its row is costly to work out. */
static const value *memo_key(const rows_cursor *cursor) {
  const rows_plan *plan = &cursor->plan;
  bool by_id = plan->test_count == 1 && plan->tests[0].column == 0 && plan->tests[0].op == OP_EQ &&
               !plan->has_limit;
  const value *id = by_id && cursor->search.query.has_totals && !cursor->search.query.project
                        ? &cursor->search.query.tests[0][0]->constant
                        : nullptr;
  return id && id->type == VALUE_INTEGER ? id : nullptr;
}

static int filter(sqlite3_vtab_cursor *base, int, const char *spelled, int,
                  sqlite3_value **arguments) {
  rows_cursor *cursor = (rows_cursor *)base;
  connection *c = cursor_connection(base);
  error_clear(&cursor->error);
  arena_reset(&cursor->bound);
  cursor->remembered = nullptr;
  cursor->is_done = true;
  if (!prepare_search(cursor, spelled, arguments))
    return error_to_table(&cursor->error, base->pVtab);
  const value *id = memo_key(cursor);
  if (!id) return next(base);
  if (!memo_find(&cursor->memo, c, id->integer, &cursor->remembered)) {
    bool has_row = connection_step(c, cursor->search.statement, &cursor->error);
    cursor->remembered = memo_add(&cursor->memo, id->integer,
                                  has_row ? cursor->search.statement : nullptr, &cursor->error);
  }
  cursor->is_done = !cursor->remembered;
  return error_to_table(&cursor->error, base->pVtab);
}

static int eof(sqlite3_vtab_cursor *base) {
  return ((rows_cursor *)base)->is_done;
}

static int column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index) {
  rows_cursor *cursor = (rows_cursor *)base;
  int first_argument = ((rows_table *)base->pVtab)->column_count;
  int place = index < first_argument ? cursor->search.query.places[index] : -1;
  if (index >= first_argument)
    value_result(index == first_argument ? text_value(cursor->filter) : cursor->project, context);
  else if (place >= 0 && cursor->remembered)
    value_result(cursor->remembered[place], context);
  else if (place >= 0 && search_has_ids(&cursor->search))
    sqlite3_result_int64(context, search_row_id(&cursor->search));
  else if (place >= 0)
    sqlite3_result_value(context, sqlite3_column_value(cursor->search.statement, place));
  return SQLITE_OK;
}

static int rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *result) {
  rows_cursor *cursor = (rows_cursor *)base;
  *result = cursor->remembered ? cursor->remembered[0].integer : search_row_id(&cursor->search);
  return SQLITE_OK;
}

const sqlite3_module ROWS_MODULE = {.xConnect = connect,
                                    .xBestIndex = best_index,
                                    .xDisconnect = table_disconnect,
                                    .xOpen = open_cursor,
                                    .xClose = close_cursor,
                                    .xFilter = filter,
                                    .xNext = next,
                                    .xEof = eof,
                                    .xColumn = column,
                                    .xRowid = rowid};
