/* Counts, sums and extremes, and what all the aggregates share. */
#include "index/aggregate.h"

#include <math.h>

enum { FEW_ENTRIES = 16 };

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
  expr *taken = call->arguments.count ? argument(call, 0) : NULL;
  if (taken && result->kind <= COUNT_DISTINCT) taken = row_id_in_place_of(b, taken);
  result->argument = compile_node(b, b->root, taken);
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

static bool has_bests(const aggregate_state *state) {
  return state->aggregate->kind == MINIMUM || state->aggregate->kind == MAXIMUM;
}

static value *bests_of(const aggregate_state *state) {
  return (value *)(void *)state->bests.at;
}

bool aggregate_make_room(planner *p, aggregate_state *state, size_t count) {
  return (buffer_pad(&state->tallies, count * sizeof(tally)) &&
          (!has_bests(state) || buffer_pad(&state->bests, count * sizeof(value)))) ||
         error_no_memory(&p->error);
}

static bool count_rows(const grouped_rows *in, tally *tallies) {
  for (int i = 0; i < in->local.count; i++) tallies[in->groups[i]].count += in->local.sizes[i];
  return true;
}

bool aggregate_entries(aggregate_state *state, batch *rows, const grouped_rows *in, const vector *v,
                       entry_taker take) {
  /* Of the first part, only the codes mean anything. */
  const vector *parts[] = {
      vector_of_codes(rows->arena, in->local.of_row, &NULL_VALUE, in->local.count),
      vector_to_codes(rows->arena, v, in->mask, rows->rows, 0)};
  combinations pairs;
  if (!parts[0] || !parts[1] ||
      !vector_combine(rows->arena, parts, 2, in->positions, in->count, rows->rows, &pairs))
    return false;
  for (int i = 0, codes[2]; i < pairs.count; i++) {
    if (!pairs.sizes[i]) continue;
    combination_codes(&pairs, i, codes);
    if (!take(rows->planner, state, in->groups[codes[0]], parts[1]->entries[codes[1]],
              pairs.sizes[i]))
      return false;
  }
  return true;
}

/* Four sums for each group, so that neighbouring rows of one group do not wait for each other. */
static bool add_numbers(aggregate_state *state, batch *rows, const grouped_rows *in,
                        const vector *v) {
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
    tally *t = &tallies_of(state)[in->groups[i]];
    if (!in->local.sizes[i]) continue;
    t->count += in->local.sizes[i], t->total += sums[0] + sums[1] + sums[2] + sums[3],
        t->has_real |= v->form == FORM_REALS;
  }
  if (v->form == FORM_INTEGERS && in->count)
    state->reach += fmax(fabs(v->lowest), fabs(v->highest)) * in->count;
  return true;
}

/* Few distinct values, or integers and reals mixed. */
static bool add_entry(planner *p, aggregate_state *state, uint32_t group, value cell, int times) {
  if (!value_is_number(cell)) return decline(p);
  tally *t = &tallies_of(state)[group];
  t->count += times, t->total += value_as_real(cell) * times,
      t->has_real |= cell.type == VALUE_REAL;
  if (cell.type == VALUE_INTEGER) state->reach += fabs(value_as_real(cell)) * times;
  return true;
}

static void offer_best(planner *p, arena *kept, value *best, value candidate, int sign) {
  int order = best->type == VALUE_NULL ? sign : value_compare(candidate, *best);
  if (order * sign > 0) *best = value_keep(kept, candidate);
  if (!order && candidate.type != best->type) decline(p);
}

static int sign_of(const aggregate_state *state) {
  return state->aggregate->kind == MAXIMUM ? 1 : -1;
}

/* True if the bounds of the numbers settle what they add to a lone group. */
static bool settle_by_bounds(aggregate_state *state, batch *rows, const grouped_rows *in,
                             const vector *v) {
  if (!has_bests(state) || in->local.count > 1 || !is_numeric(v)) return false;
  int sign = sign_of(state);
  if (v->lowest > v->highest) return true;
  value *best = &bests_of(state)[in->groups[0]],
        bound = value_of_number(rows->arena, v->form, sign > 0 ? v->highest : v->lowest);
  if (!v->is_tight || state->aggregate->filter || memchr(in->mask, 0, (size_t)rows->rows))
    return best->type != VALUE_NULL && value_compare(bound, *best) * sign < 0;
  offer_best(rows->planner, state->kept, best, bound, sign);
  return true;
}

/* Two for each group, so that neighbouring rows of one group do not wait for each other. */
static bool find_best_number(aggregate_state *state, batch *rows, const grouped_rows *in,
                             const vector *v) {
  int sign = sign_of(state);
  double *highest = arena_take(rows->arena, 2 * (size_t)in->local.count * sizeof *highest);
  if (!highest) return false;
  for (int i = 0; i < 2 * in->local.count; i++) highest[i] = -INFINITY;
  for (int i = 0, count = in->count; i < count; i++) {
    int row = in->positions[i];
    double number = v->numbers[row] * sign, *held = &highest[2 * in->local.of_row[row] + (i & 1)];
    *held = number > *held ? number : *held;
  }
  for (int i = 0; i < in->local.count; i++, highest += 2) {
    double number = (highest[0] > highest[1] ? highest[0] : highest[1]) * sign;
    if (in->local.sizes[i])
      offer_best(rows->planner, state->kept, &bests_of(state)[in->groups[i]],
                 value_of_number(rows->arena, v->form, number), sign);
  }
  return !failed(rows->arena->error);
}

static bool find_best_entry(aggregate_state *state, batch *rows, const grouped_rows *in,
                            const vector *v) {
  int sign = sign_of(state);
  int *best_row = ARENA_ARRAY(rows->arena, int, in->local.count); /* from 1 */
  v = vector_to_codes(rows->arena, v, in->mask, rows->rows, 0);
  for (int i = 0; best_row && v && i < in->count; i++) {
    int row = in->positions[i], *best = &best_row[in->local.of_row[row]];
    if (*best) {
      value candidate = v->entries[v->codes[row]], held = v->entries[v->codes[*best - 1]];
      int order = v->codes[row] == v->codes[*best - 1] ? 0 : value_compare(candidate, held);
      if (!order && candidate.type != held.type) return decline(rows->planner);
      if (order * sign <= 0) continue;
    }
    *best = row + 1;
  }
  for (int i = 0; best_row && v && i < in->local.count; i++)
    if (best_row[i])
      offer_best(rows->planner, state->kept, &bests_of(state)[in->groups[i]],
                 vector_at(rows->arena, v, best_row[i] - 1), sign);
  return !failed(rows->arena->error);
}

static bool drop_nulls(batch *rows, const vector *v, uint8_t **narrowed, const uint8_t *mask) {
  bool has_null = is_numeric(v) ? v->has_null : v->form == FORM_WORDS;
  for (int i = 0; v->form == FORM_CODES && !has_null && i < v->entry_count; i++)
    has_null = v->entries[i].type == VALUE_NULL;
  return !has_null || ((*narrowed || (*narrowed = mask_copy(rows, mask))) &&
                       keep_nulls(rows, v, false, *narrowed));
}

bool aggregate_feed(aggregate_state *state, batch *rows, grouped_rows in) {
  const aggregate *a = state->aggregate;
  uint8_t *narrowed = a->filter ? mask_copy(rows, in.mask) : NULL;
  if (a->filter && !(narrowed && restrict_to(rows, a->filter, true, narrowed))) return false;
  const vector *v = a->argument ? evaluate(rows, a->argument, narrowed ? narrowed : in.mask) : NULL;
  if (v && v->form == FORM_CODES &&
      (a->kind >= MINIMUM || (a->kind >= SUM && v->entry_count > FEW_ENTRIES)))
    v = vector_narrow(rows->arena, v, rows->rows);
  if (v && settle_by_bounds(state, rows, &in, v)) return !failed(rows->arena->error);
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
  case COUNT_DISTINCT: return count_distinct(state, rows, &in, v);
  case MINIMUM:
  case MAXIMUM: return (is_numeric(v) ? find_best_number : find_best_entry)(state, rows, &in, v);
  case PERCENTILE: return percentiles_gather(state, rows, &in, v);
  default:
    return v->form == FORM_INTEGERS || v->form == FORM_REALS
               ? add_numbers(state, rows, &in, v)
               : aggregate_entries(state, rows, &in, v, add_entry);
  }
}

value aggregate_result(planner *p, const aggregate_state *state, size_t group) {
  aggregate_kind kind = state->aggregate->kind;
  const tally *t = &tallies_of(state)[group];
  if (kind <= COUNT_DISTINCT) return integer_value(t->count);
  if (has_bests(state)) return bests_of(state)[group];
  if (!t->count) return kind == TOTAL ? real_value(0) : NULL_VALUE;
  if (!isfinite(t->total) || (kind == SUM && state->reach >= 2 * EXACT_LIMIT))
    return decline(p), NULL_VALUE;
  return kind == AVERAGE               ? real_value(t->total / (double)t->count)
         : kind == SUM && !t->has_real ? integer_value((int64_t)t->total)
                                       : real_value(t->total);
}

void aggregate_free(aggregate_state *state) {
  buffer_free(&state->tallies);
  buffer_free(&state->bests);
  intern_free(&state->seen);
  intern_free(&state->words);
  buffer_free(&state->bits);
  buffer_free(&state->runs);
}
