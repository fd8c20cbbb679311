/* Reads some columns of every span from the index, a trace at a time. */
#ifndef INDEX_WALK_H
#define INDEX_WALK_H

#include "base/connection.h"
#include "index/vector.h"

typedef enum {
  WALKED_ID,
  WALKED_SPAN_ID, /* this and the next are given only where a trace is not linked */
  WALKED_PARENT_ID,
  WALKED_START,
  WALKED_END,
  WALKED_NAME,
  WALKED_KIND,
  WALKED_STATUS,
  WALKED_PROMPT,
  WALKED_COMPLETION,
  WALKED_COLUMN_COUNT
} walked_column;

const char *walked_column_name(walked_column column);

typedef struct {
  unsigned columns;           /* a bit for each */
  bool may_link;              /* the ids of spans and parents matter only for finding each parent */
  const char *const *watched; /* JSON paths of attributes, with NULL after the last; or NULL */
} walk_request;

/* Text columns are codes, whose entries are text or NULL. The others are numbers. */
typedef struct {
  const vector *columns[WALKED_COLUMN_COUNT];
  uint8_t *has_watched; /* 1 for each row that may have one of the watched paths */
} stored_spans;

#define NO_PARENT UINT32_MAX

typedef struct {
  int64_t id;
  const stored_spans *stored; /* NULL if only the table has the span's values */
  uint32_t row;
  uint32_t parent; /* its place among the spans of a linked trace, or NO_PARENT for a root */
} walked_span;

typedef struct {
  int64_t trace;
  walked_span *spans; /* by row id */
  uint32_t count;     /* 0 if damage has lost them */
  bool is_linked;
} walked_trace;

typedef struct index_walk index_walk;

/* NULL if the index cannot serve, which is no error; or if it met an interrupt or a lack of memory.
 * It needs a read transaction for as long as it is open. */
index_walk *index_walk_open(connection *c, walk_request request, error *e);
void index_walk_skip_through(index_walk *w, int64_t trace);
/* The next trace by row id, valid until the next call. False after the last, and on an error. */
bool index_walk_next(index_walk *w, walked_trace *result, error *e);
void index_walk_close(index_walk *w);

#endif
