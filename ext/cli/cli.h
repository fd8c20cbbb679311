/* What the program's commands share. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include "base/connection.h"

enum { EXIT_USAGE = 2 };

/* Each command gets the arguments after its name, and gives the exit status. */
int cli_query(int count, char **arguments);
int cli_import(int count, char **arguments);
int cli_index(int count, char **arguments);
int cli_mcp(int count, char **arguments);

/* An option takes a value if `value` is set, and is a switch otherwise. A list ends zeroed. */
typedef struct {
  const char *name;
  const char **value;
  bool *is_set;
} cli_option;

/* Reads the options, wherever they stand, and moves the other arguments to the front. Gives how
 * many of those there are, or -1 after printing what is wrong. */
int cli_parse(int count, char **arguments, const cli_option *options);
/* Prints the usage to standard error, and gives EXIT_USAGE. */
int cli_usage(void);
/* Prints the error to standard error, and gives EXIT_FAILURE. */
int cli_fail(const error *e);

/* Opens a database with the extension attached. Close it with sqlite3_close(c->db). */
connection *cli_open(const char *path, int open_flags, error *e);
/* Appends a whole file, and a NUL that `size` does not count. */
bool cli_read_file(const char *path, buffer *out, error *e);

#endif
