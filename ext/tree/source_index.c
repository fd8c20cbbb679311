/* The walk of every trace, from the column index. */
#include "tree/attributes.h"
#include "tree/source_parts.h"

bool source_use_index(trace_source *s, const int64_t *after, error *e) {
  if (s->indexed || s->needs & (NEED_COST | NEED_SUM) || !source_plan(s, e)) return s->indexed;
  walk_request request = {s->columns, !(s->needs & NEED_IDS),
                          s->reads_attributes ? TOKEN_PATHS : nullptr};
  s->indexed = index_walk_open(s->connection, request, e);
  if (s->indexed && after) index_walk_skip_through(s->indexed, *after);
  return s->indexed;
}

static inline text stored_text(const walked_span *span, walked_column column) {
  const vector *v = span->stored->columns[column];
  const value *entry = v ? &v->entries[v->codes[span->row]] : nullptr;
  return entry && entry->type == VALUE_TEXT ? entry->bytes : NO_TEXT;
}

static inline double stored_number(const walked_span *span, walked_column column) {
  const vector *v = span->stored->columns[column];
  return v ? v->numbers[span->row] : NAN;
}

static inline int64_t stored_time(const walked_span *span, walked_column column) {
  double micros = stored_number(span, column);
  return isnan(micros) ? NO_TIME : (int64_t)micros;
}

/* False if the table has to be asked after all, for counts that only the attributes may have. */
static inline bool read_stored(const walked_span *span, span_node *node) {
  node->id = span->id;
  node->span_id = stored_text(span, WALKED_SPAN_ID);
  node->parent_id = stored_text(span, WALKED_PARENT_ID);
  node->start = stored_time(span, WALKED_START);
  node->end = stored_time(span, WALKED_END);
  node->name = stored_text(span, WALKED_NAME);
  node->kind = stored_text(span, WALKED_KIND);
  node->status = stored_text(span, WALKED_STATUS);
  set_amounts(node, or_zero(stored_number(span, WALKED_PROMPT)),
              or_zero(stored_number(span, WALKED_COMPLETION)));
  const uint8_t *has_watched = span->stored->has_watched;
  return !has_watched || !has_watched[span->row] || node->amounts[AMOUNT_SPENT] != 0;
}

/* False if a span has gone from the table, and on an error. */
static bool add_walked(trace_source *s, const walked_trace *t, arena *a) {
  for (const walked_span *span = t->spans; span < t->spans + t->count; span++) {
    span_node *node = forest_add(&s->builder);
    if (!node) return error_no_memory(a->error);
    node->named_parent = span->parent == NO_PARENT ? NO_NODE : span->parent;
    if (!(span->stored && read_stored(span, node)) && !source_read_span(s, span->id, a, node))
      return false;
  }
  s->builder.is_linked = t->is_linked;
  return true;
}

/* A cycle is cut by its spans' ids, which a linked trace lacks. */
bool source_read_indexed(trace_source *s, arena *a, forest *f) {
  walked_trace t;
  if (!index_walk_next(s->indexed, &t, a->error)) return false;
  f->trace = t.trace;
  if (t.count && add_walked(s, &t, a) && source_finish(s, nullptr, a, f) &&
      !(t.is_linked && f->has_cycle))
    return true;
  forest_builder_free(&s->builder);
  return !failed(a->error) && source_read(s, t.trace, nullptr, a, f);
}
