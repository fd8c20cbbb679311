/* Runs a block that picks rows, and turns its core into one that reads just those. */
#include "index/outputs.h"

enum { MOST_PAIRS = 1 << 21 };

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
  if (is_aggregate(e))
    return is_foreign_aggregate(f->outputs.block, e) || decline(f->outputs.block->planner);
  unsigned read = relations_in(f->outputs.block, e) & ~FOREIGN_RELATION;
  const expr *column = see_through(e);
  f->read |= read;
  if (is_row_id(column) && column->source == f->outputs.block->root->source)
    return substitute(&f->outputs, e, 0, false);
  f->reads_only_ids &= !read && !(e->source && e->source->is_dissolved);
  return false;
}

/* The FROM and WHERE that fetch the picked rows. */
typedef struct {
  const block *block;
  source_list from;
  expr *where;
  int64_t picked;
} fetching;

static bool add_source(fetching *f, const source *original, join_kind join, expr *on) {
  arena *a = f->block->planner->tree;
  source *copy = ARENA_NEW(a, source);
  if (copy)
    *copy = *original, copy->join = join, copy->on = on, copy->index_name = nullptr,
    copy->not_indexed = false;
  return copy && source_list_add(a, &f->from, copy);
}

static expr *all_of(arena *a, expr *all, expr_list conditions) {
  for (int i = 0; i < conditions.count; i++) all = expr_and(a, all, conditions.at[i]);
  return all;
}

/* Adds the relations under `r` that the outputs read, each after its owner. A key other than the
 * row id finds its one row only with all that the scan asked of it. */
static bool add_owned(fetching *f, const relation *r, unsigned read, bool needs_tests) {
  const block *b = f->block;
  arena *a = b->planner->tree;
  for (int i = 0; i < b->relation_count; i++) {
    const relation *owned = b->relations[i];
    if (owned->owner != r || !(needs_tests || owned->family & read)) continue;
    /* An answer has no b-tree. */
    if (owned->answer && owned->answer->count * f->picked > MOST_PAIRS) return decline(b->planner);
    bool is_tested = needs_tests || !is_row_id(owned->own_key);
    for (int k = 0; is_tested && k < b->conditions.count; k++)
      if (home_of(b, relations_in(b, b->conditions.at[k])) == owned)
        f->where = expr_and(a, f->where, b->conditions.at[k]);
    if (!add_source(f, owned->source, owned->is_optional ? JOIN_LEFT : JOIN_CROSS,
                    all_of(a, all_of(a, nullptr, owned->joining), owned->on)) ||
        !add_owned(f, owned, read, is_tested))
      return false;
  }
  return !failed(a->error);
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
    order_term *term = key ? ARENA_PUSH(a, q->order.at, q->order.count) : nullptr;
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
  value_rows *ids =
      !failed(&p->error) && block_compile(b) ? ARENA_NEW(p->tree, value_rows) : nullptr;
  if (!ids || !select_ids(b, top, ids)) return false;
  if (!answer && !f.reads_only_ids && ids->count > most_worth_fetching(b, core, q))
    return decline(p);
  fetching fetch = {b, .picked = ids->count};
  if (!source_list_add(p->tree, &fetch.from, values_source(p, p->tree, ids))) return false;
  source *picked = fetch.from.at[0];
  for (int i = 0; i < b->fixed.count; i++)
    if (!add_source(&fetch, b->fixed.at[i], JOIN_CROSS, nullptr)) return false;
  if (!(f.reads_only_ids
            ? apply_substitutions(&f.outputs, picked)
            : (answer || join_root(b, &fetch.from)) && add_owned(&fetch, b->root, f.read, false)) ||
      (answer && !stand_for_answer(b, picked, q)))
    return false;
  core->from = fetch.from, core->where = fetch.where, core->is_answered = true;
  protect_aliases(b, core, q);
  return true;
}
