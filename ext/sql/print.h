/* Tree to text. Every name and literal is quoted afresh, so no text of the caller's is passed on.
 */
#ifndef SQL_PRINT_H
#define SQL_PRINT_H

#include "sql/tree.h"

/* Start it with {.arena = a}. */
typedef struct printer {
  arena *arena;
  buffer out;
  expr_list parameters;
  /* Prints a part of a statement so that it runs alone: aliases and common tables are spelled out.
   */
  bool stands_alone;
} printer;

void print_query(printer *p, const query *q);
void print_expr(printer *p, const expr *e);
/* Gives what was printed, kept in the arena; NULL if memory ran out. */
const char *print_finish(printer *p);
/* Binds the parameters that were printed. */
bool print_bind(const printer *p, sqlite3_stmt *statement);

/* Binds `fresh` and puts it in place of `*statement`. If it is NULL or cannot be bound, that stays.
 */
bool print_adopt(const printer *p, sqlite3_stmt *fresh, sqlite3_stmt **statement);

/* A name, in double quotes unless it needs none. */
void print_name(buffer *out, const char *name);

/* INTEGER, REAL, NUMERIC, TEXT or BLOB: only the affinity of a type's name counts. */
const char *cast_type(const char *written);
static inline bool is_cast_to(const expr *e, const char *type) {
  return e->kind == EXPR_CAST && strcmp(cast_type(e->name), type) == 0;
}

#endif
