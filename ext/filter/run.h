/* Running compiled filters: what the functions and tables of this folder share. */
#ifndef FILTER_RUN_H
#define FILTER_RUN_H

#include "base/table.h"
#include "filter/compile.h"
#include "filter/filter.h"
#include "index/index.h"
#include "sql/print.h"

/* run.c */
/* As compile_filter(), with the place shown. A NULL filter is refused. */
expr *filter_condition(compiler *c, text filter);
/* SELECT, with no columns yet, FROM the grain's table WHERE `condition`. */
query *filter_query(arena *a, grain g, expr *condition);
/* The same, of the row id alone. */
query *filter_ids_query(compiler *c, expr *condition);
/* The condition that the row belongs to the named project. */
expr *filter_in_project(compiler *c, expr *name, bool row_by_row);
/* Prints, prepares and binds a query in place of `*statement`, which may be NULL, and which stays
 * if that fails. `p` can bind the parameters again. */
bool filter_prepare(connection *c, printer *p, query *q, sqlite3_stmt **statement);
/* As index_accelerate(), for a query that is not yet resolved. Prepare it plainly first, since that
 * is what checks it against the policy and the host's rules. False on an error. */
bool filter_use_index(connection *c, arena *a, query *q, index_eagerness eagerness,
                      bool (*adopt)(void *job), void *job);
/* The two together. */
bool filter_prepare_indexed(connection *c, printer *p, query *q, sqlite3_stmt **statement);

/* memo.c: rows remembered by row id, for one statement and until the next write. Starts zeroed. */
typedef struct {
  arena memory;
  intern_table ids;
  buffer rows;
  size_t bytes;
  write_mark mark;
} row_memo;

/* Whether the id is known. `*row` is then its values, or NULL if it has no row. */
bool memo_find(row_memo *memo, connection *c, int64_t id, const value **row);
/* Remembers the statement's current row; or, given NULL, that there is none. */
const value *memo_add(row_memo *memo, int64_t id, sqlite3_stmt *statement, error *e);
void memo_free(row_memo *memo);
/* A copy of the statement's current row. */
value *row_copy(arena *a, sqlite3_stmt *statement);

/* warnings.c: what a compiled filter mentions that nothing in the database has. */
typedef struct {
  const char **at;
  int count;
} warning_list;

bool filter_warn(const compiler *c, warning_list *warnings);
/* spell_path.c: as a filter of the span grain spells it. */
void filter_spell_path(buffer *out, json_path path);

/* listed_table.c: a table whose rows are all worked out when it is opened. */
typedef struct {
  sqlite3_vtab_cursor base;
  arena memory;
  value **rows;
  int row_count, position;
} listed_cursor;

typedef struct {
  const char *name, *declaration;
  int column_count;
  const char *argument; /* of the one hidden column that follows those, if there is one */
  bool (*fill)(listed_cursor *cursor, sqlite3_value *argument);
} listing;

value *listed_add_row(listed_cursor *cursor, int column_count);
/* Adds each row of a statement. `parameter` may be NULL. */
bool listed_add_query(listed_cursor *cursor, const char *sql, sqlite3_value *parameter);

/* SQL that keeps the annotations `a` to the names that the policy allows. */
const char *listed_name_test(listed_cursor *cursor);

extern const listing FIELDS_LISTING, DOCUMENTS_LISTING, SUMMARY_LISTING;
extern const sqlite3_module LISTED_MODULE, ROWS_MODULE;

/* rows_search.c */
#define SEARCH_FUNCTION INNER_PREFIX "search"
void search_function(sqlite3_context *context, int count, sqlite3_value **arguments);

/* snapshot.c */
bool snapshot_is_needed(connection *c);
/* `id` is an integer or text. */
bool snapshot_selects(sqlite3_context *context, grain g, text filter, sqlite3_value *id, error *e);

/* point.c */
void span_filter_function(sqlite3_context *context, int count, sqlite3_value **arguments);
void trace_filter_function(sqlite3_context *context, int count, sqlite3_value **arguments);
void session_filter_function(sqlite3_context *context, int count, sqlite3_value **arguments);
void span_value_function(sqlite3_context *context, int count, sqlite3_value **arguments);
void trace_user_function(sqlite3_context *context, int count, sqlite3_value **arguments);

/* explain.c */
void filter_sql_function(sqlite3_context *context, int count, sqlite3_value **arguments);
void filter_check_function(sqlite3_context *context, int count, sqlite3_value **arguments);

/* attribute_functions.c */
void array_function(sqlite3_context *context, int count, sqlite3_value **arguments);
void attribute_function(sqlite3_context *context, int count, sqlite3_value **arguments);
void exception_function(sqlite3_context *context, int count, sqlite3_value **arguments);
void number_function(sqlite3_context *context, int count, sqlite3_value **arguments);
void boolean_function(sqlite3_context *context, int count, sqlite3_value **arguments);
void contains_function(sqlite3_context *context, int count, sqlite3_value **arguments);

#endif
