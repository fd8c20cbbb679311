#include "tree/messages.h"

#include "base/unicode.h"
#include "tree/attributes.h"
#include "tree/outline.h"

enum { LONGEST_LABEL = 200 };

/* OpenInference wraps each item of a list in an object with a single key. */
static text inside(text item, const char *wrapper) {
  text inner = json_member(item, wrapper);
  return json_type_of(inner) == JSON_OBJECT ? inner : item;
}

static void write_label(buffer *out, arena *a, const char *before, text json, const char *after) {
  text plain = outline_plain(a, json);
  if (!plain.size) return;
  buffer_string(out, before);
  unicode_write_line(out, plain, LONGEST_LABEL);
  buffer_string(out, after);
}

static void write_call(buffer *out, arena *a, text name, text id, text arguments) {
  buffer_string(out, "tool call:");
  write_label(out, a, " ", name, "");
  write_label(out, a, " (", id, ")");
  buffer_char(out, '\n');
  outline_write(out, a, arguments);
}

static void write_tool_call(buffer *out, arena *a, text call) {
  write_call(out, a, attribute_among(call, "function.name name toolName"),
             attribute_among(call, "id toolCallId"),
             attribute_among(call, "function.arguments arguments args input"));
}

static void write_part(buffer *out, arena *a, text part) {
  text type = json_member(part, "type");
  text words = attribute_among(part, "text content response result");
  text image = attribute_among(part, "image.image.url image.url image_url.url");
  if (text_is(type, "\"tool_call\"") || text_is(type, "\"tool_use\"") ||
      text_is(type, "\"tool-call\""))
    write_tool_call(out, a, part);
  else if (image.at)
    write_label(out, a, "image: ", image, "\n"); /* often megabytes of base64 */
  else if (words.at || !type.at || part.size > type.size + sizeof "{\"type\":}")
    outline_write(out, a, words.at ? words : part);
}

static void write_body(buffer *out, arena *a, text message) {
  static const char *const CONTENTS[] = {"content", "contents", "parts"};
  for (size_t i = 0; i < COUNT_OF(CONTENTS); i++) {
    text content = attribute_json(message, CONTENTS[i]);
    if (json_type_of(content) != JSON_ARRAY) outline_write(out, a, content);
    for (json_items parts = json_items_of(content); !parts.is_object && json_next(&parts);)
      write_part(out, a, inside(parts.value, "message_content"));
  }
  for (json_items calls = json_items_of(json_member(message, "tool_calls")); json_next(&calls);)
    write_tool_call(out, a, inside(calls.value, "tool_call"));
  text function = attribute_among(message, "function_call_name function_call.name");
  if (function.at)
    write_call(out, a, function, NO_TEXT,
               attribute_among(message, "function_call_arguments_json function_call.arguments"));
}

bool messages_write(buffer *out, arena *a, text messages) {
  bool has_said = false;
  size_t start = out->size;
  for (json_items items = json_items_of(messages); json_next(&items);) {
    text message = inside(outline_unwrap(a, items.value), "message");
    text role = attribute_json(message, "role");
    if (out->size > start) buffer_char(out, '\n');
    write_label(out, a, "[", role.size > 2 ? role : TEXT("message"), "]");
    write_label(out, a, " ", attribute_json(message, "name"), "");
    write_label(out, a, " (", attribute_json(message, "tool_call_id"), ")");
    buffer_char(out, '\n');
    size_t before = out->size;
    if (json_type_of(message) == JSON_OBJECT)
      write_body(out, a, message);
    else
      outline_write(out, a, message);
    has_said |= out->size > before;
  }
  return has_said;
}
