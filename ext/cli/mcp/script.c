/* execute, and declared tools that are a script: starts the child and serves its calls. The child
 * is this program started afresh, so it shares no lock, file or secret, and it is not trusted. */
#include "cli/mcp/script.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/timestamp.h"

enum { MS_BETWEEN_CHECKS = 20, DEEPEST_SCRIPT = 4 };

typedef struct {
  tool_call *call;
  pid_t process;
  int socket;
  buffer frame;
} child;

static bool start_child(child *c) {
  /* The link still works once the file has been replaced, but macOS and a chroot have none. */
  const char *link = "/proc/self/exe",
             *program = access(link, X_OK) ? own_path(&c->call->memory) : link;
  char *words[] = {SERVER_NAME, "mcp", RUNNER_OPTION, nullptr}, *environment[] = {nullptr};
  int ends[2];
  posix_spawn_file_actions_t actions;
  if (!program || socketpair(AF_UNIX, SOCK_STREAM, 0, ends))
    return system_error(&c->call->error, "a script cannot be started");
  c->socket = ends[0];
  int rc = fcntl(ends[0], F_SETFL, O_NONBLOCK) ? errno : posix_spawn_file_actions_init(&actions);
  if (!rc) {
    rc = posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    if (!rc) rc = posix_spawn(&c->process, program, &actions, nullptr, words, environment);
    posix_spawn_file_actions_destroy(&actions);
  }
  close(ends[1]);
  return !(errno = rc) || system_error(&c->call->error, "a script cannot be started");
}

static bool explain_death(child *c) {
  int status = 0;
  kill(c->process, SIGKILL);
  while (waitpid(c->process, &status, 0) < 0 && errno == EINTR) continue;
  c->process = 0;
  /* The timer cannot stop one long call inside Lua's library, but the system's limit does. */
  if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGXCPU))
    return error_refuse(&c->call->error, "timeout", NO_OFFSET,
                        "the script was killed, past its limit of %lld ms of computing",
                        (long long)c->call->request->server->limits.script_cpu_ms);
  return error_refuse(&c->call->error, "script_error", NO_OFFSET,
                      "the script's process ended without a result");
}

/* Moves `size` bytes, in the direction that `event` gives, unless the call must stop first. */
static bool transfer(child *c, short event, char *bytes, size_t size) {
  while (size && !request_must_stop(c->call->request, &c->call->error)) {
    ssize_t count = event == POLLIN ? read(c->socket, bytes, size) : write(c->socket, bytes, size);
    if (count > 0)
      bytes += count, size -= (size_t)count;
    else if (count == 0 || (errno != EAGAIN && errno != EINTR))
      return explain_death(c);
    else
      poll(&(struct pollfd){c->socket, event, 0}, 1, MS_BETWEEN_CHECKS);
  }
  return !size;
}

static bool send_frame(child *c, frame_kind kind, const buffer *payload) {
  c->frame.size = 0;
  frame_add(&c->frame, kind, buffer_view(payload));
  if (payload->failed || c->frame.failed) return error_no_memory(&c->call->error);
  return transfer(c, POLLOUT, c->frame.at, c->frame.size);
}

static bool receive_frame(child *c, frame_kind *kind, text *payload) {
  char header[FRAME_HEADER_SIZE];
  if (!transfer(c, POLLIN, header, sizeof header)) return false;
  size_t size = bytes_at(header + 1, 4);
  c->frame.size = 0;
  if (size > LONGEST_MESSAGE || !buffer_reserve(&c->frame, size))
    return error_no_memory(&c->call->error);
  *kind = (frame_kind)header[0];
  *payload = (text){c->frame.at, size};
  if (!transfer(c, POLLIN, c->frame.at, size)) return false;
  return (*kind != FRAME_CALL && *kind != FRAME_VALUE) || !json_fault(*payload, &size) ||
         error_set(&c->call->error, SQLITE_ERROR, "the script's process sent broken JSON");
}

/* A declared script is the operator's own, so it may use a tool that clients are not offered. */
static const tool *callable_tool(const tool_call *script, text quoted_name, error *e) {
  const server *s = script->request->server;
  buffer scratch = {};
  const tool *t = server_tool(s, json_string_text(quoted_name, &scratch));
  buffer_free(&scratch);
  int depth = 0;
  for (const tool_call *outer = script; outer; outer = outer->caller) depth++;
  if (!t || t->run == EXECUTE.run || (t->is_off && !script->tool->file))
    error_refuse(e, "invalid_argument", NO_OFFSET, "a script can call no tool %.*s",
                 (int)text_prefix(quoted_name, 130).size, quoted_name.at);
  else if (t->run == DECLARED_SCRIPT.run && depth == DEEPEST_SCRIPT)
    error_refuse(e, "script_error", NO_OFFSET, "scripts nest more than %d deep", DEEPEST_SCRIPT);
  else if (script->request->script_calls >= s->limits.script_calls)
    error_refuse(e, "script_error", NO_OFFSET, "the script has made its limit of %lld calls",
                 (long long)s->limits.script_calls);
  return failed(e) ? nullptr : t;
}

static bool serve_call(child *c, text name_and_arguments) {
  json_items parts = json_items_of(name_and_arguments);
  text name =
      json_next(&parts) && json_type_of(parts.value) == JSON_STRING ? parts.value : TEXT("\"\"");
  text arguments = json_next(&parts) && !text_is(parts.value, "[]") ? parts.value : TEXT("{}");
  tool_call inner;
  error *e = &inner.error;
  call_begin(&inner, c->call->request, nullptr, c->call);
  if (json_type_of(arguments) != JSON_OBJECT)
    error_refuse(e, "invalid_argument", NO_OFFSET, "arguments have names, as in {sql = '...'}");
  if ((inner.tool = callable_tool(c->call, name, e))) {
    inner.request->script_calls++;
    call_run(&inner, arguments);
  }
  buffer wrapped = {};
  if (failed(e))
    buffer_format(&wrapped, "%s: %s%s%s", e->code, e->message, e->hint[0] ? "\nhint: " : "",
                  e->hint);
  else if (inner.is_plain)
    json_write_string(&wrapped, buffer_view(&inner.result));
  bool ok = send_frame(c, failed(e) ? FRAME_ERROR : FRAME_VALUE,
                       failed(e) || inner.is_plain ? &wrapped : &inner.result);
  buffer_free(&wrapped);
  call_end(&inner);
  return ok;
}

static bool finish(tool_call *call, frame_kind kind, text payload) {
  long long most = call->request->server->limits.reply_bytes;
  if (kind != FRAME_VALUE) {
    const char *message = arena_copy(&call->memory, payload);
    char *hint = message ? strstr(message, "\nhint: ") : nullptr;
    if (hint) *hint = '\0';
    error_refuse(&call->error, kind == FRAME_TIMEOUT ? "timeout" : "script_error", NO_OFFSET, "%s",
                 message);
    return hint && error_hint(&call->error, "%s", hint + strlen("\nhint: "));
  }
  if (!call->caller && payload.size > (size_t)most) {
    error_refuse(&call->error, "result_value_too_large", NO_OFFSET,
                 "the script returned %lld bytes, and the limit is %lld", (long long)payload.size,
                 most);
    return error_hint(&call->error, "return only the answer: counts, or the first few rows");
  }
  buffer_string(&call->result, "{\"result\":");
  write_one_line(&call->result, payload);
  buffer_string(&call->result, "," UNTRUSTED "}");
  return true;
}

static bool converse(child *c, text source, text arguments) {
  const server_limits *limits = &c->call->request->server->limits;
  buffer start = {};
  buffer_format(&start, "{\"bytes\":%lld,\"cpu_ms\":%lld,\"arguments\":%s",
                (long long)limits->script_bytes, (long long)limits->script_cpu_ms, arguments.at);
  json_write_after(&start, ",\"source\":", source);
  buffer_char(&start, '}');
  bool ok = send_frame(c, FRAME_START, &start);
  buffer_free(&start);
  frame_kind kind = FRAME_ERROR;
  text payload = NO_TEXT;
  while (ok && (ok = receive_frame(c, &kind, &payload)) && kind == FRAME_CALL)
    ok = serve_call(c, payload);
  return ok && finish(c->call, kind, payload);
}

static bool run_script(tool_call *call, text source, text arguments) {
  request *r = call->request;
  if (!call->caller) r->script_deadline = monotonic_micros() + r->server->limits.script_ms * 1000;
  child c = {call, .socket = -1};
  bool ok = !failed(&call->error) && start_child(&c) && converse(&c, source, arguments);
  if (c.process > 0) kill(c.process, SIGKILL);
  while (c.process > 0 && waitpid(c.process, nullptr, 0) < 0 && errno == EINTR) continue;
  if (c.socket >= 0) close(c.socket);
  buffer_free(&c.frame);
  return ok;
}

static bool execute(tool_call *call) {
  return run_script(call, call_text(call, "code"), TEXT("{}"));
}

static bool run_declared(tool_call *call) {
  return run_script(call, call->tool->source, call->arguments);
}

#define RESULT_SCHEMA "{\"type\":\"object\",\"required\":[\"result\"]}"

const tool EXECUTE = {
    "execute",
    "Runs a short Lua 5.4 program; only the value it returns comes back. Use it to ask several "
    "questions at once, or to chain calls. call_tool(name, args) gives any other tool's result, "
    "uncut, as a table, or raises its error. Example: return call_tool('executeSql', {sql = "
    "[[SELECT 1]]}).rows[1][1]. Arrays start at 1; JSON null is the global null. It has string, "
    "table, math, utf8 and json.decode/encode, but no io or os. Time, memory, calls and output are "
    "limited; an error names the line to fix.",
    (const tool_parameter[]){{"code", PARAMETER_STRING, nullptr, nullptr, nullptr}, {}},
    RESULT_SCHEMA, .run = execute};

const tool DECLARED_SCRIPT = {.output_schema = RESULT_SCHEMA, .run = run_declared};
