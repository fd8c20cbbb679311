/* What the scalar filters of a DELETE or an UPDATE selected before it changed a row. SQLite changes
 * rows as it finds them, so a span would look like an orphan once its parent had gone. */
#include "filter/run.h"

enum { STATEMENT_SLOT = -0x53504E46 };

typedef struct {
  intern_table filters;  /* a grain, whether ids are text, and the filter */
  intern_table selected; /* a filter's number, and an id */
  buffer key;
} snapshot;

static void release(void *pointer) {
  snapshot *s = pointer;
  intern_free(&s->filters);
  intern_free(&s->selected);
  buffer_free(&s->key);
  sqlite3_free(s);
}

static bool mentions(const char *sql, const char *pattern) {
  return sqlite3_strlike(pattern, sql, '\\') == 0;
}

/* Not for a trigger's filter, which would take a snapshot for each row. */
bool snapshot_is_needed(connection *c) {
  const char *sql = connection_write_under_way(c);
  return sql && mentions(sql, "%\\_filter%") &&
         (mentions(sql, "%delete%") || mentions(sql, "%update%"));
}

static text key_of_id(snapshot *s, uint32_t filter, sqlite3_value *id) {
  text spelled = text_of_argument(id);
  s->key.size = 0, s->key.failed |= !spelled.at;
  buffer_add(&s->key, &filter, sizeof filter);
  buffer_text(&s->key, spelled);
  return buffer_view(&s->key);
}

static void take(snapshot *s, connection *c, grain g, text filter, bool by_text, error *e) {
  arena a = {.error = e};
  compiler names = {c, &a, .grain = g};
  printer p = {.arena = &a};
  sqlite3_stmt *ids = nullptr;
  query *q = filter_query(&a, g, filter_condition(&names, filter));
  if (q && core_add_column(&a, q->cores[0],
                           expr_column(&a, GRAINS[g].table, by_text ? GRAINS[g].own_id : "id")))
    filter_prepare(c, &p, q, &ids);
  while (ids && !failed(e) && connection_step(c, ids, e)) {
    sqlite3_value *id = sqlite3_column_value(ids, 0);
    if (sqlite3_value_type(id) == (by_text ? SQLITE_TEXT : SQLITE_INTEGER) &&
        intern(&s->selected, key_of_id(s, s->filters.count - 1, id)) == INTERN_NONE)
      error_no_memory(e);
  }
  sqlite3_finalize(ids);
  arena_free(&a);
}

bool snapshot_selects(sqlite3_context *context, grain g, text filter, sqlite3_value *id, error *e) {
  snapshot *s = function_statement_state(context, STATEMENT_SLOT, sizeof *s, release);
  if (!s || !filter.at) return error_no_memory(e);
  bool by_text = sqlite3_value_type(id) == SQLITE_TEXT;
  s->key.size = 0;
  buffer_add(&s->key, (char[]){(char)g, by_text}, 2);
  buffer_text(&s->key, filter);
  uint32_t known = s->filters.count, number = intern(&s->filters, buffer_view(&s->key));
  if (number == known) take(s, sqlite3_user_data(context), g, filter, by_text, e);
  bool is_selected = intern_find(&s->selected, key_of_id(s, number, id)) != INTERN_NONE;
  return number == INTERN_NONE || s->key.failed ? error_no_memory(e) : is_selected;
}
