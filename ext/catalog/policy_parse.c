/* Reads a policy from its JSON. */
#include "catalog/policy.h"

#include <cJSON.h>

#include "base/intern.h"
#include "base/json.h"
#include "catalog/fields.h"
#include "catalog/tables.h"

static const policy_limits DEFAULT_LIMITS = {500, 5000, 262144, 4194304, 30000};
enum { DEEPEST_POLICY = 32 };

static bool reject(arena *a, const char *where, const char *problem) {
  return error_refuse(a->error, "invalid_argument", NO_OFFSET, "policy: %s %s", where, problem);
}

/* `keys` is NULL for an object whose keys are names. A repeat could undo a "hide". */
static bool expect_object(arena *a, const cJSON *json, const char *where, const char *keys) {
  if (!cJSON_IsObject(json)) return reject(a, where, "must be a JSON object");
  intern_table seen = {};
  for (const cJSON *member = json->child; member && !failed(a->error); member = member->next) {
    char *folded = arena_copy(a, text_of(member->string));
    for (char *at = folded; at && *at; at++) *at = ascii_lower(*at);
    if (!folded) break;
    uint32_t before = seen.count;
    if (intern(&seen, text_of(folded)) == INTERN_NONE) error_no_memory(a->error);
    if (seen.count == before) reject(a, member->string, "is given twice");
    if (keys && (!word_in(folded, keys) || strcmp(folded, member->string))) {
      error_refuse(a->error, "invalid_argument", NO_OFFSET, "policy: unknown key \"%s\" in %s",
                   member->string, where);
      error_hint(a->error, "the keys there are: %s", keys);
    }
  }
  intern_free(&seen);
  return !failed(a->error);
}

static const cJSON *member_of(const cJSON *object, const char *key) {
  return cJSON_GetObjectItemCaseSensitive(object, key);
}

static bool read_string(arena *a, const cJSON *json, const char *where, const char **result) {
  if (!json) return true;
  if (!cJSON_IsString(json)) return reject(a, where, "must be text");
  return (*result = arena_copy(a, text_of(json->valuestring)));
}

static bool read_names(arena *a, const cJSON *json, const char ***names, int *count) {
  if (!json) return true;
  if (!cJSON_IsArray(json)) return reject(a, json->string, "must be an array of names");
  for (const cJSON *item = json->child; item; item = item->next) {
    const char **name = ARENA_PUSH(a, *names, *count);
    if (!name || !read_string(a, item, "each name in a list", name)) return false;
  }
  return true;
}

static bool read_column(arena *a, const cJSON *json, policy_column *column) {
  if (!column || !expect_object(a, json, json->string, "description examples")) return false;
  column->name = arena_copy(a, text_of(json->string));
  const cJSON *examples = member_of(json, "examples");
  if (examples && !cJSON_IsArray(examples)) return reject(a, "examples", "must be an array");
  if (examples) {
    char *printed = cJSON_PrintUnformatted(examples);
    if (!printed) return error_no_memory(a->error);
    column->examples = arena_copy(a, text_of(printed));
    cJSON_free(printed);
  }
  return read_string(a, member_of(json, "description"), "description", &column->description);
}

static bool read_table(arena *a, const cJSON *json, policy_table *table) {
  if (!table || !expect_object(a, json, json->string, "hide description columns")) return false;
  table->name = arena_copy(a, text_of(json->string));
  const cJSON *columns = member_of(json, "columns");
  if (columns && !expect_object(a, columns, "columns", nullptr)) return false;
  for (const cJSON *item = columns ? columns->child : nullptr; item; item = item->next)
    if (!read_column(a, item, ARENA_PUSH(a, table->columns, table->column_count))) return false;
  return read_string(a, member_of(json, "description"), "description", &table->description) &&
         read_names(a, member_of(json, "hide"), &table->hidden, &table->hidden_count);
}

/* `*limit` holds the guard's limit, or the default when there is no guard. */
static bool read_limit(arena *a, const cJSON *json, const policy *p, int64_t *limit) {
  if (!json) return true;
  double given = cJSON_GetNumberValue(json);
  if (!(given >= 1 && given <= 1e15) || given != (double)(int64_t)given)
    return reject(a, json->string, "must be a whole number from 1 up");
  if (!p->outer || (int64_t)given < *limit) *limit = (int64_t)given;
  return true;
}

static bool read_limits(arena *a, const cJSON *json, policy *p) {
  policy_limits *limits = &p->limits;
  bool ok = expect_object(a, json, "limits", "rows max_rows row_bytes response_bytes timeout_ms") &&
            read_limit(a, member_of(json, "rows"), p, &limits->rows) &&
            read_limit(a, member_of(json, "max_rows"), p, &limits->max_rows) &&
            read_limit(a, member_of(json, "row_bytes"), p, &limits->row_bytes) &&
            read_limit(a, member_of(json, "response_bytes"), p, &limits->response_bytes) &&
            read_limit(a, member_of(json, "timeout_ms"), p, &limits->timeout_ms);
  if (limits->rows <= limits->max_rows) return ok;
  if (p->outer || member_of(json, "max_rows"))
    limits->rows = limits->max_rows;
  else
    limits->max_rows = limits->rows;
  return ok;
}

static bool read_policy(arena *a, const cJSON *json, policy *p) {
  if (!expect_object(a, json, "the policy", "tables annotation_names limits")) return false;
  const cJSON *tables = member_of(json, "tables"), *names = member_of(json, "annotation_names");
  const cJSON *limits = member_of(json, "limits");
  p->lists_tables = tables != nullptr;
  p->lists_annotations = names != nullptr;
  if (tables && !expect_object(a, tables, "tables", nullptr)) return false;
  for (const cJSON *item = tables ? tables->child : nullptr; item; item = item->next)
    if (!read_table(a, item, ARENA_PUSH(a, p->tables, p->table_count))) return false;
  return read_names(a, names, &p->annotation_names, &p->annotation_count) &&
         (!limits || read_limits(a, limits, p));
}

/* cJSON recurses, and the host's stack may be small. */
static bool is_shallow(text json) {
  int depth = 0;
  for (const char *at = json.at, *end = at + json.size;
       at && at < end && depth <= DEEPEST_POLICY;) {
    depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
    at = *at == '"' ? json_skip_string(at, end) : at + 1;
  }
  return depth <= DEEPEST_POLICY;
}

policy *policy_parse(arena *a, text json, const policy *outer) {
  policy *p = ARENA_NEW(a, policy);
  if (!p) return nullptr;
  p->outer = outer;
  p->limits = outer ? outer->limits : DEFAULT_LIMITS;
  if (!json.at) return p;
  json = text_without_mark(json);
  cJSON *parsed = nullptr;
  const char *complaint = json_complaint(a, json);
  if (complaint)
    error_refuse(a->error, "invalid_argument", NO_OFFSET, "policy: %s", complaint);
  else if (!is_shallow(json))
    reject(a, "the text", "nests too deep");
  else if (!(parsed = cJSON_ParseWithLength(json.at, json.size)))
    reject(a, "the text", "holds a bad \\u escape");
  else
    read_policy(a, parsed, p);
  cJSON_Delete(parsed);
  return failed(a->error) ? nullptr : p;
}
