#include "cli/cli.h"

int cli_import(int count, char **arguments) {
  (void)count, (void)arguments;
  return cli_usage();
}
