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

typedef struct {
  bool has_changed_tree;
  bool may_gain_more; /* from INDEX_ANY_GAIN */
} index_outcome;

/* Answers from the index each part of a resolved query that it can, and leaves the rest of the tree
 * reading those answers, which live in the arena.  The caller has a read
 * transaction open, and has checked that the query is allowed. Only an interrupt or a lack of
 * memory is an error: after any other, that part is left to SQLite. */
index_outcome index_accelerate(connection *c, arena *a, query *q, index_eagerness eagerness);

/* Whether the index holds a value at this attribute path. False says nothing. */
bool index_knows_path(connection *c, json_path path);
/* Counts the attribute paths of every span, from the index where it can. */
bool index_take_census(connection *c, census *paths, error *e);

extern const registration INDEX_REGISTRATIONS[];

#endif
