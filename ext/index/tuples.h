/* Numbers tuples of cells 0, 1, 2... in order of arrival, a batch at a time. */
#ifndef INDEX_TUPLES_H
#define INDEX_TUPLES_H

#include "index/cells.h"

enum { WIDEST_TUPLE = 24 };

/* Start it with {.width}. */
typedef struct {
  int width;
  uint32_t count;
  buffer cells[WIDEST_TUPLE];    /* a column of doubles for each part */
  double *columns[WIDEST_TUPLE]; /* where those are, during a batch */
  buffer by_integer;             /* for a lone small integer: its tuple's number plus one */
  uint32_t integer_count;

  uint32_t *slots; /* some bits of the hash, above the tuple's number plus one */
  uint32_t slot_count, filled, number_mask;
  /* Traces and times rise through a table, so old tuples rarely come again. One with a part below
   * its floor leaves the slots, which then stay in the processor's cache. If one does come again,
   * that floor is given up, and all return. */
  double floors[WIDEST_TUPLE];
  uint32_t first_held;
} tuple_table;

/* `parts` has `count` cells for each part. NULL if memory ran out. */
uint32_t *tuples_number(tuple_table *t, arena *a, double *const *parts, int count);
/* Whether each is a lone small integer. */
static inline bool tuples_are_integers(const tuple_table *t) {
  return t->width == 1 && t->integer_count == t->count;
}
/* If so, their numbers in the order of those. */
void tuples_list_in_order(const tuple_table *t, double *numbers);
size_t tuples_size(const tuple_table *t);
void tuples_free(tuple_table *t);

#endif
