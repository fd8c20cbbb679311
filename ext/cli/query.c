/* sqlite-spans query: guarded SQL as an aligned table, CSV or JSON, streamed. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/timestamp.h"
#include "base/unicode.h"
#include "cli/cli.h"
#include "guard/guard.h"

enum { FLUSH_SIZE = 1 << 16, MEASURED_ROWS = 200, MEASURED_BYTES = 1 << 20, WIDEST_COLUMN = 60 };

typedef struct {
  guarded *g;
  buffer out, cell;
  int64_t row_count;
  bool is_terminal;
  /* An aligned table holds its first rows back, until it knows how wide the columns are. */
  size_t *widths;
  buffer held;
  bool is_measured;
} output;

typedef struct {
  void (*begin)(output *o);
  void (*cell)(output *o, int column, value cell);
  void (*end)(output *o);
} format;

static int column_count(const output *o) {
  return o->g->result->column_count;
}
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

static void csv_end(output *o) {
  (void)o;
}

static void json_begin(output *o) {
  buffer_char(&o->out, '[');
}

static void json_cell(output *o, int column, value cell) {
  buffer_string(&o->out, column ? "," : o->row_count ? ",\n{" : "{");
  int repeats = 0;
  for (int i = 0; i < column; i++) repeats += text_equal(column_name(o, i), column_name(o, column));
  json_write_string(&o->out, column_name(o, column));
  /* A reader would keep only one of two equal keys. */
  if (repeats && !o->out.failed) o->out.size--, buffer_format(&o->out, ":%d\"", repeats + 1);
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

static void flush(output *o) {
  error *e = &o->g->error;
  int64_t start = monotonic_micros();
  if (o->out.failed || o->cell.failed || o->held.failed) error_no_memory(e);
  if (!failed(e) &&
      (fwrite(buffer_view(&o->out).at, 1, o->out.size, stdout) != o->out.size || fflush(stdout)))
    error_set(e, SQLITE_IOERR, "cannot write the output: %s", strerror(errno));
  guarded_excuse(o->g, monotonic_micros() - start, o->out.size);
  o->out.size = 0;
}

static void write_rows(guarded *g, const format *style) {
  output o = {.g = g, .is_terminal = isatty(STDOUT_FILENO)};
  style->begin(&o);
  for (; !failed(&g->error) && guarded_step(g); o.row_count++) {
    guarded_keep_rows(g);
    for (int i = 0; i < column_count(&o); i++) {
      value cell;
      if (value_of_column(g->statement, i, &cell) || error_no_memory(&g->error))
        style->cell(&o, i, cell);
    }
    if (o.out.size >= FLUSH_SIZE) flush(&o);
  }
  if (!failed(&g->error)) style->end(&o);
  flush(&o);
  buffer_free(&o.out);
  buffer_free(&o.cell);
  buffer_free(&o.held);
}

static void print_notes(const guarded *g) {
  for (int i = 0; i < g->job.note_count; i++) {
    buffer line = {0};
    unicode_write_line(&line, text_of(g->job.notes[i]), SIZE_MAX);
    if (buffer_terminate(&line)) fprintf(stderr, "note: %s\n", line.at);
    buffer_free(&line);
  }
}

static int run(connection *c, text sql, text params, text rules, const format *style) {
  guarded g;
  if (guarded_begin(&g, c, rules) && guarded_prepare(&g, sql, params, 0, true))
    write_rows(&g, style);
  print_notes(&g);
  guarded_end(&g);
  if (!failed(&g.error)) return EXIT_SUCCESS;
  if (!g.error.code) return cli_fail(&g.error);
  error shown;
  error_clear(&shown);
  if (!strchr(g.error.message, '\n')) error_show_place(&g.error, sql, "statement");
  error_set(&shown, g.error.rc, "%s: %s", g.error.code, g.error.message);
  error_hint(&shown, "%s", g.error.hint);
  return cli_fail(&shown);
}

int cli_query(int count, char **arguments) {
  static const format TABLE = {table_begin, table_cell, table_end},
                      CSV = {csv_begin, csv_cell, csv_end},
                      JSON = {json_begin, json_cell, json_end};
  bool as_csv = false, as_json = false;
  const char *params = NULL, *policy_path = NULL;
  const cli_option options[] = {{"--csv", NULL, &as_csv},
                                {"--json", NULL, &as_json},
                                {"--params", &params, NULL},
                                {"--policy", &policy_path, NULL},
                                {0}};
  if (cli_parse(count, arguments, options) != 2 || (as_csv && as_json)) return cli_usage();
  error e;
  error_clear(&e);
  buffer rules = {0};
  connection *c = !policy_path || cli_read_file(policy_path, &rules, &e)
                      ? cli_open(arguments[0], SQLITE_OPEN_READONLY, &e)
                      : NULL;
  int status = c ? run(c, text_of(arguments[1]), text_of(params), (text){rules.at, rules.size},
                       as_csv    ? &CSV
                       : as_json ? &JSON
                                 : &TABLE)
                 : cli_fail(&e);
  if (c) sqlite3_close(c->db);
  buffer_free(&rules);
  return status;
}
