/* Fails each allocation, read and write of every public call in turn. The result is an error or the
 * right answer, the next call is right, nothing leaks, and the file is sound.
 * SPANS_FAULT_STEP=1 tries them all, and SPANS_FAULT_CALL picks the calls that hold its text. */
#include <unistd.h>

#include "calls.h"
#include "faults.h"

enum { USUAL_STEP = 97 };
enum { INDEXED = 1, GUARDED = 2, IN_MEMORY = 4, WRITES = 8, COLD = 16, IN_TRANSACTION = 32 };

#define TRIAL_FILE "trial.db"
#define OTLP_SPAN                                                                                  \
  "{\"resourceSpans\":[{\"scopeSpans\":[{\"spans\":[{\"traceId\":"                                 \
  "\"000000000000000000000000000000aa\",\"spanId\":\"00000000000000aa\",\"name\":\"a\\n\","        \
  "\"startTimeUnixNano\":1700000000000000000,\"endTimeUnixNano\":1700000001000000000,"             \
  "\"attributes\":[{\"key\":\"session.id\",\"value\":{\"stringValue\":\"s\"}},{\"key\":"           \
  "\"gen_ai.usage.input_tokens\",\"value\":{\"intValue\":3}}]}]}]}]}"
#define ANNOTATION                                                                                 \
  "{\"span_id\":\"00000000000000aa\",\"name\":\"q\",\"result\":{\"score\":1},"                     \
  "\"annotator_kind\":\"LLM\"}"
#define PROTOBUF_SPAN                                                                              \
  "0a421240123e0a10000000000000000000000000000000bb120800000000000000bb2a0162"                     \
  "3900002a36fe9c97174100002a36fe9c97174a0b0a016b12062a040a021801"

static const char *const WRITING_CALLS[] = {
    "SELECT spans_import('" OTLP_SPAN ANNOTATION "', 'new')",
    "SELECT spans_import(x'" PROTOBUF_SPAN "')", "SELECT spans_repair()",
    "SELECT spans_index() IS NULL", "SELECT spans_index_drop() IS NULL"};

static const char CONTENTS[] =
    "SELECT (SELECT group_concat(span_id || name || cumulative_error_count || length(attributes)) "
    "FROM spans), (SELECT count(*) FROM traces), (SELECT count(*) FROM projects), (SELECT count(*) "
    "FROM project_sessions), (SELECT count(*) FROM span_annotations), safe_sql('SELECT name, "
    "count(*), sum(cumulative_error_count) FROM spans GROUP BY 1 ORDER BY 1')";

typedef struct {
  unsigned char *bytes;
  sqlite3_int64 size;
} image;

static image images[2]; /* without the index, and with one that is a little stale */
static long step = USUAL_STEP, trials, failures;

static void make_images(const char *fixture) {
  sqlite3 *db = open_with_spans(fixture);
  execute(db,
          "PRAGMA journal_mode = DELETE; PRAGMA foreign_keys = ON;"
          "DELETE FROM traces WHERE id NOT IN (SELECT id FROM traces ORDER BY id LIMIT 4) AND "
          "id IS NOT (SELECT min(id) FROM traces WHERE project_session_rowid);"
          "DELETE FROM project_sessions WHERE id NOT IN (SELECT ifnull(project_session_rowid, 0) "
          "FROM traces); VACUUM");
  for (int i = 0; i < 2; i++) {
    execute(db, "UPDATE spans SET cumulative_error_count = 9 WHERE id = 2");
    CHECK((images[i].bytes = sqlite3_serialize(db, "main", &images[i].size, 0)));
    execute(db, "SELECT spans_index()");
  }
  CHECK(sqlite3_close(db) == SQLITE_OK);
}

static void write_file(int setting) {
  image *source = &images[setting & INDEXED];
  unlink(TRIAL_FILE "-journal");
  FILE *file = fopen(TRIAL_FILE, "wb");
  CHECK(file && fwrite(source->bytes, (size_t)source->size, 1, file) == 1 && !fclose(file));
}

static sqlite3 *open_trial(int setting) {
  image *source = &images[setting & INDEXED];
  if (setting & WRITES) write_file(setting);
  sqlite3 *db = open_with_spans(setting & IN_MEMORY ? ":memory:" : TRIAL_FILE);
  if (setting & IN_MEMORY)
    CHECK(!sqlite3_deserialize(db, "main", source->bytes, source->size, source->size,
                               SQLITE_DESERIALIZE_READONLY));
  if (setting & GUARDED)
    CHECK(sqlite3_spans_guard(db, nullptr, nullptr, nullptr, nullptr) == SQLITE_OK);
  return db;
}

static void expect(bool holds, const char *what, const char *sql, int setting, outcome seen) {
  if (holds) return;
  failures++;
  fprintf(stderr, "%s: setting %d, fault%s at %ld: %.70s\n  %s\n", what, setting,
          fault.persists ? " for good" : "", fault.at, sql, seen.detail);
  print_fault_place();
}

typedef struct {
  outcome answer, before, after;
} expectation;

static bool agrees(outcome a, outcome b) {
  return !a.has_failed && a.rows == b.rows;
}

/* Gives how many operations of the plan's kind there were. */
static long try_call(const char *sql, int setting, fault_plan plan, expectation *right) {
  long allocations = live_allocations;
  sqlite3 *db = open_trial(setting);
  /* Opening the sandbox is the same work for every call, and one cold call sweeps it. */
  if (!(setting & COLD) && strstr(sql, "safe_sql")) ask(db, SAFE("SELECT 1"));
  bool is_rehearsal = plan.at < 0;
  if (is_rehearsal && setting & WRITES) right->before = ask(db, CONTENTS);
  if (setting & IN_TRANSACTION) execute(db, "BEGIN");
  fault = plan;
  outcome seen = ask(db, sql);
  fault.kind = FAULT_NONE;
  bool is_left_open = !sqlite3_get_autocommit(db);
  if (is_left_open) execute(db, "COMMIT");
  if (is_rehearsal) right->answer = seen;
  expect(seen.has_failed ? !is_rehearsal : agrees(seen, right->answer), "wrong answer", sql,
         setting, seen);
  expect(!is_left_open || setting & IN_TRANSACTION, "transaction left open", sql, setting, seen);
  if (setting & WRITES) {
    outcome now = ask(db, CONTENTS), check = ask(db, "PRAGMA integrity_check");
    if (is_rehearsal) right->after = now;
    expect(agrees(now, right->after) || (seen.has_failed && agrees(now, right->before)),
           "partly written", sql, setting, seen);
    expect(strcmp(check.detail, "ok") == 0, "damaged", sql, setting, check);
  } else if (strncmp(sql, "CREATE", 6) != 0) {
    seen = ask(db, sql);
    expect(agrees(seen, right->answer), "wrong afterwards", sql, setting, seen);
  }
  expect(sqlite3_close(db) == SQLITE_OK, "cannot close", sql, setting, seen);
  expect(live_allocations == allocations, "leak", sql, setting, seen);
  trials++;
  return fault.count;
}

static void sweep(const char *sql, int setting) {
  static uint64_t seed = 1;
  const char *only = getenv("SPANS_FAULT_CALL");
  if (only && !strstr(sql, only)) return;
  write_file(setting);
  expectation right;
  for (fault_kind kind = FAULT_MEMORY; kind <= FAULT_FILE; kind++) {
    fault_plan plan = {.kind = kind, .at = -1};
    long count = try_call(sql, setting, plan, &right),
         gap = kind == FAULT_FILE ? 1 + step / 8 : step;
    if (sql == READING_CALLS[0]) CHECK(right.answer.used_index == (setting & INDEXED));
    for (int persists = 0; persists < 2; persists++) {
      plan.persists = persists;
      for (plan.at = (long)(next_random(&seed) % (uint64_t)gap); plan.at < count; plan.at += gap)
        try_call(sql, setting, plan, &right);
    }
  }
}

/* Loading, and the calls of the C API. A guard that is reported as installed must hold. */
static void sweep_c_api(void) {
  write_file(0);
  for (long at = 0, count = 1; at < count; at += step) {
    long allocations = live_allocations;
    sqlite3 *db;
    char *message = nullptr, *envelope = nullptr;
    CHECK(sqlite3_open(TRIAL_FILE, &db) == SQLITE_OK);
    execute(db, "SELECT * FROM projects");
    fault = (fault_plan){FAULT_MEMORY, .at = at};
    bool is_guarded =
        !sqlite3_spans_init(db, &message, nullptr) &&
        !sqlite3_spans_guard(db, "{\"tables\":{\"traces\":{}}}", nullptr, nullptr, &message);
    if (is_guarded) sqlite3_spans_query(db, "SELECT 41 + 1", nullptr, nullptr, &envelope);
    fault.kind = FAULT_NONE;
    count = fault.count > at ? at + step + 1 : 0;
    CHECK(!envelope || strstr(envelope, "[[42]]") || strstr(envelope, "\"error\""));
    if (!is_guarded) CHECK(!sqlite3_spans_init(db, nullptr, nullptr));
    if (!is_guarded) CHECK(!ask(db, "SELECT safe_sql('SELECT 1'), spans_version()").has_failed);
    if (is_guarded) CHECK(ask(db, "SELECT name FROM projects").has_failed);
    sqlite3_free(message);
    sqlite3_free(envelope);
    CHECK(sqlite3_close(db) == SQLITE_OK && live_allocations == allocations);
  }
}

int main(int count, char **arguments) {
  CHECK(count == 2);
  const char *given_step = getenv("SPANS_FAULT_STEP");
  if (given_step) CHECK((step = strtol(given_step, nullptr, 10)) > 0);
  install_faults();
  make_images(arguments[1]);
  for (int setting = 0; setting <= (INDEXED | GUARDED); setting++)
    for (int i = 0; i < READING_CALL_COUNT; i++) sweep(READING_CALLS[i], setting);
  for (int setting = WRITES; setting <= (WRITES | INDEXED); setting++)
    for (size_t i = 0; i < sizeof WRITING_CALLS / sizeof *WRITING_CALLS; i++)
      sweep(WRITING_CALLS[i], setting);
  sweep(WRITING_CALLS[0], WRITES | IN_TRANSACTION);
  sweep(READING_CALLS[0], COLD | INDEXED);
  sweep(READING_CALLS[0], COLD | IN_MEMORY);
  sweep("CREATE VIRTUAL TABLE temp.guard USING spans_guard", 0);
  sweep("SELECT count(*) FROM spans JOIN traces USING (id)", GUARDED);
  sweep_c_api();
  sqlite3_free(images[0].bytes);
  sqlite3_free(images[1].bytes);
  printf("%ld trials, %ld wrong\n", trials, failures);
  return failures != 0;
}
