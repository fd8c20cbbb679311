/* From a compiled condition to a prepared statement. */
#include "filter/run.h"

#include "index/index.h"

expr *filter_condition(compiler *c, text filter) {
  if (!filter.at)
    return filter_refuse(c->arena, NO_OFFSET, "the filter is NULL",
                         "pass the empty string to select every row"),
           NULL;
  expr *condition = compile_filter(c, filter);
  if (!condition) error_show_place(c->arena->error, filter, "filter");
  return condition;
}

const char *filter_number_sql(connection *c, arena *a, text expression) {
  compiler numbers = {c, a, GRAIN_SPAN, .for_few_rows = true};
  if (!expression.at) expression = TEXT("");
  const expr *number = compile_number(&numbers, expression);
  if (!number) return error_show_place(a->error, expression, "expression"), NULL;
  printer p = {.arena = a};
  print_expr(&p, number);
  return print_finish(&p);
}

query *filter_query(arena *a, grain g, expr *condition) {
  query *q = condition ? query_new(a) : NULL;
  source *table = q ? ARENA_NEW(a, source) : NULL;
  if (!table || !source_list_add(a, &q->cores[0]->from, table)) return NULL;
  table->name = GRAINS[g].table;
  table->offset = NO_OFFSET;
  bool is_always = condition->kind == EXPR_LITERAL && condition->constant.integer == 1;
  q->cores[0]->where = is_always ? NULL : condition;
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
  return test ? compile_template(c, arena_format(c->arena, shape, test), NULL, &name) : NULL;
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
  *statement = NULL;
  if (!q) return false;
  p->parameters = (expr_list){0};
  print_query(p, q);
  const char *sql = print_finish(p);
  if (!sql) return false;
  if (connection_prepare(c, sql, statement, p->arena->error)) return print_bind(p, *statement);
  explain(p->arena->error);
  return false;
}

bool filter_prepare_indexed(connection *c, printer *p, query *q, sqlite3_stmt **statement) {
  /* Preparing the plain statement is what checks it against the policy and the host's rules. */
  if (!filter_prepare(c, p, q, statement) || !index_may_exist(c)) return !failed(p->arena->error);
  error *e = p->arena->error, attempt;
  error_clear(&attempt);
  p->arena->error = &attempt;
  admission job = {.connection = c, .arena = p->arena};
  bool is_answered = sqlite3_txn_state(c->db, "main") != SQLITE_TXN_NONE &&
                     schema_refresh(c, &attempt) && query_resolve(&job, q) &&
                     index_accelerate(c, p->arena, q, INDEX_SURE_GAINS).has_changed_tree;
  admission_free(&job);
  p->arena->error = e;
  if (attempt.rc == SQLITE_NOMEM || attempt.rc == SQLITE_INTERRUPT) return error_copy(e, &attempt);
  if (!is_answered || failed(&attempt)) return true;
  sqlite3_finalize(*statement);
  return filter_prepare(c, p, q, statement);
}
