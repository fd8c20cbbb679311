/* Every public call that only reads, for the tests that repeat them all under stress. */
#ifndef TESTS_CALLS_H
#define TESTS_CALLS_H

#include <sqlite3.h>
#include <string.h>

#include "check.h"
#include "sqlite_spans.h"

#define SAFE(sql) "SELECT safe_sql('" sql "')"
/* True, after enough work that the statement starts again on the index. */
#define OUTLASTS_TRIAL                                                                             \
  "(WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 999) SELECT max(i) "  \
  "FROM n)"
#define A_TRACE "(SELECT trace_id FROM traces ORDER BY id LIMIT 1)"

static const char *const READING_CALLS[] = {
    SAFE("SELECT span_kind, count(*), percentile(latency_ms, 95), count(DISTINCT name) FROM spans "
         "GROUP BY 1 ORDER BY 1"),
    SAFE(
        "SELECT attributes ->> ''$.llm.model_name'', sum(llm_token_count_prompt) FROM spans s JOIN "
        "traces t ON t.id = s.trace_rowid WHERE t.project_rowid < 3 AND s.name LIKE ''%a%'' AND "
        "s.start_time > ''2020-01-01T00:00Z'' GROUP BY 1 ORDER BY 1"),
    SAFE("SELECT id, name FROM spans WHERE id IN (SELECT span_rowid FROM span_annotations WHERE "
         "score > 0.1) ORDER BY latency_ms DESC, id LIMIT 3"),
    SAFE("SELECT date(start_time), median(latency_ms), min(name) FROM spans GROUP BY 1 ORDER BY 1"),
    SAFE(
        "WITH c AS (SELECT * FROM projects) SELECT replace(name, name, ''x''), instr(name, ''e''), "
        "json_group_array(graphql_node_id), rank() OVER (ORDER BY id) FROM c JOIN c d USING (id, "
        "name, graphql_node_id) WHERE name LIKE ''%'' ESCAPE ''!'' GROUP BY id"),
    SAFE("SELECT span_id || name, start_time, count(*) n, max(latency_ms) FROM spans GROUP BY 1, 2 "
         "HAVING n < 9 ORDER BY n, 4, 1 LIMIT 3"),
    SAFE("SELECT count(DISTINCT k), count(DISTINCT t), sum(k) FROM (SELECT iif(id % 2, id, id + "
         "0.5) k, min(start_time) t FROM spans GROUP BY 1)"),
    SAFE("SELECT * FROM (SELECT id, row_number() OVER (PARTITION BY span_kind ORDER BY latency_ms, "
         "id) r FROM spans) WHERE r < 3 AND " OUTLASTS_TRIAL " ORDER BY 1"),
    SAFE("SELECT max(t.trace_id), sum(n) FROM (SELECT trace_rowid, count(*) n FROM spans GROUP BY "
         "1, start_time, name) g JOIN traces t ON t.id = g.trace_rowid WHERE " OUTLASTS_TRIAL),
    SAFE("SELECT p.name, count(*), (SELECT max(id) FROM projects) FROM spans c JOIN spans p ON "
         "p.span_id = c.parent_id "
         "JOIN (SELECT name, span_kind, avg(latency_ms) mean FROM spans GROUP BY 1, 2) g ON g.name "
         "= c.name AND "
         "g.span_kind = c.span_kind WHERE c.latency_ms >= mean AND " OUTLASTS_TRIAL
         " GROUP BY 1 ORDER BY 1"),
    SAFE("SELECT count(*) FROM spans s, (SELECT min(id) low FROM traces) WHERE trace_rowid > low "
         "AND latency_ms > "
         "(SELECT avg(latency_ms) FROM spans WHERE span_kind = s.span_kind) AND "
         "lower(attributes ->> ''$.input.value'') LIKE ''%e%a%''"),
    SAFE("SELECT id FROM spans ORDER BY cumulative_error_count, length(span_kind), -id LIMIT 2"),
    SAFE("SELECT id, cumulative_tokens(id) FROM span_filter(''latency_ms > 100'') ORDER BY 1"),
    "SELECT safe_sql('SELECT name FROM spans WHERE id < :n AND name <> :s', "
    "'{\"n\":4,\"s\":\"\\u00e9\"}', "
    "'{\"row_limit\":2,\"policy\":{\"tables\":{\"spans\":{\"hide\":[\"events\"]}}}}')",
    "SELECT safe_sql_schema()",
    "SELECT safe_sql_schema('{\"tables\":[\"spans\",\"span_annotations\"],\"detail\":\"full\"}')",
    "SELECT * FROM span_filter('span_kind == \"LLM\" and llm.token_count.prompt > 10') ORDER BY id",
    "SELECT id, latency_ms, trace_id, project, model, input, total_cost, exception_type, user_id, "
    "session_id FROM span_filter('\"e\" in input.value or evals[\"quality\"].score > 0.2') ORDER "
    "BY 1",
    "SELECT * FROM trace_filter('num_spans > 1 and any(s.latency_ms > 1 for s in spans)')",
    "SELECT count(*), sum(id) FROM span_filter('latency_ms > 1')",
    "SELECT id FROM span_filter('latency_ms > 1') ORDER BY id DESC LIMIT 3",
    "SELECT * FROM session_filter('num_traces > 0')",
    "SELECT id, span_filter('parent_id is None', id), span_value(id, 'input.value') FROM spans "
    "WHERE id < 5",
    "SELECT trace_filter('error_count > 0', 1), session_filter('num_traces > 1', 1)",
    "SELECT span_filter_sql('metadata[\"a\"] in [1, 2]'), span_filter_check('nmae == 1'), "
    "span_filter_check('name ==')",
    "SELECT * FROM span_fields",
    "SELECT d.* FROM spans s, span_documents(s.id) d WHERE s.span_kind = 'RETRIEVER'",
    "SELECT * FROM annotation_summary",
    "SELECT * FROM spans_tree()",
    "SELECT * FROM spans_tree(3, NULL, 'ancestors')",
    "SELECT cumulative_errors(id), cumulative_tokens(id), cumulative_cost(id), "
    "cumulative_sum(id, 'latency_ms') FROM spans WHERE id < 5",
    "SELECT trace_waterfall(" A_TRACE "), trace_waterfall(" A_TRACE ", 'svg')",
    "SELECT span_text(id) FROM spans WHERE id < 9",
    "SELECT percentile(id, 30), median(id), spans_version() FROM spans",
    "SELECT spans_index_status()"};

enum { READING_CALL_COUNT = sizeof READING_CALLS / sizeof *READING_CALLS };

/* The rows of a statement as a hash, or that it failed. A refusal by safe_sql() is a failure. */
typedef struct {
  bool has_failed, used_index;
  uint64_t rows;
  char detail[400]; /* the error, or the start of the first cell */
} outcome;

static inline void add_cell(outcome *result, sqlite3_stmt *statement, int column) {
  int type = sqlite3_column_type(statement, column);
  const char *cell =
      type == SQLITE_NULL ? "" : (const char *)sqlite3_column_text(statement, column);
  if (!cell || strncmp(cell, "{\"error\":", 9) == 0) result->has_failed = true;
  if (!cell) return;
  if (!*result->detail) snprintf(result->detail, sizeof result->detail, "%s", cell);
  /* How an envelope was made is no part of its answer. */
  const char *end = strstr(cell, "\"applied\":");
  result->used_index |= end && strstr(end, "\"column_index\":true");
  result->rows = next_random(&result->rows) + (uint64_t)type;
  for (; *cell && cell != end; cell++) result->rows = result->rows * 131 + (uint8_t)*cell;
}

static inline outcome ask_with(sqlite3 *db, const char *sql, const char *parameter) {
  outcome result = {};
  sqlite3_stmt *statement;
  int rc = sqlite3_prepare_v2(db, sql, -1, &statement, nullptr);
  if (statement && parameter) sqlite3_bind_text(statement, 1, parameter, -1, SQLITE_STATIC);
  while (statement && (rc = sqlite3_step(statement)) == SQLITE_ROW)
    for (int i = 0; i < sqlite3_column_count(statement); i++) add_cell(&result, statement, i);
  if (rc != SQLITE_DONE) snprintf(result.detail, sizeof result.detail, "%s", sqlite3_errmsg(db));
  result.has_failed |= rc != SQLITE_DONE;
  sqlite3_finalize(statement);
  return result;
}

static inline outcome ask(sqlite3 *db, const char *sql) {
  return ask_with(db, sql, nullptr);
}

static inline void execute(sqlite3 *db, const char *sql) {
  if (sqlite3_exec(db, sql, nullptr, nullptr, nullptr) == SQLITE_OK) return;
  fprintf(stderr, "%s: %s\n", sql, sqlite3_errmsg(db));
  exit(1);
}

static inline sqlite3 *open_with_spans(const char *path) {
  sqlite3 *db;
  CHECK(sqlite3_open(path, &db) == SQLITE_OK &&
        sqlite3_spans_init(db, nullptr, nullptr) == SQLITE_OK);
  sqlite3_busy_timeout(db, 60000);
  execute(db, "PRAGMA synchronous = OFF");
  return db;
}

#endif
