/* Splits SQL into tokens, as SQLite does. */
#ifndef SQL_LEXER_H
#define SQL_LEXER_H

#include "base/arena.h"

typedef enum {
  TOKEN_END,
  TOKEN_WORD,     /* a name, or a keyword that SQLite also takes as one */
  TOKEN_RESERVED, /* a keyword that it does not */
  TOKEN_QUOTED,   /* "name", `name` or [name] */
  TOKEN_STRING,
  TOKEN_BLOB,
  TOKEN_NUMBER,
  TOKEN_PARAMETER,
  TOKEN_SYMBOL,
} token_kind;

typedef struct {
  token_kind kind;
  text spelling;
} token;

/* An array that ends with two TOKEN_END, so a parser can always look one ahead. NULL on an error.
 */
token *sql_tokenize(arena *a, text sql);

/* Whether the token is this keyword, given in capitals, or this symbol. */
static inline bool token_is(const token *t, const char *word) {
  return t->kind != TOKEN_END && ascii_lower(t->spelling.at[0]) == ascii_lower(word[0]) &&
         text_is_name(t->spelling, word);
}
/* Whether it is one of the space-separated keywords. */
bool token_in(const token *t, const char *words);
/* The text of a name or a string, without its quotes. */
text token_unquote(arena *a, const token *t);

#endif
