/* Expressions to nodes. */
#include "index/plan.h"
#include "sql/print.h"

enum { LONGEST_UNROLLED_LIST = 8, MOST_PLANNED_NODES = 2000, TALLEST_PLANNED = 120 };

affinity affinity_of_expr(expr *e) {
  e = see_through(e);
  if (e->kind == EXPR_CAST) return *e->name ? affinity_of_type(e->name) : AFFINITY_NUMERIC;
  if (e->kind == EXPR_SUBQUERY)
    return affinity_of_expr(e->query->cores[e->query->core_count - 1]->columns[0].value);
  if (e->kind != EXPR_COLUMN) return AFFINITY_NONE;

  return definition_of(e) ? affinity_of_expr(definition_of(e))
                          : affinity_of_type(column_of(e)->type);
}

node *new_node(planner *p, node_kind kind, node *input) {
  node *n = failed(&p->error) ? nullptr : ARENA_NEW(&p->work, node);
  if (!n) return nullptr;
  n->kind = kind;
  if (!input) return n;
  if (!(n->inputs = ARENA_NEW(&p->work, node *))) return nullptr;
  n->inputs[0] = input;
  n->leaves = input->leaves;
  return n;
}

node *constant_node(planner *p, value constant) {
  node *n = new_node(p, NODE_CONSTANT, nullptr);
  if (n) n->constant = constant;
  return n;
}

typedef struct {
  walker base;
  planner *planner;
} visibility_check;

static bool is_visible(walker *w, expr *e) {
  planner *p = ((visibility_check *)w)->planner;
  expr *inner = see_through(e);
  if (inner != e) return walk_expr(w, inner);
  return e->kind != EXPR_COLUMN ||
         store_may_show(p->connection, e->source->table->name, column_of(e)->name, &p->error) ||
         decline(p);
}

node *leaf_node(planner *p, relation *r, leaf wanted) {
  int i = 0;
  while (i < r->leaf_count && !expr_equal(r->leaves[i].source_sql, wanted.source_sql)) i++;
  if (i == MOST_LEAVES) return decline(p);
  /* Reading a blob asks no authorizer. In the sandbox, admission has asked the host already. */
  visibility_check check = {{.after = is_visible}, p};
  if (i == r->leaf_count && wanted.kind != LEAF_UNSTORED && !r->answer &&
      !p->connection->host_allows && !walk_expr(&check.base, wanted.source_sql))
    return nullptr;
  if (i == r->leaf_count) r->leaves[r->leaf_count++] = wanted;
  node *n = new_node(p, NODE_LEAF, nullptr);
  if (n)
    n->leaf = i, n->leaves = UINT64_C(1) << i, n->affinity = affinity_of_expr(wanted.source_sql);
  return n;
}

static node *fold(planner *p, node *n) {
  batch one = {.planner = p, .arena = &p->work, .rows = 1};
  const vector *result = evaluate(&one, n, &(uint8_t){1});
  node *folded = result ? constant_node(p, vector_at(&p->work, result, 0)) : nullptr;
  if (folded) folded->affinity = n->affinity;
  return folded;
}

static void mark_seconds(const expr *e, node *input) {
  bool wants_number = (e->op >= OP_ADD && e->op <= OP_REMAINDER) || is_cast_to(e, "INTEGER");
  const node *format = wants_number && input->kind == NODE_OPERATION &&
                               is_call(input->sql, "strftime") && input->sql->arguments.count == 2
                           ? input->inputs[0]
                           : nullptr;
  if (format && is_text_node(format) && text_is(format->constant.bytes, "%s"))
    input->is_read_as_seconds = true;
}

/* `x > 0` and its kin cannot tell one positive integer from another. */
static void mark_truth(const expr *e, node **inputs) {
  for (int side = 0; is_comparison(e->op) && side < 2; side++) {
    const node *bound = inputs[!side];
    operation op = side ? mirrored(e->op) : e->op;
    inputs[side]->is_read_as_truth = bound->kind == NODE_CONSTANT &&
                                     bound->constant.type == VALUE_INTEGER &&
                                     bound->constant.integer <= (op == OP_GE || op == OP_LT);
  }
}

node *operation_node(planner *p, expr *e, node **inputs) {
  unsigned flags = e->function ? e->function->flags : 0;
  /* A collation, or JSON's mark on a value, would be lost on the way from one node to the next. */
  if (e->kind == EXPR_COLLATE || (e->kind == EXPR_ROW && !is_numbered(e)) || e->over ||
      is_aggregate(e) || flags & (FUNCTION_VOLATILE | FUNCTION_BUILDS_JSON))
    return decline(p);
  node *n = inputs ? new_node(p, is_numbered(e) ? NODE_NUMBER : NODE_OPERATION, nullptr) : nullptr;
  if (!n) return nullptr;
  n->sql = e, n->inputs = inputs, n->affinity = affinity_of_expr(e);
  int varying = 0;
  for (int i = 0; i < e->arguments.count; i++)
    n->leaves |= inputs[i]->leaves, varying += inputs[i]->kind != NODE_CONSTANT;
  if (!varying) return fold(p, n);
  for (int i = 0; i < e->arguments.count; i++) mark_seconds(e, inputs[i]);
  mark_truth(e, inputs);
  expr *inner;
  int64_t step = varying == 1 ? time_step_of(e, &inner) : 0;
  node *stepped = step && inner ? inputs[0] : n;
  while (step && inner && stepped->kind == NODE_OPERATION && stepped->sql != inner &&
         stepped->sql->kind == EXPR_CAST)
    stepped = stepped->inputs[0];
  if (step && (!inner || stepped->sql == inner)) stepped->time_step = step;
  return n;
}

/* BETWEEN and a short IN, as the comparisons that have kernels. */
static expr *unrolled(arena *a, expr *e) {
  expr *tested = argument(e, 0), *all = nullptr;
  if (e->kind == EXPR_BETWEEN)
    all = expr_binary(a, OP_AND, expr_binary(a, OP_GE, tested, argument(e, 1)),
                      expr_binary(a, OP_LE, tested, argument(e, 2)));
  for (int i = 1; e->kind == EXPR_IN && i < e->arguments.count; i++) {
    expr *equal = expr_binary(a, OP_EQ, tested, argument(e, i));
    all = i > 1 ? expr_binary(a, OP_OR, all, equal) : equal;
  }
  return e->negated ? expr_unary(a, OP_NOT, all) : all;
}

static bool can_unroll(const expr *e) {
  if (e->kind != EXPR_IN) return e->kind == EXPR_BETWEEN && argument(e, 0)->height < 8;
  for (int i = 1; i < e->arguments.count; i++)
    if (!is_constant(argument(e, i))) return false;
  return e->arguments.count > 1 && e->arguments.count <= LONGEST_UNROLLED_LIST + 1 &&
         argument(e, 0)->height < 4;
}

/* What one of the relations that `r` owns computes, and hands over by row id. */
static node *import_from(block *b, relation *r, relation *owned, expr *e) {
  planner *p = b->planner;
  node *key = compile_node(b, r, owned->key);
  if (key && !owned->is_optional && expr_equal(e, owned->own_key)) return key;
  node *computed = key ? compile_node(b, owned, e) : nullptr;
  node *n = computed ? new_node(p, NODE_LOOKUP, key) : nullptr;
  export *handed = n ? ARENA_PUSH(&p->work, owned->exports, owned->export_count) : nullptr;
  if (!handed || !(n->table = ARENA_NEW(&p->work, key_table))) return nullptr;
  *handed = (export){computed, n->table};
  n->affinity = computed->affinity;
  n->leaves |= READS_OWNED;
  return n;
}

static node *fixed_node(planner *p, expr *column) {
  const cell_column *cells = &materialized_rows(column->source)->columns[column->column];
  time_room room;
  node *n = constant_node(p, value_keep(&p->work, cell_value(cells, cells->cells[0], &room)));
  if (n) n->affinity = affinity_of_expr(column);
  return n;
}

node *compile_node(block *b, relation *r, expr *e) {
  planner *p = b->planner;
  if (!e || failed(&p->error)) return nullptr;
  e = see_through(e);
  if (e->equivalent) e = e->equivalent;
  if (is_constant(e)) return constant_node(p, e->constant);
  if (is_absent(b, e)) return constant_node(p, NULL_VALUE);
  if (is_fixed(b, e)) return fixed_node(p, e);
  unsigned read = relations_in(b, e);
  if (read & ~r->family || e->height > TALLEST_PLANNED || ++p->effort > MOST_PLANNED_NODES)
    return decline(p);
  leaf found;
  bool is_leaf = read && recognize_leaf(p, e, &found);
  /* Where an outer join finds no row, a leaf is NULL, but what is made of it need not be. Nor is
   * json_valid(NULL) in SQLite 3.40. */
  bool keeps_null = is_leaf && found.kind != LEAF_IS_VALID;
  for (int i = 0; read && i < b->relation_count; i++) {
    relation *owned = b->relations[i];
    if (owned->owner == r && !(read & ~owned->family) && (keeps_null || !owned->is_optional))
      return import_from(b, r, owned, e);
  }
  if (read == r->bit && is_leaf) return leaf_node(p, r, found);
  if (e->query) return compile_subquery(b, r, e);
  /* SQLite may read an empty list as the word FALSE, which changes what an IS before it means. */
  if (e->kind == EXPR_IN && e->arguments.count == 1) return decline(p);
  if (can_unroll(e)) return compile_node(b, r, unrolled(&p->work, e));
  node **inputs = ARENA_ARRAY(&p->work, node *, e->arguments.count);
  for (int i = 0; inputs && i < e->arguments.count; i++)
    if (!(inputs[i] = compile_node(b, r, argument(e, i)))) return nullptr;
  return operation_node(p, e, inputs);
}

node *row_id_node(block *b, relation *r) {
  expr *nothing = r->answer ? expr_constant(&b->planner->work, NULL_VALUE) : nullptr;
  if (r->answer)
    return nothing ? leaf_node(b->planner, r, (leaf){.kind = LEAF_PLACE, .source_sql = nothing})
                   : nullptr;
  return compile_node(b, r,
                      expr_of_source(&b->planner->work, r->source, r->source->table->rowid_column));
}
