/* Guarded SQL, and the profile for a host's own connection. */
#ifndef GUARD_GUARD_H
#define GUARD_GUARD_H

#include "query/query.h"
#include "sql/print.h"

/* One guarded statement. Call guarded_end() after guarded_begin(), whatever happened between. */
typedef struct {
  connection *inside; /* the sandbox, from guarded_begin() on */
  error error; /* a refusal if it has a code; else the host's interrupt, or a lack of memory */
  arena memory;
  policy *policy;
  admission job;
  query *query;
  const select_core *result;
  const char *executed;
  sqlite3_stmt *statement;
  bool has_restarted; /* in the last step, so any rows before it are void */
} guarded;

/* Starts the clock, and a read transaction in the sandbox. */
bool guarded_begin(guarded *g, connection *host, text policy_json);
/* `most_rows` is a LIMIT for a statement that has none, or 0. */
bool guarded_prepare(guarded *g, text sql, text params, int64_t most_rows, bool will_run);
/* True for a row of `statement`. */
bool guarded_step(guarded *g);
/* Promises that there will be no restart, for a caller that cannot take rows back. */
void guarded_keep_rows(guarded *g);
/* Gives an error of SQLite's its code and its hint. Returns false. */
bool guarded_classify(guarded *g);
/* Does not count against the statement the time and the bytes of writing its rows out. */
void guarded_excuse(guarded *g, int64_t micros, size_t bytes);
void guarded_end(guarded *g);

/* What json_write_cell() had to change. */
enum { CELL_BLOB = 1, CELL_BAD_TEXT = 2, CELL_INFINITE = 4 };
unsigned json_write_cell(buffer *out, value cell);
void json_write_refusal(buffer *out, const error *e);

typedef int (*authorizer)(void *, int, const char *, const char *, const char *, const char *);

/* Guards the host's connection for good. `chained`, if set, can deny more. */
bool profile_install(connection *c, text policy_json, authorizer chained, void *chained_state,
                     error *e);

extern const registration GUARD_REGISTRATIONS[];

#endif
