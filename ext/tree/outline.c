#include "tree/outline.h"

#include "base/unicode.h"

enum { DEEPEST = 16, SHORT_JSON = 100 };

text outline_plain(arena *a, text json) {
  return json_type_of(json) == JSON_STRING ? json_string_copy(a, json) : json;
}

text outline_unwrap(arena *a, text json) {
  if (json_type_of(json) != JSON_STRING || json.size < 4 || !strchr("{[\\", json.at[1]))
    return json;
  text inner = text_trim(outline_plain(a, json));
  bool is_escaped = json_type_of(inner) == JSON_STRING && memchr(inner.at, '\\', inner.size);
  return (json_is_container(inner) || is_escaped) && json_is_valid(inner) ? inner : json;
}

/* Short JSON with no escapes reads well as it is. */
static bool needs_outline(text json) {
  return json_is_container(json) && (json.size > SHORT_JSON || memchr(json.at, '\\', json.size) ||
                                     memchr(json.at, '\n', json.size));
}

/* An embedding would take a line for each of its thousands of numbers. */
static bool is_numbers(text json) {
  return json.at[0] == '[' && !memchr(json.at, '"', json.size);
}

/* Lines after the first are indented by `indent`. */
static void write_lines(buffer *out, text plain, int indent) {
  while (plain.size) {
    const char *feed = memchr(plain.at, '\n', plain.size);
    size_t size = feed ? (size_t)(feed - plain.at) + 1 : plain.size;
    unicode_write_block(out, (text){plain.at, size});
    plain.at += size, plain.size -= size;
    if (plain.size && plain.at[0] != '\n') buffer_format(out, "%*s", indent, "");
  }
  if (out->size && out->at[out->size - 1] != '\n') buffer_char(out, '\n');
}

static void write_leaf(buffer *out, arena *a, text json, int indent) {
  if (json_is_container(json) && is_numbers(json)) {
    unicode_write_line(out, json, SHORT_JSON);
    json = NO_TEXT;
  }
  write_lines(out, outline_plain(a, json), indent);
}

void outline_write(buffer *out, arena *a, text json) {
  json_items open[DEEPEST];
  int depth = 0;
  bool follows_dash = false;
  for (json = outline_unwrap(a, json); json.size; json = outline_unwrap(a, open[depth - 1].value)) {
    bool is_member = depth && open[depth - 1].is_object;
    if (needs_outline(json) && !is_numbers(json) && depth < DEEPEST) {
      if (is_member) buffer_char(out, '\n');
      follows_dash = depth && !is_member;
      open[depth++] = json_items_of(json);
    } else {
      if (is_member) buffer_char(out, ' ');
      write_leaf(out, a, json, 2 * depth);
    }
    while (depth && !json_next(&open[depth - 1])) depth--;
    if (!depth) break;
    if (!follows_dash) buffer_format(out, "%*s", 2 * depth - 2, "");
    follows_dash = false;
    if (open[depth - 1].is_object)
      unicode_write_line(out, outline_plain(a, open[depth - 1].key), SIZE_MAX);
    buffer_string(out, open[depth - 1].is_object ? ":" : "- ");
  }
}
