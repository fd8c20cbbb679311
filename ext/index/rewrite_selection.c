/* Runs a block that picks rows, and turns its core into one that reads just those. */
#include "index/outputs.h"

typedef struct {
  output_finder outputs;
  unsigned read; /* a bit for each relation */
  bool reads_only_ids;
} row_finder;

static bool find_selected(walker *w, expr *e) {
  row_finder *f = (row_finder *)w;
  if (e->query) return find_in_subquery(w, e);
  /* Whether JSON's mark on a value outlives a subquery is up to SQLite's plan. */
  if (f->outputs.block->dissolved.count && e->function && e->function->flags & FUNCTION_BUILDS_JSON)
    return decline(f->outputs.block->planner);
  if (e->kind != EXPR_COLUMN && !is_aggregate(e)) return true;
  unsigned read = relations_in(f->outputs.block, e) & ~FOREIGN_RELATION;
  if (is_aggregate(e)) return !read || decline(f->outputs.block->planner);
  const expr *column = see_through(e);
  f->read |= read;
  if (is_row_id(column) && column->source == f->outputs.block->root->source)
    return substitute(&f->outputs, e, 0, false);
  f->reads_only_ids &= !read && !(e->source && e->source->is_dissolved);
  return false;
}

/* Adds the relations under `r` that the outputs read, each after its owner. */
static bool add_owned(const block *b, const relation *r, unsigned read, source_list *joined) {
  arena *a = b->planner->tree;
  for (int i = 0; i < b->relation_count; i++) {
    const relation *owned = b->relations[i];
    if (owned->owner != r || !(owned->family & read)) continue;
    if (owned->is_optional || !is_row_id(owned->own_key)) return decline(b->planner);
    expr *key = expr_copy(a, owned->key);
    if (!key || !source_list_add(a, joined, table_by_row_id(a, owned, key)) ||
        !add_owned(b, owned, read, joined))
      return false;
  }
  return true;
}

static bool join_root(const block *b, source_list *joined) {
  arena *a = b->planner->tree;
  expr *id = values_column(a, joined->at[0], 0, AFFINITY_NUMERIC);
  return id && source_list_add(a, joined, table_by_row_id(a, b->root, id));
}

/* The picked groups take the place of all, and their keys break ties, as their order did. */
static bool stand_for_answer(const block *b, source *picked, query *q) {
  arena *a = b->planner->tree;
  const value_rows *answer = b->root->answer;
  picked->label = b->root->source->label;
  for (int i = 0; !answer->is_by_key && i < answer->key_count; i++) {
    expr *key = values_column(a, picked, i, AFFINITY_BLOB);
    order_term *term = key ? ARENA_PUSH(a, q->order.at, q->order.count) : NULL;
    if (!term) return false;
    term->key = key;
  }
  return true;
}

/* Reading most of a table by row id is slower than scanning it. And in a join the rows are copied,
 * where plain SQL might use the table's own b-trees. */
static int64_t most_worth_fetching(const block *b, const select_core *core, const query *q) {
  bool is_copied = b->planner->is_joined && can_be_flattened(core, q);
  int64_t share = relation_size(b->root) / (is_copied ? 32 : 2), few = is_copied ? 256 : CHUNK_ROWS;
  return share > few ? share : few;
}

bool rewrite_selection(block *b, select_core *core, query *q) {
  planner *p = b->planner;
  const value_rows *answer = b->root->answer;
  row_finder f = {.outputs = {.base.before = find_selected, .block = b}, .reads_only_ids = !answer};
  walk_outputs(&f.outputs.base, core, q);
  top_rows top = top_rows_of(p, core, q);
  if (answer && !answer->is_by_key && !top.order.count) top.limit = -1;
  if ((!is_top_n(top) && !b->conditions.count) || (answer && !q)) return decline(p);
  value_rows *ids = !failed(&p->error) && block_compile(b) ? ARENA_NEW(p->tree, value_rows) : NULL;
  if (!ids || !select_ids(b, top, ids)) return false;
  if (!answer && !f.reads_only_ids && ids->count > most_worth_fetching(b, core, q))
    return decline(p);
  source_list joined = {0};
  if (!source_list_add(p->tree, &joined, values_source(p, p->tree, ids)) ||
      !(f.reads_only_ids
            ? apply_substitutions(&f.outputs, joined.at[0])
            : (answer || join_root(b, &joined)) && add_owned(b, b->root, f.read, &joined)) ||
      (answer && !stand_for_answer(b, joined.at[0], q)))
    return false;
  protect_aliases(b, core, q);
  core->from = joined, core->where = NULL, core->is_answered = true;
  return true;
}
