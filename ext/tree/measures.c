#include "tree/measures.h"

#include <math.h>

#include "base/intern.h"

static double add_known(double a, double b) {
  return isnan(a) ? b : isnan(b) ? a : a + b;
}

/* Frameworks repeat an LLM call's usage on the spans above it, so the lowest report is the one that
 * counts. Zero is no report: Phoenix stores it for a count that is missing. */
static void lift_spent(span_node *parent, const span_node *child) {
  if (child->amounts[AMOUNT_SPENT] == 0) return;
  for (int i = AMOUNT_SPENT_PROMPT; i <= AMOUNT_SPENT; i++)
    parent->amounts[i] = (parent->has_tokens_below ? parent->amounts[i] : 0) + child->amounts[i];
  parent->has_tokens_below = true;
}

static void lift_cost(span_node *parent, const span_node *child) {
  double cost = child->amounts[AMOUNT_COST], *total = &parent->amounts[AMOUNT_COST];
  if (fabs(cost) > 0 && !parent->has_cost_below) *total = 0, parent->has_cost_below = true;
  *total = add_known(*total, cost);
}

void measure_totals(forest *f, unsigned needs) {
  double *of_trace = f->nodes[f->count].amounts;
  of_trace[AMOUNT_COST] = of_trace[AMOUNT_SUM] = NAN;

  for (uint32_t at = f->count; at--;) {
    const span_node *child = forest_at(f, at);
    span_node *parent = &f->nodes[child->parent];
    for (int i = AMOUNT_ERRORS; i <= AMOUNT_COMPLETION; i++)
      parent->amounts[i] += child->amounts[i];
    if (needs & NEED_SPENT) lift_spent(parent, child);
    if (needs & NEED_COST) lift_cost(parent, child);
    if (needs & NEED_SUM)
      parent->amounts[AMOUNT_SUM] =
          add_known(parent->amounts[AMOUNT_SUM], child->amounts[AMOUNT_SUM]);
  }
  /* Each span of a cycle is below all the others, so they share one total. */
  for (uint32_t at = 0; f->has_cycle && at < f->count; at++) {
    span_node *node = &f->nodes[f->order[at]];
    if (node->in_cycle && node->depth)
      memcpy(node->amounts, f->nodes[node->parent].amounts, sizeof node->amounts);
  }
}

void measure_self_time(forest *f) {
  for (span_node *node = f->nodes; node < f->nodes + f->count; node++) {
    if (!node_is_timed(node)) continue;
    int64_t covered_until = node->start;
    for (uint32_t i = node->first_child; i != NO_NODE; i = f->nodes[i].next_sibling) {
      const span_node *child = &f->nodes[i];
      if (!node_is_timed(child) || child->end <= child->start || child->start >= node->end)
        continue;
      if (child->start > covered_until) node->self_time += child->start - covered_until;
      if (child->end > covered_until) covered_until = child->end;
    }
    if (node->end > covered_until) node->self_time += node->end - covered_until;
  }
}

/* Some SDKs round a start to the millisecond, so a step can seem to end just after its successor
 * began or its parent ended. */
static int64_t clock_slack(const span_node *node) {
  int64_t hundredth = (node->end - node->start) / 100;
  return hundredth < 999 ? hundredth : 999;
}

/* Going back from its end, a span waited for the child that ended last, before that for the child
 * that had ended last when that one began, and so on. It did not wait for one that outlived it. */
void measure_critical_path(forest *f, sort_item *by_start) {
  sort_item *by_end = by_start, *waiting_until = by_start + f->count;
  for (uint32_t i = 0; i < f->count; i++) by_end[i].key = f->nodes[by_end[i].node].end;
  sort_items(by_end, f->count);
  for (uint32_t i = 0; i < f->count; i++) waiting_until[i].key = f->nodes[i].end;
  for (uint32_t i = f->count; i--;) {
    span_node *child = &f->nodes[by_end[i].node];
    const span_node *parent = &f->nodes[child->parent];
    child->critical_from = child->depth;
    if (!child->depth || !node_is_timed(child) || !node_is_timed(parent)) continue;
    int64_t *until = &waiting_until[child->parent].key;
    if (child->end < child->start || child->end < parent->start) continue;
    if (child->end - clock_slack(child) > *until) continue;
    child->critical_from = NO_NODE;
    *until = child->start;
  }
  for (uint32_t at = 0; at < f->count; at++) {
    span_node *node = &f->nodes[f->order[at]];
    if (node->critical_from == NO_NODE) node->critical_from = f->nodes[node->parent].critical_from;
  }
}

bool measure_repeats(forest *f) {
  intern_table groups = {};
  buffer key = {};
  uint32_t done = 0;
  for (; done < f->count; done++) {
    span_node *node = &f->nodes[done];
    key.size = 0;
    buffer_add(&key, &node->parent_id.size, sizeof node->parent_id.size);
    buffer_text(&key, node->parent_id);
    buffer_text(&key, node->name);
    node->repeat_count = key.failed ? INTERN_NONE : intern(&groups, buffer_view(&key));
    if (node->repeat_count == INTERN_NONE) break;
  }
  /* So far repeat_count is the number of the span's group. */
  size_t bytes = (groups.count + (size_t)1) * sizeof(uint32_t);
  uint32_t *sizes = done == f->count ? sqlite3_malloc64(bytes) : nullptr;
  bool ok = sizes;
  if (ok) {
    memset(sizes, 0, bytes);
    for (uint32_t i = 0; i < f->count; i++) sizes[f->nodes[i].repeat_count]++;
    for (uint32_t i = 0; i < f->count; i++)
      f->nodes[i].repeat_count = sizes[f->nodes[i].repeat_count];
  }
  sqlite3_free(sizes);
  buffer_free(&key);
  intern_free(&groups);
  return ok;
}
