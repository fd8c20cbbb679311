/* insert_rows SOURCE COPY
 *
 * The importer's yardstick: copies every row into the same tables and indexes with prepared
 * statements, in one transaction and with the importer's cache. Prints the seconds that the
 * inserts and the commit took, leaving out the reading of SOURCE. */
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

static int checked(sqlite3 *db, int rc) {
  if (rc == SQLITE_OK || rc == SQLITE_ROW || rc == SQLITE_DONE) return rc;
  fprintf(stderr, "insert_rows: %s\n", sqlite3_errmsg(db));
  exit(EXIT_FAILURE);
}

/* Frees `sql`. */
static sqlite3_stmt *prepare(sqlite3 *db, char *sql) {
  sqlite3_stmt *statement;
  checked(db, sqlite3_prepare_v2(db, sql, -1, &statement, nullptr));
  sqlite3_free(sql);
  return statement;
}

static double copy_table(sqlite3 *source, sqlite3 *copy, const unsigned char *table) {
  sqlite3_stmt *row = prepare(source, sqlite3_mprintf("SELECT * FROM \"%w\"", table));
  int count = sqlite3_column_count(row);
  char *marks = sqlite3_mprintf("?");
  for (int i = 1; i < count; i++) marks = sqlite3_mprintf("%z, ?", marks);
  sqlite3_stmt *insert =
      prepare(copy, sqlite3_mprintf("INSERT INTO \"%w\" VALUES (%z)", table, marks));
  double seconds = 0;
  while (checked(source, sqlite3_step(row)) == SQLITE_ROW) {
    for (int i = 0; i < count; i++)
      checked(copy, sqlite3_bind_value(insert, i + 1, sqlite3_column_value(row, i)));
    double start = now();
    checked(copy, sqlite3_step(insert));
    sqlite3_reset(insert);
    seconds += now() - start;
  }
  sqlite3_finalize(insert);
  sqlite3_finalize(row);
  return seconds;
}

static sqlite3 *open_database(const char *path, int flags) {
  sqlite3 *db;
  int rc = sqlite3_open_v2(path, &db, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  checked(db, rc);
  return db;
}

int main(int count, char **arguments) {
  if (count != 3) return fputs("usage: insert_rows SOURCE COPY\n", stderr), 2;
  sqlite3 *source = open_database(arguments[1], SQLITE_OPEN_READONLY);
  sqlite3 *copy = open_database(arguments[2], SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
  checked(copy,
          sqlite3_exec(copy, "PRAGMA cache_size = -150000; BEGIN", nullptr, nullptr, nullptr));
  sqlite3_stmt *schema = prepare(
      source,
      sqlite3_mprintf("SELECT sql, name, type = 'table' FROM sqlite_master WHERE sql NOT NULL"));
  while (checked(source, sqlite3_step(schema)) == SQLITE_ROW)
    checked(copy, sqlite3_exec(copy, (const char *)sqlite3_column_text(schema, 0), nullptr, nullptr,
                               nullptr));
  double seconds = 0;
  while (checked(source, sqlite3_step(schema)) == SQLITE_ROW)
    if (sqlite3_column_int(schema, 2))
      seconds += copy_table(source, copy, sqlite3_column_text(schema, 1));
  double start = now();
  checked(copy, sqlite3_exec(copy, "COMMIT", nullptr, nullptr, nullptr));
  printf("%f\n", seconds + now() - start);
  sqlite3_finalize(schema);
  return sqlite3_close(source) || sqlite3_close(copy);
}
