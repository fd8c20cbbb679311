/* Runs a block, and turns its core into one that reads the answer. SQLite does all that is left:
 * expressions over aggregates, HAVING, windows, DISTINCT, the order and the limit. */

#include "index/plan.h"

/* A node of the outputs that is to become a cell of the answer. */
typedef struct {
  expr *node;
  int slot;
  bool is_aggregate;
} substitution;

typedef struct {
  walker base;
  block *block;
  expr_list keys, calls;
  unsigned determined; /* the relations that have one row to a group */
  substitution *found;
  int found_count, depth;
  /* Relations whose text id the answer leaves to the table, by the key that holds their row id. */
  const relation *joined[VALUES_WIDTH];
  unsigned read;
  bool reads_only_ids, is_only_distinct;
} output_finder;

static void walk_outputs(walker *w, select_core *core, const query *q) {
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

/* A table comes out from behind a subquery with all its columns, and SQLite prefers one of those to
 * an alias of the same name, except as a whole term of ORDER BY. */
static void protect_aliases(const block *b, select_core *core, const query *q) {
  alias_finder finder = {{.after = mark_alias}, core, b};
  walk_outputs(&finder.base, core, q);
  for (int i = 0; q && i < q->order.count; i++) q->order.at[i].key->is_shadowed = false;
}

static int place_in(expr_list list, expr *e) {
  for (int i = 0; i < list.count; i++)
    if (expr_equal(see_through(list.at[i]), see_through(e))) return i;
  return -1;
}

/* Returns false, to keep the walk out of the node. */
static bool substitute(output_finder *f, expr *e, int slot, bool is_aggregate) {
  substitution *added = ARENA_PUSH(&f->block->planner->work, f->found, f->found_count);
  if (added) *added = (substitution){e, slot, is_aggregate};
  return false;
}

static bool find_in_subquery(walker *w, expr *e) {
  output_finder *f = (output_finder *)w;
  if (e->arguments.count) walk_expr(w, argument(e, 0));
  /* An aggregate in there that reads our rows may be ours. */
  f->depth++;
  walk_query(w, e->query);
  f->depth--;
  return false;
}

/* Returns false, as substitute() does. */
static bool leave_to_table(output_finder *f, const relation *r) {
  expr *id = row_id_of(f->block, r);
  int slot = 0;
  while (id && slot < f->keys.count && !expr_equal(see_through(f->keys.at[slot]), id) &&
         !(is_row_id(f->keys.at[slot]) && f->keys.at[slot]->source == r->source))
    slot++;
  if (slot >= VALUES_WIDTH ||
      (slot == f->keys.count && !expr_list_add(&f->block->planner->work, &f->keys, id)))
    return decline(f->block->planner);
  f->joined[slot] = r;
  return false;
}

static bool find_grouped(walker *w, expr *e) {
  output_finder *f = (output_finder *)w;
  planner *p = f->block->planner;
  if (failed(&p->error) || is_constant(e) || e->kind == EXPR_ALIAS) return false;
  if (e->function && e->function->flags & FUNCTION_BUILDS_JSON) return decline(p);
  int slot = place_in(f->keys, e);
  if (slot >= 0) return substitute(f, e, slot, false);
  if (is_aggregate(e) && f->depth)
    return !(relations_in(f->block, e) & ~FOREIGN_RELATION) || decline(p);
  if (is_aggregate(e)) {
    if ((slot = place_in(f->calls, e)) < 0 && expr_list_add(&p->work, &f->calls, e))
      slot = f->calls.count - 1;
    return substitute(f, e, slot, true);
  }
  if (e->query) return find_in_subquery(w, e);
  if (e->kind != EXPR_COLUMN ||
      !(e->source && (e->source->is_dissolved || relation_of(f->block, e))))
    return true;
  if (relations_in(f->block, e) & ~f->determined) return decline(p);
  const relation *named = relation_named_by(f->block, e);
  if (named) return leave_to_table(f, named);
  return expr_list_add(&p->work, &f->keys, e) && substitute(f, e, f->keys.count - 1, false);
}

static bool collect_keys(output_finder *f, select_core *core) {
  block *b = f->block;
  bool is_distinct = f->is_only_distinct;
  for (int i = 0; i < (is_distinct ? core->column_count : core->group.count); i++) {
    expr *key =
        see_through(is_distinct ? core->columns[i].value : term_of(core, core->group.at[i]));
    expr *id = row_id_in_place_of(b, key);
    if (!expr_list_add(&b->planner->work, &f->keys, id)) return false;
    if (id != key)
      f->determined |= relation_named_by(b, key)->family,
          leave_to_table(f, relation_named_by(b, key));
    for (int k = 0; k < b->relation_count; k++) {
      const relation *r = b->relations[k];
      bool is_own = is_row_id(key) && key->source == r->source;
      if (b->split_joins ? is_own && !r->may_be_absent
                         : is_own || (r->key && expr_equal(key, r->key)))
        f->determined |= r->family;
    }
  }
  return true;
}

static int slot_of(const output_finder *f, substitution s) {
  return s.slot + (s.is_aggregate ? f->keys.count : 0);
}

static bool compile_part(output_finder *f, block *b, grouping *part) {
  planner *p = b->planner;
  *part = (grouping){b,
                     {ARENA_ARRAY(&p->work, node *, f->keys.count), f->keys.count},
                     ARENA_ARRAY(&p->work, aggregate, f->calls.count),
                     f->calls.count};
  if (!part->keys.at || !part->aggregates || !block_compile(b)) return false;
  for (int i = 0; i < f->keys.count; i++)
    part->keys.at[i] = compile_node(b, b->root, f->keys.at[i]);
  for (int i = 0; i < f->calls.count && !failed(&p->error); i++)
    compile_aggregate(b, f->calls.at[i], &part->aggregates[i]);
  return !failed(&p->error);
}

/* Gives how many parts have rows, or 0 on failure. The others dissolve just what the first has. */
static int compile_parts(output_finder *f, select_core *core, grouping *parts) {
  planner *p = f->block->planner;
  int count = compile_part(f, f->block, parts);
  for (int part = 1; count && part < 1 << f->block->split_joins; part++) {
    block *b = ARENA_NEW(&p->work, block);
    if (!b || !block_open(p, core, part, b) ||
        (!b->is_empty && !compile_part(f, b, &parts[count++])))
      return 0;
  }
  return count;
}

static value_rows *run_grouped(output_finder *f, select_core *core) {
  planner *p = f->block->planner;
  grouping parts[MOST_PARTS];
  value_rows *groups = ARENA_NEW(p->tree, value_rows);
  int part_count = groups ? compile_parts(f, core, parts) : 0;
  return part_count && group_rows(parts, part_count, p->tree, groups) ? groups : NULL;
}

/* All that can fail is done before the tree is touched. */
static bool apply_substitutions(output_finder *f, source *answer) {
  planner *p = f->block->planner;
  expr **cells = ARENA_ARRAY(&p->work, expr *, f->found_count);
  for (int i = 0; cells && i < f->found_count; i++)
    cells[i] =
        values_column(p->tree, answer, slot_of(f, f->found[i]), affinity_of_expr(f->found[i].node));
  for (int i = 0; !failed(&p->error) && i < f->found_count; i++)
    expr_become(f->found[i].node, cells[i]);
  return !failed(&p->error);
}

bool rewrite_grouped(block *b, select_core *core, query *q) {
  planner *p = b->planner;
  output_finder f = {
      .base = {.before = find_grouped}, .block = b, .is_only_distinct = !core_aggregates(core, q)};
  if (!collect_keys(&f, core)) return false;
  walk_outputs(&f.base, core, q);
  value_rows *groups = failed(&p->error) ? NULL : run_grouped(&f, core);
  source_list from = {0};
  if (!groups || !source_list_add(p->tree, &from, values_source(p, p->tree, groups))) return false;
  for (int i = 0; i < f.keys.count; i++) {
    expr *id = f.joined[i] ? values_column(p->tree, from.at[0], i, AFFINITY_NUMERIC) : NULL;
    if (id) source_list_add(p->tree, &from, table_by_row_id(p->tree, f.joined[i], id));
  }
  /* Grouping again gives the groups the order that SQLite's own would have. */
  expr_list group = {0};
  for (int i = 0; i < core->group.count; i++) {
    expr *key = see_through(term_of(core, core->group.at[i]));
    if (f.joined[i] && relation_named_by(b, key))
      expr_list_add(p->tree, &group, expr_copy(p->tree, key));
    else if (!groups->is_by_key)
      expr_list_add(p->tree, &group, values_column(p->tree, from.at[0], i, AFFINITY_BLOB));
  }
  if (!apply_substitutions(&f, from.at[0])) return false;
  if (from.count > 1) protect_aliases(b, core, q);
  core->from = from, core->group = group, core->where = core->having, core->having = NULL;
  core->distinct &= !f.is_only_distinct, core->is_answered = true;
  if (!answer_of(from.at[0])) return true;
  p->answer_count++;
  return answer_thin(p, core, top_rows_of(p, core, q), groups);
}

static bool find_selected(walker *w, expr *e) {
  output_finder *f = (output_finder *)w;
  if (e->query) return find_in_subquery(w, e);
  /* Whether JSON's mark on a value outlives a subquery is up to SQLite's plan. */
  if (f->block->dissolved.count && e->function && e->function->flags & FUNCTION_BUILDS_JSON)
    return decline(f->block->planner);
  if (e->kind != EXPR_COLUMN && !is_aggregate(e)) return true;
  unsigned read = relations_in(f->block, e) & ~FOREIGN_RELATION;
  if (is_aggregate(e)) return !read || decline(f->block->planner);
  const expr *column = see_through(e);
  f->read |= read;
  if (is_row_id(column) && column->source == f->block->root->source)
    return substitute(f, e, 0, false);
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

bool rewrite_selection(block *b, select_core *core, query *q) {
  planner *p = b->planner;
  const value_rows *answer = b->root->answer;
  output_finder f = {.base = {.before = find_selected}, .block = b, .reads_only_ids = !answer};
  walk_outputs(&f.base, core, q);
  top_rows top = top_rows_of(p, core, q);
  if (answer && !answer->is_by_key && !top.order.count) top.limit = -1;
  if ((!is_top_n(top) && !b->conditions.count) || (answer && !q)) return decline(p);
  value_rows *ids = !failed(&p->error) && block_compile(b) ? ARENA_NEW(p->tree, value_rows) : NULL;
  if (!ids || !select_ids(b, top, ids)) return false;
  if (!answer && !f.reads_only_ids && ids->count > CHUNK_ROWS &&
      ids->count > relation_size(b->root) / 2)
    return decline(p);
  source_list joined = {0};
  if (!source_list_add(p->tree, &joined, values_source(p, p->tree, ids)) ||
      !(f.reads_only_ids
            ? apply_substitutions(&f, joined.at[0])
            : (answer || join_root(b, &joined)) && add_owned(b, b->root, f.read, &joined)) ||
      (answer && !stand_for_answer(b, joined.at[0], q)))
    return false;
  if (joined.count > 1) protect_aliases(b, core, q);
  core->from = joined, core->where = NULL, core->is_answered = true;
  return true;
}
