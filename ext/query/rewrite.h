/* What the files that rewrite and measure share. Each call gets a node whose operands are done. */
#ifndef QUERY_REWRITE_H
#define QUERY_REWRITE_H

#include "query/query.h"

/* Marks a node that gives a timestamp, and makes comparing and subtracting them exact. */
bool rewrite_time(admission *job, expr *e);
/* Refuses a date function's constant that this SQLite does not know. */
bool check_clock_arguments(admission *job, const expr *e);
/* For a call whose operands have been measured. */
bool add_meters(arena *a, expr *e);
/* Whether it passes on a table's column unchanged. */
bool is_stored_value(expr *e);

#endif
