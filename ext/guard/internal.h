/* What the files of guard/ share. */
#ifndef GUARD_INTERNAL_H
#define GUARD_INTERNAL_H

#include "guard/guard.h"
#include "guard/watchdog.h"

/* access.c: the rules that the sandbox and the profile both enforce. Gives SQLITE_OK, SQLITE_IGNORE
 * or SQLITE_DENY for an authorizer's arguments. `for_host` adds what a host needs to keep working.
 */
int access_decide(connection *c, bool for_host, int action, const char *first, const char *second,
                  const char *database, const char *context);
/* The schema table or a pragma's table, which a guarded host may read. */
bool access_is_schema_table(const char *name);
/* Where the file lies is the host's business and not a visitor's. NULL stands for any column. */
bool access_is_file_path(const char *table, const char *column);

enum { ANY_LENGTH = 1000 * 1000 * 1000 };

typedef enum { STOP_NONE, STOP_DEADLINE, STOP_MEMORY, STOP_HOST, STOP_TRIAL } stop_reason;

/* A host's private, read-only connection to its own database. */
typedef struct {
  connection *host, *inside;
  sqlite3_stmt *transaction; /* left open for the length of a call */
  bool is_copy, in_use;
  struct {
    write_mark mark;
    bool is_contiguous;
    const unsigned char *bytes;
    sqlite3_int64 size;
  } copied;

  int64_t deadline, next_check, next_spill_check;
  sqlite3_int64 spill_ceiling; /* 0 until the first check */
  watchdog watchdog;
  sqlite3_int64 memory_ceiling; /* 0 for none */
  int64_t trial_opcodes;        /* that are left; 0 if the statement is not on trial */
  int opcodes_per_check;
  size_t counted_bytes;
  int longest_value;
  stop_reason stopped;
  error host_error, denial;
  intern_table host_allowed;
} sandbox;

static inline sandbox *sandbox_of(const connection *inside) {
  return inside->host;
}

/* sandbox.c: one call. */
sandbox *sandbox_enter(connection *host, int64_t timeout_ms, error *e);
/* For the caller's statement. An error goes to the arena. */
bool sandbox_prepare(sandbox *box, arena *a, const char *sql, sqlite3_stmt **statement);
void sandbox_set_budget(sandbox *box, query_budget budget);
bool sandbox_must_stop(sandbox *box);
void sandbox_leave(sandbox *box);

/* sandbox_file.c: the connection itself. */
bool sandbox_connect(sandbox *box, error *e);
void sandbox_disconnect(connection *host);

/* host_rules.c: the callback for connection.host_allows. */
bool host_allows(void *box, const char *table, const char *column, error *e);
/* Whether the host holds a lock that the sandbox could wait for in vain. */
bool host_holds_lock(connection *host);

/* bad_row.c: each adds the row to the error's message, if it finds one. */
void name_malformed_row(guarded *g);
void name_oversized_row(guarded *g);

/* matching.c. Their user data is the sandbox. */
void instr_function(sqlite3_context *context, int count, sqlite3_value **arguments);
void like_function(sqlite3_context *context, int count, sqlite3_value **arguments);
void glob_function(sqlite3_context *context, int count, sqlite3_value **arguments);

/* meters.c: registers those and its own. */
int meters_register(sandbox *box);

/* vet.c: whether a statement of a guarded host names only what its policy allows. */
bool vet_statement(connection *c, const char *sql);

/* profile.c */
/* The policy as it was given; NULL if the connection is not guarded. */
const char *profile_policy_text(connection *c);
bool profile_name_table(connection *c, const char *name, error *e);
/* Whether that is a spans_guard table. `database` may be NULL. */
bool profile_owns_table(connection *c, const char *database, const char *table);
/* Lets a safe_sql() that runs to the policy's deadline report that itself. */
void profile_allow_reply(connection *c);
void profile_restore_function(sqlite3_context *context, int count, sqlite3_value **arguments);

/* profile_table.c */
extern const sqlite3_module PROFILE_MODULE;

/* options.c. Each refuses what has the wrong type; JSON null counts as absent. */
bool options_check(text *options, const char *keys, error *e);
text option_named(text options, const char *key);
bool option_flag(text options, const char *key, bool *result, error *e);
bool option_text(arena *a, text options, const char *key, const char **result);
/* The policy may be an object, or JSON text in a string, which `scratch` then holds. */
text option_policy(text options, buffer *scratch);

void safe_sql_function(sqlite3_context *context, int count, sqlite3_value **arguments);
void schema_function(sqlite3_context *context, int count, sqlite3_value **arguments);
/* Hands over `reply`, or the refusal, or raises what is not one. */
void guarded_reply(guarded *g, buffer *reply, bool is_json, sqlite3_context *context);

#endif
