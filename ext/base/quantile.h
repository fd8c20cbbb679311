/* Percentiles by selection, in linear time. */
#ifndef BASE_QUANTILE_H
#define BASE_QUANTILE_H

#include "base/api.h"

/* The value that would be at `rank` if sorted. It is put there, with nothing greater before it and
 * nothing less after it. */
double select_rank(double *values, size_t count, size_t rank);
/* Interpolated linearly at rank percent / 100 * (count - 1). Reorders unless `is_sorted`. */
double percentile_of(double *values, size_t count, double percent, bool is_sorted);

#endif
