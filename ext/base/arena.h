/* Memory for one job, freed all at once. */
#ifndef BASE_ARENA_H
#define BASE_ARENA_H

#include "base/error.h"

/* Start it with {.error = &e}. A failed allocation returns NULL and is recorded there. */
typedef struct {
  error *error;
  struct arena_block *blocks;
  char *next, *end;
} arena;

bool arena_grow(arena *a, size_t size);
/* Aligned for any scalar, and not zeroed. */
static inline void *arena_take(arena *a, size_t size) {
  size = size ? (size + 7) & ~(size_t)7 : 8;
  if ((!a->next || size > (size_t)(a->end - a->next)) && !arena_grow(a, size)) return nullptr;
  a->next += size;
  return a->next - size;
}
/* The same, zeroed. */
void *arena_alloc(arena *a, size_t size);
#define ARENA_NEW(a, type) ((type *)arena_alloc(a, sizeof(type)))
#define ARENA_ARRAY(a, type, count) ((type *)arena_alloc(a, sizeof(type) * (size_t)(count)))

/* Copies that end in a NUL. */
static inline char *arena_copy(arena *a, text source) {
  char *copy = arena_take(a, source.size + 1);
  if (!copy) return nullptr;
  if (source.at) memcpy(copy, source.at, source.size);
  copy[source.size] = '\0';
  return copy;
}
char *arena_format(arena *a, const char *format, ...);
/* Moves a buffer's contents into the arena, and frees the buffer. */
text arena_adopt(arena *a, buffer *source);
/* The same with no copy, and no NUL. NULL for a buffer that never held anything. */
void *arena_take_over(arena *a, buffer *source);

/* Appends a zeroed item to an array that grows by doubling; `items` is the array's address. */
void *arena_push(arena *a, void *items, int *count, size_t item_size);
#define ARENA_PUSH(a, items, count) arena_push(a, &(items), &(count), sizeof *(items))

/* The bytes that it has taken from SQLite. */
size_t arena_size(const arena *a);
/* Forgets every allocation, but keeps the newest block for the next job. */
void arena_reset(arena *a);
void arena_free(arena *a);

#endif
