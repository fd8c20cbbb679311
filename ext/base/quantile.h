/* Percentiles by selection, in linear time. */
#ifndef BASE_QUANTILE_H
#define BASE_QUANTILE_H

#include "base/api.h"

/* The value that would be at `rank` if sorted. It is put there, with nothing greater before it and
 * nothing less after it. */
double select_rank(double *values, size_t count, size_t rank);
/* Where a percentile lies among `count` values: a rank, or between two. */
double percentile_place(size_t count, double percent);
/* Interpolated linearly. Reorders unless `is_sorted`. */
double value_at_place(double *values, size_t count, double place, bool is_sorted);

#endif
