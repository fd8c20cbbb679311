/* What we know about Phoenix's tables, and about the table-valued functions that SQL may call. */
#ifndef CATALOG_TABLES_H
#define CATALOG_TABLES_H

#include "base/connection.h"

typedef struct {
  const char *name, *area;
  const char *node_type; /* of graphql_node_id; NULL if the table has none */
  const char *row;       /* what one row is */
  const char *outline;   /* the columns that most questions need, for the brief schema */
  const char *notes;     /* pitfalls, one a line */
} known_table;

/* The default allowlist. It ends with a zeroed row. */
extern const known_table KNOWN_TABLES[];

const known_table *known_table_named(const char *name);
/* Whether the main database is laid out as Phoenix's. Only then do the known tables mean anything.
 */
bool has_trace_layout(sqlite3 *db);
/* Whether an ordinary table of the main database has the column, or, given NULL, exists. */
bool has_column(sqlite3 *db, const char *table, const char *column);

/* The same, but true when the look-up itself fails, so that the statement which follows reports
 * the truth, and nothing optional is left out for a lack of memory. */
bool may_have_column(sqlite3 *db, const char *table, const char *column);

typedef enum {
  TIME_NONE,
  TIME_EXACT, /* always stored with six digits */
  TIME_LOOSE, /* may be stored without its fraction */
} time_class;

/* For a column of a known table or of one of our table functions. */
time_class known_column_time(const char *column);
/* Ids, kinds and the like, whose values are never more than a few dozen bytes. */
bool known_column_is_short(const char *column);

typedef struct {
  const char *name;
  const char *mirrors; /* a column hidden in this table is hidden here too */
  bool is_ours;
} table_function;

const table_function *table_function_named(const char *name);

/* The names of the column index's tables and triggers begin with this. */
#define INDEX_PREFIX "spans_index_"

/* About how many spans there are, for two look-ups where a count would read the table. */
#define SPAN_ID_RANGE_SQL                                                                          \
  "SELECT (SELECT max(id) FROM main.spans) - (SELECT min(id) FROM main.spans) + 1"

#endif
