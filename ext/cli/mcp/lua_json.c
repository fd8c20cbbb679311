/* JSON to Lua values and back. null is a value of its own, and a table remembers that it was an
 * object, so that what goes in comes out. */
#include <lauxlib.h>
#include <math.h>
#include <stdlib.h>

#include "base/number.h"
#include "base/value.h"
#include "cli/mcp/script.h"

#define OBJECT_MARK "json.object"

enum { DEEPEST_VALUE = 200 };

/* They outlive a Lua error, and the process runs one script. */
static buffer written, unescaped;

static void enter(lua_State *lua, int depth) {
  if (depth > DEEPEST_VALUE)
    luaL_error(lua, "a value nests more than %d deep, or holds itself", DEEPEST_VALUE);
  luaL_checkstack(lua, 8, nullptr);
}

static void push_value(lua_State *lua, text json, int depth) {
  enter(lua, depth);
  json_type type = json_type_of(json);
  if (type >= JSON_ARRAY) {
    lua_newtable(lua);
    if (type == JSON_OBJECT) luaL_setmetatable(lua, OBJECT_MARK);
    json_items items = json_items_of(json);
    for (lua_Integer position = 1; json_next(&items); position++) {
      items.is_object ? push_value(lua, items.key, depth) : lua_pushinteger(lua, position);
      push_value(lua, items.value, depth + 1);
      lua_rawset(lua, -3);
    }
  } else if (type == JSON_FALSE || type == JSON_TRUE) {
    lua_pushboolean(lua, type == JSON_TRUE);
  } else {
    unescaped.size = 0;
    value scalar = value_of_json(json, &unescaped);
    if (unescaped.failed) luaL_error(lua, "not enough memory");
    switch (scalar.type) {
    case VALUE_NULL: lua_pushlightuserdata(lua, nullptr); break;
    case VALUE_INTEGER: lua_pushinteger(lua, scalar.integer); break;
    case VALUE_REAL: lua_pushnumber(lua, scalar.real); break;
    default: lua_pushlstring(lua, scalar.bytes.at, scalar.bytes.size);
    }
  }
}

void script_push_json(lua_State *lua, text json) {
  push_value(lua, json, 0);
}

static text text_at(lua_State *lua, int index) {
  text result;
  result.at = lua_tolstring(lua, index, &result.size);
  return result;
}

static void write_value(lua_State *lua, int depth);

static int compare_keys(const void *a, const void *b) {
  return text_compare(*(const text *)a, *(const text *)b);
}

/* In order of key, since Lua's own order changes from run to run. Numbers become text. */
static void write_object(lua_State *lua, size_t most_keys, int depth) {
  int table = lua_gettop(lua), by_text = table + 1;
  lua_newtable(lua);
  text *keys = lua_newuserdatauv(lua, most_keys * sizeof *keys, 0);
  size_t count = 0;
  for (lua_pushnil(lua); count < most_keys && lua_next(lua, table); lua_pop(lua, 1)) {
    if (!lua_isstring(lua, -2)) luaL_error(lua, "a key cannot be a %s", luaL_typename(lua, -2));
    lua_pushvalue(lua, -2);
    keys[count++] = text_at(lua, -1);
    lua_pushvalue(lua, -1);
    if (lua_rawget(lua, by_text) != LUA_TNIL)
      luaL_error(lua, "the key %s is there as a number and as text", keys[count - 1].at);
    lua_pop(lua, 1);
    lua_pushvalue(lua, -2);
    lua_rawset(lua, by_text);
  }
  qsort(keys, count, sizeof *keys, compare_keys);
  buffer_char(&written, '{');
  for (size_t i = 0; i < count; i++) {
    json_write_after(&written, i ? "," : "", keys[i]);
    buffer_char(&written, ':');
    lua_pushlstring(lua, keys[i].at, keys[i].size);
    lua_rawget(lua, by_text);
    write_value(lua, depth + 1);
  }
  buffer_char(&written, '}');
  lua_settop(lua, table);
}

static bool is_marked_object(lua_State *lua) {
  if (!lua_getmetatable(lua, -1)) return false;
  luaL_getmetatable(lua, OBJECT_MARK);
  bool is_same = lua_rawequal(lua, -1, -2);
  lua_pop(lua, 2);
  return is_same;
}

static void write_table(lua_State *lua, int depth) {
  lua_Integer count = 0, highest = 0;
  bool is_list = !is_marked_object(lua);
  for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1), count++) {
    lua_Integer position = lua_isinteger(lua, -2) ? lua_tointeger(lua, -2) : 0;
    is_list &= position > 0;
    if (position > highest) highest = position;
  }
  if (!is_list || highest != count) return write_object(lua, (size_t)count, depth);
  buffer_char(&written, '[');
  for (lua_Integer position = 1; position <= count; position++) {
    if (position > 1) buffer_char(&written, ',');
    lua_rawgeti(lua, -1, position);
    write_value(lua, depth + 1);
  }
  buffer_char(&written, ']');
}

/* Takes the value off the top of the stack. */
static void write_value(lua_State *lua, int depth) {
  enter(lua, depth);
  switch (lua_type(lua, -1)) {
  case LUA_TNIL:
  case LUA_TLIGHTUSERDATA: buffer_string(&written, "null"); break;
  case LUA_TBOOLEAN: buffer_string(&written, lua_toboolean(lua, -1) ? "true" : "false"); break;
  case LUA_TSTRING: json_write_string(&written, text_at(lua, -1)); break;
  case LUA_TTABLE: write_table(lua, depth); break;
  case LUA_TNUMBER:
    if (lua_isinteger(lua, -1))
      number_write_integer(&written, lua_tointeger(lua, -1));
    else if (isfinite(lua_tonumber(lua, -1)))
      number_write_real(&written, lua_tonumber(lua, -1));
    else
      luaL_error(lua, "JSON has no infinity or NaN; was something divided by zero?");
    break;
  default: luaL_error(lua, "a %s cannot be written as JSON", luaL_typename(lua, -1));
  }
  if (written.size > LONGEST_MESSAGE || written.failed)
    luaL_error(lua, "a value is longer than the limit of %d bytes as JSON", LONGEST_MESSAGE);
  lua_pop(lua, 1);
}

text script_to_json(lua_State *lua, int index) {
  written.size = 0;
  lua_pushvalue(lua, index);
  write_value(lua, 0);
  return buffer_view(&written);
}

/* json.encode(value) */
static int encode(lua_State *lua) {
  lua_settop(lua, 1);
  text json = script_to_json(lua, 1);
  lua_pushlstring(lua, json.at, json.size);
  return 1;
}

/* json.decode(text) */
static int decode(lua_State *lua) {
  luaL_checkstring(lua, 1);
  luaL_argcheck(lua, json_is_valid(text_at(lua, 1)), 1, "not valid JSON");
  script_push_json(lua, text_trim(text_at(lua, 1)));
  return 1;
}

/* json.object([table]): one that is written as {} even when it is empty */
static int mark_object(lua_State *lua) {
  if (lua_isnone(lua, 1)) lua_newtable(lua);
  luaL_checktype(lua, 1, LUA_TTABLE);
  lua_settop(lua, 1);
  luaL_setmetatable(lua, OBJECT_MARK);
  return 1;
}

static int spell_null(lua_State *lua) {
  lua_pushliteral(lua, "null");
  return 1;
}

void script_open_json(lua_State *lua) {
  static const luaL_Reg FUNCTIONS[] = {
      {"encode", encode}, {"decode", decode}, {"object", mark_object}, {}};
  static const luaL_Reg OF_NULL[] = {{"__tostring", spell_null}, {}};
  luaL_newmetatable(lua, OBJECT_MARK);
  lua_pushliteral(lua, OBJECT_MARK);
  lua_setfield(lua, -2, "__metatable"); /* which keeps a script from changing it */
  luaL_newlib(lua, FUNCTIONS);
  lua_pushlightuserdata(lua, nullptr);
  luaL_newlib(lua, OF_NULL);
  lua_setmetatable(lua, -2);
  lua_pushvalue(lua, -1);
  lua_setglobal(lua, "null");
  lua_setfield(lua, -2, "null");
  lua_setglobal(lua, "json");
  lua_pop(lua, 1);
}
