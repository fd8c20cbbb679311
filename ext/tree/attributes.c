#include "tree/attributes.h"

#include <math.h>

#include "base/value.h"

text attribute_among(text attributes, const char *keys) {
  text found = NO_TEXT;
  for (text word; !found.at && next_word(&keys, &word);) {
    char key[64];
    found = attribute_json(attributes,
                           sqlite3_snprintf(sizeof key, key, "%.*s", (int)word.size, word.at));
  }
  return found;
}

/* A number, bare or quoted. */
static double number_of(text json) {
  if (json_type_of(json) == JSON_STRING) json = (text){json.at + 1, json.size - 2};
  value number = value_to_number(text_value(json));
  return number.type == VALUE_REAL && isfinite(number.real) ? number.real : NAN;
}

static usage usage_at(text attributes, const char *group) {
  static const char *const PARTS[] = {"prompt", "completion", "total"};
  double found[] = {NAN, NAN, NAN};
  /* Most spans report nothing, and searching the bytes is far quicker than walking the JSON. */
  const char *last_key = strrchr(group, '.') + 1;
  if (attributes.size && memmem(attributes.at, attributes.size, last_key, strlen(last_key))) {
    text object = attribute_json(attributes, group);
    for (size_t i = 0; i < COUNT_OF(PARTS); i++) {
      char flat[32];
      found[i] =
          number_of(object.at ? json_member(object, PARTS[i])
                              : json_member(attributes, sqlite3_snprintf(sizeof flat, flat, "%s.%s",
                                                                         group, PARTS[i])));
    }
  }
  return (usage){found[0], found[1], found[2]};
}

const char *const TOKEN_PATHS[] = {
    "$.\"llm\".\"token_count\"",    "$.\"llm.token_count\"",
    "$.\"llm.token_count.prompt\"", "$.\"llm.token_count.completion\"",
    "$.\"llm.token_count.total\"",  nullptr};

usage attribute_tokens(text attributes) {
  usage tokens = usage_at(attributes, "llm.token_count");
  return (usage){trunc(tokens.prompt), trunc(tokens.completion), trunc(tokens.total)};
}

double attribute_cost(text attributes) {
  usage cost = usage_at(attributes, "llm.cost");
  if (!isnan(cost.total)) return cost.total;
  return isnan(cost.prompt + cost.completion) ? fmax(cost.prompt, cost.completion)
                                              : cost.prompt + cost.completion;
}
