/* Comparisons, lists and containment. */
#include "base/timestamp.h"
#include "catalog/attributes.h"
#include "filter/compile.h"

static bool is_literal(const term *t) {
  return t->kind == TERM_CONSTANT || t->kind == TERM_BOOLEAN || t->kind == TERM_NONE;
}

static expr *negate_if(compiler *c, bool negated, expr *e) {
  return negated ? expr_unary(c->arena, OP_NOT, e) : e;
}

static expr *timestamp_literal(compiler *c, const term *t) {
  int64_t micros;
  unsigned form;
  if (!timestamp_parse(t->constant.bytes, &micros, &form) ||
      (form != (TIMESTAMP_HAS_TIME | TIMESTAMP_HAS_ZONE) && !t->is_parameter))
    return refuse_term(c, t, "a time is expected, with its offset",
                       "write '2026-03-11T13:07:00Z' or '2026-03-11T15:07:00+02:00'");
  char stored[TIMESTAMP_SIZE + 1];
  timestamp_format(micros, stored);
  return expr_constant(c->arena, text_value(text_of(arena_copy(c->arena, text_of(stored)))));
}

static expr *upper_case_literal(compiler *c, text written) {
  char *upper = arena_copy(c->arena, written);
  for (char *at = upper; at && *at; at++)
    if (is_letter(*at)) *at &= ~0x20;
  return expr_constant(c->arena, text_value((text){upper, written.size}));
}

/* One side of a comparison, in the form that the other side calls for. */
static expr *facing(compiler *c, const operand *o, const operand *other, bool is_ordered) {
  if (is_string(o->term) && other->type == TYPE_TIME) return timestamp_literal(c, o->term);
  if (is_string(o->term) && other->is_upper_case)
    return upper_case_literal(c, o->term->constant.bytes);
  if (other->term->kind == TERM_BOOLEAN) return read_operand(c, o, READ_BOOLEAN);
  bool as_number = other->type == TYPE_NUMBER || (other->type == TYPE_ATTRIBUTE && is_ordered);
  return read_operand(c, o, as_number ? READ_NUMBER : READ_RAW);
}

static bool meets(const operand *a, const operand *b) {
  field_type own = declared_type(a), other = declared_type(b);
  return own == other || (own == TYPE_ATTRIBUTE && other != TYPE_TIME) ||
         (own == TYPE_TIME && is_string(b->term));
}

static const char *cure_for_mismatch(const operand *a, const operand *b) {
  if (a->type == TYPE_TIME) return "write the time as a string: '2026-03-11T13:07:00Z'";
  if (declared_type(a) != TYPE_NUMBER || b->type != TYPE_TEXT) return nullptr;
  return b->term->kind == TERM_ARITHMETIC
             ? "+ joins two attributes as text: write float(a) + float(b)"
             : "write a number without quotes, and text with them";
}

static bool check_types(compiler *c, const term *link, const operand *left, const operand *right) {
  arena *a = c->arena;
  if (left->is_parent || right->is_parent)
    return filter_refuse(a, link->offset, "parent_span can only be compared with None", nullptr);
  if (!meets(left, right) && !meets(right, left)) {
    const char *cure = cure_for_mismatch(left, right);
    return filter_refuse(a, link->offset,
                         arena_format(a, "%s cannot be compared with %s",
                                      type_name(declared_type(left)),
                                      type_name(declared_type(right))),
                         cure ? cure : cure_for_mismatch(right, left));
  }
  if (link->op < OP_LT) return true;
  if (left->type == TYPE_CONDITION || right->type == TYPE_CONDITION)
    return filter_refuse(a, link->offset, "conditions have no order", "use == or !=");
  bool has_text = left->type == TYPE_TEXT || right->type == TYPE_TEXT,
       has_time = left->type == TYPE_TIME || right->type == TYPE_TIME;
  return !is_strict(c) || !has_text || has_time ||
         filter_refuse(a, link->offset, "text has no order in a trace or session filter",
                       "use ==, != or in");
}

static expr *compare_with_none(compiler *c, const term *link, const operand *o) {
  if (link->op >= OP_LT)
    return refuse_term(c, link, "None has no order", "write x is None, or x is not None");
  if (o->is_parent) return negate_if(c, link->op == OP_EQ, o->sql);
  return expr_binary(c->arena, link->op == OP_EQ ? OP_IS : OP_IS_NOT, read_operand(c, o, READ_RAW),
                     expr_constant(c->arena, NULL_VALUE));
}

/* Without one, json_extract() gains nothing, and fails on attributes that are not JSON. */
static bool has_attribute_index(compiler *c) {
  int64_t count = 0;
  connection_read_integer(c->connection,
                          "SELECT count(*) FROM main.sqlite_master WHERE type = 'index' AND "
                          "tbl_name = 'spans' AND instr(lower(sql), 'json_extract')",
                          &count, c->arena->error);
  return count;
}

/* Two comparisons are respelled so that an index of Phoenix's can answer them. `test` has the
 * operand first, and only constants after it. */
static expr *reach_index(compiler *c, const operand *o, expr *test) {
  if (!test || is_strict(c) || c->for_few_rows || test->negated ||
      (test->kind == EXPR_BINARY && test->op != OP_EQ))
    return test;
  const expr *read = argument(test, 0);
  if (read->kind == EXPR_SUBQUERY && o->type == TYPE_TEXT && o->is_stored_text) {
    test->arguments.at[0] = expr_column(c->arena, "t", "trace_id");
    return compile_template(c, "self.trace_rowid IN (SELECT t.id FROM traces t WHERE ?1)", nullptr,
                            &test);
  }
  if (!is_call(read, "spans_attribute") || !is_indexed_path(argument(read, 1)->constant.bytes) ||
      !has_attribute_index(c))
    return test;
  test->arguments.at[0] =
      expr_add(c->arena, expr_call(c->arena, "json_extract", argument(read, 0)), argument(read, 1));
  return argument(test, 0) ? test : nullptr;
}

static expr *compare(compiler *c, const term *link, const operand *left, const operand *right) {
  if (!left || !right) return nullptr;
  if (left->type == TYPE_NULL || right->type == TYPE_NULL)
    return compare_with_none(c, link, left->type == TYPE_NULL ? right : left);
  bool has_boolean = left->term->kind == TERM_BOOLEAN || right->term->kind == TERM_BOOLEAN;
  if (link->link == LINK_IS && (is_strict(c) || !has_boolean))
    return refuse_term(c, link, "is only goes with None", "write == or !=");
  if (!check_types(c, link, left, right)) return nullptr;
  bool is_ordered = link->op >= OP_LT, is_reversed = is_string(left->term) && !is_ordered;
  if (is_reversed) {
    const operand *literal = left;
    left = right, right = literal;
  }
  expr *test = expr_binary(c->arena, link->op, facing(c, left, right, is_ordered),
                           facing(c, right, left, is_ordered));
  return is_string(right->term) ? reach_index(c, left, test) : test;
}

/* Gives false on an error; `*element` is the compiled item. */
static bool check_element(compiler *c, const term *item, const operand *first, operand **element) {
  if (item->kind == TERM_NONE)
    return filter_refuse(c->arena, item->offset, "a list cannot hold None",
                         "write x is None or x in [...]");
  if (is_strict(c) && !is_literal(item))
    return filter_refuse(c->arena, item->offset,
                         "a list in a trace or session filter holds only plain literals",
                         "write x == -1 or x == ...");
  if (!(*element = compile_operand(c, item))) return false;
  return !first || declared_type(first) == declared_type(*element) ||
         filter_refuse(c->arena, item->offset, "the elements of a list must have one type",
                       nullptr);
}

static expr *look_up_in_list(compiler *c, const term *link, const term *sought, const term *list) {
  if (is_literal(sought))
    return refuse_term(c, sought, "a literal cannot be looked up in a list",
                       "put the field first: name in ['a', 'b']");
  operand *x = compile_operand(c, sought), *first = nullptr, *element = nullptr;
  if (!x) return nullptr;
  if (x->is_parent || (is_strict(c) && (x->type == TYPE_TIME || x->type == TYPE_CONDITION)))
    return refuse_term(c, sought, "only text, a number or an attribute can be looked up in a list",
                       nullptr);
  if (!list->count) return expr_constant(c->arena, integer_value(link->op == OP_NE));
  bool all_literal = true;
  for (int i = 0; i < list->count; i++) all_literal &= is_literal(list->parts[i]);
  const term equality = {.kind = TERM_LINK, .op = OP_EQ, .offset = link->offset};
  expr_list tests = {};
  expr *in = expr_new(c->arena, EXPR_IN, link->offset);
  for (int i = 0; in && i < list->count; i++) {
    if (!check_element(c, list->parts[i], first, &element) || !element ||
        !check_types(c, &equality, x, element))
      return nullptr;
    bool stays_raw = is_strict(c) && element->type == TYPE_NUMBER;
    if (all_literal && !first)
      in = expr_add(c->arena, in,
                    stays_raw ? read_operand(c, x, READ_RAW) : facing(c, x, element, false));
    if (all_literal)
      in = expr_add(c->arena, in, facing(c, element, x, false));
    else if (!expr_list_add(c->arena, &tests,
                            compare(c, &equality, first ? compile_operand(c, sought) : x, element)))
      return nullptr;
    if (!first) first = element;
  }
  if (!in || !all_literal)
    return in ? negate_if(c, link->op == OP_NE, join_conditions(c, OP_OR, tests)) : nullptr;
  in->negated = link->op == OP_NE;
  return first && first->type == TYPE_TEXT ? reach_index(c, x, in) : in;
}

static expr *search_roots(compiler *c, const term *chain, const term *link, const term *needle) {
  const term *name = link->parts[0];
  if (chain->count > 2 || c->comparison_depth > 1 || !is_string(needle))
    return refuse_term(
        c, name,
        arena_format(c->arena, "%s can only be searched for a literal, in a comparison of its own",
                     name->name),
        "write 'part' in any_input");
  const field *f =
      field_named(GRAIN_SESSION, strcmp(name->name, "any_input") ? "last_output" : "first_input",
                  FIELD_IN_FILTER);
  const char *sql = arena_format(c->arena, "EXISTS (SELECT 1 %s AND spans_contains(%s, ?1))",
                                 GRAINS[GRAIN_SESSION].roots, f->sql);
  return compile_template(c, sql, nullptr, (expr *[]){expr_constant(c->arena, needle->constant)});
}

static expr *search_text(compiler *c, const term *sought, const term *searched) {
  operand *needle = compile_operand(c, sought),
          *haystack = needle ? compile_operand(c, searched) : nullptr;
  if (!haystack) return nullptr;
  if (declared_type(haystack) != TYPE_ATTRIBUTE && !haystack->is_stored_text)
    return refuse_term(c, searched, "in needs a list, a text field or an attribute after it",
                       "write 'part' in name to search text, or name in ['a', 'b'] for a list");
  if (is_strict(c) ? !is_string(sought)
                   : needle->type != TYPE_TEXT && declared_type(needle) != TYPE_ATTRIBUTE)
    return refuse_term(c, sought,
                       is_strict(c) ? "only a text literal can be searched for here"
                                    : "only text can be searched for",
                       "put it in quotes");
  return expr_add(c->arena,
                  expr_call(c->arena, "spans_contains", read_operand(c, haystack, READ_RAW)),
                  read_operand(c, needle, READ_RAW));
}

static expr *compile_link(compiler *c, const term *chain, const term *left, const term *link) {
  const term *right = link->parts[0];
  if ((link->link == LINK_IN || link->op >= OP_LT) && (is_omitted(left) || is_omitted(right)))
    return expr_constant(c->arena, NULL_VALUE);
  if (link->link != LINK_IN) {
    const operand *first = compile_operand(c, left);
    return first ? compare(c, link, first, compile_operand(c, right)) : nullptr;
  }
  if (right->kind == TERM_LIST) return look_up_in_list(c, link, left, right);
  bool names_roots =
      c->grain == GRAIN_SESSION && !c->loop && right->kind == TERM_NAME &&
      (strcmp(right->name, "any_input") == 0 || strcmp(right->name, "any_output") == 0);
  return negate_if(c, link->op == OP_NE,
                   names_roots ? search_roots(c, chain, link, left) : search_text(c, left, right));
}

expr *compile_chain(compiler *c, const term *chain) {
  expr_list links = {};
  const term *left = chain->parts[0];
  c->comparison_depth++;
  for (int i = 1; i < chain->count; left = chain->parts[i++]->parts[0])
    if (!expr_list_add(c->arena, &links, compile_link(c, chain, left, chain->parts[i])))
      return nullptr;
  c->comparison_depth--;
  return join_conditions(c, OP_AND, links);
}
