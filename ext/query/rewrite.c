/* Virtual columns, casts, JSON paths and the row limit. */
#include "query/rewrite.h"
#include "catalog/attributes.h"

#include "base/json_path.h"
#include "sql/parse.h"

typedef struct {
  walker base;
  admission *job;
  source *row;
} rewriter;

static bool bind_to_row(walker *w, expr *e) {
  source *row = ((rewriter *)w)->row;
  if (e->kind == EXPR_CALL) e->function = known_function_named(e->name);
  if (e->kind != EXPR_COLUMN) return true;
  const schema_column *stored = schema_column_named(row->table, e->name);
  if (stored) e->source = row, e->column = (int)(stored - row->table->columns);
  return stored;
}

static bool expand_virtual_column(admission *job, expr *e) {
  const virtual_column *computed = column_of(e)->computed;
  const char *node_type = e->source->table->known->node_type;
  expr *holes[] = {expr_constant(job->arena, text_value(text_of(node_type)))};
  expr *expansion = sql_template(job->arena, computed->sql, nullptr, holes);
  rewriter binder = {{.after = bind_to_row}, job, e->source};
  job->rewrites |=
      1 << (computed == &VIRTUAL_COLUMNS[VIRTUAL_LATENCY] ? REWRITE_LATENCY : REWRITE_NODE_ID);
  if (!walk_expr(&binder.base, expansion))
    return error_refuse(job->arena->error, "column_not_allowed", e->offset,
                        "%s lacks the columns that %s is made of", e->source->name, computed->name);
  return expr_become(e, expansion);
}

/* graphql_node_id = constant, or IN constants, becomes a look-up by key. A constant that is no id
 * of this type decodes to a blob, which equals no key. */
static bool look_up_node_ids(admission *job, expr *e) {
  if (!is_binary(e, OP_EQ) && (e->kind != EXPR_IN || e->query)) return true;
  int place = e->kind == EXPR_BINARY && is_constant(argument(e, 0));
  const expr *node_id = argument(e, place);
  if (!is_call(node_id, "spans_node_id") || node_id->arguments.count != 2 ||
      argument(node_id, 1)->kind != EXPR_COLUMN)
    return true;
  for (int i = 0; i < e->arguments.count; i++)
    if (i != place && !is_constant(argument(e, i))) return true;
  for (int i = 0; i < e->arguments.count; i++) {
    e->arguments.at[i] =
        i == place
            ? argument(node_id, 1)
            : expr_add(job->arena, expr_call(job->arena, "spans_node_rowid", argument(node_id, 0)),
                       argument(e, i));
    if (!e->arguments.at[i]) return false;
  }
  return true;
}

static bool rewrite_cast(admission *job, expr *e) {
  static const struct {
    const char *type, *function;
  } CASTS[] = {{"date", "date"},
               {"time", "time"},
               {"datetime", "datetime"},
               {"timestamp", "datetime"},
               {"timestamptz", "datetime"},
               {"timestamp with time zone", "datetime"},
               {"timestamp without time zone", "datetime"},
               {"json", "json"},
               {"jsonb", "json"}};
  for (size_t i = 0; i < COUNT_OF(CASTS); i++) {
    if (!same_name(e->name, CASTS[i].type)) continue;
    job->rewrites |= 1 << REWRITE_CAST;
    return expr_become(e, expr_call(job->arena, CASTS[i].function, argument(e, 0)));
  }
  return true;
}

/* NULL for any other path, which is left as it is. */

static const char *indexed_spelling(admission *job, const expr *e) {
  if (e->arguments.count != 2 || !is_text_constant(argument(e, 1)) ||
      argument(e, 0)->kind != EXPR_COLUMN)
    return nullptr;
  json_path path;
  if (!json_path_parse(job->arena, argument(e, 1)->constant.bytes, &path) || path.count != 2)
    return nullptr;
  buffer spelled = {};
  json_path_write(&spelled, path);
  text spelling = arena_adopt(job->arena, &spelled);
  return is_indexed_path(spelling) ? spelling.at : nullptr;
}

static bool respell_json_path(admission *job, expr *e) {
  const char *spelling = indexed_spelling(job, e);
  if (!spelling) return !failed(job->arena->error);
  job->rewrites |= 1 << REWRITE_JSON_PATH;
  expr *path = expr_constant(job->arena, text_value(text_of(spelling)));
  return expr_become(
      e, expr_add(job->arena, expr_call(job->arena, "json_extract", argument(e, 0)), path));
}

/* json_extract() marks an object as JSON and ->> does not, which only a JSON builder can tell. */
static bool find_json_builder(walker *, expr *e) {
  return !e->function || !(e->function->flags & FUNCTION_BUILDS_JSON);
}

typedef struct {
  walker base;
  admission *job;
  bool builds_json;
} statement_rewriter;

static bool is_pending(walker *, expr *e) {
  return !e->is_rewritten;
}

static bool rewrite_node(walker *w, expr *e) {
  statement_rewriter *r = (statement_rewriter *)w;
  admission *job = r->job;
  bool ok = true;
  if (e->kind == EXPR_COLUMN && column_of(e)->computed)
    ok = expand_virtual_column(job, e);
  else if (e->kind == EXPR_CAST)
    ok = rewrite_cast(job, e);
  else if (is_call(e, "json_extract") || (is_binary(e, OP_DOUBLE_ARROW) && !r->builds_json))
    ok = respell_json_path(job, e);
  else
    ok = look_up_node_ids(job, e);
  if (is_call(e, "median")) job->rewrites |= 1 << REWRITE_MEDIAN;
  ok = ok && rewrite_time(job, e);
  e->is_rewritten = true;
  return ok;
}

bool query_rewrite(admission *job, query *q) {
  walker finder = {.after = find_json_builder};
  statement_rewriter r = {
      {.before = is_pending, .after = rewrite_node}, job, !walk_query(&finder, q)};
  return walk_query(&r.base, q);
}

bool query_limit(admission *job, query *q, int64_t rows) {
  if (q->limit || q->cores[q->core_count - 1]->rows.count) return true;
  job->rewrites |= 1 << REWRITE_LIMIT;
  return (q->limit = expr_constant(job->arena, integer_value(rows)));
}
