/* Starts and ends the server: its tools, and the checks that come before the first message. */
#include <stdio.h>
#include <unistd.h>

#include "catalog/policy.h"
#include "cli/mcp/script.h"

static const tool *const BUILT_IN[] = {&DESCRIBE_SQL_SCHEMA, &EXECUTE_SQL, &FILTER_SPANS,
                                       &GET_TRACE,           &GET_SPAN,    &EXECUTE};

static const server_limits DEFAULT_LIMITS = {.reply_bytes = 40000,
                                             .cell_bytes = 2000,
                                             .workers = 8,
                                             .queue = 64,
                                             .script_ms = 60000,
                                             .script_cpu_ms = 5000,
                                             .script_bytes = 128 << 20,
                                             .script_calls = 1000};

const tool *server_tool(const server *s, text name) {
  for (int i = 0; i < s->tool_count; i++)
    if (text_is(name, s->tools[i].name)) return &s->tools[i];
  return nullptr;
}

/* A value for each required parameter, so that the statement can be compiled. */
static text sample_arguments(tool_call *call) {
  static const char *const SAMPLES[] = {[PARAMETER_STRING] = "\"x\"",
                                        [PARAMETER_INTEGER] = "1",
                                        [PARAMETER_NUMBER] = "1",
                                        [PARAMETER_DATE] = "\"now\"",
                                        [PARAMETER_BOOLEAN] = "true"};
  buffer out = {};
  buffer_char(&out, '{');
  for (const tool_parameter *p = call->tool->parameters; p->name; p++) {
    if (p->fallback) continue;
    json_items choices = json_items_of(text_of(p->choices));
    buffer_format(&out, "%s\"%s\":", out.size > 1 ? "," : "", p->name);
    buffer_text(&out, json_next(&choices) ? choices.value : text_of(SAMPLES[p->type]));
  }
  buffer_char(&out, '}');
  return arena_adopt(&call->memory, &out);
}

static bool check_declared(request *r, const tool *t) {
  server *s = r->server;
  tool_call call;
  call_begin(&call, r, t, nullptr);
  call.only_validates = true;
  if (t->run == DECLARED_SCRIPT.run)
    script_check(t->source, &call.error);
  else
    call_run(&call, sample_arguments(&call));
  if (failed(&call.error)) {
    s->error = call.error;
    s->error.code = nullptr; /* it lives in the call's memory */
    config_blame(s, t->file, t->name);
  }
  call_end(&call);
  return !failed(&s->error);
}

static void fit_tools_to_database(request *r) {
  server *s = r->server;
  const policy *rules = r->connection->policy;
  /* A file with no tables yet may be one that a writer is about to fill. */
  s->has_traces =
      !rules->lists_tables || (rules->trace_layout && policy_allows_table(rules, "spans"));
  if (!rules->lists_tables && !rules->trace_layout)
    fprintf(stderr, "sqlite-spans: this database has no trace tables. To serve others, list them "
                    "in the policy of --config.\n");
  for (int i = 0; i < s->tool_count; i++)
    s->tools[i].is_off |= s->tools[i].needs_traces && !s->has_traces;
  for (int i = 0; i < s->tool_count; i++)
    if (s->tools[i].file && !check_declared(r, &s->tools[i])) return;
}

bool server_open(server *s, const char *database, const char *config, const char *audit) {
  *s = (server){.memory.error = &s->error,
                .database = database,
                .limits = DEFAULT_LIMITS,
                .audit_file = -1,
                .lock = PTHREAD_MUTEX_INITIALIZER,
                .open_lock = PTHREAD_MUTEX_INITIALIZER,
                .audit_lock = PTHREAD_MUTEX_INITIALIZER,
                .turn_changed = PTHREAD_COND_INITIALIZER};
  for (size_t i = 0; i < COUNT_OF(BUILT_IN); i++) {
    tool *slot = ARENA_PUSH(&s->memory, s->tools, s->tool_count);
    if (!slot) return false;
    *slot = *BUILT_IN[i];
  }
  /* SQLite would take "" and ":memory:" for a new, empty database. */
  if (access(database, F_OK)) return system_error(&s->error, database);
  request r = {.server = s};
  if ((config && !config_load(s, config)) || !pool_admit(&r, &s->error)) return false;
  if (pool_take_turn(&r, &s->error))
    fit_tools_to_database(&r);
  else if (!s->error.code && s->policy_file)
    config_blame(s, s->policy_file, nullptr);
  pool_leave(&r);
  return !failed(&s->error) && (!audit || audit_open(s, audit));
}

void server_close(server *s) {
  while (s->idle_count) sqlite3_close(s->idle[--s->idle_count]->db);
  if (s->audit_file >= 0) close(s->audit_file);
  arena_free(&s->memory);
}
