/* A copy of a common table's query for one of its uses, so that each can be dissolved by itself. */
#include "index/plan.h"

enum { TALLEST_COPIED = 100, MOST_COPIED_NODES = 2000 };

typedef struct {
  planner *planner;
  source_list originals, copies;
  int nodes;
} copier;

/* NULL for a subquery, and for an expression that is too large. */
static expr *copy_expr(copier *c, expr *e, int depth) {
  e = unaliased(e);
  if (e->query || e->equivalent || depth > TALLEST_COPIED || ++c->nodes > MOST_COPIED_NODES)
    return NULL;
  arena *a = c->planner->tree;
  expr *copy = expr_copy(a, e);
  if (!copy) return NULL;
  for (int i = 0; i < c->originals.count; i++)
    if (e->source == c->originals.at[i]) copy->source = c->copies.at[i];
  copy->arguments = (expr_list){0};
  for (int i = 0; i < e->arguments.count; i++) {
    expr *part = copy_expr(c, argument(e, i), depth + 1);
    if (!part || !expr_list_add(a, &copy->arguments, part)) return NULL;
  }
  return copy;
}

static bool copy_in_place(copier *c, expr **e) {
  return !*e || (*e = copy_expr(c, *e, 0));
}

static bool copy_source(copier *c, const source *from, const source *user) {
  arena *a = c->planner->tree;
  source *copy = ARENA_NEW(a, source);
  if (!copy || from->is_call || (!from->table && !from->cte)) return false;
  *copy = *from;
  copy->equivalent = NULL, copy->is_dissolved = false;
  copy->label = arena_format(a, "%s:%s", user->label, from->label);
  if (from->cte) from->cte->uses++;
  return copy->label && source_list_add(a, &c->copies, copy);
}

query *copy_for_use(planner *p, const source *user) {
  const select_core *core = user->cte->query->cores[0];
  copier c = {.planner = p, .originals = core->from};
  for (int i = 0; i < core->from.count; i++)
    if (!copy_source(&c, core->from.at[i], user)) return NULL;
  query *q = query_new(p->tree);
  if (!q) return NULL;
  select_core *copy = q->cores[0];
  copy->from = c.copies, copy->where = core->where;
  for (int i = 0; i < core->column_count; i++) {
    expr *column = copy_expr(&c, core->columns[i].value, 0);
    if (!column || !core_add_column(p->tree, copy, column)) return NULL;
  }
  for (int i = 0; i < c.copies.count; i++)
    if (!copy_in_place(&c, &c.copies.at[i]->on)) return NULL;
  return copy_in_place(&c, &copy->where) ? q : NULL;
}
