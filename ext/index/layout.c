/* The index's tables and triggers. They are plain SQL, so a writer that never loaded us keeps the
 * index true; and a trigger names only its own table's keys and our log, so Phoenix can still
 * rebuild a table or drop a column. */
#include "index/build.h"

/* These come last, for schema_keeps_index_order(). */
static const char TABLES_SQL[] =
    "CREATE TABLE main." STATE_TABLE
    "(format INTEGER, schema_version INTEGER, stamp INTEGER, covered INTEGER, complete INTEGER);"
    "CREATE TABLE main." CHUNK_TABLE
    "(source INTEGER, first_id INTEGER, last_id INTEGER, first_blob INTEGER, directory INTEGER, "
    "PRIMARY KEY (source, first_id)) WITHOUT ROWID;"
    "CREATE TABLE main." BLOB_TABLE "(id INTEGER PRIMARY KEY, bytes BLOB);";

/* An upsert, because the statement that fires a trigger overrides any OR clause inside it. The
 * count tells a refresh whether a row changed again after it was read. */
#define LOG_INTO "INSERT INTO " LOG_PREFIX "%s "
#define COUNT_AGAIN " ON CONFLICT (id) DO UPDATE SET changes = changes + 1;"

static bool run(connection *c, buffer *sql, error *e) {
  if (!failed(e))
    error_check(e, c->db,
                buffer_terminate(sql) ? sqlite3_exec(c->db, sql->at, nullptr, nullptr, nullptr)
                                      : SQLITE_NOMEM);
  buffer_free(sql);
  return !failed(e);
}

bool layout_drop(connection *c, error *e) {
  sqlite3_stmt *rows;
  buffer sql = {};
  connection_prepare_trusted(
      c,
      "SELECT type, name FROM main.sqlite_master WHERE type = 'table' AND (name IN ('" STATE_TABLE
      "', '" CHUNK_TABLE "', '" BLOB_TABLE "') OR name GLOB '" LOG_PREFIX "*') "
      "OR type = 'trigger' AND name GLOB '" INDEX_PREFIX "*' AND instr(sql, '" LOG_PREFIX
      "') ORDER BY type DESC",
      &rows, e);
  while (!failed(e) && connection_step_trusted(c, rows, e)) {
    text type = text_of_column(rows, 0), name = text_of_column(rows, 1);
    sql.failed |= !type.at || !name.at;
    buffer_format(&sql, "DROP %s main.\"%w\";", type.at, name.at);
  }
  sqlite3_finalize(rows);
  return run(c, &sql, e);
}

/* REPLACE deletes the rows that a unique key would repeat, and fires no trigger for them. Writes
 * the statements that log those, and the columns involved. False if a key is one that we cannot
 * follow. */
static bool write_evictions(connection *c, const char *table, buffer *statements, buffer *columns,
                            error *e) {
  enum { INDEX, COLUMN, COLLATION, IS_ODD, HAS_DEFAULT };
  sqlite3_stmt *rows;
  char *sql =
      sqlite3_mprintf("SELECT i.seq, x.name, x.coll, i.partial OR x.cid < 0 OR c.hidden, "
                      "c.\"notnull\" AND c.dflt_value IS NOT NULL "
                      "FROM pragma_index_list(%Q, 'main') i, pragma_index_xinfo(i.name, 'main') x "
                      "LEFT JOIN pragma_table_xinfo(%Q, 'main') c "
                      "ON c.cid = x.cid WHERE i.\"unique\" AND x.key ORDER BY i.seq, x.seqno",
                      table, table);
  connection_prepare_trusted(c, sql, &rows, e);
  sqlite3_free(sql);
  bool can_follow = true;
  int index = -1;
  while (!failed(e) && connection_step_trusted(c, rows, e) &&
         (can_follow = !sqlite3_column_int(rows, IS_ODD))) {
    const char *column = text_of_column(rows, COLUMN).at,
               *collation = text_of_column(rows, COLLATION).at;
    statements->failed |= !column || !collation;
    if (index != sqlite3_column_int(rows, INDEX))
      buffer_format(statements, "%s" LOG_INTO "SELECT id, 1 FROM %s WHERE 1",
                    index < 0 ? "" : COUNT_AGAIN, table, table);
    index = sqlite3_column_int(rows, INDEX);
    buffer_format(statements, " AND (\"%w\" = NEW.\"%w\" COLLATE \"%w\"", column, column,
                  collation);
    /* REPLACE also turns a NULL into the column's default, after this trigger has run. */
    buffer_format(statements,
                  sqlite3_column_int(rows, HAS_DEFAULT) ? " OR NEW.\"%w\" IS NULL)" : ")", column);
    buffer_format(columns, "%s\"%w\"", columns->size ? ", " : "", column);
  }
  if (index >= 0) buffer_string(statements, COUNT_AGAIN);
  sqlite3_finalize(rows);
  return can_follow && !failed(e);
}

/* The kernels compare text as bytes, and find rows by an integer id. */
static bool can_cover(const schema_table *table) {
  return table && !table->is_view && !table->is_virtual && table->rowid_column >= 0 &&
         strcmp(table->columns[table->rowid_column].name, "id") == 0 && !table_has_collation(table);
}

static bool write_triggers(connection *c, const char *table, buffer *sql, error *e) {
  static const struct {
    const char *name, *event, *rows;
  } TRIGGERS[] = {{"insert", "AFTER INSERT", "(NEW.id, 1)"},
                  {"update", "BEFORE UPDATE", "(OLD.id, 1), (NEW.id, 1)"},
                  {"delete", "BEFORE DELETE", "(OLD.id, 1)"}};
  buffer evictions = {}, keys = {};
  bool ok = write_evictions(c, table, &evictions, &keys, e);
  if (ok)
    buffer_format(
        sql, "CREATE TABLE main." LOG_PREFIX "%s(id INTEGER PRIMARY KEY, changes INTEGER);", table);
  for (size_t i = 0; ok && i < COUNT_OF(TRIGGERS); i++)
    buffer_format(sql,
                  "CREATE TRIGGER main." INDEX_PREFIX "%s_%s %s ON %s BEGIN " LOG_INTO
                  "VALUES %s" COUNT_AGAIN " END;",
                  table, TRIGGERS[i].name, TRIGGERS[i].event, table, table, TRIGGERS[i].rows);
  if (ok && keys.size) {
    const char *body = buffer_terminate(&evictions);
    buffer_format(
        sql, "CREATE TRIGGER main." INDEX_PREFIX "%s_insert_key BEFORE INSERT ON %s BEGIN %s END;",
        table, table, body);
    buffer_format(sql,
                  "CREATE TRIGGER main." INDEX_PREFIX
                  "%s_update_key BEFORE UPDATE OF %s ON %s BEGIN %s END;",
                  table, buffer_terminate(&keys), table, body);
  }
  sql->failed |= evictions.failed || keys.failed;
  buffer_free(&evictions);
  buffer_free(&keys);
  return ok;
}

bool layout_create(connection *c, error *e) {
  buffer sql = {};
  int64_t covered = 0, version = 0;
  schema_refresh(c, e);
  for (int i = 0; i < INDEXED_TABLE_COUNT && !failed(e); i++)
    if (can_cover(schema_find(c, INDEXED_TABLES[i].name, e)) &&
        write_triggers(c, INDEXED_TABLES[i].name, &sql, e))
      covered |= 1 << i;
  buffer_string(&sql, TABLES_SQL);
  if (!run(c, &sql, e) || !connection_read_integer(c, "PRAGMA main.schema_version", &version, e))
    return false;
  buffer_format(&sql, "INSERT INTO main." STATE_TABLE " VALUES (%d, %lld, random() | 1, %lld, 0)",
                INDEX_FORMAT, (long long)version, (long long)covered);
  return run(c, &sql, e);
}
