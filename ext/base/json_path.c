#include "base/json_path.h"

#include "base/number.h"

/* Reads one step, and gives its end or NULL. */
static const char *parse_step(arena *a, const char *at, const char *end, json_step *step) {
  const char *start = at + 1, *stop = start;
  if (*at == '[') {
    while (stop < end && is_digit(*stop)) stop++;
    bool closed = stop < end && *stop == ']';
    text digits = {start, (size_t)(stop - start)};
    return closed && number_parse_integer(digits, &step->index) ? stop + 1 : nullptr;
  }
  if (*at != '.' || start == end) return nullptr;
  if (*start == '"') {
    if (!(stop = json_skip_string(start, end))) return nullptr;
    buffer key = {};
    json_unescape(&key, (text){start, (size_t)(stop - start)});
    step->key = arena_adopt(a, &key);
  } else {
    while (stop < end && *stop != '.' && *stop != '[') stop++;
    if (stop == start) return nullptr;
    step->key.size = (size_t)(stop - start);
    step->key.at = arena_copy(a, (text){start, step->key.size});
  }
  return step->key.at ? stop : nullptr;
}

bool json_path_parse(arena *a, text spelling, json_path *path) {
  *path = (json_path){};
  if (!spelling.size || spelling.at[0] != '$') return false;
  const char *at = spelling.at + 1, *end = spelling.at + spelling.size;
  while (at && at < end) {
    json_step *step = ARENA_PUSH(a, path->steps, path->count);
    at = step ? parse_step(a, at, end, step) : nullptr;
  }
  return at != nullptr;
}

void json_path_write(buffer *out, json_path path) {
  buffer_char(out, '$');
  for (int i = 0; i < path.count; i++) {
    buffer_char(out, path.steps[i].key.at ? '.' : '[');
    if (path.steps[i].key.at) {
      json_write_string(out, path.steps[i].key);
    } else {
      number_write_integer(out, path.steps[i].index);
      buffer_char(out, ']');
    }
  }
}

/* The document from the start of the item that `step` names. */
static text descend(text rest, json_step step) {
  json_items items = json_items_of(rest);
  if (items.is_object != (step.key.at != nullptr)) return NO_TEXT;
  for (int64_t i = 0; json_next_unmeasured(&items); i++) {
    if (items.is_object ? json_string_equals(items.key, step.key) : i == step.index)
      return items.value;
    json_items_resume(&items, json_skip(items.value.at, items.end));
  }
  return NO_TEXT;
}

static text first_value(text rest) {
  if (!rest.size) return NO_TEXT;
  const char *end = rest.at + rest.size, *at = json_skip_space(rest.at, end);
  const char *after = json_skip(at, end);
  return after ? (text){at, (size_t)(after - at)} : NO_TEXT;
}

text json_find(text document, json_path path) {
  for (int i = 0; i < path.count && document.size; i++) document = descend(document, path.steps[i]);
  return first_value(document);
}

text json_find_dotted(text document, const char *dotted) {
  while (*dotted && document.size) {
    size_t size = strcspn(dotted, ".");
    document = descend(document, (json_step){.key = {dotted, size}});
    dotted += size + (dotted[size] == '.');
  }
  return first_value(document);
}
