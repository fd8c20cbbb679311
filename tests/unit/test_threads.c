/* Eight threads make every public call on connections of their own, beside a writer that imports
 * and refreshes the index. `make test-threads` runs this under ThreadSanitizer. */
#include <pthread.h>
#include <stdatomic.h>

#include "calls.h"

enum { READERS = 8 };

/* Each import adds two spans, so any one snapshot has an even number of them. */
static const char IMPORT_PAIR[] =
    "SELECT spans_import(json_group_array(json_object('traceId', printf('%032x', ?1 + 0), "
    "'spanId', "
    "printf('%016x', ?1 * 2 + value), 'name', 'paired', 'startTimeUnixNano', 1700000000000000000, "
    "'endTimeUnixNano', 1700000001000000000))) FROM json_each('[0, 1]')";
static const char *const PAIRS_ARE_WHOLE[] = {
    SAFE("SELECT count(*) % 2 FROM spans WHERE name = ''paired''") " ->> '$.rows[0][0]'",
    "SELECT count(*) % 2 FROM span_filter('name == \"paired\"')",
    "SELECT count(*) % 2 FROM spans_tree() WHERE name = 'paired'"};

static const char *path;
static atomic_int next_reader, finished_readers;

static outcome must_answer(sqlite3 *db, const char *sql, const char *parameter) {
  outcome result = ask_with(db, sql, parameter);
  if (result.has_failed) fprintf(stderr, "%s: %s\n", sql, result.detail);
  CHECK(!result.has_failed);
  return result;
}

static void *read_everything(void *unused) {
  int number = next_reader++;
  sqlite3 *db = open_with_spans(path);
  if (number % 2) CHECK(sqlite3_spans_guard(db, nullptr, nullptr, nullptr, nullptr) == SQLITE_OK);
  for (int i = 0; i < READING_CALL_COUNT; i++) {
    must_answer(db, READING_CALLS[(i + 3 * number) % READING_CALL_COUNT], nullptr);
    CHECK(strcmp(must_answer(db, PAIRS_ARE_WHOLE[i % 3], nullptr).detail, "0") == 0);
  }
  CHECK(sqlite3_close(db) == SQLITE_OK);
  finished_readers++;
  return unused;
}

int main(int count, char **arguments) {
  CHECK(count == 2);
  sqlite3 *db = open_with_spans(path = arguments[1]);
  execute(db, "PRAGMA journal_mode = WAL; SELECT spans_index()");
  pthread_t readers[READERS];
  for (int i = 0; i < READERS; i++)
    CHECK(!pthread_create(&readers[i], nullptr, read_everything, nullptr));
  for (int round = 1000; finished_readers < READERS; round++) {
    char number[16];
    must_answer(db, IMPORT_PAIR, sqlite3_snprintf(sizeof number, number, "%d", round));
    if (round % 4 == 0) execute(db, "SELECT spans_index(), spans_repair()");
    sqlite3_sleep(2);
  }
  for (int i = 0; i < READERS; i++) CHECK(!pthread_join(readers[i], nullptr));
  CHECK(sqlite3_close(db) == SQLITE_OK);
  return 0;
}
