/* sqlite-spans for C programs that link it: see docs/hosts.md. */
#ifndef SQLITE_SPANS_H
#define SQLITE_SPANS_H

#include <sqlite3.h>

#define SQLITE_SPANS_VERSION "0.1.0"
#define SQLITE_SPANS_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* Adds every SQL function and table to `db`. A second call changes nothing. When linked
 * statically, pass NULL for `api`; `error` may be NULL. Also fits sqlite3_auto_extension(). */
SQLITE_SPANS_API int sqlite3_spans_init(sqlite3 *db, char **error, const sqlite3_api_routines *api);

/* As the callback of sqlite3_set_authorizer(). */
typedef int (*sqlite3_spans_authorizer)(void *, int, const char *, const char *, const char *,
                                        const char *);

/* Guards `db` for the rest of its life, as creating a spans_guard table does. `policy` is JSON, or
 * NULL for the default. `chained`, if not NULL, is asked about all that the policy allows, and can
 * deny more. On a failure `*error` is a message for sqlite3_free(); `error` may be NULL. */
SQLITE_SPANS_API int sqlite3_spans_guard(sqlite3 *db, const char *policy,
                                         sqlite3_spans_authorizer chained, void *chained_state,
                                         char **error);

/* Runs safe_sql(sql, params, options); the last two may be NULL. `*envelope` is the JSON reply, or
 * the JSON refusal, for sqlite3_free(). Any result but SQLITE_OK means that there is none. */
SQLITE_SPANS_API int sqlite3_spans_query(sqlite3 *db, const char *sql, const char *params,
                                         const char *options, char **envelope);

#ifdef __cplusplus
}
#endif

#endif
