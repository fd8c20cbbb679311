/* A filter table inside guarded SQL, as a query of the base tables that the column index can plan.
 */
#include "filter/rows_table.h"
#include "index/index.h"

typedef struct {
  walker base;
  admission *job;
  source_list left_alone;
} describer;

/* The cast changes no number, but keeps the affinity that the filter table declares. */
static expr *describe_column(compiler *c, const field *f) {
  const char *sql = field_sql(c->connection, c->arena, c->grain, f);
  if (sql && f->type == TYPE_NUMBER && f->sql)
    sql = arena_format(c->arena, "CAST(%s AS %s)", sql,
                       affinity_of_type(rows_column_type(f)) == AFFINITY_REAL ? "REAL" : "NUMERIC");
  return compile_template(c, sql, nullptr, nullptr);
}

/* SELECT, for each column of the table, its field if the statement uses it and NULL if not. */
static bool describe_table(admission *job, source *from, compiler c) {
  arena *a = job->arena;
  expr *condition =
      compile_filter(&c, from->arguments.count ? from->arguments.at[0]->constant.bytes : TEXT(""));
  if (from->arguments.count == 2)
    condition =
        expr_binary(a, OP_AND, condition, filter_in_project(&c, from->arguments.at[1], false));
  query *q = filter_query(a, c.grain, condition);
  for (int i = 0; q && i < from->column_count; i++) {
    bool is_used = from->columns[i].is_used;
    if (is_used && i >= rows_column_count(c.grain)) return true;
    if (!core_add_column(a, q->cores[0],
                         is_used ? describe_column(&c, &GRAINS[c.grain].fields[i])
                                 : expr_constant(a, NULL_VALUE)))
      return false;
  }
  if (!q || !query_resolve(job, q)) return false;
  from->equivalent = q;
  return true;
}

static bool describe_source(walker *w, source *from) {
  describer *d = (describer *)w;
  const grain_info *info = from->equivalent ? nullptr : grain_of_source(from);
  for (int i = 0; i < d->left_alone.count; i++)
    if (d->left_alone.at[i] == from) return true;
  return !info || (from->arguments.count == 2 && !is_text_constant(from->arguments.at[1])) ||
         describe_table(d->job, from, compiler_for(d->job, info));
}

/* The column of a filter table whose declared type `e` has, if any. */
static const expr *typed_by_filter(expr *e) {
  for (e = unaliased(e); e->kind == EXPR_SUBQUERY || definition_of(e); e = unaliased(e))
    e = e->query ? e->query->cores[0]->columns[0].value : definition_of(e);
  return e->kind == EXPR_COLUMN && e->source && grain_of_source(e->source) ? e : nullptr;
}

/* No expression compares as a time column does with what may not be a time, or as a column of no
 * type does with one of text. And the base tables do not declare JSON as text. */
static bool needs_declared_type(const expr *column, expr *other) {
  const char *type = column_of(column)->type;
  return column->time ? is_call(other, "spans_instant")
         : affinity_of_type(type ? type : "") == AFFINITY_BLOB
             ? affinity_of_expr(other) == AFFINITY_TEXT
             : word_in(column_of(column)->name, "attributes events");
}

static bool check_pair(describer *d, expr *left, expr *right) {
  for (int side = 0; side < 2; side++) {
    expr *own = side ? right : left, *other = side ? left : right;
    const expr *column = typed_by_filter(own);
    if (column && needs_declared_type(column, other) &&
        !source_list_add(d->job->arena, &d->left_alone, column->source))
      return false;
    for (int i = 0; own->kind == EXPR_ROW && i < own->arguments.count; i++)
      if ((column = typed_by_filter(argument(own, i))) &&
          !source_list_add(d->job->arena, &d->left_alone, column->source))
        return false;
  }
  return true;
}

static bool check_comparison(walker *w, expr *e) {
  describer *d = (describer *)w;
  bool compares =
      is_comparison(e->op) || e->kind == EXPR_BETWEEN || e->kind == EXPR_IN || e->has_operand;
  if (e->kind == EXPR_IN && e->query)
    return check_pair(d, argument(e, 0), e->query->cores[0]->columns[0].value);
  for (int i = 1; compares && i < e->arguments.count; i++)
    if (!check_pair(d, argument(e, 0), argument(e, i))) return false;
  return true;
}

bool filter_describe(admission *job, query *q) {
  describer d = {.base.after = check_comparison, .job = job};
  if (!walk_query(&d.base, q)) return false;
  d.base = (walker){.on_source = describe_source};
  return walk_query(&d.base, q);
}
