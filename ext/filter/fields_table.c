/* span_fields: everything that a filter can name. */
#include "filter/run.h"
#include "index/index.h"

enum { GRAIN, KIND, NAME, TYPE, COUNT, EXAMPLE, PATH, COLUMN_COUNT };
enum { MOST_PATHS = 20000 };

static value constant(const char *string) {
  return text_value(text_of(string));
}

static value *add_row(listed_cursor *cursor, grain g, const char *kind, text name) {
  value *row = name.at ? listed_add_row(cursor, COLUMN_COUNT) : nullptr;
  if (row)
    row[GRAIN] = constant(GRAINS[g].name), row[KIND] = constant(kind), row[NAME] = text_value(name);
  return row;
}

static bool list_fields(listed_cursor *cursor, grain g) {
  static const char *const TYPES[] = {[TYPE_TEXT] = "text",
                                      [TYPE_NUMBER] = "number",
                                      [TYPE_TIME] = "time",
                                      [TYPE_ATTRIBUTE] = "text"};
  connection *c = cursor_connection(&cursor->base);
  for (const field *f = GRAINS[g].fields; f->name; f++) {
    if (!(f->flags & (FIELD_IN_FILTER | FIELD_EVERYDAY)) ||
        !sql_is_readable(c, GRAINS[g].table, field_sql(c, &cursor->memory, g, f)))
      continue;
    value *row = add_row(cursor, g, "field", text_of(f->name));
    if (row) row[TYPE] = constant(TYPES[f->type]);
  }
  return !failed(cursor->memory.error);
}

static text type_names(arena *a, uint32_t types) {
  static const char *const NAMES[] = {[JSON_TRUE] = "boolean",
                                      [JSON_NUMBER] = "number",
                                      [JSON_STRING] = "text",
                                      [JSON_ARRAY] = "array",
                                      [JSON_OBJECT] = "object"};
  buffer names = {};
  if (types & 1 << JSON_FALSE) types |= 1 << JSON_TRUE;
  for (int type = JSON_TRUE; type <= JSON_OBJECT; type++)
    if (types & 1u << type) buffer_format(&names, "%s%s", names.size ? ", " : "", NAMES[type]);
  return arena_adopt(a, &names);
}

/* A string that was cut has lost its closing quote, and perhaps part of an escape. */
static value example_of(arena *a, const census_entry *entry) {
  text json = {entry->example, entry->example_size};
  buffer plain = {};
  if (json_type_of(json) != JSON_STRING) {
    buffer_text(&plain, json);
  } else if (json_skip_string(json.at, json.at + json.size)) {
    json_unescape(&plain, json);
  } else {
    json_unescape(&plain, (text){json.at, text_prefix(json, json.size - 6).size + 1});
    buffer_string(&plain, "…");
  }
  return text_value(arena_adopt(a, &plain));
}

static bool list_attributes(listed_cursor *cursor) {
  connection *c = cursor_connection(&cursor->base);
  arena *a = &cursor->memory;
  census paths = {.most_paths = MOST_PATHS};
  if (can_read(c, "spans", "attributes")) index_take_census(c, &paths, a->error);
  for (uint32_t i = 0; i < paths.paths.count && !failed(a->error); i++) {
    const census_entry *entry = census_entry_of(&paths, i);
    json_step steps[CENSUS_DEPTH];
    json_path path = census_path(&paths, i, steps);
    /* An object's members are listed in its place. */
    if (!entry->count ||
        ((entry->types & ~(1u << JSON_NULL)) == 1 << JSON_OBJECT && path.count < CENSUS_DEPTH))
      continue;
    buffer name = {}, in_sql = {};
    filter_spell_path(&name, path);
    value *row = add_row(cursor, GRAIN_SPAN, "attribute", arena_adopt(a, &name));
    if (!row) break;
    json_path_write(&in_sql, path);
    row[PATH] = text_value(arena_adopt(a, &in_sql));
    row[TYPE] = text_value(type_names(a, entry->types));
    row[COUNT] = integer_value(entry->count);
    row[EXAMPLE] = example_of(a, entry);
  }
  census_free(&paths);
  return !failed(a->error);
}

static bool list_annotations(listed_cursor *cursor, grain g) {
  connection *c = cursor_connection(&cursor->base);
  const char *table = GRAINS[g].annotation_table;
  if (!can_read(c, table, "name")) return true;
  const char *label = can_read(c, table, "label") ? "min(a.label)" : "NULL",
             *score = can_read(c, table, "score") ? "max(a.score)" : "NULL";
  const char *names = listed_name_test(cursor);
  return names &&
         listed_add_query(
             cursor,
             arena_format(&cursor->memory,
                          "SELECT %Q, 'annotation', a.name, CASE WHEN %s IS NULL THEN iif(%s IS "
                          "NULL, NULL, 'score') ELSE iif(%s IS NULL, 'label', 'label, score') END, "
                          "count(*), coalesce(%s, %s), NULL FROM %s a WHERE %s GROUP BY a.name",
                          GRAINS[g].name, label, score, score, label, score, table, names),
             nullptr);
}

static bool fill_fields(listed_cursor *cursor, sqlite3_value *) {
  for (grain g = 0; g < GRAIN_COUNT; g++)
    if (!list_fields(cursor, g) || (g == GRAIN_SPAN && !list_attributes(cursor)) ||
        !list_annotations(cursor, g))
      return false;
  return true;
}

const listing FIELDS_LISTING = {"span_fields",
                                "CREATE TABLE x(grain TEXT, kind TEXT, name TEXT, type TEXT, count "
                                "INTEGER, example, path TEXT)",
                                COLUMN_COUNT, nullptr, fill_fields};
