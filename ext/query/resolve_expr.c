/* Columns, parameters and functions inside expressions. */
#include "base/nearest.h"
#include "query/resolve.h"

enum { MOST_EFFORT = 20 * 1000 * 1000 };

bool spend_effort(admission *job, int64_t steps) {
  job->effort += steps;
  return job->effort <= MOST_EFFORT || error_refuse(job->arena->error, "unsupported_syntax",
                                                    NO_OFFSET, "the statement is too complex");
}

bool source_answers_to(const source *from, const char *qualifier) {
  const char *name = from->alias ? from->alias : from->name;
  return name && same_name(name, qualifier);
}

int source_column_named(const source *from, const char *name) {
  for (int i = 0; i < from->column_count; i++)
    if (!from->columns[i].is_rowid && same_name(from->columns[i].name, name)) return i;
  return -1;
}

static bool function_column_is_hidden(admission *job, const table_function *function,
                                      const char *name) {
  if (!function->mirrors) return false;
  if (policy_hides_column(job->policy, function->mirrors, name)) return true;
  const grain_info *info = grain_of_function(function->name);
  return info && !field_is_readable(job->connection, job->arena, (grain)(info - GRAINS), name);
}

bool column_is_hidden(admission *job, const source *from, int column) {
  const source_column *offered = &from->columns[column];
  if (!from->table || !job->policy) return false;
  if (from->table->function)
    return function_column_is_hidden(job, from->table->function, offered->name);
  if (policy_hides_column(job->policy, from->table->name, offered->name)) return true;
  return offered->computed &&
         !sql_is_readable(job->connection, from->table->name, offered->computed->sql);
}

expr *use_column(admission *job, source *from, int column, int offset) {
  source_column *offered = &from->columns[column];
  connection *c = job->connection;
  error *e = job->arena->error;
  if (!offered->is_used && column_is_hidden(job, from, column)) {
    error_refuse(e, "column_not_allowed", offset, "the column %s of %s is not available here",
                 offered->name, from->table->name);
    error_hint(e, "the policy hides it, or this database lacks its source; safe_sql_schema() lists "
                  "the readable columns");
    return error_names(e, offered->name), nullptr;
  }
  bool is_stored = from->table && !from->table->function && !offered->computed;
  if (!offered->is_used && is_stored && c->host_allows &&
      !c->host_allows(c->host, from->table->name, offered->name, e)) {
    e->offset = offset;
    return nullptr;
  }
  offered->is_used = true;
  expr *reference = expr_of_source(job->arena, from, column);
  if (reference) reference->offset = offset;
  return reference;
}

static const char *hint_for_word(const expr *e) {
  if (e->qualifier) return nullptr;
  if (same_name(e->name, "interval"))
    return "use datetime(start_time, '+1 day') or datetime('now', '-1 hour') in place of INTERVAL";
  if (word_in(e->name, "date time timestamp timestamptz"))
    return "write a time as a plain string, '2026-03-11T13:07:00Z'; the time of a row is usually "
           "start_time";
  if (same_name(e->name, "array")) return "use json_array(a, b)";
  if (word_in(e->name, "now sysdate localtimestamp")) return "use datetime('now')";
  return nullptr;
}

/* Columns that people expect, and where the value really is. */
static const char *hint_for_span_column(const char *name) {
  if (word_in(name, "duration duration_ms latency elapsed elapsed_ms")) return "use latency_ms";
  if (word_in(name, "project project_id project_name project_rowid trace_id"))
    return "that belongs to the span's trace: JOIN traces ON traces.id = spans.trace_rowid JOIN "
           "projects ON projects.id = traces.project_rowid";
  if (word_in(name, "model model_name")) return "use attributes ->> '$.llm.model_name'";
  if (word_in(name, "input output"))
    return "use attributes ->> '$.input.value' or '$.output.value'";
  if (word_in(name, "cost total_cost"))
    return "JOIN span_costs ON span_costs.span_rowid = spans.id, and use its total_cost";
  return nullptr;
}

static bool refuse_unknown_column(admission *job, const expr *e, const scope *level) {
  error *err = job->arena->error;
  nearest columns = {.wanted = text_of(e->name)};
  buffer offered = {};
  const char *hint = hint_for_word(e);
  bool has_source = false;
  for (; level; level = level->outer) {
    for (int i = 0; i < level->leaves.count; i++) {
      const source *from = level->leaves.at[i];
      if (e->qualifier && !source_answers_to(from, e->qualifier)) continue;
      has_source = true;
      if (!hint && from->table && from->table->known && same_name(from->table->name, "spans"))
        hint = hint_for_span_column(e->name);
      for (int k = 0; k < from->column_count; k++) {
        const source_column *column = &from->columns[k];
        if (column->is_rowid || column->is_argument || column_is_hidden(job, from, k)) continue;
        nearest_offer(&columns, text_of(column->name));
        if (offered.size + strlen(column->name) < 330)
          buffer_format(&offered, "%s%s", offered.size ? ", " : "", column->name);
      }
    }
  }
  const char *listed = arena_adopt(job->arena, &offered).at;
  error_refuse(err, "column_not_allowed", e->offset, "there is no column %s%s%s",
               e->qualifier ? e->qualifier : "", e->qualifier ? "." : "", e->name);
  error_names(err, e->name);
  if (e->qualifier && !has_source)
    return error_hint(err,
                      "no table in FROM goes by the name %s; one with an alias goes by that alone",
                      e->qualifier);
  if (hint) return error_hint(err, "%s", hint);
  if (columns.best.at) return error_hint(err, "did you mean %s?", columns.best.at);
  if (e->is_quoted && !e->qualifier)
    return error_hint(err, "double quotes make a name; write text in single quotes: %Q", e->name);
  return listed && *listed && error_hint(err, "the columns are %s", listed);
}

static bool refuse_ambiguous_column(admission *job, const expr *e, const source *a,
                                    const source *b) {
  error *err = job->arena->error;
  error_refuse(err, "column_not_allowed", e->offset, "the column %s is ambiguous", e->name);
  error_names(err, e->name);
  return error_hint(err, "write %s.%s or %s.%s", a->label, e->name, b->label, e->name);
}

static int rowid_of(const source *from) {
  if (!from->table || !from->table->has_rowid) return -1;
  return from->table->rowid_column >= 0 ? from->table->rowid_column : from->column_count - 1;
}

/* Looks among one level's sources. True if `e` is now bound; false also on an error. */
static bool bind_to_level(admission *job, expr *e, const scope *level, bool as_rowid) {
  source *found = nullptr;
  int found_column = -1;
  for (int i = 0; i < level->leaves.count; i++) {
    source *from = level->leaves.at[i];
    if (e->qualifier && !source_answers_to(from, e->qualifier)) continue;
    if (!spend_effort(job, from->column_count)) return false;
    int column = as_rowid ? rowid_of(from) : source_column_named(from, e->name);
    if (column < 0 || (!e->qualifier && !as_rowid && from->columns[column].is_absorbed)) continue;
    if (found) return refuse_ambiguous_column(job, e, found, from);
    found = from, found_column = column;
  }
  if (!found) return false;
  expr *merged = e->qualifier ? nullptr : found->columns[found_column].merged;
  return expr_become(e, merged ? merged : use_column(job, found, found_column, e->offset));
}

static bool bind_to_alias(expr *e, const select_core *core) {
  for (int i = 0; core && !e->qualifier && i < core->column_count; i++) {
    const result_column *column = &core->columns[i];
    if (!column->alias || !same_name(column->alias, e->name)) continue;
    e->kind = EXPR_ALIAS;
    e->target = column->value;
    return true;
  }
  return false;
}

static bool resolve_column(admission *job, expr *e, const scope *innermost) {
  if (e->source) return true;
  bool may_be_rowid = word_in(e->name, "rowid oid _rowid_");
  for (const scope *level = innermost; level && (!e->schema || same_name(e->schema, "main"));
       level = level->outer) {
    if (bind_to_level(job, e, level, false) || (may_be_rowid && bind_to_level(job, e, level, true)))
      return true;
    if (failed(job->arena->error) ||
        !spend_effort(job, level->aliases ? level->aliases->column_count : 0))
      return false;
    if (bind_to_alias(e, level->aliases)) return true;
  }
  if (e->qualifier || e->is_quoted || !word_in(e->name, "true false"))
    return refuse_unknown_column(job, e, innermost);
  e->kind = EXPR_LITERAL;
  e->constant = integer_value(same_name(e->name, "true"));
  e->name = e->constant.integer ? "TRUE" : "FALSE";
  return true;
}

static bool resolve_parameter(admission *job, expr *e) {
  error *err = job->arena->error;
  if (e->is_ours) return true;
  if (e->name[0] == '?' || is_digit(e->name[1])) {
    error_refuse(err, "unsupported_syntax", e->offset, "the parameter %s has no name", e->name);
    return error_hint(err, "write a parameter as :name, and pass {\"name\": value} in params");
  }
  text json = json_member(job->params, e->name + 1);
  if (!json.at) {
    error_refuse(err, "invalid_argument", e->offset, "the parameter %s has no value", e->name);
    error_names(err, e->name + 1);
    return error_hint(err, "pass {\"%s\": value} in params", e->name + 1);
  }
  if (!spend_effort(job, (json.at + json.size - job->params.at) / 16)) return false;
  e->constant = value_keep_json(job->arena, json);
  return !failed(err);
}

static bool refuse_function(admission *job, const expr *e, const char *name,
                            const known_function *too_new) {
  error *err = job->arena->error;
  if (too_new)
    error_refuse(err, "function_not_allowed", e->offset, "%s() needs SQLite 3.%d, and this is %s",
                 name, too_new->since / 1000 % 1000, sqlite3_libversion());
  else
    error_refuse(err, "function_not_allowed", e->offset, "the function %s() is not allowed", name);
  error_names(err, name);
  const char *spelling = function_spelling(name);
  if (spelling) return error_hint(err, "%s", spelling);
  nearest search = {.wanted = text_of(name)};
  for (const known_function *f = KNOWN_FUNCTIONS; f->name; f++)
    if (f->since <= sqlite3_libversion_number()) nearest_offer(&search, text_of(f->name));
  if (search.best.at) return error_hint(err, "did you mean %s()?", search.best.at);
  return error_hint(err,
                    "SQLite's own scalar, aggregate, window, date and JSON functions are allowed");
}

static bool resolve_function(admission *job, expr *e) {
  e->function = known_function_named(e->name);
  if (!e->function || e->function->since > sqlite3_libversion_number())
    return refuse_function(job, e, e->name, e->function);
  if (!e->order.count || sqlite3_libversion_number() >= 3044000) return true;
  error_refuse(job->arena->error, "unsupported_syntax", e->offset,
               "ORDER BY inside an aggregate needs SQLite 3.44, and this is %s",
               sqlite3_libversion());
  return error_hint(job->arena->error,
                    "order a subquery: SELECT %s(x) FROM (SELECT x FROM ... ORDER BY y)",
                    e->function->name);
}

typedef struct {
  walker base;
  admission *job;
  const scope *level;
} resolver;

/* A subquery has scopes of its own, so the walk must not enter it. */
static bool resolve_node(walker *w, expr *e) {
  resolver *r = (resolver *)w;
  if (failed(r->job->arena->error)) return false;
  switch (e->kind) {
  case EXPR_COLUMN: return resolve_column(r->job, e, r->level), false;
  case EXPR_PARAMETER: return resolve_parameter(r->job, e);
  case EXPR_CALL:
  case EXPR_LIKE: return resolve_function(r->job, e);
  default: break;
  }
  if (!e->query) return true;
  if (!e->arguments.count || walk_expr(w, argument(e, 0)))
    resolve_query(r->job, e->query, r->level);
  return false;
}

bool resolve_expr(admission *job, expr *e, const scope *level) {
  resolver r = {{.before = resolve_node}, job, level};
  return walk_expr(&r.base, e) && !failed(job->arena->error);
}

bool resolve_window(admission *job, window *frame, const scope *level) {
  resolver r = {{.before = resolve_node}, job, level};
  return walk_window(&r.base, frame) && !failed(job->arena->error);
}
