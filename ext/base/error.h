/* The sticky first error of a job. Reporting one allocates nothing. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include "base/text.h"

constexpr int NO_OFFSET = -1;

/* Start it with error_clear() or {}. */
typedef struct {
  int rc;           /* an SQLite result code; SQLITE_OK until something fails */
  const char *code; /* the envelope's code for a refusal, else NULL */
  int offset;       /* bytes into the caller's text, or NO_OFFSET */
  bool sealed;      /* a later error was dropped, so its hint must be too */
  char message[480], hint[400], identifier[128];
} error;

static inline bool failed(const error *e) {
  return e->rc != SQLITE_OK;
}
/* Whether an attempt's failure must end the statement too, though there is another way to go on. */
static inline bool error_ends_statement(const error *e) {
  return e->rc == SQLITE_NOMEM || e->rc == SQLITE_INTERRUPT;
}
void error_clear(error *e);

/* Each returns false, keeps an earlier error, and formats with SQLite's printf. */
bool error_set(error *e, int rc, const char *format, ...);
bool error_refuse(error *e, const char *code, int offset, const char *format, ...);
bool error_hint(error *e, const char *format, ...);
bool error_names(error *e, const char *identifier);
bool error_no_memory(error *e);
bool error_copy(error *e, const error *from);
/* True for SQLITE_OK, SQLITE_ROW and SQLITE_DONE; else records the connection's message. */
bool error_check(error *e, sqlite3 *db, int rc);

/* Adds the line of `source` that a refusal points into, with a caret, to its message. */
void error_show_place(error *e, text source, const char *what);

/* Raise the error, hint included, from an SQL function or a virtual table method. */
void error_result(const error *e, sqlite3_context *context);
int error_to_table(const error *e, sqlite3_vtab *table);
/* For sqlite3_free(); NULL if memory ran out. */
char *error_text(const error *e);

#endif
