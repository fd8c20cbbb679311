/* count(DISTINCT). Integers, and places among a column's other values, are bits in words. Any other
 * number is remembered whole. */
#include <math.h>

#include "index/aggregate.h"

/* Some values, each with its group. */
typedef struct {
  double *groups, *cells;
  int count;
} sightings;

static bool start_sightings(arena *a, sightings *list, int most) {
  *list = (sightings){arena_take(a, (size_t)most * sizeof(double)),
                      arena_take(a, (size_t)most * sizeof(double)), 0};
  return list->groups && list->cells;
}

static distinct_values *seen_by(planner *p, aggregate_state *state) {
  if (!state->seen && (state->seen = ARENA_NEW(&p->work, distinct_values))) {
    state->seen->values.width = state->seen->words.width = state->has_keys ? 2 : 1;
    state->seen->coder = (cell_coder){.only_compares = true, .kept = &p->work};
  }
  return state->seen;
}

static const uint32_t *number_sightings(tuple_table *known, arena *a, sightings list) {
  return tuples_number(known, a, (double *[]){list.cells, list.groups}, list.count);
}

static bool count_whole(aggregate_state *state, arena *a, sightings list) {
  tuple_table *values = &state->seen->values;
  uint32_t known = values->count;
  double *counts = buffer_doubles(&state->counts);
  if (!number_sightings(values, a, list)) return false;
  if (!state->has_keys) *counts = *counts + values->count - known;
  for (uint32_t i = known; state->has_keys && i < values->count; i++)
    counts[(uint32_t)buffer_doubles(&values->cells[1])[i]]++;
  return true;
}

/* Words of a batch, before they meet those of earlier ones. Rows tend to come back to their group's
 * last word. */
typedef struct {
  sightings words; /* a cell is the first of 64 integers, over 64; half more for places */
  uint64_t *bits;
  int *last_of_group; /* from 1 */
} word_list;

static bool start_words(arena *a, word_list *list, int most, int group_count) {
  list->bits = arena_take(a, (size_t)most * sizeof *list->bits);
  list->last_of_group = ARENA_ARRAY(a, int, group_count);
  return start_sightings(a, &list->words, most) && list->bits && list->last_of_group;
}

static inline void set_bit(word_list *list, const uint32_t *groups, int local, int64_t integer,
                           double offset) {
  double word = (double)(integer >> 6) + offset;
  int *last = &list->last_of_group[local];
  if (!*last || list->words.cells[*last - 1] != word) {
    int added = list->words.count++;
    list->words.groups[added] = groups[local], list->words.cells[added] = word;
    list->bits[added] = 0, *last = added + 1;
  }
  list->bits[*last - 1] |= UINT64_C(1) << (integer & 63);
}

static bool count_words(aggregate_state *state, arena *a, const word_list *list) {
  distinct_values *seen = state->seen;
  sightings words = list->words;
  const uint32_t *numbers = number_sightings(&seen->words, a, words);
  if (!numbers) return false;
  if (!buffer_pad(&seen->bits, seen->words.count * sizeof(uint64_t)))
    return error_no_memory(a->error);
  for (int i = 0; i < words.count; i++) {
    uint64_t *known = (uint64_t *)seen->bits.at + numbers[i];
    buffer_doubles(&state->counts)[(uint32_t)words.groups[i]] +=
        __builtin_popcountll(list->bits[i] & ~*known);
    *known |= list->bits[i];
  }
  return true;
}

static bool count_integers(aggregate_state *state, batch *rows, const grouped_rows *in,
                           const vector *v) {
  word_list list;
  if (!start_words(rows->arena, &list, in->count, in->local.count)) return false;
  for (int i = 0; i < in->count; i++) {
    int row = in->positions[i];
    set_bit(&list, in->groups, in->local.of_row[row], (int64_t)v->numbers[row], 0);
  }
  return count_words(state, rows->arena, &list);
}

/* `locals` has each cell's group within the batch. */
static bool count_cells(aggregate_state *state, batch *rows, const grouped_rows *in,
                        const uint16_t *locals, const double *cells, int count) {
  word_list list;
  sightings rest;
  if (!cells || !start_words(rows->arena, &list, count, in->local.count) ||
      !start_sightings(rows->arena, &rest, count))
    return false;
  bool has_times = state->seen->coder.column.form == FORM_TIMES;
  for (int i = 0; i < count; i++) {
    if (isnan(cells[i]) && (uint32_t)cell_bits(cells[i]))
      set_bit(&list, in->groups, locals[i], (uint32_t)cell_bits(cells[i]), 0.5);
    else if (!isnan(cells[i]) && !has_times && cells[i] == (double)(int64_t)cells[i])
      set_bit(&list, in->groups, locals[i], (int64_t)cells[i], 0);
    else if (!isnan(cells[i]))
      rest.groups[rest.count] = in->groups[locals[i]], rest.cells[rest.count++] = cells[i];
  }
  return count_words(state, rows->arena, &list) && count_whole(state, rows->arena, rest);
}

bool count_distinct(aggregate_state *state, batch *rows, const grouped_rows *in, const vector *v) {
  distinct_values *seen = seen_by(rows->planner, state);
  if (!seen || !in->count) return seen;
  if (v->form == FORM_INTEGERS && v->lowest > -EXACT_LIMIT && v->highest < EXACT_LIMIT &&
      coder_takes_form(&seen->coder, FORM_INTEGERS))
    return count_integers(state, rows, in, v);
  vector_form form;
  occurring pairs;
  v = vector_to_bare_codes(rows->arena, v, in->mask, rows->rows, &form);
  return aggregate_pairs(rows, in, v, &pairs) &&
         count_cells(
             state, rows, in, pairs.codes[0],
             cells_of_codes(&seen->coder, rows->arena, v, form, pairs.codes[1], pairs.count),
             pairs.count);
}

bool count_distinct_entries(aggregate_state *state, batch *rows, const grouped_rows *in,
                            const vector *v) {
  if (v->form != FORM_CODES || !takes_whole_batch(state, rows, in)) return false;
  distinct_values *seen = seen_by(rows->planner, state);
  uint8_t *restrict is_used = ARENA_ARRAY(rows->arena, uint8_t, v->entry_count);
  double *cells = arena_take(rows->arena, (size_t)v->entry_count * sizeof *cells);
  if (!seen || !is_used || !cells) return true;
  const uint16_t *restrict codes = v->codes;
  for (int i = 0, count = rows->rows; i < count; i++) is_used[codes[i]] = 1;
  int count = 0;
  for (int i = 0; i < v->entry_count; i++)
    if (is_used[i]) cells[count++] = cell_of_value(&seen->coder, v->entries[i]);
  count_cells(state, rows, in, ALL_ZERO, cells, count);
  return true;
}

size_t count_distinct_size(const distinct_values *seen) {
  return tuples_size(&seen->values) + tuples_size(&seen->words) + seen->bits.size +
         coder_size(&seen->coder);
}

void count_distinct_free(distinct_values *seen) {
  tuples_free(&seen->values);
  tuples_free(&seen->words);
  buffer_free(&seen->bits);
  coder_free(&seen->coder);
}
