/* Sinks that pick rows: sets of keys, lists of row ids, and the candidates for a top N. */
#include <math.h>

#include "base/quantile.h"
#include "index/plan.h"

typedef struct {
  sink base;
  node *key, *rank;
  const order_term *order;
  buffer keys, ranks; /* doubles */
  size_t limit, next_cut;
  double threshold; /* no row that ranks below it can be among the first `limit` */
  unsigned rank_forms;
} collector;

static double *doubles(const buffer *b) {
  return (double *)(void *)b->at;
}
static size_t length(const buffer *b) {
  return b->size / sizeof(double);
}

static bool append(batch *rows, buffer *list, const double *numbers, const uint16_t *positions,
                   int count) {
  if (!buffer_reserve(list, (size_t)count * sizeof(double)))
    return error_no_memory(rows->arena->error);
  double *end = doubles(list) + length(list);
  for (int i = 0; i < count; i++) end[i] = numbers[positions[i]];
  list->size += (size_t)count * sizeof(double);
  return true;
}

static bool collect_keys(sink *s, batch *rows, const uint8_t *mask) {
  collector *c = (collector *)s;
  const vector *keys = evaluate_keys(rows, c->key, mask);
  uint16_t *positions =
      keys ? arena_take(rows->arena, (size_t)rows->rows * sizeof *positions) : NULL;
  return positions && append(rows, &c->keys, keys->numbers, positions,
                             mask_positions(mask, rows->rows, positions));
}

key_table *set_of_numbers(planner *p, const double *numbers, size_t count) {
  const vector *all =
      vector_of_numbers(&p->work, FORM_INTEGERS, count ? numbers : &(double){0}, (int)count);
  key_table *set = all ? ARENA_NEW(&p->work, key_table) : NULL;
  if (!set || !key_table_start(p, set, all->lowest, all->highest, false)) return NULL;
  set->has_null = all->has_null;
  set->is_empty = !count;
  for (size_t i = 0; i < count; i++)
    if (!isnan(numbers[i])) set->states[(int64_t)numbers[i] - set->base] = 1;
  return set;
}

static key_table *finish_set(planner *p, collector *c, bool is_complete) {
  key_table *set = is_complete ? set_of_numbers(p, doubles(&c->keys), length(&c->keys)) : NULL;
  buffer_free(&c->keys);
  return set;
}

key_table *collect_set(block *b, node *key) {
  if (!key) return NULL;
  collector c = {.base = {key->leaves, collect_keys}, .key = key};
  return finish_set(b->planner, &c, block_scan(b, &c.base));
}

key_table *collect_own_set(planner *p, const relation *r, node *key) {
  relation *alone = ARENA_NEW(&p->work, relation);
  if (!alone) return NULL;
  *alone = *r;
  alone->conditions = (node_list){0};
  for (int i = 0; i < r->conditions.count; i++)
    if (!(r->conditions.at[i]->leaves & READS_OWNED) && !add_test(p, alone, r->conditions.at[i]))
      return NULL;
  collector c = {.base = {key->leaves, collect_keys}, .key = key};
  return finish_set(p, &c, relation_scan(p, alone, &c.base));
}

double rank_of(double number, const order_term *order) {
  bool nulls_lead = order->nulls ? same_name(order->nulls, "first") : !order->descending;
  return isnan(number) ? (nulls_lead ? INFINITY : -INFINITY) : order->descending ? number : -number;
}

/* Raises the threshold to the rank of the last row within the limit. Its equals stay. */
static bool cut(collector *c, arena *scratch) {
  size_t count = length(&c->ranks), kept = 0;
  if (count <= c->limit) return true;
  double *copy = arena_take(scratch, c->ranks.size), *ranks = doubles(&c->ranks),
         *ids = doubles(&c->keys);
  if (!copy) return false;
  c->threshold = select_rank(memcpy(copy, ranks, c->ranks.size), count, count - c->limit);
  for (size_t i = 0; i < count; i++)
    ranks[kept] = ranks[i], ids[kept] = ids[i], kept += ranks[i] >= c->threshold;
  c->ranks.size = c->keys.size = kept * sizeof(double);
  c->next_cut = 2 * kept;
  return true;
}

KERNEL void keep_ranked(const double *restrict numbers, double sign, double threshold,
                        uint8_t keeps_null, uint8_t *restrict mask, int rows) {
  for (int i = 0; i < rows; i++)
    mask[i] &= (numbers[i] * sign >= threshold) | ((numbers[i] != numbers[i]) & keeps_null);
}

static bool collect_leaders(sink *s, batch *rows, const uint8_t *mask) {
  collector *c = (collector *)s;
  const vector *v = vector_narrow(rows->arena, evaluate(rows, c->rank, mask), rows->rows);
  if (!v || !is_numeric(v)) return decline(rows->planner);
  bool keeps_null = v->has_null && rank_of(NAN, c->order) >= c->threshold;
  if (v->lowest <= v->highest) c->rank_forms |= v->form == FORM_TIMES ? 1 : 2;
  if (c->rank_forms == 3) return decline(rows->planner);
  if (!keeps_null &&
      rank_of(c->order->descending ? v->highest : v->lowest, c->order) < c->threshold)
    return true;
  uint8_t *leading = mask_copy(rows, mask);
  uint16_t *positions = arena_take(rows->arena, (size_t)rows->rows * sizeof *positions);
  if (!leading || !positions) return false;
  keep_ranked(v->numbers, c->order->descending ? 1 : -1, c->threshold, keeps_null, leading,
              rows->rows);
  int count = mask_positions(leading, rows->rows, positions);
  const vector *ids = evaluate_keys(rows, c->key, leading);
  if (!ids || !append(rows, &c->keys, ids->numbers, positions, count) ||
      !append(rows, &c->ranks, v->numbers, positions, count))
    return false;
  for (double *end = doubles(&c->ranks) + length(&c->ranks), *rank = end - count; rank < end;
       rank++)
    *rank = rank_of(*rank, c->order);
  return length(&c->ranks) < c->next_cut || cut(c, rows->arena);
}

/* The ids come as a few ascending runs: the chunks', then those read from the table. */
static void merge_runs(double *ids, size_t count, double *merged) {
  for (size_t middle = 1, end; middle < count; middle = end) {
    for (end = middle + 1; end < count && ids[end] > ids[end - 1];) end++;
    if (ids[middle] > ids[middle - 1]) continue;
    for (size_t left = 0, right = middle, i = 0; i < end; i++)
      merged[i] =
          right == end || (left < middle && ids[left] < ids[right]) ? ids[left++] : ids[right++];
    memcpy(ids, merged, end * sizeof *ids);
  }
}

bool select_ids(block *b, node *rank, const order_term *order, int64_t limit, value_rows *result) {
  planner *p = b->planner;
  node *id = row_id_node(b, b->root);
  if (!id) return false;
  collector c = {{id->leaves | (rank ? rank->leaves : 0), rank ? collect_leaders : collect_keys},
                 id,
                 rank,
                 order,
                 .limit = (size_t)limit,
                 .threshold = -INFINITY};
  double *ids =
      block_scan(b, &c.base) && cut(&c, &p->work) ? arena_take(p->tree, c.keys.size) : NULL;
  size_t count = length(&c.keys);
  if (ids && count) merge_runs(memcpy(ids, c.keys.at, c.keys.size), count, doubles(&c.keys));
  *result =
      (value_rows){.ids = ids,
                   .width = 1,
                   .count = !rank && limit >= 0 && (size_t)limit < count ? limit : (int64_t)count};
  buffer_free(&c.keys);
  buffer_free(&c.ranks);
  return ids;
}
