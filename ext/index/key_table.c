/* Joins along row ids, as arrays: a byte, and perhaps a value, for each id in a range. */
#include <math.h>

#include "index/plan.h"

enum { WIDEST_RANGE = 1 << 25 };

bool key_table_start(planner *p, key_table *t, double lowest, double highest, bool has_values) {
  t->is_empty = !(lowest <= highest);
  if (t->is_empty) lowest = highest = 0;
  if (highest - lowest >= WIDEST_RANGE || fabs(lowest) >= EXACT_LIMIT) return decline(p);
  t->base = (int64_t)lowest;
  t->size = (int64_t)(highest - lowest) + 1;
  /* One more, which stays empty, stands for every key outside the range. */
  t->states = ARENA_ARRAY(&p->work, uint8_t, t->size + 1);
  t->numbers = has_values ? arena_take(&p->work, (size_t)t->size * sizeof *t->numbers) : nullptr;

  return !failed(&p->error);
}

/* The value's place in the table's pool, or -1. */
static int pool_place(planner *p, key_table *t, value v) {
  p->key.size = 0;
  buffer_add(&p->key, &t, sizeof t);
  write_value_key(&p->key, v);
  uint32_t known = p->pooled.count,
           number = p->key.failed ? INTERN_NONE : intern(&p->pooled, buffer_view(&p->key));
  if (number == known) buffer_add(&p->pool_places, &t->pool_count, sizeof t->pool_count);
  if (number == INTERN_NONE || p->pool_places.failed) return error_no_memory(&p->error), -1;
  if (p->pooled.bytes.size > 64 << 20) return decline(p), -1;
  value *kept = number == known ? ARENA_PUSH(&p->work, t->pool, t->pool_count) : nullptr;
  if (kept) *kept = value_keep(&p->work, v);
  return failed(&p->error) ? -1 : ((const int *)p->pool_places.at)[number];
}

static inline void put(key_table *t, int64_t key, vector_form form, double number) {
  t->states[key - t->base] = (uint8_t)(form + 1);
  t->numbers[key - t->base] = number;
}

bool key_table_set(planner *p, key_table *t, int64_t key, value v) {
  double number = NAN;
  vector_form form = v.type == VALUE_NULL ? FORM_INTEGERS : form_of_value(v, &number);
  put(t, key, form, form == FORM_CODES ? pool_place(p, t, v) : number);
  if (v.type != VALUE_NULL) t->forms |= 1u << form;
  return !failed(&p->error);
}

bool key_table_fill(batch *rows, key_table *t, const vector *keys, const vector *values,
                    const uint16_t *positions, int count) {
  if (is_numeric(values)) {
    if (values->lowest <= values->highest) t->forms |= 1u << values->form;
    for (int i = 0; i < count; i++)
      put(t, (int64_t)keys->numbers[positions[i]], values->form, values->numbers[positions[i]]);
    return true;
  }
  /* Each entry is stored once, and then copied from the first key that had it. */
  int64_t *first_place =
      values->form == FORM_CODES ? ARENA_ARRAY(rows->arena, int64_t, values->entry_count) : nullptr;
  for (int i = 0; i < count && !failed(rows->arena->error); i++) {
    int64_t key = (int64_t)keys->numbers[positions[i]],
            *first = first_place ? &first_place[values->codes[positions[i]]] : nullptr;
    if (first && *first)
      put(t, key, (vector_form)(t->states[*first - 1] - 1), t->numbers[*first - 1]);
    else if (key_table_set(rows->planner, t, key, vector_at(rows->arena, values, positions[i])) &&
             first)
      *first = key - t->base + 1;
  }
  return !failed(rows->arena->error);
}

static inline int64_t place_of(const key_table *t, double key) {
  double offset = key - (double)t->base;
  return offset >= 0 && offset < (double)t->size ? (int64_t)offset : t->size;
}

static const vector *gather_numbers(batch *rows, const key_table *t, const vector *keys,
                                    const uint16_t *positions, int count, vector_form form) {
  double *numbers = ARENA_ARRAY(rows->arena, double, rows->rows),
         missing = t->missing.type ? value_as_real(t->missing) : NAN;
  double lowest = INFINITY, highest = -INFINITY;
  bool has_null = false;
  for (int i = 0; numbers && i < count; i++) {
    int64_t place = place_of(t, keys->numbers[positions[i]]);
    double number = numbers[positions[i]] = t->states[place] ? t->numbers[place] : missing;
    lowest = number < lowest ? number : lowest, highest = number > highest ? number : highest,
    has_null |= isnan(number);
  }
  return vector_with_bounds(rows->arena, form, numbers, lowest, highest, has_null);
}

static value value_at(arena *a, const key_table *t, int64_t place) {
  if (!t->states[place]) return t->missing;
  vector_form form = (vector_form)(t->states[place] - 1);
  return form == FORM_CODES ? t->pool[(int)t->numbers[place]]
                            : value_of_number(a, form, t->numbers[place]);
}

const vector *key_table_gather(batch *rows, const key_table *t, const vector *keys,
                               const uint8_t *mask) {
  uint16_t *positions = arena_take(rows->arena, (size_t)rows->rows * sizeof *positions);
  if (!positions) return nullptr;
  int count = mask_positions(mask, rows->rows, positions);
  unsigned forms =
      t->forms |
      (t->missing.type ? 1u << (t->missing.type == VALUE_REAL ? FORM_REALS : FORM_INTEGERS) : 0);
  for (vector_form form = FORM_INTEGERS; form <= FORM_TIMES; form++)
    if (!(forms & ~(1u << form))) return gather_numbers(rows, t, keys, positions, count, form);
  bool shares_pool = forms == 1 << FORM_CODES && t->pool_count < CHUNK_ROWS;
  int entry_count = 1 + (shares_pool ? t->pool_count : count);
  value *entries = ARENA_ARRAY(rows->arena, value, entry_count);
  uint16_t *codes = ARENA_ARRAY(rows->arena, uint16_t, rows->rows);
  if (!entries || !codes) return nullptr;
  if (shares_pool) memcpy(entries + 1, t->pool, (size_t)t->pool_count * sizeof *entries);
  for (int i = 0; i < count; i++) {
    int64_t place = place_of(t, keys->numbers[positions[i]]);
    if (!shares_pool) entries[1 + i] = value_at(rows->arena, t, place);
    codes[positions[i]] =
        (uint16_t)(!shares_pool                         ? 1 + i
                   : t->states[place] == FORM_CODES + 1 ? 1 + (int)t->numbers[place]
                                                        : 0);
  }
  return vector_of_codes(rows->arena, codes, entries, entry_count);
}

KERNEL void to_places(const double *restrict keys, int32_t *restrict places, int rows, double base,
                      double size) {
  for (int i = 0; i < rows; i++) {
    double offset = keys[i] - base;
    offset = offset >= 0 ? offset : size;
    places[i] = (int32_t)(offset < size ? offset : size);
  }
}

void key_table_restrict(const key_table *t, const vector *keys, bool wanted, uint8_t *restrict mask,
                        int rows) {
  enum { STRIDE = 1024 };
  int32_t places[STRIDE];
  const uint8_t *restrict states = t->states, unwanted = !wanted;
  int64_t first = keys->is_sequence ? (int64_t)keys->lowest - t->base : -1;
  for (int start = 0; start < rows; start += STRIDE) {
    int count = rows - start < STRIDE ? rows - start : STRIDE;
    if (first + start >= 0 && keys->is_sequence && first + start + count <= t->size) {
      for (int i = start; i < start + count; i++) mask[i] &= states[first + i] ^ unwanted;
      continue;
    }
    if (mask_count(mask + start, count) < count / 8) {
      uint16_t positions[STRIDE];
      for (int i = mask_positions(mask + start, count, positions); i--;)
        mask[start + positions[i]] =
            states[place_of(t, keys->numbers[start + positions[i]])] ^ unwanted;
      continue;
    }

    to_places(keys->numbers + start, places, count, (double)t->base, (double)t->size);

#pragma GCC unroll 8
    for (int i = 0; i < count; i++) mask[start + i] &= states[places[i]] ^ unwanted;
  }
}
