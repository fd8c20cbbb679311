/* Sinks that pick rows: sets of keys, and lists of row ids. */
#include <math.h>

#include "index/plan.h"

typedef struct {
  sink base;
  node *key;
  buffer keys; /* doubles */
} collector;

static size_t length(const buffer *b) {
  return b->size / sizeof(double);
}

bool append_numbers(batch *rows, buffer *list, const double *numbers, const uint16_t *positions,
                    int count) {
  if (!buffer_reserve(list, (size_t)count * sizeof(double)))
    return error_no_memory(rows->arena->error);
  double *end = buffer_doubles(list) + length(list);
  for (int i = 0; i < count; i++) end[i] = numbers[positions[i]];
  list->size += (size_t)count * sizeof(double);
  return true;
}

static bool collect_keys(sink *s, batch *rows, const uint8_t *mask) {
  collector *c = (collector *)s;
  const vector *keys = evaluate_keys(rows, c->key, mask);
  uint16_t *positions =
      keys ? arena_take(rows->arena, (size_t)rows->rows * sizeof *positions) : nullptr;
  return positions && append_numbers(rows, &c->keys, keys->numbers, positions,
                                     mask_positions(mask, rows->rows, positions));
}

key_table *set_of_numbers(planner *p, const double *numbers, size_t count) {
  const vector *all =
      vector_of_numbers(&p->work, FORM_INTEGERS, count ? numbers : &(double){}, (int)count);
  key_table *set = all ? ARENA_NEW(&p->work, key_table) : nullptr;
  if (!set || !key_table_start(p, set, all->lowest, all->highest, false)) return nullptr;
  set->has_null = all->has_null;
  set->is_empty = !count;
  for (size_t i = 0; i < count; i++)
    if (!isnan(numbers[i])) set->states[(int64_t)numbers[i] - set->base] = 1;
  return set;
}

static key_table *finish_set(planner *p, collector *c, bool is_complete) {
  key_table *set =
      is_complete ? set_of_numbers(p, buffer_doubles(&c->keys), length(&c->keys)) : nullptr;
  buffer_free(&c->keys);
  return set;
}

key_table *collect_set(block *b, node *key) {
  if (!key) return nullptr;
  collector c = {.base = {key->leaves, collect_keys}, .key = key};
  return finish_set(b->planner, &c, block_scan(b, &c.base));
}

key_table *collect_own_set(planner *p, const relation *r, node *key) {
  relation *alone = ARENA_NEW(&p->work, relation);
  if (!alone) return nullptr;
  *alone = *r;
  alone->conditions = (node_list){};
  for (int i = 0; i < r->conditions.count; i++)
    if (!(r->conditions.at[i]->leaves & READS_OWNED) && !add_test(p, alone, r->conditions.at[i]))
      return nullptr;
  collector c = {.base = {key->leaves, collect_keys}, .key = key};
  return finish_set(p, &c, relation_scan(p, alone, &c.base));
}

/* The ids come as a few ascending runs: the chunks', then those read from the table, for each term
 * of an order. */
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

bool select_ids(block *b, top_rows top, value_rows *result) {
  planner *p = b->planner;
  node *id = row_id_node(b, b->root);
  if (!id) return false;
  collector c = {.base = {id->leaves, collect_keys}, .key = id};
  bool is_done = is_top_n(top) && (top.partition.count ? select_partition_leaders
                                                       : select_leaders)(b, id, top, &c.keys);
  if (!is_done && b->conditions.count && recover(p))
    c.keys.size = 0, is_done = block_scan(b, &c.base);
  double *ids = is_done ? arena_take(p->tree, c.keys.size) : nullptr;
  int64_t count = (int64_t)length(&c.keys);
  if (ids && count)
    merge_runs(memcpy(ids, c.keys.at, c.keys.size), (size_t)count, buffer_doubles(&c.keys));
  if (!top.order.count && top.limit >= 0 && top.limit < count) count = top.limit;
  if (ids)
    *result = b->root->answer ? answer_pick(b->root->answer, ids, count)
                              : (value_rows){.ids = ids, .width = 1, .count = count};
  buffer_free(&c.keys);
  return ids;
}
