/* Which of its rows a core can show: by its LIMIT, or by a test of row_number() in the query around
 * it. */
#include "index/plan.h"

expr *term_of(const select_core *core, expr *term) {
  int64_t position = term->kind == EXPR_COLLATE ? 0 : ordinal_of(term);
  return position > 0 && position <= core->column_count ? core->columns[position - 1].value : term;
}

/* -1 unless it is a constant from 0 up. */
static int64_t count_in(const expr *e) {
  bool is_count = is_constant(e) && e->constant.type == VALUE_INTEGER && e->constant.integer >= 0 &&
                  e->constant.integer <= INT32_MAX;
  return is_count ? e->constant.integer : -1;
}

/* How many rows the LIMIT and OFFSET let through or skip; -1 if that is not known. */
static int64_t rows_needed(const select_core *core, const query *q) {
  if (!q || !q->limit || core->distinct || core_has_window(core, q)) return -1;
  int64_t limit = count_in(q->limit), skipped = q->skip ? count_in(q->skip) : 0;
  return limit > 0 && skipped >= 0 ? limit + skipped : -1;
}

top_rows top_rows_of(planner *p, const select_core *core, const query *q) {
  const window *ranked = core->last_rank ? core_lone_window(core, q)->over : nullptr;
  if (ranked) return (top_rows){ranked->order, core->last_rank, ranked->partition};
  bool is_given = q && q->order.count;
  int count = is_given ? q->order.count : core->group.count;
  order_list order = {ARENA_ARRAY(&p->work, order_term, count), count};
  for (int i = 0; order.at && i < count; i++) {
    order.at[i] = is_given ? q->order.at[i] : (order_term){.key = core->group.at[i]};
    order.at[i].key = term_of(core, order.at[i].key);
  }
  return order.at ? (top_rows){.order = order, .limit = rows_needed(core, q)}
                  : (top_rows){.limit = -1};
}

/* The core whose rows `column` ranks, if no one but `outer` reads them, and dropping those that
 * rank last would change nothing else. */
static select_core *core_ranked_by(const select_core *outer, const expr *column) {
  expr *call = definition_of(column);
  bool is_own = false;
  for (int i = 0; call && i < outer->from.count; i++) is_own |= outer->from.at[i] == column->source;
  if (!is_own || !(is_call(call, "row_number") || is_call(call, "rank"))) return nullptr;
  const query *q = query_of_source(column->source);
  const common_table *cte = column->source->cte;
  bool is_plain = q->core_count == 1 && !q->limit && !(cte && cte->uses > 1) &&
                  core_lone_window(q->cores[0], q) == call && !call->over->base &&
                  call->over->order.count;
  return is_plain ? q->cores[0] : nullptr;
}

static void pass_down(const select_core *outer, const expr *condition) {
  if (!condition) return;
  if (is_binary(condition, OP_AND))
    return pass_down(outer, argument(condition, 0)), pass_down(outer, argument(condition, 1));
  bool is_range = condition->kind == EXPR_BETWEEN && !condition->negated;
  for (int side = 0; side < (is_range ? 1 : 2 * is_comparison(condition->op)); side++) {
    operation op = is_range ? OP_LE : side ? mirrored(condition->op) : condition->op;
    int64_t last = count_in(argument(condition, is_range ? 2 : !side)) - (op == OP_LT);
    select_core *ranked = last > 0 && (op == OP_EQ || op == OP_LT || op == OP_LE)
                              ? core_ranked_by(outer, unaliased(argument(condition, side)))
                              : nullptr;
    if (ranked) ranked->last_rank = last;
  }
}

void top_rows_pass_down(const select_core *outer) {
  pass_down(outer, outer->where);
  for (int i = 0; i < outer->from.count; i++)
    if (outer->from.at[i]->join < JOIN_LEFT) pass_down(outer, outer->from.at[i]->on);
}
