/* FROM clauses: which tables may be read, what columns each source offers, and USING. */
#include "base/nearest.h"
#include "query/resolve.h"

const char *unique_name(arena *a, intern_table *taken, const char *wanted, char separator) {
  const char *name = wanted;
  for (uint32_t number = 2; name; number = number < 9 ? number + 1 : number + taken->count) {
    char *folded = arena_copy(a, text_of(name));
    if (!folded) return nullptr;
    for (char *at = folded; *at; at++) *at = ascii_lower(*at);
    uint32_t before = taken->count;
    if (intern(taken, text_of(folded)) == INTERN_NONE) return error_no_memory(a->error), nullptr;
    if (taken->count > before) break;
    name = arena_format(a, "%s%c%u", wanted, separator, number);
  }
  return name;
}

/* A hidden table and a missing one get the same answer. */
static bool refuse_table(admission *job, const source *from, const scope *level) {
  error *e = job->arena->error;
  nearest search = {.wanted = text_of(from->name)};
  int count, allowed = 0;
  const schema_table *tables = schema_tables(job->connection, &count);
  for (int i = 0; i < count; i++)
    if (!job->policy || policy_allows_table(job->policy, tables[i].name))
      allowed++, nearest_offer(&search, text_of(tables[i].name));
  for (; level; level = level->outer)
    for (int i = 0; level->with && i < level->with->cte_count; i++)
      nearest_offer(&search, text_of(level->with->ctes[i]->name));
  bool is_foreign = from->schema && !same_name(from->schema, "main");
  bool is_missing = !is_foreign && (!job->policy || policy_allows_table(job->policy, from->name));
  error_refuse(e, "relation_not_allowed", from->offset,
               is_missing ? "this database has no table %s%s%s"
                          : "%s%s%s is not a table that can be read here",
               is_foreign ? from->schema : "", is_foreign ? "." : "", from->name);
  error_names(e, from->name);
  const char *spelling = from->is_call ? function_spelling(from->name) : nullptr;
  if (is_missing && known_table_named(from->name))
    return error_hint(e, "files from older releases of Phoenix lack it");
  if (is_foreign)
    return error_hint(
        e, "only the main database can be read, not attached or temp tables: leave out \"%s.\"",
        from->schema);
  if (spelling) return error_hint(e, "%s", spelling);
  if (search.best.at) return error_hint(e, "did you mean %s?", search.best.at);
  return error_hint(e, allowed ? "safe_sql_schema() lists the tables"
                               : "no table is allowed: for a database that Phoenix did not lay "
                                 "out, name the tables in a policy");
}

static bool offer_table_columns(admission *job, source *from) {
  const schema_table *table = from->table;
  from->columns = ARENA_ARRAY(job->arena, source_column, table->column_count + VIRTUAL_COUNT + 1);
  if (!from->columns) return false;
  for (int i = 0; i < table->column_count; i++) {
    const schema_column *stored = &table->columns[i];
    from->columns[from->column_count++] = (source_column){stored->name, stored->name, stored->type,
                                                          .is_argument = stored->is_argument};
  }
  for (const virtual_column *computed = VIRTUAL_COLUMNS; computed < VIRTUAL_COLUMNS + VIRTUAL_COUNT;
       computed++)
    if (has_virtual_column(table->known, computed) && !schema_column_named(table, computed->name))
      from->columns[from->column_count++] =
          (source_column){computed->name, computed->name, .computed = computed};
  const char *rowid = schema_column_named(table, "rowid") ? "_rowid_" : "rowid";
  if (table->has_rowid && table->rowid_column < 0)
    from->columns[from->column_count++] =
        (source_column){rowid, rowid, "INTEGER", .is_rowid = true};
  return true;
}

static bool resolve_table(admission *job, source *from, const scope *level) {
  connection *c = job->connection;
  error *e = job->arena->error;
  bool in_main = !from->schema || same_name(from->schema, "main");
  bool is_allowed = !job->policy || policy_allows_table(job->policy, from->name);
  const schema_table *table = in_main && (is_allowed || table_function_named(from->name))
                                  ? schema_find(c, from->name, e)
                                  : nullptr;
  if (!table || !(is_allowed || table->function)) return refuse_table(job, from, level);
  from->table = table;
  return offer_table_columns(job, from);
}

/* Names each result column for the query outside, as SQLite would but never twice. */
static bool offer_query_columns(admission *job, source *from, const common_table *cte) {
  select_core *first = query_of_source(from)->cores[0];
  from->column_count = first->column_count;
  if (!(from->columns = ARENA_ARRAY(job->arena, source_column, from->column_count))) return false;
  intern_table taken = {};
  for (int i = 0; i < from->column_count && !failed(job->arena->error); i++) {
    result_column *result = &first->columns[i];
    const expr *named = result->value;
    while (named->kind == EXPR_COLLATE) named = argument(named, 0);
    bool is_listed = cte && cte->column_count,
         is_column = !result->alias && named->kind == EXPR_COLUMN && !first->rows.count;
    const char *name = is_listed ? cte->column_names[i] : is_column ? named->name : result->name;
    /* An unnamed expression goes by its own text, which we do not pass on even as a name. */
    bool is_text = !is_listed && !is_column && !result->alias && result->spelling.at;
    const char *sql_name = unique_name(job->arena, &taken, is_text ? "column:0" : name, ':');
    from->columns[i] = (source_column){.name = is_text ? name : sql_name, .sql_name = sql_name};
    if (is_listed)
      cte->column_names[i] = sql_name;
    else
      result->sql_name = sql_name;
  }
  intern_free(&taken);
  return spend_effort(job, (int64_t)from->column_count * 50) && !failed(job->arena->error);
}

static bool use_common_table(admission *job, source *from, common_table *cte, const scope *owner) {
  error *e = job->arena->error;
  if (from->is_call)
    return error_refuse(e, "parse_error", from->offset, "%s takes no arguments", cte->name);
  if (!resolve_common_table(job, cte, owner)) return false;
  cte->is_recursive |= cte->state == CTE_RESOLVING;
  const select_core *first = cte->query->cores[0];
  if (!first->column_count || !first->columns[first->column_count - 1].name) {
    error_refuse(e, "unsupported_syntax", from->offset, "%s is defined by itself", cte->name);
    return error_hint(e,
                      "to read the table of that name, write main.%s; a recursive table starts "
                      "with a part that does not use it",
                      cte->name);
  }
  if (cte->column_count && cte->column_count != first->column_count)
    return error_refuse(e, "execution_error", cte->offset,
                        "%s names %d columns, but its SELECT gives %d", cte->name,
                        cte->column_count, first->column_count);
  from->cte = cte;
  cte->uses++;
  return offer_query_columns(job, from, cte);
}

static bool resolve_named_source(admission *job, source *from, const scope *innermost) {
  for (const scope *level = innermost; level && !from->schema; level = level->outer) {
    if (level->with && !spend_effort(job, level->with->cte_count)) return false;
    for (int i = 0; level->with && i < level->with->cte_count; i++)
      if (same_name(level->with->ctes[i]->name, from->name))
        return use_common_table(job, from, level->with->ctes[i], level);
  }
  return resolve_table(job, from, innermost);
}

typedef struct {
  source *from;
  int column;
} column_place;

/* The first column that the bare name reaches among leaves [first, last). */
static column_place find_joinable(const scope *level, int first, int last, const char *name) {
  for (int i = first; i < last; i++) {
    source *from = level->leaves.at[i];
    int column = source_column_named(from, name);
    if (column >= 0 && !from->columns[column].is_absorbed) return (column_place){from, column};
  }
  return (column_place){};
}

static expr *bare_reference(admission *job, column_place place, int offset) {
  expr *merged = place.from->columns[place.column].merged;
  return merged ? expr_copy(job->arena, merged) : use_column(job, place.from, place.column, offset);
}

static bool join_on_column(admission *job, source *joined, column_place left, column_place right) {
  arena *a = job->arena;
  source_column *kept = &left.from->columns[left.column],
                *absorbed = &right.from->columns[right.column];
  expr *left_value = bare_reference(job, left, joined->offset),
       *right_value = bare_reference(job, right, joined->offset);
  expr *equal = expr_binary(a, OP_EQ, left_value, right_value);
  if (!equal || !(joined->on = expr_and(a, joined->on, equal))) return false;
  if (joined->join == JOIN_RIGHT) kept->merged = expr_copy(a, right_value);
  if (joined->join == JOIN_FULL)
    kept->merged =
        expr_add(a, expr_call(a, "coalesce", expr_copy(a, left_value)), expr_copy(a, right_value));
  absorbed->is_absorbed = true;
  if (kept->computed || absorbed->computed) job->rewrites |= 1 << REWRITE_VIRTUAL_USING;
  return !failed(a->error);
}

/* Two virtual columns do not make a natural join: a span and a trace would then never match. */
static bool joins_naturally(admission *job, column_place left, column_place right) {
  const source_column *a = &left.from->columns[left.column],
                      *b = &right.from->columns[right.column];
  return !a->is_argument && !b->is_argument && !b->is_rowid && !b->is_absorbed &&
         !(a->computed && b->computed) && !column_is_hidden(job, left.from, left.column) &&
         !column_is_hidden(job, right.from, right.column);
}

/* The leaves from `middle` on are `joined`'s own; those from `first` to `middle` are to its left.
 */
static bool join_by_name(admission *job, source *joined, const scope *level, int first,
                         int middle) {
  for (int i = middle; joined->is_natural && i < level->leaves.count; i++) {
    for (column_place right = {level->leaves.at[i], 0}; right.column < right.from->column_count;
         right.column++) {
      column_place left =
          find_joinable(level, first, middle, right.from->columns[right.column].name);
      if (!spend_effort(job, (int64_t)(middle - first) * right.from->column_count)) return false;
      if (left.from && joins_naturally(job, left, right) &&
          !join_on_column(job, joined, left, right))
        return false;
    }
  }
  for (int i = 0; i < joined->using_count; i++) {
    const char *name = joined->using_names[i];
    column_place left = find_joinable(level, first, middle, name),
                 right = find_joinable(level, middle, level->leaves.count, name);
    if (!left.from || !right.from) {
      error_refuse(job->arena->error, "column_not_allowed", joined->offset,
                   "USING needs a column %s on both sides of the join", name);
      return error_names(job->arena->error, name);
    }
    if (!join_on_column(job, joined, left, right)) return false;
  }
  return true;
}

static bool resolve_leaf(admission *job, source *from, scope *level) {
  if (level->leaves.count == MOST_SOURCES)
    return error_refuse(job->arena->error, "unsupported_syntax", from->offset,
                        "a FROM clause takes at most %d tables", MOST_SOURCES);
  /* A subquery in FROM sees the queries outside, but not the sources beside it. */
  bool ok = from->query ? resolve_query(job, from->query, level->outer) &&
                              offer_query_columns(job, from, nullptr)
                        : resolve_named_source(job, from, level->outer);
  const char *wanted = from->alias ? from->alias : from->name ? from->name : "subquery";
  return ok && (from->label = unique_name(job->arena, &job->names, wanted, '_')) &&
         source_list_add(job->arena, &level->leaves, from);
}

bool resolve_sources(admission *job, source_list list, scope *level) {
  int first = level->leaves.count;
  for (int i = 0; i < list.count; i++) {
    source *from = list.at[i];
    int middle = level->leaves.count;
    bool ok = from->group.count ? resolve_sources(job, from->group, level)
                                : resolve_leaf(job, from, level);
    if (!ok || !join_by_name(job, from, level, first, middle)) return false;
  }
  return true;
}
