/* Filters inside guarded SQL whose text is known before the statement runs. */
#include "filter/rows_table.h"

typedef struct {
  walker base;
  admission *job;
} filter_finder;

/* The ids that the filter selects, checked as any other part of the statement is. */
static query *admit_filter(admission *job, compiler *c, const expr *written) {
  query *q = filter_ids_query(c, filter_condition(c, written->constant.bytes));
  warning_list warnings = {};
  bool ok = q && query_resolve(job, q) && filter_warn(c, &warnings);
  for (int i = 0; i < warnings.count; i++) admission_note(job, warnings.at[i]);
  if (!ok) job->arena->error->offset = written->offset;
  return ok ? q : nullptr;
}

static bool admit_call(walker *w, expr *e) {
  admission *job = ((filter_finder *)w)->job;
  const grain_info *info =
      e->kind == EXPR_CALL && e->arguments.count == 2 ? grain_of_function(e->name) : nullptr;
  if (!info || e->equivalent || !is_text_constant(argument(e, 0))) return true;
  compiler c = compiler_for(job, info);
  query *ids = admit_filter(job, &c, argument(e, 0));
  expr *id = argument(e, 1);
  /* Only a key is sure not to be text. */
  if (!ids || id->kind != EXPR_COLUMN || !id->source->table || id->source->table->function ||
      !same_name(column_of(id)->type ? column_of(id)->type : "", "INTEGER"))
    return ids;
  arena *a = job->arena;
  expr *is_among = expr_add(a, expr_new(a, EXPR_IN, e->offset), id);
  if (is_among) is_among->query = ids;
  /* A NULL id gives NULL, which IN does only if the filter selects something. */
  return (e->equivalent = expr_binary(a, OP_OR, is_among, expr_binary(a, OP_NE, id, id)));
}

const grain_info *grain_of_source(const source *from) {
  int count = from->arguments.count;
  return from->table && from->table->function && count <= 2 &&
                 (!count || is_text_constant(from->arguments.at[0]))
             ? grain_of_function(from->table->name)
             : nullptr;
}

static bool admit_table(walker *w, source *from) {
  admission *job = ((filter_finder *)w)->job;
  const grain_info *info = grain_of_source(from);
  if (!info || !from->arguments.count) return true;
  compiler c = compiler_for(job, info);
  return admit_filter(job, &c, from->arguments.at[0]);
}

bool filter_admit(admission *job, query *q) {
  filter_finder finder = {{.after = admit_call, .on_source = admit_table}, job};
  return walk_query(&finder.base, q);
}
