/* Time columns of our tables. Declare one as "start_time " TIME_COLUMN_TYPE and every comparison
 * that the host makes with it is between instants, with no constraint to claim in xBestIndex. */
#ifndef BASE_TIME_BOUNDS_H
#define BASE_TIME_BOUNDS_H

#include "base/value.h"

#define TIME_COLLATION "spans_instant"
#define TIME_COLUMN_TYPE "TEXT COLLATE " TIME_COLLATION

int time_collation(void *unused, int a_size, const void *a, int b_size, const void *b);
/* Any spelling of timestamp_parse(), or an epoch number. `form` may be NULL. */
bool time_of_value(value v, int64_t *micros, unsigned *form);

#endif
