#include "index/group_keys.h"

bool group_keys_start(planner *p, group_keys *g, node_list keys, cell_coder coder) {
  *g = (group_keys){};
  if (keys.count > WIDEST_TUPLE) return decline(p);
  if (!(g->coders = ARENA_ARRAY(&p->work, cell_coder, keys.count))) return false;
  g->keys = keys, g->groups.width = keys.count;
  for (int k = 0; k < keys.count; k++) g->coders[k] = coder;
  return true;
}

/* A combination that no row has is given group 0, and adds nothing to it. */
static bool assign_groups(group_keys *g, batch *rows, const vector **values, grouped_rows *all) {
  arena *a = rows->arena;
  const vector **parts = ARENA_ARRAY(a, const vector *, g->keys.count);
  vector_form forms[VALUES_WIDTH];
  for (int k = 0; parts && k < g->keys.count; k++)
    if (!(parts[k] = vector_to_bare_codes(a, values[k], all->mask, rows->rows, &forms[k])))
      return false;
  if (!parts ||
      !vector_combine(a, parts, g->keys.count, all->positions, all->count, rows->rows, &all->local))
    return false;
  uint32_t *groups = ARENA_ARRAY(a, uint32_t, all->local.count);
  if (!(all->groups = groups) || !g->keys.count) return groups;
  occurring present;
  double *cells[VALUES_WIDTH];
  if (!combinations_occurring(a, &all->local, &present)) return false;
  for (int k = 0; k < g->keys.count; k++)
    if (!(cells[k] = cells_of_codes(&g->coders[k], a, parts[k], forms[k], present.codes[k],
                                    present.count)))
      return false;
  const uint32_t *numbers = tuples_number(&g->groups, a, cells, present.count);
  for (int i = 0; numbers && i < present.count; i++) groups[present.numbers[i]] = numbers[i];
  return numbers;
}

bool group_keys_assign_values(group_keys *g, batch *rows, const vector **values,
                              const uint8_t *mask, grouped_rows *result) {
  *result = (grouped_rows){.mask = mask, .count = 1};
  if (g->keys.count) {
    uint16_t *positions = arena_take(rows->arena, (size_t)rows->rows * sizeof *positions);
    if (!positions) return false;
    result->count = mask_positions(mask, rows->rows, positions), result->positions = positions;
  }
  return assign_groups(g, rows, values, result);
}

bool group_keys_assign(group_keys *g, batch *rows, const uint8_t *mask, grouped_rows *result) {
  const vector *values[WIDEST_TUPLE];
  for (int k = 0; k < g->keys.count; k++)
    if (!(values[k] = evaluate(rows, g->keys.at[k], mask))) return false;
  return group_keys_assign_values(g, rows, values, mask, result);
}

uint64_t group_keys_leaves(const group_keys *g) {
  uint64_t leaves = 0;
  for (int k = 0; k < g->keys.count; k++) leaves |= g->keys.at[k]->leaves;
  return leaves;
}

size_t group_keys_size(const group_keys *g) {
  size_t bytes = tuples_size(&g->groups);
  for (int k = 0; k < g->keys.count; k++) bytes += coder_size(&g->coders[k]);
  return bytes;
}

void group_keys_free(group_keys *g) {
  tuples_free(&g->groups);
  for (int k = 0; k < g->keys.count; k++) coder_free(&g->coders[k]);
}
