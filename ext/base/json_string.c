/* Quoted JSON strings to plain text, and back. */
#include <utf8proc.h>

#include "base/json_bytes.h"

enum { REPLACEMENT_CHARACTER = 0xFFFD };

/* Decodes the escape at `*at` into `utf8`, moves past it, and gives the number of bytes. */
static size_t decode_escape(const char **at, const char *end, char utf8[4]) {
  const char *letter = *at + 1;
  int32_t point = letter < end && *letter == 'u' ? four_hex_digits(letter + 1, end) : -1;
  if (point < 0) {
    utf8[0] = letter < end ? short_escape(*letter) : '\\';
    *at = letter < end ? letter + 1 : end;
    return 1;
  }
  *at += 6;
  if (point >= 0xD800 && point < 0xE000) {
    bool paired = point < 0xDC00 && end - *at >= 6 && (*at)[0] == '\\' && (*at)[1] == 'u';
    int32_t low = paired ? four_hex_digits(*at + 2, end) : -1;
    paired = low >= 0xDC00 && low < 0xE000;
    point = paired ? 0x10000 + ((point - 0xD800) << 10) + (low - 0xDC00) : REPLACEMENT_CHARACTER;
    if (paired) *at += 6;
  }
  return (size_t)utf8proc_encode_char(point, (utf8proc_uint8_t *)utf8);
}

bool json_string_equals(text string, text plain) {
  if (string.size < plain.size + 2) return false;
  const char *at = string.at + 1, *end = string.at + string.size - 1;
  size_t matched = 0;
  while (at < end) {
    char utf8[4];
    if (*at != '\\') {
      if (matched == plain.size || *at++ != plain.at[matched++]) return false;
      continue;
    }
    size_t size = decode_escape(&at, end, utf8);
    if (size > plain.size - matched || memcmp(plain.at + matched, utf8, size)) return false;
    matched += size;
  }
  return matched == plain.size;
}

void json_unescape(buffer *out, text string) {
  if (string.size < 2 || !buffer_reserve(out, string.size + 4)) return;
  const char *at = string.at + 1, *end = string.at + string.size - 1;
  for (const char *escape; (escape = memchr(at, '\\', (size_t)(end - at)));) {
    buffer_add(out, at, (size_t)(escape - at));
    at = escape;
    out->size += decode_escape(&at, end, out->at + out->size);
  }
  buffer_add(out, at, (size_t)(end - at));
}

text json_string_text(text string, buffer *scratch) {
  if (string.size < 2) return TEXT("");
  text inside = {string.at + 1, string.size - 2};
  if (!memchr(inside.at, '\\', inside.size)) return inside;
  scratch->size = 0;
  json_unescape(scratch, string);
  return buffer_view(scratch);
}

static void write_escape(buffer *out, char c) {
  static const char PLAIN[] = "\"\\\n\r\t\b\f", LETTERS[] = "\"\\nrtbf", HEX[] = "0123456789abcdef";
  const char *known = memchr(PLAIN, c, sizeof PLAIN - 1);
  char escape[6] = {'\\', known ? LETTERS[known - PLAIN] : 'u', '0', '0', HEX[c >> 4], HEX[c & 15]};
  buffer_add(out, escape, known ? 2 : 6);
}

bool json_write_string(buffer *out, text plain) {
  bool is_utf8 = true;
  buffer_char(out, '"');
  const char *at = plain.size ? plain.at : "", *end = at + plain.size, *run = at;
  while (at < end && (at = next_special(at, end, true)) < end) {
    utf8proc_int32_t point;
    bool is_ascii = (uint8_t)*at < 0x80;
    utf8proc_ssize_t size = is_ascii ? 0 : utf8proc_iterate((const uint8_t *)at, end - at, &point);
    if (size > 0) {
      at += size;
      continue;
    }
    buffer_add(out, run, (size_t)(at - run));
    if (is_ascii)
      write_escape(out, *at);
    else
      buffer_string(out, "\xEF\xBF\xBD");
    is_utf8 &= is_ascii;
    run = ++at;
  }
  buffer_add(out, run, (size_t)(end - run));
  buffer_char(out, '"');
  return is_utf8;
}

text json_string_copy(arena *a, text json) {
  if (json_type_of(json) != JSON_STRING) return NO_TEXT;
  buffer plain = {};
  json_unescape(&plain, json);
  return arena_adopt(a, &plain);
}

void json_write_after(buffer *out, const char *before, text plain) {
  buffer_string(out, before);
  json_write_string(out, plain);
}
