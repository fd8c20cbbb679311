#include "catalog/attributes.h"

#include "base/json_path.h"

text attribute_json(text attributes, const char *dotted) {
  text found = json_find_dotted(attributes, dotted);
  if (!found.at && strchr(dotted, '.')) found = json_member(attributes, dotted);
  return json_type_of(found) == JSON_NULL ? NO_TEXT : found;
}

text exception_json(text events, const char *dotted) {
  for (json_items event = json_items_of(events); json_next(&event);)
    if (json_string_equals(json_member(event.value, "name"), TEXT("exception")))
      return attribute_json(json_member(event.value, "attributes"), dotted);
  return NO_TEXT;
}
