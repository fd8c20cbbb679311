/* Checks JSON, and says where and why it is not. */
#include "base/json_bytes.h"
#include "base/unicode.h"

typedef struct {
  const char *end, *fault, *cause;
  bool allows_nan;
} validation;

static const char *reject(validation *v, const char *at, const char *cause) {
  v->fault = at;
  v->cause = at < v->end ? cause : "the text ends in the middle of a value";
  return nullptr;
}

static inline const char *validate_string(validation *v, const char *at) {
  for (at++;; at += 2) {
    at = next_special(at, v->end, false);
    if (at < v->end && *at == '"') return at + 1;
    if (at == v->end || *at != '\\') return reject(v, at, "a control character inside a string");
    if (at + 1 == v->end) return reject(v, v->end, nullptr);
    if (!short_escape(at[1]) && (at[1] != 'u' || four_hex_digits(at + 2, v->end) < 0))
      return reject(v, at, "a bad escape inside a string");
  }
}

static const char *validate_scalar(validation *v, const char *at) {
  if (at < v->end && *at == '"') return validate_string(v, at);
  const char *word = at == v->end ? nullptr
                     : *at == 't' ? "true"
                     : *at == 'f' ? "false"
                     : *at == 'n' ? "null"
                                  : nullptr;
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
  if (!at) return nullptr;
  at = json_skip_space(at, v->end);
  if (at == v->end || *at != ':') return reject(v, at, "a colon is expected");
  return json_skip_space(at + 1, v->end);
}

static const char *validate(validation *v, const char *at) {
  char closers[JSON_MAX_DEPTH];
  int depth = 0;
  for (;;) {
    at = json_skip_space(at, v->end);
    if (depth && closers[depth - 1] == '}' && !(at = validate_key(v, at))) return nullptr;
    if (at < v->end && (*at == '{' || *at == '[')) {
      if (depth == JSON_MAX_DEPTH) return reject(v, at, "values nest more than 1000 deep");
      closers[depth++] = (char)(*at + 2);
      at = json_skip_space(at + 1, v->end);
      if (at == v->end || *at != closers[depth - 1]) continue;
    } else if (!(at = validate_scalar(v, at))) {
      return nullptr;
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
  if (after && json_skip_space(after, v.end) == v.end) return nullptr;
  /* NOLINTNEXTLINE(*NullPointerArithm): a failure sets the fault */
  *place = (size_t)((after ? after : v.fault) - document.at);
  return after ? "there is more after the value" : v.cause;
}

const char *json_complaint(arena *a, text document) {
  size_t place;
  const char *cause = json_fault(document, &place);
  int line = 1;
  for (size_t i = 0; i < place; i++) line += document.at[i] == '\n';
  const char *complaint =
      cause ? arena_format(a, "line %d is not valid JSON: %s", line, cause) : nullptr;
  return complaint ? complaint : cause;
}
