/* Turns a block's equalities into a tree of relations. Each row of an owner joins at most one row
 * of a relation that it owns: for certain by a row id, and otherwise as the scan will check. */
#include "index/plan.h"

bool equality_sides(planner *p, expr *condition, expr **sides) {
  if (!is_binary(condition, OP_EQ)) return false;
  for (int i = 0; i < 2; i++) sides[i] = see_through(argument(condition, i));
  compare_by_row_ids(p, sides);
  return !failed(&p->error);
}

const expr *referred_row_id(planner *p, const source *table, expr *on) {
  on = see_through(on);
  for (int side = 0; side < 2 && is_binary(on, OP_AND); side++) {
    const expr *found = referred_row_id(p, table, argument(on, side));
    if (found) return found;
  }
  expr *sides[2];
  for (int side = equality_sides(p, on, sides) ? 0 : 2; side < 2; side++) {
    const expr *own = see_through(argument(on, side)), *other = sides[!side];
    if (own->kind == EXPR_COLUMN && own->source == table && !is_row_id(sides[side]) &&
        is_row_id(other) && other->source != table)
      return other;
  }
  return nullptr;
}

/* In the order in which they are taken, so that spans own their traces, what has many rows to a key
 * owns that key's row, and the rest hangs off the result. */
typedef enum {
  FROM_SPANS_TO_ROW_ID,
  FROM_MANY_TO_ROW_ID,
  TO_ROW_ID,
  TO_ANY_VALUES,
  TO_ANY_KEY
} join_round;

typedef struct {
  expr *condition, *sides[2]; /* the sides are NULL unless it is an equality */
  bool is_taken;
} candidate;

typedef struct {
  block *block;
  relation *optional;
  candidate *all;
  int count;
  unsigned roots; /* a bit for each relation that keeps to root spans, beside other spans */
} matching;

static bool is_table(const relation *r, const char *names) {
  return word_in(r->source->table->name, names);
}

static unsigned find_roots(const block *b, expr_list conditions) {
  unsigned spans = 0, roots = 0;
  for (int i = 0; i < b->relation_count; i++)
    if (is_table(b->relations[i], "spans")) spans |= b->relations[i]->bit;
  for (int i = 0; i < conditions.count; i++) {
    const expr *test = conditions.at[i],
               *tested = is_binary(test, OP_IS) ? see_through(argument(test, 0)) : nullptr;
    const relation *r = tested ? relation_of(b, tested) : nullptr;
    if (r && same_name(column_of(tested)->name, "parent_id")) roots |= r->bit;
  }
  return spans & ~roots ? roots : 0;
}

static bool can_own(const matching *m, const relation *owner, const relation *owned) {
  return owner && owned && !owned->owner && !(owned->family & owner->bit) &&
         (m->optional ? owned == m->optional : !owner->is_optional);
}

static void own(relation *owner, relation *owned, expr *key, expr *own_key) {
  owned->owner = owner, owned->key = key, owned->own_key = own_key;
  for (; owner; owner = owner->owner) owner->family |= owned->family;
}

static bool take(matching *m, candidate *c, relation *owned) {
  return c->is_taken = expr_list_add(&m->block->planner->work, &owned->joining, c->condition);
}

static bool take_key(matching *m, candidate *c, int own_side, join_round round) {
  expr *key = c->sides[!own_side], *own_key = c->sides[own_side];
  relation *owner = relation_of_key(m->block, key), *owned = relation_of(m->block, own_key);
  if (!can_own(m, owner, owned)) return false;
  bool has_many = !(m->roots & owner->bit) && !owner->answer && !is_table(owner, "span_costs");
  bool fits = round == TO_ANY_KEY ? (m->roots & owned->bit || !is_table(owned, "spans traces")) &&
                                        is_integer_column(key) && is_integer_column(own_key)
                                  : is_row_id(own_key) && (round == TO_ROW_ID || has_many) &&
                                        (round != FROM_SPANS_TO_ROW_ID || is_table(owner, "spans"));
  if (fits) own(owner, owned, key, own_key);
  return fits && take(m, c, owned);
}

/* The side of an equality that reads just `owned`, while the other reads only others; or -1. */
static int side_of(const matching *m, const candidate *c, const relation *owned) {
  for (int side = 0; c->sides[0] && !c->is_taken && side < 2; side++) {
    unsigned others = relations_in(m->block, c->sides[!side]);
    if (relations_in(m->block, c->sides[side]) == owned->bit && others &&
        !(others & (owned->family | FOREIGN_RELATION)) && !is_text_id(c->sides[!side]))
      return side;
  }
  return -1;
}

/* All the equalities that tie groups, or a small table, to the rest make one key. */
static void take_values(matching *m, relation *owned) {
  block *b = m->block;
  expr_list keys = {}, own_keys = {};
  unsigned read = 0;
  for (candidate *c = m->all; c < m->all + m->count; c++) {
    int side = side_of(m, c, owned);
    if (side < 0) continue;
    if (!expr_list_add(&b->planner->work, &keys, c->sides[!side]) ||
        !expr_list_add(&b->planner->work, &own_keys, c->sides[side]))
      return;
    read |= relations_in(b, c->sides[!side]);
  }
  relation *owner = home_of(b, read);
  expr *numbered[2];
  if (!can_own(m, owner, owned) ||
      (keys.count == 1 && is_integer_column(keys.at[0]) && is_integer_column(own_keys.at[0])) ||
      !number_keys(b->planner, keys, own_keys, numbered))
    return;
  for (candidate *c = m->all; c < m->all + m->count; c++)
    if (side_of(m, c, owned) >= 0) take(m, c, owned);
  own(owner, owned, numbered[0], numbered[1]);
}

/* Fewest rows first, since those are the least likely to repeat a key. */
static void take_all_values(matching *m) {
  const block *b = m->block;
  for (unsigned tried = 0; b->relation_count > 1;) {
    relation *next = nullptr;
    for (int i = 0; i < b->relation_count; i++) {
      relation *r = b->relations[i];
      if (!r->owner && !(tried & r->bit) && indexed_table_number(r->source->table->name) < 0 &&
          (!next || relation_size(r) < relation_size(next)))
        next = r;
    }
    if (!next) return;
    take_values(m, next);
    tried |= next->bit;
  }
}

void take_joins(block *b, expr_list *conditions, relation *optional) {
  planner *p = b->planner;
  if (b->relation_count < 2) return;
  matching m = {b, optional, ARENA_ARRAY(&p->work, candidate, conditions->count), conditions->count,
                find_roots(b, *conditions)};
  if (!m.all) return;
  for (int i = 0; i < m.count; i++)
    equality_sides(p, m.all[i].condition = conditions->at[i], m.all[i].sides);
  for (join_round round = 0; round <= TO_ANY_KEY && !failed(&p->error); round++) {
    if (round == TO_ANY_VALUES) take_all_values(&m);
    for (candidate *c = m.all; round != TO_ANY_VALUES && c < m.all + m.count; c++)
      if (c->sides[0] && !c->is_taken && !take_key(&m, c, 1, round)) take_key(&m, c, 0, round);
  }
  conditions->count = 0;
  for (int i = 0; i < m.count; i++)
    if (!m.all[i].is_taken) conditions->at[conditions->count++] = m.all[i].condition;
}
