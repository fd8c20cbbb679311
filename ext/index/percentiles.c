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
  return number ? (const run *)state->runs.at + number - 1 : nullptr;
}

static uint32_t *last_runs_of(const aggregate_state *state) {
  return (uint32_t *)state->last_runs.at;
}

/* One group's values. */
typedef struct {
  const aggregate_state *state;
  const run *last;
  size_t count;
} gathered;

static const double *finite_numbers(batch *rows, const grouped_rows *in, const vector *v) {
  if (is_number_form(v) && v->lowest > -INFINITY && v->highest < INFINITY) return v->numbers;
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
    uint32_t *last = &last_runs_of(state)[in->groups[i]];
    ends[i] = values + start;
    buffer_add(&state->runs, &(run){ends[i], in->local.sizes[i], *last}, sizeof(run));
    *last = (uint32_t)(state->runs.size / sizeof(run));
    buffer_doubles(&state->counts)[in->groups[i]] += in->local.sizes[i];
  }
  if (state->runs.failed) return error_no_memory(&p->error);
  const uint16_t *positions = in->positions, *of_row = in->local.of_row;
  int count = in->count;
  if (in->local.count == 1)
    for (int i = 0; i < count; i++) values[i] = numbers[positions[i]];
  else
    for (int i = 0; i < count; i++) *ends[of_row[positions[i]]]++ = numbers[positions[i]];
  *state->gathered_bytes += bytes + state->runs.size - runs_before;
  return true;
}

typedef struct {
  double low, high;
} bracket;

#define EVERY_VALUE ((bracket){-INFINITY, INFINITY})

/* Four standard deviations each way. */
static bracket bracket_by_sample(gathered group) {
  double share = group.state->aggregate->percent / 100;
  double sample[SAMPLE_SIZE];
  size_t stride = group.count / SAMPLE_SIZE, taken = 0, at = 0;
  for (const run *r = group.last; r; at -= r->count, r = run_numbered(group.state, r->previous))
    for (; at < r->count; at += stride)
      if (taken < SAMPLE_SIZE) sample[taken++] = r->values[at];
  double middle = share * (double)taken, margin = 4 * sqrt(middle * (1 - share)) + 2;
  return (bracket){
      middle - margin < 0 ? -INFINITY : select_rank(sample, taken, (size_t)(middle - margin)),
      middle + margin >= (double)taken ? INFINITY
                                       : select_rank(sample, taken, (size_t)(middle + margin))};
}

/* False if the answer lies outside the bracket. `near` has room for all the group's values. */
static bool settle_within(gathered group, bracket within, double *restrict near, double *answer) {
  size_t below = 0, count = 0;
  for (const run *r = group.last; r; r = run_numbered(group.state, r->previous)) {
    for (const double *next = r->values, *end = next + r->count; next < end; next++) {
      near[count] = *next;
      below += *next < within.low;
      count += (*next >= within.low) & (*next <= within.high);
    }
  }
  double place = percentile_place(group.count, group.state->aggregate->percent) - (double)below;
  if (place < 0 || place > (double)count - 1) return false;
  *answer = value_at_place(near, count, place, false);
  return true;
}

bool percentiles_settle(planner *p, aggregate_state *state, size_t group_count) {
  const double *counts = buffer_doubles(&state->counts);
  double largest = 0, *answers = buffer_doubles(&state->totals);
  for (size_t i = 0; i < group_count; i++) largest = counts[i] > largest ? counts[i] : largest;
  double *near = sqlite3_malloc64(((size_t)largest + 1) * sizeof *near);
  if (!near) return error_no_memory(&p->error);
  for (size_t i = 0; i < group_count; i++) {
    gathered group = {state, run_numbered(state, last_runs_of(state)[i]), (size_t)counts[i]};
    if (group.count < FEWEST_SAMPLED ||
        !settle_within(group, bracket_by_sample(group), near, &answers[i]))
      settle_within(group, EVERY_VALUE, near, &answers[i]);
  }
  sqlite3_free(near);
  return true;
}
