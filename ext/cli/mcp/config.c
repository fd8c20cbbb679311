/* Reads --config: the policy, the limits, and declared tools. Defaults must stay exact, so this
 * uses the JSON scanner; the policy's text goes to the guard as it is. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>

#include "base/number.h"
#include "cli/mcp/server.h"

enum { LONGEST_NAME = 64 };

typedef struct {
  server *server;
  arena *memory;
  const char *file;
  struct switched_off {
    const char *name, *file;
  } *disabled;
  int disabled_count;
} loader;

#define REJECT(l, ...) error_set(&(l)->server->error, SQLITE_ERROR, __VA_ARGS__)

bool config_blame(server *s, const char *file, const char *tool_name) {
  error cause = s->error;
  error_clear(&s->error);
  error_set(&s->error, cause.rc, "%s: %s%s%s%s", file, tool_name ? "tool " : "",
            tool_name ? tool_name : "", tool_name ? ": " : "", cause.message);
  return error_hint(&s->error, "%s", cause.hint);
}

/* `keys` is NULL for an object whose keys are names. */
static bool expect_object(loader *l, text json, const char *what, const char *keys) {
  if (json_type_of(json) != JSON_OBJECT) return REJECT(l, "%s must be a JSON object", what);
  for (json_items members = json_items_of(json); json_next(&members);) {
    const char *key = json_string_copy(l->memory, members.key).at;
    if (!key) return false;
    if (json_member(json, key).at != members.value.at)
      return REJECT(l, "\"%s\" is given twice in %s", key, what);
  }
  text unknown = keys ? json_unknown_key(json, keys) : NO_TEXT;
  if (!unknown.at) return true;
  REJECT(l, "unknown key %.*s in %s", (int)unknown.size, unknown.at, what);
  return error_hint(&l->server->error, "the keys there are: %s", keys);
}

static bool read_strings(loader *l, text object, const char *key, const char ***list, int *count) {
  text json = json_member(object, key);
  bool fits = !json.at || json_type_of(json) == JSON_ARRAY;
  for (json_items items = json_items_of(json); fits && json_next(&items);) {
    const char **slot = ARENA_PUSH(l->memory, *list, *count);
    fits = slot && (*slot = json_string_copy(l->memory, items.value).at);
  }
  return fits || REJECT(l, "%s must be an array of strings", key);
}

/* Long text may be an array of lines. `*result` is unchanged if the key is absent. */
static bool read_text(loader *l, text object, const char *key, const char **result) {
  text json = json_member(object, key);
  if (!json.at) return true;
  if (json_type_of(json) != JSON_ARRAY)
    return (*result = json_string_copy(l->memory, json).at) || REJECT(l, "%s must be text", key);
  const char **lines = nullptr;
  int count = 0;
  if (!read_strings(l, object, key, &lines, &count)) return false;
  buffer joined = {};
  for (int i = 0; i < count; i++) buffer_format(&joined, "%s%s", i ? "\n" : "", lines[i]);
  return (*result = arena_adopt(l->memory, &joined).at);
}

static bool is_name(const char *name, const char *punctuation) {
  for (const char *at = name; *at; at++)
    if (!is_letter(*at) && !is_digit(*at) && !strchr(punctuation, *at)) return false;
  return is_letter(*name) && strlen(name) <= LONGEST_NAME;
}

static bool read_type(loader *l, text json, tool_parameter *p) {
  static const char *const NAMES[] = {"string", "integer", "number", "date", "enum", "boolean"};
  text name = json_string_copy(l->memory, json_member(json, "type"));
  while (p->type < COUNT_OF(NAMES) && !text_is(name, NAMES[p->type])) p->type++;
  if (p->type == COUNT_OF(NAMES))
    return REJECT(l, "the type of %s must be string, integer, number, date, enum or boolean",
                  p->name);
  const char **values = nullptr;
  int count = 0;
  if (!read_strings(l, json, "values", &values, &count)) return false;
  if ((p->type == PARAMETER_ENUM) != (count > 0))
    return REJECT(l, "%s: an enum, and no other type, lists its \"values\"", p->name);
  return !count || (p->choices = arena_copy(l->memory, json_member(json, "values")));
}

static bool read_parameter(loader *l, text key, text json, tool_parameter *p) {
  if (!p || !(p->name = json_string_copy(l->memory, key).at)) return false;
  if (!is_name(p->name, "_"))
    return REJECT(l, "a parameter's name is a letter, then letters, digits or _, not %s", p->name);
  if (!expect_object(l, json, p->name, "type description required default values") ||
      !read_type(l, json, p) || !read_text(l, json, "description", &p->description))
    return false;
  text fallback = json_member(json, "default"), required = json_member(json, "required");
  if (required.at && !text_is(required, "false") && (fallback.at || !text_is(required, "true")))
    return REJECT(l, "%s is either \"required\": true, or has a default", p->name);
  if (text_is(required, "false") && !fallback.at) fallback = TEXT("null");
  buffer unused = {};
  bool fits = json_type_of(fallback) <= JSON_NULL ||
              parameter_read(p, fallback, &unused, &l->server->error);
  buffer_free(&unused);
  return fits && (!fallback.at || (p->fallback = arena_copy(l->memory, fallback)));
}

/* A filter's tool also has the parameters for paging; its own of the same name replace those. */
static bool read_parameters(loader *l, text json, tool *t) {
  tool_parameter *list = nullptr;
  int count = 0;
  if (json.at && !expect_object(l, json, "parameters", nullptr)) return false;
  for (json_items members = json_items_of(json); json_next(&members);)
    if (!read_parameter(l, members.key, members.value, ARENA_PUSH(l->memory, list, count)))
      return false;
  for (const tool_parameter *p = t->parameters; p && p->name; p++) {
    if (json_member(json, p->name).at) continue;
    tool_parameter *slot = ARENA_PUSH(l->memory, list, count);
    if (!slot) return false;
    *slot = *p;
  }
  return ARENA_PUSH(l->memory, list, count) && (t->parameters = list);
}

static bool read_body(loader *l, text json, tool *t) {
  static const struct {
    const char *key;
    const tool *start;
  } KINDS[] = {{"sql", &DECLARED_SQL}, {"filter", &DECLARED_FILTER}, {"lua", &DECLARED_SCRIPT}};
  const char *source = nullptr, **fields = nullptr;
  int bodies = 0, field_count = 0;
  for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
    if (!json_member(json, KINDS[i].key).at) continue;
    if (!read_text(l, json, KINDS[i].key, &source)) return false;
    *t = *KINDS[i].start;
    bodies++;
  }
  if (bodies != 1) return REJECT(l, "it needs exactly one of \"sql\", \"filter\" and \"lua\"");
  t->source = text_of(source);
  t->fields = json_member(json, "fields");
  if (!t->grain && (t->fields.at || json_member(json, "grain").at))
    return REJECT(l, "only a filter has \"grain\" and \"fields\"");
  return read_text(l, json, "grain", &t->grain) &&
         read_strings(l, json, "fields", &fields, &field_count);
}

static bool read_tool(loader *l, text json, const char *name) {
  server *s = l->server;
  tool t = {};
  if (!expect_object(l, json, "a tool", "name description parameters sql filter lua grain fields"))
    return false;
  if (!name || !is_name(name, "_-."))
    return REJECT(l, "a tool needs a name: a letter, then up to 63 letters, digits, _, - or .");
  const tool *rival = server_tool(s, text_of(name));
  if (rival)
    return REJECT(l, "the name is taken, in %s", rival->file ? rival->file : "the built-in tools");
  if (!read_body(l, json, &t) || !read_text(l, json, "description", &t.description) ||
      !read_parameters(l, json_member(json, "parameters"), &t))
    return false;
  if (!t.description) return REJECT(l, "it needs a description");
  t.name = name;
  t.file = l->file;
  tool *slot = ARENA_PUSH(l->memory, s->tools, s->tool_count);
  if (slot) *slot = t;
  return slot;
}

static bool read_limits(loader *l, text json) {
  server_limits *limits = &l->server->limits;
  const struct {
    const char *key;
    int64_t *value, least, most;
  } RANGES[] = {{"reply_bytes", &limits->reply_bytes, 1000, 1 << 30},
                {"cell_bytes", &limits->cell_bytes, 1, 1 << 30},
                {"workers", &limits->workers, 1, MOST_WORKERS},
                {"queue", &limits->queue, 0, 400},
                {"script_ms", &limits->script_ms, 1, 3600000},
                {"script_cpu_ms", &limits->script_cpu_ms, 1, 3600000},
                {"script_bytes", &limits->script_bytes, 1 << 20, 1 << 30},
                {"script_calls", &limits->script_calls, 0, 1 << 30}};
  if (!expect_object(l, json, "limits",
                     "reply_bytes cell_bytes workers queue script_ms script_cpu_ms script_bytes "
                     "script_calls"))
    return false;
  for (size_t i = 0; i < COUNT_OF(RANGES); i++) {
    text given = json_member(json, RANGES[i].key);
    int64_t *limit = RANGES[i].value;
    if (given.at && (!number_parse_integer(given, limit) || *limit < RANGES[i].least ||
                     *limit > RANGES[i].most))
      return REJECT(l, "%s must be a whole number from %lld to %lld", RANGES[i].key,
                    (long long)RANGES[i].least, (long long)RANGES[i].most);
  }
  return true;
}

static bool read_settings(loader *l, text json) {
  server *s = l->server;
  const char **names = nullptr;
  int count = 0;
  if (!expect_object(l, json, "the file", "policy tools disable limits hosts origins") ||
      !read_strings(l, json, "hosts", &s->hosts, &s->host_count) ||
      !read_strings(l, json, "origins", &s->origins, &s->origin_count) ||
      !read_strings(l, json, "disable", &names, &count))
    return false;
  for (int i = 0; i < count; i++) {
    struct switched_off *slot = ARENA_PUSH(l->memory, l->disabled, l->disabled_count);
    if (!slot) return false;
    *slot = (struct switched_off){names[i], l->file};
  }
  text rules = json_member(json, "policy"), limits = json_member(json, "limits");
  text tools = json_member(json, "tools");
  if (tools.at && json_type_of(tools) != JSON_ARRAY) return REJECT(l, "tools must be an array");
  if (rules.at && s->policy) return REJECT(l, "there is a policy already, in %s", s->policy_file);
  if (rules.at) s->policy = arena_copy(l->memory, rules), s->policy_file = l->file;
  return !failed(&s->error) && (!limits.at || read_limits(l, limits));
}

static bool check_syntax(loader *l, text json) {
  const char *complaint = json_complaint(l->memory, json);
  return !complaint || REJECT(l, "%s", complaint);
}

static bool load_file(loader *l, const char *path) {
  server *s = l->server;
  buffer bytes = {};
  if (path) cli_read_file(path, &bytes, &s->error);
  text json = arena_adopt(l->memory, &bytes);
  if (failed(&s->error)) return false;
  l->file = path;
  json = text_without_mark(json);
  if (!check_syntax(l, json) || !read_settings(l, json = text_trim(json)))
    return config_blame(s, path, nullptr);
  for (json_items tools = json_items_of(json_member(json, "tools")); json_next(&tools);) {
    const char *name = json_string_copy(l->memory, json_member(tools.value, "name")).at;
    if (!read_tool(l, tools.value, name)) return config_blame(s, path, name);
  }
  return true;
}

static int is_config(const struct dirent *entry) {
  const char *extension = strrchr(entry->d_name, '.');
  return entry->d_name[0] != '.' && extension && same_name(extension, ".json");
}

bool config_load(server *s, const char *path) {
  loader l = {s, &s->memory, nullptr, nullptr, 0};
  struct dirent **entries = nullptr;
  int count = scandir(path, &entries, is_config, alphasort);
  if (count < 0) errno == ENOTDIR ? load_file(&l, path) : system_error(&s->error, path);
  /* Serving on without the policy that someone meant to give would show too much. */
  if (count == 0) REJECT(&l, "%s: this folder has no .json file", path);
  for (int i = 0; i < count; i++) {
    if (!failed(&s->error))
      load_file(&l, arena_format(l.memory, "%s/%s", path, entries[i]->d_name));
    free(entries[i]);
  }
  free(entries);
  for (int i = 0; i < l.disabled_count && !failed(&s->error); i++) {
    const tool *t = server_tool(s, text_of(l.disabled[i].name));
    if (t)
      s->tools[t - s->tools].is_off = true;
    else
      REJECT(&l, "%s: there is no tool %s to disable", l.disabled[i].file, l.disabled[i].name);
  }
  return !failed(&s->error);
}
