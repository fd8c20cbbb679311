/* sqlite-spans index: builds, refreshes, watches or removes the column index. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/cli.h"
#include "index/maintain.h"

enum { WATCH_INTERVAL_MS = 1000 };

static volatile sig_atomic_t is_stopping;

static void stop(int) {
  is_stopping = 1;
}

static void show_progress(const index_progress *progress) {
  fprintf(stderr, "\r\033[Kindexing %s: %lld rows so far", progress->table,
          (long long)progress->rows);
}

static bool refresh(connection *c, bool verifies, error *e) {
  index_options options = {verifies, isatty(STDERR_FILENO) ? show_progress : nullptr};
  index_progress progress = {};
  index_refresh(c, &options, &progress, e);
  if (options.report && progress.chunks) fputs("\r\033[K", stderr);
  if (progress.chunks && !failed(e))
    printf("indexed %lld rows in %lld chunks\n", (long long)progress.rows,
           (long long)progress.chunks);
  fflush(stdout);
  return !failed(e);
}

/* A busy writer, or a migration in the middle of a refresh, is a reason to try again. */
static void watch(connection *c, error *e) {
  signal(SIGINT, stop);
  signal(SIGTERM, stop);
  for (bool is_first = true; !is_stopping; is_first = false) {
    if (!refresh(c, is_first, e) && e->rc != SQLITE_BUSY && e->rc != SQLITE_SCHEMA) return;
    error_clear(e);
    if (!is_stopping) sqlite3_sleep(WATCH_INTERVAL_MS);
  }
}

int cli_index(int count, char **arguments) {
  bool watches = false, drops = false, only_reports = false;
  const cli_option options[] = {{"--watch", nullptr, &watches},
                                {"--drop", nullptr, &drops},
                                {"--status", nullptr, &only_reports},
                                {}};
  if (cli_parse(count, arguments, options) != 1 || watches + drops + only_reports > 1)
    return cli_usage();
  error e;
  error_clear(&e);
  connection *c =
      cli_open(arguments[0], only_reports ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE, &e);
  if (!c) return cli_fail(&e);
  if (watches)
    watch(c, &e);
  else if (drops)
    index_drop(c, &e);
  else if (!only_reports)
    refresh(c, true, &e);
  buffer status = {};
  if (!failed(&e) && index_write_status(c, only_reports, &status, &e) && buffer_terminate(&status))
    puts(status.at);
  buffer_free(&status);
  sqlite3_close(c->db);
  return failed(&e) ? cli_fail(&e) : EXIT_SUCCESS;
}
