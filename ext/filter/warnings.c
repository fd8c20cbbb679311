/* A mistyped attribute or annotation name is not an error: it just matches nothing. These warnings
 * say so, and name the nearest that exists. */
#include "base/nearest.h"
#include "catalog/attributes.h"
#include "filter/run.h"

enum { MOST_CHECKED = 16, SAMPLED_SPANS = 2000, MOST_SAMPLED_PATHS = 5000 };

static bool add_warning(arena *a, warning_list *warnings, const char *warning) {
  for (int i = 0; warning && i < warnings->count; i++)
    if (strcmp(warnings->at[i], warning) == 0) return true;
  const char **slot = warning ? ARENA_PUSH(a, warnings->at, warnings->count) : nullptr;
  if (slot) *slot = warning;
  return slot;
}

static bool some_span_has(const compiler *c, const attribute_use *use) {
  arena *a = c->arena;
  expr *present = nullptr;
  for (int i = 0; i < use->candidate_count; i++) {
    if (index_knows_path(c->connection, use->candidates[i])) return true;
    expr *test = expr_binary(a, OP_IS_NOT, attribute_at(a, "spans", use->candidates[i]),
                             expr_constant(a, NULL_VALUE));
    present = i ? expr_binary(a, OP_OR, present, test) : test;
  }
  /* The index counts at once what a scan would have to read to the end. It holds nothing in arrays.
   */
  bool counts = index_may_exist(c->connection);
  for (int i = 0; i < use->written.count; i++) counts &= use->written.steps[i].key.at != nullptr;
  query *q = filter_query(a, GRAIN_SPAN, present);
  expr *one = expr_constant(a, integer_value(1));
  if (!q || !core_add_column(a, q->cores[0], counts ? expr_call(a, "count", one) : one))
    return false;
  printer p = {.arena = a};
  sqlite3_stmt *statement = nullptr;
  bool found =
      (counts ? filter_prepare_indexed : filter_prepare)(c->connection, &p, q, &statement) &&
      connection_step(c->connection, statement, a->error) && sqlite3_column_int64(statement, 0);
  sqlite3_finalize(statement);
  return found;
}

static void sample_paths(const compiler *c, census *paths) {
  error *e = c->arena->error;
  sqlite3_stmt *rows;
  /* The newest spans, and as many again from all over the table. */
  const char *sql = arena_format(c->arena,
                                 "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n "
                                 "WHERE i < %d), top(id) AS (SELECT max(id) FROM spans) "
                                 "SELECT attributes FROM spans WHERE id IN (SELECT id - i FROM n, "
                                 "top UNION ALL SELECT id / %d * i FROM n, top)",
                                 SAMPLED_SPANS, SAMPLED_SPANS);
  connection_prepare(c->connection, sql, &rows, e);
  while (!failed(e) && connection_step(c->connection, rows, e))
    census_add(paths, document_text(c->connection, c->arena, sqlite3_column_value(rows, 0)));
  sqlite3_finalize(rows);
  if (paths->failed) error_no_memory(e);
}

static const char *spelled(arena *a, json_path path) {
  buffer out = {};
  filter_spell_path(&out, path);
  return arena_adopt(a, &out).at;
}

static const char *nearest_name(const compiler *c, const census *paths, json_path written) {
  text wanted = dotted_keys(c->arena, written);
  if (!wanted.at) return nullptr;
  if (word_in(wanted.at, "true false none null")) return "True, False or None";
  nearest search = {.wanted = wanted};
  for (const field *f = GRAINS[c->grain].fields; f->name; f++)
    if (f->flags & (FIELD_IN_FILTER | FIELD_EVERYDAY)) nearest_offer(&search, text_of(f->name));
  const char *best = search.best.at;
  for (uint32_t i = 0; i < paths->paths.count; i++) {
    json_step steps[CENSUS_DEPTH];
    json_path path = census_path(paths, i, steps);
    text candidate = dotted_keys(c->arena, path);
    if (!candidate.at) return nullptr;
    if (census_entry_of(paths, i)->count) nearest_offer(&search, candidate);
    if (search.best.at == candidate.at) best = spelled(c->arena, path);
  }
  return best;
}

static bool warn_of_attributes(const compiler *c, warning_list *warnings) {
  arena *a = c->arena;
  census paths = {.most_paths = MOST_SAMPLED_PATHS};
  /* The column index answers only inside a read transaction. If the host refuses one, the table
   * does. */
  sqlite3_stmt *transaction = nullptr;
  error attempt;
  error_clear(&attempt);
  if (c->attribute_count && sqlite3_txn_state(c->connection->db, "main") == SQLITE_TXN_NONE &&
      index_may_exist(c->connection))
    connection_begin_reading(c->connection, &transaction, &attempt);
  if (error_ends_statement(&attempt)) error_copy(a->error, &attempt);
  for (int i = 0; i < c->attribute_count && i < MOST_CHECKED && !failed(a->error); i++) {
    const attribute_use *use = &c->attributes[i];
    if (some_span_has(c, use) || failed(a->error)) continue;
    if (!paths.paths.count) sample_paths(c, &paths);
    const char *name = spelled(a, use->written), *best = nearest_name(c, &paths, use->written);
    add_warning(a, warnings,
                best ? arena_format(a, "No span has the attribute %s. Did you mean %s?", name, best)
                     : arena_format(a,
                                    "No span has the attribute %s. Text goes in quotes; "
                                    "span_fields lists the attributes.",
                                    name));
  }
  sqlite3_finalize(transaction);
  census_free(&paths);
  return !failed(a->error);
}

static bool warn_of_annotation(const compiler *c, const annotation_use *use,
                               warning_list *warnings) {
  arena *a = c->arena;
  sqlite3_stmt *names;
  const char *sql = arena_format(a,
                                 "SELECT NULL FROM (SELECT 1 FROM %s WHERE name = %Q LIMIT 1) "
                                 "UNION ALL SELECT DISTINCT name FROM %s",
                                 use->table, use->name.at, use->table);
  nearest search = {.wanted = use->name};
  bool exists = false;
  connection_prepare(c->connection, sql, &names, a->error);
  while (!failed(a->error) && !exists && connection_step(c->connection, names, a->error)) {
    exists = sqlite3_column_type(names, 0) == SQLITE_NULL;
    text name = text_of(arena_copy(a, text_of_column(names, 0)));
    if (!exists && name.at && policy_allows_annotation(c->connection->policy, name))
      nearest_offer(&search, name);
  }
  sqlite3_finalize(names);
  if (exists || failed(a->error)) return exists;
  return add_warning(a, warnings,
                     arena_format(a,
                                  search.best.at ? "No row of %s has the name %Q. Did you mean %Q?"
                                                 : "No row of %s has the name %Q.",
                                  use->table, use->name.at, search.best.at));
}

bool filter_warn(const compiler *c, warning_list *warnings) {
  for (int i = 0; i < c->annotation_count && i < MOST_CHECKED; i++)
    if (!warn_of_annotation(c, &c->annotations[i], warnings)) return false;
  return warn_of_attributes(c, warnings);
}
