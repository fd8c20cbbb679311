/* Asks the host's connection what it would let a statement read. An authorizer cannot be read back,
 * but it does answer when a statement is prepared. */
#include "guard/internal.h"

/* Prepares "SELECT column FROM schema.table" on the host; the column "" selects none. */
static sqlite3_stmt *probe(connection *host, const char *schema, const char *table,
                           const char *column, error *outcome) {
  buffer sql = {};
  buffer_string(&sql, *column ? "SELECT t." : "SELECT 1");
  if (*column) print_name(&sql, column);
  buffer_string(&sql, " FROM ");
  buffer_string(&sql, schema);
  buffer_char(&sql, '.');
  print_name(&sql, table);
  buffer_string(&sql, " t");
  sqlite3_stmt *statement;
  error_clear(outcome);
  connection_prepare_as(host, AUTHOR_PROBE, buffer_terminate(&sql), &statement, outcome);
  buffer_free(&sql);
  return statement;
}

static bool is_fatal(const error *outcome) {
  return outcome->rc != SQLITE_OK && outcome->rc != SQLITE_ERROR && outcome->rc != SQLITE_AUTH;
}

static bool check_not_shadowed(connection *host, const char *table, error *e) {
  if (!sqlite3_db_filename(host->db, "temp")) return true;
  error outcome;
  sqlite3_finalize(probe(host, "temp", table, "", &outcome));
  if (is_fatal(&outcome)) return error_copy(e, &outcome);
  if (outcome.rc == SQLITE_ERROR && strncmp(outcome.message, "no such table", 13) == 0) return true;
  error_refuse(e, "relation_not_allowed", NO_OFFSET,
               "a temp table or view named %s hides the one in the main database", table);
  return error_hint(e, "guarded SQL reads the main database alone: drop or rename the temp one");
}

static bool check_column(sandbox *box, const char *table, const char *column, error *e) {
  error outcome;
  sqlite3_stmt *statement = probe(box->host, "main", table, column, &outcome);
  const schema_table *stored = schema_peek(box->inside, table);
  /* A view's column has no origin of its own; the columns behind it are asked about in their turn.
   */
  bool is_masked =
      statement && *column && !(stored && stored->is_view) && statement_masks(statement, 0);
  sqlite3_finalize(statement);
  if (is_fatal(&outcome)) return error_copy(e, &outcome);
  if (statement && !is_masked) return true;
  error_refuse(e, *column ? "column_not_allowed" : "relation_not_allowed", NO_OFFSET,
               "the host does not allow reading %s%s%s%s%s", table, *column ? "." : "", column,
               is_masked ? "" : ": ", is_masked ? "" : outcome.message);
  return error_names(e, *column ? column : table);
}

/* Whether `key` is new to this call, which it no longer is afterwards. */
static bool is_first_time(sandbox *box, text key, error *e) {
  uint32_t before = box->host_allowed.count;
  if (intern(&box->host_allowed, key) == INTERN_NONE) return error_no_memory(e);
  return box->host_allowed.count > before;
}

bool host_allows(void *state, const char *table, const char *column, error *e) {
  sandbox *box = state;
  buffer key = {};
  buffer_add(&key, table, strlen(table) + 1);
  buffer_string(&key, column);
  error outcome;
  error_clear(&outcome);
  if (key.failed) error_no_memory(&outcome);
  if (is_first_time(box, text_of(table), &outcome)) check_not_shadowed(box->host, table, &outcome);
  if (!failed(&outcome) && is_first_time(box, buffer_view(&key), &outcome))
    check_column(box, table, column, &outcome);
  buffer_free(&key);
  if (!failed(&outcome)) return true;
  intern_clear(&box->host_allowed); /* it must hold only what was allowed */
  if (!failed(e)) *e = outcome;
  return false;
}

static bool host_mode_is(connection *host, const char *pragma, const char *mode) {
  sqlite3_stmt *statement;
  error ignored;
  error_clear(&ignored);
  bool matches = connection_prepare_trusted(host, pragma, &statement, &ignored) &&
                 connection_step_trusted(host, statement, &ignored) &&
                 text_is(text_of_column(statement, 0), mode);
  sqlite3_finalize(statement);
  return matches;
}

bool host_holds_lock(connection *host) {
  if (host_mode_is(host, "PRAGMA main.locking_mode", "exclusive")) return true;
  return sqlite3_txn_state(host->db, "main") != SQLITE_TXN_NONE &&
         !host_mode_is(host, "PRAGMA main.journal_mode", "wal");
}
