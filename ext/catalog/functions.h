/* The one list of SQL functions that guarded SQL may call, and what each needs watching for. */
#ifndef CATALOG_FUNCTIONS_H
#define CATALOG_FUNCTIONS_H

#include "base/text.h"

enum {
  FUNCTION_AGGREGATE = 1 << 0,
  FUNCTION_SHORT = 1 << 2,     /* gives a number or a few bytes, whatever goes in */
  FUNCTION_GROWS = 1 << 3,     /* can give far more bytes than go in */
  FUNCTION_QUADRATIC = 1 << 4, /* takes time by the product of its arguments' sizes */
  FUNCTION_PICKS = 1 << 5,     /* gives one of its arguments, so a timestamp stays one */
  FUNCTION_READS_JSON = 1 << 6,
  FUNCTION_BUILDS_JSON = 1 << 7, /* treats an argument that came from a JSON function as JSON */
  FUNCTION_CLOCK = 1 << 8,       /* one of SQLite's date and time functions */
  FUNCTION_VOLATILE = 1 << 9,    /* does not depend on its arguments alone */
};

typedef struct {
  const char *name;
  unsigned flags;
  int since; /* the SQLite version that brought it, if after 3.40 */
} known_function;

/* Ends with a zeroed row. */
extern const known_function KNOWN_FUNCTIONS[];

/* NULL for a function that is not allowed. */
const known_function *known_function_named(const char *name);
/* What to write in SQLite for another dialect's function; NULL if we know of nothing. */
const char *function_spelling(const char *name);

#endif
