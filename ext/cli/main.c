/* The sqlite-spans program: picks the command. */
#include <stdio.h>
#include <stdlib.h>

#include "cli/cli.h"
#include "sqlite_spans.h"

static const char USAGE[] =
    "usage: sqlite-spans query DB SQL [--csv | --json] [--params JSON] [--policy FILE]\n"
    "       sqlite-spans import DB FILE... [--project NAME] [--prices FILE] [--offline]\n"
    "       sqlite-spans index DB [--watch | --drop | --status]\n"
    "       sqlite-spans mcp DB [--config FILE] [--http [HOST:]PORT] [--audit FILE]\n"
    "                           [--print-config CLIENT]\n"
    "       sqlite-spans --version\n";

static const struct {
  const char *name;
  int (*run)(int count, char **arguments);
} COMMANDS[] = {
    {"query", cli_query},
    {"import", cli_import},
    {"mcp", cli_mcp},
    {"index", cli_index},
};

int cli_usage(void) {
  fputs(USAGE, stderr);
  return EXIT_USAGE;
}

int main(int count, char **arguments) {
  if (count < 2) return cli_usage();
  if (word_in(arguments[1], "--version version"))
    return puts("sqlite-spans " SQLITE_SPANS_VERSION) < 0;
  if (word_in(arguments[1], "--help -h help") || (count == 3 && word_in(arguments[2], "--help -h")))
    return fputs(USAGE, stdout) < 0;
  for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
    if (strcmp(arguments[1], COMMANDS[i].name) == 0)
      return COMMANDS[i].run(count - 2, arguments + 2);
  fprintf(stderr, "sqlite-spans: there is no command '%s'\n", arguments[1]);
  return cli_usage();
}
