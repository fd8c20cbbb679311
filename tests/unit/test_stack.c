/* The deepest input that we accept runs on a thread with a 512 KB stack. For each way of nesting,
 * a search finds the greatest depth that is taken. */
#include <pthread.h>
#include <sys/mman.h>

#include "calls.h"

enum { ROOMY_STACK = 8 << 20, BEYOND_ANY_LIMIT = 5000 };
#if defined(__SANITIZE_ADDRESS__) || !defined(__OPTIMIZE__)
enum { MOST_USED = ROOMY_STACK }; /* such builds have far larger frames */
#else
enum { MOST_USED = 500 << 10 }; /* the rest is for the host's own frames */
#endif

/* The input is `start`, `open` repeated, `middle`, `close` repeated, and `end`. In `open`, each
 * %d is the level and then the level before it; in `middle` it is the last level. */
typedef struct {
  const char *call, *start, *open, *middle, *close, *end;
} nesting;

#define SQL "SELECT safe_sql(?1)"
#define IN_WHERE(open, middle, close)                                                              \
  {SQL, "SELECT count(*) FROM spans WHERE ", open, middle, close, ""}
#define FILTER(open, middle, close)                                                                \
  {"SELECT count(*) FROM span_filter(?1)", "", open, middle, close, ""},                           \
      {"SELECT safe_sql('SELECT count(*) FROM span_filter(' || quote(?1) || ')')",                 \
       "",                                                                                         \
       open,                                                                                       \
       middle,                                                                                     \
       close,                                                                                      \
       ""}
#define STORED                                                                                     \
  "SELECT spans_import(?1), span_text('00000000000000cc'), (SELECT count(*) FROM span_fields)"

static const nesting NESTINGS[] = {
    IN_WHERE("(", "id", ")"),
    IN_WHERE("", "id", " + 1"),
    IN_WHERE("", "id", " OR name = 'x' || id"),
    IN_WHERE("", "id", " AND latency_ms > 1"),
    IN_WHERE("", "name", " COLLATE nocase"),
    IN_WHERE("", "attributes", " -> '$'"),
    IN_WHERE("", "id", " IN (1, 2)"),
    IN_WHERE("", "id", " BETWEEN 0 AND 1"),
    IN_WHERE("", "name", " LIKE 'a'"),
    IN_WHERE("", "id", " IN (1, 2, 3)"),
    IN_WHERE("", "id", " NOT IN (SELECT 1)"),
    IN_WHERE("", "id", " IS TRUE"),
    IN_WHERE("", "id", " NOTNULL"),
    IN_WHERE("", "id", " NOT BETWEEN 0 AND id"),
    IN_WHERE("coalesce(", "id", ", 1)"),
    {SQL, "SELECT id", "", "", " AND id", " FROM spans"},
    {SQL, "WITH c0 AS (SELECT id FROM spans)",
     ", c%d AS (SELECT id IN (1, 2) IN (1, 2) IN (1, 2) IN (1, 2) IN (1, 2) id FROM c%d)",
     " SELECT sum(id) FROM c%d", "", ""},
    {SQL, "WITH c0 AS (SELECT id FROM spans)",
     ", c%d AS (SELECT rank() OVER (ORDER BY id) id FROM c%d)", " SELECT sum(id) FROM c%d", "", ""},
    IN_WHERE("NOT ", "id", ""),
    IN_WHERE("- ", "id", ""),
    IN_WHERE("1 + (", "id", ")"),
    IN_WHERE("abs(", "id", ")"),
    IN_WHERE("trim(name, ", "name", ")"),
    IN_WHERE("CAST(", "id", " AS TEXT)"),
    IN_WHERE("CASE WHEN id THEN ", "id", " END"),
    IN_WHERE("id IN (1, ", "id", ")"),
    IN_WHERE("(SELECT ", "id", ")"),
    IN_WHERE("EXISTS (SELECT 1 FROM projects WHERE ", "1", ")"),
    IN_WHERE("id IN (SELECT id FROM traces WHERE ", "1", ")"),
    IN_WHERE("(SELECT sum(1) OVER (ORDER BY ", "1", "))"),
    IN_WHERE("(SELECT count(*) FILTER (WHERE ", "1", "))"),
    {SQL, "SELECT count(*) FROM ", "(SELECT id FROM ", "spans", ")", ""},
    {SQL, "SELECT count(*) FROM ", "(SELECT id + 1 + 1 + 1 + 1 id FROM ", "spans", " GROUP BY 1)",
     ""},
    {SQL, "SELECT count(*) FROM ", "(", "spans", ")", ""},
    {SQL, "", "WITH c AS (", "SELECT id FROM spans", ") SELECT id FROM c", ""},
    {SQL, "WITH z AS (SELECT * FROM c0)", ", c%2$d AS (SELECT - - - - - - - - id id FROM c%1$d)",
     ", c%d AS (SELECT 1 id) SELECT * FROM z", "", ""},
    {SQL, "WITH c0 AS (SELECT id FROM spans)", ", c%d AS (SELECT id + 1 id FROM c%d)",
     " SELECT sum(id) FROM c%d", "", ""},
    {SQL, "WITH c0 AS (SELECT 1 id)", ", c%d AS (SELECT (SELECT id FROM c%d) id)",
     " SELECT id FROM c%d", "", ""},
    {SQL, "WITH c0 AS (SELECT 1 id)",
     ", c%d AS (SELECT id FROM c%d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 "
     "UNION "
     "SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9 UNION SELECT 10)",
     " SELECT id FROM c%d", "", ""},
    {SQL, "SELECT 1", "", "", " UNION SELECT 2", ""},
    {SQL, "SELECT 1", "", "", " UNION ALL SELECT 2", " ORDER BY 1"},
    {SQL, "SELECT 1", "", "", " EXCEPT SELECT 2", " ORDER BY 1"},
    {SQL, "VALUES (1)", "", "", ", (abs(2))", ""},
    {SQL, "SELECT sum(id) OVER (ORDER BY 0)", ", sum(id) OVER (ORDER BY id + %d)", " FROM projects",
     "", ""},
    {SQL, "SELECT json_valid('", "[", "1", "]", "')"},
    {SQL, "SELECT count(*) FROM spans WHERE attributes ->> '$", ".a", "", "", "'"},
    {SQL, "SELECT json_set('{}', '$", ".a", "", "", "', 1)"},
    {SQL, "SELECT printf('%.9000c', 'a') LIKE '", "%%a", "", "", "'"},
    FILTER("(", "latency_ms > 1", ")"),
    FILTER("not ", "latency_ms > 1", ""),
    FILTER("- ", "latency_ms > 1", ""),
    FILTER("latency_ms + ", "1 > 1", ""),
    FILTER("name == 'a' or ", "latency_ms > 1", ""),
    FILTER("name == 'a' or (latency_ms > 1 and (", "a == 1", "))"),
    FILTER("1 < ", "latency_ms", ""),
    {"SELECT count(*) FROM span_filter(?1)", "", "float(", "a", ")", " > 1"},
    {"SELECT count(*) FROM span_filter(?1)", "metadata", "['a']", "", "", " == 1"},
    {"SELECT count(*) FROM span_filter(?1)", "a", ".a", "", "", " == 1"},
    {"SELECT count(*) FROM trace_filter(?1)", "any(", "not ", "s.latency_ms > 1", "",
     " for s in spans)"},
    {"SELECT cumulative_sum(1, ?1)", "", "", "latency_ms", " + 1", ""},
    {"SELECT safe_sql('SELECT 1', NULL, ?1)",
     "{\"policy\":{\"tables\":{\"spans\":{\"columns\":{\"id\":{\"examples\":", "[", "1", "]",
     "}}}}}}"},
    {"SELECT safe_sql('SELECT json_valid(:a)', ?1)", "{\"a\":", "[", "1", "]", "}"},
    {STORED,
     "{\"context\":{\"trace_id\":\"cc\",\"span_id\":\"00000000000000cc\"},\"name\":\"a\","
     "\"start_time\":\"2026-01-01\",\"end_time\":\"2026-01-01\",\"attributes\":",
     "{\"a\":", "1", "}", "}"},
    {STORED,
     "{\"context\":{\"trace_id\":\"cc\",\"span_id\":\"00000000000000cc\"},\"name\":\"a\","
     "\"start_time\":\"2026-01-01\",\"end_time\":\"2026-01-01\",\"attributes\":{\"a",
     ".a", "\":1", "", "}}"},
    {STORED,
     "{\"traceId\":\"cc\",\"spanId\":\"00000000000000cc\",\"name\":\"a\",\"startTimeUnixNano\":1,"
     "\"endTimeUnixNano\":2,\"attributes\":[{\"key\":\"a\",\"value\":",
     "{\"arrayValue\":{\"values\":[", "{}", "]}}", "}]}"},
};

static char *spell(const nesting *n, int depth) {
  char *input;
  size_t size;
  FILE *out = open_memstream(&input, &size);
  CHECK(out);
  fputs(n->start, out);
  for (int level = 1; level <= depth; level++) fprintf(out, n->open, level, level - 1);
  fprintf(out, n->middle, depth);
  for (int level = 1; level <= depth; level++) fputs(n->close, out);
  fputs(n->end, out);
  CHECK(fclose(out) == 0);
  return input;
}

static bool is_taken(sqlite3 *db, const nesting *n, int depth) {
  bool writes = strstr(n->call, "spans_import");
  char *input = spell(n, depth);
  if (writes) execute(db, "BEGIN");
  outcome result = ask_with(db, n->call, input);
  if (writes) execute(db, "ROLLBACK");
  free(input);
  return !result.has_failed;
}

typedef struct {
  sqlite3 *db;
  const nesting *nesting;
  int taken;
} search;

static void *find_greatest_depth(void *state) {
  search *s = state;
  int refused = BEYOND_ANY_LIMIT + 1;
  for (int depth = BEYOND_ANY_LIMIT; refused - s->taken > 1; depth = (s->taken + refused) / 2)
    *(is_taken(s->db, s->nesting, depth) ? &s->taken : &refused) = depth;
  return nullptr;
}

/* The thread gets a roomy stack of zeros, so that what it wrote shows how much it needed. */
static size_t stack_used_by(search *s) {
  char *stack = mmap(nullptr, ROOMY_STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  pthread_attr_t attributes;
  pthread_t thread;
  CHECK(stack != MAP_FAILED && !pthread_attr_init(&attributes));
  CHECK(!pthread_attr_setstack(&attributes, stack, ROOMY_STACK));
  CHECK(!pthread_create(&thread, &attributes, find_greatest_depth, s) &&
        !pthread_join(thread, nullptr));
  size_t untouched = 0;
  while (!stack[untouched]) untouched++;
  pthread_attr_destroy(&attributes);
  munmap(stack, ROOMY_STACK);
  return ROOMY_STACK - untouched;
}

int main(int count, char **arguments) {
  CHECK(count == 2);
  sqlite3 *db = open_with_spans(arguments[1]);
  execute(db, "DELETE FROM spans WHERE id > 12");
  int failures = 0;
  for (int is_indexed = 0; is_indexed < 2; is_indexed++) {
    if (is_indexed) execute(db, "SELECT spans_index()");
    for (const nesting *n = NESTINGS; n < NESTINGS + sizeof NESTINGS / sizeof *n; n++) {
      search s = {db, n, 0};
      size_t used = stack_used_by(&s);
      bool has_failed = s.taken < 5 || used > MOST_USED;
      printf("%s depth %5d, %4zu KB: %.40s%s\n", has_failed ? "FAILED" : "ok", s.taken, used >> 10,
             n->open, n->close);
      failures += has_failed;
    }
  }
  CHECK(sqlite3_close(db) == SQLITE_OK);
  return failures != 0;
}
