/* safe_sql_schema(): picks the tables and columns that a request and its policy show. */
#include "guard/schema_text.h"
#include "index/index.h"

typedef struct {
  const char *area, *search;
  text tables;
  bool wants_overview;
} schema_request;

static const policy_column *described_column(const policy_table *entry, const char *name) {
  for (int i = 0; entry && i < entry->column_count; i++)
    if (same_name(entry->columns[i].name, name)) return &entry->columns[i];
  return nullptr;
}

static void show_column(guarded *g, shown_table *table, shown_column column) {
  const char *owner = table->stored->name;
  if (policy_hides_column(g->policy, owner, column.name)) return;
  const policy_column *described =
      described_column(policy_table_named(g->policy, owner), column.name);
  if (described) column.description = described->description, column.examples = described->examples;
  shown_column *slot = ARENA_PUSH(&g->memory, table->columns, table->column_count);
  if (slot) *slot = column;
}

static void show_columns(guarded *g, shown_table *table) {
  const schema_table *stored = table->stored;
  int key_count = 0;
  for (int i = 0; i < stored->column_count; i++) key_count += stored->columns[i].is_key;
  for (int i = 0; i < stored->column_count; i++) {
    const schema_column *c = &stored->columns[i];
    if (!c->is_argument)
      show_column(g, table,
                  (shown_column){c->name, c->type, .is_key = c->is_key && key_count == 1,
                                 .is_required = c->is_required});
  }
  for (const virtual_column *v = VIRTUAL_COLUMNS; v < VIRTUAL_COLUMNS + VIRTUAL_COUNT; v++)
    if (has_virtual_column(stored->known, v) && sql_is_readable(g->inside, stored->name, v->sql))
      show_column(g, table,
                  (shown_column){v->name, v == &VIRTUAL_COLUMNS[VIRTUAL_LATENCY] ? "REAL" : "TEXT",
                                 v->note, .is_virtual = true});
}

static void find_references(guarded *g, shown_table *table) {
  enum { PARENT = 2, CHILD_COLUMN };
  sqlite3_stmt *keys;
  connection_prepare_trusted(
      g->inside, arena_format(&g->memory, "PRAGMA foreign_key_list(%Q)", table->stored->name),
      &keys, &g->error);
  while (!failed(&g->error) && connection_step_trusted(g->inside, keys, &g->error)) {
    const char *parent = arena_copy(&g->memory, text_of_column(keys, PARENT));
    for (int i = 0; parent && policy_allows_table(g->policy, parent) && i < table->column_count;
         i++)
      if (text_is_name(text_of_column(keys, CHILD_COLUMN), table->columns[i].name))
        table->columns[i].references = parent;
  }
  sqlite3_finalize(keys);
}

static bool is_listed(text tables, const char *name) {
  json_items names = json_items_of(tables);
  buffer scratch = {};
  bool found = !tables.at;
  while (!found && json_next(&names))
    found = text_is_name(json_string_text(names.value, &scratch), name);
  buffer_free(&scratch);
  return found;
}

/* The span of row ids, which costs two look-ups where a count would read the table. */
static void estimate_rows(guarded *g, shown_table *table) {
  const schema_table *stored = table->stored;
  if (!stored->has_rowid || stored->is_virtual || stored->is_view) return;
  const char *sql = arena_format(&g->memory,
                                 "SELECT coalesce((SELECT max(_rowid_) FROM \"%w\") - (SELECT "
                                 "min(_rowid_) FROM \"%w\") + 1, 0)",
                                 stored->name, stored->name);
  connection_read_integer(g->inside, sql, &table->row_estimate, &g->error);
}

static void consider(schema_view *view, const schema_request *request, const char *name) {
  guarded *g = view->g;
  if (failed(&g->error) || !policy_allows_table(g->policy, name) ||
      !is_listed(request->tables, name))
    return;
  shown_table table = {.stored = schema_find(g->inside, name, &g->error), .row_estimate = -1};
  if (!table.stored) return;
  const known_table *known = table.stored->known;
  const policy_table *entry = policy_table_named(g->policy, name);
  table.area = known ? known->area : "other";
  table.description = entry && entry->description ? entry->description
                      : known                     ? known->row
                                                  : nullptr;
  if (request->area && !same_name(request->area, table.area)) return;
  show_columns(g, &table);
  bool is_found = !request->search || strcasestr(name, request->search);
  for (int i = 0; !is_found && i < table.column_count; i++)
    is_found = strcasestr(table.columns[i].name, request->search);
  if (!is_found) return;
  if (view->detail != DETAIL_BRIEF) find_references(g, &table);
  if (request->wants_overview) estimate_rows(g, &table);
  shown_table *slot = ARENA_PUSH(&g->memory, view->tables, view->table_count);
  if (slot) *slot = table;
}

static void find_projects(schema_view *view) {
  guarded *g = view->g;
  if (!g->policy->trace_layout || !can_read(g->inside, "projects", "name")) return;
  sqlite3_stmt *rows;
  connection_prepare(g->inside, "SELECT name FROM projects ORDER BY name", &rows, &g->error);
  while (!failed(&g->error) && view->project_count <= MOST_PROJECTS_SHOWN &&
         connection_step(g->inside, rows, &g->error)) {
    const char **slot = ARENA_PUSH(&g->memory, view->projects, view->project_count);
    if (slot) *slot = arena_copy(&g->memory, text_prefix(text_of_column(rows, 0), 200));
  }
  sqlite3_finalize(rows);
}

static bool read_request(schema_view *view, text options, schema_request *request, bool *is_json) {
  guarded *g = view->g;
  const char *detail = "brief", *format = "text";
  if (!option_text(&g->memory, options, "area", &request->area) ||
      !option_text(&g->memory, options, "search", &request->search) ||
      !option_text(&g->memory, options, "detail", &detail) ||
      !option_text(&g->memory, options, "format", &format) ||
      !option_flag(options, "overview", &request->wants_overview, &g->error))
    return false;
  request->tables = option_named(options, "tables");
  const char *fault = !word_in(detail, "brief detailed full")
                          ? "detail must be brief, detailed or full"
                      : !word_in(format, "text json") ? "format must be text or json"
                      : request->tables.at && json_type_of(request->tables) != JSON_ARRAY
                          ? "tables must be an array of names"
                          : nullptr;
  *is_json = same_name(format, "json");
  view->detail = same_name(detail, "full")                   ? DETAIL_FULL
                 : same_name(detail, "detailed") || *is_json ? DETAIL_DETAILED
                                                             : DETAIL_BRIEF;
  return !fault || error_refuse(&g->error, "invalid_argument", NO_OFFSET, "%s", fault);
}

static void describe(guarded *g, text options, buffer *out, bool *is_json) {
  schema_view view = {.g = g};
  schema_request request = {};
  if (!read_request(&view, options, &request, is_json)) return;
  int count;
  const schema_table *tables = schema_tables(g->inside, &count);
  for (const known_table *known = KNOWN_TABLES; g->policy->trace_layout && known->name; known++)
    consider(&view, &request, known->name);
  for (int i = 0; i < count; i++)
    if (!tables[i].known) consider(&view, &request, tables[i].name);
  if (request.wants_overview) find_projects(&view);
  view.index_advice = index_advice(g->inside, &g->error);
  if (!failed(&g->error)) (*is_json ? schema_write_json : schema_write_text)(out, &view);
  if (failed(&g->error)) guarded_classify(g);
}

void schema_function(sqlite3_context *context, int count, sqlite3_value **arguments) {
  text options = count ? text_of_argument(arguments[0]) : NO_TEXT;
  if (count && !options.at && sqlite3_value_type(arguments[0]) != SQLITE_NULL)
    return sqlite3_result_error_nomem(context);
  guarded g;
  buffer out = {}, policy_text = {};
  bool is_json = false;
  error_clear(&g.error);
  if (options_check(&options, "area tables detail search policy format overview", &g.error)) {
    if (guarded_begin(&g, sqlite3_user_data(context), option_policy(options, &policy_text)))
      describe(&g, options, &out, &is_json);
    guarded_end(&g);
  }
  guarded_reply(&g, &out, is_json, context);
  if (policy_text.failed) sqlite3_result_error_nomem(context);
  buffer_free(&policy_text);
}
