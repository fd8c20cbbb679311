/* min() and max(). */
#include <math.h>

#include "index/aggregate.h"

static int sign_of(const aggregate_state *state) {
  return state->aggregate->kind == MAXIMUM ? 1 : -1;
}

/* Above 0 if the candidate is better. SQLite shows one of 1 and 1.0 by the luck of its plan. */
static int compare(planner *p, const aggregate_state *state, value candidate, value best) {
  int order = value_compare(candidate, best);
  if (!order && candidate.type != best.type) decline(p);
  return order * sign_of(state);
}

/* The same against the group's best so far. */
static int challenge(planner *p, const aggregate_state *state, uint32_t group, value candidate) {
  time_room room;
  value best = cell_value(&state->coder.column, buffer_doubles(&state->totals)[group], &room);
  return best.type == VALUE_NULL ? 1 : compare(p, state, candidate, best);
}

static void offer(planner *p, aggregate_state *state, uint32_t group, value candidate) {
  if (challenge(p, state, group, candidate) > 0)
    buffer_doubles(&state->totals)[group] = cell_of_value(&state->coder, candidate);
}

bool extremes_settle_by_bounds(aggregate_state *state, batch *rows, const grouped_rows *in,
                               const vector *v) {
  if (in->local.count > 1 || !is_numeric(v)) return false;
  if (v->lowest > v->highest) return true;
  time_room room;
  value bound = value_in_room(&room, v->form, sign_of(state) > 0 ? v->highest : v->lowest);
  if (!v->is_tight || !takes_whole_batch(state, rows, in))
    return challenge(rows->planner, state, in->groups[0], bound) < 0;
  offer(rows->planner, state, in->groups[0], bound);
  return true;
}

/* Two for each group, so that neighbouring rows of one group do not wait for each other. */
static bool find_best_number(aggregate_state *state, batch *rows, const grouped_rows *in,
                             const vector *v) {
  double sign = sign_of(state), *bests = buffer_doubles(&state->totals),
         *highest = arena_take(rows->arena, 2 * (size_t)in->local.count * sizeof *highest);
  if (!highest) return false;
  for (int i = 0; i < 2 * in->local.count; i++) highest[i] = -INFINITY;
  for (int i = 0, count = in->count; i < count; i++) {
    int row = in->positions[i];
    double number = v->numbers[row] * sign, *held = &highest[2 * in->local.of_row[row] + (i & 1)];
    *held = number > *held ? number : *held;
  }
  bool has_only_numbers =
      in->count && coder_takes_form(&state->coder, v->form) && !state->coder.column.other_count;
  for (int i = 0; i < in->local.count; i++, highest += 2) {
    double number = highest[0] > highest[1] ? highest[0] : highest[1],
           *best = &bests[in->groups[i]];
    time_room room;
    if (!in->local.sizes[i]) continue;
    if (has_only_numbers)
      *best = *best * sign >= number ? *best : number * sign;
    else
      offer(rows->planner, state, in->groups[i], value_in_room(&room, v->form, number * sign));
  }
  return !failed(rows->arena->error);
}

static bool find_best_entry(aggregate_state *state, batch *rows, const grouped_rows *in,
                            const vector *v) {
  int *best_row = ARENA_ARRAY(rows->arena, int, in->local.count); /* from 1 */
  v = vector_to_codes(rows->arena, v, in->mask, rows->rows, 0);
  for (int i = 0; best_row && v && i < in->count; i++) {
    int row = in->positions[i], *best = &best_row[in->local.of_row[row]];
    int code = v->codes[row], held = *best ? v->codes[*best - 1] : -1;
    if (held < 0 ||
        (code != held && compare(rows->planner, state, v->entries[code], v->entries[held]) > 0))
      *best = row + 1;
  }
  for (int i = 0; best_row && v && i < in->local.count; i++)
    if (best_row[i])
      offer(rows->planner, state, in->groups[i], v->entries[v->codes[best_row[i] - 1]]);
  return !failed(rows->arena->error);
}

bool extremes_find(aggregate_state *state, batch *rows, const grouped_rows *in, const vector *v) {
  return (is_numeric(v) ? find_best_number : find_best_entry)(state, rows, in, v);
}
