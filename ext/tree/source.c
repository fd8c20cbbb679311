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

static bool reads_column(const trace_source *s, unsigned token_need) {
  return s->has_token_columns && (s->needs & (token_need | NEED_SPENT));
}

/* The stored columns, in the order that read_span() takes them. */
static int list_columns(const trace_source *s, const char *names[MOST_WALKED_COLUMNS]) {
  int count = 0;
  names[count++] = "id", names[count++] = "span_id", names[count++] = "parent_id";
  if (s->needs & NEED_START) names[count++] = "start_time";
  if (s->needs & NEED_END) names[count++] = "end_time";
  if (s->needs & NEED_NAME) names[count++] = "name";
  if (s->needs & NEED_KIND) names[count++] = "span_kind";
  if (s->needs & NEED_STATUS) names[count++] = "status_code";
  if (reads_column(s, NEED_PROMPT)) names[count++] = "llm_token_count_prompt";
  if (reads_column(s, NEED_COMPLETION)) names[count++] = "llm_token_count_completion";
  return count;
}

static void write_span_query(buffer *sql, const trace_source *s, source_query query) {
  const char *names[MOST_WALKED_COLUMNS];
  for (int i = 0, count = list_columns(s, names); i < count; i++) {
    buffer_string(sql, i ? ", " : "SELECT ");
    buffer_string(sql, names[i]);
  }
  if (s->has_costs)
    buffer_string(
        sql, ", (SELECT sum(c.total_cost) FROM main.span_costs c WHERE c.span_rowid = spans.id)");
  if (s->needs & NEED_SUM) buffer_format(sql, ", %s", s->sum_sql);
  if (s->reads_attributes) buffer_string(sql, ", attributes");
  buffer_string(sql, query == QUERY_ONE_TRACE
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

/* Takes the cells of a row from left to right: a statement's, or the column index's. */
typedef struct {
  sqlite3_stmt *row;
  int column;
  arena *memory;
  const value *indexed;
  unsigned times; /* a bit for each indexed cell that is microseconds already */
} cells;

static inline value take(cells *from) {
  value cell;
  if (from->indexed) return from->indexed[from->column++];
  if (value_of_column(from->row, from->column++, &cell)) return cell;
  error_no_memory(from->memory->error);
  return NULL_VALUE;
}

static inline text borrow_text(cells *from) {
  sqlite3_value *cell = sqlite3_column_value(from->row, from->column++);
  text stored = text_of_argument(cell);
  if (!stored.at && sqlite3_value_type(cell) != SQLITE_NULL) error_no_memory(from->memory->error);
  return stored;
}

/* The index keeps a chunk's names as times if that is what they all spell. */
static text spell_indexed(cells *from, value cell, bool is_time) {
  char time[TIMESTAMP_SIZE + 1];
  if (is_time) timestamp_format(cell.integer, time);
  return text_of(is_time ? arena_copy(from->memory, text_of(time))
                 : cell.type == VALUE_REAL
                     ? arena_format(from->memory, "%!.15g", cell.real)
                     : arena_format(from->memory, "%lld", (long long)cell.integer));
}

static inline text take_text(cells *from) {
  if (from->indexed) {
    value cell = take(from);
    return cell.type == VALUE_NULL ? NO_TEXT
           : cell.type >= VALUE_TEXT
               ? cell.bytes
               : spell_indexed(from, cell, from->times >> (from->column - 1) & 1);
  }
  text stored = borrow_text(from);
  const char *copy = stored.at ? arena_copy(from->memory, stored) : NULL;
  return (text){copy, copy ? stored.size : 0};
}

static inline int64_t take_time(cells *from) {
  bool is_micros = from->times >> from->column & 1;
  value cell = take(from);
  int64_t micros;
  if (is_micros && cell.type == VALUE_INTEGER) return cell.integer;
  return time_of_value(cell, &micros, NULL) ? micros : NO_TIME;
}

static inline double take_number(cells *from, double otherwise) {
  value cell = take(from);
  return value_is_number(cell) ? value_as_real(cell) : otherwise;
}

static double or_zero(double number) {
  return isnan(number) ? 0 : number;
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

static bool read_span(trace_source *s, cells from) {
  arena *a = from.memory;
  span_node *node = forest_add(&s->builder);
  if (!node) return error_no_memory(a->error);
  node->id = take(&from).integer;
  node->span_id = take_text(&from);
  node->parent_id = take_text(&from);
  node->start = s->needs & NEED_START ? take_time(&from) : NO_TIME;
  node->end = s->needs & NEED_END ? take_time(&from) : NO_TIME;
  if (s->needs & NEED_NAME) node->name = take_text(&from);
  if (s->needs & NEED_KIND) node->kind = take_text(&from);
  if (s->needs & NEED_STATUS) node->status = take_text(&from);

  double *own = node->amounts;
  own[AMOUNT_ERRORS] = node_is_error(node);
  if (reads_column(s, NEED_PROMPT)) own[AMOUNT_PROMPT] = take_number(&from, 0);
  if (reads_column(s, NEED_COMPLETION)) own[AMOUNT_COMPLETION] = take_number(&from, 0);
  own[AMOUNT_SPENT_PROMPT] = own[AMOUNT_PROMPT];
  own[AMOUNT_SPENT_COMPLETION] = own[AMOUNT_COMPLETION];
  own[AMOUNT_SPENT] = own[AMOUNT_PROMPT] + own[AMOUNT_COMPLETION];
  own[AMOUNT_COST] = s->has_costs ? take_number(&from, NAN) : NAN;
  own[AMOUNT_SUM] = s->needs & NEED_SUM ? take_number(&from, NAN) : NAN;
  if (s->reads_attributes && !from.indexed) read_attributes(s, borrow_text(&from), own);
  if (s->reads_attributes && from.indexed && own[AMOUNT_SPENT] == 0 &&
      take(&from).type != VALUE_NULL) {
    value attributes = index_walk_complete(s->indexed, a->error);
    if (attributes.type >= VALUE_TEXT) read_attributes(s, attributes.bytes, own);
  }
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
  while (rows && read_span(s, (cells){.row = rows, .memory = a}) &&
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
  const char *names[MOST_WALKED_COLUMNS];
  int count = list_columns(s, names);
  if (s->reads_attributes) names[count++] = "attributes";
  return (s->indexed = index_walk_open(s->connection, names, count,
                                       s->reads_attributes ? TOKEN_PATHS : NULL, e));
}

static bool read_indexed(trace_source *s, arena *a, forest *f) {
  index_walk_rest(s->indexed);
  if (!index_walk_peek(s->indexed, &f->trace)) return false;
  cells from = {.memory = a};
  int64_t trace;
  while (index_walk_take(s->indexed, &from.indexed, &from.times, a->error) &&
         (!from.indexed || read_span(s, from)) && index_walk_peek(s->indexed, &trace) &&
         trace == f->trace)
    continue;
  return finish(s, NULL, a, f);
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
    s->is_walking = read_span(s, (cells){.row = rows, .memory = a}) &&
                    connection_step(s->connection, rows, a->error);
  while (s->is_walking && sqlite3_column_int64(rows, trace_column) == f->trace);
  return finish(s, NULL, a, f);
}

text source_trace_id(trace_source *s, int64_t trace, arena *a) {
  sqlite3_stmt *row = first_row(s, QUERY_NAME_TRACE, integer_value(trace), a->error);
  return row ? take_text(&(cells){.row = row, .memory = a}) : NO_TEXT;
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
