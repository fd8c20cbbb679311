#include "index/trace_runs.h"

#include <math.h>

enum { MOST_SPANS = 1 << 28, MOST_TRACES_PER_SPAN = 8 };

typedef struct {
  index_store *store;
  const table_index *spans;
  trace_runs *result;
  int64_t highest_trace;
  sqlite3_stmt *traces_of_changed; /* a row for each changed id, in order */
  int changed_passed;
} run_finder;

/* Until the runs are linked, `next` holds the low bits of the trace. */
static void add_run(run_finder *f, int64_t trace, uint32_t place, int count) {
  if (trace < f->result->lowest_trace) f->result->lowest_trace = trace;
  if (trace > f->highest_trace) f->highest_trace = trace;
  buffer_add(&f->result->runs, &(span_run){place, (uint32_t)count, (uint32_t)trace},
             sizeof(span_run));
}

static void add_stored_rows(run_finder *f, int chunk_number, const double *traces, int row,
                            int end) {
  for (int first = row; row < end; first = row) {
    while (++row < end && traces[row] == traces[first]) continue;
    add_run(f, (int64_t)traces[first], (uint32_t)(chunk_number * CHUNK_ROWS + first), row - first);
  }
}

static bool add_changed_row(run_finder *f) {
  sqlite3_stmt *row = f->traces_of_changed;
  uint32_t place = CHANGED_PLACE | (uint32_t)f->changed_passed++;
  if (!connection_step_trusted(f->store->connection, row, f->store->arena->error)) return false;
  if (!sqlite3_column_int(row, 0)) return true;
  if (sqlite3_column_type(row, 1) != SQLITE_INTEGER ||
      fabs(sqlite3_column_double(row, 1)) >= EXACT_LIMIT)
    return false;
  add_run(f, sqlite3_column_int64(row, 1), place, 1);
  return true;
}

static bool has_change_up_to(const run_finder *f, double id) {
  return f->changed_passed < f->spans->changed_count &&
         (double)f->spans->changed[f->changed_passed] <= id;
}

/* Meets the chunk's spans in row id order, with the changed ones merged in. */
static bool add_chunk(run_finder *f, int number, arena *scratch) {
  const chunk *c = &f->spans->chunks[number];
  const vector *traces =
      vector_narrow(scratch, store_column(f->store, c, TEXT("trace_rowid"), scratch), c->rows);
  if (!traces || traces->form != FORM_INTEGERS || traces->has_null || traces->unstored)
    return false;
  const vector *ids = f->spans->changed_count ? store_ids(f->store, c, false, scratch) : nullptr;
  int row = 0;
  while (ids && has_change_up_to(f, ids->highest)) {
    double changed = (double)f->spans->changed[f->changed_passed];
    int end = row;
    while (end < c->rows && ids->numbers[end] < changed) end++;
    add_stored_rows(f, number, traces->numbers, row, end);
    row = end + (end < c->rows && ids->numbers[end] == changed);
    if (!add_changed_row(f)) return false;
  }
  add_stored_rows(f, number, traces->numbers, row, c->rows);
  return !failed(scratch->error);
}

static bool add_runs(run_finder *f) {
  connection *c = f->store->connection;
  error *e = f->store->arena->error;
  arena scratch = {.error = e};
  bool ok =
      connection_prepare_trusted(c,
                                 "SELECT s.id IS NOT NULL, s.trace_rowid FROM main." LOG_PREFIX
                                 "spans l LEFT JOIN main.spans s ON s.id = l.id ORDER BY l.id",
                                 &f->traces_of_changed, e);
  for (int i = 0; ok && i < f->spans->chunk_count; i++, arena_reset(&scratch))
    ok = connection_tick(c, e) && (!f->spans->chunks[i].rows || add_chunk(f, i, &scratch));
  while (ok && has_change_up_to(f, INFINITY)) ok = add_changed_row(f);
  sqlite3_finalize(f->traces_of_changed);
  arena_free(&scratch);
  return ok && (!f->result->runs.failed || error_no_memory(e));
}

bool trace_runs_find(index_store *s, const table_index *spans, trace_runs *result) {
  *result = (trace_runs){.lowest_trace = INT64_MAX};
  run_finder f = {s, spans, result, .highest_trace = INT64_MIN};
  if (spans->chunk_count > MOST_SPANS / CHUNK_ROWS || !add_runs(&f) || !result->runs.size)
    return false;
  result->trace_count = f.highest_trace - result->lowest_trace + 1;
  if (result->trace_count >
      (spans->row_count + spans->changed_count + CHUNK_ROWS) * MOST_TRACES_PER_SPAN)
    return false;
  size_t bytes = (size_t)result->trace_count * sizeof *result->first_runs;
  if (!(result->first_runs = arena_take(s->arena, bytes))) return false;
  memset(result->first_runs, 0xFF, bytes);
  span_run *runs = (span_run *)result->runs.at;
  for (uint32_t i = (uint32_t)(result->runs.size / sizeof *runs); i--;) {
    uint32_t *first = &result->first_runs[runs[i].next - (uint32_t)result->lowest_trace];
    runs[i].next = *first;
    *first = i;
  }
  return true;
}
