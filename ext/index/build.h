/* Making, refreshing and removing the index. */
#ifndef INDEX_BUILD_H
#define INDEX_BUILD_H

#include "index/store.h"

/* A chunk that is not written yet: `blobs[i]` holds the bytes of its column i. */
typedef struct {
  chunk chunk;
  text *blobs;
  int64_t last_id; /* of the range that it answers for */
} built_chunk;

/* chunk_builder.c: makes a chunk of the table's rows from `first_id` to at most `last_id`. */
bool build_chunk(connection *c, arena *a, int table_number, int64_t first_id, int64_t last_id,
                 built_chunk *result);

/* layout.c. Each runs inside the caller's write transaction. */
bool layout_drop(connection *c, error *e);
/* The tables and the triggers, with every table's rows still to be read. */
bool layout_create(connection *c, error *e);

#endif
