/* Keeping the column index: for the SQL functions, the importer and the program. */
#ifndef INDEX_MAINTAIN_H
#define INDEX_MAINTAIN_H

#include "base/connection.h"

typedef struct {
  const char *table;
  int64_t chunks, rows; /* written so far */
} index_progress;

typedef struct {
  bool verifies; /* reads every chunk that is there, and starts afresh if one is damaged */
  void (*report)(const index_progress *progress);
} index_options;

/* A quick test that rules the index out for most databases that have none. */
bool index_may_exist(connection *c);
/* Builds the index, or brings it up to date. `progress` may be NULL. */
bool index_refresh(connection *c, const index_options *options, index_progress *progress, error *e);
bool index_drop(connection *c, error *e);

/* The JSON of spans_index_status(). Only if it `verifies` does it look for damage. */
bool index_write_status(connection *c, bool verifies, buffer *out, error *e);
/* These two need a read transaction and a fresh schema. */
bool index_is_damaged(connection *c, error *e);
/* A sentence for the schema text, or NULL. */
const char *index_advice(connection *c, error *e);

#endif
