/* Byte slices, and the growing buffer that all output is written to. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/api.h"

/* Borrowed bytes. They may hold NUL and need not end in one. `at` is NULL for "no text". */
typedef struct {
  const char *at;
  size_t size;
} text;

#define TEXT(literal) ((text){"" literal, sizeof(literal) - 1})
#define NO_TEXT ((text){nullptr, 0})

static inline text text_of(const char *string) {
  return (text){string, string ? strlen(string) : 0};
}
static inline bool text_equal(text a, text b) {
  return a.size == b.size && (!a.size || memcmp(a.at, b.at, a.size) == 0);
}
static inline bool text_is(text a, const char *string) {
  return text_equal(a, text_of(string));
}
static inline bool is_digit(char c) {
  return c >= '0' && c <= '9';
}
static inline bool is_space(char c) {
  return c == ' ' || (c >= '\t' && c <= '\r');
}
static inline char ascii_lower(char c) {
  return c >= 'A' && c <= 'Z' ? (char)(c + 32) : c;
}
static inline bool is_letter(char c) {
  return ascii_lower(c) >= 'a' && ascii_lower(c) <= 'z';
}
/* 0 to 15, or -1. */
static inline int hex_digit(char c) {
  char lower = ascii_lower(c);
  return is_digit(c) ? c - '0' : lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}
/* SQL names match in any ASCII case. */
static inline bool same_name(const char *a, const char *b) {
  for (; ascii_lower(*a) == ascii_lower(*b); a++, b++)
    if (!*a) return true;
  return false;
}

bool text_is_name(text a, const char *name);
int text_compare(text a, text b);
text text_trim(text a);
/* Drops the UTF-8 byte-order mark that some editors put first. */
text text_without_mark(text a);
/* The longest prefix of at most `size` bytes that does not split a UTF-8 character. */
text text_prefix(text a, size_t size);
/* Which of the space-separated `words` it is, in any ASCII case; -1 for none. */
int word_place(text word, const char *words);
bool word_in(const char *word, const char *words);
/* The same in exactly its case. */
bool text_is_among(text word, const char *words);
/* Takes the next space-separated word off `*words`; false when there is none. */
bool next_word(const char **words, text *word);

/* An argument or a result column as text: NO_TEXT for SQL NULL, and when memory ran out. */
static inline text text_of_argument(sqlite3_value *argument) {
  const char *at = (const char *)sqlite3_value_text(argument);
  return (text){at, at ? (size_t)sqlite3_value_bytes(argument) : 0};
}
text text_of_column(sqlite3_stmt *statement, int column);

/* Starts zeroed. After a failed allocation `failed` stays set and appends do nothing. */
typedef struct {
  char *at;
  size_t size, capacity;
  bool failed;
} buffer;

bool buffer_grow(buffer *out, size_t more);
/* Makes room for `more` bytes after `size`, and a NUL after those. */
static inline bool buffer_reserve(buffer *out, size_t more) {
  return out->capacity - out->size > more || buffer_grow(out, more);
}
static inline void buffer_add(buffer *out, const void *bytes, size_t size) {
  if (!size || !buffer_reserve(out, size)) return;
  memcpy(out->at + out->size, bytes, size);
  out->size += size;
}
/* Appends zeros until it has at least `size` bytes. */
static inline bool buffer_pad(buffer *out, size_t size) {
  if (size <= out->size) return true;
  if (!buffer_reserve(out, size - out->size)) return false;
  memset(out->at + out->size, 0, size - out->size);
  out->size = size;
  return true;
}
static inline void buffer_char(buffer *out, char c) {
  if (buffer_reserve(out, 1)) out->at[out->size++] = c;
}
static inline void buffer_text(buffer *out, text a) {
  buffer_add(out, a.at, a.size);
}
static inline void buffer_string(buffer *out, const char *s) {
  buffer_add(out, s, strlen(s));
}
static inline text buffer_view(const buffer *b) {
  return (text){b->at ? b->at : "", b->size};
}
/* SQLite's printf: %q, %Q and %w quote for SQL; there is no %zu. */
void buffer_format(buffer *out, const char *format, ...);
/* The contents with a NUL after them, or NULL if memory ran out. */
const char *buffer_terminate(buffer *out);
/* Hands the contents to SQLite as a text result, or reports the lack of memory. */
void buffer_result(buffer *out, sqlite3_context *context);
void buffer_free(buffer *out);

#endif
