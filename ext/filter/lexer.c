/* The tokens of a filter: a subset of Python's. */
#include <math.h>
#include <utf8proc.h>

#include "base/number.h"
#include "base/unicode.h"
#include "filter/syntax.h"

#define KEYWORDS                                                                                   \
  "False None True and as assert async await break class continue def del elif else except "       \
  "finally "                                                                                       \
  "for from global if import in is lambda nonlocal not or pass raise return try while with yield"

typedef struct {
  arena *arena;
  const char *start, *at, *end;
  int depth;
  text params;
  size_t bound_size;
} lexer;

bool filter_refuse(arena *a, int offset, const char *message, const char *hint) {
  if (!message) return false;
  error_refuse(a->error, FILTER_FAULT, offset, "%s", message);
  return hint && error_hint(a->error, "%s", hint);
}

static bool fail_at(lexer *l, const char *at, const char *message, const char *hint) {
  return filter_refuse(l->arena, (int)(at - l->start), message, hint);
}

static char peek(const lexer *l, int ahead) {
  return l->end - l->at > ahead ? l->at[ahead] : '\0';
}

static bool is_white(int32_t point) {
  if (point < 0x80)
    return point >= 0 && (is_space((char)point) || (point >= 0x1C && point <= 0x1F));
  utf8proc_category_t category = utf8proc_category(point);
  return point == 0x85 || (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

text filter_trim(text whole) {
  text kept = {whole.at, 0};
  for (text rest = whole; rest.size;) {
    const char *at = rest.at;
    if (is_white(unicode_next(&rest))) continue;
    if (!kept.size) kept.at = at;
    kept.size = (size_t)(rest.at - kept.at);
  }
  return kept;
}

static bool is_name_character(int32_t point, bool is_first) {
  if (point < 0x80)
    return point > 0 &&
           (is_letter((char)point) || point == '_' || (!is_first && is_digit((char)point)));
  utf8proc_category_t category = utf8proc_category(point);
  if ((category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO) ||
      category == UTF8PROC_CATEGORY_NL)
    return true;
  return !is_first &&
         (category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_MC ||
          category == UTF8PROC_CATEGORY_ND || category == UTF8PROC_CATEGORY_PC || point == 0xB7);
}

static text name_at(text rest) {
  text name = {rest.at, 0};
  while (rest.size && is_name_character(unicode_next(&rest), !name.size))
    name.size = (size_t)(rest.at - name.at);
  return name;
}

static bool is_keyword(text name) {
  return name.size <= 8 && text_is_among(name, KEYWORDS);
}

static bool survives_nfkc(text name) {
  bool is_ascii = true;
  for (size_t i = 0; i < name.size; i++) is_ascii &= (uint8_t)name.at[i] < 0x80;
  if (is_ascii) return true;
  enum { LONGEST_NAME = 512 };
  utf8proc_int32_t points[LONGEST_NAME + 1];
  utf8proc_option_t options = UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_COMPAT;
  utf8proc_ssize_t count = utf8proc_decompose((const uint8_t *)name.at, (utf8proc_ssize_t)name.size,
                                              points, LONGEST_NAME, options);
  utf8proc_ssize_t size =
      count >= 0 && count <= LONGEST_NAME ? utf8proc_reencode(points, count, options) : -1;
  return size >= 0 && text_equal(name, (text){(const char *)points, (size_t)size});
}

bool filter_is_name(text spelling) {
  return spelling.size && name_at(spelling).size == spelling.size && !is_keyword(spelling) &&
         survives_nfkc(spelling);
}

static size_t line_break_size(const lexer *l, int ahead) {
  return peek(l, ahead) == '\r' ? 1 + (peek(l, ahead + 1) == '\n') : peek(l, ahead) == '\n';
}

static bool skip_blanks(lexer *l) {
  while (l->at < l->end) {
    if (*l->at == '#') {
      while (l->at < l->end && !line_break_size(l, 0)) l->at++;
    } else if (*l->at == '\\' && line_break_size(l, 1)) {
      l->at += 1 + line_break_size(l, 1);
    } else if (line_break_size(l, 0) && !l->depth) {
      return fail_at(l, l->at, "a filter is one line",
                     "put parentheses around a filter that takes several");
    } else if (*l->at == ' ' || *l->at == '\t' || *l->at == '\f' || line_break_size(l, 0)) {
      l->at++;
    } else {
      break;
    }
  }
  return true;
}

/* Copies digits, and drops each single underscore before one. Gives how many. */
static size_t take_digits(lexer *l, buffer *digits, int base, bool after_prefix) {
  for (size_t count = 0;; count++) {
    int separator = peek(l, 0) == '_' && (count || after_prefix),
        digit = hex_digit(peek(l, separator));
    if (digit < 0 || digit >= base) return count;
    buffer_char(digits, l->at[separator]);
    l->at += separator + 1;
  }
}

static bool read_in_base(lexer *l, buffer *digits, int base, value *number) {
  l->at += 2;
  if (!take_digits(l, digits, base, true)) return false;
  uint64_t exact = 0;
  double rough = 0;
  for (size_t i = 0; i < digits->size; i++) {
    exact = exact * (uint64_t)base + (uint64_t)hex_digit(digits->at[i]);
    rough = rough * base + hex_digit(digits->at[i]);
  }
  *number =
      rough <= 0x1p63 && exact <= INT64_MAX ? integer_value((int64_t)exact) : real_value(rough);
  return true;
}

static bool read_decimal(lexer *l, buffer *digits, value *number) {
  size_t whole = take_digits(l, digits, 10, false);
  if (peek(l, 0) == '.') {
    buffer_char(digits, *l->at++);
    take_digits(l, digits, 10, false);
  }
  int sign = peek(l, 1) == '+' || peek(l, 1) == '-';
  if (ascii_lower(peek(l, 0)) == 'e' && is_digit(peek(l, 1 + sign))) {
    buffer_add(digits, l->at, 1 + (size_t)sign);
    l->at += 1 + sign;
    take_digits(l, digits, 10, false);
  }
  text spelled = buffer_view(digits);
  *number = real_value(0);
  if (!number_parse_real(spelled, &number->real)) return false;
  if (spelled.size != whole) return true;
  if (spelled.at[0] == '0' && number->real != 0) return false;
  int64_t integer;
  if (number_parse_integer(spelled, &integer)) *number = integer_value(integer);
  return true;
}

static bool read_number(lexer *l, word *next) {
  const char *start = l->at;
  char prefix = *start == '0' ? ascii_lower(peek(l, 1)) : '\0';
  int base = prefix == 'x' ? 16 : prefix == 'o' ? 8 : prefix == 'b' ? 2 : 10;
  buffer digits = {};
  bool is_number = base == 10 ? read_decimal(l, &digits, &next->constant)
                              : read_in_base(l, &digits, base, &next->constant);
  if (digits.failed) error_no_memory(l->arena->error);
  buffer_free(&digits);
  text touching = name_at((text){l->at, (size_t)(l->end - l->at)});
  if (!is_number || is_digit(peek(l, 0)) || (touching.size && !is_keyword(touching)))
    return fail_at(l, start, "this is not a number",
                   "write digits alone, with no unit and no leading zero: latency_ms > 1500");
  if (next->constant.type == VALUE_REAL && isinf(next->constant.real))
    return fail_at(l, start, "this number is too large", nullptr);
  next->kind = WORD_CONSTANT;
  return !failed(l->arena->error);
}

static bool read_code_point(lexer *l, buffer *out, int base, int fewest, int most) {
  const char *start = l->at - 1;
  int64_t point = 0;
  int count = 0;
  for (l->at += base == 16;
       count < most && hex_digit(peek(l, 0)) >= 0 && hex_digit(peek(l, 0)) < base; count++)
    point = point * base + hex_digit(*l->at++);
  if (count < fewest || point > 0x10FFFF)
    return fail_at(l, start, "this escape spells no character",
                   "double the backslash, or write a raw string: r'C:\\users'");
  uint8_t utf8[4];
  buffer_add(out, utf8, (size_t)utf8proc_encode_char((int32_t)point, utf8));
  return true;
}

/* The backslash has been taken. */
static bool read_escape(lexer *l, buffer *out) {
  static const char LETTERS[] = "\\'\"abfnrtv", MEANINGS[] = "\\'\"\a\b\f\n\r\t\v";
  char c = peek(l, 0);
  const char *known = c ? strchr(LETTERS, c) : nullptr;
  if (c >= '0' && c <= '7') return read_code_point(l, out, 8, 1, 3);
  int width = c == 'x' ? 2 : c == 'u' ? 4 : c == 'U' ? 8 : 0;
  if (width) return read_code_point(l, out, 16, width, width);
  if (c == 'N')
    return fail_at(l, l->at - 1, "characters cannot be written by name",
                   "write the character itself, or \\uXXXX");
  if (!line_break_size(l, 0)) buffer_char(out, known ? MEANINGS[known - LETTERS] : '\\');
  l->at += known ? 1 : line_break_size(l, 0);
  return true;
}

static bool read_string(lexer *l, buffer *out, bool is_raw) {
  const char *start = l->at;
  char quote = *start;
  int quotes = peek(l, 1) == quote && peek(l, 2) == quote ? 3 : 1;
  l->at += quotes;
  for (bool is_escaped = false; l->at < l->end;) {
    size_t line_break = line_break_size(l, 0);
    if (!is_escaped && *l->at == quote &&
        (quotes == 1 || (peek(l, 1) == quote && peek(l, 2) == quote))) {
      l->at += quotes;
      return true;
    }
    if (line_break && quotes == 1 && !is_escaped) break;
    char c = line_break ? '\n' : *l->at;
    l->at += line_break ? line_break : 1;
    if (c != '\\' || is_raw)
      buffer_char(out, c);
    else if (!read_escape(l, out))
      return false;
    is_escaped = is_raw && c == '\\' && !is_escaped;
  }
  return fail_at(l, start, "this string is never closed",
                 "a quote inside a string is written \\' or \\\"");
}

static bool is_quote(char c) {
  return c == '\'' || c == '"';
}

static bool starts_string(const lexer *l) {
  char prefix = ascii_lower(peek(l, 0));
  return is_quote(prefix) || ((prefix == 'r' || prefix == 'u') && is_quote(peek(l, 1)));
}

static bool check_string(lexer *l, const char *start, const word *next) {
  return !memchr(next->constant.bytes.at, '\0', next->constant.bytes.size) ||
         fail_at(l, start, "a string cannot hold a NUL", nullptr);
}

static bool read_strings(lexer *l, word *next) {
  buffer joined = {};
  const char *start = l->at;
  for (bool ok = true; ok && starts_string(l);) {
    bool is_raw = ascii_lower(*l->at) == 'r';
    l->at += !is_quote(*l->at);
    ok = read_string(l, &joined, is_raw) && skip_blanks(l);
  }
  next->kind = WORD_CONSTANT;
  next->constant = text_value(arena_adopt(l->arena, &joined));
  return !failed(l->arena->error) && check_string(l, start, next);
}

static bool read_symbol(lexer *l, word *next) {
  static const char *const PAIRS[] = {"==", "!=", "<=", ">=", "**", "//", "<<",
                                      ">>", "<>", "&&", "||", ":=", "->"};
  text rest = {l->at, (size_t)(l->end - l->at)};
  unicode_next(&rest);
  for (size_t i = 0; i < COUNT_OF(PAIRS); i++)
    if (peek(l, 0) == PAIRS[i][0] && peek(l, 1) == PAIRS[i][1]) rest.at = l->at + 2;
  l->depth += (*l->at == '(' || *l->at == '[') - (l->depth && (*l->at == ')' || *l->at == ']'));
  if (l->depth > DEEPEST_BRACKETS)
    return fail_at(l, l->at, "brackets nest more than 200 deep", nullptr);
  next->kind = WORD_SYMBOL;
  l->at = rest.at;
  return true;
}

static bool read_parameter(lexer *l, word *next, text name) {
  const char *start = l->at, *key = arena_copy(l->arena, name);
  text json = key ? json_member(l->params, key) : NO_TEXT;
  json_type type = json_type_of(json);
  l->at = name.at + name.size;
  next->is_parameter = true;
  if (type == JSON_MISSING)
    return fail_at(l, start, "this parameter has no value", "pass text or a number in params");
  if (json_is_container(json))
    return fail_at(
        l, start, "a parameter of a filter cannot be a list or an object",
        "write x in [:a, :b], or test x IN (SELECT value FROM json_each(:list)) in the SQL");
  if (type < JSON_NUMBER) {
    next->kind = WORD_KEYWORD;
    next->spelling = text_of(type == JSON_NULL ? "None" : type == JSON_TRUE ? "True" : "False");
    return true;
  }
  /* Each use is a copy, so all of them together are held to a length. */
  if ((l->bound_size += json.size) > LONGEST_FILTER)
    return fail_at(l, start, "the parameters make the filter longer than 262,144 bytes", nullptr);
  next->kind = WORD_CONSTANT;
  next->constant = value_keep_json(l->arena, json);
  if (next->constant.type == VALUE_REAL && isinf(next->constant.real))
    return fail_at(l, start, "this number is too large", nullptr);
  return !failed(l->arena->error) && (type != JSON_STRING || check_string(l, start, next));
}

static bool read_word(lexer *l, word *next) {
  text parameter = *l->at == ':' && l->params.size
                       ? name_at((text){l->at + 1, (size_t)(l->end - l->at - 1)})
                       : NO_TEXT;
  if (parameter.size) return read_parameter(l, next, parameter);
  if (starts_string(l)) return read_strings(l, next);
  if (is_digit(*l->at) || (*l->at == '.' && is_digit(peek(l, 1)))) return read_number(l, next);
  text name = name_at((text){l->at, (size_t)(l->end - l->at)});
  if (!name.size) return read_symbol(l, next);
  if (!survives_nfkc(name))
    return fail_at(l, l->at, "this name has look-alike characters",
                   "retype it, or write attributes['...']");
  next->kind = is_keyword(name) ? WORD_KEYWORD : WORD_NAME;
  l->at += name.size;
  return true;
}

word *filter_tokenize(arena *a, text whole, text params) {
  if (whole.size > LONGEST_FILTER)
    return filter_refuse(a, NO_OFFSET, "the filter is longer than 262,144 bytes", nullptr), nullptr;
  text trimmed = filter_trim(whole);
  lexer l = {a, whole.at, trimmed.at, trimmed.at + trimmed.size, 0, params, 0};
  const char *nul = memchr(whole.at, '\0', whole.size);
  if (nul) return fail_at(&l, nul, "a filter cannot hold a NUL", nullptr), nullptr;
  /* Lines of comment may come first, as in Python. */
  l.depth = 1;
  skip_blanks(&l);
  l.depth = 0;
  buffer found = {};
  while (skip_blanks(&l) && l.at < l.end) {
    word next = {.offset = (int)(l.at - l.start), .spelling.at = l.at};
    if (!read_word(&l, &next)) break;
    if (!next.spelling.size) next.spelling.size = (size_t)(l.at - next.spelling.at);
    buffer_add(&found, &next, sizeof next);
  }
  word end = {.offset = (int)(l.end - l.start), .spelling = TEXT("")};
  buffer_add(&found, &end, sizeof end);
  buffer_add(&found, &end, sizeof end);
  const void *words = arena_adopt(a, &found).at;
  return failed(a->error) ? nullptr : (word *)words;
}
