/* The child process that runs one Lua script. Its tool calls go back to the server. */
#include <errno.h>
#include <lauxlib.h>
#include <lualib.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/number.h"
#include "cli/mcp/script.h"

/* The timer's handler can be passed nothing, and the process runs one script. */
static struct {
  lua_State *thread;
  int64_t cpu_ms, most_bytes, used_bytes;
  buffer frame;
} script;

static void send_frame(frame_kind kind, text payload) {
  buffer out = {};
  frame_add(&out, kind, payload);
  if (out.failed || !write_all(STDIN_FILENO, buffer_view(&out))) _exit(EXIT_FAILURE);
  buffer_free(&out);
}

static text receive_bytes(size_t size) {
  buffer *frame = &script.frame;
  frame->size = 0;
  while (frame->size < size) {
    ssize_t count = buffer_reserve(frame, size - frame->size)
                        ? read(STDIN_FILENO, frame->at + frame->size, size - frame->size)
                        : 0;
    if (count == 0 || (count < 0 && errno != EINTR)) _exit(EXIT_FAILURE);
    if (count > 0) frame->size += (size_t)count;
  }
  return buffer_view(frame);
}

static frame_kind receive_frame(text *payload) {
  text header = receive_bytes(FRAME_HEADER_SIZE);
  frame_kind kind = (frame_kind)header.at[0];
  *payload = receive_bytes(bytes_at(header.at + 1, 4));
  return kind;
}

/* A coroutine's stack outlasts its error, so even a lack of memory gets its line. */
[[noreturn]] static void fail(frame_kind kind, const char *message) {
  buffer out = {};
  lua_Debug place = {};
  bool has_line = !strncmp(message, SCRIPT_NAME ":", sizeof SCRIPT_NAME);
  for (int level = 0; !has_line && script.thread && lua_getstack(script.thread, level, &place);
       level++)
    if ((has_line = lua_getinfo(script.thread, "l", &place) && place.currentline > 0))
      buffer_format(&out, SCRIPT_NAME ":%d: ", place.currentline);
  buffer_text(&out, text_prefix(text_of(message), 2000));
  send_frame(kind, buffer_view(&out));
  _exit(EXIT_SUCCESS);
}

/* It raises no Lua error, which pcall() could catch. */
static void on_timeout(lua_State *, lua_Debug *) {
  char message[100];
  fail(FRAME_TIMEOUT, sqlite3_snprintf(sizeof message, message,
                                       "the script ran past its limit of %lld ms of computing",
                                       (long long)script.cpu_ms));
}

static void on_timer(int) {
  /* NOLINTNEXTLINE(bugprone-signal-handler): Lua makes this one call safe in a handler. */
  if (script.thread) lua_sethook(script.thread, on_timeout, LUA_MASKCOUNT, 1);
}

static void *allocate(void *, void *block, size_t old_size, size_t size) {
  if (size > (size_t)script.most_bytes) return nullptr;
  int64_t growth = (int64_t)size - (block ? (int64_t)old_size : 0);
  if (growth > 0 && script.used_bytes + growth > script.most_bytes) return nullptr;
  void *moved = size ? realloc(block, size) : (free(block), nullptr);
  if (moved || !size) script.used_bytes += growth;
  return moved;
}

/* call_tool(name [, arguments]) */
static int call_tool(lua_State *lua) {
  luaL_checktype(lua, 1, LUA_TSTRING);
  if (!lua_isnoneornil(lua, 2)) luaL_checktype(lua, 2, LUA_TTABLE);
  lua_settop(lua, 2);
  lua_createtable(lua, 2, 0);
  lua_insert(lua, 1);
  lua_rawseti(lua, 1, 2);
  lua_rawseti(lua, 1, 1);
  send_frame(FRAME_CALL, script_to_json(lua, 1));
  text reply;
  if (receive_frame(&reply) == FRAME_VALUE) return script_push_json(lua, reply), 1;
  return luaL_error(lua, "%s", lua_pushlstring(lua, reply.at, reply.size));
}

static int print_nothing(lua_State *) {
  return 0;
}

/* A finalizer would run beyond the timer's reach, and in the middle of a conversion to JSON. */
static int set_metatable(lua_State *lua) {
  lua_settop(lua, 2);
  lua_pushliteral(lua, "__gc");
  luaL_argcheck(lua, !lua_istable(lua, 2) || lua_rawget(lua, 2) == LUA_TNIL, 2,
                "__gc is not allowed");
  return lua_tocfunction(lua, lua_upvalueindex(1))(lua);
}

static void open_libraries(lua_State *lua) {
  static const luaL_Reg LIBRARIES[] = {{LUA_GNAME, luaopen_base},
                                       {LUA_STRLIBNAME, luaopen_string},
                                       {LUA_TABLIBNAME, luaopen_table},
                                       {LUA_MATHLIBNAME, luaopen_math},
                                       {LUA_UTF8LIBNAME, luaopen_utf8}};
  static const char *const REMOVED[][2] = {{LUA_GNAME, "dofile"},
                                           {LUA_GNAME, "loadfile"},
                                           {LUA_GNAME, "load"},
                                           {LUA_STRLIBNAME, "dump"}};
  for (size_t i = 0; i < COUNT_OF(LIBRARIES); i++)
    luaL_requiref(lua, LIBRARIES[i].name, LIBRARIES[i].func, true);
  for (size_t i = 0; i < COUNT_OF(REMOVED); i++) {
    lua_getglobal(lua, REMOVED[i][0]);
    lua_pushnil(lua);
    lua_setfield(lua, -2, REMOVED[i][1]);
  }
  lua_getglobal(lua, "setmetatable");
  lua_pushcclosure(lua, set_metatable, 1);
  lua_setglobal(lua, "setmetatable");
  lua_register(lua, "print", print_nothing);
  lua_register(lua, "call_tool", call_tool);
  script_open_json(lua);
}

static int compile(lua_State *lua, text source) {
  return luaL_loadbufferx(lua, source.at, source.size, "=" SCRIPT_NAME, "t");
}

static int run(lua_State *lua) {
  open_libraries(lua);
  script_push_json(lua, buffer_view(&script.frame));
  lua_getfield(lua, -1, "arguments");
  lua_setglobal(lua, "args");
  lua_getfield(lua, -1, "source");
  text source;
  source.at = lua_tolstring(lua, -1, &source.size);
  if (compile(lua, source) != LUA_OK) return lua_error(lua);
  int before = lua_gettop(lua) - 1;
  lua_call(lua, 0, LUA_MULTRET);
  if (lua_gettop(lua) > before + 1) luaL_error(lua, "return one value: put several in a table");
  lua_settop(lua, before + 1);
  send_frame(FRAME_VALUE, script_to_json(lua, -1));
  _exit(EXIT_SUCCESS);
}

static bool start_timer(void) {
  struct sigaction action = {.sa_handler = on_timer};
  struct itimerval timer = {.it_value = {script.cpu_ms / 1000, script.cpu_ms % 1000 * 1000}};
  return !sigaction(SIGPROF, &action, nullptr) && !setitimer(ITIMER_PROF, &timer, nullptr);
}

void runner_main(void) {
  text start;
  if (receive_frame(&start) != FRAME_START || !json_is_valid(start) ||
      !number_parse_integer(json_member(start, "bytes"), &script.most_bytes) ||
      !number_parse_integer(json_member(start, "cpu_ms"), &script.cpu_ms))
    _exit(EXIT_USAGE);
  lua_State *lua = lua_newstate(allocate, nullptr);
  if (!lua || !(script.thread = lua_newthread(lua)) || !start_timer() ||
      !confine_process(script.most_bytes, script.cpu_ms))
    fail(FRAME_ERROR, "the process for the script cannot be confined");
  int results;
  char message[100];
  lua_pushcfunction(script.thread, run);
  if (lua_resume(script.thread, nullptr, 0, &results) == LUA_ERRMEM)
    fail(FRAME_ERROR, sqlite3_snprintf(sizeof message, message,
                                       "the script passed its limit of %lld bytes of memory",
                                       (long long)script.most_bytes));
  fail(FRAME_ERROR, lua_type(script.thread, -1) == LUA_TSTRING
                        ? lua_tostring(script.thread, -1)
                        : "error() was called with something other than a message");
}

bool script_check(text source, error *e) {
  lua_State *lua = luaL_newstate();
  if (!lua) return error_no_memory(e);
  if (compile(lua, source) != LUA_OK) error_set(e, SQLITE_ERROR, "%s", lua_tostring(lua, -1));
  lua_close(lua);
  return !failed(e);
}
