/* GROUP BY: feeds each row to the aggregates of its group, and hands the groups over as columns. */
#include "index/aggregate.h"

typedef struct {
  sink base;
  planner *planner;
  group_keys by;
  aggregate_state *states;
  int aggregate_count;
  size_t gathered_bytes;
  size_t earlier_bytes; /* of the answers that the statement holds already */
} grouper;

/* For the groups that have been added since the last call. Declines if all takes too much. */
static bool make_room(grouper *g) {
  size_t bytes = g->earlier_bytes + group_keys_size(&g->by) + g->gathered_bytes;
  for (aggregate_state *state = g->states; state < g->states + g->aggregate_count; state++) {
    if (!aggregate_make_room(g->planner, state, group_count(&g->by))) return false;
    bytes += aggregate_size(state);
  }
  return bytes <= MOST_STATE_BYTES || decline(g->planner);
}

static bool take_rows(sink *s, batch *rows, const uint8_t *mask) {
  grouper *g = (grouper *)s;
  grouped_rows all;
  bool ok = group_keys_assign(&g->by, rows, mask, &all) && make_room(g);
  for (aggregate_state *state = g->states; ok && state < g->states + g->aggregate_count; state++)
    ok = aggregate_feed(state, rows, all) && (!state->seen || make_room(g));
  return ok;
}

static bool is_ascending(const double *numbers, size_t count) {
  size_t falls = 0;
  for (size_t i = 1; i < count; i++) falls += numbers[i] < numbers[i - 1];
  return !falls;
}

/* In the order of their keys if those are all small integers, and else as they were met. */
static bool write_results(grouper *g, arena *kept, value_rows *result) {
  tuple_table *groups = &g->by.groups;
  size_t count = group_count(&g->by);
  int key_count = groups->width, width = key_count + g->aggregate_count;
  cell_column *columns = ARENA_ARRAY(kept, cell_column, width);
  *result = (value_rows){.columns = columns,
                         .width = width,
                         .key_count = key_count,
                         .count = (int64_t)count,
                         .is_by_key = tuples_are_integers(groups)};
  if (result->is_by_key && !is_ascending(buffer_doubles(&groups->cells[0]), count)) {
    double *order = arena_take(kept, count * sizeof *order);
    if (!(result->ids = order)) return false;
    tuples_list_in_order(groups, order);
  }
  for (int k = 0; columns && k < key_count; k++) {
    /* SQLite shows one of 1 and 1.0 by the luck of its plan. */
    if (coder_has_twins(&g->by.coders[k], buffer_doubles(&groups->cells[k]), count))
      return decline(g->planner);
    columns[k] = g->by.coders[k].column;
    columns[k].cells = arena_take_over(kept, &groups->cells[k]);
  }
  for (int i = 0; columns && i < g->aggregate_count && !failed(&g->planner->error); i++)
    aggregate_finish(g->planner, &g->states[i], count, &columns[key_count + i]);
  return !failed(&g->planner->error);
}

static bool scan_part(grouper *g, const grouping *part) {
  g->by.keys = part->keys;
  g->base.leaves = group_keys_leaves(&g->by);
  for (int i = 0; i < g->aggregate_count; i++) {
    const aggregate *a = g->states[i].aggregate = &part->aggregates[i];
    g->base.leaves |= (a->argument ? a->argument->leaves : 0) | (a->filter ? a->filter->leaves : 0);
  }
  return make_room(g) && block_scan(part->block, &g->base);
}

bool group_rows(const grouping *parts, int part_count, arena *a, value_rows *result) {
  planner *p = parts->block->planner;
  if (parts->keys.count + parts->aggregate_count > VALUES_WIDTH) return decline(p);
  grouper g = {.base.take = take_rows,
               .planner = p,
               .states = ARENA_ARRAY(&p->work, aggregate_state, parts->aggregate_count),
               .aggregate_count = parts->aggregate_count,
               .earlier_bytes = arena_size(p->tree)};
  cell_coder coder = {.kept = a};
  if (failed(&p->error) || !group_keys_start(p, &g.by, parts->keys, coder)) return false;
  for (int i = 0; i < g.aggregate_count; i++)
    g.states[i] = (aggregate_state){
        .has_keys = parts->keys.count, .gathered_bytes = &g.gathered_bytes, .coder = coder};
  bool ok = true;
  for (int i = 0; ok && i < part_count; i++) ok = scan_part(&g, &parts[i]);
  ok = ok && write_results(&g, a, result);
  group_keys_free(&g.by);
  for (int i = 0; i < g.aggregate_count; i++) aggregate_free(&g.states[i]);
  return ok;
}
