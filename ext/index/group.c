/* GROUP BY and the aggregates. */
#include <math.h>

#include "base/quantile.h"
#include "index/plan.h"

enum { MOST_STATE_BYTES = 96 << 20, MOST_SMALL_INTEGERS = 1 << 22, FEW_ENTRIES = 16 };

typedef struct {
  int64_t count;
  double total, reach; /* `reach` bounds the sum of the integers' magnitudes */
  bool has_real;
  value best;
} tally;

typedef struct {
  buffer tallies;        /* one for each group */
  intern_table seen;     /* for COUNT_DISTINCT: a group, then a value */
  buffer values, owners; /* for PERCENTILE: doubles, and the group of each */
} aggregate_state;

typedef struct {
  sink base;
  planner *planner;
  node_list keys;
  const aggregate *aggregates;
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

/* A batch's rows as one aggregate sees them. */
typedef struct {
  const uint8_t *mask;
  const uint16_t *positions;
  int count;
  combinations local;     /* the batch's own groups */
  const uint32_t *groups; /* what each of those is among all groups */
} grouped_rows;

bool compile_aggregate(block *b, expr *call, aggregate *result) {
  static const char *const NAMES[] = {
      [COUNT_VALUES] = "count", [SUM] = "sum",     [TOTAL] = "total",          [AVERAGE] = "avg",
      [MINIMUM] = "min",        [MAXIMUM] = "max", [PERCENTILE] = "percentile"};
  *result = (aggregate){.kind = is_call(call, "median") ? PERCENTILE : COUNT_ROWS, .percent = 50};
  for (aggregate_kind kind = COUNT_VALUES; kind <= PERCENTILE; kind++)
    if (NAMES[kind] && is_call(call, NAMES[kind])) result->kind = kind;
  if (result->kind == COUNT_ROWS || call->order.count || relations_in(b, call) & FOREIGN_RELATION)
    return decline(b->planner);
  if (result->kind == COUNT_VALUES)
    result->kind = call->distinct          ? COUNT_DISTINCT
                   : call->arguments.count ? COUNT_VALUES
                                           : COUNT_ROWS;
  if (call->distinct && result->kind != COUNT_DISTINCT && result->kind != MINIMUM &&
      result->kind != MAXIMUM)
    return decline(b->planner);
  if (call->arguments.count) result->argument = compile_node(b, b->root, argument(call, 0));
  result->filter = compile_node(b, b->root, call->filter);
  const node *percent =
      call->arguments.count > 1 ? compile_node(b, b->root, argument(call, 1)) : NULL;
  if (percent)
    result->percent = percent->kind == NODE_CONSTANT && value_is_number(percent->constant)
                          ? value_as_real(percent->constant)
                          : -1;
  return !failed(&b->planner->error) &&
         ((result->percent >= 0 && result->percent <= 100) || decline(b->planner));
}

static tally *tallies_of(const aggregate_state *state) {
  return (tally *)(void *)state->tallies.at;
}

static uint32_t *slot_in(planner *p, buffer *slots, size_t place) {
  size_t missing = (place + 1) * sizeof(uint32_t) > slots->size
                       ? (place + 64) * sizeof(uint32_t) - slots->size
                       : 0;
  if (!buffer_reserve(slots, missing)) return error_no_memory(&p->error), NULL;
  if (missing) memset(slots->at + slots->size, 0, missing);
  slots->size += missing;
  return (uint32_t *)(void *)slots->at + place;
}

static uint32_t *slot_of_group(grouper *g, const value *values) {
  planner *p = g->planner;
  double number = g->keys.count == 1 && value_is_number(values[0]) ? value_as_real(values[0]) : -1;
  if (number >= 0 && number < MOST_SMALL_INTEGERS && number == (int)number)
    return slot_in(p, &g->integer_groups, (size_t)number);
  p->key.size = 0;
  for (int i = 0; i < g->keys.count; i++) write_value_key(&p->key, values[i], true);
  uint32_t place = p->key.failed ? INTERN_NONE : intern(&g->by_keys, buffer_view(&p->key));
  return place == INTERN_NONE ? (error_no_memory(&p->error), NULL)
                              : slot_in(p, &g->keyed_groups, place);
}

static void add_group(grouper *g, const value *values) {
  bool has_failed = false;
  for (int i = 0; i < g->keys.count; i++)
    buffer_add(&g->key_values, (value[]){keep_value(g->kept, values[i])}, sizeof(value));
  for (int i = 0; i < g->aggregate_count; i++) {
    buffer_add(&g->states[i].tallies, &(tally){0}, sizeof(tally));
    has_failed |= g->states[i].tallies.failed;
  }
  if (has_failed || g->key_values.failed) error_no_memory(&g->planner->error);
  size_t tally_bytes = ++g->group_count * sizeof(tally) * (size_t)g->aggregate_count;
  if (2 * (g->by_keys.bytes.size + g->key_values.size + tally_bytes) > MOST_STATE_BYTES)
    decline(g->planner);
}

/* The group whose keys are `values`. SQLite shows one of 1 and 1.0 by the luck of its plan. */
static uint32_t find_group(grouper *g, const value *values) {
  size_t width = (size_t)g->keys.count;
  uint32_t *slot = slot_of_group(g, values);
  if (!slot) return 0;
  const value *known = (const value *)(const void *)g->key_values.at;
  for (size_t i = 0; *slot && i < width; i++)
    if (known[(*slot - 1) * width + i].type != values[i].type) decline(g->planner);
  if (!*slot) add_group(g, values), *slot = g->group_count;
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
  for (int i = 0; groups && i < all->local.count && !failed(rows->arena->error); i++) {
    value values[VALUES_WIDTH];
    int codes[VALUES_WIDTH];
    if (!g->keys.count || !all->local.sizes[i]) continue;
    combination_codes(&all->local, i, codes);
    for (int k = 0; k < g->keys.count; k++) values[k] = parts[k]->entries[codes[k]];
    groups[i] = find_group(g, values);
  }
  all->groups = groups;
  return groups && !failed(rows->arena->error);
}

static bool count_rows(const grouped_rows *in, tally *tallies) {
  for (int i = 0; i < in->local.count; i++) tallies[in->groups[i]].count += in->local.sizes[i];
  return true;
}

static const value NO_ENTRY;

/* The combinations of a row's group and its value. Only the codes of the first part mean anything.
 */
static bool pair_with_groups(batch *rows, const grouped_rows *in, const vector *v,
                             combinations *pairs) {
  const vector **parts = ARENA_ARRAY(rows->arena, const vector *, 2);
  return parts &&
         (parts[0] = vector_of_codes(rows->arena, in->local.of_row, &NO_ENTRY, in->local.count)) &&
         (parts[1] = vector_to_codes(rows->arena, v, in->mask, rows->rows, 0)) &&
         vector_combine(rows->arena, parts, 2, in->positions, in->count, rows->rows, pairs);
}

/* Four sums for each group, so that neighbouring rows of one group do not wait for each other. */
static bool add_numbers(batch *rows, const grouped_rows *in, const vector *v, tally *tallies) {
  double *sums = ARENA_ARRAY(rows->arena, double, 4 * in->local.count), alone[4] = {0};
  if (!sums) return false;
  const uint16_t *of_row = in->local.of_row, *positions = in->positions;
  const double *numbers = v->numbers;
  int i = 0;
  for (; in->local.count == 1 && i + 4 <= in->count; i += 4)
    for (int k = 0; k < 4; k++) alone[k] += numbers[positions[i + k]];
  memcpy(sums, alone, sizeof alone);
  for (; i < in->count; i++) sums[4 * of_row[positions[i]] + (i & 3)] += numbers[positions[i]];
  for (i = 0; i < in->local.count; i++, sums += 4) {
    tally *t = &tallies[in->groups[i]];
    if (!in->local.sizes[i]) continue;
    t->count += in->local.sizes[i], t->total += sums[0] + sums[1] + sums[2] + sums[3],
        t->has_real |= v->form == FORM_REALS;
    if (v->form == FORM_INTEGERS)
      t->reach += fmax(fabs(v->lowest), fabs(v->highest)) * in->local.sizes[i];
  }
  return true;
}

/* Few distinct values, or integers and reals mixed. */
static bool add_entries(batch *rows, const grouped_rows *in, const vector *v, tally *tallies) {
  combinations pairs;
  if (!pair_with_groups(rows, in, v, &pairs)) return false;
  for (int i = 0, codes[2]; i < pairs.count; i++) {
    if (!pairs.sizes[i]) continue;
    combination_codes(&pairs, i, codes);
    value cell = pairs.parts[1]->entries[codes[1]];
    if (!value_is_number(cell)) return decline(rows->planner);
    tally *t = &tallies[in->groups[codes[0]]];
    t->count += pairs.sizes[i], t->total += value_as_real(cell) * pairs.sizes[i],
        t->has_real |= cell.type == VALUE_REAL;
    if (cell.type == VALUE_INTEGER) t->reach += fabs(value_as_real(cell)) * pairs.sizes[i];
  }
  return true;
}

static void offer_best(grouper *g, tally *t, value candidate, int sign) {
  int order = t->best.type == VALUE_NULL ? sign : value_compare(candidate, t->best);
  if (order * sign > 0) t->best = keep_value(g->kept, candidate);
  if (!order && candidate.type != t->best.type) decline(g->planner);
}

static bool find_best(grouper *g, batch *rows, const grouped_rows *in, const vector *v,
                      tally *tallies, int sign) {
  int *best_row = ARENA_ARRAY(rows->arena, int, in->local.count); /* from 1 */
  if (!is_numeric(v)) v = vector_to_codes(rows->arena, v, in->mask, rows->rows, 0);
  for (int i = 0; best_row && v && i < in->count; i++) {
    int row = in->positions[i], *best = &best_row[in->local.of_row[row]];
    if (*best && is_numeric(v) && !(v->numbers[row] * sign > v->numbers[*best - 1] * sign))
      continue;
    if (*best && !is_numeric(v)) {
      value candidate = v->entries[v->codes[row]], held = v->entries[v->codes[*best - 1]];
      int order = v->codes[row] == v->codes[*best - 1] ? 0 : value_compare(candidate, held);
      if (!order && candidate.type != held.type) return decline(g->planner);
      if (order * sign <= 0) continue;
    }
    *best = row + 1;
  }
  for (int i = 0; best_row && v && i < in->local.count; i++)
    if (best_row[i])
      offer_best(g, &tallies[in->groups[i]], vector_at(rows->arena, v, best_row[i] - 1), sign);
  return !failed(rows->arena->error);
}

static bool count_distinct(planner *p, batch *rows, const grouped_rows *in, const vector *v,
                           aggregate_state *state) {
  combinations pairs;
  if (!pair_with_groups(rows, in, v, &pairs)) return false;
  for (int i = 0, codes[2]; i < pairs.count; i++) {
    if (!pairs.sizes[i]) continue;
    combination_codes(&pairs, i, codes);
    uint32_t group = in->groups[codes[0]], known = state->seen.count;
    p->key.size = 0;
    buffer_add(&p->key, &group, sizeof group);
    write_value_key(&p->key, pairs.parts[1]->entries[codes[1]], true);
    if (p->key.failed || intern(&state->seen, buffer_view(&p->key)) == INTERN_NONE)
      return error_no_memory(&p->error);
    tallies_of(state)[group].count += state->seen.count - known;
  }
  return 3 * state->seen.bytes.size < MOST_STATE_BYTES || decline(p);
}

static bool gather_values(grouper *g, batch *rows, const grouped_rows *in, const vector *v,
                          aggregate_state *state) {
  size_t count = (size_t)in->count, owned = g->keys.count ? count : 0;
  if (!buffer_reserve(&state->values, count * sizeof(double)) ||
      !buffer_reserve(&state->owners, owned * sizeof(uint32_t)))
    return error_no_memory(rows->arena->error);
  double *values = (double *)(void *)(state->values.at + state->values.size);
  uint32_t *owners = (uint32_t *)(void *)(state->owners.at + state->owners.size);
  bool are_finite = (v->form == FORM_INTEGERS || v->form == FORM_REALS) && v->lowest > -INFINITY &&
                    v->highest < INFINITY;
  for (size_t i = 0; are_finite && i < count; i++) values[i] = v->numbers[in->positions[i]];
  for (size_t i = 0; !are_finite && i < count; i++) {
    value cell = vector_at(rows->arena, v, in->positions[i]);
    if (!value_is_number(cell) || isinf(values[i] = value_as_real(cell)))
      return decline(g->planner);
  }
  for (size_t i = 0; i < owned; i++) owners[i] = in->groups[in->local.of_row[in->positions[i]]];
  state->values.size += count * sizeof(double), state->owners.size += owned * sizeof(uint32_t);
  return (g->gathered_bytes += count * sizeof(double)) < MOST_STATE_BYTES
             ? count_rows(in, tallies_of(state))
             : (bool)decline(g->planner);
}

static bool drop_nulls(batch *rows, const vector *v, uint8_t **narrowed, const uint8_t *mask) {
  bool has_null = is_numeric(v) ? v->has_null : v->form == FORM_WORDS;
  for (int i = 0; v->form == FORM_CODES && !has_null && i < v->entry_count; i++)
    has_null = v->entries[i].type == VALUE_NULL;
  return !has_null || ((*narrowed || (*narrowed = mask_copy(rows, mask))) &&
                       keep_nulls(rows, v, false, *narrowed));
}

static bool feed(grouper *g, batch *rows, int index, grouped_rows in) {
  const aggregate *a = &g->aggregates[index];
  aggregate_state *state = &g->states[index];
  uint8_t *narrowed = a->filter ? mask_copy(rows, in.mask) : NULL;
  if (a->filter && !(narrowed && restrict_to(rows, a->filter, true, narrowed))) return false;
  const vector *v = a->argument ? evaluate(rows, a->argument, narrowed ? narrowed : in.mask) : NULL;
  if (v && v->form == FORM_CODES &&
      (a->kind >= MINIMUM || (a->kind >= SUM && v->entry_count > FEW_ENTRIES)))
    v = vector_narrow(rows->arena, v, rows->rows);
  if (a->argument && !(v && drop_nulls(rows, v, &narrowed, in.mask))) return false;
  if (narrowed) in.mask = narrowed, in.positions = NULL;
  bool is_recounted = !in.positions, only_counts = a->kind <= COUNT_VALUES && in.local.count == 1;
  if (!in.positions && only_counts) in.count = mask_count(in.mask, rows->rows);
  if (!in.positions && !only_counts) {
    uint16_t *positions = arena_take(rows->arena, (size_t)rows->rows * sizeof *positions);
    if (!positions) return false;
    in.count = mask_positions(in.mask, rows->rows, positions), in.positions = positions;
  }
  if (is_recounted && !(in.local.sizes = count_codes(rows->arena, in.local.of_row, in.local.count,
                                                     in.positions, in.count)))
    return false;
  if (a->kind <= COUNT_VALUES || !v) return count_rows(&in, tallies_of(state));
  switch (a->kind) {
  case COUNT_DISTINCT: return count_distinct(g->planner, rows, &in, v, state);
  case MINIMUM:
  case MAXIMUM: return find_best(g, rows, &in, v, tallies_of(state), a->kind == MAXIMUM ? 1 : -1);
  case PERCENTILE: return gather_values(g, rows, &in, v, state);
  default:
    return (v->form == FORM_INTEGERS || v->form == FORM_REALS ? add_numbers : add_entries)(
        rows, &in, v, tallies_of(state));
  }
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
  for (int i = 0; ok && i < g->aggregate_count; i++) ok = feed(g, rows, i, all);
  return ok;
}

/* Sorts the gathered values by group, and leaves each group's percentile as its `best`. */
static bool settle_percentiles(grouper *g, aggregate_state *state, double percent) {
  tally *tallies = tallies_of(state);
  double *values = (double *)(void *)state->values.at, *sorted = values;
  size_t count = state->values.size / sizeof *values,
         *ends = ARENA_ARRAY(&g->planner->work, size_t, g->group_count + 1);
  if (!ends || (g->keys.count && !(sorted = sqlite3_malloc64(state->values.size + 1))))
    return error_no_memory(&g->planner->error);
  for (uint32_t i = 0; i < g->group_count; i++) ends[i + 1] = ends[i] + (size_t)tallies[i].count;
  for (size_t i = 0; g->keys.count && i < count; i++)
    sorted[ends[((const uint32_t *)(const void *)state->owners.at)[i]]++] = values[i];
  for (size_t i = 0, start = 0; i < g->group_count; start += (size_t)tallies[i++].count)
    if (tallies[i].count)
      tallies[i].best =
          real_value(percentile_of(sorted + start, (size_t)tallies[i].count, percent, false));
  if (sorted != values) sqlite3_free(sorted);
  return true;
}

static value result_of(planner *p, aggregate_kind kind, const tally *t) {
  if (kind <= COUNT_DISTINCT) return integer_value(t->count);
  if (kind >= MINIMUM) return t->best;
  if (!t->count) return kind == TOTAL ? real_value(0) : NULL_VALUE;
  if (!isfinite(t->total) || (kind == SUM && t->reach >= 2 * EXACT_LIMIT))
    return decline(p), NULL_VALUE;
  return kind == AVERAGE               ? real_value(t->total / (double)t->count)
         : kind == SUM && !t->has_real ? integer_value((int64_t)t->total)
                                       : real_value(t->total);
}

static bool write_results(grouper *g, value_rows *result) {
  int width = g->keys.count + g->aggregate_count;
  value *cells = arena_take(g->kept, (size_t)g->group_count * (size_t)width * sizeof *cells);
  *result = (value_rows){.cells = cells, .width = width, .count = g->group_count};
  for (int i = 0; cells && i < g->aggregate_count; i++)
    if (g->aggregates[i].kind == PERCENTILE &&
        !settle_percentiles(g, &g->states[i], g->aggregates[i].percent))
      return false;
  size_t key_bytes = (size_t)g->keys.count * sizeof *cells;
  for (size_t group = 0; cells && group < g->group_count; group++, cells += width) {
    if (key_bytes) memcpy(cells, g->key_values.at + group * key_bytes, key_bytes);
    for (int i = 0; i < g->aggregate_count; i++)
      cells[g->keys.count + i] =
          result_of(g->planner, g->aggregates[i].kind, &tallies_of(&g->states[i])[group]);
  }
  return !failed(&g->planner->error);
}

bool group_rows(block *b, node_list keys, const aggregate *aggregates, int aggregate_count,
                arena *a, value_rows *result) {
  planner *p = b->planner;
  if (keys.count + aggregate_count > VALUES_WIDTH) return decline(p);
  grouper *g = failed(&p->error) ? NULL : ARENA_NEW(&p->work, grouper);
  if (!g) return false;
  g->base.take = take_rows;
  g->planner = p, g->keys = keys, g->aggregates = aggregates, g->aggregate_count = aggregate_count,
  g->kept = a;
  for (int i = 0; i < keys.count; i++) g->base.leaves |= keys.at[i]->leaves;
  for (int i = 0; i < aggregate_count; i++)
    g->base.leaves |= (aggregates[i].argument ? aggregates[i].argument->leaves : 0) |
                      (aggregates[i].filter ? aggregates[i].filter->leaves : 0);
  if (!keys.count) find_group(g, &NO_ENTRY);
  bool ok = block_scan(b, &g->base) && write_results(g, result);
  intern_free(&g->by_keys);
  buffer_free(&g->keyed_groups);
  buffer_free(&g->integer_groups);
  buffer_free(&g->key_values);
  for (aggregate_state *state = g->states; state < g->states + aggregate_count; state++) {
    buffer_free(&state->tallies);
    intern_free(&state->seen);
    buffer_free(&state->values);
    buffer_free(&state->owners);
  }
  return ok;
}
