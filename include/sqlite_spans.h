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

#ifdef __cplusplus
}
#endif

#endif
