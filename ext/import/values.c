#include "import/values.h"

#include <math.h>

#include "base/number.h"
#include "base/unicode.h"

/* With the key's parts above it, a value stays within what SQLite's JSON functions read. */
enum { DEEPEST_VALUE = 800 };

text values_keep(workspace *w) {
  text made = buffer_view(&w->scratch);
  w->scratch.size = 0;
  if (w->scratch.failed) error_no_memory(w->memory.error);
  const char *copy = w->scratch.failed ? nullptr : arena_copy(&w->memory, made);
  return (text){copy, copy ? made.size : 0};
}

static bool has_needless_escapes(text string) {
  const char *at = memchr(string.at, '\\', string.size);
  if (!at) return false;
  uint8_t found = 0;
  for (const char *last = string.at + string.size - 1; at < last; at++)
    found |= (at[0] == '\\') & ((at[1] == 'u') | (at[1] == '/'));
  return found;
}

static void write_stored_string(buffer *out, text string) {
  if (!has_needless_escapes(string)) {
    buffer_text(out, string);
    return;
  }
  buffer plain = {};
  json_unescape(&plain, string);
  json_write_string(out, buffer_view(&plain));
  out->failed |= plain.failed;
  buffer_free(&plain);
}

static void write_ascii_string(buffer *out, text string) {
  while (string.size) {
    int32_t point = unicode_next(&string);
    if (point >= 0x10000)
      buffer_format(out, "\\u%04x\\u%04x", 0xD7C0 + (point >> 10), 0xDC00 + (point & 0x3FF));
    else if (point >= 0x7F)
      buffer_format(out, "\\u%04x", point);
    else
      buffer_char(out, (char)point);
  }
}

static void write_real(buffer *out, double number) {
  if (isfinite(number))
    number_write_real(out, number);
  else
    buffer_string(out, "null");
}

static bool is_exact_as_spelled(text scalar) {
  if (scalar.at[0] == 't' || scalar.at[0] == 'f' || scalar.at[0] == 'n') return true;
  for (size_t i = scalar.at[0] == '-'; i < scalar.size; i++)
    if (!is_digit(scalar.at[i])) return false;
  return true;
}

/* False if the value nests too deep. */
static bool write_tokens(buffer *out, text json, bool as_python) {
  const char *at = json.at, *end = at + json.size;
  for (int depth = 0; (at = json_skip_space(at, end)) < end;) {
    if (strchr("{}[],:", *at)) {
      depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
      if (depth > DEEPEST_VALUE) return false;
      buffer_char(out, *at);
      if (as_python && (*at == ',' || *at == ':')) buffer_char(out, ' ');
      at++;
      continue;
    }
    text token = {at, (size_t)(json_skip(at, end) - at)};
    double real;
    if (*at == '"')
      (as_python ? write_ascii_string : write_stored_string)(out, token);
    else if (is_exact_as_spelled(token))
      buffer_text(out, token);
    else
      write_real(out, number_parse_real(token, &real) ? real : NAN);
    at += token.size;
  }
  return true;
}

text values_stored(workspace *w, text json) {
  if (!json.size) return NO_TEXT;
  if (json.at[0] == '"' ? !has_needless_escapes(json) : is_exact_as_spelled(json)) return json;
  if (!write_tokens(&w->scratch, json, false))
    error_set(w->memory.error, SQLITE_TOOBIG, "a value nests more than %d deep", DEEPEST_VALUE);
  return values_keep(w);
}

text values_string(workspace *w, text plain) {
  json_write_string(&w->scratch, plain);
  return values_keep(w);
}

text values_integer(workspace *w, int64_t number) {
  number_write_integer(&w->scratch, number);
  return values_keep(w);
}

text values_real(workspace *w, double number) {
  write_real(&w->scratch, number);
  return values_keep(w);
}

text values_parsed(workspace *w, text json) {
  if (json_type_of(json) != JSON_STRING) return json;
  text inside = values_plain(w, json);
  if (!inside.size) return json;
  const char *end = inside.at + inside.size, *fault, *cause;
  const char *after = json_validate_with_nan(inside.at, end, &fault, &cause);
  if (!after || json_skip_space(after, end) != end) return json;
  if (write_tokens(&w->scratch, inside, false)) return values_keep(w);
  w->scratch.size = 0;
  return json;
}

text values_as_string(workspace *w, text json) {
  if (!is_given(json) || json.at[0] == '"') return json;
  write_tokens(&w->scratch, json, true);
  return values_string(w, values_keep(w));
}

text values_plain(workspace *w, text json) {
  if (!is_given(json)) return NO_TEXT;
  if (json.at[0] != '"' || !memchr(json.at, '\\', json.size)) return unquoted(json);
  json_unescape(&w->scratch, json);
  return values_keep(w);
}

bool values_to_real(text json, double *number) {
  return json.size && number_parse_real(text_trim(unquoted(json)), number) && isfinite(*number);
}

bool values_to_integer(text json, int64_t *number) {
  if (!json.size) return false;
  text digits = text_trim(unquoted(json));
  /* Tools that hold numbers as reals write 12 as 12.0. */
  if (digits.size > 2 && memcmp(digits.at + digits.size - 2, ".0", 2) == 0) digits.size -= 2;
  return number_parse_integer(digits, number);
}

int key_among(text key, const char *const *names, int count) {
  int i = 0;
  while (i < count && !key_is(key, names[i])) i++;
  return i;
}

void pick_members(text object, const char *const *names, int count, text *values) {
  for (int i = 0; i < count; i++) values[i] = NO_TEXT;
  for (json_items members = json_items_of(object); members.is_object && json_next(&members);) {
    int i = key_among(members.key, names, count);
    if (i < count) values[i] = members.value;
  }
}
