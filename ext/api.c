/* The C API of include/sqlite_spans.h, beside the entry point. */
#include "extension.h"
#include "guard/guard.h"
#include "sqlite_spans.h"

int sqlite3_spans_guard(sqlite3 *db, const char *rules, sqlite3_spans_authorizer chained,
                        void *chained_state, char **message) {
  connection *c;
  error e;
  error_clear(&e);
  sqlite3_mutex_enter(sqlite3_db_mutex(db));
  if (error_check(&e, db, extension_attach(db, &c)))
    profile_install(c, text_of(rules), chained, chained_state, &e);
  sqlite3_mutex_leave(sqlite3_db_mutex(db));
  if (message) *message = failed(&e) ? error_text(&e) : nullptr;
  return e.rc;
}

/* Going through SQL keeps a statement open on `db`, without which sqlite3_interrupt() does nothing.
 */
int sqlite3_spans_query(sqlite3 *db, const char *sql, const char *params, const char *options,
                        char **envelope) {
  const char *given[] = {sql, params, options};
  sqlite3_stmt *call;
  *envelope = nullptr;
  int rc = sqlite3_prepare_v2(db, "SELECT safe_sql(?, ?, ?)", -1, &call, nullptr);
  for (int i = 0; i < 3 && rc == SQLITE_OK; i++)
    rc = sqlite3_bind_text(call, i + 1, given[i], -1, SQLITE_STATIC);
  if (rc == SQLITE_OK && (rc = sqlite3_step(call)) == SQLITE_ROW) {
    const unsigned char *reply = sqlite3_column_text(call, 0);
    *envelope = reply ? sqlite3_mprintf("%s", reply) : nullptr;
    rc = *envelope ? SQLITE_OK : SQLITE_NOMEM;
  }
  sqlite3_finalize(call);
  return rc;
}
