/* A guarded statement from text to rows: parse, admit, rewrite, plan, print, run. */
#include "filter/filter.h"
#include "guard/internal.h"
#include "index/index.h"
#include "sql/parse.h"

/* A statement that a b-tree or an early LIMIT may answer at once runs plainly on trial, and starts
 * again on the column index only if it spends this much without giving rows. */
enum { TRIAL_OPCODES = 8000, TRIAL_OPCODES_PER_ROW = 400 };

bool guarded_begin(guarded *g, connection *host, text policy_json) {
  g->inside = nullptr;
  g->statement = nullptr;
  g->memory = (arena){.error = &g->error};
  g->job = (admission){.arena = &g->memory};
  error_clear(&g->error);
  if (!(g->policy = policy_parse(&g->memory, policy_json, host->policy))) return false;
  profile_allow_reply(host);
  sandbox *box = sandbox_enter(host, g->policy->limits.timeout_ms, &g->error);
  if (box) g->inside = g->job.connection = box->inside;
  if (!box || failed(&g->error) || !policy_bind(g->inside, g->policy, &g->error))
    return guarded_classify(g);
  g->inside->policy = g->job.policy = g->policy;
  return true;
}

/* Prints the tree as it now stands, and prepares that in place of any statement before it. */
static const char *compile(guarded *g) {
  printer p = {.arena = &g->memory};
  print_query(&p, g->query);
  const char *sql = print_finish(&p);
  sqlite3_stmt *fresh = nullptr;
  if (sql) sandbox_prepare(sandbox_of(g->inside), &g->memory, sql, &fresh);
  return print_adopt(&p, fresh, &g->statement) ? sql : nullptr;
}

static bool adopt_answer(void *g) {
  return compile(g);
}

/* Whether a more eager attempt might gain more. */
static bool try_index(guarded *g, index_eagerness eagerness) {
  if (!index_is_in_schema(g->inside)) return false;
  if (eagerness == INDEX_SURE_GAINS && index_can_wait(g->query)) return true;
  return filter_describe(&g->job, g->query) &&
         index_accelerate(g->inside, &g->memory, g->query, eagerness, adopt_answer, g);
}

static bool admit(guarded *g, query *q, int64_t most_rows) {
  query_budget budget;
  g->result = q->cores[0];
  if (!query_resolve(&g->job, q) || !query_advise(&g->job, q) || !query_rewrite(&g->job, q) ||
      (most_rows && !query_limit(&g->job, q, most_rows)) || !query_measure(&g->job, q, &budget))
    return false;
  sandbox_set_budget(sandbox_of(g->inside), budget);
  return filter_admit(&g->job, q);
}

bool guarded_prepare(guarded *g, text sql, text params, int64_t most_rows, bool will_run) {
  g->inside->params = g->job.params = text_trim(params);
  if (params.at && (json_type_of(g->job.params) != JSON_OBJECT || !json_is_valid(params)) &&
      !text_is(g->job.params, "null")) {
    error_refuse(&g->error, "invalid_argument", NO_OFFSET, "params must be a JSON object");
    return error_hint(&g->error, "pass {\"kind\": \"LLM\"} for the placeholder :kind");
  }
  if (!(g->query = sql_parse(&g->memory, sql)) || !admit(g, g->query, most_rows) ||
      !(g->executed = compile(g)))
    return guarded_classify(g);
  if (!will_run) return true;
  /* By now SQLite has found the statement sound, and the authorizer has allowed all that it reads.
   */
  bool may_gain_more = try_index(g, INDEX_SURE_GAINS);
  sandbox_of(g->inside)->trial_opcodes = may_gain_more ? TRIAL_OPCODES : 0;
  return !failed(&g->error) || guarded_classify(g);
}

void guarded_keep_rows(guarded *g) {
  sandbox_of(g->inside)->trial_opcodes = 0;
}

bool guarded_step(guarded *g) {
  sandbox *box = sandbox_of(g->inside);
  int rc = sqlite3_step(g->statement);
  g->has_restarted = box->stopped == STOP_TRIAL;
  if (g->has_restarted) {
    box->stopped = STOP_NONE;
    sqlite3_reset(g->statement);
    try_index(g, INDEX_ANY_GAIN);
    if (failed(&g->error)) return guarded_classify(g);
    rc = sqlite3_step(g->statement);
  }
  if (box->trial_opcodes) box->trial_opcodes += TRIAL_OPCODES_PER_ROW;
  return rc == SQLITE_ROW || (!error_check(&g->error, g->inside->db, rc) && guarded_classify(g));
}

static void explain_stop(guarded *g, const sandbox *box) {
  error *e = &g->error;
  error_clear(e);
  if (box->stopped == STOP_HOST) {
    *e = box->host_error;
  } else if (box->stopped == STOP_DEADLINE) {
    error_refuse(e, "timeout", NO_OFFSET, "the statement ran past its deadline of %lld ms",
                 (long long)g->policy->limits.timeout_ms);
    error_hint(e, "narrow it by start_time or by project, check that each join has a condition, "
                  "and give a recursive query an end");
  } else {
    error_refuse(e, "result_value_too_large", NO_OFFSET,
                 "the statement needs too much memory or temporary space");
    error_hint(e, "aggregate, or cut long values with substr(), before sorting or joining them");
  }
}

static void explain_failure(guarded *g, const sandbox *box) {
  error *e = &g->error;
  if (e->rc == SQLITE_TOOBIG) {
    error_clear(e);
    error_refuse(e, "result_value_too_large", NO_OFFSET,
                 "a value grew past what this statement may hold (%d bytes each)",
                 box ? box->longest_value : 0);
    error_hint(e, "cut long values with substr(), or read fewer long columns at once");
    if (box && !box->memory_ceiling) name_oversized_row(g);
  } else if (strstr(e->message, "parser stack overflow") ||
             strstr(e->message, "Expression tree is too large") ||
             strstr(e->message, "Recursion limit")) {
    e->code = "unsupported_syntax";
  } else {
    bool is_unreachable = e->rc == SQLITE_BUSY || e->rc == SQLITE_CANTOPEN ||
                          e->rc == SQLITE_NOTADB || e->rc == SQLITE_READONLY;
    e->code = is_unreachable ? "backend_unavailable" : "execution_error";
    e->sealed = false;
    if (box && strstr(e->message, "malformed JSON")) name_malformed_row(g);
    if (strstr(e->message, "malformed JSON"))
      error_hint(e, "some value is not JSON: find it with WHERE NOT json_valid(x), or pass it by "
                    "with iif(json_valid(x), ...)");
    if (strstr(e->message, "JSON path"))
      error_hint(e, "write a path as '$.a.b[0]', with double quotes around a key that holds a dot");
    if (strncmp(e->message, "misuse of", 9) == 0)
      error_hint(e, "test an aggregate in HAVING, and a window function in a query outside");
  }
}

bool guarded_classify(guarded *g) {
  sandbox *box = g->inside ? sandbox_of(g->inside) : nullptr;
  error *e = &g->error;
  /* The watchdog interrupts without saying why. */
  if (box && e->rc == SQLITE_INTERRUPT) sandbox_must_stop(box);
  if (box && box->stopped)
    explain_stop(g, box);
  else if (box && !e->code && e->rc != SQLITE_NOMEM && failed(&box->denial))
    *e = box->denial;
  if (!e->code && !error_ends_statement(e)) explain_failure(g, box);
  return false;
}

void guarded_excuse(guarded *g, int64_t micros, size_t bytes) {
  sandbox *box = sandbox_of(g->inside);
  box->deadline += micros;
  if (box->spill_ceiling) box->spill_ceiling += (sqlite3_int64)bytes;
}

void guarded_end(guarded *g) {
  sqlite3_finalize(g->statement);
  if (g->inside) sandbox_leave(sandbox_of(g->inside));
  admission_free(&g->job);
  arena_free(&g->memory);
}
