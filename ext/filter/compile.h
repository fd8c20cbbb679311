/* The type checker, which turns terms into the tree of SQL. A term that SQL needs twice is compiled
 * twice, so the result is always a true tree. Whatever gives NULL or false has recorded an error.
 */
#ifndef FILTER_COMPILE_H
#define FILTER_COMPILE_H

#include "base/json_path.h"
#include "filter/syntax.h"

enum { MOST_ANNOTATION_NAMES = 63 };

/* An attribute that the filter reads, and each stored path that may hold it. */
typedef struct {
  int offset;
  json_path written, *candidates;
  int candidate_count;
} attribute_use;

typedef struct {
  const char *table, *owner, *key; /* table.owner is the row's `key` */
  const char *alias;
  text name;
  int offset;
} annotation_use;

typedef struct loop_scope loop_scope;

/* Set the first three fields, and any of the next two. */
typedef struct {
  connection *connection;
  arena *arena;
  grain grain;
  bool for_few_rows; /* so no subquery should be worked out for all rows at once */
  bool is_projection;

  attribute_use *attributes;
  annotation_use *annotations;
  int attribute_count, annotation_count;
  const loop_scope *loop;
  int loop_count, comparison_depth, effort;
} compiler;

/* Each reads the table of the grain by its own name. */
expr *compile_filter(compiler *c, text filter);
expr *compile_number(compiler *c, text expression);
expr *compile_projection(compiler *c, text projection);

/* The rest is shared by the checker's files. */

typedef struct {
  field_type type;
  const term *term;
  expr *sql;             /* NULL for an attribute, whose SQL depends on how it is read */
  attribute_use path;    /* of an attribute */
  const field *fallback; /* for an everyday name */
  bool is_token_count;   /* an attribute that types as a number */
  bool is_stored_text;   /* may be searched with `in` */
  bool is_member;        /* of an annotation */
  bool is_upper_case;    /* span_kind or status_code */
  bool is_parent;        /* parent_span; `sql` is whether there is one */
} operand;

typedef enum { READ_RAW, READ_NUMBER, READ_BOOLEAN } reading;

static inline bool is_strict(const compiler *c) {
  return c->grain != GRAIN_SPAN;
}
static inline field_type declared_type(const operand *o) {
  return o->is_token_count ? TYPE_NUMBER : o->type;
}
static inline bool is_string(const term *t) {
  return t->kind == TERM_CONSTANT && t->constant.type == VALUE_TEXT;
}
/* A null parameter. Where None would be refused, it is a missing value. */
static inline bool is_omitted(const term *t) {
  return t->kind == TERM_NONE && t->is_parameter;
}

/* compile.c */
operand *compile_operand(compiler *c, const term *t);
expr *compile_condition(compiler *c, const term *t);
operand *new_operand(compiler *c, const term *t, field_type type, expr *sql);
expr *compile_template(compiler *c, const char *sql, const char *row, expr *const *holes);
/* Joins conditions in a tree that stays shallow however many there are. */
expr *join_conditions(compiler *c, operation op, expr_list conditions);
const char *type_name(field_type type);
/* Always NULL. `message` is NULL if memory ran out. */
void *refuse_term(compiler *c, const term *t, const char *message, const char *hint);

/* compare.c */
expr *compile_chain(compiler *c, const term *chain);

/* names.c */
operand *compile_name(compiler *c, const term *t);
operand *field_operand(compiler *c, const term *t, grain g, const field *f, const char *row);
expr *read_operand(compiler *c, const operand *o, reading how);
expr *attribute_at(arena *a, const char *row, json_path path);
/* The path's keys up to its first subscript, with dots between them. */
text dotted_keys(arena *a, json_path path);
/* Whether its keys, written with dots, might mean something other than an attribute. */
bool is_reserved_path(json_path path);

/* annotations.c */
bool is_annotation(const term *t);
operand *compile_annotation(compiler *c, const term *t);
/* Wraps each part of a condition that mentions annotations in the search for ones that fit. */
expr *bind_annotations(compiler *c, expr *condition);
/* The mean of a number over every choice of the annotations that it mentions. */
expr *average_over_annotations(compiler *c, expr *number);

/* loops.c */
bool is_reduction(const char *name);
bool is_collection(grain g, const char *name);
operand *compile_reduction(compiler *c, const term *call);
operand *compile_element(compiler *c, const term *t);

#endif
