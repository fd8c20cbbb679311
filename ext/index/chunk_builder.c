/* Reads a run of a table's rows, and encodes each column and each JSON path in them. */
#include <math.h>
#include <stdlib.h>

#include "base/timestamp.h"
#include "index/build.h"

enum {
  MOST_PATHS = 512,
  MOST_BYTES_READ = 64 << 20,
  LONGEST_STORED = 256,
  LONGEST_PROSE = 16 << 10,
  /* A column whose distinct values take more than this for each row is not worth a dictionary. */
  MOST_BYTES_A_ROW = 48,
  TRIAL_ROWS = 1024,
  SMALLEST_BUDGET = 256 << 10,
};

/* The share of its rows' room in the file, indexes and slack included, that a chunk may take. */
static const double BUDGET_SHARE = 0.083, SLACK = 1.25, INDEX_BYTES_A_ROW = 150;

enum { CODE_NULL, CODE_UNSTORED = UINT16_MAX };

/* A table's cells are kept as their type and their bytes; a path's as JSON. */
typedef struct {
  intern_table distinct;
  uint16_t *codes;
  bool is_dropped;
  bool never_repeats; /* so far, so no time is spent on looking values up */
  uint32_t value_count, last_number;
  int last_row;   /* from 1 */
  int prose_rank; /* 1 for input.value and 2 for output.value, which are kept as words; else 0 */
} column_builder;

typedef struct {
  census paths; /* first, so that its callback can find the rest */
  connection *connection;
  arena *arena, scratch;
  const schema_table *table;
  int json_at, start_at, end_at, rows;
  column_builder *cells, of_path[MOST_PATHS];
  double latencies[CHUNK_ROWS];
  uint8_t has_odd_times[CHUNK_ROWS];
  /* Rows whose JSON SQLite's functions may read otherwise than we do, or refuse. */
  uint8_t is_irregular[CHUNK_ROWS];
  bool has_foreign_document; /* a blob, which the census has not counted */
  size_t bytes_read;
  buffer key;
  sqlite3_stmt *read_real;
} chunk_builder;

static inline uint16_t *codes_of(chunk_builder *b, column_builder *column) {
  return column->codes ? column->codes
                       : (column->codes = ARENA_ARRAY(b->arena, uint16_t, CHUNK_ROWS));
}

static inline uint32_t number_of(column_builder *column, text key) {
  intern_table *distinct = &column->distinct;
  if (++column->value_count == TRIAL_ROWS)
    column->never_repeats = distinct->count > TRIAL_ROWS - TRIAL_ROWS / 100;
  if (column->never_repeats) return intern_append(distinct, key);
  if (column->last_number < distinct->count &&
      text_equal(intern_key(distinct, column->last_number), key))
    return column->last_number;
  return column->last_number = intern(distinct, key);
}

/* `key` is NO_TEXT for NULL. */
static void add_cell(chunk_builder *b, column_builder *column, text key, bool is_storable) {
  if (column->is_dropped) return;
  uint16_t *codes = codes_of(b, column);
  uint32_t number = key.at && is_storable ? number_of(column, key) : 0;
  if (!codes || number == INTERN_NONE) return (void)error_no_memory(b->arena->error);
  codes[b->rows] = !is_storable ? CODE_UNSTORED : key.at ? (uint16_t)(number + 1) : CODE_NULL;
  column->is_dropped = !column->prose_rank && b->rows >= TRIAL_ROWS &&
                       column->distinct.bytes.size > (size_t)b->rows * MOST_BYTES_A_ROW;
}

static void add_path_value(census *paths, uint32_t path, text json) {
  chunk_builder *b = (chunk_builder *)paths;
  column_builder *column = &b->of_path[path];
  if (!column->last_row) {
    json_step steps[CENSUS_DEPTH];
    json_path named = census_path(paths, path, steps);
    if (named.count == 2 && text_is(steps[1].key, "value"))
      column->prose_rank = text_is(steps[0].key, "input")    ? 1
                           : text_is(steps[0].key, "output") ? 2
                                                             : 0;
  }
  if (column->last_row == b->rows + 1) {
    b->is_irregular[b->rows] = 1; /* a repeated key */
    return;
  }
  column->last_row = b->rows + 1;
  json_type type = json_type_of(json);
  add_cell(b, column, type == JSON_NULL ? NO_TEXT : json,
           type < JSON_ARRAY && json.size <= (column->prose_rank ? LONGEST_PROSE : LONGEST_STORED));
}

static void add_document(chunk_builder *b, value document) {
  if (document.type == VALUE_NULL) return;
  b->paths.met_escape = false;
  if (document.type == VALUE_TEXT) census_add(&b->paths, document.bytes);
  b->is_irregular[b->rows] |=
      document.type != VALUE_TEXT || b->paths.met_escape || !json_is_valid(document.bytes);
  b->has_foreign_document |= document.type == VALUE_BLOB;
}

static void add_latency(chunk_builder *b, value start, value end) {
  int64_t from, to;
  bool is_exact = start.type == VALUE_TEXT && end.type == VALUE_TEXT &&
                  timestamp_parse(start.bytes, &from, nullptr) &&
                  timestamp_parse(end.bytes, &to, nullptr);
  b->latencies[b->rows] = is_exact ? (double)(to - from) / 1e3 : NAN;
  b->has_odd_times[b->rows] = !is_exact;
}

static void add_row(chunk_builder *b, sqlite3_stmt *row) {
  value start = NULL_VALUE, end = NULL_VALUE;
  for (int i = 0; i < b->table->column_count; i++) {
    value cell;
    if (!value_of_column(row, i, &cell)) return (void)error_no_memory(b->arena->error);
    b->bytes_read += cell.type >= VALUE_TEXT ? cell.bytes.size + 1 : 3;
    if (i == b->start_at) start = cell;
    if (i == b->end_at) end = cell;
    if (i == b->json_at) add_document(b, cell);
    if (b->cells[i].is_dropped) continue;
    bool is_storable = cell.type < VALUE_TEXT || cell.bytes.size <= LONGEST_STORED;
    b->key.size = 0;
    buffer_char(&b->key, (char)cell.type);
    if (value_is_number(cell)) buffer_add(&b->key, &cell.integer, sizeof cell.integer);
    if (cell.type >= VALUE_TEXT && is_storable) buffer_text(&b->key, cell.bytes);
    add_cell(b, &b->cells[i], cell.type == VALUE_NULL ? NO_TEXT : buffer_view(&b->key),
             is_storable);
  }
  add_latency(b, start, end);
  b->rows++;
}

static value cell_of_key(text key) {
  value cell = {.type = (value_type)key.at[0]};
  if (value_is_number(cell))
    memcpy(&cell.integer, key.at + 1, sizeof cell.integer);
  else
    cell.bytes = (text){key.at + 1, key.size - 1};
  return cell;
}

static bool sqlite_reads_as(chunk_builder *b, text json, value ours) {
  error *e = b->arena->error;
  value theirs = NULL_VALUE;
  if (!b->read_real &&
      !connection_prepare_trusted(b->connection, "SELECT json_extract(?, '$')", &b->read_real, e))
    return false;
  if (error_check(e, b->connection->db, value_bind(text_value(json), b->read_real, 1)) &&
      connection_step_trusted(b->connection, b->read_real, e))
    value_of_column(b->read_real, 0, &theirs);
  sqlite3_reset(b->read_real);
  return theirs.type == ours.type && theirs.integer == ours.integer;
}

/* False for a value that SQLite's JSON functions and ours might read differently. */
static bool cell_of_json(chunk_builder *b, text json, value *cell) {
  buffer unescaped = {};
  *cell = value_of_json(json, &unescaped);
  if (cell->type == VALUE_REAL) return sqlite_reads_as(b, json, *cell);
  if (!unescaped.at && !unescaped.failed) return !text_is(json, "-0");
  cell->bytes = arena_adopt(&b->scratch, &unescaped);
  return cell->bytes.at && !memchr(cell->bytes.at, '\0', cell->bytes.size) &&
         !memmem(cell->bytes.at, cell->bytes.size, "\xEF\xBF\xBD", 3);
}

static vector *vector_of_column(chunk_builder *b, column_builder *column, bool is_path) {
  int count = (int)column->distinct.count + 1;
  value *entries = ARENA_ARRAY(&b->scratch, value, count);
  bool *is_doubtful = ARENA_ARRAY(&b->scratch, bool, count);
  uint8_t *unstored = ARENA_ARRAY(&b->scratch, uint8_t, b->rows);
  uint16_t *codes = codes_of(b, column);
  vector *v =
      is_doubtful && unstored ? vector_of_codes(&b->scratch, codes, entries, count) : nullptr;
  for (int i = 1; v && i < count; i++) {
    text key = intern_key(&column->distinct, (uint32_t)i - 1);
    if (!is_path) entries[i] = cell_of_key(key);
    if (is_path && (is_doubtful[i] = !cell_of_json(b, key, &entries[i]))) entries[i] = NULL_VALUE;
  }
  for (int i = 0; v && i < b->rows; i++) {
    unstored[i] =
        codes[i] == CODE_UNSTORED || is_doubtful[codes[i]] || (is_path && b->is_irregular[i]);
    if (unstored[i]) codes[i] = CODE_NULL, v->unstored = unstored;
  }
  return failed(b->arena->error) ? nullptr : v;
}

/* `bytes` is NO_TEXT for a column that is listed but not stored. */
static void add_blob(chunk_builder *b, built_chunk *result, text name, text bytes) {
  int count = result->chunk.column_count;
  text *blob = ARENA_PUSH(b->arena, result->blobs, count);
  chunk_column *column =
      blob ? ARENA_PUSH(b->arena, result->chunk.columns, result->chunk.column_count) : nullptr;
  if (!column) return;
  *blob = bytes;
  *column = (chunk_column){name, 0, bytes.at ? hash_bytes(bytes) : 0};
}

static text encoded(chunk_builder *b, const vector *v) {
  buffer bytes = {};
  if (v && !is_uniform(v)) v = vector_narrow(&b->scratch, v, b->rows);
  if (v) vector_encode(&bytes, v, b->rows, &b->scratch);
  arena_reset(&b->scratch);
  return v ? arena_adopt(b->arena, &bytes) : NO_TEXT;
}

static text path_name(chunk_builder *b, uint32_t path) {
  json_step steps[CENSUS_DEPTH];
  return path_column_name(b->arena, b->table->columns[b->json_at].name,
                          census_path(&b->paths, path, steps));
}

static text encoded_path(chunk_builder *b, column_builder *column, double budget) {
  size_t size = column->distinct.bytes.size;
  bool as_words = column->prose_rank && size > (size_t)b->rows * 16;
  /* Words come to a fifth of the text at best. */
  if (column->is_dropped || (as_words && (double)size / 5 > budget)) return NO_TEXT;
  vector *v = vector_of_column(b, column, true);
  return encoded(b, v && as_words ? vector_to_words(&b->scratch, v, b->rows) : v);
}

static int by_key(const void *a, const void *b) {
  uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
  return (left > right) - (left < right);
}

/* Small columns come first, then the prose, then the rest, for as long as the budget lasts. */
static void add_paths(chunk_builder *b, built_chunk *result, double budget) {
  uint32_t count = b->paths.paths.count;
  uint64_t order[MOST_PATHS];
  for (uint32_t i = 0; i < count; i++) {
    const column_builder *column = &b->of_path[i];
    uint64_t size = column->distinct.bytes.size, small = (uint64_t)b->rows * 8;
    order[i] = (size <= small ? size : column->prose_rank == 1 ? small + 1 : size + 2) << 16 | i;
  }
  qsort(order, count, sizeof *order, by_key);
  for (uint32_t i = 0; i < count && !failed(b->arena->error); i++) {
    uint32_t path = (uint16_t)order[i];
    text bytes = encoded_path(b, &b->of_path[path], budget);
    if ((double)bytes.size > budget) bytes = NO_TEXT;
    budget -= (double)bytes.size;
    add_blob(b, result, path_name(b, path), bytes);
  }
  if (b->paths.is_incomplete) return;
  column_builder others = {};
  add_blob(b, result,
           text_of(arena_format(b->arena, "%s" OTHER_PATHS, b->table->columns[b->json_at].name)),
           encoded(b, vector_of_column(b, &others, true)));

  buffer counts = {};
  census_write(&b->paths, &counts);
  text written = arena_adopt(b->arena, &counts);
  if (!b->has_foreign_document) add_blob(b, result, TEXT(CENSUS_COLUMN), written);
}

static int place_of(const schema_table *table, const char *name) {
  const schema_column *column = name ? schema_column_named(table, name) : nullptr;
  return column ? (int)(column - table->columns) : -1;
}

static const column_builder *kept_column(const chunk_builder *b, const char *name) {
  int place = place_of(b->table, name);
  return place < 0 || b->cells[place].is_dropped ? nullptr : &b->cells[place];
}

static text key_at(const column_builder *column, int row) {
  uint16_t code = column->codes[row];
  return code == CODE_NULL || code == CODE_UNSTORED ? NO_TEXT
                                                    : intern_key(&column->distinct, code - 1u);
}

/* Only a parent in the same trace is recorded. Whether the others have one, the table must say. */
static void add_parents(chunk_builder *b, built_chunk *result) {
  const column_builder *ids = kept_column(b, "span_id"), *parents = kept_column(b, "parent_id"),
                       *traces = kept_column(b, "trace_rowid");
  if (!ids || !parents || !traces) return;
  double *distances = ARENA_ARRAY(&b->scratch, double, b->rows);
  uint8_t *unstored = ARENA_ARRAY(&b->scratch, uint8_t, b->rows);
  int *row_of = ARENA_ARRAY(&b->scratch, int, b->rows);
  intern_table known = {};
  for (int i = 0; i < b->rows && !failed(b->arena->error); i++) {
    if (!key_at(ids, i).at) continue;
    uint32_t number = intern(&known, key_at(ids, i));
    if (number == INTERN_NONE)
      error_no_memory(b->arena->error);
    else
      row_of[number] = i;
  }
  bool has_unstored = false;
  for (int i = 0; i < b->rows && !failed(b->arena->error); i++) {
    text parent = key_at(parents, i), trace = key_at(traces, i);
    uint32_t number = parent.at && trace.at ? intern_find(&known, parent) : INTERN_NONE;
    bool is_found = number != INTERN_NONE && text_equal(key_at(traces, row_of[number]), trace);
    distances[i] = is_found ? (double)(i - row_of[number]) : NAN;
    has_unstored |= unstored[i] = !is_found && parents->codes[i] != CODE_NULL;
  }
  intern_free(&known);
  vector *v = failed(b->arena->error)
                  ? nullptr
                  : vector_of_numbers(&b->scratch, FORM_INTEGERS, distances, b->rows);
  if (v && has_unstored) v->unstored = unstored;
  add_blob(b, result, TEXT(PARENT_COLUMN), encoded(b, v));
}

static void finish(chunk_builder *b, built_chunk *result) {
  result->chunk.rows = b->rows;
  for (int i = 0; i < b->table->column_count && b->rows && !failed(b->arena->error); i++)
    if (!b->cells[i].is_dropped)
      add_blob(b, result, text_of(arena_copy(b->arena, text_of(b->table->columns[i].name))),
               encoded(b, vector_of_column(b, &b->cells[i], false)));
  vector *latencies = b->rows && b->start_at >= 0 && b->end_at >= 0
                          ? vector_of_numbers(&b->scratch, FORM_REALS, b->latencies, b->rows)
                          : nullptr;
  if (latencies && latencies->has_null) latencies->unstored = b->has_odd_times;
  if (latencies) add_blob(b, result, TEXT(LATENCY_COLUMN), encoded(b, latencies));
  if (b->rows && !failed(b->arena->error)) add_parents(b, result);
  double budget = ((double)b->bytes_read * SLACK + b->rows * INDEX_BYTES_A_ROW) * BUDGET_SHARE;
  for (int i = 0; i < result->chunk.column_count; i++) budget -= (double)result->blobs[i].size;
  if (b->json_at >= 0 && b->rows)
    add_paths(b, result, budget > SMALLEST_BUDGET ? budget : SMALLEST_BUDGET);
}

static void read_rows(chunk_builder *b, int64_t first_id, built_chunk *result) {
  connection *c = b->connection;
  error *e = b->arena->error;
  sqlite3_stmt *rows;
  connection_prepare(
      c,
      arena_format(b->arena, "SELECT * FROM main.\"%w\" WHERE id BETWEEN %lld AND %lld ORDER BY id",
                   b->table->name, (long long)first_id, (long long)result->last_id),
      &rows, e);
  for (int i = 0; rows && i < b->table->column_count; i++)
    if (statement_masks(rows, i))
      error_set(e, SQLITE_AUTH, "the host's authorizer hides %s.%s, so it cannot be indexed",
                b->table->name, b->table->columns[i].name);
  while (!failed(e) && connection_step(c, rows, e)) {
    int64_t id = sqlite3_column_int64(rows, b->table->rowid_column);
    if (fabs((double)id) >= EXACT_LIMIT)
      error_set(e, SQLITE_RANGE, "%s has the row id %lld, and the index takes none from 2^52 up",
                b->table->name, (long long)id);
    if (b->rows == CHUNK_ROWS || b->bytes_read > MOST_BYTES_READ) {
      result->last_id = id - 1;
      break;
    }
    add_row(b, rows);
  }
  sqlite3_finalize(rows);
  if (b->paths.failed || b->key.failed) error_no_memory(e);
}

static void free_columns(column_builder *columns, int count) {
  for (int i = 0; i < count; i++) intern_free(&columns[i].distinct);
}

bool build_chunk(connection *c, arena *a, int table_number, int64_t first_id, int64_t last_id,
                 built_chunk *result) {
  const schema_table *table = schema_find(c, INDEXED_TABLES[table_number].name, a->error);
  if (!table || table->rowid_column < 0)
    return error_set(a->error, SQLITE_SCHEMA, "the schema changed while the index was being built");
  chunk_builder *b = ARENA_NEW(a, chunk_builder);
  if (!b || !(b->cells = ARENA_ARRAY(a, column_builder, table->column_count))) return false;
  b->paths = (census){.most_paths = MOST_PATHS, .visit = add_path_value};
  b->connection = c, b->arena = a, b->scratch.error = a->error, b->table = table;
  b->json_at = place_of(table, INDEXED_TABLES[table_number].json_column);
  b->start_at = place_of(table, "start_time"), b->end_at = place_of(table, "end_time");
  for (int i = 0; i < table->column_count; i++)
    b->cells[i].is_dropped = i == b->json_at || same_name(table->columns[i].name, "events");
  *result = (built_chunk){.chunk.first_id = first_id, .last_id = last_id};
  read_rows(b, first_id, result);
  if (!failed(a->error)) finish(b, result);
  sqlite3_finalize(b->read_real);
  free_columns(b->cells, table->column_count);
  free_columns(b->of_path, MOST_PATHS);
  census_free(&b->paths);
  buffer_free(&b->key);
  arena_free(&b->scratch);
  return !failed(a->error);
}
