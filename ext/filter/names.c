/* Fields and attribute paths. */
#include "base/nearest.h"
#include "filter/compile.h"

enum { MOST_STEPS = 100 };

static const struct {
  const char *alias, *name;
} SPAN_ALIASES[] = {{"context.span_id", "span_id"},
                    {"context.trace_id", "trace_id"},
                    {"cumulative_token_count.prompt", "cumulative_llm_token_count_prompt"},
                    {"cumulative_token_count.completion", "cumulative_llm_token_count_completion"},
                    {"cumulative_token_count.total", "cumulative_llm_token_count_total"}};

operand *field_operand(compiler *c, const term *t, grain g, const field *f, const char *row) {
  operand *o = new_operand(
      c, t, f->type, compile_template(c, field_sql(c->connection, c->arena, g, f), row, nullptr));
  if (!o) return nullptr;
  o->is_stored_text = f->type == TYPE_TEXT;
  o->is_upper_case = word_in(f->name, "span_kind status_code");
  return o;
}

static bool add_step(compiler *c, const term *t, json_path *path, json_step step) {
  json_step *slot = ARENA_PUSH(c->arena, path->steps, path->count);
  if (slot) *slot = step;
  return slot && (path->count <= MOST_STEPS ||
                  refuse_term(c, t, "the path has more than 100 steps", nullptr));
}

static bool add_subscript(compiler *c, const term *key, json_path *path, bool is_first) {
  if (is_string(key)) return add_step(c, key, path, (json_step){.key = key->constant.bytes});
  if (key->kind == TERM_CONSTANT && key->constant.type == VALUE_INTEGER && !is_first)
    return add_step(c, key, path, (json_step){.index = key->constant.integer});
  return refuse_term(c, key,
                     is_first ? "the first subscript must be a string"
                              : "a subscript must be a string or a whole number from 0",
                     "write attributes['tags'][0]");
}

static bool refuse_mixture(compiler *c, const term *t) {
  return refuse_term(c, t,
                     "only attributes and metadata take subscripts, and dots do not mix with them",
                     "write attributes['llm']['model_name'], or llm.model_name");
}

/* path = (attributes | metadata) {"[" key "]" | "[" "[" keys "]" "]"} */
static bool collect_subscripts(compiler *c, const term *t, json_path *path) {
  const term *base = t->parts[0], *key = t->parts[1];
  bool is_first = base->kind == TERM_NAME;
  if (is_first && strcmp(base->name, "metadata") == 0) {
    if (!add_step(c, t, path, (json_step){.key = TEXT("metadata")})) return false;
  } else if (is_first ? strcmp(base->name, "attributes") != 0 : base->kind != TERM_SUBSCRIPT) {
    return refuse_mixture(c, t);
  }
  if (!is_first && !collect_subscripts(c, base, path)) return false;
  if (key->kind != TERM_LIST || !key->in_square_brackets || !key->count)
    return add_subscript(c, key, path, is_first);
  for (int i = 0; i < key->count; i++)
    if (!add_subscript(c, key->parts[i], path, is_first && !i)) return false;
  return true;
}

static bool collect_names(compiler *c, const term *t, json_path *path) {
  if (t->kind != TERM_NAME && t->kind != TERM_MEMBER) return refuse_mixture(c, t);
  return (t->kind == TERM_NAME || collect_names(c, t->parts[0], path)) &&
         add_step(c, t, path, (json_step){.key = text_of(t->name)});
}

text dotted_keys(arena *a, json_path path) {
  buffer joined = {};
  for (int i = 0; i < path.count && path.steps[i].key.at; i++) {
    if (i) buffer_char(&joined, '.');
    buffer_text(&joined, path.steps[i].key);
  }
  return arena_adopt(a, &joined);
}

bool is_reserved_path(json_path path) {
  text first = path.steps[0].key;
  for (const field *f = GRAINS[GRAIN_SPAN].fields; path.count == 1 && f->name; f++)
    if (f->flags & FIELD_IN_FILTER && text_is(first, f->name)) return true;
  for (size_t i = 0; i < COUNT_OF(SPAN_ALIASES); i++)
    if (text_equal(first, (text){SPAN_ALIASES[i].alias, strcspn(SPAN_ALIASES[i].alias, ".")}))
      return true;
  return text_is(first, "parent_span");
}

static bool add_candidate(compiler *c, attribute_use *use, json_path path) {
  json_path *slot =
      path.steps ? ARENA_PUSH(c->arena, use->candidates, use->candidate_count) : nullptr;
  if (slot) *slot = path;
  return slot;
}

/* For a.b.c: a, b, c; then a, b.c; then a.b.c. */
static bool add_wire_keys(compiler *c, const term *t, attribute_use *use, text key) {
  json_path parts = {};
  for (const char *at = key.at, *end = at + key.size; at && at <= end;) {
    size_t size = strcspn(at, ".");
    if (!add_step(c, t, &parts, (json_step){.key = {at, size}})) return false;
    at += size + 1;
  }
  for (int count = parts.count; count; count--) {
    json_path path = {ARENA_ARRAY(c->arena, json_step, count), count};
    if (!add_candidate(c, use, path)) return false;
    memcpy(path.steps, parts.steps, (size_t)count * sizeof *path.steps);
    path.steps[count - 1].key.size = (size_t)(key.at + key.size - path.steps[count - 1].key.at);
  }
  return key.at;
}

static operand *attribute_operand(compiler *c, const term *t, json_path path,
                                  const field *fallback) {
  operand *o = new_operand(c, t, TYPE_ATTRIBUTE, nullptr);
  if (!o) return nullptr;
  o->fallback = fallback;
  o->path = (attribute_use){.offset = t->offset, .written = path};
  bool has_index = false, has_dot = false;
  for (int i = 0; i < path.count; i++) {
    text key = path.steps[i].key;
    has_index |= !key.at;
    has_dot |= key.at && memchr(key.at, '.', key.size);
  }
  if ((has_index || !is_strict(c)) && !add_candidate(c, &o->path, path)) return nullptr;
  if (!has_index && (has_dot || is_strict(c)) &&
      !add_wire_keys(c, t, &o->path, dotted_keys(c->arena, path)))
    return nullptr;
  attribute_use *noted =
      fallback ? nullptr : ARENA_PUSH(c->arena, c->attributes, c->attribute_count);
  if (noted) *noted = o->path;
  return failed(c->arena->error) ? nullptr : o;
}

static operand *refuse_unknown_name(compiler *c, const term *t, const char *name) {
  nearest search = {.wanted = text_of(name)};
  for (const field *f = GRAINS[c->grain].fields; f->name; f++)
    if (f->flags & FIELD_IN_FILTER) nearest_offer(&search, text_of(f->name));
  const char *hint =
      is_collection(c->grain, name)
          ? arena_format(c->arena,
                         "loop over it: any(x.name == 'a' for x in %s), or len([x for x in %s])",
                         name, name)
      : word_in(name, "any_input any_output") ? "in a session filter, write 'part' in any_input"
      : word_in(name, "true false none null") ? "write True, False or None"
      : field_named(GRAIN_SPAN, name, FIELD_IN_FILTER) && !search.best.at
          ? arena_format(c->arena,
                         "that is a field of a span: write any(s.%s == ... for s in spans)", name)
      : search.best.at ? arena_format(c->arena, "did you mean %s?", search.best.at)
                       : "write attributes['a.b'] for an attribute of the root span; span_fields "
                         "lists the fields";
  return refuse_term(
      c, t, arena_format(c->arena, "a %s has no field %s", GRAINS[c->grain].name, name), hint);
}

static operand *compile_parent(compiler *c, const term *t) {
  if (t->kind != TERM_NAME)
    return refuse_term(c, t, "parent_span has no fields in a span filter",
                       "write parent_span is None; in a trace filter, s.parent_span.name works");
  const char *sql = "self.parent_id IS NOT NULL AND EXISTS (SELECT 1 FROM spans p WHERE p.span_id "
                    "= self.parent_id)";
  operand *o = new_operand(c, t, TYPE_CONDITION, compile_template(c, sql, nullptr, nullptr));
  if (o) o->is_parent = true;
  return o;
}

operand *compile_name(compiler *c, const term *t) {
  json_path path = {};
  if (t->kind == TERM_SUBSCRIPT)
    return collect_subscripts(c, t, &path) ? attribute_operand(c, t, path, nullptr) : nullptr;
  const char *name = collect_names(c, t, &path) ? dotted_keys(c->arena, path).at : nullptr;
  if (!name) return nullptr;
  for (size_t i = 0; !is_strict(c) && i < COUNT_OF(SPAN_ALIASES); i++)
    if (strcmp(name, SPAN_ALIASES[i].alias) == 0) name = SPAN_ALIASES[i].name;
  const field *f = field_named(c->grain, name, FIELD_IN_FILTER);
  if (f) return field_operand(c, t, c->grain, f, nullptr);
  if (is_strict(c))
    return strcmp(name, "user.id") ? refuse_unknown_name(c, t, name)
                                   : attribute_operand(c, t, path, nullptr);
  if (text_is(path.steps[0].key, "parent_span") && !c->is_projection) return compile_parent(c, t);
  operand *o = attribute_operand(c, t, path, field_named(GRAIN_SPAN, name, FIELD_EVERYDAY));
  if (o && strncmp(name, "llm.token_count.", 16) == 0)
    o->is_token_count = !strcmp(name + 16, "prompt") || !strcmp(name + 16, "completion") ||
                        !strcmp(name + 16, "total");
  return o;
}

expr *attribute_at(arena *a, const char *row, json_path path) {
  buffer spelling = {};
  json_path_write(&spelling, path);
  expr *constant = expr_constant(a, text_value(arena_adopt(a, &spelling)));
  return expr_add(a, expr_call(a, "spans_attribute", expr_column(a, row, "attributes")), constant);
}

static expr *convert(arena *a, expr *raw, reading how) {
  return how == READ_RAW ? raw
                         : expr_call(a, how == READ_NUMBER ? "spans_number" : "spans_boolean", raw);
}

static bool same_path(json_path a, json_path b) {
  for (int i = 0; a.count == b.count && i < a.count; i++)
    if (!text_equal(a.steps[i].key, b.steps[i].key)) return false;
  return a.count == b.count;
}

/* The first candidate from `first` on that is not NULL once converted. */
static expr *first_present(compiler *c, const attribute_use *use, int first, const char *row,
                           reading how) {
  expr *choice = expr_new(c->arena, EXPR_CALL, use->offset);
  for (int i = first; i < use->candidate_count; i++)
    if (!i || !same_path(use->candidates[0], use->candidates[i]))
      choice = expr_add(c->arena, choice,
                        convert(c->arena, attribute_at(c->arena, row, use->candidates[i]), how));
  if (!choice) return nullptr;
  c->effort += 8 * use->candidate_count * use->candidate_count;
  choice->name = "coalesce";
  return choice->arguments.count == 1 ? argument(choice, 0) : choice;
}

static expr *read_span_attribute(compiler *c, const operand *o, reading how) {
  arena *a = c->arena;
  const attribute_use *use = &o->path;
  if (o->fallback) {
    expr *column =
        compile_template(c, field_sql(c->connection, a, GRAIN_SPAN, o->fallback), nullptr, nullptr);
    return convert(
        a, expr_add(a, expr_call(a, "coalesce", attribute_at(a, "spans", use->written)), column),
        how);
  }
  if (how == READ_RAW || use->candidate_count == 1) return first_present(c, use, 0, "spans", how);
  /* The path as written wins whenever it is there, even if it does not convert. */
  expr *holes[] = {attribute_at(a, "spans", use->written), first_present(c, use, 1, "spans", how),
                   convert(a, attribute_at(a, "spans", use->written), how)};
  return compile_template(c, "iif(?1 IS NULL, ?2, ?3)", nullptr, holes);
}

expr *read_operand(compiler *c, const operand *o, reading how) {
  if (o->type != TYPE_ATTRIBUTE) return o->sql;
  if (!is_strict(c)) return read_span_attribute(c, o, how);
  expr *on_root = first_present(c, &o->path, 0, "r", how);
  return compile_template(c, arena_format(c->arena, "(SELECT ?1 %s)", GRAINS[c->grain].first_root),
                          nullptr, &on_root);
}
