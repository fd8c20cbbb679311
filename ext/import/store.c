/* The importer's way to the database: the lock, the layout that it finds, and its statements. */
#include "import/job.h"

/* Phoenix waits 10 seconds for the lock. This leaves time to commit within half of that. */
constexpr int64_t PHOENIX_WORK_MICROS = 4 * MICROS_PER_SECOND;

static bool has_column(connection *c, const char *table, const char *column, error *e) {
  if (failed(e)) return false;
  char sql[160];
  sqlite3_snprintf(sizeof sql, sql, "SELECT t.%s FROM main.%s AS t", column, table);
  sqlite3_stmt *statement = nullptr;
  int rc = sqlite3_prepare_v2(c->db, sql, -1, &statement, nullptr);
  if (rc != SQLITE_ERROR) error_check(e, c->db, rc);
  sqlite3_finalize(statement);
  return rc == SQLITE_OK;
}

static bool has_table(connection *c, const char *table, error *e) {
  char sql[160];
  sqlite3_snprintf(sizeof sql, sql,
                   "SELECT count(*) FROM main.sqlite_master WHERE name = %Q COLLATE NOCASE", table);
  int64_t count = 0;
  return !failed(e) && connection_read_integer(c, sql, &count, e) && count;
}

bool import_is_phoenix_file(connection *c, error *e) {
  return has_table(c, "alembic_version", e) && has_table(c, "spans", e);
}

bool store_begin(importer *job) {
  connection *c = job->connection;
  error *e = job->error;
  if (failed(e) || job->transaction.is_open) return !failed(e);
  if (!transaction_begin(&job->transaction, c, "spans_import", e)) return false;
  int64_t locked_at = monotonic_micros();
  database_layout *layout = &job->layout;
  layout->is_phoenix = import_is_phoenix_file(c, e);
  if (layout->is_phoenix && !job->options.is_offline)
    job->deadline = locked_at + PHOENIX_WORK_MICROS;
  layout->is_new = !has_table(c, "spans", e);
  if (failed(e) || (layout->is_new && !schema_create(job))) return false;
  if (!has_column(c, "spans", "cumulative_error_count", e)) {
    REFUSE(job, "the database has a table named spans that is not in Phoenix's layout");
    return error_hint(e, "Import into a new database.");
  }
  layout->has_token_columns = has_column(c, "spans", "llm_token_count_prompt", e);
  layout->has_sessions = has_column(c, "traces", "project_session_rowid", e);
  layout->has_identifiers = has_column(c, "span_annotations", "identifier", e);
  layout->has_costs = has_table(c, "span_costs", e);
  layout->has_session_annotations = has_table(c, "project_session_annotations", e);
  if (job->options.prices.at && !layout->has_costs)
    return REFUSE(job, "the database has no tables for costs, which came with Phoenix 11");
  return !failed(e);
}

static int bind_borrowed(sqlite3_stmt *statement, int parameter, value v) {
  if (v.type != VALUE_TEXT) return value_bind(v, statement, parameter);
  return sqlite3_bind_text64(statement, parameter, v.bytes.at, v.bytes.size, SQLITE_STATIC,
                             SQLITE_UTF8);
}

sqlite3_stmt *store_run(importer *job, statement_id id, const char *sql, const value *values,
                        int count) {
  connection *c = job->connection;
  if (failed(job->error)) return nullptr;
  if (!job->statements[id] && !connection_prepare(c, sql, &job->statements[id], job->error))
    return nullptr;
  sqlite3_stmt *statement = job->statements[id];
  int wanted = sqlite3_bind_parameter_count(statement), rc = SQLITE_OK;
  for (int i = 0; i < count && i < wanted && rc == SQLITE_OK; i++)
    rc = bind_borrowed(statement, i + 1, values[i]);
  if (error_check(job->error, c->db, rc) && connection_step(c, statement, job->error))
    return statement;
  sqlite3_reset(statement);
  return nullptr;
}

int64_t store_id(importer *job, statement_id id, const char *sql, const value *values, int count) {
  sqlite3_stmt *row = store_run(job, id, sql, values, count);
  if (row) {
    int64_t found = sqlite3_column_int64(row, 0);
    sqlite3_reset(row);
    return found;
  }
  bool inserted = !failed(job->error) && !sqlite3_stmt_readonly(job->statements[id]);
  return inserted ? sqlite3_last_insert_rowid(job->connection->db) : 0;
}
