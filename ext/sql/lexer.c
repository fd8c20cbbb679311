#include "sql/lexer.h"

/* By first letter. */
static const char *const RESERVED[26] = {
    ['a' - 'a'] = "add all alter and as autoincrement",
    ['b' - 'a'] = "between",
    ['c' - 'a'] = "case check collate commit constraint create",
    ['d' - 'a'] = "default deferrable delete distinct drop",
    ['e' - 'a'] = "else escape except exists",
    ['f' - 'a'] = "foreign from",
    ['g' - 'a'] = "group",
    ['h' - 'a'] = "having",
    ['i' - 'a'] = "in index insert intersect into is isnull",
    ['j' - 'a'] = "join",
    ['l' - 'a'] = "limit",
    ['n' - 'a'] = "not nothing notnull null",
    ['o' - 'a'] = "on or order",
    ['p' - 'a'] = "primary",
    ['r' - 'a'] = "references returning",
    ['s' - 'a'] = "select set",
    ['t' - 'a'] = "table then to transaction",
    ['u' - 'a'] = "union unique update using",
    ['v' - 'a'] = "values",
    ['w' - 'a'] = "when where",
};

/* Longest first. Some belong to other dialects, so that the parser can say what to write. */
static const char *const SYMBOLS[] = {
    "->>", "->", "||", "<<", ">>", "<=", ">=", "<>", "!=", "==", "::"};

bool token_in(const token *t, const char *words) {
  return t->kind != TOKEN_END && word_place(t->spelling, words) >= 0;
}

static bool starts_name(char c) {
  return is_letter(c) || c == '_' || (uint8_t)c >= 0x80;
}

static const char *skip_name(const char *at, const char *end) {
  while (at < end && (starts_name(*at) || is_digit(*at) || *at == '$')) at++;
  return at;
}

static bool begins(const char *at, const char *end, const char *prefix) {
  while (*prefix && at < end && *at == *prefix) at++, prefix++;
  return !*prefix;
}

static const char *skip_blanks(const char *at, const char *end) {
  while (at < end) {
    if (is_space(*at)) {
      at++;
    } else if (begins(at, end, "--")) {
      while (at < end && *at != '\n') at++;
    } else if (begins(at, end, "/*")) {
      const char *close = memmem(at + 2, (size_t)(end - at - 2), "*/", 2);
      at = close ? close + 2 : end;
    } else if (begins(at, end, "\xEF\xBB\xBF")) {
      at += 3;
    } else {
      break;
    }
  }
  return at;
}

/* NULL if the quote is never closed. */
static const char *skip_quoted(const char *at, const char *end) {
  char close = *at == '[' ? ']' : *at;
  while ((at = memchr(at + 1, close, (size_t)(end - at - 1))))
    if (++at == end || *at != close || close == ']') return at;
  return nullptr;
}

static const char *skip_digits(const char *at, const char *end, int base) {
  const char *start = at;
  for (; at < end; at++) {
    bool separates = *at == '_' && at > start && at + 1 < end;
    int digit = hex_digit(at[separates]);
    if (digit < 0 || digit >= base) break;
  }
  return at;
}

static const char *skip_number(const char *at, const char *end) {
  if (end - at > 2 && at[0] == '0' && ascii_lower(at[1]) == 'x' && hex_digit(at[2]) >= 0)
    return skip_digits(at + 2, end, 16);
  at = skip_digits(at, end, 10);
  if (at < end && *at == '.') at = skip_digits(at + 1, end, 10);
  if (at == end || ascii_lower(*at) != 'e') return at;
  const char *exponent = at + 1 + (at + 1 < end && (at[1] == '+' || at[1] == '-'));
  return exponent < end && is_digit(*exponent) ? skip_digits(exponent, end, 10) : at;
}

/* Gives the token's end, or NULL with the `*fault`. */
static const char *scan(const char *at, const char *end, token_kind *kind, const char **fault) {
  bool is_blob = ascii_lower(*at) == 'x' && begins(at + 1, end, "'");
  if (is_blob || *at == '\'' || *at == '"' || *at == '`' || *at == '[') {
    *kind = is_blob ? TOKEN_BLOB : *at == '\'' ? TOKEN_STRING : TOKEN_QUOTED;
    *fault = "this quote is never closed";
    return skip_quoted(at + is_blob, end);
  }
  if (is_digit(*at) || (*at == '.' && at + 1 < end && is_digit(at[1]))) {
    const char *after = skip_number(at, end);
    *kind = TOKEN_NUMBER;
    *fault = "a number runs into a name";
    return skip_name(after, end) == after ? after : nullptr;
  }
  if (starts_name(*at)) {
    token word = {TOKEN_WORD, {at, (size_t)(skip_name(at, end) - at)}};
    bool is_reserved = is_letter(*at) && token_in(&word, RESERVED[ascii_lower(*at) - 'a']);
    *kind = is_reserved ? TOKEN_RESERVED : TOKEN_WORD;
    return at + word.spelling.size;
  }
  if (*at == '?' || ((*at == ':' || *at == '@' || *at == '$') && skip_name(at + 1, end) > at + 1)) {
    *kind = TOKEN_PARAMETER;
    return skip_name(at + 1, end);
  }
  *kind = TOKEN_SYMBOL;
  for (size_t i = 0; i < COUNT_OF(SYMBOLS); i++)
    if (begins(at, end, SYMBOLS[i])) return at + strlen(SYMBOLS[i]);
  return at + 1;
}

token *sql_tokenize(arena *a, text sql) {
  const char *end = sql.at + sql.size, *nul = memchr(sql.at, '\0', sql.size);
  if (nul) {
    error_refuse(a->error, "parse_error", (int)(nul - sql.at), "the SQL holds a NUL byte");
    return nullptr;
  }
  buffer found = {};
  for (const char *at = skip_blanks(sql.at, end); at < end;) {
    token next;
    const char *fault = nullptr, *after = scan(at, end, &next.kind, &fault);
    if (!after) {
      error_refuse(a->error, "parse_error", (int)(at - sql.at), "%s", fault);
      if (next.kind == TOKEN_STRING)
        error_hint(a->error, "a quote inside a string is written twice: 'it''s'");
      break;
    }
    next.spelling = (text){at, (size_t)(after - at)};
    buffer_add(&found, &next, sizeof next);
    at = skip_blanks(after, end);
  }
  token ends[2] = {{TOKEN_END, {end, 0}}, {TOKEN_END, {end, 0}}};
  buffer_add(&found, ends, sizeof ends);
  const void *tokens = arena_adopt(a, &found).at;
  return failed(a->error) ? nullptr : (token *)tokens;
}

text token_unquote(arena *a, const token *t) {
  bool is_quoted = t->kind == TOKEN_QUOTED || t->kind == TOKEN_STRING;
  text inside = {t->spelling.at + is_quoted, t->spelling.size - (is_quoted ? 2 : 0)};
  char *plain = arena_copy(a, inside);
  if (!plain || !is_quoted || t->spelling.at[0] == '[')
    return (text){plain, plain ? inside.size : 0};
  size_t size = 0;
  for (size_t i = 0; i < inside.size; i += inside.at[i] == t->spelling.at[0] ? 2 : 1)
    plain[size++] = inside.at[i];
  plain[size] = '\0';
  return (text){plain, size};
}
