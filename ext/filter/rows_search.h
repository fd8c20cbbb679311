/* Runs the statement of a filter table, and gives its rows one by one. */
#ifndef FILTER_ROWS_SEARCH_H
#define FILTER_ROWS_SEARCH_H

#include "filter/rows_table.h"

enum { MOST_GATHERED = 256 };

typedef enum {
  SEARCH_STEPS,    /* the statement stands on each row in turn */
  SEARCH_ON_TRIAL, /* the same, until it reads so much that the column index should take over */
  SEARCH_GATHERS,  /* only row ids are wanted, and a step brings many */
  SEARCH_ANSWERED, /* the column index has found the row ids */
} search_kind;

/* Starts zeroed but for `connection` and the error of `compiled`, and must not move. */
typedef struct {
  connection *connection;
  arena compiled;
  rows_query query;
  printer printer;
  sqlite3_stmt *statement;
  search_kind kind;
  bool is_reusable; /* with other values for the query's parameters */

  int64_t ids[MOST_GATHERED]; /* at hand; or, in a trial, those given so far */
  int at, count;
  int64_t given;
  int64_t allowance; /* rows that the statement may meet before it pauses, or fails its trial */
  int repeated;      /* how many of `ids` a statement that took over must not give again */
  bool has_ended;
  index_ids answer;
} rows_search;

/* Prepares `query`, whose parameters have their values. */
bool search_prepare(rows_search *s, const rows_plan *plan);
/* Starts a reusable search again, with the values that its parameters have now. */
bool search_rewind(rows_search *s);
bool search_advance(rows_search *s);
/* Frees the statement and the query. */
void search_forget(rows_search *s);

static inline bool search_has_ids(const rows_search *s) {
  return s->kind >= SEARCH_GATHERS;
}
/* Moves to the next row. False at the end, and on an error. */
static inline bool search_next(rows_search *s) {
  return (search_has_ids(s) && ++s->at < s->count) || search_advance(s);
}
static inline int64_t search_row_id(const rows_search *s) {
  return search_has_ids(s) ? s->ids[s->at] : sqlite3_column_int64(s->statement, 0);
}

#endif
