/* Counts and sums, and what all the aggregates share. */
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
  expr *taken = call->arguments.count ? argument(call, 0) : nullptr;
  if (taken && result->kind <= COUNT_DISTINCT) taken = row_id_in_place_of(b, taken);
  result->argument = compile_node(b, b->root, taken);
  result->filter = compile_node(b, b->root, call->filter);
  const node *percent =
      call->arguments.count > 1 ? compile_node(b, b->root, argument(call, 1)) : nullptr;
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

bool aggregate_make_room(planner *p, aggregate_state *state, size_t count) {
  aggregate_kind kind = state->aggregate->kind;
  size_t known = state->totals.size / sizeof(double);
  if (!((has_bests(state) || buffer_pad(&state->counts, count * sizeof(double))) &&
        (kind <= COUNT_DISTINCT || buffer_pad(&state->totals, count * sizeof(double))) &&
        (kind != SUM || buffer_pad(&state->has_real, count)) &&
        (kind != PERCENTILE || buffer_pad(&state->last_runs, count * sizeof(uint32_t)))))
    return error_no_memory(&p->error);
  for (size_t i = known; has_bests(state) && i < count; i++)
    buffer_doubles(&state->totals)[i] = other_cell(0);
  return true;
}

size_t aggregate_size(const aggregate_state *state) {
  return state->counts.size + state->totals.size + state->has_real.size + state->last_runs.size +
         coder_size(&state->coder) + (state->seen ? count_distinct_size(state->seen) : 0);
}

static bool count_rows(aggregate_state *state, const grouped_rows *in) {
  double *counts = buffer_doubles(&state->counts);
  for (int i = 0; i < in->local.count; i++) counts[in->groups[i]] += in->local.sizes[i];
  return true;
}

bool aggregate_pairs(batch *rows, const grouped_rows *in, const vector *v, occurring *pairs) {
  /* Of the first part, only the codes mean anything. */
  const vector *parts[] = {
      vector_of_codes(rows->arena, in->local.of_row, &NULL_VALUE, in->local.count), v};
  combinations all;
  return parts[0] && v &&
         vector_combine(rows->arena, parts, 2, in->positions, in->count, rows->rows, &all) &&
         combinations_occurring(rows->arena, &all, pairs);
}

enum { SUM_LANES = 16 };

KERNEL double sum_where(const double *restrict numbers, const uint8_t *restrict mask, int rows) {
  double lanes[SUM_LANES] = {}, sum = 0;
  int i = 0;
  for (; i + SUM_LANES <= rows; i += SUM_LANES) {
#pragma GCC unroll 1
    for (int k = 0; k < SUM_LANES; k++) {
      double number = numbers[i + k];
      lanes[k] += mask[i + k] ? number : 0;
    }
  }
  for (; i < rows; i++) sum += mask[i] ? numbers[i] : 0;
  for (int k = 0; k < SUM_LANES; k++) sum += lanes[k];
  return sum;
}

static bool add_numbers(aggregate_state *state, batch *rows, const grouped_rows *in,
                        const vector *v) {
  int lanes = lanes_for(in->local.count, in->count), i = 0;
  double *sums = ARENA_ARRAY(rows->arena, double, lanes * in->local.count),
         *totals = buffer_doubles(&state->totals);
  if (!sums) return false;
  const uint16_t *of_row = in->local.of_row, *positions = in->positions;
  const double *numbers = v->numbers;
  if (!positions) sums[0] = sum_where(numbers, in->mask, rows->rows), i = in->count;
  for (; lanes == 4 && i + 4 <= in->count; i += 4)
    for (int k = 0; k < 4; k++) sums[4 * of_row[positions[i + k]] + k] += numbers[positions[i + k]];
  for (; i < in->count; i++) sums[lanes * of_row[positions[i]]] += numbers[positions[i]];
  for (i = 0; i < in->local.count; i++, sums += lanes)
    totals[in->groups[i]] += lanes == 4 ? sums[0] + sums[1] + sums[2] + sums[3] : sums[0];
  for (i = 0; state->has_real.size && v->form == FORM_REALS && i < in->local.count; i++)
    if (in->local.sizes[i]) state->has_real.at[in->groups[i]] = 1;
  if (v->form == FORM_INTEGERS && in->count)
    state->reach += fmax(fabs(v->lowest), fabs(v->highest)) * in->count;
  return count_rows(state, in);
}

/* Few distinct values, or integers and reals mixed. */
static bool add_entries(aggregate_state *state, batch *rows, const grouped_rows *in,
                        const vector *v) {
  occurring pairs;
  v = vector_to_codes(rows->arena, v, in->mask, rows->rows, 0);
  if (!aggregate_pairs(rows, in, v, &pairs)) return false;
  for (int i = 0; i < pairs.count; i++) {
    value entry = v->entries[pairs.codes[1][i]];
    if (!value_is_number(entry)) return decline(rows->planner);
    uint32_t group = in->groups[pairs.codes[0][i]];
    double sum = value_as_real(entry) * pairs.sizes[pairs.numbers[i]];
    buffer_doubles(&state->totals)[group] += sum;
    if (entry.type == VALUE_INTEGER)
      state->reach += fabs(sum);
    else if (state->has_real.size)
      state->has_real.at[group] = 1;
  }
  return count_rows(state, in);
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
  uint8_t *narrowed = a->filter ? mask_copy(rows, in.mask) : nullptr;
  if (a->filter && !(narrowed && restrict_to(rows, a->filter, true, narrowed))) return false;
  const vector *v =
      a->argument ? evaluate(rows, a->argument, narrowed ? narrowed : in.mask) : nullptr;
  if (v && v->form == FORM_CODES &&
      (a->kind >= MINIMUM || (a->kind >= SUM && v->entry_count > FEW_ENTRIES)))
    v = vector_narrow(rows->arena, v, rows->rows);
  if (v &&
      (has_bests(state) ? extremes_settle_by_bounds(state, rows, &in, v)
                        : a->kind == COUNT_DISTINCT && count_distinct_entries(state, rows, &in, v)))
    return !failed(rows->arena->error);
  if (a->argument && !(v && drop_nulls(rows, v, &narrowed, in.mask))) return false;
  if (narrowed) in.mask = narrowed, in.positions = nullptr;
  bool is_recounted = !in.positions,
       is_summed = v && a->kind >= SUM && a->kind <= AVERAGE && is_number_form(v),
       mask_suffices = (a->kind <= COUNT_VALUES || is_summed) && in.local.count == 1;
  if (!in.positions && mask_suffices) in.count = mask_count(in.mask, rows->rows);
  if (!in.positions && !mask_suffices) {
    uint16_t *positions = arena_take(rows->arena, (size_t)rows->rows * sizeof *positions);
    if (!positions) return false;
    in.count = mask_positions(in.mask, rows->rows, positions), in.positions = positions;
  }
  if (is_recounted && !(in.local.sizes = count_codes(rows->arena, in.local.of_row, in.local.count,
                                                     in.positions, in.count)))
    return false;
  if (a->kind <= COUNT_VALUES || !v) return count_rows(state, &in);
  switch (a->kind) {
  case COUNT_DISTINCT: return count_distinct(state, rows, &in, v);
  case MINIMUM:
  case MAXIMUM: return extremes_find(state, rows, &in, v);
  case PERCENTILE: return percentiles_gather(state, rows, &in, v);
  default: return (is_summed ? add_numbers : add_entries)(state, rows, &in, v);
  }
}

/* Turns the totals into cells. A sum is an integer unless a real went into it. */
static bool finish_totals(planner *p, aggregate_state *state, size_t count) {
  aggregate_kind kind = state->aggregate->kind;
  const double *counts = buffer_doubles(&state->counts);
  double *totals = buffer_doubles(&state->totals);
  bool is_whole = kind == SUM && !(count && memchr(state->has_real.at, 1, count)), is_finite = true;
  if (kind == SUM && state->reach >= 2 * EXACT_LIMIT) return decline(p);
  coder_takes_form(&state->coder, is_whole ? FORM_INTEGERS : FORM_REALS);
  for (size_t i = 0; i < count; i++) {
    double total = kind == AVERAGE ? totals[i] / counts[i] : totals[i];
    is_finite &= fabs(totals[i]) < INFINITY;
    totals[i] = counts[i] > 0 || kind == TOTAL ? total : other_cell(0);
  }
  if (!is_finite) return decline(p);
  for (size_t i = 0; kind == SUM && !is_whole && i < count; i++)
    if (counts[i] > 0 && !state->has_real.at[i])
      totals[i] = cell_of_value(&state->coder, integer_value((int64_t)totals[i]));
  return !failed(&p->error);
}

bool aggregate_finish(planner *p, aggregate_state *state, size_t count, cell_column *result) {
  aggregate_kind kind = state->aggregate->kind;
  bool is_count = kind <= COUNT_DISTINCT;
  if (is_count) coder_takes_form(&state->coder, FORM_INTEGERS);
  if ((kind == PERCENTILE && !percentiles_settle(p, state, count)) ||
      (!is_count && !has_bests(state) && !finish_totals(p, state, count)))
    return false;
  *result = state->coder.column;
  result->cells = arena_take_over(state->coder.kept, is_count ? &state->counts : &state->totals);
  return !failed(&p->error);
}

void aggregate_free(aggregate_state *state) {
  coder_free(&state->coder);
  buffer_free(&state->counts);
  buffer_free(&state->totals);
  buffer_free(&state->has_real);
  buffer_free(&state->last_runs);
  buffer_free(&state->runs);
  if (state->seen) count_distinct_free(state->seen);
}
