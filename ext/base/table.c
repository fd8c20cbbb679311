#include "base/table.h"

#include "base/number.h"

static void *zeroed(size_t size) {
  void *memory = sqlite3_malloc64(size);
  return memory ? memset(memory, 0, size) : nullptr;
}

int table_connect(sqlite3 *db, void *aux, const char *declaration, size_t size,
                  sqlite3_vtab **table) {
  connection *c = aux;
  statement_author outer = c->author;
  c->author = AUTHOR_TRUSTED; /* older SQLite shows a declaration to the authorizer as a write */
  int rc = declaration ? sqlite3_declare_vtab(db, declaration) : SQLITE_NOMEM;
  c->author = outer;
  if (rc != SQLITE_OK) return rc;
  function_table *created = zeroed(size);
  if (!created) return SQLITE_NOMEM;
  created->connection = c;
  *table = &created->base;
  return SQLITE_OK;
}

static void drop_spare(function_table *table) {
  if (table->spare) table->free_spare(table->spare);
}

int table_disconnect(sqlite3_vtab *table) {
  drop_spare((function_table *)table);
  sqlite3_free(table);
  return SQLITE_OK;
}

int table_open(sqlite3_vtab *base, size_t size, sqlite3_vtab_cursor **cursor) {
  function_table *table = (function_table *)base;
  *cursor = table->spare ? table->spare : zeroed(size);
  table->spare = nullptr;
  return *cursor ? SQLITE_OK : SQLITE_NOMEM;
}

int table_keep_cursor(sqlite3_vtab_cursor *cursor, void (*free_cursor)(sqlite3_vtab_cursor *)) {
  function_table *table = (function_table *)cursor->pVtab;
  drop_spare(table);
  table->spare = cursor, table->free_spare = free_cursor;
  return SQLITE_OK;
}

int table_close(sqlite3_vtab_cursor *cursor) {
  sqlite3_free(cursor);
  return SQLITE_OK;
}

void table_number_plan(sqlite3_vtab *table, buffer *spelled) {
  number_write_integer(spelled, (int64_t)++((function_table *)table)->plan_count);
  buffer_char(spelled, ' ');
}

int table_set_plan(sqlite3_index_info *plan, buffer *spelled) {
  if (!buffer_terminate(spelled)) return buffer_free(spelled), SQLITE_NOMEM;
  plan->idxStr = spelled->at;
  plan->needToFreeIdxStr = 1;
  return SQLITE_OK;
}

uint64_t table_plan_number(const char **spelled) {
  uint64_t number = 0;
  for (char digit; (digit = *(*spelled)++) != ' ';) number = number * 10 + (uint64_t)(digit - '0');
  return number;
}

int table_claim_arguments(sqlite3_index_info *plan, int first, int count, int *given) {
  int claimed = 0;
  *given = 0;
  for (int argument = 0; argument < count; argument++) {
    int usable = -1;
    bool is_present = false;
    for (int i = 0; i < plan->nConstraint; i++) {
      const struct sqlite3_index_constraint *constraint = &plan->aConstraint[i];
      if (constraint->iColumn != first + argument || constraint->op != SQLITE_INDEX_CONSTRAINT_EQ)
        continue;
      is_present = true;
      if (constraint->usable) usable = i;
    }
    if (!is_present) continue;
    if (usable < 0) return -1;
    plan->aConstraintUsage[usable].argvIndex = ++claimed;
    plan->aConstraintUsage[usable].omit = 1;
    *given |= 1 << argument;
  }
  return claimed;
}
