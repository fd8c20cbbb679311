/* SQL: printing is stable, the authorizer allows what admission does, and a statement that is not
 * rewritten keeps its rows when rebuilt. */
#include "base/value.h"
#include "fuzz.h"
#include "guard/internal.h"
#include "sql/parse.h"
#include "sql/print.h"

enum { MOST_ROWS = 2000 };

static const char POLICY[] =
    "{\"tables\":{\"t\":{},\"u\":{},\"spans\":{},\"traces\":{},\"projects\":{},"
    "\"span_annotations\":{},\"span_costs\":{}},\"limits\":{\"timeout_ms\":100}}";

static const char *reprint(arena *a, text sql) {
  query *q = sql_parse(a, sql);
  if (!q) return nullptr;
  printer p = {.arena = a};
  print_query(&p, q);
  return print_finish(&p);
}

static void check_printing(text sql) {
  error e = {};
  arena a = {.error = &e};
  const char *once = reprint(&a, sql), *twice = once ? reprint(&a, text_of(once)) : nullptr;
  /* The printer's own parentheses count towards the depth that the parser takes. */
  if (once && (twice ? strcmp(once, twice) != 0 : !strstr(e.message, "deep"))) {
    fprintf(stderr, "%s\n%s\n", once, twice ? twice : e.message);
    CHECK(!"printing is stable");
  }
  arena_free(&a);
}

/* Rows are added up, so that their order does not count. */
static uint64_t hash_row(sqlite3_stmt *statement) {
  uint64_t hash = 1;
  for (int i = 0; i < sqlite3_column_count(statement); i++) {
    hash = next_random(&hash) + (uint64_t)sqlite3_column_type(statement, i);
    text cell = text_of_column(statement, i);
    for (size_t k = 0; k < cell.size; k++) hash = hash * 131 + (uint8_t)cell.at[k];
  }
  return next_random(&hash);
}

static int stop_when_spent(void *budget) {
  return --*(int *)budget < 0;
}

static void check_original(sqlite3 *db, const char *sql, uint64_t rebuilt_rows) {
  sqlite3_stmt *original;
  /* We take a few spellings from other dialects. */
  if (sqlite3_prepare_v2(db, sql, -1, &original, nullptr) != SQLITE_OK) return;
  int budget = 2000;
  uint64_t rows = 0;
  sqlite3_progress_handler(db, 1000, stop_when_spent, &budget);
  while (sqlite3_step(original) == SQLITE_ROW) rows += hash_row(original);
  sqlite3_progress_handler(db, 0, nullptr, nullptr);
  CHECK(sqlite3_finalize(original) != SQLITE_OK || rows == rebuilt_rows);
}

static bool reads_clock_or_dice(const char *sql) {
  return strcasestr(sql, "random") || strcasestr(sql, "now") || strcasestr(sql, "current_") ||
         strcasestr(sql, "time") || strcasestr(sql, "julianday") || strcasestr(sql, "unixepoch");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  text sql = {(const char *)bytes, size};
  check_printing(sql);
  connection *c = fuzz_reader();
  guarded g;
  uint64_t rows = 0;
  int count = 0;
  if (guarded_begin(&g, c, text_of(POLICY)) && guarded_prepare(&g, sql, NO_TEXT, 0, true)) {
    guarded_keep_rows(&g);
    while (count++ < MOST_ROWS && guarded_step(&g)) rows += hash_row(g.statement);
  }
  CHECK(g.statement || !g.inside || !failed(&sandbox_of(g.inside)->denial));
  /* The index may add reals, and break ties, in another order. */
  bool is_comparable = !failed(&g.error) && count < MOST_ROWS && !g.inside->index_used &&
                       !(g.job.rewrites & ~(1u << REWRITE_STAR));
  char *original = sqlite3_mprintf("%.*s", (int)size, sql.at);
  guarded_end(&g);
  if (is_comparable && !reads_clock_or_dice(original)) check_original(c->db, original, rows);
  sqlite3_free(original);
  return 0;
}
