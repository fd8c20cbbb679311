/* Code mode: what the server and the child process that runs a script share. */
#ifndef MCP_SCRIPT_H
#define MCP_SCRIPT_H

#include "base/bytes.h"
#include "cli/mcp/server.h"

#define RUNNER_OPTION "--run-script"
#define SCRIPT_NAME "script"

/* The two talk over the child's standard input, in frames: a kind, a size and that many bytes. */
typedef enum {
  FRAME_START = 'S', /* to the child: {"source", "arguments", "bytes", "cpu_ms"} */
  FRAME_CALL = 'C',  /* from it: [name, arguments] */
  FRAME_VALUE = 'V', /* JSON: a tool's result, or the script's */
  FRAME_ERROR = 'E', /* a message */
  FRAME_TIMEOUT = 'T',
} frame_kind;

enum { FRAME_HEADER_SIZE = 5 };

static inline void frame_add(buffer *out, frame_kind kind, text payload) {
  bytes_put(out, kind, 1);
  bytes_put_text(out, payload);
}

/* runner.c: the child. */
[[noreturn]] void runner_main(void);
/* Compiles a script in this process, and runs nothing. */
bool script_check(text source, error *e);

/* confine.c: from here on the process can only compute, and use its standard input. */
bool confine_process(int64_t most_bytes, int64_t cpu_ms);

/* lua_json.c. These raise Lua errors. */
struct lua_State;
void script_open_json(struct lua_State *lua);
void script_push_json(struct lua_State *lua, text json);
/* The text lasts until the next call. */
text script_to_json(struct lua_State *lua, int index);

#endif
