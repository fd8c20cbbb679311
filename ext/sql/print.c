#include "sql/print.h"

#include <math.h>

#include "base/number.h"

static void put(printer *p, const char *string) {
  buffer_string(&p->out, string);
}

static void print_quoted(buffer *out, text inside, char quote) {
  buffer_char(out, quote);
  for (size_t i = 0; i < inside.size; i++) {
    if (inside.at[i] == quote) buffer_char(out, quote);
    buffer_char(out, inside.at[i]);
  }
  buffer_char(out, quote);
}

static bool is_plain_name(const char *name) {
  const char *at = name;
  while (is_letter(*at) || *at == '_' || (at > name && is_digit(*at))) at++;
  return at > name && !*at && !sqlite3_keyword_check(name, (int)(at - name));
}

void print_name(buffer *out, const char *name) {
  if (is_plain_name(name))
    buffer_string(out, name);
  else
    print_quoted(out, text_of(name), '"');
}

static void put_name(printer *p, const char *before, const char *name) {
  put(p, before);
  print_name(&p->out, name);
}

static void print_blob(printer *p, text bytes) {
  put(p, "x'");
  for (size_t i = 0; i < bytes.size; i++) {
    buffer_char(&p->out, "0123456789abcdef"[(uint8_t)bytes.at[i] >> 4]);
    buffer_char(&p->out, "0123456789abcdef"[bytes.at[i] & 15]);
  }
  put(p, "'");
}

static void print_literal(printer *p, const expr *e) {
  value v = e->constant;
  if (e->name) {
    put(p, e->name);
    return;
  }
  switch (v.type) {
  case VALUE_NULL: put(p, "NULL"); break;
  case VALUE_INTEGER: number_write_integer(&p->out, v.integer); break;
  case VALUE_REAL:
    if (isinf(v.real))
      put(p, v.real < 0 ? "-9e999" : "9e999");
    else
      number_write_real_in_full(&p->out, v.real);
    break;
  case VALUE_TEXT: print_quoted(&p->out, v.bytes, '\''); break;
  case VALUE_BLOB: print_blob(p, v.bytes); break;
  }
}

/* Given the alias of a subquery's column, SQLite would show the authorizer a table of that name. */
static bool prints_target(const printer *p, const expr *alias) {
  return p->stands_alone || alias->is_shadowed || alias->target->kind == EXPR_COLUMN;
}

static precedence binding_of(const printer *p, const expr *e) {
  switch (e->kind) {
  case EXPR_UNARY:
  case EXPR_BINARY: return OPERATORS[e->op].binds;
  case EXPR_BETWEEN:
  case EXPR_IN:
  case EXPR_LIKE: return BINDS_EQUALITY;
  case EXPR_COLLATE: return BINDS_COLLATE;
  case EXPR_ALIAS: return prints_target(p, e) ? binding_of(p, e->target) : BINDS_TIGHTEST;
  default: return BINDS_TIGHTEST;
  }
}

/* Parentheses are as few as can be, because SQLite before 3.46 nests only about a hundred. */
static void print_operand(printer *p, const expr *e, precedence floor) {
  bool wrapped = binding_of(p, e) < floor;
  if (wrapped) put(p, "(");
  print_expr(p, e);
  if (wrapped) put(p, ")");
}

static void print_list(printer *p, const char *before, expr_list list, int first) {
  for (int i = first; i < list.count; i++) {
    put(p, i > first ? ", " : before);
    print_expr(p, list.at[i]);
  }
}

static void print_clause(printer *p, const char *before, const expr *e) {
  if (!e) return;
  put(p, before);
  print_expr(p, e);
}

/* Whether an alias in a term of ORDER BY or GROUP BY would print as an integer, and so as a
 * position.
 */
static bool names_an_integer(const printer *p, const expr *e, bool is_named) {
  if (e->kind == EXPR_COLLATE || e->op == OP_PLUS || e->op == OP_NEGATE)
    return names_an_integer(p, argument(e, 0), is_named);
  if (e->kind == EXPR_ALIAS && prints_target(p, e)) return names_an_integer(p, e->target, true);
  return is_named && e->kind == EXPR_LITERAL && e->constant.type == VALUE_INTEGER;
}

/* One constant orders and groups as any other does. */
static void print_term(printer *p, const char *before, const expr *e) {
  put(p, before);
  if (names_an_integer(p, e, false))
    put(p, "NULL");
  else
    print_expr(p, e);
}

static void print_order(printer *p, order_list order) {
  for (int i = 0; i < order.count; i++) {
    print_term(p, i ? ", " : " ORDER BY ", order.at[i].key);
    if (order.at[i].descending) put(p, " DESC");
    if (order.at[i].nulls) put(p, " NULLS "), put(p, order.at[i].nulls);
  }
}

static void print_keywords(printer *p, const char *keywords) {
  if (keywords) put(p, " "), put(p, keywords);
}

static void print_window(printer *p, const window *frame) {
  if (!frame->is_reference) put(p, "(");
  if (frame->base) put_name(p, "", frame->base);
  print_list(p, " PARTITION BY ", frame->partition, 0);
  print_order(p, frame->order);
  print_keywords(p, frame->unit);
  if (frame->end.side) put(p, " BETWEEN");
  print_clause(p, " ", frame->start.distance);
  print_keywords(p, frame->start.side);
  if (frame->end.side) put(p, " AND");
  print_clause(p, " ", frame->end.distance);
  print_keywords(p, frame->end.side);
  print_keywords(p, frame->exclusion);
  if (!frame->is_reference) put(p, ")");
}

static void print_call(printer *p, const expr *e) {
  const char *name = e->function ? e->function->name : e->name;
  bool is_clock = !e->arguments.count && !e->has_star && !e->distinct && !e->filter && !e->over &&
                  word_in(name, "current_date current_time current_timestamp");
  /* Some known functions are keywords too, and need no quotes. */
  if (is_clock || (e->function && is_letter(name[0])))
    put(p, name);
  else
    print_name(&p->out, name);
  if (is_clock) return;
  put(p, e->has_star ? "(*" : e->distinct ? "(DISTINCT " : "(");
  print_list(p, "", e->arguments, 0);
  print_order(p, e->order);
  put(p, ")");
  print_clause(p, " FILTER (WHERE ", e->filter);
  if (e->filter) put(p, ")");
  if (e->over) put(p, " OVER "), print_window(p, e->over);
}

static void print_case(printer *p, const expr *e) {
  put(p, "CASE");
  int last = e->arguments.count - e->has_else;
  if (e->has_operand) print_clause(p, " ", argument(e, 0));
  for (int i = e->has_operand; i < last; i += 2) {
    print_clause(p, " WHEN ", argument(e, i));
    print_clause(p, " THEN ", argument(e, i + 1));
  }
  if (e->has_else) print_clause(p, " ELSE ", argument(e, last));
  put(p, " END");
}

const char *cast_type(const char *written) {
  static const char *const NAMES[] = {[AFFINITY_BLOB] = "BLOB", "TEXT", "NUMERIC", "REAL"};
  if (sqlite3_strlike("%int%", written, 0) == 0) return "INTEGER";
  return NAMES[*written ? affinity_of_type(written) : AFFINITY_NUMERIC];
}

static void print_subquery(printer *p, const char *before, const query *q) {
  put(p, before);
  print_query(p, q);
  put(p, ")");
}

static void print_test(printer *p, const expr *e) {
  print_operand(p, argument(e, 0), BINDS_EQUALITY);
  if (e->negated) put(p, " NOT");
  if (e->kind != EXPR_IN) {
    print_keywords(p, e->kind == EXPR_LIKE ? e->name : "BETWEEN");
    for (int i = 1; i < e->arguments.count; i++) {
      put(p, i == 1 ? " " : e->kind == EXPR_LIKE ? " ESCAPE " : " AND ");
      print_operand(p, argument(e, i), BINDS_BITS);
    }
  } else if (e->query) {
    print_subquery(p, " IN (", e->query);
  } else {
    put(p, " IN (");
    print_list(p, "", e->arguments, 1);
    put(p, ")");
  }
}

static void print_column(printer *p, const expr *e) {
  if (dissolved_definition(e)) return print_operand(p, dissolved_definition(e), BINDS_TIGHTEST);
  const char *qualifier = e->source ? e->source->label : e->qualifier;
  if (qualifier) put_name(p, "", qualifier);
  put_name(p, qualifier ? "." : "", e->source ? column_of(e)->sql_name : e->name);
}

static void print_alias(printer *p, const expr *e) {
  if (prints_target(p, e))
    print_expr(p, e->target);
  else if (is_plain_name(e->name))
    put(p, e->name);
  else /* in double quotes, a name that SQLite cannot find would pass as a string */
    print_quoted(&p->out, text_of(e->name), '`');
}

static void print_operation(printer *p, const expr *e) {
  const operator_info *info = &OPERATORS[e->op];
  if (e->kind == EXPR_BINARY) {
    print_operand(p, argument(e, 0), info->binds);
    put(p, " ");
  }
  put(p, info->spelling);
  const expr *last = argument(e, e->arguments.count - 1);
  /* Two minus signs with no space between them would start a comment. */
  bool may_be_signed = last->kind == EXPR_UNARY || last->kind == EXPR_ALIAS ||
                       (last->kind == EXPR_LITERAL && !last->name);
  if (info->binds != BINDS_UNARY || may_be_signed) put(p, " ");
  print_operand(p, last, info->binds + (e->kind == EXPR_BINARY));
}

void print_expr(printer *p, const expr *e) {

  switch (e->kind) {
  case EXPR_LITERAL: print_literal(p, e); break;
  case EXPR_PARAMETER:
    put(p, e->name);
    expr_list_add(p->arena, &p->parameters, (expr *)e);
    break;
  case EXPR_COLUMN: print_column(p, e); break;
  case EXPR_ALIAS: print_alias(p, e); break;
  case EXPR_UNARY:
  case EXPR_BINARY: print_operation(p, e); break;
  case EXPR_BETWEEN:
  case EXPR_IN:
  case EXPR_LIKE: print_test(p, e); break;
  case EXPR_CASE: print_case(p, e); break;
  case EXPR_CAST:
    print_clause(p, "CAST(", argument(e, 0));
    put(p, " AS "), put(p, cast_type(e->name)), put(p, ")");
    break;
  case EXPR_COLLATE:
    print_operand(p, argument(e, 0), BINDS_COLLATE);
    put_name(p, " COLLATE ", e->name);
    break;
  case EXPR_CALL: print_call(p, e); break;
  case EXPR_ROW: print_list(p, "(", e->arguments, 0), put(p, ")"); break;
  case EXPR_SUBQUERY: print_subquery(p, "(", e->query); break;
  case EXPR_EXISTS: print_subquery(p, "EXISTS (", e->query); break;
  }
}

static void print_common_table(printer *p, const common_table *cte) {
  put_name(p, "", cte->sql_name ? cte->sql_name : cte->name);
  for (int i = 0; i < cte->column_count; i++) put_name(p, i ? ", " : "(", cte->column_names[i]);
  put(p, cte->column_count ? ") AS" : " AS");
  print_keywords(p, cte->materialized);
  print_subquery(p, " (", cte->query);
}

static void print_sources(printer *p, source_list list);

static void print_source(printer *p, const source *from) {
  const char *name = from->cte ? from->cte->sql_name : from->table ? from->table->name : from->name;
  const char *label = from->label ? from->label : from->alias;
  if (from->group.count) {
    put(p, "("), print_sources(p, from->group), put(p, ")");
  } else if (from->query) {
    print_subquery(p, "(", from->query);
  } else if (from->cte && p->stands_alone && !from->cte->is_recursive) {
    put(p, "(WITH "), print_common_table(p, from->cte);
    put_name(p, " SELECT * FROM ", name), put(p, ")");
    name = nullptr;
  } else {
    put_name(p, "", name);
  }
  if (from->is_call) put(p, "("), print_list(p, "", from->arguments, 0), put(p, ")");
  if (label && !(name && strcmp(label, name) == 0)) put_name(p, " AS ", label);
  if (from->index_name) put_name(p, " INDEXED BY ", from->index_name);
  if (from->not_indexed) put(p, " NOT INDEXED");
}

/* Resolving turns NATURAL and USING into ON, so neither is printed. */
static void print_sources(printer *p, source_list list) {
  static const char *const JOINS[] = {", ",          " JOIN ",       " CROSS JOIN ",
                                      " LEFT JOIN ", " RIGHT JOIN ", " FULL JOIN "};
  for (int i = 0; i < list.count; i++) {
    if (i) put(p, JOINS[list.at[i]->join]);
    print_source(p, list.at[i]);
    print_clause(p, " ON ", list.at[i]->on);
  }
}

static void print_result_column(printer *p, const result_column *column) {
  const expr *e = column->value;
  const char *name = column->sql_name ? column->sql_name : column->alias;
  if (!e) {
    put(p, "*");
    return;
  }
  print_expr(p, e);
  bool is_implied = name && !column->alias && e->kind == EXPR_COLUMN && e->source &&
                    !e->source->is_dissolved && strcmp(column_of(e)->sql_name, name) == 0;
  if (name && !is_implied) put_name(p, " AS ", name);
}

static void print_core(printer *p, const select_core *core) {
  if (core->combiner) print_keywords(p, core->combiner), put(p, " ");
  if (core->rows.count) {
    print_list(p, "VALUES ", core->rows, 0);
    return;
  }
  put(p, core->distinct ? "SELECT DISTINCT " : "SELECT ");
  for (int i = 0; i < core->column_count; i++) {
    if (i) put(p, ", ");
    print_result_column(p, &core->columns[i]);
  }
  if (core->from.count) put(p, " FROM ");
  print_sources(p, core->from);
  print_clause(p, " WHERE ", core->where);
  for (int i = 0; i < core->group.count; i++)
    print_term(p, i ? ", " : " GROUP BY ", core->group.at[i]);
  print_clause(p, " HAVING ", core->having);
  for (int i = 0; i < core->window_count; i++) {
    put_name(p, i ? ", " : " WINDOW ", core->windows[i]->name);
    put(p, " AS ");
    print_window(p, core->windows[i]);
  }
}

void print_query(printer *p, const query *q) {
  for (int i = 0; i < q->cte_count; i++) {
    put(p, i ? ", " : "WITH RECURSIVE ");
    print_common_table(p, q->ctes[i]);
  }
  if (q->cte_count) put(p, " ");
  for (int i = 0; i < q->core_count; i++) print_core(p, q->cores[i]);
  print_order(p, q->order);
  print_clause(p, " LIMIT ", q->limit);
  print_clause(p, " OFFSET ", q->skip);
  if (q->is_fenced && !q->limit && !q->cores[q->core_count - 1]->rows.count)
    put(p, " LIMIT -1 OFFSET 0");
}

const char *print_finish(printer *p) {
  const char *sql = arena_adopt(p->arena, &p->out).at;
  return failed(p->arena->error) ? nullptr : sql;
}

bool print_bind(const printer *p, sqlite3_stmt *statement) {
  for (int i = 0; i < p->parameters.count; i++) {
    const expr *e = p->parameters.at[i];
    int place = sqlite3_bind_parameter_index(statement, e->name);
    int rc = e->pointer ? sqlite3_bind_pointer(statement, place, e->pointer, BOUND_POINTER, nullptr)
                        : value_bind(e->constant, statement, place);
    if (!error_check(p->arena->error, sqlite3_db_handle(statement), rc)) return false;
  }
  return true;
}

bool print_adopt(const printer *p, sqlite3_stmt *fresh, sqlite3_stmt **statement) {
  bool is_bound = fresh && print_bind(p, fresh);
  sqlite3_finalize(is_bound ? *statement : fresh);
  if (is_bound) *statement = fresh;
  return is_bound;
}
