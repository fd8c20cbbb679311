#include "index/vector.h"

#include <math.h>

#include "base/timestamp.h"

static const uint16_t ALL_ZERO[CHUNK_ROWS];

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

int mask_positions(const uint8_t *mask, int rows, uint16_t *positions) {
  int count = 0, i = 0;
  for (uint64_t eight; i + 8 <= rows; i += 8) {
    memcpy(&eight, mask + i, sizeof eight);
    for (int k = 0; eight && k < 8; k++) positions[count] = (uint16_t)(i + k), count += mask[i + k];
  }
  for (; i < rows; i++) positions[count] = (uint16_t)i, count += mask[i];
  return count;
}

KERNEL int sum_bytes(const uint8_t *bytes, int count) {
  uint16_t sum = 0;
  for (int i = 0; i < count; i++) sum += bytes[i];
  return sum;
}

int mask_count(const uint8_t *mask, int rows) {
  return sum_bytes(mask, rows);
}

/* Numbers keys in order of arrival, and remembers the row where each first came. Small keys index a
 * table; others are hashed. */
typedef struct {
  uint16_t *slots; /* a number plus one */
  uint64_t *keys;
  combinations found;
} numbering;

enum { HASH_SLOTS = 2 * CHUNK_ROWS };

static bool start_numbering(arena *a, numbering *n, int rows, uint64_t key_limit) {
  bool is_hashed = key_limit > MOST_ENTRIES;
  *n = (numbering){
      ARENA_ARRAY(a, uint16_t, is_hashed ? HASH_SLOTS : key_limit),
      is_hashed ? arena_take(a, (size_t)rows * sizeof *n->keys) : NULL,
      {ARENA_ARRAY(a, uint16_t, rows), arena_take(a, (size_t)rows * sizeof(uint16_t)), 0}};
  return !failed(a->error);
}

static inline void number_row(numbering *n, int row, uint64_t key) {
  size_t slot = n->keys ? (key ^ key >> 32) * 0x9E3779B97F4A7C15u >> 49 : key;
  while (n->keys && n->slots[slot] && n->keys[n->slots[slot] - 1] != key)
    slot = (slot + 1) % HASH_SLOTS;
  if (!n->slots[slot]) {
    if (n->keys) n->keys[n->found.count] = key;
    n->found.first_row[n->found.count++] = (uint16_t)row;
    n->slots[slot] = (uint16_t)n->found.count;
  }
  n->found.of_row[row] = n->slots[slot] - 1;
}

bool vector_combine(arena *a, const vector *const *parts, int part_count, const uint16_t *positions,
                    int selected, int rows, combinations *result) {

  combinations so_far = {(uint16_t *)ALL_ZERO, (uint16_t *)positions, selected > 0};
  for (int part = 0; part < part_count; part++) {
    const uint16_t *codes = parts[part]->codes, *before = so_far.of_row;
    uint64_t width = (uint64_t)parts[part]->entry_count;
    numbering n;
    if (width == 1) continue;
    if (!start_numbering(a, &n, rows, width * (uint64_t)so_far.count)) return false;
    for (int i = 0; i < selected; i++)
      number_row(&n, positions[i], before[positions[i]] * width + codes[positions[i]]);
    so_far = n.found;
  }
  *result = so_far;
  return true;
}

/* SQLite's date functions may round the last millisecond of a step up into the next, so a time
 * there keeps its own value. */
static inline double stepped(double micros, double step) {
  double start = (double)(int64_t)(micros / step) * step;
  return micros - start < step - 1000 ? start : micros;
}

static const vector *numbers_to_codes(arena *a, const vector *v, const uint16_t *positions,
                                      int selected, int rows, double step) {
  double base = step > 1 && v->lowest <= v->highest ? floor(v->lowest / step) * step : v->lowest,
         span = (v->highest - base) / step;
  bool is_direct = v->form != FORM_REALS && span >= 0 && span < MOST_ENTRIES - CHUNK_ROWS - 2;
  /* Key 0 is NULL. After those of the steps come spare keys, for the times that keep their value.
   */
  uint64_t spare = is_direct ? (uint64_t)span + 2 : 0;
  numbering n;
  if (!start_numbering(a, &n, rows,
                       is_direct ? spare + (step > 1 ? (uint64_t)selected : 0) : UINT64_MAX))
    return NULL;
  for (int i = 0; i < selected; i++) {
    double number = v->numbers[positions[i]];
    uint64_t key = 0;
    if (!isnan(number) && is_direct && step == 1) {
      key = (uint64_t)(int64_t)(number - base) + 1;
    } else if (!isnan(number) && is_direct) {
      int64_t steps = (int64_t)((number - base) / step);
      key = number - base - (double)steps * step < step - 1000 ? (uint64_t)steps + 1 : spare++;
    } else if (!is_direct) {
      if (step > 1 && !isnan(number)) number = stepped(number, step);
      memcpy(&key, &number, sizeof key);
    }
    number_row(&n, positions[i], key);
  }
  value *entries = ARENA_ARRAY(a, value, n.found.count + 1);
  for (int i = 0; entries && i < n.found.count; i++)
    entries[i] = value_of_number(a, v->form, v->numbers[n.found.first_row[i]]);
  return vector_of_codes(a, n.found.of_row, entries, n.found.count ? n.found.count : 1);
}

const vector *vector_to_codes(arena *a, const vector *v, const uint8_t *mask, int rows,
                              int64_t time_step) {
  if (!v || v->form == FORM_CODES) return v;
  uint16_t *positions = arena_take(a, (size_t)rows * sizeof *positions);
  if (!positions) return NULL;
  int selected = mask_positions(mask, rows, positions);
  if (is_numeric(v))
    return numbers_to_codes(a, v, positions, selected, rows,
                            v->form == FORM_TIMES && time_step ? (double)time_step : 1);
  value *values = ARENA_ARRAY(a, value, rows);
  for (int i = 0; values && i < selected; i++) values[positions[i]] = words_at(a, v, positions[i]);
  return vector_of_values(a, values, rows);
}
