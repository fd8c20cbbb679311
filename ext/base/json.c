#include "base/json.h"

#include <utf8proc.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "base/unicode.h"

enum { BLOCK = 16, REPLACEMENT_CHARACTER = 0xFFFD };

/* One bit for each quote, backslash and control character in the next block. With `high`, also
 * for each byte outside ASCII. */
static inline unsigned special_bytes(const char *at, const char *end, bool high) {
#ifdef __SSE2__
  if (end - at >= BLOCK) {
    __m128i bytes = _mm_loadu_si128((const __m128i *)(const void *)at);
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

json_type json_type_of(text json) {
  if (!json.size) return JSON_MISSING;
  switch (json.at[0]) {
  case '"': return json.size >= 2 ? JSON_STRING : JSON_MISSING;
  case '{': return JSON_OBJECT;
  case '[': return JSON_ARRAY;
  case 'n': return JSON_NULL;
  case 't': return JSON_TRUE;
  case 'f': return JSON_FALSE;
  default: return is_digit(json.at[0]) || json.at[0] == '-' ? JSON_NUMBER : JSON_MISSING;
  }
}

static inline const char *skip_string(const char *at, const char *end) {
  for (at++; at < end;) {
    unsigned mask = special_bytes(at, end, false);
    ptrdiff_t step = BLOCK;
    while (mask) {
      int i = __builtin_ctz(mask);
      if (at[i] == '"') return at + i + 1;
      bool escapes = at[i] == '\\';
      mask &= ~((escapes ? 3u : 1u) << i);
      if (escapes && i == BLOCK - 1) step++;
    }
    if (end - at <= step) break;
    at += step;
  }
  return NULL;
}

const char *json_skip_string(const char *at, const char *end) {
  return skip_string(at, end);
}

enum { STRIDE = 64 };

/* One bit for each of STRIDE bytes that equals `wanted` once the bits of `fold` are set in it. */
static inline uint64_t places_of(const char *at, char wanted, char fold) {
  uint64_t places = 0;
#ifdef __SSE2__
  for (int i = 0; i < STRIDE; i += BLOCK) {
    __m128i bytes = _mm_loadu_si128((const __m128i *)(const void *)(at + i));
    bytes = _mm_cmpeq_epi8(_mm_or_si128(bytes, _mm_set1_epi8(fold)), _mm_set1_epi8(wanted));
    places |= (uint64_t)(unsigned)_mm_movemask_epi8(bytes) << i;
  }
#else
  for (int i = 0; i < STRIDE; i++) places |= (uint64_t)((at[i] | fold) == wanted) << i;
#endif
  return places;
}

/* The bytes that follow an odd run of backslashes. Adding a run's first bit to it carries into the
 * byte after it, and the run is odd if that byte's place and the first differ in parity. */
static inline uint64_t escaped_places(uint64_t backslashes, uint64_t *first_is_escaped) {
  const uint64_t even = 0x5555555555555555;
  uint64_t first = *first_is_escaped, runs = backslashes & ~first, starts = runs & ~(runs << 1);
  uint64_t after_even = runs + (starts & even), after_odd = runs + (starts & ~even);
  *first_is_escaped = after_odd < runs;
  return first | (~runs & ((after_even & ~even) | (after_odd & even)));
}

/* Branches on brackets alone: a branch at each quote would be mispredicted half of the time. */
static const char *skip_container(const char *at, const char *end) {
  uint64_t first_is_escaped = 0, starts_in_string = 0;
  char last[STRIDE];
  for (ptrdiff_t depth = 0, done = 0; done < end - at; done += STRIDE) {
    const char *bytes = at + done;
    if (end - bytes < STRIDE)
      bytes = memcpy(memset(last, ' ', STRIDE), bytes, (size_t)(end - bytes));
    uint64_t in_string =
        places_of(bytes, '"', 0) & ~escaped_places(places_of(bytes, '\\', 0), &first_is_escaped);
    if (!in_string && starts_in_string) continue;
    for (int shift = 1; shift < STRIDE; shift *= 2) in_string ^= in_string << shift;
    in_string ^= starts_in_string;
    starts_in_string = 0 - (in_string >> (STRIDE - 1));
    /* Setting 0x20 folds [ into { and ] into }. */
    uint64_t opens = places_of(bytes, '{', 0x20), closes = places_of(bytes, '}', 0x20);
    for (uint64_t brackets = (opens | closes) & ~in_string; brackets; brackets &= brackets - 1) {
      int i = __builtin_ctzll(brackets);
      depth += (ptrdiff_t)(opens >> i & 1) * 2 - 1;
      if (!depth) return at + done + i + 1;
    }
  }
  return NULL;
}

const char *json_skip(const char *at, const char *end) {
  if (at >= end) return NULL;
  if (*at == '"') return skip_string(at, end);
  if (*at != '{' && *at != '[') {
    const char *start = at;
    while (at < end && *at != ',' && *at != '}' && *at != ']' && (uint8_t)*at > ' ') at++;
    return at > start ? at : NULL;
  }
  return skip_container(at, end);
}

static const char *skip_digits(const char *at, const char *end) {
  const char *start = at;
  while (at < end && is_digit(*at)) at++;
  return at > start ? at : NULL;
}

const char *json_skip_number(const char *at, const char *end) {
  if (at < end && *at == '-') at++;
  at = at < end && *at == '0' ? at + 1 : skip_digits(at, end);
  if (at && at < end && *at == '.') at = skip_digits(at + 1, end);
  if (at && at < end && ascii_lower(*at) == 'e')
    at = skip_digits(at + 1 + (at + 1 < end && (at[1] == '+' || at[1] == '-')), end);
  return at;
}

static int32_t four_hex_digits(const char *at, const char *end) {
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

typedef struct {
  const char *end, *fault, *cause;
  bool allows_nan;
} validation;

static const char *reject(validation *v, const char *at, const char *cause) {
  v->fault = at;
  v->cause = at < v->end ? cause : "the text ends in the middle of a value";
  return NULL;
}

static inline const char *validate_string(validation *v, const char *at) {
  for (at++;; at += 2) {
    at = next_special(at, v->end, false);
    if (at < v->end && *at == '"') return at + 1;
    if (at == v->end || *at != '\\') return reject(v, at, "a control character inside a string");
    if (at + 1 == v->end) return reject(v, v->end, NULL);
    if (!short_escape(at[1]) && (at[1] != 'u' || four_hex_digits(at + 2, v->end) < 0))
      return reject(v, at, "a bad escape inside a string");
  }
}

static const char *validate_scalar(validation *v, const char *at) {
  if (at < v->end && *at == '"') return validate_string(v, at);
  const char *word = at == v->end ? NULL
                     : *at == 't' ? "true"
                     : *at == 'f' ? "false"
                     : *at == 'n' ? "null"
                                  : NULL;
  if (word && (size_t)(v->end - at) >= strlen(word) && memcmp(at, word, strlen(word)) == 0)
    return at + strlen(word);
  const char *after = json_skip_number(at, v->end);
  if (after) return after;
  const char *words = v->allows_nan ? "NaN Infinity -Infinity" : "";
  for (text known; next_word(&words, &known);)
    if ((size_t)(v->end - at) >= known.size && memcmp(at, known.at, known.size) == 0)
      return at + known.size;
  return reject(v, at, "a value is expected");
}

static const char *validate_key(validation *v, const char *at) {
  if (at == v->end || *at != '"') return reject(v, at, "a quoted key is expected");
  at = validate_string(v, at);
  if (!at) return NULL;
  at = json_skip_space(at, v->end);
  if (at == v->end || *at != ':') return reject(v, at, "a colon is expected");
  return json_skip_space(at + 1, v->end);
}

static const char *validate(validation *v, const char *at) {
  char closers[JSON_MAX_DEPTH];
  int depth = 0;
  for (;;) {
    at = json_skip_space(at, v->end);
    if (depth && closers[depth - 1] == '}' && !(at = validate_key(v, at))) return NULL;
    if (at < v->end && (*at == '{' || *at == '[')) {
      if (depth == JSON_MAX_DEPTH) return reject(v, at, "values nest more than 1000 deep");
      closers[depth++] = (char)(*at + 2);
      at = json_skip_space(at + 1, v->end);
      if (at == v->end || *at != closers[depth - 1]) continue;
    } else if (!(at = validate_scalar(v, at))) {
      return NULL;
    }
    for (; depth; depth--, at++) {
      at = json_skip_space(at, v->end);
      if (at == v->end || *at != closers[depth - 1]) break;
    }
    if (!depth) return at;
    if (at == v->end || *at != ',')
      return reject(v, at, "a comma or a closing bracket is expected");
    at++;
  }
}

const char *json_validate_with_nan(const char *at, const char *end, const char **fault,
                                   const char **cause) {
  validation v = {.end = end, .allows_nan = true};
  at = validate(&v, at);
  *fault = v.fault;
  *cause = v.cause;
  return at;
}

bool json_is_valid(text document) {
  if (!document.size) return false;
  validation v = {.end = document.at + document.size};
  const char *after = validate(&v, document.at);
  return after && json_skip_space(after, v.end) == v.end;
}

const char *json_fault(text document, size_t *place) {
  *place = 0;
  if (!unicode_is_valid(document)) return "what follows is not all UTF-8";
  if (!document.size) return "a value is expected";
  validation v = {.end = document.at + document.size};
  const char *after = validate(&v, document.at);
  if (after && json_skip_space(after, v.end) == v.end) return NULL;
  *place = (size_t)((after ? after : v.fault) - document.at);
  return after ? "there is more after the value" : v.cause;
}

const char *json_complaint(arena *a, text document) {
  size_t place;
  const char *cause = json_fault(document, &place);
  int line = 1;
  for (size_t i = 0; i < place; i++) line += document.at[i] == '\n';
  const char *complaint =
      cause ? arena_format(a, "line %d is not valid JSON: %s", line, cause) : NULL;
  return complaint ? complaint : cause;
}

json_items json_items_of(text json) {
  if (!json.size) return (json_items){0};
  const char *end = json.at + json.size, *at = json_skip_space(json.at, end);
  if (at == end || (*at != '{' && *at != '[')) return (json_items){0};
  return (json_items){.at = at + 1, .end = end, .is_object = *at == '{'};
}

bool json_next_unmeasured(json_items *items) {
  const char *end = items->end, *at = json_skip_space(items->at, end);
  if (at < end && *at == ',') at = json_skip_space(at + 1, end);
  if (at == end || *at == '}' || *at == ']') {
    items->at = at;
    return false;
  }
  if (items->is_object) {
    const char *after = *at == '"' ? skip_string(at, end) : NULL;
    if (!after) return false;
    items->key = (text){at, (size_t)(after - at)};
    at = json_skip_space(after, end);
    if (at == end || *at != ':') return false;
    at = json_skip_space(at + 1, end);
  }
  items->value = (text){at, (size_t)(end - at)};
  return true;
}

bool json_next(json_items *items) {
  if (!json_next_unmeasured(items)) return false;
  const char *after = json_skip(items->value.at, items->end);
  json_items_resume(items, after);
  if (after) items->value.size = (size_t)(after - items->value.at);
  return after != NULL;
}

text json_member(text object, const char *key) {
  json_items members = json_items_of(object);
  text wanted = text_of(key);
  while (members.is_object && json_next(&members))
    if (json_string_equals(members.key, wanted)) return members.value;
  return NO_TEXT;
}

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
