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

int word_place(text word, const char *words) {
  int place = 0;
  for (text each; next_word(&words, &each); place++)
    if (each.size == word.size && !sqlite3_strnicmp(each.at, word.at, (int)word.size)) return place;
  return -1;
}

bool word_in(const char *word, const char *words) {
  return word_place(text_of(word), words) >= 0;
}

bool text_is_among(text word, const char *words) {
  for (text each; next_word(&words, &each);)
    if (text_equal(each, word)) return true;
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

const char *buffer_terminate(buffer *out) {
  if (out->failed || !buffer_reserve(out, 0)) return nullptr;
  out->at[out->size] = '\0';
  return out->at;
}

void buffer_result(buffer *out, sqlite3_context *context) {
  if (buffer_terminate(out)) {
    sqlite3_result_text64(context, out->at, out->size, sqlite3_free, SQLITE_UTF8);
    out->at = nullptr;
  } else {
    sqlite3_result_error_nomem(context);
  }
  buffer_free(out);
}

void buffer_free(buffer *out) {
  sqlite3_free(out->at);
  *out = (buffer){};
}
