/* Name resolution, by SQLite's rules: what its three files share. */
#ifndef QUERY_RESOLVE_H
#define QUERY_RESOLVE_H

#include "query/query.h"

/* SQLite's own default limits. */
enum { MOST_COLUMNS = 2000, MOST_SOURCES = 200 };

/* The names that one level of a statement adds to those outside it. */
typedef struct scope {
  const struct scope *outer;
  query *with;        /* its common tables */
  source_list leaves; /* its sources, with groups opened */
  select_core *aliases;
} scope;

bool resolve_query(admission *job, query *q, const scope *outer);
bool resolve_common_table(admission *job, common_table *cte, const scope *owner);
/* Fills in `level->leaves`, and turns NATURAL and USING into ON. */
bool resolve_sources(admission *job, source_list from, scope *level);
bool resolve_expr(admission *job, expr *e, const scope *level);
bool resolve_window(admission *job, window *frame, const scope *level);

/* Whether `qualifier` names the source. */
bool source_answers_to(const source *from, const char *qualifier);
int source_column_named(const source *from, const char *name);
/* Whether the policy hides the column, or what it is made of. */
bool column_is_hidden(admission *job, const source *from, int column);
/* A reference to the column, if the policy and the host allow it. */
expr *use_column(admission *job, source *from, int column, int offset);
/* `wanted`, or a numbered variant of it if that is in `taken`, which it joins. */
const char *unique_name(arena *a, intern_table *taken, const char *wanted, char separator);
/* Counts work that grows faster than the text, and refuses a statement that needs too much. */
bool spend_effort(admission *job, int64_t steps);

#endif
