/* The live tables and views of a connection's main database, read once and kept until they change.
 */
#ifndef CATALOG_SCHEMA_H
#define CATALOG_SCHEMA_H

#include "catalog/tables.h"

/* How SQLite converts a value before comparing it with another. */
typedef enum {
  AFFINITY_NONE,
  AFFINITY_BLOB,
  AFFINITY_TEXT,
  AFFINITY_NUMERIC,
  AFFINITY_REAL
} affinity;

affinity affinity_of_type(const char *declared_type);

typedef struct {
  const char *name, *type;
  bool is_argument; /* a virtual table's hidden column */
  bool is_key, is_required;
} schema_column;

typedef struct {
  const char *name, *sql;
  const char *shadow_of; /* the virtual table that keeps its data here */
  bool is_view, is_virtual, has_rowid;
  const known_table *known;       /* only in a database with Phoenix's layout */
  const table_function *function; /* for one that is not in the file */
  schema_column *columns;
  int column_count;
  int rowid_column; /* the INTEGER PRIMARY KEY, or -1 */
} schema_table;

/* Drops what is kept if the schema has changed. Call it at the start of a job: what the other calls
 * give stays valid until the next one. */
bool schema_refresh(connection *c, error *e);
int64_t schema_version(connection *c);
/* It may be called before any refresh. */
bool schema_was_read_at(connection *c, int64_t version);
/* Whether a table of the column index comes after one of its triggers, as when it was made. A dump
 * puts all triggers last, so they miss the rows that are loaded. */
bool schema_keeps_index_order(connection *c);
/* Every table and view, without their columns. */
const schema_table *schema_tables(connection *c, int *count);
/* The same by name. It runs no SQL, so an authorizer may call it. */
const schema_table *schema_peek(connection *c, const char *name);
/* A table, view or allowed table function, with its columns. NULL if there is none, or on an error.
 */
const schema_table *schema_find(connection *c, const char *name, error *e);
/* Whether any of its text may compare otherwise than as bytes. */
bool table_has_collation(const schema_table *table);
const schema_column *schema_column_named(const schema_table *table, const char *name);

#endif
