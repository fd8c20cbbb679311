#include "base/text.h"

#include <stdarg.h>

bool text_is_name(text a, const char *name) {
  size_t i = 0;
  while (i < a.size && name[i] && ascii_lower(a.at[i]) == ascii_lower(name[i])) i++;
  return i == a.size && !name[i];
}

int text_compare(text a, text b) {
  size_t shared = a.size < b.size ? a.size : b.size;
  int order = shared ? memcmp(a.at, b.at, shared) : 0;
  return order ? order : (a.size > b.size) - (a.size < b.size);
}

text text_trim(text a) {
  while (a.size && is_space(a.at[0])) a.at++, a.size--;
  while (a.size && is_space(a.at[a.size - 1])) a.size--;
  return a;
}

text text_without_mark(text a) {
  return a.size >= 3 && memcmp(a.at, "\xEF\xBB\xBF", 3) == 0 ? (text){a.at + 3, a.size - 3} : a;
}

text text_prefix(text a, size_t size) {
  if (a.size <= size) return a;
  while (size && (a.at[size] & 0xC0) == 0x80) size--;
  return (text){a.at, size};
}

bool next_word(const char **words, text *word) {
  const char *at = *words;
  if (!at) return false;
  while (*at == ' ') at++;
  const char *end = at;
  while (*end && *end != ' ') end++;
  *word = (text){at, (size_t)(end - at)};
  *words = end;
  return end > at;
}

bool word_in(const char *word, const char *words) {
  for (text candidate; next_word(&words, &candidate);)
    if (text_is_name(candidate, word)) return true;
  return false;
}

text text_of_column(sqlite3_stmt *statement, int column) {
  const char *at = (const char *)sqlite3_column_text(statement, column);
  return (text){at, at ? (size_t)sqlite3_column_bytes(statement, column) : 0};
}

bool buffer_grow(buffer *out, size_t more) {
  if (out->failed) return false;
  size_t needed = out->size + more + 1, doubled = out->capacity ? out->capacity * 2 : 256;
  size_t capacity = needed > doubled ? needed : doubled;
  char *at = sqlite3_realloc64(out->at, capacity);
  if (!at) {
    out->failed = true;
    out->capacity = out->size;
    return false;
  }
  out->at = at;
  out->capacity = capacity;
  return true;
}

void buffer_format(buffer *out, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *formatted = sqlite3_vmprintf(format, arguments);
  va_end(arguments);
  if (formatted)
    buffer_string(out, formatted);
  else
    out->failed = true;
  sqlite3_free(formatted);
}

static const char BASE64[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void buffer_base64(buffer *out, text bytes) {
  for (size_t i = 0; i < bytes.size; i += 3) {
    size_t left = bytes.size - i;
    uint32_t group = 0;
    for (size_t k = 0; k < 3; k++) group = group << 8 | (k < left ? (uint8_t)bytes.at[i + k] : 0);
    for (size_t k = 0; k < 4; k++)
      buffer_char(out, k <= left ? BASE64[group >> (18 - 6 * k) & 63] : '=');
  }
}

bool buffer_unbase64(buffer *out, text base64) {
  while (base64.size && base64.at[base64.size - 1] == '=') base64.size--;
  uint32_t group = 0;
  int bits = 0;
  for (size_t i = 0; i < base64.size; i++) {
    char c = base64.at[i];
    const char *found = c ? strchr(BASE64, c == '-' ? '+' : c == '_' ? '/' : c) : NULL;
    if (!found) return false;
    group = group << 6 | (uint32_t)(found - BASE64);
    bits += 6;
    if (bits < 8) continue;
    bits -= 8;
    buffer_char(out, (char)(group >> bits));
  }
  return bits < 6;
}

const char *buffer_terminate(buffer *out) {
  if (out->failed || !buffer_reserve(out, 0)) return NULL;
  out->at[out->size] = '\0';
  return out->at;
}

void buffer_result(buffer *out, sqlite3_context *context) {
  if (buffer_terminate(out)) {
    sqlite3_result_text64(context, out->at, out->size, sqlite3_free, SQLITE_UTF8);
    out->at = NULL;
  } else {
    sqlite3_result_error_nomem(context);
  }
  buffer_free(out);
}

void buffer_free(buffer *out) {
  sqlite3_free(out->at);
  *out = (buffer){0};
}

enum { LONGEST_COMPARED_NAME = 96 };

/* Edits, in any ASCII case, with a swap of neighbours counted as one. */
static size_t edit_distance(text a, text b) {
  uint8_t rows[3][LONGEST_COMPARED_NAME + 1];
  for (size_t j = 0; j <= b.size; j++) rows[0][j] = (uint8_t)j;
  for (size_t i = 1; i <= a.size; i++) {
    uint8_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
    row[0] = (uint8_t)i;
    for (size_t j = 1; j <= b.size; j++) {
      int best = above[j - 1] + (ascii_lower(a.at[i - 1]) != ascii_lower(b.at[j - 1]));
      if (above[j] + 1 < best) best = above[j] + 1;
      if (row[j - 1] + 1 < best) best = row[j - 1] + 1;
      bool swapped = i > 1 && j > 1 && a.at[i - 1] == b.at[j - 2] && a.at[i - 2] == b.at[j - 1];
      if (swapped && two_above[j - 2] + 1 < best) best = two_above[j - 2] + 1;
      row[j] = (uint8_t)best;
    }
  }
  return rows[a.size % 3][b.size];
}

void nearest_offer(nearest *search, text candidate) {
  text wanted = search->wanted;
  if (wanted.size > LONGEST_COMPARED_NAME || candidate.size > LONGEST_COMPARED_NAME) return;
  size_t distance = edit_distance(wanted, candidate);
  size_t extra = candidate.size > wanted.size ? candidate.size - wanted.size : 0;
  bool is_part =
      wanted.size >= 4 && extra && memmem(candidate.at, candidate.size, wanted.at, wanted.size);
  if (distance > (wanted.size + 2) / 3 && !is_part) return;
  if (search->best.at && distance >= search->distance) return;
  search->best = candidate;
  search->distance = distance;
}
