/* Whole queries: common tables, `*`, result names, and what ORDER BY refers to. */
#include <stdlib.h>

#include "query/resolve.h"

enum { DEEPEST_RESOLUTION = 220 };

static bool expand_source(admission *job, select_core *core, source *from,
                          const result_column *star) {
  for (int i = 0; i < from->column_count; i++) {
    const source_column *offered = &from->columns[i];
    bool is_bare = !star->star_of;
    if (offered->is_argument || offered->is_rowid || (is_bare && offered->is_absorbed) ||
        column_is_hidden(job, from, i))
      continue;
    expr *e = offered->merged ? expr_copy(job->arena, offered->merged)
                              : use_column(job, from, i, star->offset);
    result_column *column = core_add_column(job->arena, core, e);
    if (!column) return false;
    column->name = offered->name;
    column->from_star = true;
  }
  return spend_effort(job, (int64_t)from->column_count * 50);
}

static bool expand_star(admission *job, select_core *core, const result_column *star,
                        const scope *level) {
  int before = core->column_count;
  job->rewrites |= 1 << REWRITE_STAR;
  for (int i = 0; i < level->leaves.count; i++) {
    source *from = level->leaves.at[i];
    if ((!star->star_of || source_answers_to(from, star->star_of)) &&
        !expand_source(job, core, from, star))
      return false;
  }
  if (core->column_count > before) return true;
  if (star->star_of)
    return error_refuse(job->arena->error, "column_not_allowed", star->offset,
                        "no table in FROM goes by the name %s", star->star_of);
  return error_refuse(job->arena->error, "column_not_allowed", star->offset,
                      "there are no columns for * to stand for");
}

static bool resolve_result(admission *job, select_core *core, const result_column *written,
                           const scope *level) {
  bool was_name = written->value->kind == EXPR_COLUMN;
  const char *name = written->value->name;
  result_column *column = resolve_expr(job, written->value, level)
                              ? core_add_column(job->arena, core, written->value)
                              : nullptr;
  if (!column) return false;
  *column = *written;
  if (column->value->kind == EXPR_COLUMN) name = column->value->name;
  column->name = column->alias ? column->alias
                 : was_name && column->value->kind != EXPR_LITERAL
                     ? name
                     : arena_copy(job->arena, column->spelling);
  return column->name;
}

/* The columns join `core` only when all are resolved, which is how a recursive use can tell. */
static bool resolve_results(admission *job, select_core *core, const scope *level) {
  select_core resolved = {};
  for (int i = 0; i < core->column_count; i++) {
    const result_column *written = &core->columns[i];
    if (!(written->value ? resolve_result(job, &resolved, written, level)
                         : expand_star(job, &resolved, written, level)))
      return false;
    if (resolved.column_count > MOST_COLUMNS)
      return error_refuse(job->arena->error, "unsupported_syntax", written->offset,
                          "a SELECT gives at most %d columns", MOST_COLUMNS);
  }
  core->columns = resolved.columns;
  core->column_count = resolved.column_count;
  return true;
}

static bool resolve_list(admission *job, expr_list list, const scope *level) {
  for (int i = 0; i < list.count; i++)
    if (!resolve_expr(job, list.at[i], level)) return false;
  return true;
}

static bool resolve_values(admission *job, select_core *core, const scope *level) {
  if (!resolve_list(job, core->rows, level)) return false;
  expr_list first = core->rows.at[0]->arguments;
  for (int i = 0; i < first.count; i++) {
    result_column *column = core_add_column(job->arena, core, first.at[i]);
    if (!column || !(column->name = arena_format(job->arena, "column%d", i + 1))) return false;
  }
  return true;
}

static bool resolve_conditions(admission *job, source_list list, const scope *level) {
  for (int i = 0; i < list.count; i++) {
    source *from = list.at[i];
    if (!resolve_conditions(job, from->group, level) ||
        !resolve_list(job, from->arguments, level) || !resolve_expr(job, from->on, level))
      return false;
  }
  return true;
}

static bool resolve_core(admission *job, select_core *core, scope *level) {
  if (core->rows.count) return resolve_values(job, core, level);
  if (!resolve_sources(job, core->from, level) || !resolve_results(job, core, level)) return false;
  for (int i = 0; i < core->window_count; i++)
    if (!resolve_window(job, core->windows[i], level)) return false;
  level->aliases = core;
  return resolve_conditions(job, core->from, level) && resolve_expr(job, core->where, level) &&
         resolve_list(job, core->group, level) && resolve_expr(job, core->having, level);
}

static int position_by_alias(const select_core *core, const expr *key) {
  for (int i = 0; key->kind == EXPR_COLUMN && !key->qualifier && i < core->column_count; i++) {
    const result_column *column = &core->columns[i];
    if ((column->alias || column->from_star) && same_name(column->name, key->name)) return i + 1;
  }
  return 0;
}

static int position_in_compound(const query *q, expr *key) {
  for (int i = 0; i < q->core_count; i++) {
    const select_core *core = q->cores[i];
    int position = position_by_alias(core, key);
    for (int k = 0; !position && k < core->column_count; k++)
      if (expr_equal(core->columns[k].value, key)) position = k + 1;
    if (position) return position;
  }
  return 0;
}

/* A term that names a result column becomes its position, so no printed name can capture it. */
static bool resolve_order_term(admission *job, query *q, expr *term, const scope *level) {
  if (ordinal_of(term)) return resolve_expr(job, term, level);
  if (!spend_effort(job, (int64_t)q->core_count * q->cores[0]->column_count)) return false;
  expr *key = term;
  while (key->kind == EXPR_COLLATE) key = argument(key, 0);
  int position =
      q->core_count > 1 ? position_in_compound(q, key) : position_by_alias(q->cores[0], key);
  if (position) return expr_become(key, expr_constant(job->arena, integer_value(position)));
  if (q->core_count == 1) return resolve_expr(job, term, level);
  error_refuse(job->arena->error, "column_not_allowed", term->offset,
               "ORDER BY after UNION, INTERSECT or EXCEPT must name a result column");
  return error_hint(job->arena->error,
                    "use its name or its position, or order SELECT * FROM (...) outside");
}

bool resolve_common_table(admission *job, common_table *cte, const scope *owner) {
  if (cte->state != CTE_UNSEEN) return true;
  cte->state = CTE_RESOLVING;
  /* The printed name must not capture a table, nor pass with the authorizer as a view. */
  int count;
  const schema_table *tables = schema_tables(job->connection, &count);
  bool shadows = table_function_named(cte->name);
  for (int i = 0; i < count; i++) shadows |= same_name(tables[i].name, cte->name);
  const char *wanted = shadows ? arena_format(job->arena, "%s:with", cte->name) : cte->name;
  if (!(cte->sql_name = unique_name(job->arena, &job->common_names, wanted, ':')) ||
      !resolve_query(job, cte->query, owner))
    return false;
  cte->state = CTE_RESOLVED;
  cte->rank = ++job->common_count;
  return true;
}

static int by_rank(const void *a, const void *b) {
  return (*(common_table *const *)a)->rank - (*(common_table *const *)b)->rank;
}

/* They may use each other in any order; later passes need each after all that it uses. */
static bool resolve_common_tables(admission *job, query *q, const scope *with) {
  for (int i = 0; i < q->cte_count; i++) {
    for (int k = 0; k < i; k++)
      if (same_name(q->ctes[i]->name, q->ctes[k]->name))
        return error_refuse(job->arena->error, "parse_error", q->ctes[i]->offset,
                            "WITH defines %s twice", q->ctes[i]->name);
    if (!spend_effort(job, i) || !resolve_common_table(job, q->ctes[i], with)) return false;
  }
  if (q->cte_count) qsort(q->ctes, (size_t)q->cte_count, sizeof *q->ctes, by_rank);
  return true;
}

bool resolve_query(admission *job, query *q, const scope *outer) {
  error *e = job->arena->error;
  if (++job->depth > DEEPEST_RESOLUTION)
    return error_refuse(e, "unsupported_syntax", NO_OFFSET, "the statement nests too deep");
  scope with = {.outer = outer, .with = q}, level = {};
  if (!resolve_common_tables(job, q, &with)) return false;
  for (int i = 0; i < q->core_count; i++) {
    level = (scope){.outer = &with};
    if (!resolve_core(job, q->cores[i], &level)) return false;
    if (q->cores[i]->column_count == q->cores[0]->column_count) continue;
    error_refuse(e, "execution_error", q->cores[i]->columns[0].offset,
                 "the two sides of %s give %d and %d columns", q->cores[i]->combiner,
                 q->cores[0]->column_count, q->cores[i]->column_count);
    return job->rewrites & 1 << REWRITE_STAR &&
           error_hint(e, "* includes graphql_node_id and latency_ms where a table has them: list "
                         "the columns");
  }
  for (int i = 0; i < q->order.count; i++)
    if (!resolve_order_term(job, q, q->order.at[i].key, &level)) return false;
  bool ok = resolve_expr(job, q->limit, &with) && resolve_expr(job, q->skip, &with);
  job->depth--;
  return ok;
}

bool query_resolve(admission *job, query *q) {
  return resolve_query(job, q, nullptr);
}
