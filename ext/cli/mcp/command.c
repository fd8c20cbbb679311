/* sqlite-spans mcp */
#include <signal.h>
#include <stdlib.h>

#include "cli/mcp/script.h"

int cli_mcp(int count, char **arguments) {
  if (count == 1 && !strcmp(arguments[0], RUNNER_OPTION)) runner_main();
  const char *address = nullptr, *client = nullptr, *config = nullptr, *audit = nullptr;
  const cli_option options[] = {{"--http", &address, nullptr},
                                {"--print-config", &client, nullptr},
                                {"--config", &config, nullptr},
                                {"--audit", &audit, nullptr},
                                {}},
                   *files = &options[2];
  if (cli_parse(count, arguments, options) != 1) return cli_usage();
  signal(SIGPIPE, SIG_IGN);
  server s;
  bool ok = server_open(&s, arguments[0], config, client ? nullptr : audit) &&
            (client    ? print_client_setup(&s, client, address, files)
             : address ? serve_http(&s, address)
                       : serve_stdio(&s));
  int status = ok ? EXIT_SUCCESS : cli_fail(&s.error);
  server_close(&s);
  return status;
}
