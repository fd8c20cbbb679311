/* The columns of a single span that are too wide to read for a whole trace. */
#ifndef TREE_DETAILS_H
#define TREE_DETAILS_H

#include "base/arena.h"
#include "base/connection.h"
#include "base/json.h"

/* Copies the space-separated `columns` of one span into `cells`, as text. A column that is NULL,
 * hidden or absent gives NO_TEXT. */
bool details_read(connection *c, arena *a, int64_t span, const char *columns, text *cells);

/* The JSON of "exception.type", "exception.message" or the like: from the span's exception event,
 * else from its attributes. */
text details_exception(text events, text attributes, const char *key);

#endif
