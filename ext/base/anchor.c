/* spans_anchor, an empty table whose only job is to be disconnected. That is the one call SQLite
 * makes early in sqlite3_close(); a function's destructor runs after the last checkpoint is due. */
#include "base/table.h"

static int connect(sqlite3 *db, void *aux, int, const char *const *, sqlite3_vtab **table,
                   char **) {
  int rc = table_connect(db, aux, "CREATE TABLE x(unused)", sizeof(function_table), table);
  if (rc == SQLITE_OK) ((connection *)aux)->is_anchored = true;
  return rc;
}

static int disconnect(sqlite3_vtab *table) {
  connection *c = ((function_table *)table)->connection;
  c->is_anchored = false;
  sqlite3_finalize(c->tick);
  c->tick = nullptr;
  if (c->on_close) c->on_close(c);
  return table_disconnect(table);
}

/* With no usable plan, no statement can ever open the table. */
static int best_index(sqlite3_vtab *, sqlite3_index_info *) {
  return SQLITE_CONSTRAINT;
}

const sqlite3_module CONNECTION_ANCHOR = {
    .xConnect = connect, .xBestIndex = best_index, .xDisconnect = disconnect};

bool connection_anchor(connection *c) {
  if (c->is_anchored) return true;
  sqlite3_stmt *statement;
  error expected;
  error_clear(&expected);
  connection_prepare_trusted(c, "SELECT 1 FROM main.spans_anchor", &statement, &expected);
  sqlite3_finalize(statement);
  return c->is_anchored;
}
