#include "index/outputs.h"

void walk_outputs(walker *w, const select_core *core, const query *q) {
  for (int i = 0; i < core->column_count; i++) walk_expr(w, core->columns[i].value);
  for (int i = 0; i < core->window_count; i++) walk_window(w, core->windows[i]);
  for (int i = 0; q && i < q->order.count; i++) walk_expr(w, q->order.at[i].key);
  walk_expr(w, core->having);
}

typedef struct {
  walker base;
  const select_core *core;
  const block *block;
} alias_finder;

static bool mark_alias(walker *w, expr *e) {
  const alias_finder *f = (alias_finder *)w;
  for (int i = 0; e->kind == EXPR_ALIAS && i < f->core->column_count; i++)
    for (int k = 0; e->target == f->core->columns[i].value && k < f->block->relation_count; k++)
      e->is_shadowed |= schema_column_named(f->block->relations[k]->source->table, e->name) ||
                        word_in(e->name, "rowid oid _rowid_");
  return true;
}

/* The answer has a row id, and a table comes out from behind a subquery with all its columns.
 * SQLite prefers those to an alias of the same name, except as a whole term of ORDER BY. */
void protect_aliases(const block *b, select_core *core, const query *q) {
  alias_finder finder = {{.after = mark_alias}, core, b};
  walk_outputs(&finder.base, core, q);
  walk_expr(&finder.base, core->where);
  for (int i = 0; i < core->from.count; i++) walk_expr(&finder.base, core->from.at[i]->on);
  for (int i = 0; q && i < q->order.count; i++) q->order.at[i].key->is_shadowed = false;
}

bool substitute(output_finder *f, expr *e, int slot, bool is_aggregate) {
  substitution *added = ARENA_PUSH(&f->block->planner->work, f->found, f->found_count);
  if (added) *added = (substitution){e, slot, is_aggregate};
  return false;
}

bool find_in_subquery(walker *w, expr *e) {
  output_finder *f = (output_finder *)w;
  if (e->arguments.count) walk_expr(w, argument(e, 0));
  /* An aggregate in there that reads our rows may be ours. */
  f->depth++;
  walk_query(w, e->query);
  f->depth--;
  return false;
}

bool is_foreign_aggregate(const block *b, expr *call) {
  return !b->fixed.count && !(relations_in(b, call) & ~FOREIGN_RELATION);
}

bool apply_substitutions(output_finder *f, source *answer) {
  planner *p = f->block->planner;
  int key_count = values_of_source(answer)->key_count;
  expr **cells = ARENA_ARRAY(&p->work, expr *, f->found_count);
  for (int i = 0; cells && i < f->found_count; i++) {
    substitution s = f->found[i];
    cells[i] = values_column(p->tree, answer, s.slot + (s.is_aggregate ? key_count : 0),
                             affinity_of_expr(s.node));
  }
  for (int i = 0; !failed(&p->error) && i < f->found_count; i++)
    expr_become(f->found[i].node, cells[i]);
  return !failed(&p->error);
}
