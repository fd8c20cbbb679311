/* The entry point, which registers what each layer offers. */
#include "extension.h"

#include "base/time_bounds.h"
#include "filter/filter.h"
#include "guard/guard.h"
#include "import/import.h"
#include "index/index.h"
#include "sqlite_spans.h"
#include "tree/tree.h"

SQLITE_EXTENSION_INIT1

enum { OLDEST_SQLITE = 3040000 };

static void version_function(sqlite3_context *context, int, sqlite3_value **) {
  sqlite3_result_text(context, SQLITE_SPANS_VERSION, -1, SQLITE_STATIC);
}

/* SQLite before 3.44 has no per-connection storage, so C code asks for the state through SQL. Only
 * C can bind the pointer; to any SQL caller this is a function that returns NULL. */
#define STATE_POINTER "sqlite-spans " SQLITE_SPANS_VERSION

static void state_function(sqlite3_context *context, int, sqlite3_value **arguments) {
  connection **result = sqlite3_value_pointer(arguments[0], STATE_POINTER);
  if (result) *result = sqlite3_user_data(context);
}

static const registration OWN_REGISTRATIONS[] = {
    {"spans_version", 0, 0, SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS, version_function, nullptr},
    {"spans_state", 1, 1, SQLITE_DIRECTONLY, state_function, nullptr},
    {.name = "spans_anchor", .module = &CONNECTION_ANCHOR},
    {}};

static const registration *const LAYERS[] = {
    INDEX_REGISTRATIONS, QUERY_REGISTRATIONS,  FILTER_REGISTRATIONS, TREE_REGISTRATIONS,
    GUARD_REGISTRATIONS, IMPORT_REGISTRATIONS, OWN_REGISTRATIONS,
};

/* SQLite calls the destructor even when a registration fails. */
static int register_one(connection *c, const registration *entry) {
  if (entry->module) {
    c->references++;
    return sqlite3_create_module_v2(c->db, entry->name, entry->module, c, connection_release);
  }
  int rc = SQLITE_OK;
  bool only_steps = entry->flags & ONLY_STEPS;
  for (int count = entry->fewest_arguments; rc == SQLITE_OK && count <= entry->most_arguments;
       count++) {
    c->references++;
    rc = sqlite3_create_function_v2(
        c->db, entry->name, count, SQLITE_UTF8 | (entry->flags & ~ONLY_STEPS), c,
        only_steps ? nullptr : entry->scalar, only_steps ? entry->scalar : nullptr,
        only_steps ? sqlite3_result_null : nullptr, connection_release);
  }
  return rc;
}

static int register_all(sqlite3 *db, bool is_sandbox, connection **result) {
  connection *c = connection_new(db);
  if (!c) return SQLITE_NOMEM;
  c->register_all = register_all;
  int rc = sqlite3_create_collation(db, TIME_COLLATION, SQLITE_UTF8, nullptr, time_collation);
  if (rc == SQLITE_OK) rc = query_register_percentiles(c, is_sandbox);
  for (size_t layer = 0; layer < COUNT_OF(LAYERS); layer++)
    for (const registration *entry = LAYERS[layer]; rc == SQLITE_OK && entry->name; entry++)
      rc = register_one(c, entry);
  *result = rc == SQLITE_OK ? c : nullptr;
  connection_release(c);
  return rc;
}

int extension_attach(sqlite3 *db, connection **result) {
  sqlite3_stmt *statement;
  *result = nullptr;
  int rc = sqlite3_prepare_v2(db, "SELECT spans_state(?)", -1, &statement, nullptr);
  if (rc == SQLITE_OK) {
    sqlite3_bind_pointer(statement, 1, result, STATE_POINTER, nullptr);
    sqlite3_step(statement);
    rc = sqlite3_finalize(statement);
    return rc == SQLITE_OK && !*result ? SQLITE_MISUSE : rc;
  }
  return rc == SQLITE_NOMEM ? rc : register_all(db, false, result);
}

int sqlite3_spans_init(sqlite3 *db, char **message,
                       [[maybe_unused]] const sqlite3_api_routines *api) {
#ifndef SQLITE_CORE
  /* Threads load us side by side, and all but the first would store the same pointer again. */
  if (__atomic_load_n(&sqlite3_api, __ATOMIC_ACQUIRE) != api)
    __atomic_store_n(&sqlite3_api, api, __ATOMIC_RELEASE);
#endif
  if (sqlite3_libversion_number() < OLDEST_SQLITE) {
    if (message)
      *message =
          sqlite3_mprintf("sqlite-spans needs SQLite 3.40 or newer, not %s", sqlite3_libversion());
    return SQLITE_ERROR;
  }
  connection *c;
  int rc = extension_attach(db, &c);
  if (rc != SQLITE_OK && message) *message = sqlite3_mprintf("%s", sqlite3_errstr(rc));
  return rc;
}
