#include "base/unicode.h"

#include <utf8proc.h>

int32_t unicode_next(text *rest) {
  utf8proc_int32_t point = (uint8_t)rest->at[0];
  utf8proc_ssize_t size = 1;
  if (point >= 0x80)
    size = utf8proc_iterate((const uint8_t *)rest->at, (utf8proc_ssize_t)rest->size, &point);
  if (size < 1) size = 1, point = -1;
  rest->at += size, rest->size -= (size_t)size;
  return point;
}

/* utf8proc offers full folding only. Where that gives several code points, the simple fold is the
 * lower case, except for the dotted capital I, which has none. */
static int32_t simple_fold(int32_t point) {
  utf8proc_int32_t folded[4];
  int boundary = 0;
  if (utf8proc_decompose_char(point, folded, 4, UTF8PROC_CASEFOLD, &boundary) == 1)
    return folded[0];
  return point == 0x130 ? point : utf8proc_tolower(point);
}

const char *unicode_first_fault(text bytes) {
  enum { STRIDE = 64 };
  while (bytes.size) {
    size_t size = bytes.size < STRIDE ? bytes.size : STRIDE;
    uint8_t all = 0;
    for (size_t i = 0; i < size; i++) all |= (uint8_t)bytes.at[i];
    const char *stop = bytes.at + size;
    if (all < 0x80) bytes = (text){stop, bytes.size - size};
    while (bytes.at < stop) {
      const char *at = bytes.at;
      if ((uint8_t)*at < 0x80)
        bytes.at++, bytes.size--;
      else if (unicode_next(&bytes) < 0)
        return at;
    }
  }
  return nullptr;
}

void unicode_fold(buffer *out, text source) {
  if (!buffer_reserve(out, source.size)) return;
  char *restrict lowered = out->at + out->size;
  const char *restrict bytes = source.at;
  uint8_t seen = 0;
  for (size_t i = 0; i < source.size; i++) {
    uint8_t c = (uint8_t)bytes[i];
    seen |= c;
    lowered[i] = (char)(c + ((uint8_t)(c - 'A') < 26 ? 32 : 0));
  }
  if (seen < 0x80) {
    out->size += source.size;
    return;
  }
  while (source.size) {
    char first = source.at[0];
    int32_t point = unicode_next(&source);
    uint8_t utf8[4];
    if (point < 0x80)
      buffer_char(out, ascii_lower(first));
    else
      buffer_add(out, utf8, (size_t)utf8proc_encode_char(simple_fold(point), utf8));
  }
}

bool unicode_contains(text haystack, text folded_needle, buffer *scratch) {
  if (!folded_needle.size) return true;
  scratch->size = 0;
  unicode_fold(scratch, haystack);
  text folded = buffer_view(scratch);
  return memmem(folded.at, folded.size, folded_needle.at, folded_needle.size) != nullptr;
}

static size_t width_of(int32_t point) {
  return point < 0x7F ? 1 : (size_t)utf8proc_charwidth(point);
}

size_t unicode_width(text printable) {
  size_t width = 0;
  while (printable.size) width += width_of(unicode_next(&printable));
  return width;
}

static bool steers_display(int32_t point) {
  return point < ' ' || (point >= 0x7F && point < 0xA0) || (point >= 0x2028 && point <= 0x202E) ||
         (point >= 0x2066 && point <= 0x2069) || point == 0xFFFE || point == 0xFFFF;
}

/* Moves one character from `*rest` to `out`, and gives its width there. */
static size_t write_character(buffer *out, text *rest) {
  const char *start = rest->at;
  int32_t point = unicode_next(rest);
  if (point < 0) {
    buffer_string(out, "\xEF\xBF\xBD");
    return 1;
  }
  if (!steers_display(point)) {
    buffer_add(out, start, (size_t)(rest->at - start));
    return width_of(point);
  }
  char escape[8];
  const char *format = point == '\n'   ? "\\n"
                       : point == '\r' ? "\\r"
                       : point == '\t' ? "\\t"
                       : point < 0x100 ? "\\x%02x"
                                       : "\\u%04x";
  buffer_string(out, sqlite3_snprintf(sizeof escape, escape, format, point));
  return strlen(escape);
}

size_t unicode_write_line(buffer *out, text source, size_t max_width) {
  size_t width = 0, cut_size = out->size, cut_width = 0;
  while (source.size) {
    width += write_character(out, &source);
    if (width > max_width) {
      out->size = cut_size;
      if (max_width) buffer_string(out, "…");
      return cut_width + (max_width > 0);
    }
    if (width < max_width) cut_size = out->size, cut_width = width;
  }
  return width;
}

void unicode_write_block(buffer *out, text source) {
  while (source.size) {
    char c = source.at[0];
    bool stays = c == '\n' || c == '\t',
         is_crlf = c == '\r' && source.size > 1 && source.at[1] == '\n';
    if (stays) buffer_char(out, c);
    if (stays || is_crlf)
      source.at++, source.size--;
    else
      write_character(out, &source);
  }
}
