/* GROUP BY: finds each row's group, and writes the groups out. */
#include <math.h>

#include "base/quantile.h"
#include "index/aggregate.h"

enum { MOST_SMALL_INTEGERS = 1 << 22 };

typedef struct {
  sink base;
  planner *planner;
  node_list keys;
  int aggregate_count;
  uint32_t group_count;
  intern_table by_keys;
  buffer keyed_groups;   /* the group, plus one, of each of those */
  buffer integer_groups; /* the same for a lone key that is a small integer, by its value */
  buffer key_values;
  aggregate_state states[VALUES_WIDTH];
  arena *kept;
  size_t gathered_bytes;
} grouper;

static inline uint32_t *slot_in(planner *p, buffer *slots, size_t place) {
  if (place >= slots->size / sizeof(uint32_t) &&
      !buffer_pad(slots, (place + 256) * sizeof(uint32_t)))
    return error_no_memory(&p->error), NULL;
  return (uint32_t *)(void *)slots->at + place;
}

static uint32_t *slot_of_group(grouper *g, const value *values) {
  planner *p = g->planner;
  double number = g->keys.count == 1 && value_is_number(values[0]) ? value_as_real(values[0]) : -1;
  if (number >= 0 && number < MOST_SMALL_INTEGERS && number == (int)number)
    return slot_in(p, &g->integer_groups, (size_t)number);
  p->key.size = 0;
  for (int i = 0; i < g->keys.count; i++) write_value_key(&p->key, unite_numbers(values[i]));
  uint32_t place = p->key.failed ? INTERN_NONE : intern(&g->by_keys, buffer_view(&p->key));
  return place == INTERN_NONE ? (error_no_memory(&p->error), NULL)
                              : slot_in(p, &g->keyed_groups, place);
}

static const value *keys_of(const grouper *g, size_t group) {
  return (const value *)(const void *)g->key_values.at + group * (size_t)g->keys.count;
}

/* For the groups that have been added since the last call. */
static bool make_room(grouper *g) {
  planner *p = g->planner;
  size_t bytes = g->by_keys.bytes.size + g->key_values.size;
  if (g->key_values.failed) return error_no_memory(&p->error);
  for (aggregate_state *state = g->states; state < g->states + g->aggregate_count; state++) {
    if (!aggregate_make_room(p, state, g->group_count)) return false;
    bytes += state->tallies.size + state->bests.size;
  }
  return 2 * bytes <= MOST_STATE_BYTES || decline(p);
}

/* The group whose keys are `values`. SQLite shows one of 1 and 1.0 by the luck of its plan. */
static uint32_t find_group(grouper *g, const value *values) {
  uint32_t *slot = slot_of_group(g, values);
  if (!slot || g->key_values.failed) return 0;
  for (int i = 0; i < g->keys.count; i++) {
    if (!*slot)
      buffer_add(&g->key_values, (value[]){value_keep(g->kept, values[i])}, sizeof(value));
    else if (keys_of(g, *slot - 1)[i].type != values[i].type)
      decline(g->planner);
  }
  if (!*slot) *slot = ++g->group_count;
  return *slot - 1;
}

/* A combination that no row has is given group 0, and adds nothing to it. */
static bool assign_groups(grouper *g, batch *rows, grouped_rows *all) {
  const vector **parts = ARENA_ARRAY(rows->arena, const vector *, g->keys.count);
  for (int i = 0; parts && i < g->keys.count; i++)
    if (!(parts[i] = vector_to_codes(rows->arena, evaluate(rows, g->keys.at[i], all->mask),
                                     all->mask, rows->rows, 0)))
      return false;
  if (!parts || !vector_combine(rows->arena, parts, g->keys.count, all->positions, all->count,
                                rows->rows, &all->local))
    return false;
  uint32_t *groups = ARENA_ARRAY(rows->arena, uint32_t, all->local.count);
  value values[VALUES_WIDTH] = {0};
  for (int i = 0; groups && i < all->local.count && !failed(rows->arena->error); i++) {
    int codes[VALUES_WIDTH];
    if (!g->keys.count || !all->local.sizes[i]) continue;
    combination_codes(&all->local, i, codes);
    for (int k = 0; k < g->keys.count; k++) values[k] = parts[k]->entries[codes[k]];
    groups[i] = find_group(g, values);
  }
  all->groups = groups;
  return groups && !failed(rows->arena->error) && make_room(g);
}

static bool take_rows(sink *s, batch *rows, const uint8_t *mask) {
  grouper *g = (grouper *)s;
  grouped_rows all = {mask, NULL, 1, {0}, NULL};
  if (g->keys.count) {
    uint16_t *positions = arena_take(rows->arena, (size_t)rows->rows * sizeof *positions);
    if (!positions) return false;
    all.count = mask_positions(mask, rows->rows, positions), all.positions = positions;
  }
  bool ok = assign_groups(g, rows, &all);
  for (int i = 0; ok && i < g->aggregate_count; i++) ok = aggregate_feed(&g->states[i], rows, all);
  return ok;
}

static value cell_of(grouper *g, size_t group, int slot) {
  return slot < g->keys.count
             ? keys_of(g, group)[slot]
             : aggregate_result(g->planner, &g->states[slot - g->keys.count], group);
}

/* Drops the groups that the first term of the order puts past the limit, so SQLite sorts few. */
static size_t keep_leading(grouper *g, const leading_groups *wanted, uint32_t *groups) {
  size_t count = g->group_count, kept = 0;
  double *ranks = arena_take(&g->planner->work, count * sizeof *ranks);
  for (size_t i = 0; ranks && i < count; i++) {
    value cell = cell_of(g, i, wanted->slot);
    if (cell.type >= VALUE_TEXT) return count;
    ranks[i] = rank_of(cell.type == VALUE_NULL ? NAN : value_as_real(cell), wanted->order);
  }
  double threshold = ranks ? select_rank(ranks, count, count - (size_t)wanted->count) : 0;
  for (size_t i = 0; i < count; i++) {
    value cell = cell_of(g, groups[i], wanted->slot);
    groups[kept] = groups[i];
    kept +=
        rank_of(cell.type == VALUE_NULL ? NAN : value_as_real(cell), wanted->order) >= threshold;
  }
  return kept;
}

/* In the order of their keys if those are all small integers, and else as they were met. */
static uint32_t *list_groups(grouper *g, bool by_key) {
  uint32_t *groups = arena_take(&g->planner->work, (g->group_count + (size_t)1) * sizeof *groups);
  const uint32_t *slots = (const uint32_t *)(const void *)g->integer_groups.at;
  for (uint32_t i = 0, count = 0; groups && count < g->group_count; i++) {
    groups[count] = by_key ? slots[i] - 1 : i;
    count += !by_key || slots[i];
  }
  return groups;
}

static bool write_results(grouper *g, const leading_groups *wanted, value_rows *result) {
  for (aggregate_state *state = g->states; state < g->states + g->aggregate_count; state++)
    if (state->aggregate->kind == PERCENTILE &&
        !percentiles_settle(g->planner, state, g->group_count))
      return false;
  bool by_key = g->keys.count && !g->by_keys.count;
  uint32_t *groups = list_groups(g, by_key);
  if (!groups) return false;
  size_t count =
      wanted && wanted->count < g->group_count ? keep_leading(g, wanted, groups) : g->group_count;
  int width = g->keys.count + g->aggregate_count;
  value *cells = arena_take(g->kept, count * (size_t)width * sizeof *cells);
  *result =
      (value_rows){.cells = cells, .width = width, .count = (int64_t)count, .is_by_key = by_key};
  for (size_t i = 0; cells && i < count; i++)
    for (int slot = 0; slot < width; slot++) *cells++ = cell_of(g, groups[i], slot);
  return !failed(&g->planner->error);
}

static bool scan_part(grouper *g, const grouping *part) {
  g->keys = part->keys;
  g->base.leaves = 0;
  for (int i = 0; i < g->keys.count; i++) g->base.leaves |= g->keys.at[i]->leaves;
  for (int i = 0; i < g->aggregate_count; i++) {
    const aggregate *a = g->states[i].aggregate = &part->aggregates[i];
    g->base.leaves |= (a->argument ? a->argument->leaves : 0) | (a->filter ? a->filter->leaves : 0);
  }
  if (!g->keys.count) g->group_count = 1;
  return make_room(g) && block_scan(part->block, &g->base);
}

bool group_rows(const grouping *parts, int part_count, const leading_groups *wanted, arena *a,
                value_rows *result) {
  planner *p = parts->block->planner;
  int aggregate_count = parts->aggregate_count;
  if (parts->keys.count + aggregate_count > VALUES_WIDTH) return decline(p);
  grouper *g = failed(&p->error) ? NULL : ARENA_NEW(&p->work, grouper);
  if (!g) return false;
  g->base.take = take_rows;
  g->planner = p, g->aggregate_count = aggregate_count, g->kept = a;
  for (int i = 0; i < aggregate_count; i++)
    g->states[i].kept = a, g->states[i].gathered_bytes = &g->gathered_bytes;
  bool ok = true;
  for (int i = 0; ok && i < part_count; i++) ok = scan_part(g, &parts[i]);
  ok = ok && write_results(g, wanted, result);
  intern_free(&g->by_keys);
  buffer_free(&g->keyed_groups);
  buffer_free(&g->integer_groups);
  buffer_free(&g->key_values);
  for (int i = 0; i < aggregate_count; i++) aggregate_free(&g->states[i]);
  return ok;
}
