/* Logic, arithmetic and casts. */
#include "filter/compile.h"

#include <math.h>

#include "base/number.h"
#include "sql/parse.h"

enum { MOST_EFFORT = 300 * 1000, LONGEST_FLAT_RUN = 32 };

const char *type_name(field_type type) {
  static const char *const NAMES[] = {"text",        "a number", "a time",
                                      "a condition", "None",     "an attribute"};
  return NAMES[type];
}

void *refuse_term(compiler *c, const term *t, const char *message, const char *hint) {
  filter_refuse(c->arena, t->offset, message, hint);
  return nullptr;
}

static bool spend(compiler *c, int steps) {
  return (c->effort += steps) <= MOST_EFFORT ||
         filter_refuse(c->arena, NO_OFFSET, "the filter is too complex",
                       "write x in [a, b, ...] for a long run of alternatives");
}

expr *compile_template(compiler *c, const char *sql, const char *row, expr *const *holes) {
  if (!sql || !spend(c, (int)strlen(sql) / 4)) return nullptr;
  return sql_template(c->arena, sql, row ? row : GRAINS[c->grain].table, holes);
}

operand *new_operand(compiler *c, const term *t, field_type type, expr *sql) {
  operand *o = failed(c->arena->error) ? nullptr : ARENA_NEW(c->arena, operand);
  if (o) o->type = type, o->term = t, o->sql = sql;
  return o;
}

/* Older SQLite nests about a hundred parentheses, or a third of that when each opens on the right.
 * The tallest operand therefore goes first. */
expr *join_conditions(compiler *c, operation op, expr_list all) {
  if (all.count > LONGEST_FLAT_RUN) {
    int half = all.count / 2;
    expr *left = join_conditions(c, op, (expr_list){all.at, half});
    return expr_binary(c->arena, op, left,
                       join_conditions(c, op, (expr_list){all.at + half, all.count - half}));
  }
  int first = 0;
  for (int i = 1; i < all.count; i++)
    if (all.at[i]->height > 16 && all.at[i]->height > all.at[first]->height) first = i;
  expr *joined = all.count ? all.at[first] : nullptr;
  for (int i = 0; i < all.count; i++)
    if (i != first) joined = expr_binary(c->arena, op, joined, all.at[i]);
  return joined;
}

expr *compile_condition(compiler *c, const term *t) {
  operand *o = compile_operand(c, t);
  if (!o) return nullptr;
  if (o->type == TYPE_CONDITION && !o->is_parent) return o->sql;
  const char *hint = o->is_parent ? "write parent_span is None, or parent_span is not None"
                     : o->type == TYPE_ATTRIBUTE
                         ? "compare it: x == True, x == 'text' or x is not None"
                         : "compare it with something, as in latency_ms > 100 or name == 'plan'";
  return refuse_term(c, t,
                     arena_format(c->arena, "a condition is expected, and this is %s",
                                  o->is_parent ? "a span" : type_name(o->type)),
                     hint);
}

static expr *compile_logic(compiler *c, const term *t) {
  expr_list operands = {};
  for (int i = 0; i < t->count; i++)
    if (!expr_list_add(c->arena, &operands, compile_condition(c, t->parts[i]))) return nullptr;
  return join_conditions(c, t->op, operands);
}

/* Two of them cancel, which keeps a long run within what SQLite can parse. */
static expr *invert(compiler *c, operation op, expr *e) {
  return e && e->kind == EXPR_UNARY && e->op == op ? argument(e, 0) : expr_unary(c->arena, op, e);
}

static expr *as_number(compiler *c, const operand *o) {
  if (!o) return nullptr;
  if (is_omitted(o->term)) return o->sql;
  if (o->type == TYPE_NUMBER || (o->type == TYPE_ATTRIBUTE && !is_strict(c)))
    return read_operand(c, o, READ_NUMBER);
  const char *hint = o->type == TYPE_ATTRIBUTE ? "wrap it in float(...)"
                     : o->type == TYPE_TIME    ? "use latency_ms, or duration_ms for a session"
                                               : nullptr;
  return refuse_term(
      c, o->term,
      arena_format(c->arena, "a number is expected, and this is %s", type_name(o->type)), hint);
}

static bool can_be_joined(const operand *o) {
  return o->type == TYPE_TEXT || declared_type(o) == TYPE_ATTRIBUTE;
}

static expr *piece_of_text(compiler *c, const operand *o) {
  expr *e = read_operand(c, o, READ_RAW);
  return e && e->kind == EXPR_CAST ? argument(e, 0) : e;
}

static operand *compile_arithmetic(compiler *c, const term *t) {
  arena *a = c->arena;
  operand *left = compile_operand(c, t->parts[0]),
          *right = left ? compile_operand(c, t->parts[1]) : nullptr;
  if (!right) return nullptr;
  if (t->op == OP_ADD && !is_strict(c) && can_be_joined(left) && can_be_joined(right)) {
    /* The cast is what turns a number into text when it is compared with this. */
    expr *cast =
        expr_add(a, expr_new(a, EXPR_CAST, t->offset),
                 expr_binary(a, OP_CONCAT, piece_of_text(c, left), piece_of_text(c, right)));
    if (cast) cast->name = "TEXT";
    return new_operand(c, t, TYPE_TEXT, cast);
  }
  expr *first = as_number(c, left), *second = as_number(c, right);
  if (t->op == OP_DIVIDE)
    first = expr_binary(a, OP_MULTIPLY, first, expr_constant(a, real_value(1)));
  return new_operand(c, t, TYPE_NUMBER, expr_binary(a, t->op, first, second));
}

static operand *cast_to_number(compiler *c, const term *t, const operand *given) {
  double number;
  if (given->type == TYPE_ATTRIBUTE || (given->type == TYPE_NUMBER && !is_strict(c)))
    return new_operand(c, t, TYPE_NUMBER, read_operand(c, given, READ_NUMBER));
  if (!is_strict(c) && is_string(t->parts[0]) &&
      number_parse_real(t->parts[0]->constant.bytes, &number) && isfinite(number))
    return new_operand(c, t, TYPE_NUMBER, expr_constant(c->arena, real_value(number)));
  return refuse_term(c, t,
                     arena_format(c->arena, "%s() takes an attribute, and this is %s", t->name,
                                  type_name(given->type)),
                     nullptr);
}

static operand *cast_to_text(compiler *c, const term *t, operand *given) {
  if (declared_type(given) != TYPE_ATTRIBUTE && (given->type != TYPE_TEXT || is_strict(c)))
    return refuse_term(c, t,
                       arena_format(c->arena, "str() takes an attribute, and this is %s",
                                    type_name(declared_type(given))),
                       nullptr);
  operand *cast = new_operand(c, given->term, TYPE_TEXT, read_operand(c, given, READ_RAW));
  if (!cast) return nullptr;
  cast->is_stored_text =
      given->type == TYPE_ATTRIBUTE || (given->is_stored_text && !given->is_member);
  cast->is_upper_case = given->is_upper_case;
  return cast;
}

static operand *compile_call(compiler *c, const term *t) {
  if (is_reduction(t->name) && is_strict(c)) return compile_reduction(c, t);
  bool to_text = strcmp(t->name, "str") == 0,
       to_number = strcmp(t->name, "float") == 0 || (strcmp(t->name, "int") == 0 && !is_strict(c));
  if (!to_text && !to_number) {
    const char *hint =
        is_strict(c) ? "the functions are float, str, any, all, len, sum, min and max"
        : is_reduction(t->name)
            ? "that works on the collections of trace_filter() and session_filter()"
            : "the functions are float, int and str; search text with 'part' in name";
    return refuse_term(c, t, arena_format(c->arena, "there is no function %s()", t->name), hint);
  }
  operand *given = compile_operand(c, t->parts[0]);
  return !given ? nullptr : to_text ? cast_to_text(c, t, given) : cast_to_number(c, t, given);
}

static operand *compile_constant(compiler *c, const term *t) {
  field_type type = t->kind == TERM_NONE      ? TYPE_NULL
                    : t->kind == TERM_BOOLEAN ? TYPE_CONDITION
                    : is_string(t)            ? TYPE_TEXT
                                              : TYPE_NUMBER;
  return new_operand(c, t, type, expr_constant(c->arena, t->constant));
}

static operand *compile_sign(compiler *c, const term *t) {
  expr *number = as_number(c, compile_operand(c, t->parts[0]));
  return new_operand(c, t, TYPE_NUMBER, t->op == OP_NEGATE ? invert(c, OP_NEGATE, number) : number);
}

operand *compile_operand(compiler *c, const term *t) {
  if (!spend(c, 1)) return nullptr;
  switch (t->kind) {
  case TERM_NAME:
  case TERM_MEMBER:
  case TERM_SUBSCRIPT:
    return c->loop            ? compile_element(c, t)
           : is_annotation(t) ? compile_annotation(c, t)
                              : compile_name(c, t);
  case TERM_CALL: return compile_call(c, t);
  case TERM_SIGN: return compile_sign(c, t);
  case TERM_ARITHMETIC: return compile_arithmetic(c, t);
  case TERM_CHAIN: return new_operand(c, t, TYPE_CONDITION, compile_chain(c, t));
  case TERM_NOT:
    return new_operand(c, t, TYPE_CONDITION, invert(c, OP_NOT, compile_condition(c, t->parts[0])));
  case TERM_LOGIC: return new_operand(c, t, TYPE_CONDITION, compile_logic(c, t));
  case TERM_LIST:
    return refuse_term(c, t, "a list can only follow in or not in",
                       "write x in ['a', 'b']; to test that a key is there, write x is not None");
  case TERM_LOOP:
    return refuse_term(
        c, t, "a comprehension cannot stand here",
        "in a trace or session filter, put it inside any(), all(), len(), sum(), min() or max()");
  default: return compile_constant(c, t);
  }
}

expr *compile_filter(compiler *c, text filter) {
  if (filter.size <= LONGEST_FILTER && !filter_trim(filter).size) {
    if (!filter.size || !is_strict(c)) return expr_constant(c->arena, integer_value(1));
    return filter_refuse(c->arena, 0, "the filter is blank",
                         "pass the empty string to select every row"),
           nullptr;
  }
  const term *t = filter_parse(c->arena, filter, c->connection->params);
  if (t && t->kind == TERM_BOOLEAN)
    return refuse_term(c, t, "True or False alone is not a filter",
                       "pass the empty string to select every row");
  expr *condition = t ? compile_condition(c, t) : nullptr;
  return condition && c->annotation_count ? bind_annotations(c, condition) : condition;
}

expr *compile_number(compiler *c, text expression) {
  const term *t = filter_parse(c->arena, expression, c->connection->params);
  const operand *o = t ? compile_operand(c, t) : nullptr;
  if (!o) return nullptr;
  bool joins_attributes = o->type == TYPE_TEXT && t->kind == TERM_ARITHMETIC;
  if (joins_attributes)
    return refuse_term(c, t, "+ joins two attributes as text",
                       "write float(a) + float(b) to add them");
  expr *number = as_number(c, o);
  return number && c->annotation_count ? average_over_annotations(c, number) : number;
}

expr *compile_projection(compiler *c, text projection) {
  c->is_projection = true;
  const term *t = filter_parse(c->arena, projection, c->connection->params);
  if (!t) return nullptr;
  bool is_path = t->kind == TERM_NAME || t->kind == TERM_MEMBER || t->kind == TERM_SUBSCRIPT;
  if (!is_path || is_annotation(t) || filter_trim(projection).at != projection.at)
    return refuse_term(c, t, "a projection is one field or attribute path, with no space before it",
                       "write name, llm.model_name or metadata['key']");
  const operand *o = compile_name(c, t);
  return o ? read_operand(c, o, READ_RAW) : nullptr;
}
