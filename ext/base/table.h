/* The plumbing that all of our table-valued functions share. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include "base/connection.h"

/* HIDDEN alone would give a column numeric affinity, and IN would turn an id of digits into a
 * number. */
#define ARGUMENT_TYPE " BLOB HIDDEN"

typedef struct {
  sqlite3_vtab base;
  connection *connection;
  /* Numbers the plans. A statement of ours that is kept serves only the plan that it was made for,
   * so it is authorized, and follows the schema, exactly when the caller's own statement does. */
  uint64_t plan_count;
  sqlite3_vtab_cursor *spare;
  void (*free_spare)(sqlite3_vtab_cursor *cursor);
} function_table;

/* The body of an xConnect: declares the columns and allocates `size` zeroed bytes that begin with
 * a function_table. `aux` is xConnect's second argument. A NULL declaration means no memory. */
int table_connect(sqlite3 *db, void *aux, const char *declaration, size_t size,
                  sqlite3_vtab **table);
int table_disconnect(sqlite3_vtab *table);
/* The body of an xOpen: the cursor that was kept, or else `size` zeroed bytes. */
int table_open(sqlite3_vtab *table, size_t size, sqlite3_vtab_cursor **cursor);
/* Ends an xClose by keeping the cursor, since preparing its statements can cost as much as running
 * them. It is freed in xDisconnect at the latest, which sqlite3_close() calls. */
int table_keep_cursor(sqlite3_vtab_cursor *cursor, void (*free_cursor)(sqlite3_vtab_cursor *));
/* The xClose of a cursor that owns nothing. */
int table_close(sqlite3_vtab_cursor *cursor);

static inline connection *cursor_connection(const sqlite3_vtab_cursor *cursor) {
  return ((function_table *)cursor->pVtab)->connection;
}

/* For xBestIndex: starts a plan's string with a new number, and hands the finished string over. */
void table_number_plan(sqlite3_vtab *table, buffer *spelled);
int table_set_plan(sqlite3_index_info *plan, buffer *spelled);
/* For xFilter: takes that number, which is never 0, off the string. */
uint64_t table_plan_number(const char **spelled);

/* For xBestIndex: passes the `count` hidden columns from `first` on to xFilter, in order, and sets
 * a bit of `*given` for each one present. Gives how many, or -1 when the plan is unusable. */
int table_claim_arguments(sqlite3_index_info *plan, int first, int count, int *given);

#endif
