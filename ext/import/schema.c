/* The tables of a new database: those in which Phoenix keeps telemetry, column for column. The
 * keys into its users and retention policies are plain integers, since those tables are absent. */
#include "catalog/attributes.h"
#include "import/job.h"

#define KEY "id INTEGER NOT NULL PRIMARY KEY"
#define OWNER(column, table) column " INTEGER NOT NULL REFERENCES " table " (id) ON DELETE CASCADE"
#define PERIOD "start_time TIMESTAMP NOT NULL, end_time TIMESTAMP NOT NULL"
#define STAMPS                                                                                     \
  "created_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,\n"                                     \
  "  updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP"
#define VERDICT                                                                                    \
  "name VARCHAR NOT NULL, label VARCHAR, score FLOAT, explanation VARCHAR,\n"                      \
  "  metadata JSONB NOT NULL,\n"                                                                   \
  "  annotator_kind VARCHAR NOT NULL CHECK (annotator_kind IN ('LLM', 'CODE', 'HUMAN'))"
#define AUTHOR                                                                                     \
  "user_id INTEGER, identifier VARCHAR NOT NULL DEFAULT '',\n"                                     \
  "  source VARCHAR NOT NULL CHECK (source IN ('API', 'APP'))"
#define ATTRIBUTE(path) "JSON_EXTRACT(attributes, '" path "')"

enum { MOST_LINES = 12 };

/* A name, then the lines of its definition. */
// NOLINTBEGIN(bugprone-suspicious-missing-comma): the macros join literals
static const char *const TABLES[][MOST_LINES] = {
    {"projects", "name VARCHAR NOT NULL UNIQUE, description VARCHAR",
     "gradient_start_color VARCHAR NOT NULL DEFAULT '#5bdbff'",
     "gradient_end_color VARCHAR NOT NULL DEFAULT '#1c76fc'", STAMPS,
     "trace_retention_policy_id INTEGER"},
    {"project_sessions", "session_id VARCHAR NOT NULL UNIQUE", OWNER("project_id", "projects"),
     PERIOD},
    {"traces", OWNER("project_rowid", "projects"), "trace_id VARCHAR NOT NULL UNIQUE", PERIOD,
     "project_session_rowid INTEGER REFERENCES project_sessions (id) ON DELETE CASCADE"},
    {"spans", OWNER("trace_rowid", "traces"), "span_id VARCHAR NOT NULL UNIQUE, parent_id VARCHAR",
     "name VARCHAR NOT NULL, span_kind VARCHAR NOT NULL", PERIOD,
     "attributes JSONB NOT NULL, events JSONB NOT NULL",
     "status_code VARCHAR NOT NULL DEFAULT 'UNSET' CHECK (status_code IN ('OK', 'ERROR', 'UNSET'))",
     "status_message VARCHAR NOT NULL, cumulative_error_count INTEGER NOT NULL",
     "cumulative_llm_token_count_prompt INTEGER NOT NULL",
     "cumulative_llm_token_count_completion INTEGER NOT NULL",
     "llm_token_count_prompt INTEGER, llm_token_count_completion INTEGER"},
    {"span_annotations", OWNER("span_rowid", "spans"), VERDICT, STAMPS, AUTHOR,
     "UNIQUE (name, span_rowid, identifier)"},
    {"trace_annotations", OWNER("trace_rowid", "traces"), VERDICT, STAMPS, AUTHOR,
     "UNIQUE (name, trace_rowid, identifier)"},
    {"document_annotations", OWNER("span_rowid", "spans"), "document_position INTEGER NOT NULL",
     VERDICT, STAMPS, AUTHOR, "UNIQUE (name, span_rowid, document_position, identifier)"},
    {"project_session_annotations", OWNER("project_session_id", "project_sessions"), VERDICT,
     AUTHOR, STAMPS, "UNIQUE (name, project_session_id, identifier)"},
    {"generative_models", "name VARCHAR NOT NULL, provider VARCHAR NOT NULL",
     "name_pattern VARCHAR NOT NULL, is_built_in BOOLEAN NOT NULL, start_time TIMESTAMP", STAMPS,
     "deleted_at TIMESTAMP"},
    {"span_costs", OWNER("span_rowid", "spans"), OWNER("trace_rowid", "traces"),
     "model_id INTEGER REFERENCES generative_models (id) ON DELETE RESTRICT",
     "span_start_time TIMESTAMP NOT NULL, total_cost FLOAT, total_tokens FLOAT",
     "prompt_cost FLOAT, prompt_tokens FLOAT, completion_cost FLOAT, completion_tokens FLOAT"},
    {"span_cost_details", OWNER("span_cost_id", "span_costs"),
     "token_type VARCHAR NOT NULL, is_prompt BOOLEAN NOT NULL",
     "cost FLOAT, tokens FLOAT, cost_per_token FLOAT",
     "UNIQUE (span_cost_id, token_type, is_prompt)"},
};
// NOLINTEND(bugprone-suspicious-missing-comma)

/* With no `columns`, the name is the one column's. */
static const struct {
  const char *table, *name, *columns, *where;
  bool is_unique;
} INDEXES[] = {
    {"projects", .name = "trace_retention_policy_id"},
    {"project_sessions", "project_id_start_time", .columns = "project_id, start_time DESC"},
    {"project_sessions", "project_id_end_time", .columns = "project_id, end_time DESC"},
    {"traces", "project_rowid_start_time", .columns = "project_rowid, start_time DESC"},
    {"traces", .name = "project_session_rowid"},
    {"spans", .name = "trace_rowid"},
    {"spans", .name = "start_time"},
    {"spans", .name = "parent_id"},
    {"spans", "cumulative_llm_token_count_total",
     .columns = "(cumulative_llm_token_count_prompt + cumulative_llm_token_count_completion)"},
    {"spans", "session_id", ATTRIBUTE(SESSION_ID_PATH),
     .where = ATTRIBUTE(SESSION_ID_PATH) " IS NOT NULL"},
    {"spans", "user_id", ATTRIBUTE(USER_ID_PATH), .where = ATTRIBUTE(USER_ID_PATH) " IS NOT NULL"},
    {"span_annotations", .name = "span_rowid"},
    {"span_annotations", .name = "user_id"},
    {"trace_annotations", .name = "trace_rowid"},
    {"trace_annotations", .name = "user_id"},
    {"document_annotations", .name = "span_rowid"},
    {"document_annotations", .name = "user_id"},
    {"project_session_annotations", .name = "project_session_id"},
    {"project_session_annotations", .name = "user_id"},
    {"generative_models", .name = "updated_at"},
    {"generative_models", "name_is_built_in", "name, is_built_in", "deleted_at IS NULL", true},
    {"generative_models", "match_criteria", "name_pattern, provider, is_built_in",
     "deleted_at IS NULL", true},
    {"span_costs", .name = "span_rowid"},
    {"span_costs", .name = "trace_rowid"},
    {"span_costs", .name = "span_start_time"},
    {"span_costs", "model_id_span_start_time", .columns = "model_id, span_start_time"},
    {"span_cost_details", .name = "token_type"},
};

bool schema_create(importer *job) {
  buffer sql = {};
  for (size_t i = 0; i < COUNT_OF(TABLES); i++) {
    buffer_format(&sql, "CREATE TABLE main.%s (\n  " KEY, TABLES[i][0]);
    for (int line = 1; line < MOST_LINES && TABLES[i][line]; line++)
      buffer_format(&sql, ",\n  %s", TABLES[i][line]);
    buffer_string(&sql, "\n);");
  }
  for (size_t i = 0; i < COUNT_OF(INDEXES); i++) {
    const char *columns = INDEXES[i].columns, *where = INDEXES[i].where;
    buffer_format(&sql, "CREATE %sINDEX main.ix_%s_%s ON %s (%s)%s%s;",
                  INDEXES[i].is_unique ? "UNIQUE " : "", INDEXES[i].table, INDEXES[i].name,
                  INDEXES[i].table, columns ? columns : INDEXES[i].name, where ? " WHERE " : "",
                  where ? where : "");
  }
  sqlite3 *db = job->connection->db;
  if (!buffer_terminate(&sql))
    error_no_memory(job->error);
  else if (!error_check(job->error, db, sqlite3_exec(db, sql.at, nullptr, nullptr, nullptr)) &&
           job->error->rc == SQLITE_ERROR)
    error_hint(job->error, "The import needs that name for itself. Import into a new database.");
  buffer_free(&sql);
  return !failed(job->error);
}
