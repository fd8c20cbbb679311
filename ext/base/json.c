/* Finds values in a document by skipping the others. */
#include "base/json_bytes.h"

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
  return nullptr;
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
    __m128i bytes = _mm_loadu_si128((const __m128i *)(at + i));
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
  return nullptr;
}

const char *json_skip(const char *at, const char *end) {
  if (at >= end) return nullptr;
  if (*at == '"') return skip_string(at, end);
  if (*at != '{' && *at != '[') {
    const char *start = at;
    while (at < end && *at != ',' && *at != '}' && *at != ']' && (uint8_t)*at > ' ') at++;
    return at > start ? at : nullptr;
  }
  return skip_container(at, end);
}

static const char *skip_digits(const char *at, const char *end) {
  const char *start = at;
  while (at < end && is_digit(*at)) at++;
  return at > start ? at : nullptr;
}

const char *json_skip_number(const char *at, const char *end) {
  if (at < end && *at == '-') at++;
  at = at < end && *at == '0' ? at + 1 : skip_digits(at, end);
  if (at && at < end && *at == '.') at = skip_digits(at + 1, end);
  if (at && at < end && ascii_lower(*at) == 'e')
    at = skip_digits(at + 1 + (at + 1 < end && (at[1] == '+' || at[1] == '-')), end);
  return at;
}

json_items json_items_of(text json) {
  if (!json.size) return (json_items){};
  const char *end = json.at + json.size, *at = json_skip_space(json.at, end);
  if (at == end || (*at != '{' && *at != '[')) return (json_items){};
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
    const char *after = *at == '"' ? skip_string(at, end) : nullptr;
    if (!after) return false;
    items->key = (text){at, (size_t)(after - at)};
    at = json_skip_space(after, end);
    if (at == end || *at != ':') return false;
    at = json_skip_space(at + 1, end);
  }
  /* NOLINTNEXTLINE(*NullPointerArithm): with no end there are no items */
  items->value = (text){at, (size_t)(end - at)};
  return true;
}

bool json_next(json_items *items) {
  if (!json_next_unmeasured(items)) return false;
  const char *after = json_skip(items->value.at, items->end);
  json_items_resume(items, after);
  if (after) items->value.size = (size_t)(after - items->value.at);
  return after != nullptr;
}

text json_member(text object, const char *key) {
  json_items members = json_items_of(object);
  text wanted = text_of(key);
  while (members.is_object && json_next(&members))
    if (json_string_equals(members.key, wanted)) return members.value;
  return NO_TEXT;
}

text json_unknown_key(text object, const char *keys) {
  for (json_items members = json_items_of(object); json_next(&members);) {
    const char *rest = keys;
    text key;
    while (next_word(&rest, &key) && !json_string_equals(members.key, key)) continue;
    if (!key.size) return members.key;
  }
  return NO_TEXT;
}
