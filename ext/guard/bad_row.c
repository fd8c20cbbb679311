/* Says which stored row made a guarded statement fail, since SQLite's own errors do not. */
#include "guard/internal.h"

/* The row id is shown only where the statement itself could have selected it. */
static bool find_row(guarded *g, const schema_table *table, const schema_column *column,
                     const char *test, int64_t *id) {
  error ignored;
  error_clear(&ignored);
  sqlite3_stmt *search;
  char *sql = sqlite3_mprintf(
      "SELECT id FROM (SELECT _rowid_ id, \"%w\" x FROM main.\"%w\") WHERE %s LIMIT 1",
      column->name, table->name, test);
  bool is_found = connection_prepare(g->inside, sql, &search, &ignored) &&
                  connection_step(g->inside, search, &ignored) &&
                  sqlite3_column_type(search, 0) == SQLITE_INTEGER;
  if (is_found) *id = sqlite3_column_int64(search, 0);
  sqlite3_finalize(search);
  sqlite3_free(sql);
  return is_found;
}

/* Looks through the columns that this call has read, which the sandbox lists as "table\0column". */
static void name_row(guarded *g, const char *types, const char *test, const char *fault) {
  sandbox *box = sandbox_of(g->inside);
  error *e = &g->error;
  box->trial_opcodes = 0;
  for (uint32_t i = 0; i < box->host_allowed.count && !box->stopped; i++) {
    text key = intern_key(&box->host_allowed, i);
    const char *names = arena_copy(&g->memory, key);
    const schema_table *table = names ? schema_peek(g->inside, names) : nullptr;
    if (!table || !table->has_rowid || table->is_virtual || strlen(names) == key.size) continue;
    const schema_column *column = schema_column_named(table, names + strlen(names) + 1);
    int64_t id;
    if (!column || !word_in(column->type, types) || !find_row(g, table, column, test, &id))
      continue;
    size_t used = strlen(e->message);
    sqlite3_snprintf((int)(sizeof e->message - used), e->message + used,
                     ": in %s, the row with %s %lld has %s in %s", table->name,
                     table->rowid_column < 0 ? "rowid" : table->columns[table->rowid_column].name,
                     (long long)id, fault, column->name);
    return;
  }
}

void name_malformed_row(guarded *g) {
  name_row(g, "JSON JSONB", "x IS NOT NULL AND NOT json_valid(x)", "text that is not JSON");
}

void name_oversized_row(guarded *g) {
  char test[64];
  sqlite3_snprintf(sizeof test, test, "length(CAST(x AS BLOB)) > %d",
                   sandbox_of(g->inside)->longest_value);
  sqlite3_limit(g->inside->db, SQLITE_LIMIT_LENGTH, ANY_LENGTH);
  name_row(g, "JSON JSONB TEXT VARCHAR BLOB", test, "more than that");
}
