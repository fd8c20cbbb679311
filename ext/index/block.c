/* Finds the shape of a SELECT, however it is spelled: tables, joined by keys, under conditions. */
#include "catalog/policy.h"
#include "index/plan.h"

bool recover(planner *p) {
  if (error_ends_statement(&p->error)) return false;
  error_clear(&p->error);
  return true;
}

source *table_by_row_id(arena *a, const relation *r, expr *key) {
  source *copy = ARENA_NEW(a, source);
  if (!copy) return nullptr;
  *copy = (source){.name = r->source->name, .table = r->source->table, .label = r->source->label};
  if (!key) return copy;
  copy->join = JOIN_CROSS;
  copy->on =
      expr_binary(a, OP_EQ, expr_of_source(a, r->source, r->source->table->rowid_column), key);
  return copy->on ? copy : nullptr;
}

static bool add_conditions(block *b, expr_list *list, expr *e) {
  if (!e) return true;
  e = see_through(e);
  if (!is_binary(e, OP_AND)) return expr_list_add(&b->planner->work, list, e);
  return add_conditions(b, list, argument(e, 0)) && add_conditions(b, list, argument(e, 1));
}

static bool add_relation(block *b, source *from) {
  const schema_table *table = from->table;
  const value_rows *answer = answer_of(from);
  if (b->relation_count == MOST_RELATIONS ||
      (!answer && (!table || table->rowid_column < 0 || table->is_virtual || table->is_view ||
                   table_has_collation(table) ||
                   policy_hides_column(b->planner->connection->policy, table->name, "id"))))
    return decline(b->planner);
  relation *r = ARENA_NEW(&b->planner->work, relation);
  if (!r) return false;
  r->source = from, r->answer = answer;
  r->family = r->bit = 1u << b->relation_count;
  b->relations[b->relation_count++] = r;
  return true;
}

static bool add_optional(block *b, right_side joined) {
  relation *r = add_relation(b, joined.table) ? b->relations[b->relation_count - 1] : nullptr;
  if (!r || !add_conditions(b, &r->on, joined.on)) return false;
  r->is_optional = true;
  take_joins(b, &r->on, r);
  return r->owner || decline(b->planner);
}

bool is_absent(const block *b, const expr *column) {
  for (int i = 0; column->kind == EXPR_COLUMN && i < b->absent_count; i++)
    if (column->source == b->absent[i].table) return true;
  return false;
}

bool is_fixed(const block *b, const expr *column) {
  for (int i = 0; column->kind == EXPR_COLUMN && i < b->fixed.count; i++)
    if (column->source == b->fixed.at[i]) return true;
  return false;
}

static bool has_many_rows(source_list list, int depth) {
  for (int i = 0; i < list.count && depth < 4; i++) {
    const source *from = list.at[i];
    const query *q = from->equivalent ? from->equivalent : query_of_source(from);
    if (from->table && !q ? indexed_table_number(from->table->name) >= 0 ||
                                (answer_of(from) && !answer_of(from)->is_materialized)
                          : has_many_rows(q ? q->cores[0]->from : from->group, depth + 1))
      return true;
  }
  return false;
}

/* The core that a subquery gives way to: its own, or one that reads its rows from memory. */
static select_core *core_in_place_of(block *b, source *from, bool is_outer) {
  planner *p = b->planner;
  select_core *core = dissolvable_core(p, from);
  /* No second attempt follows for a block within an expression. */
  if (!core && p->depth && query_of_source(from) && accelerate_source(p, from, true))
    core = dissolvable_core(p, from);
  if (core && (!core->is_answered || answer_of(core->from.at[0])) &&
      (!is_outer || (core->from.count == 1 && keeps_nulls(from, core))))
    return core;
  return (b->is_a_join || p->depth) && materialize(p, from) ? from->equivalent->cores[0] : nullptr;
}

static bool dissolve(block *b, source *from) {
  return from->is_dissolved = source_list_add(&b->planner->work, &b->dissolved, from);
}

static bool add_left_join(block *b, source *from) {
  planner *p = b->planner;
  right_side joined = {from, from->on};
  for (select_core *inner; (inner = core_in_place_of(b, joined.table, true));) {
    if (!dissolve(b, joined.table) ||
        (inner->where && !(joined.on = expr_and(&p->work, joined.on, inner->where))))
      return false;
    joined.table = inner->from.at[0];
  }
  const expr *referred =
      b->part != WHOLE_BLOCK && joined.on ? referred_row_id(p, joined.table, joined.on) : nullptr;
  if (!referred) return add_optional(b, joined);
  if (b->split_joins == MOST_SPLIT_JOINS) return decline(p);
  if (b->part >> b->split_joins++ & 1) return b->absent[b->absent_count++] = joined, true;
  b->is_empty |= is_absent(b, referred);
  if (!add_relation(b, joined.table)) return false;
  b->relations[b->relation_count - 1]->may_be_absent = true;
  return add_conditions(b, &b->conditions, joined.on);
}

static bool add_sources(block *b, source_list list);

static bool add_inner_join(block *b, source *from) {
  if (from->group.count) return add_sources(b, from->group);
  select_core *inner = core_in_place_of(b, from, false);
  if (!inner) return add_relation(b, from);
  if (b->is_a_join && materialized_rows(from) && materialized_rows(from)->count == 1)
    return source_list_add(&b->planner->work, &b->fixed, from);
  return dissolve(b, from) && add_sources(b, inner->from) &&
         add_conditions(b, &b->conditions, inner->where);
}

static bool add_sources(block *b, source_list list) {
  b->is_a_join |= list.count > 1 && has_many_rows(list, 0);
  for (int i = 0; i < list.count; i++) {
    source *from = list.at[i];
    if (from->join > JOIN_LEFT) return decline(b->planner);
    if (!(from->join == JOIN_LEFT ? add_left_join : add_inner_join)(b, from)) return false;
  }
  for (int i = 0; i < list.count; i++)
    if (list.at[i]->join != JOIN_LEFT && !add_conditions(b, &b->conditions, list.at[i]->on))
      return false;
  return true;
}

bool block_open_matches(planner *p, right_side joined, block *b) {
  *b = (block){.planner = p, .part = WHOLE_BLOCK};
  return add_relation(b, joined.table) && add_conditions(b, &b->conditions, joined.on) &&
         (b->root = b->relations[0]);
}

bool block_open(planner *p, select_core *core, int part, block *b) {
  *b = (block){.planner = p, .part = part};
  if (!core->from.count) return decline(p);
  if (!add_sources(b, core->from) || !add_conditions(b, &b->conditions, core->where)) return false;
  if (b->is_empty) return true;
  take_joins(b, &b->conditions, nullptr);
  for (int i = 0; i < b->relation_count; i++) {
    if (b->relations[i]->owner) continue;
    if (b->root) return decline(p);
    b->root = b->relations[i];
  }
  if (!b->root || failed(&p->error)) return decline(p);
  /* The few rows of a subquery lead SQLite through the b-trees sooner than a scan ends. */
  if (b->root->answer) return !b->root->answer->is_materialized || p->depth || decline(p);
  return (b->root->source->table->known &&
          (b->absent_count || indexed_table_number(b->root->source->table->name) >= 0)) ||
         decline(p);
}

relation *home_of(const block *b, unsigned read) {
  relation *home = b->root;
  for (int i = 0; read && i < b->relation_count; i++) {
    relation *r = b->relations[i];
    if (!r->is_optional && !(read & ~r->family) && !(home && r->family & ~home->family)) home = r;
  }
  return home;
}

bool add_test(planner *p, relation *r, node *test) {
  node **slot = test ? ARENA_PUSH(&p->work, r->conditions.at, r->conditions.count) : nullptr;
  if (slot) *slot = test, test->is_read_as_truth = true;
  return slot;
}

bool block_compile(block *b) {
  planner *p = b->planner;
  if (!p->store.pool) p->is_open = store_open(&p->store);
  if (!p->is_open) return decline(p);
  for (int i = 0; i < b->relation_count; i++)
    b->relations[i]->index = store_table(&p->store, b->relations[i]->source->table->name);
  if (!b->root->index && !b->root->answer && !b->absent_count) return decline(p);
  /* NOLINTNEXTLINE(*ArrayBound): add_left_join() keeps to the room */
  for (int i = 0; i < b->absent_count && !failed(&p->error); i++) require_no_match(b, b->absent[i]);
  for (int i = 0; i < b->conditions.count && !failed(&p->error); i++) {
    relation *home = home_of(b, relations_in(b, b->conditions.at[i]));
    add_test(p, home, compile_node(b, home, b->conditions.at[i]));
  }
  for (int i = 0; i < b->relation_count && !failed(&p->error); i++) {
    relation *r = b->relations[i];
    node *joins = r->owner ? new_node(p, NODE_PRESENT, compile_node(b, r->owner, r->key)) : nullptr;
    if (joins) joins->leaves |= READS_OWNED, r->key_node = joins->inputs[0];
    if (joins && (joins->table = r->passing = ARENA_NEW(&p->work, key_table)) && !r->is_optional)
      add_test(p, r->owner, joins);
    for (int k = 0; k < r->on.count; k++) add_test(p, r, compile_node(b, r, r->on.at[k]));
  }
  return !failed(&p->error);
}

void block_close(block *b, bool stays_dissolved) {
  for (int i = 0; i < b->dissolved.count; i++) b->dissolved.at[i]->is_dissolved = stays_dissolved;
}
