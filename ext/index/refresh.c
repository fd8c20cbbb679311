/* Builds and refreshes the index, a chunk at a time. A chunk is made from a snapshot with no lock
 * held, and then written in a transaction of a few milliseconds, so a live writer barely waits. */
#include "base/transaction.h"
#include "index/build.h"
#include "index/maintain.h"

enum { MOST_RESTARTS = 100, BLOBS_PER_STEP = 400 };

typedef struct {
  int64_t id, changes;
} log_entry;

typedef struct {
  connection *connection;
  const index_options *options;
  index_progress progress;
  arena memory; /* for one step */
  int table;
  index_state state;
  int64_t range_end; /* of the ids that `built` was to cover */
  built_chunk built;
  log_entry *seen;
  int seen_count;
} refresher;

static bool run(refresher *r, const char *sql) {
  return sql && error_check(r->memory.error, r->connection->db,
                            sqlite3_exec(r->connection->db, sql, nullptr, nullptr, nullptr));
}

/* Runs `job` inside one read transaction, with the schema and the state fresh. */
static bool in_snapshot(refresher *r, bool (*job)(refresher *r, int64_t *cursor), int64_t *cursor) {
  connection *c = r->connection;
  error *e = r->memory.error;
  sqlite3_stmt *snapshot;
  bool result = connection_begin_reading(c, &snapshot, e) && schema_refresh(c, e) &&
                index_read_state(c, &r->state, e) && job(r, cursor);
  sqlite3_finalize(snapshot);
  return result && !failed(e);
}

static bool read_log(refresher *r) {
  error *e = r->memory.error;
  sqlite3_stmt *rows;
  r->seen = nullptr, r->seen_count = 0;
  connection_prepare_trusted(
      r->connection,
      arena_format(&r->memory,
                   "SELECT id, changes FROM main." LOG_PREFIX "%s WHERE id BETWEEN %lld AND %lld",
                   INDEXED_TABLES[r->table].name, (long long)r->built.chunk.first_id,
                   (long long)r->built.last_id),
      &rows, e);
  while (!failed(e) && connection_step_trusted(r->connection, rows, e)) {
    log_entry *entry = ARENA_PUSH(&r->memory, r->seen, r->seen_count);
    if (entry) *entry = (log_entry){sqlite3_column_int64(rows, 0), sqlite3_column_int64(rows, 1)};
  }
  sqlite3_finalize(rows);
  return !failed(e);
}

/* A range of ids is due if it has no chunk yet, which its directory of 0 says, or a logged row.
 * Builds the first such chunk from `*cursor` on; false if there is none. */
static bool build_next(refresher *r, int64_t *cursor) {
  connection *c = r->connection;
  error *e = r->memory.error;
  if (!r->state.is_usable)
    return error_set(e, SQLITE_SCHEMA, "the schema changed while the index was being built");
  if (!(r->state.covered >> r->table & 1)) return false;
  sqlite3_stmt *due;
  connection_prepare_trusted(
      c,
      arena_format(&r->memory,
                   "SELECT first_id, last_id FROM main." CHUNK_TABLE
                   " WHERE source = %d AND first_id >= %lld AND (NOT directory OR EXISTS "
                   "(SELECT 1 FROM main." LOG_PREFIX
                   "%s WHERE id BETWEEN first_id AND last_id)) ORDER BY first_id LIMIT 1",
                   r->table, (long long)*cursor, INDEXED_TABLES[r->table].name),
      &due, e);
  bool is_due = !failed(e) && connection_step_trusted(c, due, e);
  int64_t first_id = is_due ? sqlite3_column_int64(due, 0) : 0;
  r->range_end = is_due ? sqlite3_column_int64(due, 1) : 0;
  sqlite3_finalize(due);
  return is_due && build_chunk(c, &r->memory, r->table, first_id, r->range_end, &r->built) &&
         read_log(r);
}

static bool insert_blob(refresher *r, sqlite3_stmt *insert, text bytes, int64_t *id) {
  sqlite3 *db = r->connection->db;
  error *e = r->memory.error;
  if (error_check(e, db, sqlite3_bind_blob64(insert, 1, bytes.at, bytes.size, SQLITE_STATIC)))
    connection_step_trusted(r->connection, insert, e);
  sqlite3_reset(insert);
  *id = sqlite3_last_insert_rowid(db);
  return !failed(e);
}

/* A chunk's blobs have consecutive ids, and its directory is the last of them. */
static bool write_blobs(refresher *r, int64_t *first_blob, int64_t *directory) {
  error *e = r->memory.error;
  chunk *made = &r->built.chunk;
  sqlite3_stmt *insert;
  connection_prepare_trusted(r->connection, "INSERT INTO main." BLOB_TABLE "(bytes) VALUES (?)",
                             &insert, e);
  for (int i = 0; i < made->column_count && !failed(e); i++)
    if (r->built.blobs[i].at && insert_blob(r, insert, r->built.blobs[i], &made->columns[i].blob) &&
        !*first_blob)
      *first_blob = made->columns[i].blob;
  buffer listing = {};
  directory_write(&listing, made);
  text bytes = arena_adopt(&r->memory, &listing);
  if (!failed(e) && insert_blob(r, insert, bytes, directory) && !*first_blob)
    *first_blob = *directory;
  sqlite3_finalize(insert);
  return !failed(e);
}

/* An entry whose count has moved is for a change that the snapshot did not see, and stays. */
static bool clear_log(refresher *r) {
  error *e = r->memory.error;
  sqlite3_stmt *delete;
  connection_prepare_trusted(
      r->connection,
      arena_format(&r->memory, "DELETE FROM main." LOG_PREFIX "%s WHERE id = ? AND changes = ?",
                   INDEXED_TABLES[r->table].name),
      &delete, e);
  for (int i = 0; i < r->seen_count && !failed(e); i++) {
    sqlite3_bind_int64(delete, 1, r->seen[i].id);
    sqlite3_bind_int64(delete, 2, r->seen[i].changes);
    connection_step_trusted(r->connection, delete, e);
    sqlite3_reset(delete);
  }
  sqlite3_finalize(delete);
  return !failed(e);
}

static bool write_chunk(refresher *r) {
  long long first = r->built.chunk.first_id, last = r->built.last_id;
  int64_t first_blob = 0, directory = 0;
  int table = r->table;
  /* What is left of a range that has split has no chunk until the next step. */
  const char *rest = last == r->range_end ? ""
                                          : arena_format(&r->memory, ", (%d, %lld, %lld, 0, 0)",
                                                         table, last + 1, (long long)r->range_end);
  return run(r,
             arena_format(&r->memory,
                          "DELETE FROM main." BLOB_TABLE
                          " WHERE id IN (SELECT b.id FROM main." CHUNK_TABLE " c, main." BLOB_TABLE
                          " b WHERE c.source = %d AND c.first_id = %lld AND b.id BETWEEN "
                          "c.first_blob AND c.directory)",
                          table, first)) &&
         write_blobs(r, &first_blob, &directory) && clear_log(r) &&
         run(r, arena_format(
                    &r->memory,
                    "REPLACE INTO main." CHUNK_TABLE " VALUES (%d, %lld, %lld, %lld, %lld)%s;"
                    "UPDATE main." STATE_TABLE " SET stamp = random() | 1, complete = complete & "
                    "~%d | iif(EXISTS (SELECT 1 FROM main." CHUNK_TABLE
                    " WHERE source = %d AND NOT directory), 0, %d)",
                    table, first, last, (long long)first_blob, (long long)directory, rest,
                    1 << table, table, 1 << table));
}

/* False, with no error, if another refresh or a change of schema came since the snapshot. */
static bool commit_chunk(refresher *r) {
  connection *c = r->connection;
  error *e = r->memory.error;
  transaction t;
  int64_t stamp = 0, version = 0;
  bool is_current = transaction_begin(&t, c, "spans_index", e) &&
                    connection_read_integer(c, "PRAGMA main.schema_version", &version, e) &&
                    version == r->state.schema_version &&
                    connection_read_integer(c, "SELECT stamp FROM main." STATE_TABLE, &stamp, e) &&
                    stamp == r->state.stamp;
  if (is_current) write_chunk(r);
  return transaction_end(&t, e) && is_current;
}

static bool refresh_table(refresher *r) {
  int64_t cursor = INT64_MIN;
  for (int restarts = 0; arena_reset(&r->memory), in_snapshot(r, build_next, &cursor);) {
    if (!commit_chunk(r)) {
      if (failed(r->memory.error)) break;
      if (++restarts == MOST_RESTARTS)
        return error_set(r->memory.error, SQLITE_BUSY,
                         "another connection keeps refreshing the index");
      continue;
    }
    r->progress.table = INDEXED_TABLES[r->table].name;
    r->progress.chunks++;
    r->progress.rows += r->built.chunk.rows;
    if (r->options->report) r->options->report(&r->progress);
    if (ckd_add(&cursor, r->built.last_id, 1)) break;
  }
  return !failed(r->memory.error);
}

/* Freeing all the blobs at once could hold the lock for seconds. A stamp of 0 retires the index.
 * Inside a transaction or a statement, steps would not free the lock, and the drop may be refused.
 */
static bool discard_blobs(refresher *r) {
  sqlite3 *db = r->connection->db;
  if (sqlite3_txn_state(db, nullptr) != SQLITE_TXN_NONE) return true;
  if (!schema_refresh(r->connection, r->memory.error)) return false;
  if (!has_column(db, STATE_TABLE, "stamp") || !has_column(db, BLOB_TABLE, "id")) return true;
  int64_t left = 0;
  if (!connection_read_integer(r->connection, "SELECT count(*) FROM main." BLOB_TABLE, &left,
                               r->memory.error))
    return false;
  for (bool is_first = true; left > BLOBS_PER_STEP; left -= BLOBS_PER_STEP, is_first = false) {
    if (is_first && !run(r, "UPDATE main." STATE_TABLE " SET stamp = 0")) return false;
    if (!run(r, arena_format(&r->memory,
                             "DELETE FROM main." BLOB_TABLE
                             " WHERE id IN (SELECT b.id FROM main." STATE_TABLE ", main." BLOB_TABLE
                             " b WHERE stamp = 0 LIMIT %d)",
                             BLOBS_PER_STEP)))
      return false;
  }
  return true;
}

/* Removes whatever index there is, and, if it `creates`, lays out one whose chunks are all due. */
static bool change_layout(refresher *r, const char *function, bool creates) {
  connection *c = r->connection;
  error *e = r->memory.error;
  transaction t = {};
  if (discard_blobs(r) && transaction_begin(&t, c, function, e) && transaction_allow_drops(&t, e) &&
      layout_drop(c, e) && creates && transaction_refuse_drops(&t, e) && layout_create(c, e))
    run(r, arena_format(&r->memory,
                        "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < "
                        "%d) INSERT INTO main." CHUNK_TABLE
                        " SELECT i, %lld, %lld, 0, 0 FROM n, main." STATE_TABLE
                        " WHERE covered >> i & 1",
                        INDEXED_TABLE_COUNT, (long long)INT64_MIN, (long long)INT64_MAX));
  if (e->rc == SQLITE_LOCKED)
    error_hint(e, "call it alone, in a SELECT with no FROM, while no other statement of this "
                  "connection is open");
  return transaction_end(&t, e);
}

static bool is_sound(refresher *r, int64_t *) {
  connection *c = r->connection;
  error *e = r->memory.error;
  int64_t is_utf8 = 0;
  if (!has_trace_layout(c->db))
    return error_set(e, SQLITE_ERROR,
                     "this database has no spans and traces tables in Phoenix's layout");
  if (connection_read_integer(c, "SELECT length(CAST('a' AS BLOB)) = 1", &is_utf8, e) && !is_utf8)
    return error_set(e, SQLITE_ERROR, "the index needs a database in UTF-8");
  return r->state.is_usable && !(r->options->verifies && index_is_damaged(c, e));
}

bool index_refresh(connection *c, const index_options *options, index_progress *progress,
                   error *e) {
  refresher r = {.connection = c, .options = options, .memory = {.error = e}};
  if (connection_may_write(c, "spans_index", e) && !in_snapshot(&r, is_sound, nullptr) &&
      !failed(e))
    change_layout(&r, "spans_index", true);
  while (!failed(e) && r.table < INDEXED_TABLE_COUNT && refresh_table(&r)) r.table++;
  if (progress) *progress = r.progress;
  arena_free(&r.memory);
  return !failed(e);
}

bool index_drop(connection *c, error *e) {
  refresher r = {.connection = c, .memory = {.error = e}};
  if (connection_may_write(c, "spans_index_drop", e)) change_layout(&r, "spans_index_drop", false);
  arena_free(&r.memory);
  return !failed(e);
}
