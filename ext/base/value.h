/* One SQL value held in C, and the ways that a JSON value reads as one. */
#ifndef BASE_VALUE_H
#define BASE_VALUE_H

#include "base/json.h"

/* A zeroed value is NULL. Bytes are borrowed. */
typedef enum { VALUE_NULL, VALUE_INTEGER, VALUE_REAL, VALUE_TEXT, VALUE_BLOB } value_type;

typedef struct {
  value_type type;
  union {
    text bytes; /* first, since only that member is sure to be zeroed */
    int64_t integer;
    double real;
  };
} value;

#define NULL_VALUE ((value){.type = VALUE_NULL})
static inline value integer_value(int64_t n) {
  return (value){VALUE_INTEGER, {.integer = n}};
}
static inline value real_value(double n) {
  return (value){VALUE_REAL, {.real = n}};
}
static inline value text_value(text t) {
  return (value){VALUE_TEXT, {.bytes = t}};
}
static inline bool value_is_number(value v) {
  return v.type == VALUE_INTEGER || v.type == VALUE_REAL;
}
static inline double value_as_real(value v) {
  return v.type == VALUE_INTEGER ? (double)v.integer : v.real;
}

/* False if memory ran out. */
bool value_of_argument(sqlite3_value *argument, value *result);
bool value_of_column(sqlite3_stmt *statement, int column, value *result);
/* Copies whose bytes are in the arena; NULL if memory ran out. */
static inline value value_keep(arena *a, value v) {
  return v.type < VALUE_TEXT || (v.bytes.at = arena_copy(a, v.bytes)) ? v : NULL_VALUE;
}
value value_keep_argument(arena *a, sqlite3_value *argument);
/* SQLite copies the bytes. */
void value_result(value v, sqlite3_context *context);
int value_bind(value v, sqlite3_stmt *statement, int parameter);
/* SQLite's order, with text compared as bytes. */
int value_compare(value a, value b);

/* As json_extract() gives it. Text that has escapes is built in `scratch`. */
value value_of_json(text json, buffer *scratch);
/* The same, with its text in the arena and ending in a NUL. */
value value_keep_json(arena *a, text json);
/* A real from a number, or from text that is a strict JSON number; else NULL. */
value value_to_number(value raw);
/* 1 or 0 from those integers, or from the words true and false in any case; else NULL. */
value value_to_boolean(value raw);

#endif
