/* Finds the shape of a SELECT, however it is spelled: tables, joined along row ids, under
 * conditions. */
#include "catalog/policy.h"
#include "index/plan.h"

bool recover(planner *p) {
  if (error_ends_statement(&p->error)) return false;
  error_clear(&p->error);
  return true;
}

source *table_by_row_id(arena *a, const relation *r, expr *key) {
  source *copy = ARENA_NEW(a, source);
  if (!copy) return NULL;
  *copy = (source){.name = r->source->name, .table = r->source->table, .label = r->source->label};
  if (!key) return copy;
  copy->join = JOIN_CROSS;
  copy->on =
      expr_binary(a, OP_EQ, expr_of_source(a, r->source, r->source->table->rowid_column), key);
  return copy->on ? copy : NULL;
}

static bool add_conditions(block *b, expr_list *list, expr *e) {
  if (!e) return true;
  e = see_through(e);
  if (!is_binary(e, OP_AND)) return expr_list_add(&b->planner->work, list, e);
  return add_conditions(b, list, argument(e, 0)) && add_conditions(b, list, argument(e, 1));
}

/* In the order in which they are taken, so that spans own their traces, and annotations of either
 * hang off the result. */
typedef enum { FROM_SPANS_TO_ROW_ID, TO_ROW_ID, TO_ANY_KEY } join_round;

static bool is_table(const relation *r, const char *names) {
  return word_in(r->source->table->name, names);
}

/* Takes `key = own_key` as the join that makes the second's relation belong to the first's. */
static bool take_join(block *b, expr *key, expr *own_key, join_round round, relation *optional) {
  relation *owner = relation_of(b, key), *owned = relation_of(b, own_key);
  if (!owner || !owned || owned->owner || owned->family & owner->bit ||
      (optional ? owned != optional : owner->is_optional) ||
      (round == FROM_SPANS_TO_ROW_ID && !is_table(owner, "spans")))
    return false;
  bool may_not_repeat = round == TO_ANY_KEY && !is_table(owned, "spans traces") &&
                        is_integer_column(key) && is_integer_column(own_key);
  if (!is_row_id(own_key) && !may_not_repeat) return false;
  owned->owner = owner, owned->key = key, owned->own_key = own_key;
  for (; owner; owner = owner->owner) owner->family |= owned->family;
  return true;
}

static void take_joins(block *b, expr_list *conditions, join_round round, relation *optional) {
  int kept = 0;
  for (int i = 0; i < conditions->count; i++) {
    expr *condition = conditions->at[i];
    expr *left = is_binary(condition, OP_EQ) ? see_through(argument(condition, 0)) : NULL,
         *right = left ? see_through(argument(condition, 1)) : NULL;
    if (!left ||
        !(take_join(b, left, right, round, optional) || take_join(b, right, left, round, optional)))
      conditions->at[kept++] = condition;
  }
  conditions->count = kept;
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

static bool add_optional(block *b, source *from) {
  relation *r = add_relation(b, from) ? b->relations[b->relation_count - 1] : NULL;
  if (!r || !add_conditions(b, &r->on, from->on)) return false;
  r->is_optional = true;
  take_joins(b, &r->on, TO_ANY_KEY, r);
  return r->owner || decline(b->planner);
}

bool is_absent(const block *b, const expr *column) {
  for (int i = 0; column->kind == EXPR_COLUMN && i < b->absent.count; i++)
    if (column->source == b->absent.at[i]) return true;
  return false;
}

/* The other side's row id, if the join finds rows of `from` that refer to it, and so may find many.
 */
static const expr *referred_row_id(const source *from, expr *condition) {
  condition = see_through(condition);
  for (int side = 0; side < 2 && is_binary(condition, OP_AND); side++) {
    const expr *found = referred_row_id(from, argument(condition, side));
    if (found) return found;
  }
  for (int side = 0; side < 2 && is_binary(condition, OP_EQ); side++) {
    const expr *own = see_through(argument(condition, side)),
               *other = see_through(argument(condition, !side));
    if (own->kind == EXPR_COLUMN && own->source == from && !is_row_id(own) && is_row_id(other) &&
        other->source != from)
      return other;
  }
  return NULL;
}

static bool add_left_join(block *b, source *from) {
  const expr *referred =
      b->part != WHOLE_BLOCK && from->on ? referred_row_id(from, from->on) : NULL;
  if (!referred) return add_optional(b, from);
  if (b->split_joins == MOST_SPLIT_JOINS) return decline(b->planner);
  if (b->part >> b->split_joins++ & 1) return source_list_add(&b->planner->work, &b->absent, from);
  b->is_empty |= is_absent(b, referred);
  if (!add_relation(b, from)) return false;
  b->relations[b->relation_count - 1]->may_be_absent = true;
  return add_conditions(b, &b->conditions, from->on);
}

static bool add_sources(block *b, source_list list) {
  for (int i = 0; i < list.count; i++) {
    source *from = list.at[i];
    if (from->join > JOIN_LEFT) return decline(b->planner);
    select_core *inner = from->join == JOIN_LEFT ? NULL : dissolvable_core(b->planner, from);
    if (inner && !(from->is_dissolved = source_list_add(&b->planner->work, &b->dissolved, from)))
      return false;
    bool ok = inner ? add_sources(b, inner->from) && add_conditions(b, &b->conditions, inner->where)
              : from->join == JOIN_LEFT ? add_left_join(b, from)
              : from->group.count       ? add_sources(b, from->group)
                                        : add_relation(b, from);
    if (!ok) return false;
  }
  for (int i = 0; i < list.count; i++)
    if (list.at[i]->join != JOIN_LEFT && !add_conditions(b, &b->conditions, list.at[i]->on))
      return false;
  return true;
}

bool block_open_matches(planner *p, source *from, block *b) {
  *b = (block){.planner = p, .part = WHOLE_BLOCK};
  return add_relation(b, from) && add_conditions(b, &b->conditions, from->on) &&
         (b->root = b->relations[0]);
}

bool block_open(planner *p, select_core *core, int part, block *b) {
  *b = (block){.planner = p, .part = part};
  if (!core->from.count) return decline(p);
  if (!add_sources(b, core->from) || !add_conditions(b, &b->conditions, core->where)) return false;
  if (b->is_empty) return true;
  for (join_round round = 0; round <= TO_ANY_KEY; round++)
    take_joins(b, &b->conditions, round, NULL);
  for (int i = 0; i < b->relation_count; i++) {
    if (b->relations[i]->owner) continue;
    if (b->root) return decline(p);
    b->root = b->relations[i];
  }
  return (b->root && b->root->answer) ||
         (b->root && b->root->source->table->known &&
          (b->absent.count || indexed_table_number(b->root->source->table->name) >= 0)) ||
         decline(p);
}

/* The relation furthest from the root that can test the condition by itself. */
static relation *home_of(const block *b, unsigned read) {
  relation *home = b->root;
  for (int i = 0; read && i < b->relation_count; i++) {
    relation *r = b->relations[i];
    if (!r->is_optional && !(read & ~r->family) && !(r->family & ~home->family)) home = r;
  }
  return home;
}

bool add_test(planner *p, relation *r, node *test) {
  node **slot = test ? ARENA_PUSH(&p->work, r->conditions.at, r->conditions.count) : NULL;
  if (slot) *slot = test, test->is_read_as_truth = true;
  return slot;
}

bool block_compile(block *b) {
  planner *p = b->planner;
  if (!p->store.pool) p->is_open = store_open(&p->store);
  if (!p->is_open) return decline(p);
  for (int i = 0; i < b->relation_count; i++)
    b->relations[i]->index = store_table(&p->store, b->relations[i]->source->table->name);
  if (!b->root->index && !b->root->answer && !b->absent.count) return decline(p);
  for (int i = 0; i < b->absent.count && !failed(&p->error); i++)
    require_no_match(b, b->absent.at[i]);
  for (int i = 0; i < b->conditions.count && !failed(&p->error); i++) {
    relation *home = home_of(b, relations_in(b, b->conditions.at[i]));
    add_test(p, home, compile_node(b, home, b->conditions.at[i]));
  }
  for (int i = 0; i < b->relation_count && !failed(&p->error); i++) {
    relation *r = b->relations[i];
    node *joins = r->owner ? new_node(p, NODE_PRESENT, compile_node(b, r->owner, r->key)) : NULL;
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
