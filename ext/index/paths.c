/* The attribute paths in use, from the counts that each chunk keeps. */
#include "catalog/attributes.h"
#include "index/index.h"
#include "index/store.h"

/* Opens the index of spans for an answer that has another way to be had, so `s` gets errors of its
 * own. */
static const table_index *open_spans(index_store *s) {
  connection *c = s->connection;
  error *e = s->arena->error;
  bool is_open = index_may_exist(c) && sqlite3_txn_state(c->db, "main") != SQLITE_TXN_NONE &&
                 schema_refresh(c, e) && store_may_show(c, "spans", "attributes", e) &&
                 store_open(s);
  return is_open ? store_table(s, "spans") : nullptr;
}

static bool chunk_has_value(index_store *s, const table_index *t, const chunk *c,
                            const chunk_column *column) {
  const vector *v = store_vector(s, c, column, true, s->arena),
               *ids = v && t->changed_count ? store_ids(s, c, true, s->arena) : nullptr;
  uint8_t *mask = v ? arena_take(s->arena, (size_t)c->rows) : nullptr;
  if (!mask || failed(s->arena->error)) return false;
  memset(mask, 1, (size_t)c->rows);
  if (ids) store_mask_changed(t, ids, c->rows, mask);
  for (int row = 0; row < c->rows; row++)
    if (mask[row] && vector_at(s->arena, v, row).type != VALUE_NULL) return true;
  return false;
}

bool index_knows_path(connection *c, json_path path) {
  error ignored;
  error_clear(&ignored);
  arena memory = {.error = &ignored};
  index_store s = {.connection = c, .arena = &memory};
  const table_index *t = open_spans(&s);
  text name = t ? path_column_name(&memory, "attributes", path) : NO_TEXT;
  bool is_known = false;
  for (int i = 0, tried = 0; name.at && i < t->chunk_count && tried < 2 && !is_known; i++) {
    const chunk_column *column = chunk_column_named(&t->chunks[i], name);
    if (column && column->blob) tried++, is_known = chunk_has_value(&s, t, &t->chunks[i], column);
  }
  store_close(&s);
  arena_free(&memory);
  return is_known;
}

static bool count_rows(connection *c, census *paths, int64_t first_id, int64_t last_id, error *e) {
  sqlite3_stmt *rows;
  if (connection_prepare(c, "SELECT attributes FROM main.spans WHERE id BETWEEN ? AND ?", &rows,
                         e)) {
    sqlite3_bind_int64(rows, 1, first_id);
    sqlite3_bind_int64(rows, 2, last_id);
  }
  arena of_row = {.error = e};
  for (; !failed(e) && connection_step(c, rows, e) && connection_tick(c, e); arena_reset(&of_row)) {
    sqlite3_value *stored = sqlite3_column_value(rows, 0);
    if (sqlite3_value_type(stored) == SQLITE_TEXT || sqlite3_value_type(stored) == SQLITE_BLOB)
      census_add(paths, document_text(c, &of_row, stored));
  }
  arena_free(&of_row);
  sqlite3_finalize(rows);
  return !failed(e);
}

bool index_take_census(connection *c, census *paths, error *e) {
  error ignored;
  error_clear(&ignored);
  arena memory = {.error = &ignored};
  index_store s = {.connection = c, .arena = &memory};
  const table_index *t = open_spans(&s);
  if (!t) count_rows(c, paths, INT64_MIN, INT64_MAX, e);
  for (int i = 0; t && i < t->chunk_count && !failed(e); i++) {
    const chunk_column *column =
        store_is_unchanged(t, i) ? chunk_column_named(&t->chunks[i], TEXT(CENSUS_COLUMN)) : nullptr;
    text counts = column ? store_bytes(&s, column) : NO_TEXT;
    c->index_used |= counts.at != nullptr;
    if (!counts.at)
      count_rows(c, paths, t->chunks[i].first_id,
                 i + 1 < t->chunk_count ? t->chunks[i + 1].first_id - 1 : INT64_MAX, e);
    else if (!census_merge(paths, counts))
      store_report_damage(e);
  }
  store_close(&s);
  arena_free(&memory);
  if (ignored.rc == SQLITE_INTERRUPT) error_copy(e, &ignored);
  return paths->failed ? error_no_memory(e) : !failed(e);
}
