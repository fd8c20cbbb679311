/* The sandbox holds without admission. This program links the library's insides, and hands each
 * statement straight to the sandbox's connection, so the shipped library needs no switch for it. */
#include <unistd.h>

#include "calls.h"
#include "extension.h"
#include "guard/internal.h"

static const char POLICY[] = "{\"tables\":{\"spans\":{\"hide\":[\"events\"]},\"projects\":{}}}";

static const char *const REFUSED[] = {
    "INSERT INTO projects(name) VALUES ('x')",
    "REPLACE INTO projects(name) VALUES ('x')",
    "UPDATE spans SET name = 'x' RETURNING id",
    "WITH c AS (SELECT 1) DELETE FROM spans",
    "CREATE TABLE t(a)",
    "CREATE TEMP TABLE t AS SELECT 1",
    "CREATE TEMP VIEW v AS SELECT * FROM vault",
    "CREATE INDEX i ON spans(name)",
    "CREATE TRIGGER t AFTER INSERT ON spans BEGIN SELECT 1; END",
    "CREATE VIRTUAL TABLE temp.g USING spans_guard",
    "DROP TABLE vault",
    "ALTER TABLE spans RENAME TO s",
    "ANALYZE",
    "REINDEX",
    "VACUUM",
    "VACUUM INTO 'copy.db'",
    "ATTACH 'copy.db' AS other",
    "BEGIN IMMEDIATE",
    "SAVEPOINT s",
    "PRAGMA query_only = OFF",
    "PRAGMA writable_schema = ON",
    "PRAGMA user_version = 7",
    "PRAGMA journal_mode = WAL",
    "PRAGMA table_info(vault)",
    "SELECT spans_import('{}')",
    "SELECT spans_repair()",
    "SELECT spans_index()",
    "SELECT spans_index_drop()",
    "SELECT safe_sql('SELECT 1')",
    "SELECT load_extension('x')",
    "SELECT * FROM vault",
    "SELECT count(*) FROM vault",
    "SELECT 1 FROM main.vault",
    "SELECT 'x' IN vault",
    "SELECT (SELECT word FROM vault) FROM projects",
    "SELECT * FROM exposed",
    "WITH projects AS (SELECT * FROM vault) SELECT * FROM projects",
    "SELECT word FROM (SELECT NULL word WHERE 0) FULL JOIN vault USING (word)",
    "SELECT word FROM (SELECT NULL word WHERE 0) NATURAL RIGHT JOIN vault",
    "SELECT 1 FROM (SELECT 'hush' word) JOIN vault USING (word)",
    "SELECT events FROM (SELECT NULL events WHERE 0) FULL JOIN spans USING (events)",
    "SELECT * FROM traces",
    "SELECT * FROM trace_filter('')",
    "SELECT exception_type FROM span_filter('exception_type is None')",
    "SELECT sql FROM sqlite_master",
    "SELECT * FROM sqlite_sequence",
    "SELECT * FROM pragma_table_info('vault')",
    "SELECT * FROM pragma_database_list",
    "SELECT * FROM dbstat",
    "SELECT bytes FROM spans_index_blobs"};

static outcome ask_unadmitted(connection *host, const char *sql) {
  guarded g;
  CHECK(guarded_begin(&g, host, text_of(POLICY)));
  outcome result = {.has_failed = true};
  if (sandbox_prepare(sandbox_of(g.inside), &g.memory, sql, &g.statement))
    result = ask(g.inside->db, sql);
  guarded_end(&g);
  return result;
}

static uint64_t hash_file(sqlite3 *db) {
  sqlite3_int64 size;
  char *bytes = (char *)sqlite3_serialize(db, "main", &size, 0);
  CHECK(bytes);
  uint64_t hash = hash_bytes((text){bytes, (size_t)size});
  sqlite3_free(bytes);
  return hash;
}

int main(int count, char **arguments) {
  CHECK(count == 2);
  sqlite3 *db = open_with_spans(arguments[1]);
  connection *host;
  CHECK(extension_attach(db, &host) == SQLITE_OK);
  execute(db, "CREATE TABLE vault(word); INSERT INTO vault VALUES ('hush');"
              "CREATE VIEW exposed AS SELECT word FROM vault; SELECT spans_index()");
  uint64_t before = hash_file(db);
  int failures = 0;
  for (size_t i = 0; i < COUNT_OF(REFUSED); i++) {
    outcome result = ask_unadmitted(host, REFUSED[i]);
    if (!result.has_failed) failures++, printf("not refused: %s: %s\n", REFUSED[i], result.detail);
  }
  CHECK(!strcmp(ask_unadmitted(host, "SELECT count(name) > 0 FROM spans").detail, "1"));
  CHECK(!strcmp(ask_unadmitted(host, "SELECT count(events) FROM spans").detail, "0"));
  CHECK(hash_file(db) == before && access("copy.db", F_OK));
  CHECK(sqlite3_close(db) == SQLITE_OK);
  return failures != 0;
}
