/* Lets a row id stand in for the text id of a span, a trace or a session. */
#include "index/plan.h"

relation *relation_named_by(const block *b, expr *e) {
  e = see_through(e);
  relation *r = relation_of(b, e);
  bool is_own = r && !r->is_optional && !r->may_be_absent && r->source->table->known &&
                word_in(column_of(e)->name, "span_id trace_id session_id") &&
                word_in(r->source->table->name, "spans traces project_sessions");
  return is_own ? r : NULL;
}

expr *row_id_of(const block *b, const relation *r) {
  return r->owner && is_row_id(r->own_key) && !b->split_joins
             ? r->key
             : expr_of_source(&b->planner->work, r->source, r->source->table->rowid_column);
}

static bool is_unique(planner *p, const schema_table *table, const char *name) {
  const schema_column *column = schema_column_named(table, name);
  int64_t has_index = 0;
  return column && column->is_required &&
         connection_read_integer(p->connection,
                                 arena_format(&p->work,
                                              "SELECT 1 FROM pragma_index_list(%Q, 'main') i, "
                                              "pragma_index_info(i.name, 'main') c "
                                              "WHERE i.\"unique\" AND NOT i.partial GROUP BY "
                                              "i.name HAVING count(*) = 1 AND c.name = %Q",
                                              table->name, column->name),
                                 &has_index, &p->error) &&
         has_index;
}

expr *row_id_in_place_of(const block *b, expr *e) {
  const relation *r = relation_named_by(b, e);
  expr *id = r && is_unique(b->planner, r->source->table, column_of(see_through(e))->name)
                 ? row_id_of(b, r)
                 : NULL;
  return id ? id : e;
}
