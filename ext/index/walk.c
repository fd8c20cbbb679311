#include "index/walk.h"

#include <math.h>

#include "index/maintain.h"
#include "index/store.h"

/* The spans of a trace lie close together, so few chunks are needed at once. A span in one that has
 * been let go is read from the table, as a changed one is. */
enum { RESIDENT_CHUNKS = 4, MOST_SPANS = 1 << 28, TRACES_PER_SPAN = 8 };

#define FROM_TABLE (UINT32_C(1) << 31)

typedef struct {
  arena memory;
  const vector *vectors[MOST_WALKED_COLUMNS];
  const uint8_t *unstored[MOST_WALKED_COLUMNS];
  int unstored_count;
  uint8_t *has_watched;
  unsigned times;
  enum { CHUNK_UNREAD, CHUNK_RESIDENT, CHUNK_GONE } state;
  int64_t last_use;
} walked_chunk;

struct index_walk {
  error error;
  arena memory, fetched;
  index_store store;
  const table_index *spans;
  const char *const *columns, *const *watched;
  int column_count, resident_count;
  walked_chunk *chunks;
  int64_t lowest_trace, trace_count, trace;
  /* By trace: where its spans end in `places`. A place is a chunk's number and a row in it, or,
   * with FROM_TABLE, a position among the changed ids. */
  uint32_t *ends, *places, next;
  int64_t *changed_traces; /* INT64_MIN for a row that is gone */
  sqlite3_stmt *fetch;
  value cells[MOST_WALKED_COLUMNS];
};

static const vector *read_column(index_walk *w, const chunk *c, const char *name, arena *a) {
  const chunk_column *column = chunk_column_named(c, text_of(name));
  return column && column->blob ? store_vector(&w->store, c, column, false, a) : NULL;
}

static bool read_changed_traces(index_walk *w) {
  connection *c = w->store.connection;
  sqlite3_stmt *row;
  w->changed_traces = ARENA_ARRAY(&w->memory, int64_t, w->spans->changed_count);
  connection_prepare(c, "SELECT trace_rowid FROM main.spans WHERE id = ?", &row, &w->error);
  bool are_integers = true;
  for (int i = 0; i < w->spans->changed_count && !failed(&w->error); i++, sqlite3_reset(row)) {
    sqlite3_bind_int64(row, 1, w->spans->changed[i]);
    bool exists = connection_step(c, row, &w->error);
    are_integers &= !exists || (sqlite3_column_type(row, 0) == SQLITE_INTEGER &&
                                fabs(sqlite3_column_double(row, 0)) < EXACT_LIMIT);
    w->changed_traces[i] = exists ? sqlite3_column_int64(row, 0) : INT64_MIN;
  }
  sqlite3_finalize(row);
  return are_integers && !failed(&w->error);
}

typedef enum { PASS_BOUNDS, PASS_COUNT, PASS_PLACE } pass;

static inline void note_span(index_walk *w, pass which, int64_t trace, uint32_t place,
                             int64_t *highest) {
  if (which == PASS_BOUNDS && trace < w->lowest_trace) w->lowest_trace = trace;
  if (which == PASS_BOUNDS && trace > *highest) *highest = trace;
  if (which == PASS_COUNT) w->ends[trace - w->lowest_trace + 1]++;
  if (which == PASS_PLACE) w->places[w->ends[trace - w->lowest_trace]++] = place;
}

/* Meets every span in row id order, merging the changed ones in. */
static inline bool pass_over(index_walk *w, pass which, arena *scratch, int64_t *highest) {
  const table_index *t = w->spans;
  int changed = 0;
  for (int i = 0; i < t->chunk_count && connection_tick(w->store.connection, &w->error);
       i++, arena_reset(scratch)) {
    const chunk *c = &t->chunks[i];
    const vector *traces =
        c->rows ? vector_narrow(scratch, read_column(w, c, "trace_rowid", scratch), c->rows) : NULL;
    const vector *ids =
        traces && changed < t->changed_count ? store_ids(&w->store, c, false, scratch) : NULL;
    if (failed(&w->error) || (c->rows && (!traces || traces->form != FORM_INTEGERS ||
                                          traces->has_null || traces->unstored)))
      return false;
    for (int row = 0; row < c->rows; row++) {
      bool has_changed = false;
      for (; ids && changed < t->changed_count && (double)t->changed[changed] <= ids->numbers[row];
           changed++) {
        has_changed = (double)t->changed[changed] == ids->numbers[row];
        if (w->changed_traces[changed] != INT64_MIN)
          note_span(w, which, w->changed_traces[changed], FROM_TABLE | (uint32_t)changed, highest);
      }
      if (!has_changed)
        note_span(w, which, (int64_t)traces->numbers[row], (uint32_t)(i * CHUNK_ROWS + row),
                  highest);
    }
  }
  for (; changed < t->changed_count; changed++)
    if (w->changed_traces[changed] != INT64_MIN)
      note_span(w, which, w->changed_traces[changed], FROM_TABLE | (uint32_t)changed, highest);
  return !failed(&w->error);
}

/* A counting sort of the spans by trace. */
static bool sort_spans(index_walk *w, arena *scratch) {
  int64_t highest = INT64_MIN, spans = w->spans->row_count + w->spans->changed_count;
  w->lowest_trace = INT64_MAX;
  if (w->spans->chunk_count > MOST_SPANS / CHUNK_ROWS || !read_changed_traces(w) ||
      !pass_over(w, PASS_BOUNDS, scratch, &highest) || highest == INT64_MIN)
    return false;
  w->trace_count = highest - w->lowest_trace + 1;
  if (w->trace_count > (spans + CHUNK_ROWS) * TRACES_PER_SPAN) return false;
  w->ends = ARENA_ARRAY(&w->memory, uint32_t, w->trace_count + 1);
  w->places = arena_take(&w->memory, (size_t)spans * sizeof *w->places);
  if (!w->ends || !w->places || !pass_over(w, PASS_COUNT, scratch, &highest)) return false;
  for (int64_t i = 0; i < w->trace_count; i++) w->ends[i + 1] += w->ends[i];
  return pass_over(w, PASS_PLACE, scratch, &highest);
}

static bool prepare(index_walk *w) {
  connection *c = w->store.connection;
  buffer sql = {0};
  bool is_shown = store_may_show(c, "spans", "trace_rowid", &w->error);
  for (int i = 0; is_shown && i < w->column_count; i++) {
    is_shown = store_may_show(c, "spans", w->columns[i], &w->error);
    buffer_format(&sql, "%s%s", i ? ", " : "SELECT ", w->columns[i]);
  }
  buffer_string(&sql, " FROM main.spans WHERE id = ?");
  if (is_shown) connection_prepare(c, buffer_terminate(&sql), &w->fetch, &w->error);
  buffer_free(&sql);
  return w->fetch && schema_refresh(c, &w->error) && store_open(&w->store) &&
         (w->spans = store_table(&w->store, "spans")) &&
         (w->chunks = ARENA_ARRAY(&w->memory, walked_chunk, w->spans->chunk_count));
}

index_walk *index_walk_open(connection *c, const char *const *columns, int column_count,
                            const char *const *watched, error *e) {
  /* A write by the caller's own statement could change the index under the walk. */
  if (sqlite3_txn_state(c->db, "main") != SQLITE_TXN_READ || !index_may_exist(c)) return NULL;
  index_walk *w = sqlite3_malloc(sizeof *w);
  if (!w) return error_no_memory(e), NULL;
  *w = (index_walk){.memory.error = &w->error,
                    .fetched.error = &w->error,
                    .store = {.connection = c, .arena = &w->memory},
                    .watched = watched,
                    .column_count = column_count};
  const char **names = ARENA_ARRAY(&w->memory, const char *, column_count);
  w->columns = names ? memcpy(names, columns, (size_t)column_count * sizeof *names) : NULL;
  arena scratch = {.error = &w->error};
  bool is_ready = names && prepare(w) && sort_spans(w, &scratch);
  arena_free(&scratch);
  c->index_used |= is_ready;
  if (is_ready) return w;
  if (w->error.rc == SQLITE_NOMEM || w->error.rc == SQLITE_INTERRUPT)
    error_set(e, w->error.rc, "%s", w->error.message);
  index_walk_close(w);
  return NULL;
}

bool index_walk_peek(index_walk *w, int64_t *trace) {
  while (w->trace < w->trace_count && w->ends[w->trace] == w->next) w->trace++;
  *trace = w->lowest_trace + w->trace;
  return w->trace < w->trace_count;
}

void index_walk_skip_through(index_walk *w, int64_t trace) {
  for (; w->trace < w->trace_count && w->lowest_trace + w->trace <= trace; w->trace++)
    w->next = w->ends[w->trace];
}

static uint8_t *find_watched(index_walk *w, const chunk *c, arena *a) {
  uint8_t *found = ARENA_ARRAY(a, uint8_t, c->rows);
  for (const char *const *path = w->watched; found && *path; path++) {
    const chunk_column *column =
        chunk_column_named(c, text_of(arena_format(a, "attributes%s", *path)));
    if (!column) column = chunk_column_named(c, TEXT("attributes" OTHER_PATHS));
    const vector *v = column && column->blob ? store_vector(&w->store, c, column, false, a) : NULL;
    if (!v || v->form == FORM_WORDS) return NULL;
    for (int row = 0; row < c->rows; row++)
      found[row] |= (v->unstored && v->unstored[row]) ||
                    (v->form == FORM_CODES ? v->entries[v->codes[row]].type != VALUE_NULL
                                           : !isnan(v->numbers[row]));
  }
  return found;
}

static int stored_count(const index_walk *w) {
  return w->column_count - (w->watched != NULL);
}

static void load_chunk(index_walk *w, int number) {
  walked_chunk *held = &w->chunks[number];
  held->memory.error = &w->error;
  const chunk *c = &w->spans->chunks[number];
  bool is_whole = !w->watched || (held->has_watched = find_watched(w, c, &held->memory));
  for (int i = 0; is_whole && i < stored_count(w); i++) {
    const vector *v = held->vectors[i] = read_column(w, c, w->columns[i], &held->memory);
    if (v && v->unstored) held->unstored[held->unstored_count++] = v->unstored;
    if (v && v->form == FORM_TIMES) held->times |= 1u << i;
    is_whole = v && v->form != FORM_WORDS;
  }
  held->state = is_whole ? CHUNK_RESIDENT : CHUNK_GONE;
  w->resident_count += is_whole;
  if (!is_whole) arena_free(&held->memory);
  /* The table has whatever the index lacks, or has lost to damage. */
  if (w->error.rc == SQLITE_CORRUPT) error_clear(&w->error);
}

static bool take_stored(index_walk *w, const walked_chunk *held, int row) {
  for (int i = 0; i < held->unstored_count; i++)
    if (held->unstored[i][row]) return false;
  if (w->watched)
    w->cells[w->column_count - 1] =
        held->has_watched[row] ? (value){VALUE_BLOB, {.bytes = TEXT("")}} : NULL_VALUE;
  for (int i = 0, count = stored_count(w); i < count; i++) {
    const vector *v = held->vectors[i];
    if (v->form == FORM_CODES)
      w->cells[i] = v->entries[v->codes[row]];
    else
      w->cells[i] = isnan(v->numbers[row])  ? NULL_VALUE
                    : v->form == FORM_REALS ? real_value(v->numbers[row])
                                            : integer_value((int64_t)v->numbers[row]);
  }
  return true;
}

static bool take_from_table(index_walk *w, uint32_t place) {
  const vector *ids =
      place & FROM_TABLE
          ? NULL
          : store_ids(&w->store, &w->spans->chunks[place / CHUNK_ROWS], true, &w->fetched);
  if (failed(&w->error)) return false;
  sqlite3_bind_int64(w->fetch, 1,
                     ids ? (int64_t)ids->numbers[place % CHUNK_ROWS]
                         : w->spans->changed[place & ~FROM_TABLE]);
  bool exists = connection_step(w->store.connection, w->fetch, &w->error);
  for (int i = 0; exists && i < w->column_count; i++) {
    value *cell = &w->cells[i];
    if (!value_of_column(w->fetch, i, cell)) error_no_memory(&w->error);
    if (!failed(&w->error) && cell->type >= VALUE_TEXT)
      cell->bytes.at = arena_copy(&w->fetched, cell->bytes);
  }
  sqlite3_reset(w->fetch);
  return exists;
}

bool index_walk_take(index_walk *w, const value **cells, unsigned *times, error *e) {
  uint32_t place = w->places[w->next++];
  walked_chunk *held = place & FROM_TABLE ? NULL : &w->chunks[place / CHUNK_ROWS];
  if (held && held->state == CHUNK_UNREAD) load_chunk(w, (int)(place / CHUNK_ROWS));
  if (held) held->last_use = w->trace;
  bool is_stored =
      held && held->state == CHUNK_RESIDENT && take_stored(w, held, (int)(place % CHUNK_ROWS));
  *times = is_stored ? held->times : 0;
  *cells = is_stored || take_from_table(w, place) ? w->cells : NULL;
  return !failed(&w->error) || error_set(e, w->error.rc, "%s", w->error.message);
}

value index_walk_complete(index_walk *w, error *e) {
  value *last = &w->cells[w->column_count - 1];
  if (last->type == VALUE_BLOB && !last->bytes.size && !take_from_table(w, w->places[w->next - 1]))
    *last = NULL_VALUE;
  return failed(&w->error) ? (error_set(e, w->error.rc, "%s", w->error.message), NULL_VALUE)
                           : *last;
}

void index_walk_rest(index_walk *w) {
  arena_reset(&w->fetched);
  while (w->resident_count > RESIDENT_CHUNKS) {
    walked_chunk *idlest = NULL;
    for (walked_chunk *held = w->chunks; held < w->chunks + w->spans->chunk_count; held++)
      if (held->state == CHUNK_RESIDENT && (!idlest || held->last_use < idlest->last_use))
        idlest = held;
    if (!idlest) break;
    arena_free(&idlest->memory);
    idlest->state = CHUNK_GONE;
    w->resident_count--;
  }
}

void index_walk_close(index_walk *w) {
  if (!w) return;
  for (int i = 0; w->chunks && i < w->spans->chunk_count; i++) arena_free(&w->chunks[i].memory);
  sqlite3_finalize(w->fetch);
  store_close(&w->store);
  arena_free(&w->fetched);
  arena_free(&w->memory);
  sqlite3_free(w);
}
