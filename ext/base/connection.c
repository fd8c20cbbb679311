#include "base/connection.h"

#include "base/timestamp.h"

connection *connection_new(sqlite3 *db) {
  connection *c = sqlite3_malloc(sizeof *c);
  if (c) *c = (connection){.db = db, .references = 1};
  return c;
}

void connection_release(void *pointer) {
  connection *c = pointer;
  if (--c->references) return;
  for (int slot = SLOT_COUNT; slot--;) {
    if (c->slots[slot].state && c->slots[slot].release)
      c->slots[slot].release(c->slots[slot].state);
    sqlite3_free(c->slots[slot].state);
  }
  sqlite3_free(c);
}

void *connection_state(connection *c, connection_slot slot, size_t size, void (*release)(void *)) {
  if (!c->slots[slot].state && (c->slots[slot].state = sqlite3_malloc64(size))) {
    memset(c->slots[slot].state, 0, size);
    c->slots[slot].release = release;
  }
  return c->slots[slot].state;
}

bool connection_prepare_as(connection *c, statement_author author, const char *sql,
                           sqlite3_stmt **statement, error *e) {
  *statement = nullptr;
  if (!sql) return error_no_memory(e);
  statement_author outer = c->author;
  c->author = author;
  int rc = sqlite3_prepare_v2(c->db, sql, -1, statement, nullptr);
  c->author = outer;
  return error_check(e, c->db, rc);
}

/* A step prepares its statement again after the schema or the authorizer has changed. */
static bool step_as(connection *c, statement_author author, sqlite3_stmt *statement, error *e) {
  statement_author outer = c->author;
  c->author = author;
  int rc = sqlite3_step(statement);
  c->author = outer;
  return rc == SQLITE_ROW || (error_check(e, c->db, rc), false);
}

bool connection_prepare(connection *c, const char *sql, sqlite3_stmt **statement, error *e) {
  return connection_prepare_as(c, AUTHOR_INNER, sql, statement, e);
}

bool connection_step(connection *c, sqlite3_stmt *statement, error *e) {
  return step_as(c, AUTHOR_INNER, statement, e);
}

bool connection_prepare_trusted(connection *c, const char *sql, sqlite3_stmt **statement,
                                error *e) {
  return connection_prepare_as(c, AUTHOR_TRUSTED, sql, statement, e);
}

bool connection_step_trusted(connection *c, sqlite3_stmt *statement, error *e) {
  return step_as(c, AUTHOR_TRUSTED, statement, e);
}

/* SQLite 3.55 does not reload a stale schema while a statement is paused, so this one must check
 * it. A pragma would not. */
bool connection_begin_reading(connection *c, sqlite3_stmt **statement, error *e) {
  return connection_prepare_trusted(c, "SELECT (SELECT 1 FROM main.sqlite_master)", statement, e) &&
         connection_step_trusted(c, *statement, e);
}

bool connection_read_integer(connection *c, const char *sql, int64_t *result, error *e) {
  sqlite3_stmt *statement;
  if (connection_prepare_trusted(c, sql, &statement, e) && connection_step_trusted(c, statement, e))
    *result = sqlite3_column_int64(statement, 0);
  sqlite3_finalize(statement);
  return !failed(e);
}

const char *connection_vfs_name(connection *c) {
  sqlite3_vfs *vfs = nullptr;
  sqlite3_file_control(c->db, "main", SQLITE_FCNTL_VFS_POINTER, &vfs);
  return vfs ? vfs->zName : nullptr;
}

bool connection_is_contiguous(connection *c) {
  const char *vfs = connection_vfs_name(c);
  return vfs && strcmp(vfs, "memdb") == 0;
}

bool statement_masks(sqlite3_stmt *statement, int column) {
  if (sqlite3_column_decltype(statement, column)) return false;
#ifndef SQLITE_CORE
  /* A host built without column metadata cannot vouch for a column that has no declared type. */
  if (!sqlite3_api->column_origin_name) return true;
#endif
  return !sqlite3_column_origin_name(statement, column);
}

/* Over 1,000 opcodes that read no table, since hosts commonly ask for progress that often. */
static const char TICK_SQL[] = "WITH d(n) AS (VALUES (0), (1), (2), (3), (4), (5), (6)) "
                               "SELECT 1 FROM d a, d b, d c WHERE a.n + b.n + c.n < 0";

/* The statement is kept, because SQLite counts the opcodes between two calls of a handler by
 * statement, and a host may ask for far more than one run has. */
static bool run_tick(connection *c, error *e) {
  if (!c->tick && !connection_prepare_trusted(c, TICK_SQL, &c->tick, e)) return false;
  connection_step_trusted(c, c->tick, e);
  sqlite3_reset(c->tick);
  if (!connection_anchor(c)) {
    sqlite3_finalize(c->tick);
    c->tick = nullptr;
  }
  return !failed(e);
}

bool connection_tick(connection *c, error *e) {
  int64_t now = monotonic_micros();
  if (now < c->next_tick) return true;
  /* After a pause the job is likely a new one, and may well end before it needs a tick. */
  c->skipped_tick = !c->skipped_tick && now > c->next_tick + 5000;
  c->next_tick = now + 1000;
  if (c->skipped_tick) return true;
  error outcome;
  error_clear(&outcome);
  /* A host's authorizer may refuse even this statement, which is no reason to stop. */
  if (run_tick(c, &outcome) || !error_ends_statement(&outcome)) return true;
  c->next_tick = now;
  return error_copy(e, &outcome);
}

write_mark connection_write_mark(connection *c) {
  write_mark mark = {.changes = sqlite3_total_changes64(c->db),
                     .in_write = sqlite3_txn_state(c->db, "main") == SQLITE_TXN_WRITE};
  sqlite3_file_control(c->db, "main", SQLITE_FCNTL_DATA_VERSION, &mark.data_version);
  return mark;
}

sqlite3_stmt *connection_next_running(connection *c, sqlite3_stmt *after) {
  while ((after = sqlite3_next_stmt(c->db, after)) && !sqlite3_stmt_busy(after)) continue;
  return after;
}

sqlite3_stmt *connection_running_writer(connection *c) {
  sqlite3_stmt *each = nullptr;
  while ((each = connection_next_running(c, each)) && sqlite3_stmt_readonly(each)) continue;
  return each;
}

const char *connection_write_under_way(connection *c) {
  if (sqlite3_txn_state(c->db, "main") != SQLITE_TXN_WRITE) return nullptr;
  sqlite3_stmt *writer = connection_running_writer(c);
  return writer ? sqlite3_sql(writer) : nullptr;
}

bool write_marks_equal(write_mark a, write_mark b) {
  return a.changes == b.changes && a.data_version == b.data_version && a.in_write == b.in_write;
}

bool connection_may_write(connection *c, const char *function, error *e) {
  return !c->policy ||
         error_set(e, SQLITE_AUTH, "%s() writes, and this connection is guarded", function);
}

/* Data kept under a negative argument number belongs to the whole statement, whatever the
 * arguments are. SQLite's JSON functions cache in the same way. */
void *function_statement_state(sqlite3_context *context, int slot, size_t size,
                               void (*release)(void *)) {
  void *state = sqlite3_get_auxdata(context, slot);
  if (state || !(state = sqlite3_malloc64(size))) return state;
  sqlite3_set_auxdata(context, slot, memset(state, 0, size), release);
  return sqlite3_get_auxdata(context, slot);
}
