/* spans_guard: creating it in temp installs the profile, and its one row shows what is in force. */
#include "base/table.h"
#include "guard/internal.h"
#include "sql/lexer.h"

enum { COLUMN_TABLES, COLUMN_HIDDEN, COLUMN_LIMITS, COLUMN_POLICY };
enum { ARGUMENT_DATABASE = 1, ARGUMENT_NAME, ARGUMENT_POLICY };

typedef struct {
  sqlite3_vtab_cursor base;
  bool is_done;
} profile_cursor;

/* A database file can hold any CREATE statement, so one in main must do nothing. */
static int connect(sqlite3 *db, void *aux, int, const char *const *arguments, sqlite3_vtab **table,
                   char **message) {
  if (strcmp(arguments[ARGUMENT_DATABASE], "temp")) {
    *message = sqlite3_mprintf(
        "spans_guard belongs in temp: CREATE VIRTUAL TABLE temp.guard USING spans_guard");
    return SQLITE_ERROR;
  }
  return table_connect(db, aux, "CREATE TABLE x(tables, hidden_columns, limits, policy)",
                       sizeof(function_table), table);
}

static void install(connection *c, int count, const char *const *arguments, error *e) {
  arena a = {.error = e};
  text json = NO_TEXT;
  const token *given =
      count > ARGUMENT_POLICY ? sql_tokenize(&a, text_of(arguments[ARGUMENT_POLICY])) : nullptr;
  if (given &&
      (count > ARGUMENT_POLICY + 1 || given[0].kind != TOKEN_STRING || given[1].kind != TOKEN_END))
    error_set(e, SQLITE_ERROR,
              "spans_guard takes one argument, the policy as JSON in single quotes");
  else if (given)
    json = token_unquote(&a, given);
  if (!failed(e) && profile_install(c, json, nullptr, nullptr, e))
    profile_name_table(c, arguments[ARGUMENT_NAME], e);
  arena_free(&a);
}

/* A CREATE in temp does not check the main schema. Reloading that also frees the table that is
 * being created, and its arguments, so SQLite has to start the statement again. */
static bool hold_schema(connection *c, sqlite3_stmt **snapshot, error *e) {
  if (!connection_begin_reading(c, snapshot, e)) return false;
  return !sqlite3_stmt_status(*snapshot, SQLITE_STMTSTATUS_REPREPARE, 0) ||
         error_set(e, SQLITE_SCHEMA, "database schema has changed");
}

static bool runs_alone(connection *c) {
  sqlite3_stmt *first = connection_next_running(c, nullptr);
  return first && !connection_next_running(c, first);
}

static int create(sqlite3 *db, void *aux, int count, const char *const *arguments,
                  sqlite3_vtab **table, char **message) {
  int rc = connect(db, aux, count, arguments, table, message);
  if (rc != SQLITE_OK) return rc;
  error e;
  error_clear(&e);
  sqlite3_stmt *snapshot;
  if (hold_schema(aux, &snapshot, &e)) install(aux, count, arguments, &e);
  /* If memory has run out meanwhile, this rolls back, and so frees the table too. */
  rc = sqlite3_finalize(snapshot);
  if (!failed(&e) && error_check(&e, db, rc)) return SQLITE_OK;
  table_disconnect(*table);
  *table = nullptr;
  /* Beside another open statement, SQLite would start again without undoing the first attempt. */
  bool cannot_restart = e.rc == SQLITE_SCHEMA && !runs_alone(aux);
  if (cannot_restart)
    error_hint(&e, "close the connection's open statements, and create the guard again");
  *message = error_text(&e);
  return cannot_restart ? SQLITE_ERROR : e.rc;
}

static int best_index(sqlite3_vtab *, sqlite3_index_info *plan) {
  plan->estimatedCost = 1;
  return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **cursor) {
  return table_open(table, sizeof(profile_cursor), cursor);
}

static int filter(sqlite3_vtab_cursor *cursor, int, const char *, int, sqlite3_value **) {
  connection *c = cursor_connection(cursor);
  ((profile_cursor *)cursor)->is_done = !profile_policy_text(c);
  error e;
  error_clear(&e);
  return schema_refresh(c, &e) ? SQLITE_OK : e.rc;
}

static int next(sqlite3_vtab_cursor *cursor) {
  ((profile_cursor *)cursor)->is_done = true;
  return SQLITE_OK;
}

static int eof(sqlite3_vtab_cursor *cursor) {
  return ((profile_cursor *)cursor)->is_done;
}

static void add_item(buffer *list, const char *table, const char *column) {
  char *name = sqlite3_mprintf("%s%s%s", table, column ? "." : "", column);
  if (list->size > 1) buffer_char(list, ',');
  json_write_string(list, text_of(name));
  list->failed |= !name;
  sqlite3_free(name);
}

static void write_names(buffer *out, connection *c, bool hidden_columns) {
  int count;
  const schema_table *tables = schema_tables(c, &count);
  buffer_char(out, '[');
  for (int i = 0; i < count; i++) {
    if (!policy_allows_table(c->policy, tables[i].name)) continue;
    const policy_table *entry = policy_table_named(c->policy, tables[i].name);
    if (!hidden_columns) add_item(out, tables[i].name, nullptr);
    for (int k = 0; hidden_columns && entry && k < entry->hidden_count; k++)
      add_item(out, tables[i].name, entry->hidden[k]);
  }
  buffer_char(out, ']');
}

static int column(sqlite3_vtab_cursor *cursor, sqlite3_context *context, int index) {
  connection *c = cursor_connection(cursor);
  const policy_limits *limits = &c->policy->limits;
  buffer out = {};
  if (index == COLUMN_POLICY)
    buffer_string(&out, profile_policy_text(c));
  else if (index == COLUMN_LIMITS)
    buffer_format(&out,
                  "{\"rows\":%lld,\"max_rows\":%lld,\"row_bytes\":%lld,\"response_bytes\":%lld,"
                  "\"timeout_ms\":%lld}",
                  (long long)limits->rows, (long long)limits->max_rows,
                  (long long)limits->row_bytes, (long long)limits->response_bytes,
                  (long long)limits->timeout_ms);
  else
    write_names(&out, c, index == COLUMN_HIDDEN);
  buffer_result(&out, context);
  return SQLITE_OK;
}

static int rowid(sqlite3_vtab_cursor *, sqlite3_int64 *result) {
  *result = 1;
  return SQLITE_OK;
}

const sqlite3_module PROFILE_MODULE = {.xCreate = create,
                                       .xConnect = connect,
                                       .xBestIndex = best_index,
                                       .xDisconnect = table_disconnect,
                                       .xDestroy = table_disconnect,
                                       .xOpen = open_cursor,
                                       .xClose = table_close,
                                       .xFilter = filter,
                                       .xNext = next,
                                       .xEof = eof,
                                       .xColumn = column,
                                       .xRowid = rowid};
