#include "index/tuples.h"

#include <math.h>

/* Past this many, memory counts for more than how often the slots are filled again. */
enum { MANY_TUPLES = 1 << 19 };
enum { MOST_SMALL_INTEGERS = 1 << 22, FEWEST_SLOTS = 64, LOOK_AHEAD = 16, REFILL_STEP = 1024 };

static bool is_small_integer(const tuple_table *t, double cell) {
  return t->width == 1 && cell >= 0 && cell < MOST_SMALL_INTEGERS && cell == (int32_t)cell;
}

static void hash_tuples(int width, double *const *parts, size_t first, int count,
                        uint64_t *restrict hashes) {
  memset(hashes, 0, (size_t)count * sizeof *hashes);
  for (int k = 0; k < width; k++) {
    const double *restrict cells = parts[k] + first;
    for (int i = 0; i < count; i++) {
      uint64_t mixed = hashes[i] ^ cell_bits(cells[i]);
      mixed = (mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15u;
      hashes[i] = (mixed ^ mixed >> 29) * 0xD6E8FEB86659FD93u;
    }
  }
}

static inline uint32_t home_of(const tuple_table *t, uint64_t hash) {
  return (uint32_t)((hash >> 32) * t->slot_count >> 32);
}

static inline uint32_t tag_of(const tuple_table *t, uint64_t hash) {
  return (uint32_t)hash & ~t->number_mask;
}

static bool is_held(const tuple_table *t, uint32_t number) {
  bool is_above = !is_small_integer(t, t->columns[0][number]);
  for (int k = 0; k < t->width; k++) is_above &= !(t->columns[k][number] < t->floors[k]);
  return is_above;
}

static void refill(tuple_table *t) {
  uint64_t hashes[REFILL_STEP];
  for (uint32_t first = t->first_held; first < t->count; first += REFILL_STEP) {
    int count = t->count - first < REFILL_STEP ? (int)(t->count - first) : REFILL_STEP;
    hash_tuples(t->width, t->columns, first, count, hashes);
    for (int i = 0; i < count; i++) {
      if (i + LOOK_AHEAD < count) __builtin_prefetch(&t->slots[home_of(t, hashes[i + LOOK_AHEAD])]);
      if (!is_held(t, first + (uint32_t)i)) continue;
      uint32_t at = home_of(t, hashes[i]);
      while (t->slots[at]) at = (at + 1) & (t->slot_count - 1);
      t->slots[at] = tag_of(t, hashes[i]) | (first + (uint32_t)i + 1);
    }
  }
}

static bool rebuild(tuple_table *t, int coming) {
  while (t->first_held < t->count && !is_held(t, t->first_held)) t->first_held++;
  t->filled = 0;
  for (uint32_t i = t->first_held; i < t->count; i++) t->filled += is_held(t, i);
  /* The look at each tuple that is not held must be paid for by the room that it makes. */
  size_t wanted = (t->filled < MANY_TUPLES ? 4 : 2) * (size_t)t->filled + 8 * (size_t)coming +
                  (t->count - t->first_held) / 2;
  for (t->slot_count = FEWEST_SLOTS; t->slot_count < wanted;) t->slot_count *= 2;
  for (t->number_mask = 1; t->number_mask < t->count + t->slot_count;)
    t->number_mask = 2 * t->number_mask + 1;
  sqlite3_free(t->slots);
  if (!(t->slots = sqlite3_malloc64(t->slot_count * sizeof *t->slots))) return false;
  memset(t->slots, 0, t->slot_count * sizeof *t->slots);
  refill(t);
  return true;
}

/* Makes sure that the slots hold every tuple that the batch could meet, with room for its own. */
static bool prepare_slots(tuple_table *t, arena *a, double *const *parts, int count) {
  double lowest[WIDEST_TUPLE];
  bool has_returned = false;
  for (int k = 0; k < t->width; k++) {
    const vector *bounds = vector_of_numbers(a, FORM_REALS, parts[k], count);
    if (!bounds) return false;
    lowest[k] = bounds->lowest;
    if (t->slots && lowest[k] < t->floors[k])
      t->floors[k] = -INFINITY, t->first_held = 0, has_returned = true;
  }
  if (!has_returned && 2 * (t->filled + (uint32_t)count) <= t->slot_count &&
      t->count + (uint32_t)count <= t->number_mask)
    return true;
  for (int k = 0; k < t->width; k++)
    if (t->floors[k] > -INFINITY && (!t->slots || lowest[k] < INFINITY)) t->floors[k] = lowest[k];
  return rebuild(t, count) || error_no_memory(a->error);
}

static inline uint32_t append(tuple_table *t, int width, double *const *parts, int i) {
  for (int k = 0; k < width; k++) t->columns[k][t->count] = parts[k][i];
  return ++t->count;
}

/* Inlined for each of the usual widths. */
[[gnu::always_inline]] static inline void find_by_hash(tuple_table *restrict t, int width,
                                                       double *const *parts, const uint64_t *hashes,
                                                       int count, uint32_t *restrict numbers) {
  uint32_t *restrict slots = t->slots;
  for (int i = 0; i < count; i++) {
    if (i + LOOK_AHEAD < count) __builtin_prefetch(&slots[home_of(t, hashes[i + LOOK_AHEAD])]);
    if (width == 1 && is_small_integer(t, parts[0][i])) continue;
    uint32_t at = home_of(t, hashes[i]), tag = tag_of(t, hashes[i]);
    for (; slots[at]; at = (at + 1) & (t->slot_count - 1)) {
      if ((slots[at] & ~t->number_mask) != tag) continue;
      uint64_t difference = 0;
      for (int k = 0; k < width; k++)
        difference |=
            cell_bits(t->columns[k][(slots[at] & t->number_mask) - 1]) ^ cell_bits(parts[k][i]);
      if (!difference) break;
    }
    if (!slots[at]) slots[at] = tag | append(t, width, parts, i), t->filled++;
    numbers[i] = (slots[at] & t->number_mask) - 1;
  }
}

/* Gives how many tuples are left for the slots, or -1 if memory ran out. */
static int find_by_integer(tuple_table *t, double *const *parts, int count, uint32_t *numbers) {
  int left = 0;
  for (int i = 0; i < count; i++) {
    if (!is_small_integer(t, parts[0][i])) {
      left++;
      continue;
    }
    size_t place = (size_t)(int32_t)parts[0][i];
    if (place >= t->by_integer.size / sizeof(uint32_t) &&
        !buffer_pad(&t->by_integer, (place + 256) * sizeof(uint32_t)))
      return -1;
    uint32_t *slot = (uint32_t *)t->by_integer.at + place;
    if (!*slot) *slot = append(t, 1, parts, i), t->integer_count++;
    numbers[i] = *slot - 1;
  }
  return left;
}

uint32_t *tuples_number(tuple_table *t, arena *a, double *const *parts, int count) {
  uint32_t *numbers = arena_take(a, (size_t)count * sizeof *numbers);
  for (int k = 0; k < t->width; k++) {
    if (!buffer_reserve(&t->cells[k], (size_t)count * sizeof(double)))
      return error_no_memory(a->error), nullptr;
    t->columns[k] = buffer_doubles(&t->cells[k]);
  }
  int left = numbers && t->width == 1 ? find_by_integer(t, parts, count, numbers) : count;
  if (left < 0) error_no_memory(a->error);
  uint64_t *hashes = left > 0 ? arena_take(a, (size_t)count * sizeof *hashes) : nullptr;
  if (numbers && hashes && prepare_slots(t, a, parts, count)) {
    hash_tuples(t->width, parts, 0, count, hashes);
    if (t->width == 1)
      find_by_hash(t, 1, parts, hashes, count, numbers);
    else if (t->width == 2)
      find_by_hash(t, 2, parts, hashes, count, numbers);
    else
      find_by_hash(t, t->width, parts, hashes, count, numbers);
  }
  for (int k = 0; k < t->width; k++) t->cells[k].size = t->count * sizeof(double);
  return failed(a->error) ? nullptr : numbers;
}

void tuples_list_in_order(const tuple_table *t, double *numbers) {
  const uint32_t *slots = (const uint32_t *)t->by_integer.at;
  for (uint32_t count = 0; count < t->count; count += *slots++ != 0) numbers[count] = *slots - 1.0;
}

size_t tuples_size(const tuple_table *t) {
  return (size_t)t->width * t->cells[0].size + t->by_integer.size +
         t->slot_count * sizeof *t->slots;
}

void tuples_free(tuple_table *t) {
  for (int k = 0; k < t->width; k++) buffer_free(&t->cells[k]);
  buffer_free(&t->by_integer);
  sqlite3_free(t->slots);
}
