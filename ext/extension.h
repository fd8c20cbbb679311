/* How the C API and the program reach a connection's state. */
#ifndef EXTENSION_H
#define EXTENSION_H

#include "base/connection.h"

/* Registers everything on `db` unless it is there already. The state lives as long as `db`. */
int extension_attach(sqlite3 *db, connection **result);

#endif
