/* Text to tree. Each call gives NULL with the error in the arena. */
#ifndef SQL_PARSE_H
#define SQL_PARSE_H

#include "sql/tree.h"

enum { LONGEST_SQL = 1 << 20 };

/* Exactly one SELECT or VALUES. */
query *sql_parse(arena *a, text sql);

/* An expression written by us. Its qualifier `self` becomes `row`, and ?1, ?2... become `holes`.
 * It may be NULL, as may a hole, after a failure. */
expr *sql_template(arena *a, const char *sql, const char *row, expr *const *holes);

#endif
