/* The cumulative_* columns, in linear time for any order of arrival. Children mostly come first,
 * and then a row is right when it is inserted. Any other trace is summed once more at the end. */
#include "tree/totals.h"
#include "import/job.h"
#include "tree/source.h"

typedef struct {
  span_totals below;
  bool has_arrived;
} awaited_span;

static void add(span_totals *sum, span_totals more) {
  sum->errors += more.errors, sum->prompt += more.prompt, sum->completion += more.completion;
}

/* A forest adds in floating point, so sums of larger counts depend on its order. */
static bool adds_exactly(int64_t count) {
  return count >= INT32_MIN && count <= INT32_MAX;
}

static awaited_span *awaited(importer *job, int64_t trace, text span_id) {
  buffer_add(&job->work.scratch, &trace, sizeof trace);
  buffer_text(&job->work.scratch, span_id);
  return map_item(job, &job->totals, values_keep(&job->work), sizeof(awaited_span));
}

void totals_unsettle(importer *job, int64_t trace) {
  if (intern(&job->unsettled_traces, (text){(const char *)&trace, sizeof trace}) == INTERN_NONE)
    error_no_memory(job->error);
}

span_totals totals_arrive(importer *job, int64_t trace, span_totals own) {
  if (!adds_exactly(own.prompt) || !adds_exactly(own.completion))
    return totals_unsettle(job, trace), own;
  awaited_span *self = awaited(job, trace, job->span.span_id);
  if (!self) return own;
  self->has_arrived = true;
  add(&own, self->below);
  if (!job->span.parent_id.at || !(own.errors || own.prompt || own.completion)) return own;
  awaited_span *parent = awaited(job, trace, job->span.parent_id);
  if (parent) add(&parent->below, own);
  if (parent && parent->has_arrived) totals_unsettle(job, trace);
  return own;
}

static void store_totals(importer *job, const forest *f) {
  for (uint32_t i = 0; i < f->count && import_continues(job); i++) {
    const double *sums = f->nodes[i].amounts;
    store_run(job, UPDATE_TOTALS,
              "UPDATE main.spans SET " TOTAL_COLUMNS("") " = (?2, ?3, ?4) "
                                                         "WHERE id = ?1 AND " TOTAL_COLUMNS(
                                                             "") " IS NOT (?2, ?3, ?4)",
              VALUES(integer_value(f->nodes[i].id), total_value(sums[AMOUNT_ERRORS]),
                     total_value(sums[AMOUNT_PROMPT]), total_value(sums[AMOUNT_COMPLETION])));
  }
}

void totals_settle(importer *job) {
  /* Siblings are added in the order of their starts, as spans_tree adds them. */
  trace_source spans = {.connection = job->connection,
                        .needs = NEED_START | NEED_STATUS | NEED_PROMPT | NEED_COMPLETION};
  for (uint32_t i = 0; i < job->unsettled_traces.count && !failed(job->error); i++) {
    int64_t trace;
    memcpy(&trace, intern_key(&job->unsettled_traces, i).at, sizeof trace);
    forest f;
    if (source_read(&spans, trace, nullptr, &job->work.memory, &f)) store_totals(job, &f);
    arena_reset(&job->work.memory);
  }
  source_free(&spans);
}
