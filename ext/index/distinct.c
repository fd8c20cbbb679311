/* Finds the distinct values, and combinations of values, among some rows of a batch. */
#include <math.h>

#include "base/bytes.h"
#include "index/vector.h"

/* Up to this many possible codes are simply counted, with no need to find those that occur. */
enum { MOST_DIRECT_CODES = 4096, LATE_CODE = UINT16_MAX };

int mask_positions(const uint8_t *mask, int rows, uint16_t *positions) {
  /* For each pattern of four rows, which of them are set. */
  static const uint16_t SET[16][4] = {{0},    {0},       {1},       {0, 1},      {2},    {0, 2},
                                      {1, 2}, {0, 1, 2}, {3},       {0, 3},      {1, 3}, {0, 1, 3},
                                      {2, 3}, {0, 2, 3}, {1, 2, 3}, {0, 1, 2, 3}};
  int count = 0, i = 0;
  /* Skipping empty stretches pays only if nearly all are, since the branch is otherwise a guess. */
  bool is_sparse = mask_count(mask, rows) < rows / 128;
  for (; i + 16 <= rows; i += 16) {
    if (is_sparse && !(bytes_at(mask + i, 8) | bytes_at(mask + i + 8, 8))) continue;
    for (int k = i; k < i + 16; k += 4) {
      uint32_t four = (uint32_t)bytes_at(mask + k, 4);
      uint64_t found;
      memcpy(&found, SET[four * 0x01020408u >> 24], sizeof found);
      found += (uint64_t)k * 0x0001000100010001u;
      memcpy(positions + count, &found, sizeof found);
      count += (int)(four * 0x01010101u >> 24);
    }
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

/* Numbers keys in order of arrival, and remembers the row where each first came. */
typedef struct {
  uint16_t *slots; /* a number plus one */
  uint64_t *keys;
  uint16_t *of_row, *first_row;
  int count;
} numbering;

enum { HASH_SLOTS = 2 * CHUNK_ROWS };

static bool start_numbering(arena *a, numbering *n, int rows) {
  *n = (numbering){ARENA_ARRAY(a, uint16_t, HASH_SLOTS),
                   arena_take(a, (size_t)rows * sizeof *n->keys), ARENA_ARRAY(a, uint16_t, rows),
                   arena_take(a, (size_t)rows * sizeof *n->first_row), 0};
  return n->slots && n->keys && n->of_row && n->first_row;
}

static inline void number_row(numbering *n, int row, uint64_t key) {
  size_t slot = (key ^ key >> 32) * 0x9E3779B97F4A7C15u >> 49;
  while (n->slots[slot] && n->keys[n->slots[slot] - 1] != key) slot = (slot + 1) % HASH_SLOTS;
  if (!n->slots[slot]) {
    n->keys[n->count] = key;
    n->first_row[n->count++] = (uint16_t)row;
    n->slots[slot] = (uint16_t)n->count;
  }
  n->of_row[row] = n->slots[slot] - 1;
}

/* Four counters for each code, so that neighbouring rows with one code do not wait for each other.
 */
uint16_t *count_codes(arena *a, const uint16_t *codes, int count, const uint16_t *positions,
                      int selected) {
  uint32_t *counters = ARENA_ARRAY(a, uint32_t, 4 * count);
  uint16_t *sizes = counters ? arena_take(a, (size_t)count * sizeof *sizes) : NULL;
  if (!sizes) return NULL;
  int i = count == 1 ? (int)(counters[0] = (uint32_t)selected) : 0;
  for (; i + 4 <= selected; i += 4)
    for (int k = 0; k < 4; k++) counters[4 * codes[positions[i + k]] + k]++;
  for (; i < selected; i++) counters[4 * codes[positions[i]]]++;
  for (i = 0; i < count; i++, counters += 4)
    sizes[i] = (uint16_t)(counters[0] + counters[1] + counters[2] + counters[3]);
  return sizes;
}

KERNEL void append_codes(const uint16_t *restrict before, uint16_t width,
                         const uint16_t *restrict codes, uint16_t *restrict joined, int rows) {
  for (int i = 0; i < rows; i++) joined[i] = (uint16_t)(before[i] * width + codes[i]);
}

bool vector_combine(arena *a, const vector *const *parts, int part_count, const uint16_t *positions,
                    int selected, int rows, combinations *c) {
  *c = (combinations){parts, part_count, 1, ALL_ZERO, NULL, NULL};
  for (int part = 0; part < part_count; part++) {
    const uint16_t *codes = parts[part]->codes, *before = c->of_row;
    int64_t width = parts[part]->entry_count;
    numbering n;
    if (width == 1) continue;
    if (c->count == 1 && !c->first_row) {
      c->of_row = codes, c->count = (int)width;
    } else if (!c->first_row && c->count * width <= MOST_DIRECT_CODES) {
      uint16_t *joined = arena_take(a, (size_t)rows * sizeof *joined);
      if (!joined) return false;
      append_codes(before, (uint16_t)width, codes, joined, rows);
      c->of_row = joined, c->count *= (int)width;
    } else {
      if (!start_numbering(a, &n, rows)) return false;
      for (int i = 0; i < selected; i++)
        number_row(&n, positions[i],
                   (uint64_t)(before[positions[i]] * width + codes[positions[i]]));
      c->of_row = n.of_row, c->first_row = n.first_row, c->count = n.count ? n.count : 1;
    }
  }
  return !positions || (c->sizes = count_codes(a, c->of_row, c->count, positions, selected));
}

void combination_codes(const combinations *c, int combination, int *codes) {
  int row = c->first_row ? c->first_row[combination] : -1;
  for (int part = c->part_count; part--; combination /= c->parts[part]->entry_count)
    codes[part] = row >= 0 ? c->parts[part]->codes[row] : combination % c->parts[part]->entry_count;
}

/* Code 0 is NULL, and each step from `base` has the next. SQLite's date functions may round the
 * last millisecond of a step up into the next, so a time from `late` into its step gets LATE_CODE.
 */
KERNEL int count_steps(const double *restrict numbers, double base, double step, double last,
                       double late, uint16_t *restrict codes, int rows) {
  int late_rows = 0;
  for (int i = 0; i < rows; i++) {
    double offset = numbers[i] - base, steps = step == 1 ? offset : __builtin_floor(offset / step);
    double code = steps >= 0 ? steps + 1 : 0;
    code = steps > last ? 0 : code;
    code = offset - steps * step >= late ? LATE_CODE : code;
    codes[i] = (uint16_t)(int32_t)code;
    late_rows += codes[i] == LATE_CODE;
  }
  return late_rows;
}

static const vector *steps_to_codes(arena *a, const vector *v, int rows, double base, double step,
                                    int step_count) {
  uint16_t *codes = arena_take(a, (size_t)rows * sizeof *codes);
  if (!codes) return NULL;
  int late_rows =
          count_steps(v->numbers, base, step, step_count - 1,
                      v->form == FORM_TIMES && step > 1 ? step - 1000 : INFINITY, codes, rows),
      count = 1;
  value *entries = ARENA_ARRAY(a, value, 1 + step_count + late_rows);
  for (; entries && count <= step_count; count++)
    entries[count] = value_of_number(a, v->form, base + (count - 1) * step);
  for (int i = 0; entries && late_rows; i++) {
    if (codes[i] != LATE_CODE) continue;
    entries[codes[i] = (uint16_t)count++] = value_of_number(a, v->form, v->numbers[i]);
    late_rows--;
  }
  return vector_of_codes(a, codes, entries, count);
}

static const vector *numbers_to_codes(arena *a, const vector *v, const uint16_t *positions,
                                      int selected, int rows, double step) {
  numbering n;
  if (!start_numbering(a, &n, rows)) return NULL;
  for (int i = 0; i < selected; i++) {
    double number = v->numbers[positions[i]],
           start = step > 1 ? floor(number / step) * step : number;
    uint64_t key;
    memcpy(&key, number - start < step - 1000 ? &start : &number, sizeof key);
    number_row(&n, positions[i], key);
  }
  value *entries = ARENA_ARRAY(a, value, n.count + 1);
  for (int i = 0; entries && i < n.count; i++)
    entries[i] = value_of_number(a, v->form, v->numbers[n.first_row[i]]);
  return vector_of_codes(a, n.of_row, entries, n.count ? n.count : 1);
}

const vector *vector_to_codes(arena *a, const vector *v, const uint8_t *mask, int rows,
                              int64_t time_step) {
  if (!v || v->form == FORM_CODES) return v;
  bool has_steps = v->form == FORM_TIMES && time_step;
  double step = has_steps                                   ? (double)time_step
                : v->form == FORM_INTEGERS && v->stride > 1 ? v->stride
                                                            : 1;
  double base = has_steps ? floor(v->lowest / step) * step : v->lowest,
         span = (v->highest - base) / step;
  bool is_whole = v->form == FORM_INTEGERS || v->form == FORM_TIMES;
  if (is_whole && span >= 0 && span < MOST_DIRECT_CODES && span < 2 * mask_count(mask, rows))
    return steps_to_codes(a, v, rows, base, step, (int)span + 1);
  uint16_t *positions = arena_take(a, (size_t)rows * sizeof *positions);
  if (!positions) return NULL;
  int selected = mask_positions(mask, rows, positions);
  if (is_numeric(v)) return numbers_to_codes(a, v, positions, selected, rows, has_steps ? step : 1);
  value *values = ARENA_ARRAY(a, value, rows);
  for (int i = 0; values && i < selected; i++) values[positions[i]] = words_at(a, v, positions[i]);
  return vector_of_values(a, values, rows);
}
