/* Runs a block that aggregates, and turns its core into one that reads the groups. */
#include "index/outputs.h"

typedef struct {
  output_finder outputs;
  expr_list keys, calls;
  unsigned determined; /* the relations that have one row to a group */
  /* Relations whose text id the answer leaves to the table, by the key that holds their row id. */
  const relation *joined[VALUES_WIDTH];
  bool is_only_distinct;
} group_finder;

static int place_in(expr_list list, expr *e) {
  for (int i = 0; i < list.count; i++)
    if (expr_equal(see_through(list.at[i]), see_through(e))) return i;
  return -1;
}

/* Returns false, as substitute() does. */
static bool leave_to_table(group_finder *f, const relation *r) {
  expr *id = row_id_of(f->outputs.block, r);
  int slot = 0;
  while (id && slot < f->keys.count && !expr_equal(see_through(f->keys.at[slot]), id) &&
         !(is_row_id(f->keys.at[slot]) && f->keys.at[slot]->source == r->source))
    slot++;
  if (slot >= VALUES_WIDTH ||
      (slot == f->keys.count && !expr_list_add(&f->outputs.block->planner->work, &f->keys, id)))
    return decline(f->outputs.block->planner);
  f->joined[slot] = r;
  return false;
}

static bool substitute_aggregate(group_finder *f, expr *e, expr *call) {
  if (!call) return false;
  int slot = place_in(f->calls, call);
  if (slot < 0 && expr_list_add(&f->outputs.block->planner->work, &f->calls, call))
    slot = f->calls.count - 1;
  return substitute(&f->outputs, e, slot, true);
}

static bool find_grouped(walker *w, expr *e) {
  group_finder *f = (group_finder *)w;
  planner *p = f->outputs.block->planner;
  if (failed(&p->error) || is_constant(e) || e->kind == EXPR_ALIAS) return false;
  if (e->function && e->function->flags & FUNCTION_BUILDS_JSON) return decline(p);
  int slot = place_in(f->keys, e);
  if (slot >= 0) return substitute(&f->outputs, e, slot, false);
  if (is_aggregate(e) && f->outputs.depth)
    return is_foreign_aggregate(f->outputs.block, e) || decline(p);
  if (is_aggregate(e)) return substitute_aggregate(f, e, e);
  if (e->query) return find_in_subquery(w, e);
  /* Like any column, it is NULL if there are no rows. */
  if (is_fixed(f->outputs.block, e))
    return substitute_aggregate(f, e, expr_call(&p->work, "min", expr_copy(&p->work, e)));
  if (e->kind != EXPR_COLUMN ||
      !(e->source && (e->source->is_dissolved || relation_of(f->outputs.block, e))))
    return true;
  if (relations_in(f->outputs.block, e) & ~f->determined) return decline(p);
  const relation *named = relation_named_by(f->outputs.block, e);
  if (named) return leave_to_table(f, named);
  return expr_list_add(&p->work, &f->keys, e) &&
         substitute(&f->outputs, e, f->keys.count - 1, false);
}

static bool groups_by_whole_key(const group_finder *f, const relation *r) {
  bool is_whole = r->key && is_numbered(r->key);
  for (int i = 0; is_whole && i < r->key->arguments.count; i++)
    is_whole = place_in(f->keys, argument(r->key, i)) >= 0 ||
               (!r->is_optional && place_in(f->keys, argument(r->own_key, i)) >= 0);
  return is_whole;
}

static bool collect_keys(group_finder *f, select_core *core) {
  block *b = f->outputs.block;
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
      if (b->split_joins
              ? is_own && !r->may_be_absent
              : is_own || (r->key && expr_equal(key, r->key)) || groups_by_whole_key(f, r))
        f->determined |= r->family;
    }
  }
  return true;
}

static bool compile_part(group_finder *f, block *b, grouping *part) {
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
static int compile_parts(group_finder *f, select_core *core, grouping *parts) {
  planner *p = f->outputs.block->planner;
  int count = compile_part(f, f->outputs.block, parts);
  for (int part = 1; count && part < 1 << f->outputs.block->split_joins; part++) {
    block *b = ARENA_NEW(&p->work, block);
    if (!b || !block_open(p, core, part, b) ||
        (!b->is_empty && !compile_part(f, b, &parts[count++])))
      return 0;
  }
  return count;
}

static value_rows *run_grouped(group_finder *f, select_core *core) {
  planner *p = f->outputs.block->planner;
  grouping parts[MOST_PARTS];
  value_rows *groups = ARENA_NEW(p->tree, value_rows);
  int part_count = groups ? compile_parts(f, core, parts) : 0;
  return part_count && group_rows(parts, part_count, p->tree, groups) ? groups : nullptr;
}

bool rewrite_grouped(block *b, select_core *core, query *q) {
  planner *p = b->planner;
  group_finder f = {.outputs = {.base.before = find_grouped, .block = b},
                    .is_only_distinct = !core_aggregates(core, q)};
  if (!collect_keys(&f, core)) return false;
  walk_outputs(&f.outputs.base, core, q);
  value_rows *groups = failed(&p->error) ? nullptr : run_grouped(&f, core);
  source_list from = {};
  if (!groups || !source_list_add(p->tree, &from, values_source(p, p->tree, groups))) return false;
  for (int i = 0; i < f.keys.count; i++) {
    expr *id = f.joined[i] ? values_column(p->tree, from.at[0], i, AFFINITY_NUMERIC) : nullptr;
    if (id) source_list_add(p->tree, &from, table_by_row_id(p->tree, f.joined[i], id));
  }
  /* Grouping again gives the groups the order that SQLite's own would have. */
  expr_list group = {};
  for (int i = 0; i < core->group.count; i++) {
    expr *key = see_through(term_of(core, core->group.at[i]));
    if (f.joined[i] && relation_named_by(b, key))
      expr_list_add(p->tree, &group, expr_copy(p->tree, key));
    else if (!groups->is_by_key)
      expr_list_add(p->tree, &group, values_column(p->tree, from.at[0], i, AFFINITY_BLOB));
  }
  if (!apply_substitutions(&f.outputs, from.at[0])) return false;
  core->from = from, core->group = group, core->where = core->having, core->having = nullptr;
  protect_aliases(b, core, q);
  core->distinct &= !f.is_only_distinct, core->is_answered = true;
  if (!answer_of(from.at[0])) return true;
  p->answer_count++;
  return answer_thin(p, core, top_rows_of(p, core, q), groups);
}
