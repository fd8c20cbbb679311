/* The JSON options of safe_sql() and safe_sql_schema(). */
#include "guard/internal.h"

static bool refuse_option(error *e, const char *key, const char *expected) {
  return error_refuse(e, "invalid_argument", NO_OFFSET, "%s must be %s", key, expected);
}

bool options_check(text *options, const char *keys, error *e) {
  *options = text_trim(*options);
  if (!options->size || text_is(*options, "null")) return true;
  if (json_type_of(*options) != JSON_OBJECT || !json_is_valid(*options))
    return refuse_option(e, "options", "a JSON object");
  text unknown = text_prefix(json_unknown_key(*options, keys), 60);
  if (!unknown.at) return true;
  error_refuse(e, "invalid_argument", NO_OFFSET, "there is no option %.*s", (int)unknown.size,
               unknown.at);
  return error_hint(e, "the options are: %s", keys);
}

text option_named(text options, const char *key) {
  text json = json_member(options, key);
  return json_type_of(json) == JSON_NULL ? NO_TEXT : json;
}

bool option_flag(text options, const char *key, bool *result, error *e) {
  text json = option_named(options, key);
  /* json_object('validate_only', TRUE) gives 1. */
  *result = text_is(json, "true") || text_is(json, "1");
  return *result || !json.at || text_is(json, "false") || text_is(json, "0") ||
         refuse_option(e, key, "true or false");
}

bool option_text(arena *a, text options, const char *key, const char **result) {
  text json = option_named(options, key);
  if (!json.at) return true;
  if (json_type_of(json) != JSON_STRING) return refuse_option(a->error, key, "text");
  return (*result = json_string_copy(a, json).at);
}

text option_policy(text options, buffer *scratch) {
  text json = option_named(options, "policy");
  return json_type_of(json) == JSON_STRING ? json_string_text(json, scratch) : json;
}
