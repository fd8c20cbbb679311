/* The cumulative_* columns, in linear time for any order of arrival. Children mostly come first,
 * and then a row is right when it is inserted. Any other trace is summed once more at the end. */
#include "import/job.h"

typedef struct {
  span_totals below;
  bool has_arrived;
} awaited_span;

static int64_t add_saturating(int64_t a, int64_t b) {
  int64_t sum;
  return !__builtin_add_overflow(a, b, &sum) ? sum : a < 0 ? INT64_MIN : INT64_MAX;
}

static void add(span_totals *sum, span_totals more) {
  sum->errors += more.errors;
  sum->prompt = add_saturating(sum->prompt, more.prompt);
  sum->completion = add_saturating(sum->completion, more.completion);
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

/* A stored span, or a parent that one names; the latter has no row id. */
typedef struct {
  int64_t id;
  span_totals sum, stored;
  uint32_t parent, waiting_children;
  bool is_summed;
} summed_span;

static span_totals totals_at(sqlite3_stmt *row, int column) {
  return (span_totals){sqlite3_column_int64(row, column), sqlite3_column_int64(row, column + 1),
                       sqlite3_column_int64(row, column + 2)};
}

#define READ_SQL(own_tokens)                                                                       \
  "SELECT id, span_id, parent_id, status_code = 'ERROR', " own_tokens ", cumulative_error_count, " \
  "cumulative_llm_token_count_prompt, cumulative_llm_token_count_completion "                      \
  "FROM main.spans WHERE trace_rowid = ?"
#define FROM_ATTRIBUTES(side)                                                                      \
  "iif(span_kind = 'LLM', json_extract(attributes, '$.llm.token_count." side "'), 0)"

static void load(importer *job, int64_t trace, item_map *spans) {
  const char *sql = job->layout.has_token_columns
                        ? READ_SQL("llm_token_count_prompt, llm_token_count_completion")
                        : READ_SQL(FROM_ATTRIBUTES("prompt") ", " FROM_ATTRIBUTES("completion"));
  sqlite3_stmt *row = store_run(job, READ_TOTALS, sql, VALUES(integer_value(trace)));
  for (bool more = row; more && import_continues(job);
       more = connection_step(job->connection, row, job->error)) {
    text parent_id = text_of_column(row, 2), span_id = text_of_column(row, 1);
    if (sqlite3_errcode(job->connection->db) == SQLITE_NOMEM) error_no_memory(job->error);
    summed_span *parent = parent_id.at ? map_item(job, spans, parent_id, sizeof *parent) : NULL;
    uint32_t parent_number = INTERN_NONE;
    if (parent) {
      parent->waiting_children++;
      parent_number = (uint32_t)(parent - (summed_span *)(void *)spans->items.at);
    }
    summed_span *self = map_item(job, spans, span_id, sizeof *self);
    if (!self) break;
    *self = (summed_span){sqlite3_column_int64(row, 0),
                          totals_at(row, 3),
                          totals_at(row, 6),
                          parent_number,
                          self->waiting_children,
                          false};
  }
  sqlite3_reset(row);
}

static void sum_upwards(summed_span *spans, uint32_t count) {
  for (uint32_t i = 0; i < count; i++)
    for (summed_span *span = &spans[i]; !span->is_summed && !span->waiting_children;) {
      span->is_summed = true;
      if (!span->id || span->parent == INTERN_NONE) break;
      add(&spans[span->parent].sum, span->sum);
      span = &spans[span->parent];
      span->waiting_children--;
    }
  /* What is left are cycles. Each span of one is above all the others. */
  for (uint32_t i = 0; i < count; i++) {
    span_totals whole = {0};
    if (spans[i].is_summed) continue;
    for (summed_span *span = &spans[i]; !span->is_summed; span = &spans[span->parent]) {
      span->is_summed = true;
      add(&whole, span->sum);
    }
    for (summed_span *span = &spans[i]; span->waiting_children; span = &spans[span->parent]) {
      span->waiting_children = 0;
      span->sum = whole;
    }
  }
}

void totals_settle(importer *job) {
  item_map *map = &job->totals;
  for (uint32_t t = 0; t < job->unsettled_traces.count && !failed(job->error); t++) {
    int64_t trace;
    memcpy(&trace, intern_key(&job->unsettled_traces, t).at, sizeof trace);
    map_clear(map);
    load(job, trace, map);
    if (failed(job->error)) return;
    summed_span *spans = (summed_span *)(void *)map->items.at;
    sum_upwards(spans, map->keys.count);
    for (uint32_t i = 0; i < map->keys.count && import_continues(job); i++) {
      span_totals sum = spans[i].sum;
      if (!spans[i].id || memcmp(&sum, &spans[i].stored, sizeof sum) == 0) continue;
      store_run(job, UPDATE_TOTALS,
                "UPDATE main.spans SET cumulative_error_count = ?, "
                "cumulative_llm_token_count_prompt = ?, cumulative_llm_token_count_completion = ? "
                "WHERE id = ?",
                VALUES(integer_value(sum.errors), integer_value(sum.prompt),
                       integer_value(sum.completion), integer_value(spans[i].id)));
    }
  }
}
