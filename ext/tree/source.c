#include "catalog/policy.h"
#include "catalog/tables.h"
#include "tree/source_parts.h"

enum { TRACES_BEFORE_INDEX = 200 };

/* A look at the schema can fail for want of memory, and that must not pass for a "no". */
static bool checked(const connection *c, bool answer, error *e) {
  return answer || (sqlite3_errcode(c->db) == SQLITE_NOMEM && error_no_memory(e));
}

bool source_can_read(connection *c, const char *table, const char *column, error *e) {
  return checked(c, can_read(c, table, column), e);
}

static unsigned columns_for(unsigned needs, bool has_token_columns) {
  static const unsigned NEEDED_BY[WALKED_COLUMN_COUNT] = {
      [WALKED_START] = NEED_START,
      [WALKED_END] = NEED_END,
      [WALKED_NAME] = NEED_NAME,
      [WALKED_KIND] = NEED_KIND,
      [WALKED_STATUS] = NEED_STATUS,
      [WALKED_PROMPT] = NEED_PROMPT | NEED_SPENT,
      [WALKED_COMPLETION] = NEED_COMPLETION | NEED_SPENT};
  if (!has_token_columns) needs &= ~(unsigned)NEED_TOKENS;
  unsigned columns = 0;
  for (int i = 0; i < WALKED_COLUMN_COUNT; i++)
    if (!NEEDED_BY[i] || needs & NEEDED_BY[i]) columns |= 1u << i;
  return columns;
}

/* Older files lack the token columns and the cost table. */
bool source_plan(trace_source *s, error *e) {
  connection *c = s->connection;
  if (s->is_planned) return true;
  if (!checked(c, has_trace_layout(c->db), e)) {
    error_set(e, SQLITE_ERROR, "this database has no spans and traces tables in Phoenix's layout");
    return error_hint(e, "open a Phoenix database, or make one with spans_import()");
  }
  s->has_token_columns = (s->needs & NEED_TOKENS) &&
                         checked(c, has_column(c->db, "spans", "llm_token_count_prompt"), e);
  s->has_costs =
      (s->needs & NEED_COST) && checked(c, has_column(c->db, "span_costs", "total_cost"), e);
  s->reads_attributes =
      ((s->needs & NEED_TOKENS) && !s->has_token_columns) ||
      ((s->needs & (NEED_SPENT | NEED_COST)) && source_can_read(c, "spans", "attributes", e));
  s->columns = columns_for(s->needs, s->has_token_columns);
  return s->is_planned = !failed(e);
}

unsigned source_allowed_needs(connection *c) {
  static const struct {
    unsigned needs;
    const char *table, *column;
  } READS[] = {{NEED_START, "spans", "start_time"},
               {NEED_END, "spans", "end_time"},
               {NEED_END, "spans", "latency_ms"},
               {NEED_NAME | NEED_REPEATS, "spans", "name"},
               {NEED_KIND, "spans", "span_kind"},
               {NEED_STATUS, "spans", "status_code"},
               {NEED_PROMPT | NEED_SPENT, "spans", "llm_token_count_prompt"},
               {NEED_COMPLETION | NEED_SPENT, "spans", "llm_token_count_completion"},
               {NEED_COST, "span_costs", "total_cost"},
               {NEED_COST, "span_costs", "span_rowid"}};
  unsigned allowed = ~0u;
  for (size_t i = 0; c->policy && i < COUNT_OF(READS); i++)
    if (!policy_allows_table(c->policy, READS[i].table) ||
        policy_hides_column(c->policy, READS[i].table, READS[i].column))
      allowed &= ~READS[i].needs;
  return allowed;
}

/* The cells are in the order that source_cells.c takes them. */
static void write_span_query(buffer *sql, const trace_source *s, source_query query) {
  static const char *const ENDINGS[QUERY_COUNT] = {
      [QUERY_ONE_SPAN] = " FROM main.spans AS spans WHERE id = ?1",
      [QUERY_ONE_TRACE] = "), ?1 FROM main.spans AS spans WHERE trace_rowid = ?1",
      [QUERY_NAMED_TRACE] = ("), trace_rowid FROM main.spans AS spans WHERE trace_rowid = (SELECT "
                             "t.id FROM main.traces t WHERE t.trace_id = ?1)"),
      [QUERY_EVERY_TRACE] = ", trace_rowid FROM main.spans AS spans ORDER BY trace_rowid, id"};
  bool is_aggregate = query == QUERY_ONE_TRACE || query == QUERY_NAMED_TRACE;
  buffer_string(sql, is_aggregate ? "SELECT " INNER_PREFIX "trace(?2, " : "SELECT ");
  for (walked_column column = 0; column < WALKED_COLUMN_COUNT; column++)
    if (reads(s, column))
      buffer_string(sql, column ? ", " : ""), buffer_string(sql, walked_column_name(column));
  if (s->has_costs)
    buffer_string(
        sql, ", (SELECT sum(c.total_cost) FROM main.span_costs c WHERE c.span_rowid = spans.id)");
  if (s->needs & NEED_SUM) buffer_format(sql, ", %s", s->sum_sql);
  if (s->reads_attributes) buffer_string(sql, ", attributes");
  buffer_string(sql, ENDINGS[query]);
}

static sqlite3_stmt *statement_for(trace_source *s, source_query query, error *e) {
  static const char *const FIXED[QUERY_COUNT] = {
      [QUERY_SPAN_ROW] = "SELECT trace_rowid, id FROM main.spans WHERE id = ?1",
      [QUERY_SPAN_ID] = "SELECT trace_rowid, id FROM main.spans WHERE span_id = ?1",
      [QUERY_TRACE_ID] = "SELECT id FROM main.traces WHERE trace_id = ?1",
      [QUERY_NAME_TRACE] = "SELECT trace_id FROM main.traces WHERE id = ?1"};
  if (!s->statements[query] && source_plan(s, e)) {
    buffer sql = {};
    if (!FIXED[query]) write_span_query(&sql, s, query);
    connection_prepare(s->connection, FIXED[query] ? FIXED[query] : buffer_terminate(&sql),
                       &s->statements[query], e);
    buffer_free(&sql);
  }
  return s->statements[query];
}

sqlite3_stmt *source_first_row(trace_source *s, source_query query, value key, error *e) {
  sqlite3_stmt *rows = statement_for(s, query, e);
  if (!rows) return nullptr;
  if (s->stepped & 1 << query) sqlite3_reset(rows);
  s->stepped |= 1 << query;
  bool has_row = error_check(e, s->connection->db, value_bind(key, rows, 1)) &&
                 connection_step(s->connection, rows, e);
  return has_row ? rows : nullptr;
}

bool source_find(trace_source *s, source_query by, value key, place *found, error *e) {
  sqlite3_stmt *row = source_first_row(s, by, key, e);
  if (!row) return false;
  bool is_span = by != QUERY_TRACE_ID;
  *found =
      (place){sqlite3_column_int64(row, 0), is_span ? sqlite3_column_int64(row, 1) : 0, is_span};
  return true;
}

bool source_find_root(trace_source *s, sqlite3_value *root, place *found, error *e) {
  value key;
  if (!value_of_argument(root, &key)) return error_no_memory(e);
  if (key.type == VALUE_NULL) return false;
  if (value_is_number(key)) return source_find(s, QUERY_SPAN_ROW, key, found, e);
  if (key.type == VALUE_BLOB)
    return error_set(e, SQLITE_ERROR, "a span or trace is given by its id or row id, not a blob");
  if (!source_find(s, QUERY_SPAN_ID, key, found, e))
    return !failed(e) && source_find(s, QUERY_TRACE_ID, key, found, e);
  place trace;
  if (key.bytes.size == TRACE_ID_SIZE && source_find(s, QUERY_TRACE_ID, key, &trace, e) &&
      trace.trace != found->trace)
    *found = trace;
  return !failed(e);
}

const span_node *place_in(const forest *f, place at) {
  uint32_t i =
      at.is_span ? search_row_ids(f->nodes, sizeof *f->nodes, f->count, at.span) : f->count;
  return i == NO_NODE ? nullptr : &f->nodes[i];
}

bool source_finish(trace_source *s, const int64_t *cut_at, arena *a, forest *f) {
  if (!failed(a->error) && forest_finish(&s->builder, s->connection, a, s->needs, cut_at, f))
    return true;
  forest_builder_free(&s->builder);
  return false;
}

static bool read_trace(trace_source *s, source_query query, value key, const int64_t *cut_at,
                       arena *a, forest *f) {
  sqlite3_stmt *row = statement_for(s, query, a->error);
  trace_reader reader = {s, a};
  if (row &&
      error_check(a->error, s->connection->db,
                  sqlite3_bind_pointer(row, 2, &reader, READER_POINTER, nullptr)) &&
      source_first_row(s, query, key, a->error))
    f->trace = sqlite3_column_int64(row, 1);
  sqlite3_reset(row);
  s->stepped &= ~(1u << query);
  forest_sort_by_id(&s->builder);
  return source_finish(s, cut_at, a, f);
}

bool source_read(trace_source *s, int64_t trace, const int64_t *cut_at, arena *a, forest *f) {
  return read_trace(s, QUERY_ONE_TRACE, integer_value(trace), cut_at, a, f);
}

bool source_read_named(trace_source *s, text trace_id, arena *a, forest *f) {
  return read_trace(s, QUERY_NAMED_TRACE, text_value(trace_id), nullptr, a, f);
}

bool source_read_span(trace_source *s, int64_t id, arena *a, span_node *node) {
  sqlite3_stmt *row = source_first_row(s, QUERY_ONE_SPAN, integer_value(id), a->error);
  return row && source_read_row(s, row, a, node);
}

bool source_read_next(trace_source *s, arena *a, forest *f) {
  /* The index takes some milliseconds to start, which a walk with a small LIMIT should not pay. */
  if (s->is_walking && ++s->traces_walked == TRACES_BEFORE_INDEX)
    source_use_index(s, &f->trace, a->error);
  if (s->indexed || failed(a->error)) return s->indexed && source_read_indexed(s, a, f);
  sqlite3_stmt *rows = statement_for(s, QUERY_EVERY_TRACE, a->error);
  if (!rows) return false;
  if (!s->is_walking) {
    bool has_ended = s->stepped & 1 << QUERY_EVERY_TRACE;
    s->stepped |= 1 << QUERY_EVERY_TRACE;
    if (has_ended || !connection_step(s->connection, rows, a->error)) return false;
  }
  int trace_column = sqlite3_column_count(rows) - 1;
  f->trace = sqlite3_column_int64(rows, trace_column);
  do
    s->is_walking = source_read_row(s, rows, a, forest_add(&s->builder)) &&
                    connection_step(s->connection, rows, a->error);
  while (s->is_walking && sqlite3_column_int64(rows, trace_column) == f->trace);
  return source_finish(s, nullptr, a, f);
}

text source_trace_id(trace_source *s, int64_t trace, arena *a) {
  sqlite3_stmt *row = source_first_row(s, QUERY_NAME_TRACE, integer_value(trace), a->error);
  return row ? source_first_text(row, a) : NO_TEXT;
}

void source_rest(trace_source *s) {
  for (int query = 0; query < QUERY_COUNT; query++)
    if (s->stepped & 1 << query) sqlite3_reset(s->statements[query]);
  s->stepped = 0;
  s->is_walking = false;
  index_walk_close(s->indexed);
  s->indexed = nullptr;
  s->traces_walked = 0;
}

void source_free(trace_source *s) {
  for (int query = 0; query < QUERY_COUNT; query++) sqlite3_finalize(s->statements[query]);
  index_walk_close(s->indexed);
  forest_builder_free(&s->builder);
  *s = (trace_source){.connection = s->connection};
}
