/* An attribute path, spelled as a filter would have to write it. */
#include "filter/run.h"

static void spell_key(buffer *out, text key) {
  buffer_string(out, "['");
  for (size_t i = 0; i < key.size; i++) {
    if ((uint8_t)key.at[i] < ' ') {
      buffer_format(out, "\\x%02x", key.at[i]);
      continue;
    }
    if (key.at[i] == '\'' || key.at[i] == '\\') buffer_char(out, '\\');
    buffer_char(out, key.at[i]);
  }
  buffer_string(out, "']");
}

static bool can_be_dotted(json_path path) {
  for (int i = 0; i < path.count; i++)
    if (!path.steps[i].key.at || !filter_is_name(path.steps[i].key)) return false;
  return !is_reserved_path(path);
}

void filter_spell_path(buffer *out, json_path path) {
  bool is_metadata = path.count > 1 && text_is(path.steps[0].key, "metadata"),
       is_dotted = !is_metadata && can_be_dotted(path);
  if (!is_dotted) buffer_string(out, is_metadata ? "metadata" : "attributes");
  for (int i = is_metadata; i < path.count; i++) {
    if (is_dotted && i) buffer_char(out, '.');
    if (is_dotted)
      buffer_text(out, path.steps[i].key);
    else if (path.steps[i].key.at)
      spell_key(out, path.steps[i].key);
    else
      buffer_format(out, "[%lld]", (long long)path.steps[i].index);
  }
}
