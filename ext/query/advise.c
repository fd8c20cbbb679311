/* Notes on sums that run without error and are usually wrong. */
#include "query/query.h"

typedef struct {
  walker base;
  admission *job;
  const select_core *core;
  bool found;
} advisor;

/* The column of a table that `e` passes on unchanged, if it does. */
static const expr *base_column(expr *e) {
  while (definition_of(e = unaliased(e))) e = definition_of(e);
  return e->kind == EXPR_COLUMN && e->source->table ? e : nullptr;
}

static bool is_annotation_table(const source *from) {
  return from->table && from->table->known && strstr(from->table->name, "_annotations");
}

static bool is_root_test(walker *w, expr *e) {
  const expr *column = is_binary(e, OP_IS) ? base_column(argument(e, 0)) : nullptr;
  if (column && same_name(column->name, "parent_id")) ((advisor *)w)->found = true;
  return true;
}

static bool joins_annotations(source_list from) {
  for (int i = 0; i < from.count; i++)
    if (is_annotation_table(from.at[i]) || joins_annotations(from.at[i]->group)) return true;
  return false;
}

static bool advise_on_term(walker *w, expr *e) {
  advisor *a = (advisor *)w;
  const expr *column = base_column(e);
  if (!column) return !e->query;
  const schema_table *table = column->source->table;
  if (!table->known && !(table->function && table->function->mirrors)) return true;
  if (strncmp(column->name, "cumulative_", 11) == 0 && !a->found)
    admission_note(a->job, "cumulative_* columns already include every descendant, so their sum "
                           "counts a span once for each ancestor. "
                           "Sum llm_token_count_prompt or llm_token_count_completion, or keep to "
                           "roots with parent_id IS NULL.");
  if (!is_annotation_table(column->source) && joins_annotations(a->core->from))
    admission_note(
        a->job, "The join to annotations repeats a row once for each of its annotations, which "
                "multiplies this sum. "
                "Filter with id IN (SELECT span_rowid FROM span_annotations WHERE ...) instead.");
  return true;
}

static bool advise_on_sum(walker *w, expr *e) {
  if (e->query) return false;
  if (e->kind != EXPR_CALL || e->distinct || e->arguments.count != 1 ||
      !word_in(e->name, "sum total"))
    return true;
  advisor terms = *(advisor *)w;
  terms.base = (walker){.before = is_root_test};
  walk_expr(&terms.base, e);
  terms.base = (walker){.before = advise_on_term};
  walk_expr(&terms.base, argument(e, 0));
  return false;
}

static bool advise_on_query(walker *w, query *q) {
  for (int i = 0; i < q->core_count; i++) {
    const select_core *core = q->cores[i];
    advisor sums = {{.before = is_root_test}, ((advisor *)w)->job, core, false};
    walk_expr(&sums.base, core->where);
    for (int k = 0; k < core->from.count; k++) {
      const query *inner = query_of_source(core->from.at[k]);
      walk_expr(&sums.base, core->from.at[k]->on);
      if (inner) walk_expr(&sums.base, inner->cores[0]->where);
    }
    sums.base = (walker){.before = advise_on_sum};
    for (int k = 0; k < core->column_count; k++) walk_expr(&sums.base, core->columns[k].value);
    walk_expr(&sums.base, core->having);
  }
  return true;
}

bool query_advise(admission *job, query *q) {
  advisor a = {.base = {.on_query = advise_on_query}, .job = job};
  return walk_query(&a.base, q) && !failed(job->arena->error);
}
