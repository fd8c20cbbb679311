/* Options, files and errors, for every command. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/unicode.h"
#include "cli/cli.h"
#include "extension.h"

enum { BUSY_TIMEOUT_MS = 10000, READ_SIZE = 1 << 16 };

static const cli_option *find_option(const cli_option *options, text name) {
  for (; options->name; options++)
    if (text_is(name, options->name)) return options;
  return nullptr;
}

int cli_parse(int count, char **arguments, const cli_option *options) {
  int kept = 0;
  bool options_ended = false;
  for (int i = 0; i < count; i++) {
    char *argument = arguments[i];
    /* SQL may begin with a comment, but an option is one word. */
    size_t name_size = strcspn(argument, "= \n");
    if (options_ended || strncmp(argument, "--", 2) || is_space(argument[name_size])) {
      arguments[kept++] = argument;
      continue;
    }
    options_ended = !argument[2];
    if (options_ended) continue;
    const cli_option *option = find_option(options, (text){argument, name_size});
    const char *given = argument[name_size] ? argument + name_size + 1 : nullptr;
    if (option && option->value && !given && i + 1 < count) given = arguments[++i];
    if (!option || !option->value != !given) {
      const char *fault = !option ? "is not an option here"
                          : given ? "takes no value"
                                  : "needs a value";
      fprintf(stderr, "sqlite-spans: %.*s %s\n", (int)name_size, argument, fault);
      return -1;
    }
    if (given) *option->value = given;
    if (option->is_set) *option->is_set = true;
  }
  return kept;
}

int cli_fail(const error *e) {
  char *message = error_text(e);
  buffer printable = {};
  unicode_write_block(&printable, text_of(message));
  fprintf(stderr, "sqlite-spans: %s\n",
          message && buffer_terminate(&printable) ? printable.at : "out of memory");
  buffer_free(&printable);
  sqlite3_free(message);
  return EXIT_FAILURE;
}

connection *cli_open(const char *path, int open_flags, error *e) {
  sqlite3 *db;
  connection *c = nullptr;
  int rc = sqlite3_open_v2(path, &db, open_flags | SQLITE_OPEN_NOMUTEX, nullptr);
  if (rc == SQLITE_OK) rc = sqlite3_busy_timeout(db, BUSY_TIMEOUT_MS);
  if (rc == SQLITE_OK)
    rc = sqlite3_exec(db, "SELECT 1 FROM sqlite_master LIMIT 1", nullptr, nullptr, nullptr);
  if (rc == SQLITE_OK) rc = extension_attach(db, &c);
  if (rc == SQLITE_OK) return c;
  int cause = db && rc == SQLITE_CANTOPEN ? sqlite3_system_errno(db) : 0;
  error_set(e, rc, "%s: %s", path, cause ? strerror(cause) : sqlite3_errmsg(db));
  sqlite3_close(db);
  return nullptr;
}

bool cli_read_file(const char *path, buffer *out, error *e) {
  FILE *file = fopen(path, "rb");
  if (!file) return error_set(e, SQLITE_CANTOPEN, "%s: %s", path, strerror(errno));
  while (!feof(file) && !ferror(file) && buffer_reserve(out, READ_SIZE))
    out->size += fread(out->at + out->size, 1, READ_SIZE, file);
  if (ferror(file)) error_set(e, SQLITE_IOERR, "%s: %s", path, strerror(errno));
  fclose(file);
  return buffer_terminate(out) ? !failed(e) : error_no_memory(e);
}
