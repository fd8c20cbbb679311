/* The column index: a copy of the short columns, in chunks, inside the user's own file. */
#ifndef INDEX_INDEX_H
#define INDEX_INDEX_H

#include "base/census.h"
#include "sql/tree.h"

/* A quick test that rules the index out for most databases that have none. */
bool index_may_exist(connection *c);

/* Answers from the index each part of a resolved query that it can, and leaves the rest of the tree
 * reading those answers, which live in the arena. True if it changed the tree. The caller has a
 * read transaction open, and has checked that the query is allowed. */
bool index_accelerate(connection *c, arena *a, query *q);

/* Whether the index holds a value at this attribute path. False says nothing. */
bool index_knows_path(connection *c, json_path path);
/* Counts the attribute paths of every span, from the index where it can. */
bool index_take_census(connection *c, census *paths, error *e);

/* A sentence for the schema text, or NULL. */
const char *index_advice(connection *c, error *e);

extern const registration INDEX_REGISTRATIONS[];

#endif
