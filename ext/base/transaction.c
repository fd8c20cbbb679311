/* Once the connection is interrupted or out of memory, SQLite starts no statement until the host's
 * own has ended: not even ROLLBACK. But when a running writer fails in those ways, it rolls back
 * by itself. So one is kept paused, as a tripwire; this pragma counts as a writer, and only reads.
 */
#include "base/transaction.h"

enum { UNDO_ATTEMPTS = 4 };

static sqlite3_stmt *prepare_tripwire(transaction *t, error *e) {
  sqlite3_stmt *statement = nullptr;
  int rc =
      sqlite3_prepare_v2(t->connection->db, "PRAGMA main.journal_mode", -1, &statement, nullptr);
  if (rc != SQLITE_AUTH) error_check(e, t->connection->db, rc);
  return statement;
}

bool transaction_begin(transaction *t, connection *c, const char *function, error *e) {
  *t = (transaction){.connection = c,
                     .last_rowid = sqlite3_last_insert_rowid(c->db),
                     .is_outermost = sqlite3_get_autocommit(c->db)};
  if (!connection_may_write(c, function, e)) return false;
  if (connection_running_writer(c)) {
    error_set(e, SQLITE_ERROR, "%s() cannot run inside a statement that writes", function);
    return error_hint(e, "Call it from a plain SELECT.");
  }
  t->tripwire = prepare_tripwire(t, e);
  if (failed(e)) return false;
  const char *sql = t->is_outermost ? "BEGIN IMMEDIATE" : "SAVEPOINT sqlite_spans";
  bool began = error_check(e, c->db, sqlite3_exec(c->db, sql, nullptr, nullptr, nullptr));
  t->is_open = t->is_outermost ? !sqlite3_get_autocommit(c->db) : began;
  sqlite3_stmt *schema_check = nullptr;
  if (began && connection_begin_reading(c, &schema_check, e)) transaction_refuse_drops(t, e);
  sqlite3_finalize(schema_check);
  return !failed(e);
}

/* A tripwire that has not started still trips when undo() steps it, unless a CREATE expired it. */
bool transaction_allow_drops(transaction *t, error *e) {
  sqlite3_stmt *unstarted = prepare_tripwire(t, e);
  if (failed(e)) return false;
  sqlite3_finalize(t->tripwire);
  t->tripwire = unstarted;
  return true;
}

bool transaction_refuse_drops(transaction *t, error *e) {
  return !t->tripwire || error_check(e, t->connection->db, sqlite3_step(t->tripwire));
}

static void keep(transaction *t, error *e) {
  sqlite3 *db = t->connection->db;
  sqlite3_stmt *commit = nullptr, *unstarted = prepare_tripwire(t, e);
  const char *sql = t->is_outermost ? "COMMIT" : "RELEASE sqlite_spans";
  if (!failed(e) && error_check(e, db, sqlite3_prepare_v2(db, sql, -1, &commit, nullptr))) {
    /* No commit passes a running writer, and the old one may be too stale to start again. */
    sqlite3_finalize(t->tripwire);
    t->tripwire = unstarted;
    unstarted = nullptr;
    int rc = sqlite3_step(commit);
    /* A progress handler can object after the work is done. */
    bool is_done = rc == SQLITE_INTERRUPT && t->is_outermost && sqlite3_get_autocommit(db);
    if (!is_done) error_check(e, db, rc);
  }
  sqlite3_finalize(commit);
  sqlite3_finalize(unstarted);
}

static void undo(transaction *t) {
  sqlite3 *db = t->connection->db;
  const char *sql = t->is_outermost ? "ROLLBACK" : "ROLLBACK TO sqlite_spans";
  for (int i = 0; i < UNDO_ATTEMPTS && !sqlite3_get_autocommit(db); i++) {
    if (sqlite3_exec(db, sql, nullptr, nullptr, nullptr) == SQLITE_OK) {
      sqlite3_reset(t->tripwire);
      if (!t->is_outermost) sqlite3_exec(db, "RELEASE sqlite_spans", nullptr, nullptr, nullptr);
      return;
    }
    if (t->tripwire) sqlite3_step(t->tripwire);
  }
}

bool transaction_end(transaction *t, error *e) {
  if (t->is_open && !failed(e)) keep(t, e);
  if (t->is_open && failed(e)) undo(t);
  sqlite3_finalize(t->tripwire);
  if (t->connection) sqlite3_set_last_insert_rowid(t->connection->db, t->last_rowid);
  *t = (transaction){};
  return !failed(e);
}
