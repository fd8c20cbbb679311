/* annotations['name'].score and its kin. A row is kept when some choice of one annotation for each
 * name makes the filter true. The search for that choice is put around as little as it can be. */
#include "base/nearest.h"
#include "catalog/policy.h"
#include "filter/compile.h"

#define ALIAS_PREFIX "annotation_"

typedef uint64_t annotation_set;

static const term *accessor_of(const term *t) {
  return t->kind == TERM_MEMBER ? t->parts[0] : t;
}

bool is_annotation(const term *t) {
  const term *accessor = accessor_of(t),
             *name = accessor->kind == TERM_SUBSCRIPT ? accessor->parts[0] : nullptr;
  return name && name->kind == TERM_NAME &&
         word_in(name->name, "annotations evals trace_annotations session_annotations");
}

static bool find_table(compiler *c, const term *name, annotation_use *use) {
  static const char *const OWN_ACCESSOR[GRAIN_COUNT] = {"annotations", "trace_annotations",
                                                        "session_annotations"};
  bool is_own = !strcmp(name->name, OWN_ACCESSOR[c->grain]) ||
                (c->grain == GRAIN_SPAN && !strcmp(name->name, "evals"));
  bool is_traces = c->grain == GRAIN_SPAN && !strcmp(name->name, OWN_ACCESSOR[GRAIN_TRACE]);
  const grain_info *owner = &GRAINS[is_own ? c->grain : GRAIN_TRACE];
  *use = (annotation_use){owner->annotation_table, owner->annotation_owner,
                          is_own ? "id" : "trace_rowid", .offset = name->offset};
  return is_own || is_traces ||
         refuse_term(c, name,
                     arena_format(c->arena, "a %s filter has no %s[...]", GRAINS[c->grain].name,
                                  name->name),
                     arena_format(c->arena, "write %s['name']%s", OWN_ACCESSOR[c->grain],
                                  is_strict(c)
                                      ? ", or any(a.name == 'name' for a in span_annotations)"
                                      : ""));
}

static bool check_name(compiler *c, const term *name) {
  const policy *p = c->connection->policy;
  if (!is_string(name) || !name->constant.bytes.size)
    return refuse_term(c, name, "an annotation's name must be a string that is not empty", nullptr);
  if (policy_allows_annotation(p, name->constant.bytes)) return true;
  nearest search = {.wanted = name->constant.bytes};
  for (const policy *level = p; level; level = level->outer)
    for (int i = 0; i < level->annotation_count; i++)
      if (policy_allows_annotation(p, text_of(level->annotation_names[i])))
        nearest_offer(&search, text_of(level->annotation_names[i]));
  return refuse_term(c, name, "the policy allows no annotation of this name",
                     search.best.at ? arena_format(c->arena, "did you mean %Q?", search.best.at)
                                    : "span_fields lists the names");
}

static const annotation_use *note_use(compiler *c, const term *t, annotation_use use) {
  for (int i = 0; i < c->annotation_count; i++)
    if (c->annotations[i].table == use.table && text_equal(c->annotations[i].name, use.name))
      return &c->annotations[i];
  if (c->annotation_count == MOST_ANNOTATION_NAMES)
    return refuse_term(c, t, "a filter can use at most 63 annotation names", nullptr);
  use.alias = arena_format(c->arena, ALIAS_PREFIX "%d", c->annotation_count);
  annotation_use *slot =
      use.alias ? ARENA_PUSH(c->arena, c->annotations, c->annotation_count) : nullptr;
  if (slot) *slot = use;
  return slot;
}

/* Whether the row has such an annotation that meets `condition`, which may be NULL. Where that does
 * not look at the row, SQLite can start from the few annotations rather than from every row. */
static expr *has_annotation(compiler *c, const annotation_use *use, expr *condition,
                            bool looks_at_row) {
  const char *a = use->alias, *rest = condition ? " AND ?2" : "";
  const char *sql =
      looks_at_row || c->for_few_rows
          ? arena_format(c->arena,
                         "EXISTS (SELECT 1 FROM %s %s WHERE %s.%s = self.%s AND %s.name = ?1%s)",
                         use->table, a, a, use->owner, use->key, a, rest)
          : arena_format(c->arena, "self.%s IN (SELECT %s.%s FROM %s %s WHERE %s.name = ?1%s)",
                         use->key, a, use->owner, use->table, a, a, rest);
  return compile_template(c, sql, nullptr,
                          (expr *[]){expr_constant(c->arena, text_value(use->name)), condition});
}

operand *compile_annotation(compiler *c, const term *t) {
  const term *accessor = accessor_of(t);
  annotation_use wanted;
  if (!find_table(c, accessor->parts[0], &wanted) || !check_name(c, accessor->parts[1]))
    return nullptr;
  wanted.name = accessor->parts[1]->constant.bytes;
  const annotation_use *use = note_use(c, t, wanted);
  if (!use) return nullptr;
  if (t == accessor) {
    wanted.alias = "any_annotation";
    return new_operand(c, t, TYPE_CONDITION, has_annotation(c, &wanted, nullptr, false));
  }
  bool is_score = strcmp(t->name, "score") == 0;
  if (!is_score && strcmp(t->name, "label") != 0 && strcmp(t->name, "explanation") != 0)
    return refuse_term(c, t, arena_format(c->arena, "an annotation has no .%s", t->name),
                       "it has .score, .label and .explanation");
  operand *o = new_operand(c, t, is_score ? TYPE_NUMBER : TYPE_TEXT,
                           expr_column(c->arena, use->alias, t->name));
  if (o) o->is_member = true, o->is_stored_text = !is_score;
  return o;
}

typedef struct {
  walker base;
  annotation_set annotations;
  bool has_others; /* columns that are not theirs */
} mentions;

static bool is_member(const expr *e) {
  return e->kind == EXPR_COLUMN && e->qualifier &&
         strncmp(e->qualifier, ALIAS_PREFIX, sizeof ALIAS_PREFIX - 1) == 0;
}

static bool note_mention(walker *w, expr *e) {
  mentions *found = (mentions *)w;
  int number = 0;
  for (const char *at = is_member(e) ? e->qualifier + sizeof ALIAS_PREFIX - 1 : ""; *at; at++)
    number = number * 10 + (*at - '0');
  if (is_member(e)) found->annotations |= (annotation_set)1 << number;
  found->has_others |= e->kind == EXPR_COLUMN && !is_member(e);
  return true;
}

static mentions mentions_in(expr *e) {
  mentions found = {.base = {.before = note_mention}};
  walk_expr(&found.base, e);
  return found;
}

/* These two are asked only of what mentions a single name. */
static bool is_null_without_annotation(const expr *e) {
  bool needs_both = is_binary(e, OP_AND) || is_binary(e, OP_OR);
  if (needs_both)
    return is_null_without_annotation(argument(e, 0)) && is_null_without_annotation(argument(e, 1));
  bool passes_null = e->kind == EXPR_UNARY || e->kind == EXPR_CAST || e->kind == EXPR_IN ||
                     is_call(e, "spans_contains") ||
                     (e->kind == EXPR_BINARY && e->op != OP_IS && e->op != OP_IS_NOT);
  for (int i = 0; passes_null && i < e->arguments.count; i++)
    if (is_null_without_annotation(argument(e, i))) return true;
  return is_member(e);
}

static bool needs_annotation(const expr *e) {
  if (is_binary(e, OP_AND))
    return needs_annotation(argument(e, 0)) || needs_annotation(argument(e, 1));
  if (is_binary(e, OP_OR))
    return needs_annotation(argument(e, 0)) && needs_annotation(argument(e, 1));
  return is_null_without_annotation(is_binary(e, OP_IS_NOT) ? argument(e, 0) : e);
}

/* `shape` has a %s for the FROM clause: one row for each choice, NULL where there is nothing to
 * choose. */
static expr *over_choices(compiler *c, const char *shape, annotation_set set, expr *e) {
  buffer from = {};
  buffer_string(&from, "FROM (SELECT 1)");
  for (int i = 0; i < c->annotation_count; i++) {
    const annotation_use *use = &c->annotations[i];
    if (set >> i & 1)
      buffer_format(&from, " LEFT JOIN %s %s ON %s.%s = self.%s AND %s.name = %Q", use->table,
                    use->alias, use->alias, use->owner, use->key, use->alias, use->name.at);
  }
  const char *clause = arena_adopt(c->arena, &from).at;
  return clause ? compile_template(c, arena_format(c->arena, shape, clause), nullptr, &e) : nullptr;
}

static expr *search_choices(compiler *c, expr *condition) {
  if (!condition) return nullptr;
  mentions found = mentions_in(condition);
  bool is_single = !(found.annotations & (found.annotations - 1));
  if (is_single && needs_annotation(condition))
    return has_annotation(c, &c->annotations[__builtin_ctzll(found.annotations)], condition,
                          found.has_others);
  return over_choices(c, "EXISTS (SELECT 1 %s WHERE ?1)", found.annotations, condition);
}

expr *average_over_annotations(compiler *c, expr *number) {
  return over_choices(c, "(SELECT avg(?1) %s)", mentions_in(number).annotations, number);
}

static bool collect(arena *a, expr *e, operation op, expr_list *operands) {
  if (!is_binary(e, op)) return expr_list_add(a, operands, e);
  return collect(a, argument(e, 0), op, operands) && collect(a, argument(e, 1), op, operands);
}

/* Conjuncts that share a name must share its choice, and so must any that link them. */
static expr *bind_conjuncts(compiler *c, expr_list conjuncts) {
  annotation_set *sets = ARENA_ARRAY(c->arena, annotation_set, conjuncts.count);
  for (int i = 0; sets && i < conjuncts.count; i++)
    sets[i] = mentions_in(conjuncts.at[i]).annotations;
  expr_list bound = {};
  for (int i = 0; sets && i < conjuncts.count; i++) {
    expr_list group = {};
    if (!conjuncts.at[i]) continue;
    if (!expr_list_add(c->arena, &group, conjuncts.at[i])) return nullptr;
    for (annotation_set seen = 0; seen != sets[i];) {
      seen = sets[i];
      for (int k = i + 1; k < conjuncts.count; k++) {
        if (!conjuncts.at[k] || !(sets[k] & sets[i])) continue;
        if (!expr_list_add(c->arena, &group, conjuncts.at[k])) return nullptr;
        sets[i] |= sets[k];
        conjuncts.at[k] = nullptr;
      }
    }
    expr *part = group.count == 1 ? bind_annotations(c, group.at[0])
                                  : search_choices(c, join_conditions(c, OP_AND, group));
    if (!expr_list_add(c->arena, &bound, part)) return nullptr;
  }
  return sets ? join_conditions(c, OP_AND, bound) : nullptr;
}

expr *bind_annotations(compiler *c, expr *condition) {
  if (!mentions_in(condition).annotations) return condition;
  if (!is_binary(condition, OP_AND) && !is_binary(condition, OP_OR))
    return search_choices(c, condition);
  expr_list operands = {};
  if (!collect(c->arena, condition, condition->op, &operands)) return nullptr;
  if (condition->op == OP_AND) return bind_conjuncts(c, operands);
  for (int i = 0; i < operands.count; i++)
    if (!(operands.at[i] = bind_annotations(c, operands.at[i]))) return nullptr;
  return join_conditions(c, OP_OR, operands);
}
