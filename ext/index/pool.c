/* A connection's buffer pool of decoded chunks and changed rows. It holds data, never an answer. */
#include "index/store.h"

enum { MOST_BYTES = 96 << 20, BUCKETS = 1024 };

typedef struct cached {
  struct cached *next;
  uint64_t hash, last_use;
  int rows;
  const vector *vector;
  arena memory;
} cached;

struct chunk_pool {
  cached *buckets[BUCKETS];
  size_t bytes;
  uint64_t now, last_sweep; /* in readings */
  int readers;
  kept_directories directories;
};

static void drop_idle(chunk_pool *pool, uint64_t used_before, size_t target) {
  for (int i = 0; i < BUCKETS && pool->bytes > target; i++) {
    for (cached **link = &pool->buckets[i], *item; (item = *link);) {
      if (item->last_use >= used_before) {
        link = &item->next;
        continue;
      }
      *link = item->next;
      pool->bytes -= arena_size(&item->memory);
      arena_free(&item->memory);
      sqlite3_free(item);
    }
  }
}

static void release(void *state) {
  chunk_pool *pool = state;
  drop_idle(pool, UINT64_MAX, 0);
  arena_free(&pool->directories.memory);
}

chunk_pool *chunk_pool_of(connection *c) {
  return connection_state(c, SLOT_INDEX, sizeof(chunk_pool), release);
}

void chunk_pool_enter(chunk_pool *pool) {
  pool->now += pool->readers++ == 0;
}

void chunk_pool_leave(chunk_pool *pool) {
  pool->readers--;
}

kept_directories *chunk_pool_directories(chunk_pool *pool, int64_t stamp) {
  kept_directories *kept = &pool->directories;
  if (kept->stamp == stamp) return kept;
  if (pool->readers > 1) return nullptr;
  arena_free(&kept->memory);
  *kept = (kept_directories){.stamp = stamp};
  return kept;
}

const vector *chunk_pool_find(chunk_pool *pool, uint64_t hash, int rows) {
  for (cached *item = pool->buckets[hash % BUCKETS]; item; item = item->next)
    if (item->hash == hash && item->rows == rows) return item->last_use = pool->now, item->vector;
  return nullptr;
}

/* What the present reading has used stays, so a scan larger than the pool keeps its first part and
 * does not churn all of it. */
bool chunk_pool_make_room(chunk_pool *pool, size_t size) {
  if (size > MOST_BYTES / 8) return false;
  for (uint64_t age = 64; pool->last_sweep != pool->now && pool->bytes + size > MOST_BYTES;
       age /= 4) {
    if (pool->now >= age) drop_idle(pool, pool->now - age, MOST_BYTES - MOST_BYTES / 8);
    if (!age && pool->bytes + size > MOST_BYTES) pool->last_sweep = pool->now;
    if (!age) break;
  }
  return pool->bytes + size <= MOST_BYTES;
}

bool chunk_pool_add(chunk_pool *pool, uint64_t hash, int rows, const vector *v, arena *memory) {
  cached *item = sqlite3_malloc(sizeof *item);
  if (!item) return error_no_memory(memory->error);
  *item = (cached){pool->buckets[hash % BUCKETS], hash, pool->now, rows, v, *memory};
  pool->buckets[hash % BUCKETS] = item;
  pool->bytes += arena_size(memory);
  *memory = (arena){.error = memory->error};
  return true;
}
