/* Finds the group that each row of a batch belongs to. */
#ifndef INDEX_GROUP_KEYS_H
#define INDEX_GROUP_KEYS_H

#include "index/plan.h"

enum { MOST_STATE_BYTES = 96 << 20 };

typedef struct {
  node_list keys;
  tuple_table groups;
  cell_coder *coders; /* one for each key */
} group_keys;

/* A batch's rows, by group. */
typedef struct {
  const uint8_t *mask;
  const uint16_t *positions; /* NULL if nothing has needed them yet */
  int count;
  combinations local;     /* the batch's own groups */
  const uint32_t *groups; /* what each of those is among all groups; several may be one */
} grouped_rows;

/* Each key's coder starts as `coder`. */
bool group_keys_start(planner *p, group_keys *g, node_list keys, cell_coder coder);
bool group_keys_assign(group_keys *g, batch *rows, const uint8_t *mask, grouped_rows *result);
/* The same for keys that have been evaluated. */
bool group_keys_assign_values(group_keys *g, batch *rows, const vector **values,
                              const uint8_t *mask, grouped_rows *result);
uint64_t group_keys_leaves(const group_keys *g);
size_t group_keys_size(const group_keys *g);
void group_keys_free(group_keys *g);

/* With no keys there is always one. */
static inline size_t group_count(const group_keys *g) {
  return g->keys.count ? g->groups.count : 1;
}

#endif
