/* From a compiled condition to a prepared statement. */
#include "filter/run.h"

expr *filter_condition(compiler *c, text filter) {
  if (!filter.at)
    return filter_refuse(c->arena, NO_OFFSET, "the filter is NULL",
                         "pass the empty string to select every row"),
           nullptr;
  expr *condition = compile_filter(c, filter);
  if (!condition) error_show_place(c->arena->error, filter, "filter");
  return condition;
}

const char *filter_number_sql(connection *c, arena *a, text expression) {
  compiler numbers = {c, a, GRAIN_SPAN, .for_few_rows = true};
  if (!expression.at) expression = TEXT("");
  const expr *number = compile_number(&numbers, expression);
  if (!number) return error_show_place(a->error, expression, "expression"), nullptr;
  printer p = {.arena = a};
  print_expr(&p, number);
  return print_finish(&p);
}

query *filter_query(arena *a, grain g, expr *condition) {
  query *q = condition ? query_new(a) : nullptr;
  source *table = q ? ARENA_NEW(a, source) : nullptr;
  if (!table || !source_list_add(a, &q->cores[0]->from, table)) return nullptr;
  table->name = GRAINS[g].table;
  table->offset = NO_OFFSET;
  bool is_always = condition->kind == EXPR_LITERAL && condition->constant.integer == 1;
  q->cores[0]->where = is_always ? nullptr : condition;
  return q;
}

expr *filter_in_project(compiler *c, expr *name, bool row_by_row) {
  const char *owner = c->grain == GRAIN_TRACE     ? "self.project_rowid"
                      : c->grain == GRAIN_SESSION ? "self.project_id"
                                                  : "t.project_rowid";
  const char *test =
      arena_format(c->arena, "%s = (SELECT j.id FROM projects j WHERE j.name = ?1)", owner);
  const char *shape = c->grain != GRAIN_SPAN ? "%s"
                      : row_by_row
                          ? "EXISTS (SELECT 1 FROM traces t WHERE t.id = self.trace_rowid AND %s)"
                          : "self.trace_rowid IN (SELECT t.id FROM traces t WHERE %s)";
  return test ? compile_template(c, arena_format(c->arena, shape, test), nullptr, &name) : nullptr;
}

static void explain(error *e) {
  bool is_missing = strncmp(e->message, "no such table: ", 15) == 0 ||
                    strncmp(e->message, "no such column: ", 16) == 0;
  if (is_missing)
    error_hint(e, "the filter needs it, and this database lacks it, as files from older releases "
                  "of Phoenix may");
  if (strstr(e->message, "parser stack overflow"))
    error_hint(e, "the filter nests deeper than this version of SQLite can parse");
}

bool filter_prepare(connection *c, printer *p, query *q, sqlite3_stmt **statement) {
  if (!q) return false;
  p->parameters = (expr_list){};
  print_query(p, q);
  const char *sql = print_finish(p);
  sqlite3_stmt *fresh = nullptr;
  if (sql && !connection_prepare(c, sql, &fresh, p->arena->error)) explain(p->arena->error);
  return print_adopt(p, fresh, statement);
}

/* A filter then reads the temp table, of which the index knows nothing. */
static bool temp_hides_a_table(connection *c, error *e) {
  if (!sqlite3_db_filename(c->db, "temp")) return false;
  sqlite3_stmt *names;
  bool hides = false;
  connection_prepare_trusted(
      c, "SELECT name FROM temp.sqlite_master WHERE type IN ('table', 'view')", &names, e);
  while (!hides && !failed(e) && connection_step_trusted(c, names, e)) {
    const char *name = text_of_column(names, 0).at;
    hides = name ? known_table_named(name) != nullptr : !error_no_memory(e);
  }
  sqlite3_finalize(names);
  return hides || failed(e);
}

bool filter_use_index(connection *c, arena *a, query *q, index_eagerness eagerness,
                      bool (*adopt)(void *job), void *job) {
  error *e = a->error, attempt;
  error_clear(&attempt);
  a->error = &attempt;
  admission names = {.connection = c, .arena = a};
  if (sqlite3_txn_state(c->db, "main") != SQLITE_TXN_NONE && schema_refresh(c, &attempt) &&
      index_is_in_schema(c) && !temp_hides_a_table(c, &attempt) && query_resolve(&names, q))
    index_accelerate(c, a, q, eagerness, adopt, job);
  admission_free(&names);
  a->error = e;
  return !error_ends_statement(&attempt) || error_copy(e, &attempt);
}

typedef struct {
  connection *connection;
  printer *printer;
  query *query;
  sqlite3_stmt **statement;
} preparation;

static bool prepare_again(void *job) {
  const preparation *given = job;
  return filter_prepare(given->connection, given->printer, given->query, given->statement);
}

bool filter_prepare_indexed(connection *c, printer *p, query *q, sqlite3_stmt **statement) {
  preparation job = {c, p, q, statement};
  return prepare_again(&job) &&
         (!index_may_exist(c) ||
          filter_use_index(c, p->arena, q, INDEX_SURE_GAINS, prepare_again, &job));
}

query *filter_ids_query(compiler *c, expr *condition) {
  query *q = filter_query(c->arena, c->grain, condition);
  return q && core_add_column(c->arena, q->cores[0],
                              expr_column(c->arena, GRAINS[c->grain].table, "id"))
             ? q
             : nullptr;
}
