/* Rows as an aligned table, CSV or JSON. */
#ifndef CLI_FORMATS_H
#define CLI_FORMATS_H

#include "guard/guard.h"

typedef struct {
  guarded *g;
  buffer out, cell;
  int64_t row_count;
  bool is_terminal;
  /* An aligned table holds its first rows back, until it knows how wide the columns are. */
  size_t *widths;
  buffer held;
  bool is_measured;
} output;

typedef struct {
  void (*begin)(output *o);
  void (*cell)(output *o, int column, value cell);
  void (*end)(output *o);
} format;

extern const format TABLE_FORMAT, CSV_FORMAT, JSON_FORMAT;

static inline int column_count(const output *o) {
  return o->g->result->column_count;
}

#endif
