/* A term of ORDER BY as a rank: a number that orders as the term does, with larger first. */
#ifndef INDEX_RANKING_H
#define INDEX_RANKING_H

#include <math.h>

#include "index/plan.h"

typedef struct {
  node *value;
  double sign, null_rank;
  double slack;     /* how far the term may lie from `value`, twice over */
  double threshold; /* no row that ranks below it is wanted */
  unsigned kinds;
  bool is_rough; /* equal ranks may stand for values that differ */
} ranking;

bool ranking_start(block *b, order_term term, ranking *r);
/* Numbers for rank_of(). */
const vector *ranking_evaluate(batch *rows, ranking *r, const uint8_t *mask);

static inline double rank_of(const ranking *r, double number) {
  return isnan(number) ? r->null_rank : number * r->sign;
}

/* A row that ranks below this is sure to come after one of the given rank. */
static inline double least_rank_near(const ranking *r, double rank) {
  return r->slack && isfinite(rank) ? rank - r->slack - fabs(rank) * 1e-12 : rank;
}

#endif
