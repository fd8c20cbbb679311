/* Visits every node of a tree. */
#include "sql/tree.h"

static bool walk_list(walker *w, expr_list list) {
  for (int i = 0; i < list.count; i++)
    if (!walk_expr(w, list.at[i])) return false;
  return true;
}

static bool walk_order(walker *w, order_list order) {
  for (int i = 0; i < order.count; i++)
    if (!walk_expr(w, order.at[i].key)) return false;
  return true;
}

bool walk_window(walker *w, window *frame) {
  return walk_list(w, frame->partition) && walk_order(w, frame->order) &&
         walk_expr(w, frame->start.distance) && walk_expr(w, frame->end.distance);
}

bool walk_expr(walker *w, expr *e) {
  if (!e || (w->before && !w->before(w, e))) return true;
  return walk_list(w, e->arguments) && (!e->query || walk_query(w, e->query)) &&
         walk_expr(w, e->filter) && walk_order(w, e->order) &&
         (!e->over || walk_window(w, e->over)) && (!w->after || w->after(w, e));
}

static bool walk_subqueries(walker *w, source_list from) {
  for (int i = 0; i < from.count; i++) {
    source *item = from.at[i];
    if ((item->query && !walk_query(w, item->query)) || !walk_subqueries(w, item->group))
      return false;
  }
  return true;
}

static bool walk_joins(walker *w, source_list from) {
  for (int i = 0; i < from.count; i++) {
    source *item = from.at[i];
    if (!walk_joins(w, item->group) || !walk_list(w, item->arguments) || !walk_expr(w, item->on))
      return false;
    if (w->on_source && !w->on_source(w, item)) return false;
  }
  return true;
}

static bool walk_core(walker *w, select_core *core) {
  if (core->rows.count) return walk_list(w, core->rows);
  if (!walk_subqueries(w, core->from)) return false;
  for (int i = 0; i < core->column_count; i++)
    if (!walk_expr(w, core->columns[i].value)) return false;
  for (int i = 0; i < core->window_count; i++)
    if (!walk_window(w, core->windows[i])) return false;
  return walk_joins(w, core->from) && walk_expr(w, core->where) && walk_list(w, core->group) &&
         walk_expr(w, core->having);
}

bool walk_query(walker *w, query *q) {
  if (w->before_query && !w->before_query(w, q)) return false;
  for (int i = 0; i < q->cte_count; i++)
    if (!walk_query(w, q->ctes[i]->query)) return false;
  for (int i = 0; i < q->core_count; i++)
    if (!walk_core(w, q->cores[i])) return false;
  return walk_order(w, q->order) && walk_expr(w, q->limit) && walk_expr(w, q->skip) &&
         (!w->on_query || w->on_query(w, q));
}
