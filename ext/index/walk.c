#include "index/walk.h"

#include <math.h>

#include "index/maintain.h"
#include "index/trace_runs.h"

/* The spans of a trace lie close together, so few chunks are needed at once. A span in one that has
 * been let go is read from the table, as a changed one is. */
enum { RESIDENT_CHUNKS = 4, ID_COLUMNS = 1 << WALKED_SPAN_ID | 1 << WALKED_PARENT_ID };

/* Reading this many spans from the table costs about as much as decoding a chunk's ids. */
enum { FEW_UNLINKED_SPANS = 100 };

static const struct {
  const char *name;
  vector_form form; /* integers stand for reals too */
} COLUMNS[WALKED_COLUMN_COUNT] = {{"id", FORM_INTEGERS},
                                  {"span_id", FORM_CODES},
                                  {"parent_id", FORM_CODES},
                                  {"start_time", FORM_TIMES},
                                  {"end_time", FORM_TIMES},
                                  {"name", FORM_CODES},
                                  {"span_kind", FORM_CODES},
                                  {"status_code", FORM_CODES},
                                  {"llm_token_count_prompt", FORM_INTEGERS},
                                  {"llm_token_count_completion", FORM_INTEGERS}};

typedef struct {
  stored_spans stored; /* first, so that a span leads back to its chunk */
  arena memory;
  unsigned loaded;       /* a bit for each column */
  uint8_t *lacking;      /* 1 for each row with a value, in those, that only the table has */
  const vector *parents; /* PARENT_COLUMN */
  int unlinked_spans;
  enum { CHUNK_UNREAD, CHUNK_RESIDENT, CHUNK_GONE } state;
  int64_t last_use;
} walked_chunk;

struct index_walk {
  error error;
  arena memory, scratch;
  arena spare; /* of the chunk last let go, whose pages are warm */
  index_store store;
  const table_index *spans;
  walk_request request;
  walked_chunk *chunks;
  int resident_count;
  trace_runs runs;
  int64_t next_trace; /* counted from the lowest */
  buffer walked;
  uint16_t place_of_row[CHUNK_ROWS]; /* in the trace being linked; left over for other rows */
};

const char *walked_column_name(walked_column column) {
  return COLUMNS[column].name;
}

static bool may_show_columns(index_walk *w) {
  connection *c = w->store.connection;
  for (int i = 0; i < WALKED_COLUMN_COUNT; i++)
    if (w->request.columns & 1 << i && !store_may_show(c, "spans", COLUMNS[i].name, &w->error))
      return false;
  return store_may_show(c, "spans", "trace_rowid", &w->error) &&
         (!w->request.watched || store_may_show(c, "spans", "attributes", &w->error));
}

index_walk *index_walk_open(connection *c, walk_request request, error *e) {
  /* A write by the caller's own statement could change the index under the walk. */
  if (sqlite3_txn_state(c->db, "main") != SQLITE_TXN_READ || !index_may_exist(c)) return nullptr;
  index_walk *w = sqlite3_malloc(sizeof *w);
  if (!w) return error_no_memory(e), nullptr;
  memset(w, 0, sizeof *w);
  w->memory.error = w->scratch.error = w->spare.error = &w->error;
  w->store = (index_store){.connection = c, .arena = &w->memory};
  w->request = request;
  bool is_ready = may_show_columns(w) && schema_refresh(c, &w->error) && store_open(&w->store) &&
                  (w->spans = store_table(&w->store, "spans")) &&
                  (w->chunks = ARENA_ARRAY(&w->memory, walked_chunk, w->spans->chunk_count)) &&
                  trace_runs_find(&w->store, w->spans, &w->runs);
  c->index_used |= is_ready;
  if (is_ready) return w;
  if (error_ends_statement(&w->error)) error_copy(e, &w->error);
  index_walk_close(w);
  return nullptr;
}

void index_walk_skip_through(index_walk *w, int64_t trace) {
  if (trace >= w->runs.lowest_trace)
    w->next_trace = (uint64_t)trace - (uint64_t)w->runs.lowest_trace < (uint64_t)w->runs.trace_count
                        ? trace - w->runs.lowest_trace + 1
                        : w->runs.trace_count;
}

static uint8_t *find_watched(index_walk *w, const chunk *c, arena *a) {
  uint8_t *found = ARENA_ARRAY(a, uint8_t, c->rows);
  for (const char *const *path = w->request.watched; found && *path; path++) {
    text name = text_of(arena_format(&w->scratch, "attributes%s", *path));
    const vector *v = store_column(
        &w->store, c, chunk_column_named(c, name) ? name : TEXT("attributes" OTHER_PATHS),
        &w->scratch);
    if (!v || v->form == FORM_WORDS) return nullptr;
    for (int row = 0; row < c->rows; row++)
      found[row] |= (v->unstored && v->unstored[row]) ||
                    (v->form == FORM_CODES ? v->entries[v->codes[row]].type != VALUE_NULL
                                           : !isnan(v->numbers[row]));
  }
  return found;
}

static bool has_form(value entry, vector_form form) {
  double number;
  if (entry.type == VALUE_NULL) return true;
  return form == FORM_CODES ? entry.type == VALUE_TEXT : form_of_value(entry, &number) == form;
}

/* Leaves the rows with an odd value to the table, and makes that value NULL here. */
static const vector *drop_odd_entries(walked_chunk *held, const vector *v, vector_form form,
                                      int rows) {
  int first_odd = 0;
  while (first_odd < v->entry_count && has_form(v->entries[first_odd], form)) first_odd++;
  if (first_odd == v->entry_count) return v;
  value *entries = ARENA_ARRAY(&held->memory, value, v->entry_count);
  for (int i = 0; entries && i < v->entry_count; i++)
    if (has_form(v->entries[i], form)) entries[i] = v->entries[i];
  for (int row = 0; entries && row < rows; row++)
    held->lacking[row] |= entries[v->codes[row]].type != v->entries[v->codes[row]].type;
  return vector_of_codes(&held->memory, v->codes, entries, v->entry_count);
}

static void load_column(index_walk *w, walked_chunk *held, const chunk *c, walked_column column) {
  vector_form form = COLUMNS[column].form;
  const vector *v = store_column(&w->store, c, text_of(COLUMNS[column].name), &held->memory);
  const uint8_t *restrict unstored = v ? v->unstored : nullptr;
  uint8_t *restrict lacking = held->lacking;
  for (int row = 0, rows = unstored ? c->rows : 0; row < rows; row++) lacking[row] |= unstored[row];
  if (v && v->form == FORM_CODES) v = drop_odd_entries(held, v, form, c->rows);
  if (form != FORM_CODES) v = vector_narrow(&held->memory, v, c->rows);
  bool fits = v && (v->form == form || (form == FORM_INTEGERS && v->form == FORM_REALS) ||
                    (form == FORM_TIMES && is_numeric(v) && v->lowest > v->highest));
  if (!fits) memset(held->lacking, 1, (size_t)c->rows);
  held->stored.columns[column] = v;
}

/* The table has whatever the index lacks, or has lost to damage. */
static bool load_columns(index_walk *w, int number, unsigned columns) {
  walked_chunk *held = &w->chunks[number];
  for (unsigned missing = columns & ~held->loaded; missing; missing &= missing - 1)
    load_column(w, held, &w->spans->chunks[number], (walked_column)__builtin_ctz(missing));
  held->loaded |= columns;
  if (w->error.rc == SQLITE_CORRUPT) error_clear(&w->error);
  return !failed(&w->error);
}

static bool load_chunk(index_walk *w, int number) {
  walked_chunk *held = &w->chunks[number];
  const chunk *c = &w->spans->chunks[number];
  held->memory = w->spare;
  w->spare = (arena){.error = &w->error};
  held->state = CHUNK_GONE;
  if (!(held->stored.columns[WALKED_ID] = store_ids(&w->store, c, false, &held->memory)) ||
      !(held->lacking = ARENA_ARRAY(&held->memory, uint8_t, c->rows)))
    return false;
  held->state = CHUNK_RESIDENT;
  w->resident_count++;
  held->loaded = 1 << WALKED_ID;
  if (w->request.watched && !(held->stored.has_watched = find_watched(w, c, &held->memory)))
    memset(held->lacking, 1, (size_t)c->rows);
  if (w->request.may_link)
    held->parents = vector_narrow(
        &held->memory, store_column(&w->store, c, TEXT(PARENT_COLUMN), &held->memory), c->rows);
  return load_columns(w, number, w->request.columns & ~ID_COLUMNS);
}

static void let_idle_chunks_go(index_walk *w) {
  for (; w->resident_count > RESIDENT_CHUNKS; w->resident_count--) {
    walked_chunk *idlest = nullptr;
    for (walked_chunk *held = w->chunks; held < w->chunks + w->spans->chunk_count; held++)
      if (held->state == CHUNK_RESIDENT && (!idlest || held->last_use < idlest->last_use))
        idlest = held;
    if (!idlest) break;
    arena_free(&w->spare);
    w->spare = idlest->memory;
    arena_reset(&w->spare);
    *idlest = (walked_chunk){.state = CHUNK_GONE};
  }
}

static bool add_run(index_walk *w, const span_run *run, walked_span *spans) {
  if (run->place & CHANGED_PLACE) {
    *spans = (walked_span){.id = w->spans->changed[run->place & ~CHANGED_PLACE]};
    return true;
  }
  int number = (int)(run->place / CHUNK_ROWS);
  walked_chunk *held = &w->chunks[number];
  if (held->state == CHUNK_UNREAD && !load_chunk(w, number)) return false;
  held->last_use = w->next_trace;
  const stored_spans *stored = held->state == CHUNK_RESIDENT ? &held->stored : nullptr;
  const vector *ids = stored ? stored->columns[WALKED_ID]
                             : store_ids(&w->store, &w->spans->chunks[number], true, &w->scratch);
  for (uint32_t i = 0, row = run->place % CHUNK_ROWS; ids && i < run->count; i++, row++)
    spans[i] = (walked_span){(int64_t)ids->numbers[row], stored, row, NO_PARENT};
  return ids;
}

/* True if the trace lies in one chunk that knows all its parents. That saves reading the ids. */
static bool link_parents(index_walk *w, walked_span *spans, uint32_t count) {
  const walked_chunk *held = (const walked_chunk *)spans[0].stored;
  const vector *parents = held ? held->parents : nullptr;
  if (!parents || parents->form != FORM_INTEGERS) return false;
  for (uint32_t i = 0; i < count; i++) {
    if (spans[i].stored != &held->stored) return false;
    w->place_of_row[spans[i].row] = (uint16_t)i;
  }
  for (walked_span *span = spans; span < spans + count; span++) {
    double row = span->row - parents->numbers[span->row];
    if (isnan(row) && !(parents->unstored && parents->unstored[span->row])) continue;
    if (!(row >= 0 && row < CHUNK_ROWS)) return false;
    span->parent = w->place_of_row[(int)row];
    if (span->parent >= count || spans[span->parent].row != (uint32_t)row) return false;
  }
  return true;
}

static bool read_trace(index_walk *w, uint32_t first_run, walked_trace *t) {
  t->count = 0;
  for (const span_run *run = trace_run(&w->runs, first_run); run;
       t->count += run->count, run = trace_run(&w->runs, run->next)) {
    w->walked.size = t->count * sizeof *t->spans;
    if (!buffer_reserve(&w->walked, run->count * sizeof *t->spans))
      return error_no_memory(&w->error);
    t->spans = (walked_span *)w->walked.at;
    if (!add_run(w, run, t->spans + t->count)) return false;
  }
  t->is_linked = link_parents(w, t->spans, t->count);
  for (walked_span *span = t->spans; span < t->spans + t->count; span++) {
    walked_chunk *held = (walked_chunk *)span->stored;
    if (!held) continue;
    bool lacks_ids = !t->is_linked && ID_COLUMNS & ~held->loaded;
    if (lacks_ids && (!w->request.may_link || ++held->unlinked_spans > FEW_UNLINKED_SPANS)) {
      if (!load_columns(w, (int)(held - w->chunks), ID_COLUMNS)) return false;
      lacks_ids = false;
    }
    if (lacks_ids || held->lacking[span->row]) span->stored = nullptr;
  }
  return true;
}

bool index_walk_next(index_walk *w, walked_trace *result, error *e) {
  arena_reset(&w->scratch);
  let_idle_chunks_go(w);
  while (w->next_trace < w->runs.trace_count && w->runs.first_runs[w->next_trace] == NO_RUN)
    w->next_trace++;
  if (w->next_trace == w->runs.trace_count) return false;
  result->trace = w->runs.lowest_trace + w->next_trace;
  if (read_trace(w, w->runs.first_runs[w->next_trace++], result)) return true;
  if (w->error.rc != SQLITE_CORRUPT) return error_copy(e, &w->error);
  /* The chunk has lost its very row ids. */
  error_clear(&w->error);
  result->count = 0;
  return true;
}

void index_walk_close(index_walk *w) {
  if (!w) return;
  for (int i = 0; w->chunks && i < w->spans->chunk_count; i++) arena_free(&w->chunks[i].memory);
  store_close(&w->store);
  buffer_free(&w->runs.runs);
  buffer_free(&w->walked);
  arena_free(&w->spare);
  arena_free(&w->scratch);
  arena_free(&w->memory);
  sqlite3_free(w);
}
