#include "catalog/tables.h"

#define ANNOTATION_NOTES                                                                           \
  "An owner can have several annotations, even of one name, so a join repeats the owner's row: "   \
  "use count(DISTINCT ...) or IN (SELECT ...).\n"                                                  \
  "label and score may each be NULL. metadata is JSON text."

const known_table KNOWN_TABLES[] = {
    {"projects", "telemetry", "Project", "an application that sends traces", "id, name", nullptr},
    {"traces", "telemetry", "Trace", "one request, a tree of spans",
     "id, trace_id, project_rowid->projects, project_session_rowid->project_sessions, start_time, "
     "end_time, latency_ms",
     "Other tables point to id; trace_id is the hexadecimal id that people see."},
    {"spans", "telemetry", "Span", "one step of a trace",
     "id, trace_rowid->traces, span_id, parent_id (a span_id), name, span_kind (LLM TOOL CHAIN "
     "AGENT RETRIEVER...), status_code (OK ERROR UNSET), status_message, start_time, end_time, "
     "latency_ms, attributes (JSON), events (JSON), llm_token_count_prompt, "
     "llm_token_count_completion",
     "A span's project is its trace's: join traces on traces.id = spans.trace_rowid.\n"
     "parent_id holds a span_id, not an id. It is NULL for a root, and may name a span that never "
     "arrived.\n"
     "cumulative_* columns already include every descendant: read them on root spans, and never "
     "sum them over a tree. Sum llm_token_count_* instead.\n"
     "attributes is nested JSON text: attributes ->> '$.llm.model_name', '$.input.value', "
     "'$.output.value', '$.tool.name', '$.metadata.KEY'. '$.session.id' and '$.user.id' are "
     "indexed. SELECT * FROM span_fields lists the paths in use.\n"
     "attributes can be megabytes: select paths or substr(), not the whole column.\n"
     "events is a JSON array of {name, timestamp, attributes}; read it with json_each(events)."},
    {"span_annotations", "telemetry", "SpanAnnotation", "an evaluation of a span",
     "span_rowid->spans, name, label, score, explanation, metadata (JSON)", ANNOTATION_NOTES},
    {"trace_annotations", "telemetry", nullptr, "an evaluation of a trace",
     "trace_rowid->traces, name, label, score, explanation, metadata (JSON)", ANNOTATION_NOTES},
    {"document_annotations", "telemetry", nullptr, "an evaluation of a retrieved document", nullptr,
     "document_position counts from 0 in the span's '$.retrieval.documents'."},
    {"project_sessions", "telemetry", "ProjectSession", "a conversation of traces", nullptr,
     "project_id is the project of its first trace; later traces may belong to others."},
    {"project_session_annotations", "telemetry", nullptr, "an evaluation of a session", nullptr,
     ANNOTATION_NOTES},
    {"span_costs", "telemetry", nullptr, "an LLM span's cost",
     "span_rowid, trace_rowid, total_cost",
     "A cost is NULL when the model has no price. Costs are in US dollars."},
    {"span_cost_details", "telemetry", nullptr, "a cost by token type", nullptr,
     "These rows break span_costs down: never add the two tables together."},
    {"generative_models", "telemetry", "GenerativeModel", "a priced model", nullptr,
     "A row with deleted_at is retired."},
    {"datasets", "datasets", "Dataset", nullptr, nullptr, nullptr},
    {"dataset_versions", "datasets", "DatasetVersion", nullptr, nullptr, nullptr},
    {"dataset_examples", "datasets", "DatasetExample", nullptr, nullptr,
     "An example's content is in dataset_example_revisions."},
    {"dataset_example_revisions", "datasets", nullptr, "an example's content", nullptr,
     "The current content is the example's revision with the highest id, unless its revision_kind "
     "is 'DELETE'."},
    {"experiments", "experiments", "Experiment", nullptr, nullptr, nullptr},
    {"experiments_dataset_examples", "experiments", nullptr, nullptr, nullptr,
     "The examples that an experiment was meant to run, whether or not it did."},
    {"experiment_runs", "experiments", "ExperimentRun", "one try of one example", nullptr,
     "trace_id matches traces.trace_id. A failed run has an error."},
    {"experiment_run_annotations", "experiments", "ExperimentRunAnnotation", nullptr, nullptr,
     nullptr},
    {}};

const known_table *known_table_named(const char *name) {
  for (const known_table *table = KNOWN_TABLES; table->name; table++)
    if (same_name(table->name, name)) return table;
  return nullptr;
}

bool has_column(sqlite3 *db, const char *table, const char *column) {
  return sqlite3_table_column_metadata(db, "main", table, column, nullptr, nullptr, nullptr,
                                       nullptr, nullptr) == SQLITE_OK;
}

bool may_have_column(sqlite3 *db, const char *table, const char *column) {
  return has_column(db, table, column) || sqlite3_errcode(db) != SQLITE_ERROR;
}

bool has_trace_layout(sqlite3 *db) {
  return has_column(db, "spans", "trace_rowid") && has_column(db, "traces", "project_rowid");
}

time_class known_column_time(const char *column) {
  if (word_in(column, "start_time end_time span_start_time")) return TIME_EXACT;
  return word_in(column, "created_at updated_at deleted_at") ? TIME_LOOSE : TIME_NONE;
}

bool known_column_is_short(const char *column) {
  return word_in(column,
                 "span_id parent_id trace_id span_kind status_code annotator_kind source") ||
         known_column_time(column);
}

static const table_function TABLE_FUNCTIONS[] = {
    {"json_each", nullptr, false},
    {"json_tree", nullptr, false},
    {"jsonb_each", nullptr, false},
    {"jsonb_tree", nullptr, false},
    {"span_filter", "spans", true},
    {"trace_filter", "traces", true},
    {"session_filter", "project_sessions", true},
    {"spans_tree", "spans", true},
    {"span_fields", nullptr, true},
    {"span_documents", nullptr, true},
    {"annotation_summary", nullptr, true},
};

const table_function *table_function_named(const char *name) {
  for (size_t i = 0; i < COUNT_OF(TABLE_FUNCTIONS); i++)
    if (same_name(TABLE_FUNCTIONS[i].name, name)) return &TABLE_FUNCTIONS[i];
  return nullptr;
}
