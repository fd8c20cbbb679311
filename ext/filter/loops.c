/* Comprehensions: any, all, len, sum, min and max over a collection. */
#include "base/nearest.h"
#include "catalog/collections.h"
#include "filter/compile.h"

struct loop_scope {
  const loop_scope *outer;
  const char *variable, *alias;
  const collection *over;
};

bool is_reduction(const char *name) {
  return text_is_among(text_of(name), "any all len sum min max");
}

bool is_collection(grain g, const char *name) {
  return collection_named(g, ELEMENT_NONE, name);
}

static const loop_scope *scope_of(const compiler *c, const term *t) {
  for (const loop_scope *scope = c->loop; scope && t->kind == TERM_NAME; scope = scope->outer)
    if (strcmp(scope->variable, t->name) == 0) return scope;
  return nullptr;
}

static operand *read_field(compiler *c, const term *t, element_kind element, const char *row) {
  const field *f = element_field(c->grain, element, t->name);
  if (!f) {
    const char *names = element_field_names(c->grain, element), *rest = names;
    nearest search = {.wanted = text_of(t->name)};
    for (text name; next_word(&rest, &name);) nearest_offer(&search, name);
    const char *hint = search.best.at ? arena_format(c->arena, "did you mean %.*s?",
                                                     (int)search.best.size, search.best.at)
                                      : arena_format(c->arena, "its fields are: %s", names);
    return refuse_term(c, t, arena_format(c->arena, "this element has no field %s", t->name), hint);
  }
  operand *o = field_operand(c, t, GRAIN_SPAN, f, row);
  /* Their indexes span the whole database, and must not tempt SQLite away from the trace's. */
  if (o && text_is_among(text_of(f->name), "parent_id start_time"))
    o->sql = expr_unary(c->arena, OP_PLUS, o->sql);
  return o && o->sql ? o : nullptr;
}

static operand *read_parent(compiler *c, const term *t, const loop_scope *scope, bool has_field) {
  operand *o = has_field
                   ? read_field(c, t, ELEMENT_SPAN, "p")
                   : new_operand(c, t, TYPE_CONDITION, expr_constant(c->arena, integer_value(1)));
  if (!o) return nullptr;
  const char *sql = "EXISTS (SELECT ?1 FROM spans p WHERE p.span_id = self.parent_id AND "
                    "+p.trace_rowid = self.trace_rowid)";
  o->is_parent = !has_field;
  o->sql = compile_template(c, has_field ? strchr(sql, '(') : sql, scope->alias, &o->sql);
  return o->sql ? o : nullptr;
}

operand *compile_element(compiler *c, const term *t) {
  const term *owner = t->kind == TERM_MEMBER ? t->parts[0] : t;
  bool via_parent = owner->kind == TERM_MEMBER && strcmp(owner->name, "parent_span") == 0;
  const loop_scope *scope = scope_of(c, via_parent ? owner->parts[0] : owner);
  if (!scope || t->kind != TERM_MEMBER)
    return refuse_term(
        c, t, "inside a comprehension, only fields of the loop variable can be read",
        arena_format(c->arena, "write %s.field, and test anything else outside the comprehension",
                     c->loop->variable));
  if (scope != c->loop && c->grain == GRAIN_SESSION)
    return refuse_term(c, t, "in a session filter, an inner loop cannot read the outer variable",
                       "test it in the outer loop's if");
  bool has_parent = c->grain == GRAIN_TRACE && scope->over->element == ELEMENT_SPAN;
  if (has_parent && (via_parent || strcmp(t->name, "parent_span") == 0))
    return read_parent(c, t, scope, via_parent);
  return read_field(c, via_parent ? owner : t, scope->over->element, scope->alias);
}

static const collection *find_collection(compiler *c, const term *named, const char **owner_alias) {
  const loop_scope *outer = c->loop;
  bool is_nested = named->kind == TERM_MEMBER && outer && scope_of(c, named->parts[0]) == outer;
  element_kind owner = is_nested ? outer->over->element : ELEMENT_NONE;
  const collection *found = is_nested || named->kind == TERM_NAME
                                ? collection_named(c->grain, owner, named->name)
                                : nullptr;
  *owner_alias = is_nested ? outer->alias : GRAINS[c->grain].table;
  if (found && (!outer || is_nested || (c->grain == GRAIN_TRACE && found == outer->over)))
    return found;
  buffer names = {};
  for (const collection *each = COLLECTIONS; each->name; each++)
    if (each->grain == c->grain && each->owner == (outer ? outer->over->element : ELEMENT_NONE))
      buffer_format(&names, "%s%s%s%s", names.size ? ", " : "the collections here are ",
                    outer ? outer->variable : "", outer ? "." : "", each->name);
  const char *hint = arena_adopt(c->arena, &names).at;
  return refuse_term(c, named, "this cannot be looped over here", hint && *hint ? hint : nullptr);
}

static const char *rows_of(compiler *c, const loop_scope *scope, const char *owner_alias) {
  buffer rows = {};
  for (const char *at = scope->over->rows; *at; at++) {
    if (*at == '$' || *at == '^')
      buffer_string(&rows, *at == '$' ? scope->alias : owner_alias);
    else
      buffer_char(&rows, *at);
  }
  return arena_adopt(c->arena, &rows).at;
}

static operand *check_element(compiler *c, const term *call, const term *loop) {
  const term *element = loop->parts[0];
  if (text_is_among(text_of(call->name), "len")) {
    if (loop->in_square_brackets && scope_of(c, element) == c->loop)
      return new_operand(c, element, TYPE_NUMBER, nullptr);
    return refuse_term(c, element, "len() counts a list of the loop variable itself",
                       "write len([s for s in spans if ...])");
  }
  if (text_is_among(text_of(call->name), "any all")) {
    if (element->kind == TERM_BOOLEAN)
      return refuse_term(c, element, "True or False alone is not a test of an element",
                         "write len([s for s in spans]) > 0");
    return new_operand(c, element, TYPE_CONDITION, compile_condition(c, element));
  }
  operand *o = compile_operand(c, element);
  bool takes_times = c->grain == GRAIN_TRACE && !text_is_among(text_of(call->name), "sum");
  if (!o || o->type == TYPE_NUMBER || (o->type == TYPE_TIME && takes_times)) return o;
  return refuse_term(
      c, element,
      arena_format(c->arena, "%s() takes numbers, and this is %s", call->name, type_name(o->type)),
      o->type == TYPE_CONDITION ? "to count, write len([s for s in spans if ...])" : nullptr);
}

/* ?1 is the element, and ?2 the conditions. An aggregate that read only an outer loop would belong
 * to that loop's query, which the FILTER prevents. SQLite 3.40 would fold IS NOT NULL away. */
static const char *reduction_sql(compiler *c, const char *name, const char *rows,
                                 bool has_conditions) {
  const char *conditions = has_conditions ? " AND ?2" : "",
             *own = c->loop->outer ? " FILTER (WHERE self.id = self.id)" : "";
  if (text_is_among(text_of(name), "any"))
    return arena_format(c->arena, "EXISTS (SELECT 1 FROM %s%s AND ?1)", rows, conditions);
  if (text_is_among(text_of(name), "all"))
    return arena_format(c->arena, "NOT EXISTS (SELECT 1 FROM %s%s AND ?1 IS NOT 1)", rows,
                        conditions);
  if (text_is_among(text_of(name), "len"))
    return arena_format(c->arena, "(SELECT count(*) FROM %s%s)", rows, conditions);
  if (text_is_among(text_of(name), "sum"))
    return arena_format(c->arena, "(SELECT coalesce(sum(?1)%s, 0) FROM %s%s)", own, rows,
                        conditions);
  return arena_format(c->arena, "(SELECT %s(?1)%s FROM %s%s)", name, own, rows, conditions);
}

static operand *compile_loop(compiler *c, const term *call, const term *loop, const char *rows) {
  operand *element = rows ? check_element(c, call, loop) : nullptr;
  expr_list conditions = {};
  for (int i = 2; element && i < loop->count; i++)
    if (!expr_list_add(c->arena, &conditions, compile_condition(c, loop->parts[i]))) return nullptr;
  if (!element) return nullptr;
  expr *holes[] = {element->sql,
                   conditions.count ? join_conditions(c, OP_AND, conditions) : nullptr};
  return new_operand(c, call, element->type,
                     compile_template(c, reduction_sql(c, call->name, rows, conditions.count),
                                      c->loop->alias, holes));
}

operand *compile_reduction(compiler *c, const term *call) {
  const term *loop = call->parts[0];
  if (loop->kind != TERM_LOOP)
    return refuse_term(
        c, call, arena_format(c->arena, "%s() takes a comprehension", call->name),
        "write any(s.status_code == 'ERROR' for s in spans), or len([s for s in spans])");
  if (c->loop && c->loop->outer)
    return refuse_term(c, call, "comprehensions nest two deep at most", nullptr);
  if (is_collection(c->grain, loop->name) ||
      (c->loop && strcmp(c->loop->variable, loop->name) == 0))
    return refuse_term(c, loop, arena_format(c->arena, "the name %s is taken", loop->name),
                       "give the loop variable another");
  const char *owner_alias;
  loop_scope scope = {c->loop, loop->name, arena_format(c->arena, "e%d", ++c->loop_count),
                      find_collection(c, loop->parts[1], &owner_alias)};
  if (!scope.over || !scope.alias) return nullptr;
  c->loop = &scope;
  operand *result = compile_loop(c, call, loop, rows_of(c, &scope, owner_alias));
  c->loop = scope.outer;
  return result;
}
