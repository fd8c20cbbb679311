/* Lets a row id stand in for the text id of a span, a trace or a session. */
#include "index/plan.h"

static bool is_own_id(const expr *e) {
  const schema_table *table = e->kind == EXPR_COLUMN && e->source ? e->source->table : nullptr;
  const char *name = !table || !table->known || table->rowid_column < 0 ? nullptr
                     : same_name(table->name, "spans")                  ? "span_id"
                     : same_name(table->name, "traces")                 ? "trace_id"
                     : same_name(table->name, "project_sessions")       ? "session_id"
                                                                        : nullptr;
  return name && same_name(column_of(e)->name, name);
}

static bool is_parent_id(const expr *e) {
  const schema_table *table = e->kind == EXPR_COLUMN && e->source ? e->source->table : nullptr;
  return table && table->known && same_name(table->name, "spans") &&
         same_name(column_of(e)->name, "parent_id");
}

bool is_text_id(expr *e) {
  return is_own_id(see_through(e)) || is_parent_id(see_through(e));
}

relation *relation_named_by(const block *b, expr *e) {
  e = see_through(e);
  relation *r = relation_of(b, e);
  return r && !r->is_optional && !r->may_be_absent && is_own_id(e) ? r : nullptr;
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
                 : nullptr;
  return id ? id : e;
}

/* (SELECT id FROM spans WHERE span_id = parent_id), or with no `parent_id`, (SELECT min(id) ...) */
static expr *select_span(planner *p, const expr *span_id, expr *parent_id) {
  arena *a = p->tree;
  source *spans = ARENA_NEW(a, source);
  query *q = query_new(a);
  expr *found = expr_new(a, EXPR_SUBQUERY, NO_OFFSET);
  if (!spans || !q || !found || !source_list_add(a, &q->cores[0]->from, spans)) return nullptr;
  const source *like = span_id->source;
  *spans = (source){.name = like->name,
                    .table = like->table,
                    .label = arena_format(a, "parent:%d", ++p->parameter_count),
                    .columns = like->columns,
                    .column_count = like->column_count};
  expr *id = expr_of_source(a, spans, like->table->rowid_column);
  if (parent_id)
    q->cores[0]->where =
        expr_binary(a, OP_EQ, expr_of_source(a, spans, span_id->column), parent_id);
  found->query = q;
  return id && core_add_column(a, q->cores[0], parent_id ? id : expr_call(a, "min", id)) &&
                 !failed(a->error)
             ? found
             : nullptr;
}

/* NULL for a root, and for an orphan a number that no span has. */
static expr *parent_row(planner *p, const expr *span_id, const expr *parent_id) {
  arena *a = p->tree;
  expr *named = expr_copy(a, parent_id),
       *nobody = expr_binary(a, OP_SUBTRACT, select_span(p, span_id, nullptr),
                             expr_constant(a, integer_value(1))),
       *has_parent = expr_binary(a, OP_IS_NOT, named, expr_constant(a, NULL_VALUE)),
       *row =
           expr_add(a, expr_add(a, expr_new(a, EXPR_CASE, NO_OFFSET), has_parent),
                    expr_add(a, expr_call(a, "coalesce", select_span(p, span_id, named)), nobody));
  if (row) row->is_parent_row = true;
  return row;
}

bool compare_by_row_ids(planner *p, expr **sides) {
  expr *given[] = {see_through(sides[0]), see_through(sides[1])};
  const expr *own = given[!is_own_id(given[0])];
  if (!is_own_id(own) || !is_text_id(given[0]) || !is_text_id(given[1]) ||
      given[0]->source->table != given[1]->source->table ||
      !is_unique(p, own->source->table, column_of(own)->name))
    return false;
  expr *ids[2];
  for (int i = 0; i < 2; i++)
    ids[i] = is_own_id(given[i])
                 ? expr_of_source(p->tree, given[i]->source, own->source->table->rowid_column)
                 : parent_row(p, own, given[i]);
  if (ids[0] && ids[1]) sides[0] = ids[0], sides[1] = ids[1];
  return ids[0] && ids[1];
}
