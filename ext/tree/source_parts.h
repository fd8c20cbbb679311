/* What the files of a trace_source share. */
#ifndef TREE_SOURCE_PARTS_H
#define TREE_SOURCE_PARTS_H

#include <math.h>

#include "index/walk.h"
#include "tree/source.h"

enum { NEED_TOKENS = NEED_PROMPT | NEED_COMPLETION | NEED_SPENT };

static inline bool reads(const trace_source *s, walked_column column) {
  return s->columns >> column & 1;
}

/* With no branch, since whether a span has a count is a guess for the processor. */
static inline double or_zero(double number) {
  uint64_t bits;
  memcpy(&bits, &number, sizeof bits);
  bits &= -(uint64_t)(number == number);
  memcpy(&number, &bits, sizeof number);
  return number;
}

static inline void set_amounts(span_node *node, double prompt, double completion) {
  double *own = node->amounts;
  own[AMOUNT_ERRORS] = node_is_error(node);
  own[AMOUNT_PROMPT] = own[AMOUNT_SPENT_PROMPT] = prompt;
  own[AMOUNT_COMPLETION] = own[AMOUNT_SPENT_COMPLETION] = completion;
  own[AMOUNT_SPENT] = prompt + completion;
  own[AMOUNT_COST] = own[AMOUNT_SUM] = NAN;
}

/* source.c */
bool source_plan(trace_source *s, error *e);
/* The statement on its first row; NULL if it has none, and on an error. */
sqlite3_stmt *source_first_row(trace_source *s, source_query query, value key, error *e);
/* Makes a forest of the spans that have been added. */
bool source_finish(trace_source *s, const int64_t *cut_at, arena *a, forest *f);

/* source_cells.c */
#define READER_POINTER "sqlite-spans trace"

typedef struct {
  trace_source *source;
  arena *memory;
} trace_reader;

/* `node` is NULL if memory ran out. */
bool source_read_row(const trace_source *s, sqlite3_stmt *row, arena *a, span_node *node);
text source_first_text(sqlite3_stmt *row, arena *a);

/* source_index.c */
bool source_read_indexed(trace_source *s, arena *a, forest *f);

#endif
