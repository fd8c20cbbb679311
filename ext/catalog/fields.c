#include "catalog/fields.h"

#include "catalog/policy.h"

#define LATENCY "spans_latency_ms(self.start_time, self.end_time)"
#define ATTRIBUTE(row, path) "spans_attribute(" row ".attributes, '$." path "')"
/* A two-part key, whether it was stored nested or flat. */
#define WIRE_KEY(row, path) ATTRIBUTE(row, path) ", " ATTRIBUTE(row, "\"" path "\"")
#define EITHER(choices) "coalesce(" choices ")"
#define OF_TRACE(column, join)                                                                     \
  "(SELECT " column " FROM traces t" join " WHERE t.id = self.trace_rowid)"
#define EXCEPTION(key) EITHER("spans_exception(self.events, '" key "'), " WIRE_KEY("self", key))
#define LLM_SUM(term) "coalesce(sum(" term ") FILTER (WHERE s.span_kind = 'LLM'), 0)"
#define COUNT_IF(condition) "count(*) FILTER (WHERE " condition ")"

enum { BOTH = FIELD_IN_FILTER | FIELD_IN_TABLE, EVERYDAY = FIELD_EVERYDAY | FIELD_IN_TABLE };

#define STORED(name_, type_, flags_) {.name = (name_), .type = (type_), .flags = (flags_)}
#define COMPUTED(name_, type_, flags_, sql_)                                                       \
  {.name = (name_), .type = (type_), .flags = (flags_), .sql = (sql_)}
#define TOTAL(name_, over_, sql_)                                                                  \
  {.name = (name_), .type = TYPE_NUMBER, .flags = BOTH, .sql = (sql_), .over = (over_)}

static const field SPAN_FIELDS[] = {
    STORED("id", TYPE_NUMBER, FIELD_IN_TABLE),
    STORED("trace_rowid", TYPE_NUMBER, FIELD_IN_TABLE),
    STORED("span_id", TYPE_TEXT, BOTH),
    STORED("parent_id", TYPE_TEXT, BOTH),
    STORED("name", TYPE_TEXT, BOTH),
    STORED("span_kind", TYPE_TEXT, BOTH),
    STORED("start_time", TYPE_TIME, BOTH),
    STORED("end_time", TYPE_TIME, BOTH),
    STORED("attributes", TYPE_TEXT, FIELD_IN_TABLE),
    STORED("events", TYPE_TEXT, FIELD_IN_TABLE),
    STORED("status_code", TYPE_TEXT, BOTH),
    STORED("status_message", TYPE_TEXT, BOTH),
    STORED("cumulative_error_count", TYPE_NUMBER, BOTH),
    STORED("cumulative_llm_token_count_prompt", TYPE_NUMBER, BOTH),
    STORED("cumulative_llm_token_count_completion", TYPE_NUMBER, BOTH),
    STORED("llm_token_count_prompt", TYPE_NUMBER, EVERYDAY),
    STORED("llm_token_count_completion", TYPE_NUMBER, EVERYDAY),
    COMPUTED("latency_ms", TYPE_NUMBER, BOTH, LATENCY),
    COMPUTED("trace_id", TYPE_TEXT, BOTH, OF_TRACE("t.trace_id", "")),
    COMPUTED("project", TYPE_TEXT, EVERYDAY,
             OF_TRACE("j.name", " JOIN projects j ON j.id = t.project_rowid")),
    COMPUTED(
        "model", TYPE_ATTRIBUTE, EVERYDAY,
        EITHER(WIRE_KEY("self", "llm.model_name") ", " ATTRIBUTE("self", "embedding.model_name"))),
    COMPUTED("tool_name", TYPE_ATTRIBUTE, EVERYDAY, EITHER(WIRE_KEY("self", "tool.name"))),
    COMPUTED("input", TYPE_ATTRIBUTE, EVERYDAY, EITHER(WIRE_KEY("self", "input.value"))),
    COMPUTED("output", TYPE_ATTRIBUTE, EVERYDAY, EITHER(WIRE_KEY("self", "output.value"))),
    COMPUTED("total_cost", TYPE_NUMBER, EVERYDAY,
             "(SELECT sum(c.total_cost) FROM span_costs c WHERE c.span_rowid = self.id)"),
    COMPUTED("exception_type", TYPE_ATTRIBUTE, EVERYDAY, EXCEPTION("exception.type")),
    COMPUTED("exception_message", TYPE_ATTRIBUTE, EVERYDAY, EXCEPTION("exception.message")),
    {"user_id", TYPE_ATTRIBUTE, EVERYDAY,
     EITHER(WIRE_KEY("self", "user.id") ", spans_trace_user('user.id', self.trace_rowid)"),
     .fallback_sql = EITHER(WIRE_KEY("self", "user.id")), .trace_sql = TRACE_USER_SQL},
    {"session_id", TYPE_ATTRIBUTE, EVERYDAY,
     EITHER(WIRE_KEY("self", "session.id") ", " OF_TRACE(
         "n.session_id", " JOIN project_sessions n ON n.id = t.project_session_rowid")),
     .fallback_sql = EITHER(WIRE_KEY("self", "session.id"))},
    COMPUTED("cumulative_llm_token_count_total", TYPE_NUMBER, FIELD_IN_FILTER,
             "self.cumulative_llm_token_count_prompt + self.cumulative_llm_token_count_completion"),
    COMPUTED(
        "llm_token_count_total", TYPE_NUMBER, FIELD_EVERYDAY,
        "coalesce(self.llm_token_count_prompt, 0) + coalesce(self.llm_token_count_completion, 0)"),
    {}};

#define SHARED_TOTALS                                                                              \
  TOTAL("token_count_prompt", OVER_SPANS, LLM_SUM("s.llm_token_count_prompt")),                    \
      TOTAL("token_count_completion", OVER_SPANS, LLM_SUM("s.llm_token_count_completion")),        \
      TOTAL("token_count_total", OVER_SPANS,                                                       \
            LLM_SUM("s.llm_token_count_prompt") " + " LLM_SUM("s.llm_token_count_completion")),    \
      TOTAL("prompt_cost", OVER_COSTS, "coalesce(sum(c.prompt_cost), 0.0)"),                       \
      TOTAL("completion_cost", OVER_COSTS, "coalesce(sum(c.completion_cost), 0.0)"),               \
      TOTAL("total_cost", OVER_COSTS, "coalesce(sum(c.total_cost), 0.0)"),                         \
      TOTAL("llm_span_count", OVER_SPANS, COUNT_IF("s.span_kind = 'LLM'")),                        \
      TOTAL("tool_span_count", OVER_SPANS, COUNT_IF("s.span_kind = 'TOOL'"))

static const field TRACE_FIELDS[] = {
    STORED("id", TYPE_NUMBER, FIELD_IN_TABLE),
    STORED("trace_id", TYPE_TEXT, BOTH),
    COMPUTED("project", TYPE_TEXT, FIELD_IN_TABLE,
             "(SELECT j.name FROM projects j WHERE j.id = self.project_rowid)"),
    STORED("start_time", TYPE_TIME, BOTH),
    STORED("end_time", TYPE_TIME, BOTH),
    COMPUTED("latency_ms", TYPE_NUMBER, BOTH, LATENCY),
    COMPUTED("input", TYPE_TEXT, BOTH | FIELD_FIRST_ROOT, EITHER(WIRE_KEY("r", "input.value"))),
    COMPUTED("output", TYPE_TEXT, BOTH | FIELD_FIRST_ROOT, EITHER(WIRE_KEY("r", "output.value"))),
    TOTAL("num_spans", OVER_SPANS, "count(*)"),
    TOTAL("error_count", OVER_SPANS, COUNT_IF("s.status_code = 'ERROR'")),
    SHARED_TOTALS,
    STORED("project_rowid", TYPE_NUMBER, FIELD_IN_TABLE),
    STORED("project_session_rowid", TYPE_NUMBER, FIELD_IN_TABLE),
    {}};

static const field SESSION_FIELDS[] = {
    STORED("id", TYPE_NUMBER, FIELD_IN_TABLE),
    STORED("session_id", TYPE_TEXT, BOTH),
    COMPUTED("project", TYPE_TEXT, FIELD_IN_TABLE,
             "(SELECT j.name FROM projects j WHERE j.id = self.project_id)"),
    STORED("start_time", TYPE_TIME, BOTH),
    STORED("end_time", TYPE_TIME, BOTH),
    COMPUTED("duration_ms", TYPE_NUMBER, BOTH, LATENCY),
    COMPUTED("first_input", TYPE_TEXT, BOTH | FIELD_FIRST_ROOT, ATTRIBUTE("r", "input.value")),
    COMPUTED("last_output", TYPE_TEXT, BOTH | FIELD_LAST_ROOT, ATTRIBUTE("r", "output.value")),
    TOTAL("num_traces", OVER_TRACES, "count(*)"),
    TOTAL("num_traces_with_error", OVER_SPANS,
          "count(DISTINCT s.trace_rowid) FILTER (WHERE s.cumulative_error_count > 0)"),
    SHARED_TOTALS,
    STORED("project_id", TYPE_NUMBER, FIELD_IN_TABLE),
    {}};

/* CROSS JOIN and the unary plus keep SQLite on the index by trace: without statistics it would as
 * soon start from every root span of the database. */
#define IN_SESSION(table, alias)                                                                   \
  "FROM traces t CROSS JOIN " table " " alias                                                      \
  " WHERE t.project_session_rowid = self.id AND " alias ".trace_rowid = t.id"
#define SESSION_ROOTS IN_SESSION("spans", "r") " AND +r.parent_id IS NULL"
#define BY_START(direction) "t.start_time" direction ", t.id" direction ", r.id" direction
#define SESSION_ROOT(direction) SESSION_ROOTS " ORDER BY " BY_START(direction) " LIMIT 1"

const grain_info GRAINS[GRAIN_COUNT] = {
    {"span", "spans", "span_filter", "span_id", SPAN_FIELDS, "span_annotations",
     .annotation_owner = "span_rowid"},
    {"trace", "traces", "trace_filter", "trace_id", TRACE_FIELDS, "trace_annotations",
     "trace_rowid",
     .totals = {[OVER_SPANS] = "FROM spans s WHERE s.trace_rowid = self.id",
                [OVER_COSTS] = "FROM span_costs c WHERE c.trace_rowid = self.id"},
     .spans_join = "LEFT JOIN spans s ON s.trace_rowid = self.id",
     .first_root =
         "FROM spans r WHERE r.trace_rowid = self.id AND (r.parent_id IS NULL OR NOT EXISTS "
         "(SELECT 1 FROM spans p WHERE p.span_id = r.parent_id AND +p.trace_rowid = "
         "r.trace_rowid)) ORDER BY r.start_time, r.id DESC LIMIT 1"},
    {"session", "project_sessions", "session_filter", "session_id", SESSION_FIELDS,
     "project_session_annotations", "project_session_id",
     .totals = {[OVER_SPANS] = IN_SESSION("spans", "s"),
                [OVER_COSTS] = IN_SESSION("span_costs", "c"),
                [OVER_TRACES] = "FROM traces t WHERE t.project_session_rowid = self.id"},
     .spans_join = "LEFT JOIN traces t ON t.project_session_rowid = self.id LEFT JOIN spans s ON "
                   "s.trace_rowid = t.id",
     .roots = SESSION_ROOTS, .first_root = SESSION_ROOT(""), .last_root = SESSION_ROOT(" DESC")},
};

#define ROOT_USER EITHER(WIRE_KEY("r", "user.id"))
const char TRACE_USER_SQL[] =
    "(SELECT " ROOT_USER " FROM spans r WHERE r.trace_rowid = self.id AND " ROOT_USER
    " IS NOT NULL ORDER BY r.parent_id IS NOT NULL, r.start_time, r.id DESC LIMIT 1)";

const field *field_named(grain g, const char *name, unsigned flags) {
  for (const field *f = GRAINS[g].fields; f->name; f++)
    if ((f->flags & flags) && strcmp(f->name, name) == 0) return f;
  return nullptr;
}

const grain_info *grain_of_function(const char *function) {
  for (int g = 0; g < GRAIN_COUNT; g++)
    if (same_name(GRAINS[g].function, function)) return &GRAINS[g];
  return nullptr;
}

const char *field_sql(connection *c, arena *a, grain g, const field *f) {
  const grain_info *info = &GRAINS[g];
  if (!f->sql) return arena_format(a, "self.%s", f->name);
  if (f->fallback_sql &&
      !(sql_is_readable(c, info->table, f->sql) && sql_is_readable(c, "traces", f->trace_sql)))
    return f->fallback_sql;
  const char *rows = f->flags & FIELD_FIRST_ROOT  ? info->first_root
                     : f->flags & FIELD_LAST_ROOT ? info->last_root
                                                  : info->totals[f->over];
  return rows ? arena_format(a, "(SELECT %s %s)", f->sql, rows) : f->sql;
}

bool field_is_readable(connection *c, arena *a, grain g, const char *name) {
  const field *f = field_named(g, name, FIELD_IN_TABLE);
  return !f || sql_is_readable(c, GRAINS[g].table, field_sql(c, a, g, f));
}

static const char *table_of_alias(text alias, const char *own_table) {
  if (text_is(alias, "self")) return own_table;
  switch (alias.at[0]) {
  case 't': return "traces";
  case 'c': return "span_costs";
  case 'n': return "project_sessions";
  case 'j': return "projects";
  default: return "spans";
  }
}

static const char *skip_word(const char *at) {
  while (is_letter(*at) || *at == '_') at++;
  return at;
}

bool sql_is_readable(connection *c, const char *table, const char *sql) {
  for (const char *at = sql; at && *at;) {
    const char *end = skip_word(at);
    if (end == at) {
      if (*at == '\'') at = strchr(at + 1, '\'');
      at += at != nullptr;
    } else if (*end == '.') {
      const char *read = table_of_alias((text){at, (size_t)(end - at)}, table);
      char column[64];
      at = skip_word(end + 1);
      sqlite3_snprintf(sizeof column, column, "%.*s", (int)(at - end - 1), end + 1);
      if (!can_read(c, read, column)) return false;
    } else {
      at = end;
    }
  }
  return true;
}

const virtual_column VIRTUAL_COLUMNS[VIRTUAL_COUNT] = {
    {"graphql_node_id", "spans_node_id(?1, self.id)",
     "the id that Phoenix's web pages and API use"},
    {"latency_ms", "CAST(" LATENCY " AS REAL)",
     "end_time - start_time in milliseconds, exact to the microsecond"},
};

bool has_virtual_column(const known_table *table, const virtual_column *column) {
  if (!table) return false;
  if (column == &VIRTUAL_COLUMNS[VIRTUAL_NODE_ID]) return table->node_type;
  return word_in(table->name, "spans traces experiment_runs");
}

const virtual_column *virtual_column_named(const known_table *table, const char *name) {
  for (const virtual_column *column = VIRTUAL_COLUMNS; column < VIRTUAL_COLUMNS + VIRTUAL_COUNT;
       column++)
    if (same_name(column->name, name) && has_virtual_column(table, column)) return column;
  return nullptr;
}
