/* Every field of a span, trace or session, with the SQL that computes it if it is not
 * stored. Guarded SQL's virtual columns, the filter languages and their tables all read this.
 *
 * In that SQL, `self` is the row. The other aliases always stand for the same table: s, r and p for
 * spans, t for traces, c for span_costs, n for project_sessions and j for projects. */
#ifndef CATALOG_FIELDS_H
#define CATALOG_FIELDS_H

#include "base/arena.h"
#include "catalog/tables.h"

typedef enum { GRAIN_SPAN, GRAIN_TRACE, GRAIN_SESSION, GRAIN_COUNT } grain;

typedef enum {
  TYPE_TEXT,
  TYPE_NUMBER,
  TYPE_TIME,
  TYPE_CONDITION,
  TYPE_NULL,
  TYPE_ATTRIBUTE
} field_type;

/* The rows that a total adds up. */
typedef enum { OVER_NOTHING, OVER_SPANS, OVER_COSTS, OVER_TRACES, OVER_COUNT } total_source;

enum {
  FIELD_IN_FILTER = 1,
  FIELD_IN_TABLE = 2,
  FIELD_EVERYDAY = 4,   /* in a filter, a stored attribute of this name comes first */
  FIELD_FIRST_ROOT = 8, /* `sql` reads r, the root span */
  FIELD_LAST_ROOT = 16,
};

typedef struct {
  const char *name;
  field_type type;
  unsigned flags;
  const char *sql;          /* NULL for the stored column of this name */
  total_source over;        /* if set, `sql` is an aggregate over those rows */
  const char *fallback_sql; /* for a file or a policy that lacks something `sql` reads */
  const char *trace_sql;    /* what a function in `sql` runs, on the trace */
} field;

typedef struct {
  const char *name, *table, *function;
  const char *own_id;  /* the column that holds the id that people see */
  const field *fields; /* ends with a zeroed row; the table function's columns are in this order */
  const char *annotation_table, *annotation_owner;
  const char *totals[OVER_COUNT];             /* "FROM ... WHERE ..." for each total_source */
  const char *spans_join;                     /* the same rows as OVER_SPANS, as outer joins */
  const char *roots, *first_root, *last_root; /* each "FROM ... WHERE ...", of spans r */
} grain_info;

extern const grain_info GRAINS[GRAIN_COUNT];

/* The user of the trace `self`: its root span's, else the first that any of its spans names. */
extern const char TRACE_USER_SQL[];

const field *field_named(grain g, const char *name, unsigned flags);
/* NULL unless `function` is one of the three filter tables. */
const grain_info *grain_of_function(const char *function);
/* The field as one SQL expression. NULL if memory ran out. */
const char *field_sql(connection *c, arena *a, grain g, const field *f);
/* False for a column of the grain's filter table that the file lacks or the policy hides. */
bool field_is_readable(connection *c, arena *a, grain g, const char *name);
/* Whether all that `sql` reads exists and is visible; `table` is what `self` stands for. */
bool sql_is_readable(connection *c, const char *table, const char *sql);

typedef struct {
  const char *name, *sql, *note;
} virtual_column;

enum { VIRTUAL_NODE_ID, VIRTUAL_LATENCY, VIRTUAL_COUNT };
/* ?1 in their SQL is the table's node type. */
extern const virtual_column VIRTUAL_COLUMNS[VIRTUAL_COUNT];

bool has_virtual_column(const known_table *table, const virtual_column *column);
const virtual_column *virtual_column_named(const known_table *table, const char *name);

#endif
