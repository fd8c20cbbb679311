/* Times as SQL values. Declare a column of our tables as "start_time " TIME_COLUMN_TYPE and every
 * comparison that the host makes with it is between instants, with no constraint to claim in
 * xBestIndex. */
#ifndef BASE_TIME_BOUNDS_H
#define BASE_TIME_BOUNDS_H

#include "base/timestamp.h"
#include "base/value.h"

#define TIME_COLLATION "spans_instant"
#define TIME_COLUMN_TYPE "TEXT COLLATE " TIME_COLLATION

int time_collation(void *unused, int a_size, const void *a, int b_size, const void *b);
/* Any spelling of timestamp_parse(), or an epoch number. `form` may be NULL. */
bool time_of_value(value v, int64_t *micros, unsigned *form);
/* The same for what a time is compared with, which may be the text that strftime('%s') gives. */
bool time_of_operand(value v, int64_t *micros);

typedef struct {
  char spelling[TIMESTAMP_SIZE + 1];
} time_room;

/* The stored spelling, built in `room`. */
value time_to_value(time_room *room, int64_t micros);

#endif
