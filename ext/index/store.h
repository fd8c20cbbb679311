/* The index as it lies in the file: its tables, the directories of its chunks, and reading them. */
#ifndef INDEX_STORE_H
#define INDEX_STORE_H

#include "base/census.h"
#include "catalog/schema.h"
#include "index/vector.h"

enum { INDEX_FORMAT = 1, INDEXED_TABLE_COUNT = 8, CHANGES_PER_BATCH = 1024 };

#define STATE_TABLE INDEX_PREFIX "state"
#define CHUNK_TABLE INDEX_PREFIX "chunks"
#define BLOB_TABLE INDEX_PREFIX "blobs"
#define LOG_PREFIX INDEX_PREFIX "log_"

/* Names in a directory beside those of the table's columns.  */
#define LATENCY_COLUMN ":latency"
#define PARENT_COLUMN ":parent" /* how many rows back a span's parent lies, if within the chunk */
#define CENSUS_COLUMN ":census"
#define OTHER_PATHS "$*" /* after a JSON column's name: what any path that is not listed holds */

typedef struct {
  const char *name, *json_column;
} indexed_table;

extern const indexed_table INDEXED_TABLES[INDEXED_TABLE_COUNT];
/* Its place in that list, or -1. */
int indexed_table_number(const char *name);

typedef struct {
  text name;
  int64_t blob; /* 0 for a column that is there, but not stored */
  uint64_t hash;
} chunk_column;

/* A chunk answers for the ids from its own `first_id` up to the next chunk's. */
typedef struct {
  int64_t first_id;
  int rows;
  chunk_column *columns;
  int column_count;
} chunk;

text path_column_name(arena *a, const char *column, json_path path);
void directory_write(buffer *out, const chunk *c);
/* False if the bytes are damaged, or memory ran out. */
bool directory_read(arena *a, text stored, chunk *c);
const chunk_column *chunk_column_named(const chunk *c, text name);

typedef struct {
  bool exists;
  int64_t format, schema_version;
  int64_t stamp;             /* new with each change to the chunks */
  int64_t covered, complete; /* a bit for each table that has triggers; that has all its chunks */
  bool is_usable;            /* the format is ours, and the schema has not been touched */
} index_state;

/* The schema must be fresh. */
bool index_read_state(connection *c, index_state *state, error *e);

/* One table's chunks, and the rows that have changed since they were made. */
typedef struct {
  const chunk *chunks;
  int chunk_count;
  int64_t *changed; /* ascending */
  int changed_count;
  /* For each CHANGES_PER_BATCH of those, a hash that another committed change to any would alter.
   * NULL where that cannot be relied on. */
  uint64_t *change_marks;
  int64_t row_count; /* in the chunks */
} table_index;

/* How many changed rows the batch that starts at `first` has. */
static inline int store_batch_size(const table_index *t, int first) {
  return t->changed_count - first < CHANGES_PER_BATCH ? t->changed_count - first
                                                      : CHANGES_PER_BATCH;
}

typedef struct chunk_pool chunk_pool;

/* One reading of the index, inside one read transaction. Start it with {.connection, .arena}. */
typedef struct {
  connection *connection;
  arena *arena;
  chunk_pool *pool;
  index_state state;
  table_index *tables[INDEXED_TABLE_COUNT];
  sqlite3_blob *blob;
  buffer bytes;
} index_store;

/* False if there is no usable index, and on an error. Call store_close() either way. */
bool store_open(index_store *s);
/* NULL for a table that the index does not cover, and on an error. */
const table_index *store_table(index_store *s, const char *name);
/* Its chunks alone, from the file. */
bool store_read_directories(index_store *s, int number, arena *a, chunk **chunks, int *count);
/* Whether no row has changed in the range of chunk `i`. */
bool store_is_unchanged(const table_index *t, int i);
/* These record SQLITE_CORRUPT for damage. The bytes last until the next call. */
text store_bytes(index_store *s, const chunk_column *column);
/* From the connection's cache if it is there. Else it is added if `is_cached` and there is room, or
 * lives in `a`. */
const vector *store_vector(index_store *s, const chunk *c, const chunk_column *column,
                           bool is_cached, arena *a);
/* Has the cache keep a copy of a vector that was read from the table, if there is room. */
bool store_keep(index_store *s, uint64_t hash, const vector *v, int rows, arena *scratch);
/* Not added to the cache. NULL with no error if the chunk does not store it. */
const vector *store_column(index_store *s, const chunk *c, text name, arena *a);
const vector *store_ids(index_store *s, const chunk *c, bool is_cached, arena *a);
/* Clears the rows of `mask` that are in `changed`, given the chunk's ids. */
void store_mask_changed(const table_index *t, const vector *ids, int rows, uint8_t *mask);
/* Whether the host's own authorizer lets a statement see the stored values of the column. */
bool store_may_show(connection *c, const char *table, const char *column, error *e);
/* Returns false. */
bool store_report_damage(error *e);
void store_close(index_store *s);

/* pool.c: decoded vectors, kept by the hash of their bytes or by a change mark, so that none can
 * ever be stale. */

typedef struct {
  arena memory;
  int64_t stamp;
  chunk *chunks[INDEXED_TABLE_COUNT];
  int counts[INDEXED_TABLE_COUNT];
  bool is_read[INDEXED_TABLE_COUNT];
} kept_directories;

chunk_pool *chunk_pool_of(connection *c);
/* Marks the start and the end of a reading; nothing in use by one is dropped. */
void chunk_pool_enter(chunk_pool *pool);
void chunk_pool_leave(chunk_pool *pool);
/* NULL if another reading is under way and needs those of an older stamp. */
kept_directories *chunk_pool_directories(chunk_pool *pool, int64_t stamp);
const vector *chunk_pool_find(chunk_pool *pool, uint64_t hash, int rows);
/* Whether about this much more can be kept, after dropping what has been idle longest. */
bool chunk_pool_make_room(chunk_pool *pool, size_t size);
/* Takes over the arena that holds the vector. */
bool chunk_pool_add(chunk_pool *pool, uint64_t hash, int rows, const vector *v, arena *memory);

#endif
