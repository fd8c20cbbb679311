/* Finds the distinct values, and combinations of values, among some rows of a batch. */
#include <math.h>

#include "index/vector.h"

/* Up to this many possible codes are simply counted, with no need to find those that occur. */
enum { MOST_DIRECT_CODES = 4096, LATE_CODE = UINT16_MAX };
/* Up to this many for each row get a slot of their own, with no hashing. */
enum { DIRECT_SLOTS_PER_ROW = 16 };
/* If nearly all of the first so many numbers differ, the rest are not worth comparing. */
enum { SAMPLED_ROWS = 2048 };

/* Numbers keys in order of arrival, and remembers the row where each first came. */
typedef struct {
  uint16_t *slots; /* a number plus one */
  uint64_t *keys;
  uint16_t *of_row, *first_row;
  int count;
} numbering;

enum { HASH_SLOTS = 2 * CHUNK_ROWS };

static bool start_numbering(arena *a, numbering *n, int64_t slot_count, int rows) {
  *n = (numbering){ARENA_ARRAY(a, uint16_t, slot_count),
                   arena_take(a, (size_t)rows * sizeof *n->keys), ARENA_ARRAY(a, uint16_t, rows),
                   arena_take(a, (size_t)(rows + 1) * sizeof *n->first_row), 0};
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

/* With no branch, since whether a pair is new is a guess for the processor. */
static void number_pairs_directly(numbering *n, const uint16_t *before, uint32_t width,
                                  const uint16_t *codes, const uint16_t *positions, int selected) {
  uint16_t *restrict slots = n->slots, *restrict of_row = n->of_row,
                     *restrict first_row = n->first_row;
  uint32_t count = 0;
  for (int i = 0; i < selected; i++) {
    uint32_t row = positions[i], slot = before[row] * width + codes[row], known = slots[slot];
    first_row[count] = (uint16_t)row;
    count += !known;
    known |= count & -(uint32_t)!known;
    slots[slot] = (uint16_t)known, of_row[row] = (uint16_t)(known - 1);
  }
  n->count = (int)count;
}

uint16_t *count_codes(arena *a, const uint16_t *codes, int count, const uint16_t *positions,
                      int selected) {
  uint16_t *sizes = ARENA_ARRAY(a, uint16_t, count);
  if (!sizes) return nullptr;
  if (count == 1) return *sizes = (uint16_t)selected, sizes;
  int i = 0;
  if (lanes_for(count, selected) == 4) {
    uint32_t *counters = ARENA_ARRAY(a, uint32_t, 4 * count);
    if (!counters) return nullptr;
    for (; i + 4 <= selected; i += 4)
      for (int k = 0; k < 4; k++) counters[4 * codes[positions[i + k]] + k]++;
    for (int code = 0; code < count; code++, counters += 4)
      sizes[code] = (uint16_t)(counters[0] + counters[1] + counters[2] + counters[3]);
  }
  for (; i < selected; i++) sizes[codes[positions[i]]]++;
  return sizes;
}

KERNEL void append_codes(const uint16_t *restrict before, uint16_t width,
                         const uint16_t *restrict codes, uint16_t *restrict joined, int rows) {
  for (int i = 0; i < rows; i++) joined[i] = (uint16_t)(before[i] * width + codes[i]);
}

bool vector_combine(arena *a, const vector *const *parts, int part_count, const uint16_t *positions,
                    int selected, int rows, combinations *c) {
  *c = (combinations){parts, part_count, 1, ALL_ZERO, nullptr, nullptr};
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
      bool is_direct = c->count * width <= (int64_t)DIRECT_SLOTS_PER_ROW * selected;
      if (!start_numbering(a, &n, is_direct ? c->count * width : HASH_SLOTS, rows)) return false;
      if (is_direct) number_pairs_directly(&n, before, (uint32_t)width, codes, positions, selected);
      for (int i = 0; !is_direct && i < selected; i++)
        number_row(&n, positions[i],
                   (uint64_t)(before[positions[i]] * width + codes[positions[i]]));
      c->of_row = n.of_row, c->first_row = n.first_row, c->count = n.count ? n.count : 1;
    }
  }
  return !positions || (c->sizes = count_codes(a, c->of_row, c->count, positions, selected));
}

bool combinations_occurring(arena *a, const combinations *c, occurring *result) {
  uint16_t *numbers = arena_take(a, (size_t)c->count * sizeof *numbers);
  const uint16_t **of_part = ARENA_ARRAY(a, const uint16_t *, c->part_count);
  if (!numbers || !of_part) return false;
  int count = 0;
  for (int i = 0; i < c->count; i++)
    numbers[count] = (uint16_t)i, count += !c->sizes || c->sizes[i];
  *result = (occurring){count, numbers, c->sizes, of_part};
  for (uint32_t part = (uint32_t)c->part_count, below = 1; part--;) {
    const vector *v = c->parts[part];
    uint32_t width = (uint32_t)v->entry_count;
    bool is_alone = !c->first_row && v->entry_count == c->count;
    uint16_t *codes = is_alone ? numbers : arena_take(a, (size_t)count * sizeof *codes);
    if (!(of_part[part] = codes)) return false;
    for (int i = 0; c->first_row && i < count; i++) codes[i] = v->codes[c->first_row[numbers[i]]];
    for (int i = 0; !c->first_row && !is_alone && i < count; i++)
      codes[i] = (uint16_t)(numbers[i] / below % width);
    below *= c->first_row ? 1 : width;
  }
  return true;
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

static vector *bare_codes(arena *a, const vector *v, const uint16_t *codes, const double *numbers,
                          int count) {
  vector *coded =
      codes ? vector_with_bounds(a, FORM_CODES, numbers, v->lowest, v->highest, false) : nullptr;
  if (coded) coded->codes = codes, coded->entry_count = count;
  return coded;
}

static vector *steps_to_codes(arena *a, const vector *v, int rows, double base, double step,
                              int step_count) {
  uint16_t *codes = arena_take(a, (size_t)rows * sizeof *codes);
  if (!codes) return nullptr;
  int late_rows =
          count_steps(v->numbers, base, step, step_count - 1,
                      v->form == FORM_TIMES && step > 1 ? step - 1000 : INFINITY, codes, rows),
      count = 1;
  double *numbers = arena_take(a, (size_t)(1 + step_count + late_rows) * sizeof *numbers);
  if (!numbers) return nullptr;
  for (numbers[0] = NAN; count <= step_count; count++) numbers[count] = base + (count - 1) * step;
  for (int i = 0; late_rows; i++) {
    if (codes[i] != LATE_CODE) continue;
    numbers[codes[i] = (uint16_t)count++] = v->numbers[i];
    late_rows--;
  }
  return bare_codes(a, v, codes, numbers, count);
}

static vector *numbers_to_codes(arena *a, const vector *v, const uint8_t *mask, int rows,
                                double step) {
  numbering n;
  uint16_t *positions = arena_take(a, (size_t)rows * sizeof *positions);
  if (!positions || !start_numbering(a, &n, HASH_SLOTS, rows)) return nullptr;
  int selected = mask_positions(mask, rows, positions), i = 0;
  for (; i < selected && (i != SAMPLED_ROWS || n.count < i - i / 16); i++) {
    double number = v->numbers[positions[i]],
           start = step > 1 ? floor(number / step) * step : number;
    uint64_t key;
    memcpy(&key, number - start < step - 1000 ? &start : &number, sizeof key);
    number_row(&n, positions[i], key);
  }
  for (; i < selected; i++)
    n.of_row[positions[i]] = (uint16_t)n.count, n.first_row[n.count++] = positions[i];
  double *numbers = arena_take(a, (size_t)(n.count + 1) * sizeof *numbers);
  if (!numbers) return nullptr;
  for (numbers[0] = NAN, i = 0; i < n.count; i++) numbers[i] = v->numbers[n.first_row[i]];
  return bare_codes(a, v, n.of_row, numbers, n.count ? n.count : 1);
}

static vector *code_numbers(arena *a, const vector *v, const uint8_t *mask, int rows,
                            int64_t time_step) {
  bool has_steps = v->form == FORM_TIMES && time_step;
  double step = has_steps                                   ? (double)time_step
                : v->form == FORM_INTEGERS && v->stride > 1 ? v->stride
                                                            : 1;
  double base = has_steps ? floor(v->lowest / step) * step : v->lowest,
         span = (v->highest - base) / step;
  bool is_whole = v->form == FORM_INTEGERS || v->form == FORM_TIMES;
  return is_whole && span >= 0 && span < MOST_DIRECT_CODES && span < 2 * mask_count(mask, rows)
             ? steps_to_codes(a, v, rows, base, step, (int)span + 1)
             : numbers_to_codes(a, v, mask, rows, has_steps ? step : 1);
}

static const vector *words_to_codes(arena *a, const vector *v, const uint8_t *mask, int rows) {
  value *values = ARENA_ARRAY(a, value, rows);
  for (int i = 0; values && i < rows; i++)
    if (mask[i]) values[i] = words_at(a, v, i);
  return vector_of_values(a, values, rows);
}

const vector *vector_to_codes(arena *a, const vector *v, const uint8_t *mask, int rows,
                              int64_t time_step) {
  if (!v || v->form == FORM_CODES) return v;
  if (!is_numeric(v)) return words_to_codes(a, v, mask, rows);
  const vector *bare = code_numbers(a, v, mask, rows, time_step);
  value *entries = bare ? arena_take(a, (size_t)bare->entry_count * sizeof *entries) : nullptr;
  if (!entries) return nullptr;
  for (int i = 0; i < bare->entry_count; i++)
    entries[i] = value_of_number(a, v->form, bare->numbers[i]);
  return vector_of_codes(a, bare->codes, entries, bare->entry_count);
}

const vector *vector_to_bare_codes(arena *a, const vector *v, const uint8_t *mask, int rows,
                                   vector_form *form) {
  *form = v && is_numeric(v) ? v->form : FORM_CODES;
  return *form == FORM_CODES ? vector_to_codes(a, v, mask, rows, 0)
                             : code_numbers(a, v, mask, rows, 0);
}
