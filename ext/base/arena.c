#include "base/arena.h"

#include <stdarg.h>

enum { FIRST_BLOCK = 8 << 10, LARGEST_BLOCK = 1 << 20, SPARE_ROOM = 256 };

struct arena_block {
  struct arena_block *older;
  size_t size;
  void *taken_over; /* in place of bytes of its own */
};

bool arena_grow(arena *a, size_t size) {
  size_t usual = a->blocks ? a->blocks->size * 2 : FIRST_BLOCK;
  if (usual > LARGEST_BLOCK) usual = LARGEST_BLOCK;
  size_t room = size > usual ? size + SPARE_ROOM : usual;
  struct arena_block *block = sqlite3_malloc64(sizeof *block + room);
  if (!block) return error_no_memory(a->error), false;
  *block = (struct arena_block){a->blocks, room, nullptr};
  a->blocks = block;
  a->next = (char *)(block + 1);
  a->end = a->next + room;
  return true;
}

void *arena_alloc(arena *a, size_t size) {
  void *memory = arena_take(a, size);
  return memory ? memset(memory, 0, size) : nullptr;
}

char *arena_format(arena *a, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *formatted = sqlite3_vmprintf(format, arguments);
  va_end(arguments);
  if (!formatted) error_no_memory(a->error);
  char *copy = formatted ? arena_copy(a, text_of(formatted)) : nullptr;
  sqlite3_free(formatted);
  return copy;
}

text arena_adopt(arena *a, buffer *source) {
  if (source->failed) error_no_memory(a->error);
  const char *copy = source->failed ? nullptr : arena_copy(a, buffer_view(source));
  text adopted = {copy, copy ? source->size : 0};
  buffer_free(source);
  return adopted;
}

void *arena_take_over(arena *a, buffer *source) {
  struct arena_block *block = arena_take(a, 1) ? sqlite3_malloc64(sizeof *block) : nullptr;
  if (!block) return error_no_memory(a->error), nullptr;
  *block = (struct arena_block){a->blocks->older, source->size, source->at};
  a->blocks->older = block;
  *source = (buffer){};
  return block->taken_over;
}

void *arena_push(arena *a, void *items, int *count, size_t item_size) {
  char *array;
  memcpy(&array, items, sizeof array);
  size_t used = (size_t)*count;
  /* The capacity is never stored: it is the next power of two. */
  if ((used & (used - 1)) == 0) {
    char *larger = arena_take(a, (used ? used * 2 : 1) * item_size);
    if (!larger) return nullptr;
    if (used) memcpy(larger, array, used * item_size);
    array = larger;
    memcpy(items, &array, sizeof array);
  }
  ++*count;
  return memset(array + used * item_size, 0, item_size);
}

size_t arena_size(const arena *a) {
  size_t size = 0;
  for (const struct arena_block *block = a->blocks; block; block = block->older)
    size += block->size;
  return size;
}

static void free_blocks(struct arena_block *block) {
  while (block) {
    struct arena_block *older = block->older;
    if (block->taken_over) sqlite3_free(block->taken_over);
    sqlite3_free(block);
    block = older;
  }
}

void arena_reset(arena *a) {
  if (!a->blocks) return;
  free_blocks(a->blocks->older);
  a->blocks->older = nullptr;
  a->next = (char *)(a->blocks + 1);
}

void arena_free(arena *a) {
  free_blocks(a->blocks);
  *a = (arena){.error = a->error};
}
