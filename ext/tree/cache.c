#include "tree/cache.h"

enum {
  FIRST_LIMIT = 4 << 20,
  LAST_LIMIT = 64 << 20,
  FEWEST_ITEMS = 4, /* of the largest size fit, whatever the limit */
  BYTES_PER_ENTRY = 48,
  SEEN_BITS = 1 << 21,
};

static text key_of(const int64_t *trace) {
  return (text){(const char *)trace, sizeof *trace};
}

static bool was_seen(const trace_cache *cache, int64_t trace) {
  size_t bit = (uint64_t)trace % SEEN_BITS;
  return cache->seen && cache->seen[bit / 8] >> bit % 8 & 1;
}

void cache_empty(trace_cache *cache) {
  arena_reset(&cache->memory);
  intern_clear(&cache->traces);
  cache->items.size = cache->bytes = cache->bytes_read_again = 0;
}

static void drop_all(trace_cache *cache, error *e) {
  if (!cache->seen && (cache->seen = sqlite3_malloc(SEEN_BITS / 8)))
    memset(cache->seen, 0, SEEN_BITS / 8);
  if (!cache->seen) error_no_memory(e);
  for (uint32_t i = 0; cache->seen && i < cache->traces.count; i++) {
    uint64_t trace;
    memcpy(&trace, intern_key(&cache->traces, i).at, sizeof trace);
    cache->seen[trace % SEEN_BITS / 8] |= 1 << trace % 8;
  }
  cache_empty(cache);
}

static void make_room(trace_cache *cache, connection *c, error *e) {
  if (!cache->limit) cache->limit = FIRST_LIMIT;
  if (cache->bytes < cache->limit || cache->bytes < FEWEST_ITEMS * cache->largest ||
      connection_write_under_way(c))
    return;
  /* The few traces that were under way at the last drop come back in any order of rows. */
  if (cache->bytes_read_again > cache->bytes / 32 && cache->bytes < LAST_LIMIT)
    cache->limit = 4 * cache->bytes < LAST_LIMIT ? 4 * cache->bytes : LAST_LIMIT;
  else
    drop_all(cache, e);
}

const void *cache_find(trace_cache *cache, connection *c, int64_t trace, error *e) {
  write_mark mark = connection_write_mark(c);
  if (!write_marks_equal(mark, cache->mark) && !connection_write_under_way(c)) cache_empty(cache);
  cache->mark = mark;
  cache->memory.error = e;
  const void *item = nullptr;
  uint32_t number = intern_find(&cache->traces, key_of(&trace));
  if (number == INTERN_NONE)
    make_room(cache, c, e);
  else
    memcpy(&item, cache->items.at + number * sizeof item, sizeof item);
  return item;
}

const void *cache_add(trace_cache *cache, int64_t trace, const void *item, size_t bytes) {
  if (!buffer_reserve(&cache->items, sizeof item) ||
      intern(&cache->traces, key_of(&trace)) == INTERN_NONE) {
    error_no_memory(cache->memory.error);
    return nullptr;
  }
  buffer_add(&cache->items, &item, sizeof item);
  bytes += BYTES_PER_ENTRY;
  cache->bytes += bytes;
  if (was_seen(cache, trace)) cache->bytes_read_again += bytes;
  if (bytes > cache->largest) cache->largest = bytes;
  return item;
}

bool cache_stretch(trace_cache *cache) {
  cache->limit = LAST_LIMIT;
  return cache->bytes < LAST_LIMIT;
}

void cache_free(trace_cache *cache) {
  arena_free(&cache->memory);
  intern_free(&cache->traces);
  buffer_free(&cache->items);
  sqlite3_free(cache->seen);
  *cache = (trace_cache){};
}
