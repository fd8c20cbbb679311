/* Bounds a statement before it runs. SQLite's heap limit is process-wide and not ours to set, but
 * the length of one value is. So we count the values that a statement could hold at once, and share
 * a byte budget out among them. */
#include "query/rewrite.h"

enum {
  BYTE_BUDGET = 256 << 20,
  STORED_BYTE_BUDGET = 1 << 30, /* when no value can be larger than one that is stored */
  LONGEST_VALUE = 64 << 20,
  MOST_LARGE_VALUES = 1 << 14,
  MOST_NODES = 1 << 20,
  DEEPEST_QUERY = 200,
  MOST_WINDOWS = 200, /* each can become a subquery that copies all the others */
  SMALL_CONSTANT = 4096,
  JSON_PARSE_FACTOR = 16, /* bytes of parse tree for each byte of dense JSON */
  INNER_VALUES = 3,       /* that one of our own tables holds */
};

/* SQLite compiles by recursion, and must fit a thread's stack of 512 KB. These are the bytes that
 * one level takes, at most, in the releases that we test. */
enum {
  MOST_STACK_BYTES = 500 * 1000,
  NEGATION_FRAME = 200,
  LOGIC_FRAME = 496,
  ARITHMETIC_FRAME = 520,
  CALL_FRAME = 590,
  LIST_FRAME = 700,
  COMPOUND_FRAME = 830,
  QUERY_FRAME = 1250,
};

typedef struct {
  walker base;
  admission *job;
  query_budget *budget;
  bool has_large_constant;
} measurer;

static void include(footprint *whole, footprint part) {
  whole->nodes += part.nodes;
  whole->large_values += part.large_values;
  whole->windows += part.windows;
  if (part.stack_bytes > whole->stack_bytes) whole->stack_bytes = part.stack_bytes;
  if (part.height > whole->height) whole->height = part.height;
  if (part.query_depth > whole->query_depth) whole->query_depth = part.query_depth;
}

static void include_expr(footprint *whole, const expr *e) {
  if (e) include(whole, e->size);
}

static void include_list(footprint *whole, expr_list list) {
  for (int i = 0; i < list.count; i++) include_expr(whole, list.at[i]);
}

static void include_order(footprint *whole, order_list order) {
  for (int i = 0; i < order.count; i++) include_expr(whole, order.at[i].key);
}

static void include_window(footprint *whole, const window *frame) {
  include_list(whole, frame->partition);
  include_order(whole, frame->order);
  include_expr(whole, frame->start.distance);
  include_expr(whole, frame->end.distance);
}

static bool is_within_limits(admission *job, footprint size) {
  if (size.nodes <= MOST_NODES && size.large_values <= MOST_LARGE_VALUES &&
      size.query_depth <= DEEPEST_QUERY && size.windows <= MOST_WINDOWS &&
      size.stack_bytes <= MOST_STACK_BYTES && size.height <= TALLEST_EXPRESSION + 8)
    return true;
  error_refuse(job->arena->error, "unsupported_syntax", NO_OFFSET,
               "the statement is too complex once its subqueries and aliases are spelled out");
  return error_hint(job->arena->error, "split it into several statements");
}

static bool stored_may_be_large(const expr *e) {
  const schema_table *table = e->source->table;
  if ((table->known || table->function) && known_column_is_short(e->name)) return false;
  return !word_in(column_of(e)->type, "INTEGER INT BIGINT REAL FLOAT DOUBLE BOOLEAN") ||
         table->is_view;
}

static void measure_column(expr *e) {
  const query *q = query_of_source(e->source);
  e->may_be_large = q ? e->source->cte && e->source->cte->is_recursive : stored_may_be_large(e);
  for (int i = 0; q && i < q->core_count; i++) {
    const expr *definition = q->cores[i]->columns[e->column].value;
    e->may_be_large |= definition->may_be_large || q->cores[i]->rows.count > 1;
    if (definition->size.nodes > e->size.nodes) e->size = definition->size;
  }
  if (e->may_be_large && !e->size.large_values) e->size.large_values = 1;
  if (!e->size.nodes) e->size.nodes = 1;
  e->size.windows = 0;
}

static int64_t json_parse_cost(expr_list arguments) {
  bool is_built =
      arguments.count && arguments.at[0]->may_be_large && !is_stored_value(arguments.at[0]);
  return (is_built ? JSON_PARSE_FACTOR : 0) + (arguments.count > 2 ? arguments.count - 2 : 0);
}

static int frame_of(const expr *e) {
  if (e->query || e->kind == EXPR_BETWEEN) return QUERY_FRAME;
  if (e->kind == EXPR_IN) return LIST_FRAME;
  if (is_binary(e, OP_AND) || is_binary(e, OP_OR)) return LOGIC_FRAME;
  bool is_costly =
      e->op == OP_ARROW || e->op == OP_DOUBLE_ARROW || e->op == OP_IS || e->op == OP_IS_NOT;
  return e->kind == EXPR_BINARY && !is_costly ? ARITHMETIC_FRAME : CALL_FRAME;
}

static bool measure_operation(measurer *m, expr *e) {
  unsigned flags = e->function ? e->function->flags : 0;
  if (is_binary(e, OP_CONCAT)) flags = FUNCTION_GROWS;
  if (is_binary(e, OP_ARROW) || is_binary(e, OP_DOUBLE_ARROW)) flags = FUNCTION_READS_JSON;
  bool only_tests = e->kind == EXPR_IN || e->kind == EXPR_BETWEEN ||
                    (e->kind == EXPR_BINARY && e->op < OP_CONCAT);
  bool passes_on = e->kind == EXPR_CASE || e->kind == EXPR_CAST || e->kind == EXPR_COLLATE ||
                   e->op == OP_PLUS || e->op >= OP_CONCAT;
  for (int i = 0; i < e->arguments.count; i++) {
    const expr *operand = argument(e, i);
    footprint part = operand->size;
    /* A column that is only compared goes through a register that the next one reuses. */
    if (only_tests && operand->kind == EXPR_COLUMN && part.large_values) part.large_values--;
    include(&e->size, part);
    e->may_be_large |= operand->may_be_large && (passes_on || e->kind == EXPR_CALL);
  }
  include_expr(&e->size, e->filter);
  include_order(&e->size, e->order);
  if (e->over) include_window(&e->size, e->over);
  if (e->query) include(&e->size, e->query->size);
  e->may_be_large |= (flags & (FUNCTION_GROWS | FUNCTION_VOLATILE)) || e->kind == EXPR_SUBQUERY;
  e->may_be_large &= !(flags & FUNCTION_SHORT);
  m->budget->builds_values |= flags & FUNCTION_GROWS;
  e->size.large_values +=
      e->may_be_large + (flags & FUNCTION_READS_JSON ? json_parse_cost(e->arguments) : 0);
  /* Escaping can make JSON six times as long as its text before SQLite checks it. */
  if (flags & FUNCTION_BUILDS_JSON && !is_aggregate(e))
    for (int i = 0; i < e->arguments.count; i++)
      e->size.large_values +=
          argument(e, i)->may_be_large && !is_stored_value(argument(e, i)) ? 6 : 0;
  e->size.nodes++, e->size.height++;
  e->size.windows += e->over != nullptr;
  e->size.stack_bytes += frame_of(e) + (e->negated ? NEGATION_FRAME : 0);
  return e->kind != EXPR_CALL || !e->function || add_meters(m->job->arena, e);
}

static bool is_unmeasured(walker *, expr *e) {
  return !e->size.nodes;
}

static bool measure_expr(walker *w, expr *e) {
  measurer *m = (measurer *)w;
  if (is_constant(e)) {
    e->may_be_large = e->constant.type >= VALUE_TEXT && e->constant.bytes.size > SMALL_CONSTANT;
    e->size = (footprint){.nodes = 1, .large_values = e->may_be_large};
    m->has_large_constant |= e->may_be_large;
  } else if (e->kind == EXPR_ALIAS) {
    e->may_be_large = e->target->may_be_large;
    e->size = e->target->size;
    e->size.windows = 0;
  } else if (e->kind == EXPR_COLUMN) {
    measure_column(e);
  } else if (!measure_operation(m, e)) {
    return false;
  }
  return is_within_limits(m->job, e->size);
}

static void include_sources(footprint *whole, source_list list) {
  for (int i = 0; i < list.count; i++) {
    const source *from = list.at[i];
    const table_function *function = from->table ? from->table->function : nullptr;
    if (query_of_source(from)) include(whole, query_of_source(from)->size);
    if (function)
      whole->large_values += function->is_ours ? INNER_VALUES : json_parse_cost(from->arguments);
    include_sources(whole, from->group);
    include_list(whole, from->arguments);
    include_expr(whole, from->on);
  }
}

static bool measure_query(walker *w, query *q) {
  footprint size = {.nodes = 10};
  for (int i = 0; i < q->core_count; i++) {
    const select_core *core = q->cores[i];
    for (int k = 0; k < core->column_count && !core->rows.count; k++)
      include_expr(&size, core->columns[k].value);
    for (int k = 0; k < core->window_count; k++) include_window(&size, core->windows[k]);
    include_list(&size, core->rows);
    include_sources(&size, core->from);
    include_expr(&size, core->where);
    include_list(&size, core->group);
    include_expr(&size, core->having);
  }
  include_order(&size, q->order);
  include_expr(&size, q->limit);
  include_expr(&size, q->skip);
  size.query_depth++;
  size.stack_bytes += QUERY_FRAME * (1 + size.windows) + COMPOUND_FRAME * (q->core_count - 1);
  q->size = size;
  q->size.windows = 0;
  return is_within_limits(((measurer *)w)->job, size);
}

bool query_measure(admission *job, query *q, query_budget *budget) {
  *budget = (query_budget){};
  measurer m = {{.before = is_unmeasured, .after = measure_expr, .on_query = measure_query},
                job,
                budget,
                false};
  if (!walk_query(&m.base, q)) return false;
  bool only_reads = !budget->builds_values && !m.has_large_constant;
  int64_t share = (only_reads ? STORED_BYTE_BUDGET : BYTE_BUDGET) / (q->size.large_values + 1);
  budget->longest_value = share < LONGEST_VALUE ? (int)share : LONGEST_VALUE;
  return true;
}
