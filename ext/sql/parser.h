/* The state and the steps that the statement and expression parsers share. */
#ifndef SQL_PARSER_H
#define SQL_PARSER_H

#include "sql/lexer.h"
#include "sql/parse.h"

typedef struct {
  arena *arena;
  text sql;
  const token *first, *at;
  int depth;   /* of recursion */
  int tallest; /* the greatest height of an expression since it was last reset */
  const char *row;
  expr *const *holes;
} parser;

static inline int parser_offset(const parser *p) {
  return p->row ? NO_OFFSET : (int)(p->at->spelling.at - p->sql.at);
}
static inline bool parser_sees(const parser *p, const char *word) {
  return token_is(p->at, word);
}
static inline bool parser_accept(parser *p, const char *word) {
  bool seen = parser_sees(p, word);
  p->at += seen;
  return seen;
}
static inline bool starts_query(const token *t) {
  return token_is(t, "SELECT") || token_is(t, "VALUES") || token_is(t, "WITH");
}

/* Records an error, and returns false. */
bool parser_fail(parser *p, const char *expected);
/* Takes the word, or else does that. */
bool parser_expect(parser *p, const char *word);
/* Counts `cost` levels of recursion; take them off `depth` afterwards. */
bool parser_descend(parser *p, int cost);
/* The first of the NULL-ended `phrases` whose words come next, taken; else NULL. */
const char *parser_phrase(parser *p, const char *const *phrases);
const char *parse_name(parser *p, const char *what);

query *parse_query(parser *p);
source *parse_named_source(parser *p);
/* SELECT * FROM those sources. */
query *query_of_everything(parser *p, source_list from);
bool parse_order_by(parser *p, order_list *order);
window *parse_window(parser *p);
expr *parse_expr(parser *p);
bool parse_expr_list(parser *p, expr_list *list);

#endif
