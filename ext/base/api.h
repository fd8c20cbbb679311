/* SQLite's API. The loadable build reaches it only through the host's table of routines, because a
 * second copy of SQLite in one process breaks file locks. SQLITE_CORE builds call it directly. */
#ifndef BASE_API_H
#define BASE_API_H

#include <sqlite3ext.h>
#include <stdckdint.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

SQLITE_EXTENSION_INIT3

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#endif
