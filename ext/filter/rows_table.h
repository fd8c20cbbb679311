/* span_filter, trace_filter and session_filter as tables: the plan that their files share. */
#ifndef FILTER_ROWS_TABLE_H
#define FILTER_ROWS_TABLE_H

#include "filter/run.h"

enum { MOST_FIELDS = 32, MOST_PUSHED = 12 };
enum { GIVEN_FILTER = 1, GIVEN_PROJECT = 2 };

typedef struct {
  int column; /* which is also the field's place in its grain */
  operation op;
  bool is_list; /* a whole IN list of row ids */
} pushed_test;

/* xFilter's arguments are those in `given`, one for each test, then the limit and the offset. */
typedef struct {
  uint64_t columns_used;
  int given, test_count, order_count;
  pushed_test tests[MOST_PUSHED];
  struct {
    int column;
    bool descending;
  } order[MOST_PUSHED];
  bool has_limit, has_offset;
  /* Set by xFilter: a bit for each test of text that was given a number. How those compare depends
   * on an affinity that only SQLite knows, so it makes the test. */
  unsigned skipped_tests;
  bool is_narrow; /* a key picks a few rows */
} rows_plan;

/* The statement of a plan, whose parameters take new values for each search. */
typedef struct {
  query *query;
  int places[MOST_FIELDS]; /* of each column in its result, or -1 */
  expr *project, *tests[MOST_PUSHED][2], *limit;
  bool has_totals;
} rows_query;

static inline compiler compiler_for(admission *job, const grain_info *info) {
  return (compiler){
      .connection = job->connection, .arena = job->arena, .grain = (grain)(info - GRAINS)};
}

/* NULL unless the source is a filter table whose filter is known. */
const grain_info *grain_of_source(const source *from);
int rows_column_count(grain g);
const char *rows_column_type(const field *f);
/* Fills in `plan`, and the usage in `info`. */
int rows_choose_plan(grain g, sqlite3_index_info *info, rows_plan *plan);
bool rows_build_query(compiler *c, const rows_plan *plan, text filter, bool has_project,
                      rows_query *result);

#endif
