/* SQL expressions, by precedence climbing. */
#include "base/number.h"
#include "sql/parser.h"

static expr *parse_above(parser *p, precedence floor);

static expr *node(parser *p, expr_kind kind) {
  return expr_new(p->arena, kind, parser_offset(p));
}

static expr *closed_by(parser *p, expr *e, const char *word) {
  return e && parser_expect(p, word) ? e : nullptr;
}

static expr *add_next(parser *p, expr *parent, precedence floor) {
  return parent ? expr_add(p->arena, parent, parse_above(p, floor)) : nullptr;
}

/* arguments = expr {"," expr} */
static expr *add_arguments(parser *p, expr *parent) {
  do parent = add_next(p, parent, BINDS_ANY);
  while (parent && parser_accept(p, ","));
  return parent;
}

/* Counts all that was parsed since `tallest` was reset into the height of `e`. */
static expr *rise_above_parts(parser *p, expr *e, int tallest_outside) {
  if (p->tallest >= e->height) e->height = p->tallest + 1;
  p->tallest = tallest_outside;
  return e;
}

/* subquery = query ")" */
static expr *add_subquery(parser *p, expr *e) {
  int outside = p->tallest;
  p->tallest = 0;
  if (!e || !(e->query = parse_query(p))) return nullptr;
  return closed_by(p, rise_above_parts(p, e, outside), ")");
}

static expr *parse_number(parser *p) {
  expr *e = node(p, EXPR_LITERAL);
  text written = p->at++->spelling;
  char *digits = e ? arena_copy(p->arena, written) : nullptr;
  if (!digits) return nullptr;
  size_t size = 0;
  for (size_t i = 0; i < written.size; i++)
    if (written.at[i] != '_') digits[size++] = written.at[i];
  digits[size] = '\0';
  e->name = digits;
  e->constant.type = VALUE_INTEGER;
  if (size > 2 && ascii_lower(digits[1]) == 'x') {
    uint64_t bits = 0;
    for (size_t i = 2; i < size; i++) bits = bits << 4 | (uint64_t)hex_digit(digits[i]);
    e->constant.integer = (int64_t)bits;
  } else if (!number_parse_integer((text){digits, size}, &e->constant.integer)) {
    e->constant.type = VALUE_REAL;
    number_parse_real((text){digits, size}, &e->constant.real);
  }
  return e;
}

static expr *parse_blob(parser *p) {
  text digits = {p->at->spelling.at + 2, p->at->spelling.size - 3};
  expr *e = node(p, EXPR_LITERAL);
  char *bytes = arena_alloc(p->arena, digits.size / 2);
  if (!e || !bytes) return nullptr;
  for (size_t i = 0; i < digits.size; i++) {
    if (digits.size % 2 || hex_digit(digits.at[i]) < 0)
      return parser_fail(p, "a blob of hexadecimal pairs"), nullptr;
    bytes[i / 2] = (char)((uint8_t)bytes[i / 2] * 16 + hex_digit(digits.at[i]));
  }
  e->constant = (value){VALUE_BLOB, {.bytes = {bytes, digits.size / 2}}};
  p->at++;
  return e;
}

static expr *parse_parameter(parser *p) {
  text spelling = p->at->spelling;
  if (p->holes) return p->at++, p->holes[spelling.at[1] - '1'];
  expr *e = node(p, EXPR_PARAMETER);
  p->at++;
  return e && (e->name = arena_copy(p->arena, spelling)) ? e : nullptr;
}

/* case = CASE [expr] WHEN expr THEN expr {WHEN expr THEN expr} [ELSE expr] END */
static expr *parse_case(parser *p) {
  expr *e = node(p, EXPR_CASE);
  p->at++;
  if (e && (e->has_operand = !parser_sees(p, "WHEN"))) e = add_next(p, e, BINDS_ANY);
  e = closed_by(p, e, "WHEN");
  do e = add_next(p, closed_by(p, add_next(p, e, BINDS_ANY), "THEN"), BINDS_ANY);
  while (e && parser_accept(p, "WHEN"));
  if (e && (e->has_else = parser_accept(p, "ELSE"))) e = add_next(p, e, BINDS_ANY);
  return closed_by(p, e, "END");
}

/* cast = CAST "(" expr AS {name} ["(" size ["," size] ")"] ")". SQLite ignores the sizes. */
static expr *parse_cast(parser *p) {
  expr *e = node(p, EXPR_CAST);
  p->at += 2;
  if (!closed_by(p, add_next(p, e, BINDS_ANY), "AS")) return nullptr;
  buffer type = {};
  for (const token *first = p->at;
       p->at->kind == TOKEN_WORD || p->at->kind == TOKEN_QUOTED || p->at->kind == TOKEN_STRING;
       p->at++) {
    /* SQLite reads no further than a first name that is quoted. */
    if (p->at != first && first->kind != TOKEN_WORD) continue;
    if (type.size) buffer_char(&type, ' ');
    buffer_text(&type, token_unquote(p->arena, p->at));
  }
  if (!(e->name = arena_adopt(p->arena, &type).at)) return nullptr;
  if (*e->name && parser_accept(p, "(")) {
    while (p->at->kind == TOKEN_NUMBER || token_in(p->at, ", + -")) p->at++;
    e = closed_by(p, e, ")");
  }
  return closed_by(p, e, ")");
}

/* substring(x FROM 1), extract(hour FROM x) and their kin. */
static void refuse_keyword_arguments(parser *p, const expr *call) {
  const char *spelling = function_spelling(call->name);
  if (word_in(call->name, "substring substr")) spelling = "use substr(x, start, length)";
  if (same_name(call->name, "trim")) spelling = "use trim(x, characters), ltrim() or rtrim()";
  parser_fail(p, "\",\" or \")\"");
  if (spelling) error_hint(p->arena->error, "%s", spelling);
}

/* over = OVER (name | "(" window ")") */
static window *parse_over(parser *p) {
  if (parser_sees(p, "(")) return parse_window(p);
  window *frame = ARENA_NEW(p->arena, window);
  if (frame) frame->is_reference = true;
  return frame && (frame->base = parse_name(p, "a window")) ? frame : nullptr;
}

/* call = name "(" ["*" | [DISTINCT | ALL] [arguments] [order_by]] ")" [FILTER "(" WHERE expr ")"]
 * [over] */
static expr *parse_call(parser *p) {
  expr *e = node(p, EXPR_CALL);
  if (!e || !(e->name = parse_name(p, "a function"))) return nullptr;
  p->at++;
  int outside = p->tallest;
  p->tallest = 0;
  if (!(e->has_star = parser_accept(p, "*"))) {
    if (!(e->distinct = parser_accept(p, "DISTINCT"))) parser_accept(p, "ALL");
    if (!parser_sees(p, ")") && !parser_sees(p, "ORDER") && !add_arguments(p, e)) return nullptr;
    if (!parse_order_by(p, &e->order)) return nullptr;
  }
  if (!parser_accept(p, ")")) return refuse_keyword_arguments(p, e), nullptr;
  if (parser_sees(p, "FILTER") && token_is(p->at + 1, "(")) {
    p->at += 2;
    if (!parser_expect(p, "WHERE") || !(e->filter = closed_by(p, parse_expr(p), ")")))
      return nullptr;
  }
  if (parser_sees(p, "OVER") &&
      (token_is(p->at + 1, "(") || p->at[1].kind == TOKEN_WORD || p->at[1].kind == TOKEN_QUOTED)) {
    p->at++;
    if (!(e->over = parse_over(p))) return nullptr;
  }
  return rise_above_parts(p, e, outside);
}

/* column = [[name "."] name "."] name */
static expr *parse_column(parser *p) {
  expr *e = node(p, EXPR_COLUMN);
  if (!e) return nullptr;
  e->is_quoted = p->at->kind != TOKEN_WORD;
  do {
    e->schema = e->qualifier;
    e->qualifier = e->name;
    if (!(e->name = parse_name(p, "a column"))) return nullptr;
  } while (!e->schema && parser_accept(p, "."));
  if (p->row && e->qualifier && strcmp(e->qualifier, "self") == 0) e->qualifier = p->row;
  return e;
}

/* parenthesized = "(" (query | arguments) ")" */
static expr *parse_parenthesized(parser *p) {
  int offset = parser_offset(p);
  if (starts_query(++p->at)) return add_subquery(p, expr_new(p->arena, EXPR_SUBQUERY, offset));
  expr *e = parse_above(p, BINDS_ANY);
  if (e && parser_accept(p, ","))
    e = add_arguments(p, expr_add(p->arena, expr_new(p->arena, EXPR_ROW, offset), e));
  return closed_by(p, e, ")");
}

static expr *parse_literal(parser *p) {
  expr *e = node(p, EXPR_LITERAL);
  const token *t = p->at++;
  if (e && t->kind == TOKEN_STRING) e->constant = text_value(token_unquote(p->arena, t));
  return failed(p->arena->error) ? nullptr : e;
}

static expr *parse_keyword_primary(parser *p) {
  if (parser_sees(p, "NULL")) return parse_literal(p);
  if (parser_sees(p, "CASE")) return parse_case(p);
  if (!parser_sees(p, "EXISTS")) return parser_fail(p, "an expression"), nullptr;
  expr *e = node(p, EXPR_EXISTS);
  p->at++;
  return add_subquery(p, closed_by(p, e, "("));
}

/* Kept out of the recursive function below, so that its locals are not on every level's stack. */
[[gnu::noinline]] static expr *parse_primary(parser *p) {
  switch (p->at->kind) {
  case TOKEN_NUMBER: return parse_number(p);
  case TOKEN_BLOB: return parse_blob(p);
  case TOKEN_PARAMETER: return parse_parameter(p);
  case TOKEN_STRING: return token_is(p->at + 1, ".") ? parse_column(p) : parse_literal(p);
  case TOKEN_WORD:
  case TOKEN_QUOTED:
    if (token_is(p->at + 1, "(")) return parser_sees(p, "CAST") ? parse_cast(p) : parse_call(p);
    if (parser_sees(p, "CURRENT_DATE") || parser_sees(p, "CURRENT_TIME") ||
        parser_sees(p, "CURRENT_TIMESTAMP")) {
      expr *e = node(p, EXPR_CALL);
      return e && (e->name = parse_name(p, "a function")) ? e : nullptr;
    }
    return parse_column(p);
  default: return parse_keyword_primary(p);
  }
}

/* operand = (NOT | "-" | "+" | "~") operand | parenthesized | primary */
static expr *parse_operand(parser *p) {
  static const operation PREFIXES[] = {OP_NOT, OP_NEGATE, OP_PLUS, OP_BIT_NOT};
  for (size_t i = 0; i < COUNT_OF(PREFIXES); i++) {
    if (!parser_sees(p, OPERATORS[PREFIXES[i]].spelling)) continue;
    expr *e = node(p, EXPR_UNARY);
    p->at++;
    if (e) e->op = PREFIXES[i];
    return add_next(p, e, OPERATORS[PREFIXES[i]].binds);
  }
  return parser_sees(p, "(") ? parse_parenthesized(p) : parse_primary(p);
}

/* in = IN ("(" [query | arguments] ")" | table) */
static expr *parse_in(parser *p, expr *e) {
  if (!parser_accept(p, "(")) {
    source_list table = {};
    if (!source_list_add(p->arena, &table, parse_named_source(p))) return nullptr;
    return (e->query = query_of_everything(p, table)) ? e : nullptr;
  }
  if (starts_query(p->at)) return add_subquery(p, e);
  return closed_by(p, parser_sees(p, ")") ? e : add_arguments(p, e), ")");
}

static const char *const MATCHERS[] = {"LIKE", "GLOB", "REGEXP", "MATCH", nullptr};

static bool starts_test(const token *t) {
  if (t->kind != TOKEN_WORD && t->kind != TOKEN_RESERVED) return false;
  if (token_is(t, "NOT")) return token_in(t + 1, "IN BETWEEN LIKE GLOB REGEXP MATCH NULL");
  return token_in(t, "IN BETWEEN LIKE GLOB REGEXP MATCH ISNULL NOTNULL");
}

/* test = [NOT] (in | BETWEEN expr AND expr | matcher expr [ESCAPE expr]) | ISNULL | NOTNULL | NOT
 * NULL */
[[gnu::noinline]] static expr *parse_test(parser *p, expr *left) {
  bool negated = parser_accept(p, "NOT") || parser_sees(p, "NOTNULL");
  if (token_in(p->at, "NULL ISNULL NOTNULL")) {
    p->at++;
    return expr_binary(p->arena, negated ? OP_IS_NOT : OP_IS, left,
                       expr_constant(p->arena, NULL_VALUE));
  }
  expr *e = expr_add(p->arena, expr_new(p->arena, EXPR_IN, left->offset), left);
  if (!e) return nullptr;
  e->negated = negated;
  if (parser_accept(p, "IN")) return parse_in(p, e);
  if (parser_accept(p, "BETWEEN")) {
    e->kind = EXPR_BETWEEN;
    return add_next(p, closed_by(p, add_next(p, e, BINDS_NOT), "AND"), BINDS_ORDER);
  }
  e->kind = EXPR_LIKE;
  e->name = parser_phrase(p, MATCHERS);
  e = add_next(p, e, BINDS_ORDER);
  return e && parser_accept(p, "ESCAPE") ? add_next(p, e, BINDS_ORDER) : e;
}

static operation binary_operation(const token *t) {
  if (t->kind != TOKEN_SYMBOL && t->kind != TOKEN_RESERVED) return OP_NONE;
  for (operation op = OP_OR; op < OP_NEGATE; op++)
    if (op != OP_NOT && token_is(t, OPERATORS[op].spelling)) return op;
  return token_is(t, "==") ? OP_EQ : token_is(t, "!=") ? OP_NE : OP_NONE;
}

/* is = IS [NOT] [DISTINCT FROM] */
static operation parse_rest_of_is(parser *p) {
  static const char *const DISTINCT_FROM[] = {"DISTINCT FROM", nullptr};
  bool negated = parser_accept(p, "NOT");
  return negated != (parser_phrase(p, DISTINCT_FROM) != nullptr) ? OP_IS_NOT : OP_IS;
}

/* expr = operand {operator expr | test | COLLATE name}, with no operator that binds below `floor`
 */
static expr *parse_above(parser *p, precedence floor) {
  expr *e = parser_descend(p, 1) ? parse_operand(p) : nullptr;
  while (e) {
    operation op = binary_operation(p->at);
    if (op && OPERATORS[op].binds >= floor) {
      p->at++;
      if (op == OP_IS) op = parse_rest_of_is(p);
      e = expr_binary(p->arena, op, e, parse_above(p, OPERATORS[op].binds + 1));
    } else if (floor <= BINDS_EQUALITY && starts_test(p->at)) {
      e = parse_test(p, e);
    } else if (floor <= BINDS_COLLATE && parser_accept(p, "COLLATE")) {
      e = expr_add(p->arena, expr_new(p->arena, EXPR_COLLATE, e->offset), e);
      if (e && !(e->name = parse_name(p, "a collation"))) e = nullptr;
    } else {
      break;
    }
  }
  p->depth--;
  return e;
}

expr *parse_expr(parser *p) {
  expr *e = parse_above(p, BINDS_ANY);
  if (e && e->height > p->tallest) p->tallest = e->height;
  return e;
}

bool parse_expr_list(parser *p, expr_list *list) {
  do {
    if (!expr_list_add(p->arena, list, parse_expr(p))) return false;
  } while (parser_accept(p, ","));
  return true;
}

expr *sql_template(arena *a, const char *sql, const char *row, expr *const *holes) {
  if (!sql || failed(a->error)) return nullptr;
  parser p = {.arena = a, .sql = text_of(sql), .row = row ? row : "self", .holes = holes};
  p.first = p.at = sql_tokenize(a, p.sql);
  expr *e = p.at ? parse_expr(&p) : nullptr;
  return e && (p.at->kind == TOKEN_END || parser_fail(&p, "the end")) ? e : nullptr;
}
