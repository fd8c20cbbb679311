/* The second half of the profile. SQLite does not show an authorizer the columns of USING and
 * NATURAL joins, nor tell a view from a common table, so each SELECT's own names are checked as it
 * starts. */
#include "guard/internal.h"
#include "sql/lexer.h"
#include "sql/parse.h"

/* The queries around the place being vetted, innermost first. */
typedef struct enclosing {
  const struct enclosing *outer;
  const query *query;
} enclosing;

typedef struct {
  walker base;
  connection *connection;
  const enclosing *around;
  bool is_refused;
} vetter;

static bool vet_query(vetter *v, query *q);

static bool is_common_table(const vetter *v, const source *from) {
  for (const enclosing *level = v->around; level && !from->schema; level = level->outer)
    for (int i = 0; i < level->query->cte_count; i++)
      if (same_name(level->query->ctes[i]->name, from->name)) return true;
  return false;
}

static bool may_name(const vetter *v, const source *from) {
  connection *c = v->connection;
  if (is_common_table(v, from) || profile_owns_table(c, from->schema, from->name)) return true;
  bool in_main = !from->schema || same_name(from->schema, "main");
  if (in_main && policy_allows_table(c->policy, from->name)) return true;
  return !schema_peek(c, from->name) &&
         (access_is_schema_table(from->name) || (in_main && table_function_named(from->name)));
}

/* Whether a join on `column`, or on any column if that is NULL, could reach a hidden one. */
static bool hides(const vetter *v, source_list list, const char *column) {
  for (int i = 0; i < list.count; i++) {
    const source *from = list.at[i];
    if (from->name ? access_is_file_path(from->name, column) : hides(v, from->group, column))
      return true;
    const policy_table *entry = from->name && !is_common_table(v, from)
                                    ? policy_table_named(v->connection->policy, from->name)
                                    : NULL;
    if (entry && (column ? policy_hides_column(v->connection->policy, from->name, column)
                         : entry->hidden_count > 0))
      return true;
  }
  return false;
}

static bool vet_node(walker *w, expr *e) {
  vetter *v = (vetter *)w;
  if (!e->query) return true;
  if (e->arguments.count) walk_expr(w, argument(e, 0));
  v->is_refused |= !vet_query(v, e->query);
  return false;
}

static void vet_list(vetter *v, expr_list list) {
  for (int i = 0; i < list.count; i++) walk_expr(&v->base, list.at[i]);
}

static bool vet_sources(vetter *v, source_list list) {
  for (int i = 0; i < list.count; i++) {
    source *from = list.at[i];
    if (!(from->name    ? may_name(v, from)
          : from->query ? vet_query(v, from->query)
                        : vet_sources(v, from->group)))
      return false;
    if (from->is_natural && hides(v, list, NULL)) return false;
    for (int k = 0; k < from->using_count; k++)
      if (hides(v, list, from->using_names[k])) return false;
    vet_list(v, from->arguments);
    walk_expr(&v->base, from->on);
  }
  return true;
}

static bool vet_core(vetter *v, select_core *core) {
  for (int i = 0; i < core->column_count; i++) walk_expr(&v->base, core->columns[i].value);
  for (int i = 0; i < core->window_count; i++) walk_window(&v->base, core->windows[i]);
  vet_list(v, core->rows);
  vet_list(v, core->group);
  walk_expr(&v->base, core->where);
  walk_expr(&v->base, core->having);
  return vet_sources(v, core->from);
}

static bool vet_query(vetter *v, query *q) {
  enclosing level = {v->around, q};
  v->around = &level;
  for (int i = 0; i < q->cte_count; i++) v->is_refused |= !vet_query(v, q->ctes[i]->query);
  for (int i = 0; i < q->core_count; i++) v->is_refused |= !vet_core(v, q->cores[i]);
  for (int i = 0; i < q->order.count; i++) walk_expr(&v->base, q->order.at[i].key);
  walk_expr(&v->base, q->limit);
  walk_expr(&v->base, q->skip);
  v->around = level.outer;
  return !v->is_refused;
}

static bool mentions(const char *sql, const char *word) {
  for (size_t size = strlen(word); *sql; sql++)
    if (ascii_lower(*sql) == *word && sqlite3_strnicmp(sql, word, (int)size) == 0) return true;
  return false;
}

/* A statement that reads no rows: the authorizer has seen all of it. */
static bool is_command(arena *a, text sql) {
  const token *first = sql_tokenize(a, sql);
  while (first && token_is(first, ";")) first++;
  return first && token_in(first, "PRAGMA BEGIN COMMIT END ROLLBACK SAVEPOINT RELEASE EXPLAIN");
}

bool vet_statement(connection *c, const char *sql) {
  if (!sql) return false;
  if (!mentions(sql, "from") && !mentions(sql, "in")) return true;
  error e;
  error_clear(&e);
  arena a = {.error = &e};
  query *q = sql_parse(&a, text_of(sql));
  vetter v = {.base = {.before = vet_node}, .connection = c};
  bool is_sound = q && vet_query(&v, q);
  if (!q && e.rc != SQLITE_NOMEM) {
    error_clear(&e);
    is_sound = is_command(&a, text_of(sql));
  }
  arena_free(&a);
  return is_sound;
}
