/* The column index: a copy of the short columns, in chunks, inside the user's own file. */
#ifndef INDEX_INDEX_H
#define INDEX_INDEX_H

#include "base/census.h"
#include "index/maintain.h"
#include "sql/tree.h"

typedef enum {
  INDEX_SURE_GAINS, /* leaves alone what a b-tree or an early LIMIT may well answer at once */
  INDEX_ANY_GAIN,
} index_eagerness;

/* By the schema as last read. */
bool index_is_in_schema(connection *c);
/* True if the query looks rows up by a key, or lists a few in an order that a b-tree may well have.
 * INDEX_SURE_GAINS would leave it alone, and this tells so with no planning. Look-ups are seen only
 * in a resolved query. */
bool index_can_wait(const query *q);

/* Answers from the index each part of a resolved query that it can, and leaves the rest of the tree
 * reading those answers, which live in the arena. If there are any, it calls `adopt`, which
 * prepares the tree in place of the plain statement. The caller has a read transaction open, and
 * has checked that the index exists and the query is allowed. Only an interrupt or a lack of memory
 * is an error: after any other, that part is left to SQLite. Gives whether INDEX_ANY_GAIN might
 * gain more. */
bool index_accelerate(connection *c, arena *a, query *q, index_eagerness eagerness,
                      bool (*adopt)(void *job), void *job);

typedef struct {
  const double *at;
  int64_t count;
} index_ids;

/* True if a query that selects only row ids has become a plain list of them. */
bool index_answer_ids(const query *q, index_ids *result);

/* Of a resolved expression, as SQLite will find it. */
affinity affinity_of_expr(expr *e);

/* Whether the index holds a value at this attribute path. False says nothing. */
bool index_knows_path(connection *c, json_path path);
/* Counts the attribute paths of every span, from the index where it can. */
bool index_take_census(connection *c, census *paths, error *e);

extern const registration INDEX_REGISTRATIONS[];

#endif
