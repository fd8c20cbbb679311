/* Where the spans of each trace lie in the index, as runs of neighbouring rows. */
#ifndef INDEX_TRACE_RUNS_H
#define INDEX_TRACE_RUNS_H

#include "index/store.h"

#define NO_RUN UINT32_MAX
constexpr uint32_t CHANGED_PLACE = UINT32_C(1) << 31;

typedef struct {
  /* A chunk's number times CHUNK_ROWS, plus a row; or CHANGED_PLACE, plus a place in `changed`. */
  uint32_t place;
  uint32_t count;
  uint32_t next; /* the trace's next run, by row id */
} span_run;

typedef struct {
  buffer runs;
  int64_t lowest_trace, trace_count;
  uint32_t *first_runs; /* of each trace from the lowest; in the store's arena */
} trace_runs;

/* False on an error, and for keys that are not integers or are too sparse. Free `runs` anyway. */
bool trace_runs_find(index_store *s, const table_index *spans, trace_runs *result);

static inline const span_run *trace_run(const trace_runs *all, uint32_t number) {
  return number == NO_RUN ? nullptr : (const span_run *)all->runs.at + number;
}

#endif
