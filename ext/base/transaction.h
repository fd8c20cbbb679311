/* All-or-nothing writing from inside an SQL function, in or out of the host's transaction. */
#ifndef BASE_TRANSACTION_H
#define BASE_TRANSACTION_H

#include "base/connection.h"

/* Starts zeroed. While it is open a statement of its own is running, so DROP is refused. */
typedef struct {
  connection *connection;
  sqlite3_stmt *tripwire;
  int64_t last_rowid;
  bool is_open, is_outermost;
} transaction;

/* `function` names the caller in messages. Call transaction_end() even if this fails. */
bool transaction_begin(transaction *t, connection *c, const char *function, error *e);
/* DROP gets through between these two. Call the second before anything is created. */
bool transaction_allow_drops(transaction *t, error *e);
bool transaction_refuse_drops(transaction *t, error *e);
/* Keeps the writes, unless `e` holds an error or keeping them fails. After an interrupt or a lack
 * of memory the host's transaction may be rolled back too, as it is for any INSERT. */
bool transaction_end(transaction *t, error *e);

#endif
