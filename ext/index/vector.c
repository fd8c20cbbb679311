#include "index/vector.h"

#include <math.h>

#include "base/timestamp.h"

const uint16_t ALL_ZERO[CHUNK_ROWS];

vector *vector_of_codes(arena *a, const uint16_t *codes, const value *entries, int entry_count) {
  vector *v = codes && entries ? ARENA_NEW(a, vector) : NULL;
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
  vector *v = numbers ? ARENA_NEW(a, vector) : NULL;
  if (v)
    *v = (vector){.form = form,
                  .numbers = numbers,
                  .lowest = lowest,
                  .highest = highest,
                  .has_null = has_null};
  return v;
}

vector *vector_of_numbers(arena *a, vector_form form, const double *numbers, int rows) {
  /* Independent lanes, so that no comparison waits for the one before. */
  enum { LANES = 4 };
  double lowest[LANES] = {INFINITY, INFINITY, INFINITY, INFINITY},
         highest[LANES] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
  int nulls = 0;
  for (int i = 0; numbers && i < rows; i += LANES) {
    for (int k = 0; k < LANES; k++) {
      double number = numbers[i + k < rows ? i + k : i];
      lowest[k] = number < lowest[k] ? number : lowest[k];
      highest[k] = number > highest[k] ? number : highest[k];
      nulls += isnan(number) != 0;
    }
  }
  for (int k = 1; k < LANES; k++)
    lowest[0] = fmin(lowest[0], lowest[k]), highest[0] = fmax(highest[0], highest[k]);
  return vector_with_bounds(a, form, numbers, lowest[0], highest[0], nulls);
}

/* FORM_CODES if it is none of the numeric forms. */
static vector_form as_number(value entry, double *number) {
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
    vector_form own = as_number(v->entries[i], &of_entry[i]);
    if (own == FORM_CODES || (form != FORM_CODES && own != form)) return v;
    form = own;
  }
  double *numbers = of_entry ? arena_take(a, (size_t)rows * sizeof *numbers) : NULL;
  for (int i = 0; numbers && i < rows; i++) numbers[i] = of_entry[v->codes[i]];
  vector *narrow = numbers ? vector_of_numbers(a, form == FORM_CODES ? FORM_INTEGERS : form,
                                               of_entry, v->entry_count)
                           : NULL;
  if (narrow) narrow->numbers = numbers, narrow->unstored = v->unstored;
  return narrow;
}

value value_of_number(arena *a, vector_form form, double number) {
  if (isnan(number)) return NULL_VALUE;
  if (form != FORM_TIMES)
    return form == FORM_REALS ? real_value(number) : integer_value((int64_t)number);
  char *spelling = arena_take(a, TIMESTAMP_SIZE + 1);
  if (!spelling) return NULL_VALUE;
  timestamp_format((int64_t)number, spelling);
  return text_value((text){spelling, TIMESTAMP_SIZE});
}

value vector_at(arena *a, const vector *v, int row) {
  if (v->form == FORM_CODES) return v->entries[v->codes[row]];
  return v->form == FORM_WORDS ? words_at(a, v, row) : value_of_number(a, v->form, v->numbers[row]);
}
