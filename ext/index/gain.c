/* Whether a statement gains from the index, or a b-tree may well answer it at once. */
#include "catalog/attributes.h"
#include "index/plan.h"

enum { SMALL_LIMIT = 100 };

/* A column or path that one of Phoenix's b-trees finds a few rows by. */
static bool is_narrow_key(expr *e) {
  e = see_through(e);
  if (is_call(e, "json_extract") && e->arguments.count == 2 && is_text_constant(argument(e, 1)))
    return is_indexed_path(argument(e, 1)->constant.bytes);
  return e->kind == EXPR_COLUMN && e->source && e->source->table &&
         !same_name(e->source->table->name, "projects") &&
         word_in(column_of(e)->name, "id span_id trace_id session_id parent_id trace_rowid "
                                     "span_rowid project_session_rowid project_session_id");
}

static bool is_look_up(expr *e) {
  e = see_through(e);
  if (is_binary(e, OP_AND)) return is_look_up(argument(e, 0)) || is_look_up(argument(e, 1));
  if (is_binary(e, OP_OR)) return is_look_up(argument(e, 0)) && is_look_up(argument(e, 1));
  if (e->kind == EXPR_IN && e->query) {
    const select_core *inner = e->query->cores[0];
    bool is_short = e->query->limit || !inner->from.count || !inner->from.at[0]->table ||
                    inner->from.at[0]->is_call;
    return is_narrow_key(argument(e, 0)) &&
           (is_short || (inner->where && is_look_up(inner->where)));
  }
  if (e->kind == EXPR_IN || e->kind == EXPR_BETWEEN)
    return !e->negated && is_narrow_key(argument(e, 0));
  for (int side = 0; (e->op == OP_EQ || (e->op >= OP_LT && e->op <= OP_GE)) && side < 2; side++)
    if (is_narrow_key(argument(e, side)) && see_through(argument(e, !side))->kind != EXPR_COLUMN)
      return true;
  return false;
}

static bool is_column_among(expr *e, const char *names) {
  e = see_through(e);
  return e->kind == EXPR_COLUMN && word_in(e->source ? column_of(e)->name : e->name, names);
}

static bool is_ordered_by_tree(expr *key) {
  return is_column_among(key, "id start_time span_id trace_id trace_rowid");
}

/* Such columns have too few values to reach any but a small limit. */
static bool lists_categories(const select_core *core, const expr *limit) {
  bool is_all = core->distinct && is_constant(limit) && limit->constant.type == VALUE_INTEGER &&
                limit->constant.integer >= SMALL_LIMIT;
  for (int i = 0; is_all && i < core->column_count; i++)
    is_all = core->columns[i].value &&
             is_column_among(core->columns[i].value, "name span_kind status_code label");
  return is_all;
}

/* Whether rows come in an order that a b-tree may well have, and a LIMIT cuts them short. */
static bool may_stop_early(const select_core *core, const query *q) {
  if (!q || !q->limit || lists_categories(core, q->limit) ||
      (!core->group.count && core_aggregates(core, q)))
    return false;
  expr *first = q->order.count      ? q->order.at[0].key
                : core->group.count ? core->group.at[0]
                                    : nullptr;
  return !first || is_ordered_by_tree(term_of(core, first));
}

bool is_sure_gain(const block *b, const select_core *core, const query *q) {
  for (int i = 0; i < b->conditions.count; i++)
    if (is_look_up(b->conditions.at[i])) return false;
  bool aggregates = core_aggregates(core, q);
  expr *first = unaliased(core->columns[0].value);
  if (aggregates && !core->group.count)
    return core->column_count > 1 || !is_aggregate(first) || !word_in(first->name, "min max") ||
           !is_ordered_by_tree(argument(first, 0));
  return q ? !may_stop_early(core, q) : aggregates;
}

bool index_can_wait(const query *q) {
  const select_core *core = q->cores[0];
  return q->core_count == 1 && core->from.count &&
         ((core->where && is_look_up(core->where)) || may_stop_early(core, q));
}
