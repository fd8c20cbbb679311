/* One aggregate over all the groups: what it keeps, how rows feed it, and its results. */
#ifndef INDEX_AGGREGATE_H
#define INDEX_AGGREGATE_H

#include "index/plan.h"

enum { MOST_STATE_BYTES = 96 << 20 };

typedef struct {
  int64_t count;
  double total;      /* or the percentile, once settled */
  uint32_t last_run; /* of a percentile's values, from 1 */
  bool has_real;
} tally;

/* Starts zeroed but for its first three fields. */
typedef struct {
  const aggregate *aggregate;
  arena *kept;            /* for results */
  size_t *gathered_bytes; /* by all the percentiles of a block */
  buffer tallies;         /* one for each group */
  double reach;           /* bounds the sum of the magnitudes of any group's integers */
  buffer bests;           /* for MINIMUM and MAXIMUM: a value for each group */
  /* For COUNT_DISTINCT: a group, then a value; and a group, then 64 integers, with a bit for each.
   */
  intern_table seen, words;
  buffer bits;
  buffer runs; /* for PERCENTILE */
} aggregate_state;

/* A batch's rows as one aggregate sees them. */
typedef struct {
  const uint8_t *mask;
  const uint16_t *positions;
  int count;
  combinations local;     /* the batch's own groups */
  const uint32_t *groups; /* what each of those is among all groups */
} grouped_rows;

static inline tally *tallies_of(const aggregate_state *state) {
  return (tally *)(void *)state->tallies.at;
}

/* aggregate.c */
/* Makes sure that there is a tally for each of `count` groups. */
bool aggregate_make_room(planner *p, aggregate_state *state, size_t count);
bool aggregate_feed(aggregate_state *state, batch *rows, grouped_rows in);
value aggregate_result(planner *p, const aggregate_state *state, size_t group);
void aggregate_free(aggregate_state *state);
/* Calls `take` once for each value that a group has among the rows, with how many have it. */
typedef bool (*entry_taker)(planner *p, aggregate_state *state, uint32_t group, value v, int times);
bool aggregate_entries(aggregate_state *state, batch *rows, const grouped_rows *in, const vector *v,
                       entry_taker take);

/* count_distinct.c and percentiles.c. No row of `in` is NULL in `v`. */
bool count_distinct(aggregate_state *state, batch *rows, const grouped_rows *in, const vector *v);
bool percentiles_gather(aggregate_state *state, batch *rows, const grouped_rows *in,
                        const vector *v);
bool percentiles_settle(planner *p, aggregate_state *state, size_t group_count);

#endif
