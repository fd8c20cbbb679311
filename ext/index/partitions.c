/* The candidates for the top N of each partition of a window. SQLite numbers those. */
#include "index/group_keys.h"
#include "index/ranking.h"

typedef struct {
  double id, rank;
  uint32_t partition;
} candidate;

typedef struct {
  sink base;
  node *id;
  ranking order;
  group_keys by;
  size_t limit, most_ranks; /* with more, nearly every row would be among the top */
  buffer heaps;             /* for each partition, its best `limit` ranks, with the least first */
  buffer candidates;
} tournament;

static void replace_least(double *heap, size_t size, double rank) {
  size_t at = 0;
  for (size_t child; (child = 2 * at + 1) < size; at = child) {
    child += child + 1 < size && heap[child + 1] < heap[child];
    if (heap[child] >= rank) break;
    heap[at] = heap[child];
  }
  heap[at] = rank;
}

static bool can_lead(const tournament *t, uint32_t partition, double rank) {
  return rank >= least_rank_near(&t->order, buffer_doubles(&t->heaps)[partition * t->limit]);
}

static bool make_room(planner *p, tournament *t) {
  size_t known = t->heaps.size / sizeof(double), needed = group_count(&t->by) * t->limit;
  if (needed > t->most_ranks ||
      needed * sizeof(double) + t->candidates.size + group_keys_size(&t->by) > MOST_STATE_BYTES)
    return decline(p);
  if (!buffer_pad(&t->heaps, needed * sizeof(double))) return error_no_memory(&p->error);
  while (known < needed) buffer_doubles(&t->heaps)[known++] = -INFINITY;
  return true;
}

static bool take_rows(sink *s, batch *rows, const uint8_t *mask) {
  tournament *t = (tournament *)s;
  grouped_rows in;
  if (!group_keys_assign(&t->by, rows, mask, &in) || !make_room(rows->planner, t)) return false;
  const vector *numbers = ranking_evaluate(rows, &t->order, mask),
               *ids = numbers ? evaluate_keys(rows, t->id, mask) : nullptr;
  if (!ids) return false;
  for (int i = 0; i < in.count; i++) {
    int row = in.positions[i];
    uint32_t partition = in.groups[in.local.of_row[row]];
    double rank = rank_of(&t->order, numbers->numbers[row]),
           *heap = buffer_doubles(&t->heaps) + partition * t->limit;
    if (rank > *heap) replace_least(heap, t->limit, rank);
  }
  for (int i = 0; i < in.count; i++) {
    int row = in.positions[i];
    candidate next = {ids->numbers[row], rank_of(&t->order, numbers->numbers[row]),
                      in.groups[in.local.of_row[row]]};
    if (can_lead(t, next.partition, next.rank)) buffer_add(&t->candidates, &next, sizeof next);
  }
  return !t->candidates.failed || error_no_memory(rows->arena->error);
}

bool select_partition_leaders(block *b, node *id, top_rows top, buffer *found) {
  planner *p = b->planner;
  tournament t = {.base.take = take_rows,
                  .id = id,
                  .limit = (size_t)top.limit,
                  .most_ranks = 2 * (size_t)relation_size(b->root) + CHUNK_ROWS};
  node_list keys = {ARENA_ARRAY(&p->work, node *, top.partition.count), top.partition.count};
  for (int k = 0; keys.at && k < keys.count; k++)
    keys.at[k] = compile_node(b, b->root, row_id_in_place_of(b, top.partition.at[k]));
  if (!ranking_start(b, top.order.at[0], &t.order) ||
      !group_keys_start(p, &t.by, keys, (cell_coder){.only_compares = true, .kept = &p->work}))
    return false;
  t.base.leaves = id->leaves | t.order.value->leaves | group_keys_leaves(&t.by);
  bool ok = block_scan(b, &t.base);
  const candidate *all = (const candidate *)t.candidates.at;
  for (size_t i = 0; ok && i < t.candidates.size / sizeof *all; i++)
    if (can_lead(&t, all[i].partition, all[i].rank)) buffer_add(found, &all[i].id, sizeof(double));
  group_keys_free(&t.by);
  buffer_free(&t.heaps);
  buffer_free(&t.candidates);
  return ok && (!found->failed || error_no_memory(&p->error));
}
