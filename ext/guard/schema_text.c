/* The schema as commented DDL for a model to read, and as JSON for a program. */
#include "guard/schema_text.h"

#include "base/unicode.h"

enum { MOST_INDEXES_SHOWN = 40, WIDEST_COMMENT = 2000 };

/* Names and descriptions are other people's text, and must not end the comment that they are in. */
static void add_comment_text(buffer *out, const char *before, const char *untrusted) {
  if (!untrusted) return;
  buffer_string(out, before);
  unicode_write_line(out, text_of(untrusted), WIDEST_COMMENT);
}

static void write_preamble(buffer *out, const schema_view *view) {
  const policy *p = view->g->policy;
  buffer_format(out,
                "-- SQLite %s, read-only: one SELECT a call, with :name parameters. Limits: %lld "
                "rows (row_limit up to %lld), %lld ms.\n"
                "-- Functions: SQLite's own (window, JSON, date, math), median(x), percentile(x, "
                "p) with p from 0 to 100.\n",
                sqlite3_libversion(), (long long)p->limits.rows, (long long)p->limits.max_rows,
                (long long)p->limits.timeout_ms);
  if (p->trace_layout && policy_allows_table(p, "spans")) {
    buffer_string(
        out,
        "-- Times are UTC: start_time >= '2026-03-12T00:00:00Z'; end_time - start_time is seconds; "
        "10-minute buckets: datetime(unixepoch(start_time) / 600 * 600, 'unixepoch').\n"
        "-- JSON: x ->> '$.llm.model_name'. a->t means a = t.id. A join to annotations can repeat "
        "a row: count(DISTINCT ...).\n"
        "-- Also: FROM span_filter('latency_ms > 900'), spans_tree(trace_id), span_fields, "
        "annotation_summary; span_text(id).\n");
  }
  if (view->index_advice) buffer_format(out, "-- %s\n", view->index_advice);
  for (int i = 0; i < view->project_count && i < MOST_PROJECTS_SHOWN; i++) {
    add_comment_text(out, i ? "', '" : "-- Projects: '", view->projects[i]);
    if (i + 1 == view->project_count) buffer_string(out, "'\n");
  }
  if (view->project_count > MOST_PROJECTS_SHOWN) buffer_string(out, "' and more\n");
}

static bool shows_column(const shown_table *table, text name) {
  for (int i = 0; i < table->column_count; i++)
    if (text_is_name(name, table->columns[i].name)) return true;
  return false;
}

static void write_outline(buffer *out, const shown_table *table) {
  const known_table *known = table->stored->known;
  const char *separator = ": ";
  for (int i = 0; !known && i < table->column_count; i++, separator = ", ")
    add_comment_text(out, separator, table->columns[i].name);
  for (const char *item = known ? known->outline : nullptr; item && *item;
       item += strspn(item, ", ")) {
    size_t size = strcspn(item, ",");
    if (shows_column(table, (text){item, strcspn(item, ", -")})) {
      buffer_format(out, "%s%.*s", separator, (int)size, item);
      separator = ", ";
    }
    item += size;
  }
}

static void write_heading(buffer *out, const shown_table *table) {
  add_comment_text(out, "-- ", table->stored->name);
  add_comment_text(out, " (", table->description);
  if (table->description) buffer_char(out, ')');
  if (table->row_estimate >= 0) buffer_format(out, " ~%lld rows", (long long)table->row_estimate);
}

static bool mentions_hidden_column(const schema_view *view, const char *table, text prose) {
  for (const policy *p = view->g->policy; p; p = p->outer) {
    const policy_table *entry = policy_table_named(p, table);
    for (int i = 0; entry && i < entry->hidden_count; i++)
      for (size_t at = 0, size = strlen(entry->hidden[i]); at + size <= prose.size; at++)
        if (sqlite3_strnicmp(prose.at + at, entry->hidden[i], (int)size) == 0) return true;
  }
  return false;
}

static bool is_plain_type(const char *type) {
  return type[strspn(
             type, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_ (),")] == '\0';
}

static void write_definition(buffer *out, const shown_table *table) {
  buffer_string(out, "\nCREATE TABLE ");
  print_name(out, table->stored->name);
  buffer_string(out, " (\n");
  for (int i = 0; i < table->column_count && !table->columns[i].is_virtual; i++) {
    const shown_column *column = &table->columns[i];
    buffer_string(out, "  ");
    print_name(out, column->name);
    if (*column->type && is_plain_type(column->type)) buffer_format(out, " %s", column->type);
    buffer_string(out, column->is_key ? " PRIMARY KEY" : column->is_required ? " NOT NULL" : "");
    if (column->references) buffer_string(out, " REFERENCES "), print_name(out, column->references);
    if (i + 1 < table->column_count && !column[1].is_virtual) buffer_char(out, ',');
    add_comment_text(out, " -- ", column->description);
    add_comment_text(out, " -- e.g. ", column->examples);
    buffer_char(out, '\n');
  }
  buffer_string(out, ");\n");
}

static void write_remarks(buffer *out, const schema_view *view, const shown_table *table) {
  const known_table *known = table->stored->known;
  for (int i = 0; i < table->column_count; i++) {
    const shown_column *column = &table->columns[i];
    if (column->is_virtual) {
      buffer_format(out, "-- Virtual column %s %s", column->name, column->type);
      add_comment_text(out, ": ", column->description);
      buffer_char(out, '\n');
    }
    if (known && word_in(column->name, "start_time span_start_time"))
      buffer_format(out, "-- Time column: %s.\n", column->name);
  }
  for (const char *line = known ? known->notes : nullptr; line && *line; line += *line == '\n') {
    text note = {line, strcspn(line, "\n")};
    if (!mentions_hidden_column(view, known->name, note))
      buffer_format(out, "-- %.*s\n", (int)note.size, note.at);
    line += note.size;
  }
}

/* Single-column indexes tell a reader little; these are the ones that a query has to be spelled
 * for. */
static void write_indexes(buffer *out, const schema_view *view, const shown_table *table,
                          int *shown) {
  guarded *g = view->g;
  sqlite3_stmt *rows;
  const char *sql = arena_format(&g->memory,
                                 "SELECT m.sql FROM pragma_index_list(%Q) i JOIN sqlite_master m "
                                 "ON m.name = i.name WHERE m.sql IS NOT NULL AND "
                                 "(i.partial OR (SELECT count(*) > 1 OR min(cid) < 0 FROM "
                                 "pragma_index_info(i.name))) ORDER BY m.name",
                                 table->stored->name);
  connection_prepare_trusted(g->inside, sql, &rows, &g->error);
  while (!failed(&g->error) && *shown < MOST_INDEXES_SHOWN &&
         connection_step_trusted(g->inside, rows, &g->error)) {
    text definition = text_of_column(rows, 0);
    if (!definition.at) error_no_memory(&g->error);
    if (!definition.at || mentions_hidden_column(view, table->stored->name, definition)) continue;
    buffer_text(out, definition);
    buffer_string(out, strstr(definition.at, "--") ? "\n;\n" : ";\n");
    ++*shown;
  }
  sqlite3_finalize(rows);
}

void schema_write_text(buffer *out, const schema_view *view) {
  write_preamble(out, view);
  if (!view->table_count)
    buffer_string(out, "-- No readable table matches. Leave out area, tables and search; or, for a "
                       "database that Phoenix did not lay out, name its tables in a policy.\n");
  int indexes_shown = 0;
  for (int i = 0; i < view->table_count; i++) {
    const shown_table *table = &view->tables[i];
    if (!i || strcmp(table->area, table[-1].area)) buffer_format(out, "\n-- [%s]\n", table->area);
    if (view->detail != DETAIL_BRIEF) buffer_char(out, '\n');
    write_heading(out, table);
    if (view->detail == DETAIL_BRIEF) {
      write_outline(out, table);
      buffer_char(out, '\n');
      continue;
    }
    write_definition(out, table);
    write_remarks(out, view, table);
    if (view->detail == DETAIL_FULL) write_indexes(out, view, table, &indexes_shown);
  }
  if (view->detail == DETAIL_BRIEF && view->table_count)
    buffer_string(out, "\n-- Every column: ask with detail 'detailed' and the tables you need.\n");
}

static void add_member(buffer *out, const char *key, const char *string) {
  if (!string) return;
  buffer_format(out, "%s\"%s\":", out->size && out->at[out->size - 1] == '{' ? "" : ",", key);
  json_write_string(out, text_of(string));
}

static void write_json_table(buffer *out, const shown_table *table) {
  add_member(out, "name", table->stored->name);
  add_member(out, "area", table->area);
  add_member(out, "description", table->description);
  if (table->row_estimate >= 0)
    buffer_format(out, ",\"row_estimate\":%lld", (long long)table->row_estimate);
  buffer_string(out, ",\"columns\":[");
  for (int i = 0; i < table->column_count; i++) {
    const shown_column *column = &table->columns[i];
    buffer_string(out, i ? ",{" : "{");
    add_member(out, "name", column->name);
    add_member(out, "type", column->type);
    add_member(out, "references", column->references);
    add_member(out, "description", column->description);
    if (column->examples) buffer_format(out, ",\"examples\":%s", column->examples);
    buffer_format(out, "%s%s%s}", column->is_key ? ",\"primary_key\":true" : "",
                  column->is_required ? ",\"not_null\":true" : "",
                  column->is_virtual ? ",\"virtual\":true" : "");
  }
  buffer_char(out, ']');
}

void schema_write_json(buffer *out, const schema_view *view) {
  const policy_limits *limits = &view->g->policy->limits;
  buffer_format(out,
                "{\"dialect\":\"sqlite\",\"version\":\"%s\",\"limits\":{\"rows\":%lld,\"max_rows\":"
                "%lld,\"timeout_ms\":%lld}",
                sqlite3_libversion(), (long long)limits->rows, (long long)limits->max_rows,
                (long long)limits->timeout_ms);
  add_member(out, "advice", view->index_advice);
  for (int i = 0; i < view->project_count && i < MOST_PROJECTS_SHOWN; i++) {
    buffer_string(out, i ? "," : ",\"projects\":[");
    json_write_string(out, text_of(view->projects[i]));
  }
  buffer_string(out, view->project_count ? "],\"tables\":[" : ",\"tables\":[");
  for (int i = 0; i < view->table_count; i++) {
    buffer_string(out, i ? ",{" : "{");
    write_json_table(out, &view->tables[i]);
    buffer_char(out, '}');
  }
  buffer_string(out, "]}");
}
