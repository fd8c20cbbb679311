#include "base/intern.h"

static inline uint64_t load64(const char *at) {
  uint64_t word;
  memcpy(&word, at, sizeof word);
  return word;
}

static inline uint64_t mix(uint64_t state, uint64_t word) {
  state = (state ^ word) * 0x9E3779B97F4A7C15u;
  return state ^ state >> 29;
}

uint64_t hash_bytes(text bytes) {
  const char *at = bytes.at;
  size_t left = bytes.size;
  uint64_t state = mix(0x5350414E53u, left);
  if (left >= 64) {
    /* Four independent lanes keep the multiplier busy on index chunks. */
    uint64_t lanes[4] = {1, 2, 3, 4};
    for (; left >= 32; at += 32, left -= 32)
      for (int i = 0; i < 4; i++) lanes[i] = mix(lanes[i], load64(at + 8 * i));
    for (int i = 0; i < 4; i++) state = mix(state, lanes[i]);
  }
  for (; left >= 8; at += 8, left -= 8) state = mix(state, load64(at));
  uint64_t tail = 0;
  for (size_t i = 0; i < left; i++) tail = tail << 8 | (uint8_t)at[i];
  return mix(mix(state, tail), 0);
}

static uint64_t *find_slot(const intern_table *table, text key, uint32_t hash) {
  uint32_t mask = table->slot_count - 1;
  for (uint32_t i = hash & mask;; i = (i + 1) & mask) {
    uint64_t slot = table->slots[i];
    if (!slot || (slot >> 32 == hash && text_equal(intern_key(table, (uint32_t)slot - 1), key)))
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

uint32_t intern(intern_table *table, text key) {
  if (table->count * 2 >= table->slot_count && !grow(table)) return INTERN_NONE;
  uint32_t hash = (uint32_t)(hash_bytes(key) >> 32);
  uint64_t *slot = find_slot(table, key, hash);
  if (*slot) return (uint32_t)*slot - 1;
  if (!buffer_reserve(&table->bytes, key.size) || !buffer_reserve(&table->ends, sizeof(uint32_t)))
    return INTERN_NONE;
  buffer_text(&table->bytes, key);
  uint32_t end = (uint32_t)table->bytes.size;
  buffer_add(&table->ends, &end, sizeof end);
  *slot = (uint64_t)hash << 32 | ++table->count;
  return table->count - 1;
}

uint32_t intern_find(const intern_table *table, text key) {
  if (!table->count) return INTERN_NONE;
  return (uint32_t)*find_slot(table, key, (uint32_t)(hash_bytes(key) >> 32)) - 1;
}

void intern_clear(intern_table *table) {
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
  *table = (intern_table){0};
}
