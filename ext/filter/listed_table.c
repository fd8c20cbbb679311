/* The module behind span_fields, span_documents and annotation_summary. */
#include "filter/run.h"
#include "sql/parse.h"

typedef struct {
  function_table base;
  const listing *listing;
} listed_table;

static const listing *listing_of(const sqlite3_vtab *table) {
  return ((const listed_table *)table)->listing;
}

value *listed_add_row(listed_cursor *cursor, int column_count) {
  value *row = ARENA_ARRAY(&cursor->memory, value, column_count);
  value **slot = row ? ARENA_PUSH(&cursor->memory, cursor->rows, cursor->row_count) : nullptr;
  return slot ? *slot = row : nullptr;
}

bool listed_add_query(listed_cursor *cursor, const char *sql, sqlite3_value *parameter) {
  connection *c = cursor_connection(&cursor->base);
  error *e = cursor->memory.error;
  sqlite3_stmt *statement = nullptr;
  printer p = {.arena = &cursor->memory};
  if (sql && !parameter)
    filter_prepare_indexed(c, &p, sql_parse(&cursor->memory, text_of(sql)), &statement);
  else if (connection_prepare(c, sql, &statement, e))
    error_check(e, c->db, sqlite3_bind_value(statement, 1, parameter));
  while (!failed(e) && connection_step(c, statement, e)) {
    value *row = row_copy(&cursor->memory, statement);
    value **slot = row ? ARENA_PUSH(&cursor->memory, cursor->rows, cursor->row_count) : nullptr;
    if (slot) *slot = row;
  }
  sqlite3_finalize(statement);
  return !failed(e);
}

static int connect(sqlite3 *db, void *aux, int, const char *const *arguments, sqlite3_vtab **table,
                   char **) {
  const listing *wanted = same_name(arguments[0], FIELDS_LISTING.name)    ? &FIELDS_LISTING
                          : same_name(arguments[0], SUMMARY_LISTING.name) ? &SUMMARY_LISTING
                                                                          : &DOCUMENTS_LISTING;
  int rc = table_connect(db, aux, wanted->declaration, sizeof(listed_table), table);
  if (rc == SQLITE_OK) ((listed_table *)*table)->listing = wanted;
  return rc;
}

static int best_index(sqlite3_vtab *table, sqlite3_index_info *plan) {
  const listing *own = listing_of(table);
  plan->estimatedCost = own->argument ? 10 : 1e6;
  plan->estimatedRows = own->argument ? 5 : 100;
  return table_claim_arguments(plan, own->column_count, own->argument != nullptr, &plan->idxNum) < 0
             ? SQLITE_CONSTRAINT
             : SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **cursor) {
  return table_open(table, sizeof(listed_cursor), cursor);
}

static int close_cursor(sqlite3_vtab_cursor *cursor) {
  arena_free(&((listed_cursor *)cursor)->memory);
  sqlite3_free(cursor);
  return SQLITE_OK;
}

static int filter(sqlite3_vtab_cursor *base, int given, const char *, int,
                  sqlite3_value **arguments) {
  listed_cursor *cursor = (listed_cursor *)base;
  const listing *own = listing_of(base->pVtab);
  cursor->position = 0;
  /* With no argument the rows are the same for each outer row of a join. */
  if (!own->argument && cursor->rows) return SQLITE_OK;
  error e;
  error_clear(&e);
  arena_reset(&cursor->memory);
  cursor->memory.error = &e;
  cursor->rows = nullptr;
  cursor->row_count = 0;
  if (own->argument && !given)
    error_set(&e, SQLITE_ERROR, "%s() needs its %s", own->name, own->argument);
  else
    own->fill(cursor, given ? arguments[0] : nullptr);
  cursor->memory.error = nullptr;
  return error_to_table(&e, base->pVtab);
}

static int next(sqlite3_vtab_cursor *cursor) {
  ((listed_cursor *)cursor)->position++;
  return SQLITE_OK;
}

static int eof(sqlite3_vtab_cursor *base) {
  const listed_cursor *cursor = (listed_cursor *)base;
  return cursor->position >= cursor->row_count;
}

static int column(sqlite3_vtab_cursor *base, sqlite3_context *context, int index) {
  const listed_cursor *cursor = (listed_cursor *)base;
  value_result(cursor->rows[cursor->position][index], context);
  return SQLITE_OK;
}

static int rowid(sqlite3_vtab_cursor *cursor, sqlite3_int64 *result) {
  *result = ((listed_cursor *)cursor)->position;
  return SQLITE_OK;
}

const sqlite3_module LISTED_MODULE = {.xConnect = connect,
                                      .xBestIndex = best_index,
                                      .xDisconnect = table_disconnect,
                                      .xOpen = open_cursor,
                                      .xClose = close_cursor,
                                      .xFilter = filter,
                                      .xNext = next,
                                      .xEof = eof,
                                      .xColumn = column,
                                      .xRowid = rowid};
