#include "cli/formats.h"

#include "base/unicode.h"

enum { MEASURED_ROWS = 200, MEASURED_BYTES = 1 << 20, WIDEST_COLUMN = 60 };

static text column_name(const output *o, int column) {
  return text_of(o->g->result->columns[column].name);
}

static void write_number(buffer *out, value number) {
  if (number.type == VALUE_REAL && __builtin_isinf(number.real))
    buffer_string(out, number.real < 0 ? "-Inf" : "Inf");
  else
    json_write_cell(out, number);
}

/* A spreadsheet runs a cell that begins like a formula, quoted or not; an apostrophe stops it. */
static void csv_cell(output *o, int column, value cell) {
  if (column) buffer_char(&o->out, ',');
  if (value_is_number(cell)) write_number(&o->out, cell);
  if (cell.type >= VALUE_TEXT) {
    text first = text_trim(cell.bytes);
    o->cell.size = 0;
    if ((first.size && first.at[0] && strchr("=+-@", first.at[0])) ||
        (cell.bytes.size && (cell.bytes.at[0] == '\t' || cell.bytes.at[0] == '\r')))
      buffer_char(&o->cell, '\'');
    if (o->is_terminal)
      unicode_write_block(&o->cell, cell.bytes);
    else
      buffer_text(&o->cell, cell.bytes);
    const char *plain = buffer_terminate(&o->cell);
    bool is_quoted = plain && (!o->cell.size || strcspn(plain, "\",;\t\r\n") < o->cell.size);
    if (is_quoted) buffer_char(&o->out, '"');
    for (size_t i = 0; i < o->cell.size; i++) {
      if (o->cell.at[i] == '"') buffer_char(&o->out, '"');
      buffer_char(&o->out, o->cell.at[i]);
    }
    if (is_quoted) buffer_char(&o->out, '"');
  }
  if (column + 1 == column_count(o)) buffer_char(&o->out, '\n');
}

static void csv_begin(output *o) {
  for (int i = 0; i < column_count(o); i++) csv_cell(o, i, text_value(column_name(o, i)));
}

static void csv_end(output *) {}

static void json_begin(output *o) {
  buffer_char(&o->out, '[');
}

static bool is_column_name(const output *o, text name, int suffix) {
  char ending[16];
  size_t size = strlen(sqlite3_snprintf(sizeof ending, ending, ":%d", suffix));
  for (int i = 0; i < column_count(o); i++) {
    text other = column_name(o, i);
    if (other.size == name.size + size && text_equal((text){other.at, name.size}, name) &&
        text_is((text){other.at + name.size, size}, ending))
      return true;
  }
  return false;
}

/* A reader would keep only one of two equal keys. Gives 1 for the first. */
static int suffix_of(const output *o, int column) {
  int suffix = 1;
  for (int i = 0; i < column; i++) {
    if (!text_equal(column_name(o, i), column_name(o, column))) continue;
    do suffix++;
    while (is_column_name(o, column_name(o, column), suffix));
  }
  return suffix;
}

static void json_cell(output *o, int column, value cell) {
  buffer_string(&o->out, column ? "," : o->row_count ? ",\n{" : "{");
  int suffix = suffix_of(o, column);
  json_write_string(&o->out, column_name(o, column));
  if (suffix > 1 && !o->out.failed) o->out.size--, buffer_format(&o->out, ":%d\"", suffix);
  buffer_char(&o->out, ':');
  json_write_cell(&o->out, cell);
  if (column + 1 == column_count(o)) buffer_char(&o->out, '}');
}

static void json_end(output *o) {
  buffer_string(&o->out, "]\n");
}

static void pad(buffer *out, char filler, size_t count) {
  while (count--) buffer_char(out, filler);
}

static void place_cell(output *o, int column, text shown, bool is_number) {
  size_t width = unicode_width(shown),
         gap = width < o->widths[column] ? o->widths[column] - width : 0;
  bool is_last = column + 1 == column_count(o);
  pad(&o->out, ' ', is_number ? gap : 0);
  buffer_text(&o->out, shown);
  pad(&o->out, ' ', is_last ? 0 : 2 + (is_number ? 0 : gap));
  if (is_last) buffer_char(&o->out, '\n');
}

/* Each held cell is a letter for its alignment, its printable text, and a NUL. */
static void release_held(output *o) {
  o->is_measured = true;
  int count = column_count(o), cell = 0;
  for (size_t at = 0; !o->held.failed && at < o->held.size; at += strlen(o->held.at + at) + 1) {
    place_cell(o, cell % count, text_of(o->held.at + at + 1), o->held.at[at] == 'R');
    for (int i = 0; cell + 1 == count && i < count; i++) {
      pad(&o->out, '-', o->widths[i]);
      buffer_string(&o->out, i + 1 < count ? "  " : "\n");
    }
    cell++;
  }
}

static void table_cell(output *o, int column, value cell) {
  o->cell.size = 0;
  if (value_is_number(cell)) write_number(&o->cell, cell);
  size_t width =
      cell.type >= VALUE_TEXT ? unicode_write_line(&o->cell, cell.bytes, SIZE_MAX) : o->cell.size;
  if (o->is_measured) return place_cell(o, column, buffer_view(&o->cell), value_is_number(cell));
  if (width > WIDEST_COLUMN) width = WIDEST_COLUMN;
  if (width > o->widths[column]) o->widths[column] = width;
  buffer_char(&o->held, value_is_number(cell) ? 'R' : 'L');
  buffer_text(&o->held, buffer_view(&o->cell));
  buffer_char(&o->held, '\0');
  if (column + 1 == column_count(o) &&
      (o->row_count == MEASURED_ROWS || o->held.size > MEASURED_BYTES))
    release_held(o);
}

static void table_begin(output *o) {
  o->widths = ARENA_ARRAY(&o->g->memory, size_t, column_count(o));
  for (int i = 0; o->widths && i < column_count(o); i++)
    table_cell(o, i, text_value(column_name(o, i)));
}

static void table_end(output *o) {
  if (!o->is_measured) release_held(o);
}

const format TABLE_FORMAT = {table_begin, table_cell, table_end},
             CSV_FORMAT = {csv_begin, csv_cell, csv_end},
             JSON_FORMAT = {json_begin, json_cell, json_end};
