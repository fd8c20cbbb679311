/* One call in the sandbox: its transaction, its authorizer, and its limits of time and memory. */
#include <sys/resource.h>

#include "base/timestamp.h"
#include "guard/internal.h"
#include "sql/lexer.h"

enum {
  USUAL_OPCODES = 100, /* between two looks at the clock */
  COSTLY_OPCODES = 8,  /* when each may work on megabytes */
  MOST_GROWTH = 320 << 20,
  MOST_SPILLED = 1 << 30,
  SPILL_CHECK_MICROS = 20000,
};

/* SQLite puts no limit on the temporary files of a sort, and could fill a disk before the deadline.
 * The sandbox writes nothing else, so what this thread has written since the first look is theirs.
 */
static bool has_spilled_too_much([[maybe_unused]] sandbox *box, [[maybe_unused]] int64_t now) {
#ifdef RUSAGE_THREAD
  struct rusage usage;
  if (now < box->next_spill_check || getrusage(RUSAGE_THREAD, &usage)) return false;
  box->next_spill_check = now + SPILL_CHECK_MICROS;
  sqlite3_int64 written = (sqlite3_int64)usage.ru_oublock * 512, database_size = 0;
  if (box->spill_ceiling) return written > box->spill_ceiling;
  sqlite3_file *file = nullptr;
  sqlite3_file_control(box->host->db, "main", SQLITE_FCNTL_FILE_POINTER, &file);
  if (file && file->pMethods) file->pMethods->xFileSize(file, &database_size);
  box->spill_ceiling = written + MOST_SPILLED + 4 * database_size;
#endif
  return false;
}

bool sandbox_must_stop(sandbox *box) {
  int64_t now = monotonic_micros();
  if (box->stopped || now < box->next_check) return box->stopped;
  box->next_check = now + 250;
  if (now >= box->deadline)
    box->stopped = STOP_DEADLINE;
  else if ((box->memory_ceiling && sqlite3_memory_used() > box->memory_ceiling) ||
           has_spilled_too_much(box, now))
    box->stopped = STOP_MEMORY;
  else if (!connection_tick(box->host, &box->host_error))
    box->stopped = STOP_HOST;
  return box->stopped;
}

static int on_progress(void *state) {
  sandbox *box = state;
  if (box->trial_opcodes && (box->trial_opcodes -= box->opcodes_per_check) <= 0) {
    box->trial_opcodes = 0;
    if (!box->stopped) box->stopped = STOP_TRIAL;
  }
  return sandbox_must_stop(box);
}

static int on_busy(void *state, int attempts) {
  sandbox *box = state;
  if (attempts == 0 && host_holds_lock(box->host)) {
    error_refuse(&box->denial, "backend_unavailable", NO_OFFSET,
                 "the database is locked, by this connection or by a writer that waits for it");
    return error_hint(
        &box->denial,
        "end the open transaction or statement, and do not use PRAGMA locking_mode = EXCLUSIVE");
  }
  sqlite3_sleep(1);
  return !sandbox_must_stop(box);
}

static void record_denial(sandbox *box, int action, const char *first, const char *second) {
  error *e = &box->denial;
  if (action == SQLITE_FUNCTION)
    error_refuse(e, "function_not_allowed", NO_OFFSET, "the function %s() is not allowed", second);
  else if (action != SQLITE_READ)
    error_refuse(e, "not_read_only", NO_OFFSET, "only reading is allowed here");
  else if (policy_allows_table(box->inside->policy, first))
    error_refuse(e, "column_not_allowed", NO_OFFSET,
                 "this needs the column %s of %s, which the policy hides", second, first);
  else
    error_refuse(e, "relation_not_allowed", NO_OFFSET,
                 "this needs the table %s, which cannot be read here", first);
}

static int authorize(void *state, int action, const char *first, const char *second,
                     const char *database, const char *context) {
  sandbox *box = state;
  connection *c = box->inside;
  int verdict = access_decide(c, false, action, first, second, database, context);
  if (verdict == SQLITE_DENY && c->policy) record_denial(box, action, first, second);
  const schema_table *stored =
      verdict == SQLITE_OK && action == SQLITE_READ ? schema_peek(c, first) : nullptr;
  if (!stored || stored->shadow_of || c->author == AUTHOR_TRUSTED) return verdict;
  return host_allows(box, first, second, &box->denial) ? SQLITE_OK : SQLITE_DENY;
}

static void release(void *state) {
  sandbox *box = state;
  watchdog_end(&box->watchdog);
  intern_free(&box->host_allowed);
}

/* While the schema stays the same, a pragma does the job for less. */
static bool hold_snapshot(connection *c, sqlite3_stmt **held, error *e) {
  if (!connection_prepare_trusted(c, "PRAGMA main.schema_version", held, e) ||
      !connection_step_trusted(c, *held, e))
    return false;
  if (schema_was_read_at(c, sqlite3_column_int64(*held, 0))) return true;
  sqlite3_finalize(*held);
  return connection_begin_reading(c, held, e);
}

static bool begin_reading(sandbox *box, error *e) {
  connection *c = box->inside;
  if (!watchdog_start(&box->watchdog, e)) return false;
  watchdog_set(&box->watchdog, c->db, box->deadline);
  progress_watch(c->db, box->opcodes_per_check = USUAL_OPCODES, on_progress, box);
  sqlite3_busy_handler(c->db, on_busy, box);
  sqlite3_limit(c->db, SQLITE_LIMIT_LENGTH, box->longest_value = ANY_LENGTH);
  /* This also expires any statement that was kept, so each is authorized anew for this call. */
  sqlite3_set_authorizer(c->db, authorize, box);
  c->index_used = false;
  return hold_snapshot(c, &box->transaction, e) && schema_refresh(c, e);
}

sandbox *sandbox_enter(connection *host, int64_t timeout_ms, error *e) {
  sandbox *box = connection_state(host, SLOT_SANDBOX, sizeof *box, release);
  if (!box) return error_no_memory(e), nullptr;
  if (box->in_use)
    return error_refuse(e, "queue_full", NO_OFFSET,
                        "this connection is already running guarded SQL"),
           nullptr;
  int64_t now = monotonic_micros();
  box->host = host;
  box->deadline = now + timeout_ms * 1000;
  box->next_check = now + 250;
  box->next_spill_check = now + SPILL_CHECK_MICROS;
  box->memory_ceiling = box->spill_ceiling = box->trial_opcodes = 0;
  box->counted_bytes = 0;
  box->stopped = STOP_NONE;
  error_clear(&box->host_error);
  error_clear(&box->denial);
  intern_clear(&box->host_allowed);
  host->on_close = sandbox_disconnect;
  if (!sandbox_connect(box, e)) return nullptr;
  box->in_use = true;
  begin_reading(box, e);
  return box;
}

/* SQLite does not show an authorizer the columns of such a join. Admission spells each out as ON.
 */
static bool joins_by_name(arena *a, const char *sql) {
  if (sqlite3_strlike("%using%", sql, 0) && sqlite3_strlike("%natural%", sql, 0)) return false;
  for (const token *at = sql_tokenize(a, text_of(sql)); at && at->kind != TOKEN_END; at++)
    if (token_in(at, "USING NATURAL")) return true;
  return false;
}

bool sandbox_prepare(sandbox *box, arena *a, const char *sql, sqlite3_stmt **statement) {
  *statement = nullptr;
  if (joins_by_name(a, sql))
    error_refuse(a->error, "unsupported_syntax", NO_OFFSET, "a join by name was not admitted");
  return !failed(a->error) &&
         connection_prepare_as(box->inside, AUTHOR_CALLER, sql, statement, a->error);
}

void sandbox_set_budget(sandbox *box, query_budget budget) {
  sqlite3_limit(box->inside->db, SQLITE_LIMIT_LENGTH, box->longest_value = budget.longest_value);
  if (!budget.builds_values) return;
  progress_watch(box->inside->db, box->opcodes_per_check = COSTLY_OPCODES, on_progress, box);
  /* A second line of defence, for what piles up in sorts. The count is the whole process's, so only
   * statements that can build values are held to it. */
  box->memory_ceiling = sqlite3_memory_used() + MOST_GROWTH;
}

void sandbox_leave(sandbox *box) {
  watchdog_set(&box->watchdog, nullptr, 0);
  sqlite3_finalize(box->transaction);
  box->transaction = nullptr;
  box->inside->policy = nullptr;
  box->inside->params = NO_TEXT;
  box->in_use = false;
  if (!connection_anchor(box->host)) sandbox_disconnect(box->host);
}
