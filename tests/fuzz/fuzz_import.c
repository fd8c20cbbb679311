/* Imports: a file is kept whole and sound, or not at all. The seeds pick the reader. */
#include "fuzz.h"

static connection *writer(arena *a) {
  static connection *c;
  if (c) return c;
  c = fuzz_open(":memory:", SQLITE_OPEN_READWRITE);
  /* A span for the annotations to name. */
  CHECK(
      fuzz_ask(c, a, "SELECT spans_import(?1)",
               TEXT("{\"traceId\":\"000000000000000000000000000000aa\",\"spanId\":"
                    "\"00000000000000aa\",\"name\":\"a\",\"startTimeUnixNano\":1700000000000000000,"
                    "\"endTimeUnixNano\":1700000001000000000,\"attributes\":[{\"key\":"
                    "\"session.id\",\"value\":{\"stringValue\":\"s\"}}]}")));
  return c;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  text input = {(const char *)bytes, size};
  error e = {};
  arena a = {.error = &e};
  connection *c = writer(&a);
  CHECK(sqlite3_exec(c->db, "BEGIN", nullptr, nullptr, nullptr) == SQLITE_OK);
  const char *summary = fuzz_ask(c, &a, "SELECT spans_import(CAST(?1 AS BLOB))", input);
  CHECK(!summary || json_is_valid(text_of(summary)));
  const char *is_sound = fuzz_ask(c, &a,
                                  summary ? "SELECT min(json_valid(attributes) AND "
                                            "json_valid(events)) AND spans_repair() = 0 FROM spans"
                                          : "SELECT count(*) = 1 FROM spans",
                                  NO_TEXT);
  CHECK(is_sound && strcmp(is_sound, "1") == 0);
  CHECK(sqlite3_exec(c->db, "ROLLBACK", nullptr, nullptr, nullptr) == SQLITE_OK);
  arena_free(&a);
  return 0;
}
