/* Reads traces from the spans table, under the policy in force, and hands them to forest.h. */
#ifndef TREE_SOURCE_H
#define TREE_SOURCE_H

#include "base/value.h"
#include "tree/forest.h"

typedef enum {
  QUERY_SPAN_ROW, /* the first three find a place */
  QUERY_SPAN_ID,
  QUERY_TRACE_ID,
  QUERY_NAME_TRACE,
  QUERY_ONE_SPAN,
  QUERY_ONE_TRACE,
  QUERY_NAMED_TRACE,
  QUERY_EVERY_TRACE,
  QUERY_COUNT
} source_query;

/* Start it with {.connection, .needs}. Each statement is prepared when it is first used. */
typedef struct {
  connection *connection;
  unsigned needs;
  const char *sum_sql; /* for NEED_SUM: an expression over `spans` */
  unsigned columns;    /* a bit for each walked_column that is read */
  bool is_planned, has_token_columns, has_costs, reads_attributes;
  unsigned stepped; /* a bit for each statement that needs a reset */
  bool is_walking;  /* QUERY_EVERY_TRACE stands on the first span of a trace not yet read */
  sqlite3_stmt *statements[QUERY_COUNT];
  int64_t traces_walked;
  struct index_walk *indexed; /* in place of QUERY_EVERY_TRACE */
  forest_builder builder;
} trace_source;

/* The needs that the policy in force would not refuse. */
unsigned source_allowed_needs(connection *c);
/* As can_read(), but a lack of memory is recorded. */
bool source_can_read(connection *c, const char *table, const char *column, error *e);

enum { TRACE_ID_SIZE = 32 };

/* A span, or a whole trace, by row ids. */
typedef struct {
  int64_t trace, span;
  bool is_span;
} place;

/* NULL if the forest lacks the span. */
const span_node *place_in(const forest *f, place at);

/* These give false when there is no such place, and on an error. One that is found keeps the
 * database's read transaction open until source_rest(), so that its trace is read as it stood. */
bool source_find(trace_source *s, source_query by, value key, place *found, error *e);
/* A number is a span's row id; text is a span id, or else a trace id. But text of TRACE_ID_SIZE
 * that names a trace means a span only within that trace. */
bool source_find_root(trace_source *s, sqlite3_value *root, place *found, error *e);

/* The forest's text is put in `a`, and its nodes last until the next read. */
bool source_read(trace_source *s, int64_t trace, const int64_t *cut_at, arena *a, forest *f);
/* The same by its text id. The forest is empty if there is no such trace. */
bool source_read_named(trace_source *s, text trace_id, arena *a, forest *f);
/* One span, with its own amounts. False if it is gone, and on an error. */
bool source_read_span(trace_source *s, int64_t id, arena *a, span_node *node);
/* Has the walk go on from the column index: `after` that trace, if given. False if it cannot serve.
 */
bool source_use_index(trace_source *s, const int64_t *after, error *e);
/* Every trace in turn, by row id, into the same `f`. False after the last, and on an error. */
bool source_read_next(trace_source *s, arena *a, forest *f);
/* NO_TEXT if the trace has no row, and on an error. */
text source_trace_id(trace_source *s, int64_t trace, arena *a);

/* The step of the aggregate by which source_read() gets its rows. Only C can give it work. */
void source_take_span(sqlite3_context *context, int count, sqlite3_value **arguments);

/* Resets the statements, which ends a walk. */
void source_rest(trace_source *s);
void source_free(trace_source *s);

#endif
