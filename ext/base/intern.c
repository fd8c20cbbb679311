#include "base/intern.h"

#include "base/bytes.h"

static inline uint64_t mix(uint64_t state, uint64_t word) {
  state = (state ^ word) * 0x9E3779B97F4A7C15u;
  return state ^ state >> 29;
}

/* Up to 16 bytes as two words, by loads that may overlap. With the size, they identify the bytes.
 */
static inline void load_short(text bytes, uint64_t words[2]) {
  const char *at = bytes.at;
  size_t size = bytes.size;
  if (size >= 8) {
    words[0] = bytes_at(at, 8), words[1] = bytes_at(at + size - 8, 8);
  } else if (size >= 4) {
    words[0] = bytes_at(at, 4), words[1] = bytes_at(at + size - 4, 4);
  } else {
    words[0] = size ? bytes_at(at, 1) << 8 | bytes_at(at + size / 2, 1) : 0;
    words[1] = size ? bytes_at(at + size - 1, 1) : 0;
  }
}

static inline uint64_t hash_of(text bytes) {
  uint64_t state = bytes.size * 0xD6E8FEB86659FD93u, words[2];
  if (bytes.size > 64) {
    /* Four independent lanes keep the multiplier busy on index chunks. */
    uint64_t lanes[4] = {1, 2, 3, 4};
    for (; bytes.size > 32; bytes.at += 32, bytes.size -= 32)
      for (int i = 0; i < 4; i++) lanes[i] = mix(lanes[i], bytes_at(bytes.at + 8 * i, 8));
    for (int i = 0; i < 4; i++) state = mix(state, lanes[i]);
  }
  for (; bytes.size > 16; bytes.at += 8, bytes.size -= 8) state = mix(state, bytes_at(bytes.at, 8));
  load_short(bytes, words);
  return mix(mix(mix(state, words[0]), words[1]), 0);
}

uint64_t hash_bytes(text bytes) {
  return hash_of(bytes);
}

static inline bool same_key(text a, text b) {
  if (a.size != b.size || a.size > 16) return text_equal(a, b);
  uint64_t left[2], right[2];
  load_short(a, left);
  load_short(b, right);
  return ((left[0] ^ right[0]) | (left[1] ^ right[1])) == 0;
}

static inline uint64_t *find_slot(const intern_table *table, text key, uint32_t hash) {
  uint32_t mask = table->slot_count - 1;
  for (uint32_t i = hash & mask;; i = (i + 1) & mask) {
    uint64_t slot = table->slots[i];
    if (!slot || (slot >> 32 == hash && same_key(intern_key(table, (uint32_t)slot - 1), key)))
      return &table->slots[i];
  }
}

static bool grow(intern_table *table) {
  uint32_t slot_count = table->slot_count ? table->slot_count * 2 : 32;
  uint64_t *slots = sqlite3_malloc64(slot_count * sizeof *slots);
  if (!slots) return false;
  memset(slots, 0, slot_count * sizeof *slots);
  for (uint32_t old = 0; old < table->slot_count; old++) {
    if (!table->slots[old]) continue;
    uint32_t i = (uint32_t)(table->slots[old] >> 32) & (slot_count - 1);
    while (slots[i]) i = (i + 1) & (slot_count - 1);
    slots[i] = table->slots[old];
  }
  sqlite3_free(table->slots);
  table->slots = slots;
  table->slot_count = slot_count;
  return true;
}

uint32_t intern_append(intern_table *table, text key) {
  if (!buffer_reserve(&table->bytes, key.size) || !buffer_reserve(&table->ends, sizeof(uint32_t)))
    return INTERN_NONE;
  buffer_text(&table->bytes, key);
  uint32_t end = (uint32_t)table->bytes.size;
  buffer_add(&table->ends, &end, sizeof end);
  return table->count++;
}

uint32_t intern(intern_table *table, text key) {
  if (table->count * 2 >= table->slot_count && !grow(table)) return INTERN_NONE;
  uint32_t hash = (uint32_t)(hash_of(key) >> 32);
  uint64_t *slot = find_slot(table, key, hash);
  if (*slot) return (uint32_t)*slot - 1;
  uint32_t number = intern_append(table, key);
  if (number != INTERN_NONE) *slot = (uint64_t)hash << 32 | (number + 1);
  return number;
}

uint32_t intern_find(const intern_table *table, text key) {
  if (!table->count) return INTERN_NONE;
  return (uint32_t)*find_slot(table, key, (uint32_t)(hash_of(key) >> 32)) - 1;
}

void intern_clear(intern_table *table) {
  if (table->bytes.failed || table->ends.failed) return intern_free(table);
  /* Wiping a table that one large job left behind would tax every small job after it. */
  if (table->slot_count > 256 && table->slot_count / 16 > table->count) intern_free(table);
  if (table->slots) memset(table->slots, 0, table->slot_count * sizeof *table->slots);
  table->count = 0;
  table->bytes.size = table->ends.size = 0;
}

void intern_free(intern_table *table) {
  buffer_free(&table->bytes);
  buffer_free(&table->ends);
  sqlite3_free(table->slots);
  *table = (intern_table){};
}
