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
  arena *memory;
  const enclosing *around;
} vetter;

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
                                    : nullptr;
    if (entry && (column ? policy_hides_column(v->connection->policy, from->name, column)
                         : entry->hidden_count > 0))
      return true;
  }
  return false;
}

static bool vet_sources(const vetter *v, source_list list) {
  for (int i = 0; i < list.count; i++) {
    const source *from = list.at[i];
    if (!(from->name ? may_name(v, from) : vet_sources(v, from->group))) return false;
    if (from->is_natural && hides(v, list, nullptr)) return false;
    for (int k = 0; k < from->using_count; k++)
      if (hides(v, list, from->using_names[k])) return false;
  }
  return true;
}

static bool enter_query(walker *w, query *q) {
  vetter *v = (vetter *)w;
  enclosing *level = ARENA_NEW(v->memory, enclosing);
  if (!level) return false;
  *level = (enclosing){v->around, q};
  v->around = level;
  for (int i = 0; i < q->core_count; i++)
    if (!vet_sources(v, q->cores[i]->from)) return false;
  return true;
}

static bool leave_query(walker *w, query *) {
  vetter *v = (vetter *)w;
  v->around = v->around->outer;
  return true;
}

/* A statement that reads no rows: the authorizer has seen all of it. */
static bool is_command(arena *a, text sql) {
  const token *first = sql_tokenize(a, sql);
  while (first && token_is(first, ";")) first++;
  return first && token_in(first, "PRAGMA BEGIN COMMIT END ROLLBACK SAVEPOINT RELEASE EXPLAIN");
}

bool vet_statement(connection *c, const char *sql) {
  if (!sql) return false;
  if (sqlite3_strlike("%from%", sql, 0) && sqlite3_strlike("%in%", sql, 0)) return true;
  error e;
  error_clear(&e);
  arena a = {.error = &e};
  query *q = sql_parse(&a, text_of(sql));
  vetter v = {{.before_query = enter_query, .on_query = leave_query}, c, &a, nullptr};
  bool is_sound = q && walk_query(&v.base, q);
  if (!q && e.rc != SQLITE_NOMEM) {
    error_clear(&e);
    is_sound = is_command(&a, text_of(sql));
  }
  arena_free(&a);
  return is_sound;
}
