#include "index/store.h"

#include "base/bytes.h"

const indexed_table INDEXED_TABLES[INDEXED_TABLE_COUNT] = {
    {"spans", "attributes"},
    {"traces", nullptr},
    {"span_annotations", "metadata"},
    {"trace_annotations", "metadata"},
    {"project_sessions", nullptr},
    {"project_session_annotations", "metadata"},
    {"document_annotations", "metadata"},
    {"span_costs", nullptr}};

int indexed_table_number(const char *name) {
  for (int i = 0; i < INDEXED_TABLE_COUNT; i++)
    if (same_name(INDEXED_TABLES[i].name, name)) return i;
  return -1;
}

text path_column_name(arena *a, const char *column, json_path path) {
  buffer name = {};
  buffer_string(&name, column);
  json_path_write(&name, path);
  return arena_adopt(a, &name);
}

void directory_write(buffer *out, const chunk *c) {
  bytes_put(out, (uint64_t)c->first_id, 8);
  bytes_put(out, (uint64_t)c->rows, 4);
  for (int i = 0; i < c->column_count; i++) {
    bytes_put_text(out, c->columns[i].name);
    bytes_put(out, (uint64_t)c->columns[i].blob, 8);
    bytes_put(out, c->columns[i].hash, 8);
  }
  bytes_put(out, hash_bytes(buffer_view(out)), 8);
}

bool directory_read(arena *a, text stored, chunk *c) {
  *c = (chunk){};
  if (stored.size < 8 ||
      hash_bytes((text){stored.at, stored.size - 8}) != bytes_at(stored.at + stored.size - 8, 8))
    return false;
  byte_reader in = {{arena_copy(a, stored), stored.size - 8}, false};
  if (!in.rest.at) return false;
  c->first_id = (int64_t)bytes_get(&in, 8);
  uint64_t rows = bytes_get(&in, 4);
  while (in.rest.size && !in.overran) {
    chunk_column *column = ARENA_PUSH(a, c->columns, c->column_count);
    if (!column) return false;
    column->name = bytes_get_text(&in);
    column->blob = (int64_t)bytes_get(&in, 8);
    column->hash = bytes_get(&in, 8);
  }
  c->rows = (int)rows;
  return !in.overran && rows <= CHUNK_ROWS;
}

const chunk_column *chunk_column_named(const chunk *c, text name) {
  for (int i = 0; i < c->column_count; i++)
    if (text_equal(c->columns[i].name, name)) return &c->columns[i];
  return nullptr;
}

bool store_report_damage(error *e) {
  error_set(e, SQLITE_CORRUPT, "the column index is damaged");
  return error_hint(e, "SELECT spans_index() rebuilds it");
}

bool index_read_state(connection *c, index_state *state, error *e) {
  *state = (index_state){.exists = schema_peek(c, STATE_TABLE)};
  if (!state->exists) return true;
  sqlite3_stmt *row;
  /* Another format may have other columns after the first. */
  if (connection_prepare_trusted(c, "SELECT * FROM main." STATE_TABLE, &row, e) &&
      connection_step_trusted(c, row, e)) {
    int64_t *fields[] = {&state->format, &state->schema_version, &state->stamp, &state->covered,
                         &state->complete};
    for (int i = 0; i < (int)COUNT_OF(fields) && i < sqlite3_column_count(row); i++)
      *fields[i] = sqlite3_column_int64(row, i);
  }
  sqlite3_finalize(row);
  state->is_usable = state->format == INDEX_FORMAT && state->schema_version == schema_version(c) &&
                     state->stamp && (schema_keeps_index_order(c) || !state->covered);
  return !failed(e);
}

bool store_open(index_store *s) {
  chunk_pool *pool = chunk_pool_of(s->connection);
  if (!pool) return error_no_memory(s->arena->error);
  chunk_pool_enter(pool);
  s->pool = pool;
  return index_read_state(s->connection, &s->state, s->arena->error) && s->state.is_usable;
}

void store_close(index_store *s) {
  if (s->pool) chunk_pool_leave(s->pool);
  if (s->blob) sqlite3_blob_close(s->blob);
  buffer_free(&s->bytes);
  s->pool = nullptr;
  s->blob = nullptr;
}

/* Blobs are read by handle, so that a limit on the length of values does not apply to them. */
static text read_blob(index_store *s, int64_t id) {
  sqlite3 *db = s->connection->db;
  error *e = s->arena->error;
  int rc = s->blob ? sqlite3_blob_reopen(s->blob, id)
                   : sqlite3_blob_open(db, "main", BLOB_TABLE, "bytes", id, 0, &s->blob);
  if (rc != SQLITE_OK) {
    if (rc == SQLITE_ERROR) store_report_damage(e);
    error_check(e, db, rc);
    if (s->blob) sqlite3_blob_close(s->blob);
    s->blob = nullptr;
    return NO_TEXT;
  }
  int size = sqlite3_blob_bytes(s->blob);
  s->bytes.size = 0;
  if (!buffer_reserve(&s->bytes, (size_t)size)) return error_no_memory(e), NO_TEXT;
  return error_check(e, db, sqlite3_blob_read(s->blob, s->bytes.at, size, 0))
             ? (text){s->bytes.at, (size_t)size}
             : NO_TEXT;
}

text store_bytes(index_store *s, const chunk_column *column) {
  text bytes = read_blob(s, column->blob);
  return !bytes.at || hash_bytes(bytes) == column->hash
             ? bytes
             : (store_report_damage(s->arena->error), NO_TEXT);
}

static bool has_room(index_store *s, text bytes, int rows) {
  return chunk_pool_make_room(s->pool, bytes.size + (size_t)rows * sizeof(double));
}

/* Into `a`, or, if that is NULL, into the cache. */
static const vector *decode(index_store *s, text bytes, uint64_t hash, int rows, arena *a) {
  arena own = {.error = s->arena->error};
  const vector *v = vector_decode(a ? a : &own, bytes, rows);
  if (!v) store_report_damage(s->arena->error);
  if (v && !a && !chunk_pool_add(s->pool, hash, rows, v, &own)) v = nullptr;
  arena_free(&own);
  return v;
}

const vector *store_vector(index_store *s, const chunk *c, const chunk_column *column,
                           bool is_cached, arena *a) {
  const vector *v = chunk_pool_find(s->pool, column->hash, c->rows);
  text bytes = v ? NO_TEXT : store_bytes(s, column);
  if (!bytes.at) return v;
  return decode(s, bytes, column->hash, c->rows,
                is_cached && has_room(s, bytes, c->rows) ? nullptr : a);
}

bool store_keep(index_store *s, uint64_t hash, const vector *v, int rows, arena *scratch) {
  if (chunk_pool_find(s->pool, hash, rows)) return true;
  buffer bytes = {};
  vector_encode(&bytes, v, rows, scratch);
  if (bytes.failed) error_no_memory(scratch->error);
  if (!failed(scratch->error) && has_room(s, buffer_view(&bytes), rows))
    decode(s, buffer_view(&bytes), hash, rows, nullptr);
  buffer_free(&bytes);
  return !failed(scratch->error);
}

/* The chunks' ranges must join up to cover every id, so one that has gone missing is noticed. */
bool store_read_directories(index_store *s, int number, arena *a, chunk **chunks, int *count) {
  connection *c = s->connection;
  error *e = a->error = s->arena->error;
  sqlite3_stmt *rows;
  int64_t expected = INT64_MIN;
  bool has_ended = false;
  *chunks = nullptr, *count = 0;
  connection_prepare_trusted(
      c,
      arena_format(s->arena,
                   "SELECT first_id, last_id, directory FROM main." CHUNK_TABLE
                   " WHERE source = %d ORDER BY first_id",
                   number),
      &rows, e);
  while (!failed(e) && connection_step_trusted(c, rows, e)) {
    chunk *next = ARENA_PUSH(a, *chunks, *count);
    text stored = next ? read_blob(s, sqlite3_column_int64(rows, 2)) : NO_TEXT;
    if (!stored.at || !directory_read(a, stored, next) || has_ended || next->first_id != expected ||
        sqlite3_column_int64(rows, 0) != expected)
      store_report_damage(e);
    has_ended = ckd_add(&expected, sqlite3_column_int64(rows, 1), 1);
  }
  sqlite3_finalize(rows);
  return !failed(e) && (has_ended || store_report_damage(e));
}

/* A row's count in the log only rises until a refresh, which changes the stamp. But a transaction
 * that is rolled back, or a database that is swapped, can come to the same counts another way. */
static bool mark_changes(index_store *s, int number, const int64_t *counts, table_index *t) {
  connection *c = s->connection;
  if (sqlite3_txn_state(c->db, "main") != SQLITE_TXN_READ || connection_is_contiguous(c))
    return true;
  t->change_marks = ARENA_ARRAY(s->arena, uint64_t, t->changed_count / CHANGES_PER_BATCH + 1);
  for (int first = 0; t->change_marks && first < t->changed_count; first += CHANGES_PER_BATCH) {
    size_t size = (size_t)store_batch_size(t, first) * sizeof *counts;
    uint64_t parts[] = {(uint64_t)s->state.stamp, (uint64_t)s->state.schema_version,
                        (uint64_t)number,
                        hash_bytes((text){(const char *)(t->changed + first), size}),
                        hash_bytes((text){(const char *)(counts + first), size})};
    t->change_marks[first / CHANGES_PER_BATCH] =
        hash_bytes((text){(const char *)parts, sizeof parts});
  }
  return t->change_marks;
}

static bool read_changes(index_store *s, int number, table_index *t) {
  connection *c = s->connection;
  error *e = s->arena->error;
  sqlite3_stmt *rows;
  connection_prepare_trusted(
      c,
      arena_format(s->arena, "SELECT id, changes FROM main." LOG_PREFIX "%s ORDER BY id",
                   INDEXED_TABLES[number].name),
      &rows, e);
  /* With this much changed, the table itself is the quicker to read. */
  int64_t most = t->row_count / 2 + CHUNK_ROWS, *counts = nullptr;
  for (int known = 0; !failed(e) && known <= most && connection_step_trusted(c, rows, e);) {
    int64_t *id = ARENA_PUSH(s->arena, t->changed, t->changed_count),
            *count = ARENA_PUSH(s->arena, counts, known);
    if (id && count) *id = sqlite3_column_int64(rows, 0), *count = sqlite3_column_int64(rows, 1);
  }
  sqlite3_finalize(rows);
  return !failed(e) && t->changed_count <= most && (!counts || mark_changes(s, number, counts, t));
}

static bool store_chunks(index_store *s, int number, table_index *t) {
  kept_directories own = {}, *kept = chunk_pool_directories(s->pool, s->state.stamp);
  arena *a = kept ? &kept->memory : s->arena;
  if (!kept) kept = &own;
  if (!kept->is_read[number] && !(kept->is_read[number] = store_read_directories(
                                      s, number, a, &kept->chunks[number], &kept->counts[number])))
    return false;
  *t = (table_index){.chunks = kept->chunks[number], .chunk_count = kept->counts[number]};
  for (int i = 0; i < t->chunk_count; i++) t->row_count += t->chunks[i].rows;
  return true;
}

const table_index *store_table(index_store *s, const char *name) {
  int number = indexed_table_number(name);
  if (number < 0 || !(s->state.complete >> number & 1)) return nullptr;
  if (s->tables[number]) return s->tables[number];
  table_index *t = ARENA_NEW(s->arena, table_index);
  return t && store_chunks(s, number, t) && read_changes(s, number, t) ? s->tables[number] = t
                                                                       : nullptr;
}

/* The place in `changed` of the first id from `id` up. */
static int store_changes_from(const table_index *t, int64_t id) {
  int low = 0, high = t->changed_count;
  while (low < high) {
    int middle = low + (high - low) / 2;
    if (t->changed[middle] < id)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

bool store_is_unchanged(const table_index *t, int i) {
  int next = store_changes_from(t, t->chunks[i].first_id);
  return next == t->changed_count ||
         (i + 1 < t->chunk_count && t->changed[next] >= t->chunks[i + 1].first_id);
}

const vector *store_column(index_store *s, const chunk *c, text name, arena *a) {
  const chunk_column *column = chunk_column_named(c, name);
  return column && column->blob ? store_vector(s, c, column, false, a) : nullptr;
}

const vector *store_ids(index_store *s, const chunk *c, bool is_cached, arena *a) {
  const chunk_column *column = chunk_column_named(c, TEXT("id"));
  const vector *ids = column ? store_vector(s, c, column, is_cached, a) : nullptr;
  return ids && ids->form == FORM_INTEGERS && !ids->has_null
             ? ids
             : (store_report_damage(s->arena->error), nullptr);
}

void store_mask_changed(const table_index *t, const vector *ids, int rows, uint8_t *mask) {
  for (int i = store_changes_from(t, (int64_t)ids->lowest), row = 0;
       i < t->changed_count && t->changed[i] <= (int64_t)ids->highest; i++) {
    if (ids->is_sequence) row = (int)(t->changed[i] - (int64_t)ids->lowest);
    while (row + 1 < rows && ids->numbers[row] < (double)t->changed[i]) row++;
    if (ids->numbers[row] == (double)t->changed[i]) mask[row] = 0;
  }
}

bool store_may_show(connection *c, const char *table, const char *column, error *e) {
  sqlite3_stmt *probe;
  char *sql = sqlite3_mprintf("SELECT t.\"%w\" FROM main.\"%w\" t", column, table);
  bool is_shown = connection_prepare(c, sql, &probe, e) && !statement_masks(probe, 0);
  sqlite3_finalize(probe);
  sqlite3_free(sql);
  return is_shown;
}
