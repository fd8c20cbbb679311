/* Token steps, and syntax errors that say what to write instead. */
#include "sql/parser.h"

static const struct {
  const char *words, *hint;
} HABITS[] = {
    {"ILIKE", "use LIKE, which already ignores ASCII case"},
    {"::", "use CAST(x AS INTEGER), CAST(x AS REAL), CAST(x AS TEXT) or date(x) in place of ::"},
    {"INTERVAL",
     "use datetime(start_time, '+1 day') or datetime('now', '-1 hour') in place of INTERVAL"},
    {"FETCH TOP", "use LIMIT n at the end of the statement"},
    {"OFFSET", "OFFSET needs a LIMIT: write LIMIT -1 OFFSET n"},
    {"LATERAL", "leave LATERAL out: FROM spans s, json_each(s.events) may already refer to s"},
    {"WITHIN", "use percentile(x, 95), with a number from 0 to 100, in place of WITHIN GROUP"},
    {"QUALIFY", "put the window function in a subquery, and test it with WHERE outside"},
    {"ZONE", "times are UTC: use datetime(start_time, '+2 hours') in place of AT TIME ZONE"},
    {"SIMILAR ~", "there are no regular expressions: use LIKE or GLOB"},
    {"ARRAY", "use x IN (a, b), or x IN (SELECT value FROM json_each(:list))"},
    {"#", "use attributes ->> '$.a.b' to read a JSON path; comments start with --"},
    {"@", "use attributes ->> '$.a.b' = 'value' to test JSON"},
    {"^", "use pow(x, y)"},
    {"{ }", "write a parameter as :name, and pass its value in params"},
};

static const char *hint_for_phrase(const token *before, const token *at) {
  if (token_is(at, "%") && token_in(at + 1, "( s"))
    return "write a parameter as :name, and pass its value in params";
  if (token_is(at, "ALL") && token_is(before, "LIMIT")) return "use LIMIT -1, or leave LIMIT out";
  if (token_is(at, "ALL") && token_is(before, "BY"))
    return "list the columns, or their positions: GROUP BY 1, 2";
  if (token_is(at, "ALL"))
    return "UNION alone takes ALL; for x > ALL (...), compare with (SELECT max(...) ...)";
  if (token_is(at, "ON") && token_is(before, "DISTINCT"))
    return "use GROUP BY, or row_number() OVER (PARTITION BY ...) in a subquery, in place of "
           "DISTINCT ON";
  if (token_is(before, ",") && (at->kind == TOKEN_RESERVED || token_is(at, ")")))
    return "remove the comma before it";
  if (token_is(at, "(") && (starts_query(at + 1) || token_is(at + 1, "(")))
    return "write SELECT ... UNION SELECT ... without parentheses, or SELECT * FROM (SELECT ... "
           "LIMIT n) UNION ...";
  if (at->kind == TOKEN_STRING && token_in(before, "DATE TIME TIMESTAMP TIMESTAMPTZ"))
    return "write the string alone, as in start_time >= '2026-03-11T13:07:00Z'";
  return nullptr;
}

static const char *hint_for(const parser *p) {
  const token *before = p->at > p->first ? p->at - 1 : p->at;
  const char *hint = hint_for_phrase(before, p->at);
  /* Another dialect's keyword often passes as an alias, so the parser fails a little after it. */
  for (int back = 0; !hint && back <= 2 && back <= p->at - p->first; back++)
    for (size_t i = 0; !hint && i < COUNT_OF(HABITS); i++)
      if (token_in(p->at - back, HABITS[i].words)) hint = HABITS[i].hint;
  return hint;
}

bool parser_fail(parser *p, const char *expected) {
  error *e = p->arena->error;
  text found = text_prefix(p->at->spelling, 40);
  if (p->at->kind == TOKEN_END)
    error_refuse(e, "parse_error", parser_offset(p), "the statement ends where %s is expected",
                 expected);
  else
    error_refuse(e, "parse_error", parser_offset(p), "%s is expected, not \"%.*s\"", expected,
                 (int)found.size, found.at);
  const char *hint = hint_for(p);
  return hint && error_hint(e, "%s", hint);
}

bool parser_expect(parser *p, const char *word) {
  if (parser_accept(p, word)) return true;
  char quoted[24];
  return parser_fail(p, sqlite3_snprintf(sizeof quoted, quoted, "\"%s\"", word));
}

bool parser_descend(parser *p, int cost) {
  p->depth += cost;
  return p->depth <= TALLEST_EXPRESSION + 8 ||
         error_refuse(p->arena->error, "unsupported_syntax", parser_offset(p),
                      "the statement nests too deep");
}

const char *parser_phrase(parser *p, const char *const *phrases) {
  for (; *phrases; phrases++) {
    const char *rest = *phrases;
    const token *at = p->at;
    text word;
    while (next_word(&rest, &word) && word.size == at->spelling.size &&
           sqlite3_strnicmp(word.at, at->spelling.at, (int)word.size) == 0)
      at++;
    if (word.size) continue;
    p->at = at;
    return *phrases;
  }
  return nullptr;
}

const char *parse_name(parser *p, const char *what) {
  token_kind kind = p->at->kind;
  if (kind == TOKEN_WORD || kind == TOKEN_QUOTED || kind == TOKEN_STRING)
    return token_unquote(p->arena, p->at++).at;
  parser_fail(p, what);
  return nullptr;
}
