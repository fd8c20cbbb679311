/* MCP messages: every reply is one line of JSON. Scripts, which start a process, are off. */
#include "cli/mcp/server.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  static server s;
  if (!s.tools) {
    CHECK(server_open(&s, fuzz_database(), getenv("SPANS_FUZZ_CONFIG"), nullptr));
    CHECK(server_tool(&s, TEXT("execute"))->is_off);
  }
  request r = {.server = &s};
  if (message_read(&r, (text){(const char *)bytes, size})) message_run(&r);
  text reply = buffer_view(&r.reply);
  CHECK(!reply.size || (json_is_valid(reply) && !memchr(reply.at, '\n', reply.size)));
  buffer_free(&r.reply);
  return 0;
}
