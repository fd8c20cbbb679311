/* Writes a span record as rows of spans, traces, sessions and projects. */
#include "import/job.h"

/* Memory stays bounded: what is known of traces is written and forgotten at this many spans. */
enum { SPANS_PER_BATCH = 1 << 17 };

typedef struct {
  int64_t id, project, session, start, end;
  bool is_changed;
} open_trace;

static int64_t find_project(importer *job) {
  text name = job->options.project.at ? job->options.project : buffer_view(&job->resource_project);
  if (!name.size) name = TEXT("default");
  int64_t *id = map_item(job, &job->projects, name, sizeof *id);
  if (!id) return 0;
  if (!*id)
    *id = store_id(job, FIND_PROJECT, "SELECT id FROM main.projects WHERE name = ?",
                   VALUES(text_value(name)));
  if (!*id)
    *id = store_id(job, ADD_PROJECT, "INSERT INTO main.projects (name) VALUES (?)",
                   VALUES(text_value(name)));
  return *id;
}

/* The session that this span names, or 0. */
static int64_t find_session(importer *job, int64_t project, value start, value end) {
  text name = values_plain(&job->work, attributes_nested(&job->attributes, "session.id"));
  if (!job->layout.has_sessions || !name.size || !(name = text_trim(name)).size) return 0;
  int64_t id =
      store_id(job, FIND_SESSION, "SELECT id FROM main.project_sessions WHERE session_id = ?",
               VALUES(text_value(name)));
  if (id) return id;
  job->summary->sessions++;
  return store_id(job, ADD_SESSION,
                  "INSERT INTO main.project_sessions (session_id, project_id, start_time, end_time)"
                  " VALUES (?, ?, ?, ?)",
                  VALUES(text_value(name), integer_value(project), start, end));
}

static value id_or_null(int64_t id) {
  return id ? integer_value(id) : NULL_VALUE;
}

static bool load_trace(importer *job, open_trace *trace) {
  sqlite3_stmt *row = store_run(
      job, FIND_TRACE,
      job->layout.has_sessions
          ? "SELECT id, project_rowid, project_session_rowid, start_time, end_time "
            "FROM main.traces WHERE trace_id = ?"
          : "SELECT id, project_rowid, 0, start_time, end_time FROM main.traces WHERE trace_id = ?",
      VALUES(text_value(job->span.trace_id)));
  if (!row) return false;
  trace->id = sqlite3_column_int64(row, 0);
  trace->project = sqlite3_column_int64(row, 1);
  trace->session = sqlite3_column_int64(row, 2);
  if (!timestamp_parse(text_of_column(row, 3), &trace->start, nullptr) ||
      !timestamp_parse(text_of_column(row, 4), &trace->end, nullptr)) {
    if (sqlite3_errcode(job->connection->db) == SQLITE_NOMEM) error_no_memory(job->error);
    REFUSE(job, "the stored trace %.*s has times that cannot be read", EXCERPT(job->span.trace_id));
  }
  sqlite3_reset(row);
  totals_unsettle(job, trace->id);
  return true;
}

static void add_trace(importer *job, open_trace *trace, value start, value end) {
  *trace =
      (open_trace){.project = find_project(job), .start = job->span.start, .end = job->span.end};
  trace->session = find_session(job, trace->project, start, end);
  trace->id =
      store_id(job, ADD_TRACE,
               job->layout.has_sessions
                   ? "INSERT INTO main.traces (project_rowid, trace_id, start_time, end_time, "
                     "project_session_rowid) VALUES (?, ?, ?, ?, ?)"
                   : "INSERT INTO main.traces (project_rowid, trace_id, start_time, end_time) "
                     "VALUES (?, ?, ?, ?)",
               VALUES(integer_value(trace->project), text_value(job->span.trace_id), start, end,
                      id_or_null(trace->session)));
  job->summary->traces++;
}

/* Gives the row id of the span's trace, which is made or widened to hold it. */
static int64_t join_trace(importer *job, value start, value end) {
  const span_record *span = &job->span;
  open_trace *trace = map_item(job, &job->traces, span->trace_id, sizeof *trace);
  if (!trace) return 0;
  if (!trace->id && !load_trace(job, trace)) {
    add_trace(job, trace, start, end);
  } else if (!trace->session) {
    trace->session = find_session(job, trace->project, start, end);
    trace->is_changed |= trace->session != 0;
  }
  trace->is_changed |= span->start < trace->start || span->end > trace->end;
  if (span->start < trace->start) trace->start = span->start;
  if (span->end > trace->end) trace->end = span->end;
  return trace->id;
}

void writer_flush(importer *job) {
  const open_trace *traces = (const open_trace *)job->traces.items.at;
  for (uint32_t i = 0; i < job->traces.keys.count && import_continues(job); i++) {
    time_room rooms[2];
    value start = time_to_value(&rooms[0], traces[i].start),
          end = time_to_value(&rooms[1], traces[i].end);
    value session = id_or_null(traces[i].session);
    if (traces[i].is_changed)
      store_run(job, UPDATE_TRACE,
                job->layout.has_sessions
                    ? "UPDATE main.traces SET start_time = ?2, end_time = ?3, "
                      "project_session_rowid = ?4 WHERE id = ?1"
                    : "UPDATE main.traces SET start_time = ?2, end_time = ?3 WHERE id = ?1",
                VALUES(integer_value(traces[i].id), start, end, session));
    if (traces[i].session)
      store_run(job, WIDEN_SESSION,
                "UPDATE main.project_sessions SET start_time = min(start_time, ?2), "
                "end_time = max(end_time, ?3) WHERE id = ?1 AND (start_time > ?2 OR end_time < ?3)",
                VALUES(session, start, end));
  }
  map_clear(&job->traces);
  map_clear(&job->totals);
}

/* The first span with an id stays as it is. */
static bool is_stored(importer *job) {
  const span_record *span = &job->span;
  sqlite3_stmt *row = store_run(job, FIND_SPAN,
                                "SELECT (SELECT trace_id FROM main.traces WHERE id = trace_rowid) "
                                "FROM main.spans WHERE span_id = ?",
                                VALUES(text_value(span->span_id)));
  if (!row) return false;
  text holder = text_of_column(row, 0);
  if (text_equal(holder, span->trace_id)) {
    job->summary->repeated_spans++;
  } else {
    job->summary->conflicting_spans++;
    import_warn(job, "span %.*s of trace %.*s was left out: its id belongs to a span of trace %.*s",
                EXCERPT(span->span_id), EXCERPT(span->trace_id), EXCERPT(holder));
  }
  sqlite3_reset(row);
  return true;
}

static int64_t token_count(importer *job, const char *path) {
  int64_t count;
  return values_to_integer(attributes_nested(&job->attributes, path), &count) ? count : 0;
}

static value text_or_empty(text t) {
  return text_value(t.at ? t : TEXT(""));
}

#define SPAN_COLUMNS                                                                               \
  "trace_rowid, span_id, parent_id, name, span_kind, start_time, end_time, attributes, events, "   \
  "status_code, status_message, cumulative_error_count, cumulative_llm_token_count_prompt, "       \
  "cumulative_llm_token_count_completion"
#define SPAN_PARAMETERS "?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?"

void writer_add_span(importer *job) {
  if (is_stored(job)) return;
  const span_record *span = &job->span;
  const char *kind =
      record_kind(unquoted(attributes_nested(&job->attributes, "openinference.span.kind")));
  if (!kind) kind = "UNKNOWN";
  bool is_llm = strcmp(kind, "LLM") == 0;
  span_totals own = {.errors = span->status == STATUS_ERROR,
                     .prompt = is_llm ? token_count(job, "llm.token_count.prompt") : 0,
                     .completion = is_llm ? token_count(job, "llm.token_count.completion") : 0};
  time_room rooms[2];
  value start = time_to_value(&rooms[0], span->start), end = time_to_value(&rooms[1], span->end);
  int64_t trace = join_trace(job, start, end);
  span_totals totals = totals_arrive(job, trace, own);
  job->stored_attributes.size = 0;
  attributes_write(&job->attributes, &job->attributes.root, &job->stored_attributes);
  if (job->stored_attributes.failed) error_no_memory(job->error);
  int64_t id = store_id(
      job, ADD_SPAN,
      job->layout.has_token_columns
          ? "INSERT INTO main.spans (" SPAN_COLUMNS ", llm_token_count_prompt, "
            "llm_token_count_completion) VALUES (" SPAN_PARAMETERS ", ?, ?)"
          : "INSERT INTO main.spans (" SPAN_COLUMNS ") VALUES (" SPAN_PARAMETERS ")",
      VALUES(integer_value(trace), text_value(span->span_id), text_value(span->parent_id),
             text_or_empty(span->name), text_value(text_of(kind)), start, end,
             text_value(buffer_view(&job->stored_attributes)),
             text_value(buffer_view(&job->events)), text_value(text_of(STATUS_NAMES[span->status])),
             text_or_empty(span->status_message), integer_value(totals.errors),
             integer_value(totals.prompt), integer_value(totals.completion),
             is_llm ? integer_value(own.prompt) : NULL_VALUE,
             is_llm ? integer_value(own.completion) : NULL_VALUE));
  if (job->layout.has_costs) costs_add(job, kind, id, trace, start);
  if (++job->summary->spans % SPANS_PER_BATCH == 0) writer_flush(job);
}
