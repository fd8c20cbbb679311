/* The expressions that a chunk holds ready: columns, latency, and JSON paths in their many
 * spellings. */
#include "index/plan.h"

static bool is_stored_column(const expr *e, const char *name) {
  return e->kind == EXPR_COLUMN && e->source->table && same_name(column_of(e)->name, name);
}

static bool is_plain_label(text label) {
  for (size_t i = 0; i < label.size; i++)
    if (!is_letter(label.at[i]) && label.at[i] != '_' && (!i || !is_digit(label.at[i])))
      return false;
  return label.size;
}

/* Appends the steps that a constant spells. Escapes differ between versions of SQLite. */
static bool add_steps(planner *p, expr *constant, bool takes_label, json_path *path) {
  constant = see_through(constant);
  if (!is_text_constant(constant)) return false;
  text spelling = constant->constant.bytes;
  json_path more = {&(json_step){.key = spelling}, 1};
  if (memchr(spelling.at, '\\', spelling.size) || memchr(spelling.at, '\0', spelling.size))
    return false;
  if (!(takes_label && is_plain_label(spelling)) && !json_path_parse(&p->work, spelling, &more))
    return false;
  for (int i = 0; i < more.count; i++) {
    json_step *step = ARENA_PUSH(&p->work, path->steps, path->count);
    if (!step) return false;
    *step = more.steps[i];
  }
  return true;
}

/* The column at the start of `document -> 'a' -> 'b'`, with those steps added to `path`. */
static const expr *follow_arrows(planner *p, expr *document, json_path *path) {
  document = see_through(document);
  if (!is_binary(document, OP_ARROW)) return document;
  const expr *start = follow_arrows(p, argument(document, 0), path);
  return start && add_steps(p, argument(document, 1), true, path) ? start : nullptr;
}

/* The name of the table's JSON column, if `e` is that column. */
static const char *document_named(const expr *e) {
  int number = e && e->kind == EXPR_COLUMN && e->source->table
                   ? indexed_table_number(e->source->table->name)
                   : -1;
  const char *column = number < 0 ? nullptr : INDEXED_TABLES[number].json_column;
  return column && is_stored_column(e, column) ? column : nullptr;
}

static text other_paths_of(planner *p, const char *column) {
  return text_of(arena_format(&p->work, "%s" OTHER_PATHS, column));
}

static bool recognize_validity(planner *p, expr *e, leaf *result) {
  if (!is_call(e, "json_valid") || e->arguments.count != 1) return false;
  const expr *document = see_through(argument(e, 0));
  const char *column = document_named(document);
  if (!column || !schema_column_named(document->source->table, column)->is_required) return false;
  result->kind = LEAF_IS_VALID, result->name = other_paths_of(p, column);
  return true;
}

static bool recognize_path(planner *p, expr *e, leaf *result) {
  bool is_arrow = is_binary(e, OP_DOUBLE_ARROW);
  if (!is_arrow &&
      !((is_call(e, "json_extract") || is_call(e, "spans_attribute")) && e->arguments.count == 2))
    return false;
  json_path path = {};
  const char *column = document_named(follow_arrows(p, argument(e, 0), &path));
  if (!column || !add_steps(p, argument(e, 1), is_arrow, &path)) return false;
  int keys = 0;
  while (keys < path.count && keys < CENSUS_DEPTH && path.steps[keys].key.at) keys++;
  if (!keys) return false;
  result->kind = keys == path.count ? LEAF_PATH : LEAF_INSIDE_PATH;
  result->name = path_column_name(&p->work, column, (json_path){path.steps, keys});
  result->other_paths = other_paths_of(p, column);
  return true;
}

bool recognize_leaf(planner *p, expr *e, leaf *result) {
  *result = (leaf){.kind = LEAF_COLUMN, .source_sql = e};
  if (e->kind == EXPR_COLUMN) result->name = text_of(column_of(e)->name);
  if (is_call(e, "spans_latency_ms") && e->arguments.count == 2 &&
      is_stored_column(see_through(argument(e, 0)), "start_time") &&
      is_stored_column(see_through(argument(e, 1)), "end_time"))
    result->name = TEXT(LATENCY_COLUMN);
  if (e->is_parent_row) result->kind = LEAF_PARENT_ROW, result->name = TEXT(PARENT_COLUMN);
  return result->name.at || recognize_path(p, e, result) || recognize_validity(p, e, result);
}
