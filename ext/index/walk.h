/* Reads some columns of every span from the index, a trace at a time. */
#ifndef INDEX_WALK_H
#define INDEX_WALK_H

#include "base/connection.h"
#include "base/value.h"

enum { MOST_WALKED_COLUMNS = 12 };

typedef struct index_walk index_walk;

/* NULL if the index cannot serve, which is no error; or if it met an interrupt or a lack of memory.
 * It needs a read transaction for as long as it is open.
 *
 * With `watched`, a NULL-ended list of JSON paths, the last column is attributes. Its cell is NULL
 * for a span that has none of them, and otherwise an empty blob until index_walk_complete(). */
index_walk *index_walk_open(connection *c, const char *const *columns, int column_count,
                            const char *const *watched, error *e);
/* The row id of the trace that the next span is in; false after the last. */
bool index_walk_peek(index_walk *w, int64_t *trace);
void index_walk_skip_through(index_walk *w, int64_t trace);
/* Takes that span, in order of trace and then row id. Its cells are valid until the next call, and
 * their text until index_walk_rest(). A bit of `*times` marks each cell that is an integer of
 * microseconds in place of a stored time. `*cells` is NULL for a row that is gone. */
bool index_walk_take(index_walk *w, const value **cells, unsigned *times, error *e);
/* Reads the last cell of that span from the table. */
value index_walk_complete(index_walk *w, error *e);
/* Says that no text from it is in use any more. */
void index_walk_rest(index_walk *w);
void index_walk_close(index_walk *w);

#endif
