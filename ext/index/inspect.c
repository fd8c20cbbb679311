/* What the planner asks of an expression or a core: which relations it reads, and what it calls. */
#include "index/outputs.h"

expr *see_through(expr *e) {
  for (expr *inner; (inner = dissolved_definition(e = unaliased(e)));) e = inner;
  return e;
}

relation *relation_of(const block *b, const expr *column) {
  for (int i = 0; column->kind == EXPR_COLUMN && i < b->relation_count; i++)
    if (b->relations[i]->source == column->source) return b->relations[i];
  return nullptr;
}

relation *relation_of_key(const block *b, expr *e) {
  return relation_of(b, e->is_parent_row ? argument(argument(e, 0), 0) : e);
}

bool is_row_id(const expr *e) {
  return e->kind == EXPR_COLUMN && e->source && e->source->table &&
         e->column == e->source->table->rowid_column;
}

bool is_integer_column(expr *e) {
  e = see_through(e);
  if (e->is_parent_row) return true;
  while (definition_of(e)) e = see_through(definition_of(e));
  if (e->kind != EXPR_COLUMN || !e->source || !column_of(e)->type) return false;
  const value_rows *answer = answer_of(e->source);
  const cell_column *made = answer ? &answer->columns[e->column % VALUES_WIDTH] : nullptr;
  return made ? made->form == FORM_INTEGERS && !made->other_count
              : same_name(column_of(e)->type, "INTEGER");
}

typedef struct {
  walker base;
  const block *block;
  unsigned found;
  source_list outside,
      inside; /* other sources that are read; that subqueries of the expression have */
} relation_finder;

static bool note_column(walker *w, expr *e) {
  relation_finder *finder = (relation_finder *)w;
  expr *inner = see_through(e);
  if (inner != e) return walk_expr(w, inner), false;
  const relation *r = relation_of(finder->block, e);
  if (r) finder->found |= r->bit;
  if (!r && e->kind == EXPR_COLUMN && e->source && !is_absent(finder->block, e) &&
      !is_fixed(finder->block, e))
    source_list_add(&finder->block->planner->work, &finder->outside, e->source);
  return true;
}

static bool note_source(walker *w, source *from) {
  relation_finder *finder = (relation_finder *)w;
  if (from->is_dissolved) return true;
  return source_list_add(&finder->block->planner->work, &finder->inside, from);
}

unsigned relations_in(const block *b, expr *e) {
  relation_finder finder = {.base = {.before = note_column, .on_source = note_source}, .block = b};
  walk_expr(&finder.base, e);
  for (int i = 0; i < finder.outside.count; i++) {
    bool is_inside = false;
    for (int k = 0; !is_inside && k < finder.inside.count; k++)
      is_inside = finder.inside.at[k] == finder.outside.at[i] ||
                  finder.inside.at[k]->label == finder.outside.at[i]->label;
    if (!is_inside) return finder.found | FOREIGN_RELATION;
  }
  return finder.found;
}

typedef struct {
  walker base;
  bool aggregates;
  int windows;
  const expr *last_window;
} call_finder;

static bool note_call(walker *w, expr *e) {
  call_finder *finder = (call_finder *)w;
  finder->aggregates |= is_aggregate(e);
  if (e->over) finder->windows++, finder->last_window = e;
  if (e->query && e->arguments.count) walk_expr(w, argument(e, 0));
  return !e->query;
}

static call_finder find_calls(const select_core *core, const query *q) {
  call_finder finder = {.base = {.before = note_call}};
  walk_outputs(&finder.base, core, q);
  return finder;
}

bool core_aggregates(const select_core *core, const query *q) {
  return core->group.count || core->having || find_calls(core, q).aggregates;
}

bool core_has_window(const select_core *core, const query *q) {
  return find_calls(core, q).windows;
}

const expr *core_lone_window(const select_core *core, const query *q) {
  call_finder found = find_calls(core, q);
  return found.windows == 1 ? found.last_window : nullptr;
}

bool can_be_flattened(const select_core *core, const query *q) {
  return !(q && q->limit) && !core->distinct && !core_aggregates(core, q) &&
         !core_has_window(core, q);
}
