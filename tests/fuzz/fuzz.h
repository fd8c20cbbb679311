/* What the fuzz targets share. seeds.py builds their database and their seeds. */
#ifndef FUZZ_FUZZ_H
#define FUZZ_FUZZ_H

#include "../unit/check.h"
#include "base/arena.h"
#include "base/json.h"
#include "extension.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* The traces of the conformance fixture, indexed, beside the plain tables t and u. */
static inline const char *fuzz_database(void) {
  CHECK(getenv("SPANS_FUZZ_DATABASE"));
  return getenv("SPANS_FUZZ_DATABASE");
}

static inline connection *fuzz_open(const char *path, int flags) {
  sqlite3 *db;
  connection *c;
  CHECK(sqlite3_open_v2(path, &db, flags, nullptr) == SQLITE_OK);
  CHECK(extension_attach(db, &c) == SQLITE_OK);
  return c;
}

static inline connection *fuzz_reader(void) {
  static connection *c;
  return c ? c : (c = fuzz_open(fuzz_database(), SQLITE_OPEN_READONLY));
}

/* Runs a statement with `input` as ?1. Gives its first cell, kept in `a`, or NULL on an error. */
static inline const char *fuzz_ask(connection *c, arena *a, const char *sql, text input) {
  sqlite3_stmt *statement;
  CHECK(sqlite3_prepare_v2(c->db, sql, -1, &statement, nullptr) == SQLITE_OK);
  sqlite3_bind_text(statement, 1, input.at, (int)input.size, SQLITE_STATIC);
  const char *cell = nullptr;
  if (sqlite3_step(statement) == SQLITE_ROW) cell = arena_copy(a, text_of_column(statement, 0));
  sqlite3_finalize(statement);
  return cell;
}

#endif
