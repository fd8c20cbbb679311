/* The outputs of a core: its results, windows, HAVING and ORDER BY. Once a block has run, they are
 * made to read its answer, and SQLite does all that is left of them. */
#ifndef INDEX_OUTPUTS_H
#define INDEX_OUTPUTS_H

#include "index/plan.h"

/* A node of the outputs that is to become a cell of the answer. */
typedef struct {
  expr *node;
  int slot; /* among the keys, or among the aggregates */
  bool is_aggregate;
} substitution;

typedef struct {
  walker base;
  block *block;
  substitution *found;
  int found_count;
  int depth; /* in subqueries */
} output_finder;

void walk_outputs(walker *w, const select_core *core, const query *q);
/* These two return false, to keep the walk out of the node. */
bool substitute(output_finder *f, expr *e, int slot, bool is_aggregate);
bool find_in_subquery(walker *w, expr *e);
/* Whether an aggregate in a subquery is sure not to run over the block's rows. */
bool is_foreign_aggregate(const block *b, expr *call);
/* All that can fail is done before the tree is touched. */
bool apply_substitutions(output_finder *f, source *answer);

void protect_aliases(const block *b, select_core *core, const query *q);

#endif
