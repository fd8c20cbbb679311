/* sqlite-spans query: streams the rows of guarded SQL. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/timestamp.h"
#include "base/unicode.h"
#include "cli/cli.h"
#include "cli/formats.h"

enum { FLUSH_SIZE = 1 << 16 };

static void flush(output *o) {
  error *e = &o->g->error;
  int64_t start = monotonic_micros();
  if (o->out.failed || o->cell.failed || o->held.failed) error_no_memory(e);
  if (!failed(e) && o->out.size &&
      (fwrite(o->out.at, 1, o->out.size, stdout) != o->out.size || fflush(stdout)))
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
    buffer line = {};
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
  bool as_csv = false, as_json = false;
  const char *params = nullptr, *policy_path = nullptr;
  const cli_option options[] = {{"--csv", nullptr, &as_csv},
                                {"--json", nullptr, &as_json},
                                {"--params", &params, nullptr},
                                {"--policy", &policy_path, nullptr},
                                {}};
  if (cli_parse(count, arguments, options) != 2 || (as_csv && as_json)) return cli_usage();
  error e;
  error_clear(&e);
  buffer rules = {};
  connection *c = !policy_path || cli_read_file(policy_path, &rules, &e)
                      ? cli_open(arguments[0], SQLITE_OPEN_READONLY, &e)
                      : nullptr;
  int status = c ? run(c, text_of(arguments[1]), text_of(params), (text){rules.at, rules.size},
                       as_csv    ? &CSV_FORMAT
                       : as_json ? &JSON_FORMAT
                                 : &TABLE_FORMAT)
                 : cli_fail(&e);
  if (c) sqlite3_close(c->db);
  buffer_free(&rules);
  return status;
}
