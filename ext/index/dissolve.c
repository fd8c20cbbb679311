/* Which subqueries can give way to their own tables. A common table with several uses is copied for
 * each. */
#include "index/plan.h"

enum { TALLEST_COPIED = 100, MOST_COPIED_NODES = 2000, MOST_COPIES = 32 };

typedef struct {
  planner *planner;
  source_list originals, copies;
  int nodes;
} copier;

/* NULL for a subquery, and for an expression that is too large. */
static expr *copy_expr(copier *c, expr *e, int depth) {
  e = unaliased(e);
  if (e->query || e->equivalent || depth > TALLEST_COPIED || ++c->nodes > MOST_COPIED_NODES)
    return nullptr;
  arena *a = c->planner->tree;
  expr *copy = expr_copy(a, e);
  if (!copy) return nullptr;
  for (int i = 0; i < c->originals.count; i++)
    if (e->source == c->originals.at[i]) copy->source = c->copies.at[i];
  copy->arguments = (expr_list){};
  for (int i = 0; i < e->arguments.count; i++) {
    expr *part = copy_expr(c, argument(e, i), depth + 1);
    if (!part || !expr_list_add(a, &copy->arguments, part)) return nullptr;
  }
  return copy;
}

static bool copy_in_place(copier *c, expr **e) {
  return !*e || (*e = copy_expr(c, *e, 0));
}

static bool copy_source(copier *c, const source *from, const source *user) {
  arena *a = c->planner->tree;
  source *copy = ARENA_NEW(a, source);
  if (!copy || (from->is_call && !answer_of(from)) || (!from->table && !from->cte)) return false;
  *copy = *from;
  copy->equivalent = nullptr, copy->is_dissolved = false;
  copy->label = arena_format(a, "%s:%s", user->label, from->label);
  if (from->cte) from->cte->uses++;
  return copy->label && source_list_add(a, &c->copies, copy);
}

/* NULL if the query is not a simple one over tables and common tables. */
static query *copy_for_use(planner *p, const source *user) {
  const select_core *core = user->cte->query->cores[0];
  copier c = {.planner = p, .originals = core->from};
  for (int i = 0; i < core->from.count; i++)
    if (!copy_source(&c, core->from.at[i], user)) return nullptr;
  query *q = query_new(p->tree);
  if (!q) return nullptr;
  select_core *copy = q->cores[0];
  copy->from = c.copies, copy->where = core->where;
  for (int i = 0; i < core->column_count; i++) {
    expr *column = copy_expr(&c, core->columns[i].value, 0);
    if (!column || !core_add_column(p->tree, copy, column)) return nullptr;
  }
  for (int i = 0; i < c.copies.count; i++)
    if (!copy_in_place(&c, &c.copies.at[i]->on)) return nullptr;
  return copy_in_place(&c, &copy->where) ? q : nullptr;
}

static bool throws_no_dice(walker *, expr *e) {
  return !is_call(e, "random") && !is_call(e, "randomblob");
}

static bool reads_no_dice(walker *w, source *from) {
  common_table *cte = from->cte;
  if (cte && cte->dice == DICE_UNKNOWN) {
    cte->dice = DICE_NONE; /* for its own recursive uses */
    if (!walk_query(w, cte->query)) cte->dice = DICE_THROWN;
  }
  return !cte || cte->dice == DICE_NONE;
}

bool is_repeatable(expr *e) {
  return walk_expr(&(walker){.after = throws_no_dice, .on_source = reads_no_dice}, e);
}

typedef struct {
  walker base;
  source_list own;
  bool reads_own;
} definition_check;

static bool check_part(walker *w, expr *e) {
  definition_check *check = (definition_check *)w;
  for (int i = 0; e->kind == EXPR_COLUMN && i < check->own.count; i++)
    check->reads_own |= e->source == check->own.at[i];
  return e->kind != EXPR_COLLATE;
}

/* Whether a column's definition means the same in the place of its name. A constant does not: it
 * can be a position in ORDER BY, the TRUE of IS TRUE, or what moves an aggregate to another query.
 * And a column's collation is weaker than one that is spelled out. */
static bool can_be_spelled_out(const select_core *core, expr *definition) {
  definition_check check = {{.after = check_part}, core->from, false};
  return walk_expr(&check.base, definition) && check.reads_own && is_repeatable(definition);
}

static bool is_null_without_row(expr *e) {
  e = unaliased(e);
  if (e->kind == EXPR_COLUMN) return true;
  bool passes_null = e->kind == EXPR_CAST || e->op >= OP_LT || e->op == OP_EQ || e->op == OP_NE;
  for (int i = 0; passes_null && i < e->arguments.count; i++)
    if (is_null_without_row(argument(e, i))) return true;
  return e->kind == EXPR_CALL && e->arguments.count &&
         word_in(e->name, "abs date datetime json_extract length lower round spans_attribute "
                          "spans_latency_ms substr upper") &&
         is_null_without_row(argument(e, 0));
}

bool keeps_nulls(const source *from, const select_core *core) {
  for (int i = 0; i < core->column_count; i++)
    if (from->columns[i].is_used && !is_null_without_row(core->columns[i].value)) return false;
  return true;
}

select_core *dissolvable_core(planner *p, source *from) {
  const query *q = from->equivalent ? from->equivalent : query_of_source(from);
  if (!q || q->core_count > 1 || q->cte_count || q->order.count || q->limit ||
      (from->cte && from->cte->is_recursive))
    return nullptr;
  select_core *core = q->cores[0];
  if (!core->from.count || core->distinct || (!core->is_answered && core_aggregates(core, q)) ||
      core_has_window(core, q))
    return nullptr;
  for (int i = 0; i < core->column_count; i++)
    if (from->columns[i].is_used && !can_be_spelled_out(core, core->columns[i].value))
      return nullptr;
  if (from->equivalent || !from->cte || from->cte->uses == 1) return core;
  from->equivalent = ++p->copies <= MOST_COPIES ? copy_for_use(p, from) : nullptr;
  return from->equivalent ? from->equivalent->cores[0] : nullptr;
}
