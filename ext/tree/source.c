#include "tree/source.h"

#include <math.h>

#include "base/time_bounds.h"
#include "base/timestamp.h"
#include "catalog/policy.h"
#include "catalog/tables.h"
#include "index/walk.h"
#include "tree/attributes.h"

enum { NEED_TOKENS = NEED_PROMPT | NEED_COMPLETION | NEED_SPENT, TRACES_BEFORE_INDEX = 200 };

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
static bool plan(trace_source *s, error *e) {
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

static bool reads(const trace_source *s, walked_column column) {
  return s->columns >> column & 1;
}

/* The cells are in the order that read_row() takes them. */
static void write_span_query(buffer *sql, const trace_source *s, source_query query) {
  for (walked_column column = 0; column < WALKED_COLUMN_COUNT; column++) {
    if (!reads(s, column)) continue;
    buffer_string(sql, column ? ", " : "SELECT ");
    buffer_string(sql, walked_column_name(column));
  }
  if (s->has_costs)
    buffer_string(
        sql, ", (SELECT sum(c.total_cost) FROM main.span_costs c WHERE c.span_rowid = spans.id)");
  if (s->needs & NEED_SUM) buffer_format(sql, ", %s", s->sum_sql);
  if (s->reads_attributes) buffer_string(sql, ", attributes");
  buffer_string(sql, query == QUERY_ONE_SPAN ? " FROM main.spans AS spans WHERE id = ?1"
                     : query == QUERY_ONE_TRACE
                         ? " FROM main.spans AS spans WHERE trace_rowid = ?1 ORDER BY id"
                         : ", trace_rowid FROM main.spans AS spans ORDER BY trace_rowid, id");
}

static sqlite3_stmt *statement_for(trace_source *s, source_query query, error *e) {
  static const char *const FIXED[QUERY_COUNT] = {
      [QUERY_SPAN_ROW] = "SELECT trace_rowid, id FROM main.spans WHERE id = ?1",
      [QUERY_SPAN_ID] = "SELECT trace_rowid, id FROM main.spans WHERE span_id = ?1",
      [QUERY_TRACE_ID] = "SELECT id FROM main.traces WHERE trace_id = ?1",
      [QUERY_NAME_TRACE] = "SELECT trace_id FROM main.traces WHERE id = ?1"};
  if (!s->statements[query] && plan(s, e)) {
    buffer sql = {0};
    if (!FIXED[query]) write_span_query(&sql, s, query);
    connection_prepare(s->connection, FIXED[query] ? FIXED[query] : buffer_terminate(&sql),
                       &s->statements[query], e);
    buffer_free(&sql);
  }
  return s->statements[query];
}

/* The statement on its first row; NULL if it has none, and on an error. */
static sqlite3_stmt *first_row(trace_source *s, source_query query, value key, error *e) {
  sqlite3_stmt *rows = statement_for(s, query, e);
  if (!rows) return NULL;
  sqlite3_reset(rows);
  bool has_row = error_check(e, s->connection->db, value_bind(key, rows, 1)) &&
                 connection_step(s->connection, rows, e);
  return has_row ? rows : NULL;
}

bool source_find(trace_source *s, source_query by, value key, place *found, error *e) {
  sqlite3_stmt *row = first_row(s, by, key, e);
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
  return source_find(s, QUERY_SPAN_ID, key, found, e) ||
         (!failed(e) && source_find(s, QUERY_TRACE_ID, key, found, e));
}

const span_node *place_in(const forest *f, place at) {
  uint32_t i =
      at.is_span ? search_row_ids(f->nodes, sizeof *f->nodes, f->count, at.span) : f->count;
  return i == NO_NODE ? NULL : &f->nodes[i];
}

/* Takes the cells of a row from left to right. */
typedef struct {
  sqlite3_stmt *row;
  int column;
  arena *memory;
} cells;

static inline text text_of_cell(cells *from, sqlite3_value *cell) {
  const char *at = (const char *)sqlite3_value_text(cell);
  if (!at && sqlite3_value_type(cell) != SQLITE_NULL) error_no_memory(from->memory->error);
  return (text){at, at ? (size_t)sqlite3_value_bytes(cell) : 0};
}

static inline sqlite3_value *take(cells *from) {
  return sqlite3_column_value(from->row, from->column++);
}

static inline text take_text(cells *from) {
  text stored = text_of_cell(from, take(from));
  const char *copy = stored.at ? arena_copy(from->memory, stored) : NULL;
  return (text){copy, copy ? stored.size : 0};
}

static inline int64_t take_time(cells *from) {
  value cell;
  int64_t micros;
  if (!value_of_argument(take(from), &cell)) return error_no_memory(from->memory->error), NO_TIME;
  if (cell.type == VALUE_TEXT && timestamp_parse_stored(cell.bytes, &micros)) return micros;
  return time_of_value(cell, &micros, NULL) ? micros : NO_TIME;
}

static inline double take_number(cells *from, double otherwise) {
  sqlite3_value *cell = take(from);
  int type = sqlite3_value_type(cell);
  return type == SQLITE_INTEGER || type == SQLITE_FLOAT ? sqlite3_value_double(cell) : otherwise;
}

/* With no branch, since whether a span has a count is a guess for the processor. */
static inline double or_zero(double number) {
  uint64_t bits;
  memcpy(&bits, &number, sizeof bits);
  bits &= -(uint64_t)(number == number);
  memcpy(&number, &bits, sizeof number);
  return number;
}

/* Fills in what the columns left unsaid. */
static void read_attributes(const trace_source *s, text attributes, double *own) {
  if ((s->needs & NEED_COST) && isnan(own[AMOUNT_COST]))
    own[AMOUNT_COST] = attribute_cost(attributes);
  if (!(s->needs & NEED_TOKENS) || own[AMOUNT_SPENT] != 0) return;
  usage tokens = attribute_tokens(attributes);
  own[AMOUNT_SPENT_PROMPT] = or_zero(tokens.prompt);
  own[AMOUNT_SPENT_COMPLETION] = or_zero(tokens.completion);
  own[AMOUNT_SPENT] = own[AMOUNT_SPENT_PROMPT] + own[AMOUNT_SPENT_COMPLETION];
  if (own[AMOUNT_SPENT] == 0) own[AMOUNT_SPENT] = or_zero(tokens.total);
  if (s->has_token_columns) return;
  own[AMOUNT_PROMPT] = own[AMOUNT_SPENT_PROMPT];
  own[AMOUNT_COMPLETION] = own[AMOUNT_SPENT_COMPLETION];
}

static inline void set_amounts(span_node *node, double prompt, double completion) {
  double *own = node->amounts;
  own[AMOUNT_ERRORS] = node_is_error(node);
  own[AMOUNT_PROMPT] = own[AMOUNT_SPENT_PROMPT] = prompt;
  own[AMOUNT_COMPLETION] = own[AMOUNT_SPENT_COMPLETION] = completion;
  own[AMOUNT_SPENT] = prompt + completion;
  own[AMOUNT_COST] = own[AMOUNT_SUM] = NAN;
}

static bool read_row(const trace_source *s, sqlite3_stmt *row, arena *a, span_node *node) {
  if (!node) return error_no_memory(a->error);
  cells from = {row, WALKED_SPAN_ID, a};
  node->id = sqlite3_column_int64(row, WALKED_ID);
  node->span_id = take_text(&from);
  node->parent_id = take_text(&from);
  node->start = reads(s, WALKED_START) ? take_time(&from) : NO_TIME;
  node->end = reads(s, WALKED_END) ? take_time(&from) : NO_TIME;
  node->name = reads(s, WALKED_NAME) ? take_text(&from) : NO_TEXT;
  node->kind = reads(s, WALKED_KIND) ? take_text(&from) : NO_TEXT;
  node->status = reads(s, WALKED_STATUS) ? take_text(&from) : NO_TEXT;
  double prompt = reads(s, WALKED_PROMPT) ? take_number(&from, 0) : 0;
  set_amounts(node, prompt, reads(s, WALKED_COMPLETION) ? take_number(&from, 0) : 0);
  if (s->has_costs) node->amounts[AMOUNT_COST] = take_number(&from, NAN);
  if (s->needs & NEED_SUM) node->amounts[AMOUNT_SUM] = take_number(&from, NAN);
  if (s->reads_attributes) read_attributes(s, text_of_cell(&from, take(&from)), node->amounts);
  return !failed(a->error);
}

static bool finish(trace_source *s, const int64_t *cut_at, arena *a, forest *f) {
  if (!failed(a->error) && forest_finish(&s->builder, s->connection, a, s->needs, cut_at, f))
    return true;
  forest_builder_free(&s->builder);
  return false;
}

bool source_read(trace_source *s, int64_t trace, const int64_t *cut_at, arena *a, forest *f) {
  f->trace = trace;
  sqlite3_stmt *rows = first_row(s, QUERY_ONE_TRACE, integer_value(trace), a->error);
  while (rows && read_row(s, rows, a, forest_add(&s->builder)) &&
         connection_step(s->connection, rows, a->error))
    continue;
  return finish(s, cut_at, a, f);
}

bool source_use_index(trace_source *s, error *e) {
  /* Wherever attribute_tokens() could find a count. */
  static const char *const TOKEN_PATHS[] = {
      "$.\"llm\".\"token_count\"",    "$.\"llm.token_count\"",
      "$.\"llm.token_count.prompt\"", "$.\"llm.token_count.completion\"",
      "$.\"llm.token_count.total\"",  NULL};
  if (s->indexed || s->needs & (NEED_COST | NEED_SUM) || !plan(s, e)) return s->indexed;
  walk_request request = {s->columns, !(s->needs & NEED_IDS),
                          s->reads_attributes ? TOKEN_PATHS : NULL};
  return (s->indexed = index_walk_open(s->connection, request, e));
}

static inline text stored_text(const walked_span *span, walked_column column) {
  const vector *v = span->stored->columns[column];
  const value *entry = v ? &v->entries[v->codes[span->row]] : NULL;
  return entry && entry->type == VALUE_TEXT ? entry->bytes : NO_TEXT;
}

static inline double stored_number(const walked_span *span, walked_column column) {
  const vector *v = span->stored->columns[column];
  return v ? v->numbers[span->row] : NAN;
}

static inline int64_t stored_time(const walked_span *span, walked_column column) {
  double micros = stored_number(span, column);
  return isnan(micros) ? NO_TIME : (int64_t)micros;
}

/* False if the table has to be asked after all, for counts that only the attributes may have. */
static inline bool read_stored(const walked_span *span, span_node *node) {
  node->id = span->id;
  node->span_id = stored_text(span, WALKED_SPAN_ID);
  node->parent_id = stored_text(span, WALKED_PARENT_ID);
  node->start = stored_time(span, WALKED_START);
  node->end = stored_time(span, WALKED_END);
  node->name = stored_text(span, WALKED_NAME);
  node->kind = stored_text(span, WALKED_KIND);
  node->status = stored_text(span, WALKED_STATUS);
  set_amounts(node, or_zero(stored_number(span, WALKED_PROMPT)),
              or_zero(stored_number(span, WALKED_COMPLETION)));
  const uint8_t *has_watched = span->stored->has_watched;
  return !has_watched || !has_watched[span->row] || node->amounts[AMOUNT_SPENT] != 0;
}

/* False if a span has gone from the table, and on an error. */
static bool add_walked(trace_source *s, const walked_trace *t, arena *a) {
  for (const walked_span *span = t->spans; span < t->spans + t->count; span++) {
    span_node *node = forest_add(&s->builder);
    if (!node) return error_no_memory(a->error);
    node->named_parent = span->parent == NO_PARENT ? NO_NODE : span->parent;
    if (span->stored && read_stored(span, node)) continue;
    sqlite3_stmt *row = first_row(s, QUERY_ONE_SPAN, integer_value(span->id), a->error);
    if (!row || !read_row(s, row, a, node)) return false;
  }
  s->builder.is_linked = t->is_linked;
  return true;
}

/* A cycle is cut by its spans' ids, which a linked trace lacks. */
static bool read_indexed(trace_source *s, arena *a, forest *f) {
  walked_trace t;
  if (!index_walk_next(s->indexed, &t, a->error)) return false;
  f->trace = t.trace;
  if (t.count && add_walked(s, &t, a) && finish(s, NULL, a, f) && !(t.is_linked && f->has_cycle))
    return true;
  forest_builder_free(&s->builder);
  return !failed(a->error) && source_read(s, t.trace, NULL, a, f);
}

bool source_read_next(trace_source *s, arena *a, forest *f) {
  /* The index takes some milliseconds to start, which a walk with a small LIMIT should not pay. */
  if (s->is_walking && ++s->traces_walked == TRACES_BEFORE_INDEX && source_use_index(s, a->error))
    index_walk_skip_through(s->indexed, f->trace);
  if (s->indexed || failed(a->error)) return s->indexed && read_indexed(s, a, f);
  sqlite3_stmt *rows = statement_for(s, QUERY_EVERY_TRACE, a->error);
  if (!rows) return false;
  if (!s->is_walking) {
    if (s->has_walked || !connection_step(s->connection, rows, a->error)) return false;
    s->has_walked = true;
  }
  int trace_column = sqlite3_column_count(rows) - 1;
  f->trace = sqlite3_column_int64(rows, trace_column);
  do
    s->is_walking = read_row(s, rows, a, forest_add(&s->builder)) &&
                    connection_step(s->connection, rows, a->error);
  while (s->is_walking && sqlite3_column_int64(rows, trace_column) == f->trace);
  return finish(s, NULL, a, f);
}

text source_trace_id(trace_source *s, int64_t trace, arena *a) {
  sqlite3_stmt *row = first_row(s, QUERY_NAME_TRACE, integer_value(trace), a->error);
  return row ? take_text(&(cells){row, 0, a}) : NO_TEXT;
}

void source_rest(trace_source *s) {
  for (int query = 0; query < QUERY_COUNT; query++)
    if (s->statements[query]) sqlite3_reset(s->statements[query]);
  s->is_walking = s->has_walked = false;
  index_walk_close(s->indexed);
  s->indexed = NULL;
  s->traces_walked = 0;
}

void source_free(trace_source *s) {
  for (int query = 0; query < QUERY_COUNT; query++) sqlite3_finalize(s->statements[query]);
  index_walk_close(s->indexed);
  forest_builder_free(&s->builder);
  *s = (trace_source){.connection = s->connection};
}
