/* A stable sort of nodes by a number. It allocates nothing, and is quickest on nearly sorted input,
 * which is how spans arrive. */
#ifndef TREE_SORT_H
#define TREE_SORT_H

#include "base/api.h"

typedef struct {
  int64_t key;
  uint32_t node;
} sort_item;

/* Ascending. `items` has room for twice `count`; the second half is scratch. */
void sort_items(sort_item *items, size_t count);

#endif
