/* Keeps something for each trace that one statement has read, so that it is not read again.
 *
 * Rows mostly come trace by trace, and then a small cache that is emptied when full does. It grows,
 * up to a bound, only once it sees traces come back that it has dropped. For a statement that
 * writes it drops nothing, or the statement would read a trace that it has half changed. */
#ifndef TREE_CACHE_H
#define TREE_CACHE_H

#include "base/arena.h"
#include "base/connection.h"
#include "base/intern.h"

/* Starts zeroed. */
typedef struct {
  arena memory; /* of the items */
  intern_table traces;
  buffer items;
  write_mark mark;
  uint8_t *seen; /* a bit for each trace ever dropped, by the low bits of its row id */
  size_t bytes, bytes_read_again, largest, limit;
} trace_cache;

/* The trace's item, or NULL. Call it while the database is being read: a finished write empties the
 * cache. After NULL it has made room, so build the item in `memory` and pass it to cache_add(). */
const void *cache_find(trace_cache *cache, connection *c, int64_t trace, error *e);
/* `bytes` is about what the item holds. Gives the item, or NULL if memory ran out. */
const void *cache_add(trace_cache *cache, int64_t trace, const void *item, size_t bytes);
/* Lets it grow to its bound. False once it is there, when the next cache_find() could empty it. */
bool cache_stretch(trace_cache *cache);
void cache_empty(trace_cache *cache);
void cache_free(trace_cache *cache);

#endif
