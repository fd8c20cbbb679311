#include "catalog/schema.h"

#include "base/arena.h"

enum { MOST_TABLE_FUNCTIONS = 16 };

typedef struct {
  arena memory;
  int64_t version;
  unsigned data_version;
  bool is_loaded, keeps_index_order;
  schema_table *tables, functions[MOST_TABLE_FUNCTIONS];
  int table_count, function_count;
} schema;

static void release(void *state) {
  arena_free(&((schema *)state)->memory);
}

static bool type_has(const char *type, const char *pattern) {
  return sqlite3_strlike(pattern, type, 0) == 0;
}

affinity affinity_of_type(const char *type) {
  if (type_has(type, "%int%")) return AFFINITY_NUMERIC;
  if (type_has(type, "%char%") || type_has(type, "%clob%") || type_has(type, "%text%"))
    return AFFINITY_TEXT;
  if (!*type || type_has(type, "%blob%")) return AFFINITY_BLOB;
  return type_has(type, "%real%") || type_has(type, "%floa%") || type_has(type, "%doub%")
             ? AFFINITY_REAL
             : AFFINITY_NUMERIC;
}

static const char *copy_column(schema *s, sqlite3_stmt *statement, int column) {
  bool is_null = sqlite3_column_type(statement, column) == SQLITE_NULL;
  text stored = text_of_column(statement, column);
  if (!stored.at && !is_null) error_no_memory(s->memory.error);
  return arena_copy(&s->memory, stored);
}

/* A virtual table keeps its data in ordinary tables that are named after it. */
static void mark_shadows(schema *s) {
  for (int i = 0; i < s->table_count; i++) {
    size_t size = strlen(s->tables[i].name);
    for (int k = 0; s->tables[i].is_virtual && k < s->table_count; k++) {
      const char *name = s->tables[k].name;
      if (strncmp(name, s->tables[i].name, size) == 0 && name[size] == '_' &&
          word_in(name + size + 1,
                  "data idx content docsize config segments segdir stat node parent rowid"))
        s->tables[k].shadow_of = s->tables[i].name;
    }
  }
}

static bool load_tables(connection *c, schema *s, error *e) {
  sqlite3_stmt *rows;
  connection_prepare_trusted(
      c,
      "SELECT name, sql, type = 'view', rootpage = 0, type = 'trigger', name GLOB '" INDEX_PREFIX
      "*' "
      "FROM main.sqlite_master WHERE type <> 'index'",
      &rows, e);
  for (bool is_past_trigger = false; !failed(e) && connection_step_trusted(c, rows, e);) {
    bool is_trigger = sqlite3_column_int(rows, 4), is_of_index = sqlite3_column_int(rows, 5);
    is_past_trigger |= is_trigger && is_of_index;
    if (is_trigger) continue;
    s->keeps_index_order |= is_past_trigger && is_of_index;
    schema_table *table = ARENA_PUSH(&s->memory, s->tables, s->table_count);
    if (!table) break;
    table->name = copy_column(s, rows, 0);
    table->sql = copy_column(s, rows, 1);
    table->is_view = sqlite3_column_int(rows, 2);
    table->is_virtual = !table->is_view && sqlite3_column_int(rows, 3);
  }
  sqlite3_finalize(rows);
  if (failed(e)) return false;
  bool trace_layout = has_trace_layout(c->db);
  if (!trace_layout && sqlite3_errcode(c->db) != SQLITE_ERROR)
    return error_check(e, c->db, sqlite3_errcode(c->db));
  for (int i = 0; trace_layout && i < s->table_count; i++)
    s->tables[i].known = known_table_named(s->tables[i].name);
  mark_shadows(s);
  return true;
}

bool schema_refresh(connection *c, error *e) {
  schema *s = connection_state(c, SLOT_SCHEMA, sizeof *s, release);
  if (!s) return error_no_memory(e);
  write_mark mark = connection_write_mark(c);
  bool is_reading = sqlite3_txn_state(c->db, "main") == SQLITE_TXN_READ;
  if (s->is_loaded && is_reading && mark.data_version == s->data_version) return true;
  int64_t version = -1;
  if (!connection_read_integer(c, "PRAGMA main.schema_version", &version, e)) return false;
  /* A rollback can bring a version number back with another schema. */
  if (!s->is_loaded || version != s->version || mark.in_write) {
    release(s);
    *s = (schema){.memory = {.error = e}, .version = version};
    if (!load_tables(c, s, e)) s->table_count = 0;
  }
  s->is_loaded = !failed(e) && !mark.in_write;
  s->data_version = mark.data_version;
  return !failed(e);
}

static schema *kept_schema(connection *c) {
  return c->slots[SLOT_SCHEMA].state;
}

int64_t schema_version(connection *c) {
  return kept_schema(c)->version;
}

bool schema_was_read_at(connection *c, int64_t version) {
  return kept_schema(c) && kept_schema(c)->is_loaded && kept_schema(c)->version == version;
}

bool schema_keeps_index_order(connection *c) {
  return kept_schema(c)->keeps_index_order;
}

const schema_table *schema_tables(connection *c, int *count) {
  *count = kept_schema(c)->table_count;
  return kept_schema(c)->tables;
}

static bool load_columns(connection *c, schema *s, schema_table *table, error *e) {
  enum { NAME = 1, TYPE, NOT_NULL, KEY = 5, HIDDEN };
  sqlite3_stmt *rows;
  s->memory.error = e;
  connection_prepare_trusted(
      c, arena_format(&s->memory, "PRAGMA main.table_xinfo(%Q)", table->name), &rows, e);
  int key_count = 0, key = -1;
  while (!failed(e) && connection_step_trusted(c, rows, e)) {
    schema_column *column = ARENA_PUSH(&s->memory, table->columns, table->column_count);
    if (!column) break;
    *column = (schema_column){copy_column(s, rows, NAME), copy_column(s, rows, TYPE),
                              .is_argument = sqlite3_column_int(rows, HIDDEN) == 1,
                              .is_key = sqlite3_column_int(rows, KEY) != 0,
                              .is_required = sqlite3_column_int(rows, NOT_NULL)};
    if (column->is_key) key_count++, key = table->column_count - 1;
  }
  sqlite3_finalize(rows);
  if (failed(e)) table->column_count = 0;
  if (!table->column_count) return false;
  table->has_rowid =
      table->function || (!table->is_view && may_have_column(c->db, table->name, "_rowid_"));
  bool is_alias =
      table->has_rowid && key_count == 1 && same_name(table->columns[key].type, "INTEGER");
  table->rowid_column = is_alias ? key : -1;
  return true;
}

static schema_table *find_in(schema_table *tables, int count, const char *name) {
  for (int i = 0; i < count; i++)
    if (same_name(tables[i].name, name)) return &tables[i];
  return nullptr;
}

const schema_table *schema_peek(connection *c, const char *name) {
  schema *s = kept_schema(c);
  return s ? find_in(s->tables, s->table_count, name) : nullptr;
}

const schema_table *schema_find(connection *c, const char *name, error *e) {
  schema *s = kept_schema(c);
  schema_table *table = find_in(s->tables, s->table_count, name);
  if (!table) table = find_in(s->functions, s->function_count, name);
  const table_function *function = table ? nullptr : table_function_named(name);
  if (function) {
    table = &s->functions[s->function_count++];
    *table = (schema_table){.name = function->name, .is_virtual = true, .function = function};
  }
  return table && (table->column_count || load_columns(c, s, table, e)) ? table : nullptr;
}

bool table_has_collation(const schema_table *table) {
  return table->sql && type_has(table->sql, "%collate%");
}

const schema_column *schema_column_named(const schema_table *table, const char *name) {
  for (int i = 0; i < table->column_count; i++)
    if (same_name(table->columns[i].name, name)) return &table->columns[i];
  return nullptr;
}
