#include "sql/tree.h"

const operator_info OPERATORS[OP_COUNT] = {
    [OP_OR] = {"OR", BINDS_OR},
    [OP_AND] = {"AND", BINDS_AND},
    [OP_NOT] = {"NOT", BINDS_NOT},
    [OP_EQ] = {"=", BINDS_EQUALITY},
    [OP_NE] = {"<>", BINDS_EQUALITY},
    [OP_IS] = {"IS", BINDS_EQUALITY},
    [OP_IS_NOT] = {"IS NOT", BINDS_EQUALITY},
    [OP_LT] = {"<", BINDS_ORDER},
    [OP_LE] = {"<=", BINDS_ORDER},
    [OP_GT] = {">", BINDS_ORDER},
    [OP_GE] = {">=", BINDS_ORDER},
    [OP_BIT_AND] = {"&", BINDS_BITS},
    [OP_BIT_OR] = {"|", BINDS_BITS},
    [OP_SHIFT_LEFT] = {"<<", BINDS_BITS},
    [OP_SHIFT_RIGHT] = {">>", BINDS_BITS},
    [OP_ADD] = {"+", BINDS_SUM},
    [OP_SUBTRACT] = {"-", BINDS_SUM},
    [OP_MULTIPLY] = {"*", BINDS_PRODUCT},
    [OP_DIVIDE] = {"/", BINDS_PRODUCT},
    [OP_REMAINDER] = {"%", BINDS_PRODUCT},
    [OP_CONCAT] = {"||", BINDS_CONCAT},
    [OP_ARROW] = {"->", BINDS_CONCAT},
    [OP_DOUBLE_ARROW] = {"->>", BINDS_CONCAT},
    [OP_NEGATE] = {"-", BINDS_UNARY},
    [OP_PLUS] = {"+", BINDS_UNARY},
    [OP_BIT_NOT] = {"~", BINDS_UNARY},
};

operation mirrored(operation op) {
  switch (op) {
  case OP_LT: return OP_GT;
  case OP_LE: return OP_GE;
  case OP_GT: return OP_LT;
  case OP_GE: return OP_LE;
  default: return op;
  }
}

expr *expr_new(arena *a, expr_kind kind, int offset) {
  expr *e = ARENA_NEW(a, expr);
  if (!e) return nullptr;
  e->kind = kind;
  e->offset = offset;
  e->height = 1;
  return e;
}

bool expr_list_add(arena *a, expr_list *list, expr *item) {
  expr **slot = item ? ARENA_PUSH(a, list->at, list->count) : nullptr;
  if (slot) *slot = item;
  return slot;
}

bool source_list_add(arena *a, source_list *list, source *item) {
  source **slot = item ? ARENA_PUSH(a, list->at, list->count) : nullptr;
  if (slot) *slot = item;
  return slot;
}

expr *expr_add(arena *a, expr *parent, expr *operand) {
  if (!parent || !expr_list_add(a, &parent->arguments, operand)) return nullptr;
  if (operand->height >= parent->height) parent->height = operand->height + 1;
  if (parent->height <= TALLEST_EXPRESSION) return parent;
  error_refuse(a->error, "unsupported_syntax", operand->offset,
               "the expression nests more than %d deep", TALLEST_EXPRESSION);
  error_hint(a->error, "write a long run of alternatives as a list: x IN (a, b, ...)");
  return nullptr;
}

expr *expr_constant(arena *a, value constant) {
  expr *e = expr_new(a, EXPR_LITERAL, NO_OFFSET);
  if (e) e->constant = constant;
  return constant.type == VALUE_TEXT && !constant.bytes.at ? nullptr : e;
}

expr *expr_parameter(arena *a, int number, value constant) {
  expr *e = expr_new(a, EXPR_PARAMETER, NO_OFFSET);
  if (!e) return nullptr;
  e->is_ours = true;
  e->constant = constant;
  /* A caller's parameter cannot begin with a digit. */
  return (e->name = arena_format(a, ":%d", number)) ? e : nullptr;
}

expr *expr_column(arena *a, const char *qualifier, const char *name) {
  expr *e = name ? expr_new(a, EXPR_COLUMN, NO_OFFSET) : nullptr;
  if (e) e->qualifier = qualifier, e->name = name;
  return e;
}

expr *expr_of_source(arena *a, source *from, int column) {
  expr *e = expr_column(a, nullptr, from->columns[column].name);
  if (e) e->source = from, e->column = column;
  return e;
}

static expr *operation_on(arena *a, expr_kind kind, operation op, expr *first) {
  expr *e = first ? expr_new(a, kind, first->offset) : nullptr;
  if (e) e->op = op;
  return expr_add(a, e, first);
}

expr *expr_unary(arena *a, operation op, expr *operand) {
  return operation_on(a, EXPR_UNARY, op, operand);
}

expr *expr_binary(arena *a, operation op, expr *left, expr *right) {
  return expr_add(a, operation_on(a, EXPR_BINARY, op, left), right);
}

expr *expr_call(arena *a, const char *name, expr *first) {
  expr *e = operation_on(a, EXPR_CALL, OP_NONE, first);
  if (e) e->name = name, e->function = known_function_named(name);
  return e;
}

expr *expr_copy(arena *a, const expr *original) {
  expr *e = original ? arena_take(a, sizeof *e) : nullptr;
  if (e) *e = *original;
  return e;
}

expr *expr_and(arena *a, expr *left, expr *right) {
  return left ? expr_binary(a, OP_AND, left, right) : right;
}

bool expr_become(expr *node, const expr *replacement) {
  int offset = node->offset;
  if (replacement) *node = *replacement;
  node->offset = offset;
  return replacement;
}

query *query_new(arena *a) {
  query *q = ARENA_NEW(a, query);
  select_core **core = q ? ARENA_PUSH(a, q->cores, q->core_count) : nullptr;
  return core && (*core = ARENA_NEW(a, select_core)) ? q : nullptr;
}

result_column *core_add_column(arena *a, select_core *core, expr *e) {
  result_column *column = e ? ARENA_PUSH(a, core->columns, core->column_count) : nullptr;
  if (column) column->value = e, column->offset = e->offset;
  return column;
}

bool is_aggregate(const expr *e) {
  if (e->kind != EXPR_CALL || e->over || !e->function) return false;
  unsigned flags = e->function->flags;
  return (flags & FUNCTION_AGGREGATE) && (!(flags & FUNCTION_PICKS) || e->arguments.count == 1);
}

int64_t ordinal_of(const expr *term) {
  while (term->kind == EXPR_COLLATE || (term->kind == EXPR_UNARY && term->op == OP_PLUS))
    term = argument(term, 0);
  bool is_integer = term->kind == EXPR_LITERAL && term->constant.type == VALUE_INTEGER;
  return is_integer && !(term->name && is_letter(term->name[0])) ? term->constant.integer : 0;
}

query *query_of_source(const source *from) {
  return from->cte ? from->cte->query : from->query;
}

expr *definition_of(const expr *column) {
  const query *q =
      column->kind == EXPR_COLUMN && column->source ? query_of_source(column->source) : nullptr;
  return q ? q->cores[0]->columns[column->column].value : nullptr;
}

expr *dissolved_definition(const expr *column) {
  if (column->kind != EXPR_COLUMN || !column->source || !column->source->is_dissolved)
    return nullptr;
  const query *equivalent = column->source->equivalent;
  return equivalent ? equivalent->cores[0]->columns[column->column].value : definition_of(column);
}

static bool names_match(const char *a, const char *b) {
  return a && b ? same_name(a, b) : a == b;
}

static bool columns_equal(const expr *a, const expr *b) {
  if (a->source && b->source) return a->source == b->source && a->column == b->column;
  const expr *written = a->source ? b : a, *other = a->source ? a : b;
  const source *from = other->source;
  const char *qualifier = !from ? other->qualifier : from->alias ? from->alias : from->name;
  return same_name(a->name, b->name) &&
         (!written->qualifier || names_match(written->qualifier, qualifier));
}

bool expr_equal(expr *a, expr *b) {
  if (!a || !b) return a == b;
  a = unaliased(a), b = unaliased(b);
  if (a == b) return true;
  if (a->kind != b->kind || a->op != b->op || a->arguments.count != b->arguments.count)
    return false;
  if (a->kind == EXPR_COLUMN) return columns_equal(a, b);
  if (a->query || b->query || a->over || b->over || a->order.count || b->order.count) return false;
  if (a->negated != b->negated || a->distinct != b->distinct || a->has_operand != b->has_operand)
    return false;
  if (!names_match(a->name, b->name) || a->constant.type != b->constant.type ||
      value_compare(a->constant, b->constant))
    return false;
  for (int i = 0; i < a->arguments.count; i++)
    if (!expr_equal(argument(a, i), argument(b, i))) return false;
  return expr_equal(a->filter, b->filter);
}
