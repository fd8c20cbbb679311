/* The grammar that the three grains share. */
#include "filter/syntax.h"

typedef struct {
  arena *arena;
  const word *at;
  int depth;
} parser;

/* What people type out of SQL's or C's habit, in any case. */
static const struct {
  const char *words, *cure;
} CURES[] = {
    {"=", "write == to compare"},
    {"<>", "write != for \"is not equal\""},
    {"and && &", "write and, in lower case"},
    {"or || |", "write or, in lower case"},
    {"not ! ~", "write not, in lower case"},
    {"in", "write in, in lower case"},
    {"is", "write x is None, or x is not None"},
    {"like ilike contains", "write 'part' in name, which ignores case"},
    {"between", "write 10 <= latency_ms <= 20"},
    {"** ^", "multiply instead: there is no power operator"},
    {"//", "write /"},
    {"{", "write a list in square brackets: x in ['a', 'b']"},
    {"“ ” ‘ ’", "write straight quotes: ' or \""},
    {"if", "there is no conditional expression: write (a and b) or (not a and c)"},
    {"for", "a comprehension goes inside any(), all(), len(), sum(), min() or max()"},
    {";", "leave the semicolon out"},
};

static bool is_word(const word *w, const char *spelling) {
  return w->kind != WORD_CONSTANT && w->spelling.at[0] == spelling[0] &&
         text_is(w->spelling, spelling);
}

static bool accept(parser *p, const char *spelling) {
  bool seen = is_word(p->at, spelling);
  p->at += seen;
  return seen;
}

static void *fail(parser *p, const char *expected) {
  const char *found = arena_copy(p->arena, text_prefix(text_trim(p->at->spelling), 40)),
             *cure = nullptr;
  if (!found) return nullptr;
  for (size_t i = 0; !cure && i < COUNT_OF(CURES); i++)
    if (word_in(found, CURES[i].words)) cure = CURES[i].cure;
  if (p->at->kind == WORD_KEYWORD && is_word(p->at + 1, "."))
    cure = "a Python keyword cannot be a name: write attributes['...']";
  const char *message =
      p->at->kind == WORD_END
          ? arena_format(p->arena, "the filter ends where %s is expected", expected)
          : arena_format(p->arena, "%s is expected, not %s", expected, found);
  filter_refuse(p->arena, p->at->offset, message, cure);
  return nullptr;
}

static term *new_term(parser *p, term_kind kind, int offset) {
  term *t = ARENA_NEW(p->arena, term);
  if (t) *t = (term){.kind = kind, .offset = offset, .height = 1};
  return t;
}

static term *too_deep(parser *p, int offset) {
  filter_refuse(p->arena, offset, "the filter nests more than 500 deep", nullptr);
  return nullptr;
}

static term *add(parser *p, term *parent, term *part) {
  term **slot = parent && part ? ARENA_PUSH(p->arena, parent->parts, parent->count) : nullptr;
  if (!slot) return nullptr;
  *slot = part;
  if (part->height >= parent->height) parent->height = part->height + 1;
  return parent->height <= TALLEST_TERM ? parent : too_deep(p, part->offset);
}

/* A term of `kind` whose first part is `first`. */
static term *around(parser *p, term_kind kind, operation op, term *first) {
  term *t = first ? new_term(p, kind, first->offset) : nullptr;
  if (t) t->op = op;
  return add(p, t, first);
}

static term *closed_by(parser *p, term *t, const char *closer) {
  return !t || accept(p, closer) ? t : fail(p, closer);
}

static term *named(parser *p, term *t) {
  if (!t) return nullptr;
  if (p->at->kind == WORD_NAME)
    return (t->name = arena_copy(p->arena, p->at++->spelling)) ? t : nullptr;
  if (p->at->kind != WORD_KEYWORD) return fail(p, "a name");
  filter_refuse(p->arena, p->at->offset, "a Python keyword cannot be a name",
                "write attributes['a']['class'] for such a key");
  return nullptr;
}

static term *parse_or(parser *p);
static term *parse_postfix(parser *p);

/* loop = expr "for" NAME "in" postfix {"if" expr} */
static term *parse_loop(parser *p, term *element) {
  p->at++;
  term *loop = closed_by(p, named(p, around(p, TERM_LOOP, OP_NONE, element)), "in");
  loop = loop ? add(p, loop, parse_postfix(p)) : nullptr;
  while (loop && accept(p, "if")) loop = add(p, loop, parse_or(p));
  if (!loop || !is_word(p->at, "for")) return loop;
  filter_refuse(p->arena, p->at->offset, "a comprehension has one for",
                "nest them: any(any(... for c in s.children) for s in spans)");
  return nullptr;
}

/* bracketed = "(" expr ")" | list | "[" loop "]" */
static term *parse_bracketed(parser *p) {
  bool is_square = is_word(p->at, "[");
  const char *closer = is_square ? "]" : ")";
  term *list = new_term(p, TERM_LIST, p->at++->offset);
  while (list && !is_word(p->at, closer)) {
    term *item = parse_or(p);
    if (item && !list->count && is_word(p->at, "for")) {
      list = parse_loop(p, item);
      break;
    }
    if (!is_square && !list->count && !is_word(p->at, ",")) return closed_by(p, item, closer);
    list = add(p, list, item);
    if (!accept(p, ",")) break;
  }
  if (list) list->in_square_brackets = is_square;
  return closed_by(p, list, closer);
}

/* atom = NAME | NUMBER | STRING+ | True | False | None | bracketed */
static term *parse_atom(parser *p) {
  const word *w = p->at;
  if (is_word(w, "(") || is_word(w, "[")) return parse_bracketed(p);
  if (w->kind == WORD_NAME) return named(p, new_term(p, TERM_NAME, w->offset));
  bool is_boolean = is_word(w, "True") || is_word(w, "False");
  if (w->kind != WORD_CONSTANT && !is_boolean && !is_word(w, "None")) return fail(p, "a value");
  term *t = new_term(p,
                     is_boolean                 ? TERM_BOOLEAN
                     : w->kind == WORD_CONSTANT ? TERM_CONSTANT
                                                : TERM_NONE,
                     p->at++->offset);
  if (t) t->is_parameter = w->is_parameter;
  if (t) t->constant = is_boolean ? integer_value(is_word(w, "True")) : w->constant;
  return t;
}

static term *refuse_method(parser *p, const term *callee) {
  const char *name = callee->kind == TERM_MEMBER ? callee->name : "";
  const char *cure =
      word_in(name, "startswith endswith contains find includes match")
          ? "write 'part' in name, which ignores case; for a prefix alone, use SQL's LIKE 'part%' "
            "on the result"
      : word_in(name, "lower upper casefold") ? "leave it out: 'part' in name already ignores case"
      : word_in(name, "get") ? "write metadata['key'], which is None when the key is missing"
                             : "the functions are float, int and str; and any, all, len, sum, min "
                               "and max over a collection";
  filter_refuse(p->arena, p->at->offset - (int)strlen(name),
                *name ? arena_format(p->arena, "there is no method .%s()", name)
                      : "this cannot be called",
                cure);
  return nullptr;
}

/* call = NAME "(" (expr | loop) ")" */
static term *parse_call(parser *p, term *call) {
  if (call->kind != TERM_NAME) return refuse_method(p, call);
  p->at++;
  call->kind = TERM_CALL;
  term *given = is_word(p->at, ")") ? nullptr : parse_or(p);
  if (given && is_word(p->at, "for"))
    given = parse_loop(p, given);
  else if (given && is_word(p->at + 1, ")"))
    accept(p, ",");
  if (given && !is_word(p->at, ",")) return closed_by(p, add(p, call, given), ")");
  filter_refuse(p->arena, call->offset,
                arena_format(p->arena, "%s() takes one argument here", call->name), nullptr);
  return nullptr;
}

/* postfix = atom {"." NAME | "[" expr "]" | call} */
static term *parse_postfix(parser *p) {
  term *t = parse_atom(p);
  while (t) {
    if (accept(p, "."))
      t = named(p, around(p, TERM_MEMBER, OP_NONE, t));
    else if (accept(p, "["))
      t = closed_by(p, add(p, around(p, TERM_SUBSCRIPT, OP_NONE, t), parse_or(p)), "]");
    else if (is_word(p->at, "("))
      t = parse_call(p, t);
    else
      break;
  }
  return t;
}

static term *parse_prefixed(parser *p, term_kind kind, operation op,
                            term *(*parse_operand)(parser *)) {
  int offset = p->at++->offset;
  term *t = ++p->depth > TALLEST_TERM ? too_deep(p, offset) : around(p, kind, op, parse_operand(p));
  p->depth--;
  if (t) t->offset = offset;
  return t;
}

/* unary = ("+" | "-") unary | postfix */
static term *parse_unary(parser *p) {
  operation op = is_word(p->at, "-") ? OP_NEGATE : is_word(p->at, "+") ? OP_PLUS : OP_NONE;
  return op ? parse_prefixed(p, TERM_SIGN, op, parse_unary) : parse_postfix(p);
}

static operation take_operator(parser *p, operation first, operation last) {
  for (operation op = first; p->at->kind == WORD_SYMBOL && op <= last; op++)
    if (accept(p, OPERATORS[op].spelling)) return op;
  return OP_NONE;
}

/* product = unary {("*" | "/" | "%") unary} */
static term *parse_product(parser *p) {
  term *t = parse_unary(p);
  for (operation op; t && (op = take_operator(p, OP_MULTIPLY, OP_REMAINDER));)
    t = add(p, around(p, TERM_ARITHMETIC, op, t), parse_unary(p));
  return t;
}

/* sum = product {("+" | "-") product} */
static term *parse_sum(parser *p) {
  term *t = parse_product(p);
  for (operation op; t && (op = take_operator(p, OP_ADD, OP_SUBTRACT));)
    t = add(p, around(p, TERM_ARITHMETIC, op, t), parse_product(p));
  return t;
}

static operation take_comparison(parser *p, link_kind *kind) {
  *kind = LINK_COMPARE;
  if (accept(p, "==")) return OP_EQ;
  if (accept(p, "!=")) return OP_NE;
  if (accept(p, "is")) return *kind = LINK_IS, accept(p, "not") ? OP_NE : OP_EQ;
  bool negated = is_word(p->at + 1, "in") && accept(p, "not");
  if (accept(p, "in")) return *kind = LINK_IN, negated ? OP_NE : OP_EQ;
  return take_operator(p, OP_LT, OP_GE);
}

/* compare = sum {comparison sum} */
static term *parse_comparison(parser *p) {
  term *t = parse_sum(p);
  for (bool is_first = true; t; is_first = false) {
    int offset = p->at->offset;
    link_kind kind;
    operation op = take_comparison(p, &kind);
    if (!op) break;
    term *link = around(p, TERM_LINK, op, parse_sum(p));
    if (link) link->link = kind, link->offset = offset;
    t = add(p, is_first ? around(p, TERM_CHAIN, OP_NONE, t) : t, link);
  }
  return t;
}

/* not = "not" not | compare */
static term *parse_not(parser *p) {
  if (p->at->kind == WORD_NAME && text_is(p->at->spelling, "NOT") && p->at[1].kind == WORD_NAME)
    return fail(p, "a value");
  return is_word(p->at, "not") ? parse_prefixed(p, TERM_NOT, OP_NOT, parse_not)
                               : parse_comparison(p);
}

static term *parse_logic(parser *p, const char *keyword, operation op,
                         term *(*parse_operand)(parser *)) {
  term *t = parse_operand(p);
  if (t && is_word(p->at, keyword)) t = around(p, TERM_LOGIC, op, t);
  while (t && accept(p, keyword)) t = add(p, t, parse_operand(p));
  return t;
}

/* and = not {"and" not} */
static term *parse_and(parser *p) {
  return parse_logic(p, "and", OP_AND, parse_not);
}

/* expr = and {"or" and} */
static term *parse_or(parser *p) {
  return parse_logic(p, "or", OP_OR, parse_and);
}

term *filter_parse(arena *a, text whole, text params) {
  parser p = {a, filter_tokenize(a, whole, params), 0};
  term *t = p.at ? parse_or(&p) : nullptr;
  return !t || p.at->kind == WORD_END ? t : fail(&p, "an operator or the end");
}
