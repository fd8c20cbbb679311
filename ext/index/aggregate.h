/* One aggregate over all the groups: what it keeps, how rows feed it, and its results. */
#ifndef INDEX_AGGREGATE_H
#define INDEX_AGGREGATE_H

#include "index/group_keys.h"

/* What count(DISTINCT) has met. */
typedef struct {
  tuple_table values; /* a cell, and its group if there are keys */
  tuple_table words;  /* the same, for 64 neighbouring integers */
  buffer bits;        /* a uint64_t for each of those */
  cell_coder coder;
} distinct_values;

/* Starts zeroed but for `aggregate`, `has_keys`, `gathered_bytes` and the coder's arena. */
typedef struct {
  const aggregate *aggregate;
  bool has_keys;
  size_t *gathered_bytes; /* by all the percentiles of a block */
  cell_coder coder;       /* of the results */
  /* Each of these has an item for every group, if the kind needs it. */
  buffer counts, totals; /* doubles; the totals of MINIMUM and MAXIMUM are cells */
  buffer has_real;       /* bytes, for SUM */
  buffer last_runs;      /* of a percentile's values, as a uint32_t from 1 */
  double reach;          /* bounds the sum of the magnitudes of any group's integers */
  distinct_values *seen;
  buffer runs;
} aggregate_state;

/* aggregate.c */
bool aggregate_make_room(planner *p, aggregate_state *state, size_t group_count);
size_t aggregate_size(const aggregate_state *state);
bool aggregate_feed(aggregate_state *state, batch *rows, grouped_rows in);
bool aggregate_finish(planner *p, aggregate_state *state, size_t group_count, cell_column *result);
void aggregate_free(aggregate_state *state);
/* The pairs of a local group and a code of `v` that occur among the rows. */
bool aggregate_pairs(batch *rows, const grouped_rows *in, const vector *v, occurring *pairs);

/* extremes.c: true if the bounds of the numbers settle what they add to a lone group. */
bool extremes_settle_by_bounds(aggregate_state *state, batch *rows, const grouped_rows *in,
                               const vector *v);
/* count_distinct.c: the same by the entries of a dictionary. */
bool count_distinct_entries(aggregate_state *state, batch *rows, const grouped_rows *in,
                            const vector *v);
size_t count_distinct_size(const distinct_values *seen);
void count_distinct_free(distinct_values *seen);
/* percentiles.c */
bool percentiles_settle(planner *p, aggregate_state *state, size_t group_count);

/* No row of `in` is NULL in `v`. */
bool extremes_find(aggregate_state *state, batch *rows, const grouped_rows *in, const vector *v);
bool count_distinct(aggregate_state *state, batch *rows, const grouped_rows *in, const vector *v);
bool percentiles_gather(aggregate_state *state, batch *rows, const grouped_rows *in,
                        const vector *v);

/* Whether a lone group takes every row of the batch. */
static inline bool takes_whole_batch(const aggregate_state *state, const batch *rows,
                                     const grouped_rows *in) {
  return in->local.count == 1 && !state->aggregate->filter &&
         !memchr(in->mask, 0, (size_t)rows->rows);
}

#endif
