/* Subqueries. One that is tied to the outer row by a key is run once, for all keys. */
#include <math.h>

#include "index/plan.h"
#include "sql/print.h"

static select_core *only_core(const query *q) {
  select_core *core = q->cores[0];
  return q->core_count == 1 && !q->limit && !core->group.count && !core->having &&
                 !core_has_window(core, q)
             ? core
             : nullptr;
}

/* Takes the conditions `inner expression = outer expression` out of the block, as one key. */
static bool take_correlation(block *inner, expr **own_key, expr **outer_key) {
  planner *p = inner->planner;
  expr_list own = {}, outer = {};
  int kept = 0;
  for (int i = 0; i < inner->conditions.count; i++) {
    expr *sides[2] = {};
    int side = equality_sides(p, inner->conditions.at[i], sides)
                   ? relations_in(inner, sides[0]) == FOREIGN_RELATION
                   : -1;
    unsigned read = side < 0 ? 0 : relations_in(inner, sides[side]);
    if (!read || read & FOREIGN_RELATION || relations_in(inner, sides[!side]) != FOREIGN_RELATION)
      inner->conditions.at[kept++] = inner->conditions.at[i];
    else if (is_text_id(sides[side])) /* a b-tree finds those sooner than they can be numbered */
      return decline(p);
    else if (!expr_list_add(&p->work, &own, sides[side]) ||
             !expr_list_add(&p->work, &outer, sides[!side]))
      return false;
  }
  inner->conditions.count = kept;
  if (!own.count || failed(&p->error)) return decline(p);
  expr *keys[] = {own.at[0], outer.at[0]};
  if ((own.count > 1 || !is_integer_column(keys[0])) && !number_keys(p, own, outer, keys))
    return false;
  *own_key = keys[0], *outer_key = keys[1];
  return true;
}

static node *membership(planner *p, node_kind kind, node *key, key_table *set, bool negated) {
  node *n = set ? new_node(p, kind, key) : nullptr;
  if (n) n->table = set;
  if (!n || !negated) return n;
  node **input = ARENA_NEW(&p->work, node *);
  expr *negation = expr_unary(&p->work, OP_NOT, expr_constant(&p->work, NULL_VALUE));
  if (input) *input = n;
  return negation ? operation_node(p, negation, input) : nullptr;
}

static node *has_match(block *outer, relation *r, expr *outer_key, block *inner, expr *own_key,
                       bool negated) {
  node *key = block_compile(inner) ? compile_node(outer, r, outer_key) : nullptr;
  return key ? membership(outer->planner, NODE_PRESENT, key,
                          collect_set(inner, compile_node(inner, inner->root, own_key)), negated)
             : nullptr;
}

static node *compile_exists(block *outer, relation *r, expr *e, block *inner, select_core *core) {
  expr *own_key, *outer_key;
  if (core_aggregates(core, e->query)) return decline(outer->planner);
  return take_correlation(inner, &own_key, &outer_key)
             ? has_match(outer, r, outer_key, inner, own_key, false)
             : nullptr;
}

bool require_no_match(block *b, right_side joined) {
  block inner;
  expr *own_key, *outer_key;
  if (!block_open_matches(b->planner, joined, &inner) ||
      !take_correlation(&inner, &own_key, &outer_key))
    return false;
  if (is_absent(b, outer_key)) return true;
  relation *r = home_of(b, relations_in(b, outer_key));
  return add_test(b->planner, r, has_match(b, r, outer_key, &inner, own_key, true));
}

/* The aggregates of a correlated subquery's result, each looked up by the outer row's key. */
typedef struct {
  block *inner;
  node *key;
  aggregate aggregates[VALUES_WIDTH];
  key_table *tables[VALUES_WIDTH];
  int count;
  bool expects_one_row; /* to a key; the last aggregate then counts them */
} rollup;

static node *look_up(rollup *totals, aggregate wanted) {
  planner *p = totals->inner->planner;
  if (totals->count == VALUES_WIDTH) return decline(p);
  node *n = new_node(p, NODE_LOOKUP, totals->key);
  if (!n || !(n->table = ARENA_NEW(&p->work, key_table))) return nullptr;
  n->table->missing = wanted.kind <= COUNT_DISTINCT ? integer_value(0)
                      : wanted.kind == TOTAL        ? real_value(0)
                                                    : NULL_VALUE;
  totals->aggregates[totals->count] = wanted;
  totals->tables[totals->count++] = n->table;
  return n;
}

static node *compile_over_totals(rollup *totals, expr *e) {
  planner *p = totals->inner->planner;
  aggregate wanted;
  e = see_through(e);
  if (is_aggregate(e))
    return compile_aggregate(totals->inner, e, &wanted) ? look_up(totals, wanted) : nullptr;
  if (is_constant(e)) return constant_node(p, e->constant);
  if (e->kind == EXPR_COLUMN || e->query) return decline(p);
  node **inputs = ARENA_ARRAY(&p->work, node *, e->arguments.count);
  for (int i = 0; inputs && i < e->arguments.count; i++)
    if (!(inputs[i] = compile_over_totals(totals, argument(e, i)))) return nullptr;
  return operation_node(p, e, inputs);
}

static bool fill_totals(rollup *totals, node *own_key) {
  planner *p = totals->inner->planner;
  value_rows groups;
  grouping by_key = {totals->inner, {&own_key, 1}, totals->aggregates, totals->count};
  if (!own_key || !group_rows(&by_key, 1, &p->work, &groups)) return false;
  const cell_column *keys = groups.columns;
  if (keys->other_count || keys->form > FORM_INTEGERS) return decline(p);
  double lowest = INFINITY, highest = -INFINITY;
  for (int64_t row = 0; row < groups.count; row++) {
    lowest = fmin(lowest, keys->cells[row]), highest = fmax(highest, keys->cells[row]);
    /* Which of several rows SQLite would take is up to its plan. */
    if (totals->expects_one_row && !isnan(keys->cells[row]) &&
        groups.columns[totals->count].cells[row] > 1)
      return decline(p);
  }
  for (int i = 0; i < totals->count - totals->expects_one_row; i++) {
    const cell_column *column = &groups.columns[1 + i];
    time_room room;
    if (!key_table_start(p, totals->tables[i], lowest, highest, true)) return false;
    for (int64_t row = 0; row < groups.count; row++)
      if (!isnan(keys->cells[row]) &&
          !key_table_set(p, totals->tables[i], (int64_t)keys->cells[row],
                         cell_value(column, column->cells[row], &room)))
        return false;
  }
  return true;
}

static node *compile_rollup(block *outer, relation *r, expr *e, block *inner, select_core *core) {
  planner *p = outer->planner;
  expr *own_key, *outer_key, *result = core->columns[0].value;
  if (!take_correlation(inner, &own_key, &outer_key)) return nullptr;
  bool aggregates = core_aggregates(core, e->query);
  if (core->column_count > 1) return decline(p);
  rollup *totals = block_compile(inner) ? ARENA_NEW(&p->work, rollup) : nullptr;
  if (!totals || !(totals->key = compile_node(outer, r, outer_key))) return nullptr;
  totals->inner = inner;
  /* The least of one value is that value. */
  node *n = aggregates ? compile_over_totals(totals, result)
                       : look_up(totals,
                                 (aggregate){.kind = MINIMUM,
                                             .argument = compile_node(inner, inner->root, result)});
  if (!aggregates && (!is_row_id(own_key) || own_key->source != inner->root->source))
    totals->expects_one_row = look_up(totals, (aggregate){.kind = COUNT_ROWS});
  if (!n || failed(&p->error) || !fill_totals(totals, compile_node(inner, inner->root, own_key)))
    return nullptr;
  n->affinity = affinity_of_expr(e);
  return n;
}

static key_table *set_from_sql(planner *p, query *q) {
  if (!accelerate_query(p, q)) return nullptr;
  printer printed = {.arena = &p->work, .stands_alone = true};
  print_query(&printed, q);
  sqlite3_stmt *rows = prepare_printed(p, &printed);
  buffer numbers = {};
  while (rows && !failed(&p->error) && connection_step(p->connection, rows, &p->error)) {
    int type = sqlite3_column_type(rows, 0);
    double number = type == SQLITE_NULL ? NAN : sqlite3_column_double(rows, 0);
    if ((type != SQLITE_NULL && type != SQLITE_INTEGER) || numbers.size > 64 << 20) decline(p);
    buffer_add(&numbers, &number, sizeof number);
  }
  sqlite3_finalize(rows);
  if (numbers.failed) error_no_memory(&p->error);
  key_table *set = failed(&p->error)
                       ? nullptr
                       : set_of_numbers(p, buffer_doubles(&numbers), numbers.size / sizeof(double));
  buffer_free(&numbers);
  return set;
}

/* The values that a subquery lists. If those and `*tested` are text ids, they become row ids. */
static key_table *set_from_index(planner *p, query *q, expr **tested) {
  select_core *core = only_core(q);
  expr *sides[] = {*tested, q->cores[0]->columns[0].value};
  block inner = {};
  key_table *set = nullptr;
  if (core && !core_aggregates(core, q) && block_open(p, core, WHOLE_BLOCK, &inner) &&
      (!is_text_id(*tested) || compare_by_row_ids(p, sides)) && block_compile(&inner))
    set = collect_set(&inner, compile_node(&inner, inner.root, sides[1]));
  block_close(&inner, false);
  if (set) *tested = sides[0];
  return set;
}

static node *compile_uncorrelated(block *b, relation *r, expr *e) {
  planner *p = b->planner;
  expr *tested = e->kind == EXPR_IN ? argument(e, 0) : nullptr;
  bool of_integers = tested && is_integer_column(tested) &&
                     is_integer_column(e->query->cores[0]->columns[0].value);
  key_table *set = of_integers || (tested && is_text_id(tested))
                       ? set_from_index(p, e->query, &tested)
                       : nullptr;
  node **input = set || recover(p) ? ARENA_NEW(&p->work, node *) : nullptr;
  if (!input || (tested && !(*input = compile_node(b, r, tested)))) return nullptr;
  if (set || of_integers)
    return membership(p, NODE_MEMBER, *input, set ? set : set_from_sql(p, e->query), e->negated);
  return accelerate_query(p, e->query) ? operation_node(p, e, input) : nullptr;
}

static bool is_column_of(expr *e, const relation *r, const char *name) {
  e = see_through(e);
  return e->kind == EXPR_COLUMN && e->source == r->source && same_name(column_of(e)->name, name);
}

static bool pairs_columns(expr *e, const relation *own, const char *own_name, const relation *outer,
                          const char *outer_name) {
  for (int side = 0; is_binary(e, OP_EQ) && side < 2; side++)
    if (is_column_of(argument(e, side), own, own_name) &&
        is_column_of(argument(e, !side), outer, outer_name))
      return true;
  return false;
}

/* EXISTS (SELECT 1 FROM spans p WHERE p.span_id = s.parent_id), perhaps within the same trace. */
static bool asks_for_parent(const block *inner, const relation *r, const expr *e) {
  const select_core *core = e->query->cores[0];
  if (e->kind != EXPR_EXISTS || inner->relation_count > 1 || inner->dissolved.count ||
      inner->root->source->table != r->source->table || core->column_count > 1 ||
      !is_constant(core->columns[0].value) || core->columns[0].value->constant.type == VALUE_NULL ||
      core_aggregates(core, e->query))
    return false;
  int by_id = 0, by_trace = 0;
  for (int i = 0; i < inner->conditions.count; i++) {
    by_id += pairs_columns(inner->conditions.at[i], inner->root, "span_id", r, "parent_id");
    by_trace +=
        pairs_columns(inner->conditions.at[i], inner->root, "trace_rowid", r, "trace_rowid");
  }
  return by_id && by_id + by_trace == inner->conditions.count;
}

static node *compile_has_parent(planner *p, relation *r, const expr *e) {
  expr *found = expr_new(&p->work, EXPR_SUBQUERY, e->offset);
  if (found) found->query = e->query;
  expr *test = expr_binary(&p->work, OP_IS_NOT, found, expr_constant(&p->work, NULL_VALUE));
  node **inputs = test ? ARENA_ARRAY(&p->work, node *, 2) : nullptr;
  if (!inputs ||
      !(inputs[0] = leaf_node(
            p, r, (leaf){.kind = LEAF_PARENT, .source_sql = found, .name = TEXT(PARENT_COLUMN)})) ||
      !(inputs[1] = constant_node(p, NULL_VALUE)))
    return nullptr;
  return operation_node(p, test, inputs);
}

node *compile_subquery(block *b, relation *r, expr *e) {
  planner *p = b->planner;
  expr alone = {.kind = EXPR_SUBQUERY, .query = e->query};
  if (!is_repeatable(e) || p->depth > 4) return decline(p);
  p->depth++;
  node *n = nullptr;
  select_core *core = e->kind == EXPR_IN ? nullptr : only_core(e->query);
  block inner = {};
  if (!relations_in(b, &alone))
    n = compile_uncorrelated(b, r, e);
  else if (core && block_open(p, core, WHOLE_BLOCK, &inner))
    n = asks_for_parent(&inner, r, e)
            ? compile_has_parent(p, r, e)
            : (e->kind == EXPR_EXISTS ? compile_exists : compile_rollup)(b, r, e, &inner, core);
  block_close(&inner, false);
  p->depth--;
  if (n || !recover(p)) return n;
  /* SQLite works it out, for the rows that the other conditions leave. */
  return relations_in(b, e) == r->bit
             ? leaf_node(p, r, (leaf){.kind = LEAF_UNSTORED, .source_sql = e})
             : decline(p);
}
