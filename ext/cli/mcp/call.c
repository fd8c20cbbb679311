/* One call of a tool, from a client or from a script. */
#include "base/number.h"
#include "base/timestamp.h"
#include "cli/mcp/server.h"

void call_begin(tool_call *call, request *r, const tool *t, const tool_call *caller) {
  *call = (tool_call){.request = r, .tool = t, .caller = caller, .memory.error = &call->error};
}

bool call_run(tool_call *call, text arguments) {
  error *e = &call->error;
  int64_t start = monotonic_micros();
  if (!failed(e) && arguments_read(call, arguments)) call->tool->run(call);
  if (call->result.failed) error_no_memory(e);
  if (failed(e) && !e->code) e->code = "execution_error";
  /* What the log lacks, the client must not see. */
  error unlogged = {};
  if (!audit_write(call, arguments, monotonic_micros() - start, &unlogged)) *e = unlogged;
  return !failed(e);
}

void call_end(tool_call *call) {
  buffer_free(&call->result);
  arena_free(&call->memory);
}

text call_argument(const tool_call *call, const char *name) {
  text json = json_member(call->arguments, name);
  return json_type_of(json) == JSON_NULL ? NO_TEXT : json;
}

text call_text(tool_call *call, const char *name) {
  return json_string_copy(&call->memory, call_argument(call, name));
}

int64_t call_integer(const tool_call *call, const char *name, int64_t otherwise) {
  int64_t number;
  text json = call_argument(call, name);
  return json.at && number_parse_integer(json, &number) ? number : otherwise;
}

void write_one_line(buffer *out, text json) {
  size_t at = out->size;
  buffer_text(out, json);
  for (; at < out->size; at++)
    if (out->at[at] == '\n' || out->at[at] == '\r') out->at[at] = ' ';
}
