#include "index/vector.h"

#include <math.h>

const uint16_t ALL_ZERO[CHUNK_ROWS];

vector *vector_of_codes(arena *a, const uint16_t *codes, const value *entries, int entry_count) {
  vector *v = codes && entries ? ARENA_NEW(a, vector) : nullptr;
  if (v) v->codes = codes, v->entries = entries, v->entry_count = entry_count;
  return v;
}

vector *vector_of_constant(arena *a, value constant) {
  value *entry = ARENA_NEW(a, value);
  if (entry) *entry = constant;
  return vector_of_codes(a, ALL_ZERO, entry, 1);
}

vector *vector_of_values(arena *a, const value *values, int rows) {
  uint16_t *codes = arena_take(a, (size_t)rows * sizeof *codes);
  for (int i = 0; codes && i < rows; i++) codes[i] = (uint16_t)i;
  return vector_of_codes(a, codes, values, rows);
}

vector *vector_with_bounds(arena *a, vector_form form, const double *numbers, double lowest,
                           double highest, bool has_null) {
  vector *v = numbers ? ARENA_NEW(a, vector) : nullptr;
  if (v)
    *v = (vector){.form = form,
                  .numbers = numbers,
                  .lowest = lowest,
                  .highest = highest,
                  .has_null = has_null};
  return v;
}

enum { LANES = 32 };

/* Independent lanes, so that no comparison waits for the one before. Gives whether any is NULL. */
KERNEL bool widen_bounds(const double *restrict numbers, int rows, double *restrict lowest,
                         double *restrict highest) {
  int nulls = 0;
  for (int i = 0; i < rows; i++) nulls += numbers[i] != numbers[i];
  for (int i = 0; i + LANES <= rows; i += LANES) {

#pragma GCC unroll 1
    for (int k = 0; k < LANES; k++) {
      lowest[k] = numbers[i + k] < lowest[k] ? numbers[i + k] : lowest[k];
      highest[k] = numbers[i + k] > highest[k] ? numbers[i + k] : highest[k];
    }
  }
  return nulls;
}

vector *vector_of_numbers(arena *a, vector_form form, const double *numbers, int rows) {
  if (!numbers) return nullptr;
  double lowest[LANES], highest[LANES];
  for (int k = 0, row = rows - rows % LANES; k < LANES; k++, row++) {
    bool has_number = row < rows && !isnan(numbers[row]);
    lowest[k] = has_number ? numbers[row] : INFINITY;
    highest[k] = has_number ? numbers[row] : -INFINITY;
  }
  bool has_null = widen_bounds(numbers, rows, lowest, highest);
  for (int k = 1; k < LANES; k++) {
    lowest[0] = lowest[k] < lowest[0] ? lowest[k] : lowest[0];
    highest[0] = highest[k] > highest[0] ? highest[k] : highest[0];
  }
  return vector_with_bounds(a, form, numbers, lowest[0], highest[0], has_null);
}

vector_form form_of_value(value entry, double *number) {
  int64_t micros;
  if (entry.type == VALUE_TEXT && timestamp_parse_stored(entry.bytes, &micros)) {
    *number = (double)micros;
    return micros >= 0 && *number < EXACT_LIMIT ? FORM_TIMES : FORM_CODES;
  }
  if (!value_is_number(entry)) return FORM_CODES;
  *number = value_as_real(entry);
  return entry.type == VALUE_REAL      ? FORM_REALS
         : fabs(*number) < EXACT_LIMIT ? FORM_INTEGERS
                                       : FORM_CODES;
}

const vector *vector_narrow(arena *a, const vector *v, int rows) {
  if (!v || v->form != FORM_CODES) return v;
  double *of_entry = arena_take(a, (size_t)v->entry_count * sizeof *of_entry);
  vector_form form = FORM_CODES;
  for (int i = 0; of_entry && i < v->entry_count; i++) {
    of_entry[i] = NAN;
    if (v->entries[i].type == VALUE_NULL) continue;
    vector_form own = form_of_value(v->entries[i], &of_entry[i]);
    if (own == FORM_CODES || (form != FORM_CODES && own != form)) return v;
    form = own;
  }
  double *numbers = of_entry ? arena_take(a, (size_t)rows * sizeof *numbers) : nullptr;
  for (int i = 0; numbers && is_uniform(v) && i < rows; i++) numbers[i] = *of_entry;
  for (int i = 0; numbers && !is_uniform(v) && i < rows; i++) numbers[i] = of_entry[v->codes[i]];
  vector *narrow = numbers ? vector_of_numbers(a, form == FORM_CODES ? FORM_INTEGERS : form,
                                               of_entry, v->entry_count)
                           : nullptr;
  if (narrow) narrow->numbers = numbers, narrow->unstored = v->unstored;
  return narrow;
}

value value_in_room(time_room *room, vector_form form, double number) {
  if (isnan(number)) return NULL_VALUE;
  if (form != FORM_TIMES)
    return form == FORM_REALS ? real_value(number) : integer_value((int64_t)number);
  return time_to_value(room, (int64_t)number);
}

value value_of_number(arena *a, vector_form form, double number) {
  time_room unused, *room = form == FORM_TIMES ? arena_take(a, sizeof *room) : &unused;
  return room ? value_in_room(room, form, number) : NULL_VALUE;
}

value vector_at(arena *a, const vector *v, int row) {
  if (v->form == FORM_CODES) return v->entries[v->codes[row]];
  return v->form == FORM_WORDS ? words_at(a, v, row) : value_of_number(a, v->form, v->numbers[row]);
}
