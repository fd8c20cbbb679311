/* The SQL names of this layer. */
#include "guard/internal.h"

/* safe_sql_release(): closes the sandbox's connection until the next call needs it */
static void release_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  (void)count, (void)arguments;
  sandbox_disconnect(sqlite3_user_data(context));
}

/* A view or a trigger in someone's file must not get to choose a policy. */
const registration GUARD_REGISTRATIONS[] = {
    {"safe_sql", 1, 3, SQLITE_DIRECTONLY | GIVES_JSON, safe_sql_function, NULL},
    {"safe_sql_schema", 0, 1, SQLITE_DIRECTONLY | GIVES_JSON, schema_function, NULL},
    {"safe_sql_release", 0, 0, SQLITE_DIRECTONLY, release_function, NULL},
    {"spans_guard_restore", 0, 0, SQLITE_DIRECTONLY, profile_restore_function, NULL},
    {.name = "spans_guard", .module = &PROFILE_MODULE},
    {0}};
