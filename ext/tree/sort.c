#include "tree/sort.h"

enum { SHORT_RUN = 32 };

static size_t least(size_t a, size_t b) {
  return a < b ? a : b;
}

static void sort_short_run(sort_item *items, size_t count) {
  for (size_t i = 1; i < count; i++) {
    sort_item moving = items[i];
    size_t at = i;
    for (; at && items[at - 1].key > moving.key; at--) items[at] = items[at - 1];
    items[at] = moving;
  }
}

static void merge(sort_item *items, size_t middle, size_t count, sort_item *scratch) {
  if (items[middle - 1].key <= items[middle].key) return;
  memcpy(scratch, items, middle * sizeof *items);
  for (size_t left = 0, right = middle, out = 0; left < middle; out++)
    items[out] =
        right < count && items[right].key < scratch[left].key ? items[right++] : scratch[left++];
}

void sort_items(sort_item *items, size_t count) {
  for (size_t at = 0; at < count; at += SHORT_RUN)
    sort_short_run(items + at, least(SHORT_RUN, count - at));
  for (size_t run = SHORT_RUN; run < count; run *= 2)
    for (size_t at = 0; at + run < count; at += 2 * run)
      merge(items + at, run, least(2 * run, count - at), items + count);
}
