/* What state the index is in, and what to do about it. */
#include "catalog/policy.h"
#include "catalog/tables.h"
#include "index/maintain.h"
#include "index/store.h"

/* Below this many spans, a plain scan takes some milliseconds. */
enum { WORTHWHILE_SPANS = 10000 };

typedef enum {
  INDEX_ABSENT,
  INDEX_FRESH,
  INDEX_STALE,
  INDEX_INCOMPLETE,
  INDEX_UNVERIFIED,
  INDEX_UNKNOWN_FORMAT,
  INDEX_DAMAGED
} index_condition;

static const struct {
  const char *name, *advice;
} CONDITIONS[] = {{"absent", "There is no column index. `sqlite-spans index DB`, or SELECT "
                             "spans_index(), would speed up filters and aggregates."},
                  {"fresh", nullptr},
                  {"stale", "The column index needs a refresh: `sqlite-spans index DB`, or SELECT "
                            "spans_index(). Answers are right, but slower."},
                  {"incomplete", "The column index is partly built: `sqlite-spans index DB`, or "
                                 "SELECT spans_index(), finishes it."},
                  {"unverified", "The schema has changed, so the column index is unused until "
                                 "`sqlite-spans index DB`, or SELECT spans_index()."},
                  {"unknown_format", "The column index has another release's format, and is unused "
                                     "until `sqlite-spans index DB`, or SELECT spans_index()."},
                  {"damaged", "The column index is damaged, and unused where it is: `sqlite-spans "
                              "index DB`, or SELECT spans_index(), rebuilds it."}};

typedef struct {
  index_state state;
  index_condition condition;
  int64_t spans, changed_rows;
} survey;

static const char *advice_for(const survey *s) {
  bool lacks_spans =
      s->condition == INDEX_FRESH && !(s->state.covered >> indexed_table_number("spans") & 1);
  return lacks_spans ? "The column index leaves out the table spans, which has a COLLATE clause, a "
                       "partial or expression unique index, or no integer id."
                     : CONDITIONS[s->condition].advice;
}

bool index_may_exist(connection *c) {
  return has_column(c->db, STATE_TABLE, nullptr);
}

/* Not through the connection's cache, which would go on serving what the file has lost. */
static void check_table(index_store *s, int number) {
  error *e = s->arena->error;
  chunk *chunks;
  int count;
  if (!store_read_directories(s, number, s->arena, &chunks, &count)) return;
  for (int i = 0; i < count && connection_tick(s->connection, e); i++)
    for (int k = 0; k < chunks[i].column_count && !failed(e); k++)
      if (chunks[i].columns[k].blob) store_bytes(s, &chunks[i].columns[k]);
}

bool index_is_damaged(connection *c, error *e) {
  error found;
  error_clear(&found);
  arena memory = {.error = &found};
  index_store s = {.connection = c, .arena = &memory};
  bool is_open = store_open(&s);
  for (int i = 0; is_open && i < INDEXED_TABLE_COUNT && !failed(&found); i++)
    if (s.state.complete >> i & 1) check_table(&s, i);
  store_close(&s);
  arena_free(&memory);
  if (failed(&found) && found.rc != SQLITE_CORRUPT) error_copy(e, &found);
  return found.rc == SQLITE_CORRUPT;
}

static bool take_survey(connection *c, survey *s, error *e) {
  *s = (survey){};
  if (!index_read_state(c, &s->state, e)) return false;
  if (has_trace_layout(c->db)) connection_read_integer(c, SPAN_ID_RANGE_SQL, &s->spans, e);
  for (int i = 0; s->state.is_usable && i < INDEXED_TABLE_COUNT && !failed(e); i++) {
    int64_t changed = 0;
    char sql[128];
    if (s->state.covered >> i & 1)
      connection_read_integer(c,
                              sqlite3_snprintf(sizeof sql, sql,
                                               "SELECT count(*) FROM main." LOG_PREFIX "%s",
                                               INDEXED_TABLES[i].name),
                              &changed, e);
    s->changed_rows += changed;
  }
  s->condition = !s->state.exists                        ? INDEX_ABSENT
                 : s->state.format != INDEX_FORMAT       ? INDEX_UNKNOWN_FORMAT
                 : !s->state.is_usable                   ? INDEX_UNVERIFIED
                 : s->state.complete != s->state.covered ? INDEX_INCOMPLETE
                 : s->changed_rows                       ? INDEX_STALE
                                                         : INDEX_FRESH;
  return !failed(e);
}

const char *index_advice(connection *c, error *e) {
  survey s;
  if (!can_read(c, "spans", nullptr) || !take_survey(c, &s, e) || s.spans < WORTHWHILE_SPANS)
    return nullptr;
  return s.condition == INDEX_STALE && s.changed_rows < s.spans / 100 ? nullptr : advice_for(&s);
}

static void write_status(connection *c, bool verifies, buffer *out, error *e) {
  survey s;
  int64_t bytes = 0, chunks = 0;
  if (!take_survey(c, &s, e)) return;
  if (s.state.is_usable) {
    if (verifies && index_is_damaged(c, e)) s.condition = INDEX_DAMAGED;
    connection_read_integer(c, "SELECT total(length(bytes)) FROM main." BLOB_TABLE, &bytes, e);
    connection_read_integer(c, "SELECT count(*) FROM main." CHUNK_TABLE " WHERE directory", &chunks,
                            e);
  }
  const char *advice =
      s.condition == INDEX_ABSENT && s.spans < WORTHWHILE_SPANS ? nullptr : advice_for(&s);
  buffer_format(out, "{\"state\":\"%s\"", CONDITIONS[s.condition].name);
  if (s.state.exists)
    buffer_format(out, ",\"format\":%lld,\"chunks\":%lld,\"bytes\":%lld,\"changed_rows\":%lld",
                  (long long)s.state.format, (long long)chunks, (long long)bytes,
                  (long long)s.changed_rows);
  buffer_format(out, advice ? ",\"advice\":\"%s\"}" : ",\"advice\":null}", advice);
}

bool index_write_status(connection *c, bool verifies, buffer *out, error *e) {
  if (c->policy && !policy_allows_table(c->policy, "spans"))
    return error_set(e, SQLITE_AUTH,
                     "spans_index_status() needs the table spans, which the policy hides");
  sqlite3_stmt *snapshot;
  if (connection_begin_reading(c, &snapshot, e) && schema_refresh(c, e))
    write_status(c, verifies, out, e);
  sqlite3_finalize(snapshot);
  return !failed(e);
}
