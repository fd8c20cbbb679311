/* The bytes of JSON strings, for the files that scan, check and convert them. */
#ifndef BASE_JSON_BYTES_H
#define BASE_JSON_BYTES_H

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/json.h"

enum { BLOCK = 16 };

/* One bit for each quote, backslash and control character in the next block. With `high`, also
 * for each byte outside ASCII. */
static inline unsigned special_bytes(const char *at, const char *end, bool high) {
#ifdef __SSE2__
  if (end - at >= BLOCK) {
    __m128i bytes = _mm_loadu_si128((const __m128i *)at);
    __m128i found = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
                                 _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
    __m128i low = high ? _mm_cmplt_epi8(bytes, _mm_set1_epi8(' '))
                       : _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(' ' - 1)), bytes);
    return (unsigned)_mm_movemask_epi8(_mm_or_si128(found, low));
  }
#endif
  unsigned mask = 0;
  for (int i = 0; i < BLOCK && i < end - at; i++) {
    uint8_t c = (uint8_t)at[i];
    mask |= (unsigned)(c == '"' || c == '\\' || c < ' ' || (high && c > 0x7F)) << i;
  }
  return mask;
}

static inline const char *next_special(const char *at, const char *end, bool high) {
  for (;; at += BLOCK) {
    unsigned mask = special_bytes(at, end, high);
    if (mask) return at + __builtin_ctz(mask);
    if (end - at <= BLOCK) return end;
  }
}

static inline int32_t four_hex_digits(const char *at, const char *end) {
  int32_t unit = 0;
  for (int i = 0; i < 4; i++) {
    int digit = end - at > i ? hex_digit(at[i]) : -1;
    if (digit < 0) return -1;
    unit = unit << 4 | digit;
  }
  return unit;
}

/* The byte that a one-letter escape stands for, or 0. */
static inline char short_escape(char letter) {
  switch (letter) {
  case '"':
  case '\\':
  case '/': return letter;
  case 'b': return '\b';
  case 'f': return '\f';
  case 'n': return '\n';
  case 'r': return '\r';
  case 't': return '\t';
  default: return 0;
  }
}

#endif
