/* Percentiles. Each batch leaves a run of values for each of its groups. A sample of a group's runs
 * then brackets the answer, so that only the few values near it are copied and put in order. */
#include <math.h>

#include "base/quantile.h"
#include "index/aggregate.h"

enum { SAMPLE_SIZE = 2048, FEWEST_SAMPLED = 8 * SAMPLE_SIZE };

typedef struct {
  double *values;
  uint32_t count, previous; /* the group's run before this one, from 1 */
} run;

static const run *run_numbered(const aggregate_state *state, uint32_t number) {
  return number ? (const run *)(const void *)state->runs.at + number - 1 : NULL;
}

static const double *finite_numbers(batch *rows, const grouped_rows *in, const vector *v) {
  if ((v->form == FORM_INTEGERS || v->form == FORM_REALS) && v->lowest > -INFINITY &&
      v->highest < INFINITY)
    return v->numbers;
  double *numbers = arena_take(rows->arena, (size_t)rows->rows * sizeof *numbers);
  for (int i = 0; numbers && i < in->count; i++) {
    value cell = vector_at(rows->arena, v, in->positions[i]);
    if (!value_is_number(cell) || isinf(numbers[in->positions[i]] = value_as_real(cell)))
      return decline(rows->planner);
  }
  return numbers;
}

bool percentiles_gather(aggregate_state *state, batch *rows, const grouped_rows *in,
                        const vector *v) {
  planner *p = rows->planner;
  size_t bytes = (size_t)in->count * sizeof(double), runs_before = state->runs.size;
  const double *numbers = finite_numbers(rows, in, v);
  double *values = arena_take(&p->work, bytes),
         **ends = ARENA_ARRAY(rows->arena, double *, in->local.count);
  if (!numbers || !values || !ends) return false;
  for (int i = 0, start = 0; i < in->local.count; start += in->local.sizes[i++]) {
    if (!in->local.sizes[i]) continue;
    tally *t = &tallies_of(state)[in->groups[i]];
    ends[i] = values + start;
    buffer_add(&state->runs, &(run){ends[i], in->local.sizes[i], t->last_run}, sizeof(run));
    t->last_run = (uint32_t)(state->runs.size / sizeof(run));
    t->count += in->local.sizes[i];
  }
  if (state->runs.failed) return error_no_memory(&p->error);
  const uint16_t *positions = in->positions, *of_row = in->local.of_row;
  int count = in->count;
  if (in->local.count == 1)
    for (int i = 0; i < count; i++) values[i] = numbers[positions[i]];
  else
    for (int i = 0; i < count; i++) *ends[of_row[positions[i]]]++ = numbers[positions[i]];
  return (*state->gathered_bytes += bytes + state->runs.size - runs_before) < MOST_STATE_BYTES ||
         decline(p);
}

typedef struct {
  double low, high;
} bracket;

#define EVERY_VALUE ((bracket){-INFINITY, INFINITY})

/* Four standard deviations each way. */
static bracket bracket_by_sample(const aggregate_state *state, const tally *t, double share) {
  double sample[SAMPLE_SIZE];
  size_t stride = (size_t)t->count / SAMPLE_SIZE, taken = 0, at = 0;
  for (const run *r = run_numbered(state, t->last_run); r;
       at -= r->count, r = run_numbered(state, r->previous))
    for (; at < r->count; at += stride)
      if (taken < SAMPLE_SIZE) sample[taken++] = r->values[at];
  double middle = share * (double)taken, margin = 4 * sqrt(middle * (1 - share)) + 2;
  return (bracket){
      middle - margin < 0 ? -INFINITY : select_rank(sample, taken, (size_t)(middle - margin)),
      middle + margin >= (double)taken ? INFINITY
                                       : select_rank(sample, taken, (size_t)(middle + margin))};
}

/* False if the answer lies outside the bracket. `near` has room for all the group's values. */
static bool settle_within(const aggregate_state *state, tally *t, bracket within,
                          double *restrict near) {
  size_t below = 0, count = 0;
  for (const run *r = run_numbered(state, t->last_run); r; r = run_numbered(state, r->previous)) {
    for (const double *next = r->values, *end = next + r->count; next < end; next++) {
      near[count] = *next;
      below += *next < within.low;
      count += (*next >= within.low) & (*next <= within.high);
    }
  }
  double place = percentile_place((size_t)t->count, state->aggregate->percent) - (double)below;
  if (place < 0 || place > (double)count - 1) return false;
  t->total = value_at_place(near, count, place, false);
  return true;
}

bool percentiles_settle(planner *p, aggregate_state *state, size_t group_count) {
  tally *tallies = tallies_of(state);
  int64_t largest = 0;
  for (size_t i = 0; i < group_count; i++)
    largest = tallies[i].count > largest ? tallies[i].count : largest;
  double *near = sqlite3_malloc64((size_t)(largest + 1) * sizeof *near);
  if (!near) return error_no_memory(&p->error);
  for (size_t i = 0; i < group_count; i++) {
    tally *t = &tallies[i];
    if (t->count < FEWEST_SAMPLED ||
        !settle_within(state, t, bracket_by_sample(state, t, state->aggregate->percent / 100),
                       near))
      settle_within(state, t, EVERY_VALUE, near);
  }
  sqlite3_free(near);
  return true;
}
