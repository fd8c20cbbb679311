/* Reads a relation's leaves from its table, in batches like those that chunks give. */
#ifndef INDEX_FETCH_H
#define INDEX_FETCH_H

#include "index/plan.h"

/* Start it with {.planner, .relation}, and do not move it after that. */
typedef struct {
  planner *planner;
  const relation *relation;
  sqlite3_stmt *statement;
  value *cells;
  value_rows ids;
  const uint64_t *change_mark;
  uint64_t *spellings; /* a hash of each leaf's SQL */
  bool has_ended;
} fetcher;

/* Asks for the rows with these ids; or for all, if the relation has no index. Given the mark of
 * those rows, it reads them once, and then finds them in the connection's cache. */
void fetch_start(fetcher *f, const double *ids, size_t count, const uint64_t *change_mark);
/* Fills in the leaves and the count of `rows`. False after the last batch, and on an error. */
bool fetch_next(fetcher *f, batch *rows);
void fetch_end(fetcher *f);

#endif
