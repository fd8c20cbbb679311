/* The SQL names of this layer. */
#include "guard/internal.h"

/* safe_sql_release(): closes the sandbox's connection until the next call needs it */
static void release_function(sqlite3_context *context, int, sqlite3_value **) {
  sandbox_disconnect(sqlite3_user_data(context));
}

/* A view or a trigger in someone's file must not get to choose a policy. */
const registration GUARD_REGISTRATIONS[] = {
    {"safe_sql", 1, 3, SQLITE_DIRECTONLY | GIVES_JSON, safe_sql_function, nullptr},
    {"safe_sql_schema", 0, 1, SQLITE_DIRECTONLY | GIVES_JSON, schema_function, nullptr},
    {"safe_sql_release", 0, 0, SQLITE_DIRECTONLY, release_function, nullptr},
    {"spans_guard_restore", 0, 0, SQLITE_DIRECTONLY, profile_restore_function, nullptr},
    {.name = "spans_guard", .module = &PROFILE_MODULE},
    {}};
