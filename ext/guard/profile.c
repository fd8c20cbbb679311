/* The profile: an authorizer, a deadline and a check of each statement, on the host's own
 * connection. */
#include "base/timestamp.h"
#include "guard/internal.h"

enum {
  LONGEST_VALUE = 64 << 20,
  MOST_TIMED = 32,
  REPLY_GRACE_MICROS = 100 * 1000,
  OPCODES_PER_CHECK = 200,
  OPCODES_TO_SCHEMA_CHECK = 2 /* Init, then Transaction on the main database */
};

typedef struct {
  sqlite3_stmt *statement;
  int64_t deadline;
  unsigned opcodes_before;
  bool is_refused, is_retry, has_grace;
} timed_statement;

typedef struct {
  arena memory;
  const char *policy_json, *table_name;
  const char *modules; /* that were registered when it was installed, between spaces */
  authorizer chained;
  void *chained_state;
  timed_statement running[MOST_TIMED]; /* oldest first */
  int running_count;
  watchdog watchdog;
  timed_statement may_retry; /* the last to end, if nothing was prepared or started since */
  bool was_asked;
} profile;

static profile *profile_of(connection *c) {
  return c->policy ? c->slots[SLOT_PROFILE].state : nullptr;
}

static void release(void *state) {
  profile *p = state;
  watchdog_end(&p->watchdog);
  arena_free(&p->memory);
}

bool profile_owns_table(connection *c, const char *database, const char *table) {
  const char *own = profile_of(c)->table_name;
  return own && same_name(own, table) &&
         (database ? same_name(database, "temp") : !schema_peek(c, table));
}

static void watch_newest(connection *c, profile *p) {
  watchdog_set(&p->watchdog, p->running_count ? c->db : nullptr,
               p->running_count ? p->running[p->running_count - 1].deadline : 0);
}

static void forget_timing(profile *p, int i) {
  memmove(&p->running[i], &p->running[i + 1],
          (size_t)(--p->running_count - i) * sizeof *p->running);
}

static void start_timing(connection *c, profile *p, timed_statement timed) {
  if (p->running_count == MOST_TIMED) forget_timing(p, 0);
  p->running[p->running_count++] = timed;
  watch_newest(c, p);
}

static bool still_exists(connection *c, const sqlite3_stmt *statement) {
  sqlite3_stmt *open = nullptr;
  while ((open = sqlite3_next_stmt(c->db, open)) && open != statement) continue;
  return open != nullptr;
}

/* A statement that finds the schema changed ends, and is prepared and started again within the same
 * step. SQLite then forgets an interrupt and skips the trace hook, so the authorizer must stand in.
 * An error of another kind on the connection shows that the step has returned to the host. */
static bool allows_retry(connection *c, profile *p) {
  timed_statement ended = p->may_retry;
  p->may_retry.statement = nullptr;
  int last = sqlite3_errcode(c->db) & 0xFF;
  if (last == SQLITE_INTERRUPT || last == SQLITE_ERROR || last == SQLITE_BUSY ||
      last == SQLITE_NOMEM || !still_exists(c, ended.statement))
    return true;
  if (ended.is_refused) return false;
  ended.is_retry = true;
  start_timing(c, p, ended);
  return true;
}

/* Beside a stored table, SQLite reports an alias of a subquery's column as a read of main, under
 * the subquery's name. That cannot be told from a module registered since, which vetting refuses.
 */
static bool names_subquery(connection *c, const char *database, const char *table) {
  return c->author == AUTHOR_CALLER && database && same_name(database, "main") &&
         !schema_peek(c, table) && sqlite3_strnicmp(table, "sqlite_", 7) &&
         sqlite3_strnicmp(table, "pragma_", 7) && !word_in(table, profile_of(c)->modules) &&
         !may_have_column(c->db, table, nullptr);
}

static int authorize(void *state, int action, const char *first, const char *second,
                     const char *database, const char *context) {
  connection *c = state;
  profile *p = profile_of(c);
  p->was_asked = true;
  if (p->may_retry.statement && !allows_retry(c, p)) return SQLITE_DENY;
  bool is_own = action == SQLITE_READ &&
                (profile_owns_table(c, database, first) || names_subquery(c, database, first));
  int verdict =
      is_own ? SQLITE_OK : access_decide(c, true, action, first, second, database, context);
  if (verdict == SQLITE_DENY || !p->chained || c->author == AUTHOR_TRUSTED) return verdict;
  int hosts = p->chained(p->chained_state, action, first, second, database, context);
  return hosts == SQLITE_OK ? verdict : hosts;
}

static unsigned opcodes_run(sqlite3_stmt *statement) {
  return (unsigned)sqlite3_stmt_status(statement, SQLITE_STMTSTATUS_VM_STEP, 0);
}

static void on_end(connection *c, profile *p, sqlite3_stmt *statement) {
  for (int i = 0; i < p->running_count; i++) {
    timed_statement timed = p->running[i];
    if (timed.statement != statement) continue;
    bool ended_early = opcodes_run(statement) - timed.opcodes_before <= OPCODES_TO_SCHEMA_CHECK;
    timed.opcodes_before = opcodes_run(statement);
    if (timed.is_refused || ended_early) p->may_retry = timed;
    forget_timing(p, i);
    return watch_newest(c, p);
  }
}

static void on_start(connection *c, profile *p, sqlite3_stmt *statement) {
  p->may_retry.statement = nullptr;
  /* A retry that could not be prepared never reports its end. */
  for (int i = p->running_count; i--;) {
    sqlite3_stmt *timed = p->running[i].statement;
    if (timed == statement ||
        (p->running[i].is_retry && !(still_exists(c, timed) && sqlite3_stmt_busy(timed))))
      forget_timing(p, i);
  }
  timed_statement timed = {statement, monotonic_micros() + c->policy->limits.timeout_ms * 1000,
                           opcodes_run(statement),
                           .is_refused = !vet_statement(c, sqlite3_sql(statement))};
  start_timing(c, p, timed);
  if (timed.is_refused) sqlite3_interrupt(c->db);
}

static int on_trace(unsigned event, void *state, void *statement, void *detail) {
  connection *c = state;
  if (event == SQLITE_TRACE_PROFILE) on_end(c, profile_of(c), statement);
  /* For a statement that runs inside another, SQLite passes a copy of the text. */
  else if (c->author == AUTHOR_CALLER && detail == sqlite3_sql(statement))
    on_start(c, profile_of(c), statement);
  return 0;
}

/* The handler is not told which statement is stepping, so the newest that is still open counts. */
static int on_progress(void *state) {
  const profile *p = profile_of(state);
  return p->running_count && monotonic_micros() >= p->running[p->running_count - 1].deadline;
}

void profile_allow_reply(connection *c) {
  profile *p = profile_of(c);
  timed_statement *newest = p && p->running_count ? &p->running[p->running_count - 1] : nullptr;
  if (!newest || newest->has_grace) return;
  newest->deadline += REPLY_GRACE_MICROS;
  newest->has_grace = true;
  watch_newest(c, p);
}

/* Setting an authorizer makes every statement prepare again, so one that is in place is left. */
static void set_hooks(connection *c) {
  profile *p = profile_of(c);
  sqlite3_stmt *probe;
  error ignored;
  error_clear(&ignored);
  p->was_asked = false;
  connection_prepare_trusted(c, "SELECT 1", &probe, &ignored);
  sqlite3_finalize(probe);
  if (!p->was_asked) sqlite3_set_authorizer(c->db, authorize, c);
  sqlite3_trace_v2(c->db, SQLITE_TRACE_STMT | SQLITE_TRACE_PROFILE, on_trace, c);
}

static bool has_hooks(void) {
#ifdef SQLITE_CORE
  return true;
#else
  return sqlite3_api->set_authorizer && sqlite3_api->trace_v2;
#endif
}

static const char *list_modules(connection *c, arena *a) {
  sqlite3_stmt *rows;
  buffer names = {};
  connection_prepare_trusted(c, "PRAGMA module_list", &rows, a->error);
  while (!failed(a->error) && connection_step_trusted(c, rows, a->error)) {
    text name = text_of_column(rows, 0);
    names.failed |= !name.at;
    if (name.at) buffer_text(&names, name);
    buffer_char(&names, ' ');
  }
  sqlite3_finalize(rows);
  const char *listed = arena_adopt(a, &names).at;
  return failed(a->error) ? nullptr : listed;
}

bool profile_install(connection *c, text policy_json, authorizer chained, void *chained_state,
                     error *e) {
  if (c->policy)
    return error_set(e, SQLITE_AUTH,
                     "this connection is guarded already, and that cannot be changed");
  if (!has_hooks())
    return error_set(e, SQLITE_ERROR, "this SQLite was built without an authorizer or tracing");
  profile *p = connection_state(c, SLOT_PROFILE, sizeof *p, release);
  if (!p) return error_no_memory(e);
  release(p);
  *p = (profile){.memory = {.error = e}, .chained = chained, .chained_state = chained_state};
  policy *rules = policy_parse(&p->memory, policy_json, nullptr);
  int64_t ignored;
  /* To the authorizer BEGIN IMMEDIATE is a plain BEGIN; query_only keeps it from taking the lock.
   */
  if (!rules ||
      !(p->policy_json = arena_copy(&p->memory, policy_json.at ? policy_json : TEXT("{}"))) ||
      !(p->modules = list_modules(c, &p->memory)) || !schema_refresh(c, e) ||
      !policy_bind(c, rules, e) || !watchdog_start(&p->watchdog, e) ||
      !connection_read_integer(c, "PRAGMA query_only = ON", &ignored, e))
    return false;
  c->policy = rules;
  set_hooks(c);
  progress_watch(c->db, OPCODES_PER_CHECK, on_progress, c);
  if (sqlite3_limit(c->db, SQLITE_LIMIT_LENGTH, -1) > LONGEST_VALUE)
    sqlite3_limit(c->db, SQLITE_LIMIT_LENGTH, LONGEST_VALUE);
  return true;
}

/* spans_guard_restore(): puts the guard's authorizer back after the host has replaced it */
void profile_restore_function(sqlite3_context *context, int, sqlite3_value **) {
  connection *c = sqlite3_user_data(context);
  if (profile_of(c)) set_hooks(c);
  sqlite3_result_int(context, profile_of(c) != nullptr);
}

const char *profile_policy_text(connection *c) {
  return profile_of(c) ? profile_of(c)->policy_json : nullptr;
}

bool profile_name_table(connection *c, const char *name, error *e) {
  profile *p = profile_of(c);
  p->memory.error = e;
  return (p->table_name = arena_copy(&p->memory, text_of(name)));
}
