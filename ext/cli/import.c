/* sqlite-spans import: streams files, gzipped or not, into the importer, as one transaction. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/timestamp.h"
#include "base/unicode.h"
#include "cli/cli.h"
#include "import/import.h"

enum { CHUNK = 1 << 20, PROGRESS_MICROS = 200000 };

/* Killed outright, we would leave a journal that a read-only reader cannot roll back. */
static volatile sig_atomic_t was_stopped;

static void note_stop(int) {
  was_stopped = 1;
}

static int is_stopped(void *) {
  return was_stopped;
}

static void catch_signals(sqlite3 *db) {
  struct sigaction action = {.sa_handler = note_stop, .sa_flags = SA_RESETHAND};
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  signal(SIGXFSZ, SIG_IGN);
  sqlite3_progress_handler(db, 1000, is_stopped, nullptr);
}

typedef struct {
  const import_summary *summary;
  bool is_wanted, is_shown;
  int64_t next;
} progress;

static void show_progress(progress *p, int64_t done, int64_t size) {
  if (!p->is_wanted || monotonic_micros() < p->next) return;
  p->next = monotonic_micros() + PROGRESS_MICROS;
  p->is_shown = true;
  fprintf(stderr, "\r\033[K%lld spans, %lld annotations, %lld MB", (long long)p->summary->spans,
          (long long)p->summary->annotations, (long long)(done / 1000000));
  if (size > 0) fprintf(stderr, " (%d%%)", (int)(100 * done / size));
}

static const char *shown_name(const char *path) {
  return strcmp(path, "-") ? path : "standard input";
}

static bool system_failed(const char *path, error *e) {
  return error_set(e, SQLITE_IOERR, "%s: %s", shown_name(path), strerror(errno));
}

static int open_input(const char *path, error *e) {
  int file = strcmp(path, "-") ? open(path, O_RDONLY) : dup(STDIN_FILENO);
  if (file < 0) system_failed(path, e);
  return file;
}

/* A pipe may stall for any time, so it is read to its end before Phoenix's database is locked.
 * Gives the copy, or -1 for a plain file. */
static int copy_if_pipe(const char *path, error *e) {
  struct stat status;
  if ((strcmp(path, "-") ? stat(path, &status) : fstat(STDIN_FILENO, &status)) != 0 ||
      S_ISREG(status.st_mode))
    return -1;
  int source = open_input(path, e), copy = -1;
  FILE *spool = source < 0 ? nullptr : tmpfile();
  char bytes[1 << 16];
  ssize_t size = -1;
  while (spool && (size = read(source, bytes, sizeof bytes)) > 0)
    if (fwrite(bytes, 1, (size_t)size, spool) != (size_t)size) break;
  if (size || fflush(spool) || (copy = dup(fileno(spool))) < 0) system_failed(path, e);
  if (spool) fclose(spool);
  if (source >= 0) close(source);
  if (copy >= 0) lseek(copy, 0, SEEK_SET);
  return copy;
}

static void check_read(gzFile source, const char *path, error *e) {
  int code;
  gzerror(source, &code);
  if (code == Z_ERRNO)
    system_failed(path, e);
  else if (code != Z_OK)
    error_set(e, SQLITE_IOERR, "%s: the gzip data is %s", shown_name(path),
              code == Z_BUF_ERROR ? "cut short" : "damaged");
}

/* Closes `file`. zlib passes on what is not gzip as it is. */
static void feed_file(importer *job, const char *path, int file, progress *p, error *e) {
  struct stat status;
  int64_t size = fstat(file, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
  gzFile source = gzdopen(file, "rb");
  if (!source) {
    close(file);
    error_no_memory(e);
    return;
  }
  gzbuffer(source, 1 << 17);
  import_start_file(job, shown_name(path));
  buffer pending = {};
  for (bool is_last = false; !is_last && !failed(e);) {
    /* An unfinished document is read again from its start, so what is added must keep pace. */
    size_t wanted = pending.size > CHUNK ? pending.size : CHUNK;
    if (wanted > IMPORT_LARGEST_DOCUMENT - pending.size)
      wanted = IMPORT_LARGEST_DOCUMENT - pending.size;
    if (!buffer_reserve(&pending, wanted)) error_no_memory(e);
    size_t got = failed(e) ? 0 : gzfread(pending.at + pending.size, 1, wanted, source);
    check_read(source, path, e);
    if (was_stopped) error_set(e, SQLITE_INTERRUPT, "stopped");
    pending.size += got;
    is_last = got < wanted;
    size_t taken = import_feed(job, buffer_view(&pending), is_last);
    pending.size -= taken;
    if (taken) memmove(pending.at, pending.at + taken, pending.size);
    show_progress(p, gzoffset(source), size);
  }
  buffer_free(&pending);
  gzclose(source);
}

static void import_files(connection *c, import_options options, char **paths, int count,
                         import_summary *summary, error *e) {
  int *copies = malloc(sizeof *copies * (size_t)count);
  if (!copies) {
    error_no_memory(e);
    return;
  }
  bool is_hurried = !options.is_offline && import_is_phoenix_file(c, e);
  for (int i = 0; i < count; i++)
    copies[i] = is_hurried && !failed(e) ? copy_if_pipe(paths[i], e) : -1;
  importer *job = failed(e) ? nullptr : import_open(c, options, summary, e);
  progress p = {.summary = summary, .is_wanted = isatty(STDERR_FILENO)};
  for (int i = 0; i < count; i++) {
    int file = copies[i] >= 0 || failed(e) ? copies[i] : open_input(paths[i], e);
    if (file >= 0 && !failed(e))
      feed_file(job, paths[i], file, &p, e);
    else if (file >= 0)
      close(file);
  }
  import_close(job);
  if (p.is_shown) fputs("\r\033[K", stderr);
  free(copies);
}

static void print_count(const char *before, int64_t count, const char *noun) {
  printf("%s%lld %s%s", before, (long long)count, noun, count == 1 ? "" : "s");
}

static void print_summary(const import_summary *s) {
  bool has_annotations = s->annotations || s->updated_annotations || s->repeated_annotations;
  if (s->spans || s->repeated_spans || s->conflicting_spans || !has_annotations) {
    print_count("Imported ", s->spans, "new span");
    print_count(" (", s->traces, "new trace");
    print_count(", ", s->sessions, "new session");
    print_count("); skipped ", s->repeated_spans, "repeat");
    if (s->conflicting_spans) print_count(" and ", s->conflicting_spans, "conflict");
    puts(".");
  }
  if (has_annotations) {
    print_count("Imported ", s->annotations, "new annotation");
    print_count("; made ", s->updated_annotations, "update");
    print_count("; skipped ", s->repeated_annotations, "repeat");
    puts(".");
  }
  buffer line = {};
  for (int i = 0; i < s->warning_count; i++, line.size = 0) {
    unicode_write_line(&line, text_of(s->warnings[i]), SIZE_MAX);
    if (buffer_terminate(&line)) fprintf(stderr, "sqlite-spans: warning: %s\n", line.at);
  }
  buffer_free(&line);
}

/* What the database itself refused is told with its name. */
static int report_failure(const char *database, const error *e) {
  error told = {};
  bool is_database = e->rc != SQLITE_ERROR && e->rc != SQLITE_TOOBIG && !strstr(e->message, ": ");
  if (was_stopped)
    error_set(&told, SQLITE_INTERRUPT, "stopped; nothing was imported");
  else if (is_database)
    error_set(&told, e->rc, "%s: %s", database, e->message), error_hint(&told, "%s", e->hint);
  return cli_fail(failed(&told) ? &told : e);
}

int cli_import(int count, char **arguments) {
  const char *project = nullptr, *prices_path = nullptr;
  import_options options = {};
  const cli_option accepted[] = {{"--project", &project, nullptr},
                                 {"--prices", &prices_path, nullptr},
                                 {"--offline", nullptr, &options.is_offline},
                                 {}};
  count = cli_parse(count, arguments, accepted);
  if (count < 2) return cli_usage();
  error e = {};
  buffer prices = {};
  options.project = text_of(project);
  if (prices_path && cli_read_file(prices_path, &prices, &e))
    options.prices = text_without_mark(buffer_view(&prices));
  const char *database = arguments[0];
  struct stat status;
  bool is_new = lstat(database, &status) != 0;
  connection *c =
      failed(&e) ? nullptr : cli_open(database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, &e);
  import_summary summary = {};
  if (c) {
    sqlite3 *db = c->db;
    catch_signals(db);
    /* Span ids are random, so their indexes are only fast while they fit in the cache. */
    if (error_check(&e, db,
                    sqlite3_exec(db, "PRAGMA cache_size = -150000", nullptr, nullptr, nullptr)))
      import_files(c, options, arguments + 1, count - 1, &summary, &e);
    sqlite3_close(db);
  }
  buffer_free(&prices);
  if (failed(&e) && is_new && stat(database, &status) == 0 && !status.st_size) unlink(database);
  if (failed(&e)) return report_failure(database, &e);
  print_summary(&summary);
  return EXIT_SUCCESS;
}
