-- The tables of a Phoenix database that the tests read, and three that must stay hidden.
CREATE TABLE alembic_version (version_num TEXT NOT NULL PRIMARY KEY);
CREATE TABLE users (id INTEGER PRIMARY KEY, username TEXT NOT NULL, email TEXT);
CREATE TABLE api_keys (id INTEGER PRIMARY KEY, user_id INTEGER, name TEXT NOT NULL);
CREATE TABLE secrets (key TEXT PRIMARY KEY, value BLOB, user_id INTEGER, updated_at TIMESTAMP);

CREATE TABLE projects (
  id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, description TEXT,
  gradient_start_color TEXT NOT NULL DEFAULT '#5bdbff', gradient_end_color TEXT NOT NULL DEFAULT '#1c76fc',
  created_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP, updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
  trace_retention_policy_id INTEGER);

CREATE TABLE project_sessions (
  id INTEGER PRIMARY KEY, session_id TEXT NOT NULL UNIQUE,
  project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
  start_time TIMESTAMP NOT NULL, end_time TIMESTAMP NOT NULL);
CREATE INDEX sessions_by_project ON project_sessions (project_id, start_time DESC);

CREATE TABLE traces (
  id INTEGER PRIMARY KEY, project_rowid INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
  trace_id TEXT NOT NULL UNIQUE, start_time TIMESTAMP NOT NULL, end_time TIMESTAMP NOT NULL,
  project_session_rowid INTEGER REFERENCES project_sessions ON DELETE CASCADE);
CREATE INDEX traces_by_project ON traces (project_rowid, start_time DESC);
CREATE INDEX traces_by_session ON traces (project_session_rowid);

CREATE TABLE spans (
  id INTEGER PRIMARY KEY, trace_rowid INTEGER NOT NULL REFERENCES traces ON DELETE CASCADE,
  span_id TEXT NOT NULL UNIQUE, parent_id TEXT, name TEXT NOT NULL, span_kind TEXT NOT NULL,
  start_time TIMESTAMP NOT NULL, end_time TIMESTAMP NOT NULL, attributes JSONB NOT NULL, events JSONB NOT NULL,
  status_code TEXT NOT NULL DEFAULT 'UNSET', status_message TEXT NOT NULL,
  cumulative_error_count INTEGER NOT NULL, cumulative_llm_token_count_prompt INTEGER NOT NULL,
  cumulative_llm_token_count_completion INTEGER NOT NULL,
  llm_token_count_prompt INTEGER, llm_token_count_completion INTEGER);
CREATE INDEX spans_by_trace ON spans (trace_rowid);
CREATE INDEX spans_by_start ON spans (start_time);
CREATE INDEX spans_by_parent ON spans (parent_id);
CREATE INDEX spans_by_session ON spans (json_extract(attributes, '$."session"."id"'))
  WHERE json_extract(attributes, '$."session"."id"') IS NOT NULL;
CREATE INDEX spans_by_user ON spans (json_extract(attributes, '$."user"."id"'))
  WHERE json_extract(attributes, '$."user"."id"') IS NOT NULL;

CREATE TABLE span_annotations (
  id INTEGER PRIMARY KEY, span_rowid INTEGER NOT NULL REFERENCES spans ON DELETE CASCADE,
  name TEXT NOT NULL, label TEXT, score REAL, explanation TEXT, metadata JSONB NOT NULL, annotator_kind TEXT NOT NULL,
  created_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP, updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
  user_id INTEGER, identifier TEXT NOT NULL DEFAULT '', source TEXT NOT NULL,
  UNIQUE (name, span_rowid, identifier));
CREATE INDEX span_annotations_by_owner ON span_annotations (span_rowid);

CREATE TABLE trace_annotations (
  id INTEGER PRIMARY KEY, trace_rowid INTEGER NOT NULL REFERENCES traces ON DELETE CASCADE,
  name TEXT NOT NULL, label TEXT, score REAL, explanation TEXT, metadata JSONB NOT NULL, annotator_kind TEXT NOT NULL,
  created_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP, updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
  user_id INTEGER, identifier TEXT NOT NULL DEFAULT '', source TEXT NOT NULL,
  UNIQUE (name, trace_rowid, identifier));
CREATE INDEX trace_annotations_by_owner ON trace_annotations (trace_rowid);

CREATE TABLE document_annotations (
  id INTEGER PRIMARY KEY, span_rowid INTEGER NOT NULL REFERENCES spans ON DELETE CASCADE,
  document_position INTEGER NOT NULL,
  name TEXT NOT NULL, label TEXT, score REAL, explanation TEXT, metadata JSONB NOT NULL, annotator_kind TEXT NOT NULL,
  created_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP, updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
  user_id INTEGER, identifier TEXT NOT NULL DEFAULT '', source TEXT NOT NULL,
  UNIQUE (name, span_rowid, document_position, identifier));
CREATE INDEX document_annotations_by_owner ON document_annotations (span_rowid);

CREATE TABLE project_session_annotations (
  id INTEGER PRIMARY KEY, project_session_id INTEGER NOT NULL REFERENCES project_sessions ON DELETE CASCADE,
  name TEXT NOT NULL, label TEXT, score REAL, explanation TEXT, metadata JSONB NOT NULL, annotator_kind TEXT NOT NULL,
  user_id INTEGER, identifier TEXT NOT NULL DEFAULT '', source TEXT NOT NULL,
  created_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP, updated_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
  UNIQUE (name, project_session_id, identifier));
CREATE INDEX project_session_annotations_by_owner ON project_session_annotations (project_session_id);

CREATE TABLE generative_models (
  id INTEGER PRIMARY KEY, name TEXT, provider TEXT, name_pattern TEXT, is_built_in BOOLEAN,
  start_time TIMESTAMP, created_at TIMESTAMP, updated_at TIMESTAMP, deleted_at TIMESTAMP);
CREATE TABLE span_costs (
  id INTEGER PRIMARY KEY, span_rowid INTEGER, trace_rowid INTEGER, model_id INTEGER,
  span_start_time TIMESTAMP, total_cost REAL, total_tokens REAL, prompt_cost REAL, prompt_tokens REAL,
  completion_cost REAL, completion_tokens REAL);
CREATE TABLE span_cost_details (
  id INTEGER PRIMARY KEY, span_cost_id INTEGER, token_type TEXT, is_prompt BOOLEAN, cost REAL, tokens REAL,
  cost_per_token REAL);
CREATE TABLE datasets (
  id INTEGER PRIMARY KEY, name TEXT, description TEXT, metadata JSONB, created_at TIMESTAMP,
  updated_at TIMESTAMP, user_id INTEGER);
CREATE TABLE dataset_versions (
  id INTEGER PRIMARY KEY, dataset_id INTEGER, description TEXT, metadata JSONB, created_at TIMESTAMP,
  user_id INTEGER);
CREATE TABLE dataset_examples (
  id INTEGER PRIMARY KEY, dataset_id INTEGER, span_rowid INTEGER, created_at TIMESTAMP, external_id TEXT);
CREATE TABLE dataset_example_revisions (
  id INTEGER PRIMARY KEY, dataset_example_id INTEGER, dataset_version_id INTEGER, input JSONB, output JSONB,
  metadata JSONB, revision_kind TEXT, created_at TIMESTAMP, content_hash BLOB);
CREATE TABLE experiments (
  id INTEGER PRIMARY KEY, dataset_id INTEGER, dataset_version_id INTEGER, name TEXT, description TEXT,
  repetitions INTEGER, metadata JSONB, project_name TEXT, created_at TIMESTAMP, updated_at TIMESTAMP,
  user_id INTEGER, is_ephemeral BOOLEAN);
CREATE TABLE experiments_dataset_examples (
  experiment_id INTEGER, dataset_example_id INTEGER, dataset_example_revision_id INTEGER);
CREATE TABLE experiment_runs (
  id INTEGER PRIMARY KEY, experiment_id INTEGER, dataset_example_id INTEGER, repetition_number INTEGER,
  trace_id TEXT, output JSONB, start_time TIMESTAMP, end_time TIMESTAMP, prompt_token_count INTEGER,
  completion_token_count INTEGER, error TEXT);
CREATE TABLE experiment_run_annotations (
  id INTEGER PRIMARY KEY, experiment_run_id INTEGER, name TEXT, annotator_kind TEXT, label TEXT, score REAL,
  explanation TEXT, trace_id TEXT, error TEXT, metadata JSONB, start_time TIMESTAMP, end_time TIMESTAMP);
CREATE INDEX costs_by_span ON span_costs (span_rowid);
CREATE INDEX costs_by_trace ON span_costs (trace_rowid);
CREATE UNIQUE INDEX details_by_cost ON span_cost_details (span_cost_id, token_type, is_prompt);
